"""The rows of a fit, checked and encoded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.data import Data, InMemory
from oddsmith.fitting import credit
from oddsmith.fitting.census import Census, every_outcome, surveyed, surveyed_if
from oddsmith.fitting.gathering import gathered, with_whole_sets
from oddsmith.fitting.request import Request
from oddsmith.fitting.samples import spanned
from oddsmith.fitting.selection import selected
from oddsmith.fitting.survey import sample_design
from oddsmith.fitting.target_codes import require_no_codes
from oddsmith.fitting.usable import are_all_usable, complete, usable
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.options import Spec
from oddsmith.solve.newton.loop import NonFiniteError
from oddsmith.solve.passes.dataset import Source
from oddsmith.terms.columns.settling import settled
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.learning import checked, learn_schema
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.plan import Plan
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import MatrixSchema, Schema
from oddsmith.util.threads import available_threads

Result = TypeVar("Result")


@dataclass(frozen=True)
class Training:
    parts: Data[Rows]
    """The rows used. A row of trials is still one."""
    census: Census
    sample: Rows
    """Weighted to stand for them all, with one outcome each. In memory, it is those very rows."""
    schema: Schema
    notes: list[Any]
    given: Rows | None = None
    """With those that were left out, if they are in memory."""
    ready: Design | None = None
    """An array that is its own design."""
    near: Floats | None = None
    """Coefficients from which a plain fit should have little way to go."""
    designs: dict[Schema, Design] = field(default_factory=dict)
    """The last one made, which copies of this share."""
    incomplete: int = 0
    """The rows left out for a missing predictor."""
    held_out: dict[Schema, Callable[[], Floats]] = field(default_factory=dict)
    """The rows' scores from the folds that chose a penalty. Copies of this share them."""

    design_of_sample: SampleDesign | None = None
    """A survey's strata and clusters, counted before any row was left out."""
    plan: Plan | None = None
    """From which the schema was learnt, if that was from these rows."""
    whole: "Training | None" = None
    """If these are only the complete rows: all the rows, which a penalised fit takes instead."""

    @classmethod
    def of(cls, parts: Data[Rows], schema: Schema) -> "Training":
        """For terms that are already known."""
        return cls(parts, *surveyed(parts, []), schema, [])

    @property
    def names(self) -> Sequence[str]:
        """Of the table's columns."""
        return self.sample.table.names

    @property
    def count(self) -> int:
        """Of the rows used."""
        return self.census.rows

    def is_sampled(self, spec: Spec) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        return self.census.is_sampled(spec)

    def row_weight(self, spec: Spec, data: Source) -> float:
        """What one observation weighs."""
        if self.is_sampled(spec):
            return self.census.weight / self.census.rows
        return min(data.total_weight / data.design.rows, 1.0)

    def with_schema(self, schema: Schema) -> "Training":
        return replace(self, schema=schema)

    def design(self, spec: Spec) -> Design:
        if self.ready is not None:
            return self.ready
        if self.schema not in self.designs:
            self.designs.clear()
            reader = Reader(self.sample.table, spec.missing)
            design = self.schema.design(reader, spec.threads or available_threads())
            self.designs[self.schema] = design.centered(design.medians())
        return self.designs[self.schema]


