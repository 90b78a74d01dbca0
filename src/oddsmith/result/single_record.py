"""Scoring one record in plain Python, as arrays would cost a hundred times the arithmetic.

It answers only for a record that is complete and plain. Any other gets NaN, and goes the way of a
table, which fills it, warns or explains what is wrong.
"""

import math
import operator
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from math import nan
from typing import Any, TypeAlias

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.io.columns import plain_number
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.algebra import ExportedColumn, Walk
from oddsmith.terms.formula.expression import BINARY, UNARY
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.rows import Roles
from oddsmith.terms.schema import Schema

Value: TypeAlias = Callable[[Mapping[str, Any]], float]

_MOST_COEFFICIENTS = 2000
_PLAIN_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_QUICK = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "max": max,
    "min": min,
    "^": math.pow,
}


class _Unusual(ArithmeticError):
    pass


def _defined(value: float) -> float:
    """A test would otherwise turn NaN into a number."""
    if math.isnan(value):
        raise _Unusual
    return value


def _spelt(label: Any) -> str:
    if isinstance(label, float | np.floating):
        return str(plain_number(_defined(float(label))))
    if not isinstance(label, (str, *_PLAIN_NUMBERS)):
        raise _Unusual
    return str(label)


def _value(each: Any) -> Value:
    return each if callable(each) else lambda record: each


class _Closures:
    name = "Python"

    def __init__(self, takes_gaps: bool = False, takes_blanks: bool = False) -> None:
        self._takes_gaps, self._takes_blanks = takes_gaps, takes_blanks

    def of_text(self, column: str, score: Callable[[str], float]) -> Value:
        def read(record: Mapping[str, Any]) -> float:
            text = record[column]
            if not isinstance(text, str | None):
                raise _Unusual
            effect = score(text or "")
            if not (effect or self._takes_blanks):
                raise _Unusual
            return effect

        return read

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> Value:
        column, dates, unusual = source.column, source.dates, {*codes, *source.absent_numbers}

        def read(record: Mapping[str, Any]) -> float:
            value = record[column]
            if value is None and self._takes_gaps:
                return _defined(_value(missing)(record))
            plain = isinstance(value, _PLAIN_NUMBERS) and math.isfinite(value)
            if dates or not plain or value in unusual:
                raise _Unusual
            return float(value) if usual is None else usual(record) if callable(usual) else usual

        return read

    def named(self, values: Sequence[Any], name: str = "") -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> Value:
        function: Any = _QUICK.get(operator) or BINARY.get(operator) or UNARY[operator]
        first, *rest = map(_value, operands)
        if not rest:
            return lambda record: float(function(_defined(first(record))))
        second = rest[0]
        if operator in ("+", "-", "*"):
            return lambda record: float(function(first(record), second(record)))
        return lambda record: float(function(_defined(first(record)), _defined(second(record))))

    def total(self, parts: Sequence[Any]) -> Value:
        values = list(map(_value, parts))
        if len(values) == 1:
            return values[0]
        return lambda record: sum([each(record) for each in values])

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> Value:
        column = source.column
        # A table trims and composes a label before it looks for its level.
        known = {
            level: _value(each)
            for level, each in values.items()
            if level.isprintable() and "" != level == unicodedata.normalize("NFC", level).strip()
        }

        def read(record: Mapping[str, Any]) -> float:
            label = record[column]
            if label is None and self._takes_gaps:
                return _defined(_value(missing)(record))
            return known[label if type(label) is str else _spelt(label)](record)

        return read

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> Value:
        return lambda record: codes.get(number := value(record), values[bisect_right(cuts, number)])


def record_scorer(
    schema: Schema, estimates: Floats, roles: Roles, fills: bool
) -> Callable[[Mapping[str, Any]], Floats]:
    """A function from a record to its predictor, shaped as that of a table of one row."""
    try:
        texts = (
            [term for term in schema.terms if isinstance(term, TfIdf)] if schema.has_text else []
        )
        others = estimates[..., sum(term.width for term in texts) :].size
        if (
            others > _MOST_COEFFICIENTS
            or roles.sets
            or any(roles.missing_in(e.column) for e in texts)
        ):
            raise OddsmithError("Arrays are faster.")
        unguessed = schema.changed(fills=None)
        walk = Walk(_Closures(takes_blanks=fills), unguessed, roles, fills=False, new_levels=False)
        equations = [walk.predictor(row) for row in np.atleast_2d(estimates)]
    except OddsmithError:
        return lambda record: np.array([nan])
    shape = *estimates.shape[:-1], 1

    def score(record: Mapping[str, Any]) -> Floats:
        try:
            with np.errstate(all="raise", under="ignore"):
                return np.array([each(record) for each in equations]).reshape(shape)
        except (ArithmeticError, KeyError, ValueError, RecursionError):
            return np.array([nan])

    return score


def record_bins(
    schema: Schema, roles: Roles, fills: bool
) -> Callable[[Mapping[str, Any]], list[int] | None]:
    """A function from a record to its place among each binned term's values.

    It accepts gaps, and warns of nothing.
    """
    walk = Walk(_Closures(takes_gaps=True), schema, roles, fills, new_levels=False)
    readers = [
        term.looked_up(walk, [1.0 * at for at in range(len(term.values))])
        for term in schema.bins.values()
    ]

    def places(record: Mapping[str, Any]) -> list[int] | None:
        try:
            return [int(each(record)) for each in readers]
        except (ArithmeticError, KeyError, ValueError):
            return None

    return places
