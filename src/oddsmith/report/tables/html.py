"""A table as HTML: in a notebook, in the report's page, or in a document of its own."""

import re
from collections.abc import Sequence
from html import escape

from oddsmith.report.tables import PrintedTable, Row

_DOCUMENT_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2rem; }
table { border-collapse: collapse; border-block: 2px solid; }
caption { text-align: left; font-weight: 600; padding: 1.5rem 0 .4rem; }
td, th { padding: .15rem .7rem; text-align: right; }
thead { border-bottom: 1px solid; }
tbody th { font-weight: 400; }
tr > :first-child { text-align: left; }
td span { white-space: nowrap; }
.level { padding-left: 1.8rem; }
p { font-size: .85rem; max-width: 50rem; }
"""


def html_document(tables: Sequence[PrintedTable]) -> str:
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Tables</title>',
        f"<style>{_DOCUMENT_STYLE}</style>",
    ]
    for table in (each.legible() for each in tables):
        lines += [
            f"<table><caption>{escape(table.title)}</caption>",
            table_content(table),
            f"</table><p>{escape(table.footnote)}</p>",
        ]
    return "\n".join([*lines, "</html>", ""])


def table_content(table: PrintedTable, inline_styles: bool = False) -> str:
    """What goes between the `table` tags.

    A notebook may strip style sheets from an output, so it needs `inline_styles`.
    """
    header = "".join(_header_cell(table, title) for title in table.header)
    rows = (_row(table, row, inline_styles) for row in table.rows)
    return "\n".join([f"<thead><tr>{header}</tr></thead>", "<tbody>", *rows, "</tbody>"])


def _header_cell(table: PrintedTable, title: str) -> str:
    look = ""
    if title in table.word_columns:
        look = ' class="words"'
    elif title == "p-value":
        look = ' class="unbroken"'
    # The page makes the text smaller, while the cell keeps the font that widths are measured in.
    return f'<th scope="col"{look}><span class="title">{escape(title)}</span></th>'


def _row(table: PrintedTable, row: Row, inline_styles: bool) -> str:
    name = name_cell(row, len(table.header), inline_styles)
    if not row.cells:
        return f'<tr class="heading">{name}</tr>'
    # On a narrow screen the page shows each cell under its own `data-title`.
    cells = (
        f'<td data-title="{escape(title)}" class="words">{escape(cell)}</td>'
        if title in table.word_columns
        else f'<td data-title="{escape(title)}">{figure_markup(cell)}</td>'
        for title, cell in zip(table.header[1:], table.padded(row).cells, strict=True)
    )
    return f"<tr>{name}{''.join(cells)}</tr>"


def name_cell(row: Row, heading_span: int = 1, inline_styles: bool = False) -> str:
    attributes = 'scope="row"' if row.cells else f'scope="rowgroup" colspan="{heading_span}"'
    if row.indented:
        attributes += ' class="level"'
    if inline_styles:
        indent = ";padding-left:1.5em" if row.indented else ""
        attributes += f' style="text-align:left;font-weight:normal;white-space:pre-wrap{indent}"'
    name = escape(row.name)
    if re.search(r"\S{21}", row.name):  # A very long word wraps best after an underscore.
        name = name.replace("_", "_<wbr>")
    return f"<th {attributes}>{name}</th>"


def figure_markup(cell: str) -> str:
    """Each of its `unbroken_pieces` gets a span, unless the only space is the one between them."""
    pieces = unbroken_pieces(cell)
    if len(pieces) > 1 and " " in pieces[-1]:
        return " ".join(f"<span>{escape(piece)}</span>" for piece in pieces)
    return escape(cell)


def unbroken_pieces(cell: str) -> list[str]:
    """A cell may break before a bracket or, if it has none, after the "to" of an interval."""
    return re.split(r" (?=\()" if "(" in cell else r"(?<=[\d%] to) ", cell)
