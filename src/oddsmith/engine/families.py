"""Loss, gradient and curvature of one row, from its linear predictor alone.

Each `terms` function is written once, without branches. NumPy runs it on arrays, and for a single
predictor Numba compiles the same lines into the fused kernel.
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


def multinomial_terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
    """With a row of `predictor` for each class.

    The curvature is `diag(p) - p p'`; this gives `p`.
    """
    shifted = predictor - predictor.max(axis=0)
    shares = np.exp(shifted)
    total = shares.sum(axis=0)
    shares /= total
    return np.log(total) - (response * shifted).sum(axis=0), shares - response, shares


def _logit(mean: Any) -> Any:
    return np.log(mean) - np.log1p(-mean)


def _centred_log(shares: Any) -> Any:
    return np.log(shares) - np.log(shares).mean()


def _same(values: Any) -> Any:
    return values


def _own_variance(shares: Any) -> Any:
    return shares * (1.0 - shares)


@dataclass(frozen=True)
class Family:
    name: str
    terms: Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]
    """From predictor and response to the loss and its first two derivatives."""
    link: Callable[[Any], Any]
    """From a mean response to the predictor that fits it best."""
    quadratic: bool = False
    """Whether the curvature is constant, so that one Newton step reaches the optimum."""
    diagonal: Callable[[Floats], Floats] = _same
    """From the last of the terms to each predictor's own second derivative."""


LOGISTIC = Family("logistic", logistic_terms, _logit)
LINEAR = Family("linear", linear_terms, _same, quadratic=True)
MULTINOMIAL = Family("multinomial", multinomial_terms, _centred_log, diagonal=_own_variance)
FAMILIES = {family.name: family for family in (LOGISTIC, LINEAR, MULTINOMIAL)}
