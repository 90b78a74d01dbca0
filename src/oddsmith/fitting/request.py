"""Reading the options against a table's header: the target, the predictors and the other roles."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from oddsmith.data import Data
from oddsmith.errors import OddsmithError
from oddsmith.fitting import combinations
from oddsmith.fitting.row_selection import given_rows
from oddsmith.io.table import Table, is_many
from oddsmith.notes import Note
from oddsmith.options import Names, Spec, require
from oddsmith.terms.formula.expansion import Formula
from oddsmith.terms.formula.expression import Expression, Variable
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.kinds.asked_bins import numbers_from
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.planning import interpret, interpret_test
from oddsmith.terms.rows import Roles, Rows, are_counts, declared_missing
from oddsmith.terms.target import is_ordered, learn_outcome, mail_outcome, ordinal
from oddsmith.util.wording import quote


@dataclass(frozen=True)
class Request:
    """What a `Spec` comes to once the columns are known."""

    roles: Roles
    outcome_of: Callable[[Rows], Outcome]
    predictors: Sequence[str]
    formula: Formula | None = None
    """If there is one, it stands in for `predictors`."""
    marks: dict[str, Any] = field(default_factory=dict)
    """What the options say of columns: the other fields of a `Plan`."""
    features: bool = False
    """Whether the table is an estimator's X, each of whose columns is taken as it is."""
    notes: Sequence[Note] = ()
    """On how the table was read."""
    every_level: bool = False
    """Whether each value of the target is a level, however many there are."""
    names_target_codes: bool = False
    """Whether `special` goes by column. A list for all columns is not meant for the outcome."""

    @property
    def columns(self) -> list[str]:
        """All that are read."""
        factors = self.plan().factors if self.formula else ()
        own = [name for each in factors for name in each.expression.columns]
        return [*(own if self.formula else self.predictors), *self.roles.columns]

    def plan(self) -> Plan:
        marks: dict[str, Any] = self.marks | {"recognises": not self.features}
        if self.formula:
            return Plan(self.formula.terms, self.formula.intercept, **marks)
        return Plan.of_columns(self.predictors, **marks)


def roles_among(named: Mapping[str, str | None], **more: Any) -> Roles:
    """From the names of columns, by role. A formula may give `more`."""
    fields: dict[str, Any] = {
        role: Expression.of(name) if role in ("target", "offset") else name
        for role, name in named.items()
        if name is not None
    }
    return Roles(**fields | {role: each for role, each in more.items() if each is not None})


def request_of(spec: Spec, table: Table) -> Request:
    """Only the table's names are looked at, so a large file is not read."""
    combinations.check_options(spec)
    named = _columns_named(spec, table)
    left_out = {*named.values(), *_names(table, spec.exclude), *table.defaults.get("exclude", ())}
    test = None if spec.subpopulation is None else interpret_test(spec.subpopulation, table)
    if test and test.kind == "column":
        left_out.update(test.columns)
    may_have_bins = spec.asks_for_bins or "bins" in (spec.formula or "")
    marks: dict[str, Any] = {
        "categorical": _names(table, spec.categorical),
        "text": _names(table, spec.text).union(table.defaults.get("text", ())),
        "brief": frozenset(table.defaults.get("brief", ())),
        "private": frozenset(table.defaults.get("private", ())),
        "special": _special(table, spec.special, takes_labels=may_have_bins),
    }
    for option in "directions", "bins", "reason_codes", "missing_points":
        for name in by_column if isinstance(by_column := getattr(spec, option), Mapping) else ():
            _name(table, option, name)
    formula = None if spec.formula is None else interpret(spec.formula, table, left_out)
    combinations.check_header(spec, named, formula)
    more = {role: getattr(formula, role, None) for role in ("target", "others", "offset", "sets")}
    missing_values = declared_missing(table, spec.missing_values)
    roles = roles_among(named, missing_values=missing_values, subpopulation=test, **more)
    is_labelled = roles.target.text in marks["categorical"] or bool(formula and formula.labelled)
    is_folders = roles.target.text in table.defaults.get("folders", ())
    return Request(
        roles,
        partial(_outcome, spec, formula, roles, is_labelled, is_folders),
        [name for name in table.names if name not in left_out],
        formula,
        marks,
        notes=table.notes,
        every_level=combinations.asks_for_ordinal(spec, formula),
        names_target_codes=isinstance(spec.special, Mapping),
    )


