"""Two classes, by the risk of the event."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add
from typing import Any, ClassVar

import numpy as np

from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.base import ClassFamily, Family
from oddsmith.glm.families.linear import Linear
from oddsmith.glm.families.poisson import Poisson
from oddsmith.glm.links import LINKS, Link
from oddsmith.glm.links.base import RiskLink
from oddsmith.glm.links.bounded import BoundedLink, IdentityRisk, LogRisk
from oddsmith.glm.links.logit import Logit, logistic_loss
from oddsmith.linalg.arrays import Floats, Indices, namespace

_LOGIT = Logit()
# From one to the next, the rows that a bound holds stay much the same.
_WIDER_SLACKS = 1e-1, 1e-2, 1e-3, 1e-5, 1e-7


@dataclass(frozen=True, kw_only=True)
class Binomial(ClassFamily):
    """Two classes, with any link to the risk of the event."""

    link: RiskLink
    is_observed: bool = False
    """Whether its curvature is the loss's own second derivative, rather than the expected one."""

    name: ClassVar[str] = "logistic"
    unit: ClassVar[Any] = "row"
    has_event, by_class, compiles = True, False, False

    @property
    def title(self) -> str:
        return f"{self.link.name} regression"

    @property
    def observed(self) -> Family:
        return replace(self, is_observed=True)

    @property
    def expected(self) -> Family:
        return replace(self, is_observed=False)

    @property
    def separating_loss(self) -> float:
        """Below this, the predictor of an event is positive and that of any other row negative."""
        return min(float(loss.value[0]) for loss in self.link.losses(np.zeros(1)))

    def canonical_predictor(self, predictor: Any) -> Any:
        return self.link.log_odds(predictor)

    def loss_derivatives(self, predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        event, other = self.link.losses(predictor)
        loss = response * event.value + (1 - response) * other.value
        slope = response * event.slope + (1 - response) * other.slope
        if self.is_observed:
            return loss, slope, response * event.curvature + (1 - response) * other.curvature
        return loss, slope, -event.slope * other.slope

    def response(self, places: Indices, classes: int, event: int) -> Any:
        return (places == event).astype(np.float64)

    def places(self, response: Floats, event: int) -> Indices:
        return np.where(response, event, 1 - event)

    def members(self, response: Any) -> Any:
        return namespace(response).stack([1 - response, response])

    def probabilities(self, predictor: Any, event: int) -> Any:
        """Neither is found by subtracting the other from 1, so both keep their small values."""
        return _LOGIT.mean(self._log_odds_by_class(predictor, event))

    def log_probabilities(self, predictor: Any, event: int) -> Any:
        return -logistic_loss(self._log_odds_by_class(predictor, event), 1.0)[0]

    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        xp = namespace(predictor)
        called = xp.astype(_LOGIT.mean(self.link.log_odds(predictor)) >= threshold, xp.int64)
        return called if event else 1 - called

    def _log_odds_by_class(self, predictor: Any, event: int) -> Any:
        log_odds = self.link.log_odds(predictor)
        sides = [-log_odds, log_odds] if event else [log_odds, -log_odds]
        return namespace(predictor).stack(sides, axis=1)


@dataclass(frozen=True, kw_only=True)
class Bounded(Binomial):
    """With the log or the identity link, whose optimum may give some rows a risk of 0 or 1."""

    link: BoundedLink
    on_a_bound: float = 0.0
    """The weight of the rows that an estimate puts there."""

    is_bounded = True

    @property
    def title(self) -> str:
        return self.link.title

    def loss_derivatives(self, predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        loss, slope, curvature = super().loss_derivatives(predictor, response)
        if self.is_observed:
            return loss, slope, curvature
        # On a bound the information is infinite, as if the true risk were known to be there. Such
        # rows get the risk that two more of each outcome would give (Agresti and Coull, 1998).
        near = self.link.information(self.link.predictor(1 - 2 / (self.on_a_bound + 4)))
        is_outside = self.link.is_outside(predictor)
        return loss, slope, np.where(is_outside, near, self.link.information(predictor))

    def expected_at(self, data: RowSource, coefficients: Floats) -> Family:
        def weight(batch: Dataset) -> float:
            is_outside = self.link.is_outside(batch.predictor(coefficients))
            return float(batch.weighted(1.0 * is_outside).sum())

        return replace(self, on_a_bound=data.total(weight, add)).expected

    @property
    def relaxations(self) -> list[Family]:
        return [replace(self, link=replace(self.link, slack=each)) for each in _WIDER_SLACKS]

    @property
    def stand_in_family(self) -> Family:
        """With the same link and no bounds. Only a risk that falls to 0 by its log can separate."""
        return Poisson() if self.link.ratio else Linear()

    def stand_ins(self, data: RowSource) -> Iterator[RowSource]:
        yield data


@dataclass(frozen=True, kw_only=True)
class Logistic(Binomial):
    """With the logit, which is canonical: the observed and expected curvatures are the same."""

    link: RiskLink = _LOGIT

    compiles = has_firth = True
    loss_derivatives = staticmethod(logistic_loss)

    @property
    def title(self) -> str:
        return f"{self.name} regression"

    @property
    def observed(self) -> Family:
        return self

    expected = observed

    @property
    def separating_loss(self) -> float:
        return math.log(2)

    def with_firth_weights(self, response: Any, weights: Any, leverage: Any) -> tuple[Any, Any]:
        """Each row gains its leverage as weight, half as an event and half not."""
        total = weights + leverage
        return (weights * response + leverage / 2) / namespace(total).clip(total, min=1e-300), total

    @property
    def links(self) -> list[Link]:
        """A subclass, such as the ordinal family, relies on the logit and takes no other link."""
        if type(self) is not Logistic:
            return [self.link]
        unbounded = (link for link in LINKS.values() if isinstance(link, RiskLink))
        return [*unbounded, LogRisk(), IdentityRisk()]

    def _with_other(self, link: Link) -> Family:
        assert isinstance(link, RiskLink)
        return Bounded(link=link) if isinstance(link, BoundedLink) else Binomial(link=link)
