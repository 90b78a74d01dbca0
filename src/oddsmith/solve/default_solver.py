"""The default solver: Newton, with careful methods brought in only on evidence of a need.

An ill-conditioned Hessian leads to QR, which drops aliased columns and supplies better
coordinates. Log odds that keep drifting lead to the test for separation.
"""

from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from oddsmith.errors import ConvergenceError, OddsmithError, SeparationError
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.penalties.blocks import WeakPrior
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.estimate import Convergence, Estimate, Method
from oddsmith.solve.firth import FirthObjective
from oddsmith.solve.newton.loop import (
    IllConditioned,
    Optimum,
    Progress,
    Start,
    minimize,
    too_little,
)
from oddsmith.solve.newton.start import cold_start, grouped_start, warm_start
from oddsmith.solve.newton.stopping import OnDrift
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.solve.rank import aliased_beside, find_dependencies
from oddsmith.solve.separation.proof import Separation, find_separation
from oddsmith.solve.separation.signs import (
    lacking_levels,
    one_sided_columns,
    separates_completely,
)
from oddsmith.solve.solution import Solved, firth_result, plain_result
from oddsmith.solve.tuning.path import Path

_MOST_REBASES = 8
_THIN = 10
# Where separation is too dear to prove, log odds that drift for this many steps stand as proof.
_MOST_DRIFTS = 30


class Separated(SeparationError):
    """No maximum-likelihood estimate exists, and Firth's was not asked for."""

    def __init__(self, separation: Separation, aliased: tuple[int, ...] = ()) -> None:
        super().__init__(
            "Some columns predict the outcome of some rows perfectly, so no maximum-likelihood "
            "estimate exists. Drop those columns, or fit the model with an l2 penalty."
        )
        self.separation = separation
        self.aliased = aliased
        """The user's positions of the columns without which the others have full rank."""


class _Aliased(Exception):
    def __init__(self, columns: list[int]) -> None:
        self.columns = columns


@dataclass
class _Newton:
    """Runs Newton through changes of coordinates, and counts its steps."""

    progress: Progress
    most_steps: int | None
    near: Floats | None
    close_enough: float = 0.0
    steps: int = 0

    def run(
        self,
        objective: Objective,
        on_trouble: OnDrift | None = None,
        on_drift: OnDrift | None = None,
        start: Start | None = None,
    ) -> Optimum:
        start = start or warm_start(objective, self.near)
        self.near = None  # It suits only the first objective.
        for _ in range(_MOST_REBASES):
            try:
                return minimize(
                    objective,
                    start,
                    self.count,
                    on_drift=on_drift,
                    most_steps=self.most_steps,
                    rough=self.close_enough,
                )
            except IllConditioned as trouble:
                reached = trouble.coefficients
            if on_trouble:
                on_trouble(objective, reached)
            can_rebase = objective.size <= MOST_FOR_A_MATRIX and objective.penalty.is_smooth
            if objective.levels and not can_rebase:  # Steps that need no matrix may yet get there.
                objective, start = replace(objective, eliminates=False), Start(reached)
                continue
            if not can_rebase or not (rebased := objective.rebased(reached)):
                break
            objective, reached = rebased
            start = Start(reached)
        if on_drift:
            on_drift(objective, reached)
        raise too_little()

    def count(self, loss: float) -> None:
        self.steps += 1
        self.progress(loss)

    def estimate(self, data: RowSource, width: int, result: Solved, **rest: Any) -> Estimate:
        convergence = Convergence("newton", self.steps, "optimum", result.last_step)
        found = result.coefficients, result.inverse
        return Estimate.of(
            data.design, width, *found, loss=result.loss, convergence=convergence, **rest
        )


