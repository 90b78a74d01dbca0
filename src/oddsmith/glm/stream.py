"""The rows of a fit that are read a part at a time, and passes over them that fits can share."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any, ClassVar

import numpy as np

from oddsmith.data import Data
from oddsmith.glm.dataset import Change, Dataset, Result, RowSource
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Design
from oddsmith.util.caching import cached_property
from oddsmith.util.threads import Item


@dataclass(frozen=True)
class Lazy:
    """`Data` from a function that makes a pass. No change may leave a part out."""

    reduce: Callable[[Callable[[Any], Any], Callable[[Any, Any], Any]], Any]

    def map(self, function: Callable[[Any], Any]) -> Any:
        return Lazy(lambda of, merge: self.reduce(lambda part: of(function(part)), merge))

    def kept(self) -> Any:
        return self


@dataclass(frozen=True)
class Outline(Design):
    """A design's shape and scales, with none of its rows."""

    count: int
    model: Design
    """The design of a sample, from which the size and the scales are estimated."""

    @classmethod
    def like(cls, sample: Design, rows: int) -> "Outline":
        empty = sample.take(np.empty(0, np.intp))
        return cls(empty.dense, empty.others, sample.positions, rows, sample)

    @property
    def rows(self) -> int:
        return self.count

    @cached_property
    def stored(self) -> int:
        return round(self.count * self.model.stored / self.model.rows)

    @cached_property
    def spread(self) -> Floats:
        return self.model.spread


@dataclass(frozen=True)
class Totals:
    weight: float
    lightest: float
    response: Any

    @classmethod
    def of(cls, part: Dataset) -> "Totals":
        return cls(part.total_weight, part.lightest, part.total_response)

    def merge(self, other: "Totals") -> "Totals":
        lightest = min(self.lightest, other.lightest)
        return Totals(self.weight + other.weight, lightest, self.response + other.response)


@dataclass(frozen=True)
class Stream(RowSource):
    encoded: Data[Dataset]
    """Each part has the blocks and centres of the sample."""
    drawn: Dataset
    """The sample."""
    rows: int
    known: Totals | None = None
    """The totals of the weights and the response, which cost a pass if they are not given."""

    is_fetched: ClassVar[bool] = True

    @property
    def parts(self) -> Data[Dataset]:
        return self.encoded

    @property
    def sample(self) -> Dataset:
        return self.drawn

    @cached_property
    def design(self) -> Design:  # type: ignore[override]
        return Outline.like(self.drawn.design, self.rows)

    @cached_property
    def _totals(self) -> Totals:
        return self.known or self.parts.reduce(Totals.of, Totals.merge)

    @cached_property
    def total_weight(self) -> float:
        return self._totals.weight

    @cached_property
    def lightest(self) -> float:
        return self._totals.lightest

    @cached_property
    def total_response(self) -> Any:
        return self._totals.response

    def total(
        self,
        function: Callable[[Dataset], Result],
        add: Callable[[Result, Result], Result],
        result_size: int = 0,
    ) -> Result:
        return self.parts.reduce(lambda part: part.total(function, add, result_size), add)

    def map(self, change: Change) -> "Stream":
        return Stream(self.parts.map(change), change(self.drawn), self.rows)

    def over(self, parts: Data[Dataset]) -> "Stream":
        return Stream(parts, self.drawn, self.rows)

    def hosted(self) -> "Stream":
        return self if self.drawn.on_host else self.redesigned(lambda part: part.to_host())

    def redesigned(self, change: Change) -> "Stream":
        return replace(self.map(change), known=self._totals)


@dataclass(frozen=True)
class _Request:
    of: Callable[[Any], Any]
    merge: Callable[[Any, Any], Any]
    answer: Future[Any]


class Lockstep:
    """Makes several fits of the same rows share their passes.

    Each fit has a thread. Once all are waiting for a pass over `parts`, one pass serves them all.
    """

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
