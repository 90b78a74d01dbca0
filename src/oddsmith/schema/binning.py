"""Choosing bins from the outcome.

A column starts as many thin slices. Neighbours that go against the direction of risk are pooled,
and dynamic programming then finds the likeliest way to join the rest into bins that are big enough.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from oddsmith.design.arrays import Floats, Indices
from oddsmith.schema.bins import Binning, Bins, ranges_and_codes
from oddsmith.schema.category import Category
from oddsmith.schema.quantiles import round_cuts, tally
from oddsmith.schema.reader import Reader
from oddsmith.tables.dialect import DateOrder

_SLICES, _MOST_SLICES = 30, 200
# What a bin must add to the log-likelihood to be worth having.
_PRICE = 0.05


@dataclass(frozen=True)
class _Counts:
    events: Floats
    others: Floats

    @classmethod
    def of(cls, places: Indices, size: int, events: Floats, weights: Floats) -> "_Counts":
        return cls(
            *(np.bincount(places, weights * side, size) + 0.0 for side in (events, 1 - events))
        )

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


def bin_numbers(
    name: str,
    values: Floats,
    dates: DateOrder | None,
    events: Floats,
    weights: Floats,
    asked: Binning,
) -> Bins:
    def counted(cuts: tuple[float, ...]) -> _Counts:
        size = len(cuts) + len(asked.special) + 2
        return _Counts.of(ranges_and_codes(values, cuts, asked.special), size, events, weights)

    cuts, ordinary = asked.cuts, ~np.isnan(values) & ~np.isin(values, asked.special)
    if cuts is None:
        cuts = (
            round_cuts(*tally(values[ordinary], weights[ordinary]), _SLICES)
            if ordinary.any()
            else ()
        )
        total = counted(cuts)
        slices = _Counts(total.events[: len(cuts) + 1], total.others[: len(cuts) + 1])
        signs = {"auto": (1, -1), "increasing": (1,), "decreasing": (-1,), "none": (0,)}
        choices = [
            _best_bins(slices, sign, asked.min_size, total) for sign in signs[asked.direction]
        ]
        cuts = tuple(cuts[start - 1] for start in max(choices, key=lambda choice: choice[0])[1][1:])
    total = counted(cuts)
    evidence = total.evidence(total)
    if asked.cuts is not None and asked.direction in ("increasing", "decreasing"):
        # The user's cuts stay, and bins that go against the direction share their evidence.
        ranges = _Counts(total.events[: len(cuts) + 1], total.others[: len(cuts) + 1])
        starts = _pooled(ranges, 1 if asked.direction == "increasing" else -1, total)
        shared = ranges.joined(starts).evidence(total)
        evidence[: len(cuts) + 1] = shared.repeat(np.diff(starts, append=len(cuts) + 1))
        return Bins(name, asked, *_figures(total, evidence, empty_from=len(cuts) + 1), cuts, dates)
    return Bins(name, asked, *_figures(total, evidence), cuts, dates)


def bin_levels(
    category: Category, reader: Reader, events: Floats, weights: Floats, asked: Binning
) -> Bins:
    codes, size = category.codes(reader)[0], len(category.levels)
    total, named = (
        _Counts.of(codes, size, events, weights),
        np.array([each is not None for each in category.levels]),
    )
    # Rare levels are ranked as one, by the rate that they have together.
    rare = named & (total.sizes < _fewest(total))
    lot = np.where(rare, rare.argmax(), np.arange(size))
    rates = np.bincount(lot, total.events)[lot] / np.bincount(lot, total.sizes)[lot]
    groups = np.zeros(size, np.intp)
    if named.any():
        cuts = round_cuts(*tally(rates[named], total.sizes[named]), _MOST_SLICES)
        places = np.searchsorted(cuts, rates[named], side="right")
        slices = _Counts(
            *(np.bincount(places, side[named]) + 0.0 for side in (total.events, total.others))
        )
        starts = _best_bins(slices, 1, asked.min_size, total)[1]
        groups[named] = np.searchsorted(starts, places, side="right") - 1
    missing = groups.max() + 1
    groups[~named] = missing
    total = _Counts.of(groups[codes], missing + 1, events, weights)
    figures = _figures(total, total.evidence(total))
    return Bins(category.column, asked, *figures, category=category, groups=tuple(groups.tolist()))


def _fewest(total: _Counts) -> float:
    """Fewer rows than this show no rate of their own."""
    rows = float(total.sizes.sum())
    return max(min(10, rows / 10), rows / 1000)


def _figures(
    counts: _Counts, evidence: Floats, empty_from: int = 0
) -> tuple[tuple[float, ...], tuple[float, ...], tuple[float, ...]]:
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
