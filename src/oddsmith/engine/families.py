"""Loss, gradient and curvature of one row, from its linear predictor alone.

Each `terms` function is written once, without branches. NumPy runs it on arrays, and Numba
compiles the same lines into the fused kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats


def exp_of_negative(value: Any) -> Any:
    """`exp(-value)` for `value >= 0`."""
    return np.exp(-value)


def log_one_plus(value: Any) -> Any:
    """`log(1 + value)` for `0 <= value <= 1`."""
    return np.log1p(value)


def logistic_terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
    # Working from the less likely class keeps every term accurate however extreme the log odds.
    sign, size = np.copysign(1.0, predictor), np.abs(predictor)
    odds = exp_of_negative(size)
    likelier = 1.0 / (1.0 + odds)
    unlikelier = odds * likelier
    surprise = 0.5 + sign * (0.5 - response)
    loss = log_one_plus(odds) + surprise * size
    return loss, sign * (surprise - unlikelier), likelier * unlikelier


def linear_terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
    residual = predictor - response
    return 0.5 * residual * residual, residual, 0.0 * residual + 1.0


@dataclass(frozen=True)
class Family:
    name: str
    terms: Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]
    """From predictor and response to the loss and its first two derivatives."""
    link: Callable[[float], float]
    """From a mean response to the predictor that fits it best."""
    quadratic: bool
    """Whether the curvature is constant, so that one Newton step reaches the optimum."""


LOGISTIC = Family("logistic", logistic_terms, lambda mean: np.log(mean) - np.log1p(-mean), False)
LINEAR = Family("linear", linear_terms, lambda mean: mean, True)
FAMILIES = {family.name: family for family in (LOGISTIC, LINEAR)}
