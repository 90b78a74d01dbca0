"""What the rest of the package may ask of a link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from oddsmith.glm.elementary import Apply
from oddsmith.linalg.arrays import namespace


@dataclass(frozen=True)
class Link(ABC):
    """`mean` and `slope` take the arrays of any library."""

    name: ClassVar[str]
    scale: ClassVar[str]
    """What a reader calls the predictor, as in "the log odds of relapse"."""
    ratio: ClassVar[str | None]
    """What a coefficient's exponential is, such as "odds ratio", if it means anything."""
    equation: ClassVar[str]
    """The mean as a printed equation gives it, with `{}` for the predictor."""

    @abstractmethod
    def predictor(self, mean: Any) -> Any:
        """The link function itself."""

    @abstractmethod
    def mean(self, predictor: Any) -> Any:
        """Its inverse."""

    @abstractmethod
    def slope(self, predictor: Any) -> Any:
        """The derivative of the mean in the predictor."""

    @abstractmethod
    def export(self, predictor: Any, apply: Apply) -> Any:
        """The mean in an export's arithmetic. A `RiskLink` gives the risk's log odds instead."""


class Loss(NamedTuple):
    """Minus the log of an outcome's probability, and its two derivatives in the predictor."""

    value: Any
    slope: Any
    curvature: Any


class RiskLink(Link):
    """A link to the risk of an event.

    All else follows from its two `losses`. They are logs, so neither the risk nor its complement
    is rounded to 0 or 1, however extreme the predictor.
    """

    @abstractmethod
    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        """For a row that is an event, and for one that is not."""

    def mean(self, predictor: Any) -> Any:
        return namespace(predictor).exp(-self.losses(predictor)[0].value)

    def slope(self, predictor: Any) -> Any:
        event = self.losses(predictor)[0]
        return -event.slope * namespace(predictor).exp(-event.value)

    def log_odds(self, predictor: Any) -> Any:
        """The scale on which every risk is evaluated, whatever its link."""
        event, other = self.losses(predictor)
        return other.value - event.value
