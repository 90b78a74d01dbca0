"""The rows of a fit, visited in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, TypeVar

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.precise import precise_product
from oddsmith.engine.workers import in_order

Result = TypeVar("Result")

# In stored entries. A batch outweighs the cost of handing it to a thread, and a copy of it is
# still a small share of the data.
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES = 2**18, 2**20, 16
# Rows should hold this many times the numbers that they yield, or adding results up would dominate.
_YIELD = 8
_FEWEST_ROWS = 1024


@dataclass(frozen=True)
class Dataset:
    """A design with its response. Weights are frequencies; `None` means all ones.

    With several classes, the response has a row of indicators for each.
    """

    design: Design
    response: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    threads: int = 1
    is_batch: bool = False

    on_host: ClassVar[bool] = True
    """Whether all the rows are in this process's memory. If not, they can only be summed over."""

    is_fetched: ClassVar[bool] = False
    """Whether each pass reads them from files or other machines."""

    @property
    def start(self) -> Floats | None:
        """Coefficients near the optimum, if whoever holds the rows has fitted a sample."""
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the coefficients."""
        return *self.response.shape[:-1], self.design.width

    @cached_property
    def total_weight(self) -> float:
        return float(self.design.rows if self.weights is None else self.weights.sum())

    @cached_property
    def lightest(self) -> float:
        return 1.0 if self.weights is None else float(self.weights[self.weights > 0].min())

    @cached_property
    def mean_response(self) -> Any:
        return self.weighted(self.response).sum(axis=-1) / self.total_weight

    def predictor(self, coefficients: Floats) -> Floats:
        predictor = self.design.predict(coefficients)
        return predictor if self.offset is None else predictor + self.offset

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def take(self, rows: slice | Indices, is_batch: bool = False) -> "Dataset":
        return Dataset(
            self.design.take(rows),
            self.response[..., rows],
            None if self.weights is None else self.weights[rows],
            None if self.offset is None else self.offset[..., rows],
            self.threads,
            is_batch,
        )

    def select(self, columns: Indices) -> "Dataset":
        return self.with_design(self.design.select(columns))

    def with_design(self, design: Design) -> "Dataset":
        return Dataset(design, self.response, self.weights, self.offset, self.threads)

    def map(
        self, function: Callable[["Dataset"], Result], result_size: int = 0
    ) -> Iterator[Result]:
        """One pass: the function's result for each batch, in row order.

        Large results come from fewer shares of the rows, each of several batches. Both depend on
        the shape alone, so sums have the same bits on any number of threads.
        """
        parts = self.batches
        if parts[1:] and _YIELD * result_size > parts[0].design.stored:
            parts = self._split(max(self.design.stored // (_YIELD * result_size), 2), False)
        return in_order(function, parts, self.threads)

    def total(
        self,
        function: Callable[["Dataset"], Result],
        add: Callable[[Result, Result], Result],
        result_size: int = 0,
    ) -> Result:
        """One pass, with its results added up in row order.

        Threads, a stream of files, a cluster and a device differ only in this. `function` may run
        in another process, so it should hold no rows.
        """
        return reduce(add, self.map(function, result_size))

    def uncentered(self) -> "Dataset":
        return self.with_design(self.design.uncentered())

    def rebased(self, basis: Floats) -> "Dataset":
        """With the columns `X @ basis`, worked out in extra precision."""
        values = self.collect(
            lambda batch: precise_product(batch.design.uncentered().array(), basis), axis=0
        )
        return self.with_design(Design.of(Dense(values)))

    def collect(self, function: Callable[["Dataset"], Floats], axis: int = -1) -> Floats:
        """One pass that yields a value for each row."""
        return np.concatenate(list(self.map(function)), axis=axis)

    @property
    def is_one_batch(self) -> bool:
        return self.is_batch or self.design.stored < 2 * _SMALLEST_BATCH or not self._batches

    @property
    def batches(self) -> list["Dataset"]:
        return [self] if self.is_one_batch else self._batches

    @cached_property
    def _batches(self) -> list["Dataset"]:
        design = self.design
        entries = min(max(design.stored // _BATCHES, _SMALLEST_BATCH), _LARGEST_BATCH)
        count = design.stored // max(entries, _YIELD * design.width)
        count = min(count, max(design.rows // _FEWEST_ROWS, 4), design.rows)
        return self._split(count, True) if count > 1 else []

    def _split(self, count: int, is_batch: bool) -> list["Dataset"]:
        # A power of two, or a multiple of eight, shares out evenly on the usual numbers of cores.
        count = count // 8 * 8 or 1 << count.bit_length() - 1
        size = -(-self.design.rows // count)
        starts = range(0, self.design.rows, size)
        return [self.take(slice(start, start + size), is_batch) for start in starts]
