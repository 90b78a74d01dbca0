"""Excel workbooks of tables or of predictions. Text never becomes a formula, link or number."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from io import BytesIO
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.writing import as_text
from oddsmith.report.numbers import Numeral
from oddsmith.report.tables import Charted, PrintedTable, Row

MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 2**20 - 1, 2**14, 2**15 - 1
_EXACT = 10**15  # Excel rounds to 15 digits, which would spoil a longer identifier.
_ROWS_AT_ONCE = 2**14
# In letters: the widest that a column gets, and the least that a sheet's notes get.
_WIDEST, _FOR_NOTES = 60, 80
_LINE_HEIGHT = 15
# A sheet has its title in the first row, and then an empty one.
_HEADER_ROW = 2
_CHART_ROWS, _COLOURS = 16, ("#1f5f8b", "#c2571a")


def excel_document(tables: Sequence[PrintedTable]) -> bytes:
    """A sheet for each table. A `Numeral` keeps all its digits, and looks as its text does."""
    from xlsxwriter import Workbook

    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        for table in tables:
            _add_sheet(book, _with_heading_column(table) if table.heading_column else table)
    return content.getvalue()


def _with_heading_column(table: PrintedTable) -> PrintedTable:
    """Each level repeats its heading, so that the sheet can be sorted, filtered and looked up."""
    rows, heading = [], ""
    for row in table.rows:
        if not row.cells:
            heading = row.name
        elif row.indented:
            rows.append(Row(heading, row.texts))
        else:
            rows.append(Row(row.name, ["", *row.cells]))
    return replace(table, header=[table.heading_column, *table.header], rows=rows)


def _add_sheet(book: Any, table: PrintedTable) -> None:
    """Long text wraps, so that none is hidden by the cell beside it or runs off the paper."""
    sheet = book.add_worksheet(table.name)
    sheet.set_landscape()
    sheet.set_paper(9)  # A4.
    sheet.fit_to_pages(1, 0)
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.repeat_rows(_HEADER_ROW)
    header, *padded = table.grid
    columns = list(zip(*(row.texts for row in [header, *padded]), strict=True))
    widths = [min(4 + max(map(len, column)), _WIDEST) for column in columns]
    widths[0] += max(_FOR_NOTES - sum(widths), 0)
    alignments = ["left", *("left" if _holds_words(each[1:]) else "right" for each in columns[1:])]
    for place, width in enumerate(widths):
        sheet.set_column(place, place, width)

    def write_across(number: int, text: str, **look: Any) -> None:
        wrapped = book.add_format({"text_wrap": True, "valign": "top", **look})
        if len(widths) > 1:
            sheet.merge_range(number, 0, number, len(widths) - 1, "", wrapped)
        _write_cell(sheet, number, 0, text, wrapped)
        _set_height(sheet, number, [text], [sum(widths)])

    write_across(0, table.title, bold=True)
    for number, row in enumerate([header, *table.rows], start=_HEADER_ROW):
        is_header = number == _HEADER_ROW
        _set_height(sheet, number, row.texts, widths)
        for place, text in enumerate(row.texts):
            look: dict[str, Any] = {
                "text_wrap": True,
                "valign": "top",
                "bottom": is_header,
                "bold": is_header or not row.cells,
                "align": alignments[place],
            }
            if row.indented and place == 0:
                look["indent"] = 1
            if isinstance(text, Numeral):
                look["num_format"] = _number_format(text)
            value = text.value if isinstance(text, Numeral) else text
            _write_cell(sheet, number, place, value, book.add_format(look))
    for number, note in enumerate(table.notes, start=_HEADER_ROW + len(table.rows) + 2):
        write_across(number, note)
    if table.charted:
        _add_charts(book, sheet, table, table.charted)


def _add_charts(book: Any, sheet: Any, table: PrintedTable, charted: Charted) -> None:
    """Under the table. Their titles refer to cells, so that no user's text becomes a formula."""
    first, top = _HEADER_ROW + 1, _HEADER_ROW + len(table.rows) + len(table.notes) + 3
    for _, own in groupby(table.rows, key=lambda row: row.name):
        last = first + len(list(own)) - 1
        bars, lines = (book.add_chart({"type": kind}) for kind in ("column", "line"))
        for chart, headers in (bars, charted.bars), (lines, charted.lines):
            for header, color in zip(headers, _COLOURS, strict=False):
                place = table.header.index(header)
                series = {
                    "name": [table.name, _HEADER_ROW, place],
                    "categories": [table.name, first, 1, last, 1],
                    "values": [table.name, first, place, last, place],
                }
                look: dict[str, Any] = {"fill": {"color": color, "transparency": 70}}
                if chart is lines:
                    dot = {"type": "circle", "fill": {"color": color}, "border": {"color": color}}
                    look = {"line": {"color": color, "width": 1.5}, "marker": dot, "y2_axis": True}
                chart.add_series(series | look)
        bars.combine(lines)
        bars.set_title({"name": [table.name, first, 0], "name_font": {"size": 11}})
        bars.set_y_axis({"num_format": "0%", "name": "Bars"})
        lines.set_y2_axis({"num_format": "0.0%", "name": "Lines", "min": 0})
        bars.set_legend({"position": "bottom"})
        bars.set_size({"width": 800, "height": 20 * (_CHART_ROWS - 1)})
        sheet.insert_chart(top, 0, bars)
        first, top = last + 1, top + _CHART_ROWS


