"""The tables of a paper: who was studied, and the effects that were found."""

import math
from collections.abc import Collection
from dataclasses import replace
from itertools import groupby
from typing import Any

import pandas as pd

from oddsmith.analysis.comparisons import PROFILE, YES_OR_NO, Per
from oddsmith.analysis.description import described
from oddsmith.analysis.ratios import effects_table
from oddsmith.analysis.study import Study
from oddsmith.fitting.gathering import gathered
from oddsmith.io.columns import CategoryColumn, Labels
from oddsmith.report import numbers as figures
from oddsmith.report.documents import INDENT, Sheet
from oddsmith.report.facts import interval_method
from oddsmith.report.summary import title
from oddsmith.result.result import Result

_MOST_CLASSES = 6


def manuscript_tables(
    model: Result, source: Any, per: Per, crude: bool, by: str | None
) -> list[Sheet]:
    study = Study(model, source)
    sheets = [
        _who(study),
        effects_sheet(model, effects_table(study.complete, per, crude, 0.95, readable=True)),
    ]
    if by:
        within = effects_table(Study(model, source, by).complete, per, False, 0.95, readable=True)
        sheets.append(_subgroups(model, within))
    return sheets


def description_sheet(frame: pd.DataFrame) -> Sheet:
    by = frame.columns.name
    rows = [
        [
            "Characteristic",
            *(f"{by}: {name}" if at else name for at, name in enumerate(frame.columns)),
        ]
    ]
    for variable, own in groupby(frame.itertuples(name=None), key=lambda row: row[0][0]):
        lines = [(index[1], list(cells)) for index, *cells in own]
        if lines[0][0] in ("n", "n (%)"):
            statistic, cells = lines.pop(0)
            rows.append([f"{variable}, {statistic}", *cells])
        else:
            rows.append(
                [variable + ", n (%)" * (not lines[0][0].startswith(("mean (", "median (")))]
            )
        rows += [[INDENT + statistic, *cells] for statistic, cells in lines]
    notes = ["Percentages of levels are of the rows that have a value."]
    return Sheet("Characteristics", "Characteristics" + f", by {by}" * bool(by), rows, notes)


def _who(study: Study) -> Sheet:
    model, used = study.model, gathered(study.training.parts, "Table 1").part
    rows = used.one_outcome_each()
    judged, by = model.outcome.judged, None
    if 0 < len(judged.classes) <= _MOST_CLASSES:
        places = judged.class_family.places(
            model.outcome.judged_response(rows.target), judged.event_place
        )
        by = CategoryColumn(model.target, None, Labels(places, judged.classes))
    sampled, labels = study.is_sampled, model.labels or {}
    sheet = description_sheet(described(used, study.inputs.values(), by, labels, sampled))
    notes = [
        *sheet.notes,
        *["Counts are unweighted; percentages, means and quantiles are weighted."] * sampled,
    ]
    if left_out := model.statistics.incomplete:
        notes.append(f"Rows that had a missing predictor ({left_out:,}) are not included.")
    return replace(sheet, notes=notes)


def with_interval(model: Result, estimate: float, lower: float, upper: float) -> str:
    """From the scale of the predictor."""
    if math.isnan(estimate):
        return ""
    return figures.effect(estimate, lower, upper, model.distribution.has_classes)


def laid_out(frame: pd.DataFrame) -> list[tuple[str, Any]]:
    """Each row's label and its figures, with headings, which have none."""
    lines: list[tuple[str, Any]] = []
    for (variable, condition), own in groupby(
        frame.itertuples(), key=lambda row: (row.variable, row.condition)
    ):
        rows, where = list(own), f", where {condition}" * bool(condition)
        if len(rows) == 1 and rows[0].kind not in ("level", "reference"):
            change = "" if rows[0].comparison == YES_OR_NO else f", {rows[0].comparison}"
            lines.append((f"{variable}{change}{where}", rows[0]))
        else:
            lines += [
                (f"{variable}{where}", None),
                *((f"{INDENT}{row.comparison}", row) for row in rows),
            ]
    return lines


