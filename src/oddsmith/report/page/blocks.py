"""What a section is made of. Each block's `kind` names its macro in `page.html`."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from oddsmith.report.documents import INDENT
from oddsmith.report.page.numbers import NONE
from oddsmith.util.caching import cached_property

# In digits: the room between two columns, and the least for words, which can wrap anywhere.
_GUTTER, _FOR_WORDS = 1.1, 13
_FOR_AN_EFFECT = 34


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

    @cached_property
    def widths(self) -> list[float]:
        """In digits: what each column needs, with no number and no header's word broken."""
        header, *rows = self.filled
        widths = []
        for at, title in enumerate(header):
            pieces = (piece for row in rows if row[1:] for piece in in_pieces(row[at]))
            longest = max(map(_width, pieces), default=0.0)
            if not at or title in self.words:
                longest = min(longest, _FOR_WORDS)
            words = (_width(word[:_FOR_WORDS]) for word in title.split())
            widths.append(round(max([longest, *words]) + _GUTTER, 1))
        return widths

    @property
    def least_widths(self) -> tuple[int, int]:
        """For whole rows; and for their cells alone, if those were set under each row's name."""
        whole = math.ceil(sum(self.widths))
        return whole, whole if self.words else math.ceil(sum(self.widths[1:]))

    @property
    def has_levels(self) -> bool:
        return any(row[0].startswith(INDENT) for row in self.rows)


@dataclass(frozen=True)
class Forest:
    kind: ClassVar[str] = "forest"
    table: Table
    marks: Sequence[Any]
    """For each row under the header, its place on the axis, if it has one."""
    ticks: Sequence[tuple[float, str]]
    """Places are in hundredths of the axis."""
    no_effect: float

    @property
    def numbers_width(self) -> int:
        """In digits, for an effect and its interval on one line."""
        widths = (_width(row[1]) + 2 * _GUTTER for row in self.table.rows[1:] if row[1:])
        return math.ceil(min(max([_FOR_WORDS + 3, *widths]), _FOR_AN_EFFECT))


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
    """A number and its interval may go on two lines, and so may an interval that is alone."""
    return re.split(r" (?=\()" if "(" in cell else r"(?<=[\d%] to) ", cell)


def at_underscores(name: str) -> list[str]:
    """A name with a very long word may wrap after an underscore, and not within a word."""
    return re.split(r"(?<=_)", name) if re.search(r"\S{21}", name) else [name]


def _width(text: str) -> float:
    """In digits, and on the wide side for any common font."""
    narrow, wide = (
        len(re.findall(each, text)) for each in (r"[ .,()ijlt-]", r"[%<>#mwMW\u2e80-\uffff]")
    )
    return len(text) - 0.35 * narrow + 0.6 * wide + 0.15 * sum(map(str.isupper, text))


def holding(sentences: dict[str, Any]) -> list[str]:
    return [sentence for sentence, holds in sentences.items() if holds]
