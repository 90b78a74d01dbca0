"""What a model saves so that it can be updated, if its covariance will not serve.

That is so under a ridge, which gives no covariance, and under robust errors.
"""

from dataclasses import replace

import numpy as np

from oddsmith.covariance.scores import Whitening
from oddsmith.fitting.assembly import Fit
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families.base import Family
from oddsmith.glm.sums import DIAGONAL, EXACT, pass_sums
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.dense import about_zero
from oddsmith.result.curvature import Curvature
from oddsmith.result.result import Result

# With more coefficients than this, only the Hessian's diagonal and its first row are kept.
# So it is with any free text, as only that form can take in new words.
_MOST_IN_FULL = 200
# A sample of so many rows shows the Hessian well enough.
_ENOUGH_ROWS = 10_000
MOST_FROM_A_COVARIANCE = 1000


def with_curvature(model: Result, fit: Fit) -> Result:
    if why_not_updated(model) or model.settings.missing == "impute":
        return model
    if not fit.l2:
        # A sandwich says how far the estimates may be wrong, not how firmly the rows hold them.
        if not model.settings.covariance or fit.estimate.root is None:
            return model
        if model.estimates.size > MOST_FROM_A_COVARIANCE:
            return model
        root = fit.estimate.root
        if model.distribution.by_class:
            root = root - root[:, [model.outcome.reference_place]]
        whitening = Whitening.of(model.distribution, replace(fit.estimate, root=root))
        return replace(model, curvature=Curvature.of(whitening.all_shared().root))
    return replace(
        model,
        curvature=_curvature(
            fit.data,
            model.distribution,
            fit.estimate.coefficients,
            fit.penalty.ridge,
            2 * fit.l2 * fit.data.total_weight,
            model.schema.has_text,
        ),
    )


def why_not_updated(model: Result) -> str:
    """The feature that keeps a model from being updated, or nothing."""
    settings = model.settings
    features = {
        "a study design": model.distribution.unit != "row",
        "a working correlation": model.correlation,
        f"the {model.outcome.link} link": model.distribution.is_bounded,
        "bins": model.schema.has_bins,
        "bounds": settings.bounded,
        "L1": settings.l1,
        "a term that has a penalty of its own": model.smoothing or model.schema.penalty_blocks,
    }
    return next((name for name, has in features.items() if has), "")


def _curvature(
    data: RowSource, family: Family, estimates: Floats, ridges: Floats, ridge: float, has_text: bool
) -> Curvature:
    """`ridges` are those of the design's columns, and `ridge` that of a new word."""
    rows = data.sample.to_host()
    if has_text or estimates.size > _MOST_IN_FULL:
        moments = moments_at(rows, family, estimates)
        moments[0] += rows.design.placed(ridges, estimates.shape[-1])
        return Curvature.of(moments, ridge)
    if rows.design.rows > _ENOUGH_ROWS:
        rows = rows.take(
            np.sort(np.random.default_rng(0).choice(rows.design.rows, _ENOUGH_ROWS, replace=False))
        )
    # It is inverted for the centred columns, as a large mean would cost all its digits.
    design, shape = rows.design, rows.shape
    hessian = pass_sums(rows, family, design.working(estimates), EXACT).gram
    assert hessian is not None
    hessian *= data.total_weight / rows.total_weight
    root = root_of(hessian + np.diag(np.broadcast_to(ridges, shape).ravel()), inverted=True)
    root = about_zero(root.reshape(-1, *shape), design.center)
    return Curvature.of(design.placed(root, estimates.shape[-1]))


def moments_at(data: RowSource, family: Family, estimates: Floats) -> Floats:
    """The diagonal and the first row of the loss's Hessian, in the order of the estimates."""
    design = data.design
    moments = pass_sums(
        data.uncentered(), family, estimates[..., design.positions], DIAGONAL
    ).moments
    assert moments is not None
    return design.placed(moments, estimates.shape[-1])


def root_of(matrix: Floats, inverted: bool = False, least: float = 1e-14) -> Floats:
    """Rows whose outer products add up to it, or to its inverse, wherever it is not singular.

    It goes by the correlations, so that units cost no digits. `least` is their rounding error.
    """
    scales = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh(matrix / scales / scales[:, None])
    kept, power = values > least * len(values), -1 if inverted else 1
    return (vectors[:, kept] * values[kept] ** (power / 2)).T * scales**power
