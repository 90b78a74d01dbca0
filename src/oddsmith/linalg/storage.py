"""When data are made dense. This module alone decides that.

Data stay as they came, unless dense columns are faster at little cost in memory, or are needed for
accuracy:

- A design that `is_small` becomes one dense block, which gives the same result from any storage.
- So does a sparse matrix that `saves_too_little`.
- Of any other sparse matrix, only the `columns_to_center` are made dense.
- A block that `has_dense_gram` stays sparse, but is made dense a piece at a time for that product.
- Columns that are read off tables are dense, unless there are so many that they `stay_tabulated`.
  Beside those dense ones, so are the indicators of a category that has `FEW_LEVELS`.

`Design.of` and `Design.of_matrix` apply this rule, and every part of a stream follows what it gave
for the whole. A method that cannot do without a dense array asks for `Design.array`.
"""

from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Indices

# So many more dense columns cost less time than indexing a sparse row does.
_SPARE_COLUMNS = 8
# A column that lies this many times its own spread from zero, as a timestamp does, needs centring.
_FAR_FROM_ZERO = 10.0
_MOST_WRITTEN_OUT, FEW_LEVELS = 2**23, 10
_SAMPLED_ROWS, _SMALL_FOR_KERNELS = 64, 2**16
# From these shares of non-zero entries, BLAS finds a Gram matrix sooner than SciPy or our kernel.
_DENSER_THAN_SCIPY, _DENSER_THAN_KERNEL = 0.05, 0.15


def is_small(entries: int, compiled: bool, large: int) -> bool:
    """Whether a design would be small even with all its `entries` stored.

    It must not become `large`. The kernels for sparse blocks repay their calls far sooner.
    """
    return entries < (min(large, _SMALL_FOR_KERNELS) if compiled else large)


def stay_tabulated(entries: int) -> bool:
    """Whether so many entries take enough memory to be worth writing out in each pass."""
    return entries > _MOST_WRITTEN_OUT


def saves_too_little(matrix: Any) -> bool:
    """Whether a CSR array is so full, or so narrow, that it saves little memory for its time."""
    rows, width = matrix.shape
    return bool(width <= _SPARE_COLUMNS + 2 * matrix.nnz / rows)


def columns_to_center(matrix: Any) -> Indices:
    """The columns of a CSR array that have no zeros in a sample, and lie far from zero."""
    rows, width = matrix.shape
    sample = matrix[:: -(-rows // _SAMPLED_ROWS)]
    full = np.flatnonzero(np.bincount(sample.indices, minlength=width) == sample.shape[0])
    if not len(full):
        return full
    low, middle, high = np.quantile(sample[:, full].toarray().astype(float), [0.25, 0.5, 0.75], 0)
    return full[(high > low) & (abs(middle) > _FAR_FROM_ZERO * (high - low))]


def has_dense_gram(stored: int, entries: int, compiled: bool) -> bool:
    """Whether a sparse block's Gram matrix is found sooner from dense pieces of it."""
    return stored >= (_DENSER_THAN_KERNEL if compiled else _DENSER_THAN_SCIPY) * entries
