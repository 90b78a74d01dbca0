"""Summaries of the training rows that a model keeps, to know them again and to measure drift."""

from dataclasses import replace
from functools import partial
from itertools import islice
from operator import add
from typing import Any

import numpy as np
from scipy.special import log_softmax

from oddsmith.data import Data, InMemory
from oddsmith.errors import quietly
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scoring import as_cases
from oddsmith.io.streams.sums import added
from oddsmith.io.table import Table, table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.result.overlap import bin_scores, sketch_of
from oddsmith.result.record import Baseline, Histogram
from oddsmith.result.result import Result
from oddsmith.solve.tuning.search import mean_and_spread
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.quantiles import (
    equal_parts,
    first_gaps,
    in_rising_order,
    ranges_of,
    typical_rows,
)
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.words.texts import Texts

_PARTS = 10
# More rows than this would move no share enough to matter.
_ENOUGH_ROWS = 50_000
_VALUES_AT_ONCE = 2**18


def with_summaries(model: Result, frame: ModelFrame) -> Result:
    """Of the rows that it has just been fitted on, whose design spares encoding them."""
    table, weights = frame.sample.table, frame.sample.weight_values()
    rows, design = (
        _sample(table.rows, table.rows),
        frame.matrix or frame.designs.get(model.schema),
    )
    if design is None:  # It was imputed, or its points were rounded.
        some = table if isinstance(rows, slice) else table.take(rows)
        predictor = model.rounded(model.schema.predictor(Reader(some), model.estimates))
    else:
        # Centring would copy the design, and picking a good share of its rows is slower than a
        # product.
        design, estimates = design.uncentered(), model.estimates[..., design.positions]
        if frame.matrix is None and table.rows <= 8 * _ENOUGH_ROWS:
            predictor = design.predict(estimates)[..., rows]
        else:
            predictor = design.take(rows).predict(estimates)
    response, judged = model.outcome.judged_response(frame.sample.target)[..., rows], predictor
    if model.distribution.unit != "row" or model.outcome.link:  # As `evaluate` will see them.
        given = frame.sample.offset_values()
        offset = 0.0 if given is None else given[rows]
        judged = predictor + offset
        if model.random_intercept and frame.sample.sets:
            sets = frame.sample.sets
            judged = model.random_intercept.added(judged, sets, rows)
        judged = model.judged_predictor(judged) - offset
    counts = None if weights is None or model.settings.weighting == "sampling" else weights[rows]
    # Rows are known by their own counts, not by those with which a sample stands for them all.
    drawn = 1.0 if isinstance(frame.parts, InMemory) else frame.sample.count / model.rows
    counts = counts if counts is None or drawn == 1 else np.rint(counts * drawn)
    if by_bins := bool(model.scale and model.scale.whole):
        judged = bin_scores(model, table if isinstance(rows, slice) else table.take(rows))
    sketch = sketch_of(judged, response, counts, drawn * predictor.shape[-1] / table.rows)
    sketch = sketch and replace(sketch, by_bins=by_bins)
    model = replace(model, statistics=replace(model.statistics, sketch=sketch))
    if frame.matrix is not None:
        return model
    own, shares = _tied(_as_scores(predictor)), None if weights is None else weights[rows]
    if (held_out := frame.held_out_scores.get(model.schema)) is None:
        scores = _histograms(own, shares, _ends(own))
    else:
        expected = _tied(_as_scores(_as_on_new_rows(predictor, held_out()[..., rows], shares)))
        scores = _histograms(expected, shares, _ends(expected))
        for at, values in enumerate(own):
            sizes = sizes_of(values, scores[at].cuts, shares)
            scores[at] = replace(scores[at], own_shares=tuple((sizes / sizes.sum()).tolist()))
    partly = {
        each.column
        for term in model.schema.terms
        for each in term.categories
        if each.expected or model.gaps
    }
    levels = _of_levels(
        [each for each in inputs_of(model.schema).values() if each.name in partly or each.special],
        frame.parts,
    )
    return replace(model, baseline=Baseline(tuple(scores), _of_columns(model, frame), levels))


