"""The logit link: the predictor is the log odds."""

from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.glm.elementary import Apply, exp_of_negative, log_one_plus, sign_of
from oddsmith.glm.links.base import Loss, RiskLink
from oddsmith.linalg.arrays import namespace


def logistic_loss(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
    """Each row's loss and its two derivatives. The response may be a share of events."""
    # Working from the less likely class keeps every term accurate however extreme the log odds.
    sign, size = sign_of(predictor), abs(predictor)
    odds = exp_of_negative(size)
    likelier = 1.0 / (1.0 + odds)
    unlikelier = odds * likelier
    surprise = 0.5 + sign * (0.5 - response)
    loss = log_one_plus(odds) + surprise * size
    return loss, sign * (surprise - unlikelier), likelier * unlikelier


class Logit(RiskLink):
    name, scale, ratio, equation = "logit", "log odds", "odds ratio", "1 / (1 + exp(-{}))"

    def predictor(self, mean: Any) -> Any:
        return np.log(mean) - np.log1p(-mean)

    def losses(self, predictor: Any) -> tuple[Loss, Loss]:
        return Loss(*logistic_loss(predictor, 1.0)), Loss(*logistic_loss(predictor, 0.0))

    def mean(self, predictor: Any) -> Any:
        """SciPy's sigmoid takes only NumPy's arrays. Elsewhere it is a non-event's residual."""
        return expit(predictor) if namespace(predictor) is np else logistic_loss(predictor, 0.0)[1]

    def slope(self, predictor: Any) -> Any:
        return logistic_loss(predictor, 0.0)[2]

    def log_odds(self, predictor: Any) -> Any:
        return predictor

    def export(self, predictor: Any, apply: Apply) -> Any:
        return predictor
