"""A model's predictions beside the outcomes of some rows, as the metrics take them."""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.covariance.totals import Units
from oddsmith.data import Data
from oddsmith.fitting.keys import cluster_keys, label_keys
from oddsmith.io.columns import CategoryColumn
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.scored import Scored
from oddsmith.result.overlap import losses
from oddsmith.result.result import Result
from oddsmith.solve.tuning.folds import scrambled
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows


def scored_rows(model: Result, used: Rows, predictor: Floats, by: str | None) -> Scored:
    """`predictor` is that of `used.one_outcome_each()`."""
    rows = used.one_outcome_each()
    weights, column = rows.weight_values(), rows.table.column(by) if by else None
    sampled = model.settings.weighting == "sampling" and used.weights is not None
    return Scored(
        model.outcome.judged_response(rows.target),
        model.judged_predictor(predictor),
        np.ones(rows.table.rows) if weights is None else weights,
        used.sampled_cases() if sampled else None,
        label_keys(rows.sets) if rows.sets else rows.cluster and _cluster_keys(rows),
        subgroups=column and CategoryColumn(column.name, rows.positions(), column.labels()),
        count=rows.count if used.others else used.table.rows,
    )


def lenient_predictor(model: Result, rows: Rows) -> Floats:
    """Before any correction for the population, with whatever is new or missing as average."""
    predictor = model.rounded(
        model.schema.predictor(Reader(rows.table, "fill", "average"), model.estimates)
    )
    if (offset := rows.offset_values()) is not None:
        predictor += offset
    if model.random_intercept:
        predictor = model.random_intercept.added(predictor, rows.sets)
    return predictor - (model.prior.shift if model.prior else 0.0)


def own_scores(model: Result, by: str | None, used: Rows) -> Scored:
    """What was fitted to these rows."""
    return scored_rows(model, used, lenient_predictor(model, used.one_outcome_each()), by)


def weight_and_loss(model: Result, scored: Data[Scored]) -> Floats:
    def totals(rows: Scored) -> Floats:
        return np.array([rows.weights.sum(), rows.weights @ losses(model, rows, shifted=False)])

    return scored.reduce(totals, add)


def with_scored_loss(model: Result, parts: Data[Rows]) -> Result:
    """By which its rows are known, where the fit's loss is not that of its predictions."""
    if not (model.outcome.grouping or model.outcome.bands or model.pooling or model.gaps):
        return model
    loss = weight_and_loss(model, parts.map(lambda rows: own_scores(model, None, rows)))[1]
    return replace(model, statistics=replace(model.statistics, scored_loss=float(loss)))


def units_of(used: Rows, is_sampled: bool, design: SampleDesign | None) -> Units:
    """Of `used.one_outcome_each()`."""
    rows = used.one_outcome_each()
    starts = np.flatnonzero(np.diff(rows.positions(), prepend=-1))
    strata, copies = np.zeros(rows.table.rows, np.intp), rows.copies or rows.weights
    if design and rows.strata:
        strata = design.keys.searchsorted(label_keys(rows.strata))
    counts = np.ones(len(starts)) if is_sampled or not copies else copies.numbers()[starts]
    is_grouped = rows.cluster or (design and rows.strata)
    return Units(_cluster_keys(rows) if is_grouped else None, strata, starts, counts)


def _cluster_keys(rows: Rows) -> Any:
    """A row whose cluster is not known is one by itself."""
    keys = scrambled(~rows.positions().astype(np.uint64))
    codes = [each.labels().codes for each in (rows.cluster, rows.strata) if each]
    if len(known := np.flatnonzero(np.min(codes, axis=0) >= 0)):
        keys[known] = cluster_keys(rows if len(known) == len(keys) else rows.take(known))
    return keys
