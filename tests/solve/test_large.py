"""The path that large dense data take: compiled, threaded and started from a sample."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import LinearRegression, LogisticRegression
from tests.samples import simulate


@pytest.fixture(scope="module")
def tall():
    X, y = simulate(150_003, 20, shift=-3)
    X[:, -1] = np.arange(len(y)) % 3001 == 0  # A flag that a sample would miss.
    y[np.flatnonzero(X[:, -1])[:10]] = 1
    return X, y


def assert_at_the_optimum(fitted, X, y):
    Z = np.column_stack([np.ones(len(y)), X])
    p = expit(Z @ fitted.model_.estimates)
    covariance = np.linalg.inv(Z.T @ (Z * (p * (1 - p))[:, None]))
    errors = np.sqrt(covariance.diagonal())
    assert np.max(np.abs(covariance @ Z.T @ (y - p)) / errors) < 1e-5
    np.testing.assert_allclose(fitted.model_.coefficients()["std_error"], errors, rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", ["C", "F", "reversed", "strided"])
def test_every_storage_reaches_the_optimum(tall, dtype, layout):
    X, y = tall[0].astype(dtype, order="F" if layout == "F" else "C"), tall[1]
    if layout == "reversed":
        X, y = X[::-1, ::-1], y[::-1]
    if layout == "strided":
        X = np.repeat(X, 2, axis=1)[:, ::2]
    X.flags.writeable = False
    assert_at_the_optimum(LogisticRegression().fit(X, y), X, y)


def test_rows_sorted_by_the_target(tall):
    X, y = (part[np.argsort(tall[1])] for part in tall)
    assert_at_the_optimum(LogisticRegression().fit(X, y), X, y)


def test_least_squares(tall):
    X, y = tall
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    np.testing.assert_allclose(LinearRegression().fit(X, y).model_.estimates, expected, rtol=1e-8)


def test_a_rare_flag_that_separates_is_found(tall):
    X, y = tall
    with pytest.warns(oddsmith.SeparationWarning):
        fitted = LogisticRegression().fit(X, np.where(X[:, -1], 0, y))
    assert fitted.model_.separated_by == ["x19"]


@pytest.mark.parametrize("order", "CF")
def test_x_is_not_copied(order):
    X, y = simulate(300_000, 50)
    X = np.asarray(X, order=order)
    LogisticRegression().fit(X, y)
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def numbers(X, y, threads=None):
    return bits(oddsmith.LogisticRegression(threads=threads).fit(X, y).model_)


def bits(model):
    return model.estimates.tobytes(), model.covariance.tobytes()


def test_the_same_bits_on_any_number_of_threads(tall):
    assert numbers(*tall, 1) == numbers(*tall, 2) == numbers(*tall, 7)


def test_fits_inside_threads_and_workers(tall):
    expected = [numbers(*tall)] * 3
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: numbers(*tall), range(3))) == expected
    fits = joblib.Parallel(2)(joblib.delayed(LogisticRegression().fit)(*tall) for _ in range(3))
    assert [bits(each.model_) for each in fits] == expected
