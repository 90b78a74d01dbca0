"""What a solver may ask of a penalty, with the answers of one that is smooth."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.linalg.hessian import Hessian
from oddsmith.util.caching import cached_property


@dataclass(frozen=True)
class Penalty:
    """`sum(ridge * b**2) / 2`, with an entry for each column of a design.

    A subclass adds a part that is not smooth. Every `gradient` and Hessian given to it includes
    the ridge's, and leaves that part out.
    """

    ridge: Floats
    is_smooth: ClassVar[bool] = True

    def value(self, coefficients: Floats) -> float:
        return float(np.vdot(self.ridge * coefficients / 2, coefficients))

    def slope(self, coefficients: Floats, gradient: Floats, step: Floats) -> float:
        """What the step changes in the objective, if its smooth part were linear."""
        return float(np.vdot(gradient, step))

    def subgradient(self, coefficients: Floats, gradient: Floats) -> Floats:
        """The smallest, which is zero at the optimum and nowhere else."""
        return gradient

    def proximal_step(self, coefficients: Floats, step: Floats, curvature: Floats) -> Floats:
        """What becomes of a step that has this diagonal curvature."""
        return step

    def newton_step(self, coefficients: Floats, gradient: Floats, hessian: Hessian) -> Floats:
        """To the minimum of the quadratic, plus the part that is not smooth."""
        return -hessian.solve(gradient.ravel()).reshape(gradient.shape)

    def face(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """How far each coefficient can go while the penalty stays smooth."""
        return np.array(-np.inf), np.array(np.inf)

    def feasible(self, coefficients: Floats) -> Floats:
        return coefficients

    def threshold_ratios(self, gradient: Floats) -> Floats:
        """For each `screened` column that is at zero: above 1, it would leave."""
        return np.zeros(len(self.ridge))

    @cached_property
    def screened(self) -> Mask:
        """The columns that it holds at zero if it is strong enough."""
        return np.zeros(len(self.ridge), dtype=bool)

    @cached_property
    def penalized(self) -> Mask:
        return self.ridge > 0

    @cached_property
    def shrinks(self) -> bool:
        return bool(self.penalized.any())

    @cached_property
    def smooth_columns(self) -> Mask:
        return np.ones(len(self.ridge), dtype=bool)

    @property
    def size(self) -> float:
        """Its place along a path."""
        return float(self.ridge.sum())

    def select(self, columns: Indices) -> "Penalty":
        return Penalty(self.ridge[columns])

    def scaled(self, l2: float, l1: float) -> "Penalty":
        """With the ridge times `l2`, and the rest times `l1`."""
        return Penalty(l2 * self.ridge)
