"""Medians and quantiles. With whole weights, they are those of the rows repeated."""

from collections.abc import Callable

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices

# So many rows place a median within about a hundredth of a standard deviation.
_ENOUGH_ROWS = 10_000
# For a long column, comparing it with up to this many cuts costs less than a binary search, whose
# branches the processor cannot predict.
_MOST_COMPARISONS, _LONG = 64, 2000


def typical_rows(rows: int, weights: Floats | None) -> tuple[Indices | slice, Floats | None]:
    """All the rows and their weights or, if they are many, one from each equal share of weight."""
    if rows <= _ENOUGH_ROWS:
        return slice(None), weights
    # A Weyl sequence says where in each share, so that no cycle in the rows is favoured.
    shares = np.arange(float(_ENOUGH_ROWS))
    marks = (shares + np.modf(shares**2 * 2**0.5)[0]) / _ENOUGH_ROWS
    if weights is None:
        return (marks * rows).astype(np.intp), None
    running = np.cumsum(weights)
    return running.searchsorted(marks * running[-1]), None


def in_rising_order(values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    """Sorted along the last axis, with gaps last, and the weights that go with them."""
    if weights is None:
        return np.sort(values), None
    order = np.argsort(values)
    return np.take_along_axis(values, order, -1), weights[order]


def median(values: Floats, weights: Floats | None) -> float:
    if weights is None:
        # Several times faster than `np.median`, which looks for two places at once.
        half = len(values) // 2
        split = np.partition(values, half)
        return float(split[half] if len(values) % 2 else split[:half].max() / 2 + split[half] / 2)
    lower, upper = lower_quantiles(values, weights, [0.5 - 5e-15, 0.5 + 5e-15])
    return float(lower / 2 + upper / 2)


def lower_quantiles(values: Floats, weights: Floats | None, shares: list[float]) -> Floats:
    """The least values that reach these shares of the weight. There must be no gaps."""
    ordered, weights = in_rising_order(values, weights)
    if weights is None:
        return ordered[np.ceil(np.multiply(shares, len(values))).astype(np.intp) - 1]
    running = np.cumsum(weights)
    return ordered[(running / running[-1]).searchsorted(shares)]


def value_counts(values: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The distinct values in order, and the weight of each.

    Weights that average under 1 are scaled up to sum to the number of rows.
    """
    if weights is None:
        distinct, counts = np.unique(values, return_counts=True)
        return distinct, counts.astype(np.float64)
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, weights) * max(len(values) / weights.sum(), 1.0)


def quantiles(distinct: Floats, counts: Floats, shares: Floats) -> Floats:
    """From `value_counts`. They are interpolated between rows, as R and NumPy do by default."""
    running = np.cumsum(counts)
    position = shares * (running[-1] - 1)
    below = np.floor(position + 1e-9)
    lower, upper = (
        distinct[np.minimum(np.searchsorted(running, row, side="right"), len(distinct) - 1)]
        for row in (below, below + 1)
    )
    return lower + np.maximum(position - below, 0) * (upper - lower)


def equal_parts(ordered: Floats, weights: Floats | None, parts: int) -> Indices:
    """Where to cut each row of `ordered` into about so many parts of equal weight, none empty.

    Each row is one column's values, as `in_rising_order` gives them. The result is the position of
    the first value of each part after the first, in the flattened array. Gaps are in no part.
    """
    flat, length = ordered.ravel(), ordered.shape[1]
    is_new = np.ones(len(flat) + 1, dtype=bool)
    np.not_equal(flat[1:], flat[:-1], out=is_new[1:-1])
    is_new[::length] = True
    starts = np.flatnonzero(is_new)  # From here on, a run of equal values is known by its number.
    before = starts if weights is None else np.append(0, np.cumsum(weights))[starts]
    first = starts.searchsorted(np.arange(0, len(flat), length))[:, None]
    end = starts.searchsorted(first_gaps(ordered))[:, None]
    steps, total = np.arange(1, parts + 1), before[end] - before[first]
    marks = before[first] + total * steps / parts * (1 - 1e-12)
    reached = before.searchsorted(np.ceil(marks).astype(np.intp) if weights is None else marks)
    reached = np.minimum(np.where(end - first > parts, reached, first + steps), end)
    # A value that fills a whole part gets one to itself.
    spikes = reached - (before[reached] - before[reached - 1] >= total / parts)
    runs = np.sort(np.hstack([reached, spikes]))
    wanted = (first < runs) & (runs < end)
    wanted[:, 1:] &= runs[:, 1:] > runs[:, :-1]
    return starts[runs[wanted]]


def first_gaps(ordered: Floats) -> Indices:
    """Where each row's values end and its gaps begin, as positions in the flattened array."""
    return np.array([at * len(line) + line.searchsorted(np.nan) for at, line in enumerate(ordered)])


def round_cuts(ordered: Floats, weights: Floats | None, parts: int) -> tuple[float, ...]:
    """Round numbers that separate the `equal_parts` of one column. A range includes its cut."""
    if not len(ordered):
        return ()
    places = equal_parts(ordered[None], weights, parts)
    lows, highs = (map(as_written, ordered[at].tolist()) for at in (places - 1, places))
    return tuple(map(roundest, lows, highs))


def rounded_to(values: Floats, most: Floats, how: Callable[[Floats], Floats]) -> Floats:
    """To multiples of the largest power of ten that is not above `most`, or else NaN."""
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(most))
        # Unlike a tenth, ten is exact.
        up, down = 10 ** np.maximum(-power, 0), 10 ** np.maximum(power, 0)
        rounded = how(values * up / down) * down / up
    return np.where(np.isfinite(rounded), rounded, np.nan)


def as_written(value: float) -> float:
    """The short decimal that a float32 stands for, such as 0.29. Other values stay as they are."""
    short = float(f"{value:.6g}")
    return short if value % 1 and abs(value) < 1e6 and float(np.float32(short)) == value else value


def in_any_precision(cut: float) -> float:
    """The cut, lowered if need be so that the same decimal as a float32 still reaches it.

    For example, 0.29 as a float32 is a little less than 0.29.
    """
    single = float(np.float32(cut)) if abs(cut) < 1e6 else cut
    return single if single < cut == as_written(single) else cut


def ranges_of(values: Floats, cuts: tuple[float, ...], special: tuple[float, ...] = ()) -> Indices:
    """Each value's place among the ranges, then the special codes, and last the gaps."""
    if len(values) < _LONG or len(cuts) > _MOST_COMPARISONS:
        found = np.searchsorted(cuts, values, side="right")
    else:
        passed, values = np.zeros(len(values), np.uint8), np.ascontiguousarray(values)
        for cut in cuts:
            passed += (values >= cut).view(np.uint8)
        found = passed.astype(np.intp)
    for place, code in enumerate(special, start=len(cuts) + 1):
        found[values == code] = place
    found[np.isnan(values)] = len(cuts) + 1 + len(special)
    return found


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and not above `high`."""
    middle = low / 2 + high / 2
    if low < 0 <= high:
        return 0.0
    for digits in range(17):
        for near in middle, high:
            rounded = float(f"{near:.{digits}e}")
            if low < rounded <= high:
                return rounded
    return high
