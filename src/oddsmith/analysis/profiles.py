"""The profile likelihood: the best fit with some coefficients held at given values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.analysis.study import Study
from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.penalties import ElasticNet
from oddsmith.protocol import Data
from oddsmith.solvers.firth import FirthObjective
from oddsmith.solvers.newton.loop import Start, minimize
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.passes.dataset import Dataset, Source
from oddsmith.solvers.shrinkage import ShrunkObjective

_MOST_STEPS = 60
# In standard errors. After a step this short, an end is wrong by less than its square.
_LAST_STEP = 1e-3


def estimate_and_root(study: Study) -> tuple[Any, Any]:
    """In the user's units and, with several classes, against the reference."""
    best, root, outcome = study.estimate.coefficients, study.estimate.root, study.model.outcome
    assert root is not None
    if not study.family.by_class:
        return best, root
    reference = outcome.classes.index(outcome.reference)
    return best - best[reference], root - root[:, [reference]]


@dataclass(frozen=True)
class Profile:
    objective: Objective
    best: Floats
    """The estimate, in working coordinates."""
    root: Floats
    """Of its covariance, likewise. A move of `shift @ root` is `norm(shift)` standard errors."""
    lowest: float

    @classmethod
    def of(cls, study: Study, data: Source) -> "Profile":
        estimate = study.estimate
        data = data.select(np.flatnonzero(~np.isin(data.design.positions, estimate.aliased)))
        kind = FirthObjective if study.model.method == "firth" else Objective
        objective = kind.of(data, study.family)
        if estimate.shrinkage:
            objective = replace(
                ShrunkObjective.of(data, study.family), shrinkage=estimate.shrinkage
            )
        best, root = map(data.design.working, estimate_and_root(study))
        return cls(replace(objective, exact=True), best, root, objective.evaluate(best, None).value)

    def over(self, parts: Data[Dataset]) -> "Profile":
        """With another way to reach the same rows, if they are fetched."""
        if not (data := self.objective.data).is_fetched:
            return self
        data = data.over(parts)
        return replace(self, objective=replace(self.objective, source=data, data=data))

    def held(self, values: Floats, start: Floats) -> tuple[float, Floats, Floats]:
        """Twice the rise in the objective, its gradient, and where it is.

        `values` are in the user's order, as is the gradient. NaN leaves a value free.
        """
        design = self.objective.source.design
        own = values[..., design.positions]
        bounds = (np.where(np.isnan(own), end, own) for end in (-np.inf, np.inf))
        penalty = ElasticNet(np.zeros(design.width), np.zeros(design.width), *bounds)
        optimum = minimize(self.objective.under(penalty), Start(penalty.feasible(start)))
        point = self.objective.evaluate(optimum.coefficients, None)
        gradient = design.placed(point.gradient, values.shape[-1])
        return max(2 * (point.value - self.lowest), 0.0), gradient, optimum.coefficients

    def nearby_ends(self, axis: Floats, reach: float) -> list[float]:
        """How many standard errors away along a unit shift the deviance is `reach**2`, each way.

        The Hessian is taken to be the estimate's, so a step needs only a gradient. NaN for an end
        at which that is too far from true, which shows as steps that do not halve.
        """
        flat, ends, bend = self.root.reshape(len(self.root), -1), [], 0 * axis
        for side in -1, 1:
            # What the likelihood's skew adds to one end, it adds to the other too.
            shift, last, length = side * reach * axis + bend, np.inf, 2 * reach
            while _LAST_STEP <= length < last / 2:
                moved = self.best + (shift @ flat).reshape(self.best.shape)
                point = self.objective.evaluate(moved, None)
                pull = flat @ point.gradient.ravel()
                slope = pull @ axis
                across = pull - slope * axis
                found = np.sqrt(2 * (point.value - self.lowest) - across @ across)
                step = (reach - found) * found / slope * axis - across
                shift, last, length = shift + step, length, float(np.linalg.norm(step))
            settled = length < _LAST_STEP and side * slope > 0
            ends.append(float(shift @ axis) if settled else np.nan)
            bend = settled * np.nan_to_num(shift - side * reach * axis)
        return ends

    def end(self, values: Floats, place: tuple[int, ...], own: Floats, reach: float) -> float:
        """As one of `nearby_ends`, but by whole refits, however far from normal the likelihood is.

        `values` are the user's coefficient at `place`, at its estimate, and any others to hold.
        `own` is its part of the root. The signed root of the deviance, which is to be `reach`, is
        nearly straight, so Newton's method serves, within a bracket.
        """
        error, side = float(np.linalg.norm(own)), np.sign(reach)
        # Along this line the other coefficients follow as they would if the likelihood were normal.
        trend = np.tensordot(own, self.root, axes=1) / error
        inside, outside, distance = 0.0, np.inf, abs(reach)
        values, estimate, start, reached = values.copy(), values[place], self.best, 0.0
        for _ in range(_MOST_STEPS):
            values[place] = estimate + side * distance * error
            try:
                deviance, gradient, start = self.held(
                    values, start + side * (distance - reached) * trend
                )
            except OddsmithError:
                outside, distance = distance, (inside + distance) / 2
                continue
            found, reached = np.sqrt(deviance), distance
            inside, outside = (distance, outside) if found < abs(reach) else (inside, distance)
            step = (abs(reach) - found) * found / (side * gradient[place] * error)
            if abs(step) < 1e-5:
                return float(side * (distance + step))
            if inside < distance + step < min(outside, 4 * distance):
                distance += step
            else:
                distance = min((inside + outside) / 2, 2 * distance)
        return np.nan
