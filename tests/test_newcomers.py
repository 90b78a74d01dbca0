"""The slips of a first hour each lead to the right call, and what is printed can be read."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import oddsmith
from oddsmith import OddsmithError, OddsmithWarning
from oddsmith.report.frames import frame_text
from tests.export.targets import jpmml
from tests.samples import loans

ROWS = loans()[["bad", "age", "months", "housing"]]


@pytest.fixture(scope="module")
def model():
    return oddsmith.fit(ROWS, "bad")


@pytest.mark.parametrize(
    ("name", "remedy"), [("summary", "print"), ("params", "coefficients"), ("pvalues", "coeffic")]
)
def test_another_library_s_name_leads_to_ours(model, name, remedy):
    with pytest.raises(AttributeError, match=remedy):
        getattr(model, name)
    assert name not in dir(model)


def test_ratios_without_rows(model):
    with pytest.raises(OddsmithError, match=r"keeps no rows.*coefficients\(\)"):
        model.odds_ratios()


def test_a_formula_before_the_table(model):
    with pytest.raises(TypeError, match="comes first"):
        oddsmith.fit("bad ~ age", data=ROWS)
    assert oddsmith.fit(data=ROWS, target="bad").names == model.names


def test_a_search_over_scikit_learn_s_penalty():
    search = GridSearchCV(oddsmith.LogisticRegression(), {"C": [0.1, 1]})
    with pytest.raises(ValueError, match="Give l2="):
        search.fit(ROWS[["age"]], ROWS.bad)


def test_a_usage_error_shows_the_example(command):
    _, said, status = command("fit", "loans.csv", "--formula", "bad", "~", "age")
    assert status == 2
    assert "in quotes" in said
    assert "--spam < message" in command("learn", "spam.json", "--spam", "1.eml")[1]


def test_only_a_doubtful_header_is_blamed_for_a_missing_column(tmp_path):
    ROWS.to_csv(path := tmp_path / "loans.csv", index=False)
    with pytest.raises(OddsmithError, match=r"and 'housing'\.$"):
        oddsmith.fit(path, "outcome")
    path.write_text("wide,2023,2024\na,1,2\nb,2,1\n")
    with pytest.raises(OddsmithError, match="header_row="):
        oddsmith.fit(path, "outcome")


def test_a_frame_has_one_precision_in_each_column():
    frame = pd.DataFrame(
        {
            "rows": [70.0, 1200],
            "value": [0.666, 0],
            "p_value": [1e-9, 0.5],
            "why": ["", "thin bin"],
        },
        pd.Index([400.0, 412.5], name="points"),
    )
    assert [line.split() for line in frame_text(frame).splitlines()[2:]] == [
        ["400", "70", "0.666", "<0.0001"],
        ["412.5", "1,200", "0.000", "0.5000", "thin", "bin"],
    ]


def test_whole_numbers_get_few_decimals_in_table_one():
    grades = {"grade": np.tile([1, 2, 2, 3, 3, 2, 2, 2, 2, 12], 9)}
    cells = oddsmith.describe(grades).iloc[:, 0].tolist()
    assert "3.1 (3.0)" in cells


def test_a_forest_has_ticks_on_both_sides_of_one():
    model = oddsmith.fit(ROWS, formula="bad ~ housing")
    ax = oddsmith.plots.forest(model, ROWS)
    low, high = ax.get_xlim()
    ticks = [at for at in ax.get_xticks() if low <= at <= high]
    assert min(ticks) < 1 < max(ticks)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_a_card_s_steps_are_upright():
    card = oddsmith.fit(ROWS, formula="bad ~ bins(months, cuts=c(12, 24))", scorecard=True)
    along, heights = oddsmith.plots.effects(card).axes[0].lines[1].get_data()
    assert along[1:][np.diff(heights) != 0].tolist() == [12, 24]
    assert np.diff(along)[np.diff(heights) != 0].max() < 1e-9


def test_a_far_value_in_a_risky_bin_keeps_its_points_with_a_warning(tmp_path):
    oddsmith.fit(ROWS, formula="bad ~ age", scorecard=True).save(tmp_path / "card.json")
    card = oddsmith.load(tmp_path / "card.json")
    with pytest.warns(OddsmithWarning, match="'age' is far out of range in 1 row.*nearest bin"):
        points = card.points({"age": [-999, 19]})
    assert points[0] == points[1]


def test_a_mean_risk_over_an_over_sample_is_warned_of():
    model = oddsmith.fit(ROWS, "bad", population_rate=0.03)
    without_outcomes = ROWS.drop(columns="bad")
    with pytest.warns(OddsmithWarning, match="over-sampled"):
        model.recalibrate(without_outcomes[:900], mean_risk=0.04)
    population = without_outcomes.sample(
        3000, replace=True, weights=1 - 0.93 * ROWS.bad, random_state=0
    )
    risks = model.recalibrate(population, mean_risk=0.04).predict_proba(population)[True]
    assert risks.mean() == pytest.approx(0.04)


@pytest.mark.parametrize(
    "flags",
    [
        ["--special", "age=-1,-7,months=0"],
        ["--special", "age=-1", "--special", "age=-7"],
        ["--special", "age=-1,age=-7"],
    ],
)
def test_every_code_of_a_column_counts(command, flags):
    ROWS.assign(age=ROWS.age.mask(ROWS.index < 30, -1).mask(ROWS.index > 969, -7)).to_csv("l.csv")
    summary = command("fit", "l.csv", "--formula", "bad ~ age + months", "--scorecard", *flags)[0]
    assert "[code -1]" in summary
    assert "[code -7]" in summary
    assert "NAME=VALUE" in command("fit", "l.csv", "--target", "bad", *flags, "--special", "-9")[2]


def test_a_name_with_a_comma_takes_codes(command):
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index < 30, -1)).rename(columns={"age": "age, years"})
    rows.to_csv("l.csv", index=False)
    assert "[-1]" in command("fit", "l.csv", "--target", "bad", "--special", "age, years=-1")[0]


@pytest.mark.parametrize("scorecard", [False, True])
def test_naming_one_code_does_not_hide_another(scorecard):
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index < 30, -1).mask(ROWS.index > 969, 9999))
    with pytest.warns(OddsmithWarning, match="Took 9999 in 'age' for an amount"):
        model = oddsmith.fit(rows, "bad", special={"age": [-1]}, scorecard=scorecard)
    assert any("9999" in note for note in model.notes)


def test_an_undeclared_code_names_no_bin():
    card = oddsmith.fit(ROWS, formula="bad ~ age", scorecard=True)
    with pytest.raises(OddsmithError, match="has no bin -999"):
        card.with_points({"age": {-999: -50}})


@pytest.mark.parametrize("words", [("yes", "no"), ("Y", "N"), ("t", "f")])
def test_answers_that_a_database_types_as_booleans(tmp_path, words):
    duckdb = pytest.importorskip("duckdb")
    rents = ROWS.housing == "rent"
    rows = ROWS.assign(housing=np.where(rents, *words))
    model, typed = oddsmith.fit(rows, "bad"), rows.assign(housing=rents)
    expected = model.predict_proba(rows)[True].tolist()
    assert model.predict_proba(typed)[True].tolist() == expected
    ridge = oddsmith.fit(rows, "bad", l2=0.01)
    with closing(sqlite3.connect(":memory:")) as database:
        typed.to_sql("loans", database)
        found = pd.read_sql(ridge.to_sql("loans", "sqlite"), database)["p_True"].tolist()
    assert found == pytest.approx(ridge.predict_proba(rows)[True].tolist())
    assert found == pytest.approx(
        ridge.predict_proba(typed.astype({"housing": int}))[True].tolist()
    )
    typed.to_parquet(path := tmp_path / "typed.parquet")
    with duckdb.connect() as database:
        database.read_parquet(str(path)).create("loans")
        assert database.sql(model.to_sql("loans")).df()["p_True"].tolist() == pytest.approx(
            expected
        )
    with pytest.raises(OddsmithError, match="never saw"):
        oddsmith.fit(ROWS, "bad").predict_proba(typed)


def test_recalibrating_to_an_over_sample_is_warned_of():
    model = oddsmith.fit(ROWS[:500], "bad", population_rate=0.03)
    with pytest.warns(OddsmithWarning, match="give population_rate=0.03"):
        model.recalibrate(ROWS[500:])


def test_a_curve_for_each_level():
    model = oddsmith.fit(ROWS, formula="bad ~ age * housing")
    ax = oddsmith.plots.effect_curve(model, ROWS, "Age", by="housing")
    for line, level in zip(ax.lines, ["for free", "own", "rent"], strict=False):
        ages, risks = line.get_data()
        expected = model.predict_proba({"age": ages, "housing": [level] * len(ages)})[True]
        assert risks == pytest.approx(expected)
    assert ax.get_legend().get_texts()[2].get_text() == "housing: rent"
    assert oddsmith.plots.odds_ratio_curve(model, ROWS, "age").get_title() == "At housing: own"


def test_the_aic_is_that_of_statsmodels(model):
    formulas = pytest.importorskip("statsmodels.formula.api")
    expected = formulas.logit("bad ~ age + months + housing", ROWS.assign(bad=1 * ROWS.bad))
    assert model.aic == pytest.approx(expected.fit(disp=0).aic)
    assert oddsmith.fit(ROWS, "bad", l2=0.1).aic is None


def test_a_terminal_gets_tables_as_plain_text(command, monkeypatch):
    ROWS.to_csv("loans.csv", index=False)
    assert "&emsp;" in command("describe", "loans.csv")[0]
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "\n  rent  " in command("describe", "loans.csv")[0]


def test_a_small_effect_is_not_rounded_away():
    rows = ROWS.assign(pay=ROWS.months * 10_000)
    effects = oddsmith.fit(rows, formula="bad ~ pay + housing").marginal_effects(rows)
    shown = next(line for line in frame_text(effects).splitlines() if line.startswith("pay"))
    assert float(shown.split()[1]) == pytest.approx(effects.estimate["pay"], rel=0.01)


def test_rows_left_out_are_counted_among_all_the_rows():
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index < 200).mask(ROWS.index > 899, -999))
    with pytest.warns(OddsmithWarning, match="Left out 200 of 1,000 rows"):
        oddsmith.fit(rows, formula="bad ~ age")


@pytest.mark.parametrize("options", [{"l2": 0.001}, {"scorecard": True}])
def test_pmml_takes_booleans_for_yes_and_no(options):
    rows = ROWS[["bad", "age"]].assign(owns=np.where(ROWS.housing == "own", "yes", "no"))
    model = oddsmith.fit(rows, "bad", **options)
    evaluator = jpmml(model)
    for typed, word in (True, "yes"), (0, "no"):
        expected = model.predict_proba({"age": 30, "owns": word})[True].item()
        assert evaluator.evaluate({"age": 30, "owns": typed})["p_True"] == pytest.approx(expected)
