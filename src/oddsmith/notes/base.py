"""What every note has, and the notes that come from a model file."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

Topic: TypeAlias = Literal["columns", "fit", "rows", "uncertainty"]
"""What a note is about, and so for how long it holds.

Those on how "columns" are read, and on how the "fit" found its coefficients, hold for any model
that is derived from this one. Those on the training "rows", and on the "uncertainty" of the
coefficients, hold only until the model is given other rows or coefficients.
"""


@dataclass(frozen=True)
class Note(ABC):
    """Each kind is a frozen dataclass of the facts. Code asks for the kind, never for the words."""

    if TYPE_CHECKING:  # It is a constant of each kind, and a field of a saved note.

        @property
        def topic(self) -> Topic: ...

    @abstractmethod
    def __str__(self) -> str:
        """In whole sentences."""

    @property
    def outlives_the_fit(self) -> bool:
        """Whether it still holds for a model that is recalibrated, shrunk or updated."""
        return self.topic in ("columns", "fit")


class Placement(Note):
    """It says where a term put its knots or its centre, which depends on the rows that it saw."""

    topic: Topic = "columns"


@dataclass(frozen=True)
class SavedNote(Note):
    """A model file keeps a note's text and its topic, but not its facts."""

    text: str
    topic: Topic

    def __str__(self) -> str:
        return self.text

    @classmethod
    def without_topic(cls, text: str) -> "SavedNote":
        """From a file that saved no topics. The wording of those releases shows each one's."""
        for topic, opening in _OPENINGS_IN_OLD_FILES.items():
            if re.match(opening, text):
                return cls(text, topic)
        return cls(text, "columns")


_OPENINGS_IN_OLD_FILES: dict[Topic, str] = {
    "rows": r"Left out \d",
    "uncertainty": (
        r"There are only [\d.]+ .* for each coefficient"
        r"|No standard errors or tests are given"
        r"|With so many levels, the covariance"
        r"|Too many clusters cross"
        r"|Each level of .* is one cluster"
        r"|The coefficients, intervals and tests are those of the complete rows"
    ),
}
