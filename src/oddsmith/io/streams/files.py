"""CSV and Parquet files, read in batches of about the same size in memory."""

import os
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from io import BufferedReader
from itertools import accumulate, chain, islice, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer.utils import identify_sig_or_bom

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.numerals import SNIFFED_ROWS, evident_decimal
from oddsmith.io.dialect import Dialect
from oddsmith.io.folders import require_same_columns, with_partition_columns
from oddsmith.io.formats.compression import open_unpacked, read_lines, stated_size
from oddsmith.io.formats.delimited import DelimitedLayout, layout_of
from oddsmith.io.formats.frames import from_arrow, text_table
from oddsmith.io.formats.header import named_cells
from oddsmith.io.formats.parquet import open_parquet
from oddsmith.io.formats.registry import CSV, as_utf8, format_of, reading_as
from oddsmith.io.streams.parts import Piece
from oddsmith.io.table import PartLocation, Table, name_key
from oddsmith.options import DecimalMark
from oddsmith.util.caching import cached_property

# What data take in memory during a fit: text and compressed text as multiples of their size on
# disk, and a cell of Parquet in bytes.
_TEXT_GROWTH, _PACKED_GROWTH, _BYTES_FOR_A_CELL = 4, 20, 24
_ROWS_IN_A_PIECE, _PROBED_ROWS, _PROBED_GROUPS = 2**19, 1024, 4
_HEAD_BYTES = 2**17
# In a stream, an open quote is taken to be stray after this many lines if it did not begin a field,
# and in any case after this many bytes.
_MOST_LINES, _LONGEST_FIELD = 5000, 2**28

UsedColumns = Collection[str] | None
"""The `name_key` of each column that is used, or `None` if all are."""


@dataclass(frozen=True)
class LazyColumns:
    """A batch that acts like an Arrow table, but reads a column only when it is asked for."""

    column_names: Sequence[str]
    rows: int
    read: Callable[[int], Any]
    schema: Any
    """The file's Arrow schema, for its metadata."""

    def __len__(self) -> int:
        return self.rows

    def column(self, key: int | str) -> Any:
        return self.read(key if isinstance(key, int) else self.column_names.index(key))


class ParquetCursors:
    """Reads some row groups of Parquet, with a separate position in each column."""

    def __init__(self, file: Any, groups: Sequence[int], rows: int) -> None:
        self._file, self._groups, self._rows = file, list(groups), rows
        self._lock = threading.Lock()
        self._open: dict[str, tuple[Iterator[Any], int, list[Any]]] = {}
        """By column: the batches to come, and the first row and the chunks of what is at hand."""

    def read(self, name: str, start: int, rows: int) -> Any:
        """Some rows of one column. Asking for earlier rows than before starts that column again.

        Arrow may end a batch early, as at a new dictionary, so it may take several to fill the
        request.
        """
        with self._lock:
            if name not in self._open or start < self._open[name][1]:
                batches = self._file.iter_batches(self._rows, self._groups, [name], False)
                self._open[name] = batches, 0, []
            batches, first, chunks = self._open.pop(name)
            end = first + sum(map(len, chunks))
            while end < start + rows:
                if end <= start:
                    first, chunks = end, []
                batch = next(batches)
                chunks.append(batch.column(batch.schema.names.index(name)))
                end += len(chunks[-1])
            self._open[name] = batches, first, chunks
            return pa.chunked_array(chunks).slice(start - first, rows)


