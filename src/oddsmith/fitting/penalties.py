"""The penalty of a fit: what its options and its terms ask for, on the columns of its design."""

from dataclasses import replace
from operator import add
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.fitting.column_lists import named, numbers_in
from oddsmith.fitting.frame import ModelFrame
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import LINEAR
from oddsmith.glm.families.ordinal import AtCuts
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.glm.sums import DIAGONAL, pass_sums
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.moments import Moments
from oddsmith.options import Spec
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import quote, suggestion


def for_a_penalty(frame: ModelFrame, spec: Spec) -> ModelFrame:
    """The frame with a coefficient for every level, so that the penalty favours no reference."""
    if frame.schema.plain_columns is not None:
        return frame
    weights = _per_coefficient("penalty_weights", spec.penalty_weights, 1.0, frame, strict=False)
    schema = frame.schema.with_every_level(free=lambda place: not weights[place].any())
    return frame.with_schema(schema)


def unit_penalty(data: RowSource, frame: ModelFrame, spec: Spec, penalized: bool) -> Penalty:
    """The penalty at `l2=1` and `l1=1`, with any bounds and any blocks that terms ask for.

    Those strengths are of `sum(b**2)` and `sum(abs(b))` on the mean loss, and the result is on the
    summed loss. A block's strength is in units of one row's log-likelihood.
    """
    penalty = _of_options(data, frame, spec, penalized)
    blocks = (each.times(frame.case_weight) for each in frame.schema.penalty_blocks)
    return penalty.with_blocks(blocks, data.design.positions)


def _of_options(data: RowSource, frame: ModelFrame, spec: Spec, penalized: bool) -> Penalty:
    schema, positions = frame.schema, data.design.positions
    if not penalized and not spec.bounded and not schema.has_bins:
        return Penalty.none(len(positions))
    if spec.penalty_weights is None and not (spec.bounded or schema.has_bins or spec.standardizes):
        # There may be millions of columns, and nothing to check.
        is_slope = (positions >= schema.leading) & (positions < len(schema.names))
        weights, unbounded = data.total_weight * is_slope, np.full(len(positions), np.inf)
        return ElasticNet(2 * weights, weights, -unbounded, unbounded)

    def by_column(values: Any, of_the_family: float) -> Any:
        """The family's own parameters follow the coefficients, and are left free."""
        return np.append(values, [of_the_family] * frame.family.variance_components)[positions]

    weights, lower, upper = _weights_and_bounds(frame, spec)
    variance = np.ones(len(positions))
    if penalized and spec.standardizes:
        found = _variances(data, within_sets=frame.outcome.grouping == "matched")
        is_scaled = (by_column(schema.is_measurement(), 0.0) > 0) & (found > 0)
        variance = np.where(is_scaled, found, 1.0)
    weights = by_column(weights, 0.0) * data.total_weight
    ridge, lasso = 2 * weights * variance, weights * np.sqrt(variance)
    return ElasticNet(ridge, lasso, by_column(lower, -np.inf), by_column(upper, np.inf))


def _weights_and_bounds(frame: ModelFrame, spec: Spec) -> tuple[Floats, Floats, Floats]:
    """For each coefficient, in the model's order."""
    schema = frame.schema
    weights = _per_coefficient("penalty_weights", spec.penalty_weights, 1.0, frame)
    lower = _per_coefficient("lower_bounds", spec.lower_bounds, -np.inf, frame)
    upper = _per_coefficient("upper_bounds", spec.upper_bounds, np.inf, frame)
    weights[: schema.leading] = 0.0
    # More evidence of safety must never raise the risk, or the points would turn the wrong way.
    upper = np.where(schema.is_binned(), np.minimum(upper, 0.0), upper)
    for wrong, complaint in (
        (~((weights >= 0) & (weights < np.inf)), "a penalty weight that is not a number from 0"),
        (~((lower <= upper) & (lower < np.inf) & (upper > -np.inf)), "no value within its bounds"),
    ):
        if wrong.any():
            raise OddsmithError(
                f"{quote(schema.names[wrong.argmax()])} has {complaint}. Correct it."
            )
    return weights, lower, upper


