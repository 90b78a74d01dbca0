"""Errors beside a category of many levels, against their definitions on dummy columns."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import fractional_matrix_power
from scipy.special import expit

from oddsmith.covariance import cluster, scores
from oddsmith.covariance.base import Fitted
from oddsmith.covariance.forms import LowRank
from oddsmith.covariance.kinds import covariance_for
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LINEAR, LOGISTIC
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.stream import Stream
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Sparse
from oddsmith.solve.default_solver import solve
from tests.parted import Parted

ROWS, LEVELS, OTHERS = 720, 40, 3
WIDTH = OTHERS + LEVELS - 1
RANDOM = np.random.default_rng(8)
LEVEL = RANDOM.permutation(ROWS) % LEVELS
NUMBERS = RANDOM.normal(size=(ROWS, 2)) + LEVEL[:, None] / 20
X = np.column_stack([np.ones(ROWS), NUMBERS, LEVEL[:, None] == np.arange(1, LEVELS)])
MEASURED = X[:, 1] + RANDOM.normal(size=ROWS) * np.exp(X[:, 2] / 2)
EVENTS = 1.0 * (RANDOM.random(ROWS) < expit((X[:, 1] - X[:, 2]) / 2))
WEIGHTS = RANDOM.uniform(0.5, 2, ROWS)
POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
CLUSTERS = {
    "few across the levels": RANDOM.integers(8, size=ROWS),
    "many across the levels": RANDOM.integers(150, size=ROWS),
    "within the levels": 5 * LEVEL + RANDOM.integers(5, size=ROWS),
    "around the levels": LEVEL // 4,
}
each_family = pytest.mark.parametrize("family", [LINEAR, LOGISTIC], ids=["linear", "logistic"])


@pytest.fixture(params=["memory", "stream"])
def placed(request, monkeypatch):
    monkeypatch.setattr(scores, "_ENTRIES_AT_ONCE", 600)
    monkeypatch.setattr(cluster, "_MOST_SUMS", 30_000)
    if request.param == "memory":
        return lambda data: data
    return lambda data: Stream(Parted(data.cut(250)), data.take(slice(9)), data.design.rows)


def computed(family, kind, clusters=None, placed=lambda data: data):
    """With the weighted residuals and curvatures, and the inverse of the information."""
    response = MEASURED if family is LINEAR else EVENTS
    plain = Dataset(Design.of(Dense(X[:, 1:], True)), response, WEIGHTS)
    estimate = solve(plain, family, Penalty(np.zeros(WIDTH)))
    mean = X @ estimate.coefficients if family is LINEAR else expit(X @ estimate.coefficients)
    curvature = WEIGHTS * (1.0 if family is LINEAR else mean * (1 - mean))
    information = X.T * curvature @ X
    bread = np.linalg.inv(information)
    diagonal = np.r_[np.zeros(OTHERS), 1 / information.diagonal()[OTHERS:]]
    root = np.linalg.solve(np.linalg.cholesky(bread[:OTHERS, :OTHERS]), bread[:OTHERS])
    estimate = replace(estimate, root=root, diagonal=diagonal)
    dense = Dense(NUMBERS, True).about(np.ones(2))
    design = Design(dense, (Sparse(sparse.csr_array(X[:, OTHERS:])),), np.arange(WIDTH))
    keys = None if clusters is None else clusters.astype(np.uint64) * np.uint64(2**55)
    data = placed(Dataset(design, response, WEIGHTS, clusters=keys))
    found = covariance_for(Fitted(data, family, estimate, 1.0, ROWS, True, kind)).uncertainty()
    return found, WEIGHTS * (response - mean), curvature, bread


def by_definition(kind, clusters, residuals, curvature, bread):
    total, count = np.zeros((WIDTH, WIDTH)), len(np.unique(clusters))
    for own in clusters == np.unique(clusters)[:, None]:
        scaled = (residuals / WEIGHTS)[own]
        if POWERS[kind]:
            rest = np.eye(own.sum()) - X[own] @ bread @ X[own].T * curvature[own]
            scaled = fractional_matrix_power(rest, -POWERS[kind]).real @ scaled
        score = X[own].T @ (WEIGHTS[own] * scaled)
        total += np.outer(score, score)
    factor = count / (count - 1) * ((ROWS - 1) / (ROWS - WIDTH) if kind == "HC1" else 1)
    return (1 if POWERS[kind] else factor) * bread @ total @ bread


@each_family
@pytest.mark.parametrize("kind", POWERS)
def test_robust_errors(placed, family, kind):
    found, residuals, curvature, bread = computed(family, kind, None, placed)
    scaled = residuals / (1 - curvature * np.vecdot(X @ bread, X)) ** POWERS[kind]
    factor = ROWS / (ROWS - WIDTH) if kind == "HC1" else 1
    assert found.root.shape == (2 * OTHERS, WIDTH)
    assert found.matrix == pytest.approx(factor * bread @ (X.T * scaled**2 @ X) @ bread)


@each_family
@pytest.mark.parametrize(
    ("kind", "layout"),
    # With levels in one cluster the definition is singular. test_few_clusters.py has that.
    [(k, at) for k in POWERS for at in CLUSTERS if not (POWERS[k] and at == "around the levels")],
)
def test_clustered_errors(placed, family, kind, layout):
    found, *parts = computed(family, kind, CLUSTERS[layout], placed)
    assert isinstance(found, LowRank) == (layout != "many across the levels")
    expected = by_definition(kind, CLUSTERS[layout], *parts)
    assert found.matrix == pytest.approx(expected, abs=1e-9)


def test_too_many_crossed_clusters_leave_only_pairs_of_levels_unknown(monkeypatch):
    monkeypatch.setattr(scores, "MOST_FOR_A_MATRIX", 20)
    clusters = CLUSTERS["many across the levels"]
    found, *parts = computed(LINEAR, "HC1", clusters)
    expected = by_definition("HC1", clusters, *parts)
    assert found.errors == pytest.approx(np.sqrt(expected.diagonal()))
    assert found.matrix[:OTHERS] == pytest.approx(expected[:OTHERS])
    assert found.errors_of(X) == pytest.approx(np.sqrt(np.vecdot(X @ expected, X)))
    two_levels = np.eye(WIDTH)[[5]] - np.eye(WIDTH)[[6]]
    assert np.isnan([found.matrix[5, 6], *found.errors_of(two_levels), found.wald(X[0])]).all()


@pytest.mark.parametrize("kind", [None, "HC1"])
@pytest.mark.parametrize("places", [slice(1, 3), slice(3, None), slice(None), slice(2, 5)])
def test_questions_are_answered_without_the_square(kind, places):
    found = pickle.loads(pickle.dumps(computed(LOGISTIC, kind)[0]))
    some, rows = found.take(places), X[:9, places] - X[9:18, places]
    values = np.cos(np.arange(WIDTH))[places]
    answers = some.wald(values), some.errors_of(rows), some.errors_of(sparse.csr_array(rows))
    assert "matrix" not in vars(found) | vars(some)
    square = found.matrix[places, places]
    assert answers[0] == pytest.approx(values @ np.linalg.solve(square, values))
    assert np.array(answers[1:]) == pytest.approx(np.sqrt([np.vecdot(rows @ square, rows)] * 2))
    assert some.column(1) == pytest.approx(square[1])
    if kind is None:
        assert some.log_determinant() == pytest.approx(np.linalg.slogdet(square)[1])


@pytest.mark.parametrize("layout", ["few across the levels", "around the levels"])
def test_fewer_clusters_than_levels_give_no_joint_test(layout):
    found = computed(LINEAR, "HC1", CLUSTERS[layout])[0]
    assert np.isnan(found.take(slice(OTHERS, None)).wald(np.ones(LEVELS - 1)))
    assert found.take(slice(1, OTHERS)).wald(np.ones(2)) > 0
