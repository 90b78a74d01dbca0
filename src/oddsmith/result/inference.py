"""Standard errors, tests and intervals of the coefficients."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import require_level
from oddsmith.result.reference_coding import against_references

if TYPE_CHECKING:
    from oddsmith.result.result import Result


def coefficient_columns(model: "Result", level: float) -> dict[str, Floats]:
    """The columns of the table of coefficients, with NaN where there is no value."""
    estimate = np.where(np.isin(model.names, model.aliased), np.nan, model.estimates)
    error: Floats = np.full(estimate.shape, np.nan)
    if model.uncertainty is not None:
        error = model.uncertainty.errors.reshape(estimate.shape) + 0 * estimate
    is_gap = np.broadcast_to(np.isin(model.names, model.gap_names), estimate.shape)
    error = np.where(is_gap, np.nan, error)
    shown: Any = model.compared_classes if model.distribution.by_class else ...
    share = df = None
    if model.pooling:
        share = model.pooling.missing_share(error.ravel()).reshape(error.shape)[shown].ravel()
        df = model.pooling.degrees_of_freedom(share)
    df = with_few_groups(model, df, is_between_groups(model))
    columns = wald_columns(model, estimate[shown].ravel(), error[shown].ravel(), level, df=df)
    if share is not None and df is not None:
        columns |= {"df": df, "fraction_missing": share + (1 - share) * 2 / (df + 3)}
    ratio = model.outcome.ratio_column
    if ratio and model.uncertainty is None:
        with np.errstate(over="ignore"):
            columns[ratio] = np.exp(against_references(model) + 0 * estimate)[shown].ravel()
    if ratio and model.gaps:
        columns[ratio] = np.where(is_gap[shown].ravel(), np.nan, columns[ratio])
    return columns


def is_between_groups(model: "Result") -> Mask:
    """Which coefficients belong to columns that are constant within a random intercept's groups."""
    own = model.random_intercept
    return np.isin(model.names, own.between) if own else np.zeros(0, dtype=bool)


def with_few_groups(model: "Result", df: Any, is_between: Any) -> Any:
    """The degrees of freedom, lowered to those of the groups for figures that compare groups."""
    if not (model.random_intercept and model.random_intercept.between_df):
        return df
    usual = model.test_df if df is None else df
    return np.where(is_between, np.fmin(usual, model.random_intercept.between_df), usual)


def wald_columns(
    model: "Result",
    estimate: Floats,
    error: Floats,
    level: float,
    with_ratios: bool = True,
    df: Any = None,
) -> dict[str, Floats]:
    """Tests and intervals of some estimates, from their standard errors.

    They use Wald's z, or Student's t for a linear model, clusters, groups, a survey or imputations.
    """
    require_level(level)
    with np.errstate(all="ignore"):
        statistic = estimate / error
        if df is not None or np.isfinite(model.test_df):
            df = model.test_df if df is None else np.where(np.isnan(df), model.test_df, df)
            p_value = 2 * special.stdtr(df, -np.abs(statistic))
            reach = -special.stdtrit(df, (1 - level) / 2) * error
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
        if with_ratios and (ratio := model.outcome.ratio_column):
            columns[ratio] = np.exp(estimate)
            columns[f"{ratio}_lower"] = np.exp(columns["lower"])
            columns[f"{ratio}_upper"] = np.exp(columns["upper"])
    return columns