def by_class(model: Result, frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """With a heading for each class, if there are several."""
    if not model.distribution.by_class:
        return [("", frame)]
    target, reference = model.label_of(model.target), model.outcome.reference
    parts: Any = frame.groupby(level="class", sort=False)
    return [
        (f"{target}: {label} against {reference}", own)
        for label, own in parts
        if label != reference
    ]


def effects_sheet(model: Result, frame: pd.DataFrame) -> Sheet:
    word = "odds ratio" if model.distribution.has_classes else "difference"
    # Weights may adjust, as inverse-probability weights do, so an effect under them is not crude.
    alone = "Weighted univariable" if model.settings.weighting == "sampling" else "Crude"
    sides = {"crude_": alone} if "crude_estimate" in frame else {}
    header = ["", "Events / rows" if model.distribution.has_event else "Rows"]
    for side in (sides := sides | {"": "Adjusted"}).values():
        header += [f"{side} {word} (95% CI)", "p-value"]
    rows = [header]
    for heading, own in by_class(model, frame):
        rows += [[heading]] * bool(heading)
        lines = laid_out(own)
        for (label, row), (following, _) in zip(lines, [*lines[1:], ("", None)], strict=False):
            rows.append(
                [label]
                if row is None
                else [label, _counts(row), *(c for side in sides for c in _cells(model, row, side))]
            )
            if row and not following.startswith(INDENT) and not math.isnan(row.trend_p_value):
                rows.append(
                    [
                        f"{INDENT}test for trend",
                        *[""] * (len(header) - 2),
                        _p_value(row.trend_p_value),
                    ]
                )
    if model.uncertainty is None:
        rows = [row[: len(header) - 1] for row in rows]
    return Sheet(
        "Effects",
        title(replace(model, outcome=replace(model.outcome, column=model.label_of(model.target)))),
        rows,
        _notes(model, frame),
    )


def _subgroups(model: Result, frame: pd.DataFrame) -> Sheet:
    by = model.label_of(str(frame.index.names[0]))
    groups = dict(list(frame.groupby(level=0, sort=False)))
    rows = [["", *(f"{by}: {name}" for name in groups), "p-value for interaction"]]
    for headed in zip(*(by_class(model, each) for each in groups.values()), strict=True):
        rows += [[headed[0][0]]] * bool(headed[0][0])
        tested = set()
        for lines in zip(*(laid_out(own) for _, own in headed), strict=True):
            (label, first), cells = lines[0], [""] * len(groups)
            if first is not None:
                cells = [_cells(model, row, "")[0] for _, row in lines]
            is_new = first is not None and first.variable not in tested
            rows.append([label, *cells, _p_value(first.interaction_p_value) if is_new else ""])
            tested.add(first and first.variable)
    note = (
        "Each column in turn is crossed with the subgroups, in place of any interactions of its "
        "own, and adjusted for the others. Intervals are Wald's."
    )
    word = "Odds ratios" if model.distribution.has_classes else "Differences"
    return Sheet("Subgroups", f"{word} (95% CI) within the subgroups of {by}", rows, [note])


def _cells(model: Result, row: Any, side: str) -> list[str]:
    if row.kind == "reference":
        return [f"{1 if model.distribution.has_classes else 0} (reference)", ""]
    estimate, lower, upper, p_value = (
        getattr(row, side + name) for name in ("estimate", "lower", "upper", "p_value")
    )
    absent = "" if side and row.kind == "interaction" else "not estimable"
    return [with_interval(model, estimate, lower, upper) or absent, _p_value(p_value)]


def _counts(row: Any) -> str:
    if math.isnan(row.rows):
        return ""
    return ("" if math.isnan(row.events) else f"{row.events:,.0f} / ") + f"{row.rows:,.0f}"


def _p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def on_intervals(model: Result, methods: Collection[str]) -> str:
    if PROFILE not in methods:
        return f"Intervals are {interval_method(model)}."
    rest = ", but where an effect rests on several coefficients they are Wald's" * (
        "Wald" in methods
    )
    return f"Adjusted intervals are from the {PROFILE}{rest}. P-values are Wald's."


def _notes(model: Result, frame: pd.DataFrame) -> list[str]:
    kinds, odds = set(frame["kind"]), model.distribution.has_classes
    sampled, complete = model.settings.weighting == "sampling", model.statistics.rows
    rows = f"the {complete:,} complete rows" if complete < model.rows else f"{complete:,} rows"
    notes = {
        f"Adjusted for all the terms shown, on {rows}.": not model.derivation,
        "Each column's effect alone is from the same rows"
        + ", with the same weights" * sampled
        + ".": "crude_estimate" in frame,
        "Odds ratios are of a higher level.": model.outcome.is_ordered,
        "A curved effect is shown between two of its values.": "curve" in kinds,
        "An interaction's row is a ratio of odds ratios.": "interaction" in kinds and odds,
        on_intervals(model, set(frame["interval"])): model.uncertainty,
        "A penalty shrinks the adjusted effects, which have no intervals.": model.method
        == "penalized",
        "Errors allow for the survey's design.": model.settings.survey,
        "Errors are robust.": model.settings.covariance and not model.settings.survey,
        "Missing values were imputed.": model.pooling,
    }
    return [note for note, holds in notes.items() if holds]
