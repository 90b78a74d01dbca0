"""Standard errors, tests and intervals of the coefficients, and the ratios that they give."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import require_level
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import categories_of
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term

if TYPE_CHECKING:
    import pandas as pd


def coefficient_frame(model: Result, level: float = 0.95) -> "pd.DataFrame":
    """Estimates, standard errors, tests and intervals, indexed by name, after any class."""
    import pandas as pd

    index = pd.Index(model.names, name="name")
    if model.distribution.by_class:
        classes = [model.classes[place] for place in model.compared_classes]
        index = pd.MultiIndex.from_product([classes, model.names], names=["class", "name"])
    return pd.DataFrame(coefficient_columns(model, level), index)


def coefficient_columns(model: Result, level: float) -> dict[str, Floats]:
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


def is_between_groups(model: Result) -> Mask:
    """Which coefficients belong to columns that are constant within a random intercept's groups."""
    own = model.random_intercept
    return np.isin(model.names, own.between) if own else np.zeros(0, dtype=bool)


def with_few_groups(model: Result, df: Any, is_between: Any) -> Any:
    """The degrees of freedom, lowered to those of the groups for figures that compare groups."""
    if not (model.random_intercept and model.random_intercept.between_df):
        return df
    usual = model.test_df if df is None else df
    return np.where(is_between, np.fmin(usual, model.random_intercept.between_df), usual)


def wald_columns(
    model: Result,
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


@dataclass
class _Block:
    """A term's coefficients, with an axis for the classes and one for each factor."""

    factors: dict[str, Term]
    values: Floats
    """The coefficients, with a place for every level, even one that has none."""

    def absorbs(self, labels: list[str]) -> bool:
        """Whether it can stand in for a term of these factors: its others' levels sum to 1."""
        others = (factor for label, factor in self.factors.items() if label not in labels)
        return self.factors.keys() >= {*labels} and all(each.has_levels for each in others)

    def add(self, labels: list[str], values: Floats) -> None:
        order = [1 + labels.index(label) for label in self.factors if label in labels]
        spread = [1 + axis for axis, label in enumerate(self.factors) if label not in labels]
        self.values += np.expand_dims(values.transpose(0, *order), spread)


def against_references(model: Result) -> Floats:
    """The coefficients against the reference level and class, in the shape of the estimates.

    A penalty gives every level and every class a coefficient, and only their differences are log
    ratios. The restated coefficients give the same predictions.
    """
    estimates = model.estimates
    if model.distribution.by_class:
        estimates = estimates - estimates[model.outcome.reference_place]
    if not (model.l2 or model.l1) or model.schema.plain_columns is not None:
        return estimates
    return _against_first_levels(model.schema, np.atleast_2d(estimates)).reshape(estimates.shape)


def _against_first_levels(schema: Schema, estimates: Floats) -> Floats:
    positions = np.arange(estimates.shape[1])
    blocks = [_Block({}, estimates[:, 0].copy())] * schema.has_constant
    places = [np.array(0 if schema.intercept else -1)] * schema.has_constant
    for term, span in zip(schema.terms, schema.places, strict=True):
        # The first factor varies fastest, so it has the last axis.
        factors = term.factors[::-1]
        if not (term.has_levels or any(term.measurements)):
            continue
        # No interaction holds a number's indicator.
        shape = [each.width if each.has_levels else sum(each.measurements) for each in factors]
        own = positions[span][: np.prod(shape)].reshape(shape)
        omitted = [(sum(own.reference for own in categories_of(each)), 0) for each in factors]
        own = np.pad(own, omitted, constant_values=-1) if np.any(omitted) else own
        values = np.where(own >= 0, estimates[:, own], 0.0)
        blocks.append(_Block({each.label: each for each in factors}, values))
        places.append(own)

    # What a term gives its first level moves to the earlier term that lacks only that factor.
    result = estimates.copy()
    while blocks:
        block, own = blocks.pop(), places.pop()
        for axis, (label, factor) in enumerate(block.factors.items(), start=1):
            rest = [other for other in block.factors if other != label]
            hosts = (each for each in blocks if each.absorbs(rest))
            if factor.has_levels and (host := next(hosts, None)):
                first = np.moveaxis(block.values, axis, 0)[0].copy()
                host.add(rest, first)
                block.values -= np.expand_dims(first, axis)
        result[:, own[own >= 0]] = block.values[:, own >= 0]
    return result
