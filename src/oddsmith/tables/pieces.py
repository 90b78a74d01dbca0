"""Files that are too many or too large to read at once, as pieces that each yield small tables."""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.tables import blocks, delimited, reading
from oddsmith.tables.dialect import Dialect
from oddsmith.tables.frames import from_arrow
from oddsmith.tables.table import Table, name_key
from oddsmith.wording import listing

# How many times its size on disk a file takes in memory while it is fitted.
_TEXT_GROWTH, _PACKED_GROWTH, _BYTES_FOR_A_CELL = 4, 20, 24
_ROWS_IN_A_PIECE = 2**20


def paths_of(data: Any) -> list[Path] | None:
    """The files that a path, a pattern, a folder or a list of them names.

    `None` for anything else.
    """
    given = data if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(each, str | os.PathLike) and each != "-" for each in given):
        return None
    paths = []
    for each in (Path(each).expanduser() for each in given):
        if each.is_dir():  # Spark and Dask leave markers such as _SUCCESS beside the parts.
            found = [path for path in each.iterdir() if path.is_file() and path.name[0] not in "._"]
        elif each.exists() or not glob.has_magic(str(each)):
            found = [each]
        else:
            found = list(map(Path, glob.glob(str(each), recursive=True)))  # noqa: PTH207
        if not found:
            raise OddsmithError(f"No file matches {each}. Check the path.")
        paths += sorted(found)
    return paths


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
        raise OddsmithError(
            f"{source} cannot be read ({error}). Check it, or export it again."
        ) from None


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _parquet(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    try:
        return ParquetFile(
            path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
        )
    except pa.ArrowInvalid as error:
        raise reading.unsound_parquet(path, error) from None


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"


def can_stream(path: Path, dialect: Dialect) -> bool:
    with naming(path):
        return _is_parquet(path) or blocks.is_delimited(path, dialect)


def bytes_in_memory(paths: Sequence[Path]) -> int:
    """About what a fit would need. Nothing, for what cannot be measured or read twice."""
    total = 0
    for path in filter(Path.is_file, paths):
        with naming(path):
            if path.stat().st_size and _is_parquet(path):
                metadata = _parquet(path).metadata
                total += _BYTES_FOR_A_CELL * metadata.num_rows * metadata.num_columns
            else:
                total += path.stat().st_size * (
                    _PACKED_GROWTH if path.suffix == ".gz" else _TEXT_GROWTH
                )
    return total


def require_same_columns(names: Sequence[str], expected: Sequence[str], source: object) -> None:
    if differing := set(map(name_key, names)) ^ set(map(name_key, expected)):
        shown = [name for name in (*names, *expected) if name_key(name) in differing]
        raise OddsmithError(
            f"{source} has other columns than the first file: {listing(shown)} in only one of "
            "them. Give every file the same columns."
        )


@dataclass(frozen=True)
class Piece:
    """A text file, or some row groups of a Parquet file. It can be sent to another machine."""

    path: Path
    stamp: tuple[int, int]
    dialect: Dialect
    batch_bytes: int
    groups: tuple[int, ...] | None = None
    first_row: int = 0
    names: Sequence[str] | None = None
    """The columns that it must have."""

    def require_unchanged(self) -> None:
        with naming(self.path):
            if _stamp(self.path) != self.stamp:
                raise OddsmithError(
                    f"{self.path} changed while it was being read. Run again when it is at rest."
                )

    def tables(self, wanted: Sequence[str] | None = None) -> Iterator[Table]:
        """At least one, with at least the `wanted` columns.

        Rows are numbered from the file's first.
        """
        self.require_unchanged()
        row = self.first_row
        with naming(self.path):
            for table in self._text() if self.groups is None else self._row_groups(wanted):
                yield table.starting_at(row)
                row += table.rows
        self.require_unchanged()

    def _row_groups(self, wanted: Sequence[str] | None) -> Iterator[Table]:
        file, keys = _parquet(self.path), None if wanted is None else set(map(name_key, wanted))
        empty = file.schema_arrow.empty_table()
        self._require_names(from_arrow(empty, self.dialect, typed=True))
        columns = [name for name in empty.column_names if keys is None or name_key(name) in keys]
        size = max(self.batch_bytes // (8 * max(len(columns), 1)), 256)
        if not self.groups:
            yield from_arrow(empty, self.dialect, typed=True)
        for batch in file.iter_batches(size, list(self.groups or ()), columns, use_threads=False):
            yield from_arrow(pa.Table.from_batches([batch]), self.dialect, typed=True)

    def _text(self) -> Iterator[Table]:
        texts = blocks.text_blocks(self.path, self.dialect, self.batch_bytes)
        for table in delimited.read_blocks(texts, self.path, self.dialect):
            self._require_names(table)
            yield table

    def _require_names(self, table: Table) -> None:
        if self.names is not None:
            require_same_columns(table.names, self.names, self.path)


def pieces_of(paths: Sequence[Path], dialect: Dialect, batch_bytes: int) -> list[Piece]:
    pieces = []
    for path in paths:
        with naming(path):
            if not can_stream(path, dialect):
                raise OddsmithError(
                    f"{path} is not CSV or Parquet, so it cannot be streamed. Convert it, or allow "
                    "more memory (--memory)."
                )
            whole = Piece(path.absolute(), _stamp(path), dialect, batch_bytes)
            if not _is_parquet(path):
                pieces.append(whole)
                continue
            metadata = _parquet(path).metadata
        groups: list[int] = []
        first = end = 0
        for group in range(metadata.num_row_groups):
            groups.append(group)
            end += metadata.row_group(group).num_rows
            if end - first >= _ROWS_IN_A_PIECE // 2 and group + 1 < metadata.num_row_groups:
                pieces.append(replace(whole, groups=tuple(groups), first_row=first))
                groups, first = [], end
        pieces.append(replace(whole, groups=tuple(groups), first_row=first))
    names = next(pieces[0].tables()).names
    return [replace(piece, names=names) for piece in pieces]


def joined(paths: Sequence[Path], dialect: Dialect) -> Table:
    """Several files as one table in memory."""
    tables: list[Table] = []
    for path in paths:
        tables.append(reading.opened(path, dialect))
        require_same_columns(tables[-1].names, tables[0].names, path)
        if not isinstance(tables[-1].source, pa.Table):
            raise OddsmithError(
                f"{path} is LIBSVM, which is read one file at a time. Join the files."
            )
    names, typed = tables[0].names, all(table.typed for table in tables)
    parts = [pa.table([table.original(name) for name in names], names=names) for table in tables]
    try:
        if not typed:
            parts = [
                part.cast(pa.schema([(name, pa.string()) for name in names])) for part in parts
            ]
        whole = pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException as error:
        odd = next(
            (
                path
                for path, part in zip(paths, parts, strict=True)
                if part.schema != parts[0].schema
            ),
            paths[0],
        )
        raise OddsmithError(
            f"{odd} has other types than the first file ({error}). Export them alike."
        ) from None
    return from_arrow(
        whole.replace_schema_metadata(tables[0].source.schema.metadata), dialect, typed
    )