def solve(
    data: RowSource,
    family: Family,
    penalty: Penalty,
    *,
    firth: bool = False,
    near: Floats | None = None,
    most_steps: int | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """The optimum, or Firth's estimate. Where there is no optimum it raises `Separated`.

    It may be given coefficients of the centred columns that are `near` its optimum.
    """
    newton, width = _Newton(progress, most_steps, near), data.design.width
    method: Method = "penalized" if penalty.shrinks else "ml"
    separation = None
    if penalty.shrinks:
        result = _penalized(newton, Objective.of(data, family, penalty))
    elif plain := _fit_of_stand_in(data, family):
        if plain.aliased:
            kept = np.flatnonzero(~np.isin(data.design.positions, plain.aliased))
            data, penalty = data.select(kept), penalty.select(kept)
        objective = Objective.of(data, family)
        newton.near = grouped_start(objective, plain.coefficients) if near is None else near
        result = _bounded(newton, objective.under(penalty), newton.run(objective), plain.aliased)
    else:
        aliased: tuple[int, ...] = ()
        try:
            found = _maximum_likelihood(newton, data, family, width, full_rank=False)
        except _Aliased as error:
            aliased = tuple(sorted(data.design.positions[error.columns].tolist()))
            kept = np.delete(np.arange(width), error.columns)
            data, penalty = data.select(kept), penalty.select(kept)
            found = _maximum_likelihood(newton, data, family, width, full_rank=True)
        if not penalty.is_smooth:
            result = _bounded(newton, Objective.of(data, family, penalty), found, aliased)
        elif isinstance(found, Optimum) and not firth:
            result = plain_result(found)
        else:
            separation = found if isinstance(found, Separation) else None
            if separation and not firth:
                raise Separated(separation, aliased)
            method, newton.steps = "firth", 0
            optimum = newton.run(FirthObjective.of(data, family))
            result = firth_result(optimum)
    result = result._replace(last_step=None) if family.quadratic else result
    return newton.estimate(data, width, result, method=method, separation=separation)


def _fit_of_stand_in(data: RowSource, family: Family) -> Estimate | None:
    """If the family needs one, a fit to single rows that are aliased and separated as its are."""
    failure = None
    for rows in family.stand_ins(data):
        try:
            return solve(rows, family.rowwise, Penalty.none(rows.design.width))
        except Separated as error:
            failure = error
            if rows.design.width == data.design.width:  # These are not the user's own rows.
                failure = Separated(replace(error.separation, rows=None), error.aliased)
    if failure:
        raise failure
    return None


def solve_with_weak_prior(
    data: RowSource,
    family: Family,
    bounds: Penalty,
    prior: WeakPrior,
    separated: Separated,
    *,
    may_drift: bool,
    most_steps: int | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """Fit with a prior. If that `may_drift` as too few effects have it, and does, raise again."""
    newton, width = _Newton(progress, most_steps, None), data.design.width
    kept = np.flatnonzero(~np.isin(data.design.positions, separated.aliased))
    data, bounds = data.select(kept), bounds.select(kept)
    penalty = bounds.with_blocks([prior], data.design.positions)
    objective = replace(Objective.of(data, family, penalty), eliminates=False)
    optimum = newton.run(objective, on_drift=_giving_up(separated) if may_drift else None)
    found = {"method": "shrunk", "separation": separated.separation, "weak_prior": prior}
    return newton.estimate(data, width, plain_result(optimum), **found)


def solve_from(objective: Objective, start: Floats, close_enough: float = 0.0) -> Solved:
    """The optimum of an objective that is known to have one, such as a posterior's.

    It may end on a step that is `close_enough`, in standard errors.
    """
    newton = _Newton(lambda _: None, None, None, close_enough)
    return plain_result(newton.run(objective, start=Start(start)))


def _giving_up(separated: Separated) -> OnDrift:
    """If the log odds keep drifting, the prior or the bounds do not stop the separation."""
    drifts = count(1)

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        if next(drifts) > _MOST_DRIFTS // 3:
            raise separated

    return on_drift


def _penalized(newton: _Newton, objective: Objective) -> Solved:
    if objective.penalty.is_smooth:
        if not objective.penalty.is_ridge or objective.family.variance_components:
            return plain_result(newton.run(objective))
        columns = _occupied(objective.source)
        newton.near = None if newton.near is None else newton.near[..., columns]
        result = plain_result(newton.run(objective.select(columns)))
        coefficients = np.zeros(objective.data.shape)
        coefficients[..., columns] = result.coefficients
        return result._replace(coefficients=coefficients)
    path = Path(objective, newton.count, most_steps=newton.most_steps)
    (solution,) = path.follow([objective.penalty])
    return Solved(objective.to_user(solution.coefficients), None, solution.loss, solution.last_step)


def _occupied(data: RowSource) -> Indices:
    """Without the empty columns, if there may be so many that steps would cost more than passes."""
    design = data.design
    if not (data.on_host and design.others and design.stored < _THIN * design.width):
        return np.arange(design.width)
    dense = np.ones(design.dense.width)
    return np.flatnonzero(design.squared_others().totals(np.ones(design.rows), dense))


def _bounded(
    newton: _Newton, objective: Objective, unbounded: Optimum | Separation, aliased: tuple[int, ...]
) -> Solved:
    """Bounds that the plain fit respects change nothing, so it keeps its standard errors."""
    if isinstance(unbounded, Optimum):
        result = plain_result(unbounded)
        if np.array_equal(objective.penalty.feasible(result.coefficients), result.coefficients):
            return result
        return plain_result(newton.run(objective))
    return plain_result(newton.run(objective, on_drift=_giving_up(Separated(unbounded, aliased))))


def _maximum_likelihood(
    newton: _Newton, data: RowSource, family: Family, width: int, full_rank: bool
) -> Optimum | Separation:
    objective, drifts = Objective.of(data, family), 0
    provable = not family.can_separate or objective.size <= MOST_FOR_A_MATRIX

    def check_rank() -> None:
        nonlocal full_rank
        if not full_rank and objective.infers:
            is_wide = objective.size > MOST_FOR_A_MATRIX
            aliased = (
                aliased_beside(data, objective.levels)
                if is_wide
                else find_dependencies(data).aliased
            )
            if len(aliased) == data.design.width:
                raise OddsmithError(
                    "Every column is zero and there is no intercept, so there is nothing to fit. "
                    "Add a column that varies, or an intercept."
                )
            if len(aliased):
                raise _Aliased(aliased.tolist())
            full_rank = True

    def prove(objective: Objective, coefficients: Floats, suspects: Any = None) -> None:
        if separation := find_separation(objective, coefficients, width, suspects):
            check_rank()
            raise Separated(separation)

    def on_trouble(objective: Objective, coefficients: Floats) -> None:
        check_rank()
        if provable:
            on_drift(objective, coefficients)

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        nonlocal drifts
        if not family.can_separate:
            return
        if provable:
            prove(objective, coefficients)
            return
        # If every row's own class is the likelier, larger coefficients always fit better.
        worst_loss = objective.evaluate(coefficients, None).sums.worst_loss
        complete = not data.has_offset and worst_loss < family.separating_loss
        if complete or (drifts := drifts + 1) > _MOST_DRIFTS:
            raise Separated(Separation(np.empty(0, np.intp), None, complete))

    try:
        if not provable:
            if found := one_sided_columns(data, family):
                raise Separated(found)
        elif family.can_separate and (suspects := lacking_levels(data, family)):
            check_rank()
            prove(objective, cold_start(objective), suspects)
        optimum = newton.run(objective, on_trouble, on_drift)
        if provable and optimum.objective.basis is not None:
            # Rows whose curvature is lost in the rounding of the others' no longer drift.
            on_drift(optimum.objective, optimum.coefficients)
        return optimum
    except Separated as separated:
        separation = separated.separation
    except ConvergenceError:
        if provable or not drifts:
            raise
        separation = Separation(np.empty(0, np.intp), None, complete=False)
    if not provable and not separation.complete and family.has_classes:
        return replace(separation, complete=separates_completely(objective))
    return separation
