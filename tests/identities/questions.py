"""Everything that can be asked of a model. Between them, the calls use every parameter."""

import inspect
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import oddsmith
from oddsmith.result.result import result_of

# These stand for what only a case can supply.
ROWS, OTHERS, SAME_MODEL, MARKDOWN, WORKBOOK = (object() for _ in range(5))
NEW = {"unseen": "average"}
LENIENT = NEW | {"on_error": "null"}
RATE = {"population_rate": 0.02}


@dataclass(frozen=True)
class Question:
    method: str
    arguments: tuple
    named: dict = field(default_factory=dict)

    def __str__(self):
        rows = ["other rows"] * any(each is OTHERS for each in self.arguments)
        return f"{self.method}({', '.join([*rows, *self.named])})"

    @property
    def parameters(self):
        signature = inspect.signature(getattr(oddsmith.Model, self.method))
        return set(signature.bind(None, *self.arguments, **self.named).arguments)

    def answer(self, model, case, folder):
        given = {ROWS: case.rows, OTHERS: case.others, SAME_MODEL: model}
        given |= {MARKDOWN: folder / "table.md", WORKBOOK: folder / "report.xlsx"}

        def supplied(value):
            return given[value] if type(value) is object else value

        method, arguments = getattr(model, self.method), list(map(supplied, self.arguments))
        more = case.more if "memory" in inspect.signature(method).parameters else {}
        found = method(
            *arguments, **{name: supplied(each) for name, each in self.named.items()}, **more
        )
        if any(each is MARKDOWN for each in self.arguments):
            return given[MARKDOWN].read_text().splitlines()
        if any(each is WORKBOOK for each in self.arguments):
            sheets = pd.read_excel(given[WORKBOOK], sheet_name=None, header=None, engine="openpyxl")
            # A checksum is of every digit, and a day may end between two reports.
            is_kept = ~sheets["Summary"][0].isin(["Checksum", "Written"])
            return sheets | {"Summary": sheets["Summary"][is_kept]}
        if isinstance(found, oddsmith.Model):
            return {
                "estimates": found.estimates,
                "threshold": found.threshold,
                "baseline": result_of(found).baseline.columns["age"].shares
                if "age" in result_of(found).baseline.columns
                else np.nan,
            }
        return getattr(found, "table", found)


def ask(method, /, *arguments, **named):
    return Question(method, arguments, named)


OF_NEW_ROWS = [
    ask("predict", OTHERS, **LENIENT),
    ask("predict", OTHERS, threshold=0.4),
    ask("predict_proba", OTHERS, **LENIENT),
    ask("predict_log_odds", OTHERS, **LENIENT),
    ask("predict_interval", OTHERS, level=0.9, **NEW),
    ask("points", OTHERS, **LENIENT),
    ask("grades", OTHERS, **LENIENT),
    ask("explain", OTHERS, **NEW),
    ask("reasons", OTHERS, count=2, **NEW),
]
"""Their answers have a row for each row."""
QUESTIONS = [
    *OF_NEW_ROWS,
    ask("coefficients", level=0.9),
    ask("contrast", {"age": 55}, {"age": 45}, at={}, level=0.9, **NEW),
    ask("importance"),
    ask("importance", OTHERS, **NEW),
    ask("cross_validation"),
    ask("scorecard"),
    ask("selection"),
    ask("information_values"),
    ask("evaluate", ROWS),
    ask("evaluate", ROWS, threshold=0.4, by="half"),
    ask("evaluate", ROWS, against=SAME_MODEL),
    ask("evaluate", OTHERS, **NEW),
    ask("evaluate", OTHERS, **RATE),
    ask("cutoffs", ROWS, at=[480, 540]),
    ask("cutoffs", OTHERS, **NEW, **RATE),
    ask("grade_table", ROWS),
    ask("grade_table", OTHERS, **NEW, **RATE),
    ask("odds_ratios", ROWS),
    ask("odds_ratios", ROWS, per={"age": 10}, crude=False, by="half", level=0.9),
    ask("marginal_effects", ROWS),
    ask("marginal_effects", OTHERS, level=0.9, scale="ratio", **NEW),
    ask("term_tests", ROWS),
    ask("compare", SAME_MODEL, ROWS),
    ask("profile_intervals", ROWS, level=0.9),
    ask("proportional_odds_test", ROWS),
    ask("variance_inflation", ROWS),
    ask("influence", ROWS),
    ask("drift", OTHERS),
    ask("drift", ROWS, by="half"),
    ask("with_baseline", OTHERS),
    ask("validate", ROWS, method="cv", folds=3, seed=1, workers=1, progress=False),
    ask("validate", ROWS, method="bootstrap", resamples=2, workers=1),
    ask("validate", ROWS, by="stratum"),
    ask("choose_threshold", ROWS, sensitivity=0.8, seed=1),
    ask("choose_threshold", OTHERS, miss_cost=2, **NEW, **RATE),
    ask("choose_threshold", OTHERS, false_positive_rate=0.2),
    ask("recalibrate", ROWS, slope=False),
    ask("recalibrate", OTHERS, **NEW, **RATE),
    ask("recalibrate", OTHERS, mean_risk=0.2, **NEW),
    ask("with_points", {"age": {50: 7}}),
    ask("shrink", ROWS, factor=0.8),
    ask("shrink", ROWS, resamples=2, seed=1),
    ask("update", OTHERS, **NEW),
    ask("table", MARKDOWN, ROWS, per={"age": 5}, crude=False, by=None, labels={"age": "Age"}),
    ask(
        "report", WORKBOOK, ROWS, test=OTHERS, by="half", resamples=2, seed=1, progress=False, **NEW
    ),
    ask("report", WORKBOOK, ROWS, test=OTHERS, **NEW, **RATE),
]
EXPORTS = [
    ask("to_sql", "t", dialect="sqlite", keep=["age"], reasons=0, with_groups=False),
    ask("to_pmml", reasons=0, with_groups=False),
    ask("to_onnx", with_groups=False),
    ask("to_calculator", with_groups=False),
]
"""They hold every digit, and so are compared only between a model and its file."""
