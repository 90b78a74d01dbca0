"""What stands for the Hessian when a gradient is turned into a step."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.hessian import Hessian, Inverse
from oddsmith.solve.newton.factors import loadings
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective, Point
from oddsmith.solve.passes.dataset import Dataset

# Without a matrix, curvature this far below the diagonal is assumed to come from the ridge alone.
_LEAST_CURVATURE = 1e-6
# So many show well enough what share of all the columns a fit spends.
_ENOUGH_COLUMNS = 4096
# A sweep over one entry takes as long as this much of the cube of a face that is solved exactly.
_FACTORISING = 20


class Metric(Protocol):
    @property
    def diagonal(self) -> Floats:
        """That of the Hessian that it was made from."""

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        """To the minimum of the quadratic with this gradient, plus any L1 and bounds."""


@dataclass(frozen=True)
class Inverted:
    """A Hessian that is known to be well conditioned."""

    diagonal: Floats
    inverse: Inverse

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return -self.inverse.times(gradient.ravel()).reshape(gradient.shape)


@dataclass(frozen=True)
class Matrix:
    """Any Hessian, exact or sketched."""

    diagonal: Floats
    hessian: Hessian

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        return penalty.newton_step(coefficients, gradient, self.hessian)


@dataclass(frozen=True)
class Diagonal:
    """For more coefficients than a matrix is worth: each column's curvature about its mean."""

    diagonal: Floats
    curvature: Floats
    means: Floats
    least: Floats
    """A curvature that the Hessian is taken never to fall below."""
    shared: Floats | None = None
    """A few directions for each class in which columns move together, as Woodbury's correction."""

    @classmethod
    def at(cls, objective: Objective, point: Point) -> "Diagonal":
        assert point.diagonal is not None
        (means, own), ridge = _about_means(objective, point), objective.penalty.ridge
        factors, shared, unique = None, None, own
        if objective.penalty.is_smooth:
            if (factors := objective.data.sample.once(loadings)) is not None:
                unique = own * np.maximum(1 - np.vecdot(factors.T, factors.T), _LEAST_CURVATURE)
            unique = np.where(ridge > 0, _unspent(objective, unique), 1.0) * unique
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


@dataclass(frozen=True)
class ByColumns:
    """The exact Hessian of sparse rows in memory, known only by their columns. It serves L1."""

    diagonal: Floats
    columns: Any
    weights: Floats
    means: Floats
    own: Floats
    intercept: bool
    sweeps: int

    @classmethod
    def at(cls, objective: Objective, point: Point) -> "ByColumns":
        assert point.diagonal is not None
        assert point.curvature is not None
        data, family = objective.data.sample, objective.family

        def second(batch: Dataset) -> Floats:
            predictor = batch.predictor(point.coefficients)
            return batch.weighted(family.loss_derivatives(predictor, batch.response)[2])

        found = data.design.by_column, data.collect(second), *_about_means(objective, point)
        return cls(
            point.diagonal, *found, objective.source.design.intercept, point.curvature.sweeps
        )

    def step(self, coefficients: Floats, gradient: Floats, penalty: Penalty) -> Floats:
        from oddsmith.glm.penalties.coordinates import on_columns

        assert isinstance(penalty, ElasticNet)
        # About their means, the other columns have nothing to do with the intercept.
        curvatures = self.own + penalty.ridge
        curvatures[: self.intercept] = 0.0
        pull = gradient - self.means * gradient[0]
        known = self.columns, self.weights, self.means, penalty.ridge, curvatures
        point = on_columns(*known, *penalty.for_descent(coefficients, pull, sweeps=self.sweeps))[0]
        face = np.flatnonzero((point != 0) & (curvatures > 0))
        if (
            0
            < len(face) ** 3
            < min(_FACTORISING * self.sweeps * self.columns.nnz, MOST_FOR_A_MATRIX**3)
            and self.sweeps > 2
        ):
            point[face] += self._on_face(face, point - coefficients, point, pull, penalty)
        step = point - coefficients
        step[: self.intercept] -= gradient[0] / self.own[0] + self.means @ step
        return step

    def _on_face(
        self, face: Indices, step: Floats, point: Floats, pull: Floats, penalty: Penalty
    ) -> Floats:
        """The rest of the way, exactly, for the columns that are in use."""
        columns, means = self.columns[:, face], self.means[face]
        weighted, weight = columns.T * self.weights, self.weights.sum()
        hessian = (weighted @ columns).toarray() - weight * np.outer(means, means)
        slope = pull[face] + penalty.ridge[face] * step[face]
        slope += weighted @ (self.columns @ step - self.means @ step)
        own = penalty.select(face)
        return own.newton_step(point[face], slope, Hessian(hessian).plus(own.ridge))


def metric_at(objective: Objective, point: Point, checked: bool) -> Metric | None:
    """If `checked`, `None` stands for a Hessian that has too few digits."""
    assert point.diagonal is not None
    assert point.curvature is not None
    if point.hessian is None:
        return (ByColumns if point.curvature.sweeps else Diagonal).at(objective, point)
    if not checked or not objective.penalty.is_smooth:
        return Matrix(point.diagonal, point.hessian)
    inverse = point.hessian.inverse(objective.centers)
    return None if inverse is None else Inverted(point.diagonal, inverse)


def _about_means(objective: Objective, point: Point) -> tuple[Floats, Floats]:
    """Each column's mean, weighted by curvature, and the loss's curvature about it."""
    assert point.sums.moments is not None
    squares, firsts = point.sums.moments
    total = firsts[..., :1] if objective.source.design.intercept else 0.0
    means = firsts / np.where(
        total > 0, total, np.inf
    )  # Every row's curvature may have underflowed.
    means[..., 0] = 0.0
    return means, np.maximum(squares - means * firsts, 1e-12 * squares)


def _unspent(objective: Objective, own: Floats) -> float:
    """The share of the rows that the fit leaves unspent, which is all that the data count for.

    With few rows for each column, other columns can stand in for most of what one does, and only
    the ridge resists it.
    """
    ridge, share = objective.penalty.ridge, 1.0
    rows = objective.data.design.rows * own.size / own.shape[-1]
    step = own.size // _ENOUGH_COLUMNS | 1
    ratios = (ridge[::step] + 1e-300) / own[..., ::step]
    for _ in range(12):
        spent = step * np.sum(share / (share + ratios))
        share = max(share / (share + 2 * spent / rows), 1e-4)
    return share
