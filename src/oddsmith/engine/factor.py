"""The Cholesky factor of a Hessian, refused when it would not have the digits."""

import numpy as np
from scipy.linalg import lapack

from oddsmith.design.arrays import Floats

# A Gram matrix with this variance inflation still gives eight digits of its inverse.
_LARGEST_INFLATION = 1e8
# A column that varies by less than this share of its size may be a constant with rounding error.
_SMALLEST_VARIATION = 1e-7


def inverse_root(hessian: Floats, center: Floats) -> Floats | None:
    """An upper triangle `U` with `U @ U.T` the inverse of `hessian`; `None` if ill-conditioned."""
    diagonal = hessian.diagonal()
    if not (diagonal > 0).all():
        return None
    scale = diagonal**-0.5
    upper, failed = lapack.dpotrf(hessian * scale * scale[:, None])
    if failed:
        return None
    root = lapack.dtrtri(upper)[0] * scale[:, None]
    sizes = diagonal.copy()
    sizes[1:] += diagonal[0] * (_SMALLEST_VARIATION * center) ** 2
    inflation = np.einsum("ij,ij->i", root, root) * sizes
    return root if inflation.max() <= _LARGEST_INFLATION else None
