"""Working memory for a kernel. These run as Python, and `memory.py` has their compiled forms."""

from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices


def zeros(size: int) -> Floats:
    """Zeros that start on a cache line. They must be released."""
    return np.zeros(size)


def zero_indices(size: int) -> Indices:
    return np.zeros(size, np.intp)


def release(*arrays: Floats | Indices) -> None:
    """Give back arrays that `zeros` or `zero_indices` made."""


def add_times(total: Floats, factor: Any, values: Floats) -> None:
    """Add `factor * values` in place. As Python, this is one call rather than a loop."""
    total += factor * values
