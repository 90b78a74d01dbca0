"""Folders and lists of files: as one table, or as pieces that each yield small tables."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BufferedReader
from itertools import accumulate, filterfalse
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import unquote

import pyarrow as pa
from charset_normalizer.utils import identify_sig_or_bom

from oddsmith.errors import OddsmithError
from oddsmith.tables import delimited, reading
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.header import UNNAMED
from oddsmith.tables.table import Table, name_key
from oddsmith.wording import listing

Files: TypeAlias = Sequence[tuple[Path, dict[str, Any]]]
"""Each with the columns that its folders give it, as in `region=north/part-0.parquet`."""

# How many times its size on disk a file takes in memory while it is fitted.
_TEXT_GROWTH, _PACKED_GROWTH, _BYTES_FOR_A_CELL = 4, 20, 24
_ROWS_IN_A_PIECE = 2**19
_PARTITION = re.compile(r"(.+?)=(?:__HIVE_DEFAULT_PARTITION__|(.*))")


def paths_of(data: Any) -> list[Path] | None:
    """The files that a path, a pattern, a folder or a list of them names, if it is one of those."""
    given = data if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(each, str | os.PathLike) and each != "-" for each in given):
        return None
    paths = []
    for each in (Path(each).expanduser() for each in given):
        is_pattern = not each.exists() and glob.has_magic(str(each))
        tops = map(Path, glob.glob(str(each), recursive=True)) if is_pattern else [each]  # noqa: PTH207
        if not (found := {path for top in tops for path in _files_in(top)}):
            raise OddsmithError(f"No file matches {each}. Check the path.")
        paths += sorted(found)
    return paths


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Spark and Dask leave markers such as _SUCCESS beside the parts.
    shown = (each for each in path.iterdir() if not re.match(r"\.|_[^=]*$", each.name))
    return [file for each in shown for file in _files_in(each)]


def files_of(data: Any) -> Files:
    """Only the folders below what was asked for are partitions."""
    if not (paths := paths_of(data)):
        return []
    named = [*paths, *(data if isinstance(data, list | tuple) else [data])]
    top = os.path.commonprefix([Path(each).expanduser().absolute().parts for each in named])  # noqa: RUF071
    folders = (map(_PARTITION.fullmatch, path.absolute().parts[len(top) : -1]) for path in paths)
    rows: Any = [{unquote(at[1]): unquote(at[2] or "") for at in each if at} for each in folders]
    for key in dict.fromkeys(key for row in rows for key in row):
        whole = all(re.fullmatch(r"|0|-?[1-9][0-9]{0,17}", row.get(key, "")) for row in rows)
        for row in rows:
            row[key] = (int if whole else str)(row[key]) if row.get(key) else None
    return list(zip(paths, rows, strict=True))


def _partitioned(table: Table, keys: dict[str, Any]) -> Table:
    if not (keys and isinstance(cells := table.source, pa.Table)):
        return table
    for key in filterfalse(table.has, keys):
        values = pa.repeat(keys[key], table.rows)
        cells = cells.append_column(key, values if table.typed else values.cast(pa.string()))
    return from_arrow(cells, table.dialect, table.typed, notes=table.notes, labels=table.labels)


def joined(files: Files, dialect: Dialect) -> Table:
    """One table in memory. Its cells are typed together, as one file's would be."""
    first, *others = (_partitioned(reading.opened(path, dialect), keys) for path, keys in files)
    if not others:
        return first
    parts, typed = [], all(table.typed for table in (first, *others))
    for (path, _), table in zip(files, (first, *others), strict=True):
        if not isinstance(part := table.source, pa.Table):
            raise OddsmithError(f"{path} is LIBSVM, which is read one file at a time. Join them.")
        _require_same_columns(table.names, first.names, path)
        names = [first.spellings(name)[0] if first.has(name) else name for name in table.names]
        part = part if names == table.names else part.rename_columns(names)
        with naming(path):
            parts.append(part if typed else part.cast(pa.schema((n, "string") for n in names)))
        if table.dialect.delimiter == ";":  # That puts the points of every file in doubt.
            dialect = table.dialect
    odd = [files[at][0] for at, part in enumerate(parts) if part.schema != parts[0].schema]
    with naming(odd[0] if odd else None):
        whole = pa.concat_tables(parts, promote_options="permissive" if odd else "none")
    return from_arrow(whole, dialect, typed, notes=first.notes, labels=first.labels)


