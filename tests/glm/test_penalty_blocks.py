"""Blocks of a penalty, against direct solutions in NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LINEAR, LOGISTIC, MULTINOMIAL
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.glm.penalties.blocks import DiagonalBlock, MatrixBlock, UncorrelatedBlock, WeakPrior
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Codes
from oddsmith.solve import objective
from oddsmith.solve.default_solver import solve

ROWS, WIDTH = 400, 7
RANDOM = np.random.default_rng(2)
X = np.column_stack([np.ones(ROWS), RANDOM.normal(3, 1, size=(ROWS, WIDTH - 1))])
SIGNAL = (X[:, 1:] - 3) @ np.linspace(-1, 1, WIDTH - 1)
EVENTS = 1.0 * (RANDOM.logistic(size=ROWS) < SIGNAL)
CLASSES = 1.0 * (np.arange(3)[:, None] == np.digitize(SIGNAL + RANDOM.logistic(size=ROWS), [-1, 1]))
OWN = np.arange(2, WIDTH)
DIFFERENCES = np.diff(np.eye(len(OWN)), axis=0)
SMOOTH = MatrixBlock(OWN, DIFFERENCES, strength=30.0)
FORM = np.pad(30 * DIFFERENCES.T @ DIFFERENCES, (2, 0))


@pytest.fixture(autouse=True)
def _trial_steps_may_overflow():
    with np.errstate(all="ignore"):
        yield


def dataset(response, values=X):
    design = Design.of(Dense(values[:, 1:], True))
    return Dataset(design.centered(design.medians()), response)


def with_blocks(data, *blocks, penalty=None):
    return (penalty or Penalty.none(data.design.width)).with_blocks(blocks, data.design.positions)


def logistic_loss(coefficients):
    return np.sum(np.logaddexp(0, X @ coefficients) - EVENTS * (X @ coefficients))


BLOCKS = {
    "diagonal": lambda shape: DiagonalBlock(OWN, np.arange(5.0), strength=2.0, center=0.3),
    "matrix": lambda shape: SMOOTH,
    "across classes": lambda shape: MatrixBlock(OWN, RANDOM.normal(size=(3, *shape)), center=1.0),
    "uncorrelated": lambda shape: UncorrelatedBlock(
        OWN, RANDOM.random(shape), RANDOM.random(shape) * (OWN > 2), strength=3.0, center=0.5
    ),
    "weak prior": lambda shape: WeakPrior(OWN, DIFFERENCES, tuple("abcd"), 2.0),
}


@pytest.mark.parametrize("kind", BLOCKS)
@pytest.mark.parametrize("shape", [(5,), (3, 5)])
def test_derivatives_match_differences(kind, shape):
    block, values = BLOCKS[kind](shape), RANDOM.normal(size=shape)
    steps = 1e-5 * np.eye(values.size).reshape(-1, *shape)

    def slopes(function):
        return (
            np.array([function(values + each) - function(values - each) for each in steps]) / 2e-5
        )

    np.testing.assert_allclose(block.gradient(values).ravel(), slopes(block.value), atol=1e-7)
    hessian, root = slopes(block.gradient).reshape(values.size, -1), block.root(values)
    root = root.reshape(len(root), -1)
    for found in block.hessian(values).reshape(root.shape[1], -1), root.T @ root:
        each_class = np.kron(np.eye(values.size // len(found)), found)
        np.testing.assert_allclose(each_class, hessian, atol=1e-7)
    diagonal = np.broadcast_to(block.moments(values)[0], shape)
    np.testing.assert_allclose(diagonal.ravel(), hessian.diagonal(), atol=1e-7)


@pytest.mark.parametrize("has_matrix", [True, False])
def test_least_squares_with_two_blocks_and_a_ridge(has_matrix, monkeypatch):
    if not has_matrix:
        monkeypatch.setattr(objective, "MOST_FOR_A_MATRIX", 0)
    data, ridge = dataset(SIGNAL), np.r_[0, np.full(WIDTH - 1, 2.0)]
    centred = DiagonalBlock(np.array([1, 2]), np.array([1.0, 3.0]), strength=50.0, center=0.7)
    found = solve(data, LINEAR, with_blocks(data, SMOOTH, centred, penalty=Penalty(ridge)))
    own = np.r_[0, 50, 150, np.zeros(WIDTH - 3)]
    expected = np.linalg.solve(X.T @ X + FORM + np.diag(ridge + own), X.T @ SIGNAL + 0.7 * own)
    np.testing.assert_allclose(found.coefficients, expected, atol=1e-7)
    assert found.loss == pytest.approx(np.sum((SIGNAL - X @ expected) ** 2) / 2)
    assert (found.method, found.root) == ("penalized", None)


def test_a_form_is_taken_apart_into_contrasts():
    block = MatrixBlock.from_form(OWN, DIFFERENCES.T @ DIFFERENCES, strength=30.0)
    np.testing.assert_allclose(block.hessian(np.zeros(5)), FORM[2:, 2:], atol=1e-12)
    with pytest.raises(ValueError, match="negative eigenvalue"):
        MatrixBlock.from_form(OWN, -np.eye(5))


def test_a_prior_gives_the_posterior_covariance():
    data = dataset(EVENTS)
    found = solve(data, LOGISTIC, replace(with_blocks(data, SMOOTH), is_prior=True))
    risks = expit(X @ found.coefficients)
    np.testing.assert_allclose(X.T @ (EVENTS - risks), FORM @ found.coefficients, atol=1e-8)
    expected = np.linalg.inv(X.T * (risks * (1 - risks)) @ X + FORM)
    np.testing.assert_allclose(found.root.T @ found.root, expected, rtol=1e-6, atol=1e-10)


def test_the_posterior_of_several_classes():
    data = dataset(CLASSES)
    found = solve(data, MULTINOMIAL, replace(with_blocks(data, SMOOTH), is_prior=True))
    shares = softmax(found.coefficients @ X.T, axis=0)
    np.testing.assert_allclose((CLASSES - shares) @ X, found.coefficients @ FORM, atol=1e-8)
    weights = shares[:, None] * (np.eye(3)[..., None] - shares)
    hessian = np.einsum("kln,ni,nj->kilj", weights, X, X).reshape(3 * WIDTH, -1)
    against_first = np.kron([[-1, 1, 0], [-1, 0, 1]], np.eye(WIDTH))
    covariance = np.linalg.pinv(hessian + np.kron(np.eye(3), FORM), rcond=1e-11)
    root = found.root.reshape(len(found.root), -1) @ against_first.T
    expected = against_first @ covariance @ against_first.T
    np.testing.assert_allclose(root.T @ root, expected, rtol=1e-5, atol=1e-9)


def test_columns_so_alike_that_the_fit_changes_coordinates():
    values = np.column_stack([X, X[:, 1] + 1e-6 * RANDOM.normal(size=ROWS)])
    data, response = dataset(SIGNAL + X[:, 2] ** 2, values), SIGNAL + X[:, 2] ** 2
    found = solve(data, LINEAR, with_blocks(data, SMOOTH))
    rows = np.vstack([values, np.pad(30**0.5 * DIFFERENCES, ((0, 0), (2, 1)))])
    expected = np.linalg.lstsq(rows, np.r_[response, np.zeros(4)])[0]
    np.testing.assert_allclose(found.coefficients, expected, rtol=1e-6)


@pytest.mark.parametrize("on_levels", [False, True])
def test_beside_a_category_of_many_levels(on_levels):
    codes = RANDOM.integers(251, size=ROWS)
    design = Design(Dense(X[:, 1:], True), (Codes.beside([(codes, 251, True)]),), np.arange(257))
    ridge, shift = np.r_[np.zeros(WIDTH), np.ones(250)], 20 * on_levels
    data, block = Dataset(design, SIGNAL), SMOOTH.shifted(shift)
    found = solve(data, LINEAR, with_blocks(data, block, penalty=Penalty(ridge)))
    values, form = design.array(), np.pad(FORM, (shift, 250 - shift)) + np.diag(ridge)
    expected = np.linalg.solve(values.T @ values + form, values.T @ SIGNAL)
    np.testing.assert_allclose(found.coefficients, expected, atol=1e-7)


def test_a_coefficient_without_a_column_is_zero():
    kept = np.array([0, 1, 2, 4, 5, 6])
    data = dataset(SIGNAL)
    penalty = with_blocks(data, replace(SMOOTH, center=np.arange(5.0))).select(kept)
    found = solve(dataset(SIGNAL, X[:, kept]), LINEAR, penalty)
    pull = X.T @ SIGNAL + FORM[:, 2:] @ np.arange(5.0)
    expected = np.linalg.solve((X.T @ X + FORM)[np.ix_(kept, kept)], pull[kept])
    np.testing.assert_allclose(found.coefficients, expected, atol=1e-9)


@pytest.mark.parametrize("several", [False, True])
def test_with_l1_and_bounds(several):
    """The reference splits each coefficient into a positive and a negative part."""
    data, shape = dataset(CLASSES if several else EVENTS), (3, WIDTH) if several else (WIDTH,)
    lasso, lower = np.r_[0, np.full(WIDTH - 1, 8.0)], np.r_[-np.inf, np.full(WIDTH - 1, -0.3)]
    net = ElasticNet(np.zeros(WIDTH), lasso, lower, np.full(WIDTH, np.inf))
    family = MULTINOMIAL if several else LOGISTIC
    found = solve(data, family, with_blocks(data, SMOOTH, penalty=net)).coefficients

    def total(coefficients, sizes):
        if several:
            loss = -np.sum(CLASSES * log_softmax(coefficients @ X.T, axis=0))
        else:
            loss = logistic_loss(coefficients)
        return loss + np.sum(coefficients @ FORM * coefficients) / 2 + np.sum(lasso * sizes)

    def of_parts(parts):
        positive, negative = parts.reshape(2, *shape)
        return total(positive - negative, positive + negative)

    most = np.r_[np.full(found.size, np.inf), np.broadcast_to(-lower, shape).ravel()]
    options = {"ftol": 1e-15, "gtol": 1e-9, "maxfun": 10**6}
    bounds = np.column_stack([0 * np.isinf(most), most])
    best = minimize(of_parts, np.zeros(len(most)), jac="3-point", bounds=bounds, options=options)
    assert total(found, np.abs(found)) == pytest.approx(best.fun, abs=1e-6)
    assert (found >= lower).all()
