"""Outliers and offsets that leave rows without curvature. Each fit must meet its own equations."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import expit, softmax

import oddsmith
from oddsmith import LogisticRegression, OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.default_solver import solve
from oddsmith.solve.newton.safeguards import IllConditioned
from oddsmith.solve.null_model import intercept_only
from oddsmith.util.threads import computing
from tests.samples import frame_of

ROWS = 8000


def with_an_outlier(classes, value, own):
    random = np.random.default_rng(1)
    X = random.standard_normal((ROWS, 4))
    slopes = np.outer([0.7, -0.4, 0.0, 0.3], np.arange(classes))
    y = (X @ slopes + random.gumbel(size=(ROWS, classes))).argmax(axis=1)
    X[np.flatnonzero(y == own)[37], 3] = value
    return X, y


def scores_and_information(model, X, y, weights=1.0):
    """The gradient of the summed loss and its second derivatives, with a row for each class."""
    Z, estimates = np.column_stack([np.ones(len(y)), X]), model.estimates
    estimates = estimates if estimates.ndim > 1 else np.stack([0 * estimates, estimates])
    p, own = softmax(Z @ estimates.T, axis=1), np.eye(len(estimates))[y]
    others = p @ (1 - np.eye(len(estimates)))
    return estimates, weights * np.where(own, -others, p).T @ Z, weights * (p * others).T @ Z**2


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [-1e11, 3e4, 1e7, 1e11])
@pytest.mark.parametrize(("classes", "own"), [(2, 0), (2, 1), (3, 0), (3, 1)])
@pytest.mark.parametrize("options", [{}, {"l2": 1e-4}, {"l1": 1e-4}])
def test_an_outlier_that_the_sample_misses(
    options, classes, own, value, stored, compiled, monkeypatch
):
    monkeypatch.setattr(
        "oddsmith.linalg.storage._SPARE_COLUMNS", -np.inf
    )  # Or it would be made dense.
    X, y = with_an_outlier(classes, value, own)
    fitted = LogisticRegression(max_iter=100, standardize=False, **options).fit(stored(X), y)
    b, gradient, information = scores_and_information(fitted.model_, X, y)
    penalised = ROWS * (np.arange(5) > 0)
    gradient += 2 * options.get("l2", 0) * penalised * b
    lasso = options.get("l1", 0) * penalised
    pull = np.where(b == 0, np.maximum(abs(gradient) - lasso, 0), gradient + lasso * np.sign(b))
    assert np.max((abs(pull) / np.sqrt(information))[classes == 2 :]) < 1e-3


@pytest.mark.parametrize(("seed", "own"), [(0, 2), (1, 0), (2, 0), (2, 2)])
def test_l1_does_not_circle_an_outlier_whose_loss_a_heavy_row_hides(seed, own):
    random, weights = np.random.default_rng(seed), np.full(2000, 300.0)
    X = random.standard_normal((2000, 3))
    y = (X @ np.outer([0.7, -0.4, 0], np.arange(3)) + random.gumbel(size=(2000, 3))).argmax(axis=1)
    X[np.flatnonzero(y == own)[0], 2], weights[1] = 1e11, 1e7
    fitted = LogisticRegression(l1=1e-3, standardize=False).fit(X, y, sample_weight=weights)
    b, gradient, information = scores_and_information(fitted.model_, X, y, weights)
    lasso = 1e-3 * weights.sum() * (np.arange(4) > 0)
    pull = np.where(b == 0, np.maximum(abs(gradient) - lasso, 0), gradient + lasso * np.sign(b))
    assert np.max(abs(pull) / np.sqrt(information)) < 1e-2


@pytest.mark.parametrize("own", [0, 1])
def test_an_outlier_under_bounds(own, compiled):
    X, y = with_an_outlier(2, 1e8, own)
    model = LogisticRegression(max_iter=100, lower_bounds=0).fit(X, y).model_
    b, gradient, information = (each[1] for each in scores_and_information(model, X, y))
    pull = np.where(b == 0, np.minimum(gradient, 0), gradient)
    assert np.max(abs(pull) / np.sqrt(information)) < 1e-3


@pytest.mark.parametrize("value", [1e6, 1e8, 1e10, 1e12])
def test_the_error_of_a_column_whose_curvature_is_an_outliers(value, compiled):
    X, y = with_an_outlier(2, value, 0)
    model = LogisticRegression().fit(X, y).model_
    Z = np.column_stack([np.ones(ROWS), X])
    second = expit(Z @ model.estimates) * expit(-Z @ model.estimates)
    root = np.linalg.inv(np.linalg.qr(Z * np.sqrt(second)[:, None], mode="r"))
    errors = np.sqrt(model.covariance.diagonal())
    np.testing.assert_allclose(errors, np.linalg.norm(root, axis=1), rtol=1e-3)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gap", [1.0, 1e-3])
def test_firth_with_rare_events_that_a_combination_marks(seed, gap):
    random = np.random.default_rng(seed)
    X = random.standard_normal((3000, 4))
    y = 1 * (X[:, 0] + random.logistic(size=3000) > 4.5)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    X[:, 2] = X[:, 3] > 0
    X[:, 3] = 1 - X[:, 2]
    X[:5, 2:], y[:5] = 0, 1
    model = oddsmith.fit(frame_of(X, y), "y", firth=True)
    Z = np.column_stack([np.ones(3000), X])
    p = expit(Z @ model.estimates)
    leverage = np.sum(np.linalg.qr(Z * np.sqrt(p * (1 - p))[:, None])[0] ** 2, axis=1)
    np.testing.assert_allclose(Z.T @ (y - p + leverage * (0.5 - p)), 0, atol=1e-6)


@pytest.mark.parametrize("offset", [1e9 * (np.arange(40) == 1), 5000.0 * np.arange(40)])
def test_the_intercept_beside_a_wild_offset(offset):
    y = np.arange(40) % 2 * 1.0
    data = Dataset(Design.of(Dense(np.empty((40, 0)), True)), y, offset=offset)
    best = brentq(lambda shift: (expit(offset + shift) - y).sum(), -1e6, 1e6)
    with computing():
        loss = intercept_only(data, LOGISTIC)[1]
    assert loss == pytest.approx(np.logaddexp(0, (offset + best) * (1 - 2 * y)).sum())


def test_what_the_engine_raises_is_an_error_for_users():
    x = np.arange(6.0)
    data = Dataset(Design.of(Dense(x[:, None], True)), 1.0 * (x > 2))
    with computing(), pytest.raises(oddsmith.SeparationError, match="l2 penalty") as caught:
        solve(data, LOGISTIC, Penalty(np.zeros(2)), firth=False)
    for error in caught.value, IllConditioned(x):
        assert isinstance(error, OddsmithError)
        assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_a_model_with_nothing_to_fit():
    with pytest.raises(OddsmithError, match="nothing to fit"):
        oddsmith.fit({"x": [0.0] * 4, "y": [0, 1, 0, 1]}, formula="y ~ 0 + x")


def test_a_rare_flag_of_a_rare_class_does_not_hold_the_other_steps_back():
    random = np.random.default_rng(0)
    x, flag = random.normal(size=40_000), np.arange(40_000) < 8
    y = (np.outer(x, [0, 2, -2, 1]) - 7 * np.eye(4)[0] + random.gumbel(size=(40_000, 4))).argmax(
        axis=1
    )
    y[:8] = np.arange(8) % 4
    fitted = oddsmith.LogisticRegression().fit(np.c_[x, flag], y)
    assert fitted.n_iter_ < 15
    # At the optimum, the flagged rows' probabilities add up to their counts.
    assert fitted.predict_proba(np.c_[x, flag][:8]).sum(axis=0) == pytest.approx([2] * 4, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_classes_that_an_outlier_ties_keep_the_digits_of_their_difference(seed):
    """The row holds two slopes equal. Its curvature, and so their precision, grows as it does."""
    random = np.random.default_rng(seed)
    x = random.normal(size=500)
    y = (np.outer(x, [0, -2, 1]) + random.gumbel(size=(500, 3))).argmax(axis=1)
    scaled = []
    for size in 1e9, 1e14:
        model = oddsmith.fit({"x": np.r_[size, x], "y": np.r_[0, y]}, "y", family="multinomial")
        scaled.append(model.covariance.diagonal()[-1] * size)
    assert scaled[1] == pytest.approx(scaled[0], rel=1e-3)
