"""The tables of a paper: who was studied, and the effects that were found."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.analysis.comparisons import Per
from oddsmith.analysis.description import DIFFERENCE, described
from oddsmith.analysis.odds_ratios import effects_table
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gathering import gathered
from oddsmith.io.columns import CategoryColumn, Column, Labels
from oddsmith.linalg.arrays import Indices
from oddsmith.report import numbers
from oddsmith.report.effects import (
    class_heading,
    effect_lines,
    effect_name,
    interval_note,
    is_in_own_units,
    scale_note,
)
from oddsmith.report.facts import method_of
from oddsmith.report.summary import title
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.result import Result
from oddsmith.terms.outcome import Outcome

_MOST_CLASSES = 6


def manuscript_tables(
    model: Result, source: Any, per: Per, crude: bool, by: str | None
) -> list[PrintedTable]:
    training = ModelFrame.of_training_rows(model, source)
    tables = [
        _characteristics(training),
        _effects(model, effects_table(training.complete, per, crude, 0.95, readable=True)),
    ]
    if by:
        within = effects_table(
            ModelFrame.of_training_rows(model, source, by).complete, per, False, 0.95, readable=True
        )
        tables.append(_subgroups(model, within))
    return tables


def description_table(frame: pd.DataFrame) -> PrintedTable:
    """Table 1, from the frame that `oddsmith.describe` gives."""
    by = frame.columns.name
    everyone, *groups = frame.columns
    last = [groups.pop()] if len(groups) > 2 and groups[-1].strip("()") == DIFFERENCE else []
    header = ["Characteristic", everyone, *(f"{by}: {name}" for name in groups), *last]
    rows = []
    for variable, own in groupby(frame.itertuples(name=None), key=lambda row: row[0][0]):
        levels = [Row(index[1], cells, indented=True) for index, *cells in own]
        statistic = levels[0].name
        if statistic in ("n", "n (%)"):
            rows.append(Row(f"{variable}, {statistic}", levels.pop(0).cells))
        elif statistic.startswith(("mean (", "median (")):
            rows.append(Row(variable))
        else:
            rows.append(Row(f"{variable}, n (%)"))
        rows += levels
    return PrintedTable(
        header,
        rows,
        name="Characteristics",
        title=f"Characteristics, by {by}" if by else "Characteristics",
        notes=["Percentages of levels are of the rows that have a value."]
        + [f"{DIFFERENCE} is the standardised mean difference between the groups."] * len(last),
    )


def _characteristics(training: ModelFrame) -> PrintedTable:
    model, used = training.model, gathered(training.parts, "Table 1").part
    by = _classes_of(model.outcome, used.one_outcome_each().target)
    frame = described(used, training.inputs.values(), by, model.labels or {}, training.is_sampled)
    table = description_table(frame)
    notes = list(table.notes)
    if training.is_sampled:
        notes.append("Counts are unweighted; percentages, means and quantiles are weighted.")
    if left_out := model.statistics.incomplete:
        notes.append(f"Rows that had a missing predictor ({left_out:,}) are not included.")
    return replace(table, notes=notes)


def _classes_of(outcome: Outcome, target: Column) -> CategoryColumn | None:
    """Each row's class, if there are few enough classes for each to have a column of Table 1."""
    judged = outcome.judged
    classes = judged.target_classes
    if not 0 < len(classes) <= _MOST_CLASSES:
        return None
    response = outcome.judged_response(target)
    if judged.counted:
        places: Indices = response.astype(np.intp)
    else:
        places = judged.class_family.places(response, judged.event_place)
    return CategoryColumn(outcome.column, None, Labels(places, classes))


def _effects(model: Result, frame: pd.DataFrame) -> PrintedTable:
    # By the prefix of its columns in the frame, the name of each kind of effect.
    kinds = {"": "Adjusted"}
    if "crude_estimate" in frame:
        # Weights may adjust, as inverse-probability weights do, so such an effect is not crude.
        is_weighted = model.settings.weighting == "sampling"
        kinds = {"crude_": "Weighted univariable" if is_weighted else "Crude"} | kinds
    header = ["", "Events / rows" if model.outcome.counts_events else "Rows"]
    for kind in kinds.values():
        header += [f"{kind} {effect_name(model.outcome)} (95% CI)", "p-value"]
    rows = []
    for heading, own in _by_class(model, frame):
        if heading:
            rows.append(Row(heading))
        rows += _effect_rows(model, own, list(kinds))
    if model.uncertainty is None:  # The adjusted effects then have no p-values.
        header = header[:-1]
        rows = [row._replace(cells=row.cells[: len(header) - 1]) for row in rows]
    caption, notes = title(model, model.label_of(model.target)), list(_effect_notes(model, frame))
    return PrintedTable(header, rows, name="Effects", title=caption, notes=notes)


