"""The linear program behind separation: which rows can gain while none loses."""

from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Mask

# The linear program's rows have unit size, and it meets its constraints to about this.
_TOLERANCE = 1e-7
_CONSTRAINTS_PER_ROUND = 500
# A larger program would take far longer than the fit, whose further steps can only shrink it.
_MOST_ENTRIES_PER_ROUND = 2**19


def separable_rows(moves: Any, guess: Floats | None = None) -> Mask:
    """The rows of a CSR array that some mix of its columns makes positive, and none negative.

    Rows once gained are free, as any multiple of the direction that gained them can be added.
    """
    separable = np.zeros(moves.shape[0], dtype=bool)
    open_rows = np.flatnonzero(np.diff(moves.indptr))
    while len(open_rows) and (gained := _gained(moves[open_rows], guess)).any():
        separable[open_rows[gained]] = True
        open_rows = open_rows[~gained]
    return separable


def _gained(moves: Any, guess: Floats | None) -> Mask:
    """Some separable rows, if there are any, by the cheapest means that finds some."""
    if guess is not None and np.all(moves @ guess > 0):
        return np.ones(moves.shape[0], dtype=bool)
    rises, falls = (
        np.bincount(moves.indices[side], minlength=moves.shape[1]) > 0
        for side in (moves.data > 0, moves.data < 0)
    )
    if (rises != falls).any():
        return np.asarray(abs(moves) @ (1.0 * (rises != falls)) > 0)
    # Scales come from medians, so that an outlier cannot push other rows under the tolerance.
    columns = moves[:, np.flatnonzero(rises)].tocsc()
    for sizes in np.split(columns.data, columns.indptr[1:-1]):
        sizes /= np.median(np.abs(sizes))
    scaled = columns.tocsr()
    lengths = np.diff(scaled.indptr)
    if lengths.mean() * min(len(lengths), _CONSTRAINTS_PER_ROUND) > _MOST_ENTRIES_PER_ROUND:
        return np.zeros(len(lengths), dtype=bool)
    scaled.data /= np.maximum.reduceat(np.abs(scaled.data), scaled.indptr[:-1]).repeat(lengths)
    return np.asarray(scaled @ _best_direction(scaled) > _TOLERANCE)


def _best_direction(rows: Any) -> Floats:
    """Maximise the sum of the margins with none negative, adding constraints as they are broken."""
    from scipy.optimize import linprog  # Slow to import, and most fits never get here.

    gain = rows.sum(axis=0)
    direction, active = np.sign(gain), np.zeros(rows.shape[0], dtype=bool)
    while True:
        margins = np.where(active, 0.0, rows @ direction)
        broken = np.flatnonzero(margins < -_TOLERANCE / 100)
        if not len(broken):
            return direction
        active[broken[np.argsort(margins[broken])[:_CONSTRAINTS_PER_ROUND]]] = True
        costs, held = -gain / np.abs(gain).max(), -rows[np.flatnonzero(active)]
        result = linprog(costs, A_ub=held, b_ub=np.zeros(active.sum()), bounds=(-1, 1))
        if not result.success:
            return np.zeros_like(gain)
        direction = result.x
