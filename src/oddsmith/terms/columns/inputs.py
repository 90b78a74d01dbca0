"""The columns that a schema reads: what each holds, and what is typical of it."""

from typing import Any, Literal

import msgspec
import numpy as np

from oddsmith.io.columns.base import CategoryColumn, Column, DateColumn, NumberColumn
from oddsmith.io.columns.labels import Labels, is_missing_marker, match_labels
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import DateOrder, Label
from oddsmith.terms.columns.notation import PLAIN_NOTATION, Notation
from oddsmith.terms.text.alphabet import BY_SIGHT, Alphabet


class Input(msgspec.Struct, frozen=True):
    """One column of the table as a model knows it, whichever terms read it."""

    name: str
    kind: Literal["number", "category", "text"]
    typical: float = 0
    """The median, or the position of the commonest level."""
    levels: tuple[str | None, ...] = (None,)
    level_names: tuple[str, ...] = ()
    dates: DateOrder | None = None
    shares: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    notation: Notation = PLAIN_NOTATION
    alphabet: Alphabet = BY_SIGHT
    """How the characters of free text are read."""
    averaged: tuple[str, ...] = ()
    """Labels that training had but that are not levels. They count as the average level."""
    other: str | None = None
    """What any other label is called, if such labels are too personal to be shown."""

    def column(self, values: Any) -> Column:
        """A column of these numbers, or of the levels at these positions."""
        if self.kind == "number":
            return (DateColumn if self.dates else NumberColumn)(self.name, None, values)
        codes = np.array([-1 if level is None else at for at, level in enumerate(self.levels)])
        levels = [level or "" for level in self.levels]
        return CategoryColumn(self.name, None, Labels(codes[np.asarray(values, np.intp)], levels))

    def constant(self, value: float, rows: int) -> Column:
        """`column` for one value in every row, at a cost that does not grow with the levels."""
        if self.kind == "number":
            return self.column(np.full(rows, value))
        alone = msgspec.structs.replace(self, levels=(self.levels[int(value)],))
        return alone.column(np.zeros(rows, np.intp))

    def typical_column(self, rows: int) -> Column:
        return self.column(np.full(rows, self.typical))

    def values(self, table: Table) -> Floats:
        """For a number, its values, with NaN for a gap or a special code."""
        values = self.notation.values(table.column(self.name), self.dates)
        return np.where(np.isin(values, self.special), np.nan, values) if self.special else values

    def codes(self, table: Table) -> dict[float, Mask]:
        """For a number, the rows that hold each of its special codes."""
        values = self.notation.values(table.column(self.name), self.dates)
        return {code: values == code for code in self.special}

    def labels(self, table: Table) -> Labels:
        """For a category, its labels: the model's levels in their order, and then any others."""
        found = table.column(self.name).labels_like(self.levels)
        known = [*(level for level in self.levels if level is not None), *self.averaged]
        places = {level: at for at, level in enumerate(known)}

        def place(label: Label, match: int | None) -> int:
            if match is None and not is_missing_marker(label):
                return places.setdefault(self.other or str(label), len(places))
            return -1 if match is None else match

        codes = found.recoded(list(map(place, found.levels, match_labels(found.levels, known))))
        return Labels(codes, list(places))

    def gaps(self, table: Table) -> Mask:
        """The rows that have no value. A special code does not count as a gap."""
        if self.kind == "number":
            return np.isnan(self.notation.values(table.column(self.name), self.dates))
        labels = self.labels(table) if self.shares else table.column(self.name).labels()
        return np.asarray(labels.codes < 0)

    def parsed(self, table: Table) -> Column:
        """The table's column as plain arrays, whatever text it was read from."""
        if self.kind == "number":
            return self.column(self.notation.values(table.column(self.name), self.dates))
        return CategoryColumn(self.name, None, table.column(self.name).labels_like(self.levels))
