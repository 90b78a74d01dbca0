"""What the rest of the package may ask of a family. Nothing is decided by its name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from oddsmith.design.arrays import Floats, Indices, namespace


@dataclass(frozen=True)
class Family(ABC):
    """Rows are the last axis of every array. The flags have no defaults, so none is assumed."""

    name: ClassVar[Any]
    has_classes: ClassVar[bool]
    """Whether the outcome is a class, so that coefficients are log odds and rows may separate."""
    has_event: ClassVar[bool]
    """Whether one class is the event, with one risk: what thresholds, points and Firth's need."""
    by_class: ClassVar[bool]
    """Whether each class has its own predictor and coefficients, on a leading axis."""
    unit: ClassVar[Literal["row", "cuts", "group"]]
    """What one term of the likelihood is of: a row; a row's two cuts; or a group of rows."""
    has_dispersion: ClassVar[bool]
    """Whether the outcome's variance is estimated, so that tests are t and F."""
    quadratic: ClassVar[bool]
    """Whether the curvature is constant, so that one Newton step reaches the optimum."""
    robust_errors: ClassVar[Literal["HC0", "HC1"]]
    """The kind that R's sandwich gives it by default."""
    criterion: ClassVar[str]
    """What a plain fit is called."""
    mean_name: ClassVar[str]

    @property
    def rowwise(self) -> "Family":
        """The family whose `terms` it uses, for rows that stand alone."""
        return self

    @property
    def spreads(self) -> int:
        """The standard deviations that it estimates. They follow the coefficients in a fit."""
        return 0

    def require_risks(self, what: str) -> None:
        """Refuse, if its predictor does not say how likely a row's outcome is."""
        return

    @staticmethod
    @abstractmethod
    def terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        """Each row's loss and its first two derivatives in the predictor.

        It is written without branches. So it runs on any library's arrays, and for a single
        predictor Numba compiles the same lines into the fused kernel.
        """

    def diagonal(self, coupling: Floats) -> Floats:
        """From the last of the terms to each predictor's own second derivative."""
        return coupling

    @abstractmethod
    def link(self, mean: Any) -> Any:
        """The predictor that best fits a mean response."""

    @abstractmethod
    def mean(self, predictor: Any) -> Any:
        """The expected response."""

    @abstractmethod
    def mean_slopes(self, predictor: Floats) -> Floats:
        """For each mean and each predictor, the one's derivative in the other."""

    @abstractmethod
    def interval_scale(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each mean on the scale where its interval is symmetric, and its `mean_slopes` there."""

    @abstractmethod
    def from_interval_scale(self, values: Floats) -> Floats: ...

    def dispersion(self, loss: float, residual_df: float) -> float:
        """By what the model-based covariance is multiplied."""
        return 1.0

    def log_likelihood(self, loss: float, weight: float) -> float:
        return -loss


class ClassFamily(Family):
    """`event` is the event's position among the classes, where there is one."""

    has_classes = True
    has_dispersion = quadratic = False
    robust_errors = "HC0"
    criterion, mean_name = "maximum likelihood", "risk"

    @abstractmethod
    def response(self, places: Indices, classes: int, event: int) -> Any:
        """From each row's position among the classes."""

    @abstractmethod
    def places(self, response: Floats, event: int) -> Indices:
        """The reverse of `response`."""

    @abstractmethod
    def members(self, response: Any) -> Any:
        """A row of indicators for each class, in any order. It takes a mean response too."""

    @abstractmethod
    def scores(self, predictor: Any) -> Any:
        """A row for each class, as in `members`, whose differences are log odds."""

    def margins(self, predictor: Any, response: Any) -> Any:
        """By how much each row's own class's score exceeds that of each class."""
        scores = self.scores(predictor)
        return namespace(scores).sum(self.members(response) * scores, axis=0) - scores

    @abstractmethod
    def probabilities(self, predictor: Any, event: int) -> Any:
        """A column for each class."""

    @abstractmethod
    def log_probabilities(self, predictor: Any, event: int) -> Any: ...

    @abstractmethod
    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        """The position of each row's predicted class."""
