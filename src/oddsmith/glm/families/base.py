"""What the rest of the package may ask of a family, so that nothing depends on its name."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.fused import fused_derivatives
from oddsmith.glm.links import Link
from oddsmith.glm.sums import Derivatives, HessianRequest, Pass, Sums, row_derivatives, row_sums
from oddsmith.linalg.arrays import Floats, Indices, namespace


class Residuals(NamedTuple):
    """For each row, without its weight."""

    slope: Floats
    """The derivative of the loss in the row's predictor."""
    curvature: Floats
    latent: Floats | None = None
    """If there is a variance component, that slope times this is the row's part of its score."""


@dataclass(frozen=True)
class Family(ABC):
    """A likelihood, with its parameters and its predictions. Rows are the last axis of any array.

    A family of independent rows needs only its facts and `loss_derivatives`. The facts that decide
    what a model may be asked have no defaults, so that none is assumed.
    """

    name: ClassVar[str]
    has_classes: ClassVar[bool]
    """Whether the outcome is a class, and not a number."""
    has_event: ClassVar[bool]
    """Whether one class is the event, with one risk: which thresholds and points need."""
    by_class: ClassVar[bool]
    """Whether each class has its own predictor and coefficients, on a leading axis."""
    unit: ClassVar[Literal["row", "cuts", "group"]]
    """What one term of the likelihood is of: a row; a row's two cuts; or a group of rows."""
    has_dispersion: ClassVar[bool]
    """Whether the outcome's variance is estimated, so that tests are t and F."""
    quadratic: ClassVar[bool]
    """Whether the curvature is constant, so that one Newton step reaches the optimum."""
    compiles: ClassVar[bool]
    """Whether `loss_derivatives` is a static method that Numba can put into the fused kernel."""
    robust_errors: ClassVar[Literal["HC0", "HC1"]]
    """The kind that R's sandwich gives it by default."""
    criterion: ClassVar[str]
    """What a fit without a penalty is called, such as "least squares"."""
    mean_name: ClassVar[str]
    """What its expected response is called, such as "risk"."""
    lowest: ClassVar[float] = -math.inf
    """The least response, if it is a number. A mean can only approach it, so rows may separate."""
    has_firth: ClassVar[bool] = False
    """Whether it has `with_firth_weights`, and so Firth's estimate."""
    is_bounded: ClassVar[bool] = False
    """Whether its predictor must stay within bounds, on which an optimum may lie."""
    variance_components: ClassVar[int] = 0
    """How many standard deviations of random effects follow the coefficients in a fit."""
    step_tolerance: ClassVar[float | None] = None
    """How far a last Newton step may move a predictor, if the loss has too few digits for less."""

    if TYPE_CHECKING:  # It is a field of some families, and a constant of the others.

        @property
        def link(self) -> Link: ...

    @property
    def title(self) -> str:
        """What the model is called, within a sentence."""
        return f"{self.name} regression"

    @property
    def links(self) -> list[Link]:
        """The links that it can be given."""
        return [self.link]

    def with_link(self, name: str | None) -> "Family":
        """The same family with the link of that name. `None` is its usual one."""
        if name in (None, self.link.name):
            return self
        links = {link.name: link for link in self.links}
        if name not in links:
            choice = " or ".join(map(repr, links))
            raise OddsmithError(f"This {self.title} cannot have link={name!r}. Use {choice}.")
        return self._with_other(links[name])

    def _with_other(self, link: Link) -> "Family":
        raise NotImplementedError

    @property
    def observed(self) -> "Family":
        """The same with the loss's true curvature, on which Newton's method converges fastest."""
        return self

    @property
    def expected(self) -> "Family":
        """The same with Fisher's information as its curvature, on which errors rest, as in R.

        That is how a family starts out. The two differ only if the link is not canonical.
        """
        return self

    def expected_at(self, data: RowSource, coefficients: Floats) -> "Family":
        """`expected`, for the errors of this estimate."""
        return self.expected

    def canonical_predictor(self, predictor: Any) -> Any:
        """The predictor of that mean under the canonical link, on which it is evaluated."""
        return predictor

    @property
    def rowwise(self) -> "Family":
        """The family of independent rows on which it is built. Most are their own."""
        return self

    # Its likelihood.

    @abstractmethod
    def loss_derivatives(self, predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        """Each row's loss, its slope in the predictor, and its curvature.

        The loss is half the deviance, so it is zero for a perfect prediction. It is written
        without branches, so that it runs on the arrays of any library.
        """

    def diagonal(self, coupling: Floats) -> Floats:
        """Each predictor's own second derivative, from the curvature of `loss_derivatives`."""
        return coupling

    def arranged(self, part: Dataset, classes: int, is_robust: bool, is_penalized: bool) -> Dataset:
        """Encoded rows in the form that its `sums` take, for a fit of this kind."""
        return part

    def sums(self, rows: Dataset, asked: Pass) -> Sums:
        """The loss of some arranged rows, and its derivatives in the parameters."""
        return row_sums(rows, self, asked)

    def has_kernel(self, batch: Dataset) -> bool:
        """Whether a pass over these rows is one compiled loop."""
        return self.compiles and batch.design.dense.compiled

    def derivatives(
        self, batch: Dataset, coefficients: Floats, request: HessianRequest | None
    ) -> Derivatives:
        """What `row_sums` adds up: from a compiled kernel where there is one."""
        is_blas_quicker = request is None and batch.design.dense.suits_blas
        fuses = self.has_kernel(batch) and not is_blas_quicker
        found = fused_derivatives if fuses else row_derivatives
        return found(batch, self, coefficients, request)

    def residuals(self, batch: Dataset, coefficients: Floats) -> Residuals:
        _, slope, curvature = self.loss_derivatives(batch.predictor(coefficients), batch.response)
        return Residuals(slope, curvature)

    def joint_curvature(
        self, batch: Dataset, coefficients: Floats
    ) -> tuple[Indices, Floats] | None:
        """If each case has several predictors: their places, and the loss's Hessian in them.

        The places are among the batch's flattened predictors, and are -1 where a case has fewer.
        """
        return None

    def saturated_log_likelihood(self, response: Floats) -> Floats | None:
        """Each row's log-likelihood where its loss is zero, unless that is zero too."""
        return None

    def dispersion(self, loss: float, residual_df: float) -> float:
        """The factor on the inverse of the information in the model-based covariance."""
        return 1.0

    def log_likelihood(self, loss: float, weight: float) -> float:
        return -loss

    def null_fit(self, data: RowSource) -> tuple[Floats, float] | None:
        """The intercept and the loss of the `null_model`, where a formula gives them."""
        return None

    def null_model(self, data: RowSource) -> tuple["Family", RowSource]:
        """The family and the columns of a model that has no predictors, but keeps any offset."""
        return self, data.select(np.arange(int(data.design.intercept)))

    @property
    def relaxations(self) -> list["Family"]:
        """If Newton's method cannot go straight to its optimum, easier losses that lead there."""
        return []

    @property
    def stand_in_family(self) -> "Family":
        return self.rowwise

    def stand_ins(self, data: RowSource) -> Iterator[RowSource]:
        """If its rows cannot show aliasing and separation, rows of a `stand_in_family` that can.

        Each that is given may be separated where the data are not, except the last.
        """
        return iter(())

    # Its parameters.

    def own_start(self, data: RowSource, coefficients: Floats) -> Floats:
        """Starting coefficients, with valid values for any parameters of its own."""
        return coefficients

    def start_from(self, data: RowSource, stand_in: Floats, sd: float | None = None) -> Floats:
        """A start from the coefficients of a stand-in, and any guess at a variance component."""
        return data.design.working(stand_in)

    def make_convex(self, gram: Floats, gradient: Floats, coefficients: Floats) -> None:
        """If the loss is not convex, add to its Hessian in place what a Newton step needs."""
        return

    # Its predictions.

    def require_risks(self, what: str) -> None:
        """Refuse `what`, if its predictor does not say how likely a row's outcome is."""
        return

    def predictor_at(self, mean: Any) -> Any:
        """The predictor that best fits a mean response."""
        return self.link.predictor(mean)

    def mean(self, predictor: Any) -> Any:
        """The expected response."""
        return self.link.mean(predictor)

    def mean_slopes(self, predictor: Floats) -> Floats:
        """The derivative of each mean in each predictor, on the first two axes."""
        return self.link.slope(predictor)[None, None]

    def interval_scale(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each mean on the scale where its interval is symmetric, and its `mean_slopes` there."""
        return predictor, np.ones((1, 1, len(predictor)))

    def from_interval_scale(self, values: Floats) -> Floats:
        return self.link.mean(values)

    # What the solver needs to know of the loss's scale.

    def typical_curvature(self, mean_response: Any) -> Any:
        """A row's curvature if it were predicted by the mean response."""
        return self.diagonal(
            self.expected.loss_derivatives(self.predictor_at(mean_response), mean_response)[2]
        )

    def loss_rounding(self, data: RowSource) -> float:
        """The absolute error of the summed loss, where that is more than any sum has."""
        return 0.0

    def with_firth_weights(self, response: Any, weights: Any, leverage: Any) -> tuple[Any, Any]:
        """A response and weights whose plain score is Firth's adjusted score."""
        raise NotImplementedError

    # Separation. It is stated for classes, so a number that has a `lowest` value is taken as two:
    # a row at that value is of the first alone, and any other row is of both.

    @property
    def can_separate(self) -> bool:
        """Whether some rows can be fitted ever better as the coefficients grow without limit."""
        return self.has_classes or self.lowest > -math.inf

    @property
    def separating_loss(self) -> float:
        """If no row's loss is as high as this, the coefficients separate the classes completely."""
        return -math.inf

    def members(self, response: Any) -> Any:
        """A row of indicators for each class, in any order. It takes a mean response too."""
        xp = namespace(response)
        return xp.stack([xp.ones_like(response), xp.sign(response - self.lowest)])

    def scores(self, predictor: Any) -> Any:
        """A row for each class, as in `members`. A higher score makes its class likelier."""
        xp = namespace(predictor)
        return xp.stack([xp.zeros_like(predictor), predictor])

    def margins(self, predictor: Any, response: Any) -> Any:
        """By how much each row's own class's score exceeds that of each class."""
        scores = self.scores(predictor)
        return namespace(scores).sum(self.members(response) * scores, axis=0) - scores

    def released(self, predictor: Floats, response: Floats, change: Floats) -> Floats:
        """For each class, the share of its pull on each row that a `change` in predictor removes.

        This is to first order. Near 1 for a Newton step, it shows a row that is drifting away.
        """
        _, slope, curvature = self.loss_derivatives(predictor, response)
        shares = -curvature * change / np.where(slope == 0, np.inf, slope)
        return shares * (self.members(response) == 0)


class ClassFamily(Family):
    """A family whose outcome is a class. `event` is the event's position, where there is one."""

    has_classes = True
    has_dispersion = quadratic = False
    robust_errors = "HC0"
    criterion, mean_name = "maximum likelihood", "risk"

    @abstractmethod
    def response(self, places: Indices, classes: int, event: int) -> Any:
        """The response that the loss takes, from each row's position among the classes."""

    @abstractmethod
    def places(self, response: Floats, event: int) -> Indices:
        """Each row's position among the classes: the reverse of `response`."""

    @property
    def separating_loss(self) -> float:
        """Below this, a row's own class is likelier than all the others together."""
        return math.log(2)

    def null_fit(self, data: RowSource) -> tuple[Floats, float] | None:
        """The loss is linear in the response, so one row at the mean stands for all."""
        if not data.design.intercept or data.has_offset:
            return None
        intercept = self.predictor_at(data.mean_response)
        loss = self.loss_derivatives(intercept, data.mean_response)[0]
        return intercept, float(loss) * data.total_weight

    @abstractmethod
    def members(self, response: Any) -> Any: ...

    @abstractmethod
    def probabilities(self, predictor: Any, event: int) -> Any:
        """Each row's probabilities, with a column for each class."""

    @abstractmethod
    def log_probabilities(self, predictor: Any, event: int) -> Any: ...

    @abstractmethod
    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        """The position of each row's predicted class."""
