import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.samples import (
    INTERCEPT,
    SLOPE,
    SLOPE_ERROR,
    frame_of,
    groups,
    risk_of_a_gap,
    simulate,
    three_sites,
    two_groups,
)


def test_no_hidden_penalty():
    model = oddsmith.fit(two_groups(), "y")
    table = model.coefficients()
    assert (model.method, model.event, model.rows) == ("ml", 1, 20)
    np.testing.assert_allclose(table["estimate"], [INTERCEPT, SLOPE], rtol=1e-12)
    np.testing.assert_allclose(table.loc["x", ["odds_ratio", "std_error"]], [6, SLOPE_ERROR])
    assert table.loc["x", "odds_ratio_upper"] == pytest.approx(6 * np.exp(1.959964 * SLOPE_ERROR))


@pytest.mark.parametrize(
    "labels", [(False, True), ("no", "yes"), (1, 2), ("NO", "Yes"), ("well", "ill"), (-1, 1)]
)
def test_the_event(labels):
    model = oddsmith.fit(two_groups().assign(y=lambda data: np.take(labels, data.y)), "y")
    assert model.event == labels[1]
    assert model.estimates[1] == pytest.approx(SLOPE)
    assert f"the event is {labels[1]}" in str(model).splitlines()[0]


def test_yes_is_the_event_even_when_common_unless_another_is_chosen():
    data = two_groups().assign(y=lambda data: np.where(data.y, "no", "yes"))
    assert oddsmith.fit(data, "y").estimates[1] == pytest.approx(-SLOPE)
    assert oddsmith.fit(data, "y", event="no").estimates[1] == pytest.approx(SLOPE)


def test_a_few_whole_numbers_are_ambiguous():
    data = two_groups().assign(y=np.arange(20) % 5)
    with pytest.raises(OddsmithError, match="measurement or classes"):
        oddsmith.fit(data, "y")
    assert oddsmith.fit(data, "y", family="linear").estimates[0] == pytest.approx(2)


@pytest.mark.parametrize("options", [{}, {"l2": 0.05}, {"firth": True}, {"family": "linear"}])
def test_weights_equal_repeated_rows(options):
    data = frame_of(*simulate(60, 3)).assign(site=list("abc") * 20)
    data.loc[::7, "x0"] = np.nan
    counts = np.random.default_rng(0).integers(0, 4, 60)
    weighted = oddsmith.fit(data.assign(n=counts), "y", weights="n", **options)
    repeated = oddsmith.fit(data.loc[data.index.repeat(counts)], "y", **options)
    pd.testing.assert_frame_equal(weighted.coefficients(), repeated.coefficients(), rtol=1e-6)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)


def test_counts_as_weights():
    data = {"x": [0, 0, 1, 1], "y": [1, 0, 1, 0], "n": [2, 8, 6, 4]}
    table = oddsmith.fit(data, "y", weights="n").coefficients()
    np.testing.assert_allclose(table.loc["x"].iloc[:2], [SLOPE, SLOPE_ERROR])


def test_the_intercept_is_not_penalised():
    data = groups("x", {0: (1, 10), 1: (1, 10)})
    np.testing.assert_allclose(oddsmith.fit(data, "y", l2=100).predict_proba(data)[1], 0.1)


@pytest.mark.parametrize("standardize", [False, True])
def test_the_ridge_is_the_stated_objective(standardize):
    X, y = simulate(200, 4)
    model = oddsmith.fit(frame_of(X, y), "y", l2=0.03, standardize=standardize)
    b, *w = model.estimates
    residual = expit(X @ w + b) - y
    penalty = 2 * 0.03 * np.array(w) * (X.var(axis=0) if standardize else 1)
    np.testing.assert_allclose([residual.mean(), *(X.T @ residual / 200 + penalty)], 0, atol=1e-10)
    assert model.method == "penalized"
    assert model.coefficients()["p_value"].isna().all()


def test_rare_events_keep_their_risks_and_move_only_the_threshold():
    model = oddsmith.fit(groups("x", {0: (2, 100), 1: (8, 100)}), "y", threshold=0.05)
    new = {"x": [0, 1]}
    np.testing.assert_allclose(model.predict_proba(new)[1], [0.02, 0.08])
    assert model.predict(new).tolist() == [0, 1]
    assert model.predict(new, threshold=0.5).tolist() == [0, 0]


