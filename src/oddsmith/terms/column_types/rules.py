"""The rules that give each bare column of a plan its form, and find the rows that have gaps."""

from dataclasses import replace
from functools import partial

import numpy as np

from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.table import UNNAMED, Table
from oddsmith.linalg.arrays import Mask
from oddsmith.linalg.matrix import LARGE
from oddsmith.notes.base import Note
from oddsmith.notes.columns import ColumnLeftOut, WhyLeftOut
from oddsmith.terms.column_types.identifiers import identifier_reason, is_free_text, is_identifier
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.columns.notation import Notation, learn_notation
from oddsmith.terms.formula.expression import HasLabel, Variable
from oddsmith.terms.formula.plan import Factor, Plan
from oddsmith.terms.kinds.ranges import outside
from oddsmith.util.threads import in_order

# An unnamed column is stray if more than this share of its cells are empty.
_STRAY = 0.9


def typed_plan(plan: Plan, table: Table, notes: list[Note], threads: int = 1) -> Plan:
    """The plan with each bare column's form decided, and with the notation of each number.

    Identifiers and empty columns are left out, as is every term that holds one.
    """
    factors = plan.factors
    threads = threads if table.rows * len(factors) >= LARGE else 1
    typed: dict[Factor, Factor] = {}
    decisions = in_order(partial(_typed_factor, plan, table), factors, threads)
    for factor, decision in zip(factors, decisions, strict=True):
        if isinstance(decision, Factor):
            typed[factor] = decision
        else:
            notes.append(ColumnLeftOut(factor.label, decision))
    plan = replace(plan, terms=_typed_terms(plan, typed))

    names = [name for name in plan.numbers if name not in plan.notations]
    notations = in_order(learn_notation, list(map(table.column, names)), threads)
    return replace(plan, notations={**plan.notations, **dict(zip(names, notations, strict=True))})


def _typed_factor(plan: Plan, table: Table, factor: Factor) -> Factor | WhyLeftOut:
    """The first rule that applies decides."""
    name = factor.column if factor.form == "smooth" else None
    if name and (name in plan.categorical or table.column(name).kind() == "category"):
        return Factor.of(name, form="category", shrunk=True)
    if factor.form != "plain" or factor.column is None:  # The formula has given it a form.
        return factor
    column = table.column(factor.column)
    is_category, is_text = column.name in plan.categorical, column.name in plan.text
    # Long texts are caught first, as the later rules would sort them all as labels.
    if not is_category and (is_text or plan.recognises) and column.is_prose:
        return replace(factor, form="text")
    if _is_empty(column, as_labels=is_category or is_text):
        return "empty"
    if is_category:
        return replace(factor, form="category")
    if is_text or (plan.recognises and is_free_text(column)):
        return replace(factor, form="text")
    guarded = factor.implied and plan.recognises
    if guarded and is_identifier(column):
        return identifier_reason(column)
    if guarded and _is_stray(column):
        return "stray"
    if column.kind() == "category":
        return replace(factor, form="category", guarded=guarded)
    return factor


def _typed_terms(plan: Plan, typed: dict[Factor, Factor]) -> tuple[tuple[Factor, ...], ...]:
    """The terms whose factors were all kept, without any repeats that typing has made."""
    # With `y ~ . + C(site)`, the column enters once, as the formula marks it.
    plain = {own: new for own, new in typed.items() if not new.is_smooth}
    marked = {own.label: new for own, new in plain.items() if own.reads_labels or own.binning}
    kept = typed | {
        own: marked.get(own.label, new)
        for own, new in plain.items()
        if own.implied or new.form == "category"
    }
    whole = (term for term in plan.terms if all(factor in kept for factor in term))
    terms = [tuple(dict.fromkeys(kept[factor] for factor in term)) for term in whole]
    # So it does with `y ~ . + s(age)`, as a smooth term holds the column's own.
    smooth = {each.column for each, *others in terms if each.is_smooth and not others} - {None}
    held = {(each,) for each in kept.values() if each.is_bare and each.column in smooth}
    return tuple(term for term in dict.fromkeys(terms) if term not in held)


def incomplete_rows(plan: Plan, table: Table, codes: bool = False) -> Mask:
    """The rows with a gap in a predictor. With `codes`, a code for "not known" counts as one."""
    incomplete = np.zeros(table.rows, dtype=bool)
    for factor in plan.factors:
        for step in factor.expression.steps:
            if isinstance(step, Variable | HasLabel):
                as_labels = isinstance(step, HasLabel) or factor.reads_labels
                column, notation = table.column(step.column), plan.notations.get(step.column)
                incomplete |= _gaps(column, as_labels, notation)
        if factor.form == "cut" and factor.points and factor.column:
            # As in R, a value that is in no range counts as a gap.
            values = plan.notation(factor.column).values(table.column(factor.column), None)
            incomplete |= outside(values, factor.points, factor.closed)
    for name in plan.numbers if codes else ():
        notation = plan.notation(name)
        if unknowns := notation.unknowns(plan.special.get(name, ())):
            incomplete |= np.isin(notation.values(table.column(name)), unknowns)
    return incomplete


def _is_stray(column: Column) -> bool:
    """Whether it has no name and few values, as when somebody typed a note beside the table."""
    if not column.name.startswith(UNNAMED):
        return False
    counts = column.labels().counts()
    return bool(counts[-1] > _STRAY * counts.sum())


def _is_empty(column: Column, as_labels: bool) -> bool:
    if isinstance(column, NumberColumn) and not as_labels and column.is_complete:
        return False
    return bool(_gaps(column, as_labels).all())


def _gaps(column: Column, as_labels: bool, notation: Notation | None = None) -> Mask:
    """The rows with no value. `notation` is training's, as these rows may be too few to show it."""
    if as_labels or (column.kind() == "category" and (notation is None or notation.is_plain)):
        return without_markers(column.labels()).codes < 0
    if column.kind() == "date":
        return np.isnan(column.days(None)[0])
    return np.isnan((notation or learn_notation(column)).values(column))
