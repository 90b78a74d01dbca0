"""Newton for problems whose Hessian costs many passes, so that most steps do without a new one.

A fit that needs its covariance asks for the exact Hessian when the next step should be the last,
and is plain Newton from then on. Any other fit ends when its rate of progress shows that the step
leaves it close enough.
"""

from dataclasses import replace
from math import log10, sqrt

import numpy as np

from oddsmith.glm.sums import EXACT, HessianRequest
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.newton import safeguards
from oddsmith.solve.newton.large.coordinate_descent import ColumnDescent
from oddsmith.solve.newton.large.nystrom import DiagonalHessian
from oddsmith.solve.newton.large.sketches import HessianSchedule
from oddsmith.solve.newton.plain import (
    NEAR,
    AnyHessian,
    OnDrift,
    Optimum,
    Preconditioner,
    Start,
    reciprocals,
)
from oddsmith.solve.newton.secants import SecantNewton
from oddsmith.solve.objective import Objective, change_bound

# A Hessian from a nearby problem is about as good as a sketch at this rate.
_INHERITED_RATE = 16.0
# The most that a step is assumed to change a row's predictor, for each unit of its length.
_CHANGE_PER_LENGTH = 3.0
# Curvature this many times what typical values would give comes from a few wild ones.
_WILD = 1e3
# A last step that moves some row's predictor this far shows that the fit has not settled.
_UNSETTLED = 0.05
# A last step may be this many times longer under the Hessian than its slope makes it seem.
_MOST_SIDEWAYS = 10
# The error that a large fit may be left with: in standard errors, and as a share of its objective.
_LARGE_TOLERANCE, _UNSEEN = 5e-5, 1e-9
# A step takes as long over each coefficient as a pass does over so many entries.
_PER_COEFFICIENT = 16


