import json
import re
from pathlib import Path

import docx
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import oddsmith
from oddsmith.fitting.frame import ModelFrame
from oddsmith.report.plots.nomogram_plot import nomogram_of
from oddsmith.result.result import result_of
from tests.designs.test_everywhere import DESIGNS, patients
from tests.report.cohorts import OTHER, OWN, R, fitted
from tests.report.reading import tables_of

HOSTILE = "=1+1 <b>|_$x%\\input{a}"


def cells_of(path):
    if path.suffix == ".docx":
        return [
            [c.text for c in row.cells]
            for table in docx.Document(path).tables
            for row in table.rows
        ]
    sheets = openpyxl.load_workbook(path).worksheets
    assert all(cell.data_type != "f" for sheet in sheets for row in sheet for cell in row)
    return [[cell or "" for cell in row] for sheet in sheets for row in sheet.values]


@pytest.mark.parametrize("ending", [".docx", ".xlsx"])
def test_the_tables_of_a_stata_file(ending, command, tmp_path):
    pyreadstat.write_dta(OWN, "own.dta", column_labels={"age": "Age (years)", "grade3": HOSTILE})
    command("fit", "own.dta", "--formula", R["formula"], "--out", "m.json")
    options = "--per", "age=10", "--by", "menopause", "--labels", "tamoxifen=Tamoxifen, any"
    assert command("table", "m.json", "own.dta", "--out", f"t{ending}", *options)[2] == 0
    rows = cells_of(tmp_path / f"t{ending}")
    estimate, error = (10 * R["full"][key][1] for key in ("estimate", "error"))
    shown = next(row for row in rows if row[0] == "Age (years), per 10")[4]
    expected = np.exp(estimate + np.array([0, -1.96, 1.96]) * error)
    assert list(map(float, re.findall(r"[\d.]+", shown))) == pytest.approx(expected, abs=5e-3)
    assert {HOSTILE, f"{HOSTILE}, n (%)", "Tamoxifen, any"} <= {row[0] for row in rows}
    assert any(row[0] == "up to 20" and row[4] == "1 (reference)" for row in rows if row[4:])


@pytest.mark.parametrize(
    ("ending", "escaped"),
    [
        (".md", r"=1+1 \<b\>\|\_\$x%\\input{a}"),
        (".html", "=1+1 &lt;b&gt;|"),
        (".tex", r"\_\$x\%\textbackslash{}input\{a\}"),
    ],
)
def test_text_stays_text(ending, escaped, tmp_path):
    fitted(labels={"age": HOSTILE}).table(path := tmp_path / f"t{ending}", OWN)
    assert escaped in path.read_text()
    assert HOSTILE not in path.read_text()


@pytest.mark.parametrize("ending", [".docx", ".md", ".html"])
def test_any_space_in_a_label_is_a_space(ending, tmp_path):
    model = fitted(labels={"age": "Dose\tof 10\xa0mg in 1\u202f000\u2009ml, intra\xadvenous"})
    model.table(path := tmp_path / f"t{ending}", OWN)
    text = "|".join(row[0] for row in cells_of(path)) if ending == ".docx" else path.read_text()
    assert "Dose of 10\xa0mg in 1\u202f000\u2009ml, intravenous, per 1" in text


@pytest.mark.parametrize("design", [*DESIGNS, "linear", "ridge", "imputed"])
def test_every_kind_of_model_has_tables(design, tmp_path):
    others = {
        "linear": {"formula": "score ~ x + kind"},
        "ridge": {"formula": "y ~ x * kind", "l2": 0.01},
        "imputed": {"formula": "y ~ spline(x, 3) + kind", "missing": "impute", "imputations": 2},
    }
    model = oddsmith.fit(patients(), **(DESIGNS | others)[design])
    model.table(tmp_path / "t.md", patients(), by="area")
    text = (tmp_path / "t.md").read_text()
    assert text.count("(reference)") >= 7
    assert not re.search(r"\bnan\b|not estimable", text)


@pytest.mark.parametrize("options", [{}, {"firth": True}], ids=str)
def test_the_forest_prints_the_tables_numbers(options):
    label = "The grade of the tumour as the pathologist reported it at diagnosis"
    model = fitted("relapse ~ grade3 * size + spline(age, 3)", labels={"grade3": label}, **options)
    table, ax = (
        model.odds_ratios(OWN, crude=False),
        oddsmith.plots.forest(model, OWN, Figure().subplots()),
    )
    printed = [
        re.findall(r"[\d.]+", text.get_text())
        for text in ax.texts
        if text.get_text() != "reference"
    ]
    np.testing.assert_allclose(
        np.array(printed, float), table[["odds_ratio", "lower", "upper"]], atol=5e-3
    )
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), table["odds_ratio"])
    words = " ".join(each.get_text().strip() for each in ax.get_yticklabels())
    assert f"{label}, where size is 21 to 50" in words
    if options:
        assert table["upper"]["grade3"] == pytest.approx(
            model.profile_intervals(OWN)["odds_ratio_upper"]["grade3"]
        )


