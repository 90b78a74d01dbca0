"""Repeating a model's whole fit, with its fills, knots, vocabulary and tuning, on other weights."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from oddsmith.analysis.study import Study
from oddsmith.caching import cached_property
from oddsmith.data.protocol import InMemory
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.matrix import Design
from oddsmith.engine.folds import are_copies, case_keys, make_folds
from oddsmith.engine.workers import available_threads, computing
from oddsmith.errors import OddsmithError, quietly
from oddsmith.families.base import ClassFamily
from oddsmith.fitting.run import fit_model
from oddsmith.fitting.training import Training
from oddsmith.metrics.units import sampled_cases
from oddsmith.options import Options
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.category import Category
from oddsmith.schema.expression import Variable
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.learning import learn_schema
from oddsmith.schema.numbers import Numeric
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows, read_groups
from oddsmith.schema.schema import Schema
from oddsmith.tables.columns import CategoryColumn, Labels, NumberColumn
from oddsmith.tables.table import table_of_columns

Item = TypeVar("Item")
Found = TypeVar("Found")

# Starting worker processes takes a second or two, so shorter work does without them.
_WORTH_WORKERS = 5.0


@dataclass(frozen=True)
class Refit:
    predictor: Floats
    """For every row of the study."""
    separated: bool
    plain: bool
    """Whether it is the maximum-likelihood fit, which a resample may lack though the model is."""


@dataclass(frozen=True)
class Procedure:
    """Plain arrays and options, so that it can be sent to another process."""

    model: Result
    plan: Plan
    options: Options
    columns: list[Any]
    response: Floats
    weights: Floats
    offset: Floats | None
    units: Indices | None
    """Clusters or groups, whose rows are drawn and held out together."""
    cases: Floats
    """How many each row is: its weight, unless that is a sampling weight."""
    drawn: Indices | None
    """What the bootstrap draws whole: those units, or else the copies of a row."""

    @classmethod
    def of(cls, study: Study) -> "Procedure":
        rows, weights = study.rows, study.rows.weight_values()
        tried = Schema([*study.model.schema.terms, *study.model.schema.unused])
        columns = [each.parsed(rows.table) for each in inputs_of(tried).values()]
        weights = np.ones(rows.table.rows) if weights is None else weights
        weighting = study.model.settings.weighting
        cases = sampled_cases(study.training.used) if weighting == "sampling" else weights
        units = drawn = None
        if together := rows.groups or rows.cluster:
            units = drawn = np.unique(read_groups(together), return_inverse=True)[1]
        else:
            with computing():
                keys = case_keys(study.data)
                copied = are_copies(replace(study.data, cases=cases), study.family)
            _, first, member = np.unique(keys, return_index=True, return_inverse=True)
            drawn = np.argsort(np.argsort(first))[member] if copied else None
        return cls(
            study.model,
            study.plan,
            # Whether robust errors were asked for bears on the fit, but their kind does not.
            replace(study.options, progress=False, covariance=study.options.covariance and "HC0"),
            columns,
            study.response,
            weights,
            rows.offset_values(),
            units,
            cases,
            drawn,
        )

    def distinct_cases(self, among: Floats) -> float:
        """Of the rows that are marked with a 1. Copies of a row count once."""
        if self.units is None and self.drawn is not None:
            return len(np.unique(self.drawn[among > 0]))
        return float(self.cases @ among)

    def resampled(self, seed: int, number: int) -> Floats:
        """The weights of one bootstrap sample."""
        random, cases = np.random.default_rng([seed, number]), self.cases
        if self._counts_rows:
            return self.weights / cases * random.multinomial(int(cases.sum()), cases / cases.sum())
        count = len(cases) if self.drawn is None else self.drawn.max() + 1
        draws = np.bincount(random.integers(count, size=count), minlength=count)
        return self.weights * (draws if self.drawn is None else draws[self.drawn])

    def refit(self, weights: Floats) -> Refit | None:
        """`None` if the fit fails, as it does when a class is absent."""
        model, kept = self.model, np.flatnonzero(weights)
        whole, response = table_of_columns(self.columns, len(weights)), self.response[..., kept]
        family = model.distribution
        if isinstance(family, ClassFamily) and not family.members(response).any(axis=-1).all():
            return None
        rows = Rows(
            table_of_columns([column.take(kept) for column in self.columns], len(kept)),
            self._target(response),
            NumberColumn("weights", None, weights[kept]),
            None if self.offset is None else NumberColumn("offset", None, self.offset[kept]),
            None if self.units is None else NumberColumn("groups", None, self.units[kept]),
        )
        everyone = Reader(whole, "fill", "average")
        try:
            with quietly():
                schema = model.schema
                if not (fixed := self._keeps_its_terms(rows)):
                    guesses = not self.options.penalized
                    schema = learn_schema(
                        self.plan,
                        InMemory(rows),
                        rows,
                        events_of=lambda _: response,
                        known=self._complete,
                        guesses=guesses,
                        row_weight=self._row_weight,
                    )
                training, design = Training.of(InMemory(rows), schema), None
                alike = schema.names == model.schema.names and len(kept) >= len(schema.names)
                if alike and self._is_plain:
                    # One encoding then serves both the fit and the predictions.
                    design = self._design if fixed else schema.design(everyone)
                    ready = design.take(kept).centered(self._medians)
                    training = replace(training, ready=ready, near=model.estimates)
                fitted = fit_model(training, model.outcome, model.roles, self.options)
            if design is None or fitted.schema is not schema:
                predictor = fitted.schema.predictor(everyone, fitted.estimates)
            else:
                predictor = design.predict(fitted.estimates[design.positions])
        except OddsmithError:
            return None
        predictor = predictor if self.offset is None else predictor + self.offset
        separated = bool(fitted.separated_by) or fitted.method == "shrunk"
        refit = Refit(predictor, separated, fitted.method == "ml")
        return refit if np.isfinite(predictor).all() else None

    @cached_property
    def _row_weight(self) -> float:
        return float(self.weights.sum() / self.cases.sum())

    @cached_property
    def _counts_rows(self) -> bool:
        cases = self.cases
        return self.drawn is None and cases.max() > 1 and (cases == np.rint(cases)).all()

    @cached_property
    def _is_plain(self) -> bool:
        """Whether a refit is near the model."""
        model = self.model
        plain = model.method == "ml" and not (
            model.prior or model.schema.has_bins or self.options.penalized
        )
        return plain and model.distribution.has_event

    def _keeps_its_terms(self, rows: Rows) -> bool:
        """Plain numbers with no gaps learn nothing, and nor do categories that lose no level."""
        return self._is_plain and all(
            not (term.variable.expected or term.special)
            if isinstance(term, Numeric)
            else isinstance(term, Category)
            and not term.expected
            and np.count_nonzero(rows.table.column(term.column).labels().counts())
            == len(term.levels)
            for term in self.model.schema.terms
        )

    @cached_property
    def _design(self) -> Design:
        return self.model.schema.design(Reader(table_of_columns(self.columns, len(self.weights))))

    @cached_property
    def _medians(self) -> Floats:
        return self._design.medians()

    @cached_property
    def _complete(self) -> list[Variable]:
        """Numbers with no gaps in any row, whose fill values would go unused."""
        numbers = (column for column in self.columns if isinstance(column, NumberColumn))
        return [Variable(column.name, 0.0, False) for column in numbers if column.is_complete]

    def _target(self, response: Floats) -> Any:
        outcome = self.model.outcome
        if not outcome.distribution.has_classes:
            return NumberColumn(outcome.column, None, response)
        codes = outcome.class_family.places(response, outcome.event_place)
        return CategoryColumn(outcome.column, None, Labels(codes.astype(np.intp), outcome.classes))


def folds_of(
    study: Study, procedure: Procedure, count: int, seed: int
) -> list[tuple[Floats, Floats]]:
    with computing():
        data = study.data
        folds = make_folds(data, study.family, count, seed)
        return [(fold.fitted(data), fold.held_out(data)) for fold in folds]


def each_of(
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
