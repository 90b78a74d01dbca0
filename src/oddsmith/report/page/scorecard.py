"""A scorecard's own sections of the report: the card, its cut-offs, and the columns tried."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import logit

from oddsmith.analysis.cutoffs import by_grade, cutoffs
from oddsmith.analysis.diagnostics import variance_inflation
from oddsmith.analysis.drift import drift
from oddsmith.analysis.term_tests import term_tests
from oddsmith.fitting.baseline import with_baseline, with_population_baseline
from oddsmith.fitting.frame import ModelFrame
from oddsmith.report.numbers import p_value, share, unitless, whole
from oddsmith.report.page.blocks import Paragraph, Section
from oddsmith.report.page.subject import Subject
from oddsmith.report.scorecard import base_rows, bin_rows, card_rules, least_approved, overrides_of
from oddsmith.report.tables import PrintedTable, Row
from oddsmith.result.card import scale_of, selection
from oddsmith.result.cautions import GIVEN_THE_BINS, is_tested_given_bins
from oddsmith.result.record import Scale
from oddsmith.result.result import Result

# Rows times coefficients cubed. Beyond it, refitting without each column would take minutes.
_MOST_WORK = 10**11
_MOST_CUTOFFS = 30

_Column: TypeAlias = tuple[str, Callable[[Any], str]]
"""A column's header, and the function that formats its values."""


def card_section(subject: Subject) -> Section | None:
    model, scale = subject.model, subject.model.scale
    if not scale:
        return None
    rows = base_rows(model)
    for term, bins in bin_rows(model):
        rows += [Row(model.label_of(term.column)), *bins]
    notes = [
        "Rows, event rates and evidence are of the development rows, as they were drawn. Evidence "
        "is the weight of evidence.",
        f"A score's risk is 1 / (1 + exp((points - {scale.offset:.6f}) / {scale.factor:.6f})).",
    ]
    header = ["Bin", "Points", "Rows", "Event rate", "Evidence"]
    table = PrintedTable(header, rows, name="Card", notes=notes, heading_column="Column")
    rules = Paragraph(" ".join(card_rules(model)))
    return Section("The card", [rules, table, *_overrides(model), *_reason_codes(model)])


def _overrides(model: Result) -> Iterator[PrintedTable]:
    if rows := [Row(model.label_of(column), rest) for column, *rest in overrides_of(model)]:
        header = ["Column", "Bin", "Points", "How"]
        notes = ["Where gaps have a rule, the card shows the evidence that it gave them."]
        yield PrintedTable(
            header, rows, "Overrides", "Overrides", "", notes, word_columns=["Bin", "How"]
        )


def _reason_codes(model: Result) -> Iterator[PrintedTable]:
    codes, columns = (
        scale_of(model).reason_codes or {},
        (e.column for e in model.schema.bins.values()),
    )
    if rows := [Row(model.label_of(each), [codes[each]]) for each in columns if each in codes]:
        notes = [
            "Columns that share a code give it once, for the sum of the points that they lose."
        ]
        header, title = ["Column", "Code"], "Reason codes"
        yield PrintedTable(header, rows, title, title, notes=notes, word_columns=["Code"])


def cutoffs_section(subject: Subject) -> Section | None:
    scale = subject.model.scale
    if not scale:
        return None
    if scale.grades:
        tables = [_cutoffs(subject, scale), _grades(subject, scale), _gains(subject, scale)]
        return Section("Cut-offs and grades", tables)
    return Section("Cut-offs", [_cutoffs(subject, scale), _gains(subject, scale)])


def columns_section(subject: Subject) -> Section | None:
    if not subject.model.scale:
        return None
    return Section("The columns", [_selection(subject), *_stability(subject), *_tests(subject)])


def _cutoffs(subject: Subject, scale: Scale) -> PrintedTable:
    every = cutoffs(scale, subject.performance.scored, None)
    step = next((at for at in (1, 2, 5, 10, 20, 50) if len(every) <= _MOST_CUTOFFS * at), 100)
    scores, chosen, model = set(every.index[every.index % step == 0]), None, subject.model
    if (model.threshold_choice or model.threshold != 0.5) and 0 < model.threshold < 1:
        scores.add(chosen := float(least_approved(model, model.threshold)))
    content = _formatted(
        cutoffs(scale, subject.performance.scored, sorted(scores)),
        ("Cut-off", lambda score: f"{score:g} (chosen)" if score == chosen else whole(score)),
        approval_rate=("Approval rate", share),
        bad_rate=("Bad rate", share),
        expected_bad_rate=("Expected bad rate", share),
        declined_bad_rate=("Declined bad rate", share),
        bads_declined=("Bads declined", share),
    )
    title = "Approving from each score"
    return PrintedTable(*content, name="Cut-offs", title=title, scope=subject.scope)


