"""Typing a table that comes in parts, exactly as all its rows would be typed in memory.

One pass tallies each column's values. The ordinary rules then run on the stand-in that each tally
makes, and every part is converted as they say.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import CategoryColumn, Column, DateColumn, NumberColumn
from oddsmith.io.columns.labels import Labels
from oddsmith.io.columns.tally import Tally, places_among
from oddsmith.io.columns.text import TextColumn
from oddsmith.io.table import UNNAMED, Table, table_of_columns
from oddsmith.notes.base import Note
from oddsmith.options import DateOrder
from oddsmith.terms.column_types.identifiers import may_identify, may_number_rows
from oddsmith.terms.column_types.rules import typed_plan
from oddsmith.terms.columns.notation import Notation
from oddsmith.terms.formula.expression import HasLabel, Variable
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.kinds.levels import MOST_LEVELS
from oddsmith.terms.rows import Roles, Rows
from oddsmith.util.wording import quote

Convert = Callable[[Column], Column]


def with_roles(tables: Data[Table], roles: Roles, optional: bool) -> Data[Rows]:
    """The parts as `Rows`, with the target, the weights and the like typed.

    The predictors are typed later, by `with_typed_plan`, once it is known which rows are usable.
    """
    tables, roles = tables.map(roles.cleaned), replace(roles, missing_values=(), codebooks={})
    expressions = [each for each in (roles.target, roles.others, roles.offset) if each]
    steps = [step for each in (*expressions, roles.subpopulation) if each for step in each.steps]
    numbers = {roles.weights, roles.fpc, roles.time, roles.visit}
    numbers |= {step.column for step in steps if isinstance(step, Variable)}
    tested = {step.column for step in steps if isinstance(step, HasLabel)}
    named = [*roles.named.values(), *(roles.subpopulation.columns if roles.subpopulation else ())]
    required = [name for each in expressions for name in each.columns]
    if not optional:
        required += named
    whole = StandIns(tables.map(roles.with_case), required, optional=named)

    def is_labels(name: str) -> bool:
        column = whole.column(name)
        if isinstance(column, NumberColumn | DateColumn):
            return False
        return name not in numbers or column.kind() in ("category", "boolean")

    labels = whole.as_labels(filter(is_labels, whole.names), most=np.inf)
    changes: dict[str, Convert | None] = dict(labels)
    for name in whole.names:
        if name not in changes:
            changes[name] = None if name in tested else whole.as_numbers(name)
    typed = Conversion(changes)

    def rows_of(table: Table) -> Rows:
        return replace(roles.rows(typed(roles.with_case(table)), optional), table=table)

    return tables.map(rows_of)


def with_typed_plan(rows: Data[Rows], plan: Plan, notes: list[Note]) -> tuple[Data[Rows], Plan]:
    """The rows with the plan's columns converted, and `typed_plan` as all of them decide it."""
    whole = _stand_ins(rows, plan)
    # A column with neither name nor values is ignored in memory, but no one part could tell which
    # those are.
    unnamed = (name for name in whole.names if name.startswith(UNNAMED))
    empty = {name for name in unnamed if not whole.column(name).labels().levels}
    terms = (term for term in plan.terms if not (term[0].implied and term[0].label in empty))
    plan = typed_plan(replace(plan, terms=tuple(terms)), whole.table, notes)
    return _converted(rows, whole, plan, {}), plan


def typed_as(
    rows: Data[Rows], plan: Plan, orders: Mapping[str, DateOrder | None], also: Sequence[str] = ()
) -> Data[Rows]:
    """The rows converted for a fitted model's plan, given the `orders` of its dates.

    The columns in `also` are kept too, as labels.
    """
    return _converted(rows, _stand_ins(rows, plan, also), plan, orders, also)


