"""What a design may ask of one of its blocks, however that is stored.

Rows and columns are always the last axis. A leading axis, such as one entry for each class, is
carried through every product.
"""

from typing import Any, Protocol, Self

from oddsmith.linalg.arrays import Floats, Indices


class Block(Protocol):
    """Some columns of the design, `Z`. A block only ever reads the arrays that it is given."""

    @property
    def compiled(self) -> bool:
        """Whether the data that it came from repay importing Numba."""

    @property
    def rows(self) -> int: ...

    @property
    def width(self) -> int: ...

    @property
    def stored(self) -> int:
        """The entries that a product reads."""

    def predict(self, coefficients: Floats) -> Floats:
        """`coefficients @ Z.T`."""

    def totals(self, values: Floats) -> Floats:
        """`values @ Z`."""

    def gram(self, weights: Floats, precise: bool) -> Floats:
        """`Z.T @ diag(weights) @ Z`. Unless `precise`, six digits will do."""

    def squared(self) -> Self:
        """With every entry squared."""

    def typical_sizes(self, rows: slice) -> Floats:
        """Of each column's non-zero entries in these rows, or 0."""

    def matrix(self) -> Any:
        """`Z` in float64: a NumPy array if the block is dense, otherwise a SciPy CSR array."""

    def write(self, zeros: Floats, columns: Indices) -> None:
        """Put `Z` into these columns of an array of zeros."""

    def take(self, rows: slice | Indices) -> Self: ...

    def select(self, columns: Indices) -> Self:
        """Some columns, in ascending order."""
