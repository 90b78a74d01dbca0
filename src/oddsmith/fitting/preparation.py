"""Making the frame of a fit: choosing its rows, and learning its outcome and its terms."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import add
from typing import TypeVar

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.fitting import combinations, scorecard
from oddsmith.fitting.first_pass import (
    FirstPass,
    columns_with_extremes,
    every_target,
    first_pass,
    first_pass_if,
)
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gathering import brought_together
from oddsmith.fitting.request import Request
from oddsmith.fitting.row_selection import are_all_usable, usable_rows, without_incomplete
from oddsmith.fitting.smooth.planning import as_flexible
from oddsmith.io.columns import Label, plain_number
from oddsmith.io.table import table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.matrix import Design
from oddsmith.notes import Note
from oddsmith.notes.rows import CodesInTarget, QuantilesFromSample
from oddsmith.options import Spec
from oddsmith.solve.newton.safeguards import NonFiniteError
from oddsmith.terms.column_types.rules import typed_plan
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.learn.numbers import NumberSummary, may_be_code
from oddsmith.terms.learn.schema import checked_schema, learn_schema
from oddsmith.terms.learners import Observations
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Rows
from oddsmith.terms.schema import MatrixSchema, Schema
from oddsmith.util.threads import available_threads

Found = TypeVar("Found")
_NO_TERMS = Schema([])


def with_frame(
    given: Data[Rows], request: Request, spec: Spec, work: Callable[[ModelFrame], Found]
) -> Found:
    """Make the frame of these rows, and do the work with it.

    If the columns are one array, it is used without looking through it. The solver's first pass
    finds any gap or infinity at no cost, and only then is the frame made with care.
    """
    try:
        with suppress(NonFiniteError):
            if _needs_no_terms(request, spec) and (frame := _of_array(given, request, spec)):
                return work(frame)
        return work(_of_table(given, request, spec))
    except _CodedTarget as found:
        return with_frame(*_without_codes(given, request, found.codes), spec, work)


def _needs_no_terms(request: Request, spec: Spec) -> bool:
    """Whether an array's columns could be taken as they are."""
    is_marked = request.marks.get("categorical") or any(request.marks.get("special", {}).values())
    has_terms = is_marked or request.formula or spec.asks_for_bins or spec.selects or spec.flexible
    return not (has_terms or request.every_level or spec.missing == "impute")


def _of_table(given: Data[Rows], request: Request, spec: Spec) -> ModelFrame:
    notes = list(request.notes)
    rows, plan = usable_rows(given, notes), request.plan()
    if request.formula or spec.asks_for_bins:
        plan = scorecard.with_bins(plan, spec)
    if isinstance(rows, InMemory):
        plan = typed_plan(plan, rows.part.table, notes, spec.threads or available_threads())
    else:
        from oddsmith.terms.column_types.streams import with_typed_plan

        rows, plan = with_typed_plan(rows, plan, notes)
    incomplete = 0
    if spec.missing_rule(any(e.binning or e.form == "text" for e in plan.factors)) == "drop":
        rows, incomplete = without_incomplete(rows, plan, notes)
    rows = brought_together(rows, request.roles, spec.missing, bool(spec.correlation))
    frame = _with_outcome(given, rows, first_pass(rows), request, spec, notes)
    frame.incomplete = incomplete
    combinations.check_outcome(frame, has_bins=any(each.binning for each in plan.factors))
    return with_terms_learnt(frame, as_flexible(plan, frame) if spec.flexible else plan)


def _of_array(given: Data[Rows], request: Request, spec: Spec) -> ModelFrame | None:
    """If the predictors are one array: in memory, or in each part of an estimator's X."""
    names, notes = request.predictors, list[Note]()
    if isinstance(given, InMemory):
        if (matrix := given.part.table.matrix_of(names)) is None:
            return None
        rows = usable_rows(given, notes)
        counted = first_pass(rows)
    elif request.features and (found := first_pass_if(_is_whole_array, given)):
        rows, counted = given, found
        matrix = np.column_stack([counted.sample.table.column(name).values for name in names])
    else:
        return None
    design = Design.of_matrix(matrix)
    if isinstance(given, InMemory) and counted.sample.target.origin is not None:
        design = design.take(counted.sample.target.origin)
    medians, fills = design.medians(), np.zeros(design.width)
    fills[design.positions[: len(medians)]] = medians
    schema: Schema = MatrixSchema(names, fills[1:])
    # A sparse array's columns have only numbers for names, and there may be millions.
    if not hasattr(matrix, "tocsr"):
        schema = checked_schema(schema)
    frame = _with_outcome(given, rows, counted, request, spec, notes)
    frame.schema, frame.matrix = schema, design.centered(medians)
    combinations.check_outcome(frame, has_bins=False)
    return frame


