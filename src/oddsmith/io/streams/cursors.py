"""Batches of a file whose columns are read only if they are asked for."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class Cells:
    """As much of an Arrow table as a `Table` needs."""

    column_names: Sequence[str]
    rows: int
    read: Callable[[int], Any]
    schema: Any
    """For its metadata."""

    def __len__(self) -> int:
        return self.rows

    def column(self, key: int | str) -> Any:
        return self.read(key if isinstance(key, int) else self.column_names.index(key))


class Cursors:
    """Reads each column of some row groups of Parquet at its own pace."""

    def __init__(self, file: Any, groups: Sequence[int], rows: int) -> None:
        self._file, self._groups, self._rows = file, list(groups), rows
        self._lock = threading.Lock()
        self._open: dict[str, tuple[Iterator[Any], int, list[Any]]] = {}
        """By column: the batches to come, and the first row and the chunks of what is at hand."""

    def read(self, name: str, start: int, rows: int) -> Any:
        """Going back means starting again. Arrow may end a batch early, as at a new dictionary."""
        with self._lock:
            if name not in self._open or start < self._open[name][1]:
                batches = self._file.iter_batches(self._rows, self._groups, [name], False)
                self._open[name] = batches, 0, []
            batches, first, chunks = self._open.pop(name)
            while (end := first + sum(map(len, chunks))) < start + rows:
                if end <= start:
                    first, chunks = end, []
                batch = next(batches)
                chunks.append(batch.column(batch.schema.names.index(name)))
            self._open[name] = batches, first, chunks
            return pa.chunked_array(chunks).slice(start - first, rows)
