"""The linear program behind separation: which rows can gain while none loses.

It is over pairs of a row and a rival class. A pair's margin is by how much the row's own class
leads that rival. An array of margins has a row for each class, and a mask of that shape picks
pairs. The program's rows are CSR arrays of how far directions move the margins. They come a part at
a time, and only the constraints that bind are gathered.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from oddsmith.data import Data
from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.solve.rank import ALIASED, Contrast
from oddsmith.util.memory import require_memory

# Relative to the terms that it sums, a move this small is zero.
_ROUNDING = 1e-9
Rule: TypeAlias = Callable[[Any], Mask]
"""Marks some rows of a part."""

# The linear program's rows have unit size, and it meets its constraints to about this.
_TOLERANCE = 1e-7
_CONSTRAINTS_PER_ROUND = 500
# A larger program would take far longer than the fit, whose further steps can only shrink it.
_MOST_ENTRIES_PER_ROUND = 2**19


def all_pairs(data: Dataset, members: Floats) -> Mask:
    """Those that count: a row of no weight has no rivals, and one of mixed outcome has one."""
    pairs = members.argmax(axis=0) != np.arange(len(members))[:, None]
    return pairs if data.weights is None else pairs & (data.weights > 0)


def contrasts(data: Dataset, members: Floats, pairs: Mask) -> list[tuple[Contrast, Indices]]:
    """The pairs by own class and rival, each group with its places in the flattened mask.

    The first class has no coefficients here, as only differences between classes matter.
    """
    own, signs, groups = members.argmax(axis=0), np.eye(len(pairs))[:, 1:], []
    for rival, marked in enumerate(pairs):
        rows = np.flatnonzero(marked)
        classes = own[rows]
        for each in np.flatnonzero(np.bincount(classes)):
            chosen = rows[classes == each]
            contrast = Contrast(data.take(chosen), signs[each] - signs[rival])
            groups.append((contrast, rival * len(own) + chosen))
    return groups


def moves(data: Dataset, members: Floats, pairs: Mask, directions: Floats) -> tuple[Any, Indices]:
    """How far each direction moves each pair's margin, as a CSR array, and the pairs' places."""
    from scipy import sparse

    found = [sparse.csr_array((0, directions.shape[1]))]
    places: list[Indices] = [np.empty(0, np.intp)]
    for contrast, own in contrasts(data, members, pairs):
        found.append(_moves(contrast, directions))
        places.append(own)
        entries = sum(each.nnz for each in found)
        require_memory(60 * entries, "The test for separation", "Add an l2 penalty.")
    return stacked(*found), np.concatenate(places)


def stacked(*moves: Any) -> Any:
    from scipy import sparse

    some = [each for each in moves if each.shape[0]] or moves[:1]
    return sparse.vstack(some, format="csr") if some[1:] else some[0]


def _moves(contrast: Contrast, directions: Floats) -> Any:
    """With zeros in place of rounding error."""
    from scipy import sparse

    along: Any = contrast.along(directions)
    sizes: Any = Contrast(contrast.data, np.abs(contrast.signs)).along(np.abs(directions))
    # Values were rounded as the user stored them, before any centring.
    least = ALIASED * np.abs(contrast.data.design.center) @ sizes
    used = np.flatnonzero(sizes.any(axis=1))
    if not len(used):
        return sparse.csr_array((contrast.data.design.rows, directions.shape[1]))
    data, along, sizes = contrast.data.select(used), along[used], _ROUNDING * sizes[used]
    if data.design.others:
        along, sizes = sparse.csr_array(along), sparse.csr_array(sizes)

    def of_batch(batch: Dataset) -> Any:
        rows = batch.design.matrix()
        moved = rows @ along
        moved = sparse.csr_array(moved * (abs(moved) > abs(rows) @ sizes))
        moved.data[np.abs(moved.data) <= least[moved.indices]] = 0.0
        moved.eliminate_zeros()
        return moved

    return stacked(*data.each(of_batch))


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
