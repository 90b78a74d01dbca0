"""What a user asks of a table by name, and what that comes to once its columns are known."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from oddsmith.errors import OddsmithError
from oddsmith.options import FamilyName, Weighting, require, require_choice
from oddsmith.schema.binning import numbers_from
from oddsmith.schema.expression import Expression, Variable
from oddsmith.schema.formula import Formula, interpret
from oddsmith.schema.outcome import Outcome, learn_outcome
from oddsmith.schema.plan import Plan
from oddsmith.schema.rows import Roles, Rows, are_counts, declared_missing
from oddsmith.tables.columns import Label
from oddsmith.tables.table import Table

Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Specification:
    roles: Roles
    outcome_of: Callable[[Rows], Outcome]
    predictors: Sequence[str]
    formula: Formula | None = None
    """If there is one, it stands in for `predictors`."""
    marks: dict[str, Any] = field(default_factory=dict)
    """The rest of a `Plan`."""

    def plan(self) -> Plan:
        if self.formula:
            return Plan(self.formula.terms, self.formula.intercept, **self.marks)
        return Plan.of_columns(self.predictors, **self.marks)


@dataclass(frozen=True)
class Request:
    """See `oddsmith.fit` for what each means."""

    target: str | None
    formula: str | None
    family: FamilyName | None
    event: Label | None
    reference_class: Label | None
    exclude: Names
    categorical: Names
    text: Names
    weights: str | None
    offset: str | None
    groups: str | None
    cluster: str | None
    special: Any
    missing_values: Any
    weighting: Weighting

    def __post_init__(self) -> None:
        if self.family is not None:
            require_choice("family", self.family, FamilyName)
        if (self.target is None) == (self.formula is None):
            raise OddsmithError(
                "Give either the target column or a formula, such as 'y ~ age + sex'."
            )

    def on(self, table: Table) -> Specification:
        named = {
            option: _name(table, option, name)
            for option in ("target", "weights", "offset", "groups", "cluster")
            if (name := getattr(self, option)) is not None
        }
        own = [name for option, name in named.items() if option not in ("groups", "cluster")]
        if len(set(own)) < len(own):
            raise OddsmithError("The target, the weights and the offset need a column each.")
        left_out = {*named.values(), *_names(table, self.exclude)}
        marks: dict[str, Any] = {
            "categorical": _names(table, self.categorical),
            "text": _names(table, self.text),
            "special": _special(table, self.special),
        }
        found = None if self.formula is None else interpret(self.formula, table, left_out)
        offset = found.offset if found else None
        if offset and "offset" in named:
            raise OddsmithError("The formula has an offset already. Give it in one place.")
        roles = Roles(
            target=found.target if found else Expression.of(named["target"]),
            others=found.others if found else None,
            weights=named.get("weights"),
            offset=Expression.of(named["offset"]) if "offset" in named else offset,
            groups=named.get("groups"),
            cluster=named.get("cluster"),
            missing_values=declared_missing(table, self.missing_values),
        )
        if self._is_a_rate(roles, table):
            roles = _as_trials(roles)
        labelled = roles.target.text in marks["categorical"] or (found and found.labelled)
        outcome_of = partial(self._outcome, self.family or ("multinomial" if labelled else None))
        predictors = [name for name in table.names if name not in left_out]
        return Specification(roles, outcome_of, predictors, found, marks)

    def _is_a_rate(self, roles: Roles, table: Table) -> bool:
        """Whether the target is a share of events, among as many trials as its weight."""
        unweighted = roles.weights is None or self.weighting == "sampling"
        if unweighted or roles.others or self.family not in (None, "logistic"):
            return False
        rows = roles.rows(table)
        if rows.target.kind() != "number" or not rows.weights:
            return False
        rates, trials = rows.target.numbers(), rows.weights.numbers()
        if ((rates < 0) | (rates > 1)).any() or not ((rates > 0) & (rates < 1)).any():
            return False
        return are_counts(trials) and (self.family == "logistic" or are_counts(rates * trials))

    def _outcome(self, family: FamilyName | None, rows: Rows) -> Outcome:
        weights = rows.weight_values()
        return learn_outcome(rows.target, weights, family, self.event, self.reference_class)


def _as_trials(roles: Roles) -> Roles:
    assert roles.weights is not None
    rate, trials = roles.target, Variable(roles.weights)
    events = Expression(rate.text, (*rate.steps, trials, "*"))
    others = Expression(f"1 - {rate.text}", (1.0, *rate.steps, "-", trials, "*"))
    return replace(roles, target=events, others=others, weights=None)


def _special(table: Table, given: Any) -> dict[str, tuple[float, ...]]:
    """The columns that this leaves out are searched for codes."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return {}
    if not isinstance(given, Mapping):
        return dict.fromkeys(table.names, numbers_from("special", given))
    return {_name(table, "special", at): numbers_from("special", own) for at, own in given.items()}


def names_asked(target: object, formula: object) -> list[str]:
    """What may be the names of columns. A formula is not interpreted until the header is known."""
    words = re.findall(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*\()", str(formula or ""))
    return ["".join(word) for word in words] if target is None else [str(target)]


def _name(table: Table, option: str, name: object) -> str:
    require(isinstance(name, str | int), option, name, "the name of a column")
    return table.column(str(name)).name


def _names(table: Table, names: Names) -> frozenset[str]:
    """As the table spells them."""
    wanted = [] if names is None else [names] if isinstance(names, str | int) else names
    return frozenset(spelling for name in wanted for spelling in table.spellings(name))
