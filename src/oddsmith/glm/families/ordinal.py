"""Ordered classes, by proportional odds: logit P(Y <= j) = cut[j] - predictor.

With `a` and `b` the cuts above and below a row's class, less its predictor, its likelihood is
`expit(a) * expit(-b) * (1 - exp(b - a))`. That is two logistic rows, and a factor for the gap
between two cuts. So the solvers fit it as a logistic model, with a term for the gaps.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import log_expit

from oddsmith.glm.families.base import Family
from oddsmith.glm.families.binomial import Logistic
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.util.memory import require_memory

FEW_LEVELS = 20
"""With more, each level is so unlikely that the outcome is better taken as a measurement."""
# The loss of cuts that are out of order. It is finite, so that a step is shortened gently.
_CROSSED = 1e200


@dataclass(frozen=True)
class Ordinal(Logistic):
    """The response is the position of the class. What predicts needs the `cuts`."""

    cuts: Floats = field(default_factory=lambda: np.empty(0), compare=False)

    name, unit = "ordinal", "cuts"
    has_event = has_firth = False

    @property
    def rowwise(self) -> Family:
        return Logistic()

    @staticmethod
    def gap_terms(gaps: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss of a row whose two cuts are so far apart, and its two derivatives."""
        safe = np.where(gaps > 0, gaps, 1.0)
        share = -np.expm1(-safe)
        pull = np.exp(-safe) / share
        return np.where(gaps > 0, -np.log(share), _CROSSED), -pull, pull / share

    def response(self, places: Indices, classes: int, event: int) -> Any:
        return places.astype(np.float64)

    def probabilities(self, predictor: Any, event: int) -> Any:
        return np.exp(self.log_probabilities(predictor, event))

    def log_probabilities(self, predictor: Any, event: int) -> Any:
        size = 24 * len(predictor) * len(self.cuts)
        require_memory(size, "A risk for every level of each row", "Score fewer rows at a time.")
        ends, found = self.cuts[:, None] - predictor, np.zeros((len(self.cuts) + 1, len(predictor)))
        found[:-1] = log_expit(ends)
        found[1:] += found[:-1] - ends
        found[1:-1] -= self.gap_terms(np.diff(self.cuts))[0][:, None]
        return found.T

    def predicted(self, predictor: Any, event: int, threshold: float) -> Any:
        """The likeliest of a few levels, and the median of many."""
        if len(self.cuts) < FEW_LEVELS:
            return self.log_probabilities(predictor, event).argmax(axis=1)
        return np.searchsorted(self.cuts, predictor, side="right")
