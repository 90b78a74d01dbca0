"""A model's predictor as arithmetic on its input columns, for any language that can do arithmetic.

SQL, ONNX and the scorer of single records are each an `Algebra`. One walk over the terms serves
them all, so they cannot disagree about what a term means.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, nan
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from oddsmith.io.columns import Label, label_key
from oddsmith.io.dialect import DateOrder
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.columns.notation import PLAIN, Notation
from oddsmith.terms.formula.expression import Expression, Is, Variable
from oddsmith.terms.reader import Written
from oddsmith.terms.rows import Roles
from oddsmith.terms.term import Term

if TYPE_CHECKING:
    from oddsmith.terms.kinds.category import Category
    from oddsmith.terms.schema import Schema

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
    """A value is a float or whatever the language makes. NaN is unknown, as is all made of it."""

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
    """What terms export themselves with: an algebra, under the model's rules for gaps."""

    def __init__(
        self,
        algebra: Algebra,
        schema: "Schema",
        roles: Roles,
        fills: bool,
        new_levels: bool,
        with_groups: bool = False,
    ) -> None:
        """Unless it `fills`, a missing value makes the result unknown; so with `new_levels`."""
        self.algebra, self._schema, self._roles = algebra, schema, roles
        self._fills, self._new_levels = fills, new_levels
        self.with_groups = with_groups
        """Whether the groups of a random intercept are written out."""
        self.guesses: dict[tuple[str, str | None], Any] = {}
        if schema.fills:
            self.guesses = schema.fills.export(self)

    def predictor(self, coefficients: Floats) -> Any:
        schema, offset = self._schema, self._roles.offset
        parts = self.parts(schema.terms, coefficients[len(schema.cuts or ()) :], schema.intercept)
        return self.algebra.total([*parts, *([self.expression(offset, nan)] if offset else [])])

    def parts(self, terms: Sequence[Term], coefficients: Floats, intercept: bool) -> list[Any]:
        parts, start = [float(coefficients[0])] * intercept, int(intercept)
        for term in terms:
            own = coefficients[start : (start := start + term.width)]
            # A number with no effect is not read. A category always is, as its level may be new.
            if term.categories or own.any():
                parts.append(term.export(self, own))
        return parts

    def expression(self, expression: Expression, unlabelled: float = 0.0) -> Any:
        """A test of a missing label gives `unlabelled`."""

        def read(step: Variable | Is) -> Any:
            if isinstance(step, Variable):
                return self.variable(step)
            return self.by_level(step, {step.label: 1.0}, unlabelled, 0.0)

        return expression.fold(read, self.algebra.apply)

    def variable(self, variable: Variable) -> Any:
        fill = nan if variable.fill is None else float(variable.fill)
        fill = self.guesses.get((variable.column, None), fill)
        return self.number(variable, self.gap(fill), None, dict.fromkeys(variable.special, fill))

    def number(
        self, of: Written, missing: Any, usual: Any = None, codes: Mapping[float, Any] = {}
    ) -> Any:
        source = Source(of.column, self._roles.missing_in(of.column), of.dates, of.notation)
        return self.algebra.number(source, missing, usual, codes)

    def by_level(
        self, of: "Category | Is", values: dict[str, Any], missing: Any, other: Any
    ) -> Any:
        source = Source(of.column, self._roles.missing_in(of.column), characters=of.characters)
        return self.algebra.by_level(source, values, missing, other)

    def new(self, value: Any) -> Any:
        return value if self._new_levels else nan

    def gap(self, value: Any) -> Any:
        return value if self._fills else nan
