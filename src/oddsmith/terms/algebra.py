"""A model's predictor as arithmetic on its input columns, for any language that can do arithmetic.

SQL, ONNX and the scorer of single records are each an `Algebra`. One walk over the terms serves
them all, so they cannot disagree about what a term means.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from oddsmith.io.columns.labels import label_key
from oddsmith.linalg.arrays import Floats
from oddsmith.options import DateOrder, Label
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.formula.expression import Expression, HasLabel, Variable
from oddsmith.terms.reader import HasNotation
from oddsmith.terms.rows import Roles

ExportedGuesses: TypeAlias = dict[tuple[str, str | None], Any]
"""What stands in for a gap, as a value of an algebra: by column, and for a category by level."""

LARGEST = 1e300
"""An export scores no value from this size up, so that no sum overflows."""


@dataclass(frozen=True)
class ExportedColumn:
    """A column as an export reads it: its name, and how training had its cells written."""

    column: str
    absent: tuple[Label, ...]
    """The values that were declared to be missing."""
    dates: DateOrder | None = None
    notation: Notation = PLAIN_NOTATION
    spellings: tuple[str, ...] = ()
    """The other ways in which a category's levels were written in training."""
    may_have_gaps: bool = True

    @property
    def absent_numbers(self) -> list[float]:
        if self.dates:
            return list(filter(isfinite, (iso_days(str(each)) for each in self.absent)))
        return [float(key) for key in map(label_key, self.absent) if not isinstance(key, str)]


def iso_days(label: str) -> float:
    """Days since 1970 for a label as a column of dates spells them, and NaN for any other."""
    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d(T[\d:]+)?", label):
            return float(np.datetime64(label, "s").astype(np.int64)) / 86400
    return nan


class Algebra(Protocol):
    """The operations that an export's language must have.

    A value is a float, or whatever the language builds. NaN means unknown, and so does any value
    that is computed from it.
    """

    name: str

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> Any:
        """Read a column of numbers.

        The result is `missing` at a gap, and the entry of `codes` at a special code. Elsewhere it
        is the number itself, or `usual` if that is not `None`.
        """

    def named(self, values: Sequence[Any], name: str = "") -> Sequence[Any]:
        """The same values, worked out once however often they are used. `name` is for a reader."""

    def apply(self, operator: str, *operands: Any) -> Any:
        """An operator of an `Expression`, "max", "min" or "expit". A test gives 1 or 0."""

    def total(self, parts: Sequence[Any]) -> Any: ...

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> Any:
        """Read a column of labels, and look its label up in `values`.

        The result is `missing` at a gap, and `other` for a label that is surely none of the levels.
        """

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> Any:
        """The entry of `values` for the range between `cuts` that holds the value.

        A range includes its lower end. A value that is one of the `codes` gets that entry instead.
        """


@runtime_checkable
class Interpolates(Protocol):
    """An algebra that has a shorter way to say what `Walk.interpolated` would spell out."""

    def interpolated(self, value: Any, knots: Sequence[float], values: Sequence[float]) -> Any: ...


@runtime_checkable
class ReadsBins(Protocol):
    """An algebra that has a shorter way to say what `Walk.by_bins` would spell out."""

    def by_bins(
        self,
        source: ExportedColumn,
        cuts: Sequence[float],
        values: Sequence[Any],
        codes: dict[float, Any],
        missing: Any,
    ) -> Any: ...


class Exportable(Protocol):
    """What a walk needs of a `Schema`."""

    def exported_guesses(self, walk: "Walk") -> ExportedGuesses: ...

    def exported_parts(self, walk: "Walk", coefficients: Floats) -> list[Any]:
        """The values whose sum is the linear predictor, without any offset."""


class HasLevels(Protocol):
    """Whatever reads a column as labels."""

    @property
    def column(self) -> str: ...

    @property
    def spellings(self) -> tuple[str, ...]: ...

    @property
    def may_have_gaps(self) -> bool: ...


def apply_once(algebra: Algebra, operator: str, *operands: Any) -> Any:
    """One step of arithmetic, which the language works out once however often it is used."""
    return algebra.named([algebra.apply(operator, *operands)])[0]


