"""From a gradient to a step. A metric stands for the Hessian, and secants correct it."""

import numpy as np
from scipy.linalg import lapack

from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.newton.metrics import Diagonal, Metric
from oddsmith.solve.objective import Objective, Point

_MEMORY = 10
# Gradients are interpolated only over a step that changes the objective by less than this share.
_NEARLY_QUADRATIC = 0.01


class Secants:
    """L-BFGS on top of a metric: each past step shows the true curvature along it.

    A step is measured from the lowest point on the line of the step before, which interpolation
    gives without a pass. Near the optimum that makes the steps those of conjugate gradients.
    """

    def __init__(self, memory: int = _MEMORY) -> None:
        self._memory = memory
        self._moves = self._turns = np.empty((0, 0))
        self._places: list[int] = []  # Of the pairs among those rows, from the oldest.
        self._products = np.empty((memory, memory))  # Of each move with each later turn.
        self._lowest: tuple[Floats, Floats] | None = None

    @classmethod
    def suiting(cls, objective: Objective) -> "Secants":
        """With no more pairs than can be read in about the time of a pass."""
        affordable = objective.data.design.stored // objective.data.design.width
        return cls(_MEMORY if objective.size < 2**12 else min(max(affordable // 4, 2), _MEMORY))

    @property
    def in_use(self) -> bool:
        return bool(self._places)

    def forget(self) -> None:
        self._places = []
        self.restart()

    def restart(self) -> None:
        """Under another L1, the curvature is the same but the lowest point is not."""
        self._lowest = None

    def remember(self, before: Point, after: Point, penalty: Penalty) -> None:
        start, gradient = self._lowest or (before.coefficients, before.gradient)
        moved, turned = after.coefficients - start, after.gradient - gradient
        self._lowest = None
        if not (bend := float(np.vdot(moved, turned))) > 0:
            return
        self._keep(moved.ravel(), turned.ravel())
        pull = penalty.subgradient(start, gradient)
        share = -float(np.vdot(pull, moved)) / bend
        near = abs(after.value - before.value) < _NEARLY_QUADRATIC * abs(after.value)
        if near and 0.1 < share < 2:
            self._lowest = start + share * moved, gradient + share * turned

    def step(self, metric: Metric, point: Point, penalty: Penalty) -> tuple[Floats, float]:
        """A step downhill, and the objective's slope along it."""
        start, gradient = point.coefficients, point.gradient
        if self._places:
            step = _unshifted(self._corrected(metric, start, gradient, penalty), penalty)
            if (slope := penalty.slope(start, gradient, step)) < 0:
                return step, slope
            self.forget()
        step = _unshifted(metric.step(start, gradient, penalty), penalty)
        return step, min(penalty.slope(start, gradient, step), 0.0)

    def _keep(self, moved: Floats, turned: Floats) -> None:
        if not self._moves.size:
            self._moves, self._turns = np.empty((2, self._memory, len(moved)))
        if len(places := self._places) == self._memory:
            self._products[:-1, :-1] = self._products[1:, 1:]
        places.append(places.pop(0) if len(places) == self._memory else len(places))
        self._moves[places[-1]], self._turns[places[-1]] = moved, turned
        count = len(places)
        self._products[:count, count - 1] = (self._moves[:count] @ turned)[places]

    def _corrected(
        self, metric: Metric, start: Floats, gradient: Floats, penalty: Penalty
    ) -> Floats:
        """The two loops of the usual recursion are two triangular systems."""
        places, count, shape = np.array(self._places), len(self._places), gradient.shape
        moves, turns, products = (
            self._moves[:count],
            self._turns[:count],
            self._products[:count, :count],
        )
        pull, stored = penalty.subgradient(start, gradient), np.argsort(places)
        shares = lapack.dtrtrs(products, (moves @ pull.ravel())[places])[0]
        rest = gradient - (shares[stored] @ turns).reshape(shape)
        # A metric may be too bold or too timid as a whole, by a factor that the last step shows.
        turned, size = turns[places[-1]].reshape(shape), 1.0
        if penalty.is_smooth or isinstance(metric, Diagonal):
            turned = turned if penalty.is_smooth else turned * np.less(*penalty.face(start))
            expected = -float(np.vdot(turned, metric.step(start, turned, Penalty(penalty.ridge))))
            size = min(products[-1, -1] / (expected or 1), 1e3)
        rest *= size
        step = metric.step(start, rest, penalty if penalty.is_smooth else penalty.scaled(1.0, size))
        face = None if penalty.is_smooth else penalty.face(start + step)
        wanted = products.diagonal() * shares + (turns @ step.ravel())[places]
        step -= (lapack.dtrtrs(products, wanted, trans=1)[0][stored] @ moves).reshape(shape)
        return step if face is None else np.clip(start + step, *face) - start


def _unshifted(step: Floats, penalty: Penalty) -> Floats:
    """Adding the same to every class changes no probability, so their sum is kept as it is."""
    return step if step.ndim == 1 else step - step.mean(axis=0) * penalty.smooth_columns
