"""Turning bounds and penalty weights that are given as lists into dicts by column.

A list has one number for each predictor, in the order of the table's columns. It is turned into a
dict at once, as a refit or a resample may have other columns in another order.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.fitting.frame import ModelFrame
from oddsmith.linalg.arrays import Floats
from oddsmith.options import Spec
from oddsmith.terms.planning import plan_of
from oddsmith.terms.schema import Schema
from oddsmith.util.wording import count, listing, quote

_OPTIONS = ("penalty_weights", "lower_bounds", "upper_bounds")


def with_names(spec: Spec, frame: ModelFrame, features: Sequence[str] = ()) -> Spec:
    """`features` are the columns of an estimator's X, all of which count."""
    changes = _lists(spec)
    for option, given in changes.items():
        changes[option] = named(option, given, frame, features)
    return replace(spec, **changes) if changes else spec


def as_saved(spec: Spec, schema: Schema, columns: Sequence[str]) -> Spec:
    """Earlier releases saved lists by the table's columns or, failing that, by coefficients."""
    changes: dict[str, Any] = {}
    for option, given in _lists(spec).items():
        slopes, used = schema.names[schema.leading :], _used(schema)
        if len(given) == len(columns) and not (schema.plain_columns and len(given) == len(slopes)):
            changes[option] = {n: each for n, each in zip(columns, given, strict=True) if n in used}
        elif len(given) == len(slopes):
            changes[option] = dict(zip(slopes, given, strict=True))
    return replace(spec, **changes) if changes else spec


def named(option: str, given: Any, frame: ModelFrame, features: Sequence[str] = ()) -> Any:
    """A list as a dict, unless it has a number for each coefficient too, as an array's has."""
    if not _is_list(given):
        return given
    schema, columns = frame.schema, features or frame.names
    numbers = numbers_in(option, given)
    plain = schema.plain_columns
    if plain is not None and len(numbers) == len(plain) and list(plain) == list(columns):
        return given
    used = _used(schema)
    predictors = [name for name in columns if features or name in used]
    remedy = f"a dict by name, such as {option}={{{quote(next(iter(used), 'age'))}: 0}}."
    if not _follows(schema, predictors):
        raise OddsmithError(
            f"{option} is a list, which is ambiguous here: the formula's terms are not the table's "
            f"columns, one each and in order. Give {remedy}"
        )
    if len(numbers) != len(predictors):
        raise OddsmithError(
            f"{option} has {count(len(numbers), 'number')} for {count(len(predictors), 'column')} "
            f"of predictors: {listing(predictors)}. Give one for each, in that order, or {remedy}"
        )
    pairs = zip(predictors, numbers.tolist(), strict=True)
    return {name: number for name, number in pairs if name in used}


def numbers_in(option: str, given: Any) -> Floats:
    """One number or a list of them, with NaN for `None`."""
    try:
        numbers = np.array(given, dtype=np.float64)
        if numbers.ndim > 1:
            raise ValueError(f"it has shape {numbers.shape}")
    except (TypeError, ValueError) as error:
        raise OddsmithError(
            f"{option} cannot be read: {error}. Give a number, or a dict of numbers by name."
        ) from None
    return numbers


def _is_list(given: Any) -> bool:
    return not (isinstance(given, str) or hasattr(given, "items")) and np.iterable(given)


def _lists(spec: Spec) -> dict[str, Any]:
    given = vars(spec)
    return {at: given[at] for at in _OPTIONS if given[at] is not None and _is_list(given[at])}


def _used(schema: Schema) -> dict[str, None]:
    return dict.fromkeys(name for term in (*schema.terms, *schema.unused) for name in term.columns)


def _follows(schema: Schema, predictors: Sequence[str]) -> bool:
    """Whether each term reads one column, in the order of the table."""
    unused = {term.column for term in schema.unused}
    terms = [
        [name for factor in term for name in factor.expression.columns]
        for term in plan_of(schema).terms
    ]
    read = [columns[0] for columns in terms if columns[0] not in unused]
    known = set(read)
    single = all(len(columns) == 1 for columns in terms)
    return single and read == [name for name in predictors if name in known]
