"""What every note has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

Topic: TypeAlias = Literal["columns", "rows", "fit"]
"""What a note is about, and so for how long it holds.

Those on how "columns" are read hold for any model that is derived from this one. Those on the
training "rows" and on the "fit" to them hold only until the model is given other rows or
coefficients.
"""


@dataclass(frozen=True)
class Note(ABC):
    """Each kind is a frozen dataclass of the facts. Code asks for the kind, never for the words."""

    topic: ClassVar[Topic]

    @abstractmethod
    def __str__(self) -> str:
        """In whole sentences."""
