"""The optimum at each of scikit-learn's `C`, however large that is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from oddsmith.errors import ConvergenceError, warn
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL, Family
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.objective import Objective
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.solve.solve import Separated, solve
from oddsmith.solve.tuning.path import Path
from oddsmith.util.caching import cached_property

# Where no optimum exists scikit-learn returns wherever it stopped, so a faint penalty stands in.
_C_UNDER_SEPARATION = 1e6
# A larger `C` is a way to ask for no penalty, and what is left of one may be lost in rounding.
_HUGE_C = 1e6
# The least penalty, for each row and on a standardised column, that still holds the coefficients
# of separated classes or of collinear columns. Each is tried only if the one before has failed.
_FLOORS = 1e-12, 1e-10, 1e-8, 1e-6
# With more coefficients than this, L1 finds a faint penalty's optimum only by way of stronger ones.
_FEW_COEFFICIENTS = 200
_DESCENT = [float(f"1e-{power}") for power in range(2, 13)]
# A floor can have held a standardised coefficient back only if that has grown beyond this.
_STRAINED = 30.0


@dataclass
class Optima:
    """Of some rows, under one `l1_ratio`. Each fit starts from the one before."""

    data: Dataset
    ratio: float
    near: Floats | None
    _steps: list[float] = field(default_factory=list)

    def along(self, Cs: Floats) -> Iterator[tuple[Floats, int]]:
        """For each of some rising `C`, the coefficients and how many steps they took."""
        on_path = Cs[(Cs <= _HUGE_C) & (self.ratio > 0)]
        if len(on_path):
            yield from map(self._finished, self._followed([self._penalty(C) for C in on_path]))
        for C in Cs[len(on_path) :]:
            self.near = self._unpenalized() if np.isinf(C) else self._penalized(C)
            yield self._finished(self.near, has_l1=self.ratio > 0 and np.inf > C)

    def _finished(self, found: Floats, has_l1: bool = True) -> tuple[Floats, int]:
        design = self.data.design
        steps = max(len(self._steps), has_l1)  # Those that L1 solves together share their steps.
        self._steps.clear()
        return _balanced(
            found, np.arange(design.width) < design.intercept if has_l1 else True
        ), steps

    def _unpenalized(self) -> Floats:
        try:
            return self._solved(self._penalty(np.inf))
        except Separated:
            warn(
                "The classes are separated, so without a penalty there is no optimum. This is the "
                f"fit at C={_C_UNDER_SEPARATION:g}. Give a finite C.",
                ConvergenceWarning,
            )
        return Optima(self.data, 0.0, self.near, self._steps)._penalized(_C_UNDER_SEPARATION)

    def _penalized(self, C: float) -> Floats:
        """Under the very penalty asked for, unless only rounding would then decide the result."""
        if C <= _HUGE_C:
            with suppress(ConvergenceError):  # Beside huge columns any `C` is huge.
                return self._solved(self._penalty(C))
        found = self._floored(C)
        design = self.data.design
        sizes = (abs(design.working(found)) * design.spread)[..., self._unit.penalized]
        if sizes.max(initial=0.0) > _STRAINED and self._needs_no_penalty:
            with suppress(ConvergenceError):
                return self._solved(self._penalty(C))
        return found

    def _floored(self, C: float) -> Floats:
        for floor in _FLOORS[:-1]:
            with suppress(ConvergenceError):
                return self._down_to(floor, C)
        return self._down_to(_FLOORS[-1], C)

    def _down_to(self, floor: float, C: float) -> Floats:
        if not self.ratio or np.prod(self.data.shape) <= _FEW_COEFFICIENTS:
            return self._solved(self._penalty(C, floor))
        *_, found = self._followed([self._penalty(C, each) for each in _DESCENT if each >= floor])
        return found

    def _followed(self, penalties: list[Penalty]) -> Iterator[Floats]:
        design, objective = self.data.design, Objective.of(self.data, self._family, self._unit)
        for solution in Path(objective, self._steps.append).follow(penalties):
            yield design.placed(objective.to_user(solution.coefficients), design.width)

    @cached_property
    def _needs_no_penalty(self) -> bool:
        """Whether the likelihood has one maximum, so that any penalty, however faint, has too."""
        design = self.data.design
        if design.width < design.rows:
            with suppress(Separated, ConvergenceError):
                return not solve(self.data, self._family, self._penalty(np.inf)).aliased
        return False

    def _penalty(self, C: float, floor: float = 0.0) -> Penalty:
        l2, l1 = (1 - self.ratio) / C, self.ratio / C
        if not floor:
            return self._unit.scaled(l2, l1)
        unit, spread = self._unit, self.data.design.spread
        least = floor * self.data.total_weight
        ridge = unit.ridge * np.maximum(l2, (1 - self.ratio) * least * spread**2)
        lasso = unit.lasso * np.maximum(l1, self.ratio * least * spread)
        return ElasticNet(ridge, lasso, unit.lower, unit.upper).scaled(1.0, 1.0)

    def _solved(self, penalty: Penalty) -> Floats:
        start = None if self.near is None else self.data.design.working(_balanced(self.near))
        found = solve(self.data, self._family, penalty, near=start, progress=self._steps.append)
        return found.coefficients

    @property
    def _family(self) -> Family:
        return LOGISTIC if self.data.response.ndim == 1 else MULTINOMIAL

    @cached_property
    def _unit(self) -> ElasticNet:
        design = self.data.design
        slopes = 1.0 * (design.positions >= design.intercept)
        unbounded = np.full(design.width, np.inf)
        return ElasticNet(slopes, slopes, -unbounded, unbounded)


def _balanced(coefficients: Floats, columns: Any = True) -> Floats:
    """With these columns summing to zero over the classes, which changes no probability."""
    if coefficients.ndim == 1:
        return coefficients
    return coefficients - columns * coefficients.mean(axis=0)
