"""Linear interpolation in tables, for `linalg/tabulated.py`."""

import numpy as np

from oddsmith.kernels.declaring import FLOATS, MATRIX, kernel
from oddsmith.kernels.scratch import release, zero_indices, zeros
from oddsmith.linalg.arrays import Floats

# So many rows' places stay in the cache while every column is written.
_TILE = 1024


@kernel((FLOATS, FLOATS, FLOATS))
def locate(values: Floats, knots: Floats, out: Floats) -> None:
    """A value's place is the sum of the share that it has passed of each range between knots."""
    for start in range(0, len(values), _TILE):
        rows = range(np.uintp(start), np.uintp(min(start + _TILE, len(values))))
        for row in rows:
            out[row] = 0.0 if values[row] == values[row] else np.nan
        for cell in range(len(knots) - 1):
            low, high = knots[cell], knots[cell + 1]
            per_unit = 1 / (high - low)
            for row in rows:
                share = (values[row] - low) * per_unit
                out[row] += 1.0 if values[row] >= high else share if share > 0 else 0.0


@kernel((FLOATS, MATRIX, MATRIX))
def interpolate(places: Floats, table: Floats, out: Floats) -> None:
    """Each row of `out` from the same row of the table."""
    last = table.shape[1] - 2.0
    cells, shares, rises = zero_indices(_TILE), zeros(_TILE), zeros(table.shape[1])
    for start in range(0, len(places), _TILE):
        first, count = np.uintp(start), np.uintp(min(_TILE, len(places) - start))
        for row in range(count):
            place = places[first + row]
            cells[row] = np.int32(place if place < last else last)  # NaN takes the last.
            shares[row] = place - cells[row]
        for column in range(len(table)):
            for knot in range(table.shape[1] - 1):
                rises[knot] = table[column, knot + 1] - table[column, knot]
            for row in range(count):
                cell = np.uintp(cells[row])
                out[column, first + row] = table[column, cell] + shares[row] * rises[cell]
    release(cells, shares, rises)
