"""A matrix product with about six more digits than float64, for sums that nearly cancel."""

import numpy as np

from oddsmith.linalg.arrays import Floats


def precise_product(left: Floats, right: Floats) -> Floats:
    """`left @ right`, by the splitting of Ozaki and others, so that BLAS does all the work.

    Each factor is cut into its leading bits and the rest. The leading parts are so short that
    their product has no rounding error, and the other products are too small for theirs to matter.
    """
    # Moving powers of two across makes the size of an entry of `left` the size of its term.
    sizes = _power_of_two(np.abs(right).max(axis=1))
    left, right = left * sizes, right / sizes[:, None]
    bits = (52 - len(right).bit_length()) // 2
    left_high, right_high = _leading(left, bits, axis=1), _leading(right, bits, axis=0)
    return left_high @ right_high + (left_high @ (right - right_high) + (left - left_high) @ right)


def _power_of_two(values: Floats) -> Floats:
    return np.ldexp(1.0, np.frexp(values)[1])


def _leading(matrix: Floats, bits: int, axis: int) -> Floats:
    unit = _power_of_two(np.abs(matrix).max(axis=axis, keepdims=True)) * 2.0**-bits
    return np.rint(matrix / unit) * unit
