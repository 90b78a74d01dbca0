"""Repeating a model's whole fit, with its fills, knots, vocabulary and tuning, on other weights."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import and_
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.special import pdtr, pdtrik

from oddsmith.analysis.evaluation import scored_rows, subgroups_of
from oddsmith.analysis.study import Study, own_predictor
from oddsmith.caching import cached_property
from oddsmith.data.protocol import Data, InMemory
from oddsmith.data.sums import Keyed, added
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.folds import are_copies, bits, is_grouped, scrambled, unit_keys
from oddsmith.engine.workers import available_threads, computing
from oddsmith.errors import OddsmithError, quietly
from oddsmith.families.base import ClassFamily
from oddsmith.fitting.encoding import Encoder
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training, learnt
from oddsmith.metrics.scored import Scored
from oddsmith.options import Spec
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.formula.expression import Variable
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.outcome import Outcome
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows
from oddsmith.schema.schema import Schema
from oddsmith.tables.columns import CategoryColumn, Column, Labels, NumberColumn
from oddsmith.tables.table import table_of_columns

Item = TypeVar("Item")
Found = TypeVar("Found")
Shares: TypeAlias = Callable[["Part"], Floats]

# Starting worker processes takes a second or two, so shorter work does without them.
_WORTH_WORKERS = 5.0
_POISSON = pdtr(np.arange(20), 1.0)


@dataclass(frozen=True)
class Part:
    """Rows with one outcome each, as plain arrays, which can be sent to another process."""

    rows: Rows
    encoded: Dataset
    """By the model's own terms. Folds are dealt from this."""
    scored: Scored
    """By the model itself."""
    keys: Any
    """Rows that share one are drawn together."""
    draws: Floats
    """How many times each row is drawn, on average."""
    subgroups: Column | None
    count: int
    """Of the user's rows."""

    def resampled(self, seed: int, number: int) -> Floats:
        """The shares of one bootstrap sample.

        Each unit is drawn a Poisson number of times, which its key decides. So no part needs to
        know of the others, and the sample is the same however the rows are parted.
        """
        salt = np.random.SeedSequence([seed, number]).generate_state(1, np.uint64)
        chance = (scrambled(self.keys ^ salt) >> np.uint64(11)) / 2**53
        counts = 1.0 * np.searchsorted(_POISSON, chance)
        many = np.flatnonzero(self.draws > 1)
        counts[many] = np.ceil(pdtrik(chance[many], self.draws[many]))
        return counts / self.draws

    def reweighted(self, shares: Floats) -> Rows | None:
        rows = replace(self.rows, weights=NumberColumn("", None, self.scored.weights * shares))
        return rows.take(np.flatnonzero(shares)) if shares.any() else None


@dataclass(frozen=True)
class Refit:
    schema: Schema
    estimates: Floats
    separated: bool
    plain: bool
    """Whether it is the maximum-likelihood fit, which a resample may lack though the model is."""
    design: Design | None = None
    """Of all the rows, if they are in memory and the fit has encoded them."""

    def scored(self, part: Part, rows: Indices | None = None) -> Scored:
        """All of a part, or these rows of it."""
        scored, offset = part.scored, part.encoded.offset
        if self.design is not None and rows is None:
            predictor = self.design.predict(self.estimates[self.design.positions])
        else:
            table = part.rows.table if rows is None else part.rows.table.take(rows)
            predictor = self.schema.predictor(Reader(table, "fill", "average"), self.estimates)
        if not np.isfinite(predictor).all():
            raise OddsmithError("The fit gives some rows no prediction.")
        if rows is not None:
            scored, offset = scored.take(rows), None if offset is None else offset[rows]
        return replace(scored, predictor=predictor if offset is None else predictor + offset)


