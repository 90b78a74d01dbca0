"""What a model says about columns rather than coefficients, with errors by the delta method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.errors import OddsmithError
from oddsmith.io.table import Table, as_table, table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Unseen
from oddsmith.result.inference import is_between_groups, wald_columns, with_few_groups
from oddsmith.result.result import Result
from oddsmith.terms.inputs import inputs_of
from oddsmith.util.wording import quote, suggestion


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
