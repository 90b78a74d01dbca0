"""What one pass learns of a table: exact counts, and a sample from across all of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith.design.arrays import Mask
from oddsmith.errors import OddsmithError
from oddsmith.options import Missing
from oddsmith.schema.notation import PLAIN
from oddsmith.schema.outcome import MOST_CLASSES
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Roles, Rows
from oddsmith.schema.settling import INCOMPLETE, gaps, incomplete_rows
from oddsmith.streaming.parts import Parsed
from oddsmith.streaming.sample import Draw, Sample, may_be_classes
from oddsmith.tables.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    Kind,
    Label,
    Labels,
    NumberColumn,
    is_missing_marker,
)
from oddsmith.tables.table import Table
from oddsmith.tables.text import TextColumn
from oddsmith.wording import quote


@dataclass(frozen=True)
class Reading:
    """How each table of a stream is read."""

    roles: Roles
    plan: Plan
    missing: Missing
    columns: tuple[str, ...]
    labelled: frozenset[str]
    """Those that are read as labels, whatever they look like."""
    draw: Draw

    def parse(self, table: Table) -> Parsed:
        def parsed(name: str) -> Column:
            column = table.column(name)
            is_target = name == self.roles.target.text and isinstance(column, TextColumn)
            origin, notation = column.origin, self.plan.notations.get(name)
            if is_target and column.kind() in ("category", "boolean"):
                return CategoryColumn(name, origin, _without_markers(column.labels()))
            if name in self.labelled or (column.kind() == "category" and notation in (None, PLAIN)):
                return CategoryColumn(name, origin, column.labels())
            if column.kind() == "date":
                last_year = notation.last_year if notation else None
                return DateColumn(name, origin, column.days(None, last_year)[0])
            numbers = np.ascontiguousarray(
                column.numbers() if notation is None else notation.numbers(column)
            )
            return NumberColumn(name, origin, numbers, column.kind() == "boolean")

        names = self.columns[: 0 if table.matrix is None else table.matrix.shape[1]]
        if table.matrix_of(list(names)) is None:
            return Parsed(list(map(parsed, self.columns)), table.rows)
        return Parsed(
            list(map(parsed, self.columns[len(names) :])), table.rows, names, table.matrix
        )

    def check(self, table: Table) -> None:
        """Find what is wrong with these rows now, while their file and their numbers are known."""
        reader = Reader(table, self.missing, keeps_gaps=True)
        for wanted in self.plan.factors:
            columns = list(map(table.column, wanted.expression.columns))
            if wanted.column is None and not any(isinstance(each, DateColumn) for each in columns):
                wanted.expression.values(reader)
            for column in columns if self.missing == "error" else ():
                reader.allow_gaps(column, gaps(column, as_labels=False))

    def unusable(self, rows: Rows, classes: tuple[Label, ...] = ()) -> dict[str, Mask]:
        """Each reason to leave rows out, in the order that a fit in memory applies them."""
        reasons = {f"with no {quote(rows.target.name)}": rows.lacks_outcome(classes)}
        if rows.weights is not None:
            reasons["with a weight of zero"] = rows.weights.numbers() == 0
        if self.missing == "drop":
            reasons[INCOMPLETE] = incomplete_rows(self.plan, rows.table)
        return reasons

    def used(
        self, table: Table, classes: tuple[Label, ...] = (), left_out: Counter[str] | None = None
    ) -> Rows:
        rows, unwanted = self.roles.rows(table), np.zeros(table.rows, dtype=bool)
        for reason, which in self.unusable(rows, classes).items() if table.rows else ():
            if left_out is not None:
                left_out[reason] += int(np.count_nonzero(which & ~unwanted))
            unwanted |= which
        return rows.take(np.flatnonzero(~unwanted)) if unwanted.any() else rows


@dataclass(frozen=True)
class Tally:
    """Exact weights, over rows that have one outcome each."""

    rows: int = 0
    weight: float = 0.0
    lightest: float = np.inf
    response: float = 0.0
    """The sum of a target that is a number."""
    log_orderings: float = 0.0
    classes: Counter[Any] | None = field(default_factory=Counter)
    """`None` if the target has too many values to be classes."""
    levels: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, used: Rows, labelled: Iterable[str]) -> "Tally":
        rows = used.one_outcome_each()
        target, given = rows.target, rows.weight_values()
        weights = np.ones(rows.table.rows) if given is None else given

        def weighed(column: Column) -> Counter[Any]:
            labels = column.labels()
            return +Counter(
                dict(zip([*labels.levels, None], labels.counts(given).tolist(), strict=True))
            )

        is_number = isinstance(target, NumberColumn)
        response = float(weights @ target.numbers()) if is_number else 0.0
        levels = {name: weighed(rows.table.column(name)) for name in labelled}
        totals = float(weights.sum()), float(weights.min()), response, used.log_orderings()
        return cls(
            len(weights), *totals, weighed(target) if may_be_classes(target) else None, levels
        )

    def adding(self, other: "Tally") -> "Tally":
        classes = (
            None if self.classes is None or other.classes is None else self.classes + other.classes
        )
        names = self.levels.keys() | other.levels.keys()
        return Tally(
            self.rows + other.rows,
            self.weight + other.weight,
            min(self.lightest, other.lightest),
            self.response + other.response,
            self.log_orderings + other.log_orderings,
            classes if len(classes or ()) <= MOST_CLASSES else None,
            {
                name: self.levels.get(name, Counter()) + other.levels.get(name, Counter())
                for name in names
            },
        )


@dataclass(frozen=True)
class Survey:
    reading: Reading
    rows: int
    left_out: Counter[str]
    gaps: Counter[str]
    tally: Tally
    sources: dict[str, dict[Kind, str]]
    """For each column, a source in which it is of each kind."""
    sample: Sample

    @classmethod
    def of(cls, reading: Reading, parsed: Parsed, source: str, seed: Any) -> "Survey":
        left_out: Counter[str] = Counter()
        used = reading.used(parsed.table(), left_out=left_out)
        table = used.table
        # One look at an array of finite numbers tells all that a fit needs to know of its columns.
        is_plain = (
            table.matrix is not None and np.isfinite(np.ones(table.rows) @ table.matrix).all()
        )
        plain = frozenset(parsed.names if is_plain else ())
        if not is_plain:
            reading.check(table)
        columns = [table.column(name) for name in reading.columns]
        missing = Counter({c.name: 0 if c.name in plain else _gap_count(c) for c in columns})
        sources = {
            each.name: {each.kind(): source} for each in columns if missing[each.name] < table.rows
        }
        labelled = [
            each.name
            for each in columns
            if each.kind() == "category" or missing[each.name] == table.rows
        ]
        tally = Tally.of(used, labelled) if table.rows else Tally()
        sample = Sample.of(replace(reading.draw, unwatched=plain), columns, table.rows, seed)
        return cls(reading, table.rows, left_out, missing, tally, sources, sample)

    def adding(self, other: "Survey") -> "Survey":
        names = self.sources.keys() | other.sources.keys()
        sources = {name: other.sources.get(name, {}) | self.sources.get(name, {}) for name in names}
        for name, kinds in sources.items():
            if len(kinds) > 1 and kinds.keys() != {"boolean", "number"}:
                where = " but ".join(f"a {kind} in {source}" for kind, source in kinds.items())
                raise OddsmithError(
                    f"Column {quote(name)} is {where}. Correct any stray word, or mark it as "
                    "categorical (--categorical)."
                )
        counts = (
            self.rows + other.rows,
            self.left_out + other.left_out,
            self.gaps + other.gaps,
            self.tally.adding(other.tally),
        )
        return Survey(self.reading, *counts, sources, self.sample.adding(other.sample))


def _without_markers(labels: Labels) -> Labels:
    """In a target, "NA" is taken as missing: one part cannot tell whether it is a second class."""
    real = [at for at, level in enumerate(labels.levels) if not is_missing_marker(level)]
    places = np.full(len(labels.levels), -1)
    places[real] = range(len(real))
    return Labels(labels.recoded(places.tolist()), [labels.levels[at] for at in real])


def _gap_count(column: Column) -> int:
    if isinstance(column, NumberColumn) and column.is_complete:
        return 0
    if isinstance(column, CategoryColumn):  # One part cannot tell whether "NA" is a level.
        return int(column.labels().counts()[-1])
    return int(gaps(column, as_labels=False).sum())
