from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, stats
from scipy.special import expit, logsumexp

import oddsmith
from tests.designs.tables import FITS, assert_as_in_r, coverage, study

INFERT = "case ~ spontaneous + induced + strata(stratum)"
TOENAIL = "outcome ~ treatment * month + (1 | ID)"


def grouped(random, groups=60, size=8, sd=1.0):
    site, (x, z) = np.arange(groups).repeat(size), random.normal(size=(2, groups * size))
    risk = expit(-0.5 + 0.7 * x + sd * random.normal(size=groups)[site])
    return pd.DataFrame({"site": site, "x": x, "z": z, "y": 1 * (random.random(len(x)) < risk)})


def test_matched_sets_are_as_in_r():
    model = oddsmith.fit(study("infert"), formula=INFERT)
    assert model.names == ["spontaneous", "induced"]
    assert_as_in_r(model, "infert")
    assert model.log_likelihood == pytest.approx(FITS["infert"]["log_likelihood"])
    assert model.evaluate(study("infert")).auc == pytest.approx(FITS["infert"]["concordance"])
    model = oddsmith.fit(
        study("births"), formula="low ~ lwt + smoke + offset(age / 50) + strata(race)"
    )
    assert_as_in_r(model, "births", 1e-4)
    assert model.log_likelihood == pytest.approx(FITS["births"]["log_likelihood"])


def test_the_conditional_likelihood_is_that_of_every_subset():
    table = grouped(np.random.default_rng(0), 25, 6, 2.0)
    model = oddsmith.fit(table, formula="y ~ x + strata(site)")

    def loss(slope):
        return sum(
            logsumexp([slope * sum(each) for each in combinations(own.x, own.y.sum())])
            - slope * own.x @ own.y
            for _, own in table.groupby("site")
        )

    assert model.estimates[0] == pytest.approx(optimize.minimize_scalar(loss).x, abs=1e-6)
    assert model.sets.uninformative == (table.groupby("site").y.nunique() == 1).sum() > 0
    assert "tell nothing" in str(model)
    for end in model.profile_intervals(table).iloc[0][["lower", "upper"]]:
        assert 2 * (loss(end) + model.log_likelihood) == pytest.approx(3.841459, abs=1e-3)


def test_a_table_of_thousands_gives_fishers_conditional_odds_ratio():
    counts = [[5120, 3130], [890, 1900]]
    table = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": np.ravel(counts), "set": 1})
    model = oddsmith.fit(table, formula="y ~ x + strata(set)", weights="n", weighting="frequency")
    assert np.exp(model.estimates[0]) == pytest.approx(
        stats.contingency.odds_ratio(counts).statistic
    )


@pytest.mark.parametrize("groups", ["strata(site)", "(1 | site)"])
def test_weights_aliased_columns_and_separation(groups):
    random = np.random.default_rng(1)
    table = grouped(random).assign(n=random.integers(0, 4, 480), twice=lambda t: 2 * t.x)
    weighted = oddsmith.fit(table, formula=f"y ~ x + twice + {groups}", weights="n")
    table = table.loc[table.index.repeat(table.n)].assign(far=lambda t: 1.7e9 + 10 * t.x)
    repeated = oddsmith.fit(table, formula=f"y ~ x + {groups}")
    assert weighted.aliased == ["twice"]
    pd.testing.assert_frame_equal(weighted.coefficients()[:-1], repeated.coefficients(), rtol=1e-4)
    raw = oddsmith.fit(table, formula=f"y ~ far + {groups}")
    assert 10 * raw.estimates[-1] == pytest.approx(repeated.estimates[-1], rel=1e-5)
    table["flag"] = (table.y == 1) & (table.z > 1.2)
    with pytest.warns(oddsmith.SeparationWarning, match="'flag'"):
        model = oddsmith.fit(table, formula=f"y ~ x + flag + {groups}")
    assert (model.method, model.separated_by) == ("shrunk", ["flag"])
    assert 2 < model.estimates[-1] < 9
    assert model.term_tests(table)["p_value"]["flag"] < 1e-4


def test_what_is_matched_on_is_aliased():
    model = oddsmith.fit(study("infert"), formula=f"{INFERT} + education")
    assert model.aliased == ["education[12+ yrs]", "education[6-11yrs]"]


def test_matched_sets_give_no_risk():
    model, table = oddsmith.fit(study("infert"), formula=INFERT), study("infert")
    calls = model.predict, model.predict_proba, model.predict_interval, model.marginal_effects
    for call in (
        *calls,
        lambda _: model.to_sql("t"),
        lambda t: model.choose_threshold(t, miss_cost=2),
    ):
        with pytest.raises(oddsmith.OddsmithError, match="matched sets"):
            call(table)
    assert model.contrast({"induced": 2}, {"induced": 0})["estimate"] == pytest.approx(
        2 * model.estimates[1]
    )


