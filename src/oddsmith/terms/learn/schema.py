"""Learning a schema from a plan and the training rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date
from functools import partial
from math import prod
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import LARGE
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import Crossable, Factor, Plan
from oddsmith.terms.kinds import KINDS, Crossable
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import categories_of
from oddsmith.terms.kinds.interaction import MOST_COEFFICIENTS, crossed, require_room
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.learn.guesses import learn_fills
from oddsmith.terms.learn.numbers import NumberSummary, learn_variable
from oddsmith.terms.learners import Learner, LearningContext, Observations, learn_together
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.wording import listing, quote

_FLAT = "no two bins of the least size differ enough in risk, in the direction allowed"


def learn_schema(
    plan: Plan,
    rows: Data[Rows],
    sample: Rows,
    notes: list[str] | None = None,
    *,
    threads: int = 1,
    events_of: Callable[[Rows], Floats] | None = None,
    known: Sequence[Variable] = (),
    imputes: bool = False,
    whole: Schema | None = None,
    row_weight: float = 1.0,
    spanned: Collection[str] = (),
) -> Schema:
    """From a settled plan and rows with one outcome each. Only quantiles come from the `sample`.

    Only bins need the events. `known` variables are not learnt again. If the fit `imputes`, gaps
    get no indicators, and those of new rows are guessed from the other columns. If these are only
    the complete rows, the `whole` schema is that of all. The sample has the least and greatest
    values of the `spanned` columns, and a gap if they have any, which may spare a pass.
    """
    factors = plan.factors
    examples = partial(Observations, row_weight=row_weight, response_of=events_of)
    threads = threads if sample.table.rows * len(factors) >= LARGE else 1
    variables = {each.column: each for each in known if not plan.special.get(each.column)}
    parts, is_all = rows.map(examples), isinstance(rows, InMemory) and rows.part is sample
    read: Any = (
        (each for t in whole.terms for each in (*t.variables, *categories_of(t))) if whole else ()
    )
    in_all = {each.column: each for each in read}
    context = LearningContext(examples(sample), is_all, variables, {}, not imputes, in_all)
    # A number that is a term as it stands has nothing more to learn.
    worked = dict.fromkeys(each for term in plan.terms if not _bare(term) for each in term)
    said: dict[Factor, list[str]] = {each: [] for each in factors if each in worked}

    def learners(group: list[Factor]) -> list[Learner[Term]]:
        kinds = {each: KINDS["bins" if each.binning else each.form] for each in group}
        return [kind.learn(each, context, said[each]) for each, kind in kinds.items()]

    # Numbers are learnt beside the terms of labels, and before the terms that read them.
    early = [each for each in said if each.reads_labels]
    late = [each for each in said if not each.reads_labels]
    found = learn_together(
        [*learners(early), *_number_learners(plan, context, spanned)], parts, threads
    )
    amounts, spans = dict[str, NumberSummary](), {}
    for variable, own in found[len(early) :]:
        variables[variable.column], amounts[variable.column] = variable, own
        spans[variable.column, variable.special] = own.low, own.high
        context.absences.update({(variable.column, at): rows for at, rows in own.absences.items()})
    found[len(early) :] = learn_together(learners(late), parts, threads)

    coded = coded_terms(plan, dict(zip(early + late, found, strict=True)))
    require_room([term for term in coded if term.factors[1:]], sample.table.rows)
    terms = _with_indicators(plan, coded, variables, amounts, not imputes)
    flat = [
        term
        for term in terms
        if isinstance(term, Bins) and not np.ptp(np.compress(term.sizes > 0, term.evidence))
    ]
    if notes is not None:
        notes += [*_on_notation(plan, variables), *(note for own in said.values() for note in own)]
        if flat:
            listed = listing((term.column for term in flat), most=20)
            notes.append(f"Left out {listed}: {_FLAT}.")
    kept = [term for term in terms if term not in flat]
    flat = [term.unused(_FLAT) for term in flat]
    pairs = {
        name: (own.low, own.high)
        for name, own in amounts.items()
        if own.low < own.high and not own.has_inner
    }
    schema = checked_schema(
        Schema(kept, plan.intercept, flat, None, context.absences, spans, None, pairs)
    )
    plain = not (schema.has_text or schema.has_bins or len(schema.names) > MOST_FOR_A_MATRIX)
    if imputes and plain and not schema.plain_columns:
        schema.fills = learn_fills(schema.terms, parts, context.sample, amounts)
    return schema


def _bare(term: tuple[Factor, ...]) -> str | None:
    """Its column, if it is just a column of numbers."""
    first = term[0]
    return first.column if first.form == "plain" and not (term[1:] or first.binning) else None


def _number_learners(
    plan: Plan, context: LearningContext, spanned: Collection[str]
) -> Iterator[Learner[tuple[Variable, NumberSummary]]]:
    filled = set[str]()
    for each in plan.factors:
        columns = [each.column] if each.column else each.expression.columns
        if not (each.binning or each.reads_labels):
            filled.update(columns)
    for name in plan.numbers:
        if name not in context.variables:
            seeks = plan.recognises and name not in plan.special
            yield learn_variable(name, plan, context, seeks, name in filled, name in spanned)


def _on_notation(plan: Plan, variables: dict[str, Variable]) -> list[str]:
    dated = {name: each for name, each in variables.items() if each.dates and each.fill is not None}
    notes = [f"{quote(name)} holds dates, which count as days since 1970-01-01." for name in dated]
    notes += [
        f"In {quote(name)}, a year of two digits is from {last - 99} to {last}."
        for name, variable in dated.items()
        if (last := variable.notation.last_year) < date.today().year
    ]
    return notes + [
        f"{quote(name)} is taken as a number, in {quote(notation.unit)}."
        for name, notation in plan.notations.items()
        if notation.unit
    ]


def checked_schema(schema: Schema) -> Schema:
    if not schema.names:
        raise OddsmithError("The model has neither terms nor an intercept. Add one to the formula.")
    if len(set(schema.names)) < len(schema.names):
        name = Counter(schema.names).most_common(1)[0][0]
        raise OddsmithError(
            f"Two coefficients would be named {quote(name)}. Rename that column, or use it once."
        )
    return schema


def coded_terms(plan: Plan, learnt: dict[Factor, Term]) -> list[Term]:
    """The terms that are not bare numbers.

    R's rule: a category has a reference only if an earlier term holds the rest of its own.
    """
    terms: list[Term] = []
    earlier: dict[Factor, list[frozenset[Factor]]] = {}
    has_constant, size = plan.intercept, 0
    for wanted in plan.terms:
        if _bare(wanted):
            earlier.setdefault(wanted[0], []).append(frozenset(wanted))
            continue
        factors = []
        for each in wanted:
            factor, rest = learnt[each], frozenset(wanted) - {each}
            for category in [factor] if isinstance(factor, Ranges) else categories_of(factor):
                among = earlier.get(next(iter(rest)), []) if rest else [rest]
                if not (has_constant and any(rest <= term for term in among)):
                    factor = changed(category, reference=False)
                has_constant = True
            factors.append(factor)
        for each in wanted:
            earlier.setdefault(each, []).append(frozenset(wanted))
        size += prod(each.with_every_level().width for each in factors)
        label = ":".join(each.label for each in wanted)
        if size > MOST_COEFFICIENTS:
            raise OddsmithError(
                f"With {quote(label)} the model has more than {MOST_COEFFICIENTS:,} coefficients, "
                "which is the limit. Cross fewer columns, or group rare levels."
            )
        if factors[1:] and not all(isinstance(factor, Crossable) for factor in factors):
            raise OddsmithError(
                f"{quote(label)} crosses free text or bins. Use each as a term of its own."
            )
        terms.append(crossed(factors))
    return terms


def _with_indicators(
    plan: Plan,
    terms: list[Term],
    variables: dict[str, Variable],
    amounts: dict[str, NumberSummary],
    marks_gaps: bool,
) -> list[Term]:
    """The indicators of a column's gaps and codes come just after its own term, or its first."""
    bare, others = list(map(_bare, plan.terms)), iter(terms)
    result, unmarked, own_terms = list[Term](), dict(amounts), set(bare)
    for column in bare:
        if column:
            read = [column]
        else:
            result.append(next(others))
            read = [each.column for each in result[-1].variables if each.column not in own_terms]
        for name in read:
            variable, own = variables[name], unmarked.pop(name, None)
            gaps = marks_gaps and own is not None and own.has_many_gaps
            result += [Numeric.of(variable, gaps)] if column else [Gap.of(variable)] * gaps
            imputed = () if marks_gaps else variable.notation.unknowns(variable.special)
            codes = (code for code in variable.special if own and code in own.absences)
            result += [Gap.of(variable, code) for code in codes if code not in imputed]
    return result
