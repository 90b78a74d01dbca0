"""The kernels of a dense block for several classes, each with coefficients of its own.

Arrays have a row for each class. In a tile, a class is a column like any other.
"""

from typing import Any

import numpy as np

from oddsmith.glm.elementary import exp_of_negative, log
from oddsmith.kernels import tiles
from oddsmith.kernels.declaring import CUBE, FLOATS, MATRIX, Array, Layout, called, inlined, kernel
from oddsmith.kernels.lanes import (
    LANES,
    TALL,
    WIDE,
    add_products,
    broadcast,
    load,
    multiply_add,
    store,
)
from oddsmith.kernels.memory import on_stack
from oddsmith.kernels.products import SPARE, multiply_columns, place, room_for
from oddsmith.kernels.scratch import release, zeros
from oddsmith.kernels.tiles import DENSE, PADDING, STRIDE, TILE_ROWS
from oddsmith.linalg.arrays import Floats, Indices

# The products of all pairs of classes, for a run of rows, should have about so many entries.
_CACHED, _LONGEST_RUN = 2**16, 512


@kernel((*DENSE, Array("bool", 2), FLOATS, *[MATRIX] * 7, int, CUBE))
def derivatives(
    layout: Layout,
    chosen_rows: Indices,
    columns: Indices,
    center: Floats,
    response: Any,
    weights: Floats,
    offset: Floats,
    coefficients: Floats,
    scales: Floats,
    residuals: Floats,
    seconds: Floats,
    couplings: Floats,
    lengths: Floats,
    moments: int,
    out: Floats,
) -> float:
    """As `dense.derivatives`. The couplings are the classes' probabilities."""
    classes, width = coefficients.shape
    block = tiles.opened(layout, chosen_rows, columns, center, response.shape[1], width - 1)
    tile, room = zeros((width + SPARE) * STRIDE), (classes + SPARE) * STRIDE
    scores, residual, second = zeros(room), zeros(room), zeros(room)
    gradient, squares = zeros(room_for(classes, width)), zeros(room_for(classes, width))
    firsts = zeros(room_for(classes, width))
    weight, loss = on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    losses, worst, longest = on_stack(TILE_ROWS), on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    for index in range(TILE_ROWS):
        tile[index] = 1.0

    for start in range(0, block.rows, TILE_ROWS):
        count = min(TILE_ROWS, block.rows - start)
        tiles.load_tile(block, start, tile, STRIDE, STRIDE)
        for line in range(4 * (width - 1), LANES * (width - 1)):
            tiles.request(block.upcoming, line)
        _combine(tile, coefficients, scores)
        for index in range(count):
            weight[index] = weights[np.uintp(start + index)] if len(weights) else 1.0
        for index in range(count, TILE_ROWS):
            weight[index] = 0.0
        for each in range(classes):
            for index in range(count):
                residual[np.uintp(each * STRIDE + index)] = response[each, np.uintp(start + index)]
            for index in range(count if offset.size else 0):
                scores[np.uintp(each * STRIDE + index)] += offset[each, np.uintp(start + index)]
        _softmax(classes, weight, scores, residual, second, loss)
        for index in range(TILE_ROWS):
            losses[index] += weight[index] * loss[index]
            loss[index] = loss[index] if weight[index] else 0.0
        tiles.keep_greatest(loss, worst)
        _add_totals(residual, classes, tile, width, gradient)
        _write(residual, residuals, start, count)
        _write(second, seconds, start, count)
        _write(scores, couplings, start, count)
        if moments:
            _add_totals(second, classes, tile, width, firsts)
        if moments or scales.size:
            multiply_columns((tile, 0), (tile, 0), width * STRIDE, (tile, 0))
        if moments:
            _add_totals(second, classes, tile, width, squares)
        if scales.size:
            _combine(tile, scales, scores)
            _write(scores, lengths, start, count)
            for each in range(classes):
                tiles.keep_greatest(scores[each * STRIDE :], longest)

    for kind, sums in enumerate((gradient, squares, firsts)):
        for each in range(classes):
            for column in range(width):
                out[kind, each, column] = sums[place(each, column, classes)]
    release(tile, scores, residual, second, gradient, squares, firsts)
    tiles.close(block)
    return tiles.summed(losses, worst, longest, out[3, 0])


@inlined
def _softmax(
    classes: int, weight: Floats, scores: Floats, residual: Floats, second: Floats, loss: Floats
) -> None:
    """`Multinomial.loss_derivatives`. Scores become probabilities, and the response residuals."""
    highest, total = on_stack(TILE_ROWS), on_stack(TILE_ROWS)
    for index in range(TILE_ROWS):
        highest[index], total[index], loss[index] = scores[index], 0.0, 0.0
    for each in range(1, classes):
        for index in range(TILE_ROWS):
            score = scores[np.uintp(each * STRIDE + index)]
            highest[index] = score if score > highest[index] else highest[index]
    for each in range(classes):
        for index in range(TILE_ROWS):
            at = np.uintp(each * STRIDE + index)
            below = highest[index] - scores[at]
            scores[at] = odds = exp_of_negative(below)
            total[index] += odds
            loss[index] += residual[at] * below
    for index in range(TILE_ROWS):
        loss[index] += log(total[index])
        total[index] = 1.0 / total[index]
    for each in range(classes):
        for index in range(TILE_ROWS):
            at = np.uintp(each * STRIDE + index)
            scores[at] = share = scores[at] * total[index]
            residual[at] = weight[index] * (share - residual[at])
            second[at] = weight[index] * share * (1.0 - share)


