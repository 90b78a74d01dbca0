"""`Data`: rows that come in parts, wherever they are, and the summaries that merge by adding.

Every use of rows is a summary of each part, and a way to merge two summaries. Rows in memory are
the case of one part, so the same code serves memory, files and a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Part = TypeVar("Part", covariant=True)
Other = TypeVar("Other")
Summary = TypeVar("Summary")


class Data(ABC, Generic[Part]):
    """A sequence of parts, each of which holds some of the rows.

    The functions that it is given may be sent to another process, so they should not refer to rows.
    """

    is_numbered: bool = False
    """Whether its rows know their positions, and can be read again at little cost."""

    @abstractmethod
    def map(self, function: Callable[[Part], Other | None]) -> "Data[Other]":
        """Change each part, lazily unless it is in memory. One that becomes `None` is left out."""

    @abstractmethod
    def reduce(
        self, of: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """Summarise each part and merge the summaries, in one pass.

        They merge in the order of the rows, so the result does not depend on the number of threads.
        """

    @abstractmethod
    def kept(self) -> "Data[Part]":
        """The same parts, stored so that many passes need not compute them again."""

    def first(self, of: Callable[[Part], Summary]) -> Summary | None:
        """A summary of the first part alone, or `None` if that costs about as much as a pass."""
        return None


@dataclass(frozen=True)
class InMemory(Data[Part]):
    """All the rows as one part."""

    part: Part

    def map(self, function: Callable[[Part], Other | None]) -> "InMemory[Other]":
        found = function(self.part)
        assert found is not None
        return InMemory(found)

    def reduce(
        self, of: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        return of(self.part)

    def kept(self) -> "InMemory[Part]":
        return self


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

    pile: tuple[tuple[Any, NDArray[Any]], ...]
    """The distinct keys and the totals of each part."""
    most: int | None = None
    """Past this many keys, merging forgets those whose first total is least."""

    @classmethod
    def distinct(cls, keys: Any, totals: NDArray[Any], most: int | None = None) -> "KeyedSums":
        """From keys that do not repeat, and a row of totals for each."""
        return cls(((keys, totals),), most)

    @classmethod
    def of(cls, keys: Any, values: NDArray[Any], most: int | None = None) -> "KeyedSums":
        """From a row of values for each of the keys, which may repeat."""
        order = np.argsort(keys)
        distinct, starts = np.unique(keys[order], return_index=True)
        # Along the last axis, `reduceat` is several times as fast.
        totals = np.add.reduceat(values.T.take(order, axis=-1), starts, axis=-1).T
        return cls.distinct(distinct, totals, most)

    def __add__(self, other: "KeyedSums") -> "KeyedSums":
        both = KeyedSums(self.pile + other.pile, self.most)
        if sum(len(keys) for keys, _ in both.pile[1:]) < len(both.pile[0][0]):
            return both
        keys, totals = both.items()
        if self.most and len(keys) > self.most:
            kept = np.argsort(-totals[:, 0], kind="stable")[: self.most]
            keys, totals = keys[kept], totals[kept]
        return KeyedSums.distinct(keys, totals, self.most)

    def items(self) -> tuple[Any, NDArray[Any]]:
        """The keys, which are sorted if they came from several parts, and their totals."""
        if len(self.pile) == 1:
            return self.pile[0]
        keys, totals = map(np.concatenate, zip(*self.pile, strict=True))
        return KeyedSums.of(keys, totals).pile[0]
