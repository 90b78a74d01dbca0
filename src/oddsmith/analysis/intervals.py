"""Each row's risk with its interval, by the delta method."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from oddsmith.analysis.ordinal import level_risks, with_cuts
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.options import Unseen
from oddsmith.result.cautions import require_errors
from oddsmith.result.inference import wald_columns
from oddsmith.result.result import Result

_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 10_000, 2**24


def predict_interval(model: Result, data: Any, level: float, unseen: Unseen) -> pd.DataFrame:
    require_errors(model, "intervals")
    table = model.table_of(data)
    own, parts = model.random_intercept, []
    predictor = replace(model, random_intercept=None).predictor(table, unseen)
    places = own.places(model.groups_in(table), table.rows) if own else None
    design = model.schema.design(model.reader(table, unseen))
    size = min(_ENTRIES_AT_ONCE // (model.estimates.size * model.equations) + 1, _ROWS_AT_ONCE)
    for start in range(0, max(table.rows, 1), size):
        rows, some = slice(start, start + size), design.take(slice(start, start + size))
        if model.outcome.is_ordered or 4 * some.stored > some.rows * some.width:
            matrix = design.placed(some.array(), len(model.names))
        else:
            matrix = some.matrix()[:, np.argsort(design.positions)]
        groups = None if places is None else places[rows]
        parts.append(risk_intervals(model, matrix, predictor[..., rows], level, groups))
    columns = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    if not model.outcome.judged.distribution.by_class:
        return pd.DataFrame(columns, table.index)
    by_class = {
        (label, name): column[at]
        for at, label in enumerate(model.outcome.judged.classes)
        for name, column in columns.items()
    }
    return pd.DataFrame(by_class, table.index)


def risk_intervals(
    model: Result, rows: Any, predictor: Floats, level: float, groups: Indices | None = None
) -> dict[str, Floats]:
    """Each row's mean with its interval, which is NaN if the model has no covariance.

    The interval is symmetric on the scale of the predictor, so a risk's stays between 0 and 1. The
    `rows` of the design may be sparse. With a random intercept, the predictor is without it, and
    the rows are of new groups unless their places among the model's `groups` are given.
    """
    family = model.distribution
    family.require_risks("risks")
    if model.outcome.is_ordered:
        return _of_levels(model, rows, predictor, level)
    if own := model.random_intercept:
        places = np.full(len(predictor), len(own.levels)) if groups is None else groups
        errors = np.sqrt(errors_of(model, rows) ** 2 + np.append(own.variances, 0.0)[places])
        ends = wald_columns(model, predictor, errors, level, with_ratios=False)
        names = {"risk": "estimate", "lower": "lower", "upper": "upper"}
        return {name: expit(own.at(ends[key], places)) for name, key in names.items()}
    values, slopes = family.interval_scale(predictor)
    if family.by_class and model.uncertainty:
        slopes = slopes.transpose(2, 0, 1)
        variances = np.vecdot(slopes @ _of_scores(model.uncertainty.matrix, rows), slopes)
        errors = np.sqrt(np.maximum(variances.T, 0))
    else:
        errors = np.abs(slopes[:, 0]).reshape(predictor.shape) * errors_of(model, rows)
    ends = wald_columns(model, values, errors, level, with_ratios=False)
    found = {model.outcome.mean_column: values, "lower": ends["lower"], "upper": ends["upper"]}
    has_one_variance = not (model.settings.covariance or model.settings.weighting == "sampling")
    if family.has_dispersion and model.uncertainty and has_one_variance:
        new = wald_columns(model, values, np.sqrt(errors**2 + model.dispersion), level)
        found |= {"new_lower": new["lower"], "new_upper": new["upper"]}
    return {name: family.from_interval_scale(each) for name, each in found.items()}


def _of_levels(model: Result, rows: Floats, predictor: Floats, level: float) -> dict[str, Floats]:
    risks, slopes = level_risks(model, predictor)
    each = (
        with_cuts(model, at, own, -own.sum(axis=0)[:, None] * rows) for at, own in enumerate(slopes)
    )
    with np.errstate(all="ignore"):
        errors = np.array([errors_of(model, gradients) for gradients in each]) / (
            risks * (1 - risks)
        )
    ends = wald_columns(model, logit(risks), errors, level, with_ratios=False)
    return {"risk": risks, "lower": expit(ends["lower"]), "upper": expit(ends["upper"])}


def _of_scores(covariance: Floats, rows: Any) -> Floats:
    """For each row, the covariance of its classes' scores, which serves every class's interval."""
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    classes, width = len(covariance) // rows.shape[1], rows.shape[1]
    halves = rows @ covariance.reshape(classes, width, -1)
    return np.einsum("aibj,ij->iab", halves.reshape(classes, len(rows), classes, width), rows)


def errors_of(model: Result, gradients: Any) -> Floats:
    known = model.uncertainty
    return known.errors_of(gradients) if known else np.full(gradients.shape[0], np.nan)
