"""Choosing bins from the outcome.

A column starts as many thin slices. Neighbours that go against the direction of risk are pooled,
and dynamic programming then finds the likeliest way to join the rest into bins that are big enough.
"""

from functools import partial
from math import inf, isfinite
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from scipy.special import xlogy

from oddsmith.io.streams.sums import KeyedSums
from oddsmith.io.table import is_many
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import Direction, require, require_choice, require_count
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import MOST_BINS
from oddsmith.terms.formula.plan import Binning as Binning
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.quantiles import in_any_precision, in_rising_order, ranges_of, round_cuts

_SLICES = 30
# What a bin must add to the log-likelihood to be worth having.
_PRICE = 0.05
# If the sample shows no more distinct values than this, each is counted, and no cut rests on it.
_FEW_VALUES = 256
_MOST_CUTS = 1000

BinCounts: TypeAlias = Floats
"""A row for each bin, of its events and its other rows."""
BinStatistics: TypeAlias = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
"""The events, the other rows and the evidence of each bin."""
# How risk may move: each choice is one sign, or the sign before a turn and then its opposite.
_SHAPES: dict[str, list[tuple[int, ...]]] = {
    "auto": [(1,), (-1,)],
    "increasing": [(1,)],
    "decreasing": [(-1,)],
    "peak": [(1, -1)],
    "valley": [(-1, 1)],
    "none": [(0,)],
}
# A bin that would have this many times the least events by chance says much by lacking them.
_TELLING = 4


def binning_from(
    direction: Any = "auto",
    special: Any = (),
    cuts: Any = None,
    min_size: Any = 0.02,
    max_bins: Any = MOST_BINS,
    min_events: Any = 0.0,
) -> Binning:
    """From what a user gave. `cuts` may be lists of levels."""
    require_choice("direction", direction, Direction)
    sound = isinstance(min_size, float | int) and 0 <= min_size <= 0.5
    require(sound, "A bin's least size", min_size, "a share of the rows, from 0 to 0.5")
    require_count("max_bins", max_bins, 2, MOST_BINS)
    require(
        isinstance(min_events, Real) and 0 <= float(min_events) < inf,
        "min_bin_events",
        min_events,
        "a number from 0",
    )
    groups = None
    if is_many(cuts) and any(is_many(each) or isinstance(each, str) for each in cuts):
        groups = tuple(tuple(map(str, each if is_many(each) else [each])) for each in cuts)
        levels = [level for group in groups for level in group]
        require(
            all(groups) and len(set(levels)) == len(levels),
            "bins",
            cuts,
            "groups that share no level",
        )
    cuts = None if cuts is None or groups else numbers_from("cuts", cuts)
    own = numbers_from("special", special), cuts, float(min_size), groups
    return Binning(direction, *own, (), int(max_bins), float(min_events))


def numbers_from(option: str, values: Any) -> tuple[float, ...]:
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    finite = all(isinstance(each, Real) and isfinite(each) for each in listed)
    require(finite and len(listed) <= _MOST_CUTS, option, values, f"up to {_MOST_CUTS} numbers")
    return tuple(sorted({float(each) for each in listed}))


def learn_ranges(
    variable: Variable, asked: Binning, context: LearningContext
) -> Learner[tuple[tuple[float, ...], BinStatistics]]:
    cuts, special = asked.cuts, asked.special
    if cuts is None:
        cuts, total = yield from _slices(variable, special, context)
        starts = _best_starts(total[: len(cuts) + 1], asked.direction, asked, total)
        total = np.add.reduceat(total, [*starts, *range(len(cuts) + 1, len(total))])
        return tuple(cuts[start - 1] for start in starts[1:]), _figures(
            total, np.arange(len(starts)), asked
        )
    cuts = tuple(map(in_any_precision, cuts))
    total = yield partial(_counted, variable, cuts, special)
    return cuts, _figures(
        total, _shared(total[: len(cuts) + 1], asked, total), asked, len(cuts) + 1
    )


