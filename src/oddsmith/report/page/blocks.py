"""What a section of the report is made of. `page.html` has a macro for each kind of block.

Widths are in digits of the page's font. They let the style sheet fit a table to a phone.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from oddsmith.report.page.pictures import Picture
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.report.tables.html import unbroken_pieces

# The room between two columns; what words need, as they can wrap anywhere; and the most that an
# effect and its interval get before they wrap.
_GUTTER, _FOR_WORDS, _FOR_AN_EFFECT = 1.1, 13, 34
_INDENT = 1.3


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = ""
    """A class of `page.css`: `soft` or `caution`."""


@dataclass(frozen=True)
class BulletList:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


@dataclass(frozen=True)
class ForestMark:
    """An effect and its interval, in hundredths of the forest's axis."""

    at: float
    low: float
    high: float
    style: str
    """Classes of `page.css`: `reference`, and `below` or `above` if the interval runs off."""


@dataclass(frozen=True)
class Forest:
    table: PrintedTable
    marks: Sequence[ForestMark | None]
    """One for each row of the table."""
    ticks: Sequence[tuple[float, str]]
    """Their places, like that of `no_effect`, are in hundredths of the axis."""
    no_effect: float

    @property
    def numbers_width(self) -> int:
        """What an effect and its interval need to be on one line."""
        widths = (_width(row.cells[0]) + 2 * _GUTTER for row in self.table.rows if row.cells)
        return math.ceil(min(max([_FOR_WORDS + 3, *widths]), _FOR_AN_EFFECT))


@dataclass(frozen=True)
class Pictures:
    title: str
    scope: str
    pictures: Iterable[Picture]
    """They are drawn only when they are laid out, which a workbook never does."""


Block: TypeAlias = Paragraph | BulletList | Code | PrintedTable | Forest | Pictures


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


class ColumnWidths(NamedTuple):
    names: float
    cells: list[float]
    least: tuple[int, int]
    """What whole rows need; and what their cells need, if those are set under each row's name."""


def column_widths(table: PrintedTable) -> ColumnWidths:
    """What each column needs so that no number, and no word of a header, is broken."""
    rows = [table.padded(row) for row in table.rows if row.cells]
    widths = []
    for place, title in enumerate(table.header):
        longest = max((_cell_width(row, place) for row in rows), default=0.0)
        if place == 0 or title in table.word_columns:
            longest = min(longest, _FOR_WORDS)
        words = (_width(word[:_FOR_WORDS]) for word in title.split())
        widths.append(round(max([longest, *words]) + _GUTTER, 1))
    names, *cells = widths
    whole = math.ceil(sum(widths))
    stacked = whole if table.word_columns else math.ceil(sum(cells))
    return ColumnWidths(names, cells, (whole, stacked))


def _cell_width(row: Row, place: int) -> float:
    indent = _INDENT if row.indented and place == 0 else 0.0
    return indent + max(map(_width, unbroken_pieces(row.texts[place])))


def _width(text: str) -> float:
    """An estimate that is on the wide side for any common font."""
    narrow = len(re.findall(r"[ .,()ijlt-]", text))
    wide = len(re.findall(r"[%<>#mwMW\u2e80-\uffff]", text))
    return len(text) - 0.35 * narrow + 0.6 * wide + 0.15 * sum(map(str.isupper, text))
