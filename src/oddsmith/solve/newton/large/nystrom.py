"""A preconditioner for more coefficients than a matrix is worth.

It is the Hessian's diagonal. For dense columns, Nyström's approximation adds the few directions in
which they move together, which a diagonal cannot see.
"""

import operator
from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.objective import Objective, Point

# Curvature this far below the diagonal is assumed to come from the ridge alone.
_LEAST_CURVATURE = 1e-6
_FACTORS = 16
# The factors' directions are guessed from a few rows, and then measured on a larger sample.
_PROBED_ROWS, _FEWEST_ROWS, _ROWS_FOR_A_COLUMN = 64, 1000, 2
# So many typical deviations from the centre make an outlier, which must not pass for a factor.
_WILD = 1e3


@dataclass(frozen=True)
class DiagonalHessian:
    diagonal: Floats
    curvature: Floats
    """Each column's curvature about its mean, without what the factors explain."""
    means: Floats
    least: Floats
    """A curvature that the Hessian is taken never to fall below."""
    shared: Floats | None = None
    """A few directions for each class in which columns move together, as Woodbury's correction."""

    @classmethod
    def at(cls, objective: Objective, point: Point) -> "DiagonalHessian":
        assert point.diagonal is not None
        # The curvature of a penalty's blocks is in these moments, as that of the rows is.
        (means, own), ridge = curvature_about_means(objective, point), objective.penalty.ridge
        factors, shared, unique = None, None, own
        if objective.penalty.is_smooth:
            # The factors describe the rows alone, so a block's curvature must not scale them.
            factors = objective.data.sample.once(_loadings) if objective.penalty.is_ridge else None
            if factors is not None:
                unique = own * np.maximum(1 - np.vecdot(factors.T, factors.T), _LEAST_CURVATURE)
        curvature = unique + ridge
        curvature[curvature <= 0] = 1.0
        least = np.maximum(ridge, _LEAST_CURVATURE * curvature)
        if objective.source.design.intercept:
            least[..., 0] = curvature[..., 0]
        if factors is not None:
            scaled = factors * (np.sqrt(own) / curvature)[..., None, :]
            inner = np.eye(len(factors)) + (scaled * curvature[..., None, :]) @ scaled.mT
            shared = np.linalg.inv(np.linalg.cholesky(inner)) @ scaled
        return cls(point.diagonal, curvature, means, least, shared)

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        pull = self.means * gradient[..., :1] - gradient
        step = penalty.proximal_step(coefficients, pull / self.curvature, self.curvature)
        if self.shared is not None:
            step -= (pull[..., None, :] @ self.shared.mT @ self.shared)[..., 0, :]
        step[..., 0] -= np.vecdot(self.means, step)
        return step

    def farthest(self, pull: Floats) -> float:
        """The most that the optimum can be away, in the same units as a step's length."""
        pull = pull - self.means * pull[..., :1]
        return float(np.sqrt(np.vdot(pull, pull / self.least)))


def curvature_about_means(objective: Objective, point: Point) -> tuple[Floats, Floats]:
    """Each column's mean, weighted by curvature, and the loss's curvature about it."""
    assert point.sums.moments is not None
    squares, firsts = point.sums.moments
    total = firsts[..., :1] if objective.source.design.intercept else 0.0
    # Every row's curvature may have underflowed.
    means = firsts / np.where(total > 0, total, np.inf)
    means[..., 0] = 0.0
    return means, np.maximum(squares - means * firsts, 1e-12 * squares)


def _loadings(data: Dataset) -> Floats | None:
    """Rows `F`, where `F.T @ F` is the leading part of the columns' correlation matrix."""
    design = data.design
    if design.others or not data.on_host or design.width <= design.intercept + 1:
        return None
    step = design.rows // max(_FEWEST_ROWS, _ROWS_FOR_A_COLUMN * design.width) | 1
    data = data if step == 1 else data.take(slice(None, None, step))
    probed = design.take(slice(None, None, design.rows // _PROBED_ROWS | 1)).array()
    probed = (probed - design.intercept * probed.mean(axis=0)) / design.spread
    probed = np.clip(probed, -_WILD, _WILD)
    directions = np.linalg.eigh(probed @ probed.T)[1].T[-min(_FACTORS, design.width) :] @ probed
    directions /= design.spread

    sums = data.total(partial(_products, directions), operator.add) / (data.total_weight or 1.0)
    means, squares, products = sums[0] * design.intercept, sums[1], sums[2:]
    products -= np.outer(directions @ means, means)
    variances, inner = squares - means**2, products @ directions.T
    if not np.isfinite(inner).all():
        return None
    sizes, turns = np.linalg.eigh(inner)
    kept = sizes > 1e-8 * sizes.max()
    deviations = np.sqrt(np.where(variances > 1e-8 * squares, variances, np.inf))
    return (turns[:, kept] / np.sqrt(sizes[kept])).T @ products / deviations


def _products(directions: Floats, batch: Dataset) -> Floats:
    dense, weights = batch.design.dense.loaded(), batch.weighted(np.ones(batch.design.rows))
    along = dense.totals(dense.predict(directions) * weights)
    return np.vstack([dense.moments(weights)[::-1], along])
