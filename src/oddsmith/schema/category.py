"""A column of labels, with a coefficient for each level."""

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Indices, Mask
from oddsmith.schema.encoded import Levels, Numbers
from oddsmith.schema.markers import markers_among
from oddsmith.schema.reader import OneColumn, Reader
from oddsmith.tables.columns import (
    match_labels,
)
from oddsmith.wording import quote, suggestion


class Category(OneColumn, tag="category", frozen=True):
    levels: tuple[str | None, ...]
    """`None` is the level of missing values."""
    shares: tuple[float, ...]
    """Each level's share of the training rows."""
    reference: bool
    """Whether the first level is the reference, and so has no coefficient."""
    expected: bool = False
    """Whether training had missing values, even if too few for a level."""
    penalized: bool = False
    """Whether a penalty draws every level towards zero, which is then a new level's effect."""
    characters: str = ""
    """The `rare_characters` of the other spellings that training took for its levels."""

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

    @cached_property
    def _markers(self) -> frozenset[str]:
        return markers_among(self.levels)

    def encode(self, reader: Reader) -> Levels | Numbers:
        codes, gaps = self.codes(reader)
        levels, guesses = Levels(codes, self.shares, self.reference), reader.guesses or {}
        if gaps is None or (self.column, self.levels[0]) not in guesses:
            return levels
        # A gap is shared out among the levels, beside any level of its own.
        columns = levels.sparse().T.toarray(order="C")
        for values, level in zip(columns, self.levels[self.reference :], strict=True):
            if level is not None:
                np.copyto(values, guesses[self.column, level], where=gaps)
        return Numbers(list(columns))

    def codes(self, reader: Reader) -> tuple[Indices, Mask | None]:
        """Those of `Levels`, and where any gaps are."""
        column = reader.table.column(self.column)
        labels, average = column.labels(), len(self.levels)
        missing = self.levels.index(None) if None in self.levels else average
        gap, unseen = -1, -2
        matches = [
            match
            if match is not None
            else gap
            if str(label).casefold() in self._markers
            else unseen
            for label, match in zip(
                labels.levels, match_labels(labels.levels, self.levels), strict=True
            )
        ]
        codes = labels.recoded(matches, gap)
        if codes.min(initial=0) >= 0:
            return codes, None

        gaps, strangers = codes == gap, codes == unseen
        reader.allow_gaps(column, gaps)
        if gaps.any() and missing == average and not self.expected:
            reader.unexpected(self.column, gaps, "the training average")
        if strangers.any() and reader.unseen == "error":

            def level(position: int) -> str:
                return str(labels.levels[labels.codes[position]])

            known = [level for level in self.levels if level is not None]
            hint = suggestion(level(int(strangers.argmax())), known, "known levels")
            raise column.error(
                strangers,
                lambda at: f"the level {quote(level(at))}, which training never saw,",
                f"{hint} To score such rows as the training average, use unseen='average' "
                "(--unseen average).",
            )
        new = np.int32(average + self.penalized)
        codes = np.where(gaps, np.int32(missing), np.where(strangers, new, codes))
        return codes, gaps if gaps.any() else None
