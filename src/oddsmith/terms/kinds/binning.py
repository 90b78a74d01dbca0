"""Choosing bins from the outcome.

A column starts as many thin slices. Neighbours that go against the direction of risk are pooled,
and dynamic programming then finds the likeliest way to join the rest into bins that are big enough.
"""

from dataclasses import dataclass
from math import isfinite
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.special import xlogy

from oddsmith.data.sums import Keyed
from oddsmith.design.arrays import Floats, Indices
from oddsmith.spec import require, require_choice
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.learners import Examples, Learner
from oddsmith.terms.quantiles import round_cuts, tally
from oddsmith.terms.reader import Record

_SLICES, _MOST_SLICES = 30, 200
# What a bin must add to the log-likelihood to be worth having.
_PRICE = 0.05
# If the sample shows no more distinct values than this, each is counted, and no cut rests on it.
_FEW_VALUES = 256

Figures: TypeAlias = tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]
"""The events, the other rows and the evidence of each bin."""
Direction: TypeAlias = Literal["auto", "increasing", "decreasing", "none"]

_MOST_CUTS = 1000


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


def ranges_and_codes(
    values: Floats, cuts: tuple[float, ...], special: tuple[float, ...]
) -> Indices:
    found = np.searchsorted(cuts, values, side="right")
    for place, code in enumerate(special, start=len(cuts) + 1):
        found[values == code] = place
    found[np.isnan(values)] = len(cuts) + 1 + len(special)
    return found


@dataclass(frozen=True)
class _Counts:
    events: Floats
    others: Floats

    @classmethod
    def of(cls, places: Indices, size: int, sides: Floats) -> "_Counts":
        return cls(*(np.bincount(places, side, size) + 0.0 for side in sides.T))

    def __add__(self, other: "_Counts") -> "_Counts":
        return _Counts(self.events + other.events, self.others + other.others)

    @property
    def sizes(self) -> Floats:
        return self.events + self.others

    def joined(self, starts: Indices) -> "_Counts":
        return _Counts(np.add.reduceat(self.events, starts), np.add.reduceat(self.others, starts))

    def evidence(self, total: "_Counts") -> Floats:
        """A bin with only one class gains one average row, so that its evidence is finite."""
        events, others = total.events.sum(), total.others.sum()
        added = np.where((self.events > 0) & (self.others > 0), 0.0, 1 / max(events + others, 100))
        return np.log((self.others / others + added) / (self.events / events + added))


