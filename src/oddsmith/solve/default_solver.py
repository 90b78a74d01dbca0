"""The default solver: Newton, with careful methods brought in only on evidence of a need.

An ill-conditioned Hessian leads to QR, which drops aliased columns and supplies better
coordinates. Predictors that keep drifting lead to the test for separation.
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
from oddsmith.solve.firth import FirthObjective, firth_result
from oddsmith.solve.newton.loop import OnDrift, Optimum, Progress, Start, minimize
from oddsmith.solve.newton.path import Path
from oddsmith.solve.newton.safeguards import IllConditioned, too_little
from oddsmith.solve.newton.start import cold_start, grouped_start, warm_start
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.solve.rank import aliased_beside, find_dependencies
from oddsmith.solve.separation.proof import Separation, find_separation
from oddsmith.solve.separation.quick_checks import (
    lacking_levels,
    one_sided_columns,
    separates_completely,
)
from oddsmith.solve.solution import Solved, plain_result

_MOST_REBASES = 8
# With fewer stored entries than this for each column, many columns may be empty.
_THIN = 10
# Where separation is too dear to prove, predictors that drift for this many steps stand as proof.
_MOST_DRIFTS = 30
# After so many, a prior or bounds are taken not to stop a separation that is already proved.
_MOST_DRIFTS_WHEN_HELD = 10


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
    """The fit must start again without the coefficients at these positions."""

    def __init__(self, positions: tuple[int, ...]) -> None:
        self.positions = positions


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
        """`on_trouble` is called before each change of coordinates, and may raise."""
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
            rebased = objective.rebased(reached) if can_rebase else None
            if rebased is None:
                break
            objective, reached = rebased
            start = Start(reached)
        if on_drift:
            on_drift(objective, reached)
        raise too_little()

    def count(self, loss: float) -> None:
        self.steps += 1
        self.progress(loss)

    def estimate(self, data: RowSource, width: int, solved: Solved, **facts: Any) -> Estimate:
        """`width` counts the model's coefficients, including any that `data` no longer has."""
        convergence = Convergence("newton", self.steps, "optimum", solved.last_step)
        facts |= {"loss": solved.loss, "convergence": convergence}
        return Estimate.of(data.design, width, solved.coefficients, solved.inverse, **facts)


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

    def estimate(data: RowSource, solved: Solved, method: Method, **facts: Any) -> Estimate:
        solved = solved._replace(last_step=None) if family.quadratic else solved
        return newton.estimate(data, width, solved, method=method, **facts)

    if penalty.shrinks:
        return estimate(data, _penalized(newton, Objective.of(data, family, penalty)), "penalized")
    found, aliased = _unpenalized(newton, data, family)
    data, penalty = _without(aliased, data, penalty)
    if not penalty.is_smooth:
        bounded = _bounded(newton, Objective.of(data, family, penalty), found, aliased)
        return estimate(data, bounded, "ml")
    if firth:
        newton.steps = 0
        solved = firth_result(newton.run(FirthObjective.of(data, family)))
        separation = found if isinstance(found, Separation) else None
        return estimate(data, solved, "firth", separation=separation)
    if isinstance(found, Separation):
        raise Separated(found, aliased)
    return estimate(data, plain_result(found), "ml")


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
    """Fit separated rows with a prior.

    If too few effects may have it, the fit `may_drift`. When it does, `separated` is raised again.
    """
    newton, width = _Newton(progress, most_steps, None), data.design.width
    data, bounds = _without(separated.aliased, data, bounds)
    penalty = bounds.with_blocks([prior], data.design.positions)
    objective = replace(Objective.of(data, family, penalty), eliminates=False)
    optimum = newton.run(objective, on_drift=_giving_up(separated) if may_drift else None)
    solved, separation = plain_result(optimum), separated.separation
    return newton.estimate(
        data, width, solved, method="shrunk", separation=separation, weak_prior=prior
    )


def solve_from(objective: Objective, start: Floats, close_enough: float = 0.0) -> Solved:
    """The optimum of an objective that is known to have one, such as a posterior's.

    It may end on a step that is `close_enough`, in standard errors.
    """
    newton = _Newton(lambda _: None, None, None, close_enough)
    return plain_result(newton.run(objective, start=Start(start)))


def _giving_up(separated: Separated) -> OnDrift:
    """If the predictors keep drifting, the prior or the bounds do not stop the separation."""
    drifts = count(1)

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        if next(drifts) > _MOST_DRIFTS_WHEN_HELD:
            raise separated

    return on_drift


def _without(
    aliased: tuple[int, ...], data: RowSource, penalty: Penalty
) -> tuple[RowSource, Penalty]:
    if not aliased:
        return data, penalty
    kept = _kept(data, aliased)
    return data.select(kept), penalty.select(kept)


def _kept(data: RowSource, aliased: tuple[int, ...]) -> Indices:
    return np.flatnonzero(~np.isin(data.design.positions, aliased))


def _penalized(newton: _Newton, objective: Objective) -> Solved:
    if not objective.penalty.is_smooth:
        path = Path(objective, newton.count, most_steps=newton.most_steps)
        (found,) = path.follow([objective.penalty])
        return Solved(objective.to_user(found.coefficients), None, found.loss, found.last_step)
    columns = _occupied(objective)
    newton.near = None if newton.near is None else newton.near[..., columns]
    solved = plain_result(newton.run(objective.select(columns)))
    coefficients = np.zeros(objective.data.shape)
    coefficients[..., columns] = solved.coefficients
    return solved._replace(coefficients=coefficients)


