"""Medians and quantiles. With whole weights, they are those of the rows repeated."""

import numpy as np

from oddsmith.design.arrays import Floats


def median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        # Several times faster than `np.median`, which looks for two places at once.
        half = len(values) // 2
        split = np.partition(values, half)
        return float(split[half] if len(values) % 2 else split[:half].max() / 2 + split[half] / 2)
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    lower, upper = np.searchsorted(running, running[-1] / 2 * np.array([1 - 1e-14, 1 + 1e-14]))
    return float(values[order[lower]] / 2 + values[order[upper]] / 2)


def tally(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values in order, and how often each occurs.

    Light weights are scaled up to rows.
    """
    if weights is None:
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts.astype(np.float64)
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, weights) * max(len(values) / weights.sum(), 1.0)


def quantiles(distinct: Floats, counts: Floats, shares: Floats) -> Floats:
    """Interpolated between neighbouring rows, as R and NumPy do by default."""
    running = np.cumsum(counts)
    position = shares * (running[-1] - 1)
    below = np.floor(position + 1e-9)
    lower, upper = (
        distinct[np.minimum(np.searchsorted(running, row, side="right"), len(distinct) - 1)]
        for row in (below, below + 1)
    )
    return lower + np.maximum(position - below, 0) * (upper - lower)


def round_cuts(
    distinct: Floats, counts: Floats, parts: int, between: bool = False
) -> tuple[float, ...]:
    """Round numbers that cut the values into about so many equal parts, none of them empty.

    A cut may be the first value of its part, unless it must be well `between` two.
    """
    above = np.arange(1, min(len(distinct), parts))
    if len(distinct) > parts:
        running = np.cumsum(counts)
        reached = np.searchsorted(running, running[-1] * np.arange(1, parts) / parts * (1 - 1e-12))
        # A value that fills a whole part gets one to itself.
        spikes = np.flatnonzero(counts >= running[-1] / parts)
        places = {*(reached + 1).tolist(), *spikes.tolist()} - {0, len(distinct)}
        above = np.array(sorted(places), np.intp)
    low, high = distinct[above - 1], distinct[above]
    if between:
        low, high = 0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high
    return tuple(dict.fromkeys(map(roundest, low.tolist(), high.tolist())))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and not above `high`."""
    middle = low / 2 + high / 2
    if low < 0 <= high:
        return 0.0
    for digits in range(17):
        for near in middle, high:
            if low < (rounded := float(f"{near:.{digits}e}")) <= high:
                return rounded
    return high
