"""Damped Newton: the one loop behind every default fit."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, sqrt
from typing import TypeAlias

import numpy as np

from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.linalg.arrays import Floats, namespace
from oddsmith.linalg.hessian import Hessian, Inverse
from oddsmith.solve.newton.hessian_schedule import is_quasi_newton
from oddsmith.solve.newton.metrics import ByColumns, Diagonal, Inverted, Matrix, Metric, metric_at
from oddsmith.solve.newton.secants import Secants
from oddsmith.solve.newton.stopping import NewtonRule, OnDrift, QuasiNewtonRule, is_rash
from oddsmith.solve.objective import Objective, Point
from oddsmith.solve.passes.dataset import Dataset
from oddsmith.solve.passes.derivatives import Curvature
from oddsmith.solve.passes.sums import EXACT

Progress: TypeAlias = Callable[[float], None]
"""Called after each step with the mean loss."""

MOST_EXACT_STEPS = 200
_MOST_QUASI_NEWTON_STEPS = 5000

# The relative rounding error of a summed loss, with room to spare.
_LOSS_NOISE = 1e-11
# A row with this loss pulls on the coefficients, but has no curvature to say how far.
_LOST = 50.0
# A step that overshoots by more than this factor has probably run into an outlier.
_WALL = 50.0
# From a row with this loss, Newton's step may be thousands of times too long.
_STRANDED = 10.0
# A last step may be this many times longer under the metric than its slope makes it seem.
_MOST_SIDEWAYS = 10
# Curvature this many times what typical values would give costs a difference four digits.
_TYING = 1e8

_TOO_LITTLE = (
    "The data say too little about some coefficients to find them in floating point. "
    "Look for wild values and nearly identical columns, or use a larger l2 penalty."
)
# A coefficient with less curvature than a few rows give may move the log odds by only so much.
_FAINT, _STRIDE = 4.0, 2.0


class NonFiniteError(OddsmithError):
    """The loss or its derivatives cannot be computed at the starting point."""

    def __str__(self) -> str:
        return (
            "The data hold values too large to compute with (beyond about 1e150). Correct them, or "
            "divide the column by a constant."
        )


class IllConditioned(ConvergenceError):
    """Newton cannot go on in these coordinates. A caller may know of better ones."""

    def __init__(self, coefficients: Floats) -> None:
        super().__init__(_TOO_LITTLE)
        self.coefficients = coefficients


def too_little() -> ConvergenceError:
    return ConvergenceError(_TOO_LITTLE)


@dataclass(frozen=True)
class Start:
    coefficients: Floats
    cold: bool = False
    """Whether it gives every row the same prediction. Otherwise it is taken to be near."""
    diagonal: Floats | None = None
    """Of a Hessian near there, if one is known."""
    instead: "Callable[[], Start] | None" = None
    """Another start, in case this one proves to put a row far to the wrong side."""


@dataclass(frozen=True)
class Optimum:
    objective: Objective
    coefficients: Floats
    before: Point
    """The point from which the last step was taken."""
    metric: Metric
    secants: Secants
    last_step: float
    """The length of that step under the metric."""

    @property
    def inverse(self) -> Inverse | None:
        """Of the Hessian, if the fit ended on an exact one."""
        return self.metric.inverse if isinstance(self.metric, Inverted) else None

    @property
    def loss(self) -> float:
        """The summed loss without any penalty. So short a step changes it as a quadratic does."""
        sums, step = self.before.sums, self.coefficients - self.before.coefficients
        bend = self.last_step**2
        if self.objective.penalty.shrinks:
            bend = max(bend - self.objective.penalty.ridge @ np.atleast_2d(step**2).sum(axis=0), 0)
        return max(float(sums.loss + np.vdot(sums.gradient, step) + 0.5 * bend), 0.0)


def minimize(
    objective: Objective,
    start: Start | Optimum,
    progress: Progress = lambda _: None,
    *,
    on_drift: OnDrift | None = None,
    most_steps: int | None = None,
    rough: float = 0.0,
) -> Optimum:
    """Find the optimum, or raise.

    It may go on from the optimum of an objective that differs only in its L1. `on_drift` is
    called when the loss has stopped falling while some log odds keep moving, as they do under
    separation. A step shorter than `rough` is good enough to end on.
    """
    quasi, penalty = is_quasi_newton(objective), objective.penalty
    exact_rule = NewtonRule(objective, on_drift, rough)
    rule: NewtonRule | QuasiNewtonRule = exact_rule
    metric: Metric | None
    if isinstance(start, Optimum):
        point, metric, secants = objective.repriced(start.before), start.metric, start.secants
        secants.restart()
        if quasi:
            rule = QuasiNewtonRule(objective, on_drift, rough, metric)
    else:
        curvature, metric, secants = EXACT, None, Secants.suiting(objective)
        if quasi:
            rule = QuasiNewtonRule(objective, on_drift, rough)
            curvature = rule.first(start.diagonal, near=not start.cold)
        point = objective.evaluate(start.coefficients, curvature)
        lost = not (point.sums.worst_loss < _LOST and isfinite(point.value))
        if start.instead and lost and not objective.family.quadratic:
            return minimize(
                objective,
                start.instead(),
                progress,
                on_drift=on_drift,
                most_steps=most_steps,
                rough=rough,
            )
    largest = 0.0 if point.diagonal is None else point.diagonal.max()
    if not isfinite(point.sums.loss + point.gradient.sum() + largest):
        raise NonFiniteError()
    if not isfinite(point.value):
        raise IllConditioned(point.coefficients)
    most_steps = most_steps or (_MOST_QUASI_NEWTON_STEPS if quasi else MOST_EXACT_STEPS)

    previous, last_length, thrown = point, np.inf, False
    for count in range(most_steps):
        if point.curvature is not None and point.curvature.renews:
            metric = metric_at(objective, point, checked=objective.infers or not quasi)
            if not isinstance(metric, Diagonal) and objective.has_true_hessian:
                secants.forget()
            if rule.hands_over and point.curvature.exact:
                rule = exact_rule
        if metric is None:
            if rule is exact_rule or (point.curvature and point.curvature.exact):
                raise IllConditioned(point.coefficients)
            point = objective.evaluate(point.coefficients, EXACT)
            continue
        step, slope = secants.step(metric, point, objective.penalty)
        length = sqrt(-slope)
        if objective.family.by_class and objective.infers and objective.basis is None:
            point, step = _anchored(objective, point, step, metric.diagonal)
        progress(point.sums.loss / objective.data.total_weight)

        done, request = rule.judge(point, metric, step, length)
        if (
            done
            and not penalty.is_smooth
            and secants.in_use
            and _goes_sideways(metric, step, length)
        ):
            secants.forget()
            continue
        if done:
            if rule is not exact_rule and not rough and is_rash(objective, point, step, length):
                step, length = 0 * step, 0.0
            coefficients = objective.penalty.feasible(point.coefficients + step)
            return Optimum(objective, coefficients, point, metric, secants, length)
        if count == 0 and isinstance(start, Start) and start.cold and point.hessian is not None:
            boost = _first_boost(objective, length)
            step, slope = boost * step, boost * slope
        elif 0.55 * last_length < length < 0.65 * last_length:
            boost = _outlier_boost(objective, previous, point)
            step, slope = boost * step, boost * slope
        elif (
            thrown and -slope > 2 * point.value and point.hessian is not None and penalty.is_smooth
        ):
            # The step promises more than the whole loss.
            step, slope = _steadied(objective, point, point.hessian)
        last_length = length
        previous, point = point, line_search(objective, point, step, slope, request)
        stranded = point.sums.worst_loss > max(previous.sums.worst_loss + 2, _STRANDED)
        thrown = stranded and objective.basis is None
        if not isinstance(metric, ByColumns) and (
            rule is not exact_rule or not objective.has_true_hessian
        ):
            secants.remember(previous, point, penalty)

    raise ConvergenceError(
        f"The fit did not reach the optimum in {most_steps:,} Newton steps. Look for wild values "
        "in the columns and the offset, raise max_iter, or add a penalty such as l2=1e-4."
    )


def _anchored(
    objective: Objective, point: Point, step: Floats, diagonal: Floats
) -> tuple[Point, Floats]:
    """An outlier can tie two classes so tightly that their difference is in the last digits.

    Adding the same to every class changes nothing, so in such a column one of them is held at zero.
    """
    wild = diagonal.max(axis=0) > _TYING * objective.ordinary_curvature
    if not wild.any():
        return point, step
    held = diagonal.argmax(axis=0), np.arange(len(wild))
    coefficients = point.coefficients - wild * point.coefficients[held]
    return point._replace(coefficients=coefficients), step - wild * step[held]


def _goes_sideways(metric: Metric, step: Floats, length: float) -> bool:
    """Projected onto a face, a corrected step can go far although it gains next to nothing."""
    if not isinstance(metric, Matrix):
        return False
    flat = step.ravel()
    return bool(flat @ (metric.hessian.matrix @ flat) > (_MOST_SIDEWAYS * length) ** 2)


def _first_boost(objective: Objective, length: float) -> float:
    """Newton's first step from a constant is least squares, which falls short by `1 - R**2`.

    Stretching it gives the linear discriminant, the optimum if each class is normally distributed.
    """
    data = objective.data
    plain = objective.has_true_hessian and not data.has_offset and objective.penalty.is_smooth
    if not (objective.family.has_classes and plain and objective.source.design.intercept):
        return 1.0
    freedom = max(objective.size // data.design.width - 1, 1)
    return 1 / max(1 - length**2 / (data.total_weight * freedom), 0.4)


def _outlier_boost(objective: Objective, previous: Point, point: Point) -> float:
    """While an outlier makes up a column's curvature, each step divides it only by `e`.

    Such steps are all alike, and shorten by `sqrt(e)`. This takes half of all that could follow.
    """
    if previous.diagonal is None or point.diagonal is None or objective.basis is not None:
        return 1.0
    falling = 2 * point.diagonal < previous.diagonal
    excess = np.max(falling * point.diagonal / objective.ordinary_curvature)
    return max(float(np.log1p(excess)) / 2, 1.0) if excess < np.inf else 1.0


def _steadied(objective: Objective, point: Point, hessian: Hessian) -> tuple[Floats, float]:
    """A step and its slope, with one more row's worth of curvature in every column.

    Otherwise a rare column whose rows have lost theirs takes over the step, and holds up the rest.
    """
    extra = (
        objective.source.design.spread**2 * objective.data.total_weight / objective.data.design.rows
    )
    metric = Matrix(extra, hessian.plus(np.broadcast_to(extra, point.gradient.shape).ravel()))
    return Secants().step(metric, point, objective.penalty)


def line_search(
    objective: Objective, point: Point, step: Floats, slope: float, curvature: Curvature | None
) -> Point:
    """Shorten the step until it lowers the objective, and throws no row far to the wrong side.

    Such a row would have no curvature left with which to come back.
    """
    noise = _LOSS_NOISE * abs(point.value) + point.rounding
    # A row that is lost already may be one that the optimum gives up, however far it goes.
    worst = point.sums.worst_loss
    worst_allowed = 2 * worst * max(worst / _LOST, 1.0) + 10
    size = 1.0
    for _ in range(100):
        moved = objective.penalty.feasible(point.coefficients + size * step)
        trial = objective.evaluate(moved, curvature)
        rise = trial.value - point.value
        if objective.family.quadratic:
            if point.curvature is not None and point.curvature.exact:
                return trial
            # Rounding in a loss near zero would hide the fall, which the gradients give exactly.
            bend = float(np.vdot(trial.gradient - point.gradient, step))
            overshoot, rise = 0.0, min(rise, size * (slope + bend / 2))
        else:
            overshoot = trial.sums.worst_loss / worst_allowed
        if overshoot <= 1 and rise <= 1e-4 * size * slope + noise:
            return trial
        if overshoot > 1 and size == 1 and (curbed := _curbed(objective, point, step)) is not None:
            step, slope = curbed, float(np.vdot(point.gradient, curbed))
            continue
        if _WALL < overshoot < np.inf:
            share = _share_to_the_wall(objective, point, size * step, size * slope, worst_allowed)
            # Among many lost rows, stopping for each that crosses would make no progress.
            size *= min(share if worst < _LOST else max(share, 1 / overshoot), 0.5)
            continue
        # The minimum of the parabola through what is known, kept within reason.
        shrink = min(max(2 * (1 + rise / (size * -slope or 1.0)), 2.0), 10.0)
        size /= (
            max(shrink, overshoot) if isfinite(rise) else 4.0 if isfinite(trial.sums.loss) else 1e3
        )
    raise IllConditioned(point.coefficients)


def _curbed(objective: Objective, point: Point, step: Floats) -> Floats | None:
    """The step with a limit on each coefficient that has next to no curvature, if that changes it.

    A rare flag's can be thousands of times too long, and shortening all of it would stall the rest.
    """
    if point.diagonal is None or objective.basis is not None or not objective.penalty.is_smooth:
        return None
    spread = objective.source.design.spread
    limit = np.where(point.diagonal < _FAINT * spread**2, _STRIDE / spread, np.inf)
    # A column's step is shortened for all its classes alike, so that their sum stays as it is.
    shares = np.atleast_2d(limit / np.maximum(np.abs(step), 1e-300)).min(axis=0)
    curbed = step * np.minimum(shares, 1.0)
    return curbed if shares.min() < 0.5 and np.vdot(point.gradient, curbed) < 0 else None


def _share_to_the_wall(
    objective: Objective, point: Point, step: Floats, slope: float, loss: float
) -> float:
    """The share of a step at which the first row that it would give this `loss` starts to resist.

    An outlier that is far to the right side shows no curvature, so it is a wall that no model of
    the objective sees. Shortening the step by trial would only creep up to it.
    """
    coefficients, family = point.coefficients, objective.class_family

    def share(batch: Dataset) -> Floats:
        before = family.margins(batch.predictor(coefficients), batch.response)
        fall = -family.margins(batch.design.predict(step), batch.response)
        xp = namespace(before)
        thrown = (batch.weighted(fall - before - loss / 2) > 0) & (fall > 0)
        # Where its own pull cancels the slope, but no farther than keeps some of its curvature.
        # One that is on the wrong side pulls all it can already, and goes twice as far.
        balance = xp.minimum(xp.log(batch.weighted(fall) / -slope), before - 1)
        wall = xp.where(before > 0, xp.clip(balance, min=-1.0), 2 * before - 1)
        return xp.min(xp.where(thrown, (before - wall) / fall, 1.0))

    return float(objective.data.total(share, lambda one, other: namespace(one).minimum(one, other)))
