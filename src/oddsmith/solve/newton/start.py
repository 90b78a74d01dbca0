"""Where Newton starts. A start changes how long a fit takes, never its answer."""

from contextlib import suppress
from dataclasses import fields, replace

import numpy as np

from oddsmith.errors import ConvergenceError, OddsmithError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import LINEAR, Family
from oddsmith.glm.sums import EXACT, pass_sums
from oddsmith.linalg.arrays import Floats, namespace, to_host
from oddsmith.solve.newton.full_steps import after_full_steps
from oddsmith.solve.newton.large.row_space import narrowed, suits_row_space
from oddsmith.solve.newton.loop import Start, minimize
from oddsmith.solve.newton.safeguards import NonFiniteError
from oddsmith.solve.objective import Objective

_SAMPLE_SHARE = 1 / 32
_FEWEST_SAMPLED_ROWS_PER_COLUMN = 50
# With more coefficients than this, a sample's Hessians cost more than the passes that they save.
_MOST_SAMPLED_COEFFICIENTS = 512
# A pass that reads fewer dense entries than this is too quick for a sample to repay its fit.
_LEAST_WORK = 2**20
# Offsets that span more than this are wild. For a loss with an exponential tail, less is.
_WILD_OFFSET, _STEEP_OFFSET = 50.0, 20.0
# With offsets that span more than this, a predictor has too few digits for such a loss.
_HOPELESS_OFFSET = 1e12
# One group in so many makes a sample, if that leaves enough to tell their variance.
_GROUP_STEP, _FEWEST_SAMPLED_GROUPS, _FEWEST_SAMPLED_ROWS = 12, 100, 4000


def cold_start(objective: Objective) -> Floats:
    """The same prediction for every row, as nearly as the columns can cancel the offset."""
    data, family, feasible = objective.data, objective.family, objective.penalty.feasible
    intercept = objective.source.design.intercept
    constant, level = np.zeros(data.shape), family.predictor_at(data.mean_response)
    if intercept:
        constant[..., 0] = level
    if family.unit != "row":
        return feasible(family.own_start(data, constant))
    if not data.has_offset or family.quadratic:
        return feasible(constant)
    offsets = data.total(_offsets, np.append).reshape(-1, 3)
    span = np.ptp(offsets[:, 1:])
    is_steep = _STEEP_OFFSET < span < _HOPELESS_OFFSET and _has_exponential_tail(family)
    if is_steep and (doubled := _from_half_the_offset(objective)) is not None:
        return feasible(doubled)
    start: Floats = constant.copy()
    start[0] -= intercept * offsets[:, 0].sum() / data.total_weight
    start = feasible(_cancelling_offset(objective, start, float(level)))
    if span < _WILD_OFFSET:
        return start
    # Least squares follows one wild offset, and can leave no other row any curvature.
    constant[0] -= intercept * np.median(to_host(data.sample.offset))
    starts = feasible(constant), start
    return min(starts, key=lambda each: pass_sums(data, family, each, None).loss)


def _cancelling_offset(objective: Objective, start: Floats, level: float) -> Floats:
    """Move a start by least squares, to bring every row's predictor as near the level as can be."""
    if not (objective.penalty.is_smooth and objective.has_matrix):
        return start
    wanted = objective.data.map(lambda part: replace(part, response=0 * part.response + level))
    point = _plain(objective, LINEAR, wanted).evaluate(start, EXACT)
    assert point.hessian is not None
    if not np.isfinite(point.hessian.matrix).all():
        return start
    # The small ridge lets this through aliased columns, which are dealt with later.
    return start - point.hessian.plus(1e-9 * point.hessian.diagonal).solve(point.gradient)


def _plain(objective: Objective, family: Family, data: RowSource) -> Objective:
    """A like objective of other rows, without what a subclass such as Firth's adds to the loss."""
    given = {field.name: getattr(objective, field.name) for field in fields(Objective)}
    return replace(Objective(**given), family=family, data=data)


def _has_exponential_tail(family: Family) -> bool:
    """Whether the loss of a row that is far off grows exponentially, as a Poisson loss does."""
    far = np.array([_STEEP_OFFSET, -_STEEP_OFFSET])
    return bool(family.loss_derivatives(far, np.array([0.0, 1.0]))[0].max() > _STEEP_OFFSET**4)


def _from_half_the_offset(objective: Objective) -> Floats | None:
    """Twice the optimum under half the offset, which is itself found from a quarter, and so on.

    With wild offsets and an exponential tail, one row of any simple start would outweigh all the
    others, or overflow. Doubling every predictor keeps the rows that matter in their order.
    """

    def halved(part: Dataset) -> Dataset:
        assert part.offset is not None
        return replace(part, offset=part.offset / 2)

    data, family = objective.data.redesigned(halved), objective.family
    half = _plain(objective, family, data)
    if not (found := _sample_start(replace(half, exact=objective.has_matrix), rough=1.0)):
        return None
    start = 2 * found.coefficients
    start[0] -= objective.source.design.intercept * family.predictor_at(data.mean_response)
    return start


