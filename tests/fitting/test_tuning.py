import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import oddsmith
from oddsmith import LinearRegression, LogisticRegression, OddsmithError, OddsmithWarning
from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import LOGISTIC
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.solve.tuning.folds import make_folds
from tests.samples import credit, frame_of, groups, simulate


def noise(rows=120, columns=40):
    random = np.random.default_rng(0)
    return random.standard_normal((rows, columns)), random.integers(2, size=rows)


def test_the_curve_is_held_out_loss_and_the_choice_is_its_bottom():
    X, y = simulate(150, 12)
    splitter = KFold(3)

    def held_out_loss(l2):
        def of(train, test):
            peer = linear_model.LogisticRegression(C=1 / (200 * l2), solver="newton-cholesky")
            fitted = peer.set_params(tol=1e-10).fit(X[train], y[train])
            return log_loss(y[test], fitted.predict_proba(X[test]))

        return np.mean([of(*split) for split in splitter.split(X)])

    fitted = LogisticRegression(l2="cv", cv=splitter).fit(X, y)
    curve = fitted.model_.cross_validation()
    np.testing.assert_allclose(curve["loss"], curve["l2"].map(held_out_loss), rtol=1e-7)
    assert held_out_loss(fitted.l2_) < curve["loss"].min() + 1e-4
    np.testing.assert_array_equal(fitted.coef_, LogisticRegression(l2=fitted.l2_).fit(X, y).coef_)


@pytest.mark.parametrize("option", ["l2", "l1"])
def test_the_grid_reaches_as_far_as_the_data_need(option):
    X, y = noise()
    exact = X[:, :5] @ [1e3, 1, 1, 1, 1e-1]
    fitted = LinearRegression(**{option: "cv"}).fit(X[:, :5] * [1e3, 1, 1, 1, 1], exact)
    assert fitted.score(X[:, :5] * [1e3, 1, 1, 1, 1], exact) > 0.9999
    assert np.ptp(LogisticRegression(**{option: "cv"}).fit(X, y).predict_proba(X)[:, 1]) < 0.4


def test_the_lasso_finds_the_columns_that_matter():
    X, _ = noise(400, 150)
    y = X[:, 0] - X[:, 1] + np.random.default_rng(1).logistic(size=400) / 2 > 0
    for fitted in (
        LogisticRegression(l1="cv").fit(X, y),
        LogisticRegression("cv", l1="cv").fit(X, y),
    ):
        assert set(np.argsort(-abs(fitted.coef_[0]))[:2]) == {0, 1}
        assert np.mean(fitted.coef_ == 0) > 0.7


def test_copies_of_rows_do_not_leak_and_equal_weights():
    X, y = noise()
    counts = np.random.default_rng(1).integers(3, 7, len(y))
    copied = LogisticRegression(l2="cv").fit(X.repeat(counts, axis=0), y.repeat(counts))
    weighted = LogisticRegression(l2="cv").fit(sparse.csr_array(X[::-1]), y[::-1], counts[::-1])
    assert copied.l2_ == pytest.approx(weighted.l2_, rel=1e-6)
    assert np.ptp(copied.predict_proba(X)[:, 1]) < 0.4


def test_rows_that_repeat_by_nature_are_not_taken_for_copies():
    data = groups("site", {"a": (50, 500), "b": (250, 500), "c": (450, 500)})
    model = oddsmith.fit(data, "y", l2="cv")
    np.testing.assert_allclose(
        model.predict_proba({"site": list("abc")})[1], [0.1, 0.5, 0.9], atol=0.01
    )
    counted = data.value_counts().reset_index()
    assert oddsmith.fit(counted, "y", l2="cv", weights="count").l2 == pytest.approx(model.l2)


def test_groups_stay_together():
    X, y = noise()
    patient = np.arange(len(y)).repeat(5)
    visits = X[patient] + np.random.default_rng(1).normal(0, 0.01, (len(patient), 40))
    data = frame_of(visits, y[patient])
    grouped = oddsmith.fit(data.assign(who=patient), "y", l2="cv", groups="who")
    assert "who" not in grouped.names
    assert grouped.l2 > 20 * oddsmith.fit(data, "y", l2="cv").l2


