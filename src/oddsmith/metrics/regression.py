"""The evaluation of a model whose outcome is a number."""

import math
from typing import Any, ClassVar

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.metrics.calibration import calibration_columns, calibration_line
from oddsmith.metrics.evaluation import OnePredictor
from oddsmith.metrics.scored import Scored, quantile_cells
from oddsmith.util.caching import cached_property


class Regression(OnePredictor):
    """What `Model.evaluate` returns for a linear model.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        rmse: The root of the mean squared error.
        mae: The mean absolute error.
        r2: The share of the outcome's variance that the predictions explain.
        calibration_slope: It is ideally 1. Below 1, the predictions are too extreme.
        calibration_intercept: The intercept with the slope held at 1. It is ideally 0. Above 0, the
            predictions are too low.

    Examples:
        >>> found = oddsmith.fit(patients, formula="age ~ menopause").evaluate(new_patients)
        >>> round(found.rmse, 1), round(found.r2, 2)
        (7.6, 0.45)
    """

    FIGURES: ClassVar[tuple[str, ...]] = (
        "rmse",
        "mae",
        "r2",
        "calibration_slope",
        "calibration_intercept",
    )
    VALIDATED = FIGURES

    @property
    def means(self) -> Floats:
        return self.outcome.distribution.mean(self.predictor)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self._totals["squared"] / self.weights.sum()))

    @property
    def mae(self) -> float:
        return float(self._totals["absolute"] / self.weights.sum())

    @property
    def r2(self) -> float:
        totals = self._totals
        return float(1 - totals["squared"] / totals["scatter"]) if np.ptp(self.response) else np.nan

    @cached_property
    def _line(self) -> tuple[float, float]:
        spread = self._totals["spread"]
        slope = self._totals["shared"] / spread if spread else np.nan
        return self._mean(self.response - self.predictor), float(slope)

    def _sums(self) -> dict[str, Any]:
        """Pooling keeps the means, so sums of squares about them can be made exact too."""
        errors, response = self.response - self.means, self.response - self._mean(self.response)
        centred = calibration_columns(self.scored)[0]
        terms = {
            "squared": errors**2,
            "absolute": np.abs(errors),
            "scatter": response**2,
            "spread": centred**2,
            "shared": centred * response,
        }
        return {name: self.weights @ values for name, values in terms.items()}

    def _kinds(self, rows: Scored, room: int) -> Indices:
        cells = math.isqrt(room) // 4 + 1  # Most of the room goes to the predictor, for the knots.
        return quantile_cells(
            rows.response - self.outcome.distribution.mean(rows.predictor), rows.weights, cells
        )


class GeneralizedRegression(Regression):
    """What `Model.evaluate` returns for another model of numbers, such as Poisson's.

    The calibration slope and intercept are on the scale of its linear predictor.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        deviance: The mean deviance of the rows.
        rmse: The root of the mean squared error.
        mae: The mean absolute error.
        r2: The share of the outcome's variance that the predictions explain.
        calibration_slope: It is ideally 1. Below 1, the predictions are too extreme.
        calibration_intercept: The intercept with the slope held at 1. It is ideally 0. Above 0, the
            predictions are too low.
        observed_expected: The outcomes' total, over that of the predictions.

    Examples:
        >>> counts = oddsmith.fit(patients, formula="nodes ~ size", family="poisson")
        >>> found = counts.evaluate(new_patients)
        >>> round(found.deviance, 2), round(found.observed_expected, 2)
        (3.83, 0.98)
    """

    VALIDATED = ("deviance", *Regression.VALIDATED)
    FIGURES = (*VALIDATED, "observed_expected")

    @property
    def deviance(self) -> float:
        """The mean over the rows."""
        return float(2 * self._totals["loss"] / self.weights.sum())

    @property
    def observed_expected(self) -> float:
        """The outcomes' total, over that of the predictions."""
        return float(self.weights @ self.response / self._totals["expected"])

    @cached_property
    def _line(self) -> tuple[float, float]:
        return calibration_line(self.outcome.distribution, self.scored, self.close)

    def _sums(self) -> dict[str, Any]:
        loss = self.outcome.distribution.loss_derivatives(self.predictor, self.response)[0]
        return super()._sums() | {
            "loss": self.weights @ loss,
            "expected": self.weights @ self.means,
        }
