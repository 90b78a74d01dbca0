"""Compiled products of a dense block, a tile of rows at a time. Importing this imports Numba.

A tile is a few dozen rows of `Z`, centred, in float64, stored column after column in the
processor's cache. Only `locate` and `load_tile` see how `X` is stored, so one kernel serves float32
and float64, either memory order, strided views and subsets of rows or columns.

Memory is the limit for tall data, so it is kept busy throughout: `upcoming` lists the cache lines
of the next tile, eight for each column, and each step of the work requests a share of them.
"""

import sys
from typing import Any

import numpy as np
from numba import njit

from oddsmith.linalg import lanes
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.compiling import FLOATS, INDICES, any_matrix, compile_kernel, once
from oddsmith.linalg.lanes import (
    LANES,
    add_products,
    broadcast,
    gather,
    load,
    multiply,
    multiply_add,
    prefetch,
    run,
    store,
    subtract,
    turn,
)

TILE_ROWS = 64

_CACHE_LINE = 64
# The Gram kernel's tile is longer, as each sum over it ends in a slow sum across lanes.
_GRAM_ROWS = 256
_TALL, _WIDE = lanes.PRODUCT_SHAPE

inlined = njit(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)


@inlined
def stride(rows: int) -> int:
    """One cache line more than the rows need, so columns do not compete for the same cache sets."""
    return rows + LANES


