"""The compiled Gram matrix of a dense block that is too narrow for BLAS to be at its best."""

from typing import Any

import numpy as np

from oddsmith.linalg import lanes, tiles
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.compiling import FLOATS, INDICES, any_matrix, compile_kernel, once
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.lanes import LANES, add_products, load, multiply, store
from oddsmith.linalg.tiles import TILE_ROWS

# Longer than a tile of the fused pass, as each sum over it ends in a slow sum across lanes.
_ROWS = 256
_TALL, _WIDE = lanes.PRODUCT_SHAPE


def compiled_gram(block: Dense, weights: Floats) -> Floats:
    gram = _kernel(block.values.dtype)(*block.kernel_arguments(), np.ascontiguousarray(weights))
    kept = slice(1 - block.intercept, block.width + 1 - block.intercept)
    return gram[kept, kept]


@once
def _kernel(dtype: np.dtype[Any]) -> Any:
    signature = (any_matrix(dtype), INDICES, INDICES, FLOATS, FLOATS)
    return compile_kernel(_gram, signature, "gram", lanes, tiles)


def _gram(
    values: Floats, chosen_rows: Indices, columns: Indices, center: Floats, weights: Floats
) -> Floats:
    """Always with an intercept, and padded so that the blocks of products may overrun."""
    rows, width, stride = len(weights), len(columns) + 1, tiles.stride(_ROWS)
    padded = width + max(_TALL, _WIDE)
    tile, gram = tiles.aligned(padded * stride), np.zeros((padded, padded))
    offsets, upcoming = np.zeros(TILE_ROWS, np.intp), np.zeros(LANES * len(columns), np.intp)
    for start in range(0, rows, _ROWS):
        count = min(_ROWS, rows - start)
        for index in range(count):
            tile[np.uintp(index)] = np.sqrt(weights[np.uintp(start + index)])
        tile[count:_ROWS] = 0.0
        for row in range(0, count, TILE_ROWS):
            adjacent = tiles.locate(
                values, chosen_rows, columns, start + row, rows, offsets, upcoming
            )
            corner = stride + row
            tiles.load_tile(
                values, offsets, columns, adjacent, center, upcoming, tile, corner, stride
            )
            for column in range(1, width):
                for line in range(4):
                    tiles.request(upcoming, 4 * (len(columns) + column - 1) + line)
                for first in range(row, row + TILE_ROWS, LANES):
                    at = column * stride + first
                    store(tile, at, multiply(load(tile, at), load(tile, first)))
        for i in range(0, width, _TALL):
            for j in range(0, min(i + _TALL, width), _WIDE):
                add_products(
                    tile, i * stride, j * stride, stride, count, gram, i * padded + j, padded
                )
    for i in range(width):
        for j in range(i):
            gram[j, i] = gram[i, j]
    return gram
