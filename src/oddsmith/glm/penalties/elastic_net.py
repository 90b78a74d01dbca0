"""L1 beside the ridge, and bounds; with an exact active-set method for their Newton step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from oddsmith import native
from oddsmith.glm.penalties.coordinates import on_matrix
from oddsmith.glm.penalties.penalty import Penalty
from oddsmith.linalg.arrays import Floats, Indices, Mask, for_kernel
from oddsmith.linalg.hessian import Hessian
from oddsmith.util.caching import cached_property

# With no more coefficients than this, a sweep costs next to nothing beside a pass.
_WIDEST_FACE = 150
# Descent on so few is quick even as Python. Among equal optima, it then picks the same one always.
_FEW_FOR_PYTHON = 60
_ACCURACY, _FINE, _MOST_SWEEPS = 0.03, 1e-6, 300
# The faces of many coefficients for several classes are nearly singular, and each round of the
# exact method then gains little for the factorisation that it costs. Another pass gains more.
_MANY, _ROUNDS_FOR_CLASSES = 300, 10
_FEWEST_ENTERING = 10
_MOST_ROUNDS = 1000


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """Adds `sum(lasso * abs(b))`, with `lower <= b <= upper`."""

    lasso: Floats
    lower: Floats
    upper: Floats
    is_smooth: ClassVar[bool] = False

    @classmethod
    def bounding(cls, penalty: Penalty, lower: Floats, upper: Floats) -> "ElasticNet":
        """The smooth part of a penalty, within these bounds."""
        return cls(penalty.ridge, np.zeros(len(penalty.ridge)), lower, upper, blocks=penalty.blocks)

    def value(self, coefficients: Floats) -> float:
        prices = self.ridge * coefficients / 2 + np.copysign(self.lasso, coefficients)
        return float(np.vdot(prices, coefficients)) + self._value_of_blocks(coefficients)

    def slope(self, coefficients: Floats, gradient: Floats, step: Floats) -> float:
        """Where no sign changes this is linear in the step, and loses no digits."""
        moved = coefficients + step
        kept_sign = coefficients * moved > 0
        sizes = np.where(kept_sign, np.sign(moved) * step, np.abs(moved) - np.abs(coefficients))
        return float(np.vdot(gradient, step) + np.sum(self.lasso * sizes))

    def subgradient(self, coefficients: Floats, gradient: Floats) -> Floats:
        upward = gradient + np.where(coefficients < 0, -self.lasso, self.lasso)
        downward = gradient + np.where(coefficients > 0, self.lasso, -self.lasso)
        rises, falls = coefficients < self.upper, coefficients > self.lower
        return np.minimum(upward, 0) * rises + np.maximum(downward, 0) * falls

    def proximal_step(self, coefficients: Floats, step: Floats, curvature: Floats) -> Floats:
        target = coefficients + step
        shrunk = np.sign(target) * np.maximum(np.abs(target) - self.lasso / curvature, 0.0)
        return np.clip(shrunk + 0.0, self.lower, self.upper) - coefficients

    def newton_step(
        self, coefficients: Floats, gradient: Floats, hessian: Hessian, exactly: bool = False
    ) -> Floats:
        """Coordinate descent comes near it. Active sets go on, if that fails or is not enough."""
        start, slope, flat = coefficients.ravel(), gradient.ravel(), self._flat(gradient.shape)
        point, done, matrix = start, False, hessian.matrix
        descends = native.are_ready() or len(start) <= _FEW_FOR_PYTHON
        if descends and np.isfinite(hessian.single.diagonal()).all():
            accuracy = _ACCURACY if len(start) > _WIDEST_FACE else _FINE
            point, done = on_matrix(hessian.single, *flat.for_descent(start, slope, accuracy))
        if exactly or not done:
            slope = slope + matrix @ (point - start)
            creeps = gradient.ndim > 1 and len(start) > _MANY
            rounds = _ROUNDS_FOR_CLASSES if creeps else _MOST_ROUNDS
            point = _active_set(matrix, point, slope, flat.subgradient, flat.face, rounds)
        return (point - start).reshape(gradient.shape)

    def for_descent(
        self, coefficients: Floats, gradient: Floats, accuracy: float = _ACCURACY, sweeps: int = 2
    ) -> tuple[Any, ...]:
        """The problem as coordinate descent takes it, with the fewest `sweeps` that will do."""
        parts = coefficients, gradient, self.lasso, self.lower, self.upper
        return *map(for_kernel, parts), accuracy, sweeps, sweeps + _MOST_SWEEPS

    def face(self, coefficients: Floats, pull: Floats | None = None) -> tuple[Floats, Floats]:
        """A coefficient at zero or on a bound stays there, unless a subgradient `pull` frees it."""
        has_l1, side = self.lasso > 0, coefficients
        held = (has_l1 & (side == 0)) | (side <= self.lower) | (side >= self.upper)
        if pull is not None:
            held, side = held & (pull == 0), np.where(side == 0, -pull, side)
        lower = np.where(has_l1 & (side > 0), np.maximum(self.lower, 0), self.lower)
        upper = np.where(has_l1 & (side < 0), np.minimum(self.upper, 0), self.upper)
        return np.where(held, coefficients, lower), np.where(held, coefficients, upper)

    def feasible(self, coefficients: Floats) -> Floats:
        """Within the bounds, and on one if only rounding kept them off it."""
        rounding = 1e-15 * np.abs(coefficients)
        coefficients = np.where(coefficients - rounding <= self.lower, self.lower, coefficients)
        return np.where(coefficients + rounding >= self.upper, self.upper, coefficients)

    def threshold_ratios(self, gradient: Floats) -> Floats:
        pull = np.maximum(gradient * (self.lower < 0), -gradient * (self.upper > 0))
        return np.atleast_2d(pull).max(axis=0) / np.where(self.screened, self.lasso, np.inf)

    @cached_property
    def screened(self) -> Mask:
        """A block may pull a coefficient off zero where the loss does not."""
        return (self.lasso > 0) & (self.lower <= 0) & (self.upper >= 0) & ~self.in_blocks

    @cached_property
    def penalized(self) -> Mask:
        return self.diagonal + self.lasso > 0

    def _unconstrained(self) -> Mask:
        unbounded = np.atleast_2d(np.isinf(self.lower) & np.isinf(self.upper))
        return (self.lasso == 0) & unbounded.all(axis=0)

    @property
    def size(self) -> float:
        return float(self.lasso.sum()) or super().size

    def select(self, columns: Indices) -> "ElasticNet":
        parts = self.ridge, self.lasso, self.lower, self.upper
        blocks = tuple(each.select(columns) for each in self.blocks)
        return ElasticNet(*(part[columns] for part in parts), blocks=blocks, is_prior=self.is_prior)

    def scaled(self, l2: float, l1: float) -> Penalty:
        penalty = replace(self, ridge=l2 * self.ridge, lasso=l1 * self.lasso)
        return penalty.smooth_part if penalty._unconstrained().all() else penalty

    def _flat(self, shape: tuple[int, ...]) -> "ElasticNet":
        """With an entry for each coefficient of every class."""
        if len(shape) == 1:
            return self
        parts = self.ridge, self.lasso, self.lower, self.upper
        return ElasticNet(*(np.broadcast_to(part, shape).flatten() for part in parts))


def _active_set(
    hessian: Floats,
    start: Floats,
    gradient: Floats,
    subgradient: Callable[[Floats, Floats], Floats],
    face: Callable[..., tuple[Floats, Floats]],
    rounds: int,
) -> Floats:
    """The minimum of a quadratic plus L1, within bounds, however correlated the columns are.

    It solves on the face where no sign changes, goes as far as that face's edge, and repeats.
    """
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
            this = -float(move @ (pull[free] + block @ move / 2))
            if this >= gain:
                best, gain = trial, this
        gradient += (best - point[free]) @ hessian[free]
        reached = first == 1.0
        if np.array_equal(best, point[free]) or (reached and gain <= 1e-20 * gained):
            break
        point[free], gained = best, gained + gain
    return point
