"""A column of labels, with a coefficient for each level."""

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.schema.encoded import Levels
from oddsmith.schema.reader import OneColumn, Reader
from oddsmith.tables.columns import is_missing_marker, match_labels
from oddsmith.wording import count, quote, suggestion


class Category(OneColumn, tag="category", frozen=True):
    levels: tuple[str | None, ...]
    """`None` is the level of missing values."""
    shares: tuple[float, ...]
    """Each level's share of the training rows."""
    reference: bool
    """Whether the first level is the reference, and so has no coefficient."""

    def __post_init__(self) -> None:
        if not len(self.levels) == len(self.shares) > 0:
            raise ValueError("levels and shares do not match")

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
