"""Choosing bins from the outcome.

A column starts as many thin slices. Neighbours that go against the direction of risk are pooled,
and dynamic programming then finds the likeliest way to join the rest into bins that are big enough.
"""

from functools import partial
from math import isfinite
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import xlogy

from oddsmith.data.sums import Keyed
from oddsmith.design.arrays import Floats, Indices
from oddsmith.spec import require, require_choice
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.learners import Examples, Learner, Lesson
from oddsmith.terms.quantiles import in_rising_order, ranges_of, round_cuts
from oddsmith.terms.reader import Record

_SLICES, _MOST_SLICES = 30, 200
# What a bin must add to the log-likelihood to be worth having.
_PRICE = 0.05
# If the sample shows no more distinct values than this, each is counted, and no cut rests on it.
_FEW_VALUES = 256
_MOST_CUTS = 1000

Counts: TypeAlias = Floats
"""A row for each bin, of its events and its other rows."""
Figures: TypeAlias = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
"""The events, the other rows and the evidence of each bin."""
Direction: TypeAlias = Literal["auto", "increasing", "decreasing", "none"]
_SIGNS = {"auto": (1, -1), "increasing": (1,), "decreasing": (-1,), "none": (0,)}


class Binning(Record, tag="binning", frozen=True):
    """What was asked of the bins."""

    direction: Direction = "auto"
    """Of the risk as the value rises."""
    special: tuple[float, ...] = ()
    """Codes that are not measurements, each of which gets a bin of its own."""
    cuts: tuple[float, ...] | None = None
    min_size: float = 0.02


def binning_from(
    direction: Any = "auto", special: Any = (), cuts: Any = None, min_size: Any = 0.02
) -> Binning:
    """From what a user gave."""
    require_choice("direction", direction, Direction)
    sound = isinstance(min_size, float | int) and 0 <= min_size <= 0.5
    require(sound, "A bin's least size", min_size, "a share of the rows, from 0 to 0.5")

    cuts = None if cuts is None else numbers_from("cuts", cuts)
    return Binning(direction, numbers_from("special", special), cuts, float(min_size))


def numbers_from(option: str, values: Any) -> tuple[float, ...]:
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    finite = all(isinstance(each, Real) and isfinite(each) for each in listed)
    require(finite and len(listed) <= _MOST_CUTS, option, values, f"up to {_MOST_CUTS} numbers")
    return tuple(sorted({float(each) for each in listed}))


def learn_ranges(
    variable: Variable, asked: Binning, lesson: Lesson
) -> Learner[tuple[tuple[float, ...], Figures]]:
    cuts, special, signs = asked.cuts, asked.special, _SIGNS[asked.direction]
    if cuts is None:
        cuts, total = yield from _slices(variable, special, lesson)
        choices = [_best_bins(total[: len(cuts) + 1], sign, asked, total) for sign in signs]
        starts = max(choices, key=lambda choice: choice[0])[1]
        total = np.add.reduceat(total, [*starts, *range(len(cuts) + 1, len(total))])
        return tuple(cuts[start - 1] for start in starts[1:]), _figures(total, _evidence(total))
    total = yield partial(_counted, variable, cuts, special)
    evidence, size = _evidence(total), len(cuts) + 1
    if asked.direction in ("auto", "none"):
        return cuts, _figures(total, evidence)
    # The user's cuts stay, and bins that go against the direction share their evidence.
    starts = _pooled(total[:size], signs[0], total)
    pooled = _evidence(np.add.reduceat(total[:size], starts), total)
    evidence[:size] = pooled.repeat(np.diff(starts, append=size))
    return cuts, _figures(total, evidence, empty_from=size)


def _slices(
    variable: Variable, special: tuple[float, ...], lesson: Lesson
) -> Learner[tuple[tuple[float, ...], Counts]]:
    """Candidate cuts may come from the sample. What lies between them is counted in every row."""

    def cuts_of(ordered: Floats, weights: Floats | None) -> tuple[float, ...]:
        kept: Any = ~np.isin(ordered, special) if special else slice(None)
        return round_cuts(ordered[kept], None if weights is None else weights[kept], _SLICES)

    sample = lesson.sample
    ordered, weights = in_rising_order(sample.reader.unfilled(variable), sample.weights)
    cuts = cuts_of(ordered, weights)
    if lesson.has_every_row:  # The one sort serves for the counts too.
        return cuts, _counted(variable, cuts, special, sample, ordered)
    if len(np.setdiff1d(ordered[~np.isnan(ordered)], special)) > _FEW_VALUES:
        return cuts, (yield partial(_counted, variable, cuts, special))
    values, sides = (
        yield lambda part: Keyed.of(part.reader.unfilled(variable), part.sides)
    ).items()
    cuts = cuts_of(values, sides.sum(axis=1))
    return cuts, _tallied(ranges_of(values, cuts, special), sides, len(cuts) + len(special) + 2)