def _stand_ins(rows: Data[Rows], plan: Plan, also: Sequence[str] = ()) -> "StandIns":
    names = [name for each in plan.factors for name in each.expression.columns]
    labelled = {each.label for each in plan.factors if each.form == "category"} | plan.categorical
    return StandIns(rows.map(attrgetter("table")), also, labelled, optional=names)


def _converted(
    rows: Data[Rows],
    whole: "StandIns",
    plan: Plan,
    orders: Mapping[str, DateOrder | None],
    also: Sequence[str] = (),
) -> Data[Rows]:
    """The rows with only the columns that are used, each converted as its stand-in says."""
    uses = {name: {"category"} for name in also} | _uses(plan)
    labels = whole.as_labels(name for name, own in uses.items() if own == {"category"})
    changes: dict[str, Convert | None] = {}
    for name in (name for name in whole.names if name in uses):
        # Free text stays as it is, as does a column that is read in two ways.
        changes[name] = labels.get(name)
        if uses[name] == {"number"}:
            changes[name] = whole.as_numbers(name, plan.notation(name), orders.get(name))
    typed = Conversion(changes)
    rows = rows.map(lambda part: replace(part, table=typed(part.table)))
    # Parsing a column in every pass costs about as much as storing eight converted ones.
    parsed = sum(_needs_parsing(whole.column(name)) for name in changes if name not in labels)
    return rows.kept() if 8 * parsed >= len(changes) else rows


def _uses(plan: Plan) -> dict[str, set[str]]:
    """The ways in which a plan reads each column: as a "number", a "category" or "text"."""
    uses: dict[str, set[str]] = {}
    for factor in plan.factors:
        form = factor.form if factor.reads_labels else "number"
        for step in factor.expression.steps:
            if isinstance(step, Variable):
                uses.setdefault(step.column, set()).add(form)
            elif isinstance(step, HasLabel):
                uses.setdefault(step.column, set()).add("category")
    return uses


def _needs_parsing(column: Column) -> bool:
    return isinstance(column, TextColumn) and column.plain is None


@dataclass(frozen=True)
class Conversion:
    """Keeps only these columns of a part, each converted by its function if it has one.

    It refers to no rows, so it can be sent to a worker.
    """

    columns: Mapping[str, Convert | None]

    def __call__(self, table: Table) -> Table:
        names = list(self.columns)

        def convert(place: int) -> Column:
            column, change = table.column(names[place]), self.columns[names[place]]
            return change(column) if change else column

        return Table(names, table.rows, convert, part=table.part, positions=table.positions)


