import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import linear_model, metrics
from sklearn.datasets import load_iris

import oddsmith
from oddsmith import OddsmithError, SeparationWarning
from tests.samples import credit, two_groups

COLUMNS = ["age_in_years", "credit_amount", "duration_in_month"]


@pytest.fixture(scope="module")
def data():
    return credit()[[*COLUMNS, "housing"]]


def test_estimates_and_errors_match_statsmodels(data, either_path):
    model = oddsmith.fit(data, "housing")
    reference = sm.MNLogit(data.housing, sm.add_constant(data[COLUMNS])).fit(disp=0, tol=1e-13)
    table = model.coefficients()
    assert (model.family, model.method) == ("multinomial", "ml")
    assert table.index.get_level_values("class").unique().tolist() == ["own", "rent"]
    np.testing.assert_allclose(table["estimate"], reference.params.T.stack(), rtol=1e-6)
    np.testing.assert_allclose(table["std_error"], reference.bse.T.stack(), rtol=1e-4)
    assert model.log_likelihood == pytest.approx(reference.llf, rel=1e-12)
    assert f"likelihood ratio {reference.llr:.2f} on 6 df" in str(model)
    np.testing.assert_allclose(model.predict_proba(data), reference.predict(), atol=1e-8)


def test_another_reference_class_changes_no_prediction(data):
    first, second = (oddsmith.fit(data, "housing", reference_class=each) for each in (None, "own"))
    one, other = first.coefficients().loc["own"], second.coefficients().loc["for free"]
    np.testing.assert_allclose(one["estimate"], -other["estimate"])
    np.testing.assert_allclose(one["std_error"], other["std_error"])
    pd.testing.assert_frame_equal(first.predict_proba(data), second.predict_proba(data))
    assert not second.predict_log_odds(data)["own"].any()


def test_two_classes_are_the_logistic_fit():
    fits = (oddsmith.fit(two_groups(), "y", family=each) for each in ("multinomial", "logistic"))
    assert next(fits).coefficients().equals(next(fits).coefficients())


@pytest.mark.parametrize("l2", [0, 0.01])
def test_the_estimator_matches_scikit_learn(data, l2):
    X, y = data[COLUMNS] / data[COLUMNS].std(), data.housing
    C = 1 / (2 * l2 * 1000) if l2 else np.inf
    theirs = linear_model.LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y)
    ours = oddsmith.LogisticRegression(l2=l2).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-7)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_an_aliased_column(data):
    model = oddsmith.fit(data.assign(years=data.duration_in_month / 12), "housing")
    assert model.aliased == ["years"]
    assert model.log_likelihood == pytest.approx(oddsmith.fit(data, "housing").log_likelihood)


def test_separated_classes_get_a_prior_unless_it_is_ruled_out(either_path):
    X, y = load_iris(return_X_y=True)
    with pytest.warns(SeparationWarning, match="some class is ruled out.*weak prior"):
        fitted = oddsmith.LogisticRegression().fit(X, y)
    assert fitted.model_.method == "shrunk"
    assert fitted.score(X, y) > 0.95
    with pytest.raises(oddsmith.SeparationError):
        oddsmith.LogisticRegression(firth=False).fit(X, y)


def test_metrics_match_scikit_learn(data):
    model = oddsmith.fit(data, "housing")
    found, p = model.evaluate(data), model.predict_proba(data)
    assert found.log_loss == pytest.approx(metrics.log_loss(data.housing, p))
    assert found.auc == pytest.approx(metrics.roc_auc_score(data.housing, p, multi_class="ovr"))
    assert found.accuracy == pytest.approx(np.mean(model.predict(data) == data.housing))


def test_a_lone_label_is_taken_for_a_slip(data):
    slipped = data.assign(housing=data.housing.mask(data.index == 4, "onw"))
    with pytest.raises(OddsmithError, match="only 'onw' in row 5"):
        oddsmith.fit(slipped, "housing")


def test_the_command_line_keeps_the_labels(data, command):
    data.to_csv("data.csv", index=False)
    printed = command("fit", "data.csv", "--target", "housing", "--json", "--out", "model.json")[0]
    assert {row["class"] for row in json.loads(printed)["coefficients"]} == {"own", "rent"}
    lines = command("predict", "model.json", "data.csv")[0].splitlines()
    assert lines[0] == "p_for free,p_own,p_rent,prediction"
    assert (
        oddsmith.load("model.json")
        .coefficients()
        .equals(oddsmith.fit(data, "housing").coefficients())
    )
