"""The rows of a fit, checked and encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from oddsmith.data.protocol import Data, InMemory
from oddsmith.design.arrays import Floats
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.newton import NonFiniteError
from oddsmith.engine.workers import available_threads
from oddsmith.fitting.census import Census, sample_of
from oddsmith.fitting.usable import complete, usable
from oddsmith.options import Options, Spec
from oddsmith.schema.expression import Variable
from oddsmith.schema.learning import checked, learn_schema
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows
from oddsmith.schema.schema import MatrixSchema, Schema
from oddsmith.schema.settling import settled
from oddsmith.tables.columns import NumberColumn

Result = TypeVar("Result")


@dataclass(frozen=True)
class Whole:
    data: Dataset
    rows: int
    place: str
    """Where they are, as in "on a device"."""
    log_orderings: float = 0.0


@dataclass(frozen=True)
class Training:
    parts: Data[Rows]
    """The rows used. A row of trials is still one."""
    census: Census
    sample: Rows
    """Weighted to stand for them all, with one outcome each. In memory, it is those very rows."""
    schema: Schema
    notes: list[str]
    given: Rows | None = None
    """With those that were left out, if they are in memory."""
    ready: Design | None = None
    """An array that is its own design."""
    near: Floats | None = None
    """Coefficients from which a plain fit should have little way to go."""

    whole: Whole | None = None
    """If the rows are not in this process's memory, in which case those above are a template."""
    designs: dict[Schema, Design] = field(default_factory=dict)
    """The last one made, which copies of this share."""
    incomplete: int = 0
    """The rows left out for a missing predictor."""
    held_out: dict[Schema, Callable[[], Floats]] = field(default_factory=dict)
    """The rows' scores from the folds that chose a penalty. Copies of this share them."""

    encoded: Dataset | None = None
    """The rows, if they came as a design that is not in this process's memory."""

    @classmethod
    def of(cls, parts: Data[Rows], schema: Schema, **more: Any) -> "Training":
        """For terms that are already known."""
        census = Census.of(parts)
        return cls(parts, census, sample_of(parts, census), schema, more.pop("notes", []), **more)

    @property
    def used(self) -> Rows:
        return self.parts.part if isinstance(self.parts, InMemory) else self.sample

    @property
    def rows(self) -> Rows:
        return self.sample

    @property
    def names(self) -> Sequence[str]:
        """Of the table's columns."""
        return self.sample.table.names

    @property
    def count(self) -> int:
        """Of the rows used."""
        return self.whole.rows if self.whole else self.census.rows

    def is_sampled(self, options: Options) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        return self.census.is_sampled(options)

    def row_weight(self, options: Options, data: Dataset) -> float:
        """What one observation weighs."""
        if self.is_sampled(options):
            return self.census.weight / self.census.rows
        return min(data.total_weight / data.design.rows, 1.0)

    def design(self, options: Options) -> Design:
        if self.ready is not None:
            return self.ready
        if self.schema not in self.designs:
            self.designs.clear()
            reader = Reader(self.rows.table, options.missing)
            design = self.schema.design(reader, options.threads or available_threads())
            self.designs[self.schema] = design.centered(design.medians())
        return self.designs[self.schema]


def from_plan(
    given: Rows, plan: Plan, spec: Spec, events_of: Callable[[Rows], Floats] | None = None
) -> Training:
    notes, threads = list(given.table.notes), spec.threads or available_threads()
    parts = usable(InMemory(given), notes)
    assert isinstance(parts, InMemory)
    plan, incomplete = settled(plan, parts.part.table, notes, threads), 0
    if (
        spec.missing_rule(any(each.binning or each.form == "text" for each in plan.factors))
        == "drop"
    ):
        parts, incomplete = complete(parts, plan, notes)
    training = learnt(parts, plan, spec, notes, events_of)
    return replace(training, given=given, incomplete=incomplete)


def learnt(
    parts: Data[Rows],
    plan: Plan,
    spec: Spec,
    notes: list[str],
    events_of: Callable[[Rows], Floats] | None,
    known: Sequence[Variable] = (),
) -> Training:
    """From a settled plan, and rows that are all to be used."""
    census, threads = Census.of(parts), spec.threads or available_threads()
    rows = sample_of(parts, census)
    schema = learn_schema(
        plan,
        InMemory(rows) if isinstance(parts, InMemory) else parts.map(Rows.one_outcome_each),
        rows,
        notes,
        threads=threads,
        events_of=events_of,
        known=known,
        guesses=not spec.penalized,
        row_weight=census.weight / census.rows if census.is_sampled(spec) else 1.0,
    )
    return Training(parts, census, rows, schema, notes)


def reweighted(parts: Data[Rows], weights_of: Callable[[Rows], Floats]) -> Data[Rows]:
    """A fold or a resample. `weights_of` gives rows that have one outcome each their weights."""

    def of_part(used: Rows) -> Rows | None:
        weights = weights_of(rows := used.one_outcome_each())
        rows = replace(rows, weights=NumberColumn("weights", rows.target.origin, weights))
        return rows.take(np.flatnonzero(weights)) if weights.any() else None

    return parts.map(of_part)


def with_columns(
    given: Rows,
    names: Sequence[str],
    options: Options,
    work: Callable[[Training], Result],
    **marks: Any,
) -> Result:
    """Work on a term for each column. `marks` are the rest of a `Plan`.

    If the columns are one array, it is used without looking through it: the first pass finds any
    gap or infinity at no cost, and only then are they filled or named.
    """
    plain = not marks.get("categorical") and not any(marks.get("special", {}).values())
    if plain and (matrix := given.table.matrix_of(names)) is not None:
        try:
            return work(_from_matrix(given, names, matrix))
        except NonFiniteError:
            pass
    return work(from_plan(given, Plan.of_columns(names, **marks), options))


def _from_matrix(given: Rows, names: Sequence[str], matrix: Any) -> Training:
    notes: list[str] = []
    parts = usable(InMemory(given), notes)
    rows = sample_of(parts, census := Census.of(parts))
    if isinstance(matrix, np.ndarray):
        design = Design.of(Dense(matrix, intercept=True))
    else:
        from oddsmith.design.sparse import Sparse

        design = Design.of(Dense(np.empty((matrix.shape[0], 0)), True), [Sparse(matrix)])
    if rows.target.origin is not None:
        design = design.take(rows.target.origin)
    medians, fills = design.medians(), np.zeros(design.width)
    fills[: len(medians)] = medians
    schema = checked(MatrixSchema(names, fills[1:]))
    return Training(parts, census, rows, schema, notes, given, design.centered(medians))