def with_zero_levels(user: Floats, penalty: Penalty, schema: Schema, design: Design) -> Floats:
    """Among equal optima under L1, the one in which the commoner of two levels is zero.

    A shift of all a category's levels can be made up by the intercept. Where half of the L1 weight
    lies on each side, it changes no penalty either, and the solver may stop anywhere between.
    """
    is_lasso = isinstance(penalty, ElasticNet) and penalty.is_ridge and not penalty.ridge.any()
    if not is_lasso or schema.plain_columns is not None or not schema.intercept:
        return user
    assert isinstance(penalty, ElasticNet)
    is_free = np.isinf(penalty.lower) & np.isinf(penalty.upper)
    prices, user = design.placed(penalty.lasso * is_free, user.shape[-1]), user.copy()
    for term, span in zip(schema.terms, schema.places, strict=True):
        if not isinstance(term, Category) or term.reference or not prices[span].all():
            continue
        for own in np.atleast_2d(user):
            order = np.argsort(own[span], kind="stable")
            below = np.cumsum(prices[span][order])
            for at in np.flatnonzero(np.isclose(below, below[-1] / 2, rtol=1e-12, atol=0)):
                level = max(order[at : at + 2], key=lambda level: (term.shares[level], -level))
                own[0], own[span] = own[0] + own[span][level], own[span] - own[span][level]
    return user


def _variances(data: RowSource, within_sets: bool) -> Floats:
    """Of each column. Matched sets see only what varies within them, so that is their scale."""
    if within_sets:
        return data.total(_squares_within_sets, add) / data.total_weight
    zeros = np.zeros(data.design.width)
    moments = pass_sums(data.redesigned(_for_moments), LINEAR, zeros, DIAGONAL).moments
    assert moments is not None
    square, mean = moments / data.total_weight
    variances = square - mean**2
    # A column that is not centred, such as times in a sparse matrix, has lost its digits by now.
    far = np.flatnonzero(
        (variances < 1e-6 * square) & (np.arange(len(mean)) >= data.design.intercept)
    )

    def own_moments(batch: Dataset) -> Moments:
        return Moments.of(batch.design.select(far).array().T, batch.weights)

    if len(far):
        found = data.total(own_moments, Moments.merge)
        # What a constant column seems to vary by is the rounding of its mean.
        variances[far] = found.squares / found.weight
        variances[far] *= variances[far] > 1e-26 * square[far]
    return variances


def _squares_within_sets(batch: Dataset) -> Floats:
    """Each column's weighted sum of squares about the means of its sets."""
    from scipy import sparse

    assert batch.owners is not None
    rows, weights = batch.design.rows, batch.weighted(np.ones(batch.design.rows))
    sets = np.unique(batch.owners, return_inverse=True)[1]
    totals = sparse.csr_array((weights, (sets, np.arange(rows)))) @ batch.design.matrix()
    squares = batch.design.squared().totals(weights)
    within = squares - (1 / np.bincount(sets, weights)) @ (totals * totals)
    return np.where(within > 1e-12 * squares, within, 0.0)


def _for_moments(part: Dataset) -> Dataset:
    """Least squares has a curvature of one, so its diagonal is the columns' sums of squares."""
    response = part.response if part.response.ndim == 1 else 1.0 * part.response[0, :]
    weights = part.by_case if isinstance(part, AtCuts) else part.weights
    return replace(part, response=response, offset=None, weights=weights)


def _per_coefficient(
    option: str, given: Any, default: float, frame: ModelFrame, strict: bool = True
) -> Floats:
    """A value for each coefficient, from one for all, one for each predictor, or some by name."""
    schema = frame.schema
    values = np.full(len(schema.names), default)
    if given is None:
        return values
    given = named(option, given, frame)
    if not hasattr(given, "items"):
        numbers = numbers_in(option, given)
        values[schema.leading :] = np.where(np.isnan(numbers), default, numbers)
        return values
    numbers = numbers_in(option, [each for _, each in given.items()])
    by_name = dict(zip(map(str, given.keys()), numbers.tolist(), strict=True))
    places = _places(schema, slopes_only=option != "penalty_weights")
    # The narrower name has the last word.
    for name in sorted(by_name, key=lambda name: -len(places.get(name, ()))):
        if name in places:
            values[places[name]] = default if np.isnan(by_name[name]) else by_name[name]
        elif strict:
            hint = suggestion(name, list(places), "names")
            raise OddsmithError(f"{option} names {quote(name)}, which is not in the model. {hint}")
    return values


def _places(schema: Schema, slopes_only: bool) -> dict[str, list[int]]:
    """The coefficients that the name of a column, a term or a coefficient stands for."""
    places: dict[str, list[int]] = {term.column: [] for term in schema.unused}
    for term, span in zip(schema.terms, schema.places, strict=True):
        for name in dict.fromkeys([term.label, *term.columns[: len(term.columns) == 1]]):
            places.setdefault(name, []).extend(range(span.start, span.stop))
    if slopes_only:  # A bound on a slope says nothing about missing values.
        is_slope = schema.is_measurement()
        places = {name: [at for at in own if is_slope[at]] or own for name, own in places.items()}
    for place in range(schema.leading, len(schema.names)):
        places.setdefault(schema.names[place], [place])
    return places
