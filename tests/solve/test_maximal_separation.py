"""The engine's account of separation, against one linear program over every row and rival."""

import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.optimize import linprog

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Codes
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.objective import Objective
from oddsmith.util.threads import computing


def separated(design, y, weights=None, offset=None):
    classes = y.max() + 1
    response = 1.0 * y if classes == 2 else np.eye(classes)[:, y]
    data = Dataset(design.centered(design.medians()), response, weights, offset)
    family = LOGISTIC if classes == 2 else MULTINOMIAL
    try:
        with computing():
            solve(data, family, Penalty(np.zeros(design.width)), firth=False)
    except Separated as error:
        return error
    return None


def decided_pairs(Z, y):
    """Each row's contrast with each rival, and whether some separating direction decides it."""
    unit = np.eye(y.max() + 1)[:, 1:]
    rivals = [(row, k) for row in range(len(y)) for k in range(len(unit)) if k != y[row]]
    A = np.array([np.kron(unit[y[row]] - unit[k], Z[row]) for row, k in rivals])
    count, size = A.shape
    result = linprog(
        np.r_[np.zeros(size), -np.ones(count)],
        sparse.hstack([-A, sparse.eye(count)]),
        np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    return A, result.x[size:] > 0.5


def assert_maximal(error, Z, y):
    A, decided = decided_pairs(Z, y)
    assert (error is not None) == decided.any()
    if error is None:
        return
    found, kept = error.separation, np.delete(np.arange(Z.shape[1]), error.aliased)
    assert len(kept) == np.linalg.matrix_rank(Z[:, kept]) == np.linalg.matrix_rank(Z)
    assert found.complete == decided.all()
    assert found.rows == decided.reshape(len(y), -1).any(axis=1).sum()
    if not found.complete:
        A = A.reshape(len(A), -1, Z.shape[1])[~decided][..., kept]
        expected = linalg.null_space(A.reshape(len(A), -1), 1e-10).T
        directions = found.directions
        directions = directions if y.max() == 1 else directions[:, 1:] - directions[:, :1]
        assert not directions[..., list(error.aliased)].any()
        directions = directions[..., kept].reshape(len(directions), -1)
        assert len(directions) == len(expected) == np.linalg.matrix_rank(directions)
        np.testing.assert_allclose(directions @ expected.T @ expected, directions, atol=1e-7)
        np.testing.assert_array_equal(directions.any(axis=0), abs(expected).max(axis=0) > 1e-9)


def check_random_problem(seed):
    random = np.random.default_rng(seed)
    rows, classes, levels = random.choice([15, 40, 150]), random.choice([2, 2, 3, 4]), 5
    X = random.standard_normal((rows, 4)).round(random.choice([0, 3]))
    score = random.choice([0.5, 4]) * X[:, :2] @ random.standard_normal((2, classes))
    y = (score + random.gumbel(size=score.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    some = (y == 1) & (random.random(rows) < 0.3)
    X[:, 2] = [X[:, 2], X[:, 0] + some, some * random.lognormal(0, 2, rows)][random.integers(3)]
    X[:, 3] = [X[:, 3], X[:, 1], 1 - some][random.integers(3)]
    level = random.choice(levels, rows, p=random.dirichlet(np.ones(levels)))
    intercept = bool(random.random() < 0.8)
    design = Design.of(Dense(X, intercept), [Codes.beside([(level, levels, True)])])
    weights = random.lognormal(0, 2, rows) if random.random() < 0.3 else None
    offset = 3 * random.standard_normal(rows) if classes == 2 and random.random() < 0.3 else None
    Z = np.column_stack([np.ones((rows, int(intercept))), X, np.eye(levels)[level, 1:]])
    assert_maximal(separated(design, y, weights, offset), Z, y)


@pytest.mark.parametrize("seed", range(60))
def test_every_row_that_can_be_decided_is(seed, either_path):
    check_random_problem(seed)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("lacking", [0, 300])
def test_a_level_that_lacks_a_class_is_found_in_few_passes(classes, lacking, monkeypatch, compiled):
    random, levels = np.random.default_rng(0), 1200 // classes
    level = np.arange(30 * levels) % levels
    y = np.r_[np.arange(classes).repeat(levels), random.integers(classes, size=len(level))]
    y = np.where(level == lacking, 0, y[: len(level)])
    X = random.standard_normal((len(y), 2))
    design = Design.of(Dense(X, True), [Codes.beside([(level, levels, True)])])
    passes, evaluate = [], Objective.evaluate
    monkeypatch.setattr(Objective, "evaluate", lambda *given: passes.append(1) or evaluate(*given))
    found = separated(design, y).separation
    assert (found.rows, found.complete, len(found.directions)) == (30, False, classes - 1)
    assert found.columns.tolist() == ([2 + lacking] if lacking else [*range(3, 2 + levels)])
    assert len(passes) <= 6


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(8))
def test_a_difference_that_marks_a_few_rare_events(seed, classes, either_path):
    """The first step throws those rows so far that their curvature is lost in rounding."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((4000, 3))
    y = random.integers(1, classes, 4000) * (X[:, 0] + random.logistic(size=4000) > 5.5)
    y[:4] = 1
    X[:, 2] = X[:, 1] + 2 * (np.arange(4000) < 4)
    found = separated(Design.of(Dense(X, True)), y).separation
    assert (found.rows, found.columns.tolist()) == (4, [2, 3])


@pytest.mark.parametrize("complete", [True, False])
def test_completeness_is_known_beyond_the_widest_matrix(complete):
    level = np.arange(12_600) % 4200
    y = level % 2
    y[0] = not complete
    design = Design.of(Dense(np.empty((len(y), 0)), True), [Codes.beside([(level, 4200, True)])])
    assert separated(design, y).separation.complete == complete


@pytest.mark.parametrize("leak", range(3))
@pytest.mark.parametrize("classes", [2, 3])
def test_without_an_intercept_only_the_leak_is_named(leak, classes):
    random = np.random.default_rng(0)
    X, y = random.standard_normal((90, 3)), np.arange(90) % classes
    X[:, leak] = (2 * (y == 1) - 1) * random.uniform(1, 2, 90)
    if classes == 3:
        X = np.column_stack([X, (2 * (y == 2) - 1) * random.uniform(1, 2, 90)])
    found = separated(Design.of(Dense(X)), y).separation
    assert found.complete
    assert found.columns.tolist() == [leak, 3][: classes - 1]


def test_a_proportion_is_never_decided():
    x = np.repeat([0.0, 1.0], 5)
    data = Dataset(Design.of(Dense(x[:, None], True)), np.where(x, 1 - 1e-9, 0.4))
    with computing():
        estimate = solve(data, LOGISTIC, Penalty(np.zeros(2)), firth=False)
    assert estimate.coefficients.sum() == pytest.approx(np.log(1e9), rel=1e-5)
