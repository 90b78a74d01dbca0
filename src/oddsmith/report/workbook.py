"""Results and tables as an Excel workbook, in which text is never a formula, a link or a number."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal
from io import BytesIO
from itertools import zip_longest
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO, Self

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.writing import as_text

if TYPE_CHECKING:
    from oddsmith.report.documents import Sheet

MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_EXACT = 10**15  # Excel rounds to 15 digits, which would spoil a longer identifier.
_ROWS_AT_ONCE = 2**14
# In letters: the widest that a column gets, and the least that a sheet's notes get.
_WIDEST, _FOR_NOTES = 60, 80
_LINE_HEIGHT = 15


class Numeral(str):
    """A number as a page shows it. A workbook holds all its digits, and shows it alike."""

    value: float

    def __new__(cls, text: str, value: float) -> Self:
        numeral = super().__new__(cls, text)
        numeral.value = float(value)
        return numeral

    @property
    def number_format(self) -> str:
        decimals = "0" * len(self.removesuffix("%").partition(".")[2])
        if self.startswith("<") and not self.endswith("%"):  # A p-value that is too small to show.
            return f'[{self}]"{self}";0.{decimals}'
        return f"#,##0.{decimals}".removesuffix(".") + "%" * self.endswith("%")


def workbook_of(sheets: Sequence["Sheet"]) -> bytes:
    """Long text wraps, so that none is hidden by the cell beside it or runs off the paper."""
    from xlsxwriter import Workbook

    with Workbook(content := BytesIO(), {"in_memory": True}) as book:
        for sheet in sheets:
            _lay_out(book, sheet)
    return content.getvalue()


def _lay_out(book: Any, sheet: "Sheet") -> None:
    page = book.add_worksheet(sheet.name)
    page.set_landscape()
    page.set_paper(9)  # A4.
    page.fit_to_pages(1, 0)
    page.freeze_panes(3, 0)
    page.repeat_rows(2)
    columns = list(zip_longest(*sheet.rows, fillvalue=""))
    widths = [
        min(4 + max(10 if isinstance(cell, float) else len(str(cell)) for cell in own), _WIDEST)
        for own in columns
    ]
    widths[0] += max(_FOR_NOTES - sum(widths), 0)
    are_words = [not at or _holds_words(own[1:]) for at, own in enumerate(columns)]
    for place, width in enumerate(widths):
        page.set_column(place, place, width)

    def make_room(row: int, texts: Sequence[Any], room: Sequence[int]) -> None:
        """Excel does not fit the height of a row to merged cells, nor other readers to any."""
        pairs = zip(texts, room, strict=False)
        lines = max(len(textwrap.wrap(str(text), int(0.95 * width))) for text, width in pairs)
        page.set_row(row, _LINE_HEIGHT * max(lines, 1))

    def across(row: int, text: str, **look: Any) -> None:
        wrapped = book.add_format({"text_wrap": True, "valign": "top", **look})
        if len(widths) > 1:
            page.merge_range(row, 0, row, len(widths) - 1, "", wrapped)
        write_cell(page, row, 0, text, wrapped)
        make_room(row, [text], [sum(widths)])

    across(0, sheet.title, bold=True)
    for at, row in enumerate(sheet.rows):
        make_room(at + 2, row, widths)
        for place, value in enumerate(row):
            look: dict[str, Any] = {"text_wrap": True, "valign": "top", "bottom": not at}
            look |= {
                "bold": not at or len(row) == 1,
                "align": "left" if are_words[place] else "right",
            }
            if isinstance(value, Numeral):
                look["num_format"], value = value.number_format, value.value
            elif isinstance(value, float):
                look["num_format"] = "#,##0" if value % 1 == 0 else "#,##0.0000"
            elif isinstance(value, str) and value.startswith(" "):
                look["indent"], value = 1, value.strip()
            write_cell(page, at + 2, place, value, book.add_format(look))
    for at, note in enumerate(sheet.notes):
        across(len(sheet.rows) + 3 + at, note)


def _holds_words(cells: Sequence[Any]) -> bool:
    """Those are set to the left. A column of numbers may have a word such as "reference"."""
    texts = [cell for cell in cells if type(cell) is str]
    words = sum(cell[:1].isalpha() and cell != "reference" for cell in texts)
    return 4 * words > len(cells)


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
