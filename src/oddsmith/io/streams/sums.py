"""Summaries that merge by adding, such as totals for each of any number of keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats


def added(one: Any, other: Any) -> Any:
    """The sum of two summaries. Lists and tuples add entry by entry, and all else by its `+`."""
    if isinstance(one, list | tuple):
        return [added(*pair) for pair in zip(one, other, strict=True)]
    return one + other


@dataclass(frozen=True)
class KeyedSums:
    """A row of totals for each key.

    Parts wait in a pile until together they are as long as the first entry, and only then are
    merged with it. So the work grows with the number of keys, and not with that times the number of
    parts.
    """

    pile: tuple[tuple[Any, Floats], ...]
    """The distinct keys and the totals of each part."""
    most: int | None = None
    """Past this many keys, merging forgets those whose first total is least."""

    @classmethod
    def distinct(cls, keys: Any, totals: Floats, most: int | None = None) -> "KeyedSums":
        """From keys that do not repeat, and a row of totals for each."""
        return cls(((keys, totals),), most)

    @classmethod
    def of(cls, keys: Any, values: Floats, most: int | None = None) -> "KeyedSums":
        """From a row of values for each of the keys, which may repeat."""
        order = np.argsort(keys)
        distinct, starts = np.unique(keys[order], return_index=True)
        return cls.distinct(distinct, np.add.reduceat(values[order], starts), most)

    def __add__(self, other: "KeyedSums") -> "KeyedSums":
        both = KeyedSums(self.pile + other.pile, self.most)
        if sum(len(keys) for keys, _ in both.pile[1:]) < len(both.pile[0][0]):
            return both
        keys, totals = both.items()
        if self.most and len(keys) > self.most:
            kept = np.argsort(-totals[:, 0], kind="stable")[: self.most]
            keys, totals = keys[kept], totals[kept]
        return KeyedSums.distinct(keys, totals, self.most)

    def items(self) -> tuple[Any, Floats]:
        """The keys, which are sorted if they came from several parts, and their totals."""
        if len(self.pile) == 1:
            return self.pile[0]
        keys, totals = map(np.concatenate, zip(*self.pile, strict=True))
        return KeyedSums.of(keys, totals).pile[0]


Keyed = KeyedSums  # SHIM