def test_a_nomograms_points_add_up_to_the_risk():
    model = fitted("relapse ~ size + nodes * grade3 + spline(age, 4)")
    scales = nomogram_of(ModelFrame(result_of(model), OWN))
    marks = {
        (title.partition(",")[0], name): at for title, _, own in scales.rulers for at, name in own
    }
    total = marks["size", "over 50"] + marks["nodes (grade3: 1)", "10"] + marks["age", "40"]
    risk = model.predict_proba({"size": "over 50", "nodes": 10, "grade3": 1, "age": 40}).iloc[0, 1]
    assert expit(scales.least + total) == pytest.approx(risk)
    assert "Total points" in [
        each.get_text()
        for each in oddsmith.plots.nomogram(model, OWN, Figure().subplots()).get_yticklabels()
    ]
    with pytest.raises(oddsmith.OddsmithError, match="interact"):
        nomogram_of(ModelFrame(result_of(fitted("relapse ~ nodes * age")), OWN))


def text_of(model, data, folder, **options):
    model.report(folder / "r.html", data, resamples=10, **options)
    return re.sub(r"data:[^\"]*", "", (folder / "r.html").read_text())


def test_a_report_on_test_rows_has_only_their_performance(tmp_path):
    model = fitted()
    page, found = text_of(model, OWN, tmp_path, test=OTHER, by="menopause"), model.evaluate(OTHER)
    ends, shares = (
        "{:.1%} to {:.1%}".format(*R["sensitivity"]),
        tables_of(page)["At a risk of 50.0%"],
    )
    assert ["Sensitivity", f"{found.sensitivity:.1%}", ends] in shares
    assert f"AUC<b>{found.auc:.3f}" in page
    assert f"{model.evaluate(OTHER, by='menopause').auc.iloc[0]:.3f}" in page
    assert f"{model.evaluate(OWN).auc:.3f}" not in page


def test_a_report_says_only_what_is_true(tmp_path):
    rows = pd.concat([OWN[OWN.relapse == 0], OWN[OWN.relapse == 1][::15]])
    page = text_of(
        oddsmith.fit(rows, formula="relapse ~ age + size", population_rate=0.02), rows, tmp_path
    )
    assert tables_of(page)["At a risk of 2.0%"][1][1] != "0.0%"
    assert "same weight" not in page
    assert not re.search(r"</h3>\s*<ul></ul>|</h2>\s*<h2>", page)
    assert [row[0] for row in tables_of(page)["Coefficients"][-3:]] == sorted(set(rows["size"]))


def test_the_commands(command):
    OWN.to_csv("own.csv", index=False), OTHER.to_csv("other.csv", index=False)
    command("fit", "own.csv", "--formula", R["formula"], "--family", "binomial", "--out", "m.json")
    fitted("relapse ~ age").save("small.json")

    def printed(*arguments):
        return json.loads(command(*arguments, "--json")[0])

    (found,) = printed("contrast", "m.json", "--values", "age=60", "--against", "age=50")
    assert found["estimate"] == pytest.approx(10 * R["full"]["estimate"][1])
    ratios = {
        row["name"]: row["estimate"]
        for row in printed("effects", "m.json", "own.csv", "--scale", "ratio")
    }
    assert ratios["grade3"] == pytest.approx(R["ratio"][0])
    assert printed("compare", "m.json", "small.json", "own.csv")[0]["df"] == 5
    assert (
        printed("evaluate", "m.json", "other.csv", "--against", "small.json")["auc_difference"]
        > 0.1
    )
    assert (
        printed("sample-size", "--parameters", 24, "--prevalence", 0.174, "--r2", 0.288)["rows"]
        == 662
    )
    for name, data, *more in ("recalibrate", "other.csv"), ("shrink", "own.csv", "--factor", 0.5):
        assert command(name, "m.json", data, "--out", "new.json", *more)[2] == 0
    assert oddsmith.load("new.json").estimates[1] == pytest.approx(R["full"]["estimate"][1] / 2)
    command(
        "equation", "relapse ~ age", "--coefficients", "Intercept=-1,age=0.02", "--out", "e.json"
    )
    assert oddsmith.load("e.json").predict_proba({"age": 50}).iloc[0, 1] == pytest.approx(0.5)
    assert "| relapse: 1 |" in re.sub(
        " +", " ", command("describe", "own.csv", "--by", "relapse")[0]
    )
    assert command("plot", "nomogram", "m.json", "own.csv", "--out", "n.png")[2] == 0
    assert Path("n.png").read_bytes().startswith(b"\x89PNG")
    assert "overwrite" in command("table", "m.json", "own.csv", "--out", "own.csv")[2]
