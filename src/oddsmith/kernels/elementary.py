"""The compiled forms of the functions in `glm/elementary.py`, and of the losses that use them.

The C library's versions take one value at a time. These are plain arithmetic, which LLVM
vectorises, and agree with them to a few units in the last place.
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from oddsmith.glm.elementary import (
    LARGEST_EXPONENT,
    exp,
    exp_of_negative,
    log,
    log_one_plus,
    sign_of,
)
from oddsmith.glm.families import COMPILED_LOSSES

OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}
"""For all compiled code. The last leaves out Numba's runtime, which a fit does not load."""
INLINED = OPTIONS | {"forceinline": True}

# The first part of log(2) has trailing zero bits, so its product with any exponent is exact.
_LOG_TWO_HIGH, _LOG_TWO_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number and leaves that number in the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_UNDERFLOW = 708.0

# Taylor coefficients, with enough terms for float64 on the reduced ranges below.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(16))
_ATANH_SERIES = tuple(2 / power for power in range(1, 33, 2))


@register_jitable(**INLINED)
def _series(c: tuple[float, ...], x: float) -> float:
    """Sixteen terms by Estrin's scheme, whose steps need not wait for each other as Horner's do."""
    x2 = x * x
    x4 = x2 * x2
    first = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    second = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    third = (c[8] + c[9] * x) + (c[10] + c[11] * x) * x2
    fourth = (c[12] + c[13] * x) + (c[14] + c[15] * x) * x2
    return (first + second * x4) + (third + fourth * x4) * (x4 * x4)


@overload(exp_of_negative, jit_options=INLINED, strict=False)
def _exp_of_negative(value: Any) -> Any:
    def compiled(value: float) -> float:
        # exp(-value) = 2**power * exp(rest), where |rest| <= log(2) / 2.
        rounded = _ROUNDER - value * (1 / math.log(2))
        power = rounded - _ROUNDER
        rest = (-value - power * _LOG_TWO_HIGH) - power * _LOG_TWO_LOW
        bits = (np.float64(rounded).view(np.int64) + 1023) << 52
        result = _series(_EXP_SERIES, rest) * np.int64(bits).view(np.float64)
        return 0.0 if value > _UNDERFLOW else result

    return compiled


@overload(sign_of, jit_options=INLINED, strict=False)
def _sign_of(value: Any) -> Any:
    return lambda value: np.copysign(1.0, value)


@overload(log_one_plus, jit_options=INLINED, strict=False)
def _log_one_plus(value: Any) -> Any:
    def compiled(value: float) -> float:
        # log(1 + value) = 2 atanh(ratio), where ratio <= 1/3.
        ratio = value / (2.0 + value)
        return ratio * _series(_ATANH_SERIES, ratio * ratio)

    return compiled


@overload(exp, jit_options=INLINED, strict=False)
def _exp(value: Any) -> Any:
    # The compiled `exp_of_negative` takes either sign.
    return lambda value: exp_of_negative(-min(value, LARGEST_EXPONENT))


@overload(log, jit_options=INLINED, strict=False)
def _log(value: Any) -> Any:
    def compiled(value: float) -> float:
        # value = 2**power * (1 + rest), where 0 <= rest < 1.
        bits = np.float64(max(value, 1e-300)).view(np.int64)
        power = (bits >> 52) - 1023
        rest = np.int64(bits - (power << 52)).view(np.float64) - 1.0
        return power * _LOG_TWO_HIGH + (power * _LOG_TWO_LOW + log_one_plus(rest))

    return compiled


for _loss in COMPILED_LOSSES:
    register_jitable(**INLINED)(_loss)
