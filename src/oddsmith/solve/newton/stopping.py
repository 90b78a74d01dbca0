"""When Newton may stop, and what its next pass should find out.

A step's length is the Newton decrement: the distance to the optimum, in standard errors.
"""

from collections.abc import Callable
from math import log, log10, sqrt
from typing import TypeAlias

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.solve.newton.hessian_schedule import HessianSchedule
from oddsmith.solve.newton.metrics import Diagonal, Metric
from oddsmith.solve.objective import Objective, Point, change_bound
from oddsmith.solve.passes.derivatives import Curvature
from oddsmith.solve.passes.sums import EXACT
from oddsmith.util.caching import cached_property

OnDrift: TypeAlias = Callable[[Objective, Floats], None]
Verdict: TypeAlias = tuple[bool, Curvature | None]
"""Whether this step is the last and, if not, the curvature to ask for after it."""

# With the objective's tolerance, this bounds the error after the last step at 5e-5.
_NEAR = 0.05
# A small fit whose step is longer than this, but shrinking fast, is neither done nor drifting.
_FAR = 1e-6
_ROUNDING_LENGTH, _ROUNDING_CHANGE = 1e-6, 1e-4
# Curvature this many times what typical values would give comes from a few wild ones.
_WILD = 1e3
# A last step that moves some row's log odds this far shows that they have not settled.
_UNSETTLED = 0.05
# Steps that swell and shrink so many times, and stay this short, are circling the optimum.
_MOST_PEAKS, _CIRCLE = 3, 1e-2
# A last step may raise the objective by this share, which rounding could explain.
_HARMLESS = 1e-9


class NewtonRule:
    """For steps that have the exact Hessian: the last is short, and moves no row's log odds."""

    hands_over = False

    def __init__(self, objective: Objective, on_drift: OnDrift | None, rough: float) -> None:
        self._objective, self._on_drift, self._rough = objective, on_drift, rough
        self._last_change = self._last_length = np.inf
        self._stepped = self._rising = False
        self._peaks = 0

    def judge(self, point: Point, metric: Metric, step: Floats, length: float) -> Verdict:
        objective = self._objective
        if objective.family.quadratic:
            # The first step is exact but for rounding, and a second removes that.
            done, self._stepped = self._stepped, True
            return done, None
        if length < self._rough:
            return True, None
        is_circling = not objective.penalty.is_smooth and self._circles(length)
        if is_circling and _is_harmless(objective, point, step, length):
            return True, None
        hurrying, self._last_length = _FAR < length < self._last_length / 10, length
        if length < _NEAR and (objective.large or not hurrying):
            tolerance = objective.tolerance(
                step, _movement(objective, metric, length), metric.diagonal
            )
            change = objective.largest_change(point, step, tolerance)
            stuck, self._last_change = change > self._last_change / 2, change
            if change <= tolerance:
                return True, None
            if stuck and length < _ROUNDING_LENGTH and change < _ROUNDING_CHANGE:
                return True, None
            if stuck and self._on_drift and length < _NEAR * sqrt(objective.data.lightest):
                self._on_drift(objective, point.coefficients)
        # The rows' lengths may show that the next step is the last, without a pass of its own.
        measures = objective.large or (length < _NEAR and objective.data.design.dense.compiled)
        return False, Curvature(_inverted(metric.diagonal)) if measures else EXACT

    def _circles(self, length: float) -> bool:
        """L1 can pull an outlier back to its wall again and again, by less than the loss shows."""
        was_rising, self._rising = self._rising, length > self._last_length
        self._peaks = (self._peaks + (was_rising and not self._rising)) * (length < _CIRCLE)
        return self._peaks >= _MOST_PEAKS


