"""A measurement, by least squares."""

import math
from typing import Any

from oddsmith.glm.families.base import Family
from oddsmith.glm.links.identity import Identity


class Linear(Family):
    name, unit, link = "linear", "row", Identity()
    has_classes = has_event = by_class = False
    has_dispersion = quadratic = compiles = True
    robust_errors = "HC1"
    criterion, mean_name = "least squares", "prediction"

    @staticmethod
    def loss_derivatives(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        residual = predictor - response
        return 0.5 * residual * residual, residual, 0.0 * residual + 1.0

    def dispersion(self, loss: float, residual_df: float) -> float:
        return 2 * loss / residual_df if residual_df > 0 else math.nan

    def log_likelihood(self, loss: float, weight: float) -> float:
        return -weight / 2 * (math.log(4 * math.pi * loss / weight) + 1) if loss else math.inf
