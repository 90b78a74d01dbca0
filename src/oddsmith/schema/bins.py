"""A column cut into bins, each of which stands for its weight of evidence."""

from itertools import pairwise
from math import isfinite
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.options import require, require_choice
from oddsmith.schema.category import Category
from oddsmith.schema.encoded import Numbers
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.reader import OneColumn, Reader, Record
from oddsmith.tables.dialect import DateOrder

Direction: TypeAlias = Literal["auto", "increasing", "decreasing", "none"]

_MOST_CUTS = 1000


class Binning(Record, tag="binning", frozen=True):
    """What was asked of the bins."""

    direction: Direction = "auto"
    """Of the risk as the value rises."""
    special: tuple[float, ...] = ()
    """Codes that are not measurements, each of which gets a bin of its own."""
    cuts: tuple[float, ...] | None = None
    min_size: float = 0.02


def binning_from(
    direction: Any = "auto", special: Any = (), cuts: Any = None, min_size: Any = 0.02
) -> Binning:
    """From what a user gave."""
    require_choice("direction", direction, Direction)
    sound = isinstance(min_size, float | int) and 0 <= min_size <= 0.5
    require(sound, "A bin's least size", min_size, "a share of the rows, from 0 to 0.5")

    cuts = None if cuts is None else numbers_from("cuts", cuts)
    return Binning(direction, numbers_from("special", special), cuts, float(min_size))


def numbers_from(option: str, values: Any) -> tuple[float, ...]:
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    finite = all(isinstance(each, Real) and isfinite(each) for each in listed)
    require(finite and len(listed) <= _MOST_CUTS, option, values, f"up to {_MOST_CUTS} numbers")
    return tuple(sorted({float(each) for each in listed}))


class Bins(OneColumn, tag="bins", frozen=True):
    """The bins are the ranges or groups of levels, then the special codes, then missing values."""

    asked: Binning
    events: tuple[float, ...]
    others: tuple[float, ...]
    evidence: tuple[float, ...]
    """The log of a bin's share of the other rows over its share of the events: higher is safer."""
    cuts: tuple[float, ...] = ()
    """A range holds its lower end, and not its upper."""
    dates: DateOrder | None = None
    category: Category | None = None
    groups: tuple[int, ...] = ()
    """The bin of each of the category's levels."""
    notation: Notation = PLAIN

    def __post_init__(self) -> None:
        size = len(self.evidence)
        if self.category is None:
            fits = size == len(self.cuts) + len(self.asked.special) + 2
        else:
            fits = len(self.groups) == len(self.category.levels)
        ordered = all(low < high for low, high in pairwise(self.cuts))
        placed = all(0 <= group < size for group in self.groups)
        counted = (
            len(self.events) == len(self.others) == size
            and min(self.events + self.others, default=-1) >= 0
        )
        if not (fits and ordered and placed and counted and any(self.events) and any(self.others)):
            raise ValueError("bins and their figures do not match")

    @property
    def names(self) -> list[str]:
        return [f"bins({self.column})"]

    @property
    def measurements(self) -> list[bool]:
        return [False]

    @property
    def sizes(self) -> Floats:
        return np.add(self.events, self.others)

    @property
    def information_value(self) -> float:
        events, others = (np.divide(side, sum(side)) for side in (self.events, self.others))
        return float((others - events) @ self.evidence)

    @cached_property
    def values(self) -> Floats:
        """The evidence of each bin, and then the training average."""
        return np.append(self.evidence, self.sizes @ self.evidence / self.sizes.sum())

    @cached_property
    def bin_names(self) -> list[str]:
        if self.category is not None:
            members: list[list[str]] = [[] for _ in self.evidence[1:]]
            for level, group in zip(self.category.levels, self.groups, strict=True):
                if level is not None and group < len(members):
                    members[group].append(level)
            return [*(" | ".join(each) for each in members), "missing"]
        cuts = list(map(self._spelt, self.cuts))
        ranges = [f"{low} to under {high}" for low, high in pairwise(cuts)]
        ranges = [f"under {cuts[0]}", *ranges, f"{cuts[-1]} and over"] if cuts else ["any value"]
        words = {code: word for word, code in self.notation.codes.items()}
        codes = (words.get(code) or f"code {self._spelt(code)}" for code in self.asked.special)
        return [*ranges, *codes, "missing"]

    def positions(self, reader: Reader) -> Indices:
        """Each row's bin. One past the last stands for the training average."""
        missing = len(self.evidence) - 1
        if self.category is not None:
            codes, gaps = self.category.codes(reader)
            found = np.array([*self.groups, missing + 1])[codes]
            return found if gaps is None else np.where(gaps, missing, found)
        values, gaps = reader.numbers(self, None, True)
        found = ranges_and_codes(values, self.cuts, self.asked.special)
        if gaps is not None:
            reader.allow_gaps(reader.table.column(self.column), gaps)
            if not self.sizes[-1]:
                reader.unexpected(self.column, gaps, "the training average")
        return found

    def encode(self, reader: Reader) -> Numbers:
        return Numbers([self.values[self.positions(reader)]])

    def _spelt(self, value: float) -> str:
        if self.dates:
            return str(np.datetime_as_string(np.datetime64(round(86400 * value), "s"), unit="auto"))
        return repr(value).removesuffix(".0")


def ranges_and_codes(
    values: Floats, cuts: tuple[float, ...], special: tuple[float, ...]
) -> Indices:
    found = np.searchsorted(cuts, values, side="right")
    for place, code in enumerate(special, start=len(cuts) + 1):
        found[values == code] = place
    found[np.isnan(values)] = len(cuts) + 1 + len(special)
    return found
