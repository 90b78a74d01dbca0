"""The pass over a dense batch as one compiled loop, which reads each row from memory once.

Importing this module imports Numba, so only large fits do.
"""

import hashlib
import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from oddsmith.design import lanes, tiles
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.dense import DenseDesign
from oddsmith.design.lanes import LANES
from oddsmith.design.tiles import GRAM_ROWS, TILE_ROWS
from oddsmith.engine import elementary, families
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import Family
from oddsmith.engine.sums import Curvature, Sums

_NONE, _ALL_ROWS = np.empty(0), np.empty(0, dtype=np.intp)
_compiling = threading.Lock()

for _family in families.FAMILIES.values():
    register_jitable(**elementary.INLINED)(_family.terms)


def fused_sums(
    batch: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> Sums:
    """The same sums as `batch_sums`."""
    design = batch.design
    assert isinstance(design, DenseDesign)
    with _compiling:
        kernel = _compile(family, design.values.dtype)
    scales = None if curvature is None else curvature.scales
    loss, gradient, gram, worst_loss, longest_row = kernel(
        design.values,
        _ALL_ROWS if design.chosen_rows is None else np.ascontiguousarray(design.chosen_rows),
        design.columns * design.values.strides[1],
        np.ascontiguousarray(design.center),
        np.ascontiguousarray(batch.response),
        _NONE if batch.weights is None else np.ascontiguousarray(batch.weights),
        _NONE if batch.offset is None else np.ascontiguousarray(batch.offset),
        np.ascontiguousarray(coefficients),
        np.zeros(design.width) if scales is None else scales,
        0.0 if curvature is None else curvature.rate,
    )
    return Sums(
        loss,
        gradient,
        None if curvature is None else gram[: design.width, : design.width],
        worst_loss,
        np.inf if scales is None else longest_row,
    )


@cache
def _compile(family: Family, dtype: np.dtype[Any]) -> Callable[..., Any]:
    kernel = _kernel_for(family.terms)
    # Numba's disk cache notices changes to this file only. Naming the kernel after the other
    # sources that it is built from keeps an upgrade from running old machine code.
    sources = "".join(map(inspect.getsource, (lanes, tiles, elementary, families)))
    digest = hashlib.sha256(sources.encode()).hexdigest()[:12]
    kernel.__qualname__ = f"{family.name}_{dtype.name}_{digest}"

    matrix = types.Array(numba.from_dtype(dtype), 2, "A", readonly=True, aligned=False)
    floats = types.Array(types.float64, 1, "C", readonly=True)
    indices = types.Array(types.intp, 1, "C", readonly=True)
    signature = (matrix, indices, indices, *[floats] * 6, types.float64)
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    try:
        return numba.njit(signature, cache=True, **options)(kernel)
    except (RuntimeError, OSError):  # Nowhere is writable: compile for this process alone.
        return numba.njit(signature, **options)(kernel)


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
        rate: float,
    ) -> tuple[float, Floats, Floats, float, float]:
        """Empty `chosen_rows`, `weights` and `offset` stand for none; a `rate` of 0 for no Gram."""
        rows, width = len(response), len(coefficients)
        tile, gram_tile = tiles.new_tile(width, TILE_ROWS), tiles.new_tile(width, GRAM_ROWS)
        lane_sums, gram = np.zeros(width * LANES), tiles.new_gram(width if rate else 0)
        row_offsets = np.zeros(TILE_ROWS, np.intp)
        lines, upcoming = tiles.tile_lines(values, columns), tiles.tile_lines(values, columns)
        predictor, lengths = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        outcome, weight, shift = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        residual, second, chance = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        # Running figures for each position in the tile, so that the loops over it vectorise.
        losses, worst, longest = np.zeros(TILE_ROWS), np.zeros(TILE_ROWS), np.zeros(TILE_ROWS)
        # Rows wait here until they fill a tile of the Gram matrix.
        queue = np.zeros(GRAM_ROWS + TILE_ROWS, np.intp)
        queue_weights = np.zeros(GRAM_ROWS + TILE_ROWS)
        queued, credit = 0, 0.5

        for start in range(0, rows, TILE_ROWS):
            count = min(TILE_ROWS, rows - start)
            for index in range(count):
                row = np.uintp(start + index)
                position = chosen_rows[row] if len(chosen_rows) else start + index
                row_offsets[index] = position * values.strides[0]
                outcome[index] = response[row]
                weight[index] = weights[row] if len(weights) else 1.0
                shift[index] = offset[row] if len(offset) else 0.0
            # Past the end, the tile's first row stands in with a weight of zero.
            for index in range(count, TILE_ROWS):
                row_offsets[index], outcome[index] = row_offsets[0], outcome[0]
                weight[index], shift[index] = 0.0, shift[0]
            next_tile = np.intp(values.ctypes.data) + row_offsets[-1] + values.strides[0]
            for line in range(len(lines)):
                upcoming[line] = next_tile + lines[line]
            tiles.load_tile(values, row_offsets, columns, center, upcoming, tile)
            tiles.combine(tile, coefficients, False, upcoming, predictor)
            for index in range(TILE_ROWS):
                loss, slope, curve = terms(predictor[index] + shift[index], outcome[index])
                losses[index] += weight[index] * loss
                worst[index] = max(worst[index], loss)
                residual[index] = weight[index] * slope
                second[index] = weight[index] * curve
            tiles.add_gradient(tile, residual, upcoming, lane_sums)
            if not rate:
                continue

            tiles.combine(tile, scales, True, upcoming, lengths)
            for index in range(TILE_ROWS):
                longest[index] = max(longest[index], lengths[index])
                share = rate * second[index] * lengths[index]
                chance[index] = share if share < 1.0 else 1.0
                second[index] /= chance[index]
            # Systematic sampling: a row is taken whenever the chances add up to another whole.
            taken = int(credit)
            for index in range(TILE_ROWS):
                queue[queued], queue_weights[queued] = row_offsets[index], second[index]
                credit += chance[index]
                queued += int(credit) - taken
                taken = int(credit)
            credit -= taken

            while queued >= GRAM_ROWS or (queued > 0 and start + TILE_ROWS >= rows):
                for index in range(queued, GRAM_ROWS):
                    queue[index], queue_weights[index] = queue[0], 0.0
                tiles.add_gram(values, queue, columns, center, queue_weights, gram_tile, gram)
                queued = max(queued - GRAM_ROWS, 0)
                for index in range(queued):
                    queue[index] = queue[GRAM_ROWS + index]
                    queue_weights[index] = queue_weights[GRAM_ROWS + index]

        gradient = np.zeros(width)
        for index in range(len(lane_sums)):
            gradient[index // LANES] += lane_sums[index]
        for i in range(len(gram)):
            for j in range(i):
                gram[j, i] = gram[i, j]
        total_loss = worst_loss = longest_row = 0.0
        for index in range(TILE_ROWS):
            total_loss += losses[index]
            worst_loss = max(worst_loss, worst[index])
            longest_row = max(longest_row, longest[index])
        return total_loss, gradient, gram, worst_loss, longest_row

    return kernel
