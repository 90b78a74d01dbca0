"""Signs of separation that need no linear program. For a wide design they stand as proof."""

import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from oddsmith.errors import ConvergenceError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, Mask, namespace, to_host
from oddsmith.linalg.sparse import Codes
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective
from oddsmith.solve.separation.proof import Separation, is_complete, named

# A fit that still has a row on the wrong side after so short a step, or so many, always will.
_FLAT, _MOST_WIDE_STEPS = 0.01, 1000


def one_sided_columns(data: RowSource, family: Family) -> Separation | None:
    """Columns that separate on their own, such as a level with no events. One pass finds them."""

    def counts(batch: Dataset) -> Floats:
        rows = batch.design.uncentered().matrix()
        shares = batch.weighted(family.members(batch.response))
        xp = namespace(shares)
        sides = (
            (rows > 0, rows < 0) if batch.design.others else (abs(rows) + rows, abs(rows) - rows)
        )
        return to_host(xp.stack([shares @ side for side in sides]))

    above, below = data.total(counts, operator.add)
    # Moving one class's coefficient must help that class's rows, and hurt it in all the others.
    one_sided = ((above == 0) & (below == below.sum(axis=0))) | (
        (below == 0) & (above == above.sum(axis=0))
    )
    columns = np.flatnonzero(one_sided.any(axis=0) & (above + below).any(axis=0))
    return Separation(named(data.design, columns), None, complete=False) if len(columns) else None


def lacking_levels(data: RowSource, family: Family) -> Callable[[Dataset], Mask] | None:
    """Suspects that need no fit: the rows of a level or sparse column, and a class it lacks."""
    # The sample goes first, so that rows with nothing to find are not fetched for it.
    if not data.design.others or (data.is_fetched and not lacking_levels(data.sample, family)):
        return None

    def references(part: Dataset) -> list[Mask]:
        coded = (block for block in part.design.others if isinstance(block, Codes))
        return [codes == block.width for block in coded for codes in block.codes.T]

    def by_level(part: Dataset) -> Floats:
        shares = part.weighted(family.members(part.response))
        levels = (block.squared().totals(shares) for block in part.design.others)
        return np.column_stack([*levels, *(shares @ rows for rows in references(part))])

    def suspects(part: Dataset) -> Mask:
        design = part.design
        found = design.squared_others().predict_others(np.pad(lacking, ((0, 0), (dense, 0)))) > 0
        for rows, classes in zip(references(part), lacking.T[design.width - dense :], strict=True):
            found |= np.outer(classes > 0, rows)
        return found

    totals, dense = data.parts.reduce(by_level, operator.add), data.design.dense.width
    lacking = 1.0 * ((totals == 0) & totals.any(axis=0))
    return suspects if lacking.any() else None


def separates_completely(objective: Objective) -> bool:
    """For a design that is too wide for a proof: whether a fit gets every row right."""

    def evenly(part: Dataset) -> Dataset:
        weights = None if part.weights is None else namespace(part.weights).sign(part.weights)
        return replace(part, weights=weights, offset=None)

    plain = replace(objective, data=objective.data.map(evenly))

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        if is_complete(objective, coefficients):
            raise _Complete

    start = Start(cold_start(plain), cold=True)
    try:
        with suppress(ConvergenceError):
            minimize(plain, start, on_drift=on_drift, most_steps=_MOST_WIDE_STEPS, rough=_FLAT)
    except _Complete:
        return True
    return False


class _Complete(Exception):
    pass
