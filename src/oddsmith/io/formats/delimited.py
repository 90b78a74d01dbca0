"""CSV and its relatives. Every cell is read as text, so no type is guessed from the first rows."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.header import SNIFFED_RECORDS, Header, find_header, named_table
from oddsmith.io.table import Table, require_room
from oddsmith.util.wording import count, quote

_DELIMITERS = "\t;|,"  # On a tie the first wins: commas also occur in numbers and in prose.
_SNIFFED_BYTES = 2**16


@dataclass(frozen=True)
class DelimitedLayout:
    """How a file's text is divided into columns, and what they are called."""

    delimiter: str
    header: Header
    head: bytes
    """The bytes that come before the first row of data."""

    def cells(self, text: bytes, source: object, before: int = 0) -> Any:
        """An Arrow table of text, from the `head` followed by whole records.

        `before` is the number of rows of the file before these, for an error to count from.
        """
        return _parse(text, len(self.head), self.delimiter, len(self.header.names), source, before)


def read_delimited(text: bytes, source: object, dialect: Dialect) -> Table:
    layout = layout_of(text, source, dialect)
    dialect = replace(dialect, delimiter=layout.delimiter)
    return named_table(layout.cells(text, source), layout.header, dialect)


def layout_of(text: bytes, source: object, dialect: Dialect) -> DelimitedLayout:
    """Try each delimiter on the first lines, and keep the one that gives the best header."""
    file = TextIOWrapper(BytesIO(text), "utf-8", newline="")
    # These first lines are read however long they are.
    lines = list(islice(file, (dialect.header_row or 0) + 20))
    lines += file.readlines(_SNIFFED_BYTES)[:SNIFFED_RECORDS]
    found: list[DelimitedLayout] = []
    for mark in dialect.delimiter or _DELIMITERS:
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=mark != " ")
        records, ends = [], [0]
        with suppress(csv.Error):
            # It fails on a very long field. The records before that are enough.
            for cells in reader:
                require_room(source, 0, len(cells))
                records.append([cell.strip() for cell in cells])
                ends.append(reader.line_num)
        if header := find_header(records, dialect):
            found.append(
                DelimitedLayout(mark, header, "".join(lines[: ends[header.skipped]]).encode())
            )
    if not found:
        raise OddsmithError(f"{source} has no header row. Add one, or check header_row=.")
    return max(found, key=lambda layout: layout.header.evidence)


def _readings(body: Any, delimiter: str, quoted_header: bool) -> Iterator[tuple[Any, Any]]:
    """The ways to read text that has quotes, best first: each a text and Arrow's options.

    Strict CSV comes first, and then readings in which some quotes are ordinary characters. This is
    checked here because Arrow is lenient, and would let a stray quote swallow the rows up to the
    next.
    """
    bounds = pa.array([0, len(body)], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, body])
    ends = rf"\x{ord(delimiter):02x}\r\n"
    pad, bare = "" if delimiter == " " else " *", rf' *([^" {ends}][^{ends}]*)?'
    on_one_line, enclosed = r'"(?:[^"\r\n]|"")*"', '"(?:[^"]|"")*"'

    def is_strict(quoted: str) -> bool:
        field = f"({quoted}|{bare})"
        return pc.match_substring_regex(whole, f"^({field}[{ends}])*{field}$")[0].as_py()

    single_lines = is_strict(on_one_line)
    if single_lines or is_strict(enclosed):
        yield body, {"newlines_in_values": not single_lines}
    elif is_strict(pad + enclosed + pad):
        unpadded = pc.replace_substring_regex(whole, f"(^|[{ends}]) *({enclosed}) *", r"\1\2")
        yield unpadded[0].as_buffer(), {"newlines_in_values": True}
    if not quoted_header:
        yield body, {"quote_char": False}
    # A file that does need its quotes keeps those that enclose a field, and the rest are text.
    field = f'(?<![^{ends}]){pad}(?:({on_one_line}){pad}(?![^{ends}])|"[^{ends}]*)'.encode()
    yield re.sub(field, lambda at: at[1] or b'"%b"' % at[0].replace(b'"', b'""'), body), {}


def _parse(text: bytes, start: int, mark: str, width: int, source: object, before: int) -> Any:
    """The records from byte `start` as an Arrow table of text, by the first reading that works."""
    names, end = [str(place) for place in range(width)], len(text)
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

    body, types = pa.py_buffer(text)[start:end], dict.fromkeys(names, pa.string())
    as_text = ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    as_text.check_utf8 = False
    readings: Any = _readings(body, mark, b'"' in text[:start]) if b'"' in text else [(body, {})]
    for content, quoting in readings:
        # With one column, an empty line is a row whose value is missing.
        parsing = ParseOptions(delimiter=mark, ignore_empty_lines=width > 1, **quoting)
        for threads, size in (True, max(2**21, 2000 * width)), (False, 2**28):
            blocks = ReadOptions(use_threads=threads, block_size=size, column_names=names)
            with suppress(pa.ArrowInvalid):
                return read_csv(pa.BufferReader(content), blocks, parsing, as_text)
            # The second try has one thread, as only then does Arrow know the number of a ragged
            # row.
            parsing.invalid_row_handler = on_ragged
    cause = "a row has no end"
    if row := max(ragged, key=lambda row: row.number, default=None):
        fields = count(row.actual_columns, "field")
        cause = f"row {before + row.number} has {fields} and not {width}: {quote(row.text)}"
    raise OddsmithError(
        f"In {source}, {cause}. Look for a stray {mark!r} or an unclosed quote, or check the "
        "header (header_row=, columns=) and delimiter=. The option columns= names every "
        "column of a file that has no header, and does not choose among them."
    )
