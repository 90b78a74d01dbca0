"""`Data` whose parts Dask holds. Rows stay on its workers, and a lost part is computed again."""

import copy
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.io.streams.parts import Merge, Other, Part, Parts, Piece, merged, required
from oddsmith.io.streams.spill import NoRoom, Spill
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import is_dask
from oddsmith.util.threads import computing

try:
    import dask
    import dask.array
    import dask.bag
    from distributed import Client, KilledWorker, default_client
except ImportError:
    raise OddsmithError(
        "Dask is not installed. Add the extra: pip install '.[dask]' in the clone."
    ) from None

# Summaries merge this many at a time, so that no worker receives them all.
_FAN_IN = 16


class ClusterConnection:
    """A client of the scheduler at an address, which stays open while any data refer to it.

    Without an address, it is the current Dask client if there is one.
    """

    def __init__(self, address: str | None = None) -> None:
        try:
            self.client = Client(address, set_as_default=False) if address else default_client()
        except (OSError, ValueError) as error:
            if address:
                raise OddsmithError(
                    f"Cannot reach the scheduler at {address} ({error}). Check it."
                ) from None
            self.client = None
        if address:
            weakref.finalize(self, self.client.close)


@dataclass(frozen=True, eq=False)
class _Task:
    """A function for Dask to run, under this package's limits on threads."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        with computing():
            return self.function(*arguments)

    def __dask_tokenize__(self) -> str:
        """Dask would otherwise hash all that the function refers to."""
        return uuid.uuid4().hex


@dataclass(frozen=True)
class OnCluster(Data[Part]):
    pieces: Any
    """A Dask bag with a `Piece` in each partition."""
    connection: ClusterConnection
    threads: int
    steps: tuple[Callable[[Any], Any], ...] = ()
    """The functions that `map` has been given, which each pass applies."""
    is_numbered: bool = False

    @classmethod
    def of_pieces(
        cls, pieces: Sequence[Piece], address: str | None, threads: int
    ) -> "OnCluster[Table]":
        made = [_delayed(partial(list, [piece])) for piece in pieces]
        return OnCluster(dask.bag.from_delayed(made), ClusterConnection(address), threads)

    @classmethod
    def of_blocks(
        cls, blocks: Sequence[Sequence[Any]], address: str | None, threads: int
    ) -> "OnCluster[tuple[Any, ...]]":
        """From `paired_blocks`. Each part is a tuple: a name, a number, and then its blocks."""

        def piece(number: int, *own: Any) -> list[Piece]:
            name = f"partition {number}"
            return [Piece(name, partial(list, [(name, number, *own)]))]

        made = [_delayed(piece, number, *own) for number, own in enumerate(blocks)]
        return OnCluster(dask.bag.from_delayed(made), ClusterConnection(address), threads)

    def map(self, function: Callable[[Part], Other | None]) -> "OnCluster[Other]":
        steps = (*self.steps, function)
        return OnCluster(self.pieces, self.connection, self.threads, steps, self.is_numbered)

    def reduce(self, of: Callable[[Part], Other], merge: Merge) -> Other:
        steps = (*self.steps, of)

        def of_pieces(pieces: Iterable[Piece]) -> Any:
            return merged(merge, (each for piece in pieces for each in piece.then(*steps).parts()))

        def of_summaries(summaries: Iterable[Any]) -> Any:
            # Some summaries merge in place, and Dask may need a task's result again.
            present = [each for each in summaries if each is not None]
            return merged(merge, [*copy.deepcopy(present[:1]), *present[1:]])

        tree = self.pieces.reduction(_Task(of_pieces), _Task(of_summaries), _FAN_IN)
        scheduler = self.connection.client or dask.config.get("scheduler", None) or "threads"
        try:
            return required(tree.compute(scheduler=scheduler, optimize_graph=False))
        except KilledWorker as error:
            raise OddsmithError(
                f"Workers keep dying on one part ({error}). Give them more memory, or make the "
                "parts smaller."
            ) from None

    def kept(self) -> Data[Part]:
        """Stored by the workers or, if there are none, on this machine's disk.

        Either way the parts are computed only once, as a shuffle may give its rows in another order
        each time.
        """
        steps, client = self.steps, self.connection.client
        spill = None if client else Spill()

        def kept(pieces: Iterable[Piece]) -> list[Piece]:
            stored = []
            for piece in pieces:
                changed = piece.then(*steps)
                stored += changed.kept(spill.put) if spill else _held(changed)
            return stored

        pieces = self.pieces.map_partitions(_Task(kept))
        if client:
            return replace(self, pieces=client.persist(pieces, optimize_graph=False), steps=())
        try:
            return Parts(pieces.compute(scheduler="threads", optimize_graph=False), self.threads)
        except NoRoom:
            raise OddsmithError(
                f"The rows need more than half of the room in {tempfile.gettempdir()}. Set TMPDIR "
                "to a larger folder, or start a Dask client."
            ) from None


def _held(piece: Piece) -> list[Piece]:
    """The piece's parts as arrays in a worker's memory, with their size for Dask to see."""
    sizes: list[int] = []

    def put(arrays: list[Any]) -> Callable[[], list[Any]]:
        sizes.extend(map(len, arrays))
        return partial(list, arrays)

    kept = piece.kept(put)
    return [replace(each, size=sum(sizes) // len(kept)) for each in kept]


def _delayed(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(_Task(function), name="oddsmith", pure=False, traverse=False)(*arguments)


def paired_blocks(X: Any, beside: dict[str, Any]) -> list[tuple[Any, ...]]:
    """For each block of rows of X, that block and the same rows of each vector, all delayed.

    The graphs are not optimised. Optimised apart, X and y of one frame would each get a merge of
    its own, with its own order of rows, or be read in different partitions.
    """
    vectors = {
        name: _split_like(X, name, each) for name, each in beside.items() if each is not None
    }
    rows = _blocks(X, optimized=not beside)
    blocks = {name: _blocks(each, optimized=False) for name, each in vectors.items()}
    for name, own in blocks.items():
        if len(own) != len(rows):
            raise OddsmithError(
                f"X and {name} are partitioned differently. Give them the same partitions."
            )
    return list(zip(rows, *(blocks.get(name, [None] * len(rows)) for name in beside), strict=True))


def _blocks(values: Any, optimized: bool) -> list[Any]:
    if not hasattr(values, "chunks"):
        return list(values.to_delayed(optimize_graph=optimized))
    whole_rows = values.rechunk({1: -1}) if values.ndim > 1 else values
    return list(whole_rows.to_delayed(optimize_graph=optimized).ravel())


def _split_like(X: Any, name: str, values: Any) -> Any:
    """A vector as a Dask collection with the same blocks of rows as X, where those are known."""
    values = values if is_dask(values) else dask.array.from_array(np.asarray(values))
    if not hasattr(values, "chunks") or np.isnan(values.shape[0]):
        return values
    if hasattr(X, "chunks"):
        lengths = X.chunks[0]
    else:
        lengths = dask.compute(*map(dask.delayed(len), _blocks(X, optimized=False)))
    if np.isnan(sum(lengths)):
        return values
    if values.shape != (sum(lengths),):
        raise OddsmithError(
            f"X has {sum(lengths):,} rows, but {name} has shape {values.shape}. Give one value of "
            f"{name} for each row."
        )
    return values.rechunk((tuple(lengths),))
