"""`Rows`: a table with its target, weights, offset and groups. `Roles` says where those are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import UNSET, UnsetType

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import plain_number
from oddsmith.io.table import Table, is_many, name_key, table_of_columns
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import Label, require
from oddsmith.terms.columns.codebook import Codebook, codes_and_labels
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.outcome import lacks_target
from oddsmith.terms.reader import Reader
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote


@dataclass(frozen=True)
class Rows:
    table: Table
    target: Column
    weights: Column | None = None
    offset: Column | None = None
    groups: Column | None = None
    cluster: Column | None = None
    others: Column | None = None
    """For events out of trials, the count of trials that were not events. The target counts events.
    """
    copies: Column | None = None
    """Once such a row has been split by outcome, the weight that the user gave it."""

    sets: Column | None = None
    """The matched sets, or the groups that have a random intercept."""
    strata: Column | None = None
    """The strata of a survey, whose design also has the next two."""
    fpc: Column | None = None
    subpopulation: Column | None = None
    time: Column | None = None
    visit: Column | None = None
    """What orders the rows of a cluster that has a working correlation."""

    def take(self, rows: Indices) -> "Rows":
        return Rows(**{name: each and each.take(rows) for name, each in vars(self).items()})

    def positions(self) -> Indices:
        """Where each row stands among all those that the user gave, whichever part it is in."""
        known = self.target.origin if self.table.positions is None else self.table.positions
        return np.arange(self.table.rows) if known is None else known

    def lacks_outcome(self, classes: tuple[Label, ...] = ()) -> Mask:
        lacking = lacks_target(self.target, classes)
        return lacking if self.others is None else lacking | np.isnan(self.others.numbers())

    def reweighted(self, factors: Any) -> "Rows":
        """With each weight multiplied."""
        weights = self.weight_values()
        weights = factors * (np.ones(self.table.rows) if weights is None else weights)
        return replace(self, weights=NumberColumn("weights", self.target.origin, weights))

    def one_outcome_each(self) -> "Rows":
        """A row of events out of trials becomes a weighted row of events and one of others."""
        if self.others is None:
            return self
        counts = np.column_stack(self._counts())
        given = np.ones(len(counts)) if self.weights is None else read_weights(self.weights)
        counts *= given[:, None]
        places, is_event = np.nonzero(counts)
        if not len(places):
            raise OddsmithError("No row has any trials. Check the two columns of the target.")
        rows, origin = self.take(places), self.target.take(places).origin
        target = NumberColumn(self.target.name, origin, is_event)
        weights = NumberColumn("trials", origin, counts[places, is_event])
        copies = NumberColumn("copies", origin, given[places])
        return replace(rows, target=target, weights=weights, others=None, copies=copies)

    @property
    def count(self) -> int:
        """The number of the user's rows, each of which may have been split in two."""
        return 1 + int(np.count_nonzero(np.diff(self.positions())))

    def sampled_cases(self) -> Floats:
        """For each row of `one_outcome_each()`, its trials without any sampling weight."""
        trials = replace(self, weights=None).one_outcome_each().weight_values()
        return np.ones(self.table.rows) if trials is None else trials

    def log_orderings(self) -> float:
        """The sum of the log binomial coefficients, which the likelihood of single trials lacks."""
        if self.others is None:
            return 0.0
        from scipy.special import gammaln

        others, events = self._counts()
        ways = gammaln(others + events + 1) - gammaln(others + 1) - gammaln(events + 1)
        return float(ways.sum() if self.weights is None else ways @ read_weights(self.weights))

    def weight_values(self) -> Floats | None:
        return None if self.weights is None else read_weights(self.weights)

    def offset_values(self) -> Floats | None:
        return None if self.offset is None else read_offset(self.offset)

    def time_values(self) -> Floats | None:
        """A row with no time is taken to be the earliest, so it is never held out."""
        if self.time is None:
            return None
        values = read_times(self.time)
        return np.where(np.isnan(values), -np.finfo(float).max, values)

    def _counts(self) -> list[Floats]:
        """The trials that were not events, and the events."""
        assert self.others is not None
        for column in self.target, self.others:
            negative = column.numbers() < 0
            if negative.any():
                remedy = "Events must be from 0 to the number of trials. Correct it."
                raise column.error(int(negative.argmax()), "a negative count", remedy)
        return [_rounded(self.others.numbers()), _rounded(self.target.numbers())]


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Which columns are the fields of `Rows`. A model keeps this, to read other tables."""

    target: Expression
    others: Expression | None = None
    weights: str | None = None
    offset: Expression | None = None
    groups: str | None = None
    cluster: str | None = None
    sets: str | None = None
    strata: str | None = None
    fpc: str | None = None
    subpopulation: Expression | None = None
    time: str | None = None
    visit: str | None = None
    missing_values: tuple[Label, ...] | dict[str, tuple[Label, ...]] = ()
    """What the user declared to be missing, in every column or by column."""
    codebooks: dict[str, Codebook] | UnsetType = UNSET
    """By column, the value labels of the training file. A model without any saves no such field."""

    @property
    def columns(self) -> list[str]:
        expressions = filter(None, [self.target, self.others, self.offset, self.subpopulation])
        return [*(name for each in expressions for name in each.columns), *self.named.values()]

    @property
    def named(self) -> dict[str, str]:
        """By role, the columns that are read as they are."""
        roles = "weights", "groups", "cluster", "sets", "strata", "fpc", "time", "visit"
        return {role: name for role in roles if (name := getattr(self, role)) is not None}

    def missing_in(self, column: str) -> tuple[Label, ...]:
        """The values that were declared missing in this column."""
        declared = self.missing_values
        if isinstance(declared, dict):
            return self._missing_by_key.get(name_key(column), ())
        return declared

    @cached_property
    def _missing_by_key(self) -> dict[str, tuple[Label, ...]]:
        assert isinstance(self.missing_values, dict)
        return {name_key(name): values for name, values in self.missing_values.items()}

    @cached_property
    def _codebooks_by_key(self) -> dict[str, Codebook]:
        return {name_key(name): each for name, each in (self.codebooks or {}).items()}

    def _decoded(self, column: Column) -> Column:
        codebook = self._codebooks_by_key.get(name_key(column.name))
        return codebook.read(column) if codebook else column

    def cleaned(self, table: Table) -> Table:
        """The table under the model's value labels, with gaps for the values declared missing."""
        if self.codebooks:
            table = table.changed(self._decoded)
        if table.missing_values is not None:
            own = replace(self, missing_values=declared_missing(table, None), codebooks=UNSET)
            table = own.cleaned(replace(table, missing_values=None))
        return table.without(self.missing_in) if self.missing_values else table

    def with_case(self, table: Table) -> Table:
        """With letter case kept in the columns of groups, where K7a and K7A are different
        identifiers.
        """
        for name in self.groups, self.cluster, self.sets, self.strata:
            if name and table.has(name):
                table = table.with_column(table.column(name).with_case())
        return table

    def rows(self, table: Table, optional: bool = False) -> Rows:
        """If they are `optional`, a table may lack all but the target and the offset."""
        table = self.cleaned(table)
        reader = Reader(table, keeps_gaps=True)
        target = self.target.column(reader)
        exact = self.with_case(table)
        named = {
            role: exact.column(name)
            for role, name in self.named.items()
            if not optional or table.has(name)
        }
        test = self.subpopulation
        if test and (not optional or all(map(table.has, test.columns))):
            named["subpopulation"] = test.column(reader)
        others = self.others.column(reader) if self.others else None
        return Rows(table, target, offset=self.offset_column(table), others=others, **named)

    def rows_to_score(self, table: Table) -> Rows:
        """Rows with a target of zeros, for what needs no outcomes.

        Each row's weight includes its number of trials, if the table gives that.
        """
        table = self.cleaned(table)
        reader, exact = Reader(table, keeps_gaps=True), self.with_case(table)
        weights = None
        if self.weights and table.has(self.weights):
            weights = read_weights(table.column(self.weights))
        trials = self._trials(table)
        if trials is not None:
            weights = trials if weights is None else weights * trials

        named: dict[str, Any] = {
            role: exact.column(name)
            for role, name in self.named.items()
            if role in ("cluster", "strata") and table.has(name)
        }
        for role, expression in ("subpopulation", self.subpopulation), ("offset", self.offset):
            if expression and all(map(table.has, expression.columns)):
                named[role] = expression.column(reader)
        if weights is not None:
            named["weights"] = NumberColumn("weights", None, weights)
        return Rows(table, NumberColumn(self.target.text, None, np.zeros(table.rows)), **named)

    def _trials(self, table: Table) -> Floats | None:
        """Each row's events plus its other trials, if the table has the columns to say.

        With `events / trials` the events cancel out, so the table may lack them. That shows in the
        total being the same whatever is assumed for the absent columns.
        """
        if self.others is None:
            return None
        names = list(dict.fromkeys([*self.target.columns, *self.others.columns]))
        counts = [name for name in names if table.has(name)]
        if not counts:
            return None

        def total(events: float) -> Floats:
            known = [table.column(name) for name in counts]
            assumed = [
                NumberColumn(name, None, np.full(table.rows, events))
                for name in names
                if name not in counts
            ]
            reader = Reader(table_of_columns([*known, *assumed], table.rows), keeps_gaps=True)
            return self.target.values(reader) + self.others.values(reader)  # type: ignore[union-attr]

        trials = total(0.0)
        return np.nan_to_num(trials) if np.allclose(trials, total(1.0), equal_nan=True) else None

    def offset_column(self, table: Table) -> Column | None:
        if self.offset is None:
            return None
        for name in self.offset.columns:
            if not table.has(name):
                raise OddsmithError(
                    f"The model has the offset {quote(self.offset.text)}, so it needs the column "
                    f"{quote(name)}. Supply it."
                )
        return self.offset.column(Reader(self.cleaned(table), keeps_gaps=True))


