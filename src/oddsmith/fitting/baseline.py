"""Summaries of the training rows that a model keeps, to know them again and to measure drift."""

from dataclasses import replace
from functools import partial
from itertools import islice
from operator import add
from typing import Any

import numpy as np
from scipy.special import log_softmax

from oddsmith.data import Data, InMemory, added
from oddsmith.errors import quietly
from oddsmith.fitting.bends import bent_numbers
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.scoring import as_cases
from oddsmith.io.table import Table, table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.result.importance import spreads_of
from oddsmith.result.record import Baseline, Histogram, Sketch
from oddsmith.result.result import Result
from oddsmith.result.training_rows import bin_scores, sketch_of
from oddsmith.solve.tuning.search import mean_and_spread
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.quantiles import (
    equal_parts,
    first_gaps,
    in_rising_order,
    ranges_of,
    rounded_to,
    typical_rows,
)
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import inputs_of
from oddsmith.terms.text.tokens import Texts

_PARTS = 10
# More rows than this would move no share enough to matter.
_ENOUGH_ROWS = 50_000
# So many rows give a spread to within about a hundredth. A wide table makes do with fewer.
_ROWS_FOR_SPREADS, _VALUES_FOR_SPREADS, _FEWEST_ROWS = 6000, 2**19, 500
_VALUES_AT_ONCE = 2**18


def with_summaries(model: Result, frame: ModelFrame) -> Result:
    """With the sketch and the baseline of the rows that it has just been fitted on."""
    size = frame.sample.table.rows
    rows = _sample(size, size)
    predictor = _predictor(model, frame, rows)
    statistics = replace(model.statistics, sketch=_sketch(model, frame, rows, predictor))
    model = replace(model, statistics=statistics)
    if frame.matrix is not None:
        return with_spreads(model, frame)
    scores = _of_scores(model, frame, rows, predictor)
    # The terms already know the shares of other categories.
    with_gaps = {each.column for each in model.schema.categories if each.expected or model.gaps}
    inputs = inputs_of(model.schema).values()
    levels = _of_levels([e for e in inputs if e.name in with_gaps or e.special], frame.parts)
    baseline = Baseline(scores, _of_columns(model, frame), levels)
    return with_spreads(replace(model, baseline=baseline), frame)


