"""Errors where there are few clusters or groups, against refits and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import oddsmith
from tests.samples import patients


def errors(model):
    return model.coefficients()["std_error"].to_numpy()


def jackknifed(table, **options):
    whole = oddsmith.fit(table, **options).coefficients()["estimate"]
    without = [
        oddsmith.fit(table[table.site != site], **options).coefficients()["estimate"] - whole
        for site in table.site.unique()
    ]
    return np.sqrt(np.square(without).sum(axis=0))


@pytest.mark.parametrize(
    ("target", "family", "tolerance"),
    [
        ("marker", "linear", 1e-8),
        ("stage", "ordinal", 0.05),  # One Newton step stands in for each refit.
        ("stage", "multinomial", 0.05),
    ],
)
def test_the_default_is_the_jackknife(target, family, tolerance):
    """A logistic model's follows R's sandwich, and is tested against that."""
    table = patients(4000).assign(stage=lambda rows: rows.sick + (rows.marker > 1.5))
    options = {"formula": f"{target} ~ age + arm", "family": family}
    model = oddsmith.fit(table, cluster="site", **options)
    np.testing.assert_allclose(errors(model), jackknifed(table, **options), rtol=tolerance)


def test_what_one_cluster_decides_keeps_its_own_variance():
    """Each site's odds ratio is that of its own fourfold table, with Woolf's error."""
    table = patients(2000)
    model = oddsmith.fit(table, formula="sick ~ arm", cluster="site")
    found = model.odds_ratios(table, by="site")
    woolf = np.sqrt((1 / table.groupby(["site", "arm", "sick"]).size()).groupby("site").sum())
    np.testing.assert_allclose(
        np.log(found.upper / found.odds_ratio), stats.t(7).ppf(0.975) * woolf
    )


@pytest.mark.parametrize("sites", [8, 40])  # Many levels have coordinates of their own.
def test_levels_that_are_clusters_leave_the_slope_its_jackknife(sites):
    table = patients(2000).assign(site=np.arange(2000) % sites)
    model = oddsmith.fit(table, formula="marker ~ age + C(site)", family="linear", cluster="site")

    def fitted(rows):
        return smf.ols("marker ~ age + C(site)", rows).fit()

    whole = fitted(table)
    moves = [fitted(table[table.site != at]).params["age"] for at in range(sites)]
    assert errors(model)[1] == pytest.approx(np.linalg.norm(np.array(moves) - whole.params["age"]))
    np.testing.assert_allclose(errors(model)[2:], whole.bse.iloc[1:-1], rtol=0.01)
    assert "model-based" in model.notes[-1]


def test_a_plain_sandwich_refuses_subgroups_that_are_its_clusters():
    model = oddsmith.fit(
        table := patients(), formula="sick ~ arm", cluster="site", covariance="HC0"
    )
    with pytest.raises(oddsmith.OddsmithError, match="Each subgroup of 'site' is one cluster"):
        model.odds_ratios(table, by="site")


def test_an_effect_between_few_groups_gets_a_wider_interval_than_one_within_them():
    table = patients().assign(urban=lambda rows: rows.site % 2)
    table["sick"] |= 1 * ((table.site < 3) & (table.index % 2 == 0))
    found = oddsmith.fit(table, formula="sick ~ age + urban + (1 | site)").coefficients()
    quantiles = (found.upper - found.estimate) / found.std_error
    assert quantiles["age"] == pytest.approx(1.96, abs=0.01)
    assert quantiles["urban"] >= stats.t(8 - 2).ppf(0.975)


def test_a_robust_risk_difference_allows_for_who_was_sampled():
    """A saturated model's is the mean of each row's doubly robust difference."""
    table = patients(1500).assign(old=lambda rows: 1 * (rows.age > 60))
    table["sick"] ^= table.old * (table.arm == "new")
    model = oddsmith.fit(table, formula="sick ~ arm * old", covariance="HC0")
    risks = table.pivot_table("sick", "old", "arm").loc[table.old].set_axis(table.index)
    is_new = table.arm == "new"
    share = is_new.groupby(table.old).transform("mean")
    own = pd.Series(
        np.where(
            is_new, (table.sick - risks.new) / share, (risks.control - table.sick) / (1 - share)
        )
    ) + (risks.new - risks.control)
    found = model.marginal_effects(table).loc["arm[new]"]
    assert found.std_error == pytest.approx(own.sem(), rel=1e-3)
