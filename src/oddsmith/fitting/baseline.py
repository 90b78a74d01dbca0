"""Summaries of the training rows that a model keeps, to know them again and to measure drift."""

from dataclasses import replace
from math import floor, log10
from operator import add
from typing import Any

import numpy as np
from scipy.special import log_softmax

from oddsmith.data.sources import Supply
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import quietly
from oddsmith.fitting.training import Training
from oddsmith.protocol import Data, InMemory
from oddsmith.result.overlap import sketch_of
from oddsmith.result.record import Baseline, Histogram
from oddsmith.result.result import Result
from oddsmith.solvers.tuning.search import mean_and_spread
from oddsmith.tables.table import Table, table_of_columns
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.kinds.text import distinct_texts
from oddsmith.terms.quantiles import round_cuts, tally

_PARTS = 10
# More rows than this would move no share enough to matter.
_ENOUGH_ROWS = 50_000


def with_summaries(model: Result, training: Training) -> Result:
    """Of the rows that it has just been fitted on, whose design spares encoding them."""
    table, weights = training.sample.table, training.sample.weight_values()
    rows, design = _sample(table.rows, table.rows), training.ready or training.designs[model.schema]
    sample = design if len(rows) == table.rows else design.take(rows)
    predictor = sample.predict(design.working(model.estimates))
    response = model.outcome.response(training.sample.target)[..., rows]
    counts = None if weights is None or model.settings.weighting == "sampling" else weights[rows]
    # Rows are known by their own counts, not by those with which a sample stands for them all.
    drawn = 1.0 if isinstance(training.parts, InMemory) else training.sample.count / model.rows
    counts = counts if counts is None or drawn == 1 else np.rint(counts * drawn)
    sketch = sketch_of(predictor, response, counts, drawn * len(rows) / table.rows)
    model = replace(model, statistics=replace(model.statistics, sketch=sketch))
    if training.ready is not None:
        return model
    own, shares = _tied(_as_scores(predictor)), None if weights is None else weights[rows]
    columns = {
        each.name: _histogram(numbers_of(each, table), rows, shares) for each in _measured(model)
    }
    if (held_out := training.held_out.get(model.schema)) is None:
        scores = [_histogram(each, slice(None), shares) for each in own]
    else:
        expected = _tied(_as_scores(_as_on_new_rows(predictor, held_out()[..., rows], shares)))
        scores = [_histogram(each, slice(None), shares) for each in expected]
        for at, values in enumerate(own):
            shown = _shares_of(values, scores[at].cuts, shares)
            scores[at] = replace(scores[at], own_shares=shown)
    return replace(model, baseline=Baseline(tuple(scores), columns))


def tables_for(model: Result, source: Supply) -> Data[Table]:
    """With what the model reads and any weights. They need no outcomes."""
    tables = source.tables([*inputs_of(model.schema), *filter(None, [model.roles.weights])] or None)
    return tables if isinstance(tables, InMemory) else tables.map(lambda t: t if t.rows else None)


def with_baseline(model: Result, source: Supply) -> Result:
    tables = tables_for(model, source)
    total, measured = tables.reduce(lambda table: table.rows, add), _measured(model)

    def of(part: Table) -> list[tuple[Any, ...]]:
        """The weights, scores and numbers of some rows, and the ends of each number's range."""
        table, weights = model.weighted_table(part)
        rows, inputs = _sample(table.rows, total), inputs_of(model.schema).values()
        some = table_of_columns([each.parsed(table).take(rows) for each in inputs], len(rows))
        numbers = np.reshape([numbers_of(each, table) for each in measured], (-1, table.rows))
        ends = np.column_stack([end.reduce(numbers, axis=1) for end in (np.fmin, np.fmax)])
        shares = np.ones(len(rows)) if weights is None else weights[rows]
        return [(shares, scores_of(model, some), numbers[:, rows], ends)]

    shares, scores, *numbers = map(np.hstack, zip(*tables.reduce(of, add), strict=True))
    rows = slice(len(shares))
    columns = {
        each.name: _histogram(values, rows, shares)
        for each, values in zip(measured, np.hstack(numbers), strict=True)
    }
    baseline = Baseline(tuple(_histogram(each, rows, shares) for each in scores), columns)
    return replace(model, baseline=baseline)


def _measured(model: Result) -> list[Input]:
    return [each for each in inputs_of(model.schema).values() if each.kind != "category"]


def _sample(rows: int, total: int) -> Indices:
    """Of a part that has so many of the `total` rows."""
    if total <= _ENOUGH_ROWS:
        return np.arange(rows)
    share = -(-rows * _ENOUGH_ROWS // total)
    return np.sort(np.random.default_rng(0).choice(rows, share, replace=False))


def _tied(scores: Floats) -> Floats:
    """Equal rows must tie, and BLAS may give them different last bits."""
    step = 1e-12 * (np.abs(scores).max() or 1.0)
    return np.rint(scores / step) * step


def _as_on_new_rows(own: Floats, held_out: Floats, weights: Floats | None) -> Floats:
    """A model that needs a penalty is surer of its own rows than it will be of new ones.

    A row that ties with another keeps its own score: it will come again, and get just that.
    """
    first = np.atleast_2d(_tied(own))[0]
    _, member, sizes = np.unique(first, return_inverse=True, return_counts=True)
    mean, spread = mean_and_spread(own, weights)
    return np.where((sizes[member] > 1) | np.isnan(held_out), own, mean + spread * held_out)


def numbers_of(each: Input, table: Table) -> Floats:
    """Free text is known by its length."""
    if each.kind == "number":
        return each.values(table)
    texts, places = distinct_texts(table.column(each.name))
    return np.array([len(text) or np.nan for text in texts], dtype=np.float64)[places]


def scores_of(model: Result, table: Table) -> Floats:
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
    return Histogram(cuts, _shares_of(sample, cuts, weights), *ends)


def _shares_of(values: Floats, cuts: tuple[float, ...], weights: Floats | None) -> Any:
    sizes = sizes_of(values, cuts, weights)
    return tuple((sizes / sizes.sum()).tolist())


def sizes_of(values: Floats, cuts: tuple[float, ...], weights: Floats | None) -> Floats:
    """The weight between each two cuts, and last that of the missing values."""
    places = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values, side="right"))
    return 1.0 * np.bincount(places, weights, len(cuts) + 2)
