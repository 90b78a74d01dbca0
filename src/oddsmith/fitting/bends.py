"""A cheap test of whether curves would predict clearly better than a plain fit's lines."""

import numpy as np
from scipy.special import chdtri

from oddsmith.fitting.frame import ModelFrame
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.result.result import Result
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.quantiles import ranges_of

# A line is called bent by chance in one model out of so many.
_RARELY = 1000
# The bends must together promise this share of the loss.
_CLEAR_GAIN = 0.015
_MOST_NUMBERS = 200


def bent_numbers(
    model: Result, frame: ModelFrame, rows: Indices | slice, design: Design
) -> tuple[str, ...]:
    """By a score test of each number's tenths, the most bent first. `design` is of these `rows`."""
    family, schema, sample = model.distribution, model.schema, frame.sample
    is_plain = family.unit == "row" and not (model.smoothing or model.pooling or model.prior)
    if not (is_plain and model.baseline) or schema.has_text or schema.has_bins:
        return ()
    crossed = {
        name
        for each in schema.terms
        if not isinstance(each, Numeric) and each.variables
        for name in each.columns
    }
    numbers = [
        (term.column, span.start)
        for term, span in zip(schema.terms, schema.places, strict=True)
        if isinstance(term, Numeric) and term.column not in crossed
        if len(model.baseline.columns[term.column].cuts) > 1
    ]
    if not 0 < len(numbers) <= _MOST_NUMBERS:
        return ()
    design, offsets = design.uncentered(), sample.offset_values()
    predictor = design.predict(model.estimates[..., design.positions])
    predictor = predictor if offsets is None else predictor + offsets[rows]
    loss, slope, coupling = family.loss_derivatives(
        predictor,
        model.outcome.response(
            sample.target.take(rows) if isinstance(rows, np.ndarray) else sample.target
        ),
    )
    weights = frame.observations.each_weight[rows]
    total = float(loss @ weights)
    # Counts may vary more than their model says, as a measurement does.
    dispersion = 1.0 if family.has_classes else 2 * total / weights.sum()
    dispersion = dispersion if family.has_dispersion else max(dispersion, 1.0)
    dispersion *= weights @ weights / weights.sum() if frame.is_sampled else 1.0
    scores, sizes = (np.atleast_2d(each * weights) for each in (slope, family.diagonal(coupling)))
    columns, share, gains = np.argsort(design.positions), model.equations / len(scores), {}
    values: Floats = design.dense.entries()
    for name, place in numbers:
        cuts = model.baseline.columns[name].cuts
        tenths = ranges_of(values[:, columns[place] - design.intercept], cuts)
        statistic = share * sum(
            # Half an observation keeps a tenth that is nearly decided from counting for too much.
            float(np.sum(np.bincount(tenths, score) ** 2 / (np.bincount(tenths, size) + 0.5)))
            for score, size in zip(scores, sizes, strict=True)
        )
        df = model.equations * (len(cuts) - 1)
        if statistic > dispersion * chdtri(df, 1 / _RARELY / len(numbers)):
            gains[name] = (statistic - dispersion * df) / 2
    is_clear = sum(gains.values()) > _CLEAR_GAIN * total > 1e-12 * model.statistics.null_loss
    return tuple(sorted(gains, key=gains.__getitem__, reverse=True)) if is_clear else ()
