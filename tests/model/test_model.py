import dataclasses

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import oddsmith
from oddsmith import OddsmithError, OddsmithWarning
from tests.samples import SLOPE, credit, three_sites, two_groups


@pytest.fixture(scope="module")
def model():
    return oddsmith.fit(credit(), "creditability")


def test_columns_are_matched_by_name(model):
    data = credit()
    rearranged = data.iloc[:, ::-1].assign(extra="anything")
    pd.testing.assert_frame_equal(model.predict_proba(rearranged), model.predict_proba(data))
    with pytest.raises(OddsmithError, match="no column 'purpose'"):
        model.predict(data.drop(columns="purpose"))


def test_predictions_keep_the_index_and_agree_with_each_other(model):
    data = credit()[::-7]
    probabilities = model.predict_proba(data)
    assert list(probabilities) == ["bad", "good"]
    assert probabilities.index.equals(data.index)
    np.testing.assert_allclose(model.predict_log_odds(data), np.log(probabilities.eval("bad/good")))
    assert (model.predict(data, 0.2) == "bad").equals(probabilities["bad"] >= 0.2)


def test_an_unseen_level():
    model, new = oddsmith.fit(three_sites(), "y"), {"site": ["c", "zz"]}
    with pytest.raises(OddsmithError, match=r"'site'.*'zz'.*row 2"):
        model.predict(new)
    log_odds = model.predict_log_odds(new, unseen="average")
    np.testing.assert_allclose(log_odds, [np.log(3), 0], atol=1e-12)


def test_a_value_missing_only_at_prediction_keeps_its_row():
    with pytest.warns(OddsmithWarning, match="used its median, 0.5"):
        log_odds = oddsmith.fit(two_groups(), "y").predict_log_odds({"x": [0, None]})
    assert log_odds[1] - log_odds[0] == pytest.approx(SLOPE / 2)


def test_an_offset_is_needed_again():
    model = oddsmith.fit(two_groups().assign(known=1.0), "y", offset="known")
    with pytest.raises(OddsmithError, match="offset 'known'"):
        model.predict({"x": [0]})


def test_metrics_match_scikit_learn():
    data = credit()[["duration_in_month", "housing", "creditability"]]
    data["n"] = np.arange(1000) % 4
    model = oddsmith.fit(data, "creditability", weights="n")
    y, p, weighted = data.creditability == "bad", model.predict_proba(data)["bad"], data.n
    found = model.evaluate(data)
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weighted))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p, sample_weight=weighted))
    assert found.brier == pytest.approx(metrics.brier_score_loss(y, p, sample_weight=weighted))
    assert found.accuracy == pytest.approx(np.average(y == (p >= 0.5), weights=weighted))


def test_linear_metrics_match_scikit_learn():
    data = credit()
    model = oddsmith.fit(data[:700], "credit_amount")
    y, predicted, found = data.credit_amount, model.predict(data), model.evaluate(data)
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(y, predicted))
    assert found.r2 == pytest.approx(metrics.r2_score(y, predicted))


def test_a_model_cannot_be_changed(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.threshold = 0.1
    with pytest.raises(ValueError, match="read-only"):
        model.estimates[0] = 0


def test_the_summary():
    text = str(oddsmith.fit(two_groups(), "y"))
    assert "20 used; 8 events (40%)" in text
    assert "maximum likelihood, with no penalty" in text
    assert "reached the optimum" in text
    assert "x 1.792 1.021 0.0792 6.000 0.812 to 44.351" in " ".join(text.split())
    assert "only 8.0 events for each coefficient" in text


def test_users_text_stays_text_in_a_notebook_and_a_terminal():
    model = oddsmith.fit(three_sites(["a", "<script>", "\x1b[2J"]), "y")
    assert "<script>" not in model._repr_html_()
    assert "&lt;script&gt;" in model._repr_html_()
    assert "\x1b" not in str(model)
