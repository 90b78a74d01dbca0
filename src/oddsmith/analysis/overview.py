"""The effects that give a reader a view of a whole model, at values taken from some rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.effects import design_rows, linear_forms, risk_intervals
from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.result.result import Result
from oddsmith.tables.columns import match_labels
from oddsmith.tables.table import Table, table_of_columns
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.wording import quote, suggestion

MOST_EFFECTS = 30
_MOST_COLUMNS, _CURVE_POINTS, _RUG_MARKS, _WORDS_EACH_WAY = 300, 100, 200, 10


def _varying(model: Result, varied: Input, values: Any) -> Floats:
    """Rows of the design in which only one column varies."""
    columns = [
        each.column(values) if each.name == varied.name else each.typical_column(len(values))
        for each in inputs_of(model.schema).values()
    ]
    return design_rows(model, table_of_columns(columns, len(values)))


def quantiles_of(each: Input, table: Table, weights: Floats | None, shares: Any) -> Floats:
    values = each.values(table)
    present = ~np.isnan(values) & (True if weights is None else weights > 0)
    if not present.any():
        return np.full(len(shares), each.typical)
    tallied = tally(values[present], None if weights is None else weights[present])
    return quantiles(*tallied, np.array(shares))


def spelt(each: Input, value: float) -> str:
    return str(np.datetime64(round(value), "D")) if each.dates else f"{value:,.10g}"


def _contrasts(
    model: Result, table: Table, weights: Floats | None
) -> Iterator[tuple[tuple[str, str], Floats]]:
    inputs = list(inputs_of(model.schema).values())
    if len(inputs) > _MOST_COLUMNS:  # Too many to look at each, so take the largest coefficients.
        sizes = np.abs(np.atleast_2d(model.estimates)).max(axis=0)
        sizes[: model.schema.leading] = -1
        for place in np.argsort(-sizes)[:MOST_EFFECTS]:
            yield ("one unit of", model.schema.names[place]), 1.0 * (np.arange(len(sizes)) == place)
        return
    for each in inputs:
        if each.kind == "number":
            least, low, high, most = (
                float(f"{v:.6g}") for v in quantiles_of(each, table, weights, [0, 0.25, 0.75, 1])
            )
            below, above = _varying(model, each, np.array([low, high]))
            if np.array_equal(below, above):  # The quartiles are tied, or on one side of a step.
                low, high = least, most
                below, above = _varying(model, each, np.array([low, high]))
            if low < high:
                change = f"{spelt(each, high)} against {spelt(each, low)}"
                yield (each.name, change), above - below
        elif each.kind == "category":
            commonest = np.argsort(np.negative(each.shares or (1, 1)), kind="stable")[:MOST_EFFECTS]
            places = np.union1d([0], commonest)
            first, *rest = _varying(model, each, places)
            title = f"{each.name}, against {each.level_names[0]}"
            for place, row in zip(places[1:], rest, strict=True):
                yield (title, each.level_names[place]), row - first


def effect_summary(model: Result, data: Any, of_class: Any = None) -> pd.DataFrame:
    """`estimate`, `lower` and `upper` on the scale of the predictor. Of very many, the largest."""
    table, weights = model.weighted_table(data)
    contrasts = dict(_contrasts(model, table, weights))
    chosen: Any = ...
    coefficients = model.estimates
    if model.distribution.by_class:
        compared = [model.classes[place] for place in model.compared_classes]
        (chosen,) = [-1] if of_class is None else match_labels([of_class], compared)
        if chosen is None:
            hint = suggestion(str(of_class), list(map(str, compared)), "classes")
            raise OddsmithError(f"The model has no equation for {quote(of_class)}. {hint}")
        coefficients = coefficients[model.compared_classes[chosen]]
    rows = np.reshape(list(contrasts.values()), (-1, len(model.names)))
    columns = {name: each[chosen] for name, each in linear_forms(model, rows, 0.95).items()}
    index = pd.MultiIndex.from_tuples(list(contrasts), names=["column", "change"])
    frame = pd.DataFrame(columns, index)[["estimate", "lower", "upper"]]
    frame = frame[frame["estimate"] != 0]
    if len(frame) > MOST_EFFECTS:
        frame = frame[frame["estimate"].abs().rank(ascending=False, method="first") <= MOST_EFFECTS]
    for term, place in zip(model.schema.terms, model.schema.places, strict=True):
        for word, effect in term.telling_words(coefficients[place], _WORDS_EACH_WAY) or ():
            frame.loc[(term.label, word), :] = [effect, np.nan, np.nan]
    return frame


def effect_curve_of(model: Result, data: Any, column: str) -> tuple[Any, dict[str, Floats], Any]:
    """A grid over a number, the prediction there with its interval, and where the rows lie."""
    inputs = inputs_of(model.schema)
    numbers = [name for name, each in inputs.items() if each.kind == "number"]
    if column not in numbers:
        hint = suggestion(column, numbers, "numeric columns")
        raise OddsmithError(f"The model has no number {quote(column)}. {hint}")
    each, (table, weights) = inputs[column], model.weighted_table(data)
    marks = quantiles_of(each, table, weights, np.linspace(0.01, 0.99, _RUG_MARKS))
    grid = np.linspace(marks[0], marks[-1], _CURVE_POINTS)
    rows = _varying(model, each, grid)
    curves = risk_intervals(model, rows, model.estimates @ rows.T, 0.95)
    if each.dates:
        grid, marks = (np.rint(86400 * days).astype("datetime64[s]") for days in (grid, marks))
    return grid, curves, marks
