"""What every term builds on: a base for plain data, and a table read under a model's rules."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.options import Missing, Unseen
from oddsmith.tables.columns import Column
from oddsmith.tables.dialect import DateOrder
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote


class Record(msgspec.Struct, frozen=True, dict=True, tag_field="kind"):
    """Saved in a model file as it is, with its `kind`."""


class OneColumn(Record, frozen=True):
    column: str

    @property
    def label(self) -> str:
        return self.column

    @property
    def columns(self) -> list[str]:
        return [self.column]


@dataclass(frozen=True)
class Reader:
    """A table, and what to do about values that training did not provide for."""

    table: Table
    missing: Missing = "fill"
    unseen: Unseen = "error"
    keeps_gaps: bool = False
    """Whether missing values stay NaN, as they must while a term is being learnt."""
    notes: list[str] = field(default_factory=list)

    def allow_gaps(self, column: Column, gaps: Mask) -> None:
        if self.missing == "error" and gaps.any():
            raise column.error(
                int(gaps.argmax()),
                "a missing value",
                "Supply it, or fit with missing='fill' or missing='drop'.",
            )

    def numbers(
        self, name: str, dates: DateOrder | None, fill: float | None, expected: bool
    ) -> tuple[Floats, Mask | None]:
        """A column with its gaps filled, and where they were, if anywhere."""
        column = self.table.column(name)
        values = column.numbers() if dates is None else column.days(dates)[0]
        if (dates is None and column.is_complete) or not (gaps := np.isnan(values)).any():
            return values, None
        if fill is None or self.keeps_gaps:
            return values, gaps
        self.allow_gaps(column, gaps)
        if not expected:
            self.notes.append(
                f"{quote(name)} is missing in {count(gaps.sum(), 'row')}, but never was in "
                f"training: used its median, {fill:g}."
            )
        return np.where(gaps, fill, values), gaps
