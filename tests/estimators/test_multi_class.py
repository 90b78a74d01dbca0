"""The models that scikit-learn 1.6 and 1.7 fit under `multi_class`, and with liblinear."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import make_classification

from oddsmith.sklearn import LogisticRegression, LogisticRegressionCV

pytestmark = [
    pytest.mark.skipif(
        "multi_class" not in LogisticRegression().get_params(), reason="It went in 1.8."
    ),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]
TIGHT = {"solver": "newton-cg", "tol": 1e-10, "max_iter": 10_000, "random_state": 0}
ELASTIC = {"penalty": "elasticnet", "solver": "saga"}
every_model = pytest.mark.parametrize(
    ("classes", "model"),
    [
        (2, {"multi_class": "multinomial"}),
        (2, {"multi_class": "ovr"}),
        (3, {"multi_class": "multinomial"}),
        (3, {"multi_class": "ovr"}),
        (3, {"multi_class": "auto", "solver": "liblinear"}),
        (3, {"solver": "liblinear", "penalty": "l1", "tol": 1e-8}),
    ],
)


def problem(classes):
    shape = {
        "n_informative": 4,
        "n_redundant": 0,
        "n_classes": classes,
        "weights": [0.2] * (classes - 1),
    }
    X, y = make_classification(150, 6, flip_y=0.2, random_state=0, **shape)
    return X + 0.5, np.array(["a", "b", "c"])[y], np.random.default_rng(0).uniform(0, 2, 150)


def assert_alike(ours, theirs, X, *names):
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for name in "coef_", "intercept_", *names:
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, atol=1e-5, err_msg=name)


@every_model
@pytest.mark.parametrize(
    "options",
    [
        {"intercept_scaling": 0.3},
        {"class_weight": "balanced"},
        {"class_weight": {"a": 3}, "fit_intercept": False},
    ],
)
def test_a_fit_is_scikit_learns(classes, model, options):
    X, y, weights = problem(classes)
    options = TIGHT | model | options | {"C": 0.2}
    theirs = linear_model.LogisticRegression(**options).fit(X, y, weights)
    ours = LogisticRegression(warm_start=True, **options)
    for storage in np.asarray, sparse.csc_array:
        assert_alike(ours.fit(storage(X), y, weights), theirs, X)


@every_model
@pytest.mark.parametrize(
    "options", [{"scoring": "neg_log_loss", "class_weight": "balanced"}, {"refit": False}]
)
def test_cross_validation_is_scikit_learns(classes, model, options):
    X, y, weights = problem(classes)
    options = TIGHT | model | options | {"Cs": [0.15, 0.4, 2], "cv": 3}
    theirs = linear_model.LogisticRegressionCV(**options).fit(X, y, weights)
    ours = LogisticRegressionCV(**options).fit(X, y, weights)
    assert_alike(ours, theirs, X, "C_", "scores_", "coefs_paths_")
    assert list(ours.l1_ratio_) == list(theirs.l1_ratio_)


@pytest.mark.parametrize(("classes", "scheme"), [(2, "multinomial"), (3, "ovr")])
def test_an_elastic_net_is_scikit_learns(classes, scheme):
    X, y, _ = problem(classes)
    options = TIGHT | ELASTIC | {"multi_class": scheme, "Cs": [0.15, 2], "l1_ratios": [0.2, 0.9]}
    theirs = linear_model.LogisticRegressionCV(cv=3, **options).fit(X, y)
    ours = LogisticRegressionCV(cv=3, **options).fit(X, y)
    assert_alike(ours, theirs, X, "C_", "l1_ratio_", "scores_", "coefs_paths_")
