"""`Data`: rows that come in parts, wherever they are.

Every use of rows is a summary of each part, and a way to merge two summaries. Rows in memory are
the case of one part, so the same code serves memory, files and a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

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