def _is_whole_array(rows: Rows) -> bool:
    return rows.table.matrix is not None and are_all_usable(rows)


def _with_outcome(
    given: Data[Rows],
    rows: Data[Rows],
    counted: FirstPass,
    request: Request,
    spec: Spec,
    notes: list[Note],
) -> ModelFrame:
    """The frame of the `rows` that are used, with no terms yet."""
    _require_no_codes(rows, counted.sample, request)
    lacks_levels = request.every_level and not isinstance(rows, InMemory)
    outcome = request.outcome_of(every_target(rows) if lacks_levels else counted.targets)
    frame = ModelFrame.before_fit(rows, outcome, request.roles, spec, _NO_TERMS, counted)
    frame.given, frame.typed_notes = given, notes
    if counted.drawn is not None:
        notes.append(QuantilesFromSample(counted.drawn))
    if (spec.is_survey or frame.is_sampled) and not (spec.covariance or spec.penalized):
        frame.count_survey()
    return frame


def with_terms_learnt(frame: ModelFrame, plan: Plan, known: Sequence[Variable] = ()) -> ModelFrame:
    """The frame with the terms of a typed plan, learnt from its own rows."""
    spec, outcome, sample = frame.spec, frame.outcome, frame.sample
    in_memory, notes = isinstance(frame.parts, InMemory), list[Note](frame.typed_notes)
    schema = learn_schema(
        plan if outcome.cuts is None else replace(plan, intercept=True),
        InMemory(sample) if in_memory else frame.parts.map(Rows.one_outcome_each),
        sample,
        notes,
        threads=spec.threads or available_threads(),
        events_of=partial(_events, outcome),
        known=known,
        spanned=() if in_memory else columns_with_extremes(sample, plan.numbers),
        imputes=spec.missing == "impute",
        whole=frame.whole.schema if frame.whole else None,
        row_weight=frame.observations.row_weight,
    )
    if spec.selects:
        schema = scorecard.with_selection(schema, sample, spec, notes)
    if outcome.cuts is not None:
        schema = checked_schema(schema.with_cuts(outcome.cuts))
    frame = frame.with_schema(schema)
    frame.typed_notes, frame.learnt_from = notes, plan
    return frame


def _events(outcome: Outcome, rows: Rows) -> Floats:
    return outcome.response(rows.target)


# Special codes in the target, such as 999 for "not assessed". Each is a missing outcome.


class _CodedTarget(Exception):
    """The rows must be chosen again, without these."""

    def __init__(self, codes: Sequence[float]) -> None:
        self.codes = codes


def _require_no_codes(parts: Data[Rows], sample: Rows, request: Request) -> None:
    """The `sample` has the target's least and greatest values, which usually spares a pass."""
    roles, target = request.roles, sample.target
    if request.features or roles.others or roles.target.kind != "column":
        return
    if target.kind() != "number":
        return
    values, asked = target.numbers(), request.marks["special"].get(target.name)
    if asked and request.names_target_codes:
        codes = list(asked)
    elif may_be_code(values.min()) or may_be_code(values.max()):
        found = parts.reduce(_amounts, add).special_codes()
        codes = [code for code in found if asked is None or code in asked]
    else:
        return
    if codes := [code for code in codes if code not in roles.missing_in(target.name)]:
        raise _CodedTarget(codes)


def _without_codes(
    given: Data[Rows], request: Request, codes: Sequence[float]
) -> tuple[Data[Rows], Request]:
    """The model keeps them as missing values, so that it leaves them out of other rows too."""
    roles, absent = request.roles, tuple(map(plain_number, codes))
    name, declared = roles.target.columns[0], roles.missing_values
    if not isinstance(declared, dict):
        declared = dict.fromkeys(request.columns if declared else (), declared)
    roles = replace(roles, missing_values=declared | {name: roles.missing_in(name) + absent})
    note = CodesInTarget(name, absent)
    request = replace(request, roles=roles, notes=(*request.notes, note))
    return given.map(partial(_without, absent)), request


def _amounts(rows: Rows) -> NumberSummary:
    alone = replace(rows, table=table_of_columns([rows.target], rows.table.rows))
    return NumberSummary.of(Variable(rows.target.name), True, Observations(alone))


def _without(absent: Sequence[Label], rows: Rows) -> Rows:
    return replace(rows, target=rows.target.without(absent))
