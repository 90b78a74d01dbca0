"""The effect of changing columns from typical values: contrasts, and curves across one column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.intervals import risk_intervals
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.reading import as_table
from oddsmith.io.table import Table, name_key, table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Unseen
from oddsmith.result.inference import is_between_groups, wald_columns, with_few_groups
from oddsmith.result.result import Result
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.schema import inputs_of
from oddsmith.util.wording import quote, suggestion

_CURVE_POINTS, _RUG_MARKS = 100, 200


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


def linear_forms(model: Result, rows: Any, level: float) -> dict[str, Floats]:
    """`rows @ coefficients` with its inference. Each of a multinomial model's classes has a row.

    The rows may be a sparse array.
    """
    by_class, width = np.atleast_2d(model.estimates), rows.shape[1]
    if isinstance(rows, np.ndarray):
        # Unlike a matrix product, this gives a row the same bits however many others there are.
        estimates = np.vecdot(by_class[:, None], np.ascontiguousarray(rows))
    else:
        estimates = (rows @ by_class.T).T
    errors, df = np.full(estimates.shape, np.nan), None
    spans = [slice(at * width, (at + 1) * width) for at in range(len(errors))]
    if whole := model.uncertainty:
        errors[:] = [(whole.take(span) if spans[1:] else whole).errors_of(rows) for span in spans]
    kept = model.compared_classes if model.distribution.by_class else 0
    if pooling := model.pooling:
        shares = [
            pooling.missing_share(own, rows, span) for own, span in zip(errors, spans, strict=True)
        ]
        df = pooling.degrees_of_freedom(np.array(shares)[kept])
    if model.random_intercept:
        df = with_few_groups(model, df, abs(rows) @ is_between_groups(model) > 0)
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


def rows_at(model: Result, values: Mapping[str, Any]) -> Floats:
    """The design at these numbers or positions of levels, with other columns at typical ones."""
    rows = max(map(np.size, values.values()), default=1)
    columns = [
        each.column(np.broadcast_to(values[name], rows).astype(float))
        if name in values
        else each.typical_column(rows)
        for name, each in inputs_of(model.schema).items()
    ]
    return design_rows(model, table_of_columns(columns, rows))


def choices_of(frame: ModelFrame, each: Input) -> dict[str, float]:
    """The values of a category or a flag, by name. A measurement has none."""
    if each.kind == "number":
        return {spelt(each, at): at for at in frame.two_values(each.name) or ()}
    return {name: float(at) for at, name in enumerate(each.level_names)}


def input_named(frame: ModelFrame, name: str, what: str, among: list[str]) -> Input:
    """One of these columns, whatever its letter case. `what` is what they all are."""
    found = [name] if name in among else [e for e in among if name_key(e) == name_key(str(name))]
    if not found:
        hint = suggestion(str(name), among, "choices") if among else ""
        raise OddsmithError(f"The model has no {what} {quote(name)}. {hint}".strip())
    return frame.inputs[found[0]]


def quantiles_of(frame: ModelFrame, column: str, shares: Any) -> Floats:
    found = frame.quantiles(frame.amounts(column), shares)
    return np.where(np.isnan(found), frame.inputs[column].typical, found)


def spelt(each: Input, value: float) -> str:
    return str(np.datetime64(round(value), "D")) if each.dates else f"{value:,.10g}"


def effect_curve_of(
    frame: ModelFrame, number: Input, held: Mapping[str, float], as_ratio: bool = False
) -> tuple[Any, dict[str, Floats], Any]:
    """A grid over a number, the prediction there with its interval, and where the rows lie.

    Other columns are typical unless they are `held`. `as_ratio` gives in place of the prediction
    the difference in the predictor from that at the median.
    """
    model, column = frame.model, number.name
    marks = quantiles_of(frame, column, np.linspace(0.01, 0.99, _RUG_MARKS))
    grid = np.linspace(marks[0], marks[-1], _CURVE_POINTS)
    rows = rows_at(model, {**held, column: grid})
    if as_ratio:
        middle = rows_at(model, {**held, column: quantiles_of(frame, column, [0.5])})
        curves = linear_forms(model, rows - middle, 0.95)
    else:
        curves = risk_intervals(model, rows, model.estimates @ rows.T, 0.95)
    if number.dates:
        grid, marks = (np.rint(86400 * days).astype("datetime64[s]") for days in (grid, marks))
    return grid, curves, marks