def learn_ranges(
    variable: Variable, asked: Binning, sample: Examples
) -> Learner[tuple[tuple[float, ...], Figures]]:
    """Candidate cuts may come from the sample. What lies between them is counted in every row."""

    def ordinary(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
        kept = ~np.isnan(values) & ~np.isin(values, asked.special)
        return tally(values[kept], weights[kept]) if kept.any() else (np.empty(0), np.empty(0))

    def counted(values: Floats, sides: Floats) -> _Counts:
        size = len(cuts) + len(asked.special) + 2
        return _Counts.of(ranges_and_codes(values, cuts, asked.special), size, sides)

    cuts, few = asked.cuts or (), False
    if asked.cuts is None:
        distinct, counts = ordinary(sample.reader.unfilled(variable), sample.each_weight)
        cuts, few = round_cuts(distinct, counts, _SLICES), len(distinct) <= _FEW_VALUES
    if few:
        found = yield lambda part: Keyed.of(part.reader.unfilled(variable), part.sides)
        values, sides = found.items()
        cuts = round_cuts(*ordinary(values, sides.sum(axis=1)), _SLICES)
        total = counted(values, sides)
    else:
        total = yield lambda part: counted(part.reader.unfilled(variable), part.sides)

    size = len(cuts) + 1
    ranges = _Counts(total.events[:size], total.others[:size])
    signs = {"auto": (1, -1), "increasing": (1,), "decreasing": (-1,), "none": (0,)}[
        asked.direction
    ]
    if asked.cuts is None:
        choices = [_best_bins(ranges, sign, asked.min_size, total) for sign in signs]
        starts = max(choices, key=lambda choice: choice[0])[1]
        cuts = tuple(cuts[start - 1] for start in starts[1:])
        total = total.joined(np.append(starts, np.arange(size, len(total.events))))
    evidence = total.evidence(total)
    if asked.cuts is None or asked.direction in ("auto", "none"):
        return cuts, _figures(total, evidence)
    # The user's cuts stay, and bins that go against the direction share their evidence.
    starts = _pooled(ranges, signs[0], total)
    evidence[:size] = ranges.joined(starts).evidence(total).repeat(np.diff(starts, append=size))
    return cuts, _figures(total, evidence, empty_from=size)


def group_levels(sides: Floats, has_gaps: bool, asked: Binning) -> tuple[tuple[int, ...], Figures]:
    """From each level's events and other rows. Any gaps are the last level."""
    total, size = _Counts(*sides.T), len(sides)
    named = np.arange(size) < size - has_gaps
    # Rare levels are ranked as one, by the rate that they have together.
    rare = named & (total.sizes < _fewest(total))
    lot = np.where(rare, rare.argmax(), np.arange(size))
    rates = np.bincount(lot, total.events)[lot] / np.bincount(lot, total.sizes)[lot]
    groups = np.zeros(size, np.intp)
    if named.any():
        cuts = round_cuts(*tally(rates[named], total.sizes[named]), _MOST_SLICES)
        places = np.searchsorted(cuts, rates[named], side="right")
        slices = _Counts.of(places, 0, sides[named])
        starts = _best_bins(slices, 1, asked.min_size, total)[1]
        groups[named] = np.searchsorted(starts, places, side="right") - 1
    missing = groups.max() + 1
    groups[~named] = missing
    total = _Counts.of(groups, missing + 1, sides)
    return tuple(groups.tolist()), _figures(total, total.evidence(total))


def _fewest(total: _Counts) -> float:
    """Fewer rows than this show no rate of their own."""
    rows = float(total.sizes.sum())
    return max(min(10, rows / 10), rows / 1000)


def _figures(counts: _Counts, evidence: Floats, empty_from: int = 0) -> Figures:
    """A bin that training left empty gets the average."""
    empty = (counts.sizes == 0) & (np.arange(len(evidence)) >= empty_from)
    evidence = np.where(empty, counts.sizes @ evidence / counts.sizes.sum(), evidence)
    return tuple(counts.events.tolist()), tuple(counts.others.tolist()), tuple(evidence.tolist())


def _pooled(counts: _Counts, sign: int, total: _Counts | None = None) -> Indices:
    """Where each block starts, once neighbours are pooled until risk moves only one way.

    With the `total`, risk is judged by the evidence, which for a bin of one class is not its rate.
    """
    starts = np.arange(len(counts.events))
    while sign:
        blocks = counts.joined(starts)
        risk = (
            -blocks.evidence(total) if total else blocks.events / np.maximum(blocks.sizes, 1e-300)
        )
        rises = sign * np.diff(risk) > 0
        if rises.all():
            break
        starts = starts[np.append(True, rises)]
    return starts


def _best_bins(
    slices: _Counts, sign: int, min_size: float, total: _Counts
) -> tuple[float, Indices]:
    """The log-likelihood less the price of the bins, and the slice at which each starts."""
    starts = _pooled(slices, sign)
    blocks = slices.joined(starts)
    events, others = (np.append(0, np.cumsum(side)) for side in (blocks.events, blocks.others))
    events, others = (np.maximum(side - side[:, None], 0) for side in (events, others))
    sizes, least = events + others, max(min_size * total.sizes.sum(), _fewest(total)) * (1 - 1e-12)
    likelihood = xlogy(events, events) + xlogy(others, others) - xlogy(sizes, sizes)
    worth = np.where(
        (sizes >= least) & (sizes > 0),
        likelihood - _PRICE * min(total.sizes.sum() / 100, 1),
        -np.inf,
    )
    best, before = np.zeros(len(starts) + 1), np.zeros(len(starts) + 1, np.intp)
    for end in range(1, len(best)):
        options = best[:end] + worth[:end, end]
        best[end], before[end] = options.max(), options.argmax()
    firsts = [before[-1]]
    while firsts[-1]:
        firsts.append(before[firsts[-1]])
    starts = starts[firsts[::-1]]
    return float(best[-1]), starts[_pooled(slices.joined(starts), sign, total)]
