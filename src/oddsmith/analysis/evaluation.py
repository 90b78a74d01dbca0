"""A model's performance on rows whose outcomes are known."""

from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from oddsmith.data.protocol import Data
from oddsmith.design.arrays import Floats
from oddsmith.engine.folds import scrambled
from oddsmith.errors import warn
from oddsmith.fitting.splits import label_keys
from oddsmith.fitting.usable import rows_for
from oddsmith.metrics import EVALUATIONS
from oddsmith.metrics.merging import Predicted, overall
from oddsmith.metrics.scored import Scored
from oddsmith.options import Unseen
from oddsmith.result.overlap import Clues, mostly_training
from oddsmith.result.result import Result
from oddsmith.schema.reader import Surprises, warn_of
from oddsmith.schema.rows import Rows
from oddsmith.tables.columns import CategoryColumn, Column


@dataclass(frozen=True)
class _Part:
    predicted: Predicted
    clues: Clues
    surprises: Surprises


def evaluate(model: Result, data: Any, unseen: Unseen) -> Any:
    return overall(predictions(model, data, None, None, unseen))


def predictions(
    model: Result, data: Any, threshold: float | None, by: str | None, unseen: Unseen
) -> Data[Predicted]:
    notes: list[str] = []
    cut, parts = model.cut(threshold), rows_for(model, data, notes, [by] if by else [])

    def score(used: Rows) -> _Part:
        rows = used.one_outcome_each()
        predictor, surprises = model.quiet_predictor(rows.table, unseen, rows.offset_values())
        scored = scored_rows(model, used, predictor)
        evaluation = EVALUATIONS[model.distribution](model.outcome, scored, rows.count, cut)
        predicted = Predicted(evaluation, subgroups_of(rows, by))
        return _Part(predicted, Clues.of(model, rows, scored), surprises)

    scored = parts.map(score).kept()
    if notes:
        warn(" ".join(notes))
    warn_of(scored.reduce(lambda part: part.surprises, add))
    own = mostly_training(model, scored.map(lambda part: part.clues), parts)
    return scored.map(lambda part: part.predicted.changed(on_training_rows=own))


def scored_rows(model: Result, used: Rows, predictor: Floats) -> Scored:
    """`predictor` is that of `used.one_outcome_each()`."""
    rows = used.one_outcome_each()
    weights = rows.weight_values()
    sampled = model.settings.weighting == "sampling" and used.weights is not None
    return Scored(
        model.outcome.response(rows.target),
        predictor,
        np.ones(rows.table.rows) if weights is None else weights,
        used.sampled_cases() if sampled else None,
        rows.cluster and _cluster_keys(rows, rows.cluster),
    )


def subgroups_of(rows: Rows, by: str | None) -> Column | None:
    if by is None:
        return None
    column = rows.table.column(by)
    return CategoryColumn(column.name, rows.positions(), column.labels())


def _cluster_keys(rows: Rows, cluster: Column) -> Any:
    """A row whose cluster is not known is one by itself."""
    keys = scrambled(~rows.positions().astype(np.uint64))
    if len(known := np.flatnonzero(cluster.labels().codes >= 0)):
        keys[known] = label_keys(cluster.take(known))
    return keys
