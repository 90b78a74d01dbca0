"""Learning a schema from a plan and the training rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date
from functools import partial
from math import prod
from typing import Any

from msgspec.structs import replace as changed

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError, warn
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import LARGE
from oddsmith.notes.base import Note
from oddsmith.notes.columns import (
    CenturyOfShortYears,
    CodesPassedOver,
    DatesCountAsDays,
    FlatBinsLeftOut,
    NumberWithUnit,
)
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import Factor, Plan
from oddsmith.terms.kinds import KINDS, Crossable
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, categories_of
from oddsmith.terms.kinds.interaction import MOST_COEFFICIENTS, crossed, require_room_to_cross
from oddsmith.terms.kinds.numbers import Gap, Numeric
from oddsmith.terms.kinds.ranges import Ranges
from oddsmith.terms.kinds.surface import USUAL_DEPTH, Surface, margin_of
from oddsmith.terms.learn.guesses import learn_fills
from oddsmith.terms.learn.numbers import NumberSummary, learn_variable
from oddsmith.terms.learners import Learner, LearningContext, Observations, learn_together
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import Term
from oddsmith.util.wording import quote


def learn_schema(
    plan: Plan,
    rows: Data[Rows],
    sample: Rows,
    notes: list[Note] | None = None,
    *,
    threads: int = 1,
    events_of: Callable[[Rows], Floats] | None = None,
    known: Sequence[Variable] = (),
    imputes: bool = False,
    whole: Schema | None = None,
    row_weight: float = 1.0,
    spanned: Collection[str] = (),
) -> Schema:
    """Learn every term of a typed plan, in as few passes over the rows as they need.

    Args:
        plan: As `typed_plan` gives it.
        rows: The training rows, with one outcome each.
        sample: Some or all of them, in memory. Only quantiles are taken from it.
        notes: A list to which any notes on the columns are added.
        threads: How many may be used.
        events_of: Gives each row's response, which only bins need.
        known: Variables that need not be learnt again.
        imputes: Whether the fit imputes gaps. They then get no indicators, and the gaps of new rows
            are guessed from the other columns.
        whole: If these are only the complete rows, the schema of all the rows.
        row_weight: What one observation weighs.
        spanned: The columns whose least and greatest values are in the sample, with a gap if they
            have any. They may then need no pass.
    """
    observations = partial(Observations, row_weight=row_weight, response_of=events_of)
    parts = rows.map(observations)
    threads = threads if sample.table.rows * len(plan.factors) >= LARGE else 1
    context = LearningContext(
        sample=observations(sample),
        has_every_row=isinstance(rows, InMemory) and rows.part is sample,
        variables={each.column: each for each in known if not plan.special.get(each.column)},
        absences={},
        marks_gaps=not imputes,
        brief_texts=plan.brief,
        private_texts=plan.private,
        whole=_by_column(whole) if whole else {},
    )
    learnt, summaries, factor_notes = _learn_factors(plan, parts, context, spanned, threads)

    coded = coded_terms(plan, learnt)
    require_room_to_cross([term for term in coded if len(term.factors) > 1], sample.table.rows)
    terms = _with_indicators(plan, coded, context.variables, summaries, context.marks_gaps)
    flat = [term for term in terms if isinstance(term, Bins) and term.is_flat]
    if notes is not None:
        notes += [*_notation_notes(plan, context.variables), *factor_notes]
        if codes := {name: own.passed_over for name, own in summaries.items() if own.passed_over}:
            notes.append(CodesPassedOver(tuple(codes.items())))
            warn(str(notes[-1]))
        if flat:
            notes.append(FlatBinsLeftOut(tuple(term.column for term in flat)))

    ends = {name: (own.low, own.high) for name, own in summaries.items()}
    schema = Schema(
        [term for term in terms if term not in flat],
        plan.intercept,
        unused=[term.unused(FlatBinsLeftOut.reason) for term in flat],
        absences=context.absences,
        spans={(name, context.variables[name].special): ends[name] for name in summaries},
        pairs={name: ends[name] for name, own in summaries.items() if own.has_two_values},
    )
    checked_schema(schema)
    if imputes and _can_guess_gaps(schema):
        schema.fills = learn_fills(schema.terms, parts, context.sample, summaries)
    return schema


def _by_column(schema: Schema) -> dict[str, Any]:
    """The variable or the category as which a schema reads each column."""
    found: dict[str, Any] = {}
    for term in schema.terms:
        found |= {each.column: each for each in term.variables}
        found |= {each.column: each for each in categories_of(term)}
    return found


def _learn_factors(
    plan: Plan,
    parts: Data[Observations],
    context: LearningContext,
    spanned: Collection[str],
    threads: int,
) -> tuple[dict[Factor, Term], dict[str, NumberSummary], list[Note]]:
    """Each factor's term, each number's summary, and their notes in the order of the plan.

    The variables that are learnt, and their absences, are added to the `context`.
    """
    # A number that is a term as it stands needs no more than its variable.
    needed = {factor for term in plan.terms if not _bare_column(term) for factor in term}
    notes: dict[Factor, list[Note]] = {factor: [] for factor in plan.factors if factor in needed}

    def learner(factor: Factor) -> Learner[Term]:
        kind = KINDS["bins" if factor.binning else factor.form]
        return kind.learn(factor, context, notes[factor])

    # Numbers are learnt in the same passes as the terms of labels, and before the terms of numbers.
    of_labels = [factor for factor in notes if factor.reads_labels]
    of_numbers = [factor for factor in notes if not factor.reads_labels]
    first = [*map(learner, of_labels), *_number_learners(plan, context, spanned)]
    found = learn_together(first, parts, threads)
    terms, summaries = found[: len(of_labels)], {}
    for variable, summary in found[len(of_labels) :]:
        name = variable.column
        context.variables[name], summaries[name] = variable, summary
        context.absences.update({(name, code): rows for code, rows in summary.absences.items()})
    terms += learn_together(list(map(learner, of_numbers)), parts, threads)
    learnt = dict(zip(of_labels + of_numbers, terms, strict=True))
    return learnt, summaries, [note for own in notes.values() for note in own]


def _can_guess_gaps(schema: Schema) -> bool:
    """Text and bins have their own place for a gap, and plain columns had no gaps to learn from."""
    if schema.has_text or schema.has_bins or schema.plain_columns:
        return False
    return len(schema.names) <= MOST_FOR_A_MATRIX


def _bare_column(term: tuple[Factor, ...]) -> str | None:
    """The term's column, if the term is just a column of numbers."""
    first = term[0]
    is_bare = len(term) == 1 and first.form == "plain" and not first.binning
    return first.column if is_bare else None


