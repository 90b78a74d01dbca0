"""Whether predictions mean what they say, judged by regressing the outcome on them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, Family
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.metrics.intervals import of_coefficient
from oddsmith.metrics.scored import Scored
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.kinds.spline import Spline, harrell_knots
from oddsmith.terms.quantiles import quantiles, value_counts

_CURVE_KNOTS, _CURVE_POINTS = 4, 101


def calibration_columns(rows: Scored) -> list[Floats]:
    """The centred predictor, whose coefficient is the slope; all zeros if it does not vary.

    With folds it is the slope within them. They share it, as one fold's own would be wild with few
    events, and their mean predictions enter apart (Mundlak's device).
    """
    predictor, weights = rows.predictor, rows.weights
    columns: list[Floats] = [predictor - np.average(predictor, weights=weights)]
    least = 0.0
    if rows.folds is not None:
        fold = np.unique(rows.folds, return_inverse=True)[1]
        between = (np.bincount(fold, weights * columns[0]) / np.bincount(fold, weights))[fold]
        least = 1e-9 * np.abs(predictor).max()
        if np.ptp(between) > least:
            columns = [columns[0] - between, between]
    return columns if np.ptp(columns[0]) > least else [np.zeros_like(predictor)]


def calibration_line(family: Family, rows: Scored, close: float) -> tuple[float, float]:
    """The intercept with the slope held at 1, which is ideally 0; and the slope, ideally 1.

    Both are on the scale of the predictor. One that would be infinite is NaN.
    """
    # The rows that would lose if their predictor fell, and those that would if it rose.
    events = rows.predictor[rows.response > 0]
    others = rows.predictor[rows.response < 1] if family.has_classes else rows.predictor
    if not len(events) or not len(others):
        return np.nan, np.nan
    values = np.array([np.ones_like(rows.predictor), *calibration_columns(rows)]).T
    intercept = float(_departure(family, values[:, :1], rows, close)[0])
    if not values[:, 1].any() or events.min() >= others.max() or others.min() >= events.max():
        return intercept, np.nan
    return intercept, 1 + float(_departure(family, values, rows, close)[1])


def calibration_reaches(rows: Scored, level: float) -> tuple[float, float]:
    """Half the widths of the intervals of a logistic calibration's intercept and slope."""
    values = np.array([np.ones_like(rows.predictor), *calibration_columns(rows)]).T
    intercept, slope = (
        of_coefficient(rows, columns, _departure(LOGISTIC, columns, rows, 1e-3), place, level)
        for place, columns in enumerate((values[:, :1], values))
    )
    return intercept, slope


def _departure(family: Family, columns: Floats, rows: Scored, close: float) -> Floats:
    """What the columns add to the predictor. Usually little, so Newton starts from nothing."""
    design, weights = Design(Dense(columns), (), np.arange(columns.shape[1])), rows.counted
    data = Dataset(design, rows.response, weights, rows.predictor)
    unpenalized = Penalty(np.zeros(design.width))
    objective = Objective(data, family, unpenalized, data, False, exact=True)
    rough = close * np.sqrt(min(weights.mean(), 1))
    with np.errstate(all="ignore"):
        for cancelled in False, True:
            start = cold_start(objective) if cancelled else np.zeros(columns.shape[1])
            try:
                return minimize(objective, Start(start), rough=rough).coefficients
            except OddsmithError:
                continue
    return np.full(columns.shape[1], np.nan)


def calibration_curve(
    family: Family, rows: Scored, units: Scored, level: float
) -> tuple[Floats, Floats, Floats]:
    """A grid across the bulk of the predictor, a spline of the outcome on it, and half its band."""
    predictor, weights, folds = rows.predictor, rows.counted, rows.folds
    low, high = quantiles(*value_counts(predictor, weights), np.array([0.01, 0.99]))
    grid = np.linspace(low, high, _CURVE_POINTS)
    # With few distinct predictions, a line is all that can be drawn. Each fold's fit gives the
    # same few a little differently, and a spline would follow those differences.
    parts = [predictor] if folds is None else [predictor[folds == at] for at in np.unique(folds)]
    basis: Callable[[Floats], Any] = np.atleast_2d
    if any(len(np.unique(part)) >= 2 * _CURVE_KNOTS for part in parts):
        with suppress(OddsmithError):
            knots = harrell_knots(predictor, weights, _CURVE_KNOTS, "")
            basis = Spline("", Expression.of("predictor"), knots).basis
    # As for the slope, the curve is that within the folds, whose mean predictions enter apart.
    has_means = len(calibration_columns(rows)) > 1

    def columns(of: Scored | None) -> Dense:
        """The spline's columns for some rows, or else for the grid in an average fold."""
        values = np.atleast_2d(basis(grid if of is None else of.predictor))
        if has_means:
            means = np.zeros(len(grid)) if of is None else calibration_columns(of)[-1]
            values = np.vstack([values, means])
        return Dense(np.transpose(values), intercept=True)

    def fitted_by(firth: bool) -> tuple[Design, Dataset, Any]:
        design = Design.of(columns(rows))
        data = Dataset(design.centered(design.medians()), rows.response, weights)
        with np.errstate(all="ignore"):
            return design, data, solve(data, family, Penalty(np.zeros(design.width)), firth=firth)

    try:
        design, data, estimate = fitted_by(firth=False)
    except Separated:
        # Too few rows are mispredicted to shape a spline, which a prior would then bend at will.
        basis, has_means = np.atleast_2d, False
        design, data, estimate = fitted_by(firth=family.has_event)
    assert estimate.root is not None
    along = replace(design, dense=columns(None))
    fitted, spread = along.predict(estimate.coefficients), along.predict(estimate.root)
    if units.cases is not None or units.clusters is not None:
        drawn = replace(design, dense=columns(units))
        residuals = family.loss_derivatives(drawn.predict(estimate.coefficients), units.response)[1]
        scale = weights.sum() / units.weights.sum()
        scores = drawn.predict(estimate.root) * (scale * units.weights * residuals)
        return grid, fitted, np.array([units.reach(at @ scores, level) for at in spread.T])
    errors = np.linalg.norm(spread, axis=0)
    if family.quadratic:
        errors *= np.sqrt(2 * estimate.loss / max(data.total_weight - len(estimate.root), 1))
    return grid, fitted, ndtri((1 + level) / 2) * errors
