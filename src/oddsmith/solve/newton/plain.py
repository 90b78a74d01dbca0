"""Plain Newton: the exact Hessian and a full step, until a step is too short to matter.

A step's length is the Newton decrement: the distance to the optimum, in standard errors.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any, Protocol, TypeAlias

import numpy as np

from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import EXACT, HessianRequest
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Hessian, Inverse
from oddsmith.solve.newton import safeguards
from oddsmith.solve.objective import Objective, Point

OnDrift: TypeAlias = Callable[[Objective, Floats], None]

MOST_EXACT_STEPS = 200
NEAR = 0.05
"""The longest last step. With the objective's tolerance, it bounds the error after that at 5e-5."""

# A small fit whose step is this many tolerances long, but shrinking fast, is not done or drifting.
_FAR = 50
# Steps that have stopped shrinking are rounding error if they are within both of these.
_ROUNDING_LENGTH, _ROUNDING_CHANGE = 1e-6, 1e-4


class Preconditioner(Protocol):
    """What turns a gradient into a step: the Hessian, or something cheaper in its place."""

    @property
    def diagonal(self) -> Floats:
        """The diagonal of the Hessian at the point where this was made."""

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """The step to the minimum of the quadratic with this gradient, plus any L1 and bounds."""


@dataclass(frozen=True)
class InvertedHessian:
    """A Hessian that is known to be well conditioned."""

    diagonal: Floats
    inverse: Inverse

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return -self.inverse.times(gradient.ravel()).reshape(gradient.shape)


@dataclass(frozen=True)
class AnyHessian:
    """A Hessian that may be sketched or singular, or that serves a penalty that is not smooth."""

    diagonal: Floats
    hessian: Hessian
    exactly: bool = False

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return penalty.newton_step(coefficients, gradient, self.hessian, self.exactly)


@dataclass(frozen=True)
class Start:
    coefficients: Floats
    cold: bool = False
    """Whether it gives every row the same prediction. Otherwise it is taken to be near."""
    diagonal: Floats | None = None
    """The diagonal of a Hessian near there, if one is known."""
    instead: "Callable[[], Start] | None" = None
    """Another start, in case this one proves to fit some row very badly."""
    steps: int = 0
    """The full Newton steps that led to it, if they seemed to reach the optimum."""


@dataclass(frozen=True)
class Optimum:
    objective: Objective
    coefficients: Floats
    before: Point
    """The point from which the last step was taken."""
    preconditioner: Preconditioner
    last_step: float
    """The length of that step."""
    memory: Any = None
    """What else the solver has learnt, for one of its kind that resumes from here."""

    @property
    def inverse(self) -> Inverse | None:
        """The inverse of the Hessian, if the fit ended on an exact one."""
        last = self.preconditioner
        return last.inverse if isinstance(last, InvertedHessian) else None

    @property
    def loss(self) -> float:
        """The summed loss without any penalty. So short a step changes it as a quadratic does."""
        sums, step = self.before.sums, self.coefficients - self.before.coefficients
        bend, penalty = self.last_step**2, self.objective.penalty
        if penalty.shrinks:
            bend = max(bend - penalty.curvature_along(self.before.coefficients, step), 0.0)
        return max(float(sums.loss + np.vdot(sums.gradient, step) + 0.5 * bend), 0.0)


