"""Reading every part of a table as all its rows together would be read.

A pass tallies each column's values. The rules that type a column in memory then run on the tally's
stand-in, and each part is converted as they say.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith.data.protocol import Data
from oddsmith.data.sums import added
from oddsmith.data.tally import Tally, places_among
from oddsmith.schema.factors import MOST_LEVELS
from oddsmith.schema.notation import Notation
from oddsmith.tables.columns import CategoryColumn, Column, DateColumn, Labels, NumberColumn
from oddsmith.tables.dialect import DateOrder
from oddsmith.tables.table import Table, table_of_columns
from oddsmith.tables.text import TextColumn

Convert = Callable[[Column], Column]


@dataclass(frozen=True)
class Conversion:
    """Of a part's table, to these columns alone. It holds no rows."""

    columns: Mapping[str, Convert | None]

    def __call__(self, table: Table) -> Table:
        names = list(self.columns)

        def convert(place: int) -> Column:
            column, change = table.column(names[place]), self.columns[names[place]]
            return change(column) if change else column

        return Table(names, table.rows, convert, part=table.part, positions=table.positions)


class StandIns:
    """For some columns of a table that is in many parts."""

    def __init__(
        self, tables: Data[Table], names: Iterable[str], labelled: Collection[str] = ()
    ) -> None:
        """Those that are known to be `labelled` are tallied in full at once."""
        self._tables = tables
        self._tallies = self._tallied({n: MOST_LEVELS if n in labelled else None for n in names})
        self._found = {name: tally.stand_in() for name, tally in self._tallies.items()}
        self.table = table_of_columns([column for column, _ in self._found.values()], 0)

    def column(self, name: str) -> Column:
        return self._found[name][0]

    def as_labels(self, names: Iterable[str], most: float = MOST_LEVELS) -> dict[str, Convert]:
        """Every part gets the same levels. It takes another pass if there are many."""
        wanted = list(names)
        again = self._tallied({name: most for name in wanted if not self._tallies[name].is_whole})
        found = self._found | {name: tally.stand_in() for name, tally in again.items()}
        return {name: _labelling(*found[name]) for name in wanted}

    def as_numbers(
        self, name: str, notation: Notation | None = None, order: DateOrder | None = None
    ) -> Convert:
        """Or dates, in training's `order` if these leave it open."""
        whole = self.column(name)
        if not isinstance(whole, TextColumn):
            return partial(_as_they_are, replace(whole, origin=None, values=None, stands_for=None))
        if whole.kind() == "date":
            last_year = notation.last_year if notation else None
            return partial(_days, whole.days(order, last_year)[1], last_year)
        codes = notation.codes if notation else {}
        given = (notation.unit, notation.decimal) if notation else (None, None)
        _, unit, mark = whole.amounts(*given, codes)
        return partial(_amounts, unit, mark, codes, whole.kind() == "boolean")

    def _tallied(self, most: Mapping[str, float | None]) -> dict[str, Tally]:
        def of_part(table: Table) -> list[Tally]:
            source = table.part[0] if table.part else ""
            return [Tally.of(table.column(name), source, own) for name, own in most.items()]

        return dict(zip(most, self._tables.reduce(of_part, added), strict=True)) if most else {}


def _labelling(whole: Column, values: Any) -> Convert:
    labels, declared = whole.labels(), isinstance(whole, CategoryColumn)
    ordered = isinstance(whole, CategoryColumn) and whole.ordered
    return partial(_labels, values, labels, ordered, declared)


def _labels(values: Any, whole: Labels, ordered: bool, declared: bool, column: Column) -> Column:
    places = places_among(values, column)
    codes = np.where(places < 0, -1, whole.codes[places]).astype(np.int32)
    return CategoryColumn(column.name, column.origin, whole.part(codes), ordered, declared)


def _amounts(unit: str, mark: Any, codes: Any, boolean: bool, column: Column) -> Column:
    if mark and isinstance(column, TextColumn):  # This part may hold no sign of it.
        column = replace(column, dialect=replace(column.dialect, decimal=mark))
    return NumberColumn(column.name, column.origin, column.amounts(unit, mark, codes)[0], boolean)


def _days(order: DateOrder, last_year: int | None, column: Column) -> Column:
    return DateColumn(column.name, column.origin, column.days(order, last_year)[0], order)


def _as_they_are(like: Column, column: Column) -> Column:
    """A part that has no values may be of any sort."""
    values = column.values if type(column) is type(like) else column.numbers()
    return replace(like, origin=column.origin, values=values)