@inlined
def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    memory = np.zeros(size + LANES)
    return memory[(-np.intp(memory.ctypes.data) % _CACHE_LINE) // 8 :]


@inlined
def locate(
    values: Floats,
    chosen_rows: Indices,
    columns: Indices,
    start: int,
    rows: int,
    offsets: Indices,
    upcoming: Indices,
) -> bool:
    """Find the offsets in bytes of a tile's rows, and the addresses of the next tile's lines.

    A tile that runs past the last row repeats that row. The result says whether each column's
    entries lie side by side in memory.
    """
    row_stride, column_stride = values.strides
    chosen, origin = len(chosen_rows) > 0, np.intp(values.ctypes.data)
    for index in range(TILE_ROWS):
        row = min(start + index, rows - 1)
        offsets[index] = (chosen_rows[np.uintp(row)] if chosen else row) * row_stride
    following = min(start + TILE_ROWS, rows - 1)
    if abs(column_stride) >= abs(row_stride):
        first = origin + (chosen_rows[following] if chosen else following) * row_stride
        for column in range(len(columns)):
            for line in range(LANES):
                upcoming[LANES * column + line] = (
                    first + columns[column] + line * LANES * row_stride
                )
    elif chosen:
        each = max(len(upcoming) // TILE_ROWS, 1)
        for index in range(min(TILE_ROWS, len(upcoming))):
            first = origin + chosen_rows[min(following + index, rows - 1)] * row_stride
            for line in range(each):
                upcoming[index * each + line] = first + line * LANES * column_stride
    else:
        for line in range(len(upcoming)):
            upcoming[line] = origin + following * row_stride + line * LANES * column_stride
    return not chosen and start + TILE_ROWS <= rows and row_stride == values.itemsize


@inlined
def request(upcoming: Indices, line: int) -> None:
    prefetch(upcoming[np.uintp(line)])


@inlined
def load_tile(
    values: Floats,
    offsets: Indices,
    columns: Indices,
    adjacent: bool,
    center: Floats,
    upcoming: Indices,
    tile: Floats,
    corner: int,
    step: int,
) -> None:
    """Put `TILE_ROWS` centred rows in `tile`, from `corner` on and with columns `step` apart."""
    width = len(columns)
    if adjacent:
        for column in range(width):
            middle, at = broadcast(center[column]), offsets[0] + columns[column]
            for line in range(4):
                request(upcoming, 4 * column + line)
            for first in range(0, TILE_ROWS, LANES):
                value = subtract(run(values, at + first * values.itemsize), middle)
                store(tile, corner + column * step + first, value)
        return
    in_rows = values.strides[1] == values.itemsize and width >= LANES
    in_rows = in_rows and columns[width - 1] - columns[0] == (width - 1) * values.itemsize
    for group in range(TILE_ROWS // LANES):
        at, rows, lines = corner + group * LANES, eight(offsets, group * LANES), group * width // 2
        if not in_rows:
            for column in range(width):
                request(upcoming, lines + column // 2)
                value = subtract(gather(values, rows, columns[column]), broadcast(center[column]))
                store(tile, at + column * step, value)
            continue
        for next_column in range(0, width, LANES):
            first = min(next_column, width - LANES)  # The last square may overlap.
            square = turn(values, rows, columns[first])
            for line in range(LANES // 2):
                request(upcoming, lines + next_column // 2 + line)
            for lane in range(LANES):
                value = subtract(square[lane], broadcast(center[np.uintp(first + lane)]))
                store(tile, at + (first + lane) * step, value)


@inlined
def eight(offsets: Indices, first: int) -> Any:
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


@inlined
def combine(tile: Floats, factors: Floats, squared: bool, upcoming: Indices, out: Floats) -> None:
    """For each row, the sum of `factors` times its entries, or times their squares."""
    columns = len(factors) - 1
    for half in range(2):
        first = half * 4 * LANES
        sum0 = sum1 = sum2 = sum3 = broadcast(factors[0])
        for column in range(columns):
            if not squared:
                request(upcoming, (4 + half) * columns + column)
            factor, at = broadcast(factors[column + 1]), column * stride(TILE_ROWS) + first
            sum0 = multiply_add(_entries(tile, at, squared), factor, sum0)
            sum1 = multiply_add(_entries(tile, at + LANES, squared), factor, sum1)
            sum2 = multiply_add(_entries(tile, at + 2 * LANES, squared), factor, sum2)
            sum3 = multiply_add(_entries(tile, at + 3 * LANES, squared), factor, sum3)
        store(out, first, sum0)
        store(out, first + LANES, sum1)
        store(out, first + 2 * LANES, sum2)
        store(out, first + 3 * LANES, sum3)


@inlined
def _entries(tile: Floats, at: int, squared: bool) -> Any:
    entries = load(tile, at)
    return multiply(entries, entries) if squared else entries


@inlined
def add_totals(
    tile: Floats, factors: Floats, squared: bool, upcoming: Indices, lane_sums: Floats
) -> None:
    """Add `factors @ tile`, or its squares. `lane_sums` has eight partial sums for each column."""
    columns = len(lane_sums) // LANES - 1
    for column in range(columns):
        if not squared:
            request(upcoming, 6 * columns + 2 * column)
            request(upcoming, 6 * columns + 2 * column + 1)
        total = load(lane_sums, (column + 1) * LANES)
        for first in range(0, TILE_ROWS, LANES):
            value = _entries(tile, column * stride(TILE_ROWS) + first, squared)
            total = multiply_add(value, load(factors, first), total)
        store(lane_sums, (column + 1) * LANES, total)
    for first in range(0, TILE_ROWS, LANES):
        store(lane_sums, 0, multiply_add(load(factors, first), broadcast(1.0), load(lane_sums, 0)))


def gram(
    values: Floats, chosen_rows: Indices, columns: Indices, center: Floats, weights: Floats
) -> Floats:
    """The Gram matrix of an intercept and a block that is too narrow for BLAS to be at its best."""
    kernel, width = _gram_kernel(values.dtype), len(columns) + 1
    padded = kernel(values, chosen_rows, columns, center, np.ascontiguousarray(weights))
    return padded[:width, :width]


@once
def _gram_kernel(dtype: np.dtype[Any]) -> Any:
    signature = (any_matrix(dtype), INDICES, INDICES, FLOATS, FLOATS)
    return compile_kernel(_gram, signature, "gram", lanes, sys.modules[__name__])


def _gram(
    values: Floats, chosen_rows: Indices, columns: Indices, center: Floats, weights: Floats
) -> Floats:
    """It always has an intercept, and is padded so that the blocks of products may overrun."""
    rows, width, step = len(weights), len(columns) + 1, stride(_GRAM_ROWS)
    padded = width + max(_TALL, _WIDE)
    tile, gram = aligned(padded * step), np.zeros((padded, padded))
    offsets, upcoming = np.zeros(TILE_ROWS, np.intp), np.zeros(LANES * len(columns), np.intp)
    for start in range(0, rows, _GRAM_ROWS):
        count = min(_GRAM_ROWS, rows - start)
        for index in range(count):
            tile[np.uintp(index)] = np.sqrt(weights[np.uintp(start + index)])
        tile[count:_GRAM_ROWS] = 0.0
        for row in range(0, count, TILE_ROWS):
            adjacent = locate(values, chosen_rows, columns, start + row, rows, offsets, upcoming)
            corner = step + row
            load_tile(values, offsets, columns, adjacent, center, upcoming, tile, corner, step)
            for column in range(1, width):
                for line in range(4):
                    request(upcoming, 4 * (len(columns) + column - 1) + line)
                for first in range(row, row + TILE_ROWS, LANES):
                    at = column * step + first
                    store(tile, at, multiply(load(tile, at), load(tile, first)))
        for i in range(0, width, _TALL):
            for j in range(0, min(i + _TALL, width), _WIDE):
                add_products(tile, i * step, j * step, step, count, gram, i * padded + j, padded)
    for i in range(width):
        for j in range(i):
            gram[j, i] = gram[i, j]
    return gram
