"""Summaries of the training rows that a model keeps, to measure drift against."""

from dataclasses import replace
from math import floor, log10
from typing import Any

import numpy as np
from scipy.special import log_softmax

from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import Design
from oddsmith.errors import quietly
from oddsmith.model.model import Model
from oddsmith.model.record import Baseline, Histogram
from oddsmith.schema.inputs import Input, inputs_of
from oddsmith.schema.quantiles import round_cuts, tally
from oddsmith.schema.words import distinct_texts
from oddsmith.tables.table import Table, table_of_columns

_PARTS = 10
# More rows than this would move no share enough to matter.
_ENOUGH_ROWS = 50_000


def with_baseline(
    model: Model, table: Table, weights: Floats | None, design: Design | None = None
) -> Model:
    """`table` has the rows that the model was fitted on. Their `design` spares encoding them."""
    rows = np.arange(table.rows)
    if table.rows > _ENOUGH_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(table.rows, _ENOUGH_ROWS, replace=False))
    inputs, shares = inputs_of(model.schema).values(), None if weights is None else weights[rows]
    columns = {
        each.name: _histogram(numbers_of(each, table), rows, shares)
        for each in inputs
        if each.kind != "category"
    }
    if design is None:
        sample = table_of_columns([each.parsed(table).take(rows) for each in inputs], len(rows))
        scored = scores_of(model, sample)
    else:
        scored = _as_scores(design.take(rows).predict(design.working(model.estimates)))
        # Equal rows must tie, and BLAS may give them different last bits.
        step = 1e-12 * (np.abs(scored).max() or 1.0)
        scored = np.rint(scored / step) * step
    scores = [_histogram(each, slice(None), shares) for each in scored]
    return replace(model, baseline=Baseline(tuple(scores), columns))


def numbers_of(each: Input, table: Table) -> Floats:
    """Free text is known by its length."""
    if each.kind == "number":
        return each.values(table)
    texts, places = distinct_texts(table.column(each.name))
    return np.array([len(text) or np.nan for text in texts], dtype=np.float64)[places]


def scores_of(model: Model, table: Table) -> Floats:
    """Without any offset, and with whatever is new or missing taken as average."""
    with quietly():
        lenient = replace(model, settings=replace(model.settings, missing="fill"))
        return _as_scores(lenient.predictor(table, "average", offset=np.zeros(table.rows)))


def _as_scores(predictor: Floats) -> Floats:
    return log_softmax(predictor, axis=0) if predictor.ndim > 1 else predictor[None]


def _histogram(values: Floats, rows: Any, weights: Floats | None) -> Histogram:
    sample = values[rows]
    present = ~np.isnan(sample)
    if not present.any():
        return Histogram((), (0.0, 1.0), 0.0, 0.0)
    distinct, counts = tally(sample[present], None if weights is None else weights[present])
    # Halfway, so that rounding in a score cannot carry a common value across a cut.
    cuts = round_cuts(distinct, counts, _PARTS, between=True)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    # The range is rounded outwards, so that it gives away no row's own value.
    step = 10.0 ** (floor(log10(high / 2 - low / 2 or abs(high) or 1.0)) - 2)
    ends = (
        min(low, float(f"{np.floor(low / step) * step:.14g}")),
        max(high, float(f"{np.ceil(high / step) * step:.14g}")),
    )
    return Histogram(cuts, tuple(shares_of(sample, cuts, weights).tolist()), *ends)


def shares_of(values: Floats, cuts: tuple[float, ...], weights: Floats | None) -> Floats:
    places = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
    counts = np.bincount(places, weights, len(cuts) + 2)
    return counts / counts.sum()
