"""The rows of a study, which are chosen, typed and imputed just as those of a fit are."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from oddsmith.data import InMemory
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gaps import of_known_values
from oddsmith.fitting.imputation import Imputer
from oddsmith.fitting.notes import on_incomplete_rows
from oddsmith.fitting.preparation import with_frame, with_terms_learnt
from oddsmith.fitting.request import request_of, rows_asked
from oddsmith.fitting.row_selection import rows_where
from oddsmith.io.columns import Label, match_labels
from oddsmith.io.streams.sources import DataSource, numbered
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Placement
from oddsmith.notes.rows import Imputed
from oddsmith.options import Spec, require
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.rows import Rows
from oddsmith.util.wording import quote


def in_formula(table: Table, name: str) -> str:
    """A column's name as a formula has it."""
    require(isinstance(name, str), "A column's name", name, "text")
    return f"`{table.column(name).name}`"


def as_target(table: Table, outcome: str) -> str:
    """A column's name, or else the left side of a formula, such as `deaths / patients`."""
    is_arithmetic = (
        isinstance(outcome, str) and not table.has(outcome) and set(outcome) & set("(/|")
    )
    return outcome if is_arithmetic else in_formula(table, outcome)


def study_frame(source: DataSource, spec: Spec, never_imputed: Iterable[str] = ()) -> ModelFrame:
    """The frame of a formula that names every column that the study reads."""
    require(spec.missing != "fill", "missing", "fill", "'drop', 'impute' or 'error' here")
    request = request_of(spec, source.header)
    tables = numbered(source.tables(None if source.is_small else request.columns))
    frame = with_frame(*rows_asked(tables, request, spec), spec, lambda frame: frame)
    frame.require_known_weighting()
    on_incomplete_rows(frame)
    if spec.missing != "impute":
        frame = of_known_values(frame)
    for name in never_imputed if spec.missing == "impute" else ():
        frame = _with_value(frame, name)
    # A study shows no coefficients, so where their knots lie is of no interest.
    frame.typed_notes = [note for note in frame.typed_notes if not isinstance(note, Placement)]
    return frame


def _with_value(frame: ModelFrame, name: str) -> ModelFrame:
    column, notes = frame.inputs[name], list(frame.typed_notes)
    parts = rows_where(
        frame.parts, lambda rows: ~column.gaps(rows.table), f"with no {quote(name)}", notes
    )
    if parts is frame.parts:
        return frame
    frame, plan = frame.with_rows(parts), frame.learnt_from
    assert plan is not None
    frame.typed_notes = notes
    return with_terms_learnt(frame, plan)


def completed(frame: ModelFrame) -> list[ModelFrame]:
    """The frame itself or, if its gaps are to be imputed, one for each draw. That adds a note."""
    if frame.spec.missing != "impute":
        return [frame]
    imputer, whole = Imputer.of(frame), frame.with_spec(replace(frame.spec, missing="drop"))
    gaps = tuple((each.name, int(marks.sum())) for each, marks in imputer.columns)
    frame.typed_notes = [*frame.typed_notes, Imputed(gaps, is_for_a_model=False)]
    return [whole.with_rows(InMemory(rows)) for rows in imputer.tables()]


def cases_of(used: Rows, is_sampled: bool) -> tuple[Rows, Floats, Floats]:
    """The rows with one outcome each, their weights, and how many independent cases each is."""
    rows = used.one_outcome_each()
    weights = np.ones(rows.table.rows) if rows.weights is None else rows.weight_values()
    assert weights is not None
    return rows, weights, used.sampled_cases() if is_sampled else weights


def levels_of(frame: ModelFrame, column: Input) -> list[Label]:
    """A category's levels as the data have them: 1 is a number, and a value label has its code."""
    found = frame.sample.table.column(column.name).labels().levels
    places = match_labels(column.level_names, found)
    return [
        name if at is None else found[at]
        for name, at in zip(column.level_names, places, strict=True)
    ]
