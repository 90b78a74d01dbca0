"""Parts that Dask holds. Rows stay on its workers, and a lost part is made again."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from oddsmith.engine.sums import Sums
from oddsmith.engine.workers import computing
from oddsmith.errors import OddsmithError
from oddsmith.streaming.parts import Add, Parsed, Result, added
from oddsmith.tables.pieces import Piece, naming
from oddsmith.tables.table import Table

try:
    import dask
except ImportError:
    raise OddsmithError(
        "Dask is not installed. Add the extra: pip install '.[dask]' in the clone."
    ) from None

# Results are added this many at a time, so that no worker receives them all.
_FAN_IN = 16


def _client(scheduler: str | None, closing: ExitStack) -> Any:
    """The one at that address, or else the current one, if there is any."""
    from distributed import Client, default_client

    try:
        return (
            closing.enter_context(Client(scheduler, set_as_default=False))
            if scheduler
            else default_client()
        )
    except (OSError, ValueError) as error:
        if scheduler:
            raise OddsmithError(
                f"Cannot reach the scheduler at {scheduler} ({error}). Check it."
            ) from None
        return None


@dataclass(frozen=True, eq=False)
class _Work:
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        with computing():
            return self.function(*arguments)


@dataclass(frozen=True, eq=False)
class _Held:
    items: list[Any]
    cells: int

    def __sizeof__(self) -> int:
        """By this a worker knows when to spill, and the scheduler not to move rows about."""
        return 8 * self.cells


def _task(function: Callable[..., Any], *held: Any) -> Any:
    """It has a random key, as Dask would otherwise hash all that `function` refers to."""
    return dask.delayed(_Work(function), name="oddsmith", pure=False, traverse=False)(*held)


class OnCluster:
    place = "with Dask"

    def __init__(
        self,
        parts: Sequence[Any],
        tables_of: Callable[[Any, Any], Iterator[Table]],
        scheduler: str | None,
        closing: ExitStack,
    ) -> None:
        """Each of `parts` is a `Piece`, or delayed data.

        `tables_of` reads the wanted columns of one.
        """
        self._client, self._tables_of = _client(scheduler, closing), tables_of
        self._names = [
            str(part.path) if isinstance(part, Piece) else f"partition {at}"
            for at, part in enumerate(parts)
        ]
        self.count = len(parts)
        self._parts = [
            _task(lambda part=part: part) if isinstance(part, Piece) else part for part in parts
        ]

    def on_first(self, function: Callable[[Table], Result]) -> Result:
        tables_of = self._tables_of

        def of_part(part: Any) -> list[Result]:
            first = next((table for table in tables_of(part, None) if table.rows), None)
            return [] if first is None else [function(first)]

        for part in self._parts:
            if found := self._computed(_task(of_part, part)):
                return found[0]
        raise OddsmithError("The data have no rows. Check them, and any filter on them.")

    def survey(
        self,
        wanted: Sequence[str],
        parse: Callable[[Table], Parsed],
        look: Callable[[Parsed, str, Any], Any],
        add: Add,
        advance: Callable[[None], None],
    ) -> None:
        tables_of = self._tables_of

        def parsed(part: Any, name: str) -> _Held:
            with naming(name):
                tables = list(map(parse, tables_of(part, wanted)))
            return _Held(tables, sum(each.rows for each in tables) * len(wanted))

        def looked(held: _Held, name: str, number: int) -> Any:
            with naming(name):
                return added(
                    add, (look(each, name, (number, at)) for at, each in enumerate(held.items))
                )

        self._parts = self._kept(
            [_task(parsed, *pair) for pair in zip(self._parts, self._names, strict=True)]
        )
        found = [_task(looked, part, self._names[at], at) for at, part in enumerate(self._parts)]
        (self._surveyed,) = self._kept([_tree(add, found)], always=True)
        advance(None)

    def on_survey(self, function: Callable[[Any], Result]) -> Result:
        return self._computed(_task(function, self._surveyed))

    def prepare(self, encode: Callable[[Parsed], Any]) -> None:
        def encoded(held: _Held, name: str) -> _Held:
            with naming(name):
                return _Held(list(map(encode, held.items)), held.cells)

        self._parts = self._kept(
            [_task(encoded, *pair) for pair in zip(self._parts, self._names, strict=True)]
        )

    def total(self, function: Callable[[Any], Any], add: Add) -> Any:
        found = [
            _task(lambda each: added(add, map(function, each.items)), part) for part in self._parts
        ]
        return self._computed(_tree(add, found))

    def each(self, function: Callable[[Table], Any], add: Add) -> Any:
        """One look at every table, with nothing kept."""
        tables_of = self._tables_of

        def of_part(part: Any, name: str) -> Any:
            with naming(name):
                return added(add, map(function, tables_of(part, None)))

        return self._computed(
            _tree(
                add, [_task(of_part, *pair) for pair in zip(self._parts, self._names, strict=True)]
            )
        )

    def _kept(self, tasks: list[Any], always: bool = False) -> list[Any]:
        """A cluster can spill to its disks. Without one, a part is read again rather than held."""
        if self._client:
            return self._client.persist(tasks, optimize_graph=False)
        return list(dask.persist(*tasks)) if always else tasks

    def _computed(self, task: Any) -> Any:
        from distributed import KilledWorker

        try:
            return task.compute(scheduler=self._client, optimize_graph=False)
        except KilledWorker as error:
            raise OddsmithError(
                f"Workers keep dying on one part ({error}). Give them more memory, or make the "
                "parts smaller."
            ) from None


def _tree(add: Add, results: list[Any]) -> Any:
    while results[1:]:
        groups = (results[start : start + _FAN_IN] for start in range(0, len(results), _FAN_IN))
        results = [
            _task(lambda *each: added(add, map(_own_copy, each)), *group) for group in groups
        ]
    return results[0]


def _own_copy(result: Any) -> Any:
    """Sums are added in place, and Dask may need a task's result again."""
    return copy.deepcopy(result) if isinstance(result, Sums) else result
