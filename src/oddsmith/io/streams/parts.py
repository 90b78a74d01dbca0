"""`Data` whose parts this process reads one at a time, on several threads."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.io.streams.spill import NoRoom, Put, Spill, packed
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import in_order

Part = TypeVar("Part")
Other = TypeVar("Other")
Merge = Callable[[Any, Any], Any]

# So many pieces for each thread are begun at once, so that few results wait in memory.
_PIECES_AT_ONCE = 8


@dataclass(frozen=True)
class Piece:
    """What one thread or worker reads: a file or some of it, or a partition. It gives parts."""

    name: str
    read: Callable[[], Iterable[Any]]
    steps: tuple[Callable[[Any], Any], ...] = ()
    """The functions that are applied to each part as it is read."""
    size: int = 0

    def __sizeof__(self) -> int:
        """From this a Dask worker knows when to spill, and the scheduler not to move rows about."""
        return self.size

    def then(self, *steps: Callable[[Any], Any]) -> "Piece":
        return replace(self, steps=(*self.steps, *steps))

    def parts(self) -> Iterator[Any]:
        for part in self.read():
            with _naming(self.name):
                for step in self.steps:
                    part = step(part)
                    if part is None:
                        break
            if part is not None:
                yield part

    def kept(self, put: Put) -> list["Piece"]:
        """Store each of its parts, and give a piece that reads each one back."""
        return [Piece(self.name, each) for each in self.then(partial(_listed, put)).parts()]


def _listed(put: Put, part: Any) -> Callable[[], Any]:
    return packed([part], put)


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """Rows are numbered within their source, so an error must say which that is."""
    try:
        yield
    except OddsmithError as error:
        error.args = (f"In {source}: {error}",)
        raise


def merged(merge: Merge, summaries: Iterable[Any]) -> Any:
    """Merge summaries in order. `None` stands for no rows, among them and in the result."""
    present = (each for each in summaries if each is not None)
    first = next(present, None)
    return first if first is None else reduce(merge, present, first)


def required(summary: Other | None) -> Other:
    if summary is None:
        raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
    return summary


@dataclass(frozen=True)
class Parts(Data[Part]):
    pieces: Sequence[Piece]
    threads: int = 1
    progress: bool | None = None
    is_numbered: bool = False

    def __iter__(self) -> Iterator[Part]:
        return (part for piece in self.pieces for part in piece.parts())

    def map(self, function: Callable[[Part], Other | None]) -> "Parts[Other]":
        pieces = [piece.then(function) for piece in self.pieces]
        return Parts(pieces, self.threads, self.progress, self.is_numbered)

    def first(self, of: Callable[[Part], Other]) -> Other | None:
        return next(iter(self.map(of)), None)

    def reduce(self, of: Callable[[Part], Other], merge: Merge) -> Other:
        found = self._each(lambda piece: merged(merge, piece.then(of).parts()))
        return required(merged(merge, found))

    def kept(self) -> "Parts[Part]":
        """Stored on disk. A piece that finds no room there is computed again in each pass."""
        spill = Spill()
        with progress_bar("Reading", None, self.progress) as advance:

            def counted(part: Part) -> Part:
                advance(None)
                return part

            def kept(piece: Piece) -> list[Piece]:
                try:
                    return piece.then(counted).kept(spill.put)
                except NoRoom:
                    return [piece]

            return replace(self, pieces=[piece for own in self._each(kept) for piece in own])

    def _each(self, function: Callable[[Piece], Other]) -> Iterator[Other]:
        size = _PIECES_AT_ONCE * self.threads
        for start in range(0, len(self.pieces), size):
            yield from in_order(function, self.pieces[start : start + size], self.threads)
