"""A few rows that stand for all: a random sample, or some of each class."""

from collections.abc import Sequence
from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.protocol import Data, InMemory
from oddsmith.solvers.tuning.folds import scrambled
from oddsmith.tables.columns import CategoryColumn, Column, Labels, NumberColumn
from oddsmith.tables.table import table_of_columns
from oddsmith.terms.outcome import MOST_CLASSES
from oddsmith.terms.rows import Rows

# So many rows place a median within about a two-hundredth of a standard deviation.
_FEWEST_ROWS, _ENOUGH_ROWS, _MOST_BYTES = 2000, 2**16, 2**25
_WITNESS_WEIGHT = 1e-6


def sample_of(parts: Data[Rows], notes: list[str] | None = None) -> Rows:
    """Weighted to stand for all the rows, with one outcome each. In memory it is those very rows.

    A row's chance goes by its position alone. Each number's least and greatest value are there too,
    with next to no weight, so that a column that is nearly empty still has a median.
    """
    if isinstance(parts, InMemory):
        return parts.part.one_outcome_each()
    total, size, ends = parts.reduce(_measured, _measured_together)
    share = min(max(_MOST_BYTES * total / (size + 1), _FEWEST_ROWS), _ENOUGH_ROWS) / total
    witnesses = [position for _, position in ends.values()]

    def by_chance(rows: Rows) -> Any:
        return scrambled(rows.positions().astype(np.uint64) + np.uint64(1)) / 2.0**64 <= share

    def drawn(rows: Rows) -> list[Rows]:
        chosen = np.flatnonzero(by_chance(rows) | np.isin(rows.positions(), witnesses))
        return [_joined([rows.take(chosen)])] if len(chosen) else []

    sample = _joined(parts.reduce(drawn, add))
    if share < 1:
        chance, weights = by_chance(sample), sample.weight_values()
        factors = np.where(chance, total / chance.sum(), _WITNESS_WEIGHT)
        sample = _weighted(sample, factors if weights is None else factors * weights)
        if notes is not None:
            notes.append(
                f"Any medians, knots and cuts come from a random sample of {chance.sum():,} rows. "
                "The coefficients and all else use every row."
            )
    return sample.one_outcome_each()


def some_of_each_class(parts: Data[Rows]) -> Rows:
    """Two rows of each, which share its whole weight. In memory it is all the rows."""
    if isinstance(parts, InMemory):
        return parts.part.one_outcome_each()

    def of_part(used: Rows) -> Rows:
        rows = used.one_outcome_each()
        return _two_of_each(Rows(table_of_columns([], rows.table.rows), rows.target, rows.weights))

    return parts.reduce(of_part, lambda one, other: _two_of_each(_joined([one, other])))


def _two_of_each(rows: Rows) -> Rows:
    labels = rows.target.labels()
    order = np.argsort(labels.codes, kind="stable")
    codes = labels.codes[order]
    chosen = order[np.concatenate([[True, True], codes[2:] != codes[:-2]])[: len(codes)]]
    if rows.target.kind() == "number":  # With more values than this it can only be a measurement.
        chosen = chosen[: 2 * MOST_CLASSES + 2]
    codes = labels.codes[chosen]
    weights = labels.counts(rows.weight_values())[codes] / np.bincount(codes)[codes]
    return _joined([_weighted(rows.take(chosen), weights)])


def _weighted(rows: Rows, weights: Floats) -> Rows:
    return replace(rows, weights=NumberColumn("weights", rows.target.origin, weights))


Ends = dict[tuple[str, int], tuple[float, int]]
"""By column and sign, the least of the values times that sign, and its position."""


def _measured(rows: Rows) -> tuple[int, int, Ends]:
    """The rows, their bytes and their extremes."""
    size, ends, positions = 0, Ends(), rows.positions()
    names, matrix = rows.table.names, rows.table.matrix
    if matrix is not None:  # Looking down its columns would cost more than a pass of the fit.
        names, size = names[matrix.shape[1] :], matrix.nbytes
    for column in [rows.target, *map(rows.table.column, names)]:
        values = column.values.codes if isinstance(column, CategoryColumn) else column.values
        size += max(values.nbytes, 8 * rows.table.rows)
        for sign, end in ((1, np.fmin), (-1, np.fmax)) if isinstance(values, np.ndarray) else ():
            if not np.isnan(value := float(end.reduce(values))):
                ends[column.name, sign] = sign * value, positions[(values == value).argmax()]
    return rows.table.rows, size, ends


def _measured_together(one: Any, other: Any) -> tuple[int, int, Ends]:
    ends = one[2] | {key: min(end, one[2].get(key, end)) for key, end in other[2].items()}
    return one[0] + other[0], one[1] + other[1], ends


def _joined(parts: Sequence[Rows]) -> Rows:
    """As plain columns, which hold nothing of the rows that they were taken from."""
    tables = [each.table for each in parts]
    columns = [_joined_column([each.column(name) for each in tables]) for name in tables[0].names]
    table = table_of_columns(columns, sum(each.rows for each in tables))
    positions: Indices = np.concatenate([each.positions() for each in parts])
    roles: dict[str, Any] = {
        role: _joined_column([getattr(each, role) for each in parts])
        for role, column in vars(parts[0]).items()
        if isinstance(column, Column)
    }
    return Rows(replace(table, positions=positions), **roles)


def _joined_column(parts: Sequence[Column]) -> Column:
    first, values = parts[0], [each.values for each in parts]
    origins = [each.origin for each in parts if each.origin is not None]
    origin = np.concatenate(origins) if len(origins) == len(parts) else None
    if all(isinstance(each, np.ndarray) for each in values):
        return replace(first, origin=origin, values=np.concatenate(values))
    if isinstance(first.values, Labels) and first.values.whole is not None:
        codes = np.concatenate([each.codes for each in values])
        return replace(first, origin=origin, values=first.values.whole.part(codes))
    if all(hasattr(each, "chunks") for each in values):  # Text that stays as it was written.
        import pyarrow as pa

        chunks = [chunk for each in values for chunk in each.chunks]
        return replace(first, origin=origin, values=pa.chunked_array(chunks, first.values.type))
    places: dict[Any, int] = {}
    labels = [each.labels() for each in parts]
    own = [e.recoded([places.setdefault(level, len(places)) for level in e.levels]) for e in labels]
    return CategoryColumn(first.name, origin, Labels(np.concatenate(own), list(places)))
