"""Full Newton steps on a small dense block, with none of Python's time between them.

They only give a start: the solver's own loop checks it, and goes on from there if it must.
"""

import numpy as np

from oddsmith.kernels import tiles
from oddsmith.kernels.declaring import FLOATS, MATRIX, Layout, called, kernel, summing
from oddsmith.kernels.dense import gram_of_block, sums_of_block
from oddsmith.kernels.scratch import release, zeros
from oddsmith.kernels.tiles import DENSE, Block
from oddsmith.linalg.arrays import Floats, Indices

_MOST_STEPS, _NEAR = 16, 0.01
# With more columns than this, a Hessian costs more than a pass, and some steps do without one.
_NARROW = 24
# After a step that moved a typical row's predictor this far, so many rows for each column will do.
_FAR, _SAMPLED_ROWS = 0.3, 30
# A Hessian is kept until the predictors have moved this far.
_FRESH = 0.05
# A row with this loss, or a column of which the others leave this share, needs the solver's care.
_LOST, _NEARLY_ALIASED = 30.0, 1e-7


@kernel((*DENSE, int, *[FLOATS] * 5, float, MATRIX, MATRIX))
def full_steps(
    layout: Layout,
    chosen_rows: Indices,
    columns: Indices,
    center: Floats,
    which_loss: int,
    response: Floats,
    weights: Floats,
    offset: Floats,
    ridge: Floats,
    coefficients: Floats,
    near: float,
    sums: Floats,
    hessian: Floats,
) -> int:
    """Move the `coefficients` until they should be `near` the optimum, in standard errors.

    It counts the steps that had a new Hessian, or gives 0 if anything was amiss. The second row of
    `sums` gets the last Hessian's diagonal.
    """
    width, count, found = len(coefficients), 0, False
    block = tiles.opened(layout, chosen_rows, columns, center, len(response), width - 1)
    seconds, step, diagonal = zeros(len(response)), zeros(width), zeros(width)
    rows, nothing = (response, weights, offset), step[:0]
    is_wide = width > _NARROW
    every = len(response) // max(_SAMPLED_ROWS * width, 1000) if is_wide else 1
    last_value = last_length = movement = stale = np.inf
    for _ in range(_MOST_STEPS):
        by_row = nothing, seconds, nothing
        value = sums_of_block(block, which_loss, rows, coefficients, nothing, by_row, 0, sums)
        for column in range(width):
            value += ridge[column] * coefficients[column] ** 2 / 2
        if not (value <= last_value * (1 + 1e-12) and sums[3, 0] < _LOST):
            break
        is_new = stale > _FRESH or not is_wide
        is_sampled = every > 1 and movement > _FAR
        if is_new:
            is_sampled = is_sampled and _factorize(block, seconds, ridge, every, hessian, diagonal)
            if not (is_sampled or _factorize(block, seconds, ridge, 1, hessian, diagonal)):
                break
            count, stale = count + 1, np.inf if is_sampled else 0.0
        for column in range(width):
            step[column] = sums[0, column] + ridge[column] * coefficients[column]
        length = np.sqrt(_solve(hessian, step))
        for column in range(width):
            coefficients[column] -= step[column]
        gain, movement = min(length / last_length, 1.0), length / np.sqrt(diagonal[0])
        last_value, last_length, stale = value, length, stale + movement
        # The next step shrinks as this one did, and twice over if its Hessian was exact.
        gain = gain * gain if is_new and not is_sampled else gain
        if length < near or (gain > 0 and length < _NEAR and length * gain < near):
            found = True
            break
    for column in range(width):
        sums[1, column] = diagonal[column]
    release(seconds, step, diagonal)
    tiles.close(block)
    return count if found else 0


@called
def _factorize(
    block: Block, seconds: Floats, ridge: Floats, every: int, matrix: Floats, diagonal: Floats
) -> bool:
    """Find the Hessian's Cholesky factor, with its diagonal inverted. It fails if it is unsound."""
    gram_of_block(block, seconds, every, matrix)
    for i in range(len(matrix)):
        row, diagonal[i] = matrix[i], matrix[i, i] + ridge[i]
        for j in range(i):
            row[j] = (row[j] - _dot(row, matrix[j], j)) * matrix[j, j]
        left = diagonal[i] - _dot(row, row, i)
        if not left > _NEARLY_ALIASED * diagonal[i]:
            return False
        row[i] = 1.0 / np.sqrt(left)
    return True


@summing
def _solve(factor: Floats, vector: Floats) -> float:
    """In place. It gives the vector times its solution."""
    squares = 0.0
    for i in range(len(vector)):
        vector[i] = (vector[i] - _dot(factor[i], vector, i)) * factor[i, i]
        squares += vector[i] ** 2
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= factor[i, i]
        for j in range(i):
            vector[j] -= factor[i, j] * vector[i]
    return squares


@summing
def _dot(one: Floats, other: Floats, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += one[index] * other[index]
    return total
