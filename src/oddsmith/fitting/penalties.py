"""From options that name columns to a penalty on the columns of a design."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import LINEAR
from oddsmith.engine.penalty import Kinks, Penalty
from oddsmith.engine.sums import DIAGONAL, pass_sums
from oddsmith.errors import OddsmithError
from oddsmith.fitting.training import Training
from oddsmith.options import Options
from oddsmith.schema.terms import Numeric
from oddsmith.wording import quote, suggestion


def for_a_penalty(training: Training, options: Options) -> Training:
    """With a coefficient for every level, so that no reference is favoured."""
    if training.schema.plain_columns is not None:
        return training
    by_column = options.penalty_weights
    if not isinstance(by_column, Mapping | None) and np.size(by_column) != len(
        training.rows.table.names
    ):
        by_column = None
    weights = _per_coefficient("penalty_weights", by_column, 1.0, training, strict=False)
    schema = training.schema.with_every_level(free=lambda place: not weights[place].any())
    return replace(training, schema=schema)


def unit_penalty(data: Dataset, training: Training, options: Options, penalized: bool) -> Penalty:
    """`sum(w**2) + sum(abs(w))` on the mean loss, as a penalty on the summed loss."""
    schema, positions = training.schema, data.design.positions
    if not penalized and not options.bounded and not schema.has_bins:
        return Penalty(np.zeros(len(positions)))
    weights = _per_coefficient("penalty_weights", options.penalty_weights, 1.0, training)
    lower = _per_coefficient("lower_bounds", options.lower_bounds, -np.inf, training)
    upper = _per_coefficient("upper_bounds", options.upper_bounds, np.inf, training)
    weights[: schema.intercept] = 0.0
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
    variance = np.ones(len(positions))
    if penalized and options.standardizes:
        found = _variances(data)
        variance = np.where(schema.is_measurement()[positions] & (found > 0), found, 1.0)
    weights = weights[positions] * data.total_weight
    kinks = Kinks(weights * np.sqrt(variance), lower[positions], upper[positions])
    return Penalty(2 * weights * variance, kinks)


def _variances(data: Dataset) -> Floats:
    def moments_of(batch: Dataset) -> Any:
        zeros = batch.design.predict(np.zeros(batch.design.width))
        plain = Dataset(batch.design, zeros, batch.weights, is_batch=True)
        return pass_sums(plain, LINEAR, np.zeros(batch.design.width), DIAGONAL).moments

    moments = data.total(moments_of, np.add)
    square, mean = moments / data.total_weight
    return np.where(square - mean**2 > 1e-14 * square, square - mean**2, 0.0)


def _per_coefficient(
    option: str, given: Any, default: float, training: Training, strict: bool = True
) -> Floats:
    """From one number, a number for each column or coefficient, or some numbers by name."""
    schema, columns = training.schema, training.rows.table.names
    values = np.full(len(schema.names), default)
    slopes = values[schema.intercept :]
    if given is None:
        return values
    try:
        if not hasattr(given, "items"):
            numbers = np.array(given, dtype=np.float64)
            if isinstance(given, Real) or (numbers.shape == slopes.shape and schema.plain_columns):
                slopes[:] = np.where(np.isnan(numbers), default, numbers)
                return values
            if numbers.shape != (len(columns),):
                if numbers.shape == slopes.shape:
                    slopes[:] = np.where(np.isnan(numbers), default, numbers)
                    return values
                raise ValueError(f"it has shape {numbers.shape} for {len(columns):,} columns")
            given, strict = dict(zip(columns, numbers.tolist(), strict=True)), False
        named = {
            str(name): default if each is None else float(each) for name, each in given.items()
        }
    except (TypeError, ValueError) as error:
        raise OddsmithError(
            f"{option} cannot be read: {error}. Give a number for each column, or a dict by name."
        ) from None

    places: dict[str, list[int]] = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        own = list(range(span.start, span.stop))
        if isinstance(term, Numeric) and option != "penalty_weights":
            own = own[:1]  # A bound on a slope says nothing about missing values.
        for name in dict.fromkeys([term.label, *term.columns[: len(term.columns) == 1]]):
            places.setdefault(name, []).extend(own)
    for place in range(schema.intercept, len(values)):
        places.setdefault(schema.names[place], [place])
    # The narrower name has the last word.
    for name in sorted(named, key=lambda name: -len(places.get(name, ()))):
        if name in places:
            values[places[name]] = default if np.isnan(named[name]) else named[name]
        elif strict:
            hint = suggestion(name, list(places), "names")
            raise OddsmithError(f"{option} names {quote(name)}, which is not in the model. {hint}")
    return values
