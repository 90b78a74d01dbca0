"""Tables as Markdown."""

import re
from collections.abc import Sequence

from oddsmith.report.tables import PrintedTable, Row


def markdown_document(tables: Sequence[PrintedTable]) -> str:
    lines = []
    for table in (each.legible() for each in tables):
        lines += [f"**{_escaped(table.title)}**", "", *_aligned(table), ""]
        if table.notes:
            lines += [_escaped(table.footnote), ""]
    return "\n".join(lines)


def _aligned(table: PrintedTable) -> list[str]:
    """The columns are padded, so that the source can be read in a terminal too."""
    rows = list(map(_cells, table.grid))
    name_width, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, [":".ljust(name_width, "-"), *(":".rjust(width, "-") for width in widths)])
    padded = ([name.ljust(name_width), *map(str.rjust, cells, widths)] for name, *cells in rows)
    return [f"| {' | '.join(row)} |" for row in padded]


def _cells(row: Row) -> list[str]:
    name, *cells = map(_escaped, row.texts)
    return [f"&emsp;{name}" if row.indented else name, *cells]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&$~]", r"\\\g<0>", text)
