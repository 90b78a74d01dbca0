"""The inverse of the information, for a model that is taken to be right."""

from math import sqrt

from oddsmith.covariance.base import Covariance, Fitted
from oddsmith.design.arrays import Floats


class ModelBased(Covariance):
    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return True

    def root(self) -> Floats:
        assert self.fitted.estimate.root is not None
        return self.fitted.estimate.root * sqrt(self.fitted.dispersion)
