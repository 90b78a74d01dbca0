"""Other links and counts through every way of fitting, against statsmodels and formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special

import oddsmith

POISSON = sm.families.Poisson()


def visits(rows=800, seed=0):
    random = np.random.default_rng(seed)
    x, kind = random.normal(size=rows).round(3), random.choice(list("abc"), rows)
    years = random.uniform(0.5, 3, rows).round(2)
    score = 0.5 * x + 0.4 * (kind == "b")
    return pd.DataFrame(
        {
            "x": x,
            "kind": kind,
            "years": years,
            "y": 1 * (random.random(rows) < special.ndtr(score - 0.6)),
            "n": random.poisson(years * np.exp(score)),
            "bursts": random.poisson(3 * np.exp(score) * random.gamma(1, 1, rows)),
        }
    )


TABLE = visits()


def glm(formula, family, table=TABLE, cov_type="nonrobust", **more):
    return smf.glm(formula, table, family=family, **more).fit(tol=1e-12, cov_type=cov_type)


def by_name(values, model):
    return values.rename(lambda name: name.replace("[T.", "["))[model.names].to_numpy()


def test_risk_ratios_have_robust_errors():
    model = oddsmith.fit(TABLE, formula="y ~ x + kind", family="poisson")
    expected = glm("y ~ x + kind", POISSON, cov_type="HC0")
    np.testing.assert_allclose(
        model.coefficients()["std_error"], by_name(expected.bse, model), rtol=1e-6
    )


@pytest.mark.parametrize("offset", ["", " + offset(0 * arm)"])
def test_a_table_of_trials_gives_the_textbook_error_of_a_risk_ratio(offset):
    table = pd.DataFrame({"arm": [0, 1], "ill": [30, 18], "well": [70, 102]})
    model = oddsmith.fit(table, formula="cbind(ill, well) ~ arm" + offset, family="poisson")
    found = model.coefficients().loc["arm"]
    assert found["estimate"] == pytest.approx(np.log(18 / 120 / (30 / 100)))
    assert found["std_error"] == pytest.approx(np.sqrt(1 / 30 - 1 / 100 + 1 / 18 - 1 / 120))


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_the_log_likelihood_of_counts_is_whole(memory, tmp_path):
    table = TABLE.assign(w=1 + TABLE.index % 3)
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    formula = "n ~ x + offset(log(years))"
    model = oddsmith.fit(path, formula=formula, family="poisson", weights="w", memory=memory)
    expected = glm("n ~ x", POISSON, exposure=table.years, freq_weights=table.w)
    assert model.log_likelihood == pytest.approx(expected.llf, rel=1e-9)


def test_only_overdispersed_counts_under_model_based_errors_are_noted():
    def noted(formula, **options):
        model = oddsmith.fit(TABLE, formula=formula, family="poisson", **options)
        return [note for note in model.notes if "overdispersed" in note]

    expected = glm("bursts ~ x + kind", POISSON)
    (note,) = noted("bursts ~ x + kind")
    assert f"{expected.pearson_chi2 / expected.df_resid:.1f} times" in note
    assert "covariance='HC0'" in note
    assert not noted("bursts ~ x + kind", covariance="HC0")
    assert not noted("n ~ x + kind + offset(log(years))")