def test_the_first_level_is_the_reference_unless_there_is_a_penalty():
    data = three_sites()
    model = oddsmith.fit(data[::-1], "y")
    assert model.names == ["Intercept", "site[b]", "site[c]"]
    np.testing.assert_allclose(model.estimates, np.log([1 / 3, 3, 9]))
    assert oddsmith.fit(data, "y", l2=0.1).names[1:] == ["site[a]", "site[b]", "site[c]"]
    declared = data.assign(site=pd.Categorical(data.site, list("czab")))
    assert oddsmith.fit(declared, "y").names[1:] == ["site[a]", "site[b]"]


def test_missing_values_keep_their_rows():
    data = groups("x", {0: (2, 10), 1: (6, 10), np.nan: (3, 12)})
    model = oddsmith.fit(data, "y")
    assert (model.rows, model.names) == (32, ["Intercept", "x", "x[missing]"])
    np.testing.assert_allclose(
        model.predict_proba({"x": [0, 1, None]})[1],
        [0.2, 0.6, risk_of_a_gap(np.log(0.25 * 1.5) / 2, 3, 12)],
    )
    assert "missing in 12 rows" in str(model)

    dropped = oddsmith.fit(data, "y", missing="drop")
    assert (dropped.rows, dropped.estimates[1]) == (20, pytest.approx(SLOPE))
    assert "Left out 12 rows" in str(dropped)
    with pytest.raises(OddsmithError, match="'x' has a missing value in row 21"):
        oddsmith.fit(data, "y", missing="error")


def test_a_missing_category_counts_from_its_average_level():
    model = oddsmith.fit(groups("site", {"a": (2, 10), "b": (6, 10), None: (9, 12)}), "y")
    risk = model.predict_proba({"site": None}).iloc[0, 1]
    assert risk == pytest.approx(risk_of_a_gap(np.log(0.25 * 1.5) / 2, 9, 12))
    assert model.coefficients().loc["site[missing]"].drop("estimate").isna().all()


def test_rows_without_a_target_are_counted():
    model = oddsmith.fit(pd.concat([two_groups(), pd.DataFrame({"x": [5]})]), "y")
    assert (model.rows, model.event, model.estimates[1]) == (20, 1, pytest.approx(SLOPE))
    assert "Left out 1 row with no 'y'" in str(model)


@pytest.mark.parametrize(
    "column", [{"patient_id": range(20)}, {"ref": [f"A-{row}" for row in range(20)]}]
)
def test_identifiers_are_left_out(column):
    model = oddsmith.fit(two_groups().assign(**column), "y")
    assert model.names == ["Intercept", "x"]
    assert "record identifier" in str(model)


def test_a_measurement_that_never_repeats_is_kept():
    data = two_groups().assign(dose=np.random.default_rng(0).permutation(20))
    assert "dose" in oddsmith.fit(data, "y").names


def test_any_column_name_works():
    names = ["heavy smoker", "30d_late", "größe"]
    X, y = simulate(100, 3)
    assert oddsmith.fit(pd.DataFrame(X, columns=names).assign(y=y), "y").names[1:] == names


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data[:0], {}, "no rows"),
        (lambda data: data.assign(y=1), {}, "only one class"),
        (lambda data: data.replace({"x": {1: np.inf}}), {}, "'x' has an infinite value in row 11"),
        (lambda data: data.assign(x=data.x * 1e200), {}, "too large"),
        (lambda data: data.assign(n=-1), {"weights": "n"}, "negative weight in row 1"),
        (lambda data: data.assign(n=0), {"weights": "n"}, "No rows are left"),
        (lambda data: data.assign(z=np.nan), {"offset": "z"}, "needs an offset"),
        (lambda data: data.assign(income=1), {"exclude": "incom"}, "Did you mean 'income'"),
        (lambda data: {"x": [1, 2], "y": [1]}, {}, "same length"),
        (lambda data: data[["x", "x", "y"]], {}, "2 columns named 'x'"),
        (lambda data: [1, 2], {}, "not a table"),
        (lambda data: data, {"event": "maybe"}, "no class 'maybe'"),
        (lambda data: data, {"l2": -1}, "l2 cannot be -1"),
        (lambda data: data, {"threshold": 2}, "threshold cannot be 2"),
        (lambda data: data, {"family": "gamma"}, "family cannot be"),
        (lambda data: data, {"firth": True, "l2": 1}, "does not combine"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(change(two_groups()), "y", **options)
