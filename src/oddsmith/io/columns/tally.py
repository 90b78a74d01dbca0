"""A streamed column's distinct values and their counts, from which it is typed.

The tally becomes a stand-in column, to which the ordinary rules give the type that all the rows
would get in memory.

Where there are too many values, those with the lowest hashes stand for the rest. A value is then
kept in every part or in none, so its count is still exact. So that nothing odd is missed, some
witnesses are kept too: one value of each shape, the commonest values and the extremes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import CategoryColumn, Column, NumberColumn, StandIn
from oddsmith.io.columns.labels import Labels
from oddsmith.io.columns.patterns import matches
from oddsmith.io.columns.text import TextColumn
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.util.wording import quote

_MOST_VALUES, _FEWEST_VALUES, _MOST_BYTES = 4096, 512, 2**21
# How many witnesses of each sort are kept.
_SHAPES, _COMMONEST = 256, 32
# The first rows of a part that show whether it needs counting, and how many are counted if not.
_GLANCE, _FEW = 256, 32
_FIELDS = ["value", "rows", "origin", "source"]


@dataclass(frozen=True)
class Tally:
    """The distinct values of one column in some parts. Two tallies add up."""

    like: Column
    """An empty column of the same name and class."""
    source: str
    pile: tuple[Any, ...]
    """Arrow tables that give each `value`, its `rows`, and its first row's `origin` and `source`.

    They are joined only once they have doubled, so that the work grows with the number of values
    and not with that times the number of parts.
    """
    rows: int
    """The number of rows that have a value."""
    most: float | None
    """If every value is to be kept, the most that there may be."""
    is_exact: bool = True
    """Whether no value has been dropped."""
    is_sorted: bool = True
    """Whether a category's levels are sorted in every part. If not, their order is declared."""

    @classmethod
    def of(cls, column: Column, source: str, most: float | None = None) -> "Tally":
        """The tally of one part's column."""
        is_category = isinstance(column, CategoryColumn)
        most = most or (np.inf if is_category else None)
        some = _worth_counting(column, most)
        values, codes = _coded(column if some is None else column.take(some))
        present = np.flatnonzero(codes >= 0)
        chosen, codes = present if some is None else some[present], codes[present]
        rows = len(codes) if some is None else len(column.values) - _gaps(column)
        is_sorted = not is_category or values.equals(values.sort())
        firsts = _firsts(codes, len(values))
        places = np.append(chosen if column.origin is None else column.origin[chosen], 0)
        sources = pa.DictionaryArray.from_arrays(np.zeros(len(values), np.int32), [source])
        counts = np.bincount(codes, minlength=len(values))
        table = pa.table([values, counts, places[firsts], sources], _FIELDS)
        is_exact = len(codes) == rows
        return cls(_emptied(column), source, (table,), rows, most, is_exact, is_sorted)._thinned()

    def __add__(self, other: "Tally") -> "Tally":
        if self._type_name != other._type_name:
            if not (self.rows and other.rows):
                return self if self.rows else other
            found = (f"{each._type_name} in {each.source}" for each in (self, other))
            raise OddsmithError(
                f"Column {quote(self.like.name)} is {' but '.join(found)}. Give it one type."
            )
        # If any part is text from a source with no types, or holds numbers that are not booleans,
        # so does the whole column.
        plainer = not getattr(other.like, "typed", getattr(other.like, "boolean", True))
        both = replace(
            self if self.rows and not (other.rows and plainer) else other,
            pile=self.pile + other.pile,
            rows=self.rows + other.rows,
            is_exact=self.is_exact and other.is_exact,
            is_sorted=self.is_sorted and other.is_sorted,
        )
        waiting = sum(map(len, both.pile[1:]))
        return both._joined()._thinned() if waiting >= len(both.pile[0]) else both

    def stand_in(self) -> tuple[Column, Any]:
        """A column of the distinct values, and those values as an Arrow array."""
        table = self._joined()._thinned().pile[0]
        if not len(table):  # A column of gaps.
            gap = [pa.nulls(1, table["value"].type), [0], [0], [self.source]]
            table = pa.table(gap, _FIELDS)
        values, counts = table["value"].combine_chunks(), table["rows"].to_numpy()
        weights = np.ones(len(table))
        lacking = self.rows - counts.sum()
        if lacking > 0:
            # The rows of dropped values are shared among those that were kept by their hash.
            drawn = ~_are_witnesses(values, counts) if len(table) > _GLANCE else counts > 0
            weights[drawn] += lacking / max(counts[drawn].sum(), 1)
        stand_in = StandIn(counts * weights, weights.mean(), table["source"].cast("string"))
        own: Any = values.to_numpy(zero_copy_only=False)
        if isinstance(self.like, TextColumn):
            own = pa.chunked_array([values])
        elif isinstance(self.like, CategoryColumn):
            order = np.arange(len(values) - values.null_count)
            if self.is_sorted and len(order) and not self.like.ordered:
                order = np.asarray(pc.sort_indices(values))
            codes = np.argsort(order) if len(order) else np.array([-1])
            own = Labels(codes, values.take(order).to_pylist(), (), stand_in.repeats)
        origin = table["origin"].to_numpy()
        return replace(self.like, values=own, origin=origin, stand_in=stand_in), values

    @property
    def is_whole(self) -> bool:
        """Whether the stand-in has every value."""
        return self._joined()._thinned().is_exact

    @property
    def _type_name(self) -> str:
        """The column's type, in words for a message."""
        if isinstance(self.like, CategoryColumn):
            is_text = pa.types.is_large_string(self.pile[0]["value"].type)
            return "a category of words" if is_text else "a category"
        if isinstance(self.like, TextColumn):
            return "text"
        return "a number" if isinstance(self.like, NumberColumn) else "a date"

    def _joined(self) -> "Tally":
        """With its pile merged into one table."""
        if len(self.pile) == 1:
            return self
        table = pa.concat_tables(self.pile, promote_options="permissive")
        encoded = pc.dictionary_encode(table["value"].combine_chunks())
        codes, size = np.asarray(encoded.indices), len(encoded.dictionary)
        counts = np.bincount(codes, table["rows"].to_numpy(), size).astype(np.int64)
        table = table.take(_firsts(codes, size)).set_column(1, "rows", [counts])
        return replace(self, pile=(table,))

    def _thinned(self) -> "Tally":
        """With no more values than there is room for. Its pile must be one table."""
        (table,) = self.pile
        if self.most is not None:
            if len(table) > self.most:
                raise OddsmithError(
                    f"{quote(self.like.name)} has over {self.most:,} levels, which is the limit. "
                    "Leave it out, or group its rare levels."
                )
            return self
        room = _MOST_BYTES * len(table) // (table["value"].nbytes + 1)
        most = min(max(room, _FEWEST_VALUES), _MOST_VALUES)
        if len(table) <= most:
            return self
        values = table["value"].combine_chunks()
        kept = _are_witnesses(values, table["rows"].to_numpy())
        kept[np.argpartition(_hashes(values), most)[:most]] = True
        return replace(
            self, pile=(table.filter(kept),), is_exact=self.is_exact and bool(kept.all())
        )