def _require_same_columns(names: Sequence[str], expected: Sequence[str], source: object) -> None:
    differing = set(map(name_key, names)) ^ set(map(name_key, expected))
    shown = (name for name in (*names, *expected) if not name.startswith(UNNAMED))
    if expected and (odd := [name for name in shown if name_key(name) in differing]):
        raise OddsmithError(
            f"{source} has other columns than the first file: {listing(odd)} in only one of "
            "them. Give every file the same columns."
        )


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Make any error say which file it is about."""
    try:
        yield
    except OddsmithError as error:
        if str(source) in str(error):
            raise
        raise type(error)(f"In {source}: {error}") from None
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise OddsmithError(f"{source} cannot be used ({error}). Export it again.") from None


def _parquet_shape(path: Path) -> Any:
    with reading.reading_as("Parquet", path), path.open("rb") as file:
        return reading.parquet(file, path).metadata if file.read(4) == b"PAR1" else None


def can_stream(path: Path, dialect: Dialect) -> bool:
    with reading.reading_as("gzip", path), reading.unpacked(path) as file:
        return bool(_parquet_shape(path)) or reading.form_of(file.read(2**17), dialect) == "CSV"


def bytes_in_memory(path: Path) -> int:
    """About what a fit would need. Nothing, for what cannot be measured or read twice."""
    if not path.is_file():
        return 0
    if shape := _parquet_shape(path):
        return _BYTES_FOR_A_CELL * shape.num_rows * shape.num_columns
    return path.stat().st_size * (_PACKED_GROWTH if path.suffix == ".gz" else _TEXT_GROWTH)


@dataclass(frozen=True)
class Piece:
    """A text file, or some row groups of a Parquet file. It can be sent to another machine."""

    path: Path
    keys: dict[str, Any]
    status: os.stat_result
    dialect: Dialect
    batch_bytes: int
    groups: Sequence[int] | None = None
    first_row: int = 0
    names: Sequence[str] = ()
    """The columns that it must have, once they are known."""

    def require_unchanged(self) -> None:
        with naming(self.path):
            now, then = self.path.stat(), self.status
            if (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns):
                raise OddsmithError(f"{self.path} changed while it was being read. Run again.")

    def tables(self, wanted: Sequence[str] | None = None) -> Iterator[Table]:
        """At least one, with at least the `wanted` columns. Rows count from the file's first."""
        self.require_unchanged()
        row = self.first_row
        with naming(self.path):
            for table in self._blocks() if self.groups is None else self._row_groups(wanted):
                yield _partitioned(table, self.keys).starting_at(row)
                row += table.rows
        self.require_unchanged()

    def _row_groups(self, wanted: Sequence[str] | None) -> Iterator[Table]:
        file = reading.parquet(self.path, self.path)
        empty = from_arrow(file.schema_arrow.empty_table(), self.dialect, typed=True)
        _require_same_columns([*empty.names, *self.keys], self.names, self.path)
        keys = set(map(name_key, empty.names if wanted is None else wanted))
        columns = [name for name in empty.names if name_key(name) in keys] or empty.names[:1]
        size = max(self.batch_bytes // (8 * max(len(columns), 1)), 256)
        if not self.groups:
            yield empty
        for batch in file.iter_batches(size, list(self.groups or ()), columns, use_threads=False):
            yield from_arrow(pa.Table.from_batches([batch]), self.dialect, typed=True)

    def _blocks(self) -> Iterator[Table]:
        with reading.reading_as("CSV", self.path), reading.unpacked(self.path) as file:
            # Lines can be cut at a byte only in an encoding such as UTF-8 or Windows-1252.
            encoding = self.dialect.encoding or identify_sig_or_bom(file.peek(4))[0] or "utf_8"
            text = pa.transcoding_input_stream(pa.PythonFile(file, "r"), encoding, "utf_8")
            blocks = delimited.blocks_of(BufferedReader(text), self.batch_bytes)
            texts = (reading.as_utf8(block, self.path, None) for block in blocks)
            for table in delimited.read_blocks(texts, self.path, self.dialect):
                _require_same_columns([*table.names, *self.keys], self.names, self.path)
                yield table


def pieces_of(files: Files, dialect: Dialect, batch_bytes: int) -> list[Piece]:
    pieces = []
    for path, keys in files:
        if not can_stream(path, dialect):
            remedy = "Convert it to CSV or Parquet, or allow more memory (--memory)."
            raise OddsmithError(f"{path} cannot be streamed. {remedy}")
        whole = Piece(path.absolute(), keys, path.stat(), dialect, batch_bytes)
        if shape := _parquet_shape(path):
            groups = range(shape.num_row_groups if shape.num_rows else 0)
            starts = [0, *accumulate(shape.row_group(group).num_rows for group in groups)]
            step = _ROWS_IN_A_PIECE * len(groups) // (shape.num_rows + 1) + 1
            for at in groups[::step] or [0]:
                pieces.append(replace(whole, groups=groups[at : at + step], first_row=starts[at]))
        else:
            pieces.append(whole)
    names = next(pieces[0].tables()).names
    return [replace(piece, names=names) for piece in pieces]
