"""`oddsmith.sklearn` against scikit-learn: its results, its checks and its own tests."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    load_wine,
    make_classification,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

import oddsmith
from oddsmith.sklearn import LogisticRegression, LogisticRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

DO_NOT_APPLY = {
    "every solver's name is accepted with every penalty and any data": [
        "test_check_solver_option",
        "test_large_sparse_matrix",
        "test_liblinear_multiclass_raises",
        "test_liblinear_with_large_values",
        "test_tags",
    ],
    "they need a fit that stops short of the optimum": [
        "test_liblinear_dual_random_state",
        "test_max_iter",
        "test_zero_max_iter",
        "test_warm_start[",
        "test_logistic_cv_multinomial_score[neg_log_loss",
    ],
    "they are about one solver's own ways": [
        "test_dtype_match and liblinear",
        "test_newton_cholesky_fallback_to_lbfgs",
    ],
    "they expect a warning about a deprecated parameter": [
        "test_l1_ratio_non_elasticnet",
        "_deprecated",
        "test_logisticregression_warns_with_n_jobs",
        "test_logisticregressioncv_warns_with_use_legacy_attributes",
        "test_lr_penalty_l1ratio_incompatible",
        "test_lr_scoring_warns",
        "test_penalty_none",
    ],
    "callbacks and the array API are not supported": [
        "callback",
        "array_api",
        "test_logistic_regression_passing_params_without",
    ],
}


def problem(classes=2, rows=150, columns=6):
    X, y = make_classification(
        rows, columns, n_informative=4, n_redundant=0, n_classes=classes, flip_y=0.2, random_state=0
    )
    return X, np.array(["a", "b", "c"])[y], np.random.default_rng(0).uniform(0, 2, rows)


def test_scikit_learns_own_tests_pass(tmp_path):
    wanted = " and ".join(f"not ({name})" for names in DO_NOT_APPLY.values() for name in names)
    command = [sys.executable, "-m", "pytest", "-q", "-k", wanted]
    command += ["-p", "in_place_of_sklearn"]
    command += ["--pyargs", "sklearn.linear_model.tests.test_logistic"]
    paths = os.pathsep.join(map(str, [Path(__file__).parent, Path(oddsmith.__file__).parents[1]]))
    done = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr


@pytest.mark.parametrize("estimator", [LogisticRegression(), LogisticRegressionCV(Cs=2, cv=3)])
@pytest.mark.filterwarnings("ignore")
def test_the_estimator_checks_pass(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": np.inf},
        {"C": 0.05, "class_weight": "balanced", "fit_intercept": False},
        {"C": 0.1, "l1_ratio": 1, "solver": "saga", "class_weight": {"a": 3}},
        {"C": 0.1, "l1_ratio": 0.4, "solver": "saga", "fit_intercept": False},
    ],
)
def test_a_fit_is_scikit_learns_optimum(classes, storage, options):
    X, y, weights = problem(classes)
    tight = {"solver": "newton-cg", "tol": 1e-10, "max_iter": 10_000} | options
    theirs = linear_model.LogisticRegression(**tight).fit(X, y, weights)
    ours = LogisticRegression(**options).fit(storage(X), y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
def test_wide_sparse_rows_give_its_optimum(intercept):
    X = sparse.random_array((600, 5000), density=0.004, rng=0, format="csr")
    y = np.arange(600) % 3 == 0
    theirs = linear_model.LogisticRegression(fit_intercept=intercept, solver="newton-cg", tol=1e-10)
    ours = LogisticRegression(fit_intercept=intercept).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.fit(X, y).predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"use_legacy_attributes": True},
        {"use_legacy_attributes": True, "l1_ratios": [0], "refit": False, "scoring": "roc_auc_ovr"},
        {"use_legacy_attributes": False, "scoring": "neg_log_loss", "class_weight": "balanced"},
        {"use_legacy_attributes": False, "l1_ratios": [0.2, 0.9], "solver": "saga"},
    ],
)
def test_cross_validation_has_its_attributes(classes, options):
    X, y, weights = problem(classes)
    options = {"Cs": [1, 0.15, 0.3], "cv": 3, "solver": "newton-cg", "tol": 1e-10} | options
    theirs = linear_model.LogisticRegressionCV(max_iter=10_000, **options).fit(X, y, weights)
    ours = LogisticRegressionCV(**options).fit(X, y, weights)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    np.testing.assert_equal(
        (ours.l1_ratio_, ours.l1_ratios_), (theirs.l1_ratio_, theirs.l1_ratios_)
    )
    for name in "C_", "Cs_", "coef_", "intercept_", "scores_", "coefs_paths_":
        found, expected = getattr(ours, name), getattr(theirs, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, atol=1e-5, strict=True, err_msg=name)


@pytest.mark.skipif("alpha" not in LogisticRegression().get_params(), reason="It is new in 1.10.")
def test_alpha_is_the_inverse_of_C():
    X, y, _ = problem()
    tight = {"solver": "newton-cg", "tol": 1e-10}
    for alpha in 0, 30:
        theirs = linear_model.LogisticRegression(alpha=alpha, **tight).fit(X, y)
        assert_allclose(LogisticRegression(alpha=alpha).fit(X, y).coef_, theirs.coef_, atol=1e-6)
    options = {"alphas": [9, 3, 1], "refit": False, "scoring": "neg_log_loss"} | tight
    theirs = linear_model.LogisticRegressionCV(**options).fit(X, y)
    ours = LogisticRegressionCV(**options).fit(X, y)
    for name in "alpha_", "alphas_", "C_", "Cs_", "coef_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, err_msg=name)
    with pytest.raises(ValueError, match="not both"):
        LogisticRegression(alpha=2, C=2).fit(X, y)


def test_a_warm_start_saves_steps_and_changes_nothing():
    X, y, _ = problem(3)
    cold = LogisticRegression(C=1.1).fit(X, y)
    warm = LogisticRegression(warm_start=True).fit(X, y).set_params(C=1.1).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.coef_, cold.coef_, atol=1e-8)


def test_separated_classes_with_no_penalty_are_fitted_with_a_warning():
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="separated"):
        assert LogisticRegression(C=np.inf).fit(X, y).score(X, y) == 1


HUGE = [1e15, 1e42, 1e300]


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_a_huge_C_fits_separated_classes_perfectly(load, ratio):
    X, y = load(return_X_y=True)
    for C, storage in (1e12, np.asarray), (1e300, sparse.csr_array):
        fitted = LogisticRegression(C=C, l1_ratio=ratio).fit(storage(X), y)
        assert log_loss(y, fitted.predict_proba(X)) < 1e-4


def test_a_huge_C_fits_many_classes_under_l1():
    X, y = (each[:300] for each in load_digits(return_X_y=True))
    assert log_loss(y, LogisticRegression(C=1e42, l1_ratio=1).fit(X, y).predict_proba(X)) < 1e-6


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_huge_C_is_no_penalty_even_on_collinear_columns(classes, ratio):
    X, y, weights = problem(classes)
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10)
    expected = theirs.fit(X, y, weights).predict_proba(X)
    X = np.column_stack([X, X[:, 0] / 3 + X[:, 1], np.ones(len(y))])
    for C in HUGE:
        fitted = LogisticRegression(C=C, l1_ratio=ratio).fit(X, y, weights)
        assert_allclose(fitted.predict_proba(X), expected, atol=1e-7)


def test_a_huge_C_does_not_shrink_columns_that_are_nearly_collinear():
    random = np.random.default_rng(0)
    x, small = random.normal(size=(2, 500))
    y = random.random(500) < expit(x + small)
    plain, hard = np.column_stack([x, small]), np.column_stack([x, x + 1e-7 * small])
    theirs = linear_model.LogisticRegression(C=np.inf, solver="newton-cg", tol=1e-10).fit(plain, y)
    found = LogisticRegression(C=1e42).fit(hard, y).predict_proba(hard)
    assert_allclose(found, theirs.predict_proba(plain), atol=1e-6)


@pytest.mark.filterwarnings("ignore:The classes are separated")
def test_cross_validation_takes_huge_Cs():
    X, y = load_iris(return_X_y=True)
    options = {"l1_ratios": [0, 1], "cv": 3, "use_legacy_attributes": False}
    fitted = LogisticRegressionCV(Cs=[*HUGE, np.inf], **options).fit(X, y)
    assert fitted.scores_.min() > 0.9
    assert fitted.score(X, y) > 0.98


def test_a_scorer_sees_the_C_and_the_ratio_of_the_fit_that_it_scores():
    X, y, _ = problem()
    seen, every = [], np.arange(len(y))
    options = {"Cs": [0.3, 0.05], "l1_ratios": [0, 0.7], "cv": [(every, every)]}
    LogisticRegressionCV(scoring=lambda fit, *_: seen.append(fit) or 0, **options).fit(X, y)
    assert [(fit.C, fit.l1_ratio) for fit in seen] == [(0.3, 0), (0.05, 0), (0.3, 0.7), (0.05, 0.7)]
    for fit in seen:
        theirs = linear_model.LogisticRegression(
            C=fit.C, l1_ratio=fit.l1_ratio, solver="saga", tol=1e-10, max_iter=10_000
        )
        assert_allclose(fit.coef_, theirs.fit(X, y).coef_, atol=1e-6)
