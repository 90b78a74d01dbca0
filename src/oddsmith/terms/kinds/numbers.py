"""A number as it is, and the indicators of its gaps and special codes."""

from collections.abc import Iterator
from math import nan
from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats
from oddsmith.options import DateOrder
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import DenseColumns, OneColumn
from oddsmith.util.caching import cached_property


class Numeric(OneColumn, tag="numeric", frozen=True):
    """A number with one slope."""

    fill: float
    """The training median, which stands in for a missing value that is not guessed."""
    indicator: bool = False
    """Whether missing values have a coefficient of their own."""
    dates: DateOrder | None = None
    """For a column of dates, how they were written. They count as days since 1970."""
    expected: bool = False
    """Whether training had missing values, however few."""
    special: tuple[float, ...] = ()
    """Codes such as -999 that are not amounts, and so are filled as gaps are."""
    notation: Notation = PLAIN_NOTATION

    @classmethod
    def of(cls, variable: Variable, indicator: bool = False) -> "Numeric":
        column, fill = variable.column, variable.fill or 0.0
        reading = variable.dates, variable.expected, variable.special, variable.notation
        return cls(column, fill, indicator, *reading)

    @property
    def is_fixed(self) -> bool:
        return not (self.variable.expected or self.special)

    @cached_property
    def variable(self) -> Variable:
        expected = self.indicator or self.expected
        return Variable(self.column, self.fill, expected, self.dates, self.special, self.notation)

    @property
    def names(self) -> list[str]:
        return [self.column, Gap.of(self.variable).label] if self.indicator else [self.column]

    @property
    def width(self) -> int:
        return 1 + self.indicator

    @property
    def measurements(self) -> list[bool]:
        return [True, False] if self.indicator else [True]

    def encode(self, reader: Reader) -> DenseColumns:
        marks = Gap.of(self.variable).encode(reader).columns if self.indicator else []
        return DenseColumns([self.variable.values(reader), *marks])

    @property
    def variables(self) -> list[Variable]:
        return [self.variable]

    def planned(self) -> tuple[Factor, ...]:
        return (Factor.of(self.column),)

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        slope = walk.algebra.apply("*", float(coefficients[0]), walk.variable(self.variable))
        gap = [Gap.of(self.variable).export(walk, coefficients[1:])] if self.indicator else []
        return walk.algebra.total([slope, *gap])

    def known_values(self, reader: Reader) -> Floats:
        """For `Fills`: its values as a matrix of one row, with NaN where they are not known."""
        return reader.numbers(self, None, True, self.special)[0][None]

    def residuals(self, walk: Walk, guesses: Iterator[Any]) -> list[Any]:
        """For `Fills`: its value less the next of the `guesses`, or 0 where it is not known."""
        distance = walk.algebra.apply("-", walk.number(self, nan), next(guesses))
        return [walk.number(self, 0.0, distance, dict.fromkeys(self.special, 0.0))]

    def hypotheses(self) -> list[tuple[str, slice]]:
        return [(name, slice(place, place + 1)) for place, name in enumerate(self.names)]


class Gap(OneColumn, tag="gap", frozen=True):
    """The indicator of a special code, or of the gaps in a column that has no term of its own."""

    dates: DateOrder | None = None
    code: float | None = None
    notation: Notation = PLAIN_NOTATION

    @classmethod
    def of(cls, variable: Variable, code: float | None = None) -> "Gap":
        return cls(variable.column, variable.dates, code, variable.notation)

    @property
    def label(self) -> str:
        return f"{self.column}[{self.notation.spelt(self.code)}]"

    def encode(self, reader: Reader) -> DenseColumns:
        values = reader.unfilled(self)
        return DenseColumns(
            [1.0 * (np.isnan(values) if self.code is None else values == self.code)]
        )

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        if self.code is None:
            return walk.number(self, walk.at_gap(float(coefficients[0])), 0.0)
        return walk.number(self, 0.0, 0.0, {self.code: float(coefficients[0])})
