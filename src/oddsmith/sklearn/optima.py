"""From scikit-learn's `C` to a penalty that has an optimum, however large that `C` is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from oddsmith.errors import ConvergenceError, warn
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.tuning.sequence import PenaltySequence, SequenceFit, balanced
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


class Optima:
    """The optima of some rows under one `l1_ratio`."""

    def __init__(self, data: Dataset, ratio: float, near: Floats | None) -> None:
        self._data, self._ratio = data, ratio
        self._family = LOGISTIC if data.response.ndim == 1 else MULTINOMIAL
        self._sequence = PenaltySequence(data, self._family, near)

    def along(self, Cs: Floats) -> Iterator[tuple[Floats, int]]:
        """For each of some rising `C`, the coefficients and how many steps they took."""
        on_path = Cs[(Cs <= _HUGE_C) & (self._ratio > 0)]
        for fit in self._sequence.follow([self._penalty(C) for C in on_path]):
            yield self._as_in_sklearn(fit, has_l1=True)
        for C in Cs[len(on_path) :]:
            fit = self._unpenalized() if np.isinf(C) else self._penalized(C)
            yield self._as_in_sklearn(fit, has_l1=self._ratio > 0 and np.inf > C)

    def _as_in_sklearn(self, fit: SequenceFit, has_l1: bool) -> tuple[Floats, int]:
        """Each column sums to zero over the classes, unless L1 has decided its sum."""
        columns = slice(self._data.design.intercept if has_l1 else None)
        coefficients = fit.coefficients.copy()
        coefficients[..., columns] = balanced(coefficients[..., columns])
        return coefficients, max(fit.steps, has_l1)

    def _unpenalized(self) -> SequenceFit:
        try:
            return self._sequence.fit(self._penalty(np.inf))
        except Separated:
            warn(
                "The classes are separated, so without a penalty there is no optimum. This is the "
                f"fit at C={_C_UNDER_SEPARATION:g}. Give a finite C.",
                ConvergenceWarning,
            )
        self._ratio = 0.0  # Every later C is infinite too, so none needs the ratio.
        return self._penalized(_C_UNDER_SEPARATION)

    def _penalized(self, C: float) -> SequenceFit:
        """Under the very penalty asked for, unless only rounding would then decide the result."""
        if C <= _HUGE_C:
            with suppress(ConvergenceError):  # Beside huge columns any `C` is huge.
                return self._sequence.fit(self._penalty(C))
        floored, design = self._floored(C), self._data.design
        sizes = abs(design.working(floored.coefficients)) * design.spread
        if sizes[..., self._unit.penalized].max(initial=0.0) > _STRAINED and self._needs_no_penalty:
            with suppress(ConvergenceError):
                exact = self._sequence.fit(self._penalty(C))
                return replace(exact, steps=floored.steps + exact.steps)
        return floored

    def _floored(self, C: float) -> SequenceFit:
        for floor in _FLOORS[:-1]:
            with suppress(ConvergenceError):
                return self._down_to(floor, C)
        return self._down_to(_FLOORS[-1], C)

    def _down_to(self, floor: float, C: float) -> SequenceFit:
        if not self._ratio or np.prod(self._data.shape) <= _FEW_COEFFICIENTS:
            return self._sequence.fit(self._penalty(C, floor))
        penalties = [self._penalty(C, each) for each in _DESCENT if each >= floor]
        fits = list(self._sequence.follow(penalties))
        return replace(fits[-1], steps=sum(each.steps for each in fits))

    @cached_property
    def _needs_no_penalty(self) -> bool:
        """Whether the likelihood has one maximum, so that any penalty, however faint, has too."""
        design = self._data.design
        if design.width < design.rows:
            with suppress(Separated, ConvergenceError):
                return not solve(self._data, self._family, self._penalty(np.inf)).aliased
        return False

    def _penalty(self, C: float, floor: float = 0.0) -> Penalty:
        l2, l1 = (1 - self._ratio) / C, self._ratio / C
        if not floor:
            return self._unit.scaled(l2, l1)
        unit, spread = self._unit, self._data.design.spread
        least = floor * self._data.total_weight
        ridge = unit.penalized * np.maximum(l2, (1 - self._ratio) * least * spread**2)
        lasso = unit.penalized * np.maximum(l1, self._ratio * least * spread)
        return ElasticNet(ridge, lasso, unit.lower, unit.upper).scaled(1.0, 1.0)

    @cached_property
    def _unit(self) -> ElasticNet:
        """The penalty with both strengths at 1, on every coefficient but the intercept."""
        design = self._data.design
        slopes = 1.0 * (design.positions >= design.intercept)
        unbounded = np.full(design.width, np.inf)
        return ElasticNet(slopes, slopes, -unbounded, unbounded)
