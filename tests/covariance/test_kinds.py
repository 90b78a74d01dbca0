"""Each kind of covariance against its definition, wherever the rows are."""

from dataclasses import replace

import array_api_strict as strict
import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.special import expit

from oddsmith.covariance import cluster, scores
from oddsmith.covariance.base import Fitted
from oddsmith.covariance.kinds import covariance_for
from oddsmith.glm import device
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LINEAR, LOGISTIC
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.stream import Stream
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.default_solver import solve
from tests.parted import Parted

ROWS = 300
RANDOM = np.random.default_rng(5)
X = np.column_stack([np.ones(ROWS), RANDOM.normal(size=(ROWS, 3))])
Y = X[:, 1] + RANDOM.normal(size=ROWS) * np.exp(X[:, 2])
POWERS = {"HC0": 0, "HC1": 0, "HC2": 0.5, "HC3": 1}
each_kind = pytest.mark.parametrize("kind", POWERS)


@pytest.fixture(params=["memory", "stream", "device"])
def placed(request, monkeypatch):
    def put(values):
        return strict.asarray(values, device=strict.Device("device1"))

    monkeypatch.setattr(device, "uploader", lambda _: put)
    monkeypatch.setattr(device, "_batch_entries", lambda _: 500)
    monkeypatch.setattr(scores, "_ENTRIES_AT_ONCE", 100)
    monkeypatch.setattr(cluster, "_MOST_SUMS", 300)
    return {
        "memory": lambda data: data,
        "stream": lambda data: Stream(Parted(data.cut(71)), data.take(slice(9)), data.design.rows),
        "device": lambda data: device.moved(data, "cuda"),
    }[request.param]


def dataset(values, response, **rest):
    return Dataset(Design.of(Dense(values[:, 1:], True)), response, **rest)


def computed(data, placed, family, kind, units=ROWS, sampled=False):
    estimate = solve(data, family, Penalty(np.zeros(4)))
    errors = covariance_for(Fitted(placed(data), family, estimate, 1.0, units, sampled, kind))

    return errors.uncertainty().matrix, estimate.coefficients, errors.degrees_of_freedom


def by_definition(values, residuals, variances, kind):
    bread = np.linalg.inv(values.T * variances @ values)
    leverages = variances * np.vecdot(values @ bread, values)
    scaled = residuals / (1 - leverages) ** POWERS[kind]
    factor = len(values) / (len(values) - 4) if kind == "HC1" else 1
    return factor * bread @ (values.T * scaled**2 @ values) @ bread


@each_kind
def test_frequency_weights_are_copies(placed, kind):
    counts = np.arange(ROWS) % 3 + 1
    data = dataset(X, Y, weights=1.0 * counts)
    found, slopes, _ = computed(data, placed, LINEAR, kind, counts.sum())
    values, residuals = X.repeat(counts, axis=0), (Y - X @ slopes).repeat(counts)
    assert found == pytest.approx(by_definition(values, residuals, 1.0, kind))


@each_kind
def test_a_sampling_weight_marks_one_row(placed, kind):
    weights = np.linspace(0.1, 3, ROWS)
    found, slopes, _ = computed(dataset(X, Y, weights=weights), placed, LINEAR, kind, sampled=True)
    assert found == pytest.approx(by_definition(X, weights * (Y - X @ slopes), weights, kind))


@each_kind
def test_a_row_of_trials_is_one_unit(placed, kind):
    events = 1 + np.random.default_rng(1).binomial(4, expit(X[:, 1]))
    copies, owners = np.arange(ROWS) % 2 + 1, np.arange(ROWS).repeat(2)
    halves = np.column_stack([6 - events, events]).ravel() * copies[owners]
    data = dataset(X[owners], np.tile([0.0, 1.0], ROWS), weights=1.0 * halves)
    data = replace(data, owners=owners, copies=1.0 * copies[owners])
    found, slopes, _ = computed(data, placed, LOGISTIC, kind, copies.sum())
    risks = expit(X @ slopes)
    by_row = X, events - 6 * risks, 6 * risks * (1 - risks)
    expected = by_definition(*(each.repeat(copies, axis=0) for each in by_row), kind)
    assert found == pytest.approx(expected, rel=1e-5)


@each_kind
def test_clusters_may_be_spread_over_parts(placed, kind):
    labels = np.random.default_rng(2).integers(25, size=ROWS)
    data = dataset(X, Y, clusters=labels.astype(np.uint64) * np.uint64(2**59))
    found, slopes, degrees = computed(data, placed, LINEAR, kind)
    bread, meat = np.linalg.inv(X.T @ X), np.zeros((4, 4))
    for own in labels == np.arange(25)[:, None]:
        rest = np.eye(own.sum()) - X[own] @ bread @ X[own].T
        score = X[own].T @ fractional_matrix_power(rest, -POWERS[kind]).real @ (Y - X @ slopes)[own]
        meat += np.outer(score, score)
    factor = {"HC0": 25 / 24, "HC1": 25 / 24 * (ROWS - 1) / (ROWS - 4)}.get(kind, 1)
    assert found == pytest.approx(factor * bread @ meat @ bread)
    assert degrees == 24
