"""What a model says about columns rather than coefficients, with errors by the delta method."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from oddsmith.analysis.ordered import level_risks, with_cuts
from oddsmith.analysis.steps import Unstepped, unstepped
from oddsmith.analysis.study import require_errors
from oddsmith.design.arrays import Floats, Indices
from oddsmith.design.matrix import Design
from oddsmith.errors import OddsmithError
from oddsmith.result.inference import wald_columns
from oddsmith.result.result import Result
from oddsmith.spec import Unseen
from oddsmith.tables.columns import Column
from oddsmith.tables.table import Table, as_table, table_of_columns
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.kinds.bins import Bins
from oddsmith.wording import quote, suggestion

_ROWS_AT_ONCE, _ENTRIES_AT_ONCE = 10_000, 2**24


def typical_table(model: Result, rows: int, given: Mapping[str, Any]) -> Table:
    """Rows with the values given, and every other column at its median or its commonest level."""
    inputs = inputs_of(model.schema)
    for name in given.keys() - inputs.keys():
        hint = suggestion(name, list(inputs), "columns")
        raise OddsmithError(f"The model has no column {quote(name)}. {hint}")
    repeated = {name: np.resize(np.array(each, dtype=object), rows) for name, each in given.items()}
    columns = [
        as_table({name: repeated[name].tolist()}).column(name)
        if name in given
        else each.typical_column(rows)
        for name, each in inputs.items()
    ]
    return table_of_columns(columns, rows)


def design_rows(model: Result, table: Table, unseen: Unseen = "auto") -> Floats:
    design = model.schema.design(model.reader(table, unseen))
    return design.placed(design.array(), len(model.names))


def linear_forms(model: Result, rows: Floats, level: float) -> dict[str, Floats]:
    """`rows @ coefficients` with its inference. Each of a multinomial model's classes has a row."""
    # Unlike a matrix product, this gives a row the same bits however many others there are.
    estimates = np.vecdot(np.atleast_2d(model.estimates)[:, None], np.ascontiguousarray(rows))
    errors, width = np.full(estimates.shape, np.nan), rows.shape[1]
    if whole := model.uncertainty:
        for place in range(len(errors)):
            own = (
                whole.take(slice(place * width, (place + 1) * width)) if errors[1:].size else whole
            )
            errors[place] = own.errors_of(rows)
    kept = model.compared_classes if model.distribution.by_class else 0
    df = None
    if model.pooling and not model.distribution.by_class:
        df = model.pooling.degrees_of_freedom(model.pooling.missing_share(errors[0], rows))
    return wald_columns(model, estimates[kept], errors[kept], level, df=df)


def contrast(
    model: Result,
    values: Mapping[str, Any],
    against: Mapping[str, Any],
    at: Mapping[str, Any],
    level: float,
    unseen: Unseen = "auto",
) -> Any:
    """A series for one pair of values. A frame for lists of values, or for several classes."""
    sides = [{**at, **side} for side in (values, against)]
    lengths = {len(each) for side in sides for each in side.values() if np.ndim(each)}
    if len(lengths) > 1 or 0 in lengths:
        raise OddsmithError("The lists of values differ in length. Give as many of each.")
    first, second = (
        design_rows(model, typical_table(model, max(lengths, default=1), side), unseen)
        for side in sides
    )
    columns = linear_forms(model, first - second, level)
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    if model.distribution.by_class:
        classes = pd.Index([model.classes[place] for place in model.compared_classes], name="class")
        frame.index = (
            pd.MultiIndex.from_product([classes, range(len(first))]) if lengths else classes
        )
    return frame if lengths or model.distribution.by_class else frame.iloc[0].rename(None)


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
        if model.outcome.is_ordered:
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
    """On the scale of the log odds, so they stay between 0 and 1. NaN without a covariance.

    The `rows` of the design may be sparse. With a random intercept, the predictor is without it,
    and the rows are of new groups unless their places among the model's `groups` are given.
    """
    family = model.distribution
    family.require_risks("risks")
    if model.outcome.is_ordered:
        return _of_levels(model, rows, predictor, level)
    if own := model.random_intercept:
        places = np.full(len(predictor), len(own.levels)) if groups is None else groups
        errors = np.sqrt(_errors_of(model, rows) ** 2 + np.append(own.variances, 0.0)[places])
        ends = wald_columns(model, predictor, errors, level, odds=False)
        names = {"risk": "estimate", "lower": "lower", "upper": "upper"}
        return {name: expit(own.at(ends[key], places)) for name, key in names.items()}
    values, slopes = family.interval_scale(predictor)
    if family.by_class and model.uncertainty:
        slopes = slopes.transpose(2, 0, 1)
        variances = np.vecdot(slopes @ _of_scores(model.uncertainty.matrix, rows), slopes)
        errors = np.sqrt(np.maximum(variances.T, 0))
    else:
        errors = np.abs(slopes[:, 0]).reshape(predictor.shape) * _errors_of(model, rows)
    ends = wald_columns(model, values, errors, level, odds=False)
    found = {family.mean_name: values, "lower": ends["lower"], "upper": ends["upper"]}
    if family.has_dispersion and model.uncertainty and not model.settings.covariance:
        new = wald_columns(model, values, np.sqrt(errors**2 + model.dispersion), level)
        found |= {"new_lower": new["lower"], "new_upper": new["upper"]}
    return {name: family.from_interval_scale(each) for name, each in found.items()}


