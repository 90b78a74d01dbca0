"""What a flexible fit might add: the pairs and the steps that its residuals point to.

These are rough score tests of many candidates. The few that they pass are then judged exactly.
"""

from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

import numpy as np

from oddsmith.fitting.smooth.stage import PValues, Stage
from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.tabulated import ROWS_AT_ONCE
from oddsmith.solve.marginal.evidence import gains_of
from oddsmith.solve.marginal.quadratic import residuals_at
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.smooth import Smooth
from oddsmith.terms.kinds.surface import Surface, margin_of, screened_margin
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term

# The most margins that are screened; about how many columns they share; and the most of any one.
_SCREENED, _SCREENED_COLUMNS, _DEEPEST_SCREEN = 120, 70, 5
_VARIANCES = 0.003, 0.05, 1.0
# The functions in each margin of a pair, by the least evidence that earns them.
_DEPTHS = [(0, 5), (40, 7), (200, 9)]
_SHALLOWEST, _AT_ONCE = 3, 10
# Two columns that do nothing alone, by this p-value, need so much more evidence as a pair.
_IDLE, _HANDICAP = 0.01, 5.0
# A curve with fewer degrees of freedom than this is not straining to follow a step.
_STRAINED = 4.0
# A step's squared score must pass this. Any of a number's thousands of cuts could pass by chance.
_STEP_BAR = 18.0
# A pair's bar is this times the log of twice their count.
_PAIR_BAR = 1.4
# In the screen, no row's squared residual is more than so many times its variance.
_WILD = 6.0


class Residuals(NamedTuple):
    """Of the rows of a stage in memory, in units of one observation and of the dispersion."""

    scores: Floats
    """With a row for each class if there are several, or else one row."""
    weights: Floats
    """The variances of those."""
    reader: Reader

    @classmethod
    def of(cls, stage: Stage) -> "Residuals":
        search, rows = stage.search, stage.frame.sample.table
        data, family = search.objective.data, search.objective.family.expected
        assert isinstance(data, Dataset)
        slope, coupling, _ = residuals_at(data, family, search.coefficients)
        both = [np.atleast_2d(data.weighted(e)) for e in (slope, family.diagonal(coupling))]
        if data.design.rows != rows.rows:  # An ordinal model makes two rows of a case.
            firsts = np.flatnonzero(np.diff(np.asarray(data.owners), prepend=-1))
            both = [np.add.reduceat(each, firsts, axis=1) for each in both]
        unit = search.rules.unit
        reader = Reader(rows, stage.frame.spec.missing)
        scores = both[0] / unit / np.sqrt(search.dispersion)
        # One wild row must not earn a pair or a step, so its variance is taken from its residual.
        given = stage.frame.sample.weight_values()
        counts = (np.ones(rows.rows) if given is None else given) / unit
        wild = np.divide(scores**2, _WILD * counts, out=np.zeros_like(scores), where=counts > 0)
        return cls(scores, np.maximum(both[1] / unit, wild), reader)


