"""The function that a solver minimises: the summed loss of a dataset, plus a ridge."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from oddsmith.design.arrays import Floats
from oddsmith.design.dense import DenseDesign
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import Family
from oddsmith.engine.precise import precise_product
from oddsmith.engine.rank import centering, triangle
from oddsmith.engine.sums import Curvature, Sums, batch_sums

# Below this many entries, NumPy finishes the whole fit before Numba would have been imported.
LARGE = 2**21
# Beyond this many columns a tile no longer fits in the cache, and BLAS is faster.
_WIDEST_FUSED = 256


@dataclass(frozen=True)
class Point:
    """An objective at some coefficients."""

    coefficients: Floats
    value: float
    gradient: Floats
    hessian: Floats | None
    sums: Sums
    curvature: Curvature | None
    """What was asked of the Hessian."""


@dataclass(frozen=True)
class Objective:
    """`sum(weight * loss) + sum(ridge * user_coefficients**2) / 2`, in working coordinates.

    These are the centred columns at first. `rebased` moves to orthonormal ones, in which an
    ill-conditioned problem is an easy one, so the same solver and kernels serve both.
    """

    source: Dataset
    family: Family
    ridge: Floats
    data: Dataset
    """The rows of `source` in working coordinates."""
    basis: Floats
    """The upper triangle that turns working coefficients into the user's."""
    large: bool

    @classmethod
    def of(cls, data: Dataset, family: Family, ridge: Floats | None = None) -> Self:
        ridge = np.zeros(data.design.width) if ridge is None else ridge
        return cls(data, family, ridge, data, centering(data.design), data.entries >= LARGE)

    @property
    def has_true_hessian(self) -> bool:
        return True

    @property
    def tolerance(self) -> float:
        """The largest change in any row's log odds that a last step may make.

        The covariance comes from the point before that step, so this bounds its relative error.
        The coefficients come from the point after, whose error is of the order of its square.
        """
        return 1e-4 if self.large else 1e-8

    def evaluate(self, coefficients: Floats, curvature: Curvature | None) -> Point:
        sums = self._sums(self.data, coefficients, curvature)
        value, gradient, hessian = sums.loss, sums.gradient, sums.gram
        if len(self._ridge_rows):
            shrunk = self._ridge_rows @ coefficients
            value += 0.5 * float(shrunk @ shrunk)
            gradient = gradient + self._ridge_rows.T @ shrunk
            hessian = None if hessian is None else hessian + self._ridge_hessian
        return Point(coefficients, value, gradient, hessian, sums, curvature)

    def largest_change(self, point: Point, step: Floats) -> float:
        """How far `step` moves any row's predictor: relatively, where that is beyond 1."""
        bound = change_bound(point, step)
        if bound <= self.tolerance:
            return bound

        def largest(batch: Dataset) -> float:
            now, change = batch.design.predict(np.column_stack([point.coefficients, step])).T
            now = now if batch.offset is None else now + batch.offset
            return float(np.max(np.abs(change) / np.maximum(np.abs(now), 1.0)))

        return max(self.data.map(largest))

    def rebased(self, coefficients: Floats) -> tuple[Self, Floats] | None:
        """The objective and the point, in coordinates where the Hessian there is the identity.

        `None` if the Hessian is singular. This is the one place that copies the design.
        """
        user = self.basis @ coefficients
        centred = solve_triangular(centering(self.source.design), user)

        def weighted_rows(batch: Dataset) -> Floats:
            second = self.family.terms(batch.predictor(centred), batch.response)[2]
            return batch.design.dense() * np.sqrt(batch.weighted(second))[:, None]

        upper = triangle(self.source, weighted_rows, np.diag(np.sqrt(self.ridge)))
        if not upper.diagonal().all():
            return None
        basis = centering(self.source.design) @ solve_triangular(upper, np.eye(len(upper)))
        basis /= basis[0, 0]
        if not np.isfinite(basis).all():
            return None
        values = self.source.collect(
            lambda batch: precise_product(batch.design.uncentered().dense(), basis[:, 1:])
        )
        data = replace(self.source, design=DenseDesign.of(values))
        return replace(self, data=data, basis=basis), solve_triangular(basis, user)

    def _sums(self, data: Dataset, coefficients: Floats, curvature: Curvature | None) -> Sums:
        sums_of: Callable[..., Sums] = batch_sums
        if (
            self.large
            and isinstance(data.design, DenseDesign)
            and len(coefficients) <= _WIDEST_FUSED
        ):
            from oddsmith.engine.fused import fused_sums

            sums_of = fused_sums
        parts = data.map(lambda batch: sums_of(batch, self.family, coefficients, curvature))
        return reduce(operator.add, parts)

    @cached_property
    def _ridge_rows(self) -> Floats:
        penalized = self.ridge > 0
        return np.sqrt(self.ridge[penalized])[:, None] * self.basis[penalized]

    @cached_property
    def _ridge_hessian(self) -> Floats:
        return self._ridge_rows.T @ self._ridge_rows


def change_bound(point: Point, step: Floats) -> float:
    """At least the change in any row's predictor, by Cauchy-Schwarz and without a pass."""
    if point.curvature is None or point.curvature.scales is None:
        return np.inf
    return float(np.sqrt(point.sums.longest_row * np.sum(step**2 / point.curvature.scales)))
