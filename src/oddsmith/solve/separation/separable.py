"""The linear program behind separation: which rows can gain while none loses.

Its rows are CSR arrays of moves, a part at a time, and only the constraints that bind are gathered.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from oddsmith.data import Data
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.solve.separation.margins import stacked

Rule: TypeAlias = Callable[[Any], Mask]
"""Marks some rows of a part."""

# The linear program's rows have unit size, and it meets its constraints to about this.
_TOLERANCE = 1e-7
_CONSTRAINTS_PER_ROUND = 500
# A larger program would take far longer than the fit, whose further steps can only shrink it.
_MOST_ENTRIES_PER_ROUND = 2**19


def separable_rows(moves: Data[Any], guess: Floats | None = None) -> Rule:
    """The rows that some mix of the columns makes positive, while it makes none negative.

    Rows once gained are free, as any multiple of the direction that gained them can be added.
    """
    rules: list[Rule] = [lambda rows: np.zeros(rows.shape[0], dtype=bool)]
    open_rows = moves.map(partial(_without, lambda rows: np.diff(rows.indptr) == 0))
    while rule := _gains(open_rows, guess):
        rules.append(rule)
        open_rows = open_rows.map(partial(_without, rule))
    return lambda rows: np.any([rule(rows) for rule in rules], axis=0)


def _without(rule: Rule, rows: Any) -> Any:
    return rows[np.flatnonzero(~marked)] if (marked := rule(rows)).any() else rows


def _gains(moves: Data[Any], guess: Floats | None) -> Rule | None:
    """Some separable rows, if there are any, by the cheapest means that finds some."""

    def tally(rows: Any) -> Any:
        sides = rows.data > 0, rows.data < 0
        signs = [np.bincount(rows.indices[side], minlength=rows.shape[1]) for side in sides]
        guessed = 0 if guess is None else np.count_nonzero(rows @ guess > 0)
        return np.concatenate([[rows.shape[0], guessed], *signs])

    counts = moves.reduce(tally, operator.add)
    (count, guessed), (rises, falls) = counts[:2], counts[2:].reshape(2, -1)
    if guessed == count:
        return (lambda rows: rows @ guess > 0) if count else None
    if (one_sided := (rises > 0) != (falls > 0)).any():
        return lambda rows: abs(rows) @ (1.0 * one_sided) > 0
    entries, used = rises + falls, np.flatnonzero(rises)
    if entries.sum() / count * min(count, _CONSTRAINTS_PER_ROUND) > _MOST_ENTRIES_PER_ROUND:
        return None
    sizes = np.exp(moves.reduce(_log_sizes, operator.add)[used] / entries[used])

    def scaled(rows: Any) -> Any:
        rows = rows[:, used]
        rows.data /= sizes[rows.indices]
        lengths = np.diff(rows.indptr)
        largest = np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1][lengths > 0])
        rows.data /= largest.repeat(lengths[lengths > 0])
        return rows

    direction = _best_direction(moves.map(scaled))
    return None if direction is None else lambda rows: scaled(rows) @ direction > _TOLERANCE


def _log_sizes(rows: Any) -> Floats:
    """Scales come from medians, so that an outlier cannot push other rows under the tolerance."""
    columns = abs(rows).tocsc()
    by_column = np.split(columns.data, columns.indptr[1:-1])
    return np.array([len(each) and len(each) * np.log(np.median(each)) for each in by_column])


def _best_direction(moves: Data[Any]) -> Floats | None:
    """Maximise the sum of the margins with none negative, adding constraints as they are broken.

    `None` if that leaves no margin positive.
    """
    from scipy.optimize import linprog  # Slow to import, and most fits never get here.

    gain = moves.reduce(lambda rows: rows.sum(axis=0), operator.add)
    direction, least = np.sign(gain), -_TOLERANCE / 100
    active: list[Any] = []
    while True:
        broken, most = _worst(moves, direction, least)
        if not broken.shape[0]:
            return direction if most > _TOLERANCE else None
        active.append(broken)
        costs, held = -gain / np.abs(gain).max(), stacked(*active)
        result = linprog(costs, A_ub=-held, b_ub=np.zeros(held.shape[0]), bounds=(-1, 1))
        if not result.success:
            return None
        # A row that is no more broken than one that is held already would add nothing.
        direction, least = result.x, min(-_TOLERANCE / 100, (held @ result.x).min())


def _worst(moves: Data[Any], direction: Floats, least: float) -> tuple[Any, float]:
    """The rows whose margins are furthest below the `least`, and the greatest margin."""

    def of(rows: Any, most: float = 0.0) -> tuple[Any, float]:
        margins = rows @ direction
        broken = np.flatnonzero(margins < least)
        worst = broken[np.argsort(margins[broken])[:_CONSTRAINTS_PER_ROUND]]
        return rows[np.sort(worst)], margins.max(initial=most)

    return moves.reduce(of, lambda one, other: of(stacked(one[0], other[0]), max(one[1], other[1])))
