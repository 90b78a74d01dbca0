"""The probit link: the risk is the normal distribution function of the predictor."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import erfcx, ndtri

from oddsmith.glm.elementary import Apply, apply_to_arrays
from oddsmith.glm.links.base import Loss, RiskLink
from oddsmith.linalg.arrays import namespace

# Further from zero than this, the smaller of the two probabilities is under 1e-295.
_FAR = 36.8
# Of the polynomial for the normal tail, which is then right to 13 digits.
_DEGREE = 22


class Probit(RiskLink):
    name, scale, ratio = "probit", "probit", None
    equation = "Phi({}), where Phi is the standard normal distribution function"

    def predictor(self, mean: Any) -> Any:
        return ndtri(mean)

    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        xp, size = namespace(predictor), abs(predictor)
        if xp is np:
            scaled_tail = erfcx(size / math.sqrt(2)) / 2
        else:
            scaled_tail = xp.exp(_log_scaled_tail(size, apply_to_arrays))
        # The less likely outcome has the probability `scaled_tail * bell`.
        bell = xp.exp(-size * size / 2)
        tail = scaled_tail * bell
        unlikelier = size * size / 2 - xp.log(scaled_tail), 1 / scaled_tail
        likelier = -xp.log1p(-tail), bell / (1 - tail)

        def loss(sign: float) -> Loss:
            is_likelier = sign * predictor > 0
            value = xp.where(is_likelier, likelier[0], unlikelier[0])
            mills = xp.where(is_likelier, likelier[1], unlikelier[1]) / math.sqrt(2 * math.pi)
            # The curvature is between 0 and 1, but cancels far on the wrong side.
            return Loss(value, -sign * mills, xp.clip(mills * (mills + sign * predictor), 0.0, 1.0))

        return loss(1.0), loss(-1.0)

    def export(self, predictor: Any, apply: Apply) -> Any:
        size = apply("min", apply("abs", predictor), _FAR)
        half_square = apply("*", 0.5, apply("*", size, size))
        log_tail = apply("-", _log_scaled_tail(size, apply), half_square)
        log_odds = apply("-", apply("log", apply("-", 1.0, apply("exp", log_tail))), log_tail)
        return apply("*", apply("-", apply("*", 2.0, apply(">=", predictor, 0.0)), 1.0), log_odds)


def _log_scaled_tail(size: Any, apply: Apply) -> Any:
    """`log(Phi(-size)) + size**2 / 2` in plain arithmetic, as few databases or devices have erf."""
    share = apply("/", 3.0, apply("+", 3.0, size))
    position = apply("-", apply("*", 2.0, share), 1.0)
    value, *lower = _tail_polynomial()
    for coefficient in lower:
        value = apply("+", apply("*", value, position), coefficient)
    return apply("+", value, apply("log", share))


@cache
def _tail_polynomial() -> list[float]:
    """Its coefficients from the highest power down, by interpolation at Chebyshev's points."""
    from numpy.polynomial import chebyshev

    def exact(position: Any) -> Any:
        share = (position + 1) / 2
        return np.log(erfcx((3 / share - 3) / math.sqrt(2)) / 2 / share)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, _DEGREE))[::-1].tolist()
