"""What Newton does when a full step will not do, and how it gives up.

Most fits use nothing here but the first trial of `line_search`. The rest is for outliers. A row
far out in a tail of its loss has next to no curvature, so the Hessian cannot say how far to move.
"""

from functools import partial
from math import isfinite

import numpy as np

from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import HessianRequest
from oddsmith.linalg.arrays import Floats, Indices, to_host
from oddsmith.solve.objective import Objective, Point

# The relative rounding error of a summed loss, with room to spare.
_LOSS_NOISE = 1e-11
# A step must achieve this share of the fall that its slope promises (Armijo's condition).
_SUFFICIENT_FALL = 1e-4
_MOST_TRIALS, _MOST_BISECTIONS = 100, 60
# A row with this loss is lost: it pulls on the coefficients, but its curvature is no guide.
_LOST = 50.0
# A step that gives a row this many times the loss allowed has probably run into an outlier.
_WALL = 50.0
# A row at a wall may always reach this loss, which is that of log odds of 1 on the wrong side.
_LOSS_AT_A_WALL = 1.3
# Curvature this many times what typical values would give costs a difference four digits.
_TYING = 1e8
# A last step may raise the objective by this share, which rounding could explain.
_HARMLESS = 1e-9
# Steps that swell and shrink so many times, and stay this short, are circling the optimum.
_MOST_PEAKS, _CIRCLE = 3, 1e-2
# A coefficient with less curvature than a few rows give may move a predictor by only so much.
_FAINT, _STRIDE = 4.0, 2.0

_TOO_LITTLE = (
    "The data say too little about some coefficients to find them in floating point. "
    "Look for wild values and nearly identical columns, or use a larger l2 penalty."
)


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
    """The error for a fit that is ill-conditioned in every set of coordinates that was tried."""
    return ConvergenceError(_TOO_LITTLE)


def require_finite(point: Point) -> None:
    largest = 0.0 if point.diagonal is None else point.diagonal.max()
    if not isfinite(point.sums.loss + point.gradient.sum() + largest):
        raise NonFiniteError()
    if not isfinite(point.value):
        raise IllConditioned(point.coefficients)


def require_stationary(penalty: Penalty, point: Point, end: Floats, diagonal: Floats) -> None:
    """Refuse the `end` of a last step if some coefficient is still a standard error from its best.

    Under L1 or bounds, a Hessian that has lost its digits can give no step at all.
    """
    if np.any(penalty.subgradient(end, point.gradient) ** 2 > np.maximum(diagonal, 1.0)):
        raise IllConditioned(point.coefficients)


def has_lost_row(objective: Objective, point: Point) -> bool:
    """Whether a start fits some row so badly that Newton would be slow to bring it back."""
    if objective.family.quadratic:
        return False
    limit, data = _LOST, objective.data
    if not objective.family.has_classes:
        # Large counts have large losses even at the optimum, so one must outweigh all the others.
        limit = max(limit, point.sums.loss / data.total_weight * data.design.rows / 2)
    return not (point.sums.worst_loss < limit and isfinite(point.value))


def line_search(
    objective: Objective, point: Point, step: Floats, slope: float, curvature: HessianRequest | None
) -> Point:
    """The point after the full step, or after as much of it as is safe.

    A safe step lowers the objective, and throws no row far into a tail of its loss, from which it
    would have no curvature to come back.
    """
    noise = _LOSS_NOISE * abs(point.value) + point.rounding
    # A row that is lost already may be one that the optimum gives up, however far it goes.
    worst = point.sums.worst_loss
    worst_allowed = 2 * worst * max(worst / _LOST, 1.0) + 10
    size = 1.0
    for _ in range(_MOST_TRIALS):
        moved = objective.penalty.feasible(point.coefficients + size * step)
        trial = objective.evaluate(moved, curvature)
        rise, overshoot = trial.value - point.value, trial.sums.worst_loss / worst_allowed
        if objective.family.quadratic:
            if point.curvature is not None and point.curvature.exact:
                return trial
            # Rounding in a loss near zero would hide the fall, which the gradients give exactly.
            bend = float(np.vdot(trial.gradient - point.gradient, step))
            rise, overshoot = min(rise, size * (slope + bend / 2)), 0.0
        if overshoot <= 1 and rise <= _SUFFICIENT_FALL * size * slope + noise:
            return trial
        if overshoot > 1 and size == 1 and (curbed := _curbed(objective, point, step)) is not None:
            step, slope = curbed, float(np.vdot(point.gradient, curbed))
        elif _WALL < overshoot < np.inf:
            share = _share_to_the_wall(objective, point, size * step, size * slope, worst_allowed)
            if worst >= _LOST and objective.family.has_classes:
                # Among many lost rows, stopping for each that crosses would make no progress.
                share = max(share, 1 / overshoot)
            size *= min(share, 0.5)
        elif isfinite(rise):
            size /= max(_to_the_parabolas_minimum(rise, size * slope), overshoot)
        else:
            size /= 4.0 if isfinite(trial.sums.loss) else 1e3
    raise IllConditioned(point.coefficients)


