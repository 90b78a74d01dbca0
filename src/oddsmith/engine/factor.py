"""Cholesky factors of a Hessian."""

import numpy as np
from scipy.linalg import lapack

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


class DampedFactor:
    """Solves with a Hessian that may be singular, by adding the least diagonal that works."""

    def __init__(self, hessian: Floats) -> None:
        diagonal = hessian.diagonal()
        diagonal = np.where(diagonal > 0, diagonal, 1.0)
        for damping in 1e-12, 1e-9, 1e-6, 1e-3, 1.0:
            damped = hessian.copy()
            damped.flat[:: len(damped) + 1] += damping * diagonal
            self._lower, failed = lapack.dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                return

    def solve(self, vector: Floats) -> Floats:
        halfway = lapack.dtrtrs(self._lower, vector, lower=True)[0]
        return lapack.dtrtrs(self._lower, halfway, lower=True, trans=1)[0]
