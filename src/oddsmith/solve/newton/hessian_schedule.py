"""How much curvature each pass should pay for.

A pass that yields only a gradient is cheap, but gains little if the metric is stale or crude. This
picks whichever choice promises the least total work. It goes by the shape and by the progress so
far, never by a clock, so a fit always takes the same steps.
"""

from math import hypot, log, sqrt

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.sparse import Codes
from oddsmith.solve.objective import Objective
from oddsmith.solve.passes.derivatives import Curvature
from oddsmith.solve.passes.sums import pairs_at_once

# If it costs no more passes than this, every step of a small fit has the exact Hessian.
_CHEAP_HESSIAN = 3
_NARROW = 300
_RATES = (8, 16, 32, 64, 128, 256, 512, 1024, 2048, np.inf)
# A first matrix that costs more passes than this waits until the diagonal has had its turn.
_DEAREST_FIRST, _DEAREST_NEAR = 4, 40
# The share of the error that a step leaves, for each unit that the log odds have since moved.
_STALENESS = 0.4
_SETTLED = 0.15
# Under L1 or bounds a step is dear, so a fit that wears out this many sketches gets no more.
_MOST_SKETCHES = 3
# With fewer rows than this for each column, the diagonal alone is no guide.
_CROWDED = 8
_FEW_COLUMNS = 30
_MOST_SWEEPS = 2000


def is_quasi_newton(objective: Objective) -> bool:
    """Whether Hessians cost so much that most steps should do without a new one."""
    if not objective.has_matrix or goes_by_columns(objective):
        return True
    if objective.exact or not objective.has_true_hessian:
        return False
    # Rows that must be fetched make every pass dear, and a narrow Hessian adds little to it.
    if objective.data.is_fetched and objective.size <= _NARROW:
        return False
    if objective.infers and objective.family.quadratic:
        return False
    return objective.large or _costs(objective)[np.inf] > _CHEAP_HESSIAN


def goes_by_columns(objective: Objective) -> bool:
    """Whether descent down sparse columns costs less than a Gram matrix of them would."""
    data, design = objective.data, objective.data.design
    suits = data.on_host and not objective.penalty.is_smooth and not objective.family.by_class
    suits &= objective.family.unit == "row"
    is_sparse = design.stored - design.dense.stored > design.dense.stored
    return suits and is_sparse and design.width > _FEW_COLUMNS