def _set_height(sheet: Any, number: int, texts: Sequence[str], widths: Sequence[int]) -> None:
    """Excel does not fit a row's height to merged cells, and other readers fit it to none."""
    pairs = zip(texts, widths, strict=False)
    lines = max(len(textwrap.wrap(text, int(0.95 * width))) for text, width in pairs)
    sheet.set_row(number, _LINE_HEIGHT * max(lines, 1))


def _holds_words(cells: Sequence[str]) -> bool:
    """Whether over a quarter are words. A column of numbers may have a few, such as "reference"."""
    words = sum(cell[:1].isalpha() and cell != "reference" for cell in cells)
    return 4 * words > len(cells)


def _number_format(numeral: Numeral) -> str:
    """The format with which Excel shows the numeral's value as its text."""
    decimals = "0" * len(numeral.removesuffix("%").partition(".")[2])
    plain = f"#,##0.{decimals}".removesuffix(".")
    if numeral.endswith("%"):
        return f"{plain}%"
    if numeral.startswith("<"):  # A p-value that is too small to show.
        return f'[{numeral}]"{numeral}";0.{decimals}'
    return plain


def write_workbook(parts: Iterable[Any], file: BinaryIO) -> None:
    """Write Arrow tables, such as predictions, one after another on a single sheet."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    tables, rows = [], 0
    for table in parts:  # All of them first, as writing is slow and may have to be refused.
        tables.append(table)
        rows += table.num_rows
        _require_within(rows, MOST_ROWS, "rows below its header")
        _require_within(table.num_columns, _MOST_COLUMNS, "columns")
    with TemporaryDirectory() as scratch:
        # Packed in memory, because a zip is written by seeking, which a pipe or `>>` would defeat.
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        packed = BytesIO()
        book = Workbook(packed, options)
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
        _write_cell(sheet, 0, column, name)
    row = 0
    for batch in (batch for table in tables for batch in table.to_batches(_ROWS_AT_ONCE)):
        for cells in zip(*map(_values, batch.columns), strict=True):
            row += 1
            for column, value in enumerate(cells):
                _write_cell(sheet, row, column, value)


def _values(values: Any) -> list[Any]:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return (values if any(test(values.type) for test in tests) else as_text(values)).to_pylist()


def _write_cell(sheet: Any, row: int, column: int, value: Any, look: Any = None) -> None:
    if value is None or value != value:  # Only NaN differs from itself.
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
