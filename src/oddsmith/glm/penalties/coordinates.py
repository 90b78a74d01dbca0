"""The minimum of a quadratic plus L1 by coordinate descent, and whether it is near enough.

The `problem` is as `ElasticNet.for_descent` gives it. The loops are in `kernels/descent.py`.
"""

from typing import Any

import numpy as np

from oddsmith import native
from oddsmith.linalg.arrays import Floats, for_kernel
from oddsmith.linalg.sparse import listing_of

_TYPICAL_SWEEPS, _STEPS_FOR_A_COLUMN = 10, 20


def on_matrix(hessian: Floats, *problem: Any) -> tuple[Floats, bool]:
    """The `hessian` is in single precision."""
    point, states = np.empty(len(hessian)), np.zeros((2, len(hessian)), np.float32)
    given = hessian, *states, point, for_kernel(hessian.diagonal()), *problem
    steps = _TYPICAL_SWEEPS * _STEPS_FOR_A_COLUMN * len(hessian)
    return point, bool(native.run_or_interpret("descent.on_matrix", steps, *given))


def on_columns(
    columns: Any, weights: Floats, means: Floats, ridge: Floats, curvatures: Floats, *problem: Any
) -> tuple[Floats, bool]:
    """Where the Hessian is `ridge` plus the Gram matrix of CSC `columns` about their `means`."""
    point, states = np.empty(len(means)), np.zeros((2, len(weights) + 1))
    rows, bounds, values = listing_of(columns)
    known = rows, bounds, *map(for_kernel, (values, weights, means, ridge)), weights.sum()
    given = *known, *states, point, for_kernel(curvatures), *problem
    steps = _TYPICAL_SWEEPS * 4 * len(values)
    return point, bool(native.run_or_interpret("descent.on_columns", steps, *given))
