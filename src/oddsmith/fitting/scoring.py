"""A model's predictions beside the outcomes of some rows, as the metrics take them."""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from oddsmith.covariance.survey import SampleDesign, Units
from oddsmith.data import Data
from oddsmith.fitting.encoding import cluster_keys, label_keys
from oddsmith.io.columns import CategoryColumn, NumberColumn
from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.scored import Scored
from oddsmith.options import Unseen
from oddsmith.result.result import Result
from oddsmith.result.training_rows import Clues, losses
from oddsmith.solve.tuning.folds import scrambled
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.reader import Reader, Surprises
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
    """The scores that the fit itself gave to these training rows."""
    return scored_rows(model, used, lenient_predictor(model, used.one_outcome_each()), by)


def weight_and_loss(model: Result, scored: Data[Scored]) -> Floats:
    def totals(rows: Scored) -> Floats:
        return np.array([rows.weights.sum(), rows.weights @ losses(model, rows, shifted=False)])

    return scored.reduce(totals, add)


def predicted_with_clues(
    model: Result, by: str | None, unseen: Unseen, used: Rows
) -> tuple[Clues, Surprises]:
    """As prediction scores any rows, with what may show them to be the model's own."""
    rows = used.one_outcome_each()
    predictor, surprises = model.quiet_predictor(
        rows.table, unseen, rows.offset_values(), rows.sets
    )
    return Clues.of(model, rows, scored_rows(model, used, predictor, by)), surprises


def as_cases(outcome: Outcome, population: tuple[float, float] | None, used: Rows) -> Rows:
    """With one outcome each, and weighted to stand for a frame's `population`."""
    rows = used.one_outcome_each()
    if population is None:
        return rows
    weights, factors = rows.weight_values(), _factors(population, outcome.response(rows.target))
    weights = factors if weights is None else factors * weights
    return replace(rows, weights=NumberColumn("weights", rows.target.origin, weights))


def in_population(population: tuple[float, float] | None, rows: Scored) -> Scored:
    """Weighted to stand for a frame's `population`."""
    if population is None:
        return rows
    weights = rows.weights * _factors(population, rows.response)
    return replace(rows, weights=weights, cases=rows.cases_or_weights)


def _factors(population: tuple[float, float], events: Floats) -> Floats:
    rate, drawn = population
    return np.where(events, rate / (drawn or 1.0), (1 - rate) / (1 - drawn or 1.0))


def units_of(used: Rows, is_sampled: bool, design: SampleDesign | None) -> Units:
    """The independent units that the rows of `used.one_outcome_each()` belong to."""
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