def _number_learners(
    plan: Plan, context: LearningContext, spanned: Collection[str]
) -> Iterator[Learner[tuple[Variable, NumberSummary]]]:
    """A learner for each column of numbers that is not yet known."""
    filled = set[str]()
    for each in plan.factors:
        columns = [each.column] if each.column else each.expression.columns
        if not (each.binning or each.reads_labels):
            filled.update(columns)
    for name in plan.numbers:
        if name not in context.variables:
            seeks = plan.recognises and plan.special.get(name) != ()
            yield learn_variable(name, plan, context, seeks, name in filled, name in spanned)


def _notation_notes(plan: Plan, variables: dict[str, Variable]) -> list[Note]:
    dated = [each for each in variables.values() if each.dates and each.fill is not None]
    notes: list[Note] = [DatesCountAsDays(each.column) for each in dated]
    for variable in dated:
        if variable.notation.last_year < date.today().year:
            notes.append(CenturyOfShortYears(variable.column, variable.notation.last_year))
    notes += [NumberWithUnit(name, own.unit) for name, own in plan.notations.items() if own.unit]
    return notes


def checked_schema(schema: Schema) -> Schema:
    """The schema, once it is seen to have coefficients, each with a name of its own."""
    if not schema.names:
        raise OddsmithError("The model has neither terms nor an intercept. Add one to the formula.")
    if len(set(schema.names)) < len(schema.names):
        name = Counter(schema.names).most_common(1)[0][0]
        raise OddsmithError(
            f"Two coefficients would be named {quote(name)}. Rename that column, or use it once."
        )
    return schema


