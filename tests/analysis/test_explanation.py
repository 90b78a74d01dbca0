import io

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.samples import loans
from tests.terms.test_words import messages

LOANS = loans()


@pytest.mark.parametrize(
    "formula",
    [
        "bad ~ spline(age) * housing + offset(rate / 9)",
        "bad ~ bins(age) + months",
        "amount ~ 0 + tenure + age",
    ],
)
def test_contributions_sum_to_the_predictor(formula):
    model = oddsmith.fit(LOANS, formula=formula)
    expected = model.predict(LOANS) if model.family == "linear" else model.predict_log_odds(LOANS)
    np.testing.assert_allclose(model.explain(LOANS).sum(axis=1), expected, rtol=1e-12, atol=1e-12)


def test_each_class_has_its_own():
    model = oddsmith.fit(LOANS, formula="housing ~ age + tenure", l2=0.01)
    np.testing.assert_allclose(
        model.explain(LOANS)["rent"].sum(axis=1), model.predict_log_odds(LOANS)["rent"]
    )


def test_a_text_is_explained_by_its_words():
    model = oddsmith.fit(messages(), "y", l2=1e-3)
    new = pd.DataFrame({"message": ["WIN cash!! the lunch, win", "", "mum"], "hour": 3})
    parts = model.explain(new)
    np.testing.assert_allclose(parts.sum(axis=1), model.predict_log_odds(new), atol=1e-12)
    assert parts["message[win]"][0] > parts["message[cash]"][0] > 0 > parts["message[lunch]"][0]
    assert model.reasons(new, 2).iloc[0].tolist() == ["message: win", "message: cash"]


def test_reasons_rank_the_points_lost(command):
    LOANS.to_csv("data.csv", index=False)
    command("fit", "data.csv", "--target", "bad", "--scorecard", "--out", "model.json")
    model = oddsmith.load("model.json")
    printed = pd.read_csv(io.StringIO(command("predict", "model.json", "data.csv")[0]))
    np.testing.assert_allclose(printed["points"], model.points(LOANS))

    card = model.scorecard()[1:]
    lost = card.groupby("column").points.transform("max") - card.points
    losses = printed.filter(like="reason").map(
        dict(zip(card.column + ": " + card.bin, lost, strict=True)).get
    )
    losses = losses.astype(float).fillna(0).to_numpy()
    assert losses.shape == (1000, 4)
    assert np.all(np.diff(losses) <= 0)
    everything = model.reasons(LOANS, 7).map(
        dict(zip(card.column + ": " + card.bin, lost, strict=True)).get
    )
    perfect = model.scorecard().groupby("column").points.max().sum()
    np.testing.assert_allclose(
        everything.astype(float).sum(axis=1), perfect - printed["points"], atol=1e-9
    )


def test_only_what_raises_the_risk_is_a_reason():
    model = oddsmith.fit(LOANS, formula="bad ~ months + housing")
    found = model.reasons({"months": [60, 6], "housing": ["rent", "own"]}, 2)
    assert found.to_numpy().tolist() == [["months", "housing: rent"], [None, None]]