class HessianSchedule:
    def __init__(self, objective: Objective, rate: float = 0.0) -> None:
        """`rate` is that of a metric that is already at hand."""
        self._objective, self._rate = objective, rate
        self._errors: list[float] = []
        self._least_rate = self._moved = 0.0
        self._refreshes, self._sweeps, self._last_error = 0, 2, np.inf
        self._by_columns = goes_by_columns(objective)
        self._costs = {} if self._by_columns or not objective.has_matrix else _costs(objective)

    def first(self, scales: Floats, near: bool) -> Curvature:
        """A start that is `near` the optimum deserves a better metric than one soon stale."""
        if self._by_columns and self._objective.size > self._objective.data.design.rows / _CROWDED:
            return self._renew(scales, np.inf)
        steps, dearest = (6, _DEAREST_NEAR) if near else (1, _DEAREST_FIRST)
        costs = {rate: cost for rate, cost in self._costs.items() if cost <= dearest}
        rate = min(costs, key=lambda rate: costs[rate] + steps * _passes(_gain(rate)), default=0.0)
        return self._renew(scales, rate)

    def gain(self, error: float, movement: float) -> float:
        """The share of `error` that the coming step, of this `movement`, will leave."""
        self._errors.append(error)
        self._moved += movement
        recent = self._errors[-4:]
        if len(recent) == 1:
            return _gain(self._rate, movement) if self._rate else 0.5
        seen = (recent[-1] / recent[0]) ** (1 / (len(recent) - 1)) if recent[0] else 0.0
        return min(seen, 0.99)

    def next(self, scales: Floats, gain: float, movement: float, digits: float) -> Curvature | None:
        """`digits` are left to gain. `None` keeps the metric."""
        age, ahead = len(self._errors), gain * movement
        if self._by_columns and (self._rate or (age >= 4 and gain > 0.6)):
            return self._by_sweeps()
        if age >= 3 and gain > 0.5 and self._moved < 0.1:  # Not stale, so too crude.
            self._least_rate = max(self._least_rate, 2 * self._rate)
        digits = max(digits + log(max(gain, 1e-9), 10), 0.0)
        # While the log odds still have far to go, only what is cheap or overdue is worth buying.
        budget = 3 * age if ahead < _SETTLED else max(age / 2, 0.6)
        choices = {
            rate: cost + digits * _passes(_gain(rate, ahead))
            for rate, cost in self._costs.items()
            if rate >= self._least_rate and cost <= budget
        }
        best = min(choices, key=choices.__getitem__, default=None)
        if best is not None and choices[best] < digits * _passes(gain):
            return self._renew(scales, best)
        if not self._rate and self._moved > 0.5 and (ahead < _SETTLED or age >= 8):
            return self._renew(scales, 0.0)
        return None

    def _by_sweeps(self) -> Curvature | None:
        """Steps that barely shorten, though the log odds have settled, need more sweeps."""
        last, self._last_error = self._last_error, self._errors[-1]
        is_slow = self._last_error > 0.3 * last
        if self._rate and not is_slow and self._moved < _SETTLED / 8:
            return None
        if is_slow and self._moved < _SETTLED / 8:
            self._sweeps = min(3 * self._sweeps, _MOST_SWEEPS)
        return self._renew(np.ones(0), np.inf)

    def renewed(self, scales: Floats) -> Curvature:
        """The metric has turned out to be far from the truth."""
        return self._renew(scales, self._rate)

    @property
    def struggling(self) -> bool:
        return self._refreshes > 8 or (self._least_rate > 0 and len(self._errors) > 3)

    def _renew(self, scales: Floats, rate: float) -> Curvature:
        if rate and self._refreshes >= _MOST_SKETCHES and not self._objective.penalty.is_smooth:
            rate = np.inf
        self._rate, self._errors, self._moved = rate, [], 0.0
        self._refreshes += 1
        if rate and self._by_columns:
            return Curvature(rate=0.0, sweeps=self._sweeps)
        return Curvature(scales if rate else None, rate)


def _gain(rate: float, movement: float = 0.0) -> float:
    return min(hypot(sqrt(1 / rate), _STALENESS * movement, 1e-3), 0.6)


def _passes(gain: float) -> float:
    """For each digit."""
    return -1 / log(max(gain, 1e-9), 10)


def _costs(objective: Objective) -> dict[float, float]:
    """What each rate costs, in passes. The constants are nanoseconds on one core, roughly."""
    design, size, side = objective.data.design, objective.size, objective.side
    classes, width = size // design.width, design.dense.width
    pairs = max(classes * (classes - 1) // 2, 1)
    one_pass = (
        design.dense.stored * (0.55 if classes == 1 else 0.6 + 0.08 * classes)
        + (1.5 * (design.stored - design.dense.stored) + 4 * design.rows) * classes
        + 1.5e5
    )
    beside = 0.0
    for block in design.others:
        entries = block.stored / design.rows
        own = entries**2 if isinstance(block, Codes) else min(3 * entries**2, block.width**2 / 50)
        beside += own + entries * width
    fixed = 10.0 * side * size
    if objective.penalty.is_smooth:
        fixed += side**2 * size / 60 + 5 * side * size
    costs = {}
    for rate in _RATES:
        rows = min(rate * size, design.rows * pairs)
        products = width**2 / (110 if rate < np.inf and width > 256 else 60)
        cost = rows * (products + 1.2 * width + beside) + pairs * (
            2 * design.rows + (1e5 if rate < np.inf else 3e4)
        )
        if classes > 1 and rate == np.inf and pairs_at_once(design, classes, rate):
            cost = design.rows * (size**2 / 70 + size)
        costs[rate] = (cost + fixed) / one_pass
    return costs