class PairScreen:
    """The coarse margins of a flexible model's columns, whose products are all tested at once."""

    def __init__(self, terms: Sequence[Term], p_values: PValues, reader: Reader) -> None:
        mains = [e for e in terms if isinstance(e, Smooth | Category) and e.shrunk]
        mains = [e for e in mains if e.width > isinstance(e, Category)]
        if len(mains) > _SCREENED:
            ranked = sorted(mains, key=lambda each: p_values[each.label] or 0.0)
            chosen = {each.label for each in ranked[:_SCREENED]}
            mains = [each for each in mains if each.label in chosen]
        depth = min(max(_SCREENED_COLUMNS // max(len(mains), 1), 1), _DEEPEST_SCREEN)
        self._labels, self._tried = [each.label for each in mains], set[tuple[int, int]]()
        self._margins = [screened_margin(each, depth, reader) for each in mains]
        is_idle = np.array([(p_values[each.label] or 0.0) > _IDLE for each in mains])
        self._handicaps = _HANDICAP * np.outer(is_idle, is_idle)
        self.count = len(mains) * (len(mains) - 1) // 2
        self.bar = _PAIR_BAR * float(np.log(2 * max(self.count, 10)))
        """The evidence that a pair needs. It rises with their count, so noise seldom passes."""

    def best(self, residuals: Residuals, terms: Sequence[Term], most: int, room: int) -> list[Term]:
        """Up to so many pairs that have not been tried, with `room` for so many coefficients."""
        if not (self.count and most > 0 and room > 0):
            return []
        gains, by_label = self._gains(residuals) - self._handicaps, {e.label: e for e in terms}
        gains = np.triu(gains, 1).round(2)  # So that rounding does not decide between twins.
        for pair in self._tried:
            gains[pair] = 0.0
        order = np.argsort(-gains, axis=None, kind="stable")[:most]
        order = order[gains.flat[order] > self.bar]
        # The room is shared among all that promise enough, though not all are tried at once.
        deepest, found = max(isqrt(room // max(len(order), 1)), _SHALLOWEST), list[Term]()
        for pair in (divmod(place, len(gains)) for place in order[:_AT_ONCE].tolist()):
            depth = min(max(depth for least, depth in _DEPTHS if gains[pair] >= least), deepest)
            margins = (margin_of(by_label[self._labels[at]], depth) for at in pair)
            surface = Surface(tuple(margins), found=True)
            if surface.width <= room:
                self._tried.add(pair)
                found.append(surface)
                room -= surface.width
        return found

    def _gains(self, residuals: Residuals) -> Floats:
        """For each two margins. Each product of their columns is taken as if it stood alone."""
        ends = np.cumsum([0, *(each.width for each in self._margins)])
        scores, sizes = np.zeros((2, len(residuals.scores), ends[-1], ends[-1]))
        means: Floats | None = None
        for start in range(0, residuals.scores.shape[1], 2 * ROWS_AT_ONCE):
            rows = slice(start, start + 2 * ROWS_AT_ONCE)
            values = np.empty((ends[-1], residuals.scores[:, rows].shape[1]))
            for place, margin in enumerate(self._margins):
                margin.take(rows).write(values[ends[place] : ends[place + 1]])
            if means is None:  # About these, less of a product is what its columns do alone.
                weights = residuals.weights[:, rows].sum(axis=0)
                means = values @ weights / weights.sum()
            # Single precision will do for a screen, and takes half the time.
            single = np.subtract(values, means[:, None], dtype=np.float32)
            scores += (single * residuals.scores[:, None, rows].astype(np.float32)) @ single.T
            single *= single
            for own, weights in zip(sizes, residuals.weights[:, rows], strict=True):
                scaled = single * np.sqrt(weights, dtype=np.float32)
                own += scaled @ scaled.T
        each = np.array(
            [gains_of(scores**2, sizes, variance).sum(axis=0) for variance in _VARIANCES]
        )
        by_pair = np.add.reduceat(np.add.reduceat(each, ends[:-1], axis=1), ends[:-1], axis=2)
        return np.asarray(by_pair.max(axis=0))


def with_step(term: Term, stage: Stage, residuals: Residuals) -> Term:
    """A flexible curve with the step that it misses most, if that is clear."""
    if not (isinstance(term, Smooth) and term.shrunk and term.width > _STRAINED):
        return term
    own = stage.columns_named(term.names)
    if stage.search.freedom[own].sum() < _STRAINED * stage.frame.outcome.equations:
        return term
    prior = np.diag(np.append(1e-9, stage.search.ridge[own]))
    values = term.expression.values(residuals.reader)
    distinct, places = np.unique(values, return_inverse=True)
    columns = np.vstack([np.ones(len(distinct)), term.basis_at(distinct)])
    squares = np.zeros(len(distinct) - 1)
    for scores, sizes in zip(residuals.scores, residuals.weights, strict=True):
        score, size = (np.bincount(places, each) for each in (scores, sizes))
        weighted = columns * size
        inverse = np.linalg.inv(weighted @ columns.T + prior)
        below = np.cumsum(weighted[:, :-1], axis=1)
        # A step is judged by the part of it that the curve cannot follow.
        unexplained = below[0] - np.sum(inverse @ below * below, axis=0)
        squares += np.cumsum(score[:-1]) ** 2 / (np.maximum(unexplained, 0.0) + 0.5)
    best = int(squares.round(6).argmax())
    if squares[best] < _STEP_BAR:
        return term
    weights = stage.frame.observations.each_weight
    return term.with_step(distinct[best], distinct[best + 1], values, weights)
