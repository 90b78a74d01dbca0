"""What one pass learns of a table: exact counts, and a sample from across all of it.

The sample also holds a witness of everything that a schema must provide for, however rare: each
level, each class, a missing value of each column, and its extremes. So the ordinary way of learning
a schema, run on the sample, misses nothing.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.errors import OddsmithError
from oddsmith.options import Missing
from oddsmith.schema.factors import MOST_LEVELS
from oddsmith.schema.outcome import MOST_CLASSES, lacks_target
from oddsmith.schema.plan import Plan
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Roles, Rows
from oddsmith.schema.settling import gaps, incomplete_rows
from oddsmith.tables.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    Kind,
    Label,
    Labels,
    NumberColumn,
    label_key,
)
from oddsmith.tables.table import Table, table_of_columns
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
    sample_rows: int

    def parse(self, table: Table) -> Table:
        def parsed(name: str) -> Column:
            column = table.column(name)
            if name in self.labelled or column.kind() == "category":
                kind: Any = CategoryColumn, column.labels()
            elif column.kind() == "date":
                kind = DateColumn, column.days(None)[0]
            else:
                kind = (
                    NumberColumn,
                    np.ascontiguousarray(column.numbers()),
                    column.kind() == "boolean",
                )
            return kind[0](name, column.origin, *kind[1:])

        return table_of_columns(list(map(parsed, self.columns)), table.rows)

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
        lacking = lacks_target(rows.target, classes)
        lacking = lacking if rows.others is None else lacking | np.isnan(rows.others.numbers())
        reasons = {f"with no {quote(rows.target.name)}": lacking}
        if rows.weights is not None:
            reasons["with a weight of zero"] = rows.weights.numbers() == 0
        if self.missing == "drop":
            reasons["with a missing predictor"] = incomplete_rows(self.plan, rows.table)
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
        few = not is_number or len(np.unique(target.numbers()[: 2 * MOST_CLASSES])) <= MOST_CLASSES
        response = float(weights @ target.numbers()) if is_number else 0.0
        levels = {name: weighed(rows.table.column(name)) for name in labelled}
        totals = float(weights.sum()), float(weights.min()), response, used.log_orderings()
        return cls(len(weights), *totals, weighed(target) if few else None, levels)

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
    sample: list[list[Column]]
    """In blocks, which are joined only when they have grown too many."""
    lots: list[Floats]
    """A random number for each of its rows. Those with the lowest are the random sample."""

    @classmethod
    def of(cls, reading: Reading, table: Table, source: str, seed: Any) -> "Survey":
        left_out: Counter[str] = Counter()
        used = reading.used(table, left_out=left_out)
        table = used.table
        reading.check(table)
        columns = [table.column(name) for name in reading.columns]
        missing = Counter({each.name: _gap_count(each) for each in columns})
        sources = {
            each.name: {each.kind(): source} for each in columns if missing[each.name] < table.rows
        }
        labelled = [
            each.name
            for each in columns
            if each.kind() == "category" or missing[each.name] == table.rows
        ]
        tally = Tally.of(used, labelled) if table.rows else Tally()
        lots = np.random.default_rng(seed).random(table.rows)
        return cls(
            reading, table.rows, left_out, missing, tally, sources, [columns], [lots]
        )._trimmed()

    def adding(self, other: "Survey") -> "Survey":
        names = self.sources.keys() | other.sources.keys()
        sources = {name: other.sources.get(name, {}) | self.sources.get(name, {}) for name in names}
        for name, kinds in sources.items():
            if (
                len(kinds.keys() - {"boolean"} or "1") > 1
                or {"boolean", "category"} <= kinds.keys()
            ):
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
        return Survey(
            self.reading, *counts, sources, self.sample + other.sample, self.lots + other.lots
        )._trimmed()

    def drawn(self) -> tuple[Table, Mask]:
        """The sample, and which of its rows are there by chance and not only as witnesses."""
        final = self._trimmed(in_order=True)
        lots = final.lots[0]
        return table_of_columns(final.sample[0], len(lots)), np.arange(
            len(lots)
        ) < self.reading.sample_rows

    def _trimmed(self, in_order: bool = False) -> "Survey":
        wanted = self.reading.sample_rows
        if sum(map(len, self.lots)) <= 1.5 * wanted and not in_order:
            return self
        lots = np.concatenate(self.lots)
        columns = [_joined(parts) for parts in zip(*self.sample, strict=True)]
        kept = (
            lots <= np.partition(lots, wanted - 1)[wanted - 1] if len(lots) > wanted else lots >= 0
        )
        for column in columns:
            kept[_witnesses(column, lots, column.name in self.reading.roles.target.columns)] = True
        rows = np.flatnonzero(kept)
        rows = rows[np.argsort(lots[rows])] if in_order else rows
        sample = [[column.take(rows) for column in columns]]
        return replace(self, sample=sample, lots=[lots[rows]])


def _gap_count(column: Column) -> int:
    if isinstance(column, NumberColumn) and column.is_complete:
        return 0
    return int(gaps(column, as_labels=False).sum())


def _witnesses(column: Any, lots: Floats, is_target: bool) -> Indices:
    """For each thing to be witnessed, the row with the lowest lot, so the choice has no order."""
    if isinstance(column, CategoryColumn):
        codes = column.values.codes
        if len(column.values.levels) > MOST_LEVELS:
            raise OddsmithError(
                f"{quote(column.name)} has over {MOST_LEVELS:,} levels, the limit. Exclude it."
            )
    elif not len(lots):
        return np.empty(0, np.intp)
    else:
        values = column.values
        if is_target and len(np.unique(values[: 10 * MOST_CLASSES])) <= MOST_CLASSES:
            codes = np.minimum(np.unique(values, return_inverse=True)[1], MOST_CLASSES + 1)
        else:
            kinds = (
                np.isnan(values),
                values == np.fmin.reduce(values),
                values == np.fmax.reduce(values),
            )
            return np.array(
                [rows[lots[rows].argmin()] for rows in map(np.flatnonzero, kinds) if len(rows)],
                np.intp,
            )
    lowest = np.ones(codes.max(initial=0) + 2)
    np.minimum.at(lowest, codes, lots)
    return np.flatnonzero(lots == lowest[codes])


def _joined(parts: Sequence[Any]) -> Column:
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
    if any(
        list(each.levels) != levels for each in labels
    ):  # Otherwise their order may be declared.
        spellings: Counter[Label] = Counter()
        for each in labels:
            spellings.update(dict(zip(each.levels, each.counts().tolist(), strict=False)))
        commonest = {
            label_key(level): level
            for level, _ in sorted(spellings.items(), key=lambda pair: (pair[1], str(pair[0])))
        }
        levels = sorted(
            commonest.values(),
            key=lambda level: (1, level.casefold()) if isinstance(level, str) else (0, level),
        )
    places = {label_key(level): at for at, level in enumerate(levels)} | {
        level: at for at, level in enumerate(levels)
    }
    codes = [
        each.recoded([places.get(level, places[label_key(level)]) for level in each.levels])
        for each in labels
    ]
    return CategoryColumn(name, None, Labels(np.concatenate(codes), levels))
