"""Firth's penalised likelihood, whose maximum is finite even when the classes are separated."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.factor import inverse_root
from oddsmith.engine.objective import Objective, Point
from oddsmith.engine.sums import EXACT, Curvature, pass_sums

_ROWS_AT_ONCE = 4096
# Beyond what makes Newton change its coordinates, so that a step can get that far.
_LARGEST_INFLATION = 1e11


@dataclass(frozen=True)
class FirthObjective(Objective):
    """The logistic loss minus half the log determinant of the information.

    Its gradient is that of an ordinary fit in which each row gains its leverage as extra weight,
    half as an event and half not. That fit's Hessian stands in for the true one.
    """

    @property
    def has_true_hessian(self) -> bool:
        return False

    def tolerance(self, step: Floats, movement: float, diagonal: Floats) -> float:
        return 1e-6 if self.large else 1e-9

    def evaluate(self, coefficients: Floats, curvature: Curvature | None) -> Point:
        sums = pass_sums(self.data, self.family, coefficients, EXACT)
        assert sums.gram is not None
        root = inverse_root(sums.gram, self.centers, _LARGEST_INFLATION)
        if root is None:  # Rounding would pass for information, and hide how the penalty grows.
            return Point(coefficients, np.inf, sums.gradient, sums.gram, None, sums, EXACT)
        stacked = np.vstack([coefficients, root.T])

        def leverage(batch: Dataset) -> Floats:
            if batch.design.rows > _ROWS_AT_ONCE:
                starts = range(0, batch.design.rows, _ROWS_AT_ONCE)
                parts = (batch.take(slice(start, start + _ROWS_AT_ONCE)) for start in starts)
                return np.concatenate([leverage(part) for part in parts])
            products = batch.design.predict(stacked)
            predictor = products[0] if batch.offset is None else products[0] + batch.offset
            second = batch.weighted(self.family.terms(predictor, batch.response)[2])
            return second * np.einsum("ij,ij->j", products[1:], products[1:])

        extra = self.data.collect(leverage)
        weights = self.data.weighted(np.ones_like(extra)) + extra
        response = (self.data.weighted(self.data.response) + extra / 2) / weights
        padded = replace(self.data, response=response, weights=weights)
        proxy = pass_sums(padded, self.family, coefficients, EXACT)
        assert proxy.gram is not None
        value = sums.loss + float(np.log(root.diagonal()).sum())
        diagonal = proxy.gram.diagonal()
        # A determinant loses as many digits as the columns inflate each other's variances.
        rounding = 1e-14 * float(np.vecdot(root, root) @ sums.gram.diagonal())
        return Point(
            coefficients, value, proxy.gradient, proxy.gram, diagonal, sums, EXACT, rounding
        )
