"""Who holds the parts of a table, and adds up what is found in them."""

import pickle
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol, TypeVar

from oddsmith.engine.workers import in_order
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import Column, NumberColumn
from oddsmith.tables.pieces import Piece, naming
from oddsmith.tables.table import Table, table_of_columns

Result = TypeVar("Result")
Add = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Parsed:
    """A table as plain arrays, which can be kept on disk or by a worker."""

    columns: list[Column]
    rows: int
    names: Sequence[str] = ()
    matrix: Any = None
    """Of the columns with those `names`, which come before the others."""

    def table(self) -> Table:
        numbers = [
            NumberColumn(name, None, self.matrix[:, at]) for at, name in enumerate(self.names)
        ]
        return replace(table_of_columns(numbers + self.columns, self.rows), matrix=self.matrix)


class Parts(Protocol):
    """A fit looks at the first table, surveys them all once, and then makes its passes."""

    place: str
    count: int

    def on_first(self, function: Callable[[Table], Result]) -> Result: ...

    def survey(
        self,
        wanted: Sequence[str],
        parse: Callable[[Table], Parsed],
        look: Callable[[Parsed, str, Any], Any],
        add: Add,
        advance: Callable[[None], None],
    ) -> None:
        """Add up what `look` finds in each parsed table, given its source and a seed of its own."""

    def on_survey(self, function: Callable[[Any], Result]) -> Result: ...

    def prepare(self, encode: Callable[[Parsed], Any]) -> None:
        """Say how a parsed table becomes what the passes work on."""

    def total(self, function: Callable[[Any], Any], add: Add) -> Any:
        """One pass. A result of `None` is left out."""


def added(add: Add, results: Any) -> Any:
    present = (each for each in results if each is not None)
    first = next(present, None)
    return first if first is None else reduce(add, present, first)


class LocalFiles:
    """Parquet is read again in each pass. Text is parsed once, and kept in a temporary file.

    That file has no name, so the system removes it however the process ends.
    """

    place = "on a stream"

    def __init__(self, pieces: Sequence[Piece], threads: int, closing: ExitStack) -> None:
        self._pieces, self._threads, self._closing = pieces, threads, closing
        self.count = len(pieces)
        self._spilt: dict[int, list[tuple[int, int] | None]] = {}
        self._spill: Any = None
        self._lock = threading.Lock()

    def on_first(self, function: Callable[[Table], Result]) -> Result:
        tables = (table for piece in self._pieces for table in piece.tables() if table.rows)
        if (first := next(tables, None)) is None:
            raise OddsmithError("The data have no rows. Check the files, and any filter on them.")
        return function(first)

    def survey(
        self,
        wanted: Sequence[str],
        parse: Callable[[Table], Parsed],
        look: Callable[[Parsed, str, Any], Any],
        add: Add,
        advance: Callable[[None], None],
    ) -> None:
        self._wanted, self._parse, self._surveyed = wanted, parse, None

        def of_piece(number: int) -> None:
            piece = self._pieces[number]
            with naming(piece.path):
                for count, table in enumerate(map(parse, piece.tables(wanted))):
                    found = look(table, str(piece.path), (number, count))
                    # Surveys add up to the same in any order, so none has to wait in memory.
                    with self._lock:
                        self._surveyed = added(add, [self._surveyed, found])
                        advance(None)
                        if piece.groups is None:
                            self._spilt.setdefault(number, []).append(self._keep(table))

        list(in_order(of_piece, range(len(self._pieces)), self._threads))

    def on_survey(self, function: Callable[[Any], Result]) -> Result:
        return function(self._surveyed)

    def prepare(self, encode: Callable[[Parsed], Any]) -> None:
        self._encode = encode

    def total(self, function: Callable[[Any], Any], add: Add) -> Any:
        tasks = [
            (number, span)
            for number in range(len(self._pieces))
            for span in self._spilt.get(number, [None])
        ]

        def of_task(task: tuple[int, Any]) -> Any:
            with naming(self._pieces[task[0]].path):
                return added(add, (function(self._encode(table)) for table in self._tables(*task)))

        return added(add, in_order(of_task, tasks, self._threads))

    def _keep(self, table: Parsed) -> tuple[int, int]:
        content = pickle.dumps(
            replace(table, columns=list(map(replace, table.columns)))
        )  # No caches.
        try:
            self._spill = self._spill or self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            start = self._spill.seek(0, 2)
            self._spill.write(content)
        except OSError as error:
            raise OddsmithError(
                f"Cannot keep the parsed rows in {tempfile.gettempdir()}: {error.strerror}. Set "
                "TMPDIR to a folder with room for 8 bytes a cell."
            ) from None
        return start, len(content)

    def _tables(self, number: int, span: tuple[int, int] | None) -> Iterator[Parsed]:
        piece = self._pieces[number]
        if span is None:
            yield from map(self._parse, piece.tables(self._wanted))
            return
        piece.require_unchanged()
        with self._lock:
            self._spill.seek(span[0])
            content = self._spill.read(span[1])
        yield pickle.loads(content)
