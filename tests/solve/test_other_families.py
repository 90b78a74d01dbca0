"""Newton with the probit, the cloglog and Poisson counts. Each fit must meet its own equations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import erfcx

import oddsmith
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import FAMILIES
from oddsmith.linalg.matrix import Design
from oddsmith.solve.tuning.folds import make_folds

KINDS = {
    "probit": {"link": "probit"},
    "cloglog": {"link": "cloglog"},
    "poisson": {"family": "poisson"},
}


def derivatives(kind, predictor, y):
    """The first and second derivatives of each row's loss."""
    if kind == "poisson":
        return np.exp(predictor) - y, np.exp(predictor)
    if kind == "probit":
        margin = (2 * y - 1) * predictor
        mills = np.sqrt(2 / np.pi) / erfcx(-margin / np.sqrt(2))
        return (1 - 2 * y) * mills, np.clip(mills * (mills + margin), 0, 1)
    hazard = np.exp(np.clip(predictor, -700, 700))
    pull = hazard * np.exp(-hazard) / -np.expm1(-hazard)
    return np.where(y, -pull, hazard), np.where(y, pull * np.abs(pull - 1 + hazard), hazard)


def violation(kind, X, y, b, offset=0.0, l1=0.0, l2=0.0):
    """How far any coefficient is from its best value given the others, in standard errors."""
    Z = np.column_stack([np.ones(len(y)), X])
    first, second = derivatives(kind, Z @ b + offset, y)
    penalised = len(y) * (np.arange(len(b)) > 0)
    gradient, lasso = first @ Z + 2 * l2 * penalised * b, l1 * penalised
    pull = np.where(b == 0, np.maximum(abs(gradient) - lasso, 0), gradient + lasso * np.sign(b))
    return np.max(abs(pull) / np.sqrt(second @ Z**2 + 2 * l2 * penalised))


def simulate(kind, rows=8000, width=4, largest=20.0):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, width))
    signal = X[:, :4] @ [0.7, -0.4, 0.0, 0.3]
    if kind != "poisson":
        return X, 1 * (signal + random.standard_normal(rows) > 0.5)
    return X, random.poisson(largest ** (signal / signal.max()))


def fitted(kind, X, y, offset=None, **options):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    if offset is not None:
        table["offset"], options["offset"] = offset, "offset"
    if {"l1", "l2"} & set(options):
        options["standardize"] = False
    return oddsmith.fit(table, "y", **KINDS[kind], **options)


@pytest.mark.parametrize("penalty", [{}, {"l2": 1e-4}, {"l1": 1e-4}])
@pytest.mark.parametrize("value", [-1e9, 300.0, 1e9])
@pytest.mark.parametrize("is_zero", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_an_outlying_column(kind, is_zero, value, penalty, either_path):
    X, y = simulate(kind)
    X[np.flatnonzero((y == 0) == is_zero)[37], 3] = value
    model = fitted(kind, X, y, max_iter=100, **penalty)
    assert violation(kind, X, y, model.estimates, **penalty) < 1e-3


@pytest.mark.parametrize("dispersion", [0.0, 1.0])
def test_counts_from_zero_to_ten_million(dispersion, either_path):
    X, _ = simulate("poisson")
    random = np.random.default_rng(1)
    predictor = X @ [2.0, -1.5, 0.0, 1.0] + dispersion * random.standard_normal(len(X))
    y = random.poisson(1e7 * np.exp(predictor - predictor.max()))
    assert y.min() == 0
    model = fitted("poisson", X, y, max_iter=40)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(
        tol=1e-12, tol_criterion="params"
    )
    assert np.max(abs(model.estimates - expected.params) / expected.bse) < 1e-4
    np.testing.assert_allclose(np.sqrt(model.covariance.diagonal()), expected.bse, rtol=1e-3)


@pytest.mark.parametrize("penalty", [{}, {"l1": 1e-4}])
@pytest.mark.parametrize("form", ["constant", "wrong", "column", "one high", "one low"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_wild_offset(kind, form, penalty, either_path):
    X, y = simulate(kind, rows=2000)
    noise, first_zero = np.random.default_rng(1).standard_normal(len(y)), np.argmax(y == 0)
    offset = {
        "constant": 1e4 + noise,
        "wrong": 8 * noise,
        "column": 30 * X[:, 0],
        "one high": 200.0 * (np.arange(len(y)) == first_zero),
        "one low": -1000.0 * (np.arange(len(y)) == first_zero),
    }[form]
    model = fitted(kind, X, y, offset, **penalty)
    assert violation(kind, X, y, model.estimates, offset, **penalty) < 1e-3


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS)
def test_a_path_over_more_columns_than_rows(kind, stored, either_path):
    X, y = simulate(kind, rows=200, width=260)
    X[:, 4:] *= abs(X[:, 4:]) > 1.5
    path = oddsmith.regularization_path(stored(X), y, count=8, standardize=False, **KINDS[kind])
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    for l1, intercept, slopes in zip(path.l1, path.intercepts, path.coefs, strict=True):
        assert violation(kind, X, y, np.r_[intercept, slopes], l1=l1) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_a_ridge_on_more_columns_than_rows(kind, either_path):
    X, y = simulate(kind, rows=90, width=700)
    assert violation(kind, X, y, fitted(kind, X, y, l2=0.05).estimates, l2=0.05) < 1e-3


@pytest.mark.parametrize("strength", ["l1", "l2"])
@pytest.mark.parametrize("kind", KINDS)
def test_cross_validation_keeps_the_real_columns(kind, strength):
    X, y = simulate(kind, rows=600, width=40)
    slopes = fitted(kind, X, y, **{strength: "cv"}).estimates[1:]
    assert set(np.argsort(-abs(slopes))[:3]) == {0, 1, 3}


@pytest.mark.parametrize("positives", [1, 5])
def test_every_fold_of_counts_fits_some_that_are_not_zero(positives):
    X, _ = simulate("poisson", rows=60)
    y = 3.0 * (np.arange(60) < positives)
    data = Dataset(Design.of_matrix(X), y)
    folds = make_folds(data, FAMILIES["poisson"], 5, seed=0)
    assert [np.count_nonzero(fold.fitted(data) * y) for fold in folds] == [
        max(positives - 1, 1)
    ] * 5
