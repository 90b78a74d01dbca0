"""From an optimum to the user's coefficients, a square root of their covariance, and the loss."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.errors import ConvergenceError
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Hessian, Inverse
from oddsmith.linalg.moments import Moments
from oddsmith.solve.newton.loop import Optimum, Start, minimize, too_little
from oddsmith.solve.newton.start import cold_start
from oddsmith.solve.objective import Objective
from oddsmith.solve.passes.cuts import class_weights
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.passes.precise import precise_product
from oddsmith.solve.passes.sums import EXACT, pass_sums

# A coefficient this many standard errors from zero is rounded by about a millionth of one.
_SHARP = 1e9


class Finished(NamedTuple):
    coefficients: Floats
    inverse: Inverse | None
    loss: float
    last_step: float | None


def plain_result(optimum: Optimum) -> Finished:
    objective, inverse = optimum.objective, optimum.inverse
    loss = optimum.loss
    if objective.penalty.blocks:
        loss = pass_sums(objective.data, objective.family, optimum.coefficients, None).loss
    result = Finished(objective.to_user(optimum.coefficients), None, loss, optimum.last_step)
    if inverse is None or not objective.infers:
        return result
    if objective.family != objective.family.expected:
        inverse = objective.inverse_information(optimum.coefficients)
        if inverse is None:
            raise too_little()
    result = result._replace(inverse=objective.inverse_to_user(inverse))
    if not objective.family.quadratic or objective.penalty.shrinks:
        return result
    cheap = not objective.large and not objective.source.design.others
    if objective.basis is not None or cheap or _is_sharp(optimum):
        return _refined_least_squares(objective, inverse, result)
    return result


def _is_sharp(optimum: Optimum) -> bool:
    """Whether the fitted values so dwarf the residuals that their rounding shows in the result."""
    explained = float(np.vdot(optimum.metric.diagonal, optimum.coefficients**2))
    return explained * optimum.objective.data.total_weight > _SHARP**2 * optimum.loss


def _refined_least_squares(objective: Objective, inverse: Inverse, result: Finished) -> Finished:
    """One more step, from residuals in extra precision, wins back the digits that cancelled."""
    working, coefficients, levels = objective.to_working(), result.coefficients, objective.levels
    columns = np.delete(np.arange(len(coefficients)), levels or [])

    def residual(batch: Dataset) -> Floats:
        offset = np.zeros(batch.design.rows) if batch.offset is None else batch.offset
        own: Floats = np.zeros(batch.design.rows)
        if levels:  # A row has one level at most, so nothing cancels among them.
            own = batch.design.select(np.r_[levels]).predict(coefficients[levels])
        rows = batch.design.uncentered().select(columns).array()
        factors = np.r_[-coefficients[columns], -1.0, -1.0, 1.0][:, None]
        return precise_product(np.column_stack([rows, own, offset, batch.response]), factors)[:, 0]

    def left_over(part: Dataset) -> Dataset:
        return replace(working(part), response=part.collect(residual), offset=None)

    rest = objective.source.hosted().map(left_over)
    sums = pass_sums(rest, objective.family, np.zeros_like(result.coefficients), None)
    step = inverse.times(sums.gradient)
    loss = max(sums.loss - 0.5 * float(step @ sums.gradient), 0.0)
    return result._replace(coefficients=coefficients - objective.to_user(step), loss=loss)


def firth_result(optimum: Optimum) -> Finished:
    """Firth's estimate, with the covariance of the plain likelihood there."""
    objective, coefficients = optimum.objective, optimum.coefficients
    data, family = objective.data, objective.family
    sums = pass_sums(data, family, coefficients, EXACT)
    assert sums.gram is not None
    if (inverse := Hessian(sums.gram).inverse(objective.centers, np.inf)) is None:
        raise too_little()
    user = objective.to_user(coefficients)
    return Finished(user, objective.inverse_to_user(inverse), sums.loss, optimum.last_step)


def intercept_only(data: Source, family: Family) -> tuple[Floats, float]:
    """The best intercept, if there is one, beside the offset alone; and the loss that it leaves."""
    if family.unit == "cuts":
        return np.zeros(()), _cuts_only(data, family)
    family = family.rowwise if family.spreads else family
    if data.design.intercept and not data.has_offset and family.has_classes:
        # The loss is linear in the response, so one row at the mean stands for all.
        intercept = family.predictor_at(data.mean_response)
        return intercept, float(
            family.loss_derivatives(intercept, data.mean_response)[0]
        ) * data.total_weight
    if not data.design.intercept:
        bare = data.select(np.arange(0))
        return np.zeros(()), pass_sums(bare, family, np.zeros(bare.shape), None).loss
    if family.quadratic:
        _, mean, squares = data.total(_moments, Moments.merge)
        return np.array(mean), float(squares) / 2
    objective = replace(Objective.of(data.select(np.arange(1)), family), exact=True)
    objective = replace(objective, large=not data.on_host)
    start = cold_start(objective)
    try:
        optimum = minimize(objective, Start(start))
    except ConvergenceError:
        return _bracketed(objective, start[0])
    return optimum.coefficients[0], optimum.loss


def _cuts_only(data: Source, family: Family) -> float:
    weights = class_weights(data)
    if not data.has_offset:
        return float(weights @ np.log(weights.sum() / weights))
    objective = Objective.of(
        data.select(np.flatnonzero(data.design.positions < len(weights) - 1)), family
    )
    return minimize(objective, Start(cold_start(objective))).loss


def _bracketed(objective: Objective, start: float) -> tuple[Floats, float]:
    """Where a wild offset leaves no curvature, the slope still changes sign at the optimum."""
    from scipy.optimize import brentq

    def slope(intercept: float) -> float:
        return float(objective.evaluate(np.array([intercept]), None).gradient[0])

    reach = 1.0
    while not slope(start - reach) <= 0 <= slope(start + reach):
        if (reach := 16 * reach) == np.inf:
            raise too_little()
    best = np.array([brentq(slope, start - reach, start + reach, disp=False)])
    return best[0], objective.evaluate(best, None).sums.loss


def _moments(batch: Dataset) -> Moments:
    rest = batch.response if batch.offset is None else batch.response - batch.offset
    return Moments.of(rest, batch.weights)
