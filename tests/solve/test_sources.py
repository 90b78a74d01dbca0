"""The engine gives one answer, whether rows are in memory, in parts or on a device."""

import threading

import array_api_strict as strict
import numpy as np
import pytest
from scipy.special import expit

from oddsmith.glm import device
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LINEAR, LOGISTIC, MULTINOMIAL
from oddsmith.glm.penalties import ElasticNet, Penalty
from oddsmith.glm.stream import Stream
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.linalg.sparse import Codes
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.objective import Objective
from oddsmith.solve.separation import proof as separation
from oddsmith.solve.tuning import folds
from oddsmith.solve.tuning.search import tune
from tests.parted import Parted

ROWS = 1200
RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(ROWS, 4)) + np.array([0, 5, 0, 0])
Y = 1.0 * (RANDOM.random(ROWS) < expit(X[:, 0] - X[:, 2]))
CLASSES = np.digitize(X[:, 0] + RANDOM.logistic(size=ROWS), [-1, 1])
TARGETS = {
    LOGISTIC: Y,
    MULTINOMIAL: 1.0 * (np.arange(3)[:, None] == CLASSES),
    LINEAR: X[:, 0] + RANDOM.normal(size=ROWS),
}
each_family = pytest.mark.parametrize("family", TARGETS, ids=lambda family: family.name)


def streamed(data):
    sample = data.take(slice(None, None, 7)).reweighted(lambda rows: np.full(rows.design.rows, 7.0))
    return Stream(Parted(data.cut(250, is_batch=False)), sample, data.design.rows)


@pytest.fixture(params=["stream", "device"])
def elsewhere(request, monkeypatch):
    def put(values):
        return strict.asarray(values, device=strict.Device("device1"))

    monkeypatch.setattr(device, "uploader", lambda _: put)
    monkeypatch.setattr(device, "_batch_entries", lambda _: 3000)
    with np.errstate(all="ignore"):
        yield streamed if request.param == "stream" else lambda data: device.moved(data, "cuda")


def dataset(values, response, **rest):
    design = Design.of(Dense(values, True))
    return Dataset(design.centered(design.medians()), response, **rest)


def unpenalised(data):
    return Penalty(np.zeros(data.design.width))


def unit_penalty(data, lower=-np.inf):
    ones = np.r_[0, np.full(data.design.width - 1, data.total_weight)]
    lower = np.r_[-np.inf, np.full(data.design.width - 1, lower)]
    return ElasticNet(2 * ones, ones, lower, np.full(len(ones), np.inf))


def assert_same_estimate(data, other, family, penalty, **options):
    here, there = (solve(each, family, penalty, **options) for each in (data, other))
    # Only the differences between classes need be determined.
    odds = [np.diff(np.atleast_2d(e.coefficients), axis=0, prepend=0.0) for e in (there, here)]
    np.testing.assert_allclose(*(each[family.by_class :] for each in odds), rtol=1e-4, atol=2e-5)
    assert (there.aliased, there.method) == (here.aliased, here.method)
    if here.root is not None:
        errors = [np.linalg.norm(np.diff(each.root, axis=1), axis=0) for each in (there, here)]
        np.testing.assert_allclose(*errors, rtol=1e-4)


def separation_of(data, family):
    with pytest.raises(Separated) as raised:
        solve(data, family, unpenalised(data))
    return raised.value.separation


@each_family
@pytest.mark.parametrize(("l2", "l1", "lower"), [(0, 0.02, -np.inf), (0, 0, 0), (0.1, 0.01, 0)])
def test_l1_and_bounds(elsewhere, family, l2, l1, lower):
    data = dataset(X, TARGETS[family])
    assert_same_estimate(data, elsewhere(data), family, unit_penalty(data, lower).scaled(l2, l1))


def test_l1_among_many_columns(elsewhere):
    data = dataset(np.column_stack([X, np.random.default_rng(0).normal(size=(ROWS, 1100))]), Y)
    assert_same_estimate(data, elsewhere(data), LOGISTIC, unit_penalty(data).scaled(0, 0.03))


def test_firth(elsewhere):
    data = dataset(np.column_stack([X, Y * (np.arange(ROWS) % 90 == 1)]), Y)
    assert_same_estimate(data, elsewhere(data), LOGISTIC, unpenalised(data), firth=True)


@pytest.mark.parametrize("offset", [1e4 + X[:, 3], 300 * X[:, 1], np.r_[1e6, np.zeros(ROWS - 1)]])
def test_large_offsets(elsewhere, offset):
    data = dataset(X, np.r_[1.0, Y[1:]], offset=offset)
    assert_same_estimate(data, elsewhere(data), LOGISTIC, unpenalised(data))


@each_family
def test_aliased_and_nearly_collinear_columns(elsewhere, family):
    values = np.column_stack([X[:, :3], X[:, 0] - X[:, 1], X[:, 2] + 1e-6 * X[:, 3]])
    data = dataset(values, TARGETS[family])
    assert solve(data, family, unpenalised(data)).aliased == (4,)
    assert_same_estimate(data, elsewhere(data), family, unpenalised(data))


