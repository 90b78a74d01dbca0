"""A table as aligned lines of plain text, for a terminal."""

import re
import textwrap
from collections.abc import Sequence

from oddsmith.report.tables import PrintedTable, Row
from oddsmith.util.wording import printable

NAME_WIDTH = 36
"""A row's name wraps beyond this many letters."""
_GAP, _WIDTH = 2, 100


def text_document(tables: Sequence[PrintedTable]) -> str:
    lines: list[str] = []
    for table in (each.legible() for each in tables):
        notes = textwrap.wrap(table.footnote, _WIDTH, break_on_hyphens=False)
        lines += [table.title, "", *text_lines(table), *[""] * bool(notes), *notes, ""]
    return "\n".join(lines[:-1])


def text_lines(table: PrintedTable) -> list[str]:
    header, *full_rows = table.grid
    columns = zip(*(row.cells for row in [header, *full_rows]), strict=True)
    widths = [_GAP + max(map(len, column)) for column in columns]
    rows = [header, *table.rows]
    name_width = min(
        max(len(_name(row)) for row in rows if row.cells), table.name_width or NAME_WIDTH
    )
    is_words = [each in table.word_columns for each in header.cells]
    lines = []
    for row in rows:
        if not row.cells:
            lines.append(_name(row))
            continue
        # A long name wraps, and its numbers go on its last line.
        wrapper = _NameWrapper(name_width, subsequent_indent="   " if row.indented else "  ")
        *above, last = wrapper.wrap(_name(row)) or [""]
        cells = (
            (" " * _GAP + cell).ljust(width) if words else cell.rjust(width)
            for cell, width, words in zip(row.cells, widths, is_words, strict=False)
        )
        line = last.ljust(name_width) + "".join(cells)
        lines += [*above, line.rstrip() if any(is_words) else line]
    return lines


def _name(row: Row) -> str:
    return printable(f"  {row.name}" if row.indented else row.name)


class _NameWrapper(textwrap.TextWrapper):
    """Breaks a name after an underscore as well as at a space."""

    wordsep_re = re.compile(r"(\s+|[^\s_]*_)")
