"""A scorecard's own sections: the card, its decisions, and the columns that were tried."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from oddsmith.analysis.diagnostics import variance_inflation
from oddsmith.analysis.drift import drift
from oddsmith.analysis.lending import by_grade, cutoffs
from oddsmith.analysis.likelihood import term_tests
from oddsmith.analysis.study import GIVEN_THE_BINS, is_tested_given_bins
from oddsmith.fitting.frame import ModelFrame
from oddsmith.report.page import numbers
from oddsmith.report.page.blocks import Section, Table, Text, level
from oddsmith.report.page.numbers import index, share, whole
from oddsmith.report.page.subject import Subject
from oddsmith.report.scorecard import REFUSED, card_lines, card_rules, points_digits
from oddsmith.result import card

# Rows times coefficients cubed. Beyond it, refitting without each column would take minutes.
_MOST_WORK = 10**11
_MOST_CUTOFFS = 30


def the_card(subject: Subject) -> Section | None:
    model = subject.model
    if not model.scale:
        return None
    digits = points_digits(model)
    base = numbers.fixed(card.card_records(model)[0]["points"], digits)
    rows = [["Bin", "Points", "Rows", "Event rate", "Evidence"], [card.BASE, base]]
    for term, lines in card_lines(model):
        rows.append([model.label_of(term.column)])
        for line in lines:
            points = REFUSED if line.points is None else numbers.fixed(line.points, digits)
            seen = (
                shown(each)
                for shown, each in zip((whole, share, index), line.seen or (), strict=False)
            )
            rows.append([level(line.name), points, *seen])
    notes = [
        "Rows, event rates and evidence are of the development rows, as they were drawn. Evidence "
        "is the weight of evidence.",
        f"A score's risk is 1 / (1 + exp((points - {model.scale.offset:.6f}) / "
        f"{model.scale.factor:.6f})).",
    ]
    table = Table("Card", "", "", rows, notes, heading_column="Column")
    return Section("The card", [Text(" ".join(card_rules(model))), table])


def decisions(subject: Subject) -> Section | None:
    if not (scale := subject.model.scale):
        return None
    scored, scope = subject.found.scored, f"On {subject.found.where}."
    every = cutoffs(scale, scored, None)
    step = next((at for at in (1, 2, 5, 10, 20, 50) if len(every) <= _MOST_CUTOFFS * at), 100)
    columns: dict[str, Any] = {
        "approval_rate": ("Approval rate", share),
        "bad_rate": ("Bad rate", share),
        "expected_bad_rate": ("Expected bad rate", share),
        "declined_bad_rate": ("Declined bad rate", share),
        "bads_declined": ("Bads declined", share),
    }
    rows = _rows(every[every.index % step == 0], "Cut-off", whole, columns)
    tables = [Table("Cut-offs", "Approving from each score", scope, rows)]
    if scale.grades:
        columns = {
            "from_points": ("From points", lambda at: "" if np.isnan(at) else f"{at:g}"),
            "rows": ("Rows", whole),
            "share": ("Share", share),
            "bads": ("Bads", whole),
            "bad_rate": ("Bad rate", share),
            "expected_bad_rate": ("Expected bad rate", share),
        }
        rows = _rows(by_grade(scale, scored), "Grade", str, columns)
        tables.append(Table("Grades", "Rating grades", scope, rows))

    def points(risk: float) -> str:
        return whole(scale.points(logit(np.clip(risk, 1e-300, 1 - 1e-16))))

    columns = {
        "lowest_risk": ("Points up to", points),
        "mean_risk": ("Mean risk", share),
        "event_rate": ("Event rate", share),
        "share_of_rows": ("Rows so far", share),
        "share_of_events": ("Events so far", share),
        "lift": ("Lift", index),
    }
    rows = _rows(scored.gains(), "Band", str, columns)
    tables.append(Table("Gains", "Gains, from the riskiest band down", scope, rows))
    return Section("Cut-offs and grades" if scale.grades else "Cut-offs", tables)


def selection(subject: Subject) -> Section | None:
    model = subject.model
    if not model.scale:
        return None
    columns = {
        "information_value": ("Information value", index),
        "kept": ("Kept", lambda is_kept: "yes" if is_kept else "no"),
        "reason": ("Reason", subject.sentence),
    }
    rows = _rows(card.selection(model), "Column", model.label_of, columns)
    scope = "On the development rows."
    tried = Table("Selection", "The columns that were tried", scope, rows, words=["Reason"])
    return Section("The columns", [tried, *_stability(subject), *_tests(subject)])


def _stability(subject: Subject) -> Iterator[Table]:
    model = subject.model
    if not (subject.found.is_external and model.baseline):
        return
    columns = {
        "psi": ("PSI", index),
        "verdict": ("Verdict", str),
        "missing": ("Missing", whole),
        "unseen": ("New labels", whole),
        "out_of_range": ("Outside the earlier range", whole),
    }
    found = drift(ModelFrame(model, (subject.test or subject.study).source, outcomes=False))
    scope = "The test rows against the development rows, over the card's own bins."
    note = "PSI is the population stability index. Over 0.1 is moved, and over 0.25 shifted."
    rows = _rows(found, "Column", model.label_of, columns)
    yield Table("Stability", "Stability", scope, rows, [note])


def _tests(subject: Subject) -> Iterator[Table]:
    model, study = subject.model, subject.study
    is_affordable = model.rows * model.estimates.size**3 <= _MOST_WORK
    if not (is_tested_given_bins(model) and is_affordable and model.schema.terms):
        return
    tests = term_tests(model, lambda: study).assign(
        coefficient=model.estimates[model.schema.intercept :],
        inflation=variance_inflation(study)["vif"].to_numpy(),
    )
    columns = {
        "coefficient": ("Coefficient", index),
        "statistic": ("Statistic", index),
        "p_value": ("p-value", numbers.p_value),
        "inflation": ("Variance inflation", index),
    }
    note = "The bins were chosen from the same outcomes, so these p-values flatter every column."
    rows, title = (
        _rows(tests, "Column", subject.term, columns),
        f"Likelihood-ratio tests, {GIVEN_THE_BINS}",
    )
    yield Table("Tests", title, f"On {subject.own_rows}.", rows, [note])


def _rows(
    frame: pd.DataFrame, first: str, named: Callable[[Any], str], columns: dict[str, Any]
) -> list[list[str]]:
    """`columns` has each one's header, and how to show its values."""
    lines = zip(frame.index, frame[list(columns)].to_numpy(object).tolist(), strict=True)
    return [
        [first, *(header for header, _ in columns.values())],
        *(
            [
                named(name),
                *(shown(at) for (_, shown), at in zip(columns.values(), row, strict=True)),
            ]
            for name, row in lines
        ),
    ]
