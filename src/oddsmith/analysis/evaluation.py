"""A model's performance on rows whose outcomes are known."""

from typing import Any

import numpy as np

from oddsmith.errors import warn
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.metrics.units import units_of
from oddsmith.options import Unseen
from oddsmith.result.overlap import mostly_training
from oddsmith.result.result import Result
from oddsmith.wording import count, quote


def evaluate(
    model: Result,
    data: Any,
    threshold: float | None = None,
    by: str | None = None,
    unseen: Unseen = "auto",
) -> Any:
    given = model.roles.rows(model.table_of(data), optional=True)
    used = given.usable([], model.outcome.classes)
    if used is not given and (lacking := int(given.lacks_outcome(model.outcome.classes).sum())):
        warn(f"Left out {count(lacking, 'row')} with no {quote(given.target.name)}.")
    rows = used.one_outcome_each()
    response, weights = model.outcome.response(rows.target), rows.weight_values()
    predictor, origin = model.predictor(rows.table, unseen), rows.target.origin
    whole = Evaluation.of(
        model.outcome,
        response,
        predictor,
        weights,
        rows=rows.table.rows if origin is None else len(np.unique(origin)),
        threshold=model.cut(threshold),
        on_training_rows=mostly_training(model, rows, response, predictor),
        units=units_of(used, model.settings.weighting),
    )
    return whole if by is None else whole.by_level(rows.table.column(by))