def _counted(
    variable: Variable,
    cuts: tuple[float, ...],
    special: tuple[float, ...],
    part: Examples,
    ordered: Floats | None = None,
) -> Counts:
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


def group_levels(sides: Counts, has_gaps: bool, asked: Binning) -> tuple[tuple[int, ...], Figures]:
    """From each level's events and other rows. Any gaps are the last level."""
    size, sizes = len(sides), sides.sum(axis=1)
    named = np.arange(size) < size - has_gaps
    # Rare levels are ranked as one, by the rate that they have together.
    rare = named & (sizes < _fewest(sides))
    lot = np.where(rare, rare.argmax(), np.arange(size))
    rates = (np.bincount(lot, sides[:, 0])[lot] / np.bincount(lot, sizes)[lot])[named]
    groups = np.zeros(size, np.intp)
    if named.any():
        places = ranges_of(rates, round_cuts(*in_rising_order(rates, sizes[named]), _MOST_SLICES))
        starts = _best_bins(_tallied(places, sides[named]), 1, asked, sides)[1]
        groups[named] = np.searchsorted(starts, places, side="right") - 1
    groups[~named] = missing = groups.max() + 1
    total = _tallied(groups, sides, missing + 1)
    return tuple(groups.tolist()), _figures(total, _evidence(total))


def _tallied(places: Indices, sides: Counts, size: int = 0) -> Counts:
    return np.column_stack([np.bincount(places, side, size) + 0.0 for side in sides.T])


def _evidence(counts: Counts, total: Counts | None = None) -> Floats:
    """A bin with only one class gains one average row, so that its evidence is finite."""
    totals = (counts if total is None else total).sum(axis=0)
    added = np.where(counts.all(axis=1), 0.0, 1 / max(totals.sum(), 100))
    events, others = (counts / totals).T + added
    return np.log(others / events)


def _fewest(total: Counts) -> float:
    """Fewer rows than this show no rate of their own."""
    rows = float(total.sum())
    return max(min(10, rows / 10), rows / 1000)


def _figures(counts: Counts, evidence: Floats, empty_from: int = 0) -> Figures:
    """A bin that training left empty gets the average."""
    sizes, (events, others) = counts.sum(axis=1), counts.T.tolist()
    empty = (sizes == 0) & (np.arange(len(evidence)) >= empty_from)
    evidence = np.where(empty, sizes @ evidence / sizes.sum(), evidence)
    return tuple(events), tuple(others), tuple(evidence.tolist())


def _pooled(counts: Counts, sign: int, total: Counts | None = None) -> Indices:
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


def _best_bins(slices: Counts, sign: int, asked: Binning, total: Counts) -> tuple[float, Indices]:
    """The log-likelihood less the price of the bins, and the slice at which each starts."""
    starts, rows = _pooled(slices, sign), total.sum()
    running = np.vstack([(0, 0), np.add.reduceat(slices, starts).cumsum(axis=0)]).T
    events, others = (np.maximum(side - side[:, None], 0) for side in running)
    sizes, least = events + others, max(asked.min_size * rows, _fewest(total)) * (1 - 1e-12)
    likelihood = xlogy(events, events) + xlogy(others, others) - xlogy(sizes, sizes)
    price = _PRICE * min(rows / 100, 1)
    worth = np.where((sizes >= least) & (sizes > 0), likelihood - price, -np.inf)
    best, before = np.zeros(len(starts) + 1), np.zeros(len(starts) + 1, np.intp)
    for end in range(1, len(best)):
        options = best[:end] + worth[:end, end]
        before[end] = options.argmax()
        best[end] = options[before[end]]
    firsts = [before[-1]]
    while firsts[-1]:
        firsts.append(before[firsts[-1]])
    starts = starts[firsts[::-1]]
    return float(best[-1]), starts[_pooled(np.add.reduceat(slices, starts), sign, total)]
