"""Fits that other solvers get wrong, against answers from algebra or from another library."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import oddsmith
from tests.samples import SLOPE, SLOPE_ERROR, frame_of, simulate, two_groups

pytestmark = pytest.mark.usefixtures("either_path")


def assert_matches(model, reference, within=1e-5):
    table = model.coefficients()
    assert np.max(np.abs(table["estimate"] - reference.params) / reference.bse) < within
    np.testing.assert_allclose(table["std_error"], reference.bse, rtol=1e-4)


def test_logistic_matches_statsmodels_with_weights_and_an_offset():
    X, y = simulate(4000, 6)
    random = np.random.default_rng(1)
    weights, offset = random.integers(1, 5, len(y)), random.normal(size=len(y))
    data = frame_of(X, y).assign(n=weights, known=offset)
    model = oddsmith.fit(data, "y", weights="n", offset="known")
    reference = sm.GLM(
        y, sm.add_constant(X), sm.families.Binomial(), offset=offset, freq_weights=weights
    ).fit(tol=1e-13)
    assert_matches(model, reference)
    assert model.log_likelihood == pytest.approx(reference.llf, rel=1e-12)
    np.testing.assert_allclose(model.coefficients()["p_value"], reference.pvalues, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(data)[1], reference.fittedvalues, atol=1e-7)


def test_linear_matches_statsmodels():
    X, _ = simulate(60, 4)
    y = X @ [1, -2, 0, 0.5] + np.random.default_rng(2).normal(size=60)
    model, reference = oddsmith.fit(frame_of(X, y), "y"), sm.OLS(y, sm.add_constant(X)).fit()
    assert_matches(model, reference, within=1e-10)
    table = model.coefficients(level=0.9)
    np.testing.assert_allclose(table["p_value"], reference.pvalues, rtol=1e-8)
    np.testing.assert_allclose(table[["lower", "upper"]], reference.conf_int(0.1), rtol=1e-9)
    assert model.log_likelihood == pytest.approx(reference.llf, rel=1e-12)


@given(st.integers(-12, 12), st.sampled_from([0, 1e3, 1e9]))
def test_units_change_nothing(power, origin):
    data, unit = two_groups(), 10.0**power
    table = oddsmith.fit(data.assign(x=(data.x + origin) * unit), "y").coefficients()
    assert table.loc["x", "estimate"] * unit == pytest.approx(SLOPE, rel=1e-6)
    assert table.loc["x", "std_error"] * unit == pytest.approx(SLOPE_ERROR, rel=1e-4)


@given(st.integers(0, 1000))
def test_the_order_of_rows_and_columns_changes_nothing(seed):
    data = frame_of(*simulate(300, 4, seed))
    shuffled = data.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    first, second = (oddsmith.fit(each, "y").coefficients() for each in (data, shuffled))
    assert np.max(abs(first["estimate"] - second["estimate"]) / first["std_error"]) < 1e-5


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_flag_beside_amounts_in_millions(dtype):
    amount, flag = 1e6 * np.arange(1, 41), np.arange(40) % 2
    X = np.column_stack([amount, flag]).astype(dtype)
    fitted = oddsmith.LinearRegression().fit(X, (5 + 2e-6 * amount + 3 * flag).astype(dtype))
    np.testing.assert_allclose([fitted.intercept_, *fitted.coef_], [5, 2e-6, 3], rtol=1e-10)


def test_raw_powers_of_a_year_fit_as_centred_ones_do():
    random = np.random.default_rng(0)
    year = random.integers(1990, 2021, 3000).astype(float)
    y = 1 * (random.random(3000) < expit(np.sin((year - 2005) / 8)))
    data = frame_of(year[:, None] ** [1, 2, 3], y)
    reference = sm.Logit(y, (year[:, None] - 2005) ** [0, 1, 2, 3]).fit(disp=0, tol=1e-13)
    model = oddsmith.fit(data, "y")
    last = model.coefficients().iloc[-1]
    assert model.aliased == []
    assert abs(last["estimate"] - reference.params[-1]) < 1e-5 * reference.bse[-1]
    assert last["std_error"] == pytest.approx(reference.bse[-1], rel=1e-4)


def test_a_polynomial_of_high_degree_matches_rational_arithmetic():
    x = np.arange(21.0)
    y = np.polyval(np.ones(6), x) + 1000 * (-1) ** x
    rows = [[Fraction(int(value)) ** power for power in range(6)] for value in x]
    system = np.array(rows).T @ np.column_stack([rows, [Fraction(int(value)) for value in y]])
    for pivot in range(6):
        system[pivot] /= system[pivot, pivot]
        for other in set(range(6)) - {pivot}:
            system[other] -= system[other, pivot] * system[pivot]
    model = oddsmith.fit(frame_of(x[:, None] ** np.arange(1, 6), y), "y")
    np.testing.assert_allclose(model.estimates, system[:, -1].astype(float), rtol=1e-10)


def test_a_large_offset_is_absorbed_by_the_intercept():
    model = oddsmith.fit(two_groups().assign(known=500.0), "y", offset="known")
    np.testing.assert_allclose(model.estimates, [np.log(1 / 4) - 500, SLOPE], atol=1e-7)


def test_a_wild_value_on_the_side_of_its_class_changes_nothing():
    data = pd.concat([two_groups(), pd.DataFrame({"x": [1e12], "y": [1]})])
    model = oddsmith.fit(data, "y")
    assert model.method == "ml"
    assert model.estimates[1] == pytest.approx(SLOPE, rel=1e-7)


@pytest.mark.parametrize(
    "extra", [lambda data: 1 - data.x, lambda data: 7.0, lambda data: data.x * 0.1 + 1e6]
)
def test_the_later_of_aliased_columns_goes(extra):
    model = oddsmith.fit(two_groups().assign(z=extra), "y")
    table = model.coefficients()
    assert model.aliased == ["z"]
    assert table.loc["z"].isna().all()
    np.testing.assert_allclose(table.loc["x"].iloc[:2], [SLOPE, SLOPE_ERROR], rtol=1e-4)


def test_nearly_identical_columns_are_both_kept():
    X, y = simulate(2000, 2)
    reference = sm.Logit(y, sm.add_constant(X)).fit(disp=0, tol=1e-13)
    model = oddsmith.fit(frame_of(np.column_stack([X[:, 0], X[:, 0] + 1e-8 * X[:, 1]]), y), "y")
    assert model.aliased == []
    assert abs(model.estimates[2] * 1e-8 - reference.params[2]) < 1e-4 * reference.bse[2]


def test_running_out_of_steps_raises():
    with pytest.raises(oddsmith.ConvergenceError, match="did not reach the optimum in 1 "):
        oddsmith.fit(two_groups(), "y", max_iter=1)
