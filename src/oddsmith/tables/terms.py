"""Terms: plain data that says how one column enters the model, in fitting and in prediction."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.options import Missing, Unseen
from oddsmith.tables.columns import Column, is_missing_marker, match_labels
from oddsmith.wording import count, quote, suggestion


@dataclass(frozen=True)
class Policy:
    """What to do about values that training did not provide for."""

    missing: Missing = "fill"
    unseen: Unseen = "error"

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

    def encode(self, column: Column, policy: Policy, notes: list[str]) -> list[Floats]:
        values = column.numbers()
        gaps = np.isnan(values)
        if gaps.any():
            policy.allow_gaps(column, gaps)
            values = np.where(gaps, self.fill, values)
            if not self.indicator:
                notes.append(
                    f"{quote(self.column)} is missing in {count(gaps.sum(), 'row')}, but never "
                    f"was in training: used its median, {self.fill:g}."
                )
        return [values, gaps.astype(np.float64)] if self.indicator else [values]

    def effect(self, encoded: list[Floats], coefficients: Floats) -> Floats:
        return np.sum([values * b for values, b in zip(encoded, coefficients, strict=True)], axis=0)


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
    def names(self) -> list[str]:
        return [f"{self.column}[{level}]" for level in self.level_names[self.reference :]]

    def encode(self, column: Column, policy: Policy, notes: list[str]) -> Indices:
        """Positions in `levels`. One past the last stands for the training average."""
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
            return codes

        gaps, strangers = codes == gap, codes == unseen
        policy.allow_gaps(column, gaps)
        if gaps.any() and missing == average:
            notes.append(
                f"{quote(self.column)} is missing in {count(gaps.sum(), 'row')}, but never was in "
                "training: used the training average."
            )
        if strangers.any() and policy.unseen == "error":
            position = int(strangers.argmax())
            level = str(labels.levels[labels.codes[position]])
            known = [level for level in self.levels if level is not None]
            raise column.error(
                position,
                f"the level {quote(level)}, which training never saw,",
                f"{suggestion(level, known, 'known levels')} To score such rows as the training "
                "average, use unseen='average' (--unseen average).",
            )
        codes[gaps], codes[strangers] = missing, average
        return codes

    def effect(self, encoded: Indices, coefficients: Floats) -> Floats:
        effects = np.r_[np.zeros(int(self.reference)), coefficients]
        return np.append(effects, np.dot(self.shares, effects))[encoded]


Term: TypeAlias = Numeric | Category
