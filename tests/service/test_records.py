"""No record affects the answer to another, and each gets what Python gives it alone."""

import math

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of
from oddsmith.service import records as module
from oddsmith.service.limits import TooLarge
from oddsmith.service.records import Scorer, decoded

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
NUMBERS = [1, 2.5, 1.234, None, True, -9, math.inf, math.nan, 10**30, "", "NA", "soon", "false"]
NUMBERS += ["2,5", "2.5", "1,234", "1.234", "1.234,5", "1,234.5", "1 234", "$1,234", "€5", "5%"]
NUMBERS += ["5 kg", "<5", "unknown", " 7 ", "1e3"]
DATES = ["2021-05-01", "13/05/2021", "05/13/2021", "03/04/2021", "03.04.2021", "04/04/2021"]
DATES += ["01/02/03", "01/02/95", "31/02/2021", "13/13/2021", "3 May 2021", "never", None, 5]
LABELS = [
    "a",
    "A",
    " b ",
    "c",
    "d",
    "NA",
    "none",
    "",
    None,
    1,
    1.0,
    "1.0",
    "2",
    True,
    "é",
    "e\u0301",
]
CELLS = {"x": NUMBERS, "z": NUMBERS, "day": DATES, "kind": LABELS, "site": LABELS}


def training(x=str, day="%Y-%m-%d", kinds=("a", "b", "c", "é"), rows=400):
    random = np.random.default_rng(0)
    amounts = random.uniform(5, 900, rows).round(2)
    return pd.DataFrame(
        {
            "x": [x(each) for each in amounts],
            "z": random.normal(size=rows),
            "day": pd.date_range("2020-01-01", periods=rows).strftime(day),
            "kind": random.choice(kinds, rows),
            "site": random.choice(["a", "A", "b", "1", "2", "c"], rows),
            "y": 1 * (amounts / 300 + random.logistic(size=rows) > 1.5),
        }
    )


FORMULA = "y ~ x + z + day + kind"
MODELS = {
    "plain": lambda: oddsmith.fit(training(), formula=FORMULA),
    "commas, day first": lambda: oddsmith.fit(
        training(lambda each: f"{each}".replace(".", ","), "%d/%m/%Y"), formula=FORMULA
    ),
    "units, month first": lambda: oddsmith.fit(
        training(lambda each: f"{each}%" if each > 99 else "<5", "%m/%d/%Y"), formula=FORMULA
    ),
    "codes": lambda: oddsmith.fit(
        training(kinds=(1, 2, 3)), formula="y ~ x + C(kind)", missing_values=[-9, "unknown"]
    ),
    "groups": lambda: oddsmith.fit(training(), formula="y ~ x + offset(z / 2) + (1 | site)"),
    "card": lambda: oddsmith.fit(training(), formula=FORMULA, scorecard=True),
    "equation": lambda: oddsmith.from_equation("y ~ kind", {"Intercept": 0, "kind[north]": 1}),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_record_in_a_batch_gets_what_python_gives_it_alone(name):
    model, usual = MODELS[name](), {"x": 50, "z": 0.5, "day": "2020-06-01", "site": "b"}
    usual["kind"] = 2 if name == "codes" else "b"
    records = [usual | {column: cell} for column, cells in CELLS.items() for cell in cells]
    answers = Scorer(result_of(model), None, "auto").all_of(records)
    for record, answer in zip(records, answers, strict=True):
        try:
            expected = model.predict_proba(record).iloc[0, 1]
        except oddsmith.OddsmithError:
            assert (answer["p_1"], bool(answer["problem"])) == (None, True), record
        else:
            assert answer["p_1"] == pytest.approx(expected, rel=1e-12), record


def test_a_problem_names_its_own_column_among_those_parsed_together():
    model = oddsmith.fit(training(float), formula="y ~ x + z")
    records = [{"x": "soon", "z": "1"}, {"x": "1", "z": "late"}, {"X": 1}, {"x": 1, "z": [1]}]
    assert [each["problem"] for each in Scorer(result_of(model), None, "auto").all_of(records)] == [
        "Column 'x' has 'soon'. A plain number is needed there.",
        "Column 'z' has 'late'. A plain number is needed there.",
        "The record lacks 'z'. Send null for what is not known.",
        "Column 'z' has a list or an object, and needs one value.",
    ]


def test_a_number_with_no_effect_may_be_left_out_of_any_batch():
    model = oddsmith.from_equation("y ~ a + b", {"Intercept": 0, "a": 1, "b": 0})
    for count in 1, 200:
        answers = Scorer(result_of(model), None, "auto").all_of([{"a": 0}] * count)
        assert [each["p_1"] for each in answers] == [0.5] * count


def test_odd_json_is_one_records_problem():
    model = oddsmith.fit(training(float), formula="y ~ x + kind")
    cells = b"1e999", b"9" * 5000, b'"\\ud83d"', b"NaN", b"1"
    body = b"[%s]" % b",".join(b'{"x": %s, "kind": "a"}' % cell for cell in cells)
    *bad, gap, good = Scorer(result_of(model), None, "auto").all_of(decoded(body))
    assert all("'x'" in each["problem"] for each in bad)
    expected = model.predict_proba({"x": [None, 1], "kind": ["a", "a"]})[1]
    assert [gap["p_1"], good["p_1"]] == pytest.approx(list(expected))


def test_a_record_that_makes_a_table_fail_is_found_and_not_quoted(monkeypatch):
    def failing(cells, *rest, usual=module.table_of_cells):
        if 13 in cells["x"]:
            raise RuntimeError("a private matter")
        return usual(cells, *rest)

    scorer = Scorer(result_of(oddsmith.fit(training(float), formula="y ~ x")), 1, "auto")
    monkeypatch.setattr(module, "table_of_cells", failing)
    problems = [each["problem"] for each in scorer.all_of([{"x": at} for at in range(500)])]
    assert problems.pop(13) == "The record could not be read (RuntimeError)."
    assert problems == [None] * 499


def test_text_counts_as_it_will_be_read():
    scorer = Scorer(result_of(oddsmith.fit(training(), formula="y ~ kind")), None, "auto")
    assert "never saw" in scorer.all_of([{"kind": "x" * 60_000}])[0]["problem"]
    with pytest.raises(TooLarge, match="1,000,000 characters"):
        scorer.all_of([{"kind": "\N{ARABIC LIGATURE SALLALLAHOU ALAYHE WASALLAM}" * 60_000}])
