import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.glm.families import ordinal
from oddsmith.result.result import result_of
from tests.designs.tables import FITS, assert_as_in_r, coverage, study

LEVELS = ["Low", "Medium", "High"]
HOUSING = "Sat ~ C(Infl, 'Low') + Type + C(Cont, 'Low')"


def wine(**options):
    return oddsmith.fit(
        study("wine"), formula="rating ~ temp + contact", family="ordinal", **options
    )


def housing():
    table = study("housing")
    for name in "Infl", "Type":
        table[name] = pd.Categorical(table[name], table[name].unique())
    return table


def graded(random, rows=300, levels=(-1, 0, 1.5)):
    x, z = random.normal(size=(2, rows))
    latent = 0.8 * x - 0.4 * z + random.logistic(size=rows)
    return pd.DataFrame(
        {"x": x, "z": z, "y": latent if levels is None else np.digitize(latent, levels)}
    )


@pytest.mark.usefixtures("either_path")
def test_wine_is_as_in_r():
    model, table, expected = wine(), study("wine"), FITS["wine"]
    assert model.names == ["1|2", "2|3", "3|4", "4|5", "temp[warm]", "contact[yes]"]
    assert_as_in_r(model, "wine")
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], abs=1e-7)
    risks = model.predict_proba(table)
    np.testing.assert_allclose(
        risks.to_numpy()[table.index, table.rating - 1], expected["risks"], 1e-6
    )
    assert list(model.predict(table)) == list(risks.idxmax(axis=1))
    ends = model.profile_intervals(table)[["lower", "upper"]][4:]
    np.testing.assert_allclose(ends, expected["profile"], atol=2e-3)
    np.testing.assert_allclose(model.term_tests(table)["statistic"], expected["tests"], rtol=1e-6)
    assert model.evaluate(table).log_loss == pytest.approx(-expected["log_likelihood"] / 72)


def test_weighted_housing_and_its_test_of_proportional_odds():
    model = oddsmith.fit(housing(), formula=HOUSING, order=LEVELS, weights="Freq")
    assert model.names[:2] == ["Low|Medium", "Medium|High"]
    assert_as_in_r(model, "housing")
    test = model.proportional_odds_test(housing())
    assert list(test["df"]) == [2, 3, 1]
    np.testing.assert_allclose(test["statistic"], FITS["housing"]["nominal"], atol=1e-5)


@pytest.mark.parametrize("many", [500, 15])
def test_dozens_of_levels_whether_or_not_their_cuts_are_eliminated(many, monkeypatch):
    monkeypatch.setattr(ordinal, "MANY_CUTS", many)
    model = oddsmith.fit(study("wine"), formula="response ~ temp + contact", family="ordinal")
    assert result_of(model).uncertainty.partial == (many == 15)
    assert_as_in_r(model, "bitterness")


def test_thousands_of_levels(tmp_path):
    table = graded(np.random.default_rng(0), 6000, None)
    model = oddsmith.fit(table, "y", family="ordinal")
    found = model.coefficients().loc[["x", "z"]]
    assert len(model.classes) == 6000
    assert (np.abs(found["estimate"] - [0.8, -0.4]) < 3 * found["std_error"]).all()
    model.save(tmp_path / "m.json")
    assert (tmp_path / "m.json").stat().st_size < 2e6
    new = graded(np.random.default_rng(1), 2000, None)
    again = oddsmith.load(tmp_path / "m.json")
    # The median of a logistic error is 0.
    assert np.abs(again.predict(new) - (0.8 * new.x - 0.4 * new.z)).mean() < 0.08
    assert again.evaluate(new).calibration_slope == pytest.approx(1, abs=0.15)
    assert len(str(again).splitlines()) < 40
    assert again.term_tests(table)["p_value"].max() < 1e-10


def test_an_order_is_declared_or_asked_for():
    table = housing()
    with pytest.raises(oddsmith.OddsmithError, match="order cannot be guessed"):
        oddsmith.fit(table, "Sat", family="ordinal")
    with pytest.raises(oddsmith.OddsmithError, match="'Medium', which order= does not list"):
        oddsmith.fit(table, "Sat", order=["Low", "High"])
    with pytest.raises(oddsmith.OddsmithError, match="family='ordinal'"):
        oddsmith.fit(study("wine"), formula="rating ~ temp")
    table["Sat"] = pd.Categorical(table["Sat"], LEVELS, ordered=True)
    assert_as_in_r(oddsmith.fit(table, formula=HOUSING, weights="Freq"), "housing")


def test_two_levels_are_a_logistic_model_with_the_intercept_negated():
    table = graded(np.random.default_rng(0), levels=[0.3]).assign(shift=lambda t: t.z / 2)
    plain, ordered = (
        oddsmith.fit(table, formula="y ~ x + offset(shift)", family=each, covariance="HC0")
        for each in ("logistic", "ordinal")
    )
    np.testing.assert_allclose(ordered.estimates * [-1, 1], plain.estimates, rtol=1e-7)
    np.testing.assert_allclose(np.abs(ordered.covariance), np.abs(plain.covariance), rtol=1e-6)