def _effect_rows(model: Result, frame: pd.DataFrame, prefixes: list[str]) -> Iterator[Row]:
    lines = effect_lines(frame)
    for line, following in zip_longest(lines, lines[1:]):
        effect = line.effect
        if effect is None:
            yield Row(line.label)
            continue
        cells = [_counts(effect)]
        for prefix in prefixes:
            cells += _effect_and_p_value(model, effect, prefix)
        yield line.with_cells(cells)
        is_last_level = not (following and following.indented)
        if is_last_level and not math.isnan(effect.trend_p_value):
            blanks = [""] * (len(cells) - 1)
            p_value = numbers.p_value(effect.trend_p_value)
            yield Row("test for trend", [*blanks, p_value], indented=True)


def _subgroups(model: Result, frame: pd.DataFrame) -> PrintedTable:
    by = model.label_of(str(frame.index.names[0]))
    groups = dict(list(frame.groupby(level=0, sort=False)))
    rows = []
    for of_one_class in zip(*(_by_class(model, each) for each in groups.values()), strict=True):
        headings, frames = zip(*of_one_class, strict=True)
        if headings[0]:
            rows.append(Row(headings[0]))
        tested = set()
        for across in zip(*map(effect_lines, frames), strict=True):
            first = across[0]
            if first.effect is None:
                rows.append(Row(first.label))
                continue
            cells = [_effect_and_p_value(model, line.effect, "")[0] for line in across]
            if first.effect.variable not in tested:  # One test serves all of a column's levels.
                cells.append(numbers.p_value(first.effect.interaction_p_value))
                tested.add(first.effect.variable)
            rows.append(first.with_cells(cells))
    note = (
        "Each column in turn is crossed with the subgroups, in place of any interactions of its "
        "own, and adjusted for the others. Intervals are Wald's."
    )
    if ((frame["events"] == 0) | (frame["events"] == frame["rows"]))[frame["rows"] > 0].any():
        note += (
            " Where a cell has only one outcome, its estimate would be infinite, so a weak prior "
            "keeps it finite and its interval is rough."
        )
    return PrintedTable(
        ["", *(f"{by}: {name}" for name in groups), "p-value for interaction"],
        rows,
        name="Subgroups",
        title=f"{effect_name(model.outcome).capitalize()}s (95% CI) within the subgroups of {by}",
        notes=[note],
    )


def _by_class(model: Result, frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each class's heading and effects. A model of one equation has an empty heading."""
    if not model.distribution.by_class:
        return [("", frame)]
    parts: Any = frame.groupby(level="class", sort=False)
    reference = model.outcome.reference
    return [(class_heading(model, label), own) for label, own in parts if label != reference]


def _effect_and_p_value(model: Result, effect: Any, prefix: str) -> list[str]:
    as_ratio = bool(model.outcome.ratio)
    if effect.kind == "reference":
        return ["1 (reference)" if as_ratio else "0 (reference)", ""]
    if prefix and effect.kind == "interaction":  # An interaction has no crude effect.
        return ["", ""]
    estimate, lower, upper, p_value = (
        getattr(effect, prefix + name) for name in ("estimate", "lower", "upper", "p_value")
    )
    return [numbers.effect(estimate, lower, upper, as_ratio), numbers.p_value(p_value)]


def _counts(effect: Any) -> str:
    known = (each for each in (effect.events, effect.rows) if not math.isnan(each))
    return " / ".join(map(numbers.whole, known))


def _effect_notes(model: Result, frame: pd.DataFrame) -> Iterator[str]:
    outcome, settings, kinds = model.outcome, model.settings, set(frame["kind"])
    if not model.derivation:
        complete = model.statistics.rows
        rows = f"the {complete:,} complete rows" if complete < model.rows else f"{complete:,} rows"
        yield f"Adjusted for all the terms shown, on {rows}."
    if not (outcome.ratio or is_in_own_units(outcome)):
        yield scale_note(model)
    if "crude_estimate" in frame:
        weights = ", with the same weights" if settings.weighting == "sampling" else ""
        yield f"Each column's effect alone is from the same rows{weights}."
    if outcome.is_ordered:
        yield f"{effect_name(outcome).capitalize()}s are of a higher level."
    if "curve" in kinds:
        yield "A curved effect is shown between two of its values."
    if "interaction" in kinds and outcome.ratio:
        yield f"An interaction's row is a ratio of {outcome.ratio}s."
    if model.uncertainty:
        yield interval_note(model, set(frame["interval"]))
    if model.method == "penalized" and not model.uncertainty:
        yield "A penalty shrinks the adjusted effects, which have no intervals."
    if model.correlation:
        yield f"Fitted by {method_of(model)}."
    if settings.survey:
        yield "Errors allow for the survey's design."
    elif settings.covariance:
        clusters = model.roles.cluster and f", with clusters by {model.roles.cluster}"
        yield f"Errors are robust{clusters or ''}."
    if model.distribution.is_bounded:
        yield from (str(note) for note in model.typed_notes if note.topic == "uncertainty")
    if model.pooling:
        yield "Missing values were imputed."
