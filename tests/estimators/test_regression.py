import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from oddsmith import LinearRegression, LogisticRegression, OddsmithError, PoissonRegression
from tests.samples import credit, simulate


def test_the_ridge_translates_to_scikit_learns():
    X, y = simulate(300, 5)
    weights = np.random.default_rng(0).random(300)
    theirs = linear_model.LogisticRegression(
        C=1 / (2 * 0.01 * weights.sum()), solver="newton-cholesky", tol=1e-12
    ).fit(X, y, weights)
    ours = LogisticRegression(l2=0.01).fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
    for method in "predict", "predict_proba", "predict_log_proba", "decision_function":
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), rtol=1e-7)
    ridge = linear_model.Ridge(alpha=2 * 0.01 * 300).fit(X, y)
    np.testing.assert_allclose(LinearRegression(l2=0.01).fit(X, y).coef_, ridge.coef_)


def test_a_grid_search_over_a_pipeline():
    X, y = simulate(300, 5)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    grid = {"logisticregression__l2": [1e-3, 1e3]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X, y)
    assert search.best_params_ == {"logisticregression__l2": 1e-3}
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()


def test_a_frame_with_categories_and_labels():
    X = credit()
    y = X.pop("creditability")
    fitted = LogisticRegression().fit(X, y)
    assert fitted.classes_.tolist() == ["bad", "good"]
    assert fitted.model_.event == "good"
    assert fitted.feature_names_in_.tolist() == list(X)
    np.testing.assert_array_equal(fitted.predict_proba(X.iloc[:, ::-1]), fitted.predict_proba(X))


def test_gaps_in_an_array_are_filled_as_in_a_table(either_path):
    X, y = simulate(200, 2)
    X[::10, 1] = np.nan
    filled = np.column_stack([np.nan_to_num(X, nan=np.nanmedian(X[:, 1])), np.isnan(X[:, 1])])
    expected = linear_model.Ridge(alpha=2 * 0.01 * 200).fit(filled, y).predict(filled)
    np.testing.assert_allclose(LinearRegression(l2=0.01).fit(X, y).predict(X), expected)
    with pytest.raises(OddsmithError, match="missing value in row 1"):
        LogisticRegression(missing="error").fit(X, y)
    assert LogisticRegression(missing="drop").fit(pd.DataFrame(X), y).model_.rows == 180


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[:-1]), "X has 30 rows, but y"),
        (lambda X, y: (X, y, y[:5]), "sample_weight has shape"),
        (lambda X, y: (X, y, -y), "negative weight"),
        (lambda X, y: (X, 0 * y), "only one class"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
        (lambda X, y: (np.where(X > 0, np.inf, X), y), "infinite value"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(OddsmithError, match=message):
        LogisticRegression().fit(*change(*simulate(30, 2)))


@pytest.mark.filterwarnings(
    "ignore::oddsmith.OddsmithWarning", "ignore::scipy.sparse.SparseWarning"
)
@parametrize_with_checks([LogisticRegression(), LinearRegression(), PoissonRegression()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
