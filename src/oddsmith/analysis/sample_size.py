"""How many rows a risk model needs, by the criteria of Riley and others (2019)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, ndtri

from oddsmith.errors import OddsmithError
from oddsmith.options import require, require_count
from oddsmith.options.entry import SHARE
from oddsmith.util.documented import Documented

_OPTIMISM, _MARGIN = 0.05, 0.05


@dataclass(frozen=True, repr=False)
class SampleSize(Documented):
    """The least sample from which to develop a model, as `sample_size` returns it.

    Attributes:
        rows: The most rows that any criterion asks for.
        events: How many of those are expected to be events.
        events_per_parameter: The expected events for each candidate coefficient.
        r2: Cox and Snell's R-squared, as given or as the AUC implies.
        criteria: The rows that each criterion asks for, by its description.

    Examples:
        >>> needed = oddsmith.sample_size(parameters=10, prevalence=0.2, auc=0.75)
        >>> needed.rows, list(needed.criteria.values())
        (661, [661, 291, 246])
    """

    rows: int
    events: int
    events_per_parameter: float
    r2: float
    criteria: dict[str, int]

    def __repr__(self) -> str:
        head = f"{self.rows:,} rows, with {self.events:,} events"
        head += f" ({self.events_per_parameter:.1f} for each parameter)"
        lines = (f"{rows:>9,}  {aim}" for aim, rows in self.criteria.items())
        return "\n".join(
            [head, f"if Cox and Snell's R-squared is {self.r2:.4f}. It is the most of:", *lines]
        )


def sample_size(
    *,
    parameters: int,
    prevalence: float,
    auc: float | None = None,
    r2: float | None = None,
    shrinkage: float = 0.9,
) -> SampleSize:
    """The least sample from which to develop a logistic model.

    Args:
        parameters: The coefficients of all the terms that are to be tried, without the intercept.
        prevalence: The share of rows that will be events.
        auc: The AUC that the model is expected to have. Give this or `r2`.
        r2: The R-squared of Cox and Snell that the model is expected to have.
        shrinkage: The least calibration slope that it should have on new rows.

    Returns:
        A `SampleSize`, with the `rows` and `events` needed and what each of the `criteria` asks
        for.

    Examples:
        >>> needed = oddsmith.sample_size(parameters=10, prevalence=0.2, auc=0.75)
        >>> needed.rows, needed.events
        (661, 133)
    """
    require_count("parameters", parameters, 1, 1_000_000)
    for name, value in ("prevalence", prevalence), ("shrinkage", shrinkage):
        SHARE.require(name, value)
    if (auc is None) == (r2 is None):
        raise OddsmithError("Give either auc or r2, as the model is expected to have it.")
    entropy = -prevalence * math.log(prevalence) - (1 - prevalence) * math.log1p(-prevalence)
    most = -math.expm1(-2 * entropy)
    if r2 is None:
        require(isinstance(auc, float) and 0.5 < auc < 1, "auc", auc, "a number between 0.5 and 1")
        r2 = -math.expm1(-2 * (entropy - _loss_at(auc or 0.0, prevalence)))
    ceiling = min(most, shrinkage)
    require(
        isinstance(r2, float) and 0 < r2 < ceiling,
        "r2",
        r2,
        f"a number between 0 and {ceiling:.3f}",
    )

    def for_slope(slope: float) -> int:
        return math.ceil(parameters / ((slope - 1) * math.log1p(-r2 / slope)))

    criteria = {
        f"for a calibration slope of {shrinkage:g}": for_slope(shrinkage),
        f"for optimism of {_OPTIMISM} in Nagelkerke's R-squared": for_slope(
            r2 / (r2 + _OPTIMISM * most)
        ),
        f"for the overall risk to within {_MARGIN}": math.ceil(
            (1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence)
        ),
    }
    rows = max(criteria.values())
    return SampleSize(
        rows, math.ceil(rows * prevalence), rows * prevalence / parameters, r2, criteria
    )


def _loss_at(auc: float, prevalence: float) -> float:
    """The mean loss if the predictor is normal within each class (Riley and others, 2021)."""
    gap = math.sqrt(2) * float(ndtri(auc))
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    odds, ratios = math.log(prevalence / (1 - prevalence)), gap * nodes + gap**2 / 2
    losses = prevalence * log_expit(odds + ratios) + (1 - prevalence) * log_expit(ratios - odds)
    return float(-losses @ weights / weights.sum())
