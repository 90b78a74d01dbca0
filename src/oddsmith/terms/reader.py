"""What every term builds on: a base for plain data, and a table read under a model's rules."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np

from oddsmith.errors import warn
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.dialect import DateOrder
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import Missing, Unseen
from oddsmith.terms.columns.notation import Notation
from oddsmith.util.wording import count, quote

Guesses: TypeAlias = Mapping[tuple[str, str | None], Floats]
"""For each row, what stands in for a gap: by column, and for a category also by level."""
Surprises: TypeAlias = Counter[tuple[str, str, str]]
"""The rows that are as none was in training: by column, how, and what stood in. They add up."""


class HasNotation(Protocol):
    """A column of numbers or dates, and how training had it."""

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
    guesses: Guesses | None = None

    def allow_gaps(self, column: Column, gaps: Mask) -> None:
        if self.missing == "error" and gaps.any():
            remedy = "Supply it, or fit with missing='fill' or missing='drop'."
            raise column.error(gaps, "a missing value", remedy)

    def unfilled(self, of: HasNotation) -> Floats:
        """With NaN for its gaps, and with its special codes as they are."""
        return of.notation.values(self.table.column(of.column), of.dates)

    def numbers(
        self, of: HasNotation, fill: float | None, expected: bool, special: tuple[float, ...] = ()
    ) -> tuple[Floats, Mask | None]:
        """A column with its gaps and `special` codes filled, and where any gaps were."""
        column = self.table.column(name := of.column)
        values, gaps = of.notation.values(column, of.dates), None
        complete = isinstance(column, NumberColumn) and column.is_complete
        if not complete and (absent := np.isnan(values)).any():
            gaps = absent
        if special:
            values = np.where(np.isin(values, special), np.nan, values)
        if fill is None or self.keeps_gaps or (gaps is None and not special):
            return values, gaps
        guess = (self.guesses or {}).get((name, None))
        if gaps is not None:
            self.allow_gaps(column, gaps)
            if not expected:
                self.unexpected(name, gaps, f"its median, {fill:g}" if guess is None else "a guess")
        return np.where(np.isnan(values), fill if guess is None else guess, values), gaps

    def unexpected(self, name: str, gaps: Mask, used: str, how: str = "missing") -> None:
        self.surprises[name, how, used] = int(gaps.sum())


def warn_of(surprises: Surprises) -> None:
    sentences = [
        f"{quote(name)} is {how} in {count(rows, 'row')}, but never was in the rows that were "
        f"fitted: used {used}."
        for (name, how, used), rows in surprises.items()
    ]
    if sentences:
        warn(" ".join(sentences))
