"""A model's predictor as arithmetic on its input columns, for any language that can do arithmetic.

SQL, ONNX and the scorer of single records are each an `Algebra`. One walk over the terms serves
them all, so they cannot disagree about what a term means.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, nan, sqrt
from typing import Any, Protocol

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Polynomial, Spline
from oddsmith.schema.expression import BINARY, Expression, Is, Variable
from oddsmith.schema.fills import Fills
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.rows import Roles
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import Factor, Gap, Numeric, Term, factors_of
from oddsmith.schema.words import Text
from oddsmith.tables.columns import Label, label_key
from oddsmith.tables.dialect import DateOrder
from oddsmith.wording import quote

LARGEST = 1e300
"""An export scores no value from this size up, so that no sum overflows."""


@dataclass(frozen=True)
class Source:
    """A column, and what the model knows of how its cells are written."""

    column: str
    absent: tuple[Label, ...]
    """The values that were declared to be missing."""
    dates: DateOrder | None = None
    notation: Notation = PLAIN
    characters: str = ""
    """As a `Category` has them."""

    @property
    def absent_numbers(self) -> list[float]:
        if self.dates:
            return [day for each in self.absent if isfinite(day := iso_days(str(each)))]
        return [float(key) for key in map(label_key, self.absent) if not isinstance(key, str)]


def iso_days(label: str) -> float:
    """Since 1970, if this is how a column of dates gives a label, and otherwise NaN."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:]+)?", label):
            return float(np.datetime64(label, "s").astype(np.int64)) / 86400
    return nan


class Algebra(Protocol):
    """A value is a float or whatever the language makes.

    NaN is unknown, and so is all made of it.
    """

    name: str

    def number(self, source: Source, missing: Any, usual: Any, codes: Mapping[float, Any]) -> Any:
        """`missing` where the column has no value, and its entry where it has one of the `codes`.

        Elsewhere that value, or `usual` if that is not `None`.
        """

    def named(self, values: Sequence[Any]) -> Sequence[Any]:
        """The same values, worked out once however often they are used."""

    def apply(self, operator: str, *operands: Any) -> Any:
        """An operator of an `Expression`, "max" or "min". A test gives 1 or 0."""

    def total(self, parts: Sequence[Any]) -> Any: ...

    def by_level(self, source: Source, values: dict[str, Any], missing: Any, other: Any) -> Any:
        """`other` is for a label that is surely none of the levels."""

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> Any:
        """A range holds its lower end. The value's own entry in `codes` comes first."""


