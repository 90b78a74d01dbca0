import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith.result.result import result_of
from tests.designs.tables import study
from tests.report.reading import cautions_of, tables_of, text_of
from tests.samples import ROOT, credit, groups, loans
from tests.terms.test_words import messages

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

LOANS = loans()
OWN, OTHER = (pd.read_csv(ROOT / "examples" / f"{name}.csv") for name in ("rotterdam", "gbsg"))


def written(model, data, folder, **options):
    model.report(folder / "report.html", data, resamples=10, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (LOANS, {"formula": "housing ~ age + bad"}, "housing: rent against"),
        (LOANS, {"formula": "log(amount) ~ poly(age, 2) + tenure", "cluster": "months"}, "Wald F"),
        (LOANS, {"target": "bad", "scorecard": True, "population_rate": 0.05}, "Events so far"),
        (
            LOANS,
            {"formula": "cbind(credits, 4 - credits) ~ age", "l1": "cv"},
            "10-fold cross-validation",
        ),
        (messages(), {"target": "y"}, "most telling words"),
        (groups("x", {0: (4, 10), 1: (5, 5)}), {"target": "y"}, "penalised likelihood ratio"),
        (LOANS, {"formula": "bad ~ 1"}, "Equation"),
    ],
    ids=["classes", "linear", "scorecard", "trials", "text", "separated", "intercept"],
)
def test_it_adapts_to_the_model(data, options, expected, tmp_path):
    page = written(oddsmith.fit(data, **options), data, tmp_path)
    assert expected in page
    assert not re.search(r"\bnan\b", re.sub(r"data:[^\"]*", "", page), re.I)


def test_separation_is_explained(tmp_path):
    data = groups("x", {0: (4, 10), 1: (5, 5)})
    page = written(oddsmith.fit(data, "y"), data, tmp_path)
    assert re.search(r'class="caution">[^<]*predicted perfectly by \S*x\S* [^<]*finite', page)
    assert "penalised profile likelihood" in page


def test_rows_left_out_are_counted(tmp_path):
    data = LOANS.assign(age=LOANS.age.mask(LOANS.index < 200))
    result = result_of(oddsmith.fit(data, formula="bad ~ age", missing="drop"))
    result = replace(result, statistics=replace(result.statistics, incomplete=200))
    page = written(oddsmith.Model(result), data, tmp_path)
    assert "200 (20.0%)" in page
    assert "200 rows of 1,000 had a missing predictor" in page


def test_intervals_follow_how_the_rows_were_drawn(tmp_path):
    data = LOANS.assign(w=LOANS.age / 7)
    page = written(
        oddsmith.fit(data, formula="bad ~ months", weights="w", cluster="age"), data, tmp_path
    )
    assert "allowing for the clusters" in page
    assert "sampling weights" in page
    assert "profile likelihood" not in page


def test_the_printed_equation_gives_the_models_predictions(tmp_path):
    model = oddsmith.fit(LOANS, formula="bad ~ spline(age, 4) + poly(months, 3) + amount")
    text = html.unescape(re.search(r"<pre>(.*)</pre>", written(model, LOANS, tmp_path), re.S)[1])
    text = re.sub(r"(\w+)\((\w+)\)\[(\d)\]", r"\1_\2_\3", text).replace("^", "**")
    score, definitions = text.split("score =")[1].split("where")
    names = {"max": np.maximum} | {name: LOANS[name] for name in LOANS}
    for line in filter(re.compile(r"  \w+ = ").match, definitions.splitlines()):
        exec(line.strip(), names)
    np.testing.assert_allclose(eval(f"({score})", names), model.predict_log_odds(LOANS), atol=1e-6)


def test_one_command_from_a_file(command):
    LOANS[:800].to_csv("train.csv", index=False)
    LOANS[800:].to_csv("test.csv", index=False)
    arguments = "--report report.html --test test.csv --by housing --resamples 10 --out model.json"
    assert command("fit", "train.csv", "--formula", "bad ~ spline(age)", *arguments.split())[2] == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("the 200 test rows", "By housing", "nonlinear"))
    assert "Apparent" not in page
    assert "not the rows" in command("report", "model.json", "test.csv", "--out", "report.html")[2]
    assert "overwrite" in command("report", "model.json", "train.csv", "--out", "train.csv")[2]
    assert Path("report.html").read_text(encoding="utf-8") == page