def _columns_named(spec: Spec, table: Table) -> dict[str, str]:
    """By option, as the table spells them. Mail has a time column unless `time` is `False`."""
    named = {
        option: _name(table, option, name)
        for option in ("target", "weights", "offset", "groups", "cluster", "strata", "fpc")
        if (name := getattr(spec, option)) is not None
    }
    time = table.defaults.get("time", [None])[0] if spec.time is None else spec.time
    if time:
        named["visit" if spec.correlation else "time"] = _name(table, "time", time)
    return named


def _outcome(
    spec: Spec,
    formula: Formula | None,
    roles: Roles,
    is_labelled: bool,
    is_folders: bool,
    rows: Rows,
) -> Outcome:
    weights, levels = rows.weight_values(), formula.levels if formula else ()
    event, reference = spec.event, spec.reference_class
    if levels and event is None and reference is None:  # As in R, the first is the reference.
        reference = levels[0]
    is_unsaid = spec.family is None and event is None and reference is None
    if combinations.asks_for_ordinal(spec, formula) or (is_unsaid and is_ordered(rows.target)):
        outcome = ordinal(rows.target, weights, levels or spec.order)
    else:
        family = spec.family or ("multinomial" if is_labelled else None)
        has_rates = bool(roles.offset) and not roles.others  # Trials are never counts.
        is_filter = is_folders and spec.family in (None, "logistic") and reference is None
        outcome = (mail_outcome(rows.target, event) if is_filter else None) or learn_outcome(
            rows.target, weights, family, event, reference, has_offset=has_rates
        )
    outcome = outcome.with_link(spec.link)
    if formula and formula.grouping:
        combinations.check_grouped_outcome(outcome, roles.sets)
        outcome = replace(outcome, grouping=formula.grouping)
    return outcome


def rows_asked(tables: Data[Table], request: Request, spec: Spec) -> tuple[Data[Rows], Request]:
    """The rows by their roles. A target of rates, whose weights are trials, becomes counts."""
    roles = request.roles
    given = given_rows(tables, roles)
    unweighted = roles.weights is None or spec.weighting == "sampling"
    if unweighted or roles.others or spec.family not in (None, "logistic"):
        return given, request

    def evidence(rows: Rows) -> tuple[Any, Any]:
        """Whether these rows may hold rates, and whether any must be one."""
        if rows.target.kind() != "number" or not rows.weights:
            return False, False
        rates, trials = rows.target.numbers(), rows.weights.numbers()
        counts = are_counts(trials) and (spec.family == "logistic" or are_counts(rates * trials))
        return counts and not ((rates < 0) | (rates > 1)).any(), ((rates > 0) & (rates < 1)).any()

    if not all(given.reduce(evidence, lambda a, b: (a[0] and b[0], a[1] or b[1]))):
        return given, request
    request = replace(request, roles=_as_trials(roles))
    return given_rows(tables, request.roles), request


def _as_trials(roles: Roles) -> Roles:
    assert roles.weights is not None
    rate, trials = roles.target, Variable(roles.weights)
    events = Expression(rate.text, (*rate.steps, trials, "*"))
    others = Expression(f"1 - {rate.text}", (1.0, *rate.steps, "-", trials, "*"))
    return replace(roles, target=events, others=others, weights=None)


def _special(table: Table, given: Any, takes_labels: bool) -> dict[str, tuple[float, ...]]:
    """The special codes by column. Other columns are searched, and bins deal with labels."""

    def numbers(codes: Any) -> tuple[float, ...]:
        listed = list(codes) if is_many(codes) else [codes]
        words = [each for each in listed if isinstance(each, str)]
        if words and not takes_labels:
            raise OddsmithError(
                f"special= takes numbers, and not {quote(words[0])}. Name a word that means a "
                "missing value in missing_values=."
            )
        return numbers_from("special", [each for each in listed if not isinstance(each, str)])

    if given is None or (isinstance(given, str) and given == "auto"):
        return {}
    if not isinstance(given, Mapping):
        return dict.fromkeys(table.names, numbers(given))
    return {_name(table, "special", at): numbers(own) for at, own in given.items()}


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
