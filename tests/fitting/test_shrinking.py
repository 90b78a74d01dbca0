"""The weak prior under separation, and the ridge that the automatic rule prefers to overfitting."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_softmax
from scipy.stats import chi2

import oddsmith
from tests.samples import frame_of, groups, simulate

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")


def with_prior(X, y, contrasts, **fitting):
    """Greenland and Mansournia's recipe: for each contrast, one trial with half an event."""
    X, y = np.vstack([X, contrasts]), np.r_[y, [0.5] * len(contrasts)]
    return sm.GLM(y, X, sm.families.Binomial(), **fitting).fit(tol=1e-13)


def flagged(seed=0, rows=400):
    random = np.random.default_rng(seed)
    x, flag = random.normal(size=rows), 1 * (np.arange(rows) < 12)
    y = np.maximum(random.random(rows) < expit(x - 0.5), flag)
    data = pd.DataFrame({"x": x, "flag": flag, "y": y})
    return data, np.c_[np.ones(rows), x, flag]


def test_only_the_infinite_coefficient_gets_the_prior(either_path):
    data, X = flagged()
    with pytest.warns(oddsmith.SeparationWarning, match="Gave 'flag' a weak prior"):
        model = oddsmith.fit(data, "y")
    expected = with_prior(X, data.y, [[0, 0, 1]])
    assert (model.method, model.separated_by) == ("shrunk", ["flag"])
    assert model.estimates == pytest.approx(expected.params, abs=1e-6)
    assert model.coefficients().std_error.to_numpy() == pytest.approx(expected.bse, rel=1e-3)
    risks = expit(X @ expected.params)
    assert model.log_likelihood == pytest.approx(np.log(np.where(data.y, risks, 1 - risks)).sum())


@pytest.mark.parametrize("reference", "abc")
def test_a_level_is_drawn_towards_its_columns_average(reference):
    data = groups("site", {"a": (0, 5), "b": (10, 25), "c": (40, 70)})
    X = 1.0 * (data.site.to_numpy()[:, None] == np.array(list("abc")))
    expected = with_prior(X, data.y, [[1 - 0.05, -0.25, -0.7]]).params
    model = oddsmith.fit(data, formula=f"y ~ C(site, '{reference}')")
    assert model.predict_log_odds({"site": list("abc")}).to_numpy() == pytest.approx(
        expected, abs=1e-6
    )


def test_a_separated_reference_is_not_blamed_on_the_other_levels():
    data = groups("site", {"a": (0, 5), "b": (10, 25), "c": (40, 70)})
    (note,) = oddsmith.fit(data, formula="y ~ C(site, 'a')").notes
    assert "perfectly by 'site'," in note
    assert "Gave 'site[a]' a weak prior" in note


def test_several_classes_get_half_a_row_each():
    counts = np.array([[20, 30, 10], [6, 0, 3]])
    data = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": list("pqrpqr"), "n": counts.ravel()})

    def loss(b):
        base, slope = np.r_[0, b[:2]], np.r_[0, b[2:]]
        fitted = counts[0] @ log_softmax(base) + counts[1] @ log_softmax(base + slope)
        return -fitted - log_softmax(slope).sum() / 2

    expected = minimize(loss, np.zeros(4), tol=1e-10).x
    model = oddsmith.fit(data, "y", weights="n")
    assert model.method == "shrunk"
    assert model.estimates[1:].T.ravel() == pytest.approx(expected, abs=1e-4)
    assert model.coefficients().std_error.notna().all()
    assert model.term_tests(data).df["x"] == 2
    other = oddsmith.fit(data, "y", weights="n", reference_class="q")
    assert other.predict_proba(data).to_numpy() == pytest.approx(
        model.predict_proba(data).to_numpy()
    )


def test_profile_intervals_and_tests_include_the_prior():
    data, X = flagged()
    model, best = oddsmith.fit(data, "y"), with_prior(X, data.y, [[0, 0, 1]])

    def rise(value):
        offset = value * np.r_[X[:, 2], 1]
        return with_prior(X[:, :2], data.y, [[0, 0]], offset=offset).deviance - best.deviance

    ends = [brentq(lambda b: rise(b) - chi2.ppf(0.95, 1), best.params[2], far) for far in (-2, 20)]
    found = model.profile_intervals(data).loc["flag", ["lower", "upper"]]
    assert found.to_numpy() == pytest.approx(ends, abs=1e-4)
    assert model.term_tests(data).statistic["flag"] == pytest.approx(rise(0.0))


@pytest.mark.parametrize(
    "options", [{"covariance": "HC0"}, {"covariance": "HC3"}, {"cluster": "site"}]
)
def test_robust_errors_survive(options):
    data, _ = flagged(rows=3000)
    data["site"] = np.arange(3000) % 60
    robust, plain = (oddsmith.fit(data, formula="y ~ x + flag", **each) for each in (options, {}))
    # The model is right, so both estimate the same thing.
    assert robust.coefficients().std_error.to_numpy() == pytest.approx(
        plain.coefficients().std_error, rel=0.25
    )


@pytest.mark.parametrize("gaps", [3, 60])
@pytest.mark.parametrize("column", ["flag", "group"])
def test_filled_gaps_do_not_hide_separation(column, gaps):
    data, _ = flagged(rows=800)
    data["group"] = np.where(data.flag, "rare", np.where(np.arange(800) % 2, "a", "b"))
    data = data[["x", column, "y"]]
    whole = oddsmith.fit(data, "y")
    model = oddsmith.fit(data.assign(**{column: data[column].mask(data.index >= 800 - gaps)}), "y")
    assert model.method == "shrunk"
    row = data[:1]
    assert model.predict_log_odds(row)[0] == pytest.approx(whole.predict_log_odds(row)[0], abs=0.3)