@dataclass(frozen=True)
class StreamedFile:
    """A CSV or Parquet file. It holds nothing open, so it can be sent to another machine."""

    path: Path
    partition_values: dict[str, Any]
    """The columns that its folders give it."""
    status: os.stat_result
    """As it was when first seen, so that a change during the fit can be refused."""
    dialect: Dialect

    @cached_property
    def parquet(self) -> Any:
        """Parquet's metadata, or `None` for any other file."""
        with reading_as("Parquet", self.path), self.path.open("rb") as file:
            return open_parquet(file, self.path).metadata if file.read(4) == b"PAR1" else None

    def can_stream(self) -> bool:
        with reading_as("zip", self.path), open_unpacked(self.path) as file:
            return bool(self.parquet) or format_of(file.read(2**17), self.dialect) is CSV

    def bytes_in_memory(self, used: UsedColumns) -> float:
        """About how much memory a fit would need if it read the file whole."""
        if not self.parquet:
            with reading_as("zip", self.path):
                length = stated_size(self.path)
            if length is None:
                return _TEXT_GROWTH * self.status.st_size
            return max(_TEXT_GROWTH * length, _PACKED_GROWTH * self.status.st_size)
        groups, names = range(self.parquet.num_row_groups), self._columns(used)
        with reading_as("Parquet", self.path):
            probed = groups[:: len(groups) // _PROBED_GROUPS + 1]
            text = max((self._text_in_a_row(group, names) for group in probed), default=0)
        return self.parquet.num_rows * (_BYTES_FOR_A_CELL * len(names) + _TEXT_GROWTH * text)

    def read(self, used: UsedColumns) -> Table:
        """These columns of a Parquet file, all at once."""
        with reading_as("Parquet", self.path):
            cells = open_parquet(self.path, self.path).read(self._columns(used))
            return from_arrow(cells, self.dialect, typed=True)

    def portions(self, used: UsedColumns, size: int, splits: bool) -> Iterator[tuple[Any, int]]:
        """What each thread is to read: a function that gives batches, and their first row."""
        if not self.parquet:
            for span, row in self._spans(size) if splits else [(None, 0)]:
                yield partial(self.blocks, size, span, row), row
            return
        groups = range(self.parquet.num_row_groups if self.parquet.num_rows else 0)
        rows = [0, *accumulate(self.parquet.row_group(at).num_rows for at in groups)]
        step = _ROWS_IN_A_PIECE * len(groups) // (self.parquet.num_rows + 1) + 1
        for at in groups[::step] or [0]:
            yield partial(self._row_groups, groups[at : at + step], used, size), rows[at]

    def _row_groups(
        self, groups: Sequence[int], used: UsedColumns, size: int
    ) -> Iterator[LazyColumns]:
        """Batches of about `size` bytes. There is at least one, even of an empty file."""
        with self._reading("Parquet"):
            file = open_parquet(self.path, self.path, metadata=self.parquet)
            schema, names = file.schema_arrow, self._columns(used)
            if not groups:
                yield schema.empty_table()
                return
            text = max(self._text_in_a_row(group, names) for group in groups)
            step = max(int(size / (8 * len(names) + text)), 16 if text > 64 else 1024)
            cursors = ParquetCursors(file, groups, step)

            def read(start: int, rows: int, place: int) -> Any:
                return cursors.read(names[place], start, rows)

            total = sum(self.parquet.row_group(group).num_rows for group in groups)
            for start in range(0, total, step):
                rows = min(step, total - start)
                yield LazyColumns(names, rows, partial(read, start, rows), schema)

    @cached_property
    def layout(self) -> DelimitedLayout:
        with self._text() as file:
            more = islice(read_lines(file, self.path), (self.dialect.header_row or 0) + 20)
            lines = [file.read(_HEAD_BYTES), *more]
        text = as_utf8(b"".join(lines), self.path, None)
        return layout_of(text, self.path, self.dialect)

    def blocks(self, size: int, span: tuple[int, int] | None = None, row: int = 0) -> Iterator[Any]:
        """An Arrow table of text for each block of records, or for the one block in a `span`."""
        layout = self.layout
        with self._text(span) as file:
            blocks = _blocks_of(file, max(size, len(layout.head)), self.path)
            blocks = iter([file.read(span[1])]) if span else blocks
            is_first = not (span and span[0])
            for block, following in pairwise(chain([next(blocks, b"")], blocks, [None])):
                text = as_utf8(block or b"", self.path, None)
                cells = layout.cells(text if is_first else layout.head + text, self.path, row)
                is_last = sum(span) == self.status.st_size if span else following is None
                yield named_cells(cells, layout.header, keeps_empty=True, is_last=is_last)
                row, is_first = row + len(cells), False

    def _spans(self, size: int) -> list[tuple[tuple[int, int] | None, int]]:
        """Each block's start and length in bytes, with the number of data lines before it."""
        head = self.layout.head
        with self._reading("CSV"), open_unpacked(self.path) as file:
            if stated_size(self.path) is not None or self._encoding(file) != "utf_8":
                return [(None, 0)]  # It can be read only from its start.
            blocks = _blocks_of(file, max(size, len(head)), self.path)
            found = [(len(block), block.count(b"\n")) for block in blocks]
        starts = accumulate((length for length, _ in found), initial=0)
        rows = accumulate((lines for _, lines in found), initial=-head.count(b"\n"))
        return [
            ((at, own[0]), max(row, 0)) for at, own, row in zip(starts, found, rows, strict=False)
        ]

    def header(self) -> Table:
        """Its columns, with no rows."""
        if self.parquet:
            cells = self.parquet.schema.to_arrow_schema().empty_table()
        else:
            cells = named_cells(
                self.layout.cells(self.layout.head, self.path), self.layout.header, True
            )
        with reading_as("Parquet" if self.parquet else "CSV", self.path):
            return from_arrow(
                with_partition_columns(cells, self.partition_values, True), self.dialect, typed=True
            )

    def _columns(self, used: UsedColumns) -> list[str]:
        names = self.parquet.schema.to_arrow_schema().names
        return [name for name in names if used is None or name_key(name) in used] or names[:1]

    def _text_in_a_row(self, group: int, columns: Sequence[str]) -> float:
        """About how many bytes of text a row of this row group has.

        The stored size says little where a dictionary holds each text once, so some rows are read.
        """
        metadata, names = self.parquet.row_group(group), set(columns)
        stored = {
            each.path_in_schema: each.total_uncompressed_size / max(metadata.num_rows, 1)
            for each in map(metadata.column, range(metadata.num_columns))
            if each.physical_type == "BYTE_ARRAY" and each.path_in_schema in names
        }
        if not (stored and metadata.num_rows):
            return 0.0
        file = open_parquet(self.path, self.path, read_dictionary=list(stored))
        rows = max(min(int(2**20 / (sum(stored.values()) + 1)), _PROBED_ROWS), 1)
        first = next(file.iter_batches(rows, [group], list(stored), use_threads=False))
        for name, values in zip(first.column_names, first.columns, strict=True):
            if pa.types.is_dictionary(values.type):
                lengths = pc.binary_length(values.dictionary)
                means = (pc.mean(each).as_py() for each in (lengths, lengths.take(values.indices)))
                stored[name] = max(stored[name], *(mean or 0 for mean in means))
        return sum(stored.values())

    def _encoding(self, file: Any) -> str:
        return self.dialect.encoding or identify_sig_or_bom(file.peek(4))[0] or "utf_8"

    @contextmanager
    def _text(self, span: tuple[int, int] | None = None) -> Iterator[Any]:
        """The file as UTF-8.

        A `span` is opened as it is, as only UTF-8 and its kin are cut in spans.
        """
        with self._reading("CSV"), open_unpacked(self.path) as file:
            if span:
                file.seek(span[0])
                yield file
            else:
                source, encoding = pa.PythonFile(file, "r"), self._encoding(file)
                yield BufferedReader(pa.transcoding_input_stream(source, encoding, "utf_8"))

    @contextmanager
    def _reading(self, form: str) -> Iterator[None]:
        with reading_as(form, self.path):
            self._require_unchanged()
            yield
            self._require_unchanged()

    def _require_unchanged(self) -> None:
        now, then = self.path.stat(), self.status
        if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
            raise OddsmithError(f"{self.path} changed while it was being read. Run again.")


def _blocks_of(file: Any, size: int, source: object) -> Iterator[bytes]:
    """Blocks of whole records, of about `size` bytes.

    In strict CSV, a line ends its record if the number of quotes so far is even.
    """
    while block := bytearray(file.read(size)):
        quotes = block.count(b'"')
        for number, line in enumerate(read_lines(file, source)):
            block += line
            quotes += line.count(b'"')
            if quotes % 2 == 0 or len(block) > size + _LONGEST_FIELD:
                break
            if number % _MOST_LINES == _MOST_LINES - 1:
                before = block.replace(b'""', b"").rpartition(b'"')[0]
                if before[-1:] not in b"\r\n\t;|, ":
                    break
        yield bytes(block)


@dataclass(frozen=True)
class Batches:
    """Makes a table of each batch of some files, as if cut from all their rows in memory."""

    header: Table
    """The columns, with no rows."""
    decimal: DecimalMark | None

    @classmethod
    def of(cls, files: Sequence[StreamedFile]) -> "Batches":
        for each in files:
            if not each.can_stream():
                remedy = "Convert it to CSV or Parquet, or allow more with memory=."
                raise OddsmithError(f"{each.path} cannot be streamed. {remedy}")
        first, texts = files[0], [each for each in files if not each.parquet]
        header = first.header()
        names = header.names
        for each in files[1:]:
            require_same_columns(each.header().names, names, each.path)
        if not texts:
            return cls(header, None)
        # With semicolons in any file, 1.234 may be in the thousands in all of them.
        marks = [each.layout.delimiter for each in texts]
        dialect = replace(first.dialect, delimiter=";" if ";" in marks else marks[0])
        cells = pa.table([pa.array([], pa.string())] * len(names), names)
        notes = () if first.parquet else first.layout.header.notes
        return cls(text_table(cells, dialect, None, notes=notes), _decimal_of(texts))

    def pieces(
        self, files: Sequence[StreamedFile], used: UsedColumns, size: int, splits: bool
    ) -> list[Piece]:
        """The files as pieces.

        If it `splits` text files, each is read through now to find the cuts.

        Parquet says how many rows it has, so the parts of such files are numbered at once.
        """
        lengths = [file.parquet.num_rows if file.parquet else 0 for file in files]
        among = sum(lengths) if all(file.parquet for file in files) else 0
        pieces: list[Piece] = []
        for file, before in zip(files, accumulate(lengths, initial=0), strict=False):
            for read, row in file.portions(used, size, splits):
                place = PartLocation(str(file.path), len(pieces), row, among)
                tables = partial(self._tables, file, read, used, place, before)
                pieces.append(Piece(place.source, tables))
        return pieces

    def _tables(
        self, file: StreamedFile, read: Any, used: UsedColumns, place: PartLocation, before: int
    ) -> Iterator[Table]:
        header, row = self.header, place.row
        names = [name for name in header.names if used is None or name_key(name) in used]
        for batch in read():
            cells = _as_named(batch, names, file, header.typed)
            if header.typed:
                table = from_arrow(cells, header.dialect, typed=True)
            else:
                table = text_table(cells, header.dialect, self.decimal)
            table = table.as_part(place.source, place.piece, row)
            yield table.numbered(before + row, place.among) if place.among else table
            row += table.rows


def _as_named(cells: Any, names: Sequence[str], file: StreamedFile, typed: bool) -> LazyColumns:
    """Only these columns, named as in the first file. Only one with no name may be absent."""
    own = cells.column_names
    keys = {name_key(key): value for key, value in file.partition_values.items()}
    places: Sequence[int | None] = range(len(own))
    if own != names:
        known = {name_key(name): at for at, name in enumerate(own)}
        known |= {name: at for at, name in enumerate(own)}
        places = [known.get(name, known.get(name_key(name))) for name in names]

    @cache
    def read(place: int) -> Any:
        with reading_as("Parquet" if file.parquet else "CSV", file.path):
            at = places[place]
            if at is None:  # The file's folders may give this column.
                values = pa.chunked_array([pa.repeat(keys.get(name_key(names[place])), len(cells))])
            else:
                values = cells.column(at)
            return values if typed else values.cast(pa.string())

    return LazyColumns(names, len(cells), read, cells.schema)


def _decimal_of(files: Sequence[StreamedFile]) -> DecimalMark | None:
    """The files' decimal mark, judged from as many rows as it would be in memory."""
    found: list[Any] = []
    for file, batch in ((each, batch) for each in files for batch in each.blocks(2**14)):
        names = (found[0] if found else batch).column_names
        cells = _as_named(batch, names, file, False)
        found.append(pa.table(list(map(cells.column, range(len(names)))), names))
        if sum(map(len, found)) >= SNIFFED_ROWS:
            break
    return evident_decimal(pa.concat_tables(found))