def test_folds_are_stratified_and_seeded():
    X, _ = noise(100)
    data = Dataset(Design.of(Dense(X, True)), 1.0 * (np.arange(100) < 10))
    first, again, other = (make_folds(data, LOGISTIC, 5, seed) for seed in (0, 0, 1))
    assert [(fold.held_out(data).sum(), fold.held_out(data)[:10].sum()) for fold in first] == [
        (20, 2)
    ] * 5
    assert np.array_equal(first[0].held_out(data), again[0].held_out(data))
    assert not np.array_equal(first[0].held_out(data), other[0].held_out(data))


def test_a_class_with_one_row_can_still_be_tuned():
    X, _ = noise(30, 3)
    assert LogisticRegression(l2="cv").fit(X, np.arange(30) == 0).l2_ > 0


@pytest.mark.parametrize("estimator", [LogisticRegression, LinearRegression])
def test_more_coefficients_than_rows_get_a_ridge_unless_l2_is_zero(estimator):
    X, y = noise(20, 30)
    with pytest.warns(
        OddsmithWarning, match=r"more coefficients \(31\) than rows \(20\)"
    ) as caught:
        model = estimator().fit(X, y).model_
    assert (model.method, len(caught), caught[0].filename) == ("penalized", 1, __file__)
    assert "cross-validated" in str(model)
    assert len(LinearRegression(l2=0).fit(X, y).model_.aliased) == 11


def test_penalty_weights_and_bounds_by_name(command):
    data = credit()
    free = {"duration_in_month": 0, "housing": 0}
    model = oddsmith.fit(data, "creditability", l1=10, penalty_weights=free)
    kept = model.coefficients().query("estimate != 0")["estimate"]
    plain = oddsmith.fit(data[[*free, "creditability"]], "creditability").coefficients()
    pd.testing.assert_series_equal(kept, plain["estimate"])

    data.to_csv("data.csv", index=False)
    bounds = ["--lower-bounds", "age_in_years=0,housing[own]=0.5", "--out", "model.json"]
    command("fit", "data.csv", "--target", "creditability", *bounds)
    bounded = oddsmith.load("model.json").coefficients()
    assert bounded["estimate"][["age_in_years", "housing[own]"]].tolist() == [0, 0.5]
    assert bounded["std_error"].isna().all()


def test_bounds_that_do_not_bind_keep_the_standard_errors():
    data = frame_of(*simulate(200, 3))
    bounded = oddsmith.fit(data, "y", lower_bounds=-100)
    assert bounded.coefficients().equals(oddsmith.fit(data, "y").coefficients())


def test_a_bound_can_stop_separation():
    data = groups("x", {0: (4, 10), 1: (5, 5)})
    model = oddsmith.fit(data, "y", upper_bounds=2)
    assert (model.method, model.estimates[1]) == ("ml", 2)
    with pytest.raises(oddsmith.SeparationError):
        oddsmith.fit(data, "y", lower_bounds=0, firth=False)
    with pytest.warns(oddsmith.SeparationWarning):
        bounded, free = (oddsmith.fit(data, "y", **each) for each in ({"lower_bounds": 0}, {}))
    assert bounded.estimates == pytest.approx(free.estimates)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": -1}, "l1 cannot be"),
        ({"l2": "cv", "cv": 1}, "cv cannot be 1"),
        ({"l2": "cv", "cv": [([0], [999])]}, "no splits"),
        ({"l1": 1, "penalty_weights": {"x9": 0}}, "'x9', which is not in the model"),
        ({"l1": 1, "penalty_weights": [1, 2, 3]}, "for 2 columns"),
        ({"l1": 1, "penalty_weights": [1, -1]}, "'x1' has a penalty weight"),
        ({"lower_bounds": 1, "upper_bounds": [2, 0]}, "'x1' has no value within"),
        ({"l1": 1, "solver": "gd"}, "fixed l2 only"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OddsmithError, match=message):
        LogisticRegression(**options).fit(*simulate(50, 2))
