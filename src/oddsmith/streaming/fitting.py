"""Fitting a table a part at a time: a survey, a fit of its sample, and then Newton."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.data.protocol import InMemory
from oddsmith.design.dense import Dense
from oddsmith.design.matrix import Design
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.stream import Outline, Stream, Totals
from oddsmith.engine.workers import computing
from oddsmith.errors import OddsmithError
from oddsmith.fitting.baseline import with_baseline
from oddsmith.fitting.census import Census
from oddsmith.fitting.penalties import for_a_penalty
from oddsmith.fitting.request import Specification
from oddsmith.fitting.run import fit_model, require_supported
from oddsmith.fitting.training import Training, Whole
from oddsmith.options import Options
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.category import Category
from oddsmith.schema.expression import Expression
from oddsmith.schema.interaction import Interaction
from oddsmith.schema.learning import learn_schema
from oddsmith.schema.outcome import Outcome
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Rows
from oddsmith.schema.schema import Schema
from oddsmith.schema.settling import INCOMPLETE, gaps, settled
from oddsmith.streaming.parts import Parsed, Parts
from oddsmith.streaming.sample import Draw
from oddsmith.streaming.survey import Reading, Survey
from oddsmith.tables.columns import (
    CategoryColumn,
    Labels,
    NumberColumn,
    is_missing_marker,
    match_labels,
)
from oddsmith.tables.table import Table, matrix_table
from oddsmith.tables.text import TextColumn
from oddsmith.wording import count, quote

Specify = Callable[[Table], Specification]

# Of a sample's rows, from one table. It is all that is left if that one dwarfs the others.
_SMALLEST_SHARE = 10_000
_TELLING_ROWS = 20_000


@dataclass(frozen=True)
class _Learnt:
    """What the survey's sample taught. It holds no rows, so it may leave a cluster."""

    schema: Schema
    outcome: Outcome
    outline: Outline
    totals: Totals
    sample: Dataset
    notes: list[str]
    rows: int
    log_orderings: float
    incomplete: int


@dataclass(frozen=True)
class _Encoded:
    parts: Parts
    changes: tuple[Any, ...] = ()

    def map(self, function: Any) -> Any:
        return _Encoded(self.parts, (*self.changes, function))

    def reduce(self, of: Any, merge: Any) -> Any:
        changes = self.changes

        def of_part(part: Any) -> Any:
            for change in (*changes, of):
                part = None if part is None else change(part)
            return part

        return self.parts.total(of_part, merge)

    def kept(self) -> Any:
        return self


def fit_parts(
    parts: Parts,
    specify: Specify,
    options: Options,
    sample_rows: Callable[[int], int],
    keeps_baseline: bool = True,
) -> Result:
    if options.on_device:
        raise OddsmithError(f"A device cannot be used {parts.place}. Leave device out.")
    with computing():
        reading, outcome_of, notes = parts.on_first(
            partial(_reading, specify, options, sample_rows, parts.place, parts.count)
        )
        with progress_bar("Reading", None, options.progress) as advance:
            look = partial(Survey.of, reading)
            parts.survey(reading.columns, reading.parse, look, Survey.adding, advance)
        learnt = parts.on_survey(partial(_learn, outcome_of, options))
        outline, schema, outcome = learnt.outline, learnt.schema, learnt.outcome
        parts.prepare(partial(_encode, reading, schema, outcome, outline))
        nothing = NumberColumn(outcome.column, None, np.empty(0))
        template = Rows(
            matrix_table(np.empty((0, len(reading.columns))), reading.columns),
            nothing,
            offset=nothing if reading.roles.offset else None,
        )
        stream = Stream(_Encoded(parts), learnt.sample, outline.rows, learnt.totals)
        whole = Whole(stream, learnt.rows, parts.place, learnt.log_orderings)
        training = Training(
            InMemory(template),
            Census(learnt.rows, stream.total_weight, True, stream.total_weight % 1 != 0),
            template,
            schema,
            notes + learnt.notes,
            whole=whole,
            incomplete=learnt.incomplete,
        )
        model = fit_model(training, outcome, reading.roles, options)
        baseline = parts.on_survey(partial(_baseline, model)) if keeps_baseline else None
        return replace(model, baseline=baseline)