def test_a_coefficient_for_each_tiny_set_points_to_strata():
    with pytest.warns(oddsmith.OddsmithWarning, match=r"strata\(stratum\)"):
        oddsmith.fit(study("infert"), formula="case ~ spontaneous + induced + C(stratum)")


@pytest.mark.parametrize(
    ("name", "formula"),
    [("toenail", TOENAIL), ("cbpp", "cbind(incidence, size - incidence) ~ C(period) + (1 | herd)")],
)
def test_a_random_intercept_is_as_in_r(name, formula):
    model = oddsmith.fit(study(name), formula=formula)
    assert_as_in_r(model, name, 2e-3)
    assert model.random_intercept.sd == pytest.approx(FITS[name]["sd"], rel=1e-4)
    np.testing.assert_allclose(model.random_intercept.effects, FITS[name]["effects"], atol=1e-3)


def test_a_known_group_has_its_effect_and_a_new_one_the_average_risk():
    model = oddsmith.fit(study("toenail"), formula=TOENAIL)
    own, fixed = model.random_intercept, model.estimates[0] + 3 * model.estimates[2]
    assert (own.icc, own.median_odds_ratio) == pytest.approx((0.830, 45.6), rel=5e-3)
    rows = pd.DataFrame({"treatment": 0, "month": 3.0, "ID": [1, 9999, None]})
    average = integrate.quad(lambda z: expit(fixed + own.sd * z) * stats.norm.pdf(z), -10, 10)[0]
    expected = [expit(fixed + own.effects[1]), average, average]
    np.testing.assert_allclose(model.predict_proba(rows)[1], expected, rtol=1e-7)
    assert model.predict_proba({"treatment": 0, "month": 3.0}).iloc[0, 1] == pytest.approx(average)
    np.testing.assert_allclose(expit(model.explain(rows).sum(axis=1)), expected, rtol=1e-7)
    ends = model.predict_interval(rows)
    assert ((ends["lower"] < expected) & (ends["upper"] > expected)).all()


def test_a_variance_of_zero_is_the_plain_fit():
    table = grouped(np.random.default_rng(0), sd=0.0).sort_values(["y", "x"])
    table["site"] = np.arange(len(table)) % 40
    model, plain = (oddsmith.fit(table, formula=f"y ~ x{more}") for more in (" + (1 | site)", ""))
    assert model.random_intercept.sd == 0
    np.testing.assert_allclose(model.covariance, plain.covariance, rtol=1e-5)
    pd.testing.assert_frame_equal(model.coefficients()[1:], plain.coefficients()[1:], rtol=1e-5)
    assert model.estimates[0] == pytest.approx(plain.estimates[0], rel=1e-5)
    assert model.compare(plain, table)["p_value"] == pytest.approx(1, abs=1e-3)


def test_large_groups_keep_their_digits():
    table = grouped(np.random.default_rng(0), 6, 20_000)
    model = oddsmith.fit(table, formula="y ~ x + (1 | site)")
    # Each group's intercept is all but known, so these are a sample of six from a normal.
    fixed = oddsmith.fit(table, formula="y ~ 0 + C(site) + x").estimates[:6]
    assert model.random_intercept.sd == pytest.approx(fixed.std(), rel=1e-3)
    assert model.coefficients()["std_error"].iloc[0] == pytest.approx(
        fixed.std() / 6**0.5, rel=1e-3
    )


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x + (x | site)", {}, "Only an intercept"),
        ("y ~ x + (1 | site) + strata(z)", {}, "not several"),
        ("y ~ x * strata(site)", {}, "term of their own"),
        ("z ~ x + (1 | site)", {}, "two classes"),
        ("y ~ x + (1 | site)", {"firth": True}, "Firth"),
        ("y ~ x + (1 | site)", {"cluster": "z"}, "another value than the rest"),
        ("y ~ x + (1 | z)", {}, "never varies"),
        ("y ~ x + strata(z)", {}, "tell nothing"),
    ],
)
def test_refusals(formula, options, cause):
    with pytest.raises(oddsmith.OddsmithError, match=cause):
        oddsmith.fit(grouped(np.random.default_rng(0)), formula=formula, **options)


@pytest.mark.parametrize("groups", ["strata(site)", "(1 | site)"])
def test_intervals_cover(groups):
    def fit(random):
        return oddsmith.fit(grouped(random), formula=f"y ~ x + z + {groups}")

    assert coverage(fit, {"x": 0.7, "z": 0.0}, 150) == pytest.approx(0.95, abs=0.045)