def with_spreads(model: Result, frame: ModelFrame) -> Result:
    """With how much each term matters, and which lines ought to be curves."""
    size = frame.sample.table.rows
    design = frame.matrix or frame.designs.get(model.schema)
    width = design.dense.width if design else len(model.schema.terms)
    most = max(min(_ROWS_FOR_SPREADS, _VALUES_FOR_SPREADS // max(width, 1)), _FEWEST_ROWS)
    rows: Indices | slice = slice(None)
    if size > most:
        rows = np.sort(np.random.default_rng(0).choice(size, most, replace=False))
    if design is None:  # The rows were imputed, or had gaps that were fitted afterwards.
        design = model.schema.design(Reader(_table_of(frame, rows), unseen="average"))
    elif size > most:
        design = design.uncentered().take(rows).loaded()
    weights = frame.sample.weight_values()
    spreads = spreads_of(model, design, None if weights is None else weights[rows], not model.gaps)
    with np.errstate(all="ignore"):
        bent = bent_numbers(model, frame, rows, design)
    return replace(model, statistics=replace(model.statistics, spreads=spreads, bent=bent))


def _table_of(frame: ModelFrame, rows: Indices | slice) -> Table:
    return frame.sample.table if isinstance(rows, slice) else frame.sample.table.take(rows)


def _predictor(model: Result, frame: ModelFrame, rows: Indices | slice) -> Floats:
    """Of some rows of the sample, without any offset. The fit's design spares encoding them."""
    design = frame.matrix or frame.designs.get(model.schema)
    if design is None:  # The rows were imputed, or the points were rounded.
        reader = Reader(_table_of(frame, rows))
        return model.rounded(model.schema.predictor(reader, model.estimates))
    # Centring would copy the design, and picking many of its rows is slower than a product.
    design, estimates = design.uncentered(), model.estimates[..., design.positions]
    if frame.matrix is None and frame.sample.table.rows <= 8 * _ENOUGH_ROWS:
        return design.predict(estimates)[..., rows]
    return design.take(rows).predict(estimates)


def _sketch(
    model: Result, frame: ModelFrame, rows: Indices | slice, predictor: Floats
) -> Sketch | None:
    """The rows are scored as `evaluate` will score them, so that it can know them again."""
    sample, scores = frame.sample, predictor
    by_bins = bool(model.scale and model.scale.whole)
    if by_bins:
        scores = bin_scores(model, _table_of(frame, rows))
    elif model.distribution.unit != "row" or model.outcome.link:
        offsets = sample.offset_values()
        offset = 0.0 if offsets is None else offsets[rows]
        scores = predictor + offset
        if model.random_intercept and sample.sets:
            scores = model.random_intercept.added(scores, sample.sets, rows)
        scores = model.judged_predictor(scores) - offset
    weights = sample.weight_values()
    counts = None if weights is None or frame.is_sampled else weights[rows]
    # Rows are known by their own counts, not by those with which a sample stands for them all.
    drawn = 1.0 if isinstance(frame.parts, InMemory) else sample.count / model.rows
    if counts is not None and drawn != 1:
        counts = np.rint(counts * drawn)
    response = model.outcome.judged_response(sample.target)[..., rows]
    sketch = sketch_of(scores, response, counts, drawn * predictor.shape[-1] / sample.table.rows)
    return sketch and replace(sketch, by_bins=by_bins)


def _of_scores(
    model: Result, frame: ModelFrame, rows: Indices | slice, predictor: Floats
) -> tuple[Histogram, ...]:
    """If folds chose a penalty, new rows are compared with the held-out scores."""
    own, weights = _tied(_as_scores(predictor)), frame.sample.weight_values()
    shares = None if weights is None else weights[rows]
    if (held_out := frame.held_out_scores.get(model.schema)) is None:
        return tuple(_histograms(own, shares, _ends(own)))
    expected = _tied(_as_scores(_as_on_new_rows(predictor, held_out()[..., rows], shares)))
    found = _histograms(expected, shares, _ends(expected))
    for at, values in enumerate(own):
        sizes = sizes_of(values, found[at].cuts, shares)
        found[at] = replace(found[at], own_shares=tuple((sizes / sizes.sum()).tolist()))
    return tuple(found)


def _of_columns(model: Result, frame: ModelFrame) -> dict[str, Histogram]:
    table, weights, spans = frame.sample.table, frame.sample.weight_values(), frame.schema.spans
    measured, (rows, weights) = _measured(model), typical_rows(table.rows, weights)
    samples, ends = [], []
    for each in measured:
        samples.append((values := numbers_of(each, table))[rows])
        ends.append(spans.get((each.name, each.special)) or _ends(values))
    found = _histograms(samples, weights, np.array(ends))
    return {each.name: histogram for each, histogram in zip(measured, found, strict=True)}


def with_baseline(model: Result, parts: Data[Rows]) -> Result:
    """With these rows, the `parts` of any frame, as what drift is measured against."""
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
    """With a second baseline, in which its own rows are weighted to any `population_rate`."""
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
    """Which to look at, of a part that has so many of the `total` rows."""
    if total <= _ENOUGH_ROWS:
        return slice(None)
    share = -(-rows * _ENOUGH_ROWS // total)
    return np.sort(np.random.default_rng(0).choice(rows, share, replace=False))


def _tied(scores: Floats) -> Floats:
    """Equal rows must tie, and BLAS may give them different last bits."""
    step = 1e-12 * (np.abs(scores).max() or 1.0)
    return np.rint(scores / step) * step


def _as_on_new_rows(own: Floats, held_out: Floats, weights: Floats | None) -> Floats:
    """Held-out scores on the model's scale, as it is surer of its own rows than of new ones.

    A row that ties with another keeps its own score: it will come again, and get just that.
    """
    first = np.atleast_2d(_tied(own))[0]
    _, member, sizes = np.unique(first, return_inverse=True, return_counts=True)
    mean, spread = mean_and_spread(own, weights)
    return np.where((sizes[member] > 1) | np.isnan(held_out), own, mean + spread * held_out)


def numbers_of(each: Input, table: Table) -> Floats:
    """A column as numbers to compare. For free text, those are its lengths."""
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
    """One for each line of values. `ends` are those of all the rows, not only of these."""
    if not len(lines):
        return []
    ends = np.where(np.isfinite(ends), ends, 0.0)
    low, high = ends.T
    # The range is rounded outwards, so that it gives away no row's own value.
    width = np.where(high > low, high / 2 - low / 2, np.where(high, abs(high), 1.0))
    lows = np.fmin(low, rounded_to(low, width / 100, np.floor)).tolist()
    highs = np.fmax(high, rounded_to(high, width / 100, np.ceil)).tolist()
    step = max(_VALUES_AT_ONCE // len(lines[0]), 1)
    batches = (np.asarray(lines[at : at + step]) for at in range(0, len(lines), step))
    parts = (each for batch in batches for each in _cuts_and_shares(batch, weights))
    return [Histogram(*each, *both) for each, *both in zip(parts, lows, highs, strict=True)]


def _cuts_and_shares(lines: Floats, weights: Floats | None) -> list[tuple[Any, Any]]:
    ordered, weights = in_rising_order(lines, weights)
    places, length = equal_parts(ordered, weights, _PARTS), ordered.shape[1]
    low, high = ordered.take(places - 1), ordered.take(places)
    # About halfway, so that rounding in a score cannot carry a common value across a cut.
    middle = rounded_to(low / 2 + high / 2, high / 2 - low / 2, np.rint)
    cuts = iter(np.where((low < middle) & (middle <= high), middle, high).tolist())
    starts = np.arange(0, ordered.size, length)
    edges = np.sort(np.concatenate([starts, places, first_gaps(ordered), [ordered.size]]))
    if weights is None:
        sizes = np.diff(edges) / length
    else:
        sizes = np.diff(np.append(0, np.cumsum(weights))[edges]) / weights[0].sum()
    shares, counts = iter(sizes.tolist()), np.bincount(places // length, minlength=len(lines))
    return [(tuple(islice(cuts, n)), tuple(islice(shares, n + 2))) for n in counts.tolist()]


def sizes_of(values: Floats, cuts: tuple[float, ...], weights: Floats | None) -> Floats:
    """The weight between each two cuts, and last that of the missing values."""
    return 1.0 * np.bincount(ranges_of(values, cuts), weights, len(cuts) + 2)
