"""The minimum of a quadratic plus L1, within bounds, however correlated the columns are."""

from collections.abc import Callable

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Hessian

_FEWEST_ENTERING = 10
MOST_ROUNDS = 1000


def active_set(
    hessian: Floats,
    start: Floats,
    gradient: Floats,
    subgradient: Callable[[Floats, Floats], Floats],
    face: Callable[..., tuple[Floats, Floats]],
    rounds: int,
) -> Floats:
    """Solve on the face where no sign changes, go as far as its edge, and repeat."""
    point, gradient = start.copy(), gradient.copy()
    diagonal = np.maximum(hessian.diagonal(), np.finfo(float).tiny)
    gained, reached = 0.0, False
    for _ in range(rounds):
        pull = subgradient(point, gradient)
        held = np.equal(*face(point))
        promise = np.where(held, pull**2 / diagonal, 0.0)
        if reached and promise.sum() <= 1e-20 * gained:
            break
        # Letting in too many at once would make the face singular.
        most = max(_FEWEST_ENTERING, int((~held).sum()) // 2)
        if np.count_nonzero(promise) > most:
            pull[held & (promise < np.partition(promise, -most)[-most])] = 0.0
        lower, upper = face(point, pull)
        free = np.flatnonzero(lower < upper)
        while len(free):
            block = hessian[np.ix_(free, free)].astype(np.float64, copy=False)
            step = -Hessian(block).solve(pull[free])
            room = np.where(step < 0, lower[free], upper[free]) - point[free]
            reach = np.where(step == 0, np.inf, room / step)
            if reach.min() > 0:
                break
            free = free[reach > 0]
        if not len(free):
            break

        # Past the first edge, the step projected onto the face may do better still.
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
