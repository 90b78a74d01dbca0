"""The rows of a fit, visited in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.base import Design
from oddsmith.engine.workers import in_order

Result = TypeVar("Result")

# In entries of the design. A batch outweighs the cost of handing it to a thread, and a dense copy
# of it is still a small share of the data.
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES = 2**17, 2**20, 32


@dataclass(frozen=True)
class Dataset:
    """A design with its response. Weights are positive frequencies; `None` means all ones."""

    design: Design
    response: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    threads: int = 1

    @property
    def entries(self) -> int:
        return self.design.rows * self.design.width

    @cached_property
    def total_weight(self) -> float:
        return float(self.design.rows if self.weights is None else self.weights.sum())

    @cached_property
    def mean_response(self) -> float:
        return float(np.average(self.response, weights=self.weights))

    def column_variance(self) -> Floats:
        def moments(batch: Dataset) -> Floats:
            rows, weights = batch.design.dense(), batch.weighted(np.ones(batch.design.rows))
            return np.array([weights @ rows, weights @ rows**2])

        mean, square = np.sum(list(self.map(moments)), axis=0) / self.total_weight
        return square - mean**2

    def predictor(self, coefficients: Floats) -> Floats:
        predictor = self.design.predict(coefficients)
        return predictor if self.offset is None else predictor + self.offset

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def take(self, rows: slice | Indices) -> Self:
        return replace(
            self,
            design=self.design.take(rows),
            response=self.response[rows],
            weights=None if self.weights is None else self.weights[rows],
            offset=None if self.offset is None else self.offset[rows],
        )

    def map(self, function: Callable[[Self], Result]) -> Iterator[Result]:
        """One pass: the function's result for each batch, in row order.

        Batches depend on the shape alone, so sums have the same bits on any number of threads.
        """
        return in_order(function, self._batches or [self], self.threads)

    def collect(self, function: Callable[[Self], Floats]) -> Floats:
        """One pass that yields a value for each row."""
        return np.concatenate(list(self.map(function)))

    @cached_property
    def _batches(self) -> list[Self]:
        entries = min(max(self.entries // _BATCHES, _SMALLEST_BATCH), _LARGEST_BATCH)
        # Each batch yields a square matrix, so it should be much taller than it is wide.
        size = max(entries // self.design.width, 4 * self.design.width)
        starts = range(0, self.design.rows, size)
        return [self.take(slice(start, start + size)) for start in starts] if starts[1:] else []