class Newton:
    """The state of one minimisation, and the steps that `minimize` calls in turn."""

    most_steps = MOST_EXACT_STEPS

    point: Point
    previous: Point
    preconditioner: Preconditioner
    step: Floats
    slope: float
    """The objective's slope along the step."""
    request: HessianRequest | None
    """The curvature that the next pass is to find. `None` keeps the preconditioner."""

    def __init__(self, objective: Objective, on_drift: OnDrift | None, rough: float) -> None:
        self.objective, self.on_drift, self.rough = objective, on_drift, rough
        self._has_refined = False
        self._last_length = self._last_change = np.inf
        self._circling = safeguards.Circling()

    @property
    def length(self) -> float:
        return sqrt(-self.slope)

    @property
    def mean_loss(self) -> float:
        return self.point.sums.loss / self.objective.data.total_weight

    @property
    def movement(self) -> float:
        """How far the step moves a typical row's predictor."""
        objective = self.objective
        if objective.family.quadratic:
            return 0.0
        # The intercept's curvature is the sum of all the rows'.
        has_intercept = objective.source.design.intercept
        total = float(self.preconditioner.diagonal[..., 0].sum()) if has_intercept else 0.0
        return self.length / sqrt(total or objective.data.total_weight / 8)

    def begin(self, start: Start) -> None:
        self.point = self.objective.evaluate(start.coefficients, self.first_request(start))
        self.previous = self.point

    def first_request(self, start: Start) -> HessianRequest:
        if start.steps and start.diagonal is not None:  # As for any step that may be the last.
            return HessianRequest(reciprocals(start.diagonal))
        return EXACT

    def resume(self, optimum: Optimum) -> None:
        """Go on without a pass from the optimum under another L1."""
        self.previous = self.point = self.objective.repriced(optimum.before)
        self.preconditioner = optimum.preconditioner

    def update_preconditioner(self) -> None:
        """Factorise the Hessian, if the last pass found one."""
        if self.point.curvature is None:
            return
        if (factorized := self.factorized()) is None:
            raise safeguards.IllConditioned(self.point.coefficients)
        self.preconditioner = factorized

    def factorized(self) -> Preconditioner | None:
        """The point's Hessian, or `None` if it is too ill-conditioned for an exact result."""
        diagonal, hessian = self.point.diagonal, self.point.hessian
        assert diagonal is not None
        assert hessian is not None
        if not self.objective.penalty.is_smooth:
            return AnyHessian(diagonal, hessian, exactly=self.objective.family.quadratic)
        if self.objective.family.is_bounded:  # A bound's steepness says nothing of the columns.
            inverse = hessian.inverted()
        else:
            inverse = hessian.inverse(self.objective.centers)
        return None if inverse is None else InvertedHessian(diagonal, inverse)

    def find_step(self) -> None:
        objective = self.objective
        self.step, self.slope = self.direction()
        if objective.family.by_class and objective.infers and objective.basis is None:
            diagonal = self.preconditioner.diagonal
            self.point, self.step = safeguards.anchored(objective, self.point, self.step, diagonal)

    def direction(self) -> tuple[Floats, float]:
        """A step downhill, and the objective's slope along it."""
        point, penalty = self.point, self.objective.penalty
        step = self.preconditioner.step(point.coefficients, point.gradient, penalty)
        step = keeping_class_sums(step, penalty)
        return step, min(penalty.slope(point.coefficients, point.gradient, step), 0.0)

    def has_converged(self) -> bool:
        """Whether the step is the last. If not, this also sets the `request`."""
        objective, length = self.objective, self.length
        if objective.family.quadratic:
            # The first step is exact but for rounding, and a second removes that.
            done, self._has_refined, self.request = self._has_refined, True, None
            return done
        if length < self.rough or self._is_circling() or (length < NEAR and self._has_settled()):
            return True
        self.request = EXACT
        if objective.large or (length < NEAR and objective.data.design.dense.compiled):
            # The rows' lengths bound the next step's changes, which then need no pass of their own.
            self.request = HessianRequest(reciprocals(self.preconditioner.diagonal))
        return False

    def take_step(self) -> None:
        stretch = self._stretch()
        self._last_length, self.previous = self.length, self.point
        self.point = safeguards.line_search(
            self.objective, self.point, stretch * self.step, stretch * self.slope, self.request
        )

    def optimum(self) -> Optimum:
        objective, penalty = self.objective, self.objective.penalty
        end = penalty.feasible(self.point.coefficients + self.step)
        if not (penalty.is_smooth or objective.family.quadratic or self.rough):
            safeguards.require_stationary(penalty, self.point, end, self.preconditioner.diagonal)
        return Optimum(objective, end, self.point, self.preconditioner, self.length)

    def _has_settled(self) -> bool:
        """Whether a short step also leaves every row's predictor nearly where it is."""
        objective, point, length = self.objective, self.point, self.length
        tolerance = objective.tolerance(self.step, self.movement, self.preconditioner.diagonal)
        if not objective.large and _FAR * tolerance < length < self._last_length / 10:
            return False
        change = objective.largest_change(point, self.step, tolerance)
        is_stuck, self._last_change = change > self._last_change / 2, change
        is_rounding = is_stuck and length < _ROUNDING_LENGTH and change < _ROUNDING_CHANGE
        if change <= tolerance or is_rounding:
            return True
        if is_stuck and self.on_drift and length < NEAR * sqrt(objective.data.lightest):
            self.on_drift(objective, point.coefficients)
        return False

    def _is_circling(self) -> bool:
        objective = self.objective
        if objective.penalty.is_smooth or not self._circling.goes_on(self.length):
            return False
        return safeguards.is_harmless(objective, self.point, self.step, self.length)

    def _stretch(self) -> float:
        """How many times the step to try: 1, unless it is known to fall short."""
        if safeguards.is_creeping(self._last_length, self.length):
            return safeguards.stride_past_outlier(self.objective, self.previous, self.point)
        return 1.0


def keeping_class_sums(step: Floats, penalty: Penalty) -> Floats:
    """Adding the same to every class changes no probability, so their sum is kept as it is."""
    return step if step.ndim == 1 else step - step.mean(axis=0) * penalty.zero_sum_columns


def reciprocals(diagonal: Floats) -> Floats:
    return 1 / np.where(diagonal > 0, diagonal, 1.0)
