"""The default solver: Newton, with careful methods brought in only on evidence of a need.

An ill-conditioned Hessian leads to QR, which drops aliased columns and supplies better
coordinates. Log odds that keep drifting lead to the test for separation, and that to Firth.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Convergence, Estimate, Method
from oddsmith.engine.families import Family
from oddsmith.engine.firth import FirthObjective
from oddsmith.engine.newton import MOST_STEPS, IllConditioned, Optimum, Progress, minimize
from oddsmith.engine.objective import Objective
from oddsmith.engine.precise import precise_product
from oddsmith.engine.rank import find_dependencies
from oddsmith.engine.separation import Separation, find_separation
from oddsmith.engine.start import cold_start, warm_start
from oddsmith.engine.sums import EXACT
from oddsmith.errors import ConvergenceError

_MOST_REBASES = 8


class Separated(Exception):
    """No maximum-likelihood estimate exists. Columns are numbered as in the caller's design."""

    def __init__(self, separation: Separation) -> None:
        self.separation = separation


class _Aliased(Exception):
    def __init__(self, columns: list[int]) -> None:
        self.columns = columns


@dataclass
class _Newton:
    """Runs Newton through changes of coordinates, and counts its steps."""

    progress: Progress
    most_steps: int
    steps: int = 0

    def run(
        self,
        objective: Objective,
        on_trouble: Callable[[Objective, Floats], None] | None = None,
        on_drift: Callable[[Objective, Floats], None] | None = None,
    ) -> Optimum:
        start, hessian = warm_start(objective)
        for _ in range(_MOST_REBASES):
            try:
                return minimize(
                    objective,
                    start,
                    self._count,
                    earlier_hessian=hessian,
                    on_drift=on_drift,
                    most_steps=self.most_steps,
                )
            except IllConditioned as trouble:
                start, hessian = trouble.coefficients, None
            if on_trouble:
                on_trouble(objective, start)
            rebased = objective.rebased(start)
            if rebased is None:
                break
            objective, start = rebased
        if on_drift:
            on_drift(objective, start)
        raise ConvergenceError(
            "The data say too little about some coefficients to find them in floating point. "
            "Look for wild values and nearly identical columns, or use a larger l2 penalty."
        )

    def _count(self, loss: float) -> None:
        self.steps += 1
        self.progress(loss)


