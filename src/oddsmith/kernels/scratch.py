"""Working memory for a kernel. These run as Python, and `memory.py` has their compiled forms."""

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices


def zeros(size: int) -> Floats:
    """Zeros that start on a cache line. They must be released."""
    return np.zeros(size)


def zero_indices(size: int) -> Indices:
    return np.zeros(size, np.intp)


def release(*arrays: Floats | Indices) -> None:
    """Give back arrays that `zeros` or `zero_indices` made."""
