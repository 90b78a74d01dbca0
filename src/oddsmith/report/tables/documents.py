"""Writing tables to a file, in the format that the file's name asks for."""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

from oddsmith.io.folders import paths_of
from oddsmith.report.tables import PrintedTable
from oddsmith.report.tables.excel import excel_document
from oddsmith.report.tables.html import html_document
from oddsmith.report.tables.latex import latex_document
from oddsmith.report.tables.markdown import markdown_document
from oddsmith.report.tables.text import text_document
from oddsmith.report.tables.word import word_document
from oddsmith.util.files import (
    PathLike,
    ending_of,
    remember_inputs,
    require_writable,
    write_atomically,
)

_WRITERS: dict[str, Callable[[Sequence[PrintedTable]], str | bytes]] = {
    ".md": markdown_document,
    ".docx": word_document,
    ".xlsx": excel_document,
    ".tex": latex_document,
    ".html": html_document,
}


def require_document_name(path: PathLike, *data: Any, endings: Collection[str] = ()) -> None:
    """Refuse, before any work, a name that has no known ending or is that of a file of `data`."""
    remember_inputs(file for each in data for file in paths_of(each) or ())
    require_writable(path)
    ending_of(path, endings or _WRITERS)


def write_document(path: PathLike | None, tables: Sequence[PrintedTable]) -> None:
    """With no path, the tables go to standard output: as Markdown, or to a terminal as text."""
    content: str | bytes
    if path is None and sys.stdout.isatty():
        content = f"{text_document(tables)}\n"
    else:
        content = _WRITERS[".md" if path is None else ending_of(path, _WRITERS)](tables)
    write_atomically(path, content.encode() if isinstance(content, str) else content)
