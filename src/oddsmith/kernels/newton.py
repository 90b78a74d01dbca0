"""Full Newton steps on a small dense block, with none of Python's time between them.

They only give a start: the solver's own loop checks it, and goes on from there if it must.
"""

import numpy as np

from oddsmith.kernels import tiles
from oddsmith.kernels.declaring import FLOATS, MATRIX, Layout, kernel, summing
from oddsmith.kernels.dense import gram_of_block, sums_of_block
from oddsmith.kernels.scratch import release, zeros
from oddsmith.kernels.tiles import DENSE
from oddsmith.linalg.arrays import Floats, Indices

_MOST_STEPS = 12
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
    """Move the `coefficients` until a step is shorter than `near`, and count the steps.

    The count is 0 if anything was amiss. `sums` and `hessian` are as the last pass left them.
    """
    width, count, last = len(coefficients), 0, np.inf
    block = tiles.opened(layout, chosen_rows, columns, center, len(response), width - 1)
    seconds, step = zeros(len(response)), zeros(width)
    rows, nothing = (response, weights, offset), step[:0]
    for steps in range(1, _MOST_STEPS + 1):
        by_row = nothing, seconds, nothing
        value = sums_of_block(block, which_loss, rows, coefficients, nothing, by_row, 0, sums)
        gram_of_block(block, seconds, hessian)
        for column in range(width):
            value += ridge[column] * coefficients[column] ** 2 / 2
            step[column] = sums[0, column] + ridge[column] * coefficients[column]
            sums[1, column] = hessian[column, column] = hessian[column, column] + ridge[column]
        squared_length = _solve(hessian, step)
        if not (value <= last * (1 + 1e-12) and sums[3, 0] < _LOST and squared_length < np.inf):
            break
        for column in range(width):
            coefficients[column] -= step[column]
        last = value
        if squared_length < near**2:
            count = steps
            break
    release(seconds, step)
    tiles.close(block)
    return count


@summing
def _solve(matrix: Floats, vector: Floats) -> float:
    """By Cholesky, in place. It gives the vector times its solution, or infinity for none."""
    width, squares = len(vector), 0.0
    for i in range(width):
        row, diagonal = matrix[i], matrix[i, i]
        for j in range(i):
            row[j] = (row[j] - _dot(row, matrix[j], j)) * matrix[j, j]
        left = diagonal - _dot(row, row, i)
        if not left > _NEARLY_ALIASED * diagonal:
            return np.inf
        row[i] = 1.0 / np.sqrt(left)
        vector[i] = (vector[i] - _dot(row, vector, i)) * row[i]
        squares += vector[i] ** 2
    for i in range(width - 1, -1, -1):
        vector[i] *= matrix[i, i]
        for j in range(i):
            vector[j] -= matrix[i, j] * vector[i]
    return squares


@summing
def _dot(one: Floats, other: Floats, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += one[index] * other[index]
    return total
