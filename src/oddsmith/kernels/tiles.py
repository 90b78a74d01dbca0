"""Reading a dense block a tile of rows at a time.

A tile is a few dozen rows of `Z`, centred, in float64, stored column after column in the
processor's cache. Only `load_tile` sees how `X` is stored, so one kernel serves float32
and float64, either memory order, strided views and subsets of rows or columns.

Memory is the limit for tall data, so it is kept busy throughout: `upcoming` lists the cache lines
of the next tile, eight for each column, and each step of the work requests a share of them.
"""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.kernels.declaring import FLOATS, INDICES, AnyMatrix, Layout, called, inlined
from oddsmith.kernels.lanes import (
    LANES,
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
from oddsmith.kernels.scratch import release, zero_indices, zeros
from oddsmith.linalg.arrays import Floats, Indices

TILE_ROWS = 64
PADDING = LANES
"""A tile's columns are one cache line longer than its rows, so that they use other cache sets."""
STRIDE = TILE_ROWS + PADDING

DENSE = AnyMatrix, INDICES, INDICES, FLOATS
"""The types of `Dense.kernel_arguments`."""


class Block(NamedTuple):
    """A dense block that is being read."""

    layout: Layout
    rows: int
    chosen_rows: Indices
    columns: Indices
    """Each one's offset in bytes."""
    center: Floats
    addresses: Indices
    """Those of the present tile's rows."""
    upcoming: Indices


@called
def opened(
    layout: Layout, chosen_rows: Indices, columns: Indices, center: Floats, rows: int, width: int
) -> Block:
    """An empty array stands for all the rows, all the columns, or no centre."""
    offsets, middles = zero_indices(width), zeros(width)
    for column in range(width):
        offsets[column] = (columns[column] if len(columns) else column) * layout[2]
        middles[column] = center[column] if len(center) else 0.0
    addresses, upcoming = zero_indices(TILE_ROWS), zero_indices(LANES * width + LANES)
    return Block(layout, rows, chosen_rows, offsets, middles, addresses, upcoming)


@inlined
def close(block: Block) -> None:
    release(block.columns, block.center, block.addresses, block.upcoming)


@called
def load_tile(block: Block, start: int, tile: Floats, corner: int, step: int) -> None:
    """Put `TILE_ROWS` centred rows in `tile`, from `corner` on and with columns `step` apart.

    A tile that runs past the last row repeats that row.
    """
    adjacent = _locate(block, start)
    if block.layout[3] == 8:
        _load(np.float64(0), block, adjacent, tile, corner, step)
    else:
        _load(np.float32(0), block, adjacent, tile, corner, step)


@inlined
def _locate(block: Block, start: int) -> bool:
    """Find the addresses of a tile's rows, and those of the next tile's lines.

    The result says whether each column's entries lie side by side in memory.
    """
    origin, row_stride, column_stride, itemsize = block.layout
    _, rows, chosen_rows, columns, _, addresses, upcoming = block
    chosen, lines = len(chosen_rows) > 0, LANES * len(columns)
    for index in range(TILE_ROWS):
        row = min(start + index, rows - 1)
        addresses[index] = origin + (chosen_rows[np.uintp(row)] if chosen else row) * row_stride
    following = min(start + TILE_ROWS, rows - 1)
    if abs(column_stride) >= abs(row_stride):
        first = origin + (chosen_rows[following] if chosen else following) * row_stride
        for column in range(len(columns)):
            for line in range(LANES):
                upcoming[LANES * column + line] = (
                    first + columns[column] + line * LANES * row_stride
                )
    elif chosen:
        each = max(lines // TILE_ROWS, 1)
        for index in range(min(TILE_ROWS, lines)):
            first = origin + chosen_rows[min(following + index, rows - 1)] * row_stride
            for line in range(each):
                upcoming[index * each + line] = first + line * LANES * column_stride
    else:
        for line in range(lines):
            upcoming[line] = origin + following * row_stride + line * LANES * column_stride
    return not chosen and start + TILE_ROWS <= rows and row_stride == itemsize


@inlined
def request(upcoming: Indices, line: int) -> None:
    prefetch(upcoming[np.uintp(line)])


@inlined
def _load(like: Any, block: Block, adjacent: bool, tile: Floats, corner: int, step: int) -> None:
    layout, _, _, columns, center, addresses, upcoming = block
    width, itemsize = len(columns), layout[3]
    if adjacent:
        for column in range(width):
            middle, at = broadcast(center[column]), addresses[0] + columns[column]
            for line in range(4):
                request(upcoming, 4 * column + line)
            for first in range(0, TILE_ROWS, LANES):
                value = subtract(run(like, at + first * itemsize), middle)
                store(tile, corner + column * step + first, value)
        return
    in_rows = layout[2] == itemsize and width >= LANES
    in_rows = in_rows and columns[width - 1] - columns[0] == (width - 1) * itemsize
    for group in range(TILE_ROWS // LANES):
        at, lines = corner + group * LANES, group * width // 2
        rows = eight(addresses, group * LANES)
        if not in_rows:
            for column in range(width):
                request(upcoming, lines + column // 2)
                value = subtract(gather(like, rows, columns[column]), broadcast(center[column]))
                store(tile, at + column * step, value)
            continue
        for next_column in range(0, width, LANES):
            first = min(next_column, width - LANES)  # The last square may overlap.
            square = turn(like, rows, columns[first])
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
            factor, at = broadcast(factors[column + 1]), column * STRIDE + first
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
            value = _entries(tile, column * STRIDE + first, squared)
            total = multiply_add(value, load(factors, first), total)
        store(lane_sums, (column + 1) * LANES, total)
    for first in range(0, TILE_ROWS, LANES):
        store(lane_sums, 0, multiply_add(load(factors, first), broadcast(1.0), load(lane_sums, 0)))


@inlined
def write(column: Floats, out: Floats, start: int, count: int) -> None:
    """Copy a tile's column to its rows of `out`, unless that is empty."""
    for index in range(count if len(out) else 0):
        out[np.uintp(start + index)] = column[index]


@inlined
def keep_greatest(column: Floats, greatest: Floats) -> None:
    """Running figures are kept for each position in the tile, so that their loops vectorise."""
    for index in range(TILE_ROWS):
        greatest[index] = column[index] if column[index] > greatest[index] else greatest[index]


@inlined
def summed(losses: Floats, worst: Floats, longest: Floats, out: Floats) -> float:
    """The total of the first running figures. The greatest of each of the others goes in `out`."""
    total = worst_loss = longest_row = 0.0
    for index in range(TILE_ROWS):
        total += losses[index]
        worst_loss, longest_row = max(worst_loss, worst[index]), max(longest_row, longest[index])
    out[0], out[1] = worst_loss, longest_row
    return total