def test_both_sets_of_rows_are_described_side_by_side(tmp_path):
    test = OTHER.assign(age=OTHER.age.mask(OTHER.index < 111))
    model = oddsmith.fit(OWN, formula="relapse ~ age + size")
    page = written(model, OWN, tmp_path, test=test)
    header, *rows = tables_of(page)["The rows"]
    cells = {name: others for name, *others in rows}
    assert header == ["", "Development rows", "Test rows"]
    assert cells["missing"] == ["0 (0.0%)", "111 (20.0%)"]
    assert cells["over 50"] == [
        f"{(own := each['size'] == 'over 50').sum()} ({own.mean():.1%})" for each in (OWN, test)
    ]
    assert cells["age, median (quartiles)"] == [
        "{:.0f} ({:.0f} to {:.0f})".format(*each.age.quantile([0.5, 0.25, 0.75]))
        for each in (OWN, test)
    ]
    assert "From the 1,533 development rows" in page
    assert "No value of a predictor is missing" not in page


@pytest.mark.parametrize(
    ("derive", "rows", "expected"),
    [
        (lambda model: model.recalibrate(OTHER), OWN, "developed or adjusted on these rows"),
        (lambda model: model.recalibrate(OTHER), OTHER, "developed or adjusted on these rows"),
        (lambda model: model.update(OTHER), OWN, "developed or adjusted on these rows"),
        (lambda model: model.recalibrate(OTHER), OWN[::50], "that check can miss"),
        (
            lambda _: oddsmith.from_equation("relapse ~ nodes", {"Intercept": -1, "nodes": 0.1}),
            OWN,
            "does not say which rows",
        ),
    ],
    ids=["developed on", "recalibrated on", "updated", "too few to know", "published"],
)
def test_rows_that_may_be_a_derived_models_own_get_a_caution(derive, rows, expected, tmp_path):
    model = derive(oddsmith.fit(OWN, formula="relapse ~ age + log2(nodes) + pgr"))
    assert expected in cautions_of(written(model, rows, tmp_path))[0]


def test_the_forest_has_every_term_and_every_reference(tmp_path):
    data = credit()
    model = oddsmith.fit(data[:800], "creditability")
    rows = tables_of(written(model, data[:800], tmp_path, test=data[800:]))["Odds ratios"]
    names, columns = [row[0] for row in rows], data.drop(columns="creditability")
    labelled = columns.select_dtypes(exclude="number")
    assert {name.partition(",")[0] for name in names} >= set(columns)
    assert set(names) >= set(labelled[:800].to_numpy().ravel())
    assert sum("reference" in row for row in rows) == labelled.shape[1]
    wald = model.coefficients().loc["duration_in_month"]
    figures = wald[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper", "p_value"]]
    shown = rows[names.index("duration_in_month, per 1")]
    assert " ".join(shown[-2:]) == "{:.2f} ({:.2f} to {:.2f}) {:.3f}".format(*figures)


def test_an_equations_unnamed_reference_is_in_the_forest(tmp_path):
    model = oddsmith.from_equation("relapse ~ size", {"Intercept": -1, "size[over 50]": np.log(3)})
    rows = tables_of(written(model, OTHER, tmp_path))["Odds ratios"]
    assert rows[-2:] == [["any other label", "reference"], ["over 50", "3.00"]]


def test_a_forest_of_very_many_levels_keeps_every_term_and_says_what_it_lacks(tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"shop": [f"s{at % 450}" for at in range(4500)], "x": random.random(4500)})
    data["y"] = 5 * random.normal(size=450)[data.index % 450] + random.normal(size=4500)
    model = oddsmith.fit(data[:3600], formula="y ~ shop + x", l2=0)
    page = written(model, data[:3600], tmp_path, test=data[3600:])
    rows = tables_of(page)["Effects"]
    assert rows[-1][0].startswith("x, per")
    assert [row[0] for row in rows if "reference" in row] == ["s0"]
    assert "Of 451 lines" in page


@pytest.mark.parametrize("is_card", [False, True])
def test_labels_are_used_throughout(is_card, tmp_path):
    data = LOANS[["bad", "age", "months", "housing", "credits"]].add_prefix("raw_")
    data = data.assign(raw_idle=np.arange(len(data)) % 2, raw_wave=np.arange(len(data)) % 3)
    options = {"formula": "raw_bad ~ spline(raw_age, 3) + log(raw_months) * raw_housing"}
    if is_card:
        options = {"target": "raw_bad", "scorecard": True, "exclude": ["raw_wave"]}
    labels = {name: name.removeprefix("raw_").upper() for name in data}
    model = oddsmith.fit(data[:700], **options, labels=labels)
    page = written(model, data[:700], tmp_path, test=data[700:], by="raw_wave")
    # The formula and the equation are for a program, and a key gives their names.
    before_the_formula, _, rest = text_of(page).partition("Formula")
    assert "By WAVE" in before_the_formula
    assert "raw_" not in before_the_formula + rest.partition("Notes")[2]


