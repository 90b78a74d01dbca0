"""CSV and its relatives. Every cell is read as text, so no type is guessed from the first rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from oddsmith.errors import OddsmithError
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.header import Header, find_header, named_table, require_few_columns
from oddsmith.tables.numerals import evident_decimal
from oddsmith.tables.quoting import plainly_quoted, requoted
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote

_DELIMITERS = "\t;|,"  # On a tie the first wins: commas also occur in numbers and in prose.
_SNIFFED_RECORDS, _SNIFFED_BYTES = 200, 2**16
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def read_blocks(blocks: Iterable[bytes], source: object, dialect: Dialect) -> Iterator[Table]:
    """A table for each block of whole lines, in UTF-8. The first block holds the header."""
    remaining, rows = iter(blocks), 0
    text: bytes | None = next(remaining)
    mark, header = _layout(text or b"", source, dialect)
    dialect = replace(dialect, delimiter=mark)
    while text is not None:
        following, single_lines = next(remaining, None), plainly_quoted(text, mark)
        if not single_lines:
            text = requoted(text, mark)
        start = _records(text, mark, whole=True, most=header.skipped)[1]
        cells = _parse(text, start, mark, header, single_lines, source, rows)
        del text
        yield named_table(cells, header, dialect, is_last=following is None)
        if not rows and following and not dialect.decimal and evident_decimal(cells) == ",":
            dialect = replace(dialect, decimal=",")  # Later blocks may hold no sign of it.
        text, rows, header = following, rows + cells.num_rows, replace(header, skipped=0, titles=0)


def _layout(text: bytes, source: object, dialect: Dialect) -> tuple[str, Header]:
    """The delimiter and the header."""
    # Enough for some whole lines, however wide they are.
    head = text[: max(_SNIFFED_BYTES, 20 * text.find(b"\n", _SNIFFED_BYTES // 20))]
    found: list[tuple[int, int, str, Header]] = []
    for mark in dialect.delimiter or _DELIMITERS:
        records = _records(requoted(head, mark), mark, whole=len(head) == len(text))[0]
        if header := find_header(records, dialect.columns):
            found.append((header.agreement, -len(found), mark, header))
    if not found and dialect.columns is not None and text.strip():
        raise OddsmithError(
            f"No row at the start of {source} has {count(len(dialect.columns), 'field')}, one for "
            "each name in columns (--columns). Check them, or name the delimiter (--delimiter)."
        )
    if not found:
        raise OddsmithError(f"{source} has no header row. Start it with a row of column names.")
    *_, mark, header = max(found)
    require_few_columns(len(header.names), source)
    return mark, header


def _records(
    text: bytes, mark: str, whole: bool, most: int = _SNIFFED_RECORDS
) -> tuple[list[list[str]], int]:
    """The first records that hold anything, and where they end."""
    end, records = 0, []

    def lines() -> Any:
        nonlocal end
        for line in _LINE.finditer(text):
            if whole or line.end() < len(text):
                end = line.end()
                yield line[0].decode()

    with suppress(csv.Error):  # A field of great length: the records before it will do.
        stripped = (
            [cell.strip() for cell in cells] for cells in csv.reader(lines(), delimiter=mark)
        )
        for cells in islice(filter(any, stripped), most):
            records.append(cells)
    return records, end


def _parse(
    text: bytes,
    start: int,
    mark: str,
    header: Header,
    single_lines: bool,
    source: object,
    rows_before: int,
) -> Any:
    names, end = [str(place) for place in range(len(header.names))], len(text)
    while end > start and text[end - 1] in b"\r\n\x1a":
        end -= 1
    if end == start:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t{mark}"):
            return "skip"
        ragged.append(row)
        return "error"

    def parse(threads: bool, block_size: int) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:end]),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=threads, block_size=block_size),
            pyarrow.csv.ParseOptions(
                delimiter=mark,
                newlines_in_values=not single_lines,
                # With one column, an empty line is a row whose value is missing.
                ignore_empty_lines=len(names) > 1,
                invalid_row_handler=None if threads else on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )

    try:
        try:
            return parse(threads=True, block_size=max(2**21, 2000 * len(names)))
        except pa.ArrowInvalid:  # Only a single thread knows the number of the row.
            return parse(threads=False, block_size=2**28)
    except pa.ArrowInvalid as error:
        cause = str(error)
        if ragged:
            cause = (
                f"row {rows_before + ragged[0].number} has "
                f"{count(ragged[0].actual_columns, 'field')}, but the "
                f"header has {len(names)}: {quote(ragged[0].text)}"
            )
        raise OddsmithError(
            f"In {source}, {cause}. Look for a stray {mark!r} or an unclosed quote."
        ) from None
