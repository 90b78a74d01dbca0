"""The first half of a pass: each row's terms, and the dense block's share of their sums."""

from typing import Any, NamedTuple

import numpy as np

from oddsmith.design.arrays import Floats, namespace
from oddsmith.families import Family
from oddsmith.solvers.passes.dataset import Dataset


class Derivatives(NamedTuple):
    loss: float
    worst_loss: float
    residual: Floats
    """Weighted, as is `second`."""
    second: Floats
    coupling: Floats
    """What the Hessian is built from: `second`, or for several classes their probabilities."""
    lengths: Floats
    """The rest concerns the dense block alone, and means something only if it was asked for."""
    gradient: Floats
    squares: Floats
    firsts: Floats


_UNASKED = np.empty(0)


def plain_terms(
    batch: Dataset, family: Family, coefficients: Floats, scales: Floats | None, moments: bool
) -> Derivatives:
    """With `scales`, also the rows' lengths; with `moments`, `second @ Z**2` and `second @ Z`."""
    design = batch.design
    dense, span = design.dense.loaded(), slice(design.dense.width)
    predictor = dense.predict(coefficients[..., span])
    if design.others:
        predictor += design.predict_others(coefficients)
    if batch.offset is not None:
        predictor += batch.offset
    loss, residual, coupling = family.terms(predictor, batch.response)
    residual, second = batch.weighted(residual), batch.weighted(family.diagonal(coupling))
    squared = dense.squared() if moments or scales is not None else dense
    xp = namespace(loss)
    total: Any = xp.sum(loss) if batch.weights is None else loss @ batch.weights
    counted = loss if batch.weights is None else loss * xp.sign(batch.weights)
    return Derivatives(
        total,
        xp.max(counted),
        residual,
        second,
        coupling if coupling.ndim > 1 else second,
        _UNASKED if scales is None else squared.predict(scales[..., span]),
        dense.totals(residual),
        squared.totals(second) if moments else _UNASKED,
        dense.totals(second) if moments else _UNASKED,
    )
