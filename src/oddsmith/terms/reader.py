"""`Reader`: a table read under a model's rules for gaps and new levels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np

from oddsmith.errors import warn
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import DateOrder, Missing, Unseen
from oddsmith.terms.columns.notation import Notation
from oddsmith.util.wording import count, quote

Guesses: TypeAlias = Mapping[tuple[str, str | None], Floats]
"""For each row, what stands in for a gap: by column, and for a category also by level."""
Surprises: TypeAlias = Counter[tuple[str, str, str]]
"""Counts of rows with something that training never had, for a warning. They add up.

A key is the column, what was unusual about it, and what was used instead.
"""


class HasNotation(Protocol):
    """Whatever reads a column of numbers or dates, and knows how training had it written."""

    @property
    def column(self) -> str: ...
    @property
    def dates(self) -> DateOrder | None: ...
    @property
    def notation(self) -> Notation: ...


@dataclass(frozen=True)
class Reader:
    """A table, and what to do about values that training did not provide for."""

    table: Table
    missing: Missing = "fill"
    unseen: Unseen = "error"
    keeps_gaps: bool = False
    """Whether missing values stay NaN, as they must while a term is being learnt."""
    surprises: Surprises = field(default_factory=Counter)
    """Terms add to this as they encode."""
    guesses: Guesses | None = None

    def check_gaps(self, column: Column, gaps: Mask) -> None:
        """Raise an error if there are gaps, and the model is to refuse them."""
        if self.missing == "error" and gaps.any():
            remedy = "Supply it, or fit with missing='fill' or missing='drop'."
            raise column.error(gaps, "a missing value", remedy)

    def unfilled(self, of: HasNotation) -> Floats:
        """A column's numbers, with NaN for its gaps and with its special codes as they are."""
        return of.notation.values(self.table.column(of.column), of.dates)

    def numbers(
        self, of: HasNotation, fill: float | None, expected: bool, special: tuple[float, ...] = ()
    ) -> tuple[Floats, Mask | None]:
        """A column with its gaps and `special` codes filled, and a mask of the gaps if it has any.

        They are NaN if there is no `fill`. Gaps that were not `expected` count as surprises.
        """
        name = of.column
        column = self.table.column(name)
        values, gaps = of.notation.values(column, of.dates), None
        if not (isinstance(column, NumberColumn) and column.is_complete):
            absent = np.isnan(values)
            gaps = absent if absent.any() else None
        if special:
            values = np.where(np.isin(values, special), np.nan, values)
        if fill is None or self.keeps_gaps or (gaps is None and not special):
            return values, gaps
        guess = (self.guesses or {}).get((name, None))
        if gaps is not None:
            self.check_gaps(column, gaps)
            if not expected:
                self.record_surprise(
                    name, gaps, f"its median, {fill:g}" if guess is None else "a guess"
                )
        return np.where(np.isnan(values), fill if guess is None else guess, values), gaps

    def record_surprise(self, name: str, gaps: Mask, used: str, how: str = "missing") -> None:
        """Record a surprise: these rows of a column are `how`, and `used` stood in for them."""
        self.surprises[name, how, used] = int(gaps.sum())


def warn_of(surprises: Surprises) -> None:
    sentences = [
        f"{quote(name)} is {how} in {count(rows, 'row')}, but never was in the rows that were "
        f"fitted: used {used}."
        for (name, how, used), rows in surprises.items()
    ]
    if any(how != "missing" for _, how, _ in surprises):
        sentences.append("If such a value is a code, fit again with it in special=.")
    if sentences:
        warn(" ".join(sentences))