def solve(
    data: Dataset,
    family: Family,
    ridge: Floats,
    *,
    firth: bool | Literal["auto"] = "auto",
    most_steps: int | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """Fit by the automatic rule. With `firth=False`, separation raises `Separated`."""
    newton = _Newton(progress, most_steps or MOST_STEPS)
    width = data.design.width
    kept = np.arange(width)
    method: Method = "penalized" if ridge.any() else "ml"
    found: Optimum | Separation
    if method == "penalized":
        found = newton.run(Objective.of(data, family, ridge))
    else:
        try:
            found = _maximum_likelihood(newton, data, family, full_rank=False)
        except _Aliased as aliased:
            kept = np.delete(kept, aliased.columns)
            data = replace(data, design=data.design.select(kept[1:] - 1))
            found = _maximum_likelihood(newton, data, family, full_rank=True)

    separation = None
    if isinstance(found, Separation):
        separation = replace(found, columns=kept[found.columns])
        if firth is False:
            raise Separated(separation)
    if isinstance(found, Separation) or firth is True:
        method, newton.steps = "firth", 0
        optimum = newton.run(FirthObjective.of(data, family))
        coefficients, root, loss = _firth_result(optimum, refit_intercept=firth == "auto")
    else:
        optimum = found
        coefficients, root, loss = _result(optimum)

    padded, padded_root = np.zeros(width), np.zeros((width, root.shape[1]))
    padded[kept], padded_root[kept] = coefficients, root
    return Estimate(
        coefficients=padded,
        covariance=None if method == "penalized" else padded_root @ padded_root.T,
        loss=loss,
        method=method,
        convergence=Convergence(
            "newton", newton.steps, "optimum", None if family.quadratic else optimum.last_step
        ),
        aliased=tuple(sorted(set(range(width)).difference(kept.tolist()))),
        separation=separation,
    )


def _maximum_likelihood(
    newton: _Newton, data: Dataset, family: Family, full_rank: bool
) -> Optimum | Separation:
    def check_rank(objective: Objective, coefficients: Floats) -> None:
        nonlocal full_rank
        if not full_rank:
            aliased = find_dependencies(data, data.design.spread()).aliased
            if len(aliased):
                raise _Aliased(aliased.tolist())
            full_rank = True

    def check_separation(objective: Objective, coefficients: Floats) -> None:
        if not family.quadratic and (separation := find_separation(objective, coefficients)):
            raise Separated(separation)

    try:
        return newton.run(Objective.of(data, family), check_rank, check_separation)
    except Separated as separated:
        return separated.separation


def _result(optimum: Optimum) -> tuple[Floats, Floats, float]:
    """The user's coefficients, a square root of their covariance, and the loss."""
    objective = optimum.objective
    rebased = objective.data is not objective.source
    if (
        objective.family.quadratic
        and not objective.ridge.any()
        and (rebased or not objective.large)
    ):
        return _refined_least_squares(optimum)
    return objective.basis @ optimum.coefficients, objective.basis @ optimum.root, optimum.loss


def _refined_least_squares(optimum: Optimum) -> tuple[Floats, Floats, float]:
    """One more step, from residuals in extra precision, wins back the digits that cancelled."""
    objective = optimum.objective
    coefficients = objective.basis @ optimum.coefficients

    def residual(batch: Dataset) -> Floats:
        offset = np.zeros(batch.design.rows) if batch.offset is None else batch.offset
        terms = np.column_stack([batch.design.uncentered().dense(), offset, batch.response])
        return precise_product(terms, np.r_[-coefficients, -1.0, 1.0][:, None])[:, 0]

    rest = replace(objective.data, response=objective.source.collect(residual), offset=None)
    point = replace(objective, data=rest).evaluate(np.zeros_like(coefficients), None)
    whitened, root = optimum.root.T @ point.gradient, objective.basis @ optimum.root
    loss = max(point.value - 0.5 * float(whitened @ whitened), 0.0)
    return coefficients - root @ whitened, root, loss


def _firth_result(optimum: Optimum, refit_intercept: bool) -> tuple[Floats, Floats, float]:
    """Firth's estimate, with the covariance of the plain likelihood there.

    Firth pulls risks towards one half. Refitting the intercept brings their mean back to the
    observed rate; its variance follows from the slopes' by the delta method.
    """
    objective, coefficients = optimum.objective, optimum.coefficients.copy()
    plain = Objective.of(objective.data, objective.family)
    sums = plain.evaluate(coefficients, EXACT).sums
    assert sums.gram is not None
    scale = sums.gram.diagonal() ** -0.5
    upper = np.linalg.cholesky(sums.gram * scale * scale[:, None]).T
    root = np.linalg.inv(upper) * scale[:, None]
    if refit_intercept:
        log_odds = plain.data.collect(lambda batch: batch.predictor(coefficients))
        coefficients[0] += intercept_only(replace(plain.data, offset=log_odds), plain.family)[0]
        sums = plain.evaluate(coefficients, EXACT).sums
        assert sums.gram is not None
        information = sums.gram[0]
        root[0] = -information[1:] / information[0] @ root[1:]
        root[0, 0] = information[0] ** -0.5
    return objective.basis @ coefficients, objective.basis @ root, sums.loss


def intercept_only(data: Dataset, family: Family) -> tuple[float, float]:
    """The best intercept beside the offset alone, and the loss that it leaves."""
    data = replace(data, design=data.design.select(np.empty(0, dtype=np.intp)))
    objective = Objective.of(data, family)
    if data.offset is None and not family.quadratic:
        # The loss is linear in the response, so one row at the mean stands for all.
        intercept = float(family.link(data.mean_response))
        loss = family.terms(np.array(intercept), np.array(data.mean_response))[0]
        return intercept, float(loss) * data.total_weight
    optimum = minimize(replace(objective, large=False), cold_start(objective), lambda _: None)
    return float(optimum.coefficients[0]), optimum.loss
