"""Penalties, descent and robust errors for groups and ordered classes, against their definitions.

The reference likelihoods are written out here: by Gauss-Hermite quadrature for a random intercept,
and over every subset for matched sets.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import fractional_matrix_power
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logsumexp

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.kinds import covariance_for
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import FAMILIES, GROUPED, MULTINOMIAL, grouped
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Sparse
from oddsmith.solve.default_solver import solve
from oddsmith.solve.gradient_descent import Schedule, descend

GROUPS, SIZE, WIDTH = 40, 5, 3
ROWS = GROUPS * SIZE
RANDOM = np.random.default_rng(4)
X = RANDOM.normal(size=(ROWS, WIDTH))
SITES = np.arange(GROUPS, dtype=np.uint64).repeat(SIZE)
LATENT = X @ [1.0, -0.6, 0.05] + RANDOM.logistic(size=ROWS)
Y = 1.0 * (LATENT + 1.3 * RANDOM.normal(size=GROUPS).repeat(SIZE) > 0.3)
GRADES = np.digitize(LATENT, [-1, 0.2, 1.5])
NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(100)
SUBSETS = [np.array(list(combinations(range(SIZE), count)), int) for count in range(SIZE + 1)]


def random_losses(parameters):
    predictor = (parameters[0] + X @ parameters[1:-1])[:, None] + parameters[-1] * NODES
    by_row = Y[:, None] * predictor - np.logaddexp(0, predictor)
    by_group = by_row.reshape(GROUPS, SIZE, -1).sum(axis=1)
    return -logsumexp(by_group, axis=1, b=NODE_WEIGHTS / NODE_WEIGHTS.sum())


def matched_losses(parameters):
    sets = zip((X @ parameters).reshape(GROUPS, SIZE), Y.reshape(GROUPS, SIZE), strict=True)
    return np.array(
        [np.log(np.exp(at[SUBSETS[int(y.sum())]].sum(1)).sum()) - at @ y for at, y in sets]
    )


def ordinal_losses(parameters):
    cuts, predictor = np.r_[-np.inf, parameters[:3], np.inf], X @ parameters[3:]
    return -np.log(expit(cuts[GRADES + 1] - predictor) - expit(cuts[GRADES] - predictor))


def multinomial_losses(parameters):
    scores = np.pad(parameters.reshape(3, -1), ((1, 0), (0, 0))) @ np.c_[np.ones(ROWS), X].T
    return -log_softmax(scores, axis=0)[GRADES, np.arange(ROWS)]


LOSSES = {"random": random_losses, "matched": matched_losses, "ordinal": ordinal_losses}
STARTS = {"random": [0, 0, 0, 0, 1.0], "matched": [0, 0, 0.0], "ordinal": [-1, 0, 1, 0, 0, 0.0]}
SLOPES = {"random": np.array([0, 1, 1, 1, 0.0]), "matched": np.ones(3)}
each_grouping = pytest.mark.parametrize("name", GROUPED)


@pytest.fixture(autouse=True)
def _trial_steps_may_overflow():
    with np.errstate(all="ignore"):
        yield


def arranged(name, is_sparse=False, **rest):
    family, intercept = (FAMILIES | GROUPED)[name], name in ("random", "multinomial")
    if is_sparse:
        blocks = Dense(X[:, :1], intercept), (Sparse(sparse.csr_array(X[:, 1:])),)
        design = Design(*blocks, np.arange(intercept + WIDTH))
    else:
        positions = np.arange(intercept + WIDTH) + 3 * (name == "ordinal")
        design = Design.of(Dense(X, intercept), (), positions)
    if name in GROUPED:
        rows = Dataset(design, Y, links=SITES, **rest)
    else:
        rows = Dataset(design, 1.0 * family.response(GRADES, 4, 0), **rest)
    return family.arranged(rows, 4, True, is_sparse), family


def slopes_of(function, point, step=1e-4):
    moves = step * np.eye(len(point))
    return np.array([function(point + each) - function(point - each) for each in moves]) / (
        2 * step
    )


@each_grouping
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("l2", "l1", "lower"), [(6, 0, -np.inf), (1, 4, -np.inf), (1, 0, -0.2)])
def test_a_penalty_meets_the_conditions_of_its_optimum(name, is_sparse, l2, l1, lower, monkeypatch):
    monkeypatch.setattr(grouped, "WIDEST_PENALIZED_HESSIAN", 0 if is_sparse else 300)
    (data, family), own = arranged(name, is_sparse), SLOPES[name]
    assert bool(data.design.others) == is_sparse
    bounds = np.where(own, lower, -np.inf), np.full(len(own), np.inf)
    found = solve(data, family, ElasticNet(own, own, *bounds).scaled(l2, l1))
    best = found.coefficients
    pull = slopes_of(LOSSES[name], best).sum(axis=1) + own * (l2 * best + l1 * np.sign(best))
    at_zero, at_bound = best == 0, best == bounds[0]
    np.testing.assert_allclose(pull[~at_zero & ~at_bound], 0, atol=1e-4)
    assert (np.abs(pull[at_zero]) <= l1).all()
    assert (pull[at_bound] > 0).all()
    assert (at_zero.any(), at_bound.any()) == (l1 > 0, lower > -np.inf)
    assert found.loss == pytest.approx(LOSSES[name](best).sum())
    assert name == "matched" or abs(best[-1]) > 0.5


@each_grouping
@pytest.mark.parametrize("lower", [-0.2, -5.0])
def test_bounds_alone_keep_the_errors_unless_they_bind(name, lower):
    (data, family), own = arranged(name), SLOPES[name]
    bounds = np.where(own, lower, -np.inf), np.full(len(own), np.inf)
    found = solve(data, family, ElasticNet(0 * own, 0 * own, *bounds))
    expected = minimize(
        lambda point: LOSSES[name](point).sum(),
        STARTS[name],
        jac="3-point",
        bounds=np.transpose(bounds),
        options={"ftol": 1e-14},
    )
    np.testing.assert_allclose(found.coefficients, expected.x, atol=1e-4)
    assert (found.root is None) == (lower == -0.2)


@pytest.mark.parametrize("name", LOSSES)
def test_gradient_descent_reaches_the_optimum(name):
    data, family = arranged(name)
    schedule = Schedule(learning_rate=2.0, max_iter=5000, tol=1e-8, patience=10)
    found = descend(data, family, Penalty.none(data.design.width), schedule)
    expected = minimize(lambda point: LOSSES[name](point).sum(), STARTS[name], jac="3-point")
    np.testing.assert_allclose(found.coefficients, expected.x, atol=1e-4)
    assert found.root is not None


@pytest.mark.parametrize("name", [*LOSSES, "multinomial"])
@pytest.mark.parametrize(("kind", "power"), [("HC0", 0), ("HC2", 0.5), ("HC3", 1)])
def test_sandwiches_by_the_unit_of_the_likelihood(name, kind, power):
    """Each unit's score is under a power of `I - H`, where `H` is its share of the Hessian."""
    (data, family), losses = arranged(name), LOSSES.get(name, multinomial_losses)
    estimate = solve(data, family, Penalty.none(data.design.width))
    if family is MULTINOMIAL:
        own, root = estimate.coefficients, estimate.root
        estimate = replace(estimate, coefficients=own - own[0], root=root - root[:, :1])
    first = (WIDTH + 1) * family.by_class
    best = estimate.coefficients.ravel()[first:]
    scores = slopes_of(losses, best).T
    hessians = slopes_of(lambda point: slopes_of(losses, point), best).transpose(2, 0, 1)
    bread = np.linalg.inv(hessians.sum(axis=0))
    scores = np.array(
        [
            fractional_matrix_power(np.eye(len(best)) - hessian @ bread, -power).real @ score
            for hessian, score in zip(hessians, scores, strict=True)
        ]
    )
    errors = covariance_for(Fitted(data, family, estimate, 1.0, ROWS, False, kind))
    found = errors.uncertainty().matrix[first:, first:]
    np.testing.assert_allclose(found, bread @ scores.T @ scores @ bread, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["ordinal", "multinomial"])
def test_frequency_weights_are_copies_under_hc3(name):
    counts = 1 + np.arange(ROWS) % 3
    family, intercept = FAMILIES[name], name == "multinomial"

    def errors(rows, weights):
        design = Design.of(
            Dense(X[rows], intercept), (), np.arange(3 - 3 * intercept, 6 - 2 * intercept)
        )
        response = 1.0 * family.response(GRADES[rows], 4, 0)
        data = family.arranged(Dataset(design, response, weights), 4, True, False)
        estimate = solve(data, family, Penalty.none(data.design.width))
        if intercept:
            estimate = replace(estimate, root=estimate.root - estimate.root[:, :1])
        fitted = Fitted(data, family, estimate, 1.0, counts.sum(), False, "HC3")
        return covariance_for(fitted).uncertainty().matrix

    repeated = errors(np.arange(ROWS).repeat(counts), None)
    np.testing.assert_allclose(errors(np.arange(ROWS), 1.0 * counts), repeated, atol=1e-8)
