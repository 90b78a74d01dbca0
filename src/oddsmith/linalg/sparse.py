"""A block over a SciPy CSR array. It is never centred, so it stays sparse."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.listed import Listed
from oddsmith.util.caching import cached_property

# With more of its entries filled than this, dense BLAS finds a Gram matrix sooner than SciPy does,
# or than the kernel.
_DENSE_ENOUGH = 0.05, 0.15
_DENSE_ROWS, _DENSE_ENTRIES = 2048, 2**17
# A column this many times its own spread from zero, as a timestamp is, needs centring.
_FAR, _SAMPLE_ROWS = 10.0, 64
_NARROW = 8


@dataclass(frozen=True)
class Sparse(Listed):
    values: Any
    """In canonical form: no entry is stored twice."""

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
        parts = self.values.indices, self.values.indptr, self.values.data
        columns, bounds, values = map(np.ascontiguousarray, parts)
        return columns, bounds, values

    def gram(self, weights: Floats, precise: bool) -> Floats:
        if self.stored < _DENSE_ENOUGH[self.compiled] * self.rows * self.width:
            return self._gram(weights)
        total = np.zeros((self.width, self.width))
        size = max(_DENSE_ROWS, _DENSE_ENTRIES // max(self.width, 1))
        for start in range(0, self.rows, size):
            rows = slice(start, start + size)
            total += Dense(self.take(rows).values.toarray()).gram(weights[rows], precise)
        return total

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
        if not self.compiled:
            return type(self)(self.values[:, columns])
        places = np.full(self.width, -1, self.values.indices.dtype)
        places[columns] = np.arange(len(columns))
        data, indices, bounds = self._run("select", places)
        return self._of(data, indices, bounds, len(columns))

    def _of(self, data: Floats, indices: Indices, bounds: Indices, width: int) -> "Sparse":
        """SciPy's constructors would copy these arrays, as they are views of larger ones."""
        matrix = sparse.csr_array((len(bounds) - 1, width))
        matrix.data, matrix.indices, matrix.indptr = data, indices, bounds
        return type(self)(matrix, compiled=self.compiled)


class Chain(Sparse):
    """One entry in each row, in columns that the loss links only to their neighbours."""

    is_chain = True


def blocks_of(matrix: Any) -> tuple[Dense, list[Sparse], Indices | None]:
    """With an intercept, and the columns' positions. Those that need centring become dense."""
    rows, width = matrix.shape
    if width <= _NARROW + 2 * matrix.nnz / rows:  # It saves little memory, and costs much time.
        return Dense(matrix.toarray(), True), [], None
    sample = matrix[:: -(-rows // _SAMPLE_ROWS)]
    full = np.flatnonzero(np.bincount(sample.indices, minlength=width) == sample.shape[0])
    low, middle, high = np.quantile(sample[:, full].toarray().astype(float), [0.25, 0.5, 0.75], 0)
    far = full[(high > low) & (abs(middle) > _FAR * (high - low))]
    if not len(far):
        return Dense(np.empty((rows, 0)), True), [Sparse(matrix)], None
    rest = np.delete(np.arange(width), far)
    dense = Dense(matrix[:, far].toarray().astype(float, copy=False), True)
    return dense, [Sparse(matrix[:, rest])], np.r_[0, far + 1, rest + 1]
