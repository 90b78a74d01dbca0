"""The elementary functions that a family's loss is written in.

Each works on the arrays of any library. `kernels/elementary.py` has their compiled forms.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from oddsmith.linalg.arrays import namespace

Apply: TypeAlias = Callable[..., Any]
"""`apply(operator, *operands)`: one step of arithmetic, in an export's language or on arrays."""

LARGEST_EXPONENT = 700.0
_ARRAY_FUNCTIONS = {
    **{"+": "add", "-": "subtract", "*": "multiply", "/": "divide"},
    **{"min": "minimum", "max": "maximum"},
}


def exp(value: Any) -> Any:
    """It stops growing at `LARGEST_EXPONENT`, so that a wild trial step gives a number."""
    xp = namespace(value)
    return xp.exp(
        np.minimum(value, LARGEST_EXPONENT) if xp is np else xp.clip(value, max=LARGEST_EXPONENT)
    )


def log(value: Any) -> Any:
    """`log(value)` for `value > 0`, and a finite number for 0."""
    xp = namespace(value)
    return xp.log(np.maximum(value, 1e-300) if xp is np else xp.clip(value, min=1e-300))


def exp_of_negative(value: Any) -> Any:
    """`exp(-value)` for `value >= 0`."""
    return namespace(value).exp(-value)


def log_one_plus(value: Any) -> Any:
    """`log(1 + value)` for `0 <= value <= 1`."""
    return namespace(value).log1p(value)


def sign_of(value: Any) -> Any:
    """1 or -1, even for a zero."""
    xp = namespace(value)
    return xp.copysign(1.0 if xp is np else xp.ones_like(value), value)


def apply_to_arrays(operator: str, *operands: Any) -> Any:
    """The `Apply` of arrays, by which what is written for an export also runs here."""
    like = next(each for each in operands if not isinstance(each, float))
    xp = namespace(like)
    arrays = (xp.full_like(like, each) if isinstance(each, float) else each for each in operands)
    return getattr(xp, _ARRAY_FUNCTIONS.get(operator, operator))(*arrays)
