"""Excel sheets and JSON records. Their cells become text, and are then typed as a CSV's are."""

import datetime
import io
import json
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.columns import plain_number
from oddsmith.io.dialect import Dialect
from oddsmith.io.frames import from_arrow
from oddsmith.io.header import SNIFFED_RECORDS, find_header, named_table
from oddsmith.io.table import Table, require_room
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
    header = find_header([[(_text(cell) or "").strip() for cell in row] for row in first], dialect)
    if header is None or len(header.names) != sheet.width:
        raise OddsmithError(f"{source} has no header row, or not one name for each of its columns.")
    body = [row for row in rows[header.skipped :] if any(cell != "" for cell in row)]
    columns = [pa.array([_text(row[at]) for row in body], "string") for at in range(sheet.width)]
    notes = [f"Read the sheet {quote(sheet.name)}."] if others else []
    return named_table(pa.table(columns, header.names), header, dialect, notes)


def read_json(text: bytes, source: object, dialect: Dialect) -> Table:
    """One object to a line, or one list of objects."""
    listed, records = text.lstrip().startswith(b"["), []
    for number, line in enumerate([text] if listed else text.splitlines(), start=1):
        try:
            records += json.loads(line if listed else b"[%b]" % line)
        except json.JSONDecodeError as error:
            place = f"Line {number + error.lineno - 1} of {source}"
            raise OddsmithError(f"{place} is not sound JSON ({error.msg}). Correct it.") from None
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise OddsmithError(f"Record {number} of {source} is no object. Give one for each row.")
    names = list(dict.fromkeys(name for record in records for name in record))
    require_room(source, len(records), len(names))
    columns = {name: pa.array([_text(row.get(name)) for row in records], "utf8") for name in names}
    return from_arrow(pa.table(columns), dialect, typed=False)


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return str(plain_number(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell / datetime.timedelta(days=1))
    if isinstance(cell, dict | list):
        return json.dumps(cell, sort_keys=True)
    # A lone surrogate, which JSON can spell, has no UTF-8.
    return None if cell is None or cell == "" else str(cell).encode(errors="replace").decode()