def test_intervals_cover_where_separation_is_common():
    random, covered, separated = np.random.default_rng(0), [], 0
    flag = 1 * (np.arange(150) < 10)
    for _ in range(300):
        x = random.normal(size=150)
        y = 1 * (random.random(150) < expit(0.5 * x - 2 * flag - 0.5))
        model = oddsmith.fit({"x": x, "flag": flag, "y": y}, formula="y ~ x + flag")
        ends = model.coefficients().loc[["x", "flag"]]
        covered.append((ends.lower < [0.5, -2]) & (ends.upper > [0.5, -2]))
        separated += model.method == "shrunk"
    assert separated > 90
    assert np.mean(covered, axis=0).min() > 0.92


@given(
    st.integers(0, 10_000),
    st.sampled_from(["{a} + {b} + x", "{a} * {b} + x", "{a} * x + {b}", "{a} + {b} + x + z"]),
    st.booleans(),
)
def test_order_labels_and_references_change_no_prediction(seed, terms, gaps):
    random, rows = np.random.default_rng(seed), 160
    a = random.choice(list("pqrs"), rows, p=[0.06, 0.14, 0.3, 0.5])
    x, b = random.normal(size=rows), random.choice(list("uv"), rows)
    y = (random.random(rows) < expit(x - 0.5)) & (a != random.choice(list("pq")))
    data = pd.DataFrame({"a": a, "b": b, "x": x, "z": x + (y & (x > 1.5)), "y": y})
    if gaps:
        data.loc[random.random(rows) < 0.1, "x"] = np.nan
        data.loc[random.random(rows) < 0.05, "b"] = None

    def predictions(table, fitted, **references):
        formula = "y ~ " + terms.format(**{"a": "a", "b": "b"} | references)
        return (
            oddsmith.fit(fitted, formula=formula, missing="fill").predict_log_odds(table).to_numpy()
        )

    expected = pytest.approx(predictions(data, data), abs=1e-5)
    renamed = data.replace({"a": dict(zip("pqrs", "zyxw", strict=True)), "b": {"u": "w"}})
    assert predictions(data, data.sample(frac=1, random_state=seed)) == expected
    assert predictions(renamed, renamed) == expected
    assert predictions(data, data, a="C(a, 'r')", b="C(b, 'v')") == expected


def test_units_change_no_prediction():
    data = pd.DataFrame({"x": np.arange(20.0) ** 2, "y": np.arange(20) > 8})
    seconds = data.assign(x=1.7e9 + 86400 * data.x)
    one, other = (oddsmith.fit(each, "y").predict_log_odds(each) for each in (data, seconds))
    assert one.to_numpy() == pytest.approx(other.to_numpy(), abs=1e-5)


def test_a_refusal_names_remedies_that_work():
    data, _ = flagged()
    with pytest.raises(oddsmith.SeparationError, match=r"Leave firth= out.*l2='cv'"):
        oddsmith.fit(data, "y", firth=False)
    assert oddsmith.fit(data, "y", firth=False, l2="cv").method == "penalized"
    with pytest.raises(oddsmith.SeparationError, match="prior, or leave out"):
        oddsmith.fit(data, "y", firth=False, covariance="HC0")


def wide(rows, columns=25):
    return frame_of(*simulate(rows, columns))


@pytest.mark.parametrize(
    ("rows", "columns", "options", "method"),
    [
        (150, 25, {"target": "y"}, "penalized"),
        (150, 19, {"target": "y"}, "ml"),
        (400, 25, {"target": "y"}, "ml"),
        (150, 25, {"target": "y", "l2": 0}, "ml"),
        (150, 25, {"target": "y", "covariance": "HC1"}, "ml"),
        (150, 25, {"formula": "y ~ ."}, "ml"),
    ],
)
def test_a_ridge_replaces_a_fit_that_would_overfit(rows, columns, options, method):
    data = wide(rows, columns)
    plain = sm.Logit(data.y, sm.add_constant(data.drop(columns="y"))).fit(disp=False)
    assert (columns + 1 > -plain.llf / 5) == (rows == 150)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = oddsmith.fit(data, **options)
    assert model.method == method
    assert len(caught) == ("l2=0" in str(model)) == (method == "penalized")


@pytest.mark.parametrize(("columns", "method"), [(5, "shrunk"), (25, "penalized")])
def test_complete_separation_of_many_coefficients_gets_a_ridge(columns, method):
    data = wide(300, columns)
    data["y"] = data.x0 > data.x0.median()
    assert oddsmith.fit(data, formula="y ~ .").method == method
    assert oddsmith.fit(data, formula="y ~ .", l2=0).method == "shrunk"


def test_a_penalised_model_gives_a_new_level_no_effect():
    data = groups("site", {"a": (2, 10), "b": (10, 25), "c": (50, 70)})
    model = oddsmith.fit(data, "y", l2=0.01)
    assert model.predict_log_odds({"site": ["new"]})[0] == model.estimates[0]
    for refusing in lambda new: model.predict(new, unseen="error"), oddsmith.fit(data, "y").predict:
        with pytest.raises(oddsmith.OddsmithError, match="never saw"):
            refusing({"site": ["new"]})