def declared_missing(table: Table, given: Any) -> Any:
    """`Roles.missing_values`: those that are `given`, and those that the table was read with."""

    def labels(values: Any) -> tuple[Label, ...]:
        listed = () if values is None else values if is_many(values) else [values]
        plain = [each.item() if isinstance(each, np.generic) else each for each in listed]
        sound = all(isinstance(each, str | int | float) for each in plain)
        require(sound, "missing_values", values, "numbers or words, in a list or a dict by column")
        return tuple(
            plain_number(each) if isinstance(each, float) else each
            for each in plain
            if not isinstance(each, float) or np.isfinite(each)
        )

    both = given, table.missing_values
    everywhere = sum((labels(each) for each in both if not isinstance(each, Mapping)), ())
    by_column = dict.fromkeys(table.names if everywhere else (), everywhere)
    mappings = [each for each in both if isinstance(each, Mapping)]
    for name, values in (item for each in mappings for item in each.items()):
        column = table.spellings(str(name))[0]
        by_column[column] = by_column.get(column, ()) + labels(values)
    # A record or an export has no file to say which label goes with a code, so both are listed.
    is_uniform = not mappings
    for name, value_labels in table.value_labels.items():
        if twins := codes_and_labels(value_labels, by_column.get(name, ())):
            by_column[name], is_uniform = tuple(dict.fromkeys(by_column[name] + twins)), False
    return everywhere if is_uniform else by_column


