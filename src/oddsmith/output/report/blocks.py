"""What a section is made of. Each block's `kind` names its macro in `page.html`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from oddsmith.caching import cached_property
from oddsmith.output.documents import INDENT
from oddsmith.output.report.numbers import NONE

# In digits: the room between two columns, and the least for words, which can wrap anywhere.
_GUTTER, _FOR_WORDS = 1.6, 14


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"
    text: str
    look: str = ""
    """`soft` or `caution`."""


@dataclass(frozen=True)
class Items:
    kind: ClassVar[str] = "items"
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    kind: ClassVar[str] = "code"
    title: str
    text: str


@dataclass(frozen=True)
class Table:
    """A row of one cell is a heading, and one that starts with `INDENT` is a level under it."""

    kind: ClassVar[str] = "table"
    name: str
    """Of its sheet in a workbook."""
    title: str
    scope: str
    """A sentence that names the rows which it is of."""
    rows: Sequence[Sequence[str]]
    """The first is the header."""
    notes: Sequence[str] = ()
    words: Sequence[str] = ()
    """The headers of the columns that hold words, and not numbers."""
    heading_column: str = ""
    """In a workbook, the header of a first column that takes the place of the headings."""

    @cached_property
    def filled(self) -> list[list[str]]:
        """The rows at their full width, without the columns that have nothing in them."""
        width = len(self.rows[0])
        rows = [[*row, *[""] * (width - len(row))] if row[1:] else list(row) for row in self.rows]
        kept = [
            at
            for at in range(width)
            if not at or any(row[1:] and row[at] not in ("", NONE) for row in rows[1:])
        ]
        return [[row[at] for at in kept] if row[1:] else row for row in rows]

    @property
    def least_width(self) -> int:
        """In digits, with no number broken. Given less, each row's cells go under its name."""
        header, *rows = self.filled
        need = 0.0
        for at, title in enumerate(header):
            cells = [row[at] for row in rows if row[1:]]
            longest = max((len(piece) for cell in cells for piece in in_pieces(cell)), default=0)
            if not at or title in self.words:
                longest = min(longest, _FOR_WORDS)
            # A header is bold, and wraps between its words. A per cent sign is wider than a digit.
            words = (1.1 * min(len(word), _FOR_WORDS) for word in title.split())
            need += max([longest + 0.5, *words]) + _GUTTER
        return math.ceil(need)

    @property
    def cell_width(self) -> int:
        """In digits: what a cell needs when it is set under its own header."""
        header, *rows = self.filled
        places = [at for at, title in enumerate(header) if at and title not in self.words]
        pieces = (piece for row in rows if row[1:] for at in places for piece in in_pieces(row[at]))
        words = (word[:_FOR_WORDS] for at in places for word in header[at].split())
        return max(map(len, [*pieces, *words]), default=_FOR_WORDS)


@dataclass(frozen=True)
class Forest:
    kind: ClassVar[str] = "forest"
    table: Table
    marks: Sequence[Any]
    """For each row under the header, its place on the axis, if it has one."""
    ticks: Sequence[tuple[float, str]]
    """Places are in hundredths of the axis."""
    no_effect: float


@dataclass(frozen=True)
class Pictures:
    kind: ClassVar[str] = "pictures"
    title: str
    scope: str
    pictures: Iterable[Any]
    """They are drawn only when they are laid out, which a workbook never does."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Text | Items | Code | Table | Forest | Pictures]


def level(name: str) -> str:
    return INDENT + name


def in_pieces(cell: str) -> list[str]:
    """A number and its interval may go on two lines."""
    return re.split(r" (?=\()", cell)


def holding(sentences: dict[str, Any]) -> list[str]:
    return [sentence for sentence, holds in sentences.items() if holds]
