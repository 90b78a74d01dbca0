"""Making a model from a published equation, with no rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite, isnan
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data import InMemory
from oddsmith.errors import OddsmithError
from oddsmith.fitting.request import names_asked
from oddsmith.glm.families import FAMILIES
from oddsmith.io.columns import Label, NumberColumn
from oddsmith.io.table import labels_for, table_of_columns
from oddsmith.notes.fit import UnnamedReference
from oddsmith.options import Spec, require
from oddsmith.result.record import Settings, Statistics
from oddsmith.result.result import Result
from oddsmith.solve.estimate import Convergence
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import Factor, Plan
from oddsmith.terms.kinds import KINDS
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.curve import Computed
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.learn.schema import checked_schema, coded_terms
from oddsmith.terms.learners import LearningContext, Observations, learn_together
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.planning import interpret
from oddsmith.terms.rows import Roles, Rows
from oddsmith.terms.schema import INTERCEPT, Schema
from oddsmith.terms.term import Term
from oddsmith.util.wording import listing, quote


def result_of_equation(
    spec: Spec, coefficients: Mapping[str, float], classes: Sequence[Label]
) -> Result:
    families = [name for name, each in FAMILIES.items() if each.unit == "row" and not each.by_class]
    require(spec.family in families, "family", spec.family, " or ".join(map(repr, families)))
    require(
        len(set(map(str, classes))) == 2, "classes", classes, "the other class, and then the event"
    )
    given: dict[str, Any] = dict(coefficients) if hasattr(coefficients, "keys") else {"": None}
    sound = all(isinstance(each, Real) and isfinite(each) for each in given.values())
    require(sound, "coefficients", coefficients, "a dict of numbers by name")
    given = {
        INTERCEPT if name in ("(Intercept)", "intercept") else str(name): each
        for name, each in given.items()
    }
    names = [
        name
        for name in dict.fromkeys(names_asked(None, spec.formula))
        if name not in ("TRUE", "FALSE")
    ]
    table = table_of_columns([NumberColumn(name, None, np.arange(2.0)) for name in names], 2)
    found = interpret(str(spec.formula), table, names)
    if found.sets:
        raise OddsmithError("An equation takes no strata() or (1 | group). Leave that term out.")
    lesson = LearningContext(
        Observations(Rows(table, table.column(names[0]))),
        True,
        {name: Variable(name, 0.0, False) for name in names},
        {},
    )
    learnt = {each: _factor(each, given, lesson) for each in Plan(found.terms).factors}
    terms = _terms(found.terms, found.intercept, learnt)
    schema = checked_schema(Schema(terms, found.intercept))
    lacking = [name for name in schema.names if name not in given]
    extra = [name for name, each in given.items() if each and name not in schema.names]
    if lacking or extra:
        problem = f"have {listing(extra)}, which the formula has not"
        if lacking:
            problem = f"lack {listing(lacking)}"
        raise OddsmithError(
            f"The coefficients {problem}. They should be {listing(schema.names, 30)}."
        )
    outcome = Outcome(found.target.text, str(spec.family))
    if outcome.distribution.has_event:
        outcome = replace(outcome, classes=tuple(classes), event=classes[1])
    elif outcome.counts_events and tuple(classes) != (0, 1):
        outcome = replace(outcome, counted=tuple(classes))
    unnamed = [each.column for each in learnt.values() if isinstance(each, Category) and each.open]
    return Result(
        outcome=outcome.with_link(spec.link),
        roles=Roles(target=found.target, others=found.others, offset=found.offset),
        schema=schema,
        estimates=np.array([given[name] for name in schema.names], np.float64),
        uncertainty=None,
        method="ml",
        threshold=0.5,
        settings=Settings(l2=0.0, standardize=False, missing="error", formula=spec.formula),
        statistics=Statistics(rows=0, total_weight=0.0, mean_response=0.0, loss=0.0, null_loss=0.0),
        convergence=Convergence("newton", 0, "optimum"),
        derivation="an equation that was given, and not fitted here",
        typed_notes=tuple(map(UnnamedReference, unnamed)),
    ).labelled(labels_for(table, spec.labels))


def _terms(
    wanted: Sequence[tuple[Factor, ...]], intercept: bool, learnt: dict[Factor, Term]
) -> list[Term]:
    """In the formula's order, with R's rule for which categories have a reference."""
    marked = {
        each: replace(each, form="category") if term.has_levels else each
        for each, term in learnt.items()
    }
    plan = Plan(tuple(tuple(map(marked.__getitem__, term)) for term in wanted), intercept)
    coded = iter(coded_terms(plan, {marked[each]: term for each, term in learnt.items()}))
    is_bare = (len(term) == 1 and term[0].form == "plain" and term[0].column for term in plan.terms)
    return [Numeric(name, 0.0) if name else next(coded) for name in is_bare]


def _factor(wanted: Factor, given: Mapping[str, Any], lesson: LearningContext) -> Term:
    pattern = re.compile(rf"(?:^|:){re.escape(wanted.label)}\[(.*?)\](?=$|:)")
    levels = list(dict.fromkeys(level for name in given for level in pattern.findall(name)))
    if wanted.form == "category" or (wanted.form == "plain" and wanted.column and levels):
        zeros = (level for level in levels if given.get(f"{wanted.label}[{level}]") == 0)
        first = wanted.reference or next(iter(wanted.levels), None) or next(zeros, None)
        levels = list(dict.fromkeys([*filter(None, [first]), *wanted.levels, *levels]))
        if not levels:
            raise OddsmithError(
                f"No coefficient names a level of {quote(wanted.label)}, as in "
                f"'{wanted.label}[yes]'."
            )
        shares = (1 / len(levels),) * len(levels)
        return Category(
            wanted.label, tuple(levels), shares, bool(first), False, not first, open=not first
        )
    if wanted.form == "plain" and not wanted.binning:
        steps = (
            lesson.variables[s.column] if isinstance(s, Variable) else s
            for s in wanted.expression.steps
        )
        return Computed(wanted.label, changed(wanted.expression, steps=tuple(steps)))
    if wanted.binning or not (
        wanted.form == "raw" or (wanted.points and not any(map(isnan, wanted.points)))
    ):
        raise OddsmithError(
            f"{wanted.label} depends on rows, and an equation has none. Give all its knots or "
            "breaks, or write it out with I()."
        )
    return learn_together([KINDS[wanted.form].learn(wanted, lesson, [])], InMemory(lesson.sample))[
        0
    ]
