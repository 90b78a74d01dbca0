"""Whether some direction fits some rows perfectly and leaves the rest alone.

Newton supplies the suspects: the rows that it already predicts almost surely. Any separating
direction must leave all other rows unchanged, so it lies in their null space, which QR finds
exactly. Only within that space is a linear program needed, so it is small, and its tolerances
cannot mistake a thin overlap for none.
"""

import operator
from dataclasses import dataclass

import numpy as np

from oddsmith.design.arrays import Floats, Indices, Mask, namespace, to_host
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.firth import MOST_FOR_FIRTH
from oddsmith.engine.objective import Objective
from oddsmith.engine.rank import find_dependencies
from oddsmith.memory import require_memory

_SUSPECT_LOG_ODDS = np.log(99)
# Relative to the terms that it sums, a margin this small is zero.
_ROUNDING = 1e-9
# The linear program's rows have unit size, and it meets its constraints to about this.
_TOLERANCE = 1e-7
_CONSTRAINTS_PER_ROUND = 500
_MOST_NAMED = 32
_MOST_CONTRAST_ENTRIES = 2**25


@dataclass(frozen=True)
class Separation:
    columns: Indices
    """The user's positions of the columns responsible, without the intercept. May be unknown."""
    rows: int | None
    """How many rows they decide, if that is known."""
    complete: bool


def is_provable(objective: Objective) -> bool:
    """Whether `find_separation` is affordable."""
    classes = objective.size // objective.data.design.width
    entries = objective.data.design.rows * classes * objective.size
    small = objective.size <= MOST_FOR_FIRTH and (classes == 1 or entries <= _MOST_CONTRAST_ENTRIES)
    return small and objective.data.on_host


def one_sided_columns(data: Dataset) -> Separation | None:
    """Columns that separate on their own, such as a level with no events. One pass finds them."""

    def counts(batch: Dataset) -> Floats:
        rows, members = batch.design.uncentered().matrix(), batch.weighted(_members(batch))
        xp = namespace(members)
        sides = (
            (rows > 0, rows < 0) if batch.design.others else (abs(rows) + rows, abs(rows) - rows)
        )
        return to_host(xp.stack([members @ side for side in sides]))

    above, below = data.total(counts, operator.add)
    # Moving one class's coefficient must help that class's rows, and hurt it in all the others.
    one_sided = ((above == 0) & (below == below.sum(axis=0))) | (
        (below == 0) & (above == above.sum(axis=0))
    )
    columns = np.flatnonzero(one_sided.any(axis=0) & (above + below).any(axis=0))
    return Separation(_named(data, columns), None, complete=False) if len(columns) else None


def find_separation(objective: Objective, coefficients: Floats) -> Separation | None:
    """Proof of separation, if the point where Newton has got to leads to one."""
    data = objective.source
    reached = objective.centred(objective.to_user(coefficients))
    log_odds = objective.data.collect(lambda batch: batch.predictor(coefficients))
    if reached.ndim == 1:
        found = _search(data, reached, (2 * data.response - 1) * log_odds)
    else:
        contrasts, reached = _contrasts(data), (reached[1:] - reached[0]).ravel()
        found = _search(contrasts, reached, contrasts.predictor(reached))
    if found is None:
        return None
    columns, decided = found
    rows = int(decided.reshape(data.design.rows, -1).any(axis=1).sum())
    return Separation(_named(data, columns % data.design.width), rows, bool(decided.all()))


def _members(data: Dataset) -> Floats:
    response = data.response
    return (
        1.0 * response if response.ndim > 1 else namespace(response).stack([1 - response, response])
    )


def _named(data: Dataset, columns: Indices) -> Indices:
    return np.unique(data.design.positions[columns[columns >= data.design.intercept]])


def _contrasts(data: Dataset) -> Dataset:
    """Several classes as two: each row's own class must beat every other, so all are events."""
    classes, own = len(data.response), data.response.argmax(axis=0)
    rivals = (own[:, None] + np.arange(1, classes)) % classes
    signs = np.eye(classes)[own][:, None, 1:] - np.eye(classes)[rivals][:, :, 1:]
    values = np.einsum("irk,ij->irkj", signs, data.design.array()).reshape(rivals.size, -1)
    return Dataset(Design.of(Dense(values)), np.ones(rivals.size), threads=data.threads)


