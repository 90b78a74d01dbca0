"""Terms: plain data that says how one column enters the model, in fitting and in prediction."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Mask
from oddsmith.options import Missing, Unseen
from oddsmith.tables.columns import Column, is_missing_marker, match_labels
from oddsmith.tables.encoded import Levels, Numbers
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote, suggestion


@dataclass(frozen=True)
class Reader:
    """A table, and what to do about values that training did not provide for."""

    table: Table
    missing: Missing = "fill"
    unseen: Unseen = "error"
    notes: list[str] = field(default_factory=list)

    def allow_gaps(self, column: Column, gaps: Mask) -> None:
        if self.missing == "error" and gaps.any():
            raise column.error(
                int(gaps.argmax()),
                "a missing value",
                "Supply it, or fit with missing='fill' or missing='drop'.",
            )


@dataclass(frozen=True)
class Numeric:
    column: str
    fill: float
    """The training median, which stands in for a missing value."""
    indicator: bool = False
    """Whether training had missing values, which then have a coefficient of their own."""
    kind: Literal["numeric"] = "numeric"

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}[missing]"] if self.indicator else [self.column]

    @property
    def measurements(self) -> list[bool]:
        return [True, False][: 1 + self.indicator]

    def encode(self, reader: Reader) -> Numbers:
        column = reader.table.column(self.column)
        values = column.numbers()
        if column.is_complete and not self.indicator:
            return Numbers([values])
        gaps = np.isnan(values)
        reader.allow_gaps(column, gaps)
        if not self.indicator:
            reader.notes.append(
                f"{quote(self.column)} is missing in {count(gaps.sum(), 'row')}, but never was in "
                f"training: used its median, {self.fill:g}."
            )
        return Numbers([np.where(gaps, self.fill, values), 1.0 * gaps][: 1 + self.indicator])


@dataclass(frozen=True)
class Category:
    column: str
    levels: tuple[str | None, ...]
    """`None` is the level of missing values."""
    shares: tuple[float, ...]
    """Each level's share of the training rows."""
    reference: bool
    """Whether the first level is the reference, and so has no coefficient."""
    kind: Literal["category"] = "category"

    @property
    def level_names(self) -> list[str]:
        missing = "missing"
        while missing in self.levels:
            missing = f"({missing})"
        return [missing if level is None else level for level in self.levels]

    @property
    def measurements(self) -> list[bool]:
        return [False] * len(self.names)

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.column}[{level}]" for level in self.level_names[self.reference :]]

    def encode(self, reader: Reader) -> Levels:
        column = reader.table.column(self.column)
        labels, average = column.labels(), len(self.levels)
        missing = self.levels.index(None) if None in self.levels else average
        gap, unseen = -1, -2
        matches = [
            match if match is not None else gap if is_missing_marker(label) else unseen
            for label, match in zip(
                labels.levels, match_labels(labels.levels, self.levels), strict=True
            )
        ]
        codes = labels.recoded(matches, gap)
        if codes.min(initial=0) >= 0:
            return Levels(codes, self.shares, self.reference)

        gaps, strangers = codes == gap, codes == unseen
        reader.allow_gaps(column, gaps)
        if gaps.any() and missing == average:
            reader.notes.append(
                f"{quote(self.column)} is missing in {count(gaps.sum(), 'row')}, but never was in "
                "training: used the training average."
            )
        if strangers.any() and reader.unseen == "error":
            position = int(strangers.argmax())
            level = str(labels.levels[labels.codes[position]])
            known = [level for level in self.levels if level is not None]
            raise column.error(
                position,
                f"the level {quote(level)}, which training never saw,",
                f"{suggestion(level, known, 'known levels')} To score such rows as the training "
                "average, use unseen='average' (--unseen average).",
            )
        codes = np.where(gaps, np.int32(missing), np.where(strangers, np.int32(average), codes))
        return Levels(codes, self.shares, self.reference)


Term: TypeAlias = Numeric | Category
