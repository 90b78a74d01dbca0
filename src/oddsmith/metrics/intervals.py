"""Intervals of a logistic model's figures, which respect any sampling weights and clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri, stdtr, stdtrit

from oddsmith.design.arrays import Floats
from oddsmith.metrics.ranking import Pairs, Ranking
from oddsmith.metrics.scored import Scored

Interval = tuple[float, float]
_NONE = np.nan, np.nan
_ROUNDING = 1e-12


def of_share(rows: Scored, values: Floats, among: Floats, level: float) -> Interval:
    """Wilson's, for as many independent cases as would give the share the same variance."""
    weights = rows.weights * among
    if not (total := weights.sum()):
        return _NONE
    share, reach = weights @ values / total, ndtri((1 + level) / 2)
    cases = total if rows.cases is None else total**2 / (weights**2 / rows.cases).sum()
    if (rows.cases is not None or rows.clusters is not None) and _ROUNDING < share < 1 - _ROUNDING:
        own = rows.reach(weights * (values - share) / total, level)
        cases = share * (1 - share) * (reach / own) ** 2 if own else cases
    pull = reach**2 / cases
    half = np.sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = np.clip((share + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1).tolist()
    return low, high


def of_mean(rows: Scored, values: Floats, mean: float, level: float) -> Interval:
    shares = rows.weights / rows.weights.sum()
    reach = rows.reach(shares * (values - shares @ values), level)
    return mean - reach, mean + reach


def of_observed(rows: Scored, ratio: float, level: float) -> Interval:
    """Of events over their expected number, on the log scale (Debray et al., 2017)."""
    if not (rate := np.average(rows.response, weights=rows.weights)):
        return _NONE
    low, high = ratio * np.exp(np.array(of_mean(rows, rows.response / rate, 0.0, level)))
    return float(low), float(high)


def of_coefficient(rows: Scored, columns: Floats, found: Floats, place: int, level: float) -> float:
    """Half the width, for one of the coefficients that were `found` beside the predictor."""
    risks = expit(rows.predictor + columns @ found)
    information = (columns.T * (rows.weights * risks * (1 - risks))) @ columns
    if not np.isfinite(information).all():
        return np.nan
    inverse = np.linalg.pinv(information)[place]
    if rows.cases is None and rows.clusters is None:
        return float(ndtri((1 + level) / 2) * np.sqrt(inverse[place]))
    return rows.reach(rows.weights * (rows.response - risks) * (columns @ inverse), level)


@dataclass(frozen=True)
class Difference:
    """One model's AUC less another's on the same rows: by DeLong, or Obuchowski for clusters."""

    estimate: float
    error: float
    degrees: float

    @classmethod
    def of(cls, one: Scored, other: Scored) -> "Difference":
        first, second = (Pairs.of(rows, Ranking.of(rows)) for rows in (one, other))
        if np.isnan(estimate := first.auc - second.auc):
            return cls(np.nan, np.nan, np.nan)
        influence = first.influence(one) - second.influence(other)
        return cls(estimate, *one.standard_error(influence, one.response.astype(np.intp)))

    def interval(self, level: float) -> Interval:
        reach = float(stdtrit(self.degrees, (1 + level) / 2) * self.error)
        return self.estimate - reach, self.estimate + reach

    @property
    def p_value(self) -> float:
        if not self.error:
            return float(not self.estimate)
        return float(2 * stdtr(self.degrees, -abs(self.estimate) / self.error))
