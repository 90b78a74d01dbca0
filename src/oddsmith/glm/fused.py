"""The pass over a dense block as one compiled loop, which reads each row from memory once.

Importing this module imports Numba, so only large fits do.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from oddsmith.glm import compiled
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import Family
from oddsmith.glm.sums import Derivatives, HessianRequest
from oddsmith.linalg import lanes, tiles
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.compiling import FLOATS, INDICES, any_matrix, compile_kernel, once
from oddsmith.linalg.lanes import LANES
from oddsmith.linalg.tiles import TILE_ROWS

_NONE = np.empty(0)


def fused_derivatives(
    batch: Dataset, family: Family, coefficients: Floats, request: HessianRequest | None
) -> Derivatives:
    """The same as `row_derivatives`. The other blocks enter the dense block's loop as an offset."""
    design, offset = batch.design, batch.offset
    if design.others:
        offset = design.predict_others(coefficients) + (0.0 if offset is None else offset)
    # The kernel always has an intercept, so a design without one gives it a zero.
    skipped, dense = int(not design.intercept), slice(design.dense.width)

    def padded(values: Floats) -> Floats:
        return np.concatenate([np.zeros(skipped), values[dense]])

    # Fresh memory costs more than the arithmetic does, so only what will be read is written.
    scales = None if request is None else request.scales
    wanted = design.others, request, scales is not None
    by_row = residual, second, lengths = [np.empty(design.rows * bool(each)) for each in wanted]
    loss, worst_loss, by_column = _kernel(family, design.dense.values.dtype)(
        *design.dense.kernel_arguments(),
        np.ascontiguousarray(batch.response),
        _NONE if batch.weights is None else np.ascontiguousarray(batch.weights),
        _NONE if offset is None else np.ascontiguousarray(offset),
        padded(coefficients),
        _NONE if scales is None else padded(scales),
        bool(request and request.has_moments),
        tuple(by_row),
    )
    return Derivatives(loss, worst_loss, residual, second, second, lengths, *by_column[:, skipped:])


def prepare() -> None:
    """Do the slow part of loading any kernel, for a caller that has something else to wait for."""
    cpu_target.target_context.refresh()


@once
def _kernel(family: Family, dtype: np.dtype[Any]) -> Any:
    signature = (
        any_matrix(dtype),
        INDICES,
        INDICES,
        *[FLOATS] * 6,
        types.boolean,
        types.UniTuple(types.float64[::1], 3),
    )
    sources = lanes, tiles, compiled, sys.modules[family.loss_derivatives.__module__]
    return compile_kernel(_kernel_for(family.loss_derivatives), signature, family.name, *sources)


@register_jitable(**compiled.INLINED)
def _write(tile: Floats, out: Floats, start: int, count: int) -> None:
    for index in range(count if len(out) else 0):
        out[np.uintp(start + index)] = tile[index]


def _kernel_for(terms: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(
        values: Floats,
        chosen_rows: Indices,
        columns: Indices,
        center: Floats,
        response: Floats,
        weights: Floats,
        offset: Floats,
        coefficients: Floats,
        scales: Floats,
        moments: bool,
        by_row: tuple[Floats, Floats, Floats],
    ) -> tuple[float, float, Floats]:
        """Any empty array stands for none."""
        rows, width, stride = len(response), len(coefficients), tiles.stride(TILE_ROWS)
        tile, row_offsets = tiles.aligned(width * stride), np.zeros(TILE_ROWS, np.intp)
        upcoming = np.zeros(LANES * len(columns), np.intp)
        lane_sums = tiles.aligned(3 * width * LANES)[: 3 * width * LANES].reshape(3, -1)
        predictor, lengths = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        outcome, weight, shift = np.zeros(TILE_ROWS), np.ones(TILE_ROWS), np.zeros(TILE_ROWS)
        residual, second = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        # Running figures for each position in the tile, so that the loops over it vectorise.
        losses, worst = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        gradient, squares, firsts = lane_sums[0], lane_sums[1], lane_sums[2]

        for start in range(0, rows, TILE_ROWS):
            count = min(TILE_ROWS, rows - start)
            adjacent = tiles.locate(
                values, chosen_rows, columns, start, rows, row_offsets, upcoming
            )
            for index in range(count):
                row = np.uintp(start + index)
                outcome[index] = response[row]
                weight[index] = weights[row] if len(weights) else 1.0
                shift[index] = offset[row] if len(offset) else 0.0
            for index in range(count, TILE_ROWS):
                outcome[index], weight[index], shift[index] = outcome[0], 0.0, 0.0
            tiles.load_tile(
                values, row_offsets, columns, adjacent, center, upcoming, tile, 0, stride
            )
            tiles.combine(tile, coefficients, False, upcoming, predictor)
            for index in range(TILE_ROWS):
                loss, slope, curve = terms(predictor[index] + shift[index], outcome[index])
                losses[index] += weight[index] * loss
                worst[index] = max(worst[index], loss if weight[index] else 0.0)
                residual[index] = weight[index] * slope
                second[index] = weight[index] * curve
            tiles.add_totals(tile, residual, False, upcoming, gradient)
            if len(scales):
                tiles.combine(tile, scales, True, upcoming, lengths)
            if moments:
                tiles.add_totals(tile, second, True, upcoming, squares)
                tiles.add_totals(tile, second, False, upcoming, firsts)
            _write(residual, by_row[0], start, count)
            _write(second, by_row[1], start, count)
            _write(lengths, by_row[2], start, count)

        by_column = np.zeros((3, width))
        for kind in range(3):
            for index in range(width * LANES):
                by_column[kind, index // LANES] += lane_sums[kind, index]
        total_loss = worst_loss = 0.0
        for index in range(TILE_ROWS):
            total_loss += losses[index]
            worst_loss = max(worst_loss, worst[index])
        return total_loss, worst_loss, by_column

    return kernel
