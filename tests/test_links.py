"""Probit, complementary log-log and Poisson models against R's `glm`, in every use."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit, ndtr
from sklearn import metrics

import oddsmith
from oddsmith.result.result import result_of
from tests.export.targets import DIALECTS, in_onnx, in_pmml, in_python, in_sql
from tests.samples import reference

R = reference("links")
ROWS = pd.DataFrame(R["rows"])
MODELS = {
    "probit": {"formula": "y ~ x + group", "link": "probit"},
    "cloglog": {"formula": "y ~ x + group + offset(log(years))", "link": "cloglog"},
    "poisson": {"formula": "visits ~ x + group + offset(log(years))", "family": "poisson"},
}
every_model = pytest.mark.parametrize("name", MODELS)
both_links = pytest.mark.parametrize("name", ["probit", "cloglog"])


def fitted(name, **options):
    return oddsmith.fit(ROWS, **MODELS[name], **options)


def means(model, rows):
    return (model.predict_proba(rows)[1] if model.classes else model.predict(rows)).to_numpy()


def assert_as_in_r(model, expected):
    table = model.coefficients()
    np.testing.assert_allclose(table["estimate"], expected["estimate"], rtol=1e-9)
    np.testing.assert_allclose(table["std_error"], expected["error"], rtol=1e-7)


@every_model
def test_the_fit(name):
    model = fitted(name)
    assert_as_in_r(model, R[name])
    assert model.log_likelihood == pytest.approx(R[name]["log_likelihood"], rel=1e-11)
    np.testing.assert_allclose(means(model, ROWS), R[name]["fitted"], rtol=1e-9)
    assert_as_in_r(fitted(name, weights="copies"), R[name]["weighted"])


@every_model
@pytest.mark.parametrize("kind", ["HC0", "HC3", "clustered"])
def test_robust_errors(name, kind):
    model = fitted(name, **({"cluster": "site"} if kind == "clustered" else {"covariance": kind}))
    np.testing.assert_allclose(model.coefficients()["std_error"], R[name][kind], rtol=1e-7)


def test_events_out_of_trials():
    model = oddsmith.fit(ROWS, formula="cbind(k, n - k) ~ x + group", link="probit")
    assert_as_in_r(model, R["trials"])
    assert model.log_likelihood == pytest.approx(R["trials"]["log_likelihood"], rel=1e-11)


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_a_poisson_model_of_two_classes_gives_risk_ratios_with_robust_errors(labels, tmp_path):
    rows = ROWS.assign(y=np.array(labels)[ROWS["y"]])
    oddsmith.fit(rows, formula="y ~ x + group", family="poisson").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert_as_in_r(model, R["risks"])
    ratios = model.odds_ratios(rows, crude=False)["risk_ratio"]
    np.testing.assert_allclose(ratios, np.exp(R["risks"]["estimate"][1:]), rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "ratios"), [("probit", []), ("cloglog", ["hazard_ratio"]), ("poisson", ["rate_ratio"])]
)
def test_an_exponential_is_called_what_it_is(name, ratios):
    model = fitted(name)
    for table in model.coefficients(), model.contrast({"x": [1.0]}, {"x": [0.0]}):
        assert [column for column in table if column.endswith("_ratio")] == ratios
    assert "odds" not in str(model).lower()


def test_a_probit_has_no_odds_ratios():
    with pytest.raises(oddsmith.OddsmithError, match=r"probit regression .* differences, not odds"):
        fitted("probit").odds_ratios(ROWS)


@every_model
def test_intervals_effects_tests_and_influence(name):
    model, expected = fitted(name), R[name]
    ends = model.predict_interval(ROWS[:5])
    np.testing.assert_allclose(
        ends[["lower", "upper"]].T, [expected["lower"], expected["upper"]], 1e-7
    )
    slope = model.marginal_effects(ROWS)["estimate"]["x"]
    assert slope == pytest.approx(expected["slope"], rel=1e-7)
    np.testing.assert_allclose(model.term_tests(ROWS)["statistic"], expected["ratio_test"], 1e-7)
    influence = model.influence(ROWS)
    np.testing.assert_allclose(influence["leverage"], expected["leverage"], rtol=1e-6)
    np.testing.assert_allclose(influence["cooks_distance"], expected["cook"], rtol=1e-6)


@both_links
def test_risks_are_evaluated_as_risks(name):
    found, risks, events = fitted(name).evaluate(ROWS), np.array(R[name]["fitted"]), ROWS["y"]
    assert found.on_training_rows
    assert found.brier == pytest.approx(metrics.brier_score_loss(events, risks), rel=1e-9)
    assert found.log_loss == pytest.approx(metrics.log_loss(events, risks), rel=1e-9)
    assert found.auc == pytest.approx(metrics.roc_auc_score(events, risks), rel=1e-9)
    line = sm.Logit(events, sm.add_constant(logit(risks))).fit(disp=False)
    assert found.calibration_slope == pytest.approx(line.params.iloc[1], rel=1e-5)


@both_links
def test_a_threshold_is_a_risk(name):
    called = np.array(R[name]["fitted"]) >= 0.3
    model = fitted(name, threshold=0.3)
    assert model.predict(ROWS).tolist() == (1 * called).tolist()
    assert model.evaluate(ROWS).sensitivity == pytest.approx(called[ROWS["y"] == 1].mean())

    others = ROWS.assign(x=ROWS["x"] + 0.01 * ROWS["n"])[::2]
    chosen = model.choose_threshold(others, sensitivity=0.8)
    assert 0.8 <= chosen.predict(others)[others["y"] == 1].mean() < 0.9


def test_counts_are_evaluated_by_their_means():
    model, counts = fitted("poisson"), ROWS["visits"] + ROWS["y"]
    found, expected = model.evaluate(ROWS.assign(visits=counts)), np.array(R["poisson"]["fitted"])
    assert found.deviance == pytest.approx(metrics.mean_poisson_deviance(counts, expected))
    assert found.rmse == pytest.approx(metrics.root_mean_squared_error(counts, expected))
    assert found.observed_expected == pytest.approx(counts.sum() / expected.sum())
    assert found.calibration_intercept == pytest.approx(np.log(found.observed_expected), abs=1e-5)
    line = sm.GLM(counts, sm.add_constant(np.log(expected)), sm.families.Poisson()).fit()
    assert found.calibration_slope == pytest.approx(line.params.iloc[1], rel=1e-5)


@every_model
@pytest.mark.parametrize("target", [*DIALECTS, "onnx", "pmml"])
def test_exports(name, target):
    model = fitted(name)
    rows = ROWS[["x", "group", "years"]][:40].assign(x=np.linspace(-12, 12, 40))
    others = {"onnx": in_onnx, "pmml": in_pmml}
    found = others[target](model, rows) if target in others else in_sql(target, model, rows)
    expected = in_python(model, rows)
    np.testing.assert_allclose(found[list(expected)].astype(float), expected, rtol=1e-9, atol=1e-15)


def test_a_probit_keeps_the_digits_of_a_tiny_risk():
    model = oddsmith.from_equation("y ~ x", {"Intercept": 0, "x": 1}, link="probit")
    rows = pd.DataFrame({"x": np.linspace(-30, 30, 61)})
    for found in in_python(model, rows), in_sql("sqlite", model, rows):
        np.testing.assert_allclose(found["p_1"], ndtr(rows["x"]), rtol=1e-11)
        np.testing.assert_allclose(found["p_0"], ndtr(-rows["x"]), rtol=1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "x ~ years", "family": "poisson"}, "needs values from 0"),
        ({"formula": "I(0 * x) ~ years", "family": "poisson"}, "is 0 in every row"),
        ({"formula": "x ~ years", "link": "probit"}, "linear regression cannot have link='probit'"),
        ({"formula": "group ~ x", "link": "cloglog"}, "cannot have link='cloglog'"),
        ({"formula": "y ~ x + (1 | site)", "link": "probit"}, "link"),
        ({"formula": "y ~ x", "link": "probit", "scorecard": True}, "link"),
        ({"formula": "visits ~ x", "family": "poisson", "threshold": 0.3}, "Leave threshold= out"),
        ({"formula": "y ~ x", "link": "cauchit"}, "link cannot be 'cauchit'"),
    ],
)
def test_what_cannot_be_fitted_is_named(options, message):
    with pytest.raises(oddsmith.OddsmithError, match=message):
        oddsmith.fit(ROWS, **options)


def test_a_test_beside_an_offset_is_the_count_of_a_rate():
    by_number, by_test = (
        oddsmith.fit(ROWS, formula=f"{target} ~ x + offset(log(years))", family="poisson")
        for target in ("y", "I(y == 1)")
    )
    pd.testing.assert_frame_equal(by_test.coefficients(), by_number.coefficients())
    assert "rate_ratio" in by_test.coefficients()
    labelled = ROWS.assign(y=np.array(["no", "yes"])[ROWS["y"]])
    with pytest.raises(oddsmith.OddsmithError, match="Give it as 0 and 1"):
        oddsmith.fit(labelled, formula="y ~ x + offset(log(years))", family="poisson")


def test_a_marginal_effect_goes_through_the_offset_too():
    model = oddsmith.fit(ROWS, formula="visits ~ log(years) + offset(log(years))", family="poisson")
    slopes = (1 + model.estimates[1]) * model.predict(ROWS) / ROWS["years"]
    assert model.marginal_effects(ROWS)["estimate"]["years"] == pytest.approx(slopes.mean())


def test_an_offset_does_not_hide_overfitting_from_shrink():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ROWS), 30))).add_prefix("z")
    rows = noise.assign(x=ROWS["x"], visits=ROWS["visits"], shift=np.log(ROWS["years"]))
    model = oddsmith.fit(rows, "visits", offset="shift", family="poisson")
    columns = sm.add_constant(rows.drop(columns=["visits", "shift"]))
    full = sm.GLM(rows["visits"], columns, sm.families.Poisson(), offset=rows["shift"]).fit()
    factor = 1 - 31 / (full.null_deviance - full.deviance)
    np.testing.assert_allclose(model.shrink(rows).estimates[1:], factor * model.estimates[1:])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (MODELS["poisson"], R["poisson"]),
        (MODELS["cloglog"], R["cloglog"]),
        ({"formula": "cbind(k, n - k) ~ x + group", "link": "probit"}, R["trials"]),
    ],
)
def test_an_update_with_the_same_rows_doubles_the_log_likelihood(options, expected):
    model = oddsmith.fit(ROWS, **options)
    updated = model.update(ROWS)
    assert updated.log_likelihood == pytest.approx(2 * expected["log_likelihood"], rel=1e-8)
    once, twice = (result_of(each).statistics.null_loss for each in (model, updated))
    assert twice == pytest.approx(2 * once)