def places_among(values: Any, column: Column) -> Indices:
    """Where each row's value is among those of a stand-in, or -1 for a gap."""
    own, codes = _coded(column)
    if not len(own) or values.null_count == len(values):
        return np.full(len(codes), -1)
    encoded = pc.dictionary_encode(own.cast(values.type, safe=False))
    # Looking the other way would hash all the stand-in's values again for each part.
    found = pc.index_in(values, encoded.dictionary)
    places = np.full(len(encoded.dictionary), -1)
    places[np.asarray(found.drop_null())] = np.flatnonzero(found.is_valid())
    return np.append(places[np.asarray(encoded.indices)], -1)[codes]


def _coded(column: Column) -> tuple[Any, Indices]:
    """Its distinct values as an Arrow array, and each row's place there, or -1 for a gap."""
    values = column.values
    if isinstance(column, CategoryColumn):
        if values.levels and all(isinstance(level, int | float) for level in values.levels):
            return pa.array(values.levels), values.codes
        return pa.array(list(map(str, values.levels)), pa.large_string()), values.codes
    if isinstance(column, TextColumn):
        encoded = column.as_written
    else:
        values = values + 0.0 if values.dtype.kind in "bf" else values
        encoded = pc.dictionary_encode(pa.array(values, from_pandas=True))
    return encoded.dictionary, np.asarray(encoded.indices.fill_null(-1))


