"""The kernels of a dense block. Each has an intercept as its first column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oddsmith.glm.families import COMPILED_LOSSES
from oddsmith.kernels import tiles
from oddsmith.kernels.declaring import FLOATS, MATRIX, Layout, called, inlined, kernel
from oddsmith.kernels.lanes import LANES, TALL, WIDE, add_products
from oddsmith.kernels.memory import on_stack
from oddsmith.kernels.products import SPARE, multiply_columns, place, room_for
from oddsmith.kernels.scratch import release, zeros
from oddsmith.kernels.tiles import DENSE, PADDING, STRIDE, TILE_ROWS, Block
from oddsmith.linalg.arrays import Floats, Indices

# The Gram kernel's tile is longer, as each sum over it ends in a slow sum across lanes.
_GRAM_ROWS = 256


def _switch(losses: Sequence[Callable[..., Any]]) -> Callable[..., None]:
    """A function that applies one of these losses to a tile. So one kernel serves every family."""
    terms = losses[0]
    others = _switch(losses[1:]) if losses[1:] else _no_loss

    @inlined
    def apply(which: int, predictor: Floats, outcome: Floats, found: tuple[Floats, ...]) -> None:
        if which:
            others(which - 1, predictor, outcome, found)
            return
        loss, slope, curvature = found
        for index in range(TILE_ROWS):
            loss[index], slope[index], curvature[index] = terms(predictor[index], outcome[index])

    return apply


@inlined
def _no_loss(which: int, predictor: Floats, outcome: Floats, found: tuple[Floats, ...]) -> None:
    raise ValueError


_apply_loss = _switch(COMPILED_LOSSES)


@kernel((*DENSE, int, *[FLOATS] * 8, int, MATRIX))
def derivatives(
    layout: Layout,
    chosen_rows: Indices,
    columns: Indices,
    center: Floats,
    which_loss: int,
    response: Floats,
    weights: Floats,
    offset: Floats,
    coefficients: Floats,
    scales: Floats,
    residuals: Floats,
    seconds: Floats,
    lengths: Floats,
    moments: int,
    out: Floats,
) -> float:
    """The loss, with each row read from memory once. Any empty array stands for none.

    The rows of `out` get the gradient and the two `moments`, and its last the worst loss and
    the greatest length.
    """
    block = tiles.opened(layout, chosen_rows, columns, center, len(response), len(coefficients) - 1)
    rows, by_row = (response, weights, offset), (residuals, seconds, lengths)
    loss = sums_of_block(block, which_loss, rows, coefficients, scales, by_row, moments, out)
    tiles.close(block)
    return loss


@called
def sums_of_block(
    block: Block,
    which_loss: int,
    rows: tuple[Floats, Floats, Floats],
    coefficients: Floats,
    scales: Floats,
    by_row: tuple[Floats, Floats, Floats],
    moments: int,
    out: Floats,
) -> float:
    response, weights, offset = rows
    width, upcoming = len(coefficients), block.upcoming
    tile, gradient = zeros(width * STRIDE), zeros(width * LANES)
    squares, firsts = zeros(width * LANES), zeros(width * LANES)
    predictor, lengths = on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    outcome, weight = on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    loss, residual, second = on_stack(TILE_ROWS), on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    losses, worst, longest = on_stack(TILE_ROWS), on_stack(TILE_ROWS), on_stack(TILE_ROWS)

    for start in range(0, block.rows, TILE_ROWS):
        count = min(TILE_ROWS, block.rows - start)
        tiles.load_tile(block, start, tile, 0, STRIDE)
        tiles.combine(tile, coefficients, False, upcoming, predictor)
        for index in range(count):
            row = np.uintp(start + index)
            outcome[index] = response[row]
            weight[index] = weights[row] if len(weights) else 1.0
            predictor[index] += offset[row] if len(offset) else 0.0
        for index in range(count, TILE_ROWS):
            outcome[index], weight[index], predictor[index] = outcome[0], 0.0, predictor[0]
        _apply_loss(which_loss, predictor, outcome, (loss, residual, second))
        for index in range(TILE_ROWS):
            losses[index] += weight[index] * loss[index]
            loss[index] = loss[index] if weight[index] else 0.0
            residual[index] *= weight[index]
            second[index] *= weight[index]
        tiles.keep_greatest(loss, worst)
        tiles.add_totals(tile, residual, False, upcoming, gradient)
        if len(scales):
            tiles.combine(tile, scales, True, upcoming, lengths)
            tiles.keep_greatest(lengths, longest)
        if moments:
            tiles.add_totals(tile, second, True, upcoming, squares)
            tiles.add_totals(tile, second, False, upcoming, firsts)
        tiles.write(residual, by_row[0], start, count)
        tiles.write(second, by_row[1], start, count)
        tiles.write(lengths, by_row[2], start, count)

    for kind, lane_sums in enumerate((gradient, squares, firsts)):
        for column in range(width):
            total = 0.0
            for lane in range(LANES):
                total += lane_sums[column * LANES + lane]
            out[kind, column] = total
    release(tile, gradient, squares, firsts)
    return tiles.summed(losses, worst, longest, out[3])


@kernel((*DENSE, FLOATS, MATRIX))
def gram(
    layout: Layout,
    chosen_rows: Indices,
    columns: Indices,
    center: Floats,
    weights: Floats,
    out: Floats,
) -> None:
    """The Gram matrix of a block that is too narrow for BLAS to be at its best."""
    block = tiles.opened(layout, chosen_rows, columns, center, len(weights), len(out) - 1)
    gram_of_block(block, weights, 1, out)
    tiles.close(block)


@called
def gram_of_block(block: Block, weights: Floats, every: int, out: Floats) -> None:
    """From one run of rows in `every` so many, scaled up to stand for all."""
    rows, width, step = block.rows, len(out), _GRAM_ROWS + PADDING
    tile, sums = zeros((width + SPARE) * step), zeros(room_for(width, width))
    taken = 0
    for start in range(0, rows, every * _GRAM_ROWS):
        count = min(_GRAM_ROWS, rows - start)
        taken += count
        for index in range(count):
            tile[np.uintp(index)] = np.sqrt(weights[np.uintp(start + index)])
        for index in range(count, _GRAM_ROWS):
            tile[np.uintp(index)] = 0.0
        for row in range(0, count, TILE_ROWS):
            tiles.load_tile(block, start + row, tile, step + row, step)
            for column in range(1, width):
                for line in range(4):
                    tiles.request(block.upcoming, 4 * (width + column - 2) + line)
                entries = tile, column * step + row
                multiply_columns(entries, (tile, row), TILE_ROWS, entries)
        for j in range(0, width, WIDE):
            for i in range(j // TALL * TALL, width, TALL):
                at = sums, place(i, j, width)
                add_products((tile, i * step), (tile, j * step), step, count, at)
    for i in range(width):
        for j in range(i + 1):
            out[i, j] = out[j, i] = sums[place(i, j, width)] * (rows / taken if taken else 1.0)
    release(tile, sums)
