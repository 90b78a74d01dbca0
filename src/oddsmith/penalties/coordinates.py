"""Coordinate descent on a Gram matrix, compiled. Importing this module imports Numba."""

from typing import Any

import numpy as np
from numba import types

from oddsmith.design.arrays import Floats
from oddsmith.design.compiling import FLOATS, compile_kernel, once


def descend_coordinates(
    hessian: Floats,
    start: Floats,
    gradient: Floats,
    limits: tuple[Floats, Floats, Floats],
    accuracy: float,
    sweeps: int,
) -> tuple[Floats, bool]:
    """The minimum of the quadratic plus L1, and whether it is within `accuracy` of it.

    `limits` are the weights of L1, the lower bounds and the upper.
    The float32 `hessian` is read once a sweep, so it pays to have it half the size.
    """
    point = start.copy()
    return point, _kernel()(hessian, point, gradient.copy(), *limits, accuracy, sweeps)


@once
def _kernel() -> Any:
    matrix, changed = types.Array(types.float32, 2, "C", readonly=True), types.float64[::1]
    signature = (matrix, changed, changed, FLOATS, FLOATS, FLOATS, types.float64, types.intp)
    return compile_kernel(_sweep, signature, "coordinates")


def _sweep(
    hessian: Floats,
    point: Floats,
    gradient: Floats,
    lasso: Floats,
    lower: Floats,
    upper: Floats,
    accuracy: float,
    sweeps: int,
) -> bool:
    change = np.zeros(len(point), np.float32)
    total, before = 0.0, np.inf
    for _ in range(sweeps):
        gained = 0.0
        for column in range(len(point)):
            row = hessian[column]
            curvature = np.float64(row[column])
            if not curvature > 0:
                continue
            target = point[column] - (gradient[column] + change[column]) / curvature
            size = max(abs(target) - lasso[column] / curvature, 0.0)
            new = min(max(size if target > 0 else 0.0 - size, lower[column]), upper[column])
            move = new - point[column]
            if move:
                point[column] = new
                gained += curvature * move * move
                single = np.float32(move)
                for other in range(len(row)):
                    change[other] += single * row[other]
        total += gained
        # The gains shrink by a steady ratio, so what is left is a geometric series.
        if not gained or (
            before < np.inf and gained <= accuracy**2 * total * (1 - gained / before)
        ):
            return True
        before = gained
    return False
