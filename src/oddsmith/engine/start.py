"""Where Newton starts. A start changes how long a fit takes, never its answer."""

from dataclasses import replace

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import LINEAR
from oddsmith.engine.newton import IllConditioned, minimize
from oddsmith.engine.objective import Objective
from oddsmith.engine.sums import EXACT
from oddsmith.errors import ConvergenceError

_SAMPLE_SHARE = 1 / 32
_FEWEST_SAMPLED_ROWS_PER_COLUMN = 50


def cold_start(objective: Objective) -> Floats:
    """The same prediction for every row, as nearly as the columns can cancel the offset."""
    data = objective.data
    start = np.zeros(data.design.width)
    start[0] = objective.family.link(data.mean_response)
    if data.offset is None or objective.family.quadratic:
        return start
    start[0] -= np.average(data.offset, weights=data.weights)
    wanted = np.full(data.design.rows, objective.family.link(data.mean_response))
    cancelling = replace(objective, data=replace(data, response=wanted), family=LINEAR)
    point = cancelling.evaluate(start, EXACT)
    assert point.hessian is not None
    if not np.isfinite(point.hessian).all():
        return start
    # The small ridge lets this through aliased columns, which are dealt with later.
    scale = np.sqrt(point.hessian.diagonal()) + np.finfo(float).tiny ** 0.25
    damped = point.hessian / scale / scale[:, None] + 1e-9 * np.eye(len(start))
    return start - np.linalg.solve(damped, point.gradient / scale) / scale


def warm_start(objective: Objective) -> tuple[Floats, Floats | None]:
    """For a large fit, the optimum of a sample and its Hessian. Otherwise a cold start."""
    data, width = objective.data, objective.data.design.width
    size = max(int(data.design.rows * _SAMPLE_SHARE), _FEWEST_SAMPLED_ROWS_PER_COLUMN * width)
    if objective.large and not objective.family.quadratic and 4 * size <= data.design.rows:
        sample = _balanced_sample(data, size)
        # About one row's worth of ridge gives an optimum even if the sample is separated.
        ridge = 0.25 * data.total_weight / size * sample.design.spread() ** 2
        ridge[0] = 0.0
        small = replace(objective, source=sample, data=sample, ridge=objective.ridge + ridge)
        # There is no use in solving the sample more finely than it resembles the whole.
        noise = np.sqrt(width * data.total_weight / size)
        try:
            optimum = minimize(small, cold_start(small), lambda _: None, most_steps=25, rough=noise)
        except (IllConditioned, ConvergenceError):
            pass
        else:
            return optimum.coefficients, optimum.before.hessian
    return cold_start(objective), None


def _balanced_sample(data: Dataset, size: int) -> Dataset:
    """Rows spread evenly through each class, half from either, weighted to stand for all rows."""
    rows, weights = [], []
    is_event = data.response > 0.5
    for members in np.flatnonzero(is_event), np.flatnonzero(~is_event):
        marks = (np.arange(size // 2) + 0.5) / (size // 2)
        if data.weights is None:
            total, places = len(members), (marks * len(members)).astype(np.intp)
        else:
            running = np.cumsum(data.weights[members])
            total, places = running[-1], np.searchsorted(running, marks * running[-1])
        places, times = np.unique(places, return_counts=True)
        rows.append(members[places])
        weights.append(times * (total / len(marks)))
    sample = data.take(np.concatenate(rows))
    return replace(sample, design=sample.design.compact(), weights=np.concatenate(weights))
