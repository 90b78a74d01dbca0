"""The encoded rows of a fit: what any source of them answers, and those that are in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import reduce
from itertools import pairwise
from typing import Any, ClassVar, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.linalg.arrays import Floats, Indices, beside, namespace, to_host
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.precise import precise_product
from oddsmith.util.caching import cached_property
from oddsmith.util.threads import in_order

Change: TypeAlias = Callable[["Dataset"], "Dataset"]
Shares: TypeAlias = Callable[["Dataset"], Floats]
"""From a part to a factor for the weight of each of its rows."""
Result = TypeVar("Result")

# In dense entries, or other work that takes as long. A batch outweighs the cost of handing it to a
# thread, and a copy of it is still a small share of the data.
_SMALLEST_BATCH, _LARGEST_BATCH, _BATCHES = 2**19, 2**21, 4
# So many dense entries are still in the cache when BLAS reads them again, for several classes.
_CACHED = 2**19
# Rows should hold this many times the numbers that they yield, or adding results up would dominate.
_YIELD = 8
_FEWEST_ROWS = 128


class RowSource(ABC):
    """Encoded rows, wherever they are. It shows no array with an entry for each row.

    Functions given to it may run in another process, so they should hold no rows, and no source.
    """

    design: Design
    """It gives the shape, centres and scales. Only that of a `Dataset` holds rows."""

    on_host: ClassVar[bool] = False
    """Whether all the rows are in this process's memory."""
    is_fetched: ClassVar[bool] = False
    """Whether each pass reads them from files or other machines."""

    @property
    @abstractmethod
    def parts(self) -> Data["Dataset"]:
        """Every pass meets the same parts. In memory there is one."""

    @property
    @abstractmethod
    def sample(self) -> "Dataset":
        """Some rows that are at hand, weighted to stand for all. In memory it is all the rows."""

    @cached_property
    @abstractmethod
    def total_weight(self) -> float: ...

    @cached_property
    @abstractmethod
    def lightest(self) -> float:
        """The least weight that is not zero."""

    @cached_property
    @abstractmethod
    def total_response(self) -> Any: ...

    @abstractmethod
    def total(
        self,
        function: Callable[["Dataset"], Result],
        add: Callable[[Result, Result], Result],
        result_size: int = 0,
    ) -> Result:
        """One pass: the function's result for each batch of each part, added up in row order."""

    @abstractmethod
    def map(self, change: Change) -> Self:
        """With every part changed: at once in memory, and otherwise in each pass."""

    @abstractmethod
    def over(self, parts: Data["Dataset"]) -> Self:
        """A source like this one that reads these parts, which were made from its own."""

    def redesigned(self, change: Change) -> Self:
        """`map`, for a change that leaves the response and the weights alone."""
        return self.map(change)

    def hosted(self) -> "RowSource":
        """With parts in NumPy's arrays, for the careful methods that need those."""
        return self

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the coefficients."""
        return *self.sample.response.shape[:-1], self.design.width

    @property
    def has_offset(self) -> bool:
        return self.sample.offset is not None

    @cached_property
    def mean_response(self) -> Any:
        return self.total_response / self.total_weight

    @property
    def median_offset(self) -> float:
        offset = self.sample.offset
        return 0.0 if offset is None else float(np.median(to_host(offset)))

    def reweighted(self, shares: Shares) -> Self:
        def change(part: Dataset) -> Dataset:
            return replace(part, weights=part.weighted(beside(part.response, shares(part))))

        return self.map(change)

    def select(self, columns: Indices) -> Self:
        return self.redesigned(lambda part: part.with_design(part.design.select(columns)))

    def uncentered(self) -> Self:
        return self.redesigned(lambda part: part.with_design(part.design.uncentered()))

    def rebased(self, basis: Floats) -> Self:
        """With the columns `X @ basis`, worked out in extra precision."""

        def product(batch: Dataset) -> Floats:
            return precise_product(batch.design.uncentered().array(), basis)

        return self.redesigned(
            lambda part: part.with_design(Design.of(Dense(part.collect(product, axis=0))))
        )


@dataclass(frozen=True)
class Dataset(RowSource):
    """A design with its response, as arrays: all the rows of a fit, a part or a batch.

    Weights are frequencies; `None` means all ones. With several classes, the response has a row of
    indicators for each.
    """

    design: Design
    response: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    threads: int = 1
    is_batch: bool = False
    clusters: Indices | None = None
    """Hashes of the labels, alike in every part. This and all that follow stay on the host."""
    groups: Indices | None = None
    """Hashes of what cross-validation must keep in one fold."""
    cases: Floats | None = None
    """How many observations each row is, if its weight does not say."""
    owners: Indices | None = None
    """A rising number for the user's row, or the group, that each row comes from.

    Rows that have the same one are never split between batches.
    """
    copies: Floats | None = None
    """Where a user's row became several, as a row of trials does, the weight that it was given."""
    strata: Indices | None = None
    """Hashes of a survey's strata."""
    links: Indices | None = None
    """A key for what ties rows together in the likelihood: their group, or their ordered class."""
    times: Floats | None = None
    """Each row's time, if folds are to run forward."""

    on_host: ClassVar[bool] = True

    @property
    def _labels(self) -> tuple[Any, ...]:
        own = self.cases, self.owners, self.copies
        return self.clusters, self.groups, *own, self.strata, self.links, self.times

    @property
    def parts(self) -> Data["Dataset"]:
        return InMemory(self)

    @property
    def sample(self) -> "Dataset":
        return self

    @cached_property
    def total_weight(self) -> float:
        weights = self.weights
        return float(self.design.rows if weights is None else namespace(weights).sum(weights))

    @cached_property
    def lightest(self) -> float:
        if self.weights is None:
            return 1.0
        xp = namespace(self.weights)
        return float(xp.min(xp.where(self.weights > 0, self.weights, np.inf)))

    @cached_property
    def total_response(self) -> Any:
        return to_host(namespace(self.response).sum(self.weighted(self.response), axis=-1))[()]

    def map(self, change: Change) -> Any:
        return change(self)

    def over(self, parts: Data["Dataset"]) -> Any:
        assert isinstance(parts, InMemory)
        return parts.part

    def to_host(self) -> "Dataset":
        return self

    def once(self, function: Callable[["Dataset"], Result]) -> Result:
        """The function's result for these rows, kept for as long as the function is."""
        found = vars(self).setdefault("_found", WeakKeyDictionary())
        if function not in found:
            found[function] = function(self)
        return found[function]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def predictor(self, coefficients: Floats) -> Floats:
        predictor = self.design.predict(coefficients)
        return predictor if self.offset is None else predictor + self.offset

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def take(self, rows: slice | Indices, is_batch: bool = False) -> Self:
        picks = rows if isinstance(rows, slice) else beside(self.response, rows)
        numbers = self.response, self.weights, self.offset
        response, weights, offset = (_taken(each, picks) for each in numbers)
        return type(self)(
            self.design.take(rows),
            response,
            weights,
            offset,
            self.threads,
            is_batch,
            *(_taken(each, rows) for each in self._labels),
        )

    def with_design(self, design: Design) -> Self:
        numbers = self.response, self.weights, self.offset
        return type(self)(design, *numbers, self.threads, False, *self._labels)

    def each(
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
        return reduce(add, self.each(function, result_size))

    def collect(self, function: Callable[["Dataset"], Floats], axis: int = -1) -> Floats:
        """One pass that yields a value for each row."""
        found = list(self.each(function))
        return namespace(found[0]).concat(found, axis=axis)

    @cached_property
    def work(self) -> int:
        """The cost of a pass, as a number of dense entries."""
        design, classes = self.design, self.response.shape[0] if self.response.ndim > 1 else 1
        dense = design.dense.stored + (design.tabulated.stored if design.tabulated else 0)
        listed = 4 * (design.stored - dense + 4 * design.rows) if design.others else 0
        return (dense + listed) * (1 + classes // 4) + 16 * design.rows * classes

    @property
    def is_one_batch(self) -> bool:
        return self.is_batch or self.work < 2 * _SMALLEST_BATCH or not self._batches

    @property
    def batches(self) -> list["Dataset"]:
        return [self] if self.is_one_batch else self._batches

    @cached_property
    def _batches(self) -> list["Dataset"]:
        design = self.design
        entries = min(max(self.work // _BATCHES, _SMALLEST_BATCH), _LARGEST_BATCH)
        count = self.work // entries
        if self.response.ndim > 1:
            count = max(count, design.dense.stored // _CACHED)
        # The sparse kernels must also turn several classes' coefficients, and their sums, around.
        yielded = _YIELD * design.width * (4 if self.response.ndim > 1 and design.others else 1)
        count = min(count, design.stored // (yielded or 1))
        count = min(count, max(design.rows // _FEWEST_ROWS, 4), design.rows)
        return self._split(count, True) if count > 1 else []

    def _split(self, count: int, is_batch: bool) -> list["Dataset"]:
        # A power of two, or a multiple of eight, shares out evenly on the usual numbers of cores.
        count = count // 8 * 8 if count >= 8 else 2 ** (count.bit_length() - 1)
        return self.cut(-(-self.design.rows // count), is_batch)

    def cut(self, size: int, is_batch: bool = True) -> list["Dataset"]:
        """Pieces of about this many rows."""
        starts, owners = list(range(size, self.design.rows, size)), self.owners
        if owners is not None:
            starts = np.searchsorted(owners, owners[starts]).tolist()
        bounds = dict.fromkeys([0, *starts, self.design.rows])
        return [self.take(slice(*each), is_batch) for each in pairwise(bounds)]


def _taken(values: Any, rows: Any) -> Any:
    if values is None or isinstance(rows, slice | np.ndarray):
        return None if values is None else values[..., rows]
    return namespace(values).take(values, rows, axis=values.ndim - 1)