def _to_the_parabolas_minimum(rise: float, slope: float) -> float:
    """By how much to divide a step, from its slope and the rise at its end: 2 to 10 times."""
    return min(max(2 * (1 + rise / (-slope or 1.0)), 2.0), 10.0)


def _curbed(objective: Objective, point: Point, step: Floats) -> Floats | None:
    """The step with a limit on each coefficient that has next to no curvature, if that changes it.

    A rare flag's step can be thousands of times too long, and shortening every coefficient's by as
    much would stall the rest.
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

    An outlier that is fitted very well shows no curvature, so it is a wall that the Hessian does
    not see. Shortening the step by trial would only creep up to it.
    """
    of_batch = partial(_first_wall, objective.family, point.coefficients, step, slope, loss)
    return objective.data.total(of_batch, min)


def _first_wall(
    family: Family, coefficients: Floats, step: Floats, slope: float, loss: float, batch: Dataset
) -> float:
    """Find that share for a batch by bisection, which needs nothing of a family but its loss."""
    start, move = to_host(batch.predictor(coefficients)), to_host(batch.design.predict(step))
    response = to_host(batch.response)
    weights = np.ones(batch.design.rows) if batch.weights is None else to_host(batch.weights)

    def at(share: float, rows: Indices) -> tuple[Floats, Floats]:
        """These rows' losses, and how hard each pulls against the step."""
        change = move[..., rows]
        found = family.loss_derivatives(start[..., rows] + share * change, response[..., rows])
        return found[0], weights[rows] * np.atleast_2d(found[1] * change).sum(axis=0)

    rows = np.flatnonzero(weights)
    rows = rows[at(1.0, rows)[0] > loss / 2]
    # A row resists once its pull cancels the slope, but may always add a little to its pull. It
    # also resists once its loss has about doubled, as it would then be losing its curvature.
    losses, pulls = at(0.0, rows)
    most_loss, most_pull = np.maximum(2 * losses, _LOSS_AT_A_WALL), np.maximum(-slope, np.e * pulls)
    low, high = 0.0, 1.0
    for _ in range(_MOST_BISECTIONS):
        if not len(rows) or (low and (high - low) * np.abs(move[..., rows]).max() < 0.1):
            break
        middle = (low + high) / 2
        losses, pulls = at(middle, rows)
        resists = (losses > most_loss) | (pulls > most_pull)
        if resists.any():
            high, rows = middle, rows[resists]
            most_loss, most_pull = most_loss[resists], most_pull[resists]
        else:
            low = middle
    return low or high


def is_creeping(last_length: float, length: float) -> bool:
    """Whether steps shorten by `sqrt(e)`, as they do along the tail of one row's loss."""
    return 0.55 * last_length < length < 0.65 * last_length


def stride_past_outlier(objective: Objective, previous: Point, point: Point) -> float:
    """How many creeping steps to take at once: half of all that could follow.

    While an outlier makes up a column's curvature, each step divides that curvature only by `e`.
    """
    if previous.diagonal is None or point.diagonal is None or objective.basis is not None:
        return 1.0
    falling = 2 * point.diagonal < previous.diagonal
    excess = np.max(falling * point.diagonal / objective.ordinary_curvature)
    return max(float(np.log1p(excess)) / 2, 1.0) if excess < np.inf else 1.0


def anchored(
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


def is_harmless(objective: Objective, point: Point, step: Floats, length: float) -> bool:
    """Check a last step by a pass, as its length says nothing of rows that have no curvature."""
    moved = objective.evaluate(objective.penalty.feasible(point.coefficients + step), None)
    return moved.value <= point.value * (1 + _HARMLESS) + length**2


class Circling:
    """L1 can pull an outlier back to its wall again and again, by less than the loss shows."""

    def __init__(self) -> None:
        self._last_length, self._is_rising, self._peaks = np.inf, False, 0

    def goes_on(self, length: float) -> bool:
        """Note one more step's length, and say whether the steps are circling."""
        was_rising, self._is_rising = self._is_rising, length > self._last_length
        self._last_length = length
        if length >= _CIRCLE:
            self._peaks = 0
        elif was_rising and not self._is_rising:
            self._peaks += 1
        return self._peaks >= _MOST_PEAKS