class QuasiNewton(SecantNewton):
    most_steps = 5000

    def __init__(self, objective: Objective, on_drift: OnDrift | None, rough: float) -> None:
        super().__init__(objective, on_drift, rough)
        self._schedule = HessianSchedule(objective)
        self._tolerance = _tolerance(objective)
        self._change_per_length = _CHANGE_PER_LENGTH
        self._is_plain = False
        self._least_error, self._steps_since_least = np.inf, 0

    def first_request(self, start: Start) -> HessianRequest:
        request = self._schedule.first(near=not start.cold)
        if not request.rate:
            return request
        known = self.objective.guessed_diagonal() if start.diagonal is None else start.diagonal
        return replace(request, scales=reciprocals(known))

    def resume(self, optimum: Optimum) -> None:
        super().resume(optimum)
        self._adopt(optimum.preconditioner)
        if not isinstance(optimum.preconditioner, DiagonalHessian):
            self._schedule.rate = _INHERITED_RATE

    def update_preconditioner(self) -> None:
        objective, point, found = self.objective, self.point, self.point.curvature
        if found is None or not found.renews:
            return
        if point.hessian is None:
            self._adopt((ColumnDescent if found.sweeps else DiagonalHessian).at(objective, point))
        elif not objective.infers:  # No covariance rests on it, so it may be singular.
            assert point.diagonal is not None
            self._adopt(AnyHessian(point.diagonal, point.hessian))
        elif (factorized := self.factorized()) is not None:
            self._adopt(factorized)
        elif found.exact:
            raise safeguards.IllConditioned(point.coefficients)
        else:  # Only the sketch may be to blame.
            self.point = objective.evaluate(point.coefficients, EXACT)
            self.update_preconditioner()
        if objective.has_true_hessian and not isinstance(self.preconditioner, DiagonalHessian):
            self.secants.forget()

    @property
    def needs_secants(self) -> bool:
        is_exact = self._is_plain or isinstance(self.preconditioner, ColumnDescent)
        return not (is_exact and self.objective.has_true_hessian)

    def has_converged(self) -> bool:
        if self._is_plain:
            return super().has_converged()
        if self.on_drift and self._separates:
            self.on_drift(self.objective, self.point.coefficients)
        if not self._is_close():
            return False
        if self._goes_sideways():
            self.secants.forget()
            self.find_step()
            return self.has_converged()
        # Among separated rows, an old preconditioner cannot tell whether the last step does harm.
        last = self.objective, self.point, self.step, self.length
        if self._separates and not self.rough and not safeguards.is_harmless(*last):
            self.step, self.slope = 0 * self.step, 0.0
        return True

    def _adopt(self, preconditioner: Preconditioner) -> None:
        self.preconditioner = preconditioner
        self._scales = reciprocals(preconditioner.diagonal)
        self._is_trusted = _cannot_go_stale(self.objective, preconditioner.diagonal)

    def _is_close(self) -> bool:
        """Whether the step ends close enough to the optimum. If not, set the `request`."""
        objective, error, movement = self.objective, self._error(), self.movement
        gain = self._schedule.gain(error, movement)
        # A posterior's covariance needs the exact Hessian, however rough its mode may be.
        if self.rough and not (objective.infers and objective.penalty.is_prior):
            wanted = self.rough
            if error < wanted:
                return True
        elif objective.infers:
            wanted = max(self._error_for_an_exact_step(gain), self.rough / self._unit / 2)
            if error * gain <= wanted or self._schedule.struggling:
                self._is_plain, self.request = True, HessianRequest(self._scales)
                return False
        else:
            wanted = self._tolerance_here() * (1 - gain) / max(gain, 0.2)
            seems_close = error <= wanted or self._is_rounding(error)
            if seems_close and (self._is_trusted or self.point.diagonal is not None):
                return self._is_trusted or self._is_confirmed()
            if not self._is_trusted and (seems_close or error * gain <= wanted):
                self.request = HessianRequest(
                    self._scales, rate=0.0, renews=False
                )  # To confirm it.
                return False
        self.request = self._schedule.next(self._scales, gain, movement, log10(error / wanted))
        return False

    def _tolerance_here(self) -> float:
        """Many coefficients may share a larger error, but not one that shows in the objective."""
        unseen = sqrt(2 * _UNSEEN * abs(self.point.value)) / self._unit
        return min(self._tolerance, max(unseen, _LARGE_TOLERANCE))

    def _error(self) -> float:
        """The estimated distance to the optimum, in `_unit`."""
        error, point = self.length, self.point
        if isinstance(self.preconditioner, DiagonalHessian) and not self.rough:
            pull = self.objective.penalty.subgradient(point.coefficients, point.gradient)
            error = max(error, self.preconditioner.farthest(pull))
        return error / self._unit

    @property
    def _unit(self) -> float:
        """Light weights, or a response in small units, must not make every length look short."""
        data = self.objective.data
        unit = sqrt(min(data.total_weight / data.design.rows, 1.0))
        if self.objective.family.quadratic:
            unit *= sqrt(2 * self.point.value / data.total_weight) or 1.0
        return unit

    def _error_for_an_exact_step(self, gain: float) -> float:
        """The error from which one step with the exact Hessian should end the fit."""
        if self.length and (bound := change_bound(self.point, self.step)) < np.inf:
            self._change_per_length = min(bound / self.length, _CHANGE_PER_LENGTH)
        diagonal = self.preconditioner.diagonal
        tolerance = self.objective.tolerance(gain * self.step, gain * self.movement, diagonal)
        return min(tolerance / self._change_per_length, NEAR) / self._unit

    def _is_rounding(self, error: float) -> bool:
        """Whether the error has stopped falling because only rounding is left."""
        if error < self._least_error:
            self._least_error, self._steps_since_least = error, 0
            return False
        self._steps_since_least += 1
        size = sqrt(np.vdot(self.preconditioner.diagonal, self.point.coefficients**2))
        return self.length <= 1e-13 * size or (self._steps_since_least > 20 and error < 1e-4)

    def _is_confirmed(self) -> bool:
        """Check the preconditioner against the diagonal at this point, or else ask for a new one.

        A stale one could hide a column whose curvature has collapsed, as an outlier's does.
        """
        objective, point = self.objective, self.point
        assert point.diagonal is not None
        is_fresh = np.all(self.preconditioner.diagonal <= 4 * point.diagonal)
        if is_fresh and objective.largest_change(point, self.step, _UNSETTLED) <= _UNSETTLED:
            return True
        if self.on_drift:
            self.on_drift(objective, point.coefficients)
        self.request = self._schedule.renewed(reciprocals(point.diagonal))
        return False

    def _goes_sideways(self) -> bool:
        """Whether a corrected step goes far although it gains next to nothing.

        It can if L1 or bounds have projected it, or if an outlier's curvature spoils the secants.
        """
        objective = self.objective
        is_doubtful = not objective.penalty.is_smooth or not (self._is_trusted or self.rough)
        if not (self.secants.in_use and is_doubtful):
            return False
        if not isinstance(self.preconditioner, AnyHessian) or objective.levels:
            return False  # There is no square matrix by which to measure it.
        flat, hessian = self.step.ravel(), self.preconditioner.hessian.matrix
        return bool(flat @ (hessian @ flat) > (_MOST_SIDEWAYS * self.length) ** 2)

    @property
    def _separates(self) -> bool:
        """Whether every row is on the right side, so that larger coefficients would fit better."""
        return self.point.sums.worst_loss < self.objective.family.separating_loss


def _tolerance(objective: Objective) -> float:
    """The error that a fit without a covariance may be left with, in standard errors."""
    # The error spreads over the coefficients, so each of many has a small share of it.
    tolerance = _LARGE_TOLERANCE * max(1.0, sqrt(objective.size) / 5)
    if objective.large:
        return tolerance
    # Passes are cheap, so more digits are too.
    data = objective.data.sample
    is_plain = not (data.design.others or objective.family.by_class)
    cost = data.design.stored if is_plain else data.work + _PER_COEFFICIENT * objective.size
    return tolerance / 20 if cost > 2**19 else 2e-9


def _cannot_go_stale(objective: Objective, diagonal: Floats) -> bool:
    """Whether every column is penalised, and no wild value makes up its curvature."""
    if objective.family.quadratic:
        return True
    penalty = objective.penalty
    if not penalty.penalized[objective.source.design.intercept :].all():
        return False
    wild = _WILD * (objective.ordinary_curvature - penalty.diagonal) + 2 * penalty.diagonal
    return bool(np.all(diagonal <= wild))
