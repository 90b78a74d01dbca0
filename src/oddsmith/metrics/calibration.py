"""Whether predictions mean what they say, judged by regressing the outcome on them."""

from dataclasses import replace

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import LOGISTIC, Family
from oddsmith.engine.newton import IllConditioned, Start, minimize
from oddsmith.engine.objective import Objective
from oddsmith.engine.penalty import Penalty
from oddsmith.engine.solve import solve
from oddsmith.engine.start import cold_start
from oddsmith.errors import OddsmithError
from oddsmith.schema.curves import Spline, harrell_knots
from oddsmith.schema.expression import Expression
from oddsmith.schema.quantiles import quantiles, tally

_CURVE_KNOTS, _CURVE_POINTS = 4, 101


def calibration_line(
    family: Family, response: Floats, predictor: Floats, weights: Floats, close: float
) -> tuple[float, float]:
    """The intercept with the slope held at 1, ideally 0; and the slope, ideally 1.

    NaN if none exists.
    """
    if family.quadratic:
        centred = predictor - np.average(predictor, weights=weights)
        slope = (
            weights @ (centred * response) / (weights @ centred**2) if np.ptp(predictor) else np.nan
        )
        return float(np.average(response - predictor, weights=weights)), float(slope)
    events, others = predictor[response > 0], predictor[response < 1]
    if not len(events) or not len(others):
        return np.nan, np.nan
    columns = np.array([np.ones_like(predictor), predictor - predictor.mean()]).T
    intercept = _departure(columns[:, :1], response, predictor, weights, close)[0]
    if events.min() >= others.max() or others.min() >= events.max():
        return float(intercept), np.nan
    return float(intercept), 1 + float(_departure(columns, response, predictor, weights, close)[1])


def _departure(
    columns: Floats, response: Floats, log_odds: Floats, weights: Floats, close: float
) -> Floats:
    """What the columns add to the log odds. Usually little, so Newton starts from nothing."""
    data = Dataset(
        Design(Dense(columns), (), np.arange(columns.shape[1])), response, weights, log_odds
    )
    objective = Objective(
        data, LOGISTIC, Penalty(np.zeros(columns.shape[1])), data, False, exact=True
    )
    rough = close * np.sqrt(min(weights.mean(), 1))
    with np.errstate(all="ignore"):
        for cancelled in False, True:
            start = cold_start(objective) if cancelled else np.zeros(columns.shape[1])
            try:
                return minimize(objective, Start(start), rough=rough).coefficients
            except (IllConditioned, OddsmithError):
                continue
    return np.full(columns.shape[1], np.nan)


def calibration_curve(
    family: Family, response: Floats, predictor: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Across the bulk of the predictors: the outcome's own by a spline, and its standard error."""
    low, high = quantiles(*tally(predictor, weights), np.array([0.01, 0.99]))
    grid = np.linspace(low, high, _CURVE_POINTS)
    try:
        knots = harrell_knots(predictor, weights, _CURVE_KNOTS, "")
        basis = Spline("", Expression.of("predictor"), knots).basis
    except OddsmithError:  # With so few distinct predictions, a line is all that can be drawn.
        basis = np.atleast_2d  # type: ignore[assignment]
    design = Design.of(Dense(np.transpose(basis(predictor)), intercept=True))
    data = Dataset(design.centered(design.medians()), response, weights)
    with np.errstate(all="ignore"):
        estimate = solve(data, family, Penalty(np.zeros(design.width)))
    assert estimate.root is not None
    rows = replace(design, dense=Dense(np.transpose(basis(grid)), intercept=True))
    errors = np.linalg.norm(rows.predict(estimate.root), axis=0)
    if family.quadratic:
        errors *= np.sqrt(2 * estimate.loss / max(data.total_weight - len(estimate.root), 1))
    return grid, rows.predict(estimate.coefficients), errors
