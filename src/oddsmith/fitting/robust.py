"""Sandwich covariances, with the conventions of R's sandwich package. A weight is so many rows."""

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Estimate
from oddsmith.engine.families import Family
from oddsmith.errors import OddsmithError
from oddsmith.memory import require_memory

_POWERS = {"HC0": 0.0, "HC1": 0.0, "HC2": 0.5, "HC3": 1.0}
# A row with this leverage is fitted exactly, so its residual says nothing about its variance.
_FULL_LEVERAGE = 1 - 1e-9


def whitened(data: Dataset, family: Family, estimate: Estimate) -> tuple[Floats, Floats, Floats]:
    """The rows in coordinates where the information is the identity, and their unweighted terms."""
    assert estimate.root is not None
    design, root = data.design, data.design.working(estimate.root)
    require_memory(
        24 * len(root) * data.response.size, "This analysis", "Use fewer rows or columns."
    )
    _, residual, second = family.terms(
        data.predictor(design.working(estimate.coefficients)), data.response
    )
    rows = design.predict(root.reshape(-1, design.width))
    return rows.reshape(len(root), *data.response.shape), residual, second


def sandwich_root(
    data: Dataset, family: Family, estimate: Estimate, kind: str, clusters: Indices | None
) -> Floats:
    """Like `estimate.root`, for the robust covariance."""
    assert estimate.root is not None
    rows, residual, second = whitened(data, family, estimate)
    weights, power = data.weighted(np.ones(data.design.rows)), _POWERS[kind]
    total, size = data.total_weight, len(rows)
    if total <= size:
        raise OddsmithError("Robust errors need more rows than coefficients. Use fewer columns.")
    scores = (rows * residual).reshape(size, -1, len(weights)).sum(axis=1).T
    if clusters is None:
        factor = total / (total - size) if kind == "HC1" else 1.0
        if power:
            scores *= _inflation(second * np.sum(rows**2, axis=0), power, kind)[:, None]
        scores *= np.sqrt(weights)[:, None]
    else:
        order = np.argsort(clusters, kind="stable")
        starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
        if len(starts) < 2:
            raise OddsmithError("Clustered errors need two or more clusters. Check that column.")
        factor = len(starts) / (len(starts) - 1) * ((total - 1) / (total - size)) ** (kind == "HC1")
        scores = np.add.reduceat((scores * weights[:, None])[order], starts)
        if power:
            factor = 1.0
            for place, members in enumerate(np.split(order, starts[1:])):
                own = rows[:, members]
                weighted, curved = own * weights[members], own * (weights * second)[members]
                # (I - H)**-power of the cluster's residuals, worked out among the coefficients.
                leverages, axes = np.linalg.eigh(curved @ own.T)
                safe = np.maximum(leverages, 1e-8)
                excess = axes * (_inflation(safe, power, kind) - 1) / safe @ axes.T
                scores[place] += weighted @ (excess @ (curved @ residual[members]) @ own)
    return np.tensordot(np.sqrt(factor) * np.linalg.qr(scores, mode="r"), estimate.root, axes=1)


def _inflation(leverages: Floats, power: float, kind: str) -> Floats:
    if leverages.max() > _FULL_LEVERAGE:
        raise OddsmithError(
            f"{kind} is undefined, as some row or cluster has a coefficient all to itself. Use "
            "HC1, "
            "or group rare levels."
        )
    return (1 - leverages) ** -power
