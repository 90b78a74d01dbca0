"""Choosing the bins of a `Bins` term from the outcome.

A column starts as many thin slices. Neighbours that go against the direction of risk are pooled,
and dynamic programming then finds the likeliest way to join the rest into bins that are big enough.
"""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.special import xlogy

from oddsmith.data import KeyedSums
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import Direction
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import MOST_BINS, Binning
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.quantiles import in_any_precision, in_rising_order, ranges_of, round_cuts

_SLICES = 30
# What a bin must add to the log-likelihood to be worth having.
_PRICE = 0.05
# If a stream's sample has no more distinct values than this, every value is counted in all the
# rows, so that no cut depends on the sample.
_FEW_VALUES = 256

BinCounts: TypeAlias = Floats
"""A row for each bin: its weight of events, and of non-events."""
BinStatistics: TypeAlias = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
"""The events, the non-events and the weight of evidence of each bin."""
# How risk may move: each choice is one sign, or the sign before a turn and then its opposite.
_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "auto": [(1,), (-1,)],
    "increasing": [(1,)],
    "decreasing": [(-1,)],
    "peak": [(1, -1)],
    "valley": [(-1, 1)],
    "none": [(0,)],
}
# If chance would give a bin this many times the least count of a class, then having fewer is
# evidence in itself, and the bin is not too thin.
_TELLING = 4


def learn_ranges(
    variable: Variable, asked: Binning, context: LearningContext
) -> Learner[tuple[tuple[float, ...], BinStatistics]]:
    """The cuts of a number, which the user may have given, and the statistics of its bins."""
    if asked.cuts is not None:
        cuts = tuple(map(in_any_precision, asked.cuts))
        counts = yield partial(_counted, variable, cuts, asked.special)
        joined = asked.gaps if isinstance(asked.gaps, int) else None
        return cuts, _of_given_bins(counts, len(cuts) + 1, joined, asked)

    cuts, counts = yield from _slices(variable, asked.special, context)
    slices = len(cuts) + 1
    starts = _best_starts(counts[:slices], asked.direction, asked, counts)
    counts = np.add.reduceat(counts, [*starts, *range(slices, len(counts))])
    chosen = tuple(cuts[start - 1] for start in starts[1:])
    return chosen, _statistics(counts, np.arange(len(starts)), asked)


def _of_given_bins(
    counts: BinCounts, real: int, joined: int | None, asked: Binning
) -> BinStatistics:
    """The statistics of the user's bins. Gaps that are `joined` to one share its evidence."""
    pooled = counts.copy()
    if joined is not None:
        pooled[joined], pooled[-1] = counts[joined] + counts[-1], 0.0
    *_, evidence = _statistics(pooled, _shared(pooled[:real], asked, pooled), asked, real)
    events, others = map(tuple, counts.T.tolist())
    return events, others, (*evidence[:-1], evidence[-1 if joined is None else joined])


def _shared(bins: BinCounts, asked: Binning, total: BinCounts) -> Indices:
    """Where each run of the user's bins starts that is to share one weight of evidence.

    The user's bins all stay. But one that is thin, or that goes against the direction, takes its
    evidence together with a neighbour.
    """
    starts = np.arange(len(bins))
    while len(starts) > 1:
        blocks = np.add.reduceat(bins, starts)
        is_thin = _is_thin(blocks[:, 0], blocks[:, 1], total, asked, room=10)
        if not is_thin.any():
            break
        # The thinnest block joins the thinner of its neighbours.
        rarer = blocks.min(axis=1)
        at = int(np.where(is_thin, rarer, np.inf).argmin())
        joins_previous = at == len(starts) - 1 or (at > 0 and rarer[at - 1] <= rarer[at + 1])
        starts = np.delete(starts, at if joins_previous else at + 1)
    if asked.direction == "auto":
        return starts
    return starts[_shaped(np.add.reduceat(bins, starts), _SHAPES[asked.direction][0], total)]


