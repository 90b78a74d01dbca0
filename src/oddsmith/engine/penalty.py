"""What is added to the summed loss, and the bounds on the coefficients."""

from dataclasses import dataclass

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Kinks:
    """The part that is not smooth: `sum(lasso * abs(b))`, with `lower <= b <= upper`."""

    lasso: Floats
    lower: Floats
    upper: Floats

    def change(self, coefficients: Floats, step: Floats) -> float:
        """Where no sign changes this is linear in the step, and loses no digits."""
        moved = coefficients + step
        kept_sign = coefficients * moved > 0
        sizes = np.where(kept_sign, np.sign(moved) * step, np.abs(moved) - np.abs(coefficients))
        return float(np.sum(self.lasso * sizes))

    def steepest(self, coefficients: Floats, gradient: Floats) -> Floats:
        """The smallest subgradient, which is zero at the optimum and nowhere else."""
        upward = gradient + np.where(coefficients < 0, -self.lasso, self.lasso)
        downward = gradient + np.where(coefficients > 0, self.lasso, -self.lasso)
        rises, falls = coefficients < self.upper, coefficients > self.lower
        return np.minimum(upward, 0) * rises + np.maximum(downward, 0) * falls

    def face(self, coefficients: Floats, pull: Floats | None = None) -> tuple[Floats, Floats]:
        """How far each coefficient can go before a kink.

        One that is on a kink stays there, unless the steepest descent `pull` takes it off.
        """
        kinked, side = self.lasso > 0, coefficients
        held = (kinked & (side == 0)) | (side <= self.lower) | (side >= self.upper)
        if pull is not None:
            held, side = held & (pull == 0), np.where(side == 0, -pull, side)
        lower = np.where(kinked & (side > 0), np.maximum(self.lower, 0), self.lower)
        upper = np.where(kinked & (side < 0), np.minimum(self.upper, 0), self.upper)
        return np.where(held, coefficients, lower), np.where(held, coefficients, upper)

    def flat(self, shape: tuple[int, ...]) -> "Kinks":
        """With an entry for each coefficient of every class."""
        parts = self.lasso, self.lower, self.upper
        return (
            self
            if len(shape) == 1
            else Kinks(*(np.broadcast_to(part, shape).flatten() for part in parts))
        )

    def nearest(self, target: Floats, curvature: Floats) -> Floats:
        """The minimum of `curvature * (b - target)**2 / 2` plus the kinks."""
        shrunk = np.sign(target) * np.maximum(np.abs(target) - self.lasso / curvature, 0.0)
        return np.clip(shrunk + 0.0, self.lower, self.upper)


@dataclass(frozen=True)
class Penalty:
    """`sum(ridge * b**2) / 2`, and any kinks. Each has an entry for each column of a design."""

    ridge: Floats
    kinks: Kinks | None = None

    @cached_property
    def shrinks(self) -> bool:
        return bool(self.ridge.any() or (self.kinks and self.kinks.lasso.any()))

    @cached_property
    def smooth_columns(self) -> Mask:
        if self.kinks is None:
            return np.ones(len(self.ridge), dtype=bool)
        unbounded = np.atleast_2d(np.isinf(self.kinks.lower) & np.isinf(self.kinks.upper))
        return (self.kinks.lasso == 0) & unbounded.all(axis=0)

    @property
    def size(self) -> float:
        """Its place along a path."""
        lasso = float(self.kinks.lasso.sum()) if self.kinks else 0.0
        return lasso or float(self.ridge.sum())

    def value(self, coefficients: Floats) -> float:
        prices = self.ridge * coefficients / 2
        if self.kinks is not None:
            prices += np.copysign(self.kinks.lasso, coefficients)
        return float(np.vdot(prices, coefficients))

    def select(self, columns: Indices) -> "Penalty":
        kinks = self.kinks
        return Penalty(
            self.ridge[columns],
            kinks and Kinks(kinks.lasso[columns], kinks.lower[columns], kinks.upper[columns]),
        )

    def scaled(self, l2: float, l1: float) -> "Penalty":
        kinks = self.kinks and Kinks(l1 * self.kinks.lasso, self.kinks.lower, self.kinks.upper)
        penalty = Penalty(l2 * self.ridge, kinks)
        return Penalty(penalty.ridge) if penalty.smooth_columns.all() else penalty

    def feasible(self, coefficients: Floats) -> Floats:
        """Within the bounds, and on one if only rounding kept them off it."""
        if self.kinks is None:
            return coefficients
        lower, upper, rounding = self.kinks.lower, self.kinks.upper, 1e-15 * np.abs(coefficients)
        coefficients = np.where(coefficients - rounding <= lower, lower, coefficients)
        return np.where(coefficients + rounding >= upper, upper, coefficients)
