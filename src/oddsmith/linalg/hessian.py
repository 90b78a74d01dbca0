"""A Hessian, in the forms that steps and covariances need of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from oddsmith.linalg.arrays import Floats
from oddsmith.util.caching import cached_property

# A Gram matrix with this variance inflation still gives eight digits of its inverse.
_LARGEST_INFLATION = 1e8
# A column that varies by less than this share of its size may be a constant with rounding error.
_SMALLEST_VARIATION = 1e-7


class Inverse(NamedTuple):
    """`root @ root.T`, plus any `diagonal`."""

    root: Floats
    diagonal: Floats | None = None
    exactly: Callable[[Floats], Floats] | None = None
    """The true product with a vector, where `diagonal` leaves out part of the inverse."""

    def times(self, vector: Floats) -> Floats:
        if self.exactly:
            return self.exactly(vector)
        product = self.root @ (vector @ self.root)
        return product if self.diagonal is None else product + self.diagonal * vector


class Hessian:
    """A symmetric matrix of second derivatives, which may be singular."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix

    @property
    def diagonal(self) -> Floats:
        return self.matrix.diagonal()

    def plus(self, diagonal: Floats) -> "Hessian":
        matrix = self.matrix.copy()
        matrix.flat[:: len(matrix) + 1] += diagonal
        return Hessian(matrix)

    def solve(self, vector: Floats) -> Floats:
        return lapack.dpotrs(self._lower, vector, lower=True)[0]

    def inverse(self, center: Floats, largest: float = _LARGEST_INFLATION) -> Inverse | None:
        """`None` if a variance inflation exceeds `largest`. The columns have this `center`."""
        if (inverse := self.inverted()) is None:
            return None
        sizes = self.diagonal.reshape(-1, len(center))
        sizes = sizes + sizes[:, :1] * (_SMALLEST_VARIATION * center) ** 2
        inflation = np.vecdot(inverse.root, inverse.root) * sizes.ravel()
        if inverse.exactly:  # Close cuts inflate each other's variance, which does no harm.
            inflation *= inverse.diagonal == 0
        return inverse if np.maximum.reduce(inflation) <= largest else None

    @cached_property
    def single(self) -> Floats:
        """The matrix in single precision."""
        return np.ascontiguousarray(self.matrix, dtype=np.float32)

    def inverted(self) -> Inverse | None:
        """Its root is an upper triangle."""
        upper, failed = lapack.dpotrf(self.matrix.T)
        return None if failed else Inverse(lapack.dtrtri(upper, overwrite_c=True)[0])

    @cached_property
    def _lower(self) -> Floats:
        """The lower Cholesky factor, after adding as little to the diagonal as lets it exist."""
        diagonal = np.where(self.diagonal > 0, self.diagonal, 1.0)
        for damping in 1e-12, 1e-9, 1e-6, 1e-3, 1.0:
            damped = self.plus(damping * diagonal).matrix
            lower, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                break
        return lower


class Bordered(Hessian):
    """A Hessian that is diagonal among some `levels`, held as `Design.bordered_gram` gives it.

    Eliminating them leaves the Schur complement, which is only as wide as the other columns.
    """

    def __init__(self, matrix: Floats, levels: slice) -> None:
        super().__init__(matrix)
        self._levels, self._rest = levels, np.delete(np.arange(matrix.shape[1]), levels)
        self._border = matrix[: len(self._rest)]

    @property
    def diagonal(self) -> Floats:
        diagonal = self.matrix[-1].copy()
        diagonal[self._rest] = self._border[:, self._rest].diagonal()
        return diagonal

    def plus(self, diagonal: Floats) -> "Bordered":
        matrix = self.matrix.copy()
        matrix[np.arange(len(self._rest)), self._rest] += diagonal[self._rest]
        matrix[-1, self._levels] += diagonal[self._levels]
        return type(self)(matrix, self._levels)

    def solve(self, vector: Floats) -> Floats:
        found, own = np.empty_like(vector), vector[self._levels]
        found[self._rest] = rest = self._complement.solve(vector[self._rest] - self._means @ own)
        found[self._levels] = self._divided(own) - rest @ self._means
        return found

    def inverted(self) -> Inverse | None:
        if not self._reciprocals.all() or (inner := self._complement.inverted()) is None:
            return None
        width = self.matrix.shape[1]
        root, diagonal = np.empty((width, len(self._rest))), np.zeros(width)
        root[self._rest], root[self._levels] = inner.root, -self._means.T @ inner.root
        diagonal[self._levels] = self._reciprocals
        return Inverse(root, diagonal)

    def _divided(self, rows: Floats) -> Floats:
        """The rows times the inverse of the levels' own block."""
        return rows * self._reciprocals

    @cached_property
    def _reciprocals(self) -> Floats:
        """The diagonal of that block's inverse."""
        own = self.matrix[-1, self._levels]
        return 1 / np.where(own > 1e-300, own, np.inf)

    @cached_property
    def _means(self) -> Floats:
        """The weighted mean of each other column within each level."""
        return self._divided(self._border[:, self._levels])

    @cached_property
    def _complement(self) -> Hessian:
        if not len(self._rest):
            return _Empty(np.empty((0, 0)))
        return Hessian(self._border[:, self._rest] - self._explained())

    def _explained(self) -> Floats:
        """What the levels account for. A matrix times its own transpose is half the work."""
        scaled = self._border[:, self._levels] * np.sqrt(self._reciprocals)
        return scaled @ scaled.T


class Chained(Bordered):
    """The same with a tridiagonal block. The last row but one has each level's link to the next."""

    def inverted(self) -> Inverse | None:
        inverse = super().inverted()
        return inverse and inverse._replace(exactly=self.solve)

    def _explained(self) -> Floats:
        return self._means @ self._border[:, self._levels].T

    def _divided(self, rows: Floats) -> Floats:
        return lapack.dpttrs(*self._factors[:2], rows.T)[0].T if rows.size else rows

    @cached_property
    def _reciprocals(self) -> Floats:
        pivots, ratios, failed = self._factors
        bands = np.array([np.r_[0.0, -(ratios**2)], np.ones(len(pivots))])
        return 0 * pivots if failed else lapack.dtbtrs(bands, 1 / pivots)[0]

    @cached_property
    def _factors(self) -> tuple[Floats, Floats, int]:
        return lapack.dpttrf(self.matrix[-1, self._levels], self.matrix[-2, self._levels][:-1])


class _Empty(Hessian):
    """The Hessian of no columns, which LAPACK would refuse."""

    def solve(self, vector: Floats) -> Floats:
        return vector

    def inverted(self) -> Inverse | None:
        return Inverse(self.matrix)
