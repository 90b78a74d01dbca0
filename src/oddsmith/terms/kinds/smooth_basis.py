"""The knots of a smooth term, and the values of its columns there.

A column's size is its prior standard deviation, so one ridge serves all the columns of a block.
"""

from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.tabulated import Lookup, places_among
from oddsmith.terms.quantiles import rounded_to

SPIKE = 0.05
"""A value that more than this share of the rows hold may have an effect of its own."""
# A line stops where a value is half as far again from the middle as all but this share are.
_OUTER, _FENCE = 0.02, 0.5
# A column this much smaller than the first is rounding error.
_NEGLIGIBLE = 1e-7
# A value that so many rows hold is no secret.
_SHARED = 4.5
# The prior size of a line in the ranks, beside that of the bends.
_RANK_LINE = 0.2


def fences(distinct: Floats, counts: Floats) -> tuple[float, float]:
    """Beyond these, a value is in a heavy tail."""
    running = np.cumsum(counts)
    low, high = distinct[running.searchsorted(running[-1] * np.array([_OUTER, 1 - _OUTER]))]
    reach = 2 * _FENCE * (high / 2 - low / 2)
    return (low - reach, high + reach) if reach else (distinct[0], distinct[-1])


def knots_of(distinct: Floats, counts: Floats, count: int, by_rank: bool) -> Floats:
    """About so many, from `value_counts`: at quantiles, and at and beside any spike.

    Unless the curve is smooth `by_rank`, half of them are spread evenly over the range.
    """
    knots, total = distinct, counts.sum()
    if len(distinct) > count:
        # A tied value takes no more knots than one.
        running = np.cumsum(np.minimum(counts, total / count))
        running /= running[-1]
        if not by_rank:
            running = (running + _from_zero_to_one(distinct)) / 2
        shares = np.concatenate([[0.01, 0.99], np.arange(count) / count])
        spikes = np.flatnonzero(counts > SPIKE * total)
        wanted: Any = [
            running.searchsorted(shares),
            spikes - 1,
            spikes,
            spikes + 1,
            [len(distinct)],
        ]
        chosen = np.unique(np.concatenate(wanted).clip(0, len(distinct) - 1))
        knots, counts = distinct[chosen], counts[chosen]
    if counts.min() >= _SHARED:
        return knots
    # A knot is rounded where it would give away a few rows' own value. The outer two go outwards.
    gaps = np.diff(knots / 8)
    most = np.minimum(np.append(gaps[0], gaps), np.append(gaps, gaps[-1]))
    rounded = rounded_to(knots, most, np.rint)
    rounded[0] = rounded_to(knots[:1], most[:1], np.floor)[0]
    rounded[-1] = rounded_to(knots[-1:], most[-1:], np.ceil)[0]
    return np.unique(np.where((counts >= _SHARED) | np.isnan(rounded), knots, rounded))


def shares_at(knots: Floats, values: Floats, weights: Floats) -> Floats:
    """The share of the rows at each knot. A row between two is divided between them."""
    cells, upper = Lookup(places_among(values, knots), knots[None]).cells()
    above = np.bincount(cells + 1, weights * upper, len(knots))
    return (above + np.bincount(cells, weights * (1 - upper), len(knots))) / weights.sum()


def standardized(values: Floats, shares: Floats) -> Floats:
    values = _from_zero_to_one(values)
    values -= values @ shares
    return values / np.sqrt(values**2 @ shares)


def ranks_of(shares: Floats) -> Floats:
    """From 0 to 1. It is halfway to the knots' own order, so a spike crowds out no other value."""
    ranks = _from_zero_to_one(np.cumsum(shares) - shares / 2)
    return (ranks + np.arange(len(shares)) / (len(shares) - 1)) / 2


def bends(knots: Floats, shares: Floats, line: Floats, most: int, by_rank: bool) -> Floats:
    """What a cubic smoothing spline adds to the `line`, as the columns that vary most."""
    along = ranks_of(shares) if by_rank else _from_zero_to_one(knots)
    middles, widths = along[1:] / 2 + along[:-1] / 2, np.diff(along)
    prior = np.maximum(along - middles[:, None], 0.0) * np.sqrt(widths)[:, None]
    if by_rank:
        straight = standardized(along, shares)
        prior -= np.outer(prior @ (shares * straight), straight)
        prior = np.vstack([prior, _RANK_LINE * along])
    prior -= np.outer(prior @ (shares * line), line)
    return _leading(prior, shares, min(most, len(knots) - 2))


def walks(ranks: Floats, shares: Floats, most: int) -> Floats:
    """The columns that vary most in a random walk, which is rougher than a spline."""
    steps = np.diff(ranks)
    prior = np.triu(np.ones((len(steps), len(ranks))), 1) * np.sqrt(steps)[:, None]
    return _leading(prior, shares, min(most, len(steps)))


def _leading(prior: Floats, shares: Floats, most: int) -> Floats:
    """The centred principal components of a prior's rows. The first has a variance of 1."""
    prior = prior - (prior @ shares)[:, None]
    variances, directions = np.linalg.eigh(prior * shares @ prior.T)
    count = min(most, int(np.count_nonzero(variances > _NEGLIGIBLE**2 * variances[-1])))
    columns = directions[:, : -count - 1 : -1].T @ prior / np.sqrt(variances[-1])
    # Rounding must not decide a column's sign.
    return columns * np.copysign(1.0, columns @ np.exp(-np.arange(len(shares))))[:, None]


def _from_zero_to_one(rising: Floats) -> Floats:
    return (rising / 2 - rising[0] / 2) / (rising[-1] / 2 - rising[0] / 2)
