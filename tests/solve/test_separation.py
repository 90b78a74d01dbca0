from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.special import expit

import oddsmith
from oddsmith import SeparationError, SeparationWarning
from tests.samples import frame_of, groups, simulate

# In a saturated model, Firth's estimate adds a half to each cell.
FIRTH_INTERCEPT, FIRTH_SLOPE = log(4.5 / 6.5), log(5.5 / 0.5) - log(4.5 / 6.5)


@pytest.fixture
def separated():
    return groups("x", {0: (4, 10), 1: (5, 5)})


def test_the_automatic_rule_shrinks_the_slope(separated, either_path):
    with pytest.warns(SeparationWarning, match="5 rows is predicted perfectly by 'x'") as caught:
        model = oddsmith.fit(separated, "y")
    assert len(caught) == 1
    assert (model.method, model.separated_by) == ("shrunk", ["x"])
    # The score equations: the prior's half event balances what the five events still lack.
    low, high = model.predict_proba({"x": [0, 1]})[1]
    assert 10 * low + 5 * high == pytest.approx(9)
    assert 5 * (1 - high) == pytest.approx(oddsmith.sigmoid(model.estimates[1]) - 0.5)
    assert "as the classes are" in str(model)


def test_firth_on_request(separated):
    model = oddsmith.fit(separated, "y", firth=True)
    np.testing.assert_allclose(model.estimates, [FIRTH_INTERCEPT, FIRTH_SLOPE], atol=1e-8)


def test_firth_false_raises(separated):
    with pytest.raises(SeparationError, match=r"Quasi-complete.*'x'"):
        oddsmith.fit(separated, "y", firth=False)


def test_firth_solves_its_score_equations():
    X, y = simulate(40, 4)
    model = oddsmith.fit(frame_of(X, y), "y", firth=True)
    Z = np.column_stack([np.ones(40), X])
    p = expit(Z @ model.estimates)
    leverage = np.sum(np.linalg.qr(Z * np.sqrt(p * (1 - p))[:, None])[0] ** 2, axis=1)
    np.testing.assert_allclose(Z.T @ (y - p + leverage * (0.5 - p)), 0, atol=1e-7)


def test_complete_separation_names_the_column_that_leaks():
    X, y = simulate(200, 5)
    with pytest.warns(SeparationWarning, match="Complete"):
        model = oddsmith.fit(frame_of(X, y).assign(leak=y * 100 + X[:, 0] / 100), "y")
    assert model.separated_by == ["leak"]


def test_separation_by_a_combination_names_both_columns():
    X, y = simulate(300, 2)
    other = np.rint(X[:, 0]) + ((y == 1) & (np.arange(300) < 30))
    data = pd.DataFrame({"a": np.rint(X[:, 0]), "innocent": X[:, 1], "b": other, "y": y})
    with pytest.warns(SeparationWarning):
        assert oddsmith.fit(data, "y").separated_by == ["a", "b"]


def test_the_thinnest_overlap_is_not_separation():
    x = np.r_[np.linspace(-1, -0.1, 10), 1e-7, -1e-7, np.linspace(0.1, 1, 10)]
    assert oddsmith.fit({"x": x, "y": [0] * 11 + [1] * 11}, "y").method == "ml"


@given(st.integers(0, 10_000))
def test_the_verdict_agrees_with_a_linear_program(seed):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 3, (14, 3)), random.permutation(14) < 5
    signed = np.column_stack([np.ones(14), X]) * (2 * y - 1)[:, None]
    gain = -linprog(-signed.sum(axis=0), -signed, np.zeros(14), bounds=(-1, 1)).fun
    model = oddsmith.fit(frame_of(X, y), "y", firth=True)
    assert bool(model.separated_by) == (gain > 1e-6)
