"""Loss, gradient and curvature of one row, from its linear predictor alone.

Each `terms` function is written once, without branches. It runs on any library's arrays, and for a
single predictor Numba compiles the same lines into the fused kernel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.design.arrays import Floats, namespace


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


def logistic_terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
    # Working from the less likely class keeps every term accurate however extreme the log odds.
    sign, size = sign_of(predictor), abs(predictor)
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
    xp = namespace(predictor)
    shifted = predictor - xp.max(predictor, axis=0)
    shares = xp.exp(shifted)
    total = xp.sum(shares, axis=0)
    shares /= total
    return xp.log(total) - xp.sum(response * shifted, axis=0), shares - response, shares


def risk(log_odds: Any) -> Any:
    """SciPy's sigmoid takes only NumPy's arrays. Elsewhere it is the residual of a non-event."""
    return expit(log_odds) if namespace(log_odds) is np else logistic_terms(log_odds, 0.0)[1]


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