def _slices(
    variable: Variable, special: tuple[float, ...], context: LearningContext
) -> Learner[tuple[tuple[float, ...], BinCounts]]:
    """The candidate cuts, and the counts between them.

    The cuts may come from a sample, but the counts are always of every row.
    """

    def cuts_of(ordered: Floats, weights: Floats | None) -> tuple[float, ...]:
        kept: Any = ~np.isin(ordered, special) if special else slice(None)
        cuts = round_cuts(ordered[kept], None if weights is None else weights[kept], _SLICES)
        return tuple(dict.fromkeys(map(in_any_precision, cuts)))

    sample = context.sample
    ordered, weights = in_rising_order(sample.reader.unfilled(variable), sample.weights)
    cuts = cuts_of(ordered, weights)
    if context.has_every_row:  # The one sort serves for the counts too.
        return cuts, _counted(variable, cuts, special, sample, ordered)
    if len(np.setdiff1d(ordered[~np.isnan(ordered)], special)) > _FEW_VALUES:
        return cuts, (yield partial(_counted, variable, cuts, special))
    by_value = yield lambda part: KeyedSums.of(part.reader.unfilled(variable), part.class_counts)
    values, class_counts = by_value.items()
    cuts = cuts_of(values, class_counts.sum(axis=1))
    return cuts, _tallied(
        ranges_of(values, cuts, special), class_counts, len(cuts) + len(special) + 2
    )


def _counted(
    variable: Variable,
    cuts: tuple[float, ...],
    special: tuple[float, ...],
    part: Observations,
    ordered: Floats | None = None,
) -> BinCounts:
    """A part's counts in each range, each special code and the gaps.

    If its values are already `ordered`, searching them is faster than placing each row.
    """
    values, ranges = part.reader.unfilled(variable), len(cuts) + 1
    if ordered is None or part.weights is not None:
        return _tallied(
            ranges_of(values, cuts, special), part.class_counts, ranges + len(special) + 1
        )

    def sizes(ordered: Floats) -> Floats:
        edges = ordered.searchsorted([-np.inf, *cuts, np.nan])
        coded = ordered.searchsorted(special, "right") - ordered.searchsorted(special)
        within = np.bincount(np.searchsorted(cuts, special, "right"), coded, ranges)
        return np.concatenate([np.diff(edges) - within, coded, [len(ordered) - edges[-1]]]) + 0.0

    events = sizes(np.sort(values[part.events]))
    return np.column_stack([events, sizes(ordered) - events])


def group_levels(
    class_counts: BinCounts, coded: Mask, has_gaps: bool, asked: Binning, given: Indices | None
) -> tuple[tuple[int, ...], BinStatistics]:
    """Each level's bin, and the statistics of the bins.

    Args:
        class_counts: The counts of each level. With a direction, the levels are in order.
        coded: Which levels are special codes, and so get a bin each.
        has_gaps: Whether the last level is that of the gaps.
        asked: The direction and the limits.
        given: Each level's group, if the user chose them.
    """
    size = len(class_counts)
    named, groups = (np.arange(size) < size - has_gaps) & ~coded, np.zeros(size, np.intp)
    if given is not None:
        groups[named] = np.unique(given[named], return_inverse=True)[1]
    elif named.any():
        places, direction = np.arange(named.sum()), asked.direction
        if direction in ("auto", "none"):
            places, direction = _by_rate(class_counts[named], class_counts), "increasing"
        places = places * min(MOST_BINS, places.max() + 1) // (places.max() + 1)
        starts = _best_starts(_tallied(places, class_counts[named]), direction, asked, class_counts)
        groups[named] = np.searchsorted(starts, places, side="right") - 1
    real = groups.max() + 1
    groups[coded] = real + np.arange(coded.sum())
    missing = real + coded.sum()
    groups[~named & ~coded] = missing
    total = _tallied(groups, class_counts, missing + 1)
    if given is None:
        return tuple(groups.tolist()), _statistics(total, np.arange(real), asked, real)
    joined = (
        next(iter(groups[named & (given == asked.gaps)]), None)
        if isinstance(asked.gaps, int)
        else None
    )
    return tuple(groups.tolist()), _of_given_bins(total, real, joined, asked)