def _of_levels(model: Result, rows: Floats, predictor: Floats, level: float) -> dict[str, Floats]:
    risks, slopes = level_risks(model, predictor)
    each = (
        with_cuts(model, at, own, -own.sum(axis=0)[:, None] * rows) for at, own in enumerate(slopes)
    )
    with np.errstate(all="ignore"):
        errors = np.array([_errors_of(model, gradients) for gradients in each]) / (
            risks * (1 - risks)
        )
    ends = wald_columns(model, logit(risks), errors, level, odds=False)
    return {"risk": risks, "lower": expit(ends["lower"]), "upper": expit(ends["upper"])}


def _of_scores(covariance: Floats, rows: Any) -> Floats:
    """For each row, the covariance of its classes' scores, which serves every class's interval."""
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    classes, width = len(covariance) // rows.shape[1], rows.shape[1]
    halves = rows @ covariance.reshape(classes, width, -1)
    return np.einsum("aibj,ij->iab", halves.reshape(classes, len(rows), classes, width), rows)


def _errors_of(model: Result, gradients: Any) -> Floats:
    known = model.uncertainty
    return known.errors_of(gradients) if known else np.full(gradients.shape[0], np.nan)


def marginal_effects(
    model: Result, data: Any, level: float, unseen: Unseen = "auto"
) -> pd.DataFrame:
    model.distribution.require_risks("marginal effects")
    table, weights = model.weighted_table(data)
    offset = model.roles.offset_column(table)
    names, effects, errors = [], [], []
    # One reader serves every change, so that what stands in for other columns' gaps stays put.
    reader = model.reader(table, unseen)
    model.schema.design(reader)  # For its errors, as a changed column has gaps in place of codes.
    reader = replace(reader, missing="fill")
    parted = unstepped(model.schema, reader)

    def mean_at(column: Column, counted: Floats) -> tuple[Floats, Floats]:
        changed = replace(reader, table=parted.table.with_column(column))
        shares = counted * (1.0 if weights is None else weights)
        return _mean_prediction(model, parted.schema.design(changed), shares, offset)

    for each in inputs_of(parted.schema).values():
        if (found := _changes(each, parted)) is None:
            continue
        base, changes, step, counted = found
        below = mean_at(base, counted)
        for name, column in changes:
            effect, gradient = (
                (a - b) / step for a, b in zip(mean_at(column, counted), below, strict=True)
            )
            names.append(name)
            effects.append(effect)
            errors.append(_errors_of(model, gradient))
    columns = wald_columns(model, np.ravel(effects, "F"), np.ravel(errors, "F"), level, odds=False)
    index = pd.Index(names, name="name")
    if (judged := model.outcome.judged).distribution.by_class:
        index = pd.MultiIndex.from_product([list(judged.classes), names], names=["class", "name"])
    return pd.DataFrame(columns, index)


def _changes(
    each: Input, parted: Unstepped
) -> tuple[Column, Iterable[tuple[str, Column]], float, Floats] | None:
    """The column before; each change by name, with the column after; their size; who counts."""
    table = parted.table
    everyone = np.ones(table.rows)
    if (bins := parted.bins.get(each.name)) or each.kind == "category":
        named = _value_in_each_bin(bins) if bins else zip(each.level_names, count())
        label = bins.column if bins else each.name
        columns = ((f"{label}[{name}]", each.column(np.full(table.rows, at))) for name, at in named)
        return next(columns)[1], columns, 1.0, everyone
    if each.kind != "number" or each.name in parted.hinges:
        return None
    values = each.values(table)
    present = ~np.isnan(values)
    if np.isin(values[present], (0, 1)).all():  # A flag has no slope, only a difference.
        low, step = 0 * values, 1.0
    else:
        step = 1e-5 * float(np.std(values[present]) or 1.0)
        low = values - step / 2
    return each.column(low), [(each.name, each.column(low + step))], step, 1.0 * present


def _value_in_each_bin(bins: Bins) -> list[tuple[str, float]]:
    """A number, or the position of a level, for each bin that had training rows."""
    inside: dict[int, float] = {}
    if bins.category is None:
        lowest = min((*bins.cuts, *bins.asked.special), default=0.0)
        # A range holds its lower end, unless that is a special code.
        ends = [np.nextafter(cut, np.inf) for cut in bins.cuts]
        inside = dict(enumerate([lowest - 1 - abs(lowest), *ends, *bins.asked.special, np.nan]))
    for level, group in enumerate(bins.groups):
        inside.setdefault(group, level)
    return [(bins.bin_names[place], value) for place, value in inside.items() if bins.sizes[place]]


def _mean_prediction(
    model: Result, design: Design, weights: Floats, offset: Any
) -> tuple[Floats, Floats]:
    """For each class, and its gradient in the coefficients."""
    predictor = design.predict(design.working(model.estimates))
    predictor = predictor if offset is None else predictor + offset.numbers()
    shares, width = weights / weights.sum(), len(model.names)
    if model.outcome.is_ordered:
        risks, slopes = level_risks(model, predictor)
        gradient = design.placed(design.totals(-slopes.sum(axis=1) * shares), width)
        for at, own in enumerate(slopes @ shares):
            with_cuts(model, at, own, gradient[at])
        return risks @ shares, gradient
    means = np.atleast_2d(model.distribution.mean(predictor))
    slopes = model.distribution.mean_slopes(predictor)
    gradient = design.totals(slopes.reshape(-1, design.rows) * shares)
    return means @ shares, design.placed(gradient, width).reshape(len(means), -1)