def _reading(
    specify: Specify,
    options: Options,
    sample_rows: Callable[[int], int],
    place: str,
    parts: int,
    first: Table,
) -> tuple[Reading, Callable[[Rows], Outcome], list[str]]:
    """The first table shows which columns are identifiers or labels, but not which are empty."""
    asked, notes = specify(first), list(first.notes)
    first = first.take(np.arange(min(first.rows, _TELLING_ROWS)))
    roles, plan = asked.roles, settled(asked.plan(), first, notes, drops_empty=False)
    unsupported: dict[str, object] = {
        f"The free text in {quote(each.label)}" if each.form == "text" else "Binning": True
        for each in plan.factors
        if each.form == "text" or each.binning
    }
    require_supported(options, roles.cluster, place, None, **unsupported)
    beside = (
        roles.target,
        roles.others,
        roles.offset,
        roles.weights and Expression.of(roles.weights),
    )
    expressions = [
        *(each.expression for each in plan.factors),
        *(each for each in beside if isinstance(each, Expression)),
    ]
    columns = tuple(dict.fromkeys(name for each in expressions for name in each.columns))
    labelled = {each.label for each in plan.factors if each.form == "category"}
    labelled |= {name for name in columns if first.column(name).kind() == "category"}
    most = sample_rows(len(columns))
    texts = (each for each in map(first.column, columns) if isinstance(each, TextColumn))
    caseless = {each.name for each in texts if not each.dialect.keep_case}
    share = min(max(2 * most // parts, _SMALLEST_SHARE), most)
    draw = Draw(most, share, roles.target.columns, caseless)
    reading = Reading(roles, plan, options.missing_rule(), columns, frozenset(labelled), draw)
    return reading, asked.outcome_of, notes


def _sample(survey: Survey) -> tuple[Rows, int]:
    """Weighted to stand for all the rows, with next to no weight on a witness; and its size."""
    table, by_chance = survey.sample.drawn()
    rows = survey.reading.roles.rows(table)
    factors = np.where(by_chance, survey.rows / by_chance.sum(), 1e-6)
    weights = rows.weight_values()
    counts = NumberColumn("weights", None, factors if weights is None else factors * weights)
    return replace(rows, weights=counts).one_outcome_each(), int(by_chance.sum())


def _learn(outcome_of: Callable[[Rows], Outcome], options: Options, survey: Survey) -> _Learnt:
    notes = [
        f"Left out {count(number, 'row')} {reason}."
        for reason, number in survey.left_out.items()
        if number
    ]
    if not survey.rows:
        raise OddsmithError(
            f"No rows are left to fit. {' '.join(notes)} Exclude any column that has no values."
        )
    (rows, drawn), tally = _sample(survey), survey.tally
    plan = settled(replace(survey.reading.plan, recognises=False), rows.table, notes)
    schema = learn_schema(plan, InMemory(rows), rows, notes, guesses=not options.penalized)
    terms = [_with_shares(term, tally.levels) for term in schema.terms]
    schema = Schema(terms, schema.intercept, fills=schema.fills, absences=schema.absences)
    notes += schema.gap_notes()
    for name, number in survey.gaps.items():
        sampled = int(gaps(rows.table.column(name), as_labels=False).sum()) if number else 0
        said, true = (
            f"{quote(name)} is missing in {count(each, 'row')}:" for each in (sampled, number)
        )
        notes = [note.replace(said, true) for note in notes]
    if survey.rows > drawn:
        notes.append(
            f"Any fills, knots and polynomials come from a random sample of "
            f"{drawn:,} rows. The coefficients and all else use every row."
        )

    outcome = outcome_of(rows if tally.classes is None else _class_rows(rows, tally.classes))
    response: Any = np.float64(tally.response)
    if outcome.distribution.has_classes:
        assert tally.classes is not None
        places = match_labels(list(tally.classes), outcome.classes)
        response = np.bincount(np.array(places), list(tally.classes.values()), len(outcome.classes))
        response = (
            response[outcome.classes.index(outcome.event)]
            if outcome.distribution.has_event
            else response
        )

    training = Training.of(InMemory(rows), schema, notes=notes)
    training = for_a_penalty(training, options) if options.penalized else training
    design = training.design(options)
    sample = Dataset(
        design, outcome.response(rows.target), rows.weight_values(), rows.offset_values()
    )
    totals = Totals(tally.weight, tally.lightest, response)
    outline = Outline.like(design, tally.rows)
    return _Learnt(
        training.schema,
        outcome,
        outline,
        totals,
        sample,
        notes,
        survey.rows,
        tally.log_orderings,
        survey.left_out[INCOMPLETE],
    )


def _class_rows(sample: Rows, classes: Mapping[Any, float]) -> Rows:
    """Two rows of each class, with its exact weight, as the rarer of two may be the event."""
    known = sample.target.labels().levels
    codes = np.array(match_labels(list(classes), known)).repeat(2)
    target: Any = CategoryColumn(sample.target.name, None, Labels(codes, known))
    if isinstance(sample.target, NumberColumn):
        target = replace(
            sample.target, origin=None, values=np.array(known, dtype=np.float64)[codes]
        )
    return Rows(
        sample.table,
        target,
        NumberColumn("weights", None, np.repeat(list(classes.values()), 2) / 2),
    )


def _with_shares(term: Any, levels: dict[str, dict[Any, float]]) -> Any:
    if isinstance(term, Interaction):
        return Interaction(tuple(_with_shares(factor, levels) for factor in term.factors))
    if not isinstance(term, Category):
        return term
    weights, found = np.zeros(len(term.levels)), levels[term.column]
    missing = term.levels.index(None) if None in term.levels else None
    for (level, weight), place in zip(
        found.items(), match_labels(list(found), term.levels), strict=True
    ):
        if level is None or (place is None and is_missing_marker(level)):
            place = missing
        if place is not None:
            weights[place] += weight
    return changed(term, shares=tuple((weights / weights.sum()).tolist()))


def _encode(
    reading: Reading, schema: Schema, outcome: Outcome, outline: Outline, parsed: Parsed
) -> Dataset | None:
    """With the outline's blocks and centres, whatever the size of the table."""
    rows = reading.used(parsed.table(), outcome.classes)
    if not rows.table.rows:
        return None
    rows = rows.one_outcome_each()
    if schema.plain_columns and (matrix := rows.table.matrix_of(schema.plain_columns)) is not None:
        design = Design.of(Dense(matrix, intercept=True), whole=outline)
    else:
        design = schema.design(Reader(rows.table), like=outline)
    design = Design(design.dense.about(outline.dense.center), design.others, design.positions)
    return Dataset(
        design, outcome.response(rows.target), rows.weight_values(), rows.offset_values()
    )


def _baseline(model: Result, survey: Survey) -> Any:
    rows = _sample(survey)[0]
    return with_baseline(model, rows.table, rows.weight_values()).baseline
