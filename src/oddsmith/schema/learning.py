"""Learning a schema from a plan and the training rows."""

from collections import Counter
from dataclasses import replace
from math import prod
from typing import Literal, TypeAlias

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.matrix import LARGE
from oddsmith.engine.workers import in_order
from oddsmith.errors import OddsmithError
from oddsmith.schema.curves import Computed, Polynomial, Spline, harrell_knots, orthogonal_constants
from oddsmith.schema.expression import Expression, Is, Variable
from oddsmith.schema.plan import Plan, Wanted
from oddsmith.schema.quantiles import median
from oddsmith.schema.reader import Reader
from oddsmith.schema.recognising import is_free_text, is_identifier
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import (
    MOST_COEFFICIENTS,
    Category,
    Factor,
    Gap,
    Interaction,
    Numeric,
    Term,
)
from oddsmith.schema.words import Text, learn_text
from oddsmith.tables.columns import Column, match_labels
from oddsmith.tables.table import Table
from oddsmith.wording import count, listing, quote, suggestion

MOST_LEVELS = 1_000_000

Form: TypeAlias = Literal["plain", "category", "text"]


def settled(plan: Plan, table: Table, notes: list[str], threads: int = 1) -> Plan:
    """With each bare column's form decided, and without identifiers and empty columns."""

    def settle(wanted: Wanted) -> Wanted | str:
        if wanted.form != "plain" or wanted.column is None:
            return wanted
        column = table.column(wanted.column)
        if gaps(column, column.name in plan.categorical | plan.text).all():
            return "it has no values"
        if column.name in plan.categorical:
            return replace(wanted, form="category")
        if column.name in plan.text or (plan.recognises and is_free_text(column)):
            return replace(wanted, form="text")
        if wanted.implied and plan.recognises and is_identifier(column):
            return "it differs from row to row, as a record identifier does"
        return replace(wanted, form="category") if column.kind() == "category" else wanted

    factors = plan.factors
    threads = threads if table.rows * len(factors) >= LARGE else 1
    found = dict(zip(factors, in_order(settle, factors, threads), strict=True))
    notes += [
        f"Left out {quote(each.label)}: {why}."
        for each, why in found.items()
        if isinstance(why, str)
    ]
    # With `y ~ . + C(site)`, the column enters once, as the formula marks it.
    marked = {each.label: each for each in factors if each.form in ("category", "text")}
    kept = {
        each: marked.get(each.label, now) if each.implied or now.form != "plain" else now
        for each, now in found.items()
        if isinstance(now, Wanted)
    }
    terms = (
        tuple(dict.fromkeys(kept[each] for each in term))
        for term in plan.terms
        if kept.keys() >= {*term}
    )
    return replace(plan, terms=tuple(dict.fromkeys(terms)))


def incomplete_rows(plan: Plan, table: Table) -> Mask:
    incomplete = np.zeros(table.rows, dtype=bool)
    for wanted in plan.factors:
        for step in wanted.expression.steps:
            if isinstance(step, Variable | Is):
                as_labels = isinstance(step, Is) or wanted.form in ("category", "text")
                incomplete |= gaps(table.column(step.column), as_labels)
    return incomplete


def gaps(column: Column, as_labels: bool) -> Mask:
    if as_labels or column.kind() == "category":
        return column.labels().codes < 0
    return np.isnan(column.days(None)[0] if column.kind() == "date" else column.numbers())


def learn_schema(
    plan: Plan, table: Table, weights: Floats | None, notes: list[str], threads: int = 1
) -> Schema:
    """From a settled plan. What is filled goes into `notes`."""
    factors = plan.factors
    threads = threads if table.rows * len(factors) >= LARGE else 1
    numeric = dict.fromkeys(
        step.column
        for wanted in factors
        for step in wanted.expression.steps
        if isinstance(step, Variable) and wanted.form not in ("category", "text")
    )
    found = in_order(lambda name: _variable(table.column(name), weights), list(numeric), threads)
    variables = {variable.column: variable for variable in found}
    for variable in variables.values():
        notes += _on_variable(variable, table)

    def learn(wanted: Wanted) -> tuple[Factor | Text, list[str]]:
        own: list[str] = []
        return _factor(wanted, table, weights, variables, own), own

    results = list(in_order(learn, factors, threads))
    notes += [note for _, own in results for note in own]
    learnt = {wanted: factor for wanted, (factor, _) in zip(factors, results, strict=True)}
    return checked(Schema(_with_gaps(_coded(plan, learnt), variables), plan.intercept))


def checked(schema: Schema) -> Schema:
    if not schema.names:
        raise OddsmithError("The model has neither terms nor an intercept. Add one to the formula.")
    if len(set(schema.names)) < len(schema.names):
        name = Counter(schema.names).most_common(1)[0][0]
        raise OddsmithError(
            f"Two coefficients would be named {quote(name)}. Rename that column, or use it once."
        )
    return schema


def _coded(plan: Plan, learnt: dict[Wanted, Factor | Text]) -> list[Factor | Text | Interaction]:
    """R's rule: a category has a reference only if an earlier term holds the rest of its own."""
    terms: list[Factor | Text | Interaction] = []
    earlier: dict[Wanted, list[frozenset[Wanted]]] = {}
    has_constant, size = plan.intercept, 0
    for wanted in plan.terms:
        factors = []
        for each in wanted:
            factor, rest = learnt[each], frozenset(wanted) - {each}
            if isinstance(factor, Category):
                among = earlier.get(next(iter(rest)), []) if rest else [rest]
                if not (has_constant and any(rest <= term for term in among)):
                    factor = changed(factor, reference=False)
                has_constant = True
            factors.append(factor)
        for each in wanted:
            earlier.setdefault(each, []).append(frozenset(wanted))
        size += prod(len(getattr(factor, "levels", None) or factor.names) for factor in factors)
        label = ":".join(each.label for each in wanted)
        if size > MOST_COEFFICIENTS:
            raise OddsmithError(
                f"With {quote(label)} the model has more than {MOST_COEFFICIENTS:,} coefficients, "
                "which is the limit. Cross fewer columns, or group rare levels."
            )
        crossable = tuple(factor for factor in factors if not isinstance(factor, Text))
        if factors[1:] and len(crossable) < len(factors):
            raise OddsmithError(f"{quote(label)} crosses free text. Use it as a term of its own.")
        terms.append(Interaction(crossable) if factors[1:] else factors[0])
    return terms


