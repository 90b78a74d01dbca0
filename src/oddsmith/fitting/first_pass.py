"""The first pass over a frame's rows: it counts them, finds their outcomes and draws a sample."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.io.columns import CategoryColumn, Column, Labels, NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.tuning.folds import scrambled
from oddsmith.terms.rows import Rows
from oddsmith.terms.target import MOST_CLASSES

# Two rows each of more values than there can be classes.
_ENOUGH_TARGETS = 2 * MOST_CLASSES + 2
# Whole weights look like a survey's if their mean is heavy, and few of the rows are light.
_HEAVY, _LIGHT, _FEW = 100, 5, 0.05
# So many rows place a median within about a two-hundredth of a standard deviation.
_FEWEST_ROWS, _ENOUGH_ROWS, _MOST_BYTES = 2000, 2**16, 2**25
# A part draws this many times the share that it expects, as other parts may lose or lack rows.
_MARGIN = 1.25
_WITNESS_WEIGHT = 1e-6

Ends = dict[tuple[int, int], tuple[float, int]]
"""By column and sign, the least of the values times that sign, and its position. 0 is for a gap."""


@dataclass(frozen=True)
class RowTotals:
    rows: int
    weight: float
    """The sum of the weights as they were given, before any trials are counted."""
    is_weighted: bool
    has_fractions: bool
    light_rows: int
    """The rows whose weight is small enough to be a count of a few cases."""
    log_orderings: float
    cases: int
    """The rows, once each has one outcome."""
    lightest: float = 1.0
    """The least weight of any outcome, if there are many parts."""
    parts: int = 1

    @classmethod
    def of(cls, rows: Rows, cases: int) -> "RowTotals":
        count, weights = rows.table.rows, rows.weight_values()
        if weights is None:
            return cls(count, count, False, False, count, rows.log_orderings(), cases)
        has_fractions = bool((weights != np.rint(weights)).any())
        light_rows = int(np.count_nonzero(weights <= _LIGHT))
        weight = float(weights.sum())
        return cls(count, weight, True, has_fractions, light_rows, rows.log_orderings(), cases)

    def __add__(self, other: "RowTotals") -> "RowTotals":
        return RowTotals(
            self.rows + other.rows,
            self.weight + other.weight,
            self.is_weighted,
            self.has_fractions or other.has_fractions,
            self.light_rows + other.light_rows,
            self.log_orderings + other.log_orderings,
            self.cases + other.cases,
            min(self.lightest, other.lightest),
            self.parts + other.parts,
        )

    @property
    def may_be_rounded(self) -> bool:
        """Whether whole weights may be a survey's. Among large counts, some are usually small."""
        is_heavy = self.weight > _HEAVY * self.rows and self.light_rows < _FEW * self.rows
        return is_heavy and not self.has_fractions


class FirstPass(NamedTuple):
    """`ModelFrame` shows these under the same names. In memory, both hold all the rows."""

    totals: RowTotals
    targets: Rows
    sample: Rows
    drawn: int | None = None
    """The size of the random sample, unless it took every row."""


def first_pass(parts: Data[Rows]) -> FirstPass:
    if isinstance(parts, InMemory):
        cases = parts.part.one_outcome_each()
        return FirstPass(RowTotals.of(parts.part, cases.table.rows), cases, cases)
    return _finished(parts, *parts.reduce(_of_part, _merged))


def first_pass_if(holds: Callable[[Rows], bool], parts: Data[Rows]) -> FirstPass | None:
    """The same, unless the same pass finds a part of which something is not true."""
    found = parts.reduce(lambda rows: holds(rows) and _of_part(rows), _merged)
    return _finished(parts, *found) if found else None


def _of_part(rows: Rows) -> Any:
    cases = rows.one_outcome_each()
    totals, weights = RowTotals.of(rows, cases.table.rows), cases.weight_values()
    if weights is not None:
        totals = replace(totals, lightest=float(weights.min(initial=np.inf, where=weights > 0)))
    return totals, _condensed(cases), _Draw.of(rows)


def _merged(one: Any, other: Any) -> Any:
    if not (one and other):
        return False
    return one[0] + other[0], _condensed(joined([one[1], other[1]])), one[2] + other[2]


