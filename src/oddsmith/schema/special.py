"""Finding the codes, such as -999, that stand for "not known" among a column's amounts."""

import numpy as np

from oddsmith.design.arrays import Floats

# A 9 is too often an amount.
_NINES = frozenset(sign * (10.0**digits - 1) for digits in range(1, 16) for sign in (-1, 1)) - {9}


def special_codes(values: Floats) -> tuple[float, ...]:
    """Repeated all-nines values that lie far outside the others.

    That is further from them than they are wide, and than they are from zero, as a year 99 is not;
    or below zero where none of them is.
    """
    rest, ends = values, list[float]()
    while len(rest):
        low, high = float(np.fmin.reduce(rest)), float(np.fmax.reduce(rest))
        found = [end for end in {low, high} & _NINES if np.count_nonzero(rest == end) > 1]
        if not found:
            break
        rest, ends = rest[~np.isin(rest, found)], ends + found
    if not (len(rest) and low < high):
        return ()
    reach = max(high - low, abs(low), abs(high))
    far = (code for code in ends if max(code - high, low - code) > reach or code < 0 <= low)
    return tuple(sorted(far))
