"""CSV and Parquet files as tables. Every cell of a CSV is read as text and typed later."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from oddsmith.errors import OddsmithError
from oddsmith.files import PathLike
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote

_DELIMITERS = "\t;|,"  # On a tie the first wins: commas also occur in numbers and in prose.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SNIFFED_RECORDS, _SNIFFED_CHARACTERS = 200, 2**23


def read(path: PathLike) -> Table:
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise OddsmithError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if content.startswith(b"PAR1") or str(path).lower().endswith(".parquet"):
        return _read_parquet(content, path)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best()
    text = "\0" if decoded is None else str(decoded)
    if "\0" in text:
        raise OddsmithError(f"{path} is neither text nor Parquet. Save it as CSV in UTF-8.")
    return _read_delimited(text, path)


def _read_parquet(content: bytes, path: PathLike) -> Table:
    from pyarrow.parquet import ParquetFile

    try:
        return from_arrow(ParquetFile(pa.BufferReader(content)).read(), typed=True)
    except (pa.ArrowException, OSError) as error:
        raise OddsmithError(f"{path} is not sound Parquet ({error}). Export it again.") from None


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    titles: int
    """The records with text above the header."""
    body_start: int
    agreement: int
    """How many records have as many fields as the header."""


def _layout(head: str, delimiter: str) -> _Layout | None:
    """Take as the header the first record with the usual number of fields that is not a title."""
    stream = io.StringIO(head, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    try:
        records = [
            ([cell.strip() for cell in record], stream.tell())
            for record in islice(reader, _SNIFFED_RECORDS)
            if "".join(record).strip()
        ]
    except csv.Error:
        return None
    if not records:
        return None
    width, agreement = Counter(len(cells) for cells, _ in records).most_common(1)[0]
    for place, (cells, end) in enumerate(records):
        # A spreadsheet pads a title with empty cells, so go by the cells that hold something.
        filled = sum(map(bool, cells))
        if 2 * filled > width or (len(cells) == width == 2 and cells[1]):
            return _Layout(delimiter, cells, place, end, agreement if width > 1 else 0)
    return None


def _read_delimited(text: str, path: PathLike) -> Table:
    layouts = filter(None, (_layout(text[:_SNIFFED_CHARACTERS], each) for each in _DELIMITERS))
    layout = max(layouts, key=lambda layout: layout.agreement, default=None)
    if layout is None:
        raise OddsmithError(f"{path} has no header row. Start it with a row of column names.")
    body = text[layout.body_start :].rstrip("\r\n")
    table = _parse(body, layout, path)

    # A delimiter at the end of every line makes a column with neither name nor values.
    used = [
        place
        for place, name in enumerate(layout.names)
        if name or table.column(place).null_count < table.num_rows
    ]
    names = [layout.names[place] or f"Unnamed: {place}" for place in used]
    notes = (f"Skipped {count(layout.titles, 'line')} above the header.",) if layout.titles else ()
    return from_arrow(table.select(used).rename_columns(names), typed=False, notes=notes)


def _parse(body: str, layout: _Layout, path: PathLike) -> Any:
    names = [str(place) for place in range(len(layout.names))]
    if not body:
        return pa.table({name: pa.array([], pa.string()) for name in names})
    ragged: list[Any] = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip():
            return "skip"
        ragged.append(row)
        return "error"

    def parse(threads: bool) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(f"{body}\n".encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=threads, block_size=2**22),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                # With one column, an empty line is a row whose value is missing.
                ignore_empty_lines=len(names) > 1,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    try:
        try:
            return parse(threads=True)
        except pa.ArrowInvalid:  # Only a single thread knows the number of the row.
            ragged.clear()
            return parse(threads=False)
    except pa.ArrowInvalid as error:
        cause = str(error)
        if ragged:
            cause = (
                f"row {ragged[0].number} has {count(ragged[0].actual_columns, 'field')}, but the "
                f"header has {len(names)}: {quote(ragged[0].text)}"
            )
        raise OddsmithError(
            f"In {path}, {cause}. Look for a stray {layout.delimiter!r} or an unclosed quote."
        ) from None
