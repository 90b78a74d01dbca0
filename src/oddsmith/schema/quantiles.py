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
