"""Firth's penalised likelihood, whose maximum is finite even when the classes are separated."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.objective import Objective, Point
from oddsmith.engine.sums import EXACT, Curvature


@dataclass(frozen=True)
class FirthObjective(Objective):
    """The logistic loss minus half the log determinant of the information.

    Its gradient is that of an ordinary fit in which each row gains its leverage as extra weight,
    half as an event and half not. That fit's Hessian stands in for the true one.
    """

    @property
    def has_true_hessian(self) -> bool:
        return False

    @property
    def tolerance(self) -> float:
        return 1e-6 if self.large else 1e-9

    def evaluate(self, coefficients: Floats, curvature: Curvature | None) -> Point:
        sums = self._sums(self.data, coefficients, EXACT)
        upper, failed = lapack.dpotrf(sums.gram)
        if failed:  # No information is left here, so the penalty is unbounded.
            return Point(coefficients, np.inf, sums.gradient, sums.gram, sums, EXACT)
        root = lapack.dtrtri(upper)[0]

        def leverage(batch: Dataset) -> Floats:
            products = batch.design.predict(np.column_stack([coefficients, root]))
            predictor = products[:, 0] if batch.offset is None else products[:, 0] + batch.offset
            second = batch.weighted(self.family.terms(predictor, batch.response)[2])
            return second * np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])

        extra = self.data.collect(leverage)
        weights = self.data.weighted(np.ones_like(extra)) + extra
        response = (self.data.weighted(self.data.response) + extra / 2) / weights
        padded = self._sums(
            replace(self.data, response=response, weights=weights), coefficients, EXACT
        )
        value = sums.loss - float(np.log(upper.diagonal()).sum())
        return Point(coefficients, value, padded.gradient, padded.gram, sums, EXACT)
