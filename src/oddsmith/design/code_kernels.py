"""The products of a block of category codes.

With indicator columns, a prediction is a sum of table entries, and the Gram matrix of two
categories is their weighted cross-table. That of a category with itself is diagonal.
"""

from typing import Any

import numpy as np
from numba import types

from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.compiling import any_matrix, compile_kernel, once

_SQUARE = 32


def _predict(codes: Indices, effects: Floats, out: Floats) -> None:
    for output in range(len(out)):
        table, total = effects[output], out[output]
        for category in range(codes.shape[1]):
            for row in range(len(codes)):
                total[row] += table[codes[row, category]]


def _totals(codes: Indices, values: Floats, out: Floats) -> None:
    for output in range(len(out)):
        value, total = values[output], out[output]
        # Row by row, so that additions to a common level need not wait for each other.
        for row in range(len(codes)):
            added = value[row]
            for category in range(codes.shape[1]):
                total[codes[row, category]] += added


def _gram(codes: Indices, weights: Floats, out: Floats) -> None:
    weight = weights[0]
    # One category at a time against all before it, so that its tables stay in the cache.
    for category in range(codes.shape[1]):
        for row in range(len(codes)):
            line, added = out[codes[row, category]], weight[row]
            for earlier in range(category + 1):
                line[codes[row, earlier]] += added
    for top in range(0, len(out), _SQUARE):
        for left in range(0, top + 1, _SQUARE):
            for i in range(top, min(top + _SQUARE, len(out))):
                for j in range(left, min(left + _SQUARE, i)):
                    out[j, i] = out[i, j]


@once
def kernel(name: str, dtype: np.dtype[Any]) -> Any:
    function = {"predict": _predict, "totals": _totals, "gram": _gram}[name]
    given = types.Array(types.float64, 2, "C", readonly=True)
    return compile_kernel(function, (any_matrix(dtype), given, types.float64[:, ::1]), name)
