"""The one kind of table that a model is shown in. Each format has its writer in a file here.

Users' text stays text: every writer escapes it for its own format. `documents` chooses the writer
by a file's name.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from oddsmith.report.numbers import DASH
from oddsmith.util.restating import restated
from oddsmith.util.wording import printable

_LINE_BREAKS = re.compile(r"[\t\n\r\x85\u2028\u2029]+")
# Soft hyphens and spaces of no width, which often come with pasted text.
_BREAKING_HINTS = re.compile(r"[\xad\u200b\u2060\ufeff]")


class Row(NamedTuple):
    name: str
    cells: Sequence[str] = ()
    """There may be fewer than the table has columns. A row that has none is a heading."""
    indented: bool = False
    """Whether it is a level under the last row that is not indented."""

    @property
    def texts(self) -> list[str]:
        return [self.name, *self.cells]


class Charted(NamedTuple):
    """The headers of the columns that are drawn. All are shares."""

    bars: Sequence[str]
    lines: Sequence[str]


@dataclass(frozen=True)
class PrintedTable:
    """Its cells are already formatted, by the functions in `oddsmith.report.numbers`."""

    header: Sequence[str]
    """The first is that of the rows' names."""
    rows: Sequence[Row]
    name: str = ""
    """What its sheet is called in a workbook."""
    title: str = ""
    scope: str = ""
    """A sentence that says which rows of data its figures are of."""
    notes: Sequence[str] = ()
    word_columns: Sequence[str] = ()
    """The headers of the columns that hold words rather than numbers."""
    heading_column: str = ""
    """If given, a workbook has a first column with this header in place of the headings."""
    name_width: int = 0
    """In plain text, how long a row's name may be before it wraps, if longer than is usual."""
    charted: Charted | None = None
    """A workbook then has a chart of the levels under each heading of the `heading_column`."""

    @property
    def footnote(self) -> str:
        return " ".join(map(restated, self.notes))

    @property
    def has_levels(self) -> bool:
        return any(row.indented for row in self.rows)

    @property
    def grid(self) -> list[Row]:
        """The header and then the rows, each with a cell in every column."""
        return [Row(self.header[0], self.header[1:]), *map(self.padded, self.rows)]

    def padded(self, row: Row) -> Row:
        lacking = len(self.header) - len(row.texts)
        return row._replace(cells=[*row.cells, *[""] * lacking])

    def without_empty_columns(self) -> Self:
        header, *rows = self.grid
        kept = [
            place
            for place in range(len(header.cells))
            if any(row.cells[place] not in ("", DASH) for row in rows)
        ]

        def narrowed(row: Row) -> Row:
            cells = self.padded(row).cells
            return row._replace(cells=[cells[place] for place in kept]) if row.cells else row

        return replace(self, header=narrowed(header).texts, rows=list(map(narrowed, self.rows)))

    def legible(self) -> Self:
        """With each text as one paragraph that has no control characters, for a document."""
        rows = [
            Row(_legible(row.name).strip(), list(map(_legible, row.cells)), row.indented)
            for row in self.rows
        ]
        return replace(
            self,
            header=list(map(_legible, self.header)),
            rows=rows,
            title=_legible(self.title),
            notes=[_legible(restated(note)) for note in self.notes],
        )


def _legible(text: str) -> str:
    return printable(_LINE_BREAKS.sub(" ", _BREAKING_HINTS.sub("", text)))
