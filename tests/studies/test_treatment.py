"""A treatment's effect, against the estimating equations written out in R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oddsmith
from oddsmith import treatment_effect
from tests.studies.tables import R, path_of, table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
STUDIES = {
    "births": ("low", "smoke", "age + lwt"),
    "rotterdam": ("relapse", "tamoxifen", "age + size + log(nodes)"),
    "colon": ("died", "arm", "age + nodes"),
    "breathing": ("good", "arm", "age + baseline"),
}
BIRTHS, COLON = table("births"), table("colon")


@pytest.mark.parametrize("case", R["treatment"])
def test_as_in_r(case):
    (name, method, estimand), expected = case.split(), R["treatment"][case]
    cluster = "patient" if name == "breathing" else None
    found = treatment_effect(
        path_of(name), *STUDIES[name], method=method, estimand=estimand, cluster=cluster
    )
    risks, covariance = np.array(expected["risks"]), np.array(expected["covariance"])
    assert_allclose(found.risks.estimate, risks, rtol=1e-6)
    assert_allclose(found.risks.std_error, np.sqrt(covariance.diagonal()), rtol=1e-5)
    contrasts = np.eye(len(risks))[1:] - np.eye(len(risks))[0]
    errors = [
        np.sqrt(np.diag(each @ covariance @ each.T)) for each in (contrasts, contrasts / risks)
    ]
    reach = stats.t.ppf(0.975, 110) if cluster else stats.norm.ppf(0.975)
    assert_allclose(found.difference.upper, contrasts @ risks + reach * errors[0], atol=1e-6)
    assert_allclose(found.ratio.lower, risks[1:] / risks[0] / np.exp(reach * errors[1]), rtol=1e-5)
    if method != "standardize":
        assert_allclose(found.risks.effective_rows, expected["effective"], rtol=1e-5)
    if method != "standardize" and len(risks) == 2:
        wanted = expected["age_before"], expected["age_after"]
        assert_allclose(found.balance().loc["age"], wanted, atol=1e-6)


@pytest.mark.parametrize("method", R["subgroups"])
def test_subgroups_and_their_interaction(method):
    found = treatment_effect(COLON, *STUDIES["colon"], method=method, by="sex")
    risks, covariance = map(np.array, list(R["subgroups"][method].values())[:2])
    effects = np.kron(np.eye(2), [[-1, 1, 0], [-1, 0, 1]])
    assert_allclose(found.by_group.difference, effects @ risks, atol=1e-6)
    assert found.by_group.index[1] == ("female", "levamisole")
    across = effects[2:] - effects[:2]
    for values, slopes, p_value in [
        (risks, across, found.interaction_p_value),
        (np.log(risks), across / risks, found.ratio_interaction_p_value),
    ]:
        gaps = across @ values
        statistic = gaps @ np.linalg.solve(slopes @ covariance @ slopes.T, gaps)
        assert p_value == pytest.approx(stats.chi2.sf(statistic, 2), rel=1e-4)


def test_with_nothing_to_adjust_for_it_is_the_two_by_two_table():
    counts = {"arm": ["drug", "placebo"], "deaths": [15, 30], "patients": [100, 120]}
    found = treatment_effect(counts, "deaths / patients", "arm")
    assert list(found.risks.index) == ["placebo", "drug"]
    assert found.difference.estimate == pytest.approx(0.15 - 0.25)
    assert found.difference.std_error == pytest.approx(
        np.sqrt(0.15 * 0.85 / 100 + 0.25 * 0.75 / 120)
    )
    katz = np.sqrt(1 / 15 - 1 / 100 + 1 / 30 - 1 / 120)
    assert found.ratio.upper == pytest.approx(0.6 * np.exp(1.959964 * katz))
    assert treatment_effect(
        counts, "deaths / patients", "arm", reference="drug"
    ).ratio.estimate == pytest.approx(1 / 0.6)


def test_an_arm_with_no_events_is_not_known_exactly():
    found = treatment_effect({"arm": [0, 1], "k": [9, 0], "n": [50, 50]}, "k / n", "arm")
    assert found.risks.estimate.tolist() == pytest.approx([0.18, 0])
    assert found.risks.upper[1] == pytest.approx(3 / 50, abs=0.015)
    assert np.isnan(found.ratio.estimate)
    assert "not estimable" in str(found)


def test_a_measurement_gets_the_coefficient_of_least_squares():
    import statsmodels.formula.api as smf

    expected = smf.ols("lwt ~ smoke + age", BIRTHS).fit(cov_type="HC0")
    found = treatment_effect(BIRTHS, "lwt", "smoke", ["age"])
    assert_allclose(found.difference[:2], [expected.params.smoke, expected.bse.smoke])
    assert "Mean difference" in str(found)


def test_few_clusters_get_the_jackknife():
    rows = BIRTHS.assign(ward=np.arange(len(BIRTHS)) % 8)

    def effect(rows, **more):
        return treatment_effect(rows, *STUDIES["births"], method="doubly_robust", **more).difference

    found, each = (
        effect(rows, cluster="ward"),
        [effect(rows[rows.ward != at]).estimate for at in range(8)],
    )
    assert found.std_error == pytest.approx(np.sqrt(np.sum((each - found.estimate) ** 2) * 7 / 8))
    assert found.upper - found.estimate == pytest.approx(stats.t.ppf(0.975, 7) * found.std_error)


def test_a_survey_has_the_errors_of_its_regression():
    rows = table("schools").assign(poor=lambda rows: rows.meals > 50)
    design = {"weights": "pw", "strata": "stype", "cluster": "dnum"}
    expected = oddsmith.fit(rows, formula="api00 ~ poor + ell", **design).coefficients().iloc[1]
    found = treatment_effect(rows, "api00", "poor", "ell", **design).difference
    assert_allclose(found, expected[found.index], rtol=1e-7)


def test_imputation_keeps_every_row_that_has_an_arm():
    whole = treatment_effect(COLON.dropna(), *STUDIES["colon"])
    rows = with_gaps(COLON.dropna(), "nodes", 0.4)
    rows.loc[rows.index[:3], "arm"] = None
    dropped = treatment_effect(rows, *STUDIES["colon"])
    found = treatment_effect(rows, *STUDIES["colon"], missing="impute", imputations=10)
    assert found.risks.rows.sum() == len(rows) - 3
    estimates = [each.difference.estimate["combined"] for each in (found, whole)]
    assert abs(np.subtract(*estimates)) < whole.difference.std_error["combined"]
    assert (whole.difference.std_error < found.difference.std_error).all()
    assert (found.difference.std_error < dropped.difference.std_error).all()


def test_a_special_code_is_a_gap():
    rows = with_gaps(BIRTHS, "lwt")
    one, other = (treatment_effect(each, *STUDIES["births"]) for each in (rows, rows.fillna(-999)))
    assert_allclose(one.risks, other.risks)


def test_poor_overlap_is_named():
    with pytest.warns(oddsmith.OddsmithWarning, match="overlap poorly.*'age'.*estimand='overlap'"):
        treatment_effect(path_of("rotterdam"), "relapse", "menopause", "age + size")
    assert not treatment_effect(BIRTHS, *STUDIES["births"], method="weight").notes


@pytest.mark.parametrize("wrong", ["adjust", "propensity"])
def test_the_doubly_robust_interval_covers_though_one_model_is_wrong(wrong):
    random, hits = np.random.default_rng(0), []
    grid = stats.norm.ppf((np.arange(10_000) + 0.5) / 10_000)

    def risk(x, arm):
        return stats.logistic.cdf(-1.2 + 0.5 * x + 0.6 * x**2 + 0.6 * arm)

    truth, terms = (
        np.mean(risk(grid, 1) - risk(grid, 0)),
        {"adjust": "x + I(x^2)", "propensity": "x + I(x^2)"},
    )
    for _ in range(150):
        x = random.normal(size=1000)
        arm = random.random(1000) < stats.logistic.cdf(0.3 * x - 0.3 * x**2 + 0.3)
        rows = pd.DataFrame({"x": x, "arm": arm, "y": random.random(1000) < risk(x, arm)})
        found = treatment_effect(
            rows, "y", "arm", method="doubly_robust", **terms | {wrong: "x"}
        ).difference
        hits.append(found.lower < truth < found.upper)
    assert np.mean(hits) > 0.9


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        ({"smoke": 1}, {}, "'smoke' has only one value"),
        ({}, {"treatment": "lwt", "adjust": None}, "there may be 10 arms"),
        (
            {"part": lambda rows: rows.smoke * (rows.age > 25)},
            {"by": "part"},
            "The arm 0 has no rows where 'part' is 1",
        ),
        (
            {"ward": lambda rows: rows.smoke * rows.race},
            {"cluster": "ward"},
            "arm 0 has only one cluster",
        ),
        ({"copy": lambda rows: rows.smoke}, {"adjust": "age + copy"}, "do not overlap at all"),
        ({}, {"treatment": "race", "estimand": "att"}, "needs one treated arm"),
        ({}, {"reference": 2}, "has no arm 2"),
        ({}, {"by": "smoke"}, "a column each"),
        ({}, {"adjust": None, "method": "weight"}, "needs the confounders"),
        ({}, {"adjust": "s(age)"}, "spline"),
        ({}, {"adjust": "age + offset(log(lwt))"}, "an offset"),
        ({}, {"adjust": "age + (1 | race)"}, "cluster="),
        ({}, {"outcome": "race", "family": "ordinal"}, "two classes, a count or a measurement"),
        ({}, {"treatment": "smokes"}, "Did you mean 'smoke'"),
        ({}, {"method": "ipw"}, "'weight'"),
        ({}, {"missing": "fill"}, "'impute'"),
    ],
)
def test_bad_input_is_named(change, options, problem):
    asked = {"outcome": "low", "treatment": "smoke", "adjust": "age"} | options
    with pytest.raises(oddsmith.OddsmithError, match=problem):
        treatment_effect(BIRTHS.assign(**change), **asked)


@pytest.mark.parametrize(("name", "by"), [("rotterdam", "tamoxifen"), ("colon", "arm")])
def test_table_1_has_standardised_differences(name, by):
    found = oddsmith.describe(path_of(name), by)["SMD"]
    for column, expected in R["differences"][name].items():
        assert found[column].tolist() == [f"{expected:.2f}", *[""] * (len(found[column]) - 1)]


def tallied(events, rows, **options):
    counts = pd.DataFrame({"arm": ["control", "drug"], "events": events, "rows": rows})
    return treatment_effect(counts, "events / rows", "arm", **options)


def test_intervals_of_extreme_arms_are_exact_and_possible():
    risks = tallied([0, 20], [10, 20]).risks
    for arm, hits, rows in ("control", 0, 10), ("drug", 20, 20):
        exact = stats.binomtest(hits, rows).proportion_ci()
        assert_allclose(risks.loc[arm, ["lower", "upper"]].astype(float), exact)
    assert tallied([9, 1], [10, 10]).difference.lower == -1
    counts = {"arm": np.arange(600) // 200, "fits": np.r_[np.arange(200) % 4, 1, np.zeros(399)]}
    means = treatment_effect(counts, "fits", "arm", family="poisson").risks
    assert means["lower"][1] > 0
    assert means["upper"][2] == pytest.approx(stats.chi2.ppf(0.975, 2) / 2 / 200)


@pytest.mark.parametrize(
    "arms",
    [
        ("Standard", "Intensive glucose control"),
        ("Placebo", "Active control"),
        ("Usual", "Tight control"),
        ("Control", "A standard dose"),
        ("PBO", "Drug"),
        ("2_vehicle", "1_cream"),
    ],
)
def test_the_reference_is_the_arm_most_like_a_control(arms):
    rows = BIRTHS.assign(arm=np.where(BIRTHS["smoke"], arms[1], arms[0]))
    found = treatment_effect(rows, "low", "arm", "age", estimand="att")
    assert tuple(found.risks.index) == arms
    assert f"{arms[1]})" in " ".join(str(found).split())


def test_a_reference_may_be_a_value_labels_code(tmp_path):
    names = {"smoke": {0: "abstained", 1: "smoked"}}
    BIRTHS[["low", "smoke"]].to_stata(tmp_path / "births.dta", value_labels=names)
    found = treatment_effect(tmp_path / "births.dta", "low", "smoke", reference=1)
    assert list(found.risks.index) == ["smoked", "abstained"]


def test_a_propensity_that_nothing_would_use_is_refused():
    with pytest.raises(oddsmith.OddsmithError, match="uses no propensity score"):
        treatment_effect(BIRTHS, "low", "smoke", "age", propensity="lwt")
