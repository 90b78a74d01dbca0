"""The compiled products of the blocks in `sparse.py`. Importing this imports Numba.

Each takes the `columns` of all the entries, the `bounds` of each row among them, and their
`values`, which are `None` if all are 1. Several outputs share the reading of an entry, eight at a
time.
"""

from typing import Any

import numpy as np

from oddsmith.linalg import lanes, tiles
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.compiling import run_kernel
from oddsmith.linalg.lanes import LANES, broadcast, gather, load, multiply_add, store

_SQUARE = 32


def run(name: str, *arguments: Any) -> Any:
    return run_kernel(globals()[name], arguments, lanes, tiles)


@tiles.inlined
def _value(values: Floats | None, entry: Any) -> Any:
    if values is None:
        return 1.0
    return np.float64(values[entry])


@tiles.inlined
def _entries(bounds: Indices, row: int) -> range:
    """Unsigned, which spares every lookup the test for a negative index."""
    return range(np.uintp(bounds[row]), np.uintp(bounds[row + 1]))


@tiles.inlined
def _group(given: Floats, first: int) -> Any:
    """The offsets in bytes of eight outputs. If fewer are left, the last is repeated."""
    offsets = np.minimum(np.arange(first, first + LANES), len(given) - 1) * given.strides[0]
    return tiles.eight(offsets, 0)


def predict(columns: Indices, bounds: Indices, values: Any, given: Floats, out: Floats) -> None:
    if len(given) == 1:
        for row in range(out.shape[1]):
            total = 0.0
            for entry in _entries(bounds, row):
                total += _value(values, entry) * given[0, np.uintp(columns[entry])]
            out[0, row] = total
        return
    table, last = tiles.aligned(LANES * given.shape[1]), np.empty(LANES)
    for first in range(0, len(given), LANES):
        outputs = _group(given, first)
        for column in range(given.shape[1]):
            store(table, LANES * column, gather(given, outputs, column * given.strides[1]))
        for row in range(out.shape[1]):
            totals = broadcast(0.0)
            for entry in _entries(bounds, row):
                effects = load(table, LANES * np.intp(columns[entry]))
                totals = multiply_add(broadcast(_value(values, entry)), effects, totals)
            store(last, 0, totals)
            for lane in range(min(LANES, len(given) - first)):
                out[first + lane, row] = last[lane]


def totals(columns: Indices, bounds: Indices, values: Any, given: Floats, out: Floats) -> None:
    if len(given) == 1:
        out[0] = 0.0
        for row in range(given.shape[1]):
            factor = given[0, row]
            for entry in _entries(bounds, row):
                out[0, np.uintp(columns[entry])] += _value(values, entry) * factor
        return
    for first in range(0, len(given), LANES):
        outputs, table = _group(given, first), tiles.aligned(LANES * out.shape[1])
        for row in range(given.shape[1]):
            factors = gather(given, outputs, row * given.strides[1])
            for entry in _entries(bounds, row):
                at, value = LANES * np.intp(columns[entry]), broadcast(_value(values, entry))
                store(table, at, multiply_add(value, factors, load(table, at)))
        for column in range(out.shape[1]):
            for lane in range(min(LANES, len(given) - first)):
                out[first + lane, column] = table[LANES * column + lane]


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


def select(
    columns: Indices, bounds: Indices, values: Floats, places: Indices
) -> tuple[Floats, Indices, Indices]:
    """The values, columns and bounds that are left. A column's place is -1 if it is to go."""
    kept_values = np.empty(len(values) + 1, values.dtype)
    kept_columns, kept_bounds = np.empty(len(values) + 1, columns.dtype), np.zeros_like(bounds)
    count = np.uintp(0)
    for row in range(len(bounds) - 1):
        for entry in _entries(bounds, row):
            # An entry is written even if it is to go, as a branch here would be mispredicted.
            place = places[np.uintp(columns[entry])]
            kept_values[count], kept_columns[count] = values[entry], place
            count += np.uintp(place >= 0)
        kept_bounds[row + 1] = count
    return kept_values[:count], kept_columns[:count], kept_bounds
