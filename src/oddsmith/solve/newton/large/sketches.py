"""How much of the Hessian each pass should find: none, its diagonal, a sketch, or all of it.

A sketch is the Hessian of a sample of rows, and its rate is the rows taken for each coefficient.
A rate of 0 stands for the diagonal, and infinity for the exact Hessian. A step's gain is the share
of the error that it leaves.

A pass that yields only a gradient is cheap, but does little if the preconditioner is stale or
crude. The schedule picks whichever choice promises the least total work. It goes by the shape and
by the progress so far, never by a clock, so a fit always takes the same steps.
"""

from math import hypot, log, sqrt

import numpy as np

from oddsmith.glm.hessians import pairs_at_once
from oddsmith.glm.sums import HessianRequest
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.sparse import Codes
from oddsmith.solve.newton.large.coordinate_descent import FEWEST_SWEEPS, suits_descent
from oddsmith.solve.objective import Objective

# If it costs no more passes than this, every step of a small fit has the exact Hessian.
_CHEAP_HESSIAN = 3
# With no more coefficients than this, a Hessian adds little to a pass over fetched rows.
_NARROW = 300
_EVERY_ROW = 1e6
_RATES = (32, 64, 128, 256, 512, 1024, 2048, np.inf)
# The most passes that a first matrix may cost: from a cold start, and from one near the optimum.
_DEAREST_FIRST, _DEAREST_NEAR = 4.0, 40.0
# The share of the error that a step leaves, for each unit that the predictors have since moved.
_STALENESS = 0.4
# Once the predictors have less than this left to move, a Hessian will stay fresh.
_SETTLED = 0.15
# With fewer rows than this for each sparse column, the diagonal alone is no guide.
_CROWDED = 8
# The gain of the next step is forecast from so many errors.
_RECENT = 4
_MOST_SWEEPS = 2000


def has_costly_hessian(objective: Objective) -> bool:
    """Whether Hessians cost so much that most steps should do without a new one."""
    if not objective.has_matrix or suits_descent(objective):
        return True
    if objective.exact or not objective.has_true_hessian:
        return False
    if objective.data.is_fetched and objective.size <= _NARROW:
        return False
    if objective.infers and objective.family.quadratic:
        return False
    return objective.large or _costs(objective)[np.inf] > _CHEAP_HESSIAN


