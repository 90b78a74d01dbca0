"""Cholesky factors of a Hessian."""

import numpy as np
from scipy.linalg import lapack

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats

# A Gram matrix with this variance inflation still gives eight digits of its inverse.
_LARGEST_INFLATION = 1e8
# A column that varies by less than this share of its size may be a constant with rounding error.
_SMALLEST_VARIATION = 1e-7


def inverse_root(
    hessian: Floats, center: Floats, largest: float = _LARGEST_INFLATION
) -> Floats | None:
    """An upper triangle `U` with `U @ U.T` the inverse of `hessian`; `None` if ill-conditioned."""
    upper, failed = lapack.dpotrf(hessian.T)
    if failed:
        return None
    root = lapack.dtrtri(upper, overwrite_c=True)[0]
    sizes = hessian.diagonal().reshape(-1, len(center))
    sizes = sizes + sizes[:, :1] * (_SMALLEST_VARIATION**2 * center) * center
    inflation = np.vecdot(root, root) * sizes.ravel()
    return root if np.maximum.reduce(inflation) <= largest else None


class Hessian:
    """One that may be singular, in the forms that steps need of it."""

    def __init__(self, matrix: Floats, large: bool = False) -> None:
        """A `large` fit can afford to import Numba."""
        self.matrix, self.large = matrix, large

    def solve(self, vector: Floats) -> Floats:
        return lapack.dpotrs(self._lower, vector, lower=True)[0]

    @cached_property
    def single(self) -> Floats:
        return np.ascontiguousarray(self.matrix, dtype=np.float32)

    @cached_property
    def _lower(self) -> Floats:
        """With the least diagonal added that works."""
        diagonal = self.matrix.diagonal()
        diagonal = np.where(diagonal > 0, diagonal, 1.0)
        for damping in 1e-12, 1e-9, 1e-6, 1e-3, 1.0:
            damped = self.matrix.copy()
            damped.flat[:: len(damped) + 1] += damping * diagonal
            lower, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                break
        return lower
