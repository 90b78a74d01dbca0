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
# In multiples of an even share: the most of the ranks that one knot takes, and what each is given
# besides, so that the few rows in a tail can bend the curve too.
_WIDEST_RANK, _TAIL_RANK = 6.0, 0.3
# No column of a pair's margin reaches further.
_FARTHEST = 2.0
# The prior slope of a line in the ranks, beside a first bend whose standard deviation is 1.
_RANK_LINE = 3.0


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
    if counts.min() >= _SHARED or np.any(knots[1:] - knots[:-1] < 1e-13 * np.abs(knots[1:])):
        return knots
    # A knot is rounded where it would give away a few rows' own value. The outer two go outwards.
    gaps = np.concatenate([[np.inf], knots[1:] / 8 - knots[:-1] / 8, [np.inf]])
    rounded = rounded_to(knots, np.minimum(gaps[1:], gaps[:-1]), _outwards)
    return np.where((counts >= _SHARED) | np.isnan(rounded), knots, rounded)


def _outwards(values: Floats) -> Floats:
    rounded = np.rint(values)
    rounded[0], rounded[-1] = np.floor(values[0]), np.ceil(values[-1])
    return rounded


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
    """From 0 to 1. A spike's share is capped so that it crowds out no other value."""
    steps = np.minimum(shares * len(shares), _WIDEST_RANK) + _TAIL_RANK
    return _from_zero_to_one(steps.cumsum() - steps / 2)


def bends_by_rank(shares: Floats, line: Floats, most: int) -> Floats:
    """What a cubic smoothing spline of the ranks adds to the `line`, the smoothest part first.

    Ranks are spread evenly, so those parts are known: they are the ways in which a free beam bends.
    """
    ranks, turns = ranks_of(shares), np.arange(1, min(most, len(shares) - 1))[:, None]
    angles = np.pi * (turns + 0.5)
    along = angles * ranks
    modes = np.sqrt(2) * np.cos(along + np.pi / 4) + np.exp(-along)
    modes -= (-1.0) ** turns * np.exp(along - angles)
    columns = np.vstack([_RANK_LINE * ranks, modes * (1.5 / (turns + 0.5)) ** 2])
    return _centred(columns, shares, line)


def bends_by_value(knots: Floats, shares: Floats, line: Floats, most: int) -> Floats:
    """The same for a spline of the values: the principal components of its prior."""
    along = _from_zero_to_one(knots)
    middles, widths = along[1:] / 2 + along[:-1] / 2, np.diff(along)
    prior = np.maximum(along - middles[:, None], 0.0) * np.sqrt(widths)[:, None]
    prior = _centred(prior, shares, line)
    directions, sizes, _ = np.linalg.svd(prior * np.sqrt(shares), full_matrices=False)
    count = min(most, len(knots) - 2, int(np.count_nonzero(sizes > _NEGLIGIBLE * sizes[0])))
    columns = directions[:, :count].T @ prior / sizes[0]
    # Rounding must not decide a column's sign.
    return columns * np.copysign(1.0, columns @ np.exp(-np.arange(len(shares))))[:, None]


def walks(ranks: Floats, shares: Floats, most: int) -> Floats:
    """The smoothest parts of a random walk along the ranks, which is rougher than a spline."""
    turns = np.arange(1, min(most, len(ranks) - 1) + 1)[:, None]
    columns = np.cos(np.pi * turns * ranks) / turns
    columns -= (columns @ shares)[:, None]
    return tamed(columns / np.sqrt(columns[0] ** 2 @ shares))


def tamed(margin: Floats) -> Floats:
    """Scaled down if a rare value lies far out, where a pair's prior would be absurdly wide."""
    return margin / max(np.abs(margin).max() / _FARTHEST, 1.0)


def _centred(columns: Floats, shares: Floats, line: Floats) -> Floats:
    """Without their means, and without any part of the standardised line."""
    return columns - (columns @ shares)[:, None] - (columns @ (shares * line))[:, None] * line


def _from_zero_to_one(rising: Floats) -> Floats:
    return (rising / 2 - rising[0] / 2) / (rising[-1] / 2 - rising[0] / 2)
