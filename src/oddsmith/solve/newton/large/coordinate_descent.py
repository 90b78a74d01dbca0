"""Steps under L1 on sparse rows, by coordinate descent down the columns, with no Gram matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.glm.penalties.coordinates import on_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.hessian import Hessian
from oddsmith.solve.newton.large.nystrom import curvature_about_means
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective, Point

FEWEST_SWEEPS = 2
# With no more columns than this, their Gram matrix is always cheap.
_FEW_COLUMNS = 30
# Sweeping one entry takes about as long as so many operations of a factorisation.
_OPERATIONS_PER_ENTRY = 20


def suits_descent(objective: Objective) -> bool:
    """Whether descent down the columns is possible, and costs less than their Gram matrix."""
    family, penalty, design = objective.family, objective.penalty, objective.data.design
    if penalty.is_smooth or not penalty.is_ridge:  # The kernel knows only a diagonal ridge.
        return False
    if not objective.data.on_host or family.by_class or family.unit != "row":
        return False
    is_sparse = design.stored - design.dense.stored > design.dense.stored
    return is_sparse and design.width > _FEW_COLUMNS


@dataclass(frozen=True)
class ColumnDescent:
    """The exact Hessian of sparse rows in memory, known by their columns and curvatures."""

    diagonal: Floats
    columns: Any
    """The design as a CSC array."""
    weights: Floats
    """Each row's curvature."""
    means: Floats
    own: Floats
    """Each column's curvature about its mean."""
    intercept: bool
    sweeps: int

    @classmethod
    def at(cls, objective: Objective, point: Point) -> "ColumnDescent":
        assert point.diagonal is not None
        assert point.curvature is not None
        data, family = objective.data.sample, objective.family

        def second(batch: Dataset) -> Floats:
            predictor = batch.predictor(point.coefficients)
            return batch.weighted(family.loss_derivatives(predictor, batch.response)[2])

        columns, weights = data.design.by_column, data.collect(second)
        means, own = curvature_about_means(objective, point)
        intercept, sweeps = objective.source.design.intercept, point.curvature.sweeps
        return cls(point.diagonal, columns, weights, means, own, intercept, sweeps)

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        assert isinstance(penalty, ElasticNet)
        # About their means, the other columns have nothing to do with the intercept.
        curvatures = self.own + penalty.ridge
        curvatures[: self.intercept] = 0.0
        pull = gradient - self.means * gradient[0]
        known = self.columns, self.weights, self.means, penalty.ridge, curvatures
        point = on_columns(*known, *penalty.for_descent(coefficients, pull, sweeps=self.sweeps))[0]
        face = np.flatnonzero((point != 0) & (curvatures > 0))
        # Where the fewest sweeps were too slow, the columns in use may be solved for exactly.
        affordable = _OPERATIONS_PER_ENTRY * self.sweeps * self.columns.nnz
        is_small = 0 < len(face) < MOST_FOR_A_MATRIX and len(face) ** 3 < affordable
        if self.sweeps > FEWEST_SWEEPS and is_small:
            point[face] += self._on_face(face, point - coefficients, point, pull, penalty)
        step = point - coefficients
        step[: self.intercept] -= gradient[0] / self.own[0] + self.means @ step
        return step

    def _on_face(
        self, face: Indices, step: Floats, point: Floats, pull: Floats, penalty: Penalty
    ) -> Floats:
        """What must be added to the step, in the columns of the `face`, to make it exact there."""
        columns, means = self.columns[:, face], self.means[face]
        weighted, weight = columns.T * self.weights, self.weights.sum()
        hessian = (weighted @ columns).toarray() - weight * np.outer(means, means)
        slope = pull[face] + penalty.ridge[face] * step[face]
        slope += weighted @ (self.columns @ step - self.means @ step)
        own = penalty.select(face)
        return own.newton_step(point[face], slope, Hessian(hessian).plus(own.ridge), exactly=True)
