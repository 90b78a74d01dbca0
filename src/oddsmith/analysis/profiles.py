"""Profile-likelihood intervals, from the best fits with a coefficient held at given values."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
import pandas as pd
from scipy.special import ndtri

from oddsmith.analysis.sharing import sharing_passes
from oddsmith.covariance.base import inverse_information
from oddsmith.covariance.forms import LowRank
from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.fitting.fit import exact_estimate
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.hessian import Hessian
from oddsmith.options import require_level
from oddsmith.result.cautions import require_likelihood
from oddsmith.result.inference import coefficient_frame
from oddsmith.solve.firth import FirthObjective
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.objective import Objective
from oddsmith.util.threads import computing

_MOST_STEPS = 60
# In standard errors. After a step this short, an end is wrong by less than its square.
_LAST_STEP, _LAST_STEP_TO_ZERO = 1e-3, 1e-5


def profile_intervals(frame: ModelFrame, level: float) -> pd.DataFrame:
    require_level(level)
    require_likelihood(model := frame.model, "profile intervals")
    if model.schema.cuts and model.uncertainty and model.uncertainty.partial:
        raise OddsmithError(
            "With so many levels, there are no profile intervals. Use coefficients()."
        )
    table = coefficient_frame(model, level)[["estimate", "lower", "upper"]].copy()
    if not model.distribution.quadratic:  # For a linear model, t is the profile.
        rows = [(at,) for at in model.compared_classes] if model.distribution.by_class else [()]
        places = [(*row, column) for row in rows for column in range(len(model.names))]
        # The intercept of these models is not the one that maximises their likelihood.
        unasked = model.method == "firth" and model.settings.as_requested().get("firth") is not True
        first = model.schema.leading if unasked or model.prior or model.schema.cuts else 0
        wanted = table["lower"].notna().to_numpy() & [place[-1] >= first for place in places]
        ends = np.full((len(places), 2), np.nan)
        if model.schema.cuts:  # As in R, the cuts keep Wald's.
            ends[:first] = table[["lower", "upper"]].to_numpy()[:first]
        with computing():
            ends[wanted] = _profile_ends(frame, list(compress(places, wanted)), level)
        table[["lower", "upper"]] = ends
    if ratio := model.outcome.ratio_column:
        with np.errstate(over="ignore"):
            table[[ratio, f"{ratio}_lower", f"{ratio}_upper"]] = np.exp(table.to_numpy())
    return table


def _profile_ends(frame: ModelFrame, places: list[tuple[int, ...]], level: float) -> Floats:
    """The interval of the coefficient at each place."""
    profile, reach = Profile.of(frame, frame.arranged), ndtri((1 + level) / 2)

    def nearby(parts: Data[Dataset], place: tuple[int, ...]) -> list[float]:
        return profile.over(parts).nearby_ends(place, reach)

    @cache
    def uncentered() -> Profile:
        """The intercept can be held at a value only if the columns are not centred."""
        return Profile.of(frame, frame.arranged.uncentered())

    found = sharing_passes(
        nearby, profile.objective.data.parts, places, profile.best.size, "Profiling"
    )
    ends = np.reshape(found, (-1, 2))
    for row, side in np.argwhere(np.isnan(ends)):
        careful = profile if places[row][-1] >= frame.model.schema.intercept else uncentered()
        ends[row, side] = careful.end(places[row], (-reach, reach)[side])
    return ends


@dataclass(frozen=True)
class Profile:
    objective: Objective
    best: Floats
    """The user's coefficients. With several classes, against the `reference`."""
    reference: int | None
    covariance: LowRank
    lowest: float

    @classmethod
    def of(cls, frame: ModelFrame, data: RowSource) -> "Profile":
        estimate, outcome, reference = exact_estimate(frame), frame.model.outcome, None
        data = data.select(np.flatnonzero(~np.isin(data.design.positions, estimate.aliased)))
        kind = FirthObjective if frame.model.method == "firth" else Objective
        penalty = Penalty.none(data.design.width)
        if estimate.weak_prior:
            penalty = penalty.with_blocks([estimate.weak_prior], data.design.positions)
        objective = kind.of(data, frame.family, penalty)
        best, root = estimate.coefficients, estimate.root
        if root is not None and frame.family.by_class:
            reference = outcome.reference_place
            best, root = best - best[reference], root - root[:, [reference]]
        lowest = objective.evaluate(data.design.working(best), None).value
        covariance = inverse_information(replace(estimate, root=root))
        return cls(replace(objective, exact=True), best, reference, covariance, lowest)

    def over(self, parts: Data[Dataset]) -> "Profile":
        """The same, reading its rows through these parts if they are not in memory."""
        if not (data := self.objective.data).is_fetched:
            return self
        data = data.over(parts)
        return replace(self, objective=replace(self.objective, source=data, data=data))

    def held(self, values: Floats, start: Floats) -> Floats:
        """The best coefficients that have these values. NaN leaves one free."""
        design = self.objective.source.design
        own = values[..., design.positions]
        bounds = (np.where(np.isnan(own), end, own) for end in (-np.inf, np.inf))
        penalty = ElasticNet.bounding(self.objective.penalty, *bounds)
        first = Start(penalty.feasible(design.working(start)))
        optimum = minimize(self.objective.under(penalty), first)
        return design.placed(self.objective.to_user(optimum.coefficients), values.shape[-1])

    def deviance(self, coefficients: Floats) -> tuple[float, Floats]:
        """Twice the rise in the objective, and the objective's gradient."""
        design = self.objective.source.design
        point = self.objective.evaluate(design.working(coefficients), None)
        gradient = point.gradient + point.gradient[..., :1] * design.center
        return 2 * (point.value - self.lowest), design.placed(gradient, coefficients.shape[-1])

    def nearby_ends(self, place: tuple[int, ...], reach: float) -> list[float]:
        """The two values of a coefficient at which the deviance is `reach**2`.

        The Hessian is taken to be the estimate's, so a step needs only a gradient. NaN for an end
        at which that is too far from true, which shows as steps that do not halve.
        """
        (trend, _), ends = self._trend(place), []
        root, diagonal, bend = self.covariance.root, self.covariance.diagonal, 0 * trend
        for side in -1, 1:
            # What the likelihood's skew adds to one end, it adds to the other too.
            normal = self.best + side * reach * trend
            point, last, length = normal + bend, np.inf, 2 * reach
            while _LAST_STEP <= length < last / 2:
                deviance, gradient = self.deviance(point)
                pull, slope = gradient.ravel(), np.vdot(gradient, trend)
                # Newton's step in the other coefficients, and the deviance that it would save.
                across = slope * trend - (root @ pull @ root + diagonal * pull).reshape(trend.shape)
                saved = max(-float(np.vdot(gradient, across)), 0.0)
                found = np.sqrt(deviance - saved)
                along = (reach - found) * found / slope
                point = point + across + along * trend
                last, length = length, np.sqrt(saved + along**2)
            settled = length < _LAST_STEP and side * slope > 0
            ends.append(point[place] if settled else np.nan)
            bend = point - normal if settled else bend
        return ends

    def nearby_deviance(self, zeros: Indices) -> float:
        """That of the best fit with these coefficients at zero, or NaN. It steps as above."""
        if not len(zeros):
            return 0.0
        root, diagonal = self.covariance.root, self.covariance.diagonal
        columns = np.array([self.covariance.column(at) for at in zeros])
        shares = Hessian(columns[:, zeros]).solve(columns)
        point, last, length = self.best - self.best[zeros] @ shares, np.inf, 1e300
        while length < last / 2:
            point[zeros] = 0.0
            deviance, gradient = self.deviance(point)
            gradient[zeros] = 0.0
            step = root @ gradient @ root + diagonal * gradient
            step -= step[zeros] @ shares
            point, last, length = point - step, length, float(abs(gradient @ step)) ** 0.5
            if length < _LAST_STEP_TO_ZERO:
                return deviance - length**2
        return np.nan

    def end(self, place: tuple[int, ...], reach: float) -> float:
        """One end of an interval by whole refits, however far from normal the likelihood is.

        `reach` is the signed root of the deviance. That is nearly straight, so Newton's method
        serves, within a bracket.
        """
        (trend, error), side = self._trend(place), np.sign(reach)
        values = np.full(self.best.shape, np.nan)
        if self.reference is not None:
            values[self.reference, place[-1]] = 0.0
        inside, outside, distance = 0.0, np.inf, abs(reach)
        point, reached = self.best, 0.0
        for _ in range(_MOST_STEPS):
            values[place] = self.best[place] + side * distance * error
            try:
                point = self.held(values, point + side * (distance - reached) * trend)
            except OddsmithError:
                outside, distance = distance, (inside + distance) / 2
                continue
            deviance, gradient = self.deviance(point)
            found, reached = np.sqrt(max(deviance, 0.0)), distance
            inside, outside = (distance, outside) if found < abs(reach) else (inside, distance)
            step = (abs(reach) - found) * found / (side * np.vdot(gradient, trend))
            if abs(step) < 1e-5:
                return float(values[place] + side * step * error)
            if inside < distance + step < min(outside, 4 * distance):
                distance += step
            else:
                distance = min((inside + outside) / 2, 2 * distance)
        return np.nan

    def _trend(self, place: tuple[int, ...]) -> tuple[Floats, float]:
        """How every coefficient moves when this one moves by its standard error; and that error."""
        at = int(np.ravel_multi_index(place, self.best.shape))
        error = self.covariance.errors[at]
        return self.covariance.column(at).reshape(self.best.shape) / error, error