def coded_terms(plan: Plan, learnt: dict[Factor, Term]) -> list[Term]:
    """The plan's terms but its bare numbers, with reference levels where R would have them.

    A category has a reference only if an earlier term holds the other factors of its own term. In a
    model with no intercept, the first category has none.
    """
    terms: list[Term] = []
    earlier: dict[Factor, list[frozenset[Factor]]] = {}  # The earlier terms that hold each factor.
    has_constant, size = plan.intercept, 0

    def is_held_earlier(factors: frozenset[Factor]) -> bool:
        return not factors or any(factors <= term for term in earlier.get(next(iter(factors)), []))

    for planned in plan.terms:
        if _bare_column(planned):
            earlier.setdefault(planned[0], []).append(frozenset(planned))
            continue
        factors = []
        for each in planned:
            factor = learnt[each]
            if isinstance(factor, Category | Ranges):
                if not (has_constant and is_held_earlier(frozenset(planned) - {each})):
                    factor = changed(factor, reference=False)
                has_constant = True
            factors.append(factor)
        for each in planned:
            earlier.setdefault(each, []).append(frozenset(planned))

        size += prod(each.with_every_level().width for each in factors)
        label = ":".join(each.label for each in planned)
        if size > MOST_COEFFICIENTS:
            raise OddsmithError(
                f"With {quote(label)} the model has more than {MOST_COEFFICIENTS:,} coefficients, "
                "which is the limit. Cross fewer columns, or group rare levels."
            )
        if len(factors) > 1 and not all(isinstance(factor, Crossable) for factor in factors):
            raise OddsmithError(
                f"{quote(label)} crosses free text or bins. Use each as a term of its own."
            )
        terms.append(_product(factors, label))
    return terms


def _product(factors: list[Term], label: str) -> Term:
    shrunk = sum(each.is_shrunk for each in factors)
    if shrunk < 2:
        return crossed(factors)
    if len(factors) > 2:
        raise OddsmithError(
            f"{quote(label)} crosses a smooth surface with something more. Cross two at most."
        )
    return Surface(tuple(margin_of(each, USUAL_DEPTH) for each in factors))


def _with_indicators(
    plan: Plan,
    coded: list[Term],
    variables: dict[str, Variable],
    summaries: dict[str, NumberSummary],
    marks_gaps: bool,
) -> list[Term]:
    """All the plan's terms in order: the `coded` ones, the bare numbers, and their indicators.

    The indicators of a column's gaps and codes come just after its own term or, if it has none,
    after the first term that reads it.
    """
    bare_columns = list(map(_bare_column, plan.terms))
    have_own_term, others = set(bare_columns), iter(coded)
    unmarked = dict(summaries)
    terms: list[Term] = []
    for bare in bare_columns:
        if bare:
            read = [bare]
        else:
            terms.append(next(others))
            read = [each.column for each in terms[-1].variables if each.column not in have_own_term]
        for name in read:
            variable, summary = variables[name], unmarked.pop(name, None)
            has_indicator = marks_gaps and summary is not None and summary.has_many_gaps
            if bare:
                terms.append(Numeric.of(variable, has_indicator))
            elif has_indicator:
                terms.append(Gap.of(variable))
            imputed = () if marks_gaps else variable.notation.unknowns(variable.special)
            codes = (code for code in variable.special if summary and code in summary.absences)
            terms += [Gap.of(variable, code) for code in codes if code not in imputed]
    return terms
