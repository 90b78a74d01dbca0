"""Excel sheets and JSON records. Their cells become text, and are then typed as a CSV's are."""

import datetime
import io
import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import plain_number
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.header import find_header, named_table, require_few_columns
from oddsmith.tables.table import Table
from oddsmith.wording import listing, quote, suggestion

_SNIFFED_RECORDS = 200


def read_workbook(content: bytes, source: object, dialect: Dialect) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        if dialect.sheet is not None and dialect.sheet not in names:
            hint = suggestion(str(dialect.sheet), names, "sheets")
            raise OddsmithError(f"{source} has no sheet {quote(dialect.sheet)}. {hint}")
        wanted = [dialect.sheet] if dialect.sheet else names
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        # A cover or a page of notes is no rival to the data.
        tables = sorted(sheets, key=lambda sheet: -sheet.height * sheet.width)
        size = tables[0].height * tables[0].width if tables else 0
        rivals = [each.name for each in tables if 8 * each.height * each.width > size]
        if rivals[1:]:
            raise OddsmithError(
                f"{source} has tables on the sheets {listing(rivals)}. Choose one with sheet= "
                "(--sheet)."
            )
        rows = tables[0].to_python() if tables else []
    except CalamineError as error:
        raise OddsmithError(f"{source} is not a sound workbook ({error}). Save it again.") from None
    filled = [place for place, row in enumerate(rows) if any(cell != "" for cell in row)]
    first = [[_text(cell) or "" for cell in rows[place]] for place in filled[:_SNIFFED_RECORDS]]
    header = find_header([[cell.strip() for cell in row] for row in first], dialect.columns)
    if header is None:
        raise OddsmithError(f"{source} has no header row, or not one name for each of its columns.")
    body = [rows[place] for place in filled[header.skipped :]]
    columns = [_array(row[place] for row in body) for place in range(len(header.names))]
    cells = pa.table(columns, names=[str(place) for place in range(len(columns))])
    notes = [f"Read the sheet {quote(tables[0].name)}."] if tables[1:] else []
    return named_table(cells, header, dialect, notes)


def read_json(text: bytes, source: object, dialect: Dialect) -> Table:
    """One object to a line, or one list of objects."""
    records: list[Any] = []
    listed, number = text.lstrip().startswith(b"["), 0
    try:
        if listed:
            records = json.loads(text)
        else:
            for number, line in enumerate(text.splitlines(), start=1):  # noqa: B007
                records += [json.loads(line)] if line.strip() else []
    except (ValueError, RecursionError) as error:
        place = source if listed else f"Line {number} of {source}"
        cause = getattr(error, "msg", error)
        raise OddsmithError(f"{place} is not sound JSON ({cause}). Correct it.") from None
    for number, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise OddsmithError(
                f"Record {number} of {source} is not an object. Give one for each row."
            )
    names = list(dict.fromkeys(name for record in records for name in record))
    require_few_columns(len(names), source)
    columns = {name: _array(record.get(name) for record in records) for name in names}
    return from_arrow(pa.table(columns), dialect, typed=False)


def _array(cells: Iterable[Any]) -> Any:
    return pa.array(map(_text, cells), pa.string())


def _text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return str(plain_number(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell / datetime.timedelta(days=1))
    if isinstance(cell, dict | list):
        return json.dumps(cell, sort_keys=True)
    # A lone surrogate, which JSON can spell, has no UTF-8.
    return None if cell is None or cell == "" else str(cell).encode(errors="replace").decode()
