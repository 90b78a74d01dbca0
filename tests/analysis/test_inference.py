"""Against R, whose values tests/reference/inference.R makes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.samples import loans, reference, two_groups

R = reference("inference")
LOANS = loans().assign(branch=np.arange(1, 1001) % 40)
FORMULAS = {
    "logistic": "bad ~ age * housing + log(amount) + months",
    "linear": "amount ~ age * housing + months",
}
FEW = LOANS[:40].assign(long=LOANS.months > 40)


def fit(formula, data=LOANS, **options):
    return oddsmith.fit(data, formula=formula, **options)


@pytest.fixture(scope="module")
def additive():
    return fit("bad ~ age + housing + amount + months")


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("family", FORMULAS)
def test_robust_errors(family, kind):
    errors = fit(FORMULAS[family], covariance=kind).coefficients()["std_error"]
    np.testing.assert_allclose(errors, R[family]["robust"][kind], rtol=1e-6)


@pytest.mark.parametrize("kind", [None, "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("family", FORMULAS)
def test_clustered_errors(family, kind):
    errors = fit(FORMULAS[family], covariance=kind, cluster="branch").coefficients()["std_error"]
    # There are few branches, so the default is the jackknife.
    np.testing.assert_allclose(errors, R[family]["clustered"][kind or "HC3"], rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "error"), [("HC0", 1.020621), ("HC1", 1.075829), ("HC3", 1.134023)]
)
def test_robust_errors_count_a_weight_as_rows(kind, error):
    counted = two_groups().value_counts().reset_index()
    for data, weights in (two_groups(), None), (counted, "count"):
        model = oddsmith.fit(data, "y", covariance=kind, weights=weights)
        assert model.coefficients().loc["x", "std_error"] == pytest.approx(error, abs=1e-6)


def test_clusters_stay_aligned_when_rows_are_dropped():
    gappy = LOANS.assign(age=LOANS.age.mask(LOANS.index % 9 == 0))
    dropped = fit("bad ~ age", gappy, cluster="branch", missing="drop")
    assert dropped.coefficients().equals(
        fit("bad ~ age", gappy.dropna(), cluster="branch").coefficients()
    )
    assert "Left out 112 rows" in str(dropped)


def test_robust_errors_of_several_classes_match_statsmodels():
    expected = sm.MNLogit(LOANS.housing, sm.add_constant(LOANS.age)).fit(disp=0, cov_type="HC0")
    errors = fit("housing ~ age", covariance="HC0").coefficients()["std_error"]
    np.testing.assert_allclose(errors, expected.bse.T.stack(), rtol=1e-6)


def test_profile_intervals(additive):
    found = additive.profile_intervals(LOANS[::-1])[["lower", "upper"]]
    np.testing.assert_allclose(found, R["profile"], rtol=1e-6)
    np.testing.assert_allclose(found, R["confint"], rtol=5e-3)


def test_firth_with_its_profile_and_tests():
    model = fit("bad ~ age + long", FEW, firth=True)
    for column in "estimate", "std_error":
        np.testing.assert_allclose(model.coefficients()[column], R["firth"][column], rtol=1e-6)
    np.testing.assert_allclose(
        model.profile_intervals(FEW)[["lower", "upper"]], R["firth"]["profile"], rtol=1e-5
    )
    np.testing.assert_allclose(model.term_tests(FEW)["statistic"], R["firth"]["tests"], rtol=1e-6)


def test_the_profile_of_a_saturated_multinomial_is_that_of_each_pair_of_classes():
    data = LOANS.assign(old=LOANS.age > 60)
    pair = data[data.housing != "own"]
    several = fit("housing ~ old", data).profile_intervals(data).loc["rent"]
    pd.testing.assert_frame_equal(
        several, fit("housing ~ old", pair, event="rent").profile_intervals(pair), rtol=1e-5
    )


@pytest.mark.parametrize("family", FORMULAS)
def test_term_tests(family):
    found = fit(FORMULAS[family]).term_tests(LOANS)
    np.testing.assert_allclose(found[["df", "statistic"]], R[family]["tests"], rtol=1e-6)
    robust = fit(FORMULAS[family], covariance="HC1").term_tests(LOANS)
    expected = R[family]["wald"]
    np.testing.assert_allclose(robust[["df", "statistic", "p_value"]], expected, rtol=1e-5)


def test_a_spline_against_a_line_and_a_term_of_several_classes():
    curved = fit("bad ~ spline(age, 4) + months").term_tests(LOANS).loc["spline(age) nonlinear"]
    assert (curved["df"], curved["statistic"]) == (2, pytest.approx(R["nonlinear"]))
    several = fit("housing ~ age + months").term_tests(LOANS).loc["age"]
    assert (several["df"], several["statistic"]) == (2, pytest.approx(R["classes"]))


def test_nested_models(additive):
    found = fit("bad ~ age + months").compare(additive, LOANS)
    np.testing.assert_allclose(
        found[["df", "statistic", "p_value"]].astype(float), R["nested"], rtol=1e-7
    )
    assert fit("bad ~ spline(age)").compare(fit("bad ~ age"), LOANS)["df"] == 3
    with pytest.raises(OddsmithError, match="nested"):
        fit("bad ~ rate").compare(additive, LOANS)


def test_a_contrast_through_a_spline_and_an_interaction():
    model = fit("bad ~ spline(age, 4) * housing + months")
    found = model.contrast({"age": 60}, {"age": 47}, at={"housing": "own"})
    np.testing.assert_allclose(found[["estimate", "std_error"]], R["contrast"], rtol=1e-5)
    assert model.contrast({"age": [47, 60]}, {"age": 47})["odds_ratio"].tolist() == [
        1,
        found["odds_ratio"],
    ]


def test_intervals_on_predictions(additive):
    np.testing.assert_allclose(additive.predict_interval(LOANS[:5]), R["risk"], rtol=1e-7)
    np.testing.assert_allclose(
        fit(FORMULAS["linear"]).predict_interval(LOANS[:5]), R["mean"], rtol=1e-9
    )


def test_the_interval_of_a_class_share_is_the_binomials_on_the_log_odds():
    share, found = (
        np.mean(LOANS.housing == "rent"),
        fit("housing ~ 1").predict_interval(LOANS[:1])["rent"],
    )
    ends = np.log(share / (1 - share)) + np.array([0, -1, 1]) * 1.959964 / np.sqrt(
        1000 * share * (1 - share)
    )
    np.testing.assert_allclose(found.iloc[0], expit(ends), rtol=1e-6)


@pytest.mark.parametrize(("target", "peer"), [("bad", sm.Logit), ("housing", sm.MNLogit)])
def test_marginal_effects_match_statsmodels(target, peer):
    data = LOANS.assign(old=1.0 * (LOANS.age > 40))
    columns = ["amount", "months", *["old"] * (target == "bad")]
    fitted = peer(data[target], sm.add_constant(data[columns])).fit(disp=0)
    expected = fitted.get_margeff(dummy=target == "bad")
    found = fit(f"{target} ~ {' + '.join(columns)}", data).marginal_effects(data)
    np.testing.assert_allclose(found["estimate"], expected.margeff.T.ravel(), rtol=1e-5)
    np.testing.assert_allclose(found["std_error"], expected.margeff_se.T.ravel(), rtol=1e-5)


def test_the_marginal_effect_of_a_level_is_a_difference_of_risks():
    risks = LOANS.groupby("housing").bad.mean()
    found = fit("bad ~ housing").marginal_effects(LOANS)["estimate"]
    np.testing.assert_allclose(found, risks[1:] - risks.iloc[0])


@pytest.mark.parametrize("family", FORMULAS)
def test_influence(family):
    found = fit(FORMULAS[family]).influence(LOANS)[:10]
    np.testing.assert_allclose(found["leverage"], R[family]["leverage"], rtol=1e-6)
    np.testing.assert_allclose(found["cooks_distance"], R[family]["cook"], rtol=1e-6)


def test_variance_inflation(additive):
    np.testing.assert_allclose(additive.variance_inflation(LOANS)["vif"], R["vif"], rtol=1e-7)


@pytest.mark.parametrize("method", ["profile_intervals", "term_tests", "influence", "validate"])
@pytest.mark.parametrize(
    "other",
    [
        LOANS[1:],
        LOANS.assign(age=LOANS.age.mask(LOANS.index == 5, 36)),
        LOANS.assign(bad=~LOANS.bad),
    ],
)
def test_other_rows_are_refused(additive, method, other):
    with pytest.raises(OddsmithError, match="not the rows"):
        getattr(additive, method)(other)


def test_nothing_is_shown_that_the_method_does_not_support():
    penalised = fit("bad ~ age", l2=0.1)
    for method in penalised.profile_intervals, penalised.term_tests, penalised.predict_interval:
        with pytest.raises(OddsmithError, match="a penalty biases"):
            method(LOANS)
    assert penalised.contrast({"age": 60}, {"age": 47})[["p_value", "lower"]].isna().all()
    with pytest.raises(OddsmithError, match="robust errors"):
        fit("bad ~ age", cluster="branch").profile_intervals(LOANS)


def test_the_intervals_cover_the_truth_as_often_as_they_say():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        x, shared = random.normal(size=150), random.normal(size=(2, 50)).repeat(3, axis=1)
        data = pd.DataFrame(
            {"x": x, "y": random.random(150) < expit(x - 0.5), "site": np.arange(150) // 3}
        )
        data = data.assign(z=shared[0], w=shared[0] + 2 * shared[1] + x)
        model = fit("y ~ x", data)
        intervals = [
            (model.coefficients().loc["x"], 1),
            (model.profile_intervals(data).loc["x"], 1),
            (model.predict_interval({"x": [0.5]}).iloc[0], 0.5),
            (fit("w ~ z", data, cluster="site", covariance="HC3").coefficients().loc["z"], 1),
        ]
        covered.append([ends["lower"] < truth < ends["upper"] for ends, truth in intervals])
    # Three standard errors of a share of 0.95 in 400.
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.033)
