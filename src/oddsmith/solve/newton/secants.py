"""Newton with an inexact Hessian, which the gradients of past steps correct (L-BFGS)."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.newton.plain import (
    AnyHessian,
    Newton,
    OnDrift,
    Optimum,
    Preconditioner,
    keeping_class_sums,
)
from oddsmith.solve.objective import Objective, Point

_MEMORY = 10
# With fewer coefficients than this, reading the secants costs next to nothing.
_FEW_COEFFICIENTS = 2**12
# Gradients are interpolated only over a step that changes the objective by less than this share.
_NEARLY_QUADRATIC = 0.01
_LARGEST_SCALE = 1e3


class SecantNewton(Newton):
    """For an objective that has only an approximation to its Hessian, as Firth's has."""

    def __init__(self, objective: Objective, on_drift: OnDrift | None, rough: float) -> None:
        super().__init__(objective, on_drift, rough)
        self.secants = Secants.suiting(objective)

    def resume(self, optimum: Optimum) -> None:
        super().resume(optimum)
        self.secants = optimum.memory or self.secants
        self.secants.restart()

    def direction(self) -> tuple[Floats, float]:
        if self.secants.in_use:
            point, penalty = self.point, self.objective.penalty
            step = self.secants.corrected_step(self.preconditioner, point, penalty)
            step = keeping_class_sums(step, penalty)
            if (slope := penalty.slope(point.coefficients, point.gradient, step)) < 0:
                return step, slope
            self.secants.forget()
        return super().direction()

    def take_step(self) -> None:
        super().take_step()
        if self.needs_secants:
            self.secants.remember(self.previous, self.point, self.objective.penalty)

    @property
    def needs_secants(self) -> bool:
        return True

    def optimum(self) -> Optimum:
        return replace(super().optimum(), memory=self.secants)


class Secants:
    """Past steps, each with the change in the gradient, which shows the true curvature along it.

    A step is measured from the lowest point on the line of the step before, which interpolation
    gives without a pass. Near the optimum that makes the steps those of conjugate gradients.
    """

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._moves = self._turns = np.empty((0, 0))  # The steps, and the changes in the gradient.
        self._places: list[int] = []  # Which of those rows are in use, from the oldest.
        self._products = np.empty((memory, memory))  # Each move times each later turn.
        self._lowest: tuple[Floats, Floats] | None = None  # That point, and its gradient.

    @classmethod
    def suiting(cls, objective: Objective) -> "Secants":
        """With no more pairs than can be read in about the time of a pass."""
        if objective.size < _FEW_COEFFICIENTS:
            return cls(_MEMORY)
        entries_per_column = objective.data.design.stored // objective.data.design.width
        return cls(min(max(entries_per_column // 4, 2), _MEMORY))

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

    def corrected_step(
        self, preconditioner: Preconditioner, point: Point, penalty: Penalty
    ) -> Floats:
        """The L-BFGS step. The two loops of its usual recursion are two triangular systems."""
        start, gradient = point.coefficients, point.gradient
        places, count, shape = np.array(self._places), len(self._places), gradient.shape
        moves, turns = self._moves[:count], self._turns[:count]
        products = self._products[:count, :count]
        pull, stored = penalty.subgradient(start, gradient), np.argsort(places)
        shares = lapack.dtrtrs(products, (moves @ pull.ravel())[places])[0]
        rest = gradient - (shares[stored] @ turns).reshape(shape)
        scale = self._scale(preconditioner, start, penalty)
        rest *= scale
        scaled = penalty if penalty.is_smooth else penalty.scaled(1.0, scale)
        step = preconditioner.step(start, rest, scaled)
        face = None if penalty.is_smooth else penalty.face(start + step)
        wanted = products.diagonal() * shares + (turns @ step.ravel())[places]
        step -= (lapack.dtrtrs(products, wanted, trans=1)[0][stored] @ moves).reshape(shape)
        return step if face is None else np.clip(start + step, *face) - start

    def _scale(self, preconditioner: Preconditioner, start: Floats, penalty: Penalty) -> float:
        """By what factor the preconditioner's steps are too short, as the last step showed."""
        last = len(self._places) - 1
        turned = self._turns[self._places[last]].reshape(start.shape)
        if not penalty.is_smooth:
            if isinstance(preconditioner, AnyHessian):  # It would have to be factorised for this.
                return 1.0
            turned = turned * np.less(*penalty.face(start))
        expected = -float(np.vdot(turned, preconditioner.step(start, turned, penalty.smooth_part)))
        return min(self._products[last, last] / (expected or 1), _LARGEST_SCALE)

    def _keep(self, moved: Floats, turned: Floats) -> None:
        if not self._moves.size:
            self._moves, self._turns = np.empty((2, self._memory, len(moved)))
        places = self._places
        if len(places) == self._memory:  # The oldest pair gives up its place.
            self._products[:-1, :-1] = self._products[1:, 1:]
            places.append(places.pop(0))
        else:
            places.append(len(places))
        self._moves[places[-1]], self._turns[places[-1]] = moved, turned
        count = len(places)
        self._products[:count, count - 1] = (self._moves[:count] @ turned)[places]
