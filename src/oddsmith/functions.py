"""The public `sigmoid`, `logit` and `log_loss`, which stay accurate at extreme values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from oddsmith.errors import OddsmithError


def sigmoid(z: ArrayLike) -> Any:
    """The probability `1 / (1 + exp(-z))` that goes with the log odds `z`.

    Args:
        z: The log odds, as a number or an array.

    Returns:
        The probabilities, in the shape of `z`.

    Examples:
        >>> oddsmith.sigmoid([-2, 0, 2]).round(3).tolist()
        [0.119, 0.5, 0.881]
    """
    return special.expit(_numbers(z, "z"))


def logit(p: ArrayLike) -> Any:
    """The log odds `log(p / (1 - p))`; infinite at 0 and 1.

    Args:
        p: A probability or an array of them, each from 0 to 1.

    Returns:
        The log odds, in the shape of `p`.

    Examples:
        >>> oddsmith.logit([0.1, 0.5, 1]).round(3).tolist()
        [-2.197, 0.0, inf]
    """
    values = _numbers(p, "p")
    if np.any((values < 0) | (values > 1)):
        raise OddsmithError("p must lie between 0 and 1. Divide percentages by 100.")
    return special.logit(values)


def log_loss(y: ArrayLike, p: ArrayLike, weights: ArrayLike | None = None) -> float:
    """The mean of `-y log(p) - (1 - y) log(1 - p)`.

    Nothing is clipped: a certain prediction costs 0 when it is right and infinity when it is wrong.

    Args:
        y: Each row's outcome, from 0 to 1, where 1 is the event.
        p: Each row's probability of the event.
        weights: Each row's weight in the mean. By default they are equal.

    Returns:
        The mean loss, in natural logarithms. Lower is better.

    Examples:
        >>> round(oddsmith.log_loss([1, 0], [0.9, 0.2]), 3)
        0.164
    """
    outcome, risk = _numbers(y, "y"), _numbers(p, "p")
    counts = np.ones(outcome.shape) if weights is None else _numbers(weights, "weights")
    if not outcome.size or not outcome.shape == risk.shape == counts.shape:
        raise OddsmithError(
            f"y has shape {outcome.shape}, p {risk.shape} and the weights {counts.shape}. "
            "Give one outcome and one probability of the event for each of one or more rows."
        )
    for name, values in ("y", outcome), ("p", risk):
        if not np.all((values >= 0) & (values <= 1)):
            raise OddsmithError(f"Every value of {name} must lie between 0 and 1. Recode it.")
    if not (np.all((counts >= 0) & (counts < np.inf)) and counts.any()):
        raise OddsmithError("Weights must be finite, not negative and not all zero. Correct them.")
    losses = -special.xlogy(outcome, risk) - special.xlog1py(1 - outcome, -risk)
    return float(np.average(np.where(counts > 0, losses, 0.0), weights=counts))


def _numbers(values: ArrayLike, name: str) -> Any:
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise OddsmithError(f"{name} must hold numbers ({error}). Recode it.") from None
