"""Blocks of the design that store only their non-zero entries: categories and CSR arrays.

Neither is ever centred, so both stay sparse. SciPy's sparse arrays are slow to import, so they are
imported only where they are needed.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from oddsmith import native
from oddsmith.linalg import storage
from oddsmith.linalg.arrays import NO_INDICES, NOTHING, Floats, Indices, for_kernel
from oddsmith.linalg.dense import Dense
from oddsmith.util.caching import cached_property

_SHORT_ROW, _TRANSPOSED = 12, {"predict": "totals", "totals": "predict"}
_ALL_ONES = np.empty(0, bool)
_ROWS_CODED_AT_ONCE = 2**14
# A Gram matrix of so many levels fits in the cache whole.
_CACHED_GRAM = 256
# A dense piece, for a Gram matrix, has at least so many rows and so many entries.
_PIECE_ROWS, _PIECE_ENTRIES = 2048, 2**17


@dataclass(frozen=True)
class SparseBlock(ABC):
    """The products of a block that lists each row's entries: compiled, or else SciPy's."""

    compiled: bool = field(default=False, kw_only=True)
    is_chain: ClassVar[bool] = False
    spare: ClassVar[int]
    """How many columns lie past its width. Entries that are listed there are ignored."""

    @property
    @abstractmethod
    def rows(self) -> int: ...

    @property
    @abstractmethod
    def width(self) -> int: ...

    @cached_property
    @abstractmethod
    def listing(self) -> tuple[Indices, Indices, Any]:
        """The entries' columns, each row's bounds among them, and their values unless all are 1."""

    @abstractmethod
    def matrix(self) -> Any: ...

    def predict(self, coefficients: Floats) -> Floats:
        if not self.compiled:
            return (self._products[0] @ coefficients.T).T
        if self.spare:
            nothing = np.zeros((*coefficients.shape[:-1], self.spare))
            coefficients = np.concatenate([coefficients, nothing], axis=-1)
        return self._product("predict", coefficients, self.rows)

    def totals(self, values: Floats) -> Floats:
        if not self.compiled:
            return (self._products[1] @ values.T).T
        return self._product("totals", values, self.width + self.spare)[..., : self.width]

    @abstractmethod
    def moments(self, weights: Floats) -> Floats: ...

    def _gram(self, weights: Floats, strips: int = 1) -> Floats:
        if not self.compiled:
            matrix, transposed = self._products
            return (transposed @ matrix.multiply(weights[:, None])).toarray()
        gram = np.zeros((self.width + self.spare,) * 2)
        self._run("gram", np.ascontiguousarray(weights), strips, gram)
        return gram[: self.width, : self.width]

    @cached_property
    def _products(self) -> tuple[Any, Any]:
        return (matrix := self.matrix()), matrix.T

    def _product(self, name: str, given: Floats, length: int) -> Floats:
        given = np.ascontiguousarray(given, np.float64)
        found = np.empty((*given.shape[:-1], length))
        self._run(name, *((given, found) if given.ndim > 1 else (given[None], found[None])))
        return found

    def _run(self, name: str, *arguments: Any) -> None:
        native.run(f"sparse.{name}", *self.listing, *arguments)


@dataclass(frozen=True)
class Codes(SparseBlock):
    """Categories. A row holds the code of its level in each, in place of indicators."""

    codes: Indices
    """For each row and category, the column that holds its 1. `width` stands for none."""
    ends: tuple[int, ...]
    """Where each category's columns end."""

    spare: ClassVar[int] = 1

    @classmethod
    def beside(cls, categories: Sequence[tuple[Indices, int, bool]]) -> "Codes":
        """From each category's levels, how many it has, and whether the first has no column."""
        ends = np.cumsum([size - reference for _, size, reference in categories]).tolist()
        dtype = np.promote_types(np.min_scalar_type(ends[-1]), np.uint16)
        codes = np.empty((len(categories[0][0]), len(categories)), dtype)
        for place, (levels, size, reference) in enumerate(categories):
            columns = np.arange(ends[place] - size, ends[place]).astype(dtype)
            columns[: int(reference)] = ends[-1]
            for start in range(0, len(codes), _ROWS_CODED_AT_ONCE):
                rows = slice(start, start + _ROWS_CODED_AT_ONCE)
                codes[rows, place] = columns.take(levels[rows])
        return cls(codes, tuple(ends))

    @property
    def rows(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        return self.ends[-1] if self.ends else 0

    @property
    def stored(self) -> int:
        return self.codes.size

    @cached_property
    def listing(self) -> tuple[Indices, Indices, Any]:
        return self.codes.ravel(), _bounds(self.rows, len(self.ends)), _ALL_ONES

    def gram(self, weights: Floats, precise: bool) -> Floats:
        return self._gram(weights, len(self.ends) if self.width > _CACHED_GRAM else 1)

    def crossed(self, other: "Codes", weights: Floats) -> Floats:
        """The weight of the rows that hold each of its levels with each of the other's."""
        shape, total = (self.width + 1, other.width + 1), 0.0
        for theirs in other.codes.T:
            cells = self.codes * np.intp(shape[1]) + theirs[:, None]
            repeated = weights.repeat(len(self.ends))
            total += np.bincount(cells.ravel(), repeated, shape[0] * shape[1])  # type: ignore[assignment]
        return np.reshape(total, shape)[:-1, :-1]

    def moments(self, weights: Floats) -> Floats:
        return np.stack([self.totals(weights)] * 2)

    def squared(self) -> "Codes":
        return self

    def typical_sizes(self, rows: slice) -> Floats:
        return np.ones(self.width)

    def matrix(self) -> Any:
        from scipy import sparse

        present = self.codes < self.width
        bounds = np.r_[0, np.cumsum(present.sum(axis=1))]
        entries = np.ones(bounds[-1]), self.codes[present].astype(np.int32), bounds
        return sparse.csr_array(entries, shape=(self.rows, self.width))

    def write(self, zeros: Floats, columns: Indices) -> None:
        for codes in self.codes.T:
            rows = np.flatnonzero(codes < self.width)
            zeros[rows, columns[codes[rows]]] = 1.0

    def take(self, rows: slice | Indices) -> "Codes":
        codes = self.codes[rows] if isinstance(rows, slice) else self.codes.take(rows, axis=0)
        return Codes(codes, self.ends, compiled=self.compiled)

    def select(self, columns: Indices) -> "Codes":
        if len(columns) == self.width:
            return self
        renumbered = np.full(self.width + 1, len(columns), self.codes.dtype)
        renumbered[columns] = np.arange(len(columns))
        ends = np.searchsorted(columns, self.ends)
        left = np.flatnonzero(np.diff(ends, prepend=0))
        codes = renumbered.take(self.codes.take(left, axis=1))
        return Codes(codes, tuple(ends[left].tolist()), compiled=self.compiled)


@lru_cache(maxsize=8)
def _bounds(rows: int, each: int) -> Indices:
    """Where each row's entries start. They are cached, as batches of one size share them."""
    return np.arange(rows + 1) * each


@dataclass(frozen=True)
class Sparse(SparseBlock):
    """A SciPy CSR array."""

    values: Any
    """In canonical form: no entry is stored twice."""
    is_read_by_column: bool = False

    spare: ClassVar[int] = 0

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.values.shape[1]

    @property
    def stored(self) -> int:
        return len(self.values.data)

    @cached_property
    def listing(self) -> tuple[Indices, Indices, Floats]:
        return listing_of(self.values)

    @cached_property
    def by_column(self) -> Any:
        return self.values.tocsc()

    def _run(self, name: str, *arguments: Any) -> None:
        """By column, each product is the other one of the transposed block."""
        if self.is_read_by_column and name in _TRANSPOSED:
            native.run(f"sparse.{_TRANSPOSED[name]}", *self._column_listing, *arguments)
        else:
            super()._run(name, *arguments)

    @cached_property
    def _column_listing(self) -> tuple[Indices, Indices, Floats]:
        return listing_of(self.by_column)

    def gram(self, weights: Floats, precise: bool) -> Floats:
        if not storage.has_dense_gram(self.stored, self.rows * self.width, self.compiled):
            return self._gram(weights)
        total = np.zeros((self.width, self.width))
        size = max(_PIECE_ROWS, _PIECE_ENTRIES // max(self.width, 1))
        for start in range(0, self.rows, size):
            rows = slice(start, start + size)
            total += Dense(self.take(rows).values.toarray()).gram(weights[rows], precise)
        return total

    def moments(self, weights: Floats) -> Floats:
        if weights.ndim > 1 or not self.compiled:
            return np.stack([self.squared().totals(weights), self.totals(weights)])
        found = np.zeros((self.width, 2))
        self._run("moments", for_kernel(weights), found)
        return found.T

    def squared(self) -> "Sparse":
        squares = np.square(self.values.data, dtype=np.float64)
        return self._of(squares, self.values.indices, self.values.indptr, self.width)

    def typical_sizes(self, rows: slice) -> Floats:
        columns, _, values = self.take(rows).listing
        counts = np.bincount(columns, values != 0, self.width)
        return np.bincount(columns, abs(values), self.width) / np.maximum(counts, 1)

    def matrix(self) -> Any:
        return self.values.astype(np.float64, copy=False)

    def write(self, zeros: Floats, columns: Indices) -> None:
        zeros[:, columns] = self.values.toarray()

    def take(self, rows: slice | Indices) -> "Sparse":
        if not isinstance(rows, slice) or rows.step:
            return type(self)(self.values[rows], compiled=self.compiled)
        first, last, _ = rows.indices(self.rows)
        bounds = self.values.indptr[first : last + 1]
        entries = slice(bounds[0], bounds[-1])
        data, indices = self.values.data[entries], self.values.indices[entries]
        return self._of(data, indices, bounds - bounds[0], self.width)

    def select(self, columns: Indices) -> "Sparse":
        if len(columns) == self.width:
            return self
        if not len(columns):
            return self._of(NOTHING, NO_INDICES, np.zeros(self.rows + 1, np.int64), 0)
        if not self.compiled:
            return type(self)(self.values[:, columns])
        indices, bounds, data = self.listing
        places = np.full(self.width, -1, indices.dtype)
        places[columns] = np.arange(len(columns))
        indices, data = np.empty(len(data) + 1, indices.dtype), np.empty(len(data) + 1, data.dtype)
        bounds = np.empty_like(bounds)
        self._run("select", places, indices, bounds, data)
        chosen = self._of(data[: bounds[-1]], indices[: bounds[-1]], bounds, len(columns))
        # The processor mispredicts the end of each row, which costs as much as many entries do.
        is_short = chosen.stored < _SHORT_ROW * self.rows and 2 * len(columns) < self.rows
        return replace(chosen, is_read_by_column=is_short)

    def _of(self, data: Floats, indices: Indices, bounds: Indices, width: int) -> "Sparse":
        """SciPy's constructors would copy these arrays, as they are views of larger ones."""
        from scipy import sparse

        matrix = sparse.csr_array((len(bounds) - 1, width))
        matrix.data, matrix.indices, matrix.indptr = data, indices, bounds
        return type(self)(matrix, compiled=self.compiled)


class Chain(Sparse):
    """One entry in each row, in columns that the loss links only to their neighbours."""

    is_chain = True


def listing_of(matrix: Any) -> tuple[Indices, Indices, Floats]:
    """The arrays of a CSR or CSC array, in types that the kernels take."""
    index = np.promote_types(matrix.indices.dtype, matrix.indptr.dtype)
    entry = np.float32 if matrix.data.dtype == np.float32 else np.float64
    indices, bounds = (
        np.ascontiguousarray(each, index) for each in (matrix.indices, matrix.indptr)
    )
    return indices, bounds, np.ascontiguousarray(matrix.data, entry)


def blocks_of(matrix: Any) -> tuple[Dense, list[Sparse], Indices | None]:
    """An intercept and the columns of a CSR array as blocks, and those columns' positions."""
    rows, width = matrix.shape
    if storage.saves_too_little(matrix):
        return Dense(matrix.toarray(), True), [], None
    centered = storage.columns_to_center(matrix)
    if not len(centered):
        return Dense(np.empty((rows, 0)), True), [Sparse(matrix)], None
    rest = np.delete(np.arange(width), centered)
    dense = Dense(matrix[:, centered].toarray().astype(float, copy=False), True)
    return dense, [Sparse(matrix[:, rest])], np.r_[0, centered + 1, rest + 1]