def _finished(parts: Data[Rows], totals: RowTotals, targets: Rows, draw: "_Draw") -> FirstPass:
    if draw.share < draw.needed:  # Many rows were left out, or the parts are far from alike.
        draw = parts.reduce(partial(_Draw.of, share=draw.needed), add)
    return FirstPass(totals, targets, *draw.sample())


def every_target(parts: Data[Rows]) -> Rows:
    """The `targets` of a first pass, with all the values of one that it took for a measurement."""

    def of(rows: Rows) -> Rows:
        return _condensed(rows.one_outcome_each(), whole=True)

    return parts.reduce(of, lambda one, other: of(joined([one, other])))


def _condensed(rows: Rows, whole: bool = False) -> Rows:
    """Two rows of each class, which share its weight. Of a measurement, some and then the mean."""
    target, weights, last = rows.target, rows.weight_values(), _ENOUGH_TARGETS
    is_long = not whole and target.kind() == "number" and rows.table.rows > last
    if is_long and len(np.unique(target.numbers()[:last])) > MOST_CLASSES:
        values = target.numbers()
        weights = np.ones(len(values)) if weights is None else weights
        mean = np.average(values[last:], weights=weights[last:])
        target = NumberColumn(target.name, None, np.append(values[:last], mean))
        weights = np.append(weights[:last], weights[last:].sum())
    else:
        labels = target.labels()
        order = np.argsort(labels.codes, kind="stable")
        codes = labels.codes[order]
        chosen = order[np.concatenate([[True, True], codes[2:] != codes[:-2]])[: len(codes)]]
        target, codes = target.take(chosen), labels.codes[chosen]
        weights = labels.counts(weights)[codes] / np.bincount(codes)[codes]
    return Rows(table_of_columns([], len(weights)), target, NumberColumn("weights", None, weights))


@dataclass(frozen=True)
class _Draw:
    """A random sample that merges: the rows whose lot, a hash of their position, is within `share`.

    It also keeps, as witnesses, the rows with each number's least and greatest value and its first
    gap. So a nearly empty column still has a median, and a whole one needs no other pass.
    """

    pile: tuple[Rows, ...]
    """They are joined and thinned only when they have doubled."""
    share: float
    rows: int
    size: int
    """In bytes. Like `rows`, it counts the rows that were not drawn too."""
    ends: Ends

    @classmethod
    def of(cls, rows: Rows, share: float | None = None) -> "_Draw":
        """By default, with the share that would be needed if all parts were like this one."""
        count, (size, ends) = rows.table.rows, _measured(rows)
        if share is None:
            total = rows.table.part.among if rows.table.part else 0
            share = _MARGIN * _share_of(total, size / count) if total else 0.0
        return cls((rows,), share, count, size, ends)._thinned()

    def __add__(self, other: "_Draw") -> "_Draw":
        ends = self.ends | {k: min(end, self.ends.get(k, end)) for k, end in other.ends.items()}
        share, pile = min(self.share, other.share), self.pile + other.pile
        both = _Draw(pile, share, self.rows + other.rows, self.size + other.size, ends)
        first, *waiting = (each.table.rows for each in pile)
        return both._thinned() if sum(waiting) >= first else both

    @property
    def needed(self) -> float:
        """The share that these rows call for."""
        return _share_of(self.rows, self.size / self.rows)

    def sample(self) -> tuple[Rows, int | None]:
        """Weighted to stand for all the rows, with one outcome each; and how many were drawn."""
        rows = replace(self, share=self.needed)._thinned().pile[0]
        if self.needed >= 1:
            return rows.one_outcome_each(), None
        drawn = _lots(rows) <= self.needed
        rows = rows.reweighted(np.where(drawn, self.rows / drawn.sum(), _WITNESS_WEIGHT))
        return rows.one_outcome_each(), int(drawn.sum())

    def _thinned(self) -> "_Draw":
        witnesses = [position for _, position in self.ends.values()]

        def kept(rows: Rows) -> Indices:
            is_drawn = _lots(rows) <= self.share
            return np.flatnonzero(is_drawn | np.isin(rows.positions(), witnesses))

        return replace(self, pile=(joined([rows.take(kept(rows)) for rows in self.pile]),))


def columns_with_extremes(sample: Rows, names: Iterable[str]) -> set[str]:
    """The columns whose extremes the sample has.

    An infinity is left for a later pass to report, as that knows which file it is in.
    """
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
    """The parts as one, in plain columns that keep no reference to the tables they came from."""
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
