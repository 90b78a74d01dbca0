"""Intervals of shares, means and calibration, which respect any sampling weights and clusters."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, expit, ndtri, stdtrit

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.metrics.scored import Scored

Interval = tuple[float, float]
_NONE = np.nan, np.nan
_ROUNDING = 1e-12


def of_share(rows: Scored, values: Floats, among: Floats, level: float) -> Interval:
    """The interval of a share.

    It is Wilson's for independent cases of equal weight, and otherwise Korn and Graubard's.
    """
    inside = np.flatnonzero(weights := rows.weights * among)
    if not (total := weights.sum()):
        return _NONE
    cases = rows.cases_or_weights[inside]
    own = weights[inside]
    if rows.clusters is None and np.ptp(own / cases) <= 1e-9 * total / cases.sum():
        return _wilson(weights @ values / total, cases.sum(), level)

    return _clopper_pearson(*_effective(rows, inside, own / total, values[inside], level), level)


def _effective(
    rows: Scored, inside: Indices, weights: Floats, values: Floats, level: float
) -> tuple[float, float]:
    """The share among the rows `inside`, and its effective sample size."""
    share = float(np.clip(weights @ values, 0, 1))
    influence, cases = weights * (values - share), rows.cases_or_weights[inside]
    # The units were drawn independently. Each of a row's cases is one, unless there are clusters.
    units: Any = cases
    sizes: Any = weights / cases
    totals: Any = influence / cases
    if rows.clusters is not None:
        cluster = np.unique(rows.clusters[inside], return_inverse=True)[1]
        sizes, totals = np.bincount(cluster, weights), np.bincount(cluster, influence)
        units = np.ones(len(sizes))
    # At worst the rows of a unit are all alike. That leaves Kish's effective number of units.
    at_worst = float(1 / (units @ sizes**2))
    if not _ROUNDING < share < 1 - _ROUNDING:
        return round(share), at_worst
    if (degrees := units.sum() - 1) <= 0:
        return share, at_worst

    every: Any = np.bincount(inside, influence, len(rows.weights))
    variance, spread = rows.standard_error(every, None)[0] ** 2, share * (1 - share)
    # A variance under that of a simple random sample is taken for luck (Parker et al., 2017).
    effective = spread / max(variance, spread / cases.sum())

    def allowing_for(degrees: float) -> float:
        """The effective size, reduced as a t interval is wider than a normal one.

        Korn and Graubard have t on the count of rows in place of z, but repeating rows would change
        that.
        """
        return float(effective * (ndtri((1 + level) / 2) / stdtrit(degrees, (1 + level) / 2)) ** 2)

    # Near 0 or 1 a few units make all the variance, and it is too often too small. Satterthwaite's
    # degrees of freedom allow for that, down to the worst case.
    squares = units @ totals**2
    scatter = units @ (totals**2 - squares / units.sum()) ** 2
    fewer = min(2 * squares**2 / scatter, degrees) if scatter else degrees
    return share, max(allowing_for(fewer), min(allowing_for(degrees), at_worst))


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
    """The interval of observed over expected events, on the log scale (Debray et al., 2017)."""
    if not (rate := np.average(rows.response, weights=rows.weights)):
        return _NONE
    low, high = ratio * np.exp(np.array(of_mean(rows, rows.response / rate, 0.0, level)))
    return float(low), float(high)


def of_coefficient(rows: Scored, columns: Floats, found: Floats, place: int, level: float) -> float:
    """Half the width of the interval of one coefficient that was `found` beside the predictor."""
    risks = expit(rows.predictor + columns @ found)
    information = (columns.T * (rows.weights * risks * (1 - risks))) @ columns
    if not np.isfinite(information).all():
        return np.nan
    inverse = np.linalg.pinv(information)[place]
    if rows.cases is None and rows.clusters is None:
        return float(ndtri((1 + level) / 2) * np.sqrt(inverse[place]))
    return rows.reach(rows.weights * (rows.response - risks) * (columns @ inverse), level)
