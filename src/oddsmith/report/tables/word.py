"""Tables as a Word document, ruled as journals ask: above and below the header, and at the foot."""

import io
from collections.abc import Sequence
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.report.tables import PrintedTable

# In letters: how many fit across an upright page, and the most that a column gets before it wraps.
_UPRIGHT_LETTERS, _WIDEST_COLUMN = 95, 34
# In centimetres.
_UPRIGHT_WIDTH, _LANDSCAPE_WIDTH, _LETTER_WIDTH, _MARGIN, _INDENT = 18, 24, 0.21, 1.8, 0.4


def word_document(tables: Sequence[PrintedTable]) -> bytes:
    try:
        from docx import Document
        from docx.enum.section import WD_ORIENT
        from docx.shared import Cm, Pt
    except ImportError:
        raise OddsmithError(
            "Word needs the word extra: pip install '.[word]' in the clone."
        ) from None
    tables = [table.legible() for table in tables]
    document = Document()
    page = document.sections[0]
    is_wide = max(sum(_column_letters(table)) for table in tables) > _UPRIGHT_LETTERS
    if is_wide:
        page.orientation = WD_ORIENT.LANDSCAPE
        page.page_width, page.page_height = page.page_height, page.page_width
    page.left_margin = page.right_margin = Cm(_MARGIN)
    document.core_properties.author = document.core_properties.comments = ""
    font = document.styles["Normal"].font
    font.name, font.size = "Calibri", Pt(9.5)
    for number, table in enumerate(tables, start=1):
        caption = document.add_paragraph()
        caption.add_run(f"Table {number}. {table.title}").bold = True
        caption.paragraph_format.keep_with_next = True
        _add_table(document, table, _LANDSCAPE_WIDTH if is_wide else _UPRIGHT_WIDTH)
        document.add_paragraph().add_run(table.footnote).font.size = Pt(8)
    content = io.BytesIO()
    document.save(content)
    return content.getvalue()


def _add_table(document: Any, table: PrintedTable, page_width: float) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Cm, Pt

    letters = _column_letters(table)
    widths = [Cm(each * min(_LETTER_WIDTH, page_width / sum(letters))) for each in letters]
    added = document.add_table(0, len(widths))
    added.autofit = False
    for column, width in zip(added.columns, widths, strict=True):
        column.width = width
    rules = {len(table.rows): ["bottom"], 0: ["top", "bottom"]}
    for number, row in enumerate(table.grid):
        for place, (cell, text) in enumerate(zip(added.add_row().cells, row.texts, strict=True)):
            is_name = place == 0
            cell.width = widths[place]
            paragraph = cell.paragraphs[0]
            paragraph.add_run(text).bold = number == 0
            paragraph.alignment = None if is_name else WD_ALIGN_PARAGRAPH.RIGHT
            paragraph.paragraph_format.left_indent = Cm(_INDENT if is_name and row.indented else 0)
            paragraph.paragraph_format.space_after = Pt(1)
            borders = _add_element(cell._tc.get_or_add_tcPr(), "tcBorders")
            for side in rules.get(number, ()):
                _add_element(borders, side, val="single", sz="6")
    # This repeats the header on each page.
    _add_element(added.rows[0]._tr.get_or_add_trPr(), "tblHeader")


def _column_letters(table: PrintedTable) -> list[int]:
    """The width of each column. A header may wrap between its words, and so may a long name."""
    columns = zip(*(row.texts for row in table.grid), strict=True)
    return [
        3 + min(max([1, *map(len, title.split()), *map(len, cells)]), _WIDEST_COLUMN)
        for title, *cells in columns
    ]


def _add_element(parent: Any, tag: str, **attributes: str) -> Any:
    """For what python-docx has no setting for."""
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    element = OxmlElement(f"w:{tag}", {qn(f"w:{key}"): each for key, each in attributes.items()})
    parent.append(element)
    return element
