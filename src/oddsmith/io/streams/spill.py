"""Storing parts between passes, as plain arrays on disk or in a worker's memory."""

import io
import mmap
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import Labels
from oddsmith.io.columns.text import TextColumn
from oddsmith.io.table import Table
from oddsmith.util.caching import cached_property

_ALIGNMENT = 64

Put = Callable[[list[Any]], Callable[[], list[Any]]]
"""Stores arrays of bytes, and returns a function that gets them back."""


def packed(part: Any, put: Put) -> Callable[[], Any]:
    """Store a part, and return a function that makes it again.

    Each column of a table is stored apart, and is fetched only if it is asked for.
    """
    file, buffers = io.BytesIO(), list[Any]()
    packer = _Packer(file, 5, buffer_callback=buffers.append)
    packer.put, packer.aside = put, []
    packer.dump(part)
    contents = [file.getvalue(), *(buffer.raw() for buffer in buffers)]
    arrays = [np.frombuffer(each, np.uint8) for each in contents]
    return partial(_unpacked, put(arrays), packer.aside)


def _unpacked(get: Callable[[], list[Any]], aside: Sequence[Callable[[], Any]]) -> Any:
    content, *buffers = get()
    unpacker: Any = _Unpacker(io.BytesIO(content), buffers=buffers)
    unpacker.aside = aside
    return unpacker.load()


class _Packer(pickle.Pickler):
    """Pickles a part. Tables and shared levels are set aside, as functions that make them again."""

    put: Put
    aside: list[Callable[[], Any]]

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Table):
            matrix = value.matrix if isinstance(value.matrix, np.ndarray) else None
            places = range(0 if matrix is None else matrix.shape[1], len(value.names))
            columns = {place: self._column(value, place) for place in places}
            arrays = packed((value.positions, matrix), self.put)
            self.aside.append(partial(_table, value.names, value.rows, value.part, columns, arrays))
        elif isinstance(value, Labels) and value.whole is not None:  # Its levels are shared.
            self.aside.append(partial(_labels, value.whole, packed(value.codes, self.put)))
        else:
            return None
        return len(self.aside) - 1

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, pa.ChunkedArray) and value.chunks:
            # A slice would take with it all that it was cut from.
            return pa.chunked_array, ([pa.concat_arrays(value.chunks)],)
        if isinstance(value, Column):
            # A column is stored without the results that it has cached.
            values = value.values
            values = np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values
            bare = replace(value, values=values)
            if isinstance(value, TextColumn):
                # Except that numerals need be parsed, and labels hashed, only once.
                vars(bare)["plain"] = value.plain
                if value.plain is None and 2 * len(value.as_written.dictionary) < len(values):
                    vars(bare)["as_written"] = value.as_written
            return bare.__reduce_ex__(5)
        return NotImplemented

    def _column(self, table: Table, place: int) -> Callable[[], Column]:
        try:
            return packed(table.convert(place), self.put)
        except OddsmithError as error:
            # The error matters only if the column is used, so it waits until then.
            return partial(_refuse, str(error))


class _Unpacker(pickle.Unpickler):
    aside: Sequence[Callable[[], Any]]

    def persistent_load(self, place: int) -> Any:
        return self.aside[place]()


def _table(names: Sequence[str], rows: int, part: Any, columns: Any, arrays: Any) -> Table:
    positions, matrix = arrays()

    def convert(place: int) -> Column:
        if place in columns:
            return columns[place]()
        return NumberColumn(names[place], None, matrix[:, place])

    return Table(names, rows, convert, matrix=matrix, part=part, positions=positions)


def _labels(whole: Labels, codes: Callable[[], Any]) -> Labels:
    return whole.part(codes())


def _refuse(message: str) -> NoReturn:
    raise OddsmithError(message)


class NoRoom(Exception):
    """The temporary folder cannot hold any more."""

    pass


class Spill:
    """A temporary file. It has no name, so the system removes it however the process ends."""

    def __init__(self) -> None:
        self._lock, self._end = threading.Lock(), 0
        try:
            self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        except OSError:
            self._room = 0

    def put(self, arrays: list[Any]) -> Callable[[], list[Any]]:
        gaps = [-len(each) % _ALIGNMENT for each in arrays]
        spans = []
        with self._lock:
            for each, gap in zip(arrays, gaps, strict=True):
                spans.append((self._end, len(each)))
                self._end += len(each) + gap
            if self._end > self._room:
                raise NoRoom
            try:
                self._file.writelines(chain(*zip(arrays, map(bytes, gaps), strict=True)))
                self._file.flush()
            except OSError:
                self._room = 0
                raise NoRoom from None
        return lambda: [self._view(*span) for span in spans]

    @cached_property
    def _map(self) -> mmap.mmap:
        """Mapped on first use, which is safe as nothing is fetched until all has been stored."""
        return mmap.mmap(self._file.fileno(), 0)

    def _view(self, start: int, size: int) -> Any:
        """Nothing is copied, and the pages that are not looked at are never read."""
        view = np.frombuffer(self._map, np.uint8, size, start)
        if size and hasattr(mmap, "MADV_DONTNEED"):
            # Release the pages with the view, or the whole file would count as resident memory.
            first = start - start % mmap.PAGESIZE
            length = start + size - first
            weakref.finalize(view, self._map.madvise, mmap.MADV_DONTNEED, first, length)
        return view
