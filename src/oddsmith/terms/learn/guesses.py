"""Learning `Fills` by least squares among the predictors. The outcome takes no part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data import Data, added
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.linalg.matrix import Design
from oddsmith.terms.guesses import Fills, PlainTerm
from oddsmith.terms.kinds.category import categories_of
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.learn.numbers import NumberSummary
from oddsmith.terms.learners import Observations
from oddsmith.terms.quantiles import lower_quantiles
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.threads import computing

# Guessed shares make a category's columns dense, and each level that predicts widens every
# regression, so both are limited.
_MOST_GUESSED_LEVELS, _MOST_PREDICTING_LEVELS = 12, 200
# Each column with gaps solves a system as wide as all the columns. This is a few seconds' worth.
_MOST_OPERATIONS = 2e11
# A value is too wild to learn from if it lies beyond the middle nine tenths of the rows by this
# many times their width.
_WILD = 3
# The sums of one pass hold no more numbers than this. Only hundreds of targets need several.
_MOST_SUMS = 2**24
_CENTERING_ROWS = 512


@dataclass(frozen=True)
class _RegressionRows:
    """One part's predictors and targets.

    Parts may lay out their designs differently, so its sums are given in the order of the terms.
    """

    design: Design
    values: Floats
    """A column for each of the targets' values, with 0 where it is not `known`."""
    known: Mask
    weights: Floats

    def lacking(self, target: slice) -> "_RegressionRows":
        """Only the rows in which this target is not known."""
        rows = np.flatnonzero(~self.known[:, target.start])
        values, known = self.values.take(rows, axis=0), self.known.take(rows, axis=0)
        return _RegressionRows(self.design.take(rows).loaded(), values, known, self.weights[rows])

    def gram(self) -> Floats:
        order = np.argsort(self.design.positions)
        return self.design.gram(self.weights)[np.ix_(order, order)]

    def totals(self) -> Floats:
        """The weighted sums of each target's values times each predictor."""
        totals = self.design.totals(self.values.T * self.weights)
        return self.design.placed(totals, self.design.width)

    def squares(self, values: Any) -> Floats:
        return np.asarray(values.T * self.weights @ values.astype(np.float64, copy=False))

    def less(self, guesses: Floats) -> "_RegressionRows":
        """With each known value replaced by its residual from these coefficients' guess."""
        residuals = self.values - self.design.predict(guesses[:, self.design.positions]).T
        residuals *= self.known
        return _RegressionRows(self.design, residuals, self.known, self.weights)


