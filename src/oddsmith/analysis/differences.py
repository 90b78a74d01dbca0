"""Standardised differences between groups, as in R's tableone: the mean over pairs of groups."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices, Mask


def of_numbers(values: Floats, groups: Sequence[Mask], counts: Floats) -> float:
    """The gap between the means, over the root of the mean of the two variances."""

    def moments(own: Mask) -> tuple[float, float]:
        mean = float(np.average(values[own], weights=counts[own]))
        return mean, counts[own] @ (values[own] - mean) ** 2 / (counts[own].sum() - 1)

    known = [own & ~np.isnan(values) for own in groups]
    pairs = combinations([moments(own) for own in known if counts[own].sum() > 1], 2)
    with np.errstate(all="ignore"):
        return _mean([abs(a[0] - b[0]) / np.sqrt((a[1] + b[1]) / 2) for a, b in pairs])


def of_levels(codes: Indices, groups: Sequence[Mask], weights: Floats) -> float:
    """The same for all the levels at once, as a Mahalanobis distance (Yang and Dalton, 2012)."""
    sizes = [np.bincount(codes[own] + 1, weights[own], codes.max() + 2)[1:] for own in groups]

    def distance(one: Floats, other: Floats) -> float:
        # The covariance is a diagonal less two outer products, so no matrix need be inverted.
        used = one + other > 0
        gaps = (one - other)[used] ** 2 @ (2 / (one + other)[used])
        return float(np.sqrt(gaps / (1 - gaps / 4))) if gaps < 4 - 1e-9 else np.inf

    shares = [each / each.sum() for each in sizes if each.any()]
    return _mean([distance(*pair) for pair in combinations(shares, 2)])


def _mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else np.nan
