"""The rows of a fit, checked and encoded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.workers import available_threads
from oddsmith.errors import OddsmithError
from oddsmith.options import Options
from oddsmith.tables.columns import Column
from oddsmith.tables.learning import checked, gaps, learn_schema, reason_to_leave_out
from oddsmith.tables.outcome import lacks_target
from oddsmith.tables.roles import read_offset, read_weights
from oddsmith.tables.schema import MatrixSchema, Schema
from oddsmith.tables.table import Table
from oddsmith.tables.terms import Reader
from oddsmith.wording import count, quote


@dataclass(frozen=True)
class Rows:
    """Predictors, with the columns that go beside them."""

    table: Table
    target: Column
    weights: Column | None = None
    offset: Column | None = None
    groups: Column | None = None

    def without(self, unwanted: Mask, reason: str, notes: list[str]) -> "Rows":
        if not unwanted.any():
            return self
        if unwanted.all():
            raise OddsmithError(f"No rows are left without those {reason}. Check the data.")
        notes.append(f"Left out {count(unwanted.sum(), 'row')} {reason}.")
        kept = np.flatnonzero(~unwanted)
        return Rows(**{name: each and each.take(kept) for name, each in vars(self).items()})

    def usable(self, notes: list[str]) -> "Rows":
        """Those with a target and a weight above zero."""
        if not self.table.rows:
            raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
        rows = self.without(lacks_target(self.target), f"with no {quote(self.target.name)}", notes)
        if (weights := rows.weight_values()) is not None:
            rows = rows.without(weights == 0, "with a weight of zero", notes)
        return rows

    def weight_values(self) -> Floats | None:
        return None if self.weights is None else read_weights(self.weights)

    def offset_values(self) -> Floats | None:
        return None if self.offset is None else read_offset(self.offset)


@dataclass(frozen=True)
class Training:
    given: Rows
    rows: Rows
    """Those of `given` that are used."""
    schema: Schema
    notes: list[str]
    ready: Design | None = None
    """An array that is its own design."""

    def design(self, options: Options) -> Design:
        if self.ready is not None:
            return self.ready
        reader = Reader(self.rows.table, options.missing)
        design = self.schema.design(reader, options.threads or available_threads())
        return design.centered(design.medians())


def encode_table(
    given: Rows,
    predictors: Sequence[str],
    options: Options,
    *,
    categorical: Collection[str] = (),
    drop_identifiers: bool,
) -> Training:
    notes = list(given.table.notes)
    rows = given.usable(notes)
    if options.missing == "drop":
        incomplete = np.zeros(rows.table.rows, dtype=bool)
        for column in map(rows.table.column, predictors):
            if not reason_to_leave_out(column, categorical, drop_identifiers):
                incomplete |= gaps(column, categorical)
        rows = rows.without(incomplete, "with a missing predictor", notes)
    schema = learn_schema(
        rows.table,
        predictors,
        rows.weight_values(),
        notes,
        categorical=categorical,
        drop_identifiers=drop_identifiers,
        threads=options.threads or available_threads(),
    )
    return Training(given, rows, schema, notes)


def use_matrix(given: Rows) -> Training:
    """Take a table's own array as the design, without looking through it.

    The first pass of the fit finds any gap or infinity at no cost, and raises `NonFiniteError`.
    """
    notes: list[str] = []
    rows = given.usable(notes)
    if isinstance(given.table.matrix, np.ndarray):
        design = Design.of(Dense(given.table.matrix, intercept=True))
        if rows.target.origin is not None:
            design = design.take(rows.target.origin)
    else:
        from oddsmith.design.sparse import Sparse

        design = Design.of(Dense(np.empty((rows.table.rows, 0)), True), [Sparse(rows.table.matrix)])
    medians, fills = design.medians(), np.zeros(design.width)
    fills[: len(medians)] = medians
    schema = checked(MatrixSchema(rows.table.names, fills[1:]))
    return Training(given, rows, schema, notes, design.centered(medians))
