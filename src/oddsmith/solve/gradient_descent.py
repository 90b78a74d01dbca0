"""Gradient descent as the textbooks give it, for teaching and for early stopping."""

from dataclasses import dataclass

import numpy as np

from oddsmith.errors import ConvergenceError
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import EXACT
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Inverse
from oddsmith.solve.estimate import Convergence, Estimate, Stop
from oddsmith.solve.newton.loop import Progress
from oddsmith.solve.newton.safeguards import NonFiniteError
from oddsmith.solve.objective import Objective, Point

# A loss this many times its starting value is not coming back.
_RUNAWAY = 1e6
# Standard errors describe the optimum, so they are given only within this many of it.
_NEAR_THE_OPTIMUM = 1e-3


@dataclass(frozen=True)
class Schedule:
    learning_rate: float
    max_iter: int
    tol: float
    patience: int


def descend(
    data: RowSource,
    family: Family,
    penalty: Penalty,
    schedule: Schedule,
    validation: RowSource | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """Start at zero and step against the gradient of the mean loss, on the columns as given.

    A family's own parameters, such as ordered cuts, start where it says.
    """
    objective = Objective.of(data.uncentered(), family, penalty)
    held_out = None if validation is None else Objective.of(validation.uncentered(), family)
    point = best = objective.evaluate(family.own_start(data, np.zeros(data.shape)), None)
    if not np.isfinite(point.value + point.gradient.sum()):
        raise NonFiniteError()

    def user_order(point: Point) -> Floats:
        return data.design.placed(point.coefficients, data.design.width)

    losses: list[float] = []
    validation_losses: list[float] = []
    best_step = 0
    stop: Stop

    while True:
        step, gradient = len(losses), point.gradient / data.total_weight
        losses.append(point.value / data.total_weight)
        if not losses[-1] <= _RUNAWAY * losses[0]:
            raise _diverged(losses, schedule)
        if held_out is not None:
            loss = held_out.evaluate(
                user_order(point)[..., held_out.data.design.positions], None
            ).value
            validation_losses.append(loss / held_out.data.total_weight)
        if held_out is None or step == 0 or validation_losses[-1] < validation_losses[best_step]:
            best, best_step = point, step

        if np.linalg.norm(gradient) < schedule.tol:
            stop = "tolerance"
        elif step - best_step >= schedule.patience:
            stop = "patience"
        elif step == schedule.max_iter:
            stop = "max_iter"
        else:
            point = objective.evaluate(point.coefficients - schedule.learning_rate * gradient, None)
            progress(point.value / data.total_weight)
            continue
        break
    if losses[-1] > losses[0]:
        raise _diverged(losses, schedule)

    penalized = penalty.shrinks
    return Estimate.of(
        data.design,
        data.design.width,
        best.coefficients,
        _inverse_if_at_optimum(data, family, best.coefficients) if objective.infers else None,
        loss=best.sums.loss,
        method="penalized" if penalized else "ml",
        convergence=Convergence("gd", step, stop, None, tuple(losses), tuple(validation_losses)),
    )


def _diverged(losses: list[float], schedule: Schedule) -> ConvergenceError:
    return ConvergenceError(
        f"Gradient descent diverged: the loss rose from {losses[0]:.4g} to {losses[-1]:.4g} by "
        f"step {len(losses) - 1}. Use learning_rate= below {schedule.learning_rate:g}, scale the "
        "columns, or use the default solver, which needs neither."
    )


def _inverse_if_at_optimum(data: RowSource, family: Family, coefficients: Floats) -> Inverse | None:
    objective = Objective.of(data, family)
    point = objective.evaluate(objective.centred(coefficients), EXACT)
    assert point.hessian is not None
    if (inverse := point.hessian.inverse(data.design.center)) is None:
        return None
    step = inverse.times(point.gradient.ravel()).reshape(coefficients.shape)
    variance = 2 * point.value / data.total_weight if family.quadratic else 1.0
    near = float(np.vdot(step, point.gradient)) <= _NEAR_THE_OPTIMUM**2 * variance
    # Under separation the step is short in standard errors, yet moves the log odds far.
    if near and not family.quadratic:
        near = objective.largest_change(point, step, 0.0) <= _NEAR_THE_OPTIMUM
    if near and objective.family != family.expected:
        inverse = objective.inverse_information(point.coefficients)
    return objective.inverse_to_user(inverse) if near and inverse else None
