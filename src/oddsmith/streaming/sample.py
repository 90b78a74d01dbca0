"""A random sample from across all the parts of a table, which can be drawn in any order.

Every row draws a lot, and the sample is the rows whose lots are under a ceiling. It also holds a
witness of everything that a schema must provide for, however rare: each level, each class, a
missing value of each column, and its extremes. So the ordinary way of learning a schema, run on the
sample, misses nothing.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np

from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.errors import OddsmithError
from oddsmith.schema.category import MOST_LEVELS
from oddsmith.schema.outcome import MOST_CLASSES
from oddsmith.tables.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    Label,
    Labels,
    NumberColumn,
    label_key,
)
from oddsmith.tables.table import Table, table_of_columns
from oddsmith.wording import quote


@dataclass(frozen=True)
class Draw:
    rows: int
    """The most in the whole sample."""
    share: int
    """The most from one table."""
    targets: Collection[str]
    caseless: Collection[str]
    """Columns whose labels are one level if they differ only in letter case."""
    unwatched: Collection[str] = ()
    """Columns that need no witnesses."""


@dataclass(frozen=True)
class Sample:
    draw: Draw
    blocks: list[list[Column]]
    """They are joined only when they have grown too many."""
    lots: list[Floats]
    ceiling: float = 1.0

    @classmethod
    def of(cls, draw: Draw, columns: list[Column], rows: int, seed: Any) -> "Sample":
        return cls(draw, [columns], [np.random.default_rng(seed).random(rows)])._cut(
            draw.share, 1.0
        )

    def adding(self, other: "Sample") -> "Sample":
        if self.ceiling < other.ceiling / 2:
            other = other._cut(self.draw.rows, self.ceiling)
        both = Sample(
            self.draw
            if self.draw.unwatched == other.draw.unwatched
            else replace(self.draw, unwatched=()),
            self.blocks + other.blocks,
            self.lots + other.lots,
            min(self.ceiling, other.ceiling),
        )
        return (
            both._cut(self.draw.rows, 1.0)
            if sum(map(len, both.lots)) > 2 * self.draw.rows
            else both
        )

    def drawn(self) -> tuple[Table, Mask]:
        """The rows, and which of them are there by chance and not only as witnesses."""
        final = self._cut(self.draw.rows, 1.0)
        return table_of_columns(final.blocks[0], len(final.lots[0])), final.lots[0] < final.ceiling

    def _cut(self, most: int, ceiling: float) -> "Sample":
        """One block, in the order of its lots."""
        lots, ceiling = np.concatenate(self.lots), min(ceiling, self.ceiling)
        columns = [_joined(parts, self.draw.caseless) for parts in zip(*self.blocks, strict=True)]
        if len(lots) > most:
            ceiling = min(ceiling, np.partition(lots, most)[most])
        kept = lots < ceiling
        # Of several witnesses the first stays. In order of lots, that is the same one in every run.
        order = np.argsort(lots) if self.blocks[1:] else None
        for column in columns if not kept.all() else ():
            if column.name not in self.draw.unwatched:
                ordered = column if order is None else column.take(order)
                found = _witnesses(ordered, column.name in self.draw.targets)
                kept[found if order is None else order[found]] = True
        rows = np.flatnonzero(kept)
        rows = rows[np.argsort(lots[rows])]
        return Sample(self.draw, [[each.take(rows) for each in columns]], [lots[rows]], ceiling)


def may_be_classes(column: Column) -> bool:
    numbers = isinstance(column, NumberColumn)
    return not numbers or len(np.unique(column.numbers()[: 2 * MOST_CLASSES])) <= MOST_CLASSES


def _witnesses(column: Any, is_target: bool) -> Indices:
    """The first row with each thing to be witnessed."""
    if not isinstance(column, CategoryColumn) and not (is_target and may_be_classes(column)):
        values = column.values
        marks = values == np.fmin.reduce(values), values == np.fmax.reduce(values)
        # `argmin` would be plainer, but it copies an array that is read-only.
        return np.array([each.argmax() for each in (*marks, values != values)])
    labels = column.labels()
    if isinstance(column, CategoryColumn) and len(labels.levels) > MOST_LEVELS:
        raise OddsmithError(
            f"{quote(column.name)} has over {MOST_LEVELS:,} levels, the limit. Exclude it."
        )
    rows, present = len(labels.codes), np.count_nonzero(labels.counts())
    for length in min(rows, 4096), rows:  # Unless one is rare, the first few rows hold them all.
        firsts = np.full(len(labels.levels) + 1, rows)
        np.minimum.at(firsts, labels.codes[:length], np.arange(length))
        if len(firsts := firsts[firsts < rows]) == present:
            break
    return firsts if isinstance(column, CategoryColumn) else firsts[: MOST_CLASSES + 1]


def _joined(parts: Sequence[Any], caseless: Collection[str]) -> Column:
    """A part with no values at all takes the kind of the others."""
    if len(parts) == 1:
        return parts[0]
    name = parts[0].name
    if not any(isinstance(part, CategoryColumn) and part.values.levels for part in parts):
        arrays = [
            np.full(len(part.values.codes), np.nan)
            if isinstance(part, CategoryColumn)
            else part.values
            for part in parts
        ]
        if any(isinstance(part, DateColumn) for part in parts):
            return DateColumn(name, None, np.concatenate(arrays))
        return NumberColumn(
            name,
            None,
            np.concatenate(arrays),
            any(getattr(part, "boolean", False) for part in parts),
        )
    labels = [part.labels() for part in parts]
    levels = list(labels[0].levels)
    if all(list(each.levels) == levels for each in labels):  # Their order may be declared.
        return CategoryColumn(name, None, Labels(np.concatenate([e.codes for e in labels]), levels))

    texts = {level for each in labels for level in each.levels if isinstance(level, str)}
    spelt = {label_key(text): text for text in sorted(texts)}

    def key(level: Label) -> str:
        if not isinstance(level, str) and str(level) not in texts:
            level = spelt.get(level, level)  # A part with only numbers reads "1.0" as 1.
        return normalize("NFKC", str(level)).casefold() if name in caseless else str(level)

    spellings: Counter[Label] = Counter()
    for each in labels:
        spellings.update(dict(zip(each.levels, each.counts().tolist(), strict=False)))
    by_count = sorted(spellings, key=lambda level: (spellings[level], str(level)))
    levels = sorted(
        {key(level): level for level in by_count}.values(),
        key=lambda level: (1, level.casefold(), level) if isinstance(level, str) else (0, level),
    )
    places = {key(level): at for at, level in enumerate(levels)}
    codes = [each.recoded([places[key(level)] for level in each.levels]) for each in labels]
    return CategoryColumn(name, None, Labels(np.concatenate(codes), levels))