def _grades(subject: Subject, scale: Scale) -> PrintedTable:
    content = _formatted(
        by_grade(scale, subject.performance.scored),
        ("Grade", str),
        from_points=("From points", lambda points: "" if np.isnan(points) else _score(points)),
        rows=("Rows", whole),
        share=("Share", share),
        bads=("Bads", whole),
        bad_rate=("Bad rate", share),
        expected_bad_rate=("Expected bad rate", share),
        p_value=("Jeffreys p-value", p_value),
    )
    notes = [
        "A small p-value says that the grade's risk is understated. Loans count as independent."
    ]
    return PrintedTable(*content, "Grades", "Rating grades", subject.scope, notes)


def _score(points: float) -> str:
    return f"{points:g}" if points % 1 else whole(points)


def _gains(subject: Subject, scale: Scale) -> PrintedTable:
    def points(risk: float) -> str:
        return whole(scale.points(logit(np.clip(risk, 1e-300, 1 - 1e-16))))

    content = _formatted(
        subject.performance.scored.gains(),
        ("Band", str),
        lowest_risk=("Points up to", points),
        mean_risk=("Mean risk", share),
        event_rate=("Event rate", share),
        share_of_rows=("Rows so far", share),
        share_of_events=("Events so far", share),
        lift=("Lift", unitless),
    )
    title = "Gains, from the riskiest band down"
    return PrintedTable(*content, name="Gains", title=title, scope=subject.scope)


def _selection(subject: Subject) -> PrintedTable:
    content = _formatted(
        selection(subject.model),
        ("Column", subject.model.label_of),
        information_value=("Information value", unitless),
        kept=("Kept", lambda is_kept: "yes" if is_kept else "no"),
        reason=("Reason", subject.labelled_sentence),
    )
    return PrintedTable(
        *content,
        name="Selection",
        title="The columns that were tried",
        scope="On the development rows.",
        word_columns=["Reason"],
    )


def _stability(subject: Subject) -> Iterator[PrintedTable]:
    model = subject.model
    if not (subject.performance.is_external and model.baseline):
        return
    if not model.baseline.scores and subject.frame.is_own:  # Its points were set by hand.
        model = with_population_baseline(
            with_baseline(model, subject.frame.parts), subject.frame.parts
        )
    content = _formatted(
        drift(ModelFrame(model, (subject.test or subject.frame).source, outcomes=False)),
        ("Column", model.label_of),
        psi=("PSI", unitless),
        verdict=("Verdict", str),
        missing=("Missing", whole),
        unseen=("New labels", whole),
        out_of_range=("Outside the earlier range", whole),
    )
    yield PrintedTable(
        *content,
        name="Stability",
        title="Stability",
        scope="The test rows against the development rows, over the card's own bins.",
        notes=["PSI is the population stability index. Over 0.1 is moved, and over 0.25 shifted."],
    )


def _tests(subject: Subject) -> Iterator[PrintedTable]:
    model, frame = subject.model, subject.frame
    is_affordable = model.rows * model.estimates.size**3 <= _MOST_WORK
    if not (is_tested_given_bins(model) and is_affordable and model.schema.terms):
        return
    tests = term_tests(model, lambda: frame).assign(
        coefficient=model.estimates[model.schema.intercept :],
        inflation=variance_inflation(frame)["vif"].to_numpy(),
    )
    content = _formatted(
        tests,
        ("Column", subject.labelled_term),
        coefficient=("Coefficient", unitless),
        statistic=("Statistic", unitless),
        p_value=("p-value", p_value),
        inflation=("Variance inflation", unitless),
    )
    note = "The bins were chosen from the same outcomes, so these p-values flatter every column."
    yield PrintedTable(
        *content,
        name="Tests",
        title=f"Likelihood-ratio tests, {GIVEN_THE_BINS}",
        scope=f"On {subject.own_rows}.",
        notes=[note],
    )


def _formatted(
    frame: pd.DataFrame, index: _Column, **columns: _Column
) -> tuple[list[str], list[Row]]:
    """The header and the rows of a table of the frame's index and of the columns named."""
    shown = [index, *columns.values()]
    values = [frame.index.tolist(), *(frame[name].tolist() for name in columns)]
    texts = (map(formatted, own) for (_, formatted), own in zip(shown, values, strict=True))
    rows = [Row(name, cells) for name, *cells in zip(*texts, strict=True)]
    return [header for header, _ in shown], rows