def with_training(
    given: Data[Rows], request: Request, spec: Spec, work: Callable[[Training, Outcome], Result]
) -> Result:
    """Choose the rows, learn the outcome and the terms from them, and do the work.

    If the columns are one array, it is used without looking through it: the first pass finds any
    gap or infinity at no cost, and only then are they filled or named.
    """
    marked = request.marks.get("categorical") or any(request.marks.get("special", {}).values())
    is_plain = not (marked or request.formula or spec.asks_for_bins or spec.selects)
    is_plain &= not (request.every_level or spec.missing == "impute")

    def drawn(training: Training) -> Training:
        if not (spec.is_survey or training.is_sampled(spec)) or spec.covariance or spec.penalized:
            return training
        return replace(
            training, design_of_sample=sample_design(given, training.sample, training.count)
        )

    with suppress(NonFiniteError):
        if is_plain and (training := _from_matrix(given, request)):
            require_no_codes(training.parts, training.sample, request)
            return work(drawn(training), request.outcome_of(training.census.outcomes))
    notes: list[Any] = []
    rows, whole = usable(given, notes), given.part if isinstance(given, InMemory) else None
    plan = request.plan()
    if request.formula or spec.asks_for_bins:
        plan = credit.binned(plan, spec)
    notes, incomplete = [*request.notes, *notes], 0
    if isinstance(rows, InMemory):
        plan = settled(plan, rows.part.table, notes, spec.threads or available_threads())
    else:
        from oddsmith.fitting.typed import with_settled_plan

        rows, plan = with_settled_plan(rows, plan, notes)
    if spec.missing_rule(any(e.binning or e.form == "text" for e in plan.factors)) == "drop":
        rows, incomplete = complete(rows, plan, notes)
    if spec.missing == "impute":
        rows = gathered(rows, "Imputation")
    elif request.roles.sets:
        rows = with_whole_sets(rows)
    survey = surveyed(rows, notes)
    require_no_codes(rows, survey[1], request)
    is_condensed = request.every_level and not isinstance(rows, InMemory)
    outcome = request.outcome_of(every_outcome(rows) if is_condensed else survey[0].outcomes)
    training = learnt(rows, plan, spec, notes, outcome, survey=survey)
    return work(drawn(replace(training, given=whole, incomplete=incomplete)), outcome)


def learnt(
    parts: Data[Rows],
    plan: Plan,
    spec: Spec,
    notes: list[Any],
    outcome: Outcome,
    known: Sequence[Variable] = (),
    survey: tuple[Census, Rows] | None = None,
    whole: Training | None = None,
) -> Training:
    """From a settled plan, and rows that are all to be used."""
    census, sample = survey or surveyed(parts, notes)
    in_memory = isinstance(parts, InMemory)
    schema = learn_schema(
        plan if outcome.cuts is None else replace(plan, intercept=True),
        InMemory(sample) if in_memory else parts.map(Rows.one_outcome_each),
        sample,
        notes,
        threads=spec.threads or available_threads(),
        events_of=partial(credit.events, outcome=outcome),
        known=known,
        spanned=() if in_memory else spanned(sample, plan.numbers),
        imputes=spec.missing == "impute",
        whole=whole.schema if whole else None,
        row_weight=census.weight / census.rows if census.is_sampled(spec) else 1.0,
    )
    if spec.selects:
        schema = selected(schema, sample, spec, notes)
    if outcome.cuts is not None:
        schema = checked(schema.with_cuts(outcome.cuts))
    return Training(parts, census, sample, schema, notes, plan=plan, whole=whole)


def _from_matrix(given: Data[Rows], request: Request) -> Training | None:
    """If the predictors are one array: in memory, or in each part of an estimator's X."""
    names, notes, whole = request.predictors, list[Any](), None
    if isinstance(given, InMemory):
        whole = given.part
        if (matrix := whole.table.matrix_of(names)) is None:
            return None
        census, sample = surveyed(parts := usable(given, notes), notes)
    elif request.features and (found := surveyed_if(_is_whole_matrix, given, notes)):
        parts, (census, sample) = given, found
        matrix = np.column_stack([sample.table.column(name).values for name in names])
    else:
        return None
    if not hasattr(matrix, "tocsr"):
        design = Design.of(Dense(matrix, intercept=True))
    else:
        from oddsmith.linalg.sparse import blocks_of

        design = Design.of(*blocks_of(matrix))
    if whole is not None and sample.target.origin is not None:
        design = design.take(sample.target.origin)
    medians, fills = design.medians(), np.zeros(design.width)
    fills[design.positions[: len(medians)]] = medians
    schema: Schema = MatrixSchema(names, fills[1:])
    if not hasattr(matrix, "tocsr"):  # Its columns have only numbers, and there may be millions.
        schema = checked(schema)
    return Training(parts, census, sample, schema, notes, whole, design.centered(medians))


def _is_whole_matrix(rows: Rows) -> bool:
    return rows.table.matrix is not None and are_all_usable(rows)
