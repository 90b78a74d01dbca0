"""The first steps of a small fit, taken in one kernel, as Python would take most of their time."""

import numpy as np

from oddsmith import native
from oddsmith.glm.families import COMPILED_LOSSES
from oddsmith.linalg.arrays import for_kernel
from oddsmith.solve.newton.plain import Start
from oddsmith.solve.objective import Objective

# A step of so many standard errors is nearly always short enough to end on.
_NEAR = 2e-8
# With more columns, steps that do without the exact Hessian are quicker.
_WIDEST = 200
# With more, passes on several threads are.
_MOST_WORK = 2**20


def after_full_steps(objective: Objective, start: Start, rough: float) -> Start:
    """A start that should be at the optimum, or else the one that was given."""
    if not _suits(objective):
        return start
    data, width = objective.data.sample, objective.data.design.width
    coefficients, sums = np.array(start.coefficients, np.float64), np.empty((4, width + 1))
    steps = native.run(
        "newton.full_steps",
        *data.design.dense.kernel_arguments(),
        COMPILED_LOSSES.index(objective.family.loss_derivatives),
        for_kernel(data.response),
        for_kernel(data.weights),
        for_kernel(data.offset),
        for_kernel(objective.penalty.ridge),
        coefficients,
        max(rough, _NEAR if objective.infers else 1000 * _NEAR),
        sums,
        np.empty((width, width)),
    )
    return Start(coefficients, diagonal=sums[1, :width], steps=int(steps)) if steps else start


def _suits(objective: Objective) -> bool:
    family, penalty, design = objective.family, objective.penalty, objective.data.design
    if objective.large or objective.basis is not None or not objective.has_true_hessian:
        return False
    is_plain = family.compiles and family.unit == "row" and not family.quadratic
    is_dense = design.dense.compiled and design.intercept and not design.others
    is_small = design.width <= _WIDEST and objective.data.sample.work < _MOST_WORK
    return is_plain and is_dense and is_small and penalty.is_smooth and penalty.is_ridge
