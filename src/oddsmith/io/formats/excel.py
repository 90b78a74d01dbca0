"""Excel sheets and JSON records. Their cells become text, and are then typed as a CSV's are."""

import io
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import cell_text
from oddsmith.io.formats.header import SNIFFED_RECORDS, find_header, named_table
from oddsmith.io.table import Table, require_room
from oddsmith.notes.reading import SheetChosen
from oddsmith.util.wording import listing, quote, suggestion


def read_workbook(content: bytes, source: object, dialect: Dialect) -> Table:
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = workbook.sheet_names
    if dialect.sheet is not None and dialect.sheet not in names:
        hint = suggestion(str(dialect.sheet), names, "sheets")
        raise OddsmithError(f"{source} has no sheet {quote(dialect.sheet)}. {hint}")
    wanted = [dialect.sheet] if dialect.sheet else names
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
    sheet, *others = sorted(sheets, key=lambda sheet: -sheet.height * sheet.width)
    # A cover or a page of notes is no rival to the data.
    size = sheet.height * sheet.width
    if rivals := [each.name for each in others if 8 * each.height * each.width > size]:
        found = listing([sheet.name, *rivals])
        raise OddsmithError(f"{source} has tables on {found}. Choose one with sheet= (--sheet).")
    require_room(source, sheet.height, sheet.width)
    # The empty rows at the top count towards the header's number.
    rows: list[Any] = [[]] * (sheet.start or (0,))[0] + sheet.to_python()
    first = rows[: len(rows) - sheet.height + (dialect.header_row or 0) + SNIFFED_RECORDS]
    header = find_header(
        [[(cell_text(cell) or "").strip() for cell in row] for row in first], dialect
    )
    if header is None or len(header.names) != sheet.width:
        raise OddsmithError(f"{source} has no header row, or not one name for each of its columns.")
    body = [row for row in rows[header.skipped :] if any(cell != "" for cell in row)]
    columns = [
        pa.array([cell_text(row[at]) for row in body], "string") for at in range(sheet.width)
    ]
    notes = [SheetChosen(sheet.name)] if others else []
    return named_table(pa.table(columns, header.names), header, dialect, notes)