class StandIns:
    """A stand-in for each of some columns of a table that is in many parts."""

    def __init__(
        self,
        tables: Data[Table],
        names: Sequence[str],
        labelled: Collection[str] = (),
        optional: Sequence[str] = (),
    ) -> None:
        """Columns that are known to be `labelled` keep all their values, which saves a pass."""

        def limits(table: Table) -> dict[str, float | None]:
            """The columns to tally, in the table's order, with the `most` of each tally."""
            places = {name: place for place, name in enumerate(table.names)}
            present = dict.fromkeys([*names, *filter(table.has, optional)])
            in_order = sorted(present, key=lambda name: places[table.spellings(name)[0]])
            return {name: MOST_LEVELS if name in labelled else None for name in in_order}

        def glance(table: Table) -> dict[str, Tally | None]:
            """The first part alone may show that a column needs no tally of the others."""
            wanted = limits(table)
            found: dict[str, Tally | None] = dict.fromkeys(wanted)
            for name, most in wanted.items():
                if most is None and _are_amounts(table.column(name)):
                    tally = Tally.of(table.column(name), _source(table))
                    found[name] = replace(tally, is_exact=False)
            return found

        self._tables, first = tables, tables.first(glance) or {}
        known = {name: tally for name, tally in first.items() if tally}
        if not known or len(known) < len(first):
            known |= self._tallied(limits, frozenset(known))
        self._tallies = {name: known[name] for name in first or known}
        self.names = list(self._tallies)
        self._found = {name: tally.stand_in() for name, tally in self._tallies.items()}
        self.table = table_of_columns([column for column, _ in self._found.values()], 0)

    def column(self, name: str) -> Column:
        return self._found[name][0]

    def as_labels(self, names: Iterable[str], most: float = MOST_LEVELS) -> dict[str, Convert]:
        """Conversions that give every part the same levels. Many levels take another pass."""
        wanted = list(names)
        limits = {name: most for name in wanted if not self._tallies[name].is_whole}
        again = self._tallied(lambda _: limits) if limits else {}
        found = self._found | {name: tally.stand_in() for name, tally in again.items()}
        return {name: _labelling(*found[name]) for name in wanted}

    def as_numbers(
        self, name: str, notation: Notation | None = None, order: DateOrder | None = None
    ) -> Convert:
        """A conversion to numbers, or to dates in training's `order` if these leave it open."""
        whole = self.column(name)
        if not isinstance(whole, TextColumn):
            return partial(_as_they_are, replace(whole, origin=None, values=None, stand_in=None))
        if order or whole.kind() == "date":
            last_year = notation.last_year if notation else None
            return partial(_days, whole.days(order, last_year)[1], last_year)
        codes = notation.codes if notation else {}
        _, unit, mark = whole.amounts(
            notation.unit if notation else None, notation.decimal if notation else None, codes
        )
        return partial(_amounts, unit, mark, codes, whole.kind() == "boolean")

    def _tallied(
        self, limits: Callable[[Table], Mapping[str, float | None]], but: Collection[str] = ()
    ) -> dict[str, Tally]:
        def of_part(table: Table) -> dict[str, Tally]:
            wanted = (each for each in limits(table).items() if each[0] not in but)
            return {name: Tally.of(table.column(name), _source(table), n) for name, n in wanted}

        return self._tables.reduce(of_part, lambda a, b: {name: a[name] + b[name] for name in a})


def _source(table: Table) -> str:
    return table.part.source if table.part else ""


def _are_amounts(column: Column) -> bool:
    """Whether this part alone shows that a column holds numbers, and is not an identifier."""
    if not isinstance(column, NumberColumn) or column.boolean:
        return False
    values = column.values[~np.isnan(column.values)]
    is_doubtful = may_identify(column.name) or may_number_rows(values)
    return bool((values > np.floor(values)).any() if is_doubtful else len(values))


def _labelling(whole: Column, values: Any) -> Convert:
    like = whole if isinstance(whole, CategoryColumn) else None
    marks = (like.ordered, like.declared, like.coded) if like else (False, False, False)
    return partial(_labels, values, whole.labels(), marks)


def _labels(values: Any, whole: Labels, marks: tuple[bool, bool, bool], column: Column) -> Column:
    places = places_among(values, column)
    codes = np.where(places < 0, -1, whole.codes[places]).astype(np.int32)
    return CategoryColumn(column.name, column.origin, whole.part(codes), *marks)


def _amounts(unit: str, mark: Any, codes: Any, boolean: bool, column: Column) -> Column:
    if mark and isinstance(column, TextColumn):
        # This part alone may not show the decimal mark.
        column = replace(column, dialect=replace(column.dialect, decimal=mark))
    return NumberColumn(column.name, column.origin, column.amounts(unit, mark, codes)[0], boolean)


def _days(order: DateOrder, last_year: int | None, column: Column) -> Column:
    return DateColumn(column.name, column.origin, column.days(order, last_year)[0], order)


def _as_they_are(like: Column, column: Column) -> Column:
    """For a column that needs no parsing. A part that has no values may be of any type."""
    if type(column) is type(like):
        return replace(like, origin=column.origin, values=column.values)
    if (column.labels().codes >= 0).any():
        raise OddsmithError(
            f"Column {quote(like.name)} has another type than in earlier parts. Give it one type."
        )
    return replace(like, origin=column.origin, values=column.numbers())