def grouped_start(objective: Objective, plain: Floats) -> Floats:
    """The `plain` coefficients of single rows, with a variance found from some of the groups."""
    data, family = objective.data, objective.family
    start = family.start_from(data, plain)
    if not (family.variance_components and isinstance(data, Dataset) and data.owners is not None):
        return start
    rows = np.flatnonzero(data.owners % _GROUP_STEP == 0)
    if len(rows) < _FEWEST_SAMPLED_ROWS or data.owners[-1] < _GROUP_STEP * _FEWEST_SAMPLED_GROUPS:
        return start
    with suppress(OddsmithError):  # The sample may have no optimum.
        sample = Objective.of(data.take(rows), family)
        found = minimize(sample, Start(start), most_steps=12, rough=1.0).coefficients
        return family.start_from(data, plain, found[-1])
    return start


def _offsets(batch: Dataset) -> Floats:
    """The weighted sum of the offsets, the least and the greatest."""
    assert batch.offset is not None
    xp, offset = namespace(batch.offset), batch.offset
    return to_host(xp.stack([xp.sum(batch.weighted(offset)), xp.min(offset), xp.max(offset)]))


def warm_start(objective: Objective, near: Floats | None = None) -> Start:
    """Coefficients known to be `near`, or for a large, tall fit the optimum of a sample.

    Failing both, it is a cold start. That also replaces them if they fit some row very badly, as
    they may an outlier that they never saw.
    """

    def cold() -> Start:
        return Start(cold_start(objective), cold=True)

    data, size = objective.data, objective.size
    if near is not None:
        return Start(near, instead=cold)
    if objective.family.unit != "row":  # A sample of its rows would break its units.
        return Start(cold_start(objective))
    rows = max(int(data.design.rows * _SAMPLE_SHARE), _FEWEST_SAMPLED_ROWS_PER_COLUMN * size)
    repays = objective.large or data.sample.work > _LEAST_WORK
    tall = repays and size <= _MOST_SAMPLED_COEFFICIENTS and 4 * rows <= data.design.rows
    start = None
    if data.is_fetched:  # Passes are so dear that any sample repays its fit.
        start = _sample_start(Objective.of(data.sample, objective.family, objective.penalty), 1.0)
    elif suits_row_space(objective):
        start = _from_row_space(objective)
    elif tall and not objective.family.quadratic:
        can_balance = data.on_host and objective.family.has_classes
        sample = (_balanced_sample if can_balance else _even_sample)(data.sample, rows)
        small = Objective(sample, objective.family, objective.penalty, sample, False, exact=True)
        # There is no use in solving the sample more finely than it resembles the whole.
        start = _sample_start(small, rough=2 * np.sqrt(size * data.total_weight / rows))
    return replace(start, instead=cold) if start else cold()


def _sample_start(objective: Objective, rough: float) -> Start | None:
    """The optimum of rows that are weighted to stand for all, or `None` if none is found."""
    design, penalty = objective.source.design, objective.penalty
    if not np.isfinite(objective.family.predictor_at(objective.data.mean_response)).all():
        return None
    # About one row's worth of ridge gives an optimum even if the sample is separated.
    ridge = 0.25 * objective.data.total_weight / design.rows * design.spread**2
    ridge[: design.intercept] = 0.0
    steadied = objective.under(penalty.plus_ridge(ridge))
    start = after_full_steps(steadied, Start(cold_start(steadied), cold=True), rough)
    if start.steps:
        return replace(start, steps=0)
    try:
        optimum = minimize(steadied, start, most_steps=60, rough=rough)
    except (ConvergenceError, NonFiniteError):
        return None
    return Start(optimum.coefficients, diagonal=optimum.preconditioner.diagonal)


def _from_row_space(objective: Objective) -> Start | None:
    """The optimum itself, but for the digits that the products of the rows have lost."""
    if not (found := narrowed(objective)):
        return None
    narrow, widened = found
    try:
        return Start(widened(minimize(narrow, Start(cold_start(narrow), cold=True)).coefficients))
    except (ConvergenceError, NonFiniteError):
        return None


def _even_sample(data: Dataset, size: int) -> Dataset:
    """Rows at even intervals. That needs no list of them, but may miss a rare class."""
    step = data.design.rows // size | 1
    part, xp = data.take(slice(None, None, step)), namespace(data.response)
    ones = xp.ones(part.design.rows, dtype=xp.float64, device=data.response.device)
    return type(data)(part.design, part.response, part.weighted(step * ones), part.offset)


def _balanced_sample(data: Dataset, size: int) -> Dataset:
    """Rows spread evenly through each class, as many of each, weighted to stand for all rows."""
    rows, weights = [], []
    indicators = data.response > 0.5
    classes = indicators if indicators.ndim > 1 else [indicators, ~indicators]
    marks = (np.arange(size // len(classes)) + 0.5) / (size // len(classes))
    for members in map(np.flatnonzero, classes):
        if not len(members):
            continue
        if data.weights is None:
            total, places = len(members), (marks * len(members)).astype(np.intp)
            if total > len(marks):  # Neighbours share cache lines, so they come four at a time.
                places = (places[::4, None] + np.arange(4)).ravel()[: len(marks)]
        else:
            running = np.cumsum(data.weights[members])
            total, places = running[-1], np.searchsorted(running, marks * running[-1])
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        rows.append(members[places[firsts]])
        weights.append(np.diff(firsts, append=len(places)) * (total / len(marks)))
    # In their own order, rows that share a cache line are read together.
    order = np.argsort(np.concatenate(rows), kind="stable")
    sample = data.take(np.concatenate(rows)[order])
    return replace(sample, design=sample.design.loaded(), weights=np.concatenate(weights)[order])