def _by_rate(levels: BinCounts, total: BinCounts) -> Indices:
    """Each level's rank in the order of risk.

    Small levels would reach the ends by chance. So each rate is first shrunk towards the mean, the
    more so the more of the levels' scatter is noise (Kleinman, 1973).
    """
    sizes = levels.sum(axis=1)
    rows, mean = sizes.sum(), levels[:, 0].sum() / sizes.sum()
    scatter = sizes @ (levels[:, 0] / sizes - mean) ** 2 / max(mean * (1 - mean), 1e-300)
    between = (scatter - len(sizes) + 1) / max(rows - sizes @ sizes / rows, 1e-300)
    prior = 1 / max(between, 1 / rows)
    # Rare levels are ranked as one, by the rate that they have together.
    rare = sizes < _fewest(total)
    lot = np.where(rare, rare.argmax(), np.arange(len(sizes)))
    lot_events, lot_sizes = np.bincount(lot, levels[:, 0])[lot], np.bincount(lot, sizes)[lot]
    rates = (lot_events + prior * mean) / (lot_sizes + prior)
    return ranges_of(rates, round_cuts(*in_rising_order(rates, sizes), MOST_BINS - 1))


def _tallied(places: Indices, class_counts: BinCounts, size: int = 0) -> BinCounts:
    """The counts of each bin, from the bin of each row or level."""
    return np.column_stack([np.bincount(places, side, size) + 0.0 for side in class_counts.T])


def _evidence(counts: BinCounts, total: BinCounts | None = None) -> Floats:
    """Each bin's weight of evidence. One with a single class gains an average row, to be finite."""
    totals = (counts if total is None else total).sum(axis=0)
    added = np.where(counts.all(axis=1), 0.0, 1 / max(totals.sum(), 100))
    events, others = (counts / totals).T + added
    return np.log(others / events)


def _fewest(total: BinCounts) -> float:
    """The fewest rows from which a bin or a level can show a rate of its own."""
    rows = float(total.sum())
    return max(min(10, rows / 10), rows / 1000)


def _is_thin(
    events: Floats,
    others: Floats,
    total: BinCounts,
    asked: Binning,
    room: int = 3,
    coded: bool = False,
) -> Mask:
    """Whether each bin has too few rows of either class.

    The least is lowered if need be, so that the rarer class has enough for `room` bins. A large bin
    with few non-events is not thin, as that is evidence. The same holds for few events only in the
    bin of a special code, which has no neighbour to join.
    """
    totals = total.sum(axis=0)
    least = min(asked.min_events, float(totals.min()) / room) * (1 - 1e-12)
    sizes, (event_share, other_share) = events + others, totals / totals.sum()
    lacks_events = events < least
    if coded:
        lacks_events &= sizes * event_share < _TELLING * least
    lacks_others = (others < least) & (sizes * other_share < _TELLING * least)
    return lacks_events | lacks_others


def _statistics(
    counts: BinCounts, starts: Indices, asked: Binning, real: int | None = None
) -> BinStatistics:
    """The statistics of bins, of which the first `real` are ranges or groups of levels.

    Each run of those, from one of the `starts` to the next, shares its evidence. The bin of a code
    or of the gaps has no neighbour to share with, so if it is thin its evidence is 0.
    """
    real = len(starts) if real is None else real
    evidence = _evidence(counts)
    pooled = np.add.reduceat(counts[:real], starts)
    shared = _evidence(pooled, counts) * pooled.any(axis=1)
    evidence[:real] = shared.repeat(np.diff(starts, append=real))
    is_thin = _is_thin(counts[:, 0], counts[:, 1], counts, asked, coded=True) | ~counts.any(axis=1)
    evidence[real:][is_thin[real:]] = 0.0
    if asked.gaps == "neutral":
        evidence[-1] = 0.0
    elif asked.gaps == "worst":
        evidence[-1] = min(evidence[:-1][counts[:-1].any(axis=1)], default=0.0)
    events, others = counts.T.tolist()
    return tuple(events), tuple(others), tuple(evidence.tolist())


