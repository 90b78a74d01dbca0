"""Each group's likeliest intercept, and its integral over a normal one.

Intercepts are in units of a `scale` or standard deviation. `kernels/quadrature.py` has the loops.
"""

import numpy as np

from oddsmith import native
from oddsmith.glm.families.grouped import Stack
from oddsmith.linalg.arrays import Floats, for_kernel

# About how many steps of Python each row takes, to find its group's intercept and to integrate.
_STEPS_TO_FIND, _STEPS_TO_INTEGRATE = 70, 500


def best_intercepts(
    stack: Stack, predictor: Floats, scale: float, prior: float, close: float
) -> tuple[Floats, Floats]:
    """Each `z` that minimises the loss at `predictor + scale * z`, plus `prior * z**2 / 2`.

    It is found to within `close` standard errors, and comes with the curvature there.
    """
    found = np.empty((2, len(predictor)))
    given = *map(for_kernel, (predictor, stack.response, stack.counts)), scale, prior, close, found
    native.run_or_interpret("quadrature.best_intercepts", _STEPS_TO_FIND * predictor.size, *given)
    return found[0], found[1]


def integrals(
    stack: Stack, predictor: Floats, sd: float, with_hessian: bool
) -> tuple[float, Floats, Floats]:
    """The loss, some means over the nodes for each row, and the variance of the nodes' scores.

    The means are of the residual and that times the node, and of the curvature and that times the
    node and its square. The variance is worked out only `with_hessian`.
    """
    side = stack.columns.shape[2] if with_hessian else 0
    means, variance = np.zeros((5, *predictor.shape)), np.zeros((side, side))
    rows = map(for_kernel, (predictor, stack.response, stack.counts, stack.columns, stack.weights))
    steps = _STEPS_TO_INTEGRATE * predictor.size
    loss = native.run_or_interpret("quadrature.integrals", steps, *rows, sd, means, variance)
    return loss, means, variance + np.tril(variance, -1).T
