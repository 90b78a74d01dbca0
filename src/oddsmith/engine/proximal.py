"""Newton's step under L1 or bounds: the minimum of a quadratic plus the kinks.

An active-set method finds it exactly, however correlated the columns are. Where many coefficients
are free, its factorisations cost too much, and coordinate descent goes first.
"""

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.factor import DampedFactor
from oddsmith.engine.penalty import Kinks

_FEWEST_ENTERING = 10
_MOST_ROUNDS = 1000


def active_set(hessian: Floats, start: Floats, gradient: Floats, kinks: Kinks) -> Floats:
    """Solve on the face where no sign changes, go as far as the kinks allow, and repeat."""
    point, gradient = start.copy(), gradient.copy()
    diagonal = np.maximum(hessian.diagonal(), np.finfo(float).tiny)
    gained, reached = 0.0, False
    for _ in range(_MOST_ROUNDS):
        pull = kinks.steepest(point, gradient)
        held = np.equal(*kinks.face(point))
        promise = np.where(held, pull**2 / diagonal, 0.0)
        if reached and promise.sum() <= 1e-20 * gained:
            break
        # Letting in too many at once would make the face singular.
        most = max(_FEWEST_ENTERING, int((~held).sum()) // 2)
        if np.count_nonzero(promise) > most:
            pull[held & (promise < np.partition(promise, -most)[-most])] = 0.0
        lower, upper = kinks.face(point, pull)
        free = np.flatnonzero(lower < upper)
        while len(free):
            block = hessian[np.ix_(free, free)].astype(np.float64, copy=False)
            step = -DampedFactor(block).solve(pull[free])
            room = np.where(step < 0, lower[free], upper[free]) - point[free]
            reach = np.where(step == 0, np.inf, room / step)
            if reach.min() > 0:
                break
            free = free[reach > 0]
        if not len(free):
            break

        # Past the first kink, the step bent along the kinks may do better still.
        best, gain, first = point[free], 0.0, min(float(reach.min()), 1.0)
        for size in [first, *(size for size in (0.03, 0.3, 1.0) if size > first)]:
            edge = np.where(step < 0, lower[free], upper[free])
            trial = np.where(reach <= size, edge, point[free] + size * step)
            move = trial - point[free]
            if (this := -float(move @ (pull[free] + block @ move / 2))) >= gain:
                best, gain = trial, this
        gradient += (best - point[free]) @ hessian[free]
        reached = first == 1.0
        if np.array_equal(best, point[free]) or (reached and gain <= 1e-20 * gained):
            break
        point[free], gained = best, gained + gain
    return point
