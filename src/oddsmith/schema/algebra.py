"""A model's predictor as arithmetic on its input columns, for any language that can do arithmetic.

SQL, ONNX and the scorer of single records are each an `Algebra`. One walk over the terms serves
them all, so they cannot disagree about what a term means.
"""

from collections.abc import Sequence
from math import nan, sqrt
from typing import Any, Protocol

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Polynomial, Spline
from oddsmith.schema.expression import BINARY, Expression, Is, Variable
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import Factor, Gap, Interaction, Numeric, Term
from oddsmith.schema.words import Text
from oddsmith.tables.dialect import DateOrder
from oddsmith.wording import quote


class Algebra(Protocol):
    """A value is a float or whatever the language makes.

    NaN is unknown, and so is all made of it.
    """

    name: str

    def number(self, column: str, dates: DateOrder | None, missing: Any, usual: Any = None) -> Any:
        """`missing` where the column has no value. Elsewhere that value, or else `usual`."""

    def apply(self, operator: str, *operands: Any) -> Any:
        """An operator of an `Expression`, "max" or "min". A test gives 1 or 0."""

    def total(self, parts: Sequence[Any]) -> Any: ...

    def by_level(self, column: str, values: dict[str, Any], missing: Any, other: Any) -> Any: ...

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> Any:
        """A range holds its lower end. The value's own entry in `codes` comes first."""


class Walk:
    def __init__(self, algebra: Algebra, fills: bool) -> None:
        """Unless it `fills`, a missing value makes the result unknown."""
        self._algebra, self._fills = algebra, fills

    def predictor(self, schema: Schema, coefficients: Floats, offset: Expression | None) -> Any:
        parts = [float(coefficients[0])] * schema.intercept
        for term, place in zip(schema.terms, schema.places, strict=True):
            # A number with no effect is not read. A category always is, as its level may be new.
            if isinstance(term, Category) or coefficients[place].any():
                parts.append(self._term(term, coefficients[place]))
        return self._algebra.total([*parts, *([self._expression(offset)] if offset else [])])

    def _term(self, term: Term, coefficients: Floats) -> Any:
        algebra = self._algebra
        if isinstance(term, Text):
            raise OddsmithError(
                f"The free-text term {quote(term.column)} cannot be exported to {algebra.name}. "
                "Score with the model file, or fit without that column."
            )
        if isinstance(term, Numeric):
            filled = self._variable(Variable(term.column, term.fill, dates=term.dates))
            parts = [algebra.apply("*", float(coefficients[0]), filled)]
            gap = (
                [self._term(Gap(term.column, term.dates), coefficients[1:])]
                if term.indicator
                else []
            )
            return algebra.total(parts + gap)
        if isinstance(term, Gap):
            return algebra.number(term.column, term.dates, self._gap(coefficients[0]), 0.0)
        if isinstance(term, Bins):
            return self._bins(term, (coefficients[0] * term.values).tolist())
        return self._product(
            term.factors if isinstance(term, Interaction) else (term,), coefficients
        )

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
        missing = (
            effects[None] if None in effects else self._product(inner, np.array(last.shares) @ rows)
        )
        named = {level: effect for level, effect in effects.items() if level is not None}
        return self._algebra.by_level(last.column, named, missing if self._fills else nan, nan)

    def _bins(self, term: Bins, effects: list[float]) -> Any:
        algebra, missing = self._algebra, self._gap(effects[-2])
        if term.category is not None:
            pairs = zip(term.category.levels, term.groups, strict=True)
            named = {level: effects[group] for level, group in pairs if level is not None}
            return algebra.by_level(term.column, named, missing, nan)
        ranges = len(term.cuts) + 1
        codes = dict(zip(term.asked.special, effects[ranges:], strict=False))
        found = algebra.by_range(
            algebra.number(term.column, term.dates, nan), term.cuts, effects[:ranges], codes
        )
        return algebra.number(term.column, term.dates, missing, found)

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

    def _expression(self, expression: Expression) -> Any:
        stack: list[Any] = []
        for step in expression.steps:
            if isinstance(step, Variable):
                stack.append(self._variable(step))
            elif isinstance(step, Is):
                stack.append(self._algebra.by_level(step.column, {step.label: 1.0}, 0.0, 0.0))
            elif isinstance(step, str):
                operands = [stack.pop() for _ in range(1 + (step in BINARY))][::-1]
                stack.append(self._algebra.apply(step, *operands))
            else:
                stack.append(float(step))
        return stack[0]

    def _variable(self, variable: Variable) -> Any:
        fill = nan if variable.fill is None else self._gap(variable.fill)
        return self._algebra.number(variable.column, variable.dates, fill)

    def _gap(self, value: float) -> float:
        return float(value) if self._fills else nan
