"""The log and identity links of two classes, under which a predictor can pass a risk of 1 or 0.

The likelihood ends at those bounds. Here it goes on past them as a steep parabola, so that the
loss is finite and convex everywhere and any start will do. An optimum within the bounds is exact,
and one on them is off by about the `slack`.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from oddsmith.glm.elementary import Apply
from oddsmith.glm.links.base import Loss, RiskLink

# A predicted risk stays this far from a bound, so that its log odds are finite.
_NEAREST = 1e-12


@dataclass(frozen=True)
class BoundedLink(RiskLink):
    slack: float = 1e-9
    """Within this distance of a bound, and past it, the losses are parabolas."""

    title: ClassVar[str]
    lowest: ClassVar[float]
    highest: ClassVar[float]
    """The predictors of a risk of 0 and of 1."""

    def is_outside(self, predictor: Any) -> Any:
        return (predictor < self.lowest) | (predictor > self.highest)

    def within(self, predictor: Any) -> Any:
        return np.clip(predictor, self.lowest + _NEAREST, self.highest - _NEAREST)

    def exported_within(self, predictor: Any, apply: Apply) -> Any:
        below = apply("min", predictor, self.highest - _NEAREST)
        return apply("max", below, self.lowest + _NEAREST) if np.isfinite(self.lowest) else below

    @abstractmethod
    def information(self, predictor: Any) -> Any:
        """Fisher's, of one row that is within the bounds."""

    def _wall(self, excess: Any) -> Loss:
        """What holds a row whose own outcome would draw it past a bound."""
        past = np.maximum(excess, 0.0)
        return Loss(past**2 / (2 * self.slack), past / self.slack, (excess > 0) / self.slack)


def _continued(loss: Loss, distance: Any) -> Loss:
    """The parabola that touches a loss, at this distance from where it does."""
    slope = loss.slope + loss.curvature * distance
    return Loss(loss.value + (loss.slope + slope) * distance / 2, slope, loss.curvature)


class LogRisk(BoundedLink):
    name, scale, ratio, equation = "log", "log risk", "risk ratio", "min(exp({}), 1)"
    title, lowest, highest = "log-binomial regression", -np.inf, 0.0

    def predictor(self, mean: Any) -> Any:
        return np.log(mean)

    def mean(self, predictor: Any) -> Any:
        return np.exp(self.within(predictor))

    def slope(self, predictor: Any) -> Any:
        return self.mean(predictor) * ~self.is_outside(predictor)

    def log_odds(self, predictor: Any) -> Any:
        inside = self.within(predictor)
        return inside - np.log(-np.expm1(inside))

    def information(self, predictor: Any) -> Any:
        return np.exp(self.log_odds(predictor))

    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        wall, inside = self._wall(predictor), np.minimum(predictor, -self.slack)
        # An event's loss is straight, so a level that has only events needs some curvature to move.
        event = Loss(wall.value - predictor, wall.slope - 1, wall.curvature + self.slack)
        risk, rest = np.exp(inside), -np.expm1(inside)
        value = np.where(risk < 0.5, -np.log1p(-risk), -np.log(rest))
        return event, _continued(Loss(value, risk / rest, risk / rest**2), predictor - inside)

    def export(self, predictor: Any, apply: Apply) -> Any:
        inside = self.exported_within(predictor, apply)
        return apply("-", inside, apply("log", apply("-", 1.0, apply("exp", inside))))


class IdentityRisk(BoundedLink):
    name, scale, ratio, equation = "identity", "risk", None, "min(max({}, 0), 1)"
    title, lowest, highest = "binomial regression with the identity link", 0.0, 1.0

    def predictor(self, mean: Any) -> Any:
        return mean

    def mean(self, predictor: Any) -> Any:
        return self.within(predictor)

    def slope(self, predictor: Any) -> Any:
        return 1.0 * ~self.is_outside(predictor)

    def log_odds(self, predictor: Any) -> Any:
        risk = self.within(predictor)
        return np.log(risk) - np.log1p(-risk)

    def information(self, predictor: Any) -> Any:
        risk = self.within(predictor)
        return 1 / (risk * (1 - risk))

    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        other = self._of_event(1 - predictor)
        return self._of_event(predictor), other._replace(slope=-other.slope)

    def _of_event(self, risk: Any) -> Loss:
        inside = np.maximum(risk, self.slack)
        own = _continued(Loss(-np.log(inside), -1 / inside, inside**-2.0), risk - inside)
        return Loss(*map(np.add, own, self._wall(risk - 1)))

    def export(self, predictor: Any, apply: Apply) -> Any:
        risk = self.exported_within(predictor, apply)
        return apply("log", apply("/", risk, apply("-", 1.0, risk)))
