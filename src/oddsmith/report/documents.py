"""Tables as a document: Word, Excel, LaTeX, Markdown or HTML. Users' text stays text in each."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.io.folders import paths_of
from oddsmith.report.latex import latex_of
from oddsmith.report.workbook import workbook_of
from oddsmith.util.files import (
    PathLike,
    ending_of,
    remember_inputs,
    require_writable,
    write_atomically,
)
from oddsmith.util.wording import printable

INDENT = "  "
# So many letters fit across an upright page.
_UPRIGHT = 95
# A cell is one paragraph, and the hints for breaking it that came with pasted text are of no use.
_BREAKS = re.compile(r"[\t\n\r\x85\u2028\u2029]+")
_HINTS = re.compile(r"[\xad\u200b\u2060\ufeff]")


@dataclass(frozen=True)
class Sheet:
    """A row that starts with `INDENT` is a level of the one above. A row may be short."""

    name: str
    title: str
    rows: Sequence[Sequence[Any]]
    """The first is the header. In a workbook, numbers stay numbers."""
    notes: Sequence[str] = ()

    @property
    def caption(self) -> str:
        return _legible(self.title)

    @property
    def footnote(self) -> str:
        return _legible(" ".join(self.notes))

    @property
    def texts(self) -> list[tuple[bool, list[str]]]:
        """Each row in full, and whether it is indented."""
        rows = ([_legible(str(cell)) for cell in row] for row in self.rows)
        width = len(self.rows[0])
        return [
            (row[0].startswith(INDENT), [row[0].strip(), *row[1:], *[""] * (width - len(row))])
            for row in rows
        ]


def _legible(text: str) -> str:
    return printable(_BREAKS.sub(" ", _HINTS.sub("", text)))


def require_document_name(path: PathLike, *data: Any, endings: Collection[str] = ()) -> None:
    remember_inputs(file for each in data for file in paths_of(each) or ())
    require_writable(path)
    ending_of(path, endings or _WRITERS)


def write_document(path: PathLike | None, sheets: Sequence[Sheet]) -> None:
    """With no path, as Markdown on standard output."""
    content = _WRITERS[".md" if path is None else ending_of(path, _WRITERS)](sheets)
    write_atomically(path, content.encode() if isinstance(content, str) else content)


def _markdown(sheets: Sequence[Sheet]) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|#&$~]", r"\\\g<0>", text)

    lines = []
    for sheet in sheets:
        rows = [
            ["&emsp;" * indented + plain(row[0]), *map(plain, row[1:])]
            for indented, row in sheet.texts
        ]
        widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(
            1, [":" + "-" * (widths[0] - 1), *("-" * (width - 1) + ":" for width in widths[1:])]
        )
        lines += [f"**{plain(sheet.caption)}**", ""]
        lines += [
            "| "
            + " | ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            + " |"
            for row in rows
        ]
        lines += ["", plain(sheet.footnote), ""] if sheet.notes else [""]
    return "\n".join(lines)


def _html(sheets: Sequence[Sheet]) -> str:
    style = (
        "body{font:15px/1.4 system-ui,sans-serif;margin:2rem}table{border-collapse:collapse;"
        "border-block:2px solid}caption{text-align:left;font-weight:600;padding:1.5rem 0 .4rem}"
        "td,th{padding:.15rem .7rem;text-align:right}thead{border-bottom:1px solid}"
        "tr>:first-child{text-align:left}.level{padding-left:1.8rem}p{font-size:.85rem;max-width:50rem}"
    )
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Tables</title>',
        f"<style>{style}</style>",
    ]
    for sheet in sheets:
        (_, header), *rows = sheet.texts
        titles = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in header)
        parts.append(
            f"<table><caption>{escape(sheet.caption)}</caption><thead><tr>{titles}</tr></thead>"
        )
        for indented, (first, *rest) in rows:
            opening = '<td class="level">' if indented else "<td>"
            parts.append(f"<tr>{opening}{'</td><td>'.join(map(escape, [first, *rest]))}</td></tr>")
        parts.append(f"</table><p>{escape(sheet.footnote)}</p>")
    return "\n".join([*parts, "</html>", ""])


def _word(sheets: Sequence[Sheet]) -> bytes:
    try:
        from docx import Document
        from docx.enum.section import WD_ORIENT
        from docx.enum.text import WD_ALIGN_PARAGRAPH
        from docx.shared import Cm, Pt
    except ImportError:
        raise OddsmithError(
            "Word needs the word extra: pip install '.[word]' in the clone."
        ) from None
    document = Document()
    page = document.sections[0]
    if is_wide := max(sum(_sizes(sheet.texts)) for sheet in sheets) > _UPRIGHT:
        page.orientation, page.page_width, page.page_height = (
            WD_ORIENT.LANDSCAPE,
            page.page_height,
            page.page_width,
        )
    page.left_margin = page.right_margin = Cm(1.8)
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.name, document.styles["Normal"].font.size = "Calibri", Pt(9.5)
    for number, sheet in enumerate(sheets, start=1):
        caption = document.add_paragraph()
        caption.add_run(f"Table {number}. {sheet.caption}").bold = True
        caption.paragraph_format.keep_with_next = True
        rows = sheet.texts
        table = document.add_table(0, len(rows[0][1]))
        table.autofit = False
        sizes = _sizes(rows)
        widths = [Cm(size * min(0.21, (24 if is_wide else 18) / sum(sizes))) for size in sizes]
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        for at, (indented, texts) in enumerate(rows):
            row = table.add_row()
            for place, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
                paragraph, cell.width = cell.paragraphs[0], widths[place]
                paragraph.add_run(text).bold = not at
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if place else None
                paragraph.paragraph_format.left_indent = Cm(0.4 * (indented and not place))
                paragraph.paragraph_format.space_after = Pt(1)
                _rule(cell, ["top"] * (not at) + ["bottom"] * (at in (0, len(rows) - 1)))
        _child(table.rows[0]._tr.get_or_add_trPr(), "tblHeader")  # It is repeated on each page.
        document.add_paragraph().add_run(sheet.footnote).font.size = Pt(8)
    document.save(content := io.BytesIO())
    return content.getvalue()


def _sizes(rows: list[tuple[bool, list[str]]]) -> list[int]:
    """Of the columns, in letters. A header may wrap between its words, and a long name too."""
    columns = zip(*(texts for _, texts in rows), strict=True)
    return [
        3 + min(max([1, *map(len, title.split()), *map(len, cells)]), 34)
        for title, *cells in columns
    ]


def _rule(cell: Any, sides: list[str]) -> None:
    borders = _child(cell._tc.get_or_add_tcPr(), "tcBorders")
    for side in sides:
        _child(borders, side, val="single", sz="6")


def _child(parent: Any, tag: str, **attributes: str) -> Any:
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn

    parent.append(
        child := OxmlElement(f"w:{tag}", {qn(f"w:{key}"): each for key, each in attributes.items()})
    )
    return child


_WRITERS: dict[str, Callable[[Sequence[Sheet]], str | bytes]] = {
    ".md": _markdown,
    ".docx": _word,
    ".xlsx": workbook_of,
    ".tex": latex_of,
    ".html": _html,
}
