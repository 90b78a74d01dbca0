"""A ridge on more columns than rows, solved in the space of the rows.

The penalised coefficients are a combination of the rows, so any columns that give the rows the same
products with each other give the same fit. A Cholesky factor of those products is the narrowest.
"""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy.linalg import lapack, solve_triangular

from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.objective import Objective
from oddsmith.util.threads import in_order

# The products are summed over at least so many pieces of the columns, which threads can share.
_PIECES, _PIECE_COLUMNS = 4, 2048
# They cost a pass for so many rows. A fit takes about so many passes, and more once it is narrowed.
_ROWS_FOR_A_PASS, _PASSES, _NARROW_PASSES = 50, 40, 80


def suits_row_space(objective: Objective) -> bool:
    design, penalty = objective.data.design, objective.penalty
    plain = objective.data.on_host and not design.others and penalty.is_smooth
    plain &= penalty.is_ridge  # Only a diagonal penalty can be absorbed into the columns' scales.
    rows, columns = design.rows, int(penalty.penalized.sum()) if plain else 0
    return rows < columns and rows / _ROWS_FOR_A_PASS + _NARROW_PASSES * rows / columns < _PASSES


def narrowed(objective: Objective) -> tuple[Objective, Callable[[Floats], Floats]] | None:
    """The same problem with fewer columns, and the way back from its coefficients."""
    data, ridge = objective.data.sample, objective.penalty.ridge
    design, free = data.design, np.flatnonzero(ridge == 0)
    scales, first = np.where(ridge > 0, ridge**-0.5, 0.0), int(design.dense.intercept)

    def products_of(start: int) -> Floats:
        columns = slice(start, start + size)
        scaled = design.dense.entries(columns=columns) * scales[first:][columns]
        return scaled @ scaled.T

    size = min(-(-design.width // _PIECES), max(_PIECE_COLUMNS, design.rows))
    products = reduce(
        operator.iadd, in_order(products_of, range(0, design.width, size), data.threads)
    )
    if not np.isfinite(products.diagonal()).all():
        return None
    factor, order, rank, _ = lapack.dpstrf(products.T, lower=True, overwrite_a=True)
    if not rank:
        return None
    factor, order = np.tril(factor[:, :rank]), order - 1
    intercept = objective.source.design.intercept
    values = np.column_stack([design.select(free[intercept:]).array(), factor[np.argsort(order)]])

    def widened(coefficients: Floats) -> Floats:
        shares = np.zeros((*coefficients.shape[:-1], design.rows))
        own = coefficients[..., len(free) :].T
        shares[..., order[:rank]] = solve_triangular(factor[:rank], own, trans="T", lower=True).T
        found = design.totals(shares) * scales**2
        found[..., free] = coefficients[..., : len(free)]
        return found

    narrow = data.with_design(Design.of(Dense(values, intercept)))
    penalty = Penalty(np.r_[np.zeros(len(free)), np.ones(rank)])
    return Objective.of(narrow, objective.family, penalty), widened
