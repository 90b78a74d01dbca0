"""The methods that particular shapes call for, against optimality worked out by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit, softmax

import oddsmith
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.hessian import Bordered
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Codes
from oddsmith.solve import objective


def words(rows, size, length, seed=0):
    random = np.random.default_rng(seed)
    chances = 1 / (np.arange(size) + 5.0)
    columns = random.choice(size, rows * length, p=chances / chances.sum())
    X = sparse.csr_array(
        (np.ones(len(columns)), columns, np.arange(rows + 1) * length), (rows, size)
    )
    X.sum_duplicates()
    return X, 1 * (random.random(rows) < expit(X @ random.standard_normal(size) / 2))


def gradients(fitted, X, y, weights=None):
    """Of the mean loss: in the slopes, and in the intercepts."""
    scores = X @ np.atleast_2d(fitted.coef_).T + fitted.intercept_
    several = scores.shape[1] > 1
    residual = (
        softmax(scores, axis=1) - np.eye(scores.shape[1])[y]
        if several
        else expit(scores) - y[:, None]
    )
    residual *= (np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum())[
        :, None
    ]
    return (X.T @ residual).T, residual.sum(axis=0)


@pytest.mark.parametrize("l2", [0.0, 1e-5])
@pytest.mark.parametrize("strength", [1e-3, 1e-5])
def test_a_lasso_on_sparse_columns_that_nearly_stand_in_for_each_other(strength, l2):
    X, y = words(1500, 9000, 12)
    weights = np.random.default_rng(1).integers(0, 3, len(y)) * 1.0
    fitted = oddsmith.LogisticRegression(l1=strength, l2=l2).fit(X, y, weights)
    (slopes,), intercept = gradients(fitted, X, y, weights)
    slopes, used = slopes + 2 * l2 * fitted.coef_, fitted.coef_ != 0
    assert 50 < used.sum() < 4000
    np.testing.assert_allclose(slopes[used], -strength * np.sign(fitted.coef_[used]), rtol=1e-5)
    assert np.abs(slopes[~used]).max() <= strength * (1 + 1e-5)
    assert abs(intercept) < 1e-10


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", ["plain", "repeated rows", "wild scales", "free column"])
def test_a_ridge_on_more_columns_than_rows(classes, form, either_path):
    random = np.random.default_rng(2)
    X = random.standard_normal((90, 3)) @ random.standard_normal((3, 700))
    X += random.standard_normal(X.shape)
    y, weights = random.integers(classes, size=90), np.ones(700)
    if form == "repeated rows":
        X[45:] = X[:45]
    X[:, 1] *= 1e7 if form == "wild scales" else 1.0
    weights[2] = form != "free column"
    fitted = oddsmith.LogisticRegression(l2=0.05, penalty_weights=weights).fit(X, y)
    slopes, intercepts = gradients(fitted, X, y)
    assert np.abs((slopes + 0.1 * weights * fitted.coef_) / X.std(axis=0)).max() < 1e-5
    assert np.abs(intercepts).max() < 1e-5


def test_a_bordered_hessian_is_the_square_one():
    random = np.random.default_rng(3)
    levels = [(random.permutation(900) % size, size, True) for size in (4, 220, 7)]
    design = Design(Dense(random.random((900, 2)), True), (Codes.beside(levels),), np.arange(231))
    weights, vector, Z = random.random(900), random.random(231), design.array()
    assert design.many_levels == slice(6, 225)
    gram = design.bordered_gram(weights, True, design.many_levels)
    hessian, square = (
        Bordered(gram, design.many_levels).plus(vector),
        Z.T * weights @ Z + np.diag(vector),
    )
    np.testing.assert_allclose(hessian.solve(vector), np.linalg.solve(square, vector), atol=1e-9)
    root, diagonal, _ = hessian.inverse(design.center)
    np.testing.assert_allclose(root @ root.T + np.diag(diagonal), np.linalg.inv(square), atol=1e-12)


def test_a_column_that_only_repeats_levels_too_many_for_a_matrix_is_aliased(compiled, monkeypatch):
    monkeypatch.setattr(objective, "MOST_FOR_A_MATRIX", 100)
    monkeypatch.setattr("oddsmith.solve.default_solver.MOST_FOR_A_MATRIX", 100)
    random, site = np.random.default_rng(4), np.arange(1250) % 250
    table = pd.DataFrame({"site": site, "x": random.normal(size=1250), "height": np.sqrt(site)})
    table["y"] = table.x + random.normal(size=250)[site] + random.normal(size=1250)
    found = oddsmith.fit(table, formula="y ~ height + x + C(site)").coefficients()
    expected = sm.OLS(table.y, np.c_[table.x, np.eye(250)[site]]).fit()
    assert np.isnan(found.estimate["height"])
    assert found.estimate["x"] == pytest.approx(expected.params.iloc[0], rel=1e-10)
    assert found.std_error["x"] == pytest.approx(expected.bse.iloc[0], rel=1e-10)
