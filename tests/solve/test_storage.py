"""Categories and sparse matrices at sizes where they are not made dense."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model

import oddsmith
from oddsmith import LogisticRegression, OddsmithError, SeparationWarning
from oddsmith.util import memory


def words(rows, width, each=20, seed=0):
    random = np.random.default_rng(seed)
    places = np.repeat(np.arange(rows), each), (width * random.random(rows * each) ** 3).astype(int)
    X = sparse.coo_array((random.random(rows * each), places), (rows, width))
    return X, 1 * (random.random(rows) < expit(X @ random.standard_normal(width) / 2))


def cities(rows=30_000, count=150):
    random = np.random.default_rng(0)
    city, age = random.integers(count, size=rows), random.normal(50, 10, rows)
    y = 1 * (random.random(rows) < expit(np.sin(city) + (age - 50) / 20))
    return pd.DataFrame({"city": [f"c{each:04}" for each in city], "age": age, "y": y}), city


def wide_indices(X):
    X = X.tocsr()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize(
    "stored",
    [
        *(sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, sparse.lil_array, wide_indices),
        lambda X: pd.DataFrame(X.toarray()).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_every_sparse_format_gives_the_dense_model(stored):
    X, y = words(12_000, 200)  # Some entries are given twice, and add up.
    expected, fitted = (LogisticRegression().fit(each, y) for each in (X.toarray(), stored(X)))
    table, reference = fitted.model_.coefficients(), expected.model_.coefficients()
    assert np.max(abs(table["estimate"] - reference["estimate"]) / table["std_error"]) < 1e-5
    np.testing.assert_allclose(table["std_error"], reference["std_error"], rtol=1e-4)
    np.testing.assert_allclose(
        fitted.predict_proba(stored(X)), expected.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("options", [{}, {"l1": 1e-3, "standardize": False}])
def test_a_timestamp_beside_sparse_columns_gives_the_model_of_its_seconds(options):
    X, y = words(12_000, 200)
    seconds = np.random.default_rng(1).integers(100, size=(len(y), 1)) + 20.0 * y[:, None]
    first, last = X.tocsr()[:, :50], X.tocsr()[:, 50:]
    near, far = (sparse.hstack([first, seconds + origin, last]) for origin in (-50, 1.7e9))
    expected, fitted = (LogisticRegression(**options).fit(each, y) for each in (near, far))
    np.testing.assert_allclose(fitted.coef_, expected.coef_, atol=1e-4)
    np.testing.assert_allclose(fitted.predict_proba(far), expected.predict_proba(near), atol=1e-5)


def test_a_close_linear_fit_of_sparse_columns_keeps_its_last_digits():
    X = sparse.vstack([(8 * words(6_000, 200)[0].tocsr()).ceil()] * 2)
    slopes = np.random.default_rng(0).integers(1000, 2000, 200)
    # Each row comes twice, with opposite errors, so these slopes are exactly the best.
    y = X @ slopes + np.repeat([2.0**-24, -(2.0**-24)], 6_000)
    table = oddsmith.LinearRegression().fit(X, y).model_.coefficients()
    assert np.max(abs(table["estimate"] - np.r_[0, slopes]) / table["std_error"]) < 1e-4


def test_codes_give_the_model_of_their_indicators(either_path):
    data, city = cities()
    coded = oddsmith.fit(data, "y").coefficients()
    indicators = np.column_stack([np.eye(150)[city, 1:], data.age])
    plain = LogisticRegression().fit(indicators, data.y).model_.coefficients()
    assert np.max(abs(coded["estimate"].to_numpy() - plain["estimate"]) / plain["std_error"]) < 1e-5
    np.testing.assert_allclose(coded["std_error"], plain["std_error"], rtol=1e-4)


def test_a_category_within_another_is_aliased_in_the_users_order(either_path):
    data, city = cities()
    data = data.assign(region=np.where(city < 40, "north", "south"), coast=1.0 * (city == 7))
    assert oddsmith.fit(data, "y").aliased == ["region[south]", "coast"]


@pytest.mark.parametrize("count", [150, 1100])
def test_a_level_with_no_events_gets_a_prior(count):
    data, city = cities(count=count)
    with pytest.warns(SeparationWarning, match="weak prior") as caught:
        model = oddsmith.fit(data.assign(y=data.y * (city != 9)), "y")
    assert (model.method, len(caught), model.separated_by) == ("shrunk", 1, ["city[c0009]"])


def test_too_many_levels_for_a_matrix_still_get_maximum_likelihood_and_errors():
    level = np.repeat(np.arange(5000), 6)
    y = np.arange(len(level)) % 6 <= level % 5
    model = oddsmith.fit(pd.DataFrame({"level": pd.Categorical(level), "y": y}), "y", l2=0)
    assert model.method == "ml"
    # A level's log odds have the variance 1 / events + 1 / others, and the first's is added.
    events = np.arange(1, 5000) % 5 + 1
    variances = 1 / events + 1 / (6 - events) + 1 / 1 + 1 / 5
    np.testing.assert_allclose(model.coefficients().std_error[1:], np.sqrt(variances), rtol=1e-6)
    risks = model.predict_proba({"level": np.arange(5000)})[True]
    np.testing.assert_allclose(risks, (np.arange(5000) % 5 + 1) / 6, atol=1e-6)


@pytest.mark.parametrize("options", [{"l2": 1e-4}, {"l1": 2e-5}])
def test_memory_follows_the_non_zeros(options):
    X, y = words(20_000, 200_000)
    X = X.tocsr()
    tracemalloc.start()
    fitted = LogisticRegression(**options).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6  # X would be 32 GB if it were dense.
    gradient = (fitted.predict_proba(X)[:, 1] - y) @ X / len(y)
    excess = np.abs(gradient + 2 * options.get("l2", 0) * fitted.coef_[0]) - options.get("l1", 0)
    assert fitted.coef_.any()
    assert excess.max() < 1e-8


def test_wide_sparse_classes_match_scikit_learn():
    X, y = words(3000, 6000)
    y = y + np.arange(3000) % 2
    theirs = linear_model.LogisticRegression(C=10, solver="newton-cg", tol=1e-12).fit(X, y)
    ours = LogisticRegression(l2=1 / (2 * 10 * 3000)).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


def test_a_fit_too_large_for_memory_is_refused_with_its_size(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    X = sparse.eye_array(1000, 100_000, format="csr")
    with pytest.raises(OddsmithError, match=r"needs about 2\d\.\d GB.*1\.0 GB is free.*fewer"):
        LogisticRegression(l2=1).fit(X, np.arange(1000) % 500)
