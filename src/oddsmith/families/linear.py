"""A measurement, by least squares."""

import math
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.families.base import Family


class Linear(Family):
    name, unit = "linear", "row"
    has_classes = has_event = by_class = False
    has_dispersion = quadratic = True
    robust_errors = "HC1"
    criterion, mean_name = "least squares", "prediction"

    @staticmethod
    def terms(predictor: Any, response: Any) -> tuple[Any, Any, Any]:
        residual = predictor - response
        return 0.5 * residual * residual, residual, 0.0 * residual + 1.0

    def link(self, mean: Any) -> Any:
        return mean

    def mean(self, predictor: Any) -> Any:
        return predictor

    def mean_slopes(self, predictor: Floats) -> Floats:
        return np.ones((1, 1, len(predictor)))

    def interval_scale(self, predictor: Floats) -> tuple[Floats, Floats]:
        return predictor, self.mean_slopes(predictor)

    def from_interval_scale(self, values: Floats) -> Floats:
        return values

    def dispersion(self, loss: float, residual_df: float) -> float:
        return 2 * loss / residual_df if residual_df > 0 else math.nan

    def log_likelihood(self, loss: float, weight: float) -> float:
        return -weight / 2 * (math.log(4 * math.pi * loss / weight) + 1) if loss else math.inf
