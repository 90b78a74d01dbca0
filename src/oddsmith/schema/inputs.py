"""The columns that a schema reads: what each holds, and what is typical of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.expression import Is, Variable
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.reader import Reader
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import Gap, Interaction, Numeric, Term
from oddsmith.schema.words import Text
from oddsmith.tables.columns import CategoryColumn, Column, DateColumn, Labels, NumberColumn
from oddsmith.tables.dialect import DateOrder
from oddsmith.tables.table import Table


@dataclass(frozen=True)
class Input:
    name: str
    kind: Literal["number", "category", "text"]
    typical: float = 0
    """The median, or the position of the commonest level."""
    levels: tuple[str | None, ...] = (None,)
    level_names: tuple[str, ...] = ()
    dates: DateOrder | None = None
    shares: tuple[float, ...] = ()
    special: tuple[float, ...] = ()
    notation: Notation = PLAIN

    def column(self, values: Any) -> Column:
        """From numbers, or from positions in `levels`."""
        if self.kind == "number":
            return (DateColumn if self.dates else NumberColumn)(self.name, None, values)
        codes = np.array([-1 if level is None else at for at, level in enumerate(self.levels)])
        levels = [level or "" for level in self.levels]
        return CategoryColumn(self.name, None, Labels(codes[np.asarray(values, np.intp)], levels))

    def typical_column(self, rows: int) -> Column:
        return self.column(np.full(rows, self.typical))

    def values(self, table: Table) -> Floats:
        """Of a number, with NaN where it is missing or a special code."""
        return self._variable(self.special).values(Reader(table))

    def parsed(self, table: Table) -> Column:
        """The table's column as plain arrays, whatever text it was read from."""
        if self.kind == "number":
            return self.column(self._variable(()).values(Reader(table)))
        return CategoryColumn(self.name, None, table.column(self.name).labels())

    def _variable(self, special: tuple[float, ...]) -> Variable:
        return Variable(self.name, dates=self.dates, special=special, notation=self.notation)


def inputs_of(schema: Schema) -> dict[str, Input]:
    inputs: dict[str, Input] = {}
    for each in (each for term in schema.terms for each in _inputs(term)):
        if each.name not in inputs or len(each.levels) > len(inputs[each.name].levels):
            inputs[each.name] = each
    return inputs


def _number(term: Numeric | Bins, typical: float, special: tuple[float, ...]) -> Input:
    return Input(
        term.column, "number", typical, dates=term.dates, special=special, notation=term.notation
    )


def _inputs(term: Term) -> Iterator[Input]:
    if isinstance(term, Interaction):
        yield from (each for factor in term.factors for each in _inputs(factor))
    elif isinstance(term, Numeric):
        yield _number(term, term.fill, term.special)
    elif isinstance(term, Category):
        yield Input(
            term.column,
            "category",
            int(np.argmax(term.shares)),
            term.levels,
            tuple(term.level_names),
            shares=term.shares,
        )
    elif isinstance(term, Bins) and term.category:
        yield from _inputs(term.category)
    elif isinstance(term, Bins):
        ranges = np.cumsum(term.sizes[: len(term.cuts) + 1])
        middle = int(np.searchsorted(ranges, ranges[-1] / 2))
        typical = term.cuts[middle - 1] if middle else term.cuts[0] - 1 if term.cuts else 0.0
        yield _number(term, typical, tuple(term.notation.codes.values()))
    elif isinstance(term, Text):
        yield Input(term.column, "text")
    elif not isinstance(term, Gap):
        for step in term.expression.steps:
            if isinstance(step, Variable):
                yield from _inputs(Numeric.of(step))
            elif isinstance(step, Is):
                yield Input(step.column, "category", 0, (None, step.label), ("other", step.label))
