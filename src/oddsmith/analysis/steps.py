"""Steps and bins as columns of their own.

A step has no slope: its derivative is 0 beside the cut and infinite on it. So each test in a
formula becomes a flag, and each binned column a copy, that can be changed or held apart from the
number that it came from.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from msgspec.structs import replace as changed

from oddsmith.io.columns import Column, NumberColumn
from oddsmith.io.table import Table
from oddsmith.terms.formula.expression import BINARY, TESTS, Expression, HasLabel, Step, Variable
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.interaction import crossed
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import Schema


@dataclass(frozen=True)
class Unstepped:
    """A schema and a table that give the same design as the originals."""

    schema: Schema
    table: Table
    bins: dict[str, Bins | Ranges]
    """By the name of its copy, each binned term as it was."""
    flags: frozenset[str]
    """The columns that stand for tests."""
    hinges: frozenset[str]
    """Flags that only switch a slope on, as in `(age > 50) * (age - 50)`."""


def unstepped(schema: Schema, reader: Reader) -> Unstepped:
    rewriter, table = _Rewriter(reader), reader.table
    terms = [rewriter.term(term) for term in schema.terms]
    if not (added := list(rewriter.columns.values())):
        return Unstepped(schema, table, {}, frozenset(), frozenset())

    def convert(place: int) -> Column:
        extra = place - len(table.names)
        return table.column(table.names[place]) if extra < 0 else added[extra]

    wider = Table([*table.names, *rewriter.columns], table.rows, convert)
    flags = frozenset(rewriter.columns.keys() - rewriter.bins.keys())
    return Unstepped(
        schema.changed(terms=terms, fills=None), wider, rewriter.bins, flags, flags - rewriter.jumps
    )


@dataclass
class _Rewriter:
    reader: Reader
    columns: dict[str, Column] = field(default_factory=dict)
    bins: dict[str, Bins | Ranges] = field(default_factory=dict)
    jumps: set[str] = field(default_factory=set)
    _flags: dict[tuple[Step, ...], str] = field(default_factory=dict)

    def term(self, term: Any) -> Any:
        if any(isinstance(factor, Ranges) for factor in term.factors):
            return crossed(
                [self._copied(f) if isinstance(f, Ranges) else self.term(f) for f in term.factors]
            )
        if not isinstance(term, Bins):
            return term.rewritten(self._with_flags)
        name = self._unused(term.names[0])
        # Any value that the model cannot read is reported under the column's own name.
        term.positions(self.reader)
        self.columns[name] = replace(self.reader.table.column(term.column), name=name)
        self.bins[name] = term
        category = term.category and changed(term.category, column=name)
        return changed(term, column=name, category=category)

    def _copied(self, term: Ranges) -> Ranges:
        name = f"{term.label}\0"
        self.columns[name], self.bins[name] = (
            NumberColumn(name, None, term.expression.values(self.reader)),
            term,
        )
        return changed(term, expression=Expression(term.expression.text, (Variable(name, 0.0),)))

    def _with_flags(self, expression: Expression) -> Expression:
        steps = list(expression.steps)
        # A test of labels alone is changed through its column's levels.
        tests = [
            span
            for span in _outermost_tests(steps)
            if any(isinstance(step, Variable) for step in steps[span])
        ]
        sources = {}
        for number, span in reversed(list(enumerate(tests, start=1))):
            test = Expression(expression.text, tuple(steps[span]))
            if test.steps not in self._flags:
                name = self._unused(f"{test.text}[{number}]" if tests[1:] else test.text)
                self._flags[test.steps] = name
                self.columns[name] = NumberColumn(name, None, test.values(self.reader))
            sources[self._flags[test.steps]] = test.columns
            steps[span] = [Variable(self._flags[test.steps], 0.0)]
        rewritten = Expression(expression.text, tuple(steps))
        sloping = set(rewritten.columns)
        self.jumps |= {flag for flag, columns in sources.items() if sloping.isdisjoint(columns)}
        return rewritten

    def _unused(self, name: str) -> str:
        taken = name in self.columns or name in self.reader.table.names
        return self._unused(f"{name}*") if taken else name


def _outermost_tests(steps: list[Step]) -> list[slice]:
    starts: list[int] = []  # Of the steps that make each value on the stack.
    tests: list[slice] = []
    for place, step in enumerate(steps):
        if isinstance(step, float | Variable | HasLabel):
            starts.append(place)
            continue
        if step in BINARY:
            starts.pop()
        if step in TESTS or step == "!":
            tests = [each for each in tests if each.start < starts[-1]]
            tests.append(slice(starts[-1], place + 1))
    return tests