def _gaps(column: Column) -> int:
    values = column.values
    return int(values.null_count if isinstance(column, TextColumn) else np.isnan(values).sum())


def _emptied(column: Column) -> Column:
    none = np.empty(0, np.intp)
    empty = Labels(none, ()) if isinstance(column, CategoryColumn) else column.take(none).values
    return replace(column, origin=None, values=empty)


def _firsts(codes: Indices, size: int) -> Indices:
    """The first position at which each code occurs."""
    firsts = np.full(size, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return firsts


def _worth_counting(column: Column, most: float | None) -> Indices | None:
    """The rows that could survive thinning, if the column is plain numbers in great variety.

    `None` means that all the rows must be counted.
    """
    if most:
        return None
    numbers = column.plain if isinstance(column, TextColumn) else column.values
    if numbers is None:
        return None
    glance = numbers[:_GLANCE]
    fractions = np.flatnonzero(glance > np.floor(glance))
    if len(fractions) and isinstance(column, NumberColumn):
        return fractions[:1]  # It is a measurement, whatever else it holds.
    if len(numbers) <= 2 * _GLANCE or len(np.unique(glance)) < _GLANCE / 2:
        return None
    if len(fractions):  # It is no identifier, so a few will do to outweigh words in other parts.
        return np.union1d(np.arange(_FEW), fractions[:1])
    numbers = np.asarray(numbers, np.float64)
    hashes = _hashed(numbers)
    distinct = np.asarray(pc.unique(hashes))
    if len(distinct) <= _MOST_VALUES:
        return None
    chosen = hashes <= np.partition(distinct, _MOST_VALUES)[_MOST_VALUES]
    chosen[_extremes(numbers)] = True
    if isinstance(column, TextColumn):
        chosen[_padded(column.values, numbers)] = True
    return np.flatnonzero(chosen)


def _padded(texts: Any, numbers: Floats) -> Any:
    """The position of the first number with a leading zero, or 0 if there is none."""
    return (np.asarray(pc.starts_with(texts, "0").fill_null(False)) & (numbers >= 1)).argmax()


def _extremes(numbers: Floats) -> list[Any]:
    """The positions of the least number, the greatest, and a fraction if there is one."""
    ends = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return [*((numbers == end).argmax() for end in ends), (numbers > np.floor(numbers)).argmax()]


def _are_witnesses(values: Any, counts: Indices) -> Mask:
    """Which values are kept whatever their hashes, as they could change the column's type."""
    found = np.zeros(len(values), dtype=bool)
    common = np.argsort(-counts, kind="stable")[:_COMMONEST]
    found[common[counts[common] > 4 * counts.mean()]] = True
    numbers = _numbers(values)
    found[_extremes(numbers)] = True
    if not pa.types.is_large_string(values.type):
        return found
    if not np.isnan(numbers).any():
        found[_padded(values, numbers)] = True
    else:  # A leading zero makes a shape of its own, as does each word and each unit.
        shapes = pc.replace_substring_regex(pc.utf8_slice_codeunits(values, 0, 40), r"[1-9]", "9")
        shapes = pc.dictionary_encode(pc.replace_substring_regex(shapes, r"\B0", "9"))
        firsts = _firsts(np.asarray(shapes.indices), len(shapes.dictionary))
        found[firsts[np.argsort(_hashed(shapes.dictionary))[:_SHAPES]]] = True
    return found


def _numbers(values: Any) -> Floats:
    """The values as numbers, with NaN for any that is not a plain number."""
    try:
        values[:16].cast(pa.float64(), safe=False)  # Failing is slow, so fail early.
        return np.asarray(values.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        plain = pc.if_else(matches(values, r"-?\d{1,300}(\.\d*)?"), values, None)
        return np.asarray(plain.cast(pa.float64()))


def _hashes(values: Any) -> Any:
    """The hash of each value. A number has the same one whether or not it is written as text."""
    numbers = _numbers(values)
    hashes, words = _hashed(numbers), np.isnan(numbers)
    hashes[words] = _hashed(values.filter(words))
    return hashes


def _hashed(values: Any) -> Any:
    from pandas.util import hash_array

    return hash_array(np.asarray(values), categorize=False)
