"""Rows that are met a part at a time, as the engine sees them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset, Result
from oddsmith.streaming.parts import Parts


@dataclass(frozen=True)
class Outline(Design):
    """A design's shape and scales, with none of its rows."""

    count: int
    entries_in_a_row: float
    sizes: Floats

    @classmethod
    def like(cls, sample: Design, rows: int) -> "Outline":
        empty = sample.take(np.empty(0, np.intp)).loaded()
        dense = empty.dense.about(sample.dense.center)
        return cls(
            dense, empty.others, sample.positions, rows, sample.stored / sample.rows, sample.spread
        )

    @property
    def rows(self) -> int:
        return self.count

    @cached_property
    def stored(self) -> int:
        return round(self.count * self.entries_in_a_row)

    @cached_property
    def spread(self) -> Floats:
        return self.sizes

    def select(self, columns: Indices) -> "Outline":
        narrower = Design.select(self, columns)
        entries = min(self.entries_in_a_row, len(columns))
        return Outline(
            narrower.dense,
            narrower.others,
            narrower.positions,
            self.count,
            entries,
            self.sizes[columns],
        )

    def uncentered(self) -> "Outline":
        return replace(self, dense=self.dense.about(None))


@dataclass(frozen=True)
class Totals:
    weight: float
    lightest: float
    response: Any


@dataclass(frozen=True, kw_only=True)
class Stream(Dataset):
    """Its `design` is an `Outline`, and its arrays are empty."""

    on_host: ClassVar[bool] = False
    is_fetched: ClassVar[bool] = True

    parts: Parts
    totals: Totals
    near: Floats | None
    changes: tuple[Callable[[Dataset], Dataset], ...] = field(default=())
    """What to do to each part before it is used."""

    @property
    def start(self) -> Floats | None:
        return self.near

    @cached_property
    def total_weight(self) -> float:
        return self.totals.weight

    @cached_property
    def lightest(self) -> float:
        return self.totals.lightest

    @cached_property
    def mean_response(self) -> Any:
        return self.totals.response / self.totals.weight

    @property
    def is_one_batch(self) -> bool:
        return False

    def total(
        self,
        function: Callable[[Dataset], Result],
        add: Callable[[Result, Result], Result],
        result_size: int = 0,
    ) -> Result:
        changes = self.changes

        def of_part(part: Dataset | None) -> Result | None:
            if part is None:
                return None
            for change in changes:
                part = change(part)
            return part.total(function, add, result_size)

        return self.parts.total(of_part, add)

    def select(self, columns: Indices) -> "Stream":
        near = None if self.near is None else self.near[..., columns]
        return self._then(lambda part: part.select(columns), self.design.select(columns), near)

    def uncentered(self) -> "Stream":
        return self._then(lambda part: part.uncentered(), self.design.uncentered(), None)

    def rebased(self, basis: Floats) -> "Stream":
        width = len(basis)
        outline = Outline(
            Dense(np.empty((0, width))),
            (),
            np.arange(width),
            self.design.rows,
            width,
            np.ones(width),
        )
        return self._then(lambda part: part.rebased(basis), outline, None)

    def _then(
        self, change: Callable[[Dataset], Dataset], design: Design, near: Floats | None
    ) -> "Stream":
        return replace(self, design=design, near=near, changes=(*self.changes, change))
