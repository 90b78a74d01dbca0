"""Rows that are met a part at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from oddsmith.data import Data
from oddsmith.glm.dataset import Change, Dataset, Result, RowSource
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Design
from oddsmith.util.caching import cached_property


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
    rows: int
    known: Totals | None = None
    """They cost a pass if they are not given."""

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
