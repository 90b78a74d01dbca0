"""The first half of a pass: each row's terms, and the dense block's share of their sums."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, namespace
from oddsmith.solve.passes.dataset import Dataset


@dataclass(frozen=True)
class Curvature:
    """A request for the Hessian: exact, sketched from the rows that weigh most, or its diagonal.

    A row's length is `sum(scales * row**2)`. With `scales` the inverse diagonal of an earlier
    Hessian, length times curvature is close to the row's leverage. A sketch takes each row with
    probability `rate` times that, and weights it by the inverse, so rare flags are never missed.
    """

    scales: Floats | None = None
    rate: float = np.inf
    """About the rows taken for each coefficient. 0 asks for the diagonal alone."""
    renews: bool = True
    """Whether it is to replace the metric in use, or only to check it."""
    sweeps: int = 0
    """If any, the columns themselves stand for it, and a step takes at least so many down them."""

    @property
    def exact(self) -> bool:
        return self.rate == np.inf

    @property
    def has_moments(self) -> bool:
        return not self.rate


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
    batch: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> Derivatives:
    """If asked, also the rows' lengths, and the moments `second @ Z**2` and `second @ Z`."""
    design, scales = batch.design, None if curvature is None else curvature.scales
    moments = curvature is not None and curvature.has_moments
    dense, span = design.dense.loaded(), slice(design.dense.width)
    predictor = dense.predict(coefficients[..., span])
    if design.others:
        predictor += design.predict_others(coefficients)
    if batch.offset is not None:
        predictor += batch.offset
    loss, residual, coupling = family.loss_derivatives(predictor, batch.response)
    residual = batch.weighted(residual)
    second = batch.weighted(family.diagonal(coupling)) if curvature else _UNASKED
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
