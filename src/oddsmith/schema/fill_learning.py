"""Learning `Fills` by least squares among the predictors. The outcome takes no part."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.matrix import Design
from oddsmith.engine.workers import computing
from oddsmith.schema.category import Category
from oddsmith.schema.fills import Fills, Plain, known_values
from oddsmith.schema.reader import Reader
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import Numeric, Term, factors_of, variables_of
from oddsmith.tables.table import Table

# Shares make a category's columns dense, and each level that predicts widens every regression.
_MOST_GUESSED_LEVELS, _MOST_PREDICTING_LEVELS = 12, 200
# Each column with gaps solves a system as wide as all the columns. This is a few seconds' worth.
_MOST_OPERATIONS = 2e11
# A value this many times the middle nine tenths' width beyond them is too wild to learn from.
_WILD = 3


@dataclass(frozen=True)
class _Target:
    places: slice
    """Among all the targets' values."""
    gaps: Mask
    absent: Design
    """The rows with those gaps."""
    gram: Floats
    """Of the other rows, with a ridge."""


def learn_fills(terms: Sequence[Term], table: Table, weights: Floats | None) -> Fills | None:
    """`None` where there are no gaps, no other columns, or too many."""
    predictors, targets = _plain_terms(terms)
    width = sum(len(term.names) for term in (*predictors, *targets))
    if not targets or len(predictors + targets) < 2 or len(targets) * width**3 > _MOST_OPERATIONS:
        return None
    reader, counts = Reader(table), np.ones(table.rows) if weights is None else weights
    known, ranges = [], []
    for term in targets:
        values = known_values(term, reader)
        ends = _tame_range(values[0], weights) if isinstance(term, Numeric) else None
        known.append(np.clip(values, *ends) if ends else values)
        ranges += [ends] * len(values)
    design = Schema(predictors).design(reader)
    design = design.centered(design.medians())
    with computing():
        first, second = _regressions(design, known, counts)
    if not np.isfinite(second).all():  # The fit itself will name the values that are too large.
        return None
    both = np.vstack([first, second[:, : design.width]])
    both[:, 0] -= both @ design.center
    first, second[:, : design.width] = np.split(design.placed(both, design.width), 2)
    one, other = (tuple(map(tuple, each.tolist())) for each in (first, second))
    return Fills(tuple(predictors), tuple(targets), one, other, tuple(ranges))


def _plain_terms(terms: Sequence[Term]) -> tuple[list[Plain], list[Plain]]:
    """Each column as it is, however it enters: those that predict, and those to be guessed."""
    predictors: dict[str, Plain] = {}
    targets: dict[str, Plain] = {}
    for term in terms:
        for variable in variables_of(term):
            side = targets if variable.expected or variable.special else predictors
            side[variable.column] = Numeric.of(variable)
        for factor in factors_of(term):
            if not isinstance(factor, Category):
                continue
            size = len(factor.levels) - (None in factor.levels)
            if factor.expected and 2 <= size <= _MOST_GUESSED_LEVELS:
                levels, shares = factor.levels[:size], factor.shares[:size]
                targets[factor.column] = Category(factor.column, levels, shares, False, True)
            elif 2 <= len(factor.levels) <= _MOST_PREDICTING_LEVELS:
                predictors[factor.column] = replace(factor, reference=False)
    return list(predictors.values()), list(targets.values())


def _tame_range(values: Floats, weights: Floats | None) -> tuple[float, float]:
    known = ~np.isnan(values)
    values, weights = values[known], None if weights is None else weights[known]
    low, high = np.quantile(values, [0.05, 0.95], method="inverted_cdf", weights=weights)
    reach = _WILD * (high - low) or np.inf
    return float(max(values.min(), low - reach)), float(min(values.max(), high + reach))


def _regressions(design: Design, known: list[Floats], weights: Floats) -> tuple[Floats, Floats]:
    """Both rounds, each target's on the rows that have it: all of them, less its few gaps."""
    gram, rows = design.gram(weights), max(weights.sum(), len(weights))
    # One row's worth of ridge settles collinear columns, and treats every level alike.
    spread = gram.diagonal() - gram[0] ** 2 / gram[0, 0]
    ridge = np.where(spread > 1e-12 * gram.diagonal(), spread, gram.diagonal() + 1.0) / rows
    ridge[0] = 0.0
    targets, start = [], 0
    for values in known:
        gaps = np.isnan(values[0])
        absent = design.take(np.flatnonzero(gaps)).loaded()
        own = gram - absent.gram(weights[gaps]) + np.diag(ridge)
        targets.append(_Target(slice(start, start := start + len(values)), gaps, absent, own))

    values = np.vstack(known)
    present = ~np.isnan(values)
    totals = design.totals(np.where(present, values, 0.0) * weights)
    first = np.vstack([np.linalg.solve(each.gram, totals[each.places].T).T for each in targets])

    distances = np.where(present, values - design.predict(first), 0.0)
    weighted = distances * weights
    crossed, squares = design.totals(weighted), weighted @ distances.T
    steadying = np.diag(np.where(squares.diagonal() > 0, squares.diagonal(), 1.0) / rows)
    second = []
    for each in targets:
        left_out, seen = weighted[:, each.gaps], present[:, each.gaps]
        own = crossed - each.absent.totals(left_out)
        along = np.linalg.solve(each.gram, own.T)
        rest = squares - left_out @ distances[:, each.gaps].T - own @ along
        # Another target helps only as often as it is known in the rows where this one is not.
        together = seen * weights[each.gaps] @ seen.T / (weights[each.gaps].sum() or 1.0)
        wanted = together.diagonal()[:, None] * rest[:, each.places]
        slopes = np.linalg.solve(together * rest + steadying, wanted)
        others = first[each.places] + (along[:, each.places] - along @ slopes).T
        second.append(np.hstack([others, slopes.T]))
    return first, np.vstack(second)
