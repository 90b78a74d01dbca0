"""The inverse of the information, for a model that is taken to be right."""

from math import sqrt

import numpy as np

from oddsmith.covariance.base import Covariance, Fitted
from oddsmith.covariance.forms import LowRank, Uncertainty, kept
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.estimate import Estimate


class ModelBased(Covariance):
    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return True

    def uncertainty(self) -> Uncertainty:
        root, diagonal = _flattened(self.fitted.estimate), self.fitted.estimate.diagonal
        dispersion = self.fitted.dispersion
        if self.fitted.estimate.partial and diagonal is not None:
            return LowRank(np.ascontiguousarray(root), diagonal, partial=True)
        return kept(root * sqrt(dispersion), None if diagonal is None else diagonal * dispersion)


def inverse_information(estimate: Estimate) -> LowRank:
    """With the digits that its square would lack."""
    root, diagonal = _flattened(estimate), estimate.diagonal
    return LowRank(root, np.zeros(root.shape[1]) if diagonal is None else diagonal)


def _flattened(estimate: Estimate) -> Floats:
    assert estimate.root is not None
    return estimate.root.reshape(-1, estimate.coefficients.size)
