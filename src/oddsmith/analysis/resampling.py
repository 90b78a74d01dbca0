"""Repeating a model's whole fit, with its fills, knots, vocabulary and tuning, on other weights."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.special import pdtr, pdtrik

from oddsmith.analysis.study import Study
from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.census import every_outcome
from oddsmith.fitting.encoding import Encoder
from oddsmith.fitting.gaps import may_set_gaps_apart
from oddsmith.fitting.run import by_the_rule, fit_model
from oddsmith.fitting.scoring import lenient_predictor, own_scores
from oddsmith.fitting.training import Training, learnt
from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.io.columns import CategoryColumn, Column, NumberColumn
from oddsmith.io.streams.sums import added
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.metrics.scored import Scored
from oddsmith.options import Spec
from oddsmith.result.result import Result
from oddsmith.solve.finish import plain_result
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.objective import Objective
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.tuning.folds import bits, members_of, scrambled, unit_keys
from oddsmith.terms.inputs import inputs_of
from oddsmith.terms.order import ordinal
from oddsmith.terms.outcome import Outcome, class_labels
from oddsmith.terms.plan import Plan, plan_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import available_threads, computing

Item = TypeVar("Item")
Found = TypeVar("Found")
Drawn: TypeAlias = Data[tuple["Part", Floats]]
"""Each part, with a share of the weight of each of its rows."""

# Starting worker processes takes a second or two, so shorter work does without them.
_WORTH_WORKERS = 5.0
# SplitMix64's step, by which each key starts a stream of random numbers.
_GOLDEN_GAMMA = 0x9E3779B97F4A7C15
_POISSON = pdtr(np.arange(20), 1.0)
# With this much loss for each coefficient, a plain fit is far from where the automatic rule brings
# in a penalty. One that needs more steps than these from the model's own estimate may not exist.
_AMPLE_LOSS, _FEW_STEPS = 10, 12


class NotValidated(OddsmithError):
    pass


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

    def resampled(self, seed: int, number: int) -> Floats:
        """The shares of one bootstrap sample.

        Each unit is drawn a Poisson number of times, which its key decides. So no part needs to
        know of the others, and the sample is the same however the rows are parted.
        """
        step = np.uint64((int(seed) * 2**20 + int(number) + 1) * _GOLDEN_GAMMA % 2**64)
        chance = (scrambled(self.keys + step) >> np.uint64(11)) / 2**53
        counts = 1.0 * np.searchsorted(_POISSON, chance)
        if len(many := np.flatnonzero(self.draws > 1)):
            counts[many] = np.ceil(pdtrik(chance[many], self.draws[many])) / self.draws[many]
        return counts

    def reweighted(self, shares: Floats) -> Rows | None:
        rows = replace(self.rows, weights=NumberColumn("", None, self.scored.weights * shares))
        return rows.take(np.flatnonzero(shares)) if shares.any() else None


@dataclass(frozen=True)
class Refit:
    estimates: Floats
    schema: Schema | None = None
    """Unless it has the model's own columns."""
    separated: bool = False
    plain: bool = True
    """Whether it is the maximum-likelihood fit, which a resample may lack though the model is."""
    design: Design | None = None
    """Of all the rows, if they are in memory, were encoded for the fit and are all to be scored."""
    scorer: Callable[[Rows], Floats] | None = None
    """In place of all that, for a model that is more than its coefficients."""

    def predictor(self, part: Part, rows: Indices | None = None) -> Floats:
        """For all of a part, or these rows of it."""
        if self.scorer:
            return self.scorer(part.rows if rows is None else part.rows.take(rows))
        if self.schema is None or self.design is not None:
            design = self.design or part.encoded.design
            design = design if rows is None else design.take(rows)
            predictor = design.predict(design.working(self.estimates))
        else:
            table = part.rows.table if rows is None else part.rows.table.take(rows)
            predictor = self.schema.predictor(Reader(table, "fill", "average"), self.estimates)
        if not np.isfinite(predictor).all():
            raise OddsmithError("A fit to some rows overflows on others. Check for wild values.")
        if (offset := part.encoded.offset) is None:
            return predictor
        return predictor + (offset if rows is None else offset[rows])


