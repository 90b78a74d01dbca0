import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    age, ward = random.integers(30, 90, 1500), random.choice(list("abc"), 1500)
    risk = expit(1.2 * (age >= 65) + 0.02 * (age - 60) + 1.0 * (ward == "c") - 1)
    return pd.DataFrame({"age": age, "ward": ward, "y": 1 * (random.random(1500) < risk)})


def difference(data, after, before):
    """Of two proportions, with its standard error."""
    groups = [data.y[rows] for rows in (after, before)]
    variance = sum(each.var(ddof=0) / len(each) for each in groups)
    return groups[0].mean() - groups[1].mean(), np.sqrt(variance)


@pytest.mark.parametrize("term", ["I(age >= 65)", "I(age > 64.5)", "I(2 * (age / 5 >= 13))"])
def test_a_step_gives_its_risk_difference(data, term):
    effects = oddsmith.fit(data, formula=f"y ~ {term}").marginal_effects(data)
    assert len(effects) == 1
    expected = difference(data, data.age >= 65, data.age < 65)
    assert tuple(effects.iloc[0][["estimate", "std_error"]]) == pytest.approx(expected)


def test_a_step_counts_for_rows_that_are_far_from_it(data):
    model = oddsmith.fit(data, formula="y ~ I(age >= 65)")
    expected = difference(data, data.age >= 65, data.age < 65)[0]
    assert model.marginal_effects({"age": [1]}).estimate.tolist() == pytest.approx([expected])


def test_a_slope_is_taken_with_the_steps_held(data):
    stepped = oddsmith.fit(data, formula="y ~ age + I(age >= 65) * ward").marginal_effects(data)
    flagged = data.assign(old=1 * (data.age >= 65))
    expected = oddsmith.fit(flagged, formula="y ~ age + old * ward").marginal_effects(flagged)
    np.testing.assert_allclose(stepped, expected, rtol=1e-6)


def test_a_hinge_has_only_a_slope(data):
    model = oddsmith.fit(data, formula="y ~ I((age > 50) * (age - 50))")
    risk, effects = model.predict_proba(data)[1], model.marginal_effects(data)
    slopes = model.estimates[1] * risk * (1 - risk) * (data.age > 50)
    assert effects.estimate.to_dict() == pytest.approx({"age": slopes.mean()})


def test_each_bin_is_compared_with_the_first(data):
    data = data.assign(age=data.age.mask(data.index < 60).mask(data.index > 1400, -9))
    model = oddsmith.fit(data, formula="y ~ bins(age, c(50, 65), special=-9)")
    risks = model.predict_proba({"age": [40, 55, 70, -9, None]})[1].to_numpy()
    effects = model.marginal_effects(data).estimate
    assert list(effects.index) == [
        f"age[{each}]" for each in ("50 to 64", "65 and over", "code -9", "missing")
    ]
    assert effects.to_numpy() == pytest.approx(risks[1:] - risks[0])


def test_a_scorecard_has_an_effect_for_every_bin_but_the_first(data):
    card = oddsmith.fit(data, "y", scorecard=True)
    effects, bins = card.marginal_effects(data).estimate, card.scorecard().query("rows > 0")
    assert len(effects) == bins["column"].isin(["age", "ward"]).sum() - 2
    assert effects.abs().between(1e-4, 0.7).all()


def test_the_table_shows_a_step_beyond_the_quartiles(data):
    model = oddsmith.fit(data, formula="y ~ I(age >= 85)")
    assert model.odds_ratios(data).odds_ratio.tolist() == pytest.approx(
        [np.exp(model.estimates[1])]
    )


def test_the_remedy_for_a_new_level_is_accepted(data):
    model = oddsmith.fit(data, formula="y ~ age + ward")
    for call in (
        lambda **given: model.marginal_effects(data.assign(ward="new"), **given),
        lambda **given: model.contrast({"ward": "new"}, {"ward": "a"}, **given),
    ):
        with pytest.raises(oddsmith.OddsmithError, match="unseen='average'"):
            call()
        assert np.isfinite(call(unseen="average")["estimate"]).all()
