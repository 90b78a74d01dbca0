import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import cross_val_score

from oddsmith import LinearRegression, LogisticRegression, OddsmithError, regularization_path
from tests.samples import simulate

both = pytest.mark.parametrize("estimator", [LogisticRegression, LinearRegression])


def test_there_is_a_slope_for_each_feature():
    X, y = simulate(300, 2)
    gappy = np.where(np.arange(300) % 5, X[:, 0], np.nan)
    frame = pd.DataFrame({"g": list("abc") * 100, "a": gappy, "empty": np.nan, "b": X[:, 1]})
    fitted = LogisticRegression(l2=0.01).fit(frame, y)
    by_name = fitted.model_.coefficients().estimate
    largest = by_name.filter(like="g[").abs().idxmax()
    assert fitted.coef_.tolist() == [[by_name[largest], by_name["a"], 0, by_name["b"]]]
    path = regularization_path(frame, y, l2=[0.01])
    assert path.names == fitted.coef_names_ == [largest, "a", "empty", "b"]
    np.testing.assert_allclose(path.coefs, fitted.coef_, atol=1e-5)
    np.testing.assert_allclose(path.every_coef[0], by_name[path.every_name], atol=1e-5)
    assert LogisticRegression().fit(frame, np.arange(300) // 7 % 3).coef_.shape == (3, 4)


@both
def test_the_fit_cannot_be_edited(estimator):
    fitted = estimator().fit(*simulate(100, 2))
    for each in fitted, copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted)):
        for name in "coef_", "intercept_", "l2_", "model_":
            with pytest.raises(AttributeError, match="cannot be set"):
                setattr(each, name, getattr(each, name))
        with pytest.raises(ValueError, match="read-only"):
            each.coef_[0] = 0


@both
def test_an_offset_is_routed_to_score(estimator):
    X, y = simulate(200, 2)
    offset = 1.0 * y if estimator is LinearRegression else 2.0 * y - 1
    folds, given = [(np.arange(100), np.arange(100, 200))], {"offset": offset}
    with sklearn.config_context(enable_metadata_routing=True):
        routed = estimator(l2=0.1).set_fit_request(offset=True).set_score_request(offset=True)
        (score,) = cross_val_score(routed, X, y, cv=folds, params=given)
    fitted = estimator(l2=0.1).fit(X[:100], y[:100], offset=offset[:100])
    errors = fitted.predict(X[100:], offset[100:]) - y[100:]
    assert score == pytest.approx(1 - np.mean(errors**2))
    with pytest.raises(OddsmithError, match="Give offset="):
        fitted.score(X, y)


@both
@pytest.mark.parametrize("dtype", [float, int])
def test_masked_features_are_missing(estimator, dtype):
    X, y = simulate(300, 2)
    X, mask = np.rint(10 * X), np.arange(600).reshape(300, 2) % 14 == 0
    masked, gappy = np.ma.array(np.where(mask, -77, X), dtype, mask=mask), np.where(mask, np.nan, X)
    fitted, expected = (estimator().fit(each, y) for each in (masked, gappy))
    np.testing.assert_allclose(fitted.coef_, expected.coef_)
    np.testing.assert_allclose(fitted.predict(masked), expected.predict(gappy))
    np.testing.assert_allclose(fitted.model_.predict(masked), expected.predict(gappy))


@both
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset", "cluster"])
def test_a_masked_value_beside_the_features_is_refused_as_a_missing_one_is(estimator, name):
    X, y = simulate(50, 2)
    given = {"y": y, name: np.ma.array(y, mask=np.arange(50) == 6)}
    with pytest.raises(OddsmithError, match="row 7"):
        estimator().fit(X, **given)


def test_masked_labels_are_refused():
    y = np.ma.array(["a", "b"] * 25, mask=np.arange(50) == 6)
    with pytest.raises(OddsmithError, match="missing values"):
        LogisticRegression().fit(simulate(50, 2)[0], y)
