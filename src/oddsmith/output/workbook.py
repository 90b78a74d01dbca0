"""Columns of results as an Excel workbook, in which text is never a formula, a link or a number."""

import math
from collections.abc import Iterable
from decimal import Decimal
from io import BytesIO
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.tables.writing import as_text

MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_EXACT = 10**15  # Excel rounds to 15 digits, which would spoil a longer identifier.
_ROWS_AT_ONCE = 2**14


def write_workbook(parts: Iterable[Any], file: BinaryIO) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    tables, rows = [], 0
    for table in parts:  # All of them first, as writing is slow and may have to be refused.
        tables.append(table)
        _require_within(rows := rows + table.num_rows, MOST_ROWS, "rows below its header")
        _require_within(table.num_columns, _MOST_COLUMNS, "columns")
    with TemporaryDirectory() as scratch:
        # Packed in memory, because a zip is written by seeking, which a pipe or `>>` would defeat.
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = Workbook(packed := BytesIO(), options)
        try:
            try:
                _fill(book.add_worksheet(), tables)
            finally:
                book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    file.write(packed.getbuffer())


def _fill(sheet: Any, tables: list[Any]) -> None:
    sheet.freeze_panes(1, 0)
    for column, name in enumerate(tables[0].column_names):
        write_cell(sheet, 0, column, name)
    row = 0
    for batch in (batch for table in tables for batch in table.to_batches(_ROWS_AT_ONCE)):
        for cells in zip(*map(_values, batch.columns), strict=True):
            row += 1
            for column, value in enumerate(cells):
                write_cell(sheet, row, column, value)


def _values(values: Any) -> list[Any]:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return (values if any(test(values.type) for test in tests) else as_text(values)).to_pylist()


def write_cell(sheet: Any, row: int, column: int, value: Any, look: Any = None) -> None:
    if value is None or value != value:
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value, look)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int | Decimal) and -_EXACT < value < _EXACT
    ):
        sheet.write_number(row, column, value, look)
    elif text := str(value):
        _require_within(len(text), _LONGEST_TEXT, "characters in a cell")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes this for markup.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text, look)


def _require_within(size: int, most: int, what: str) -> None:
    if size > most:
        raise OddsmithError(
            f"A sheet holds at most {most:,} {what}, and this output has more. Write .csv or "
            ".parquet."
        )