def are_counts(values: Floats) -> bool:
    """Whether they are whole numbers, with R's allowance for counts made from a rounded rate."""
    return not (np.abs(values - np.rint(values)) > 1e-3).any()


def _rounded(values: Floats) -> Floats:
    return np.rint(values) if values.max(initial=0) > 0.5 and are_counts(values) else values


def read_times(column: Column) -> Floats:
    if column.kind() == "category":
        raise OddsmithError(
            f"time= needs dates or numbers, and {quote(column.name)} has labels. Name another "
            "column."
        )
    return column.days(None)[0] if column.kind() == "date" else column.numbers()


def read_offset(column: Column) -> Floats:
    return _complete(column, "Every row needs an offset. Supply it, or leave that row out.")


def read_weights(column: Column) -> Floats:
    weights = _complete(column, "Every row needs a weight: supply it, or use 0 to skip the row.")
    if (negative := weights < 0).any():
        remedy = "A weight says how many rows this one stands for, so use 0 or more."
        raise column.error(int(negative.argmax()), "a negative weight", remedy)
    return weights


def read_groups(column: Column) -> Indices:
    codes = column.labels().codes
    if (gaps := codes < 0).any():
        raise column.error(int(gaps.argmax()), "a missing value", "Every row needs its group.")
    return codes


def _complete(column: Column, remedy: str) -> Floats:
    values = column.numbers()
    if (gaps := np.isnan(values)).any():
        raise column.error(gaps, "a missing value", remedy)
    return values