@dataclass(frozen=True)
class Procedure:
    model: Result
    plan: Plan
    spec: Spec
    parts: Data[Part]
    copied: bool
    """Whether equal rows are copies of one case."""

    @classmethod
    def of(cls, study: Study) -> "Procedure":
        model, by, grouped = study.model, study.by, is_grouped(study.data)
        inputs = list(inputs_of(Schema([*model.schema.terms, *model.schema.unused])).values())
        with computing():
            copied = not grouped and are_copies(study.data, study.family)
        # Whether robust errors were asked for bears on the fit, but their kind does not.
        spec = replace(study.spec, progress=False, covariance=study.spec.covariance and "HC0")
        encode = Encoder(model.schema, model.outcome, study.training.is_sampled(spec), "fill")

        def part_of(used: Rows) -> Part:
            rows = used.one_outcome_each()
            encoded = encode(used)
            scored = scored_rows(model, used, own_predictor(model, rows))
            together = rows.groups or rows.cluster
            table = table_of_columns([each.parsed(rows.table) for each in inputs], rows.table.rows)
            plain = Rows(
                replace(table, positions=rows.table.positions),
                _target(model.outcome, scored.response),
                offset=rows.offset and NumberColumn("", None, rows.offset_values()),
                groups=together and CategoryColumn(together.name, None, together.labels()),
            )
            if grouped or copied:
                keys, draws = unit_keys(encoded), np.ones(rows.table.rows)
            else:
                halves = bits(scored.response) if used.others else np.uint64(0)
                keys = scrambled(rows.positions().astype(np.uint64) + halves)
                cases = scored.weights if scored.cases is None else scored.cases
                draws = np.where(cases == np.rint(cases), cases, 1.0)
            return Part(
                plain, encoded, scored, keys, draws, subgroups_of(rows, by), used.table.rows
            )

        return cls(model, study.plan, spec, study.training.parts.map(part_of).kept(), copied)

    def distinct_cases(self) -> Floats:
        """In each class, or in all if there are none. Copies of a row count once."""
        outcome, copied = self.model.outcome, self.copied

        def of(part: Part) -> list[Any]:
            rows, members = part.scored, _members(outcome, part.scored)
            if copied:
                return [Keyed.of(part.keys[own > 0], own[own > 0, None]) for own in members]
            return list(members @ (rows.weights if rows.cases is None else rows.cases))

        found = self.parts.reduce(of, added)
        return np.array([len(each.items()[0]) for each in found] if copied else found)

    def refit(self, shares: Shares) -> Refit:
        """On these shares of the weights. It is an error if a class is absent."""
        model, spec = self.model, self.spec
        drawn = self.parts.map(lambda part: (part, shares(part)))
        fixed = self._is_plain and all(term.is_fixed for term in model.schema.terms)
        columns = [each for term in model.schema.terms for each in term.categories] if fixed else []

        def present(pair: tuple[Part, Floats]) -> list[Floats]:
            part, counts = pair
            levels = (part.rows.table.column(each.column).labels() for each in columns)
            classes = _members(model.outcome, part.scored) @ counts
            return [classes, *(labels.counts(counts) for labels in levels)]

        classes, *levels = drawn.reduce(present, added)
        if not classes.all():
            raise OddsmithError("A class is absent.")
        keeps_its_terms = fixed and all(
            np.count_nonzero(counts) == len(term.levels)
            for term, counts in zip(columns, levels, strict=True)
        )
        parts, design = drawn.map(lambda pair: pair[0].reweighted(pair[1])), None
        with quietly():
            if keeps_its_terms:
                training = Training.of(parts, model.schema)
            else:
                training = learnt(parts, self.plan, spec, [], model.outcome, self._complete)
            schema = training.schema
            alike = schema.names == model.schema.names and training.count >= len(schema.names)
            if alike and self._is_plain:
                training = replace(training, near=model.estimates)
                if isinstance(drawn, InMemory):  # One encoding serves the fit and the predictions.
                    (part, counts), own = drawn.part, drawn.part[0].encoded.design
                    reader = Reader(part.rows.table, "fill", "average")
                    design = own if keeps_its_terms else schema.design(reader)
                    ready = design.take(np.flatnonzero(counts)).centered(self._medians)
                    training = replace(training, ready=ready)
            fitted = fit_model(training, model.outcome, model.roles, spec)
        separated = bool(fitted.separated_by) or fitted.method == "shrunk"
        design = design if fitted.schema is schema else None
        return Refit(fitted.schema, fitted.estimates, separated, fitted.method == "ml", design)

    def each_of(
        self,
        work: Callable[[Item], Found],
        items: Sequence[Item],
        workers: int | None,
        title: str,
        progress: bool | None,
    ) -> list[Found]:
        """The results of the items whose fits do not fail, in order."""

        def attempt(item: Item) -> list[Found]:
            try:
                return [work(item)]
            except OddsmithError:
                return []

        # Elsewhere each pass is shared out already.
        workers = workers if isinstance(self.parts, InMemory) else 1
        results = _shared_out(attempt, items, workers, title, progress)
        return [each for found in results for each in found]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a refit is near the model."""
        model = self.model
        plain = model.method == "ml" and not (
            model.prior or model.schema.has_bins or self.spec.penalized
        )
        return plain and model.distribution.has_event

    @cached_property
    def _medians(self) -> Floats:
        assert isinstance(self.parts, InMemory)
        return self.parts.part.encoded.design.medians()

    @cached_property
    def _complete(self) -> list[Variable]:
        """Numbers with no gaps in any row, whose fill values would go unused."""

        def names(part: Part) -> set[str]:
            columns = map(part.rows.table.column, part.rows.table.names)
            return {
                each.name for each in columns if isinstance(each, NumberColumn) and each.is_complete
            }

        return [Variable(name, 0.0, False) for name in self.parts.reduce(names, and_)]


def _members(outcome: Outcome, rows: Scored) -> Floats:
    """A measurement's rows are all of one class."""
    if isinstance(family := outcome.distribution, ClassFamily):
        return family.members(rows.response)
    return np.ones((1, len(rows.weights)))


def _target(outcome: Outcome, response: Floats) -> Column:
    if not outcome.distribution.has_classes:
        return NumberColumn(outcome.column, None, response)
    codes = outcome.class_family.places(response, outcome.event_place)
    return CategoryColumn(outcome.column, None, Labels(codes.astype(np.intp), outcome.classes))


def _shared_out(
    work: Callable[[Item], Found],
    items: Sequence[Item],
    workers: int | None,
    title: str,
    progress: bool | None,
) -> Iterator[Found]:
    """In order. If the first items show that the rest will take long, processes share them out."""
    count = workers or available_threads()
    with progress_bar(title, len(items), progress) as advance:
        done, quickest = 0, np.inf
        while done < len(items):
            worth_it = workers or (done > 1 and quickest * (len(items) - done) > _WORTH_WORKERS)
            if count > 1 and worth_it:
                break
            began = time.perf_counter()
            yield work(items[done])
            done, quickest = done + 1, min(quickest, time.perf_counter() - began)
            advance(None)
        if done < len(items):
            from joblib import Parallel, delayed

            for result in Parallel(count, return_as="generator")(map(delayed(work), items[done:])):
                yield result
                advance(None)
