"""Learning a schema from a plan and the training rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from math import prod

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data.protocol import Data
from oddsmith.design.arrays import Floats
from oddsmith.design.matrix import LARGE
from oddsmith.engine.objective import MOST_FOR_A_MATRIX
from oddsmith.engine.workers import in_order
from oddsmith.errors import OddsmithError
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Computed
from oddsmith.schema.expression import Variable
from oddsmith.schema.factors import are_many, learn_bins, learn_factor, learn_variable
from oddsmith.schema.fill_learning import learn_fills
from oddsmith.schema.plan import Plan, Wanted
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows
from oddsmith.schema.schema import Schema
from oddsmith.schema.terms import (
    MOST_COEFFICIENTS,
    Factor,
    Gap,
    Interaction,
    Numeric,
    Term,
    require_room,
)
from oddsmith.schema.words import Text
from oddsmith.tables.table import Table
from oddsmith.wording import listing, quote


def learn_schema(
    plan: Plan,
    rows: Data[Rows],
    sample: Rows,
    notes: list[str] | None = None,
    *,
    threads: int = 1,
    events_of: Callable[[Rows], Floats] | None = None,
    known: Sequence[Variable] = (),
    guesses: bool = False,
    row_weight: float = 1.0,
) -> Schema:
    """From a settled plan and rows with one outcome each. Only quantiles come from the `sample`.

    Only bins need the events. `known` variables are not learnt again. If it `guesses`, gaps are
    filled from other columns wherever a fit could give intervals.
    """
    table, weights = sample.table, sample.weight_values()
    weights = None if weights is None else weights / row_weight
    events = events_of(sample) if events_of and any(e.binning for e in plan.factors) else None
    factors = plan.factors
    threads = threads if table.rows * len(factors) >= LARGE else 1
    numeric = dict.fromkeys(
        step.column
        for wanted in factors
        for step in wanted.expression.steps
        if isinstance(step, Variable)
        and wanted.form not in ("category", "text")
        and not wanted.binning
    )
    variables = {
        variable.column: variable for variable in known if not plan.special.get(variable.column)
    }
    names = [name for name in numeric if name not in variables]
    found = in_order(
        lambda name: learn_variable(
            table.column(name), weights, plan.special.get(name, ()), plan.notation(name)
        ),
        names,
        threads,
    )
    variables |= {variable.column: variable for variable in found}

    def learn(wanted: Wanted) -> tuple[Factor | Text | Bins, list[str]]:
        own: list[str] = []
        if wanted.binning:
            assert events is not None
            notation = plan.notation(wanted.label)
            return learn_bins(wanted, wanted.binning, table, events, weights, notation), own
        return learn_factor(wanted, table, weights, variables, own), own

    results = list(in_order(learn, factors, threads))
    if notes is not None:
        notes += [
            f"{quote(name)} holds dates, which count as days since 1970-01-01."
            for name, variable in variables.items()
            if variable.dates
        ]
        notes += [
            f"In {quote(name)}, a year of two digits is from {last - 99} to {last}."
            for name, variable in variables.items()
            if variable.dates and (last := variable.notation.last_year) < date.today().year
        ]
        notes += [
            f"{quote(name)} is taken as a number, in {quote(notation.unit)}."
            for name, notation in plan.notations.items()
            if notation.unit
        ]
        notes += [note for _, own in results for note in own]
    learnt = {wanted: factor for wanted, (factor, _) in zip(factors, results, strict=True)}
    coded = _coded(plan, learnt)
    require_room([term for term in coded if isinstance(term, Interaction)], table.rows)
    terms = _with_indicators(coded, variables, table, weights)
    flat = [term for term in terms if isinstance(term, Bins) and np.count_nonzero(term.sizes) == 1]
    if flat and notes is not None:
        listed = listing((term.column for term in flat), most=20)
        notes.append(f"Left out {listed}: no two bins of the least size differ enough in risk.")
    schema = checked(Schema([term for term in terms if term not in flat], plan.intercept, flat))
    plain = not (schema.has_text or schema.has_bins or len(schema.names) > MOST_FOR_A_MATRIX)
    if guesses and plain and not schema.plain_columns:
        schema.fills = learn_fills(schema.terms, table, weights)
    return schema


def checked(schema: Schema) -> Schema:
    if not schema.names:
        raise OddsmithError("The model has neither terms nor an intercept. Add one to the formula.")
    if len(set(schema.names)) < len(schema.names):
        name = Counter(schema.names).most_common(1)[0][0]
        raise OddsmithError(
            f"Two coefficients would be named {quote(name)}. Rename that column, or use it once."
        )
    return schema


def _coded(
    plan: Plan, learnt: dict[Wanted, Factor | Text | Bins]
) -> list[Factor | Text | Bins | Interaction]:
    """R's rule: a category has a reference only if an earlier term holds the rest of its own."""
    terms: list[Factor | Text | Bins | Interaction] = []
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
        crossable = tuple(factor for factor in factors if not isinstance(factor, Text | Bins))
        if factors[1:] and len(crossable) < len(factors):
            raise OddsmithError(
                f"{quote(label)} crosses free text or bins. Use each as a term of its own."
            )
        terms.append(Interaction(crossable) if factors[1:] else factors[0])
    return terms


def _with_indicators(
    terms: list[Factor | Text | Bins | Interaction],
    variables: dict[str, Variable],
    table: Table,
    weights: Floats | None,
) -> list[Term]:
    """The indicators of a column's gaps and codes come just after its own term, or its first."""
    marks: dict[str, list[Gap]] = {}
    for name, each in variables.items():
        if each.expected or each.special:
            values = Reader(table).unfilled(each)
            marks[name] = [Gap.of(each)] * are_many(np.isnan(values), weights)
            marks[name] += [Gap.of(each, code) for code in each.special if code in values]
    plain = {
        term.label
        for term in terms
        if isinstance(term, Computed) and term.expression.kind == "column"
    }
    result: list[Term] = []
    for term in terms:
        if isinstance(term, Computed) and term.label in plain:
            own = marks.pop(term.label, [])
            codes = [each for each in own if each.code is not None]
            result += [Numeric.of(variables[term.label], indicator=own != codes), *codes]
        elif isinstance(term, Category | Text | Bins):
            result.append(term)
        else:
            names = (name for name in term.columns if name not in plain)
            result += [term, *(each for name in names for each in marks.pop(name, []))]
    return result