class Walk:
    """What terms export themselves through: an algebra, under the model's rules for gaps."""

    def __init__(
        self,
        algebra: Algebra,
        schema: Exportable,
        roles: Roles,
        fills: bool,
        new_levels: bool,
        with_groups: bool = False,
    ) -> None:
        """A gap makes the result unknown unless it `fills`, as does a new level unless
        `new_levels`.
        """
        self.algebra, self._schema, self._roles = algebra, schema, roles
        self._fills, self._new_levels = fills, new_levels
        self.with_groups = with_groups
        """Whether the groups of a random intercept are written out."""
        # The guesses are exported by this same walk, while it has none.
        self.guesses: ExportedGuesses = {}
        self.guesses = schema.exported_guesses(self)

    def predictor(self, coefficients: Floats) -> Any:
        """The linear predictor, with any offset."""
        parts = self._schema.exported_parts(self, coefficients)
        if self._roles.offset:
            parts.append(self.expression(self._roles.offset, nan))
        return self.algebra.total(parts)

    def expression(self, expression: Expression, unlabelled: float = 0.0) -> Any:
        """A formula's arithmetic. A test of a label gives `unlabelled` at a gap."""

        def read(step: Variable | HasLabel) -> Any:
            if isinstance(step, Variable):
                return self.variable(step)
            return self.by_level(step, {step.label: 1.0}, unlabelled, 0.0)

        return expression.fold(read, self.algebra.apply)

    def variable(self, variable: Variable) -> Any:
        """A number with its gaps and special codes filled, by a guess if there is one."""
        fill = nan if variable.fill is None else float(variable.fill)
        fill = self.guesses.get((variable.column, None), fill)
        return self.number(variable, self.at_gap(fill), None, dict.fromkeys(variable.special, fill))

    def number(
        self, of: HasNotation, missing: Any, usual: Any = None, codes: Mapping[float, Any] = {}
    ) -> Any:
        return self.algebra.number(self._numbers(of), missing, usual, codes)

    def by_level(self, of: HasLevels, values: dict[str, Any], missing: Any, other: Any) -> Any:
        source = ExportedColumn(
            of.column,
            self._roles.missing_in(of.column),
            spellings=of.spellings,
            may_have_gaps=of.may_have_gaps,
        )
        return self.algebra.by_level(source, values, missing, other)

    def by_bins(
        self,
        of: HasNotation,
        cuts: Sequence[float],
        values: Sequence[Any],
        codes: dict[float, Any],
        missing: Any,
    ) -> Any:
        """Read a column of numbers, and look it up as `by_range` does. A gap gives `missing`."""
        if isinstance(self.algebra, ReadsBins):
            return self.algebra.by_bins(self._numbers(of), cuts, values, codes, missing)
        found = self.algebra.by_range(self.number(of, nan), cuts, values, codes)
        return self.number(of, missing, found)

    def _numbers(self, of: HasNotation) -> ExportedColumn:
        return ExportedColumn(of.column, self._roles.missing_in(of.column), of.dates, of.notation)

    def interpolated(self, value: Any, knots: Floats, table: Floats) -> list[Any]:
        """A function for each row of the table: straight between the knots, and level beyond."""
        algebra = self.algebra
        if isinstance(algebra, Interpolates):
            return [algebra.interpolated(value, knots.tolist(), row) for row in table.tolist()]
        above = algebra.apply("max", value, float(knots[0]))
        within = apply_once(algebra, "min", above, float(knots[-1]))

        def by_cell(values: Floats) -> Any:
            if len(values) == 1:
                return float(values[0])
            return algebra.by_range(within, knots[1:-1].tolist(), values.tolist(), {})

        past = apply_once(algebra, "-", within, by_cell(knots[:-1]))
        rises = (algebra.apply("*", by_cell(np.diff(row) / np.diff(knots)), past) for row in table)
        pairs = zip(table, rises, strict=True)
        return [algebra.apply("+", by_cell(row[:-1]), rise) for row, rise in pairs]

    def at_new_level(self, value: Any) -> Any:
        """What a new level gives: this value if new levels are scored, and otherwise unknown."""
        return value if self._new_levels else nan

    def at_gap(self, value: Any) -> Any:
        """What a gap gives: this value if gaps are filled, and otherwise unknown."""
        return value if self._fills else nan