def _occupied(objective: Objective) -> Indices:
    """Leave out the empty columns, if there may be so many that steps would cost more than passes.

    A ridge keeps their coefficients at zero. That is not so of a block or a variance component.
    """
    data, design, penalty = objective.source, objective.source.design, objective.penalty
    is_thin = data.on_host and design.others and design.stored < _THIN * design.width
    needs_all = penalty.blocks or penalty.is_prior or objective.family.variance_components
    if needs_all or not is_thin:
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


def _unpenalized(
    newton: _Newton, data: RowSource, family: Family
) -> tuple[Optimum | Separation, tuple[int, ...]]:
    """The optimum or the reason why there is none, and the positions of any aliased columns."""
    width = data.design.width
    if stand_in := _fit_of_stand_in(data, family):
        if stand_in.aliased:
            data = data.select(_kept(data, stand_in.aliased))
        objective = Objective.of(data, family)
        if newton.near is None:
            newton.near = grouped_start(objective, stand_in.coefficients)
        return newton.run(objective), stand_in.aliased
    try:
        return _CheckedFit(Objective.of(data, family), width).run(newton), ()
    except _Aliased as error:
        aliased = error.positions
    objective = Objective.of(data.select(_kept(data, aliased)), family)
    return _CheckedFit(objective, width, has_full_rank=True).run(newton), aliased


def _fit_of_stand_in(data: RowSource, family: Family) -> Estimate | None:
    """If the family needs one, a fit to single rows that are aliased and separated as its are."""
    failure = None
    for rows in family.stand_ins(data):
        try:
            return solve(rows, family.stand_in_family, Penalty.none(rows.design.width))
        except Separated as error:
            failure = error
            if rows.sample.owners is None:  # These are not the user's rows, so are not counted.
                failure = Separated(replace(error.separation, rows=None), error.aliased)
    if failure:
        raise failure
    return None


@dataclass
class _CheckedFit:
    """Maximum likelihood, which tests for aliasing and separation when Newton has trouble."""

    objective: Objective
    width: int
    """The model's coefficients for each class, including any that were left out as aliased."""
    has_full_rank: bool = False
    """Whether that is known."""
    drifts: int = 0

    def run(self, newton: _Newton) -> Optimum | Separation:
        try:
            self._check_columns()
            optimum = newton.run(self.objective, self._on_trouble, self._on_drift)
            if self._is_provable and optimum.objective.basis is not None:
                # Rows whose curvature is lost in the rounding of the others' would not drift.
                self._on_drift(optimum.objective, optimum.coefficients)
            return optimum
        except Separated as separated:
            separation = separated.separation
        except ConvergenceError:
            if self._is_provable or not self.drifts:
                raise
            separation = Separation(np.empty(0, np.intp), None, complete=False)
        if self._is_provable or separation.complete or not self.objective.family.has_classes:
            return separation
        return replace(separation, complete=separates_completely(self.objective))

    @property
    def _is_provable(self) -> bool:
        """Whether the fit is narrow enough for a proof that it is separated or is not."""
        return not self.objective.family.can_separate or self.objective.size <= MOST_FOR_A_MATRIX

    def _check_columns(self) -> None:
        """Look for the separation that single columns show before any fit."""
        data, family = self.objective.source, self.objective.family
        if not self._is_provable:
            if found := one_sided_columns(data, family):
                raise Separated(found)
        elif family.can_separate and (suspects := lacking_levels(data, family)):
            self._check_rank()
            self._prove(self.objective, cold_start(self.objective), suspects)

    def _check_rank(self) -> None:
        objective, data = self.objective, self.objective.source
        if self.has_full_rank or not objective.infers:
            return
        if objective.size > MOST_FOR_A_MATRIX:
            aliased = aliased_beside(data, objective.levels)
        else:
            aliased = find_dependencies(data).aliased
        if len(aliased) == data.design.width:
            raise OddsmithError(
                "Every column is zero and there is no intercept, so there is nothing to fit. "
                "Add a column that varies, or an intercept."
            )
        if len(aliased):
            raise _Aliased(tuple(sorted(data.design.positions[aliased].tolist())))
        self.has_full_rank = True

    def _prove(self, objective: Objective, coefficients: Floats, suspects: Any = None) -> None:
        if separation := find_separation(objective, coefficients, self.width, suspects):
            self._check_rank()
            raise Separated(separation)

    def _on_trouble(self, objective: Objective, coefficients: Floats) -> None:
        self._check_rank()
        if self._is_provable:
            self._on_drift(objective, coefficients)

    def _on_drift(self, objective: Objective, coefficients: Floats) -> None:
        family = objective.family
        if not family.can_separate:
            return
        if self._is_provable:
            self._prove(objective, coefficients)
            return
        # If every row is on the right side, larger coefficients always fit better.
        worst_loss = objective.evaluate(coefficients, None).sums.worst_loss
        complete = not objective.source.has_offset and worst_loss < family.separating_loss
        self.drifts += 1
        if complete or self.drifts > _MOST_DRIFTS:
            raise Separated(Separation(np.empty(0, np.intp), None, complete))
