"""Deciding whether data must be met a part at a time, and opening them as parts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.design.arrays import is_dask
from oddsmith.engine.workers import available_threads
from oddsmith.errors import OddsmithError
from oddsmith.files import remember_inputs
from oddsmith.memory import available_bytes, parse_size
from oddsmith.streaming.parts import LocalFiles, Parts
from oddsmith.tables.columns import Column, NumberColumn
from oddsmith.tables.dialect import PLAIN, Dialect
from oddsmith.tables.pieces import Piece, bytes_in_memory, can_stream, files_of, pieces_of
from oddsmith.tables.table import Table, as_table, table_of_columns

_ALWAYS_FITS = 2**26
# A batch is held several times over while it is parsed and encoded. Larger ones gain nothing.
_SMALLEST_BATCH, _LARGEST_BATCH, _COPIES = 2**14, 2**24, 24
# In cells. So many rows place a median within about a two-hundredth of a standard deviation.
_SMALLEST_SAMPLE, _LARGEST_SAMPLE, _ENOUGH_ROWS = 2**20, 2**23, 2**16


@dataclass(frozen=True)
class Source:
    """Files that are too large for the memory allowed, or anything that Dask is to work on."""

    data: Any
    dialect: Dialect
    budget: float
    scheduler: str | None = None
    threads: int | None = None

    @classmethod
    def of(
        cls,
        data: Any,
        dialect: Dialect = PLAIN,
        memory: Any = None,
        scheduler: str | None = None,
        threads: int | None = None,
    ) -> "Source | None":
        """`None` for data that can simply be read into memory."""
        if isinstance(data, Source):
            return data
        budget, files = None if memory is None else parse_size(memory), files_of(data)
        if scheduler and not (files or is_dask(data)):
            raise OddsmithError(
                "A scheduler needs files that its workers can read, or a Dask collection."
            )
        if not (scheduler or is_dask(data)):
            needed = sum(bytes_in_memory(path) for path, _ in files)
            if needed <= (budget or _ALWAYS_FITS) or needed <= (budget or available_bytes() / 2):
                return None
            if budget is None and not all(can_stream(path, dialect) for path, _ in files):
                return None
        remember_inputs(path for path, _ in files or ())
        return cls(files or data, dialect, budget or available_bytes() / 2, scheduler, threads)

    @property
    def place(self) -> str:
        return "with Dask" if self.uses_dask else LocalFiles.place

    @property
    def uses_dask(self) -> bool:
        return bool(self.scheduler) or is_dask(self.data)

    def frame(self) -> Any:
        """The Dask collection, which must have named columns."""
        if not hasattr(self.data, "columns"):
            raise OddsmithError(
                "A Dask array has no named columns. Give it to an estimator, or make it a frame."
            )
        return self.data

    @property
    def names(self) -> Sequence[str]:
        """Of the columns of files."""
        return pieces_of(self.data[:1], self.dialect, _SMALLEST_BATCH)[0].names

    def sample_rows(self, width: int) -> int:
        cells = min(max(self.budget / 200, _SMALLEST_SAMPLE), _LARGEST_SAMPLE)
        return min(max(int(cells / max(width, 8)), 2000), _ENOUGH_ROWS)

    def pieces(self) -> list[Piece]:
        return pieces_of(self.data, self.dialect, self._batch_bytes)

    def parts(self, closing: ExitStack) -> Parts:
        if not self.uses_dask:
            return LocalFiles(self.pieces(), self._threads, closing)
        from oddsmith.streaming.cluster import OnCluster

        if not is_dask(self.data):
            return OnCluster(self.pieces(), Piece.tables, self.scheduler, closing)
        dialect = self.dialect

        def tables_of(frame: Any, wanted: Any) -> Iterator[Table]:
            yield as_table(frame, dialect)

        return OnCluster(self.frame().to_delayed(), tables_of, self.scheduler, closing)

    @property
    def _batch_bytes(self) -> int:
        """Two always fit. The size does not depend on the threads, so nor does the fit."""
        return int(min(max(self.budget / _COPIES / 2, _SMALLEST_BATCH), _LARGEST_BATCH))

    @property
    def _threads(self) -> int:
        room = max(int(self.budget / _COPIES / self._batch_bytes), 2)
        return min(self.threads or available_threads(), room)


def array_parts(
    X: Any,
    beside: Mapping[str, Any],
    names: list[str],
    table_of: Callable[[Any], Table],
    closing: ExitStack,
) -> Parts:
    """From a Dask frame or array, and a vector of the same rows for each name in `beside`."""
    import dask

    from oddsmith.streaming.cluster import OnCluster

    blocks, vectors = (
        row_blocks(X),
        [split_like(name, values, X) for name, values in beside.items()],
    )
    titles = list(beside)

    def tables_of(part: Any, wanted: Any) -> Iterator[Table]:
        block, *values = part
        table = table_of(block).renamed(names)
        columns: list[Column] = [table.column(name) for name in names]
        for title, each in zip(titles, values, strict=True):
            if len(each) != table.rows:
                raise OddsmithError(
                    f"X and {title} are partitioned differently. Give them the same partitions."
                )
            columns.append(_vector(title, np.asarray(each)))
        is_dense = isinstance(table.matrix, np.ndarray)
        yield replace(
            table_of_columns(columns, table.rows), matrix=table.matrix if is_dense else None
        )

    parts = [dask.delayed(tuple)(list(part)) for part in zip(blocks, *vectors, strict=True)]
    return OnCluster(parts, tables_of, None, closing)


def _vector(name: str, values: Any) -> Column:
    if values.dtype.kind in "biuf":
        return NumberColumn(name, None, values, values.dtype.kind == "b")
    return as_table({name: values}).column(name)


def row_blocks(values: Any) -> list[Any]:
    """Each is delayed, and has every column."""
    if hasattr(values, "chunks"):
        return list((values.rechunk({1: -1}) if values.ndim > 1 else values).to_delayed().ravel())
    return list(values.to_delayed())


def split_like(name: str, values: Any, X: Any) -> list[Any]:
    import dask.array

    if not is_dask(values):
        values = dask.array.from_array(np.asarray(values))
    if hasattr(values, "chunks") and not np.isnan(values.shape[0]):
        lengths = X.map_partitions(len).compute() if hasattr(X, "columns") else X.chunks[0]
        if not np.isnan(sum(lengths)):
            if values.shape != (sum(lengths),):
                raise OddsmithError(
                    f"X has {sum(lengths):,} rows, but {name} has shape {values.shape}. Give "
                    f"one value of {name} for each row."
                )
            values = values.rechunk((tuple(lengths),))
    if len(blocks := row_blocks(values)) != (
        X.npartitions if hasattr(X, "columns") else X.numblocks[0]
    ):
        raise OddsmithError(
            f"X and {name} are partitioned differently. Give them the same partitions."
        )
    return blocks
