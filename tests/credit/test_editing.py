"""What a credit committee asks of a card: edits, calibration, and a validator's document."""

from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith import OddsmithError
from tests.samples import loans

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
LOANS = loans()[["bad", "age", "months", "amount", "housing"]]
# Only good borrowers leave these blank.
BLANK = ~LOANS.bad & (LOANS.index % 9 == 0)
GAPPY = LOANS.assign(housing=LOANS.housing.mask(BLANK), age=LOANS.age.mask(np.roll(BLANK, 1)))


def card_of(rows=GAPPY, **options):
    return oddsmith.fit(rows, "bad", scorecard=True, **options)


def points_of(card, column):
    return card.scorecard().query("column == @column").set_index("bin")["points"]


def printed(card):
    return " ".join(str(card).split())


def test_gaps_that_earn_the_best_points_are_pointed_out_until_they_do_not():
    assert "'housing', so an applicant gains" in printed(card_of())
    neutral, worst = (card_of(missing_points=each) for each in ("neutral", {"housing": "worst"}))
    assert points_of(neutral, "housing")["missing"] == points_of(neutral, "age")["missing"] == 0
    own = points_of(worst, "housing")
    assert own["missing"] == own.drop("missing").min() < 0
    assert "made the column's worst" in printed(worst)
    assert "'housing', so an applicant gains" not in printed(worst) + printed(neutral)


@pytest.mark.parametrize(
    ("column", "bins", "value"),
    [("housing", [["own"], ["rent", None]], "rent"), ("age", [26, None, 35], 30)],
)
def test_joined_gaps_give_the_card_of_rows_that_are_in_that_bin(column, bins, value):
    joined = card_of(bins={column: bins})
    filled = card_of(GAPPY.fillna({column: value}), bins={column: bins})
    assert joined.points(GAPPY).equals(filled.points(GAPPY.fillna({column: value})))
    assert "joined to" in printed(joined)


def test_points_set_by_hand_change_those_rows_alone_and_last(tmp_path):
    card = card_of(bins={"housing": [["own"], ["rent"]]})
    was = points_of(card, "housing")["rent"]
    card.with_points({"housing": {"rent": 1}}).with_points({"Housing": {"RENT": 5}}).save(
        tmp_path / "card.json"
    )
    edited = oddsmith.load(tmp_path / "card.json")
    change = edited.points(GAPPY) - card.points(GAPPY)
    assert change.tolist() == ((5 - was) * (GAPPY.housing == "rent")).tolist()
    assert f"'housing' [rent] has 5 points, set by hand in place of {was:.0f}" in printed(edited)
    assert "Training fit" not in printed(edited)
    for later in edited.recalibrate(GAPPY, False), edited.recalibrate(GAPPY, mean_risk=0.05):
        assert later.scorecard()["points"][1:].equals(edited.scorecard()["points"][1:])
    assert "score" not in edited.drift(GAPPY).index


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"housnig": {"rent": 5}}, "Did you mean 'housing'"),
        ({"housing": {"boat": 5}}, "has no bin 'boat'"),
        ({"housing": {"rent": 0.5}}, "a whole number"),
        ({"months": {70: 1, 71: 2}}, "has one bin for"),
        ({"months": {-999: 1}}, "has no bin -999"),
        ({"housing": 5}, "points cannot be"),
    ],
)
def test_a_wrong_edit_is_named(points, message):
    with pytest.raises(OddsmithError, match=message):
        card_of().with_points(points)


def test_a_shared_code_is_given_once_for_the_summed_loss():
    codes = {"months": "TERMS", "amount": "TERMS", "age": "AGE", "housing": "HOME"}
    card, losses = card_of(LOANS, reason_codes=codes), {}
    shares = card.explain(LOANS) * 20 / np.log(2)
    for column, code in codes.items():
        own = shares[column]
        losses[code] = losses.get(code, 0) + (own - own.min()).round()
    for lost, given in zip(
        pd.DataFrame(losses).to_dict("records"), card.reasons(LOANS).values, strict=True
    ):
        expected = sorted(filter(None, lost.values()), reverse=True)
        assert [lost[code] for code in given if code] == expected


@pytest.mark.parametrize(
    "options", [{}, {"link": "probit"}, {"scorecard": True, "whole_points": False}]
)
def test_the_mean_risk_is_the_one_given(options):
    rows = LOANS.assign(times=1 + LOANS.index % 3)
    model = oddsmith.fit(rows, "bad", weights="times", **options)
    book = rows[500:].drop(columns="bad")
    moved = model.recalibrate(book, mean_risk=0.03)
    assert np.average(moved.predict_proba(book)[True], weights=book.times) == pytest.approx(0.03)
    assert moved.drift(rows)["psi"]["score"] == pytest.approx(model.drift(rows)["psi"]["score"])


