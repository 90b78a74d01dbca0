"""Parts that are put aside between passes, as plain arrays on disk or with a worker."""

import io
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column, Labels, NumberColumn
from oddsmith.tables.table import Table

Put = Callable[[list[Any]], Callable[[], list[Any]]]
"""Takes arrays of bytes, and returns a function that gets them back."""


def packed(part: Any, put: Put) -> Callable[[], Any]:
    """A function that makes the part again. A table's columns are fetched only if asked for."""
    file, buffers = io.BytesIO(), list[Any]()
    packer = _Packer(file, 5, buffer_callback=buffers.append)
    packer.put, packer.aside = put, []
    packer.dump(part)
    arrays = [
        np.frombuffer(each, np.uint8) for each in (file.getvalue(), *(b.raw() for b in buffers))
    ]
    return partial(_unpacked, put(arrays), packer.aside)


def _unpacked(get: Callable[[], list[Any]], aside: Sequence[Callable[[], Any]]) -> Any:
    content, *buffers = get()
    unpacker: Any = _Unpacker(io.BytesIO(content), buffers=buffers)
    unpacker.aside = aside
    return unpacker.load()


class _Packer(pickle.Pickler):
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
        if isinstance(value, Column):  # Without what it has worked out.
            values = value.values
            values = np.ascontiguousarray(values) if isinstance(values, np.ndarray) else values
            return replace(value, values=values).__reduce_ex__(5)
        return NotImplemented

    def _column(self, table: Table, place: int) -> Callable[[], Column]:
        try:
            return packed(table.convert(place), self.put)
        except OddsmithError as error:  # It is of no account unless the column is used.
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
        sizes = [len(each) for each in arrays]
        with self._lock:
            start, self._end = self._end, self._end + sum(sizes)
            if self._end > self._room:
                raise NoRoom
            try:
                self._file.seek(start)
                self._file.writelines(arrays)
                self._file.flush()
            except OSError:
                self._room = 0
                raise NoRoom from None
        return partial(self._get, start, sizes)

    def _get(self, start: int, sizes: list[int]) -> list[Any]:
        arrays: list[Any] = [np.empty(size, np.uint8) for size in sizes]
        with self._lock:
            self._file.seek(start)
            for each in arrays:
                self._file.readinto(each)
        return arrays