class QuasiNewtonRule:
    """For steps whose Hessians are rationed.

    A fit that needs its covariance asks for the exact Hessian where the next step should be the
    last, and `NewtonRule` takes over. Any other ends when its rate of progress shows that the step
    leaves it close enough.
    """

    def __init__(
        self,
        objective: Objective,
        on_drift: OnDrift | None,
        rough: float,
        inherited: Metric | None = None,
    ) -> None:
        self._objective, self._on_drift, self._rough = objective, on_drift, rough
        # A matrix from a nearby problem is about as good as a small sketch.
        self._schedule = HessianSchedule(
            objective, 0.0 if isinstance(inherited, Diagonal | None) else 16.0
        )
        self._change_per_length = 3.0
        self._metric: Metric | None = None
        self.hands_over = False
        self._best, self._since_best = np.inf, 0
        # The error spreads over the coefficients, so each of many has a small share of it.
        spread = max(1.0, sqrt(objective.size) / 5)
        self._tolerance = 5e-5 * spread
        if not objective.large:  # Passes are cheap, so digits are too.
            self._tolerance = self._tolerance / 20 if objective.data.design.stored > 2**19 else 2e-9

    def first(self, diagonal: Floats | None, near: bool) -> Curvature:
        known = self._objective.guessed_diagonal() if diagonal is None else diagonal
        return self._schedule.first(self._scales(known), near)

    def judge(self, point: Point, metric: Metric, step: Floats, length: float) -> Verdict:
        objective = self._objective
        if metric is not self._metric:
            self._metric, self._trusts = metric, self._is_trusted(metric)
            self._metric_scales = self._scales(metric.diagonal)
        scales = self._metric_scales
        if self._on_drift and _separates(objective, point):
            self._on_drift(objective, point.coefficients)
        unit, movement = self._unit(point), _movement(objective, metric, length)
        error = length / unit
        if isinstance(metric, Diagonal) and not self._rough:
            pull = objective.penalty.subgradient(point.coefficients, point.gradient)
            error = max(error, metric.farthest(pull) / unit)
        gain = self._schedule.gain(error, movement)

        if self._rough:
            if error < (wanted := self._rough):
                return True, None
        elif objective.infers:
            if length and (bound := change_bound(point, step)) < np.inf:
                self._change_per_length = min(bound / length, 3.0)
            tolerance = objective.tolerance(gain * step, gain * movement, metric.diagonal)
            wanted = min(tolerance / self._change_per_length, _NEAR) / unit
            if error * gain <= wanted or self._schedule.struggling:
                self.hands_over = True
                return False, Curvature(scales)
        else:
            wanted = self._tolerance * (1 - gain) / max(gain, 0.2)
            close = error <= wanted or self._is_rounding(point, metric, length, error)
            if self._trusts:
                if close:
                    return True, None
            elif close and point.diagonal is not None:
                return self._verified(point, metric, step)
            elif close or error * gain <= wanted:
                return False, Curvature(scales, rate=0.0, renews=False)
        return False, self._schedule.next(scales, gain, movement, log10(error / wanted))

    @cached_property
    def _wild(self) -> Floats:
        ridge = self._objective.penalty.ridge
        return _WILD * (self._objective.ordinary_curvature - ridge) + 2 * ridge

    def _scales(self, diagonal: Floats) -> Floats:
        """An outlier's curvature falls so fast that a sketch scaled by it would miss that row."""
        ordinary = self._objective.ordinary_curvature
        return _inverted(np.where(diagonal > self._wild, ordinary, diagonal))

    def _unit(self, point: Point) -> float:
        """Light weights, or a response in small units, must not make every length look short."""
        data = self._objective.data
        unit = sqrt(min(data.total_weight / data.design.rows, 1.0))
        if self._objective.family.quadratic:
            unit *= sqrt(2 * point.value / data.total_weight) or 1.0
        return unit

    def _is_rounding(self, point: Point, metric: Metric, length: float, error: float) -> bool:
        self._since_best = 0 if error < self._best else self._since_best + 1
        self._best = min(error, self._best)
        if not self._since_best:
            return False
        size = sqrt(np.vdot(metric.diagonal, point.coefficients**2))
        return length <= 1e-13 * size or (self._since_best > 20 and error < 1e-4)

    def _is_trusted(self, metric: Metric) -> bool:
        """Whether every column is penalised, and no wild value makes up its curvature."""
        objective = self._objective
        held = objective.penalty.penalized[objective.source.design.intercept :]
        return objective.family.quadratic or bool(
            held.all() and np.all(metric.diagonal <= self._wild)
        )

    def _verified(self, point: Point, metric: Metric, step: Floats) -> Verdict:
        """A stale metric could hide a column whose curvature collapsed, as an outlier's does."""
        assert point.diagonal is not None
        fresh = np.all(metric.diagonal <= 4 * point.diagonal)
        if fresh and self._objective.largest_change(point, step, _UNSETTLED) <= _UNSETTLED:
            return True, None
        if self._on_drift:
            self._on_drift(self._objective, point.coefficients)
        return False, self._schedule.renewed(self._scales(point.diagonal))


def is_rash(objective: Objective, point: Point, step: Floats, length: float) -> bool:
    """Whether a last step does harm. Among separated rows an old metric cannot tell."""
    return _separates(objective, point) and not _is_harmless(objective, point, step, length)


def _separates(objective: Objective, point: Point) -> bool:
    """Whether every row's own class is the likeliest."""
    return point.sums.worst_loss < log(2) and objective.family.has_classes


def _is_harmless(objective: Objective, point: Point, step: Floats, length: float) -> bool:
    """A row with no curvature left adds nothing to the length of a step that would throw it."""
    moved = objective.evaluate(objective.penalty.feasible(point.coefficients + step), None)
    return moved.value <= point.value * (1 + _HARMLESS) + length**2


def _movement(objective: Objective, metric: Metric, length: float) -> float:
    """The typical change in a row's log odds. The intercept's curvature is that of all rows."""
    if objective.family.quadratic:
        return 0.0
    total = float(metric.diagonal[..., 0].sum()) if objective.source.design.intercept else 0.0
    return length / sqrt(total or objective.data.total_weight / 8)


def _inverted(diagonal: Floats) -> Floats:
    return 1 / np.where(diagonal > 0, diagonal, 1.0)