class HessianSchedule:
    """Each request takes the `scales` by which a sketch is to measure the rows' leverage."""

    def __init__(self, objective: Objective) -> None:
        self.rate = 0.0
        """The rate of the preconditioner in use."""
        self._errors: list[float] = []  # The error at each step since it was made.
        self._moved = 0.0  # How far the predictors have moved since then.
        self._least_rate, self._renewals = 0.0, 0
        self._sweeps, self._last_error = FEWEST_SWEEPS, np.inf
        self._is_crowded = objective.size > objective.data.design.rows / _CROWDED
        self._descends = not objective.penalty.is_smooth
        # Under L1 the diagonal has no factors, without which dense columns take very many steps.
        self._needs_matrix = self._descends and not objective.data.design.others
        self._by_columns = suits_descent(objective)
        self._costs = {} if self._by_columns or not objective.has_matrix else _costs(objective)

    def first(self, near: bool) -> HessianRequest:
        """A Hessian from `near` the optimum will serve for more steps, so it may cost more.

        The request still lacks its scales.
        """
        if self._by_columns and self._is_crowded:
            return self._renew(None, np.inf)
        steps, dearest = (6, _DEAREST_NEAR) if near else (1, _DEAREST_FIRST)
        if near and self._needs_matrix:
            dearest = np.inf
        costs = {rate: cost for rate, cost in self._costs.items() if cost <= dearest}
        rate = min(costs, key=lambda rate: costs[rate] + steps * _passes(_gain(rate)), default=0.0)
        # Descent reads a Hessian in single precision, which a sketch of all the rows is found in.
        return self._renew(None, min(rate, _EVERY_ROW) if self._descends else rate)

    def gain(self, error: float, movement: float) -> float:
        """The share of `error` that the coming step, of this `movement`, will leave."""
        self._errors.append(error)
        self._moved += movement
        if len(self._errors) == 1:
            return _gain(self.rate, movement) if self.rate else 0.5
        return self._gain_among_last(_RECENT)

    def _gain_among_last(self, count: int) -> float:
        recent = self._errors[-count:]
        seen = (recent[-1] / recent[0]) ** (1 / (len(recent) - 1)) if recent[0] else 0.0
        return min(seen, 0.99)

    def next(
        self, scales: Floats, gain: float, movement: float, digits: float
    ) -> HessianRequest | None:
        """What to ask for, with so many `digits` still to find. `None` keeps the preconditioner."""
        age, ahead = len(self._errors), gain * movement
        if self._by_columns and (self.rate or (age >= 4 and gain > 0.6)):
            return self._by_sweeps()
        if age >= 3 and gain > 0.5 and self._moved < 0.1:
            # Steps are slow although the sketch is still fresh, so it has too few rows.
            self._least_rate = max(self._least_rate, 2 * self.rate)
        if age > 3 * _RECENT:  # A few slow steps among many must not pay for a costly Hessian.
            gain = min(gain, self._gain_among_last(age // 3))
        digits = max(digits + log(max(gain, 1e-9), 10), 0.0)
        # While the predictors have far to go, a Hessian is soon stale, so less is spent on one.
        budget = 3 * age if ahead < _SETTLED else max(age / 2, 0.6)
        choices = {
            rate: cost + digits * _passes(_gain(rate, ahead))
            for rate, cost in self._costs.items()
            if rate >= self._least_rate and cost <= budget
        }
        best = min(choices, key=choices.__getitem__, default=None)
        if best is not None and choices[best] < digits * _passes(gain):
            return self._renew(scales, best)
        if not self.rate and self._moved > 0.5 and (ahead < _SETTLED or age >= 8):
            return self._renew(scales, 0.0)
        return None

    def _by_sweeps(self) -> HessianRequest | None:
        """Steps that barely shorten, though the predictors have settled, need more sweeps."""
        last, self._last_error = self._last_error, self._errors[-1]
        is_slow = self._last_error > 0.3 * last
        if self.rate and not is_slow and self._moved < _SETTLED / 8:
            return None
        if is_slow and self._moved < _SETTLED / 8:
            self._sweeps = min(3 * self._sweeps, _MOST_SWEEPS)
        return self._renew(None, np.inf)

    def renewed(self, scales: Floats) -> HessianRequest:
        """The same again, as the preconditioner has turned out to be stale."""
        return self._renew(scales, self.rate)

    @property
    def struggling(self) -> bool:
        """Whether sketches keep failing, so that exact Hessians would do better."""
        return self._renewals > 8 or (self._least_rate > 0 and len(self._errors) > 3)

    def _renew(self, scales: Floats | None, rate: float) -> HessianRequest:
        self.rate, self._errors, self._moved = rate, [], 0.0
        self._renewals += 1
        if rate and self._by_columns:
            return HessianRequest(rate=0.0, sweeps=self._sweeps)
        return HessianRequest(scales if rate else None, rate)


def _gain(rate: float, movement: float = 0.0) -> float:
    """The gain to expect of a sketch, once the predictors have moved so far from where it was."""
    return min(hypot(sqrt(1 / rate), _STALENESS * movement, 1e-3), 0.6)


def _passes(gain: float) -> float:
    """How many passes each digit takes."""
    return -1 / log(max(gain, 1e-9), 10)


def _costs(objective: Objective) -> dict[float, float]:
    """What each rate costs, in passes. The constants are nanoseconds on one core, roughly."""
    design, size, side = objective.data.design, objective.size, objective.side
    classes, width = size // design.width, design.dense.width
    pairs = max(classes * (classes - 1) // 2, 1)
    one_pass = (
        design.dense.stored * (0.55 if classes == 1 else 0.6 + 0.08 * classes)
        + (1.5 * (design.stored - design.dense.stored) + 2 * design.rows) * classes
        + 2 * design.rows
        + 1.5e5
    )
    sparse_row = 0.0  # What the sparse blocks add for each row of a Gram matrix.
    for block in design.others:
        entries = block.stored / design.rows
        own = entries**2 if isinstance(block, Codes) else min(3 * entries**2, block.width**2 / 50)
        sparse_row += own + entries * width
    factorizing = 10.0 * side * size
    if objective.penalty.is_smooth:
        factorizing += side**2 * size / 60 + 5 * side * size
    costs = {}
    for rate in _RATES:
        rows = min(rate * size, design.rows * pairs)
        products = width**2 / (110 if rate < np.inf and width > 256 else 60)
        cost = rows * (products + 1.2 * width + sparse_row) + pairs * (
            2 * design.rows + (1e5 if rate < np.inf else 3e4)
        )
        if classes > 1 and pairs_at_once(design, classes):
            rows = min(rate * size / (classes - 1), design.rows)
            cost = rows * size**2 / (220 if design.dense.compiled else 70) + 2 * size**2
            cost += (rate < np.inf) * (one_pass + 3 * design.rows * classes)
        costs[rate] = (cost + factorizing) / one_pass
    return costs