@called
def _combine(tile: Floats, factors: Floats, out: Floats) -> None:
    """`factors @ tile.T`. Two classes at a time give the processor enough sums to work on."""
    zero = broadcast(0.0)
    for one in range(0, len(factors), 2):
        other = min(one + 1, len(factors) - 1)
        for first in range(0, TILE_ROWS, 4 * LANES):
            ones = others = zero, zero, zero, zero
            for column in range(factors.shape[1]):
                at = column * STRIDE + first
                ones = _added(tile, at, factors[np.uintp(one), np.uintp(column)], ones)
                others = _added(tile, at, factors[np.uintp(other), np.uintp(column)], others)
            for part in range(4):
                store(out, one * STRIDE + first + part * LANES, ones[part])
                store(out, other * STRIDE + first + part * LANES, others[part])


@inlined
def _added(tile: Floats, at: int, factor: float, sums: Any) -> Any:
    factors = broadcast(factor)
    return (
        multiply_add(load(tile, at), factors, sums[0]),
        multiply_add(load(tile, at + LANES), factors, sums[1]),
        multiply_add(load(tile, at + 2 * LANES), factors, sums[2]),
        multiply_add(load(tile, at + 3 * LANES), factors, sums[3]),
    )


@called
def _add_totals(factors: Floats, classes: int, tile: Floats, width: int, sums: Floats) -> None:
    for column in range(0, width, WIDE):
        for each in range(0, classes, TALL):
            at = sums, place(each, column, classes)
            add_products((factors, each * STRIDE), (tile, column * STRIDE), STRIDE, TILE_ROWS, at)


@called
def _write(tile: Floats, out: Floats, start: int, count: int) -> None:
    for each in range(len(out)):
        tiles.write(tile[each * STRIDE :], out[each], start, count)


@kernel((*DENSE, FLOATS, MATRIX, MATRIX))
def hessian(
    layout: Layout,
    chosen_rows: Indices,
    columns: Indices,
    center: Floats,
    weights: Floats,
    shares: Floats,
    out: Floats,
) -> None:
    """The Hessian, from the Gram matrix under the product of each two classes' `shares`.

    All of those are one product: of the pairs of classes with the pairs of columns.
    """
    classes, rows = shares.shape
    width, pairs = len(out) // classes, classes * (classes - 1) // 2
    run = min(max(_CACHED // pairs // TILE_ROWS, 2) * TILE_ROWS, _LONGEST_RUN)
    block, step = tiles.opened(layout, chosen_rows, columns, center, rows, width - 1), run + PADDING
    tile, own = zeros(width * step), zeros((classes + 1) * step)
    left, right = zeros((pairs + SPARE) * step), zeros(WIDE * step)
    sums, last = zeros(room_for(pairs, width * (width + 1) // 2)), width * (width + 1) // 2 - 1
    for index in range(run):
        tile[index] = 1.0

    for start in range(0, rows, run):
        count = min(run, rows - start)
        for row in range(0, count, TILE_ROWS):
            tiles.load_tile(block, start + row, tile, step + row, step)
        _class_products(shares, weights, start, count, step, own, left)
        entry = 0
        for i in range(width):
            for j in range(i + 1):
                held = entry % WIDE
                multiply_columns((tile, i * step), (tile, j * step), count, (right, held * step))
                for pair in range(0, pairs if held == WIDE - 1 or entry == last else 0, TALL):
                    at = sums, place(pair, entry - held, pairs)
                    add_products((left, pair * step), (right, 0), step, count, at)
                entry += 1

    _spread(sums, classes, out)
    release(tile, own, left, right, sums)
    tiles.close(block)


@called
def _class_products(
    shares: Floats, weights: Floats, start: int, count: int, step: int, own: Floats, out: Floats
) -> None:
    """For a run of rows, the weight times each two shares. `own` is room for the shares."""
    classes, pair = len(shares), 0
    for one in range(classes):
        for index in range(count):
            row, at = np.uintp(start + index), np.uintp(one * step + index)
            own[at] = share = shares[one, row]
            own[np.uintp(classes * step + index)] = share * (weights[row] if len(weights) else 1.0)
        for index in range(count, count + LANES):
            own[one * step + index] = own[classes * step + index] = 0.0
        for other in range(one):
            multiply_columns((own, classes * step), (own, other * step), count, (out, pair * step))
            pair += 1


@called
def _spread(sums: Floats, classes: int, out: Floats) -> None:
    """A pair's Gram matrix adds to the block of each class, and is taken from that between them."""
    width, pairs = len(out) // classes, classes * (classes - 1) // 2
    for one in range(classes):
        for i in range(width):
            line, own = out[one * width + i], np.uintp(one * width)
            for j in range(width):
                line[own + np.uintp(j)] = 0.0
            for other in range(classes):
                pair = _among_pairs(one, other) - max(one, other)
                for j in range(width if other != one else 0):
                    total = sums[np.uintp(place(pair, _among_pairs(i, j), pairs))]
                    line[np.uintp(other * width + j)] = -total
                    line[own + np.uintp(j)] += total


@inlined
def _among_pairs(one: int, other: int) -> int:
    """Their place in a lower triangle that is read row by row."""
    return max(one, other) * (max(one, other) + 1) // 2 + min(one, other)