def learn_fills(
    terms: Sequence[Term],
    parts: Data[Observations],
    sample: Observations,
    amounts: dict[str, NumberSummary],
) -> Fills | None:
    """The regressions, or `None` if there are no gaps, no other columns, or too many columns."""
    predictors, targets = _plain_terms(terms)
    width = sum(term.width for term in (*predictors, *targets))
    if not targets or len(predictors + targets) < 2 or len(targets) * width**3 > _MOST_OPERATIONS:
        return None
    schema, step = Schema(predictors), -(-sample.rows.table.rows // _CENTERING_ROWS)
    center, ranges = np.zeros(len(schema.names)), list[tuple[float, float] | None]()
    for term, place in zip(predictors, schema.places, strict=True):
        for variable in term.variables:
            center[place] = lower_quantiles(variable.values(sample.reader)[::step], None, [0.5])
    for term in targets:
        number = None if term.has_levels else _tame_range(term, sample, amounts[term.column])
        ranges += [number] * term.width
    low, high = np.array([ends or (0.0, 1.0) for ends in ranges]).T[..., None]

    def encoded(part: Observations) -> _RegressionRows:
        reader = Reader(part.rows.table)
        design = schema.design(reader)
        # The numbers are centred once, and stored by rows, as each target picks out its own rows.
        numbers, places = design.dense.values, design.positions[1 : design.dense.width]
        dense = replace(design.dense, values=np.subtract(numbers, center[places], order="C"))
        values = np.vstack([term.known_values(reader) for term in targets])
        values = np.ascontiguousarray(np.clip(values, low, high, out=values).T)
        gaps = np.isnan(values)
        values[gaps] = 0.0
        return _RegressionRows(replace(design, dense=dense), values, ~gaps, part.each_weight)

    bounds = accumulate((term.width for term in targets), initial=0)
    places = [slice(*ends) for ends in pairwise(bounds)]
    with computing():
        first, second = _regressions(parts.map(encoded), places)
    if not np.isfinite(second).all():  # The fit itself will name the values that are too large.
        return None
    for each in first, second:
        each[:, 0] -= each[:, : len(center)] @ center
    one, other = (tuple(map(tuple, each.tolist())) for each in (first, second))
    return Fills(tuple(predictors), tuple(targets), one, other, tuple(ranges))


def _plain_terms(terms: Sequence[Term]) -> tuple[list[PlainTerm], list[PlainTerm]]:
    """A plain term for each column, however it enters: the predictors, and those to be guessed."""
    predictors: dict[str, PlainTerm] = {}
    targets: dict[str, PlainTerm] = {}
    for term in terms:
        for variable in term.variables:
            unknowns = variable.notation.unknowns(variable.special)
            # A guess for a result such as "<5" would enter the fit, where it has no place.
            is_guessed = (variable.expected or unknowns) and unknowns == variable.special
            side = targets if is_guessed else predictors
            side[variable.column] = Numeric.of(variable)
        for factor in categories_of(term):
            size = len(factor.levels) - (None in factor.levels)
            if factor.expected and 2 <= size <= _MOST_GUESSED_LEVELS:
                levels, shares = factor.levels[:size], factor.shares[:size]
                targets[factor.column] = changed(
                    factor, levels=levels, shares=shares, reference=False
                )
            elif 2 <= len(factor.levels) <= _MOST_PREDICTING_LEVELS:
                predictors[factor.column] = changed(factor, reference=False)
    return list(predictors.values()), list(targets.values())


def _tame_range(
    term: PlainTerm, sample: Observations, amounts: NumberSummary
) -> tuple[float, float]:
    """The range of a number without its wild values, to which values and guesses are clipped."""
    values = term.known_values(sample.reader)[0]
    known = ~np.isnan(values)
    if not known.any():
        return amounts.low, amounts.high
    weights = None if sample.weights is None else sample.weights[known]
    low, high = lower_quantiles(values[known], weights, [0.05, 0.95])
    reach = _WILD * (high - low) or np.inf
    return float(max(amounts.low, low - reach)), float(min(amounts.high, high + reach))


def _regressions(parts: Data[_RegressionRows], targets: list[slice]) -> tuple[Floats, Floats]:
    """The coefficients of both rounds.

    Each target is fitted on the rows that have it. Their sums are those of all the rows less those
    of its gaps, which are usually few.
    """

    def sums(part: _RegressionRows) -> list[Any]:
        absent = [part.lacking(each).gram() for each in targets]
        return [part.gram(), len(part.weights), part.totals(), absent]

    gram, rows, totals, absent = parts.reduce(sums, added)
    # One row's worth of ridge settles collinear columns, and treats every level alike.
    rows, spread = max(gram[0, 0], rows), gram.diagonal() - gram[0] ** 2 / gram[0, 0]
    ridge = np.where(spread > 1e-12 * gram.diagonal(), spread, gram.diagonal() + 1.0) / rows
    ridge[0] = 0.0
    grams = [gram - each + np.diag(ridge) for each in absent]
    pairs = list(zip(targets, grams, strict=True))
    first = np.vstack([np.linalg.solve(own, totals[places].T).T for places, own in pairs])

    # By the normal equations, this is the residuals times the predictors, so no pass need sum
    # those.
    crossed = first * ridge
    residuals, second = parts.map(lambda part: part.less(first)), []
    at_once = max(_MOST_SUMS // (first.size + 2 * len(first) ** 2), 1)
    for start in range(0, len(targets), at_once):
        some = slice(start, start + at_once)
        squares, *gaps = residuals.reduce(partial(_products, targets[some]), added)
        steadying = np.diag(np.where(squares.diagonal() > 0, squares.diagonal(), 1.0) / rows)
        for (places, gram), (lacking, lacking_squares, seen, weight) in zip(
            pairs[some], gaps, strict=True
        ):
            own = crossed - lacking
            along = np.linalg.solve(gram, own.T)
            rest = squares - lacking_squares - own @ along
            # Another target helps only as often as it is known in the rows where this one is not.
            together = seen / (weight or 1.0)
            wanted = together.diagonal()[:, None] * rest[:, places]
            slopes = np.linalg.solve(together * rest + steadying, wanted)
            others = first[places] + (along[:, places] - along @ slopes).T
            second.append(np.hstack([others, slopes.T]))
    return first, np.vstack(second)


def _products(targets: list[slice], part: _RegressionRows) -> list[Any]:
    """The cross products of all rows' residuals, and then sums over each target's gaps.

    Those include how often each pair of other targets is known there.
    """
    return [part.squares(part.values)] + [
        [gaps.totals(), gaps.squares(gaps.values), gaps.squares(gaps.known), gaps.weights.sum()]
        for gaps in map(part.lacking, targets)
    ]
