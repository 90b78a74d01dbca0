"""The conditions for an optimum, written out here from the stated objective alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import oddsmith
from oddsmith.linalg import matrix
from oddsmith.solve import objective

ROWS = 600
PENALTIES = {
    "none": {},
    "ridge": {"l2": 0.01},
    "lasso": {"l1": 0.004},
    "net": {"l1": 0.004, "l2": 0.002},
    "weighted": {"l1": 0.01, "l2": 0.001, "penalty_weights": "vary"},
    "bounded": {"lower_bounds": -0.1, "upper_bounds": 0.25},
    "positive lasso": {"l1": 0.002, "lower_bounds": 0.0},
    "bounded ridge": {"l2": 0.01, "lower_bounds": 0.02},
}


def problem(family, storage, width=12, rows=ROWS):
    """What the estimator is given, the dense matrix that it stands for, and the outcome."""
    random = np.random.default_rng(0)
    Z = random.standard_normal((rows, width)) + random.standard_normal((rows, 1))
    Z = (Z + 1) * (random.random(Z.shape) < 0.4) * 10 ** random.uniform(-0.5, 0.5, width)
    X = sparse.csr_array(Z) if storage == "sparse" else Z
    if storage == "mixed":
        codes = random.integers(5, size=rows)
        X = pd.DataFrame(Z).add_prefix("x")
        X.insert(2, "site", pd.Categorical.from_codes(codes, list("abcde")))
        Z = np.hstack([Z[:, :2], np.eye(5)[codes], Z[:, 2:]])
    truth = random.standard_normal((Z.shape[1], 3)) * (random.random((Z.shape[1], 1)) < 8 / width)
    scores = (Z - Z.mean(axis=0)) / Z.std(axis=0) @ truth / 2
    noisy = scores + random.gumbel(size=scores.shape)
    outcomes = {"logistic": 1 * (noisy[:, 0] > noisy[:, 1]), "multinomial": noisy.argmax(axis=1)}
    return X, Z, outcomes.get(family, noisy[:, 0]), random.integers(1, 4, rows)


def coefficients(fitted):
    """The intercepts, and all the others: `coef_` would leave the levels out."""
    estimates = np.atleast_2d(fitted.model_.estimates)
    if not estimates[0].any():  # A reference class's zeros are no optimum's.
        estimates = estimates - estimates.mean(axis=0)
    return estimates[:, 0], estimates[:, 1:]


def violation(Z, y, weights, intercept, w, family, l1=0, l2=0, penalty_weights=1, **bounds):
    """The largest move of a proximal gradient step, which is zero only at the optimum."""
    w = np.atleast_2d(w)
    scores = Z @ w.T + intercept
    if family == "multinomial":
        residual = softmax(scores, axis=1) - np.eye(3)[y]
    else:
        residual = (expit(scores) if family == "logistic" else scores) - y[:, None]
    residual = residual * (weights / weights.sum())[:, None]
    ahead = w - (residual.T @ Z + 2 * l2 * penalty_weights * w)
    ahead = np.sign(ahead) * np.maximum(np.abs(ahead) - l1 * penalty_weights, 0)
    ahead = np.clip(ahead, bounds.get("lower_bounds", -np.inf), bounds.get("upper_bounds", np.inf))
    assert np.array_equal(ahead == 0, w == 0), "zeros must be exact"
    return max(np.abs(ahead - w).max(), np.abs(residual.sum(axis=0)).max())


@pytest.fixture(params=["exact", "rationed", "diagonal"])
def allowed(request, monkeypatch):
    """Each way of taking a step, and how close it must come in the gradient of the mean loss."""
    if request.param == "exact":
        return 1e-10
    monkeypatch.setattr(matrix, "LARGE", 0)
    if request.param == "diagonal":
        monkeypatch.setattr(objective, "MOST_FOR_A_MATRIX", 0)
    return 3e-6


def estimator(family):
    return oddsmith.LinearRegression if family == "linear" else oddsmith.LogisticRegression


@pytest.mark.parametrize("storage", ["dense", "sparse", "mixed"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", ["logistic", "multinomial", "linear"])
def test_every_family_penalty_and_storage(family, penalty, storage, allowed):
    X, Z, y, weights = problem(family, storage)
    options = dict(PENALTIES[penalty])
    if storage == "mixed" and not {"l1", "l2"} & set(options):
        Z = np.delete(Z, 2, axis=1)  # The reference level.
    if penalty == "weighted":
        options["penalty_weights"] = np.r_[0, np.linspace(0.5, 2, Z.shape[1] - 1)]
    given = dict(options)
    if penalty == "weighted" and storage == "mixed":
        names = [*X.columns[:2], *(f"site[{level}]" for level in "abcde"), *X.columns[3:]]
        given["penalty_weights"] = dict(zip(names, options["penalty_weights"], strict=True))
    fitted = estimator(family)(**given).fit(X, y, weights)
    assert violation(Z, y, weights, *coefficients(fitted), family, **options) < allowed


@pytest.mark.parametrize("storage", ["dense", "sparse", "mixed"])
@pytest.mark.parametrize("family", ["logistic", "multinomial", "linear"])
def test_a_path_over_more_columns_than_rows(family, storage, allowed):
    X, Z, y, weights = problem(family, storage, width=260, rows=200)
    path = oddsmith.regularization_path(X, y, count=12, family=family, sample_weight=weights)
    assert not path.every_coef[0].any()
    assert path.every_coef[1].any()
    for l1, intercept, w in zip(path.l1, path.intercepts, path.every_coef, strict=True):
        assert violation(Z, y, weights, intercept, w, family, l1=l1) < 10 * allowed


@pytest.mark.parametrize("family", ["logistic", "multinomial", "linear"])
def test_one_weak_lasso_over_many_columns(family, allowed):
    X, Z, y, weights = problem(family, "dense", width=400)
    fitted = estimator(family)(l1=0.001).fit(X, y, weights)
    assert violation(Z, y, weights, *coefficients(fitted), family, l1=0.001) < 10 * allowed


def test_a_ridge_path_keeps_the_order_given(allowed):
    X, Z, y, weights = problem("logistic", "dense")
    path = oddsmith.regularization_path(X, y, l2=[0.1, 0, 10, 0.001], sample_weight=weights)
    assert path.l2.tolist() == [0.1, 0, 10, 0.001]
    for l2, intercept, w in zip(path.l2, path.intercepts, path.every_coef, strict=True):
        assert violation(Z, y, weights, intercept, w, "logistic", l2=l2) < allowed


@pytest.mark.parametrize("options", [{"l1": 1e-4}, {"l2": 1e-6}, {"l1": 1e-4, "l2": 1e-9}])
def test_copies_and_near_copies_of_a_column(options, allowed):
    _, Z, y, weights = problem("logistic", "dense")
    Z = np.column_stack([Z, Z[:, 0], Z[:, 1] + 1e-3 * np.sin(np.arange(ROWS)), np.ones(ROWS)])
    fitted = oddsmith.LogisticRegression(**options).fit(Z, y, weights)
    residual = (expit(Z @ fitted.coef_[0] + fitted.intercept_) - y) * weights / weights.sum()
    gradient = residual @ Z + 2 * options.get("l2", 0) * fitted.coef_[0]
    pull = np.abs(gradient + options.get("l1", 0) * np.sign(fitted.coef_[0]))
    assert np.max(pull - options.get("l1", 0) * (fitted.coef_[0] == 0)) < 10 * allowed


@pytest.mark.parametrize("options", [{"l2": 1e-3}, {"l1": 1e-3}])
def test_a_wild_value_does_not_end_a_penalised_fit_early(options, allowed):
    _, Z, y, _ = problem("logistic", "dense")
    clean = oddsmith.LogisticRegression(**options).fit(Z, y).coef_[0]
    wild = np.eye(Z.shape[1])[clean.argmax()] * 1e10
    scaled = {name: strength * ROWS / (ROWS + 1) for name, strength in options.items()}
    fitted = oddsmith.LogisticRegression(**scaled).fit(np.vstack([Z, wild]), np.r_[y, 1])
    np.testing.assert_allclose(fitted.coef_[0], clean, atol=1e-4)
