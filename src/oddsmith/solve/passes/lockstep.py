"""Several fits of the same rows, made to share their passes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import numpy as np

from oddsmith.data import Data
from oddsmith.solve.passes.stream import Lazy
from oddsmith.util.threads import Item, Result


@dataclass(frozen=True)
class _Request:
    of: Callable[[Any], Any]
    merge: Callable[[Any, Any], Any]
    answer: Future[Any]


class Lockstep:
    """Each fit has a thread. Once all are waiting for a pass over `parts`, one serves them all."""

    def __init__(self, fetched: Data[Any]) -> None:
        self._fetched, self._requests = fetched, SimpleQueue[_Request | None]()
        self.parts: Any = Lazy(self._ask)

    def each(self, fit: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        def work(item: Item) -> Result:
            try:
                with np.errstate(all="ignore"):
                    return fit(item)
            finally:
                self._requests.put(None)

        with ThreadPoolExecutor(len(items)) as pool:
            fits, running = [pool.submit(work, item) for item in items], len(items)
            waiting: list[_Request] = []
            try:
                while running:
                    if request := self._requests.get():
                        waiting.append(request)
                    else:
                        running -= 1
                    if waiting and len(waiting) == running:
                        self._serve(waiting)
                        waiting = []
            finally:  # After an error or Ctrl-C, every fit that still wants a pass is ended.
                for request in waiting:
                    request.answer.cancel()
                while running:
                    if request := self._requests.get():
                        request.answer.cancel()
                    else:
                        running -= 1
        return [each.result() for each in fits]

    def _ask(self, of: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> Any:
        self._requests.put(request := _Request(of, merge, Future()))
        return request.answer.result()

    def _serve(self, waiting: list[_Request]) -> None:
        summaries, merges = [each.of for each in waiting], [each.merge for each in waiting]
        found = self._fetched.reduce(
            lambda part: [of(part) for of in summaries],
            lambda *both: [merge(*pair) for merge, *pair in zip(merges, *both, strict=True)],
        )
        for request, summary in zip(waiting, found, strict=True):
            request.answer.set_result(summary)
