"""Standard errors, tests and intervals of the coefficients."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from oddsmith.design.arrays import Floats
from oddsmith.options import require

if TYPE_CHECKING:
    from oddsmith.model.model import Model


def coefficient_columns(model: "Model", level: float) -> dict[str, Floats]:
    """Wald's z, or Student's t for a linear model. NaN where there is no value."""
    require(isinstance(level, float) and 0 < level < 1, "level", level, "a share such as 0.95")
    estimate = np.where(np.isin(model.names, model.aliased), np.nan, model.estimates)
    error: Floats = np.full(estimate.shape, np.nan)
    if model.covariance is not None:
        error = np.sqrt(model.covariance.diagonal()).reshape(estimate.shape) + 0 * estimate
    if model.family == "multinomial":
        estimate, error = (each[model.compared_classes].ravel() for each in (estimate, error))
    with np.errstate(all="ignore"):
        statistic = estimate / error
        if model.family == "linear":
            p_value = 2 * special.stdtr(model.residual_df, -np.abs(statistic))
            reach = -special.stdtrit(model.residual_df, (1 - level) / 2) * error
        else:
            p_value = 2 * special.ndtr(-np.abs(statistic))
            reach = -special.ndtri((1 - level) / 2) * error
        columns = {
            "estimate": estimate,
            "std_error": error,
            "statistic": statistic,
            "p_value": p_value,
            "lower": estimate - reach,
            "upper": estimate + reach,
        }
        if model.family != "linear":
            columns["odds_ratio"] = np.exp(estimate)
            columns["odds_ratio_lower"] = np.exp(columns["lower"])
            columns["odds_ratio_upper"] = np.exp(columns["upper"])
    return columns
