from dataclasses import replace

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.estimate import Convergence, Estimate
from oddsmith.engine.finish import plain_result
from oddsmith.engine.newton import Progress
from oddsmith.engine.objective import Objective
from oddsmith.engine.penalty import Penalty
from oddsmith.engine.shrinkage import Shrinkage, ShrunkObjective
from oddsmith.engine.solve import _MOST_DRIFTS, Separated, _Newton
from oddsmith.engine.sums import pass_sums
from oddsmith.families import Family


def solve_shrunk(
    data: Dataset,
    family: Family,
    bounds: Penalty,
    shrinkage: Shrinkage,
    separated: Separated,
    *,
    may_drift: bool,
    most_steps: int | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """Fit with a prior. If that `may_drift` as too few effects have it, and does, raise again."""
    newton, width, drifts = _Newton(progress, most_steps, None), data.design.width, 0
    kept = np.flatnonzero(~np.isin(data.design.positions, separated.aliased))
    data, bounds = data.select(kept), bounds.select(kept)

    def on_drift(objective: Objective, coefficients: Floats) -> None:
        nonlocal drifts
        if may_drift and (drifts := drifts + 1) > _MOST_DRIFTS // 3:
            raise separated

    objective = replace(ShrunkObjective.of(data, family, bounds), shrinkage=shrinkage)
    optimum = newton.run(objective, on_drift=on_drift)
    result = plain_result(optimum)
    return Estimate.of(
        data.design,
        width,
        result.coefficients,
        result.root,
        loss=pass_sums(optimum.objective.data, family, optimum.coefficients, None).loss,
        method="shrunk",
        convergence=Convergence("newton", newton.steps, "optimum", result.last_step),
        separation=separated.separation,
        shrinkage=shrinkage,
    )
