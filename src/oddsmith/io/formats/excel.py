"""Excel and OpenDocument workbooks. Their cells become text, and are typed as a CSV's are."""

import io
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import cell_text
from oddsmith.io.formats.header import SNIFFED_RECORDS, find_header, named_table
from oddsmith.io.table import Table, require_room
from oddsmith.notes.base import Note
from oddsmith.notes.columns import SheetChosen
from oddsmith.util.wording import listing, quote, suggestion


def read_workbook(content: bytes, source: object, dialect: Dialect) -> Table:
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet, notes = _sheet_of_data(workbook, source, dialect.sheet)
    require_room(source, sheet.height, sheet.width)

    # Calamine leaves out empty rows at the top, but they count towards the header's row number.
    empty_rows = sheet.start[0] if sheet.start else 0
    rows: list[Any] = [[]] * empty_rows + sheet.to_python()
    first = rows[: len(rows) - sheet.height + (dialect.header_row or 0) + SNIFFED_RECORDS]
    records = [[(cell_text(cell) or "").strip() for cell in row] for row in first]
    header = find_header(records, dialect)
    if header is None or len(header.names) != sheet.width:
        raise OddsmithError(f"{source} has no header row, or not one name for each of its columns.")

    body = [row for row in rows[header.skipped :] if any(cell != "" for cell in row)]
    columns = [
        pa.array([cell_text(row[at]) for row in body], "string") for at in range(sheet.width)
    ]
    return named_table(pa.table(columns, header.names), header, dialect, notes)


def _sheet_of_data(workbook: Any, source: object, named: str | None) -> tuple[Any, list[Note]]:
    """The sheet that is `named`, or else the one that is much larger than all the others."""
    names = workbook.sheet_names
    if named is not None and named not in names:
        hint = suggestion(str(named), names, "sheets")
        raise OddsmithError(f"{source} has no sheet {quote(named)}. {hint}")
    wanted = [named] if named else names
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
    largest, *others = sorted(sheets, key=_size, reverse=True)
    # A much smaller sheet is a cover or a page of notes.
    rivals = [each.name for each in others if 8 * _size(each) > _size(largest)]
    if rivals:
        found = listing([largest.name, *rivals])
        raise OddsmithError(f"{source} has tables on {found}. Choose one with sheet=.")
    return largest, [SheetChosen(largest.name)] if others else []


def _size(sheet: Any) -> int:
    return sheet.height * sheet.width