def _shared(bins: BinCounts, asked: Binning, total: BinCounts) -> Indices:
    """The user's bins stay. Those that are thin or go against the direction share evidence."""
    starts = np.arange(len(bins))
    while len(starts) > 1:
        blocks = np.add.reduceat(bins, starts)
        if not (is_thin := _is_thin(blocks[:, 0], blocks[:, 1], total, asked, room=10)).any():
            break
        thin = blocks.min(axis=1)
        at = int(np.where(is_thin, thin, np.inf).argmin())
        before = at == len(starts) - 1 or (at > 0 and thin[at - 1] <= thin[at + 1])
        starts = np.delete(starts, at if before else at + 1)
    if asked.direction == "auto":
        return starts
    return starts[_shaped(np.add.reduceat(bins, starts), _SHAPES[asked.direction][0], total)]


def _slices(
    variable: Variable, special: tuple[float, ...], context: LearningContext
) -> Learner[tuple[tuple[float, ...], BinCounts]]:
    """Candidate cuts may come from the sample. What lies between them is counted in every row."""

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
    values, sides = (
        yield lambda part: KeyedSums.of(part.reader.unfilled(variable), part.sides)
    ).items()
    cuts = cuts_of(values, sides.sum(axis=1))
    return cuts, _tallied(ranges_of(values, cuts, special), sides, len(cuts) + len(special) + 2)


def _counted(
    variable: Variable,
    cuts: tuple[float, ...],
    special: tuple[float, ...],
    part: Observations,
    ordered: Floats | None = None,
) -> BinCounts:
    """In the ranges, the special codes and the gaps. The part's values may be at hand `ordered`."""
    values, ranges = part.reader.unfilled(variable), len(cuts) + 1
    if ordered is None or part.weights is not None:
        return _tallied(ranges_of(values, cuts, special), part.sides, ranges + len(special) + 1)

    def sizes(ordered: Floats) -> Floats:
        edges = ordered.searchsorted([-np.inf, *cuts, np.nan])
        coded = ordered.searchsorted(special, "right") - ordered.searchsorted(special)
        within = np.bincount(np.searchsorted(cuts, special, "right"), coded, ranges)
        return np.concatenate([np.diff(edges) - within, coded, [len(ordered) - edges[-1]]]) + 0.0

    events = sizes(np.sort(values[part.events]))
    return np.column_stack([events, sizes(ordered) - events])


def group_levels(
    sides: BinCounts, coded: Mask, has_gaps: bool, asked: Binning, given: Indices | None
) -> tuple[tuple[int, ...], BinStatistics]:
    """From each level's events and other rows. Any gaps are the last level.

    With a direction, the levels are in order. The user may have `given` each one's group.
    """
    size = len(sides)
    named, groups = (np.arange(size) < size - has_gaps) & ~coded, np.zeros(size, np.intp)
    if given is not None:
        groups[named] = np.unique(given[named], return_inverse=True)[1]
    elif named.any():
        places, direction = np.arange(named.sum()), asked.direction
        if direction in ("auto", "none"):
            places, direction = _by_rate(sides[named], sides), "increasing"
        places = places * min(MOST_BINS, places.max() + 1) // (places.max() + 1)
        starts = _best_starts(_tallied(places, sides[named]), direction, asked, sides)
        groups[named] = np.searchsorted(starts, places, side="right") - 1
    real = groups.max() + 1
    groups[coded] = real + np.arange(coded.sum())
    groups[~named & ~coded] = missing = real + coded.sum()
    total = _tallied(groups, sides, missing + 1)
    starts = np.arange(real) if given is None else _shared(total[:real], asked, total)
    return tuple(groups.tolist()), _figures(total, starts, asked, real)


def _by_rate(levels: BinCounts, total: BinCounts) -> Indices:
    """Each level's place in the order of risk.

    Small levels reach the ends by chance, so each rate is first drawn towards the mean, by as much
    as the levels' scatter is noise (Kleinman, 1973).
    """
    sizes = levels.sum(axis=1)
    rows, mean = sizes.sum(), levels[:, 0].sum() / sizes.sum()
    scatter = sizes @ (levels[:, 0] / sizes - mean) ** 2 / max(mean * (1 - mean), 1e-300)
    between = (scatter - len(sizes) + 1) / max(rows - sizes @ sizes / rows, 1e-300)
    prior = 1 / max(between, 1 / rows)
    # Rare levels are ranked as one, by the rate that they have together.
    rare = sizes < _fewest(total)
    lot = np.where(rare, rare.argmax(), np.arange(len(sizes)))
    rates = (np.bincount(lot, levels[:, 0])[lot] + prior * mean) / (
        np.bincount(lot, sizes)[lot] + prior
    )
    return ranges_of(rates, round_cuts(*in_rising_order(rates, sizes), MOST_BINS - 1))


