"""The fit of a model that has no predictors, against which a model's loss is judged."""

from dataclasses import replace

import numpy as np

from oddsmith.errors import ConvergenceError
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.newton.safeguards import too_little
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective


def intercept_only(data: RowSource, family: Family) -> tuple[Floats, float]:
    """The best intercept, if there is one, beside the offset alone; and the loss that it leaves."""
    if known := family.null_fit(data):
        return known
    family, bare = family.null_model(data)
    if not bare.design.width:
        return np.zeros(()), pass_sums(bare, family, np.zeros(bare.shape), None).loss
    objective = replace(Objective.of(bare, family), exact=True, large=not data.on_host)
    start = cold_start(objective)
    if not data.design.intercept:
        return np.zeros(()), minimize(objective, Start(start)).loss
    try:
        optimum = minimize(objective, Start(start))
    except ConvergenceError:
        return _bracketed(objective, start[0])
    return optimum.coefficients[0], optimum.loss


def _bracketed(objective: Objective, start: float) -> tuple[Floats, float]:
    """Where a wild offset leaves no curvature, the slope still changes sign at the optimum."""
    from scipy.optimize import brentq

    def slope(intercept: float) -> float:
        return float(objective.evaluate(np.array([intercept]), None).gradient[0])

    reach = 1.0
    while not slope(start - reach) <= 0 <= slope(start + reach):
        reach *= 16
        if reach == np.inf:
            raise too_little()
    best = np.array([brentq(slope, start - reach, start + reach, disp=False)])
    return best[0], objective.evaluate(best, None).sums.loss
