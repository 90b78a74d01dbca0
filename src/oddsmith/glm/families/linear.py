"""A measurement, by least squares."""

import math
from typing import Any

import numpy as np

from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.base import Family
from oddsmith.glm.links.identity import Identity
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.moments import Moments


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

    def null_fit(self, data: RowSource) -> tuple[Floats, float] | None:
        if not data.design.intercept:
            return None
        _, mean, squares = data.total(_moments_less_offset, Moments.merge)
        return np.array(mean), float(squares) / 2

    def dispersion(self, loss: float, residual_df: float) -> float:
        return 2 * loss / residual_df if residual_df > 0 else math.nan

    def log_likelihood(self, loss: float, weight: float) -> float:
        return -weight / 2 * (math.log(4 * math.pi * loss / weight) + 1) if loss else math.inf


def _moments_less_offset(batch: Dataset) -> Moments:
    rest = batch.response if batch.offset is None else batch.response - batch.offset
    return Moments.of(rest, batch.weights)
