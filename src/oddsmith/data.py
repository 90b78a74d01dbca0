"""Every use of rows is a summary that merges. Memory is the case of one part."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Part = TypeVar("Part", covariant=True)
Other = TypeVar("Other")
Summary = TypeVar("Summary")


class Data(ABC, Generic[Part]):
    """Functions given to it may run in another process, so they should hold no rows."""

    is_numbered: bool = False
    """Whether its rows know their positions, and can be read again at little cost."""

    @abstractmethod
    def map(self, function: Callable[[Part], Other | None]) -> "Data[Other]":
        """Lazily, unless the rows are in memory. A part that becomes `None` is left out."""

    @abstractmethod
    def reduce(
        self, of: Callable[[Part], Summary], merge: Callable[[Summary, Summary], Summary]
    ) -> Summary:
        """One pass. Summaries merge in the order of the rows, so no thread changes their bits."""

    @abstractmethod
    def kept(self) -> "Data[Part]":
        """The same parts, made ready for many passes."""

    def first(self, of: Callable[[Part], Summary]) -> Summary | None:
        """Of the first part alone, where that costs much less than a pass."""
        return None


@dataclass(frozen=True)
class InMemory(Data[Part]):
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
