import json

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import metrics

import oddsmith
from tests.samples import loans, reference, two_groups

R = reference("inference")
TRAIN, TEST = loans()[:600], loans()[600:]


@pytest.fixture(scope="module")
def model():
    return oddsmith.fit(TRAIN.assign(n=1), formula="bad ~ housing + months", weights="n")


def test_delong_and_calibration_match_r(model):
    found = model.evaluate(TEST)
    np.testing.assert_allclose([found.auc_interval[0], found.auc, found.auc_interval[1]], R["auc"])
    np.testing.assert_allclose(
        [found.calibration_intercept, found.calibration_slope], R["calibration"], rtol=1e-6
    )


def test_the_rest_match_scikit_learn_and_scipy(model):
    found, risk = model.evaluate(TEST, threshold=0.3), model.predict_proba(TEST)[True]
    assert found.average_precision == pytest.approx(metrics.average_precision_score(TEST.bad, risk))
    assert found.precision == pytest.approx(metrics.precision_score(TEST.bad, risk >= 0.3))
    assert found.sensitivity == pytest.approx(metrics.recall_score(TEST.bad, risk >= 0.3))
    assert found.ks == pytest.approx(ks_2samp(risk[TEST.bad], risk[~TEST.bad]).statistic)
    np.testing.assert_array_equal(
        found.confusion(), metrics.confusion_matrix(TEST.bad, risk >= 0.3)
    )


def test_a_weight_counts_as_rows_in_every_figure(model):
    weighted = model.evaluate(TEST.assign(n=TEST.rate)).as_data()
    repeated = model.evaluate(TEST.loc[TEST.index.repeat(TEST.rate)]).as_data()
    for name in weighted.keys() - {"rows"}:
        np.testing.assert_allclose(weighted[name], repeated[name], rtol=1e-6, err_msg=name)


def test_net_benefit_and_gains_by_hand():
    found = oddsmith.fit(two_groups(), "y").evaluate(two_groups(), threshold=0.25)
    assert found.net_benefit == pytest.approx(6 / 20 - 4 / 20 / 3)
    assert found.decision_curve([0.25])["treat_all"][0] == pytest.approx(0.4 - 0.6 / 3)
    np.testing.assert_allclose(
        found.gains()[["event_rate", "share_of_events", "lift"]], [[0.6, 0.75, 1.5], [0.2, 1, 1]]
    )


def test_the_smooth_curve_finds_the_true_miscalibration():
    random, model = np.random.default_rng(0), oddsmith.fit(two_groups(), "y")
    x = random.normal(size=40_000)
    truth = expit(0.5 * model.predict_log_odds({"x": x}) + 1)
    curve = model.evaluate({"x": x, "y": 1 * (random.random(len(x)) < truth)}).calibration_curve()
    np.testing.assert_allclose(
        curve["observed"], expit(0.5 * oddsmith.logit(curve["predicted"]) + 1), atol=0.02
    )


def test_subgroups(model, command):
    found = model.evaluate(TEST, by="tenure")
    assert found.loc["unemployed", "auc"] == model.evaluate(TEST[TEST.tenure == "unemployed"]).auc
    assert found["rows"].sum() == 400
    model.save("model.json")
    TEST.to_csv("test.csv")
    printed = json.loads(
        command("evaluate", "model.json", "test.csv", "--by", "tenure", "--json")[0]
    )
    assert printed["by"]["unemployed"]["auc_interval"] == list(
        found.loc["unemployed", "auc_interval"]
    )
    assert "unemployed" in command("evaluate", "model.json", "test.csv", "--by", "tenure")[0]


def test_the_training_rows_are_labelled(model):
    assert "the training rows" in str(model.evaluate(TRAIN[::-1]))
    assert "training" not in str(model.evaluate(TEST))


def test_one_class_leaves_figures_undefined(model):
    found = model.evaluate(TEST[TEST.bad])
    assert np.isnan([found.auc, found.calibration_slope, found.specificity]).all()
    assert "undefined" in str(found)
