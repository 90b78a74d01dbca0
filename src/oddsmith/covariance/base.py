"""What a covariance is given and what it gives, with the plainest kind: the model's own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from oddsmith.covariance.forms import LowRank, Uncertainty, kept
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.estimate import Estimate


@dataclass(frozen=True)
class Fitted:
    """A fit, with how its rows were drawn and which errors are wanted of it."""

    data: RowSource
    family: Family
    estimate: Estimate
    dispersion: float
    units: float
    """How many rows the user gave, counting a frequency weight as so many copies of its row."""
    sampled: bool = False
    """Whether a weight marks one row that stands for many."""
    robust: str | None = None
    """The kind of sandwich, from "HC0" to "HC3", if one is wanted."""
    design: Any = None
    """The `SampleDesign` of a survey."""
    basis: Floats | None = None
    """For estimating equations, what each of this fit's coefficients adds to the model's."""


@dataclass(frozen=True)
class Covariance(ABC):
    fitted: Fitted

    @staticmethod
    @abstractmethod
    def applies(fitted: Fitted) -> bool: ...

    @abstractmethod
    def uncertainty(self) -> Uncertainty: ...

    @property
    def degrees_of_freedom(self) -> float | None:
        """Those of Student's t in tests and intervals, unless the family decides them."""
        return None

    @property
    def clusters(self) -> int | None:
        return None

    @property
    def strata(self) -> int | None:
        return None


class ModelBased(Covariance):
    """The inverse of the information, for a model that is taken to be right."""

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
    """It is kept as a root, which has digits that its square would lack."""
    root, diagonal = _flattened(estimate), estimate.diagonal
    return LowRank(root, np.zeros(root.shape[1]) if diagonal is None else diagonal)


def _flattened(estimate: Estimate) -> Floats:
    assert estimate.root is not None
    return estimate.root.reshape(-1, estimate.coefficients.size)