def _tallied(places: Indices, sides: BinCounts, size: int = 0) -> BinCounts:
    return np.column_stack([np.bincount(places, side, size) + 0.0 for side in sides.T])


def _evidence(counts: BinCounts, total: BinCounts | None = None) -> Floats:
    """A bin with only one class gains one average row, so that its evidence is finite."""
    totals = (counts if total is None else total).sum(axis=0)
    added = np.where(counts.all(axis=1), 0.0, 1 / max(totals.sum(), 100))
    events, others = (counts / totals).T + added
    return np.log(others / events)


def _fewest(total: BinCounts) -> float:
    """Fewer rows than this show no rate of their own."""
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
    """Whether bins have too few of a class. With very few in all, there is `room` for some bins.

    A lack of other rows may be telling, and so may a lack of events in a bin that cannot be merged.
    """
    totals = total.sum(axis=0)
    least = min(asked.min_events, float(totals.min()) / room) * (1 - 1e-12)
    by_chance = ((events + others) * share < _TELLING * least for share in totals / totals.sum())
    return (events < least) & (next(by_chance) | (not coded)) | (others < least) & next(by_chance)


def _figures(
    counts: BinCounts, starts: Indices, asked: Binning, real: int | None = None
) -> BinStatistics:
    """The ranges or groups share their evidence from each of the `starts`.

    A code's bin, or that of the gaps, has no neighbour to join. So if it is thin, it is neutral.
    """
    real = len(starts) if real is None else real
    evidence = _evidence(counts)
    pooled = np.add.reduceat(counts[:real], starts)
    evidence[:real] = (_evidence(pooled, counts) * pooled.any(axis=1)).repeat(
        np.diff(starts, append=real)
    )
    is_thin = _is_thin(counts[:, 0], counts[:, 1], counts, asked, coded=True) | ~counts.any(axis=1)
    evidence[real:][is_thin[real:]] = 0.0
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
    """`_pooled`, or for a peak or a valley, with the likeliest turn."""
    if len(shape) == 1 or len(counts) == 1:
        return _pooled(counts, shape[0], total)
    choices = (
        np.r_[
            _pooled(counts[:turn], shape[0], total), turn + _pooled(counts[turn:], shape[1], total)
        ]
        for turn in range(1, len(counts))
    )
    return max(choices, key=lambda starts: _likelihood(*np.add.reduceat(counts, starts).T).sum())


def _likelihood(events: Floats, others: Floats) -> Floats:
    return xlogy(events, events) + xlogy(others, others) - xlogy(events + others, events + others)


def _best_starts(
    slices: BinCounts, direction: Direction, asked: Binning, total: BinCounts
) -> Indices:
    choices = (_best_bins(slices, shape, asked, total) for shape in _SHAPES[direction])
    return max(choices, key=lambda choice: choice[0])[1]


def _best_bins(
    slices: BinCounts, shape: tuple[int, ...], asked: Binning, total: BinCounts
) -> tuple[float, Indices]:
    """The log-likelihood less the price of the bins, and the slice at which each starts."""
    starts, rows = _shaped(slices, shape), total.sum()
    running = np.vstack([(0, 0), np.add.reduceat(slices, starts).cumsum(axis=0)]).T
    events, others = (np.maximum(side - side[:, None], 0) for side in running)
    sizes, least = events + others, max(asked.min_size * rows, _fewest(total)) * (1 - 1e-12)
    suffices = (sizes >= least) & (sizes > 0) & ~_is_thin(events, others, total, asked)
    worth = np.where(suffices, _likelihood(events, others) - _PRICE * min(rows / 100, 1), -np.inf)
    # For each number of bins, the best worth of the slices up to each place, and its last start.
    best, befores, wholes = np.r_[0.0, np.full(len(starts), -np.inf)], [], []
    for _ in range(min(asked.max_bins, len(starts))):
        options = best[:, None] + worth
        best = options.max(axis=0)
        befores.append(options.argmax(axis=0))
        wholes.append(best[-1])
    firsts = [len(starts)]
    for before in befores[int(np.argmax(wholes)) :: -1]:
        firsts.append(before[firsts[-1]])
    starts = starts[firsts[:0:-1]]
    return float(max(wholes)), starts[_shaped(np.add.reduceat(slices, starts), shape, total)]
