"""A model's performance on rows whose outcomes are known."""

from operator import add, itemgetter
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import warn
from oddsmith.fitting.splits import label_keys
from oddsmith.fitting.usable import rows_for
from oddsmith.metrics.merging import by_subgroup, overall
from oddsmith.metrics.scored import Scored
from oddsmith.result.overlap import Clues, mostly_training
from oddsmith.result.result import Result
from oddsmith.solvers.tuning.folds import scrambled
from oddsmith.spec import Unseen
from oddsmith.tables.columns import CategoryColumn, Column
from oddsmith.terms.reader import Surprises, warn_of
from oddsmith.terms.rows import Rows


def evaluate(model: Result, data: Any, unseen: Unseen) -> Any:
    return evaluate_by(model, data, None, None, unseen)[0]


def evaluate_by(
    model: Result, data: Any, threshold: float | None, by: str | None, unseen: Unseen
) -> tuple[Any, Any]:
    """The evaluation of all the rows, and a frame of any subgroups' figures."""
    notes: list[str] = []
    cut, parts = model.cut(threshold), rows_for(model, data, notes, [by] if by else [])

    def score(used: Rows) -> tuple[Clues, Surprises]:
        rows = used.one_outcome_each()
        predictor, surprises = model.quiet_predictor(rows.table, unseen, rows.offset_values())
        return Clues.of(model, rows, scored_rows(model, used, predictor, by)), surprises

    found = parts.map(score).kept()
    if notes:
        warn(" ".join(notes))
    warn_of(found.reduce(itemgetter(1), add))
    own = mostly_training(model, found.map(itemgetter(0)), parts)
    scored = found.map(lambda part: part[0].scored)
    whole = overall(scored, model.outcome, threshold=cut, on_training_rows=own)
    return whole, by and by_subgroup(scored, whole)


def scored_rows(model: Result, used: Rows, predictor: Floats, by: str | None) -> Scored:
    """`predictor` is that of `used.one_outcome_each()`."""
    rows = used.one_outcome_each()
    weights, column = rows.weight_values(), rows.table.column(by) if by else None
    sampled = model.settings.weighting == "sampling" and used.weights is not None
    return Scored(
        model.outcome.response(rows.target),
        predictor,
        np.ones(rows.table.rows) if weights is None else weights,
        used.sampled_cases() if sampled else None,
        rows.cluster and _cluster_keys(rows, rows.cluster),
        subgroups=column and CategoryColumn(column.name, rows.positions(), column.labels()),
        count=rows.count if used.others else used.table.rows,
    )


def _cluster_keys(rows: Rows, cluster: Column) -> Any:
    """A row whose cluster is not known is one by itself."""
    keys = scrambled(~rows.positions().astype(np.uint64))
    if len(known := np.flatnonzero(cluster.labels().codes >= 0)):
        keys[known] = label_keys(cluster.take(known))
    return keys
