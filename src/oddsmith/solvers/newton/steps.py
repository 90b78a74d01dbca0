"""From a gradient to a step. A metric stands for the Hessian, and secants correct it."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.design.factor import Hessian, inverse_root
from oddsmith.penalties import Penalty
from oddsmith.solvers.objective import Objective, Point

# Without a matrix, curvature this far below the diagonal is assumed to come from the ridge alone.
_LEAST_CURVATURE = 1e-6
_MEMORY = 10
# So many show well enough what share of all the columns a fit spends.
_ENOUGH_COLUMNS = 4096
# Gradients are interpolated only over a step that changes the objective by less than this share.
_NEARLY_QUADRATIC = 0.01


class Metric(Protocol):
    @property
    def diagonal(self) -> Floats:
        """That of the Hessian that it was made from."""

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """To the minimum of the quadratic with this gradient, plus any L1 and bounds."""


@dataclass(frozen=True)
class Inverse:
    """A Hessian that is known to be well conditioned."""

    diagonal: Floats
    root: Floats
    """`root @ root.T` is its inverse."""

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return -(self.root @ (gradient.ravel() @ self.root)).reshape(gradient.shape)


@dataclass(frozen=True)
class Matrix:
    """Any Hessian, exact or sketched."""

    diagonal: Floats
    hessian: Hessian

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return penalty.newton_step(coefficients, gradient, self.hessian)


@dataclass(frozen=True)
class Diagonal:
    """For more coefficients than a matrix is worth: each column's curvature about its mean."""

    diagonal: Floats
    curvature: Floats
    means: Floats
    least: Floats
    """A curvature that the Hessian is taken never to fall below."""

    @classmethod
    def at(cls, objective: Objective, point: Point) -> "Diagonal":
        assert point.sums.moments is not None
        assert point.diagonal is not None
        (squares, firsts), ridge = point.sums.moments, objective.penalty.ridge
        means = firsts / firsts[..., :1] if objective.source.design.intercept else 0.0 * firsts
        means[..., 0] = 0.0
        own = np.maximum(squares - means * firsts, 1e-12 * squares)
        # With few rows for each column, other columns can stand in for most of what one does, and
        # only the ridge resists it. So the data count for the share that the fit leaves unspent.
        share = 1.0
        if objective.penalty.is_smooth:
            rows = objective.data.design.rows * own.size / own.shape[-1]
            step = len(ridge) // _ENOUGH_COLUMNS | 1
            some, held = own[..., ::step].copy(), ridge[::step].copy()
            for _ in range(12):
                spent = step * np.sum(share * some / np.maximum(share * some + held, 1e-300))
                share = max(share / (share + 2 * spent / rows), 1e-4)
        curvature = np.where(ridge > 0, share * own + ridge, own)
        curvature[curvature <= 0] = 1.0
        least = np.maximum(ridge, _LEAST_CURVATURE * curvature)
        if objective.source.design.intercept:
            least[..., 0] = curvature[..., 0]
        return cls(point.diagonal, curvature, means, least)

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        step: Floats = (self.means * gradient[..., :1] - gradient) / self.curvature
        step = penalty.proximal_step(coefficients, step, self.curvature)
        step[..., 0] -= np.vecdot(self.means, step)
        return step

    def farthest(self, pull: Floats) -> float:
        """The most that the optimum can be away, in the same units as a step's length."""
        return float(np.sqrt(np.sum((pull - self.means * pull[..., :1]) ** 2 / self.least)))


def metric_at(objective: Objective, point: Point, checked: bool) -> Metric | None:
    """If `checked`, `None` stands for a Hessian that has too few digits."""
    assert point.diagonal is not None
    if point.hessian is None:
        return Diagonal.at(objective, point)
    if not checked or not objective.penalty.is_smooth:
        return Matrix(point.diagonal, Hessian(point.hessian, objective.large))
    root = inverse_root(point.hessian, objective.centers)
    return None if root is None else Inverse(point.diagonal, root)


class Secants:
    """L-BFGS on top of a metric: each past step shows the true curvature along it.

    A step is measured from the lowest point on the line of the step before, which interpolation
    gives without a pass. Near the optimum that makes the steps those of conjugate gradients.
    """

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
        self._lowest: tuple[Floats, Floats] | None = None

    @property
    def in_use(self) -> bool:
        return bool(self._pairs)

    def forget(self) -> None:
        self._pairs.clear()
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
        self._pairs.append((moved, turned, bend))
        pull = penalty.subgradient(start, gradient)
        share = -float(np.vdot(pull, moved)) / bend
        near = abs(after.value - before.value) < _NEARLY_QUADRATIC * abs(after.value)
        if near and 0.1 < share < 2:
            self._lowest = start + share * moved, gradient + share * turned

    def step(self, metric: Metric, point: Point, penalty: Penalty) -> tuple[Floats, float]:
        """A step downhill, and the objective's slope along it."""
        start, gradient = point.coefficients, point.gradient
        if self._pairs:
            step = _unshifted(self._corrected(metric, start, gradient, penalty), penalty)
            if (slope := penalty.slope(start, gradient, step)) < 0:
                return step, slope
            self.forget()
        step = _unshifted(metric.step(start, gradient, penalty), penalty)
        return step, min(penalty.slope(start, gradient, step), 0.0)

    def _corrected(
        self, metric: Metric, start: Floats, gradient: Floats, penalty: Penalty
    ) -> Floats:
        pull = penalty.subgradient(start, gradient)
        rest, shares = pull.copy(), []
        for moved, turned, bend in reversed(self._pairs):
            shares.append(np.vdot(moved, rest) / bend)
            rest -= shares[-1] * turned
        # A metric may be too bold or too timid as a whole, by a factor that the last step shows.
        _, turned, bend = self._pairs[-1]
        size, smooth = 1.0, Penalty(penalty.ridge)
        if penalty.is_smooth or isinstance(metric, Diagonal):
            turned = turned if penalty.is_smooth else turned * np.less(*penalty.face(start))
            expected = -float(np.vdot(turned, metric.step(start, turned, smooth)))
            size = min(bend / (expected or 1), 1e3)
        if penalty.is_smooth:
            step, face = size * metric.step(start, rest, penalty), None
        else:
            step = metric.step(start, size * (gradient + (rest - pull)), penalty.scaled(1.0, size))
            face = penalty.face(start + step)
        for (moved, turned, bend), share in zip(self._pairs, reversed(shares), strict=True):
            step -= (share + np.vdot(turned, step) / bend) * moved
        return step if face is None else np.clip(start + step, *face) - start


def _unshifted(step: Floats, penalty: Penalty) -> Floats:
    """Adding the same to every class changes no probability, so their sum is kept as it is."""
    return step if step.ndim == 1 else step - step.mean(axis=0) * penalty.smooth_columns
