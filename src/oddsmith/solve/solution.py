"""From an optimum to the user's coefficients, a square root of their covariance, and the loss."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.sums import pass_sums
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Inverse
from oddsmith.linalg.precise import precise_product
from oddsmith.solve.newton.loop import Optimum
from oddsmith.solve.newton.safeguards import too_little
from oddsmith.solve.objective import Objective

# A coefficient this many standard errors from zero is rounded by about a millionth of one.
_SHARP = 1e9


class Solved(NamedTuple):
    """In the order of the design's columns, but for those columns uncentred."""

    coefficients: Floats
    inverse: Inverse | None
    loss: float
    last_step: float | None


def plain_result(optimum: Optimum) -> Solved:
    """Any covariance is the inverse of the expected information, as in R."""
    objective, inverse = optimum.objective, optimum.inverse
    loss = optimum.loss
    if objective.penalty.blocks:
        loss = pass_sums(objective.data, objective.family, optimum.coefficients, None).loss
    result = Solved(objective.to_user(optimum.coefficients), None, loss, optimum.last_step)
    if inverse is None or not objective.infers:
        return result
    if objective.family != objective.family.expected:
        inverse = objective.inverse_information(optimum.coefficients)
        if inverse is None:
            raise too_little()
    result = result._replace(inverse=objective.inverse_to_user(inverse))
    if not objective.family.quadratic or objective.penalty.shrinks:
        return result
    is_cheap = not objective.large and not objective.source.design.others
    if objective.basis is not None or is_cheap or _is_sharp(optimum):
        return _refined_least_squares(objective, inverse, result)
    return result


def _is_sharp(optimum: Optimum) -> bool:
    """Whether the fitted values so dwarf the residuals that their rounding shows in the result."""
    explained = float(np.vdot(optimum.preconditioner.diagonal, optimum.coefficients**2))
    return explained * optimum.objective.data.total_weight > _SHARP**2 * optimum.loss


def _refined_least_squares(objective: Objective, inverse: Inverse, result: Solved) -> Solved:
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
