"""Compiled products of a dense design, a tile of rows at a time.

A tile is a few dozen rows of `Z`, centred, in float64, stored column after column in the
processor's cache. Only `_rows` and `gather` see how `X` is stored, so one kernel serves float32
and float64, either memory order, strided views and subsets of rows or columns.

Memory is the limit for tall data, so it is kept busy throughout: `upcoming` lists the cache lines
of the next tile, eight for each column, and each step of the work requests a share of them.
"""

from typing import Any

import numpy as np
from numba import njit

from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.lanes import (
    LANES,
    broadcast,
    gather,
    lane_sum,
    load,
    multiply,
    multiply_add,
    prefetch,
    store,
    subtract,
)

TILE_ROWS = 64
# The Gram matrix takes longer tiles, as each of its sums ends in a slow sum across lanes.
GRAM_ROWS = 256

_CACHE_LINE = 64
# Spare columns let the 3 x 2 blocks of `add_gram` run past the last real column.
_SPARE = 2

_kernel = njit(nogil=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@_kernel
def _stride(rows: int) -> int:
    """One cache line more than the rows need, so columns do not compete for the same cache sets."""
    return rows + LANES


@_kernel
def new_tile(width: int, rows: int) -> Floats:
    """Zeros that start on a cache line."""
    memory = np.zeros((width + _SPARE) * _stride(rows) + LANES)
    return memory[(-np.intp(memory.ctypes.data) % _CACHE_LINE) // 8 :]


@_kernel
def _rows(offsets: Indices, first: int) -> Any:
    return (
        offsets[first],
        offsets[first + 1],
        offsets[first + 2],
        offsets[first + 3],
        offsets[first + 4],
        offsets[first + 5],
        offsets[first + 6],
        offsets[first + 7],
    )


@_kernel
def tile_lines(values: Floats, column_offsets: Indices) -> Indices:
    """Where the cache lines of a tile lie, in bytes from its first row."""
    row_stride, column_stride = values.strides
    lines = np.zeros(LANES * len(column_offsets), np.intp)
    for line in range(len(lines)):
        if abs(column_stride) < abs(row_stride):
            lines[line] = line * LANES * column_stride
        else:
            lines[line] = column_offsets[line // LANES] + line % LANES * LANES * row_stride
    return lines


@_kernel
def _request(upcoming: Indices, line: int) -> None:
    prefetch(upcoming[np.uintp(line)])


@_kernel
def load_tile(
    values: Floats,
    row_offsets: Indices,
    column_offsets: Indices,
    center: Floats,
    upcoming: Indices,
    tile: Floats,
) -> None:
    """Fill `tile` with `TILE_ROWS` centred rows."""
    columns = len(column_offsets)
    for group in range(TILE_ROWS // LANES):
        first = group * LANES
        rows = _rows(row_offsets, first)
        for column in range(columns):
            if group < 4:
                _request(upcoming, group * columns + column)
            value = subtract(
                gather(values, rows, column_offsets[column]), broadcast(center[column])
            )
            store(tile, column * _stride(TILE_ROWS) + first, value)


@_kernel
def combine(tile: Floats, factors: Floats, squared: bool, upcoming: Indices, out: Floats) -> None:
    """For each row, the sum of `factors` times its entries, or times their squares."""
    columns = len(factors) - 1
    for half in range(2):
        first = half * 4 * LANES
        sum0 = sum1 = sum2 = sum3 = broadcast(factors[0])
        for column in range(columns):
            if not squared:
                _request(upcoming, (4 + half) * columns + column)
            factor, at = broadcast(factors[column + 1]), column * _stride(TILE_ROWS) + first
            sum0 = multiply_add(_entries(tile, at, squared), factor, sum0)
            sum1 = multiply_add(_entries(tile, at + LANES, squared), factor, sum1)
            sum2 = multiply_add(_entries(tile, at + 2 * LANES, squared), factor, sum2)
            sum3 = multiply_add(_entries(tile, at + 3 * LANES, squared), factor, sum3)
        store(out, first, sum0)
        store(out, first + LANES, sum1)
        store(out, first + 2 * LANES, sum2)
        store(out, first + 3 * LANES, sum3)


@_kernel
def _entries(tile: Floats, at: int, squared: bool) -> Any:
    entries = load(tile, at)
    return multiply(entries, entries) if squared else entries


@_kernel
def add_gradient(tile: Floats, residual: Floats, upcoming: Indices, lane_sums: Floats) -> None:
    """Add `tile.T @ residual` to `lane_sums`, which holds eight partial sums for each column."""
    columns = len(lane_sums) // LANES - 1
    for column in range(columns):
        _request(upcoming, 6 * columns + 2 * column)
        _request(upcoming, 6 * columns + 2 * column + 1)
        total = load(lane_sums, (column + 1) * LANES)
        for first in range(0, TILE_ROWS, LANES):
            value = load(tile, column * _stride(TILE_ROWS) + first)
            total = multiply_add(value, load(residual, first), total)
        store(lane_sums, (column + 1) * LANES, total)
    for first in range(0, TILE_ROWS, LANES):
        store(lane_sums, 0, multiply_add(load(residual, first), broadcast(1.0), load(lane_sums, 0)))


@_kernel
def new_gram(width: int) -> Floats:
    return np.zeros((width + _SPARE, width + _SPARE))


@_kernel
def add_gram(
    values: Floats,
    row_offsets: Indices,
    column_offsets: Indices,
    center: Floats,
    weights: Floats,
    tile: Floats,
    gram: Floats,
) -> None:
    """Add the weighted Gram matrix of `GRAM_ROWS` rows to the lower triangle of `gram`."""
    stride = _stride(GRAM_ROWS)
    for row in range(GRAM_ROWS):
        tile[row] = np.sqrt(weights[row])
    for first in range(0, GRAM_ROWS, LANES):
        rows, root = _rows(row_offsets, first), load(tile, first)
        for column in range(len(column_offsets)):
            value = subtract(
                gather(values, rows, column_offsets[column]), broadcast(center[column])
            )
            store(tile, (column + 1) * stride + first, multiply(value, root))

    # Six running sums from five loads: as many as the sixteen registers of AVX2 hold.
    width = len(column_offsets) + 1
    for i in range(0, width, 3):
        for j in range(0, min(i + 3, width), 2):
            sum00 = sum01 = sum10 = sum11 = sum20 = sum21 = broadcast(0.0)
            for first in range(0, GRAM_ROWS, LANES):
                right0 = load(tile, j * stride + first)
                right1 = load(tile, (j + 1) * stride + first)
                left = load(tile, i * stride + first)
                sum00, sum01 = multiply_add(left, right0, sum00), multiply_add(left, right1, sum01)
                left = load(tile, (i + 1) * stride + first)
                sum10, sum11 = multiply_add(left, right0, sum10), multiply_add(left, right1, sum11)
                left = load(tile, (i + 2) * stride + first)
                sum20, sum21 = multiply_add(left, right0, sum20), multiply_add(left, right1, sum21)
            gram[i, j] += lane_sum(sum00)
            gram[i, j + 1] += lane_sum(sum01)
            gram[i + 1, j] += lane_sum(sum10)
            gram[i + 1, j + 1] += lane_sum(sum11)
            gram[i + 2, j] += lane_sum(sum20)
            gram[i + 2, j + 1] += lane_sum(sum21)
