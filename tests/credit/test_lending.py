"""Selection, whole points, and the tables that a lender reads."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import log_loss

import oddsmith
from oddsmith.result.result import result_of
from tests.samples import credit

DATA = credit()
BAD = (DATA.creditability == "bad").to_numpy()


def card_of(data=DATA, **options):
    return oddsmith.fit(data, "creditability", scorecard=True, **options)


@pytest.fixture(scope="module")
def card():
    return card_of(grades=[520, 480], cutoff=500)


def test_whole_points_give_the_risk(card):
    points, risk = card.points(DATA), card.predict_proba(DATA)["bad"]
    assert not (card.scorecard().points % 1).any()
    assert not (points % 1).any()
    np.testing.assert_allclose(risk, 1 / (1 + 50 * 2 ** ((points - 600) / 20)), rtol=1e-12)
    assert result_of(card).statistics.loss == pytest.approx(log_loss(BAD, risk, normalize=False))
    assert ((card.predict(DATA) == "bad") == (points < 500)).all()
    assert abs((points - card_of(whole_points=False).points(DATA)).mean()) <= 0.5


def test_selection_keeps_what_was_asked_and_says_why():
    data = DATA.assign(weeks=DATA.duration_in_month * 4)
    selection = card_of(data, min_iv=0.05, max_correlation=0.9, max_terms=5).selection()
    assert set(selection.index) == set(data.columns) - {"creditability"}
    assert selection.kept.sum() == 5
    assert selection.information_value[selection.kept].min() >= 0.05
    assert selection.reason[["weeks", "duration_in_month"]].str.contains("correlated").sum() == 1
    assert (selection.reason == "").equals(selection.kept)


def test_tests_and_inflation_are_those_of_the_evidence():
    card = card_of(max_terms=4, whole_points=False)
    evidence = sm.add_constant(card.explain(DATA).iloc[:, 1:] / card.estimates[1:]).to_numpy()
    full = sm.Logit(BAD, evidence).fit(disp=0).llf
    drops = [sm.Logit(BAD, np.delete(evidence, at, 1)).fit(disp=0).llf for at in range(1, 5)]
    np.testing.assert_allclose(card.term_tests(DATA).statistic, 2 * (full - np.array(drops)), 1e-6)
    covariance = sm.Logit(BAD, evidence).fit(disp=0).cov_params()[1:, 1:]
    inflation = np.linalg.inv(covariance).diagonal() * covariance.diagonal()  # As in R's car.
    np.testing.assert_allclose(card.variance_inflation(DATA).iloc[:, 1], inflation, 1e-6)


def test_cutoffs_and_grades_by_hand(card):
    points = card.points(DATA).to_numpy()
    table = card.cutoffs(DATA)
    for cutoff in (480, 500, 531):
        assert table.approval_rate[cutoff] == pytest.approx(np.mean(points >= cutoff))
        assert table.bad_rate[cutoff] == pytest.approx(BAD[points >= cutoff].mean())
    grades = np.select([points >= 520, points >= 480], ["A", "B"], "C")
    assert card.grades(DATA).tolist() == grades.tolist()
    np.testing.assert_allclose(
        card.grade_table(DATA).bad_rate, pd.Series(BAD).groupby(grades).mean()
    )


def test_approval_rates_by_group(card):
    approved = (card.points(DATA) >= 500).groupby(DATA.housing).mean()
    found = card.evaluate(DATA, by="housing").loc[approved.index]
    np.testing.assert_allclose(found.approval_rate, approved)
    np.testing.assert_allclose(found.adverse_impact_ratio, approved / approved.max())


def test_stability_by_month_is_over_the_cards_own_bins():
    column = "age_in_years"
    card = oddsmith.fit(DATA, formula=f"creditability ~ bins({column}, c(25, 35))", scorecard=True)
    later = DATA.assign(day="2024-02-15", age_in_years=DATA[column] + 4)
    found = card.drift(pd.concat([DATA.assign(day="2024-01-15"), later]), by="day").psi
    old, new = (np.bincount(np.digitize(each[column], [25, 35])) / 1000 for each in (DATA, later))
    assert found["2024-01", column] == pytest.approx(0, abs=1e-6)
    assert found["2024-02", column] == pytest.approx((new - old) @ np.log(new / old), rel=0.02)


def test_the_validators_report_and_workbook(tmp_path):
    data = DATA.replace({"housing": {"own": "=1+1"}})
    earlier, later = data[:700], data[700:]
    card = card_of(earlier, grades=[520, 480])
    card.report(tmp_path / "card.html", earlier, test=later)
    card.report(tmp_path / "card.xlsx", earlier, test=later)
    page, figures = (tmp_path / "card.html").read_text(), card.evaluate(later)
    assert "TRIPOD" not in page
    assert f"{figures.gini:.3f}" in page
    assert f"{figures.ks:.3f}" in page
    book = openpyxl.load_workbook(tmp_path / "card.xlsx")
    assert not any(cell.data_type == "f" for sheet in book for row in sheet for cell in row)
    cells = {cell.value for sheet in book for row in sheet for cell in row}
    assert set(card.scorecard().points) <= cells
    assert any("=1+1" in str(cell) for cell in cells)