def _of_columns(model: Result, frame: ModelFrame) -> dict[str, Histogram]:
    table, weights, spans = (
        frame.sample.table,
        frame.sample.weight_values(),
        frame.schema.spans,
    )
    measured, (rows, weights) = _measured(model), typical_rows(table.rows, weights)
    samples, ends = [], []
    for each in measured:
        samples.append((values := numbers_of(each, table))[rows])
        ends.append(spans.get((each.name, each.special)) or _ends(values))
    found = _histograms(samples, weights, np.array(ends))
    return {each.name: histogram for each, histogram in zip(measured, found, strict=True)}


def with_baseline(model: Result, parts: Data[Rows]) -> Result:
    """From the parts of a frame."""
    total, measured = parts.reduce(lambda rows: rows.table.rows, add), _measured(model)

    def of(part: Rows) -> list[tuple[Any, ...]]:
        """The weights, scores and numbers of some rows, and the ends of each number's range."""
        cases = part.one_outcome_each()
        table, weights = cases.table, cases.weight_values()
        rows = np.arange(table.rows)[_sample(table.rows, total)]
        inputs = inputs_of(model.schema).values()
        some = table_of_columns([each.parsed(table).take(rows) for each in inputs], len(rows))
        numbers = np.reshape([numbers_of(each, table) for each in measured], (-1, table.rows))
        shares = np.ones(len(rows)) if weights is None else weights[rows]
        return [(shares, scores_of(model, some), numbers[:, rows], _ends(numbers))]

    shares, scores, numbers, ends = map(np.hstack, zip(*parts.reduce(of, add), strict=True))
    found = _histograms(numbers, shares, _ends(ends))
    columns = {each.name: histogram for each, histogram in zip(measured, found, strict=True)}
    labelled = [each for each in inputs_of(model.schema).values() if each.shares or each.special]
    scored = tuple(_histograms(scores, shares, _ends(scores)))
    return replace(model, baseline=Baseline(scored, columns, _of_levels(labelled, parts)))


def with_population_baseline(model: Result, parts: Data[Rows]) -> Result:
    """From its own rows, if they have more or fewer events than their population."""
    if not (model.prior and model.baseline):
        return model
    rates = model.prior.population_rate, float(np.sum(model.seen.mean_response))
    weighted = with_baseline(model, parts.map(partial(as_cases, model.outcome, rates))).baseline
    return replace(model, baseline=replace(model.baseline, population=weighted))


def _of_levels(inputs: list[Input], parts: Data[Rows]) -> dict[str, tuple[float, ...]]:
    def of(part: Rows) -> list[Floats]:
        rows = part.one_outcome_each()
        return [level_sizes(each, rows.table, rows.weight_values())[0] for each in inputs]

    sizes = parts.reduce(of, added) if inputs else []
    pairs = zip(inputs, sizes, strict=True)
    return {each.name: tuple((own / own.sum()).tolist()) for each, own in pairs}


def level_sizes(each: Input, table: Table, weights: Floats | None) -> tuple[Floats, int, int]:
    """The weight of each level, the gaps and other labels; and the rows missing and unseen.

    A number's levels are its special codes, and its other labels are its amounts.
    """
    if each.kind == "number":
        codes = ranges_of(
            each.notation.values(table.column(each.name), each.dates), (), each.special
        )
        return np.roll(np.bincount(codes, weights, len(each.special) + 2), -1) + 0.0, 0, 0
    labels, levels = each.labels(table), each.levels
    known, gaps = len(levels) - (None in levels), labels.codes < 0
    missing, other = levels.index(None) if None in levels else len(levels), len(levels) + 1
    places = np.where(gaps, missing, np.where(labels.codes < known, labels.codes, other))
    unseen = 0 if each.other else np.count_nonzero(labels.codes >= known + len(each.averaged))
    return 1.0 * np.bincount(places, weights, other + 1), int(gaps.sum()), int(unseen)