@dataclass(frozen=True)
class Procedure:
    model: Result
    plan: Plan
    spec: Spec
    parts: Data[Part]
    encode: Encoder
    data: Source | None
    """The encoded rows, if a refit is likely to need nothing but other weights on them."""
    least_loss: float
    """Below it, the automatic rule has to be asked."""
    correction: Callable[[Scored], Scored]

    @classmethod
    def of(cls, study: Study) -> "Procedure":
        if study.model.derivation:
            raise NotValidated("It was not simply fitted to these rows. Evaluate it on fresh ones.")
        if study.model.convergence.validation_history:
            raise NotValidated(
                "Early stopping on other rows cannot be repeated. Evaluate on fresh rows."
            )
        model, by, copies = study.model, study.by, study.copies
        inputs = list(inputs_of(Schema([*model.schema.terms, *model.schema.unused])).values())
        spec, encode = replace(study.spec, progress=False), study.encode
        held = study.rows.sample if isinstance(study.training.parts, InMemory) else None

        def part_of(used: Rows) -> Part:
            rows, encoded = used.one_outcome_each(), held or encode(used)
            scored = own_scores(model, by, used)
            table = table_of_columns([each.parsed(rows.table) for each in inputs], rows.table.rows)
            measured = not model.distribution.has_classes
            plain = Rows(
                replace(table, positions=rows.table.positions),
                NumberColumn("", None, scored.response)
                if measured
                else CategoryColumn(
                    rows.target.name, None, class_labels(rows.target, model.outcome.classes)
                ),
                offset=rows.offset and NumberColumn("", None, encoded.offset),
                groups=(together := rows.groups or rows.cluster) and _labelled(together),
                sets=rows.sets and _labelled(rows.sets),
                time=rows.time and NumberColumn("", None, encoded.times),
            )
            halves = bits(scored.response) if used.others else np.uint64(0)
            keys = scrambled(rows.positions().astype(np.uint64) + halves)
            cases = scored.cases_or_weights
            apart, draws = copies.apart(encoded), np.where(cases == np.rint(cases), cases, 1)
            keys = keys if apart.all() else np.where(apart, keys, unit_keys(encoded))
            return Part(plain, encoded, scored, keys, np.where(apart, draws, 1.0))

        row_weight = study.training.row_weight(spec, study.rows)
        least = _AMPLE_LOSS * model.estimates.size * row_weight * model.distribution.has_classes
        is_fixed = all(term.is_fixed for term in model.schema.terms) and not model.aliased
        is_newton = spec.solver == "auto" and not spec.bounded and model.uncertainty is not None
        suits = _is_plain(model, spec) and is_fixed and is_newton and model.statistics.loss > least
        parts = study.training.parts.map(part_of)
        data = study.data if suits else None
        return cls(model, study.plan, spec, parts, encode, data, least, study.correction)

    def refit(self, drawn: Drawn) -> Refit:
        return self.reweighted(drawn) or self.afresh(drawn)

    def reweighted(self, drawn: Drawn) -> Refit | None:
        """The plain fit of the model's own columns. `None` at any sign that it is not the refit.

        A level that is lost makes the Hessian singular, and separation keeps Newton going.
        """
        if self.data is None:
            return None
        data = self.data.over(drawn.map(lambda pair: pair[0].encoded.reweighted(lambda _: pair[1])))
        start = Start(data.design.working(self.model.estimates))
        with computing(), suppress(OddsmithError):
            objective = Objective.of(data, self.model.distribution)
            found = plain_result(minimize(objective, start, most_steps=_FEW_STEPS))
            if found.loss >= self.least_loss:
                return Refit(data.design.placed(found.coefficients, data.design.width))
        return None

    def afresh(self, drawn: Drawn) -> Refit:
        """With the terms learnt again, by the automatic rule. An absent class is an error."""
        model, spec, terms = self.model, self.spec, self.model.schema.terms
        if not is_by_rows(model) or may_set_gaps_apart(model.schema, spec):
            with quietly():
                return self._whole(drawn.map(lambda pair: pair[0].reweighted(pair[1])))
        is_plain = _is_plain(model, spec)
        columns = [each for term in terms if is_plain and term.is_fixed for each in term.categories]

        def present(pair: tuple[Part, Floats]) -> list[Floats]:
            part, counts = pair
            levels = (part.rows.table.column(each.column).labels() for each in columns)
            classes = members_of(part.encoded, model.distribution) @ counts
            return [classes, *(labels.counts(counts) for labels in levels)]

        classes, *levels = drawn.reduce(present, added)
        if not classes.all():
            raise OddsmithError("A class is absent.")
        intact = is_plain and all(
            np.count_nonzero(counts) == len(term.levels)
            for term, counts in zip(columns, levels, strict=True)
        )
        parts, design = drawn.map(lambda pair: pair[0].reweighted(pair[1])), None
        with quietly():
            training = self._training(parts, intact)
            schema = training.schema
            alike = schema.names == model.schema.names and training.count >= len(schema.names)
            if alike and is_plain:
                near, ready = model.estimates if model.distribution.has_event else None, None
                if isinstance(drawn, InMemory):  # One encoding serves the fit and the predictions.
                    part, counts = drawn.part
                    again = replace(self.encode, schema=schema)
                    design = (part.encoded if schema is model.schema else again(part.rows)).design
                    ready = design.take(np.flatnonzero(counts))
                training = replace(training, near=near, ready=ready)
            with by_the_rule(training, model.outcome, model.roles, spec) as (fit, _, separating):
                estimate, fitted = fit.estimate, fit.training.schema
        separated = bool(separating) or estimate.method == "shrunk"
        design = design if fitted is schema else None
        return Refit(estimate.coefficients, fitted, separated, estimate.method == "ml", design)

    def _whole(self, parts: Data[Rows]) -> Refit:
        """With its gaps, imputations, groups' effects or cuts. Those are of the levels it has."""
        outcome, ends = self.model.outcome, np.empty(0, np.intp)
        if outcome.classes and not outcome.is_ordered:
            sizes = parts.reduce(partial(_class_sizes, outcome), add)
            if not sizes.all():
                raise OddsmithError("A class is absent.")
        if outcome.is_ordered:
            found = every_outcome(parts)
            present = np.unique(outcome.response(found.target))
            ends = np.searchsorted(present, outcome.band_cuts, side="right") - 1
            if not np.diff([-1, *ends, len(present) - 1]).all():
                raise OddsmithError("A class is absent.")
            outcome = ordinal(found.target, found.weight_values(), outcome.classes)
        training = learnt(parts, self.plan, self.spec, [], outcome)
        fitted = fit_model(training, outcome, self.model.roles, self.spec)

        def scorer(rows: Rows) -> Floats:
            predictor = lenient_predictor(fitted, rows)
            return (
                Ordinal(fitted.estimates[ends]).log_probabilities(predictor, 0).T
                if len(ends)
                else predictor
            )

        return Refit(fitted.estimates, None, bool(fitted.separated_by), False, scorer=scorer)

    def _training(self, parts: Data[Rows], intact: bool) -> Training:
        """With the terms learnt again, but for the fixed ones if their levels are `intact`."""
        schema, spec, outcome = self.model.schema, self.spec, self.model.outcome
        loose = [term for term in schema.terms if not term.is_fixed]
        if intact and not loose:
            return Training.of(parts, schema)
        # What would fill a number that has no gaps is never used, so need not be learnt.
        numbers = [each for term in schema.terms for each in term.variables]
        known = [each for each in numbers if not (each.expected or each.special)]
        # Gaps are guessed from other terms, and other terms decide how categories are coded.
        curves = all(
            term.variables and not term.categories and not term.factors[1:] for term in loose
        )
        if not (intact and curves and len(known) == len(numbers)):
            return learnt(parts, self.plan, spec, [], outcome, known)
        training = learnt(parts, plan_of(Schema(loose)), spec, [], outcome, known)
        new = iter(training.schema.terms)
        terms = [term if term.is_fixed else next(new) for term in schema.terms]
        return replace(training, schema=Schema(terms, schema.intercept))

    def each_of(
        self,
        work: Callable[[Item], Found],
        items: Sequence[Item],
        workers: int | None,
        title: str,
        progress: bool | None,
    ) -> list[Found | None]:
        """In order, with `None` where a fit fails.

        If the first items show that the rest will take long, processes share them out. Rows that
        are not in memory need none, as each pass over them is shared out.
        """

        def attempt(item: Item) -> Found | None:
            try:
                return work(item)
            except OddsmithError:
                return None

        count = (workers or available_threads()) if isinstance(self.parts, InMemory) else 1
        found: list[Found | None] = []
        with progress_bar(title, len(items), progress) as advance:
            quickest = np.inf
            for done, item in enumerate(items):
                is_long = done > 1 and quickest * (len(items) - done) > _WORTH_WORKERS
                if count > 1 and (workers or is_long):
                    break
                began = time.perf_counter()
                found.append(attempt(item))
                quickest = min(quickest, time.perf_counter() - began)
                advance(None)
            if rest := items[len(found) :]:
                from joblib import Parallel, delayed

                for result in Parallel(count, return_as="generator")(map(delayed(attempt), rest)):
                    found.append(result)
                    advance(None)
        return found


def _is_plain(model: Result, spec: Spec) -> bool:
    """Then a refit is near the model."""
    is_changed = model.prior or model.schema.has_bins or spec.penalized
    return model.method == "ml" and is_by_rows(model) and not is_changed


def is_by_rows(model: Result) -> bool:
    """Whether it is one fit to rows that each stand alone."""
    return model.outcome.distribution.unit == "row" and not model.pooling


def _class_sizes(outcome: Outcome, rows: Rows) -> Indices:
    return np.bincount(outcome.places(rows.target), minlength=len(outcome.classes))


def _labelled(column: Column) -> Column:
    return CategoryColumn(column.name, None, column.labels())
