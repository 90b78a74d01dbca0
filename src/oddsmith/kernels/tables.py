"""Linear interpolation in tables, for `linalg/tabulated.py`."""

import numpy as np

from oddsmith.kernels.declaring import FLOATS, MATRIX, kernel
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
    for start in range(0, len(places), _TILE):
        for column in range(len(table)):
            for row in range(np.uintp(start), np.uintp(min(start + _TILE, len(places)))):
                place = places[row]
                cell = np.uintp(np.int32(place if place < last else last))  # NaN takes the last.
                below = table[column, cell]
                rise = table[column, cell + np.uintp(1)] - below
                out[column, row] = below + (place - np.int32(cell)) * rise