def test_aliased_raw_and_separating_columns():
    table = graded(np.random.default_rng(0))
    plain = oddsmith.fit(table, formula="y ~ x + z", family="ordinal")
    table = table.assign(one=3.0, twice=2 * table.x, far=1.7e9 + 100 * table.z)
    model = oddsmith.fit(table, formula="y ~ one + x + twice + far", family="ordinal")
    assert model.aliased == ["one", "twice"]
    assert model.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-5)
    table["flag"] = (table.y == 3) & (table.z > 0.5)
    with pytest.warns(oddsmith.SeparationWarning, match="'flag'"):
        model = oddsmith.fit(table, formula="y ~ x + flag", family="ordinal")
    assert (model.method, model.separated_by) == ("shrunk", ["flag"])
    assert 2 < model.estimates[-1] < 8
    assert model.term_tests(table)["p_value"]["flag"] < 1e-4
    with pytest.raises(oddsmith.SeparationError):
        oddsmith.fit(table, formula="y ~ x + flag", family="ordinal", firth=False)


@pytest.mark.parametrize("penalty", [{"l2": 0.05}, {"l1": 0.06}])
def test_a_penalised_fit_is_at_its_optimum(penalty):
    table = graded(np.random.default_rng(2))
    X, y = table[["x", "z"]].to_numpy(), table.y.to_numpy()
    fitted = oddsmith.OrdinalRegression(**penalty).fit(X, y)

    def objective(values):
        below = expit(np.r_[-np.inf, values[:3], np.inf] - (X @ values[3:])[:, None])
        loss = -np.log(np.diff(below)[np.arange(300), y]).mean()
        return (
            loss
            + penalty.get("l2", 0) * values[3:] @ values[3:]
            + penalty.get("l1", 0) * abs(values[3:]).sum()
        )

    best = np.r_[fitted.cuts_, fitted.coef_]
    assert all(
        objective(best + step) > objective(best) for step in 1e-4 * np.r_[np.eye(5), -np.eye(5)]
    )
    assert fitted.predict_proba(X).shape == (300, 4)
    assert oddsmith.OrdinalRegression(l2="cv").fit(X, y).l2_ < 0.1


def test_effects_and_intervals_are_those_of_the_delta_method():
    table = graded(np.random.default_rng(3))
    model = oddsmith.fit(table, "y", family="ordinal")

    def risks(values, x):
        return np.diff(
            expit(
                np.r_[-np.inf, values[:3], np.inf]
                - (x * values[3] + table.z.to_numpy() * values[4])[:, None]
            )
        )

    def errors(function):
        slopes = (
            np.array(
                [
                    function(model.estimates + e) - function(model.estimates - e)
                    for e in 1e-5 * np.eye(5)
                ]
            )
            / 2e-5
        )
        return np.sqrt(np.diag(slopes.T @ model.covariance @ slopes))

    def effect(values):
        return (
            risks(values, table.x.to_numpy() + 1e-3) - risks(values, table.x.to_numpy() - 1e-3)
        ).mean(axis=0) / 2e-3

    found = model.marginal_effects(table).xs("x", level="name")
    np.testing.assert_allclose(found["estimate"], effect(model.estimates), rtol=1e-5)
    np.testing.assert_allclose(found["std_error"], errors(effect), rtol=1e-4)

    def log_odds(values):
        return oddsmith.logit(risks(values, table.x.to_numpy())[0])

    upper = model.predict_interval(table[:1]).xs("upper", axis=1, level=1).iloc[0]
    np.testing.assert_allclose(
        upper, expit(log_odds(model.estimates) + 1.959964 * errors(log_odds)), 1e-5
    )


def test_intervals_cover():
    truth = {"x": 0.8, "z": -0.4, "1|2": 0.0}
    shares = coverage(
        lambda random: oddsmith.fit(graded(random), "y", family="ordinal"), truth, 200
    )
    assert shares == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("as_counts", [False, True])
def test_tuning_on_a_few_categories_keeps_a_strong_effect(as_counts):
    """Equal rows are separate people here. Held out together, they would hide every effect."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.choice(["a", "b", "c"], 1500) for name in ("one", "two")})
    latent = 1.2 * (rows["one"] == "b") + random.logistic(size=len(rows))
    rows = rows.assign(grade=np.digitize(latent, [-0.3, 1.0]))
    more = {"weights": "count"} if as_counts else {}
    rows = rows.value_counts().reset_index() if as_counts else rows
    model = oddsmith.fit(rows, "grade", family="ordinal", l2="cv", **more)
    assert np.log(model.coefficients()["odds_ratio"]["one[b]"]) == pytest.approx(1.2, abs=0.3)
