"""Opening what a user gives as `Data`: in memory if it fits, and otherwise in parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from operator import ior
from typing import TYPE_CHECKING, Any

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.reading import MAY_NAME_FILES, as_table
from oddsmith.io.table import Table, name_key
from oddsmith.linalg.arrays import is_dask
from oddsmith.util.caching import cached_property
from oddsmith.util.files import remember_inputs
from oddsmith.util.memory import available_bytes, parse_size
from oddsmith.util.threads import available_threads

if TYPE_CHECKING:
    from oddsmith.io.streams.files import Batches, StreamedFile

_ALWAYS_FITS = 2**26
# A batch is held several times over while it is parsed and encoded. Larger ones gain nothing.
_SMALLEST_BATCH, _LARGEST_BATCH, _COPIES = 2**14, 2**24, 24


@dataclass(frozen=True)
class DataSource:
    """What a user gave as data, with the memory, threads and cluster that may be used on it.

    Arrow and Dask are imported only for data that need them.
    """

    data: Any
    dialect: Dialect = DEFAULT_DIALECT
    memory: float | None = None
    scheduler: str | None = None
    threads: int | None = None
    progress: bool | None = None

    @classmethod
    def of(
        cls, data: Any, dialect: Dialect = DEFAULT_DIALECT, memory: Any = None, **more: Any
    ) -> "DataSource":
        if isinstance(data, DataSource):
            return data
        return cls(data, dialect, None if memory is None else parse_size(memory), **more)

    @cached_property
    def is_small(self) -> bool:
        """Whether all its columns can simply be read into memory."""
        if self.scheduler and not (self._files or is_dask(self.data)):
            raise OddsmithError(
                "A scheduler needs files that its workers can read, or a Dask collection."
            )
        return not (self.scheduler or is_dask(self.data)) and self._fits(None)

    @cached_property
    def header(self) -> Table:
        """A table with the names of the columns. If the data are small, it has all the rows too."""
        if self.is_small:
            return as_table(self.data, self.dialect)
        if self._files:
            return self._batches.header
        if not hasattr(self.data, "columns"):
            raise OddsmithError(
                "A Dask array has no named columns. Give it to an estimator, or make it a frame."
            )
        return as_table(self.data._meta, self.dialect)

    def tables(self, used: Iterable[str] | None = None) -> Data[Table]:
        """The rows, with at least those of the `used` columns that the data have."""
        header = self.header
        if self.is_small:
            return InMemory(header)
        keys = None if used is None else frozenset(map(name_key, used))
        if not self._files:
            return self._partitions(keys)
        if not self.scheduler and self._fits(keys):
            from oddsmith.io.folders import read_files

            by_path = {file.path: file for file in self._files}
            files = [(file.path, file.partition_values) for file in self._files]
            return InMemory(
                read_files(files, self.dialect, lambda path, _: by_path[path].read(keys))
            )
        # Two batches always fit. Their size does not depend on the number of threads, so that the
        # fit does not either.
        size = int(min(max(self._budget / _COPIES / 2, _SMALLEST_BATCH), _LARGEST_BATCH))
        pieces = self._batches.pieces(self._files, keys, size, splits=bool(self.scheduler))
        threads = min(self._threads, max(int(self._budget / _COPIES / size), 2))
        if self.scheduler:
            from oddsmith.io.streams.cluster import OnCluster

            return OnCluster.of_pieces(pieces, self.scheduler, threads)
        from oddsmith.io.streams.parts import Parts

        return Parts(pieces, threads, self.progress, all(file.parquet for file in self._files))

    def _partitions(self, keys: frozenset[str] | None) -> Data[Table]:
        from oddsmith.io.streams.cluster import OnCluster, paired_blocks

        frame = self.data
        if keys is not None and len(set(frame.columns)) == len(frame.columns):
            frame = frame[[name for name in frame.columns if name_key(str(name)) in keys]]
        blocks = OnCluster.of_blocks(paired_blocks(frame, {}), self.scheduler, self._threads)
        return blocks.map(partial(_partition, self.dialect))

    def _fits(self, keys: frozenset[str] | None) -> bool:
        """Whether these columns are to be read into memory whole.

        Only Parquet lets some columns be read without the others. Files that cannot be streamed are
        read whole, unless the user set a limit.
        """
        keys = keys if keys is None or all(file.parquet for file in self._files) else None
        needed = sum(file.bytes_in_memory(keys) for file in self._files)
        if needed <= (self.memory or _ALWAYS_FITS) or needed <= self._budget:
            return True
        return self.memory is None and not all(file.can_stream() for file in self._files)

    @cached_property
    def _files(self) -> Sequence["StreamedFile"]:
        """The files to stream. It is empty unless all of them can be measured and read twice."""
        if not isinstance(self.data, MAY_NAME_FILES):
            return ()
        from oddsmith.io.folders import files_of
        from oddsmith.io.formats.mail.mailboxes import are_mail
        from oddsmith.io.streams.files import StreamedFile

        files = files_of(self.data)
        if not all(path.is_file() for path, _ in files) or are_mail([path for path, _ in files]):
            return ()
        remember_inputs(path for path, _ in files)
        return [
            StreamedFile(path.absolute(), keys, path.stat(), self.dialect) for path, keys in files
        ]

    @cached_property
    def _batches(self) -> "Batches":
        from oddsmith.io.streams.files import Batches

        return Batches.of(self._files)

    @cached_property
    def _budget(self) -> float:
        return self.memory or available_bytes() / 2

    @property
    def _threads(self) -> int:
        return self.threads or available_threads()


def _partition(dialect: Dialect, block: tuple[Any, ...]) -> Table:
    name, number, frame = block
    return as_table(frame, dialect).as_part(name, number, 0)


def tables_of(
    data: Any,
    dialect: Dialect = DEFAULT_DIALECT,
    memory: Any = None,
    used: Iterable[str] | None = None,
) -> Data[Table]:
    """From anything that a user may give, or from `Data` as it is."""
    return data if isinstance(data, Data) else DataSource.of(data, dialect, memory).tables(used)


def numbered(tables: Data[Table], lengths: Sequence[int] | None = None) -> Data[Table]:
    """The parts made ready for many passes, with each row's position, and with none empty.

    It takes a pass to measure the parts, unless each piece is one part and their `lengths` are
    given.
    """
    if isinstance(tables, InMemory):
        return tables
    tables = tables.map(lambda table: table if table.rows else None)
    if tables.is_numbered:
        return tables

    def key(table: Table) -> tuple[int, int]:
        assert table.part is not None
        return table.part.piece, table.part.row

    tables = tables.kept()
    sizes = {(piece, 0): rows for piece, rows in enumerate(lengths or ())}
    sizes = sizes or tables.reduce(lambda table: {key(table): table.rows}, ior)
    *starts, total = accumulate(sizes.values(), initial=0)
    by_key = dict(zip(sizes, starts, strict=True))
    found: Any = tables.map(lambda table: table.numbered(by_key[key(table)], total))
    return replace(found, is_numbered=True)
