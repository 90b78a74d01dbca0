"""A random sample of rows that are in many parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.io.columns import CategoryColumn, Column, Labels, NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.notes.rows import QuantilesFromSample
from oddsmith.solve.tuning.folds import scrambled
from oddsmith.terms.rows import Rows

# So many rows place a median within about a two-hundredth of a standard deviation.
_FEWEST_ROWS, _ENOUGH_ROWS, _MOST_BYTES = 2000, 2**16, 2**25
# A part draws this many times the share that it expects, as other parts may lose or lack rows.
_MARGIN = 1.25
_WITNESS_WEIGHT = 1e-6

Ends = dict[tuple[int, int], tuple[float, int]]
"""By column and sign, the least of the values times that sign, and its position. 0 is for a gap."""


@dataclass(frozen=True)
class Draw:
    """The rows whose lot is at most `share`. A row's lot goes by its position alone.

    Each number's least and greatest value and its first gap are there too. So a column that is
    nearly empty still has a median, and one that is whole need not be looked through again.
    """

    pile: tuple[Rows, ...]
    """They are joined and thinned only when they have doubled."""
    share: float
    rows: int
    size: int
    """In bytes. Like `rows`, it is of all that were drawn from."""
    ends: Ends

    @classmethod
    def of(cls, rows: Rows, share: float | None = None) -> "Draw":
        """By default, with the share that would be needed if all parts were like this one."""
        count, (size, ends) = rows.table.rows, _measured(rows)
        if share is None:
            total = rows.table.part.among if rows.table.part else 0
            share = _MARGIN * _share_of(total, size / count) if total else 0.0
        return cls((rows,), share, count, size, ends)._thinned()

    def __add__(self, other: "Draw") -> "Draw":
        ends = self.ends | {k: min(end, self.ends.get(k, end)) for k, end in other.ends.items()}
        share, pile = min(self.share, other.share), self.pile + other.pile
        both = Draw(pile, share, self.rows + other.rows, self.size + other.size, ends)
        first, *waiting = (each.table.rows for each in pile)
        return both._thinned() if sum(waiting) >= first else both

    @property
    def needed(self) -> float:
        """The share that these rows call for."""
        return _share_of(self.rows, self.size / self.rows)

    def sample(self, notes: list[Any]) -> Rows:
        """Weighted to stand for all the rows, with one outcome each."""
        rows = replace(self, share=self.needed)._thinned().pile[0]
        if self.needed < 1:
            drawn, weights = _lots(rows) <= self.needed, rows.weight_values()
            factors = np.where(drawn, self.rows / drawn.sum(), _WITNESS_WEIGHT)
            factors = factors if weights is None else factors * weights
            rows = replace(rows, weights=NumberColumn("weights", rows.target.origin, factors))
            notes.append(QuantilesFromSample(int(drawn.sum())))
        return rows.one_outcome_each()

    def _thinned(self) -> "Draw":
        witnesses = [position for _, position in self.ends.values()]

        def kept(rows: Rows) -> Indices:
            is_drawn = _lots(rows) <= self.share
            return np.flatnonzero(is_drawn | np.isin(rows.positions(), witnesses))

        return replace(self, pile=(joined([rows.take(kept(rows)) for rows in self.pile]),))


def spanned(sample: Rows, names: Iterable[str]) -> set[str]:
    """The columns whose extremes it has. An infinity is left for a pass, which knows its file."""
    found = ((name, sample.table.column(name).values) for name in names)
    return {name for name, own in found if isinstance(own, np.ndarray) and not np.isinf(own).any()}


def _share_of(rows: int, bytes_in_a_row: float) -> float:
    return min(max(_MOST_BYTES / bytes_in_a_row, _FEWEST_ROWS), _ENOUGH_ROWS, rows) / rows


def _lots(rows: Rows) -> Floats:
    return scrambled(rows.positions().astype(np.uint64) + np.uint64(1)) / 2.0**64


def _measured(rows: Rows) -> tuple[int, Ends]:
    """The bytes, and the extremes of the rows that have an outcome."""
    size, ends, table, cases = 0, Ends(), rows.table, rows.one_outcome_each()
    names, positions = table.names, cases.positions()
    if table.matrix is not None:  # Looking down its columns would cost more than a pass of the fit.
        names, size = names[table.matrix.shape[1] :], table.matrix.nbytes
    for place, column in enumerate([cases.target, *map(cases.table.column, names)]):
        values = column.values.codes if isinstance(column, CategoryColumn) else column.values
        size += max(values.nbytes * table.rows // len(values), 8 * table.rows)
        if not isinstance(values, np.ndarray):
            continue
        low, high = values.argmin(), values.argmax()
        if np.isnan(values[low]):
            ends[place, 0] = 0.0, positions[low]
            low, high = ((values == end.reduce(values)).argmax() for end in (np.fmin, np.fmax))
        for sign, at in ((1, low), (-1, high)) if not np.isnan(values[low]) else ():
            ends[place, sign] = sign * float(values[at]), positions[at]
    return size, ends


def joined(parts: Sequence[Rows]) -> Rows:
    """As plain columns, which hold nothing of the rows that they were taken from."""
    tables = [each.table for each in parts]
    origins = [each.target.origin for each in parts if each.target.origin is not None]
    origin = np.concatenate(origins) if len(origins) == len(parts) else None
    places = range(len(tables[0].names))  # Asking by name would have each table keep a copy.
    columns = [_joined_column([each.convert(at) for each in tables], origin) for at in places]
    table = table_of_columns(columns, sum(each.rows for each in tables))
    positions: Indices = np.concatenate([each.positions() for each in parts])
    roles: dict[str, Any] = {
        role: _joined_column([getattr(each, role) for each in parts], origin)
        for role, column in vars(parts[0]).items()
        if isinstance(column, Column)
    }
    return Rows(replace(table, positions=positions), **roles)


def _joined_column(parts: Sequence[Column], origin: Indices | None) -> Column:
    first, values = parts[0], [each.values for each in parts]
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
    found = Labels(np.concatenate(own), list(places))
    return CategoryColumn(first.name, origin, found, declared=getattr(first, "declared", False))