def _search(data: Dataset, reached: Floats, margin: Floats) -> tuple[Indices, Mask] | None:
    """The columns that separate, and the rows that they decide."""
    spread, suspects = data.design.spread, margin > _SUSPECT_LOG_ODDS
    free: Indices
    directions: Floats
    while suspects.any():
        if suspects.all():
            free, directions = np.arange(len(reached)), np.eye(len(reached))
        else:
            dependencies = find_dependencies(data.take(np.flatnonzero(~suspects)), spread)
            free, directions = dependencies.aliased, dependencies.directions
        if not len(free):
            return None
        require_memory(
            32 * suspects.sum() * len(free), "The test for separation", "Add an l2 penalty."
        )
        margins = _margins(data.take(np.flatnonzero(suspects)), directions)
        separable = _separable_rows(margins, guess=reached[free])
        if not separable.all():
            suspects[suspects] = separable
        elif suspects.all():
            return _sufficient(margins, reached * spread), suspects
        else:
            return np.flatnonzero(directions.any(axis=1)), suspects
    return None


def _margins(data: Dataset, directions: Floats) -> Floats:
    """How far each direction moves each row towards its own class."""

    def of_batch(batch: Dataset) -> Floats:
        rows = batch.design.matrix()
        moves = rows @ directions
        moves[np.abs(moves) <= _ROUNDING * (abs(rows) @ np.abs(directions))] = 0.0
        return moves * (2 * batch.response - 1)[:, None]

    return data.collect(of_batch, axis=0)


def _separable_rows(margins: Floats, guess: Floats) -> Mask:
    """The rows that some mix of the columns makes positive while it makes none negative."""
    moved = np.asarray(margins.any(axis=1))
    if (margins[moved] @ guess > 0).all():
        return moved
    # Scales come from medians, so that an outlier cannot push other rows under the tolerance.
    scales = [np.median(np.abs(column[column != 0])) if column.any() else 1 for column in margins.T]
    open_rows = np.flatnonzero(moved)
    scaled = margins[open_rows] / scales
    scaled /= np.abs(scaled).max(axis=1, keepdims=True)
    separable = np.zeros(len(margins), dtype=bool)
    # Rows once gained are free, as any multiple of the direction that gained them can be added.
    while len(scaled) and (gained := scaled @ _best_direction(scaled) > _TOLERANCE).any():
        separable[open_rows[gained]] = True
        scaled, open_rows = scaled[~gained], open_rows[~gained]
    return separable


def _best_direction(rows: Floats) -> Floats:
    """Maximise the sum of the margins with none negative, adding constraints as they are broken."""
    from scipy.optimize import linprog  # Slow to import, and most fits never get here.

    gain = rows.mean(axis=0)
    direction, active = np.sign(gain), np.zeros(len(rows), dtype=bool)
    while True:
        margins = np.where(active, 0.0, rows @ direction)
        broken = np.flatnonzero(margins < -_TOLERANCE / 100)
        if not len(broken):
            return direction
        active[broken[np.argsort(margins[broken])[:_CONSTRAINTS_PER_ROUND]]] = True
        costs = -gain / np.abs(gain).max()
        result = linprog(costs, A_ub=-rows[active], b_ub=np.zeros(active.sum()), bounds=(-1, 1))
        if not result.success:
            return np.zeros_like(gain)
        direction = result.x


def _sufficient(margins: Floats, sizes: Floats) -> Indices:
    """A few columns that separate the classes on their own, or else all of them.

    Under complete separation no coefficient has an estimate, but it helps nobody to list fifty
    columns when one of them gives the answer away.
    """
    order = np.argsort(-np.abs(sizes[1:]), kind="stable") + 1

    def separate(count: int) -> bool:
        return bool(_separable_rows(margins[:, [0, *order[:count]]], np.zeros(count + 1)).all())

    too_few, enough = 0, 1
    while enough < len(order) and not separate(enough):
        too_few, enough = enough, 2 * enough
        if enough > _MOST_NAMED:
            return np.r_[0, order]
    enough = min(enough, len(order))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if separate(middle) else (middle, enough)
    return np.r_[0, order[:enough]]
