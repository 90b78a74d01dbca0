"""The rows of a fit, checked and encoded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.base import Design
from oddsmith.design.dense import DenseDesign
from oddsmith.errors import OddsmithError
from oddsmith.options import Options
from oddsmith.tables.columns import Column
from oddsmith.tables.learning import checked, gaps, learn_schema, reason_to_leave_out
from oddsmith.tables.outcome import lacks_target
from oddsmith.tables.roles import read_offset, read_weights
from oddsmith.tables.schema import Schema
from oddsmith.tables.table import Table
from oddsmith.tables.terms import Numeric, Policy
from oddsmith.wording import count, quote


@dataclass(frozen=True)
class Rows:
    """Predictors, with the columns that go beside them."""

    table: Table
    target: Column
    weights: Column | None = None
    offset: Column | None = None

    def without(self, unwanted: Mask, reason: str, notes: list[str]) -> "Rows":
        if not unwanted.any():
            return self
        if unwanted.all():
            raise OddsmithError(f"No rows are left without those {reason}. Check the data.")
        notes.append(f"Left out {count(unwanted.sum(), 'row')} {reason}.")
        kept = np.flatnonzero(~unwanted)
        weights, offset = (each and each.take(kept) for each in (self.weights, self.offset))
        return Rows(self.table.take(kept), self.target.take(kept), weights, offset)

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
    rows: Rows
    schema: Schema
    design: Design
    notes: list[str]


def encode_table(
    rows: Rows,
    predictors: Sequence[str],
    options: Options,
    *,
    categorical: Collection[str] = (),
    drop_identifiers: bool,
) -> Training:
    notes = list(rows.table.notes)
    rows = rows.usable(notes)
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
        reference=not options.strength,
        categorical=categorical,
        drop_identifiers=drop_identifiers,
    )
    design = schema.design(rows.table, Policy(options.missing))
    return Training(rows, schema, design.centered(), notes)


def use_matrix(rows: Rows) -> Training:
    """Take a table's own array as the design, without looking through it.

    The first pass of the fit finds any gap or infinity at no cost, and raises `NonFiniteError`.
    """
    assert rows.table.matrix is not None
    design = DenseDesign.of(rows.table.matrix)
    notes: list[str] = []
    rows = rows.usable(notes)
    if rows.target.origin is not None:
        design = design.take(rows.target.origin)
    design = design.centered()
    terms = tuple(map(Numeric, rows.table.names, design.center.tolist()))
    return Training(rows, checked(Schema(terms)), design, notes)