def test_whole_points_come_within_half_a_point_of_the_mean_risk():
    points = card_of().recalibrate(GAPPY, mean_risk=0.03).points(GAPPY)
    assert not (points % 1).any()
    low, high = ((1 / (1 + 50 * 2 ** ((points + by - 600) / 20))).mean() for by in (0.5, -0.5))
    assert low <= 0.03 <= high


def test_jeffreyss_test_of_each_grade():
    card, later = card_of(GAPPY[:600], grades=[530, 500]), GAPPY[600:]
    risks = card.predict_proba(later)[True]
    for grade, p_value in card.grade_table(later)["p_value"].items():
        own = card.grades(later) == grade
        bads = later.bad[own].sum()
        assert p_value == pytest.approx(
            stats.beta.cdf(risks[own].mean(), bads + 0.5, own.sum() - bads + 0.5)
        )


def test_the_validators_document(tmp_path):
    earlier, later = GAPPY[:600], GAPPY[600:]
    card = card_of(earlier, grades=[530, 500], cutoff=503).with_points({"months": {12: 9}})
    card.save(tmp_path / "card.json")
    for name in "card.xlsx", "card.html":
        card.report(tmp_path / name, earlier, test=later)
    book, page = (
        openpyxl.load_workbook(tmp_path / "card.xlsx"),
        (tmp_path / "card.html").read_text(),
    )
    samples, facts = (
        {row[0]: row[1:] for row in book[each].values} for each in ("Samples", "Summary")
    )
    for rows, cell in zip((earlier, later), samples["Gini"], strict=False):
        assert cell.startswith(f"{2 * roc_auc_score(rows.bad, -card.points(rows)) - 1:.3f}")
    (gaps,) = (row[2:] for row in book["Bins"].values if row[:2] == ("housing", "missing"))
    assert gaps == pytest.approx((*(rows.housing.isna().mean() for rows in (earlier, later)), 0, 0))
    assert len(book["Bins"]._charts) == len(card.information_values())
    assert facts["Checksum"][0] in (tmp_path / "card.json").read_text()
    assert date.fromisoformat(facts["Written"][0]) <= date.today()
    assert "score" in {row[0] for row in book["Stability"].values}
    for words in "503 (chosen)", "Jeffreys", "set by hand", "gains by not answering":
        assert words in page


def test_the_commands(command):
    GAPPY.to_csv("loans.csv", index=False)
    edits = "--bins", "housing=own,rent|(missing)", "--missing-points", "age=worst"
    command("fit", "loans.csv", "--target", "bad", "--scorecard", *edits, "--out", "first.json")
    command("set-points", "first.json", "months[12]=9", "months[(missing)]=-4", "--out", "set.json")
    command("recalibrate", "set.json", "loans.csv", "--mean-risk", "0.05", "--out", "last.json")
    card = card_of(bins={"housing": [["own"], ["rent", None]]}, missing_points={"age": "worst"})
    card = card.with_points({"months": {12: 9, None: -4}}).recalibrate(GAPPY, mean_risk=0.05)
    assert oddsmith.load("last.json").scorecard().equals(card.scorecard())


def test_a_rule_for_gaps_outlasts_points_set_by_hand():
    card = card_of(bins={"housing": [["own"], ["rent", None]]}, missing_points={"age": "worst"})
    edited = card.with_points({"housing": {"rent": -33}, "age": {40: -80}})
    assert points_of(edited, "housing")["missing"] == -33
    assert points_of(edited, "age")["missing"] == -80
    assert "a riskier bin now has more points" in printed(edited)


def test_over_sampled_rows_are_weighted_for_their_mean_risk():
    card = card_of(population_rate=0.05, whole_points=False)
    moved = card.recalibrate(GAPPY, mean_risk=0.04)
    weights = np.where(GAPPY.bad, 0.05 / 0.3, 0.95 / 0.7)
    assert np.average(moved.predict_proba(GAPPY)[True], weights=weights) == pytest.approx(0.04)
    book = GAPPY.drop(columns="bad")
    plain = card.recalibrate(book, mean_risk=0.04)
    assert plain.predict_proba(book)[True].mean() == pytest.approx(0.04)
    whole = card_of(population_rate=0.05).recalibrate(GAPPY, mean_risk=0.04)
    assert whole.cutoffs(GAPPY, at=[0])["bad_rate"].item() == pytest.approx(0.05)


def test_a_date_names_its_bin():
    rows = LOANS.assign(opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(LOANS.months * 30, "D"))
    card, day = card_of(rows[["bad", "opened"]]), pd.Timestamp("2021-01-01")
    base = card.scorecard()["points"][0]
    for name in day, "2021-01-01":
        assert card.with_points({"opened": {name: 77}}).points({"opened": day}).item() == base + 77
