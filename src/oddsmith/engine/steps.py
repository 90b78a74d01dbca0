"""From a gradient to a step. A metric stands for the Hessian, and secants correct it."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats
from oddsmith.engine.factor import DampedFactor, inverse_root
from oddsmith.engine.objective import Objective, Point
from oddsmith.engine.penalty import Kinks, Penalty
from oddsmith.engine.proximal import active_set

# With more free coefficients than this, coordinate descent beats factorising.
_WIDEST_FACE = 150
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

    def step(self, coefficients: Floats, gradient: Floats, kinks: Kinks | None) -> Floats:
        """To the minimum of the quadratic with this gradient, plus the kinks."""


@dataclass(frozen=True)
class Inverse:
    """A Hessian that is known to be well conditioned."""

    diagonal: Floats
    root: Floats
    """`root @ root.T` is its inverse."""

    def step(self, coefficients: Floats, gradient: Floats, kinks: Kinks | None) -> Floats:
        return -(self.root @ (gradient.ravel() @ self.root)).reshape(gradient.shape)


@dataclass(frozen=True)
class Matrix:
    """Any Hessian, exact or sketched."""

    diagonal: Floats
    hessian: Floats
    large: bool

    def step(self, coefficients: Floats, gradient: Floats, kinks: Kinks | None) -> Floats:
        if kinks is None:
            return -self._factor.solve(gradient.ravel()).reshape(gradient.shape)
        start, slope, flat = coefficients.ravel(), gradient.ravel(), kinks.flat(gradient.shape)
        point, done = start, False
        if self.large and len(start) > _WIDEST_FACE and np.isfinite(self._single.diagonal()).all():
            from oddsmith.engine.coordinates import descend_coordinates

            point, done = descend_coordinates(self._single, start, slope, flat, 0.03, 200)
        if not done:
            point = active_set(self.hessian, point, slope + self.hessian @ (point - start), flat)
        return (point - start).reshape(gradient.shape)

    @cached_property
    def _factor(self) -> DampedFactor:
        return DampedFactor(self.hessian)

    @cached_property
    def _single(self) -> Floats:
        return np.ascontiguousarray(self.hessian, dtype=np.float32)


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
        if objective.penalty.kinks is None:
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

    def step(self, coefficients: Floats, gradient: Floats, kinks: Kinks | None) -> Floats:
        step = (self.means * gradient[..., :1] - gradient) / self.curvature
        if kinks is not None:
            step = kinks.nearest(coefficients + step, self.curvature) - coefficients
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
    if not checked or objective.penalty.kinks:
        return Matrix(point.diagonal, point.hessian, objective.large)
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
        """Under other kinks, the curvature is the same but the lowest point is not."""
        self._lowest = None

    def remember(self, before: Point, after: Point, kinks: Kinks | None) -> None:
        start, gradient = self._lowest or (before.coefficients, before.gradient)
        moved, turned = after.coefficients - start, after.gradient - gradient
        self._lowest = None
        if not (bend := float(np.vdot(moved, turned))) > 0:
            return
        self._pairs.append((moved, turned, bend))
        pull = gradient if kinks is None else kinks.steepest(start, gradient)
        share = -float(np.vdot(pull, moved)) / bend
        near = abs(after.value - before.value) < _NEARLY_QUADRATIC * abs(after.value)
        if near and 0.1 < share < 2:
            self._lowest = start + share * moved, gradient + share * turned

    def step(self, metric: Metric, point: Point, penalty: Penalty) -> tuple[Floats, float]:
        """A step downhill, and the objective's slope along it."""
        kinks = penalty.kinks
        if self._pairs:
            step = self._corrected(metric, point.coefficients, point.gradient, kinks)
            if (slope := _slope(point, step := _unshifted(step, penalty), kinks)) < 0:
                return step, slope
            self.forget()
        step = _unshifted(metric.step(point.coefficients, point.gradient, kinks), penalty)
        return step, min(_slope(point, step, kinks), 0.0)

    def _corrected(
        self, metric: Metric, start: Floats, gradient: Floats, kinks: Kinks | None
    ) -> Floats:
        pull = gradient if kinks is None else kinks.steepest(start, gradient)
        rest, shares = pull.copy(), []
        for moved, turned, bend in reversed(self._pairs):
            shares.append(np.vdot(moved, rest) / bend)
            rest -= shares[-1] * turned
        # A metric may be too bold or too timid as a whole, by a factor that the last step shows.
        _, turned, bend = self._pairs[-1]
        size = 1.0
        if kinks is None or isinstance(metric, Diagonal):
            turned = turned if kinks is None else turned * np.less(*kinks.face(start))
            size = min(bend / (-float(np.vdot(turned, metric.step(start, turned, None))) or 1), 1e3)
        if kinks is None:
            step, face = size * metric.step(start, rest, None), None
        else:
            scaled = Kinks(size * kinks.lasso, kinks.lower, kinks.upper)
            step = metric.step(start, size * (gradient + (rest - pull)), scaled)
            face = kinks.face(start + step)
        for (moved, turned, bend), share in zip(self._pairs, reversed(shares), strict=True):
            step -= (share + np.vdot(turned, step) / bend) * moved
        return step if face is None else np.clip(start + step, *face) - start


def _unshifted(step: Floats, penalty: Penalty) -> Floats:
    """Adding the same to every class changes no probability, so their sum is kept as it is."""
    return step if step.ndim == 1 else step - step.mean(axis=0) * penalty.smooth_columns


def _slope(point: Point, step: Floats, kinks: Kinks | None) -> float:
    slope = float(np.vdot(point.gradient, step))
    return slope if kinks is None else slope + kinks.change(point.coefficients, step)
