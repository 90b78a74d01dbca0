"""What a covariance is given, and what it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from oddsmith.covariance.forms import Uncertainty
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.solve.estimate import Estimate


@dataclass(frozen=True)
class Fitted:
    data: RowSource
    family: Family
    estimate: Estimate
    dispersion: float
    units: float
    """The rows as the user gave them. A frequency weight is so many copies of its row."""
    sampled: bool = False
    """Whether a weight marks one row that stands for many."""
    robust: str | None = None
    """From "HC0" to "HC3"."""
    design: Any = None
    """The `SampleDesign` of a survey."""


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
        """Of Student's t in tests and intervals, if the family does not decide that."""
        return None

    @property
    def clusters(self) -> int | None:
        return None

    @property
    def strata(self) -> int | None:
        return None
