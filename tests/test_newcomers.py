"""The slips of a first hour each lead to the right call, and what is printed can be read."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import oddsmith
from oddsmith import OddsmithError, OddsmithWarning
from oddsmith.report.frames import frame_text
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
    assert "Put quotes" in said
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
