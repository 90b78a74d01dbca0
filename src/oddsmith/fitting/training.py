"""The rows of a fit, checked and encoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from oddsmith.data.protocol import InMemory
from oddsmith.design.arrays import Floats
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.newton import NonFiniteError
from oddsmith.engine.workers import available_threads
from oddsmith.errors import OddsmithError
from oddsmith.options import Options
from oddsmith.schema.learning import checked, learn_schema
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows
from oddsmith.schema.schema import MatrixSchema, Schema
from oddsmith.schema.settling import INCOMPLETE, incomplete_rows, settled
from oddsmith.wording import listing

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
    given: Rows
    used: Rows
    """Those of `given` that are used."""
    rows: Rows
    """The same, with one outcome each."""
    schema: Schema
    notes: list[str]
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

    @property
    def count(self) -> int:
        """Of the rows used."""
        return self.whole.rows if self.whole else self.used.table.rows

    def is_sampled(self, options: Options) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        if self.whole is None:
            return _are_sampling(self.used.weight_values(), options)
        data = self.whole.data
        return _are_sampling(np.array([data.lightest, data.total_weight]), options)

    def row_weight(self, options: Options, data: Dataset) -> float:
        """What one observation weighs."""
        if self.is_sampled(options):
            weights = self.used.weight_values()
            return data.total_weight / self.count if weights is None else float(weights.mean())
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


def _are_sampling(weights: Floats | None, options: Options) -> bool:
    if weights is None or options.weighting != "auto":
        return weights is not None and options.weighting == "sampling"
    return bool((weights != np.rint(weights)).any())


def from_plan(
    given: Rows, plan: Plan, options: Options, events_of: Callable[[Rows], Floats] | None = None
) -> Training:
    notes, threads = list(given.table.notes), options.threads or available_threads()
    usable = used = given.usable(notes)
    plan = settled(plan, used.table, notes, threads)
    has_bins = any(each.binning for each in plan.factors)
    if (
        options.missing_rule(has_bins or any(each.form == "text" for each in plan.factors))
        == "drop"
    ):
        used = _complete(used, plan, notes)
    rows = used.one_outcome_each()
    own = used.weight_values()
    schema = learn_schema(
        plan,
        InMemory(rows),
        rows,
        notes,
        threads=threads,
        events_of=events_of,
        guesses=not options.penalized,
        row_weight=float(own.mean()) if own is not None and _are_sampling(own, options) else 1.0,
    )
    return Training(
        given, used, rows, schema, notes, incomplete=usable.table.rows - used.table.rows
    )


def _complete(rows: Rows, plan: Plan, notes: list[str]) -> Rows:
    incomplete = incomplete_rows(plan, rows.table)
    if incomplete.any() and rows.others is None:
        outcomes = rows.target.labels().codes
        if len(np.unique(outcomes[~incomplete])) < min(len(np.unique(outcomes)), 2):
            gappy = (
                e.label for e in plan.factors if incomplete_rows(Plan(((e,),)), rows.table).any()
            )
            raise OddsmithError(
                f"Without the rows that have gaps in {listing(gappy)}, the target does not vary or "
                "no rows are left. Use missing='fill', or leave those columns out."
            )
    return rows.without(incomplete, INCOMPLETE, notes)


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
    rows = given.usable(notes)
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
    return Training(given, rows, rows, schema, notes, design.centered(medians))