def _measured(model: Result) -> list[Input]:
    return [each for each in inputs_of(model.schema).values() if each.kind != "category"]


def _sample(rows: int, total: int) -> Indices | slice:
    """Of a part that has so many of the `total` rows."""
    if total <= _ENOUGH_ROWS:
        return slice(None)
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
    texts = Texts.of(table.column(each.name), each.alphabet)
    return np.where(texts.lengths, texts.lengths, np.nan)[texts.places]


def scores_of(model: Result, table: Table) -> Floats:
    """Without any offset, and with whatever is new or missing taken as average."""
    with quietly():
        lenient = replace(model, settings=replace(model.settings, missing="fill"))
        lenient = replace(lenient, random_intercept=None)
        return _as_scores(lenient.predictor(table, "average", offset=np.zeros(table.rows)))


def _as_scores(predictor: Floats) -> Floats:
    return log_softmax(predictor, axis=0) if predictor.ndim > 1 else predictor[None]


def _ends(values: Floats) -> Floats:
    return np.stack([np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)], axis=-1)


def _histograms(lines: Any, weights: Floats | None, ends: Floats) -> list[Histogram]:
    """Of lines of values, many at once. `ends` are those of all the rows, not only of these."""
    if not len(lines):
        return []
    ends = np.where(np.isfinite(ends), ends, 0.0)
    low, high = ends.T
    # The range is rounded outwards, so that it gives away no row's own value.
    width = np.where(high > low, high / 2 - low / 2, np.where(high, abs(high), 1.0))
    lows = np.fmin(low, _rounded(low, width / 100, np.floor)).tolist()
    highs = np.fmax(high, _rounded(high, width / 100, np.ceil)).tolist()
    step = max(_VALUES_AT_ONCE // len(lines[0]), 1)
    batches = (np.asarray(lines[at : at + step]) for at in range(0, len(lines), step))
    parts = (each for batch in batches for each in _cuts_and_shares(batch, weights))
    return [Histogram(*each, *both) for each, *both in zip(parts, lows, highs, strict=True)]


def _cuts_and_shares(lines: Floats, weights: Floats | None) -> list[tuple[Any, Any]]:
    ordered, weights = in_rising_order(lines, weights)
    places, length = equal_parts(ordered, weights, _PARTS), ordered.shape[1]
    low, high = ordered.take(places - 1), ordered.take(places)
    # About halfway, so that rounding in a score cannot carry a common value across a cut.
    middle = _rounded(low / 2 + high / 2, high / 2 - low / 2, np.rint)
    cuts = iter(np.where((low < middle) & (middle <= high), middle, high).tolist())
    starts = np.arange(0, ordered.size, length)
    edges = np.sort(np.concatenate([starts, places, first_gaps(ordered), [ordered.size]]))
    if weights is None:
        sizes = np.diff(edges) / length
    else:
        sizes = np.diff(np.append(0, np.cumsum(weights))[edges]) / weights[0].sum()
    shares, counts = iter(sizes.tolist()), np.bincount(places // length, minlength=len(lines))
    return [(tuple(islice(cuts, n)), tuple(islice(shares, n + 2))) for n in counts.tolist()]


def _rounded(values: Floats, most: Floats, how: Any) -> Floats:
    """To multiples of the largest power of ten that is not above `most`, or else NaN."""
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(most))
        # Unlike a tenth, ten is exact.
        up, down = 10 ** np.maximum(-power, 0), 10 ** np.maximum(power, 0)
        rounded = how(values * up / down) * down / up
    return np.where(np.isfinite(rounded), rounded, np.nan)


def sizes_of(values: Floats, cuts: tuple[float, ...], weights: Floats | None) -> Floats:
    """The weight between each two cuts, and last that of the missing values."""
    return 1.0 * np.bincount(ranges_of(values, cuts), weights, len(cuts) + 2)
