"""What a validator asks of a scorecard, beside the tables of every report."""

import math
from typing import Any

import pandas as pd

from oddsmith.analysis.diagnostics import variance_inflation
from oddsmith.analysis.drift import drift
from oddsmith.analysis.lending import by_grade, cutoffs
from oddsmith.analysis.likelihood import term_tests
from oddsmith.analysis.performance import Performance
from oddsmith.analysis.study import GIVEN_THE_BINS, Study, is_tested_given_bins
from oddsmith.fitting.frame import ModelFrame
from oddsmith.output.documents import Sheet
from oddsmith.result import card

# Rows times coefficients cubed. Beyond it, refitting without each column would take minutes.
_MOST_WORK = 10**11


def card_sheets(study: Study, found: Performance, test: ModelFrame | None) -> list[Sheet]:
    """Their numbers are numbers."""
    model, scale = study.model, card.scale_of(study.model)
    every = cutoffs(scale, found.scored, None)
    step = next((each for each in (1, 2, 5, 10, 20, 50) if len(every) <= 30 * each), 100)
    selection = card.selection(model)
    selection["kept"] = selection["kept"].map({True: "yes", False: "no"})
    where = f"On {found.where}."
    sheets = [
        _sheet("Selection", "The columns that were tried", selection),
        _sheet("Cut-offs", "Approving from each score", every[every.index % step == 0], where),
    ]
    if scale.grades:
        sheets.append(_sheet("Grades", "Rating grades", by_grade(scale, found.scored), where))
    if test is not None and model.baseline:
        note = "The population stability index of the test rows, over the card's own bins."
        sheets.append(
            _sheet(
                "Stability",
                "Stability",
                drift(ModelFrame(model, test.source, outcomes=False)),
                note,
            )
        )
    if is_tested_given_bins(model) and model.rows * model.estimates.size**3 <= _MOST_WORK:
        tests = term_tests(model, lambda: study)[["statistic", "p_value"]].rename_axis("column")
        tests.insert(0, "coefficient", model.estimates[model.schema.intercept :])
        note = (
            "The bins were chosen from the same outcomes, so these p-values flatter every column."
        )
        tests = tests.assign(variance_inflation=variance_inflation(study)["vif"].to_numpy())
        sheets.append(_sheet("Tests", f"Likelihood-ratio tests, {GIVEN_THE_BINS}", tests, note))
    return sheets


def points_sheet(study: Study) -> Sheet:
    frame = pd.DataFrame(
        card.card_records(study.model),
        columns=["column", "bin", "points", "rows", "event_rate", "woe"],
    )
    note = "Add the base points and those of each column's bin. A value in no bin gets 0."
    return _sheet("Card", "The card", frame.set_index("column"), note)


def as_text(sheet: Sheet) -> list[list[str]]:
    def shown(title: str, value: Any) -> str:
        if not isinstance(value, float | int):
            return str(value)
        if any(word in title.lower() for word in ("rate", "share", "bads declined")):
            return f"{value:.1%}"
        return f"{value:,.0f}" if value % 1 == 0 or abs(value) > 1000 else f"{value:z.3f}"

    header, *rows = sheet.rows
    return [
        list(header),
        *([shown(*pair) for pair in zip(header, row, strict=True)] for row in rows),
    ]


def _sheet(name: str, title: str, frame: pd.DataFrame, *notes: str) -> Sheet:
    frame = frame.reset_index()
    header = [
        str(each).replace("_", " ").capitalize().replace("Psi", "PSI").replace("Woe", "Evidence")
        for each in frame
    ]
    cells = [
        ["" if isinstance(each, float) and math.isnan(each) else each for each in row]
        for row in frame.astype(object).to_numpy().tolist()
    ]
    return Sheet(name, title, [header, *cells], notes)
