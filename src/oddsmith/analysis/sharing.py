"""Running many computations on the same rows so that they share each pass over a stream."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from oddsmith.data import Data, InMemory
from oddsmith.glm.stream import Lockstep
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import computing

Item = TypeVar("Item")
Found = TypeVar("Found")

# Each computation has a thread and may hold a Hessian, so only so many run together.
_MOST_AT_ONCE, _MOST_ENTRIES = 64, 2**22


def sharing_passes(
    work: Callable[[Data[Any], Item], Found],
    parts: Data[Any],
    items: Sequence[Item],
    coefficients: int,
    title: str,
    progress: bool | None = None,
) -> list[Found]:
    """`work(parts, item)` for each item, in order."""
    each: Any = map
    at_once = 1
    if not isinstance(parts, InMemory):
        lockstep = Lockstep(parts)
        parts, each = lockstep.parts, lockstep.each
        at_once = min(_MOST_ENTRIES // coefficients**2 + 1, _MOST_AT_ONCE)
    found = []
    with computing(), progress_bar(title, len(items), progress) as advance:
        for start in range(0, len(items), at_once):
            for result in each(partial(work, parts), items[start : start + at_once]):
                found.append(result)
                advance(None)
    return found
