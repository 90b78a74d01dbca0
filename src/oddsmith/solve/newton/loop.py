"""Newton's method: the one loop behind every default fit.

`plain.py` has each of its steps for the exact Hessian. The other solvers replace some of them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from oddsmith.errors import ConvergenceError
from oddsmith.solve.newton import safeguards
from oddsmith.solve.newton.full_steps import after_full_steps
from oddsmith.solve.newton.large.quasi_newton import QuasiNewton
from oddsmith.solve.newton.large.sketches import has_costly_hessian
from oddsmith.solve.newton.plain import Newton, OnDrift, Optimum, Start
from oddsmith.solve.newton.secants import SecantNewton
from oddsmith.solve.objective import Objective

__all__ = ["OnDrift", "Optimum", "Progress", "Start", "minimize"]

# In standard errors, how closely an easier loss is solved on the way to the true one.
_NEAR_ENOUGH = 1e-6

Progress: TypeAlias = Callable[[float], None]
"""Called after each step with the mean loss."""


def minimize(
    objective: Objective,
    start: Start | Optimum,
    progress: Progress = lambda _: None,
    *,
    on_drift: OnDrift | None = None,
    most_steps: int | None = None,
    rough: float = 0.0,
) -> Optimum:
    """Find the optimum, or raise.

    `start` may be the optimum of an objective that differs only in its L1. `on_drift` is called
    when the loss has stopped falling while some predictors keep moving, as they do under
    separation. A step shorter than `rough` standard errors is good enough to end on.
    """
    for easier in objective.family.relaxations:
        found = _minimize(
            replace(objective, family=easier), start, progress, on_drift, most_steps, _NEAR_ENOUGH
        )
        start = Start(found.coefficients)
    return _minimize(objective, start, progress, on_drift, most_steps, rough)


def _minimize(
    objective: Objective,
    start: Start | Optimum,
    progress: Progress,
    on_drift: OnDrift | None,
    most_steps: int | None,
    rough: float,
) -> Optimum:
    taken = 0
    if isinstance(start, Start):
        start = after_full_steps(objective, start, rough)
        taken = start.steps
    solver = _started(objective, start, on_drift, rough)
    most_steps = most_steps or solver.most_steps
    for _ in range(taken):
        progress(solver.mean_loss)
    for _ in range(taken, most_steps):
        solver.update_preconditioner()
        solver.find_step()
        progress(solver.mean_loss)
        if solver.has_converged():
            return solver.optimum()
        solver.take_step()
    raise ConvergenceError(
        f"The fit did not reach the optimum in {most_steps:,} Newton steps. Look for wild values "
        "in the columns and the offset, raise max_iter=, or add a penalty such as l2=1e-4."
    )


def _started(
    objective: Objective, start: Start | Optimum, on_drift: OnDrift | None, rough: float
) -> Newton:
    """The plainest solver that the problem allows, after its first pass."""
    kind = Newton if objective.has_true_hessian else SecantNewton
    if not (isinstance(start, Start) and start.steps) and has_costly_hessian(objective):
        kind = QuasiNewton
    solver = kind(objective, on_drift, rough)
    if isinstance(start, Optimum):
        solver.resume(start)
    else:
        solver.begin(start)
        if start.instead and safeguards.has_lost_row(objective, solver.point):
            return _started(objective, start.instead(), on_drift, rough)
    safeguards.require_finite(solver.point)
    return solver
