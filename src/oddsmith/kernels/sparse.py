"""The products of the blocks in `linalg/sparse.py`.

Each takes the `columns` of all the entries, the `bounds` of each row among them, and their
`values`. An empty array of bools says that all are 1. Several outputs share the reading of an
entry, eight at a time.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from oddsmith.kernels.declaring import FLOATS, MATRIX, Array, inlined, kernel
from oddsmith.kernels.elementary import INLINED
from oddsmith.kernels.lanes import LANES, broadcast, load, multiply_add, store
from oddsmith.kernels.memory import on_stack
from oddsmith.kernels.scratch import release, zeros
from oddsmith.linalg.arrays import Floats, Indices

_SQUARE = 32

_CODES = [(Array(codes), Array("int64"), Array("bool")) for codes in ("uint16", "uint32")]
_CSR = [
    (Array(index), Array(index), Array(entry))
    for index in ("int32", "int64")
    for entry in ("float64", "float32")
]


def _of_any_block(*others: Any) -> Any:
    return kernel(*((*listing, *others) for listing in _CODES + _CSR))


def _value(values: Any, entry: Any) -> float:
    raise NotImplementedError


@overload(_value, jit_options=INLINED, strict=False)
def _compiled_value(values: Any, entry: Any) -> Any:
    if values.dtype == types.boolean:
        return lambda values, entry: 1.0
    return lambda values, entry: np.float64(values[entry])


@inlined
def _entries(bounds: Indices, row: int) -> range:
    """Unsigned, which spares every lookup the test for a negative index."""
    return range(np.uintp(bounds[row]), np.uintp(bounds[row + 1]))


@_of_any_block(MATRIX, MATRIX)
def predict(columns: Indices, bounds: Indices, values: Any, given: Floats, out: Floats) -> None:
    if len(given) == 1:
        for row in range(out.shape[1]):
            # Two sums, so that each addition need not wait for the one before.
            start, end, one = np.uintp(bounds[row]), np.uintp(bounds[row + 1]), np.uintp(1)
            even = odd = 0.0
            while start + one < end:
                even += _value(values, start) * given[0, np.uintp(columns[start])]
                odd += _value(values, start + one) * given[0, np.uintp(columns[start + one])]
                start += one + one
            if start < end:
                even += _value(values, start) * given[0, np.uintp(columns[start])]
            out[0, row] = even + odd
        return
    table, last = zeros(LANES * given.shape[1]), on_stack(LANES)
    for first in range(0, len(given), LANES):
        outputs = min(LANES, len(given) - first)
        for column in range(given.shape[1]):
            for lane in range(outputs):
                table[LANES * column + lane] = given[first + lane, column]
        for row in range(out.shape[1]):
            totals = broadcast(0.0)
            for entry in _entries(bounds, row):
                effects = load(table, LANES * np.intp(columns[entry]))
                totals = multiply_add(broadcast(_value(values, entry)), effects, totals)
            store(last, 0, totals)
            for lane in range(outputs):
                out[first + lane, row] = last[lane]
    release(table)


@_of_any_block(MATRIX, MATRIX)
def totals(columns: Indices, bounds: Indices, values: Any, given: Floats, out: Floats) -> None:
    if len(given) == 1:
        for column in range(out.shape[1]):
            out[0, column] = 0.0
        for row in range(given.shape[1]):
            factor = given[0, row]
            for entry in _entries(bounds, row):
                out[0, np.uintp(columns[entry])] += _value(values, entry) * factor
        return
    own = on_stack(LANES)
    for first in range(0, len(given), LANES):
        outputs, table = min(LANES, len(given) - first), zeros(LANES * out.shape[1])
        for row in range(given.shape[1]):
            for lane in range(outputs):
                own[lane] = given[first + lane, row]
            factors = load(own, 0)
            for entry in _entries(bounds, row):
                at, value = LANES * np.intp(columns[entry]), broadcast(_value(values, entry))
                store(table, at, multiply_add(value, factors, load(table, at)))
        for column in range(out.shape[1]):
            for lane in range(outputs):
                out[first + lane, column] = table[LANES * column + lane]
        release(table)


@kernel(*((*listing, FLOATS, MATRIX) for listing in _CSR))
def moments(columns: Indices, bounds: Indices, values: Any, weights: Floats, out: Floats) -> None:
    """Add to each row of `out` its column's weighted sum of squares, and its weighted sum."""
    for row in range(len(weights)):
        weight = weights[row]
        for entry in _entries(bounds, row):
            column, value = np.uintp(columns[entry]), _value(values, entry)
            out[column, 0] += weight * value * value
            out[column, 1] += weight * value


@_of_any_block(FLOATS, int, MATRIX)
def gram(
    columns: Indices, bounds: Indices, values: Any, weights: Floats, strips: int, out: Floats
) -> None:
    """With one of the `strips` for each category, the rows of `out` in use stay in the cache."""
    for strip in range(strips):
        for row in range(len(weights)):
            start = np.uintp(bounds[row])
            for entry in range(
                start + np.uintp(strip), np.uintp(bounds[row + 1]), np.uintp(strips)
            ):
                line, factor = np.uintp(columns[entry]), weights[row] * _value(values, entry)
                for earlier in range(start, entry + np.uintp(1)):
                    out[line, np.uintp(columns[earlier])] += factor * _value(values, earlier)
    for top in range(0, len(out), _SQUARE):
        for left in range(0, top + 1, _SQUARE):
            for i in range(top, min(top + _SQUARE, len(out))):
                for j in range(left, min(left + _SQUARE, i)):
                    out[j, i] = out[i, j] = out[i, j] + out[j, i]


@kernel(*((*listing, listing[0], *listing) for listing in _CSR))
def select(
    columns: Indices,
    bounds: Indices,
    values: Floats,
    places: Indices,
    kept_columns: Indices,
    kept_bounds: Indices,
    kept_values: Floats,
) -> None:
    """A column's place is -1 if it is to go. What is kept needs room for all and one more."""
    count = kept_bounds[0] = np.uintp(0)
    for row in range(len(bounds) - 1):
        for entry in _entries(bounds, row):
            # An entry is written even if it is to go, as a branch here would be mispredicted.
            place = places[np.uintp(columns[entry])]
            kept_values[count], kept_columns[count] = values[entry], place
            count += np.uintp(place >= 0)
        kept_bounds[row + 1] = count