def _with_gaps(
    terms: list[Factor | Text | Interaction], variables: dict[str, Variable]
) -> list[Term]:
    """Each column with missing values gets one indicator, just after its own first term."""
    plain = {
        term.label: variables[term.label]
        for term in terms
        if isinstance(term, Computed) and term.expression.kind == "column"
    }
    unmarked = {
        name: each for name, each in variables.items() if each.expected and name not in plain
    }
    result: list[Term] = []
    for term in terms:
        if isinstance(term, Computed) and (own := plain.get(term.label)):
            result.append(Numeric(own.column, own.fill or 0.0, own.expected, own.dates))
        elif isinstance(term, Category | Text):
            result.append(term)
        else:
            marked = [unmarked.pop(name) for name in term.columns if name in unmarked]
            result += [term, *(Gap(each.column, each.dates) for each in marked)]
    return result


def _variable(column: Column, weights: Floats | None) -> Variable:
    if column.kind() == "date":
        values, order = column.days(None)
    else:
        values, order = column.numbers(), None
    if (order is None and column.is_complete) or (present := ~np.isnan(values)).all():
        return Variable(column.name, median(values, weights), False, order)
    if not present.any():
        raise OddsmithError(f"Column {quote(column.name)} has no values. Leave it out.")
    fill = median(values[present], None if weights is None else weights[present])
    return Variable(column.name, fill, True, order)


def _on_variable(variable: Variable, table: Table) -> list[str]:
    name, notes = variable.column, []
    if variable.dates:
        notes.append(f"{quote(name)} holds dates, which count as days since 1970-01-01.")
    if variable.expected:
        rows = count(gaps(table.column(name), as_labels=False).sum(), "row")
        notes.append(
            f"{quote(name)} is missing in {rows}: filled with its median, {variable.fill:g}, and "
            f"marked by {name}[missing]."
        )
    return notes


def _factor(
    wanted: Wanted,
    table: Table,
    weights: Floats | None,
    variables: dict[str, Variable],
    notes: list[str],
) -> Factor | Text:
    label = wanted.label
    if wanted.form == "category":
        return _category(table.column(label), weights, wanted.reference, notes)
    if wanted.form == "text":
        text = learn_text(table.column(label))
        notes.append(
            f"{quote(label)} is free text, taken as {count(len(text.words), 'word')} and "
            f"{count(len(text.runs), 'run')} of characters."
        )
        return text
    steps = (variables[s.column] if isinstance(s, Variable) else s for s in wanted.expression.steps)
    expression = Expression(wanted.expression.text, tuple(steps))
    for step in expression.steps:
        if isinstance(step, Is):
            _require_level(table.column(step.column), step.label)
    if wanted.form == "plain":
        return Computed(label, expression)
    if wanted.form == "raw":
        return Polynomial(label, expression, (0.0,) * wanted.size)
    values = expression.values(Reader(table, keeps_gaps=True))
    if not (present := ~np.isnan(values)).all():
        values, weights = values[present], None if weights is None else weights[present]
    if wanted.form == "poly":
        return Polynomial(
            label, expression, *orthogonal_constants(values, weights, wanted.size, label)
        )
    knots = wanted.points or harrell_knots(values, weights, wanted.size, label)
    notes.append(f"{label} has knots at {', '.join(f'{knot:g}' for knot in knots)}.")
    return Spline(label, expression, knots)


def _require_level(column: Column, level: str) -> int:
    levels = column.labels().levels
    (place,) = match_labels([level], levels)
    if place is None:
        hint = suggestion(level, list(map(str, levels)), "levels")
        raise OddsmithError(f"Column {quote(column.name)} has no level {quote(level)}. {hint}")
    return place


def _category(
    column: Column, weights: Floats | None, reference: str | None, notes: list[str]
) -> Category:
    labels, name = column.labels(), quote(column.name)
    counts = labels.counts(weights)
    present = np.flatnonzero(counts).tolist()
    if len(present) > MOST_LEVELS:
        raise OddsmithError(
            f"{name} has {len(present):,} levels, and the limit is {MOST_LEVELS:,}. Exclude it, or "
            "group its rare levels."
        )
    if reference is not None:
        first = _require_level(column, reference)
        present.sort(key=lambda place: place != first)
    levels = tuple(str(labels.levels[at]) if at < len(labels.levels) else None for at in present)
    term = Category(column.name, levels, tuple((counts[present] / counts.sum()).tolist()), True)
    if counts[-1]:
        notes.append(
            f"{name} is missing in {count(int(labels.counts()[-1]), 'row')}: they form the level "
            f"{column.name}[{term.level_names[-1]}]."
        )
    if len(levels) == 1:
        notes.append(f"{name} has only one level, so it has no effect.")
    if labels.respelt:
        notes.append(
            f"In {name}, read {listing(labels.respelt)} as the same label in other letter case. To "
            "keep such labels apart, use keep_case=True (--keep-case)."
        )
    return term