def _pooled(counts: BinCounts, sign: int, total: BinCounts | None = None) -> Indices:
    """Where each block starts, once neighbours are pooled until risk moves only one way.

    With the `total`, risk is judged by the evidence, which for a bin of one class is not its rate.
    """
    starts = np.arange(len(counts))
    while sign:
        blocks = np.add.reduceat(counts, starts)
        rates = blocks[:, 0] / np.maximum(blocks.sum(axis=1), 1e-300)
        rises = sign * np.diff(rates if total is None else -_evidence(blocks, total)) > 0
        if rises.all():
            break
        starts = starts[np.append(True, rises)]
    return starts


def _shaped(counts: BinCounts, shape: tuple[int, ...], total: BinCounts | None = None) -> Indices:
    """As `_pooled`, but for any shape. A peak or a valley turns where that is likeliest."""
    if len(shape) == 1 or len(counts) == 1:
        return _pooled(counts, shape[0], total)

    def turning_at(turn: int) -> Indices:
        before = _pooled(counts[:turn], shape[0], total)
        return np.append(before, turn + _pooled(counts[turn:], shape[1], total))

    choices = map(turning_at, range(1, len(counts)))
    return max(choices, key=lambda starts: _likelihood(*np.add.reduceat(counts, starts).T).sum())


def _likelihood(events: Floats, others: Floats) -> Floats:
    """The log-likelihood of each bin at its own rate."""
    return xlogy(events, events) + xlogy(others, others) - xlogy(events + others, events + others)


def _best_starts(
    slices: BinCounts, direction: Direction, asked: Binning, total: BinCounts
) -> Indices:
    """The slice at which each bin starts, for the best of the shapes that a direction allows."""
    choices = (_best_bins(slices, shape, asked, total) for shape in _SHAPES[direction])
    return max(choices, key=lambda choice: choice[0])[1]


def _best_bins(
    slices: BinCounts, shape: tuple[int, ...], asked: Binning, total: BinCounts
) -> tuple[float, Indices]:
    """The best bins' log-likelihood less their price, and the slice at which each starts."""
    starts, rows = _shaped(slices, shape), total.sum()

    # Entry [i, j] of these matrices is of the bin that joins blocks i to j - 1.
    running = np.vstack([(0, 0), np.add.reduceat(slices, starts).cumsum(axis=0)]).T
    events, others = (np.maximum(side - side[:, None], 0) for side in running)
    sizes, least = events + others, max(asked.min_size * rows, _fewest(total)) * (1 - 1e-12)
    suffices = (sizes >= least) & (sizes > 0) & ~_is_thin(events, others, total, asked)
    worth = np.where(suffices, _likelihood(events, others) - _PRICE * min(rows / 100, 1), -np.inf)

    # Each round adds a bin. `best[j]` is the most that the first j blocks are worth in so many.
    best = np.r_[0.0, np.full(len(starts), -np.inf)]
    last_starts, worth_of_all = [], []
    for _ in range(min(asked.max_bins, len(starts))):
        options = best[:, None] + worth
        best = options.max(axis=0)
        last_starts.append(options.argmax(axis=0))
        worth_of_all.append(best[-1])

    # Walk back from the end, through the rounds up to the best one.
    edges = [len(starts)]
    for last_start in last_starts[int(np.argmax(worth_of_all)) :: -1]:
        edges.append(last_start[edges[-1]])
    starts = starts[edges[:0:-1]]
    return float(max(worth_of_all)), starts[_shaped(np.add.reduceat(slices, starts), shape, total)]
