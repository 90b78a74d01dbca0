"""The compiled passes against formulas on the whole matrix."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logsumexp, softmax

from oddsmith import ConvergenceError, LogisticRegression
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.glm.sums import DIAGONAL, HessianRequest, pass_sums
from oddsmith.linalg.matrix import Design
from oddsmith.solve.newton.full_steps import after_full_steps
from oddsmith.solve.newton.loop import Start
from oddsmith.solve.objective import Objective
from tests.linalg.test_blocks import VIEWS, build


@pytest.mark.parametrize("classes", [3, 4, 9])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", ["rows", "columns", "float32 rows", "sparse"])
def test_a_pass_over_several_classes(kind, view, classes):
    design, Z = VIEWS[view](*build(kind, compiled=True))
    random, (rows, width) = np.random.default_rng(1), Z.shape
    response = random.integers(classes, size=rows) == np.arange(classes)[:, None]
    weights = random.random(rows) * (random.random(rows) < 0.9)
    coefficients, scales = random.normal(size=(classes, width)), random.random((classes, width))
    data = Dataset(design, response, weights)
    assert MULTINOMIAL.has_kernel(data)

    scores = coefficients @ Z.T
    shares, losses = softmax(scores, axis=0), logsumexp(scores, axis=0) - scores.T[response.T]
    by_row = shares[:, None] * (np.eye(classes)[..., None] - shares) * weights
    hessian = np.einsum("abr,ri,rj->aibj", by_row, Z, Z, optimize=True)
    second = shares * (1 - shares) * weights

    exact = pass_sums(data, MULTINOMIAL, coefficients, HessianRequest(scales))
    assert exact.loss == pytest.approx(losses @ weights, rel=1e-13)
    assert exact.worst_loss == pytest.approx(losses[weights > 0].max(), rel=1e-13)
    assert exact.longest_row == pytest.approx((scales @ Z.T**2).max(), rel=1e-13)
    np.testing.assert_allclose(exact.gradient, (shares - response) * weights @ Z, atol=1e-11)
    np.testing.assert_allclose(exact.gram, hessian.reshape(exact.gram.shape), atol=1e-11)
    moments = pass_sums(data, MULTINOMIAL, coefficients, DIAGONAL).moments
    np.testing.assert_allclose(moments, [second @ Z**2, second @ Z], atol=1e-11)


def small(separated=False):
    random = np.random.default_rng(2)
    X = random.normal(size=(500, 6))
    return X, 1.0 * (X[:, 0] + (not separated) * random.logistic(size=500) > 0)


def stepped(X, y):
    objective = Objective.of(Dataset(Design.of_matrix(X), y), LOGISTIC)
    return after_full_steps(objective, Start(np.zeros(X.shape[1] + 1)), 0.0)


def test_full_steps_reach_the_optimum():
    X, y = small()
    found = stepped(X, y)
    expected = sm.Logit(y, sm.add_constant(X)).fit(disp=False).params
    np.testing.assert_allclose(found.coefficients, expected, atol=1e-7)
    assert 3 <= found.steps <= 6


@pytest.mark.parametrize("trouble", ["separated", "aliased", "gap"])
def test_full_steps_leave_any_trouble_to_the_solver(trouble):
    X, y = small(trouble == "separated")
    X[:, 1] = {"aliased": X[:, 2] - X[:, 3], "gap": np.r_[np.nan, X[1:, 1]]}.get(trouble, X[:, 1])
    found = stepped(X, y)
    assert not found.steps
    assert not found.coefficients.any()


def test_full_steps_count_against_the_limit():
    with pytest.raises(ConvergenceError, match="in 2 Newton steps"):
        LogisticRegression(max_iter=2).fit(*small())
