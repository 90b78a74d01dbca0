"""Two classes, by the log odds of the event."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from oddsmith.design.arrays import Floats, Indices, namespace
from oddsmith.families.base import ClassFamily


def exp_of_negative(value: Any) -> Any:
    """`exp(-value)` for `value >= 0`."""
    return namespace(value).exp(-value)


def log_one_plus(value: Any) -> Any:
    """`log(1 + value)` for `0 <= value <= 1`."""
    return namespace(value).log1p(value)


def sign_of(value: Any) -> Any:
    """1 or -1, even for a zero."""
    xp = namespace(value)
    return xp.copysign(1.0 if xp is np else xp.ones_like(value), value)


class Logistic(ClassFamily):
    name: ClassVar[Any] = "logistic"
    unit: ClassVar[Any] = "row"
    has_event, by_class = True, False

    @staticmethod
    def terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        # Working from the less likely class keeps every term accurate however extreme the log odds.
        sign, size = sign_of(predictor), abs(predictor)
        odds = exp_of_negative(size)
        likelier = 1.0 / (1.0 + odds)
        unlikelier = odds * likelier
        surprise = 0.5 + sign * (0.5 - response)
        loss = log_one_plus(odds) + surprise * size
        return loss, sign * (surprise - unlikelier), likelier * unlikelier

    def link(self, mean: Any) -> Any:
        return np.log(mean) - np.log1p(-mean)

    def mean(self, predictor: Any) -> Any:
        """SciPy's sigmoid takes only NumPy's arrays. Elsewhere it is a non-event's residual."""
        return expit(predictor) if namespace(predictor) is np else self.terms(predictor, 0.0)[1]

    def mean_slopes(self, predictor: Floats) -> Floats:
        return self.terms(predictor, 0.0)[2][None, None]

    def interval_scale(self, predictor: Floats) -> tuple[Floats, Floats]:
        return predictor, np.ones((1, 1, len(predictor)))

    def from_interval_scale(self, values: Floats) -> Floats:
        return expit(values)

    def response(self, places: Indices, classes: int, event: int) -> Any:
        return (places == event).astype(np.float64)

    def places(self, response: Floats, event: int) -> Indices:
        return np.where(response, event, 1 - event)

    def members(self, response: Any) -> Any:
        return namespace(response).stack([1 - response, response])

    def scores(self, predictor: Any) -> Any:
        xp = namespace(predictor)
        return xp.stack([xp.zeros_like(predictor), predictor])

    def probabilities(self, predictor: Any, event: int) -> Any:
        """Neither is taken from 1, so both keep their small values."""
        return self.mean(self._log_odds(predictor, event))

    def log_probabilities(self, predictor: Any, event: int) -> Any:
        return -self.terms(self._log_odds(predictor, event), 1.0)[0]

    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        xp = namespace(predictor)
        called = xp.astype(self.mean(predictor) >= threshold, xp.int64)
        return called if event else 1 - called

    def _log_odds(self, predictor: Any, event: int) -> Any:
        sides = [-predictor, predictor] if event else [predictor, -predictor]
        return namespace(predictor).stack(sides, axis=1)
