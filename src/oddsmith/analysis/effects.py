"""What a model says about columns rather than coefficients, with errors by the delta method."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.steps import Unstepped, unstepped
from oddsmith.analysis.study import require_errors
from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import Design
from oddsmith.errors import OddsmithError
from oddsmith.result.inference import wald_columns
from oddsmith.result.result import Result
from oddsmith.spec import Unseen
from oddsmith.tables.table import Table, as_table, table_of_columns
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import Schema
from oddsmith.wording import quote, suggestion

_ROWS_AT_ONCE = 10_000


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
    errors = np.full(estimates.shape, np.nan)
    if model.covariance is not None:
        width = rows.shape[1]
        for place in range(len(errors)):
            own = slice(place * width, (place + 1) * width)
            errors[place] = np.sqrt(
                np.maximum(np.vecdot(rows @ model.covariance[own, own], rows), 0)
            )
    kept = model.compared_classes if model.distribution.by_class else 0
    return wald_columns(model, estimates[kept], errors[kept], level)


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
    predictor, parts = model.predictor(table, unseen), []
    design = model.schema.design(model.reader(table, unseen))
    for start in range(0, max(table.rows, 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        matrix = design.placed(design.take(rows).array(), len(model.names))
        parts.append(risk_intervals(model, matrix, predictor[..., rows], level))
    columns = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    if not model.distribution.by_class:
        return pd.DataFrame(columns, table.index)
    by_class = {
        (label, name): column[at]
        for at, label in enumerate(model.classes)
        for name, column in columns.items()
    }
    return pd.DataFrame(by_class, table.index)


def risk_intervals(
    model: Result, rows: Floats, predictor: Floats, level: float
) -> dict[str, Floats]:
    """On the scale of the log odds, so they stay between 0 and 1. NaN without a covariance."""
    family, errors = model.distribution, np.full(predictor.shape, np.nan)
    values, slopes = family.interval_scale(predictor)
    for own, by_score in zip(np.atleast_2d(errors), slopes, strict=True):
        if model.covariance is not None:
            gradient = np.einsum("ki,ij->ikj", by_score, rows).reshape(
                len(rows), model.estimates.size
            )
            own[:] = np.sqrt(np.maximum(np.vecdot(gradient @ model.covariance, gradient), 0))
    ends = wald_columns(model, values, errors, level, odds=False)
    found = {family.mean_name: values, "lower": ends["lower"], "upper": ends["upper"]}
    if family.has_dispersion and model.covariance is not None and not model.settings.covariance:
        new = wald_columns(model, values, np.sqrt(errors**2 + model.dispersion), level)
        found |= {"new_lower": new["lower"], "new_upper": new["upper"]}
    return {name: family.from_interval_scale(each) for name, each in found.items()}


def marginal_effects(
    model: Result, data: Any, level: float, unseen: Unseen = "auto"
) -> pd.DataFrame:
    table, weights = model.weighted_table(data)
    offset = model.roles.offset_column(table)
    names, effects, gradients = [], [], []
    # One reader serves every change, so that what stands in for other columns' gaps stays put.
    reader = model.reader(table, unseen)
    model.schema.design(reader)  # For its errors, as a changed column has gaps in place of codes.
    reader = replace(reader, missing="fill")
    parted = unstepped(model.schema, reader)
    for each in inputs_of(parted.schema).values():
        for name, high, low, step, counted in _changes(each, parted):
            shares = counted * (1.0 if weights is None else weights)
            above, below = (
                _mean_prediction(
                    model,
                    parted.schema,
                    replace(reader, table=parted.table.with_column(column)),
                    shares,
                    offset,
                )
                for column in (high, low)
            )
            names.append(name)
            effects.append((above[0] - below[0]) / step)
            gradients.append((above[1] - below[1]) / step)
    estimates, errors = np.array(effects).T, np.full(np.shape(effects)[::-1], np.nan)
    if model.covariance is not None and names:
        errors = np.sqrt(np.vecdot(np.array(gradients) @ model.covariance, np.array(gradients))).T
    columns = wald_columns(model, estimates.ravel(), errors.ravel(), level, odds=False)
    index = pd.Index(names, name="name")
    if model.distribution.by_class:
        index = pd.MultiIndex.from_product([model.classes, names], names=["class", "name"])
    return pd.DataFrame(columns, index)


def _changes(each: Input, parted: Unstepped) -> Iterator[tuple[str, Any, Any, float, Floats]]:
    """A name, the column after and before, the size of the change, and the rows that count."""
    table = parted.table
    everyone = np.ones(table.rows)
    if (bins := parted.bins.get(each.name)) is not None:
        (_, base), *others = _value_in_each_bin(bins)
        for name, value in others:
            after, before = (each.column(np.full(table.rows, one)) for one in (value, base))
            yield f"{bins.column}[{name}]", after, before, 1.0, everyone
    elif each.kind == "category":
        first, *rest = (each.column(np.full(table.rows, at)) for at in range(len(each.levels)))
        for name, column in zip(each.level_names[1:], rest, strict=True):
            yield f"{each.name}[{name}]", column, first, 1.0, everyone
    elif each.kind == "number" and each.name not in parted.hinges:
        values = each.values(table)
        present = ~np.isnan(values)
        if np.isin(values[present], (0, 1)).all():  # A flag has no slope, only a difference.
            yield (
                each.name,
                each.column(0 * values + 1),
                each.column(0 * values),
                1.0,
                1.0 * present,
            )
        else:
            step = 1e-5 * float(np.std(values[present]) or 1.0)
            high, low = (each.column(values + sign * step / 2) for sign in (1, -1))
            yield each.name, high, low, step, 1.0 * present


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
    model: Result, schema: Schema, reader: Reader, weights: Floats, offset: Any
) -> tuple[Floats, Floats]:
    """For each class, and its gradient in the coefficients."""
    design: Design = schema.design(reader)
    predictor = design.predict(design.working(model.estimates))
    predictor = predictor if offset is None else predictor + offset.numbers()
    shares, width = weights / weights.sum(), len(model.names)
    means = np.atleast_2d(model.distribution.mean(predictor))
    slopes = model.distribution.mean_slopes(predictor)
    gradient = design.totals(slopes.reshape(-1, design.rows) * shares)
    return means @ shares, design.placed(gradient, width).reshape(len(means), -1)
