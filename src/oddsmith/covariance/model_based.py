"""The inverse of the information, for a model that is taken to be right."""

from math import sqrt

import numpy as np

from oddsmith.covariance.base import Covariance, Fitted
from oddsmith.covariance.forms import LowRank, Uncertainty, kept
from oddsmith.solvers.estimate import Estimate


class ModelBased(Covariance):
    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return True

    def uncertainty(self) -> Uncertainty:
        estimate, dispersion = self.fitted.estimate, self.fitted.dispersion
        assert estimate.root is not None
        root = estimate.root.reshape(len(estimate.root), -1) * sqrt(dispersion)
        diagonal = getattr(estimate, "diagonal", None)
        return kept(root, None if diagonal is None else diagonal * dispersion)


def inverse_information(estimate: Estimate) -> LowRank:
    """With the digits that its square would lack."""
    assert estimate.root is not None
    root, diagonal = (
        estimate.root.reshape(len(estimate.root), -1),
        getattr(estimate, "diagonal", None),
    )
    return LowRank(root, np.zeros(root.shape[1]) if diagonal is None else diagonal)