@pytest.mark.parametrize("most_gathered", [0, 2**20])
@pytest.mark.parametrize("family", [LOGISTIC, MULTINOMIAL], ids=lambda family: family.name)
def test_separation_by_two_columns_together(elsewhere, monkeypatch, family, most_gathered):
    """In 100 rows the sign of a mix of two columns gives away whether the class is the last."""
    monkeypatch.setattr(separation, "_MOST_GATHERED", most_gathered)
    response, random = TARGETS[family], np.random.default_rng(1)
    side = (2 * family.members(response)[-1] - 1) * random.uniform(0.1, 1, ROWS)
    noise = 3 * random.normal(size=ROWS)
    pair = np.column_stack([noise + side, noise - side]) * (np.arange(ROWS) % 12 == 0)[:, None]
    found = separation_of(elsewhere(dataset(np.column_stack([X, pair]), response)), family)
    assert (found.columns.tolist(), found.rows, found.complete) == ([5, 6], 100, False)
    assert len(found.directions) == 2


def test_complete_separation_names_the_columns_that_suffice(elsewhere):
    found = separation_of(elsewhere(dataset(X, 1.0 * (X[:, 0] > X[:, 3]))), LOGISTIC)
    assert (found.columns.tolist(), found.rows, found.complete) == ([1, 4], ROWS, True)


@pytest.mark.parametrize("level", [0, 2])
def test_a_level_without_events_needs_no_fit_to_be_found(level):
    levels = np.sort(np.arange(ROWS) % 4)
    design = Design(Dense(X, True), (Codes.beside([(levels, 4, True)]),), np.arange(8))
    with np.errstate(all="ignore"):
        found = separation_of(streamed(Dataset(design, Y * (levels != level))), LOGISTIC)
    assert (found.columns.tolist(), found.rows) == ([6] if level else [5, 6, 7], ROWS // 4)


@each_family
@pytest.mark.parametrize("rows", ["distinct", "copied", "grouped", "few kinds"])
def test_folds_are_dealt_alike(elsewhere, family, rows):
    picks = np.arange(ROWS) % 400 if rows == "copied" else np.arange(ROWS)
    groups = (picks % 50).astype(np.uint64) if rows == "grouped" else None
    values = 1.0 * (X > 0.3) if rows == "few kinds" else X[picks]
    data = dataset(values, TARGETS[family][..., picks], groups=groups)
    other = elsewhere(data)
    here, there = (folds.make_folds(each, family, 5, 1) for each in (data, other))
    shares = np.array([other.parts.reduce(fold.held_out, np.append) for fold in there])
    np.testing.assert_array_equal(shares, [fold.held_out(data) for fold in here])
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    if period := {"copied": 400, "grouped": 50}.get(rows):
        np.testing.assert_array_equal(shares[:, period:], shares[:, :-period])


@pytest.mark.parametrize("values", [X, X.round()], ids=["distinct", "repeated"])
def test_rows_beyond_the_list_are_dealt_and_a_rare_class_still_evenly(monkeypatch, values):
    monkeypatch.setattr(folds, "_LISTED", 150)
    events = 1.0 * (np.arange(ROWS) % 40 == 0)
    stream = streamed(dataset(values, events))
    dealt = folds.make_folds(stream, LOGISTIC, 5, 0)
    shares = np.array([stream.parts.reduce(fold.held_out, np.append) for fold in dealt])
    np.testing.assert_allclose(shares.sum(axis=0), 1)
    np.testing.assert_allclose(shares.mean(axis=1), 0.2, atol=0.04)
    assert values is not X or (shares @ events).tolist() == [6] * 5


@each_family
@pytest.mark.parametrize(("l2", "l1"), [(None, 0.0), (0.0, None)], ids=["l2", "l1"])
def test_tuning(elsewhere, family, l2, l1):
    data = dataset(X[:300], TARGETS[family][..., :300])
    here, there = (
        tune(
            Objective.of(each, family, unit_penalty(data)),
            folds.make_folds(each, family, 3, 0),
            l2,
            l1,
        )
        for each in (data, elsewhere(data))
    )
    losses = [[trial.loss for trial in choice.trials] for choice in (there, here)]
    np.testing.assert_allclose(*losses, rtol=1e-5)
    assert (there.l2, there.l1) == pytest.approx((here.l2, here.l1), rel=0.02)
    # Every row is held out. A class has no score in a fold where the lasso left it no slope.
    has_score = np.atleast_2d(np.isfinite(there.held_out()))
    assert has_score.any(axis=0).all()
    assert (has_score.all(axis=1) == np.atleast_2d(np.isfinite(here.held_out())).all(axis=1)).all()


def passes_to_tune(stream, count):
    dealt = folds.make_folds(stream, LOGISTIC, count, 0)
    stream.parts.passes.clear()
    choice = tune(Objective.of(stream, LOGISTIC, unit_penalty(stream)), dealt, None, 0.0)
    return len(stream.parts.passes) / len(choice.trials)


def test_folds_share_their_passes():
    stream = streamed(dataset(X, Y))
    assert passes_to_tune(stream, 10) < 1.5 * passes_to_tune(stream, 2)


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_shared_pass_that_fails_ends_every_fold(error):
    def failing(part):
        if len(stream.parts.passes) > 12:
            raise error
        return part

    stream = streamed(dataset(X, Y))
    threads = threading.active_count()
    with pytest.raises(error):
        passes_to_tune(stream.over(stream.parts.map(failing)), 5)
    assert threading.active_count() == threads