class Walk:
    def __init__(
        self, algebra: Algebra, schema: Schema, roles: Roles, fills: bool, new_levels: bool
    ) -> None:
        """Unless it `fills`, a missing value makes the result unknown; so with `new_levels`."""
        self._algebra, self._schema, self._roles = algebra, schema, roles
        self._fills, self._new_levels = fills, new_levels
        self._guesses: dict[tuple[str, str | None], Any] = {}
        if schema.fills:
            self._guesses = self._guessed(schema.fills)

    def predictor(self, coefficients: Floats) -> Any:
        schema, offset = self._schema, self._roles.offset
        parts = self._parts(schema.terms, coefficients, schema.intercept)
        return self._algebra.total([*parts, *([self._expression(offset, nan)] if offset else [])])

    def _parts(self, terms: Sequence[Term], coefficients: Floats, intercept: bool) -> list[Any]:
        parts, start = [float(coefficients[0])] * intercept, int(intercept)
        for term in terms:
            own = coefficients[start : (start := start + len(term.names))]
            # A number with no effect is not read. A category always is, as its level may be new.
            if isinstance(term, Category) or own.any():
                parts.append(self._term(term, own))
        return parts

    def _guessed(self, fills: Fills) -> dict[tuple[str, str | None], Any]:
        algebra, apply = self._algebra, self._algebra.apply

        def combined(coefficients: Sequence[float], distances: Sequence[Any] = ()) -> Any:
            slopes = coefficients[len(coefficients) - len(distances) :]
            parts = self._parts(fills.predictors, np.array(coefficients), True)
            parts += [apply("*", *pair) for pair in zip(slopes, distances, strict=True) if pair[0]]
            return algebra.total(parts)

        firsts, distances = iter(algebra.named(list(map(combined, fills.first)))), []
        for term in fills.targets:
            if isinstance(term, Numeric):
                distance = apply("-", self._number(term, nan), next(firsts))
                distances.append(
                    self._number(term, 0.0, distance, dict.fromkeys(term.special, 0.0))
                )
                continue
            for level, first in zip(term.levels, firsts, strict=False):
                own = {str(each): apply("-", float(each == level), first) for each in term.levels}
                distances.append(self._by_level(term, own, 0.0, self._new(0.0)))
        known = algebra.named(distances)
        guesses = algebra.named([combined(row, known) for row in fills.second])
        return {
            key: apply("min", apply("max", guess, ends[0]), ends[1]) if ends else guess
            for key, guess, ends in zip(fills.keys, guesses, fills.ranges, strict=True)
        }

    def _term(self, term: Term, coefficients: Floats) -> Any:
        algebra = self._algebra
        if isinstance(term, Text):
            raise OddsmithError(
                f"The free-text term {quote(term.column)} cannot be exported to {algebra.name}. "
                "Score with the model file, or fit without that column."
            )
        if isinstance(term, Numeric):
            filled = self._variable(term.variable)
            parts = [algebra.apply("*", float(coefficients[0]), filled)]
            gap = [self._term(Gap.of(term.variable), coefficients[1:])] if term.indicator else []
            return algebra.total(parts + gap)
        if isinstance(term, Gap) and term.code is not None:
            return self._number(term, 0.0, 0.0, {term.code: float(coefficients[0])})
        if isinstance(term, Gap):
            return self._number(term, self._gap(float(coefficients[0])), 0.0)
        if isinstance(term, Bins):
            return self._bins(term, (coefficients[0] * term.values).tolist())
        return self._product(factors_of(term), coefficients)

    def _product(self, factors: Sequence[Factor], coefficients: Floats) -> Any:
        """The last factor chooses among, or weighs, the products of those before it."""
        if not factors:
            return float(coefficients[0])
        *inner, last = factors
        width = int(np.prod([len(factor.names) for factor in inner]))
        rows = coefficients.reshape(len(last.names), width)
        if not isinstance(last, Category):
            pairs = zip(self._basis(last), rows, strict=True)
            return self._algebra.total(
                [self._algebra.apply("*", self._product(inner, row), each) for each, row in pairs]
            )
        rows = np.vstack([np.zeros((int(last.reference), width)), rows])
        effects = {
            level: self._product(inner, row) for level, row in zip(last.levels, rows, strict=True)
        }
        named = {level: effect for level, effect in effects.items() if level is not None}
        average = self._product(inner, np.array(last.shares) @ rows)
        if (last.column, last.levels[0]) in self._guesses:
            shared = [
                self._algebra.apply("*", effect, self._guesses[last.column, level])
                for level, effect in named.items()
            ]
            missing = self._algebra.total([effects.get(None, 0.0), *shared])
        else:
            missing = effects.get(None, average)
        # A zero is still unknown if the other factors are.
        new = self._product(inner, np.zeros(width)) if last.penalized else average
        return self._by_level(last, named, self._gap(missing), self._new(new))

    def _bins(self, term: Bins, effects: list[float]) -> Any:
        algebra, missing = self._algebra, self._gap(effects[-2])
        if term.category is not None:
            pairs = zip(term.category.levels, term.groups, strict=True)
            named = {level: effects[group] for level, group in pairs if level is not None}
            return self._by_level(term.category, named, missing, self._new(effects[-1]))
        ranges = len(term.cuts) + 1
        codes = dict(zip(term.asked.special, effects[ranges:], strict=False))
        found = algebra.by_range(self._number(term, nan), term.cuts, effects[:ranges], codes)
        return self._number(term, missing, found)

    def _basis(self, curve: Any) -> list[Any]:
        apply, value = self._algebra.apply, self._expression(curve.expression)
        if isinstance(curve, Spline):
            *inner, before, last = curve.knots
            within, beyond = apply("min", value, last), apply("max", apply("-", value, last), 0.0)

            def cube(knot: float, factor: float) -> Any:
                return apply(
                    "*", factor, apply("^", apply("max", apply("-", within, knot), 0.0), 3.0)
                )

            scale, columns = (last - inner[0]) ** -2, [value]
            for knot in inner:
                late = cube(before, -scale * (last - knot) / (last - before))
                line = apply("*", 3 * scale * (last - knot) * (before - knot), beyond)
                columns.append(self._algebra.total([cube(knot, scale), late, line]))
            return columns
        if isinstance(curve, Polynomial):
            # In powers of the distance from the mean, as the recurrence would repeat itself.
            origin, norms = curve.centers[0], curve.norms
            distance, degrees = apply("-", value, origin), [np.eye(curve.width + 1)[0]]
            for degree, center in enumerate(curve.centers):
                degrees.append(np.roll(degrees[-1], 1) - (center - origin) * degrees[-1])
                if degree and norms:
                    degrees[-1] -= norms[degree] / norms[degree - 1] * degrees[-3]
            columns = []
            for degree, powers in enumerate(degrees[1:], start=1):
                total, *lower = (
                    powers[degree::-1] / (sqrt(norms[degree]) if norms else 1)
                ).tolist()
                for each in lower:
                    total = apply("+", apply("*", total, distance), each)
                columns.append(total)
            return columns
        return [value]

    def _expression(self, expression: Expression, unlabelled: float = 0.0) -> Any:
        """A test of a missing label gives `unlabelled`."""
        stack: list[Any] = []
        for step in expression.steps:
            if isinstance(step, Variable):
                stack.append(self._variable(step))
            elif isinstance(step, Is):
                stack.append(self._by_level(step, {step.label: 1.0}, unlabelled, 0.0))
            elif isinstance(step, str):
                operands = [stack.pop() for _ in range(1 + (step in BINARY))][::-1]
                stack.append(self._algebra.apply(step, *operands))
            else:
                stack.append(float(step))
        return stack[0]

    def _variable(self, variable: Variable) -> Any:
        fill = nan if variable.fill is None else float(variable.fill)
        fill = self._guesses.get((variable.column, None), fill)
        return self._number(variable, self._gap(fill), None, dict.fromkeys(variable.special, fill))

    def _number(
        self,
        of: Variable | Numeric | Gap | Bins,
        missing: Any,
        usual: Any = None,
        codes: Mapping[float, Any] | None = None,
    ) -> Any:
        source = Source(of.column, self._roles.missing_in(of.column), of.dates, of.notation)
        return self._algebra.number(source, missing, usual, codes or {})

    def _by_level(self, of: Category | Is, values: dict[str, Any], missing: Any, other: Any) -> Any:
        source = Source(of.column, self._roles.missing_in(of.column), characters=of.characters)
        return self._algebra.by_level(source, values, missing, other)

    def _new(self, value: Any) -> Any:
        return value if self._new_levels else nan

    def _gap(self, value: Any) -> Any:
        return value if self._fills else nan
