"""Damped Newton: the one loop behind every default fit."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.factor import inverse_root
from oddsmith.engine.objective import Objective, Point, change_bound
from oddsmith.engine.sums import EXACT, Curvature
from oddsmith.errors import ConvergenceError, OddsmithError

Progress: TypeAlias = Callable[[float], None]
"""Called after each step with the mean loss."""

# An outlier holds progress to one unit of log odds a step; this many see off a value of 1e80.
MOST_STEPS = 200

# Step lengths are in standard errors: the Newton decrement.
_NEAR = 0.03
_NEAR_ENOUGH_FOR_A_LAST_STEP = 1e-2
_ROUNDING_LENGTH, _ROUNDING_CHANGE = 1e-6, 1e-4
# The relative rounding error of a summed loss, with room to spare.
_LOSS_NOISE = 1e-11
# A sketch with this many rows for each column cuts the error about thirtyfold a step.
_SKETCH_ROWS_PER_COLUMN = 2000
_SKETCH_GAIN = 0.03
_MOST_SKETCHES = 10


class NonFiniteError(OddsmithError):
    """The loss or its derivatives cannot be computed at the starting point."""


class IllConditioned(Exception):
    """Newton cannot go on in these coordinates."""

    def __init__(self, coefficients: Floats) -> None:
        self.coefficients = coefficients


@dataclass(frozen=True)
class Optimum:
    objective: Objective
    coefficients: Floats
    before: Point
    """The point from which the last step was taken."""
    root: Floats
    """`root @ root.T` is the inverse of the Hessian there."""
    last_step: float
    """The length of that step under the Hessian."""

    @property
    def loss(self) -> float:
        """The summed loss without any penalty. So short a step changes it as a quadratic does."""
        sums, step = self.before.sums, self.coefficients - self.before.coefficients
        bend = self.last_step**2 if sums.gram is None else step @ sums.gram @ step
        return max(float(sums.loss + sums.gradient @ step + 0.5 * bend), 0.0)


def minimize(
    objective: Objective,
    start: Floats,
    progress: Progress,
    *,
    earlier_hessian: Floats | None = None,
    on_drift: Callable[[Objective, Floats], None] | None = None,
    most_steps: int = MOST_STEPS,
    rough: float = 0.0,
) -> Optimum:
    """Find the optimum, or raise.

    An `earlier_hessian`, from a sample, lets the first steps use sketched curvature. `on_drift`
    is called when the loss has stopped falling while some log odds keep moving, as they do under
    separation. A step shorter than `rough` is good enough to end on.
    """
    curvature = EXACT if earlier_hessian is None else _request(earlier_hessian, sketch=True)
    point = objective.evaluate(start, curvature)
    if not _is_finite(point):
        raise NonFiniteError(
            "The data hold values too large to compute with (beyond about 1e150). "
            "Correct them, or divide the column by a constant."
        )
    lightest = 1.0 if objective.data.weights is None else float(objective.data.weights.min())
    secants: deque[tuple[Floats, Floats]] = deque(maxlen=0 if objective.has_true_hessian else 10)
    root, last_change, last_length = None, np.inf, np.inf

    for count in range(most_steps):
        if point.hessian is not None:
            root = inverse_root(point.hessian, objective.data.design.center)
        sketched = point.curvature is not None and point.curvature.rate < np.inf
        if root is None:
            if not sketched:
                raise IllConditioned(point.coefficients)
            point = objective.evaluate(point.coefficients, EXACT)
            continue
        step = _direction(root, point.gradient, secants)
        length = float(np.sqrt(max(float(-point.gradient @ step), 0.0)))
        progress(point.sums.loss / objective.data.total_weight)

        if objective.family.quadratic:
            # The first step is exact but for rounding, and a second removes that.
            if count > 0:
                return Optimum(objective, point.coefficients + step, point, root, length)
            point = objective.evaluate(point.coefficients + step, None)
            continue

        done = length < rough
        if length < _NEAR and not sketched and not done:
            change = objective.largest_change(point, step)
            stuck, last_change = change > last_change / 2, change
            done = (length < _NEAR_ENOUGH_FOR_A_LAST_STEP and change <= objective.tolerance) or (
                stuck and length < _ROUNDING_LENGTH and change < _ROUNDING_CHANGE
            )
            if stuck and not done and on_drift and length < _NEAR * np.sqrt(lightest):
                on_drift(objective, point.coefficients)
        if done:
            return Optimum(objective, point.coefficients + step, point, root, length)

        if earlier_hessian is not None and point.hessian is not None:
            # The exact Hessian is paid for once, where the next step promises to be the last.
            expected_change = _SKETCH_GAIN * min(change_bound(point, step), 3 * length)
            ready = expected_change < objective.tolerance and length < 0.1
            slow = count >= _MOST_SKETCHES or (length > last_length / 2 and length < 1)
            curvature = _request(point.hessian, sketch=sketched and not ready and not slow)
        previous, last_length = point, length
        point = _line_search(objective, point, step, curvature)
        moved, turned = (
            point.coefficients - previous.coefficients,
            point.gradient - previous.gradient,
        )
        if moved @ turned > 0:
            secants.append((moved, turned))

    raise ConvergenceError(
        f"The fit did not reach the optimum in {most_steps} Newton steps. Look for wild values "
        "in the columns and the offset, raise max_iter, or add a penalty such as l2=1e-4."
    )


def _is_finite(point: Point) -> bool:
    parts = (point.value, point.gradient, 0.0 if point.hessian is None else point.hessian)
    return all(np.all(np.isfinite(part)) for part in parts)


def _request(hessian: Floats, sketch: bool) -> Curvature:
    return Curvature(1 / hessian.diagonal(), _SKETCH_ROWS_PER_COLUMN if sketch else np.inf)


def _direction(root: Floats, gradient: Floats, secants: deque[tuple[Floats, Floats]]) -> Floats:
    """Newton's step. Where the Hessian is approximate, L-BFGS corrects it from past steps."""
    shares = []
    for moved, turned in reversed(secants):
        shares.append(moved @ gradient / (moved @ turned))
        gradient = gradient - shares[-1] * turned
    step = root @ (root.T @ gradient)
    for (moved, turned), share in zip(secants, reversed(shares), strict=True):
        step += (share - turned @ step / (moved @ turned)) * moved
    return -step


def _line_search(objective: Objective, point: Point, step: Floats, curvature: Curvature) -> Point:
    """Shorten the step until it lowers the objective, and throws no row far to the wrong side.

    Such a row would have no curvature left with which to come back.
    """
    slope, noise = point.gradient @ step, _LOSS_NOISE * abs(point.value)
    worst_allowed = 2 * point.sums.worst_loss + 10
    size = 1.0
    for _ in range(100):
        trial = objective.evaluate(point.coefficients + size * step, curvature)
        overshoot = trial.sums.worst_loss / worst_allowed
        if overshoot <= 1 and trial.value <= point.value + 1e-4 * size * slope + noise:
            return trial
        size /= max(2.0, overshoot) if np.isfinite(overshoot) else 1e3
    raise IllConditioned(point.coefficients)
