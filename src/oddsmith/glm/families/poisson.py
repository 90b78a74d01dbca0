"""Counts, by the log of their mean. An offset of log exposure makes that a rate."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from oddsmith.glm.dataset import RowSource
from oddsmith.glm.elementary import exp, log
from oddsmith.glm.families.base import Family
from oddsmith.glm.links.log import Log
from oddsmith.linalg.arrays import Floats, namespace


class Poisson(Family):
    name, unit, link = "poisson", "row", Log()
    has_classes = has_event = by_class = has_dispersion = quadratic = False
    compiles = has_firth = True
    robust_errors = "HC0"
    criterion, mean_name = "maximum likelihood", "expected count"
    lowest = 0.0

    @property
    def title(self) -> str:
        return "Poisson regression"

    @staticmethod
    def loss_derivatives(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        mean = exp(predictor)
        return response * (log(response) - predictor) + (mean - response), mean - response, mean

    def saturated_log_likelihood(self, response: Floats) -> Floats:
        # Counts repeat, so it is quicker to look each up than to work it out.
        if (
            len(response) > (most := response.max(initial=0))
            and (response == np.rint(response)).all()
        ):
            return _saturated(np.arange(most + 1))[response.astype(np.intp)]
        return _saturated(response)

    def loss_rounding(self, data: RowSource) -> float:
        """The terms that cancel in a row's loss are some tens of times its count."""
        return 1e-14 * float(data.total_response)

    def with_firth_weights(self, response: Any, weights: Any, leverage: Any) -> tuple[Any, Any]:
        """Each count gains half of its leverage."""
        return response + leverage / namespace(weights).clip(2 * weights, min=1e-300), weights


def _saturated(counts: Floats) -> Floats:
    return xlogy(counts, counts) - counts - gammaln(counts + 1)
