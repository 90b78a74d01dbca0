"""How a prediction changes across one column, with the others at typical values."""

from typing import Any

import numpy as np

from oddsmith.analysis.effects import design_rows, linear_forms
from oddsmith.analysis.intervals import risk_intervals
from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.result.result import Result
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.util.wording import quote, suggestion

_CURVE_POINTS, _RUG_MARKS = 100, 200


def _varying(model: Result, varied: Input, values: Any) -> Floats:
    """Rows of the design in which only one column varies."""
    columns = [
        each.column(values) if each.name == varied.name else each.typical_column(len(values))
        for each in inputs_of(model.schema).values()
    ]
    return design_rows(model, table_of_columns(columns, len(values)))


def quantiles_of(frame: ModelFrame, column: str, shares: Any) -> Floats:
    found = frame.quantiles(frame.amounts(column), shares)
    return np.where(np.isnan(found), frame.inputs[column].typical, found)


def spelt(each: Input, value: float) -> str:
    return str(np.datetime64(round(value), "D")) if each.dates else f"{value:,.10g}"


def effect_curve_of(
    frame: ModelFrame, column: str, as_ratio: bool = False
) -> tuple[Any, dict[str, Floats], Any]:
    """A grid over a number, the prediction there with its interval, and where the rows lie.

    `as_ratio` gives in its place the difference in the predictor from that at the median.
    """
    model, inputs = frame.model, frame.inputs
    numbers = [name for name, each in inputs.items() if each.kind == "number"]
    if column not in numbers:
        hint = suggestion(column, numbers, "numeric columns")
        raise OddsmithError(f"The model has no number {quote(column)}. {hint}")
    each = inputs[column]
    marks = quantiles_of(frame, column, np.linspace(0.01, 0.99, _RUG_MARKS))
    grid = np.linspace(marks[0], marks[-1], _CURVE_POINTS)
    rows = _varying(model, each, grid)
    if as_ratio:
        middle = _varying(model, each, quantiles_of(frame, column, [0.5]))
        curves = linear_forms(model, rows - middle, 0.95)
    else:
        curves = risk_intervals(model, rows, model.estimates @ rows.T, 0.95)
    if each.dates:
        grid, marks = (np.rint(86400 * days).astype("datetime64[s]") for days in (grid, marks))
    return grid, curves, marks
