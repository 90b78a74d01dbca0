"""Intervals of a logistic model's figures, which respect any sampling weights and clusters."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, expit, ndtri, stdtr, stdtrit

from oddsmith.design.arrays import Floats
from oddsmith.metrics.ranking import Pairs, Ranking
from oddsmith.metrics.scored import Scored

Interval = tuple[float, float]
_NONE = np.nan, np.nan
_ROUNDING = 1e-12


def of_share(rows: Scored, values: Floats, among: Floats, level: float) -> Interval:
    """Wilson's for independent cases that weigh alike, and otherwise Korn and Graubard's."""
    weights, inside = rows.weights * among, np.flatnonzero(among)
    if not (total := weights.sum()):
        return _NONE
    share = float(np.clip(weights @ values / total, 0, 1))
    cases = (rows.weights if rows.cases is None else rows.cases)[inside]
    own = weights[inside]
    if rows.clusters is None and np.ptp(own / cases) <= 1e-9 * total / cases.sum():
        return _wilson(share, cases.sum(), level)

    if rows.clusters is None:
        degrees, squares = cases.sum() - 1, (own**2 / cases).sum()
    else:
        totals = np.bincount(np.unique(rows.clusters[inside], return_inverse=True)[1], own)
        degrees, squares = len(totals) - 1, totals @ totals
    if degrees <= 0:
        return 0.0, 1.0
    if not _ROUNDING < share < 1 - _ROUNDING:
        # Nothing shows how alike the rows of a cluster are, so each counts as one case (by Kish's
        # effective number). Counting its rows would give an interval that often misses.
        return _clopper_pearson(round(share), total**2 / squares, level)
    variance = rows.standard_error(weights * (values - share) / total, None)[0] ** 2
    # A variance under that of a simple random sample is taken for luck (Parker et al., 2017).
    effective = share * (1 - share) / max(variance, share * (1 - share) / cases.sum())
    simple, designed = stdtrit([max(cases.sum() - 1, degrees), degrees], (1 + level) / 2)
    return _clopper_pearson(share, effective * (simple / designed) ** 2, level)


def _wilson(share: float, cases: float, level: float) -> Interval:
    pull = ndtri((1 + level) / 2) ** 2 / cases
    half = np.sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = np.clip((share + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1).tolist()
    return low, high


def _clopper_pearson(share: float, cases: float, level: float) -> Interval:
    hits, misses = share * cases, (1 - share) * cases
    return (
        float(betaincinv(hits, misses + 1, (1 - level) / 2)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, (1 + level) / 2)) if misses else 1.0,
    )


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