def test_a_surveys_plots_and_intervals_agree_with_its_headline(tmp_path):
    design = {"weights": "pw", "strata": "stype", "cluster": "dnum", "subpopulation": "meals > 40"}
    data = study("schools")
    model = oddsmith.fit(data, formula="sch.wide ~ ell + meals", **design, threshold=0.1)
    page = written(model, data, tmp_path)
    auc, slope = (re.search(rf"{name}<b>(.*?)<", page)[1] for name in ("AUC", "slope"))
    assert f"AUC is {auc}." in page
    assert f"slope is {slope}." in page
    _, share, ends = tables_of(page)["At a risk of 10.0%"][1]
    # No interval from 73 events is narrower than Clopper and Pearson's for 73 of 73.
    assert share == "100.0%"
    assert 85 < float(ends.partition("%")[0]) < 100 * 0.025 ** (1 / 73)


@pytest.mark.parametrize(
    ("data", "options", "absent"),
    [
        (study("infert"), {"formula": "case ~ induced + strata(stratum)"}, "<img|At a risk|TRIPOD"),
        (messages(), {"target": "y", "l2": 0.01}, "p-value|Coefficients|Decision curve|TRIPOD"),
        (LOANS, {"formula": "bad ~ age + housing", "l2": 0.1}, "p-value|Standard error|Approval"),
        (LOANS, {"formula": "bad ~ 1"}, "<img|<h2>Odds ratios"),
    ],
    ids=["matched", "text", "ridge", "intercept"],
)
def test_nothing_is_empty_or_senseless(data, options, absent, tmp_path):
    page = written(oddsmith.fit(data, **options), data, tmp_path)
    assert not re.search(absent, page)
    assert not re.search(r"</h2>\s*</section>|<ul></ul>|<pre></pre>", page)
    for title, (header, *rows) in tables_of(page).items():
        columns = zip(*(row for row in rows if len(row) == len(header)), strict=True)
        assert all(map(any, columns)), title


def test_a_random_intercepts_optimism_is_not_the_worth_of_knowing_the_group():
    random, patient = np.random.default_rng(0), np.arange(800) // 8
    x = random.normal(size=800)
    y = x + 3 * random.normal(size=100)[patient] + random.logistic(size=800) > 0
    data = pd.DataFrame({"x": x, "y": y, "patient": patient})
    model = oddsmith.fit(data, formula="y ~ x + (1 | patient)")
    auc = model.validate(data, folds=3).table.loc["auc"]
    assert auc["apparent"] == pytest.approx(roc_auc_score(y, x))
    assert abs(auc["optimism"]) < 0.02
    assert model.evaluate(data).auc > auc["apparent"] + 0.2


def test_only_a_card_has_approval_rates():
    model = oddsmith.fit(LOANS, formula="bad ~ age")
    assert not {"approval_rate", "adverse_impact_ratio"} & {*model.evaluate(LOANS, by="housing")}


def test_a_workbook_holds_numbers_and_shows_them_as_the_page_does(tmp_path):
    model = oddsmith.fit(OWN, formula="relapse ~ age + size", threshold=0.4)
    model.report(tmp_path / "report.xlsx", OWN, test=OTHER)
    book, found = openpyxl.load_workbook(tmp_path / "report.xlsx"), model.evaluate(OTHER)
    auc, sensitivity = book["Performance"]["B4"], book["Threshold"]["B4"]
    assert (auc.value, auc.number_format) == (pytest.approx(found.auc), "#,##0.000")
    assert sensitivity.value == pytest.approx(found.sensitivity)
    assert sensitivity.number_format == "#,##0.0%"


def test_a_derived_model_is_not_judged_silently_on_labels_that_it_lacks(tmp_path):
    model = oddsmith.fit(LOANS[:600], formula="bad ~ months + housing").recalibrate(LOANS[600:800])
    later = LOANS[800:].replace({"rent": "tenant"})
    with pytest.raises(oddsmith.OddsmithError, match="'tenant', which training never saw"):
        model.report(tmp_path / "report.html", later)
    model.report(tmp_path / "report.html", later, unseen="average")
    assert "any other label" in (tmp_path / "report.html").read_text(encoding="utf-8")
