import numpy as np
import pytest

from oddsmith import OddsmithError, regularization_path
from tests.samples import credit, groups, reference, simulate

GLMNET = reference("glmnet")
STRENGTHS = np.array(GLMNET["lambda"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lasso", {}),
        ("net", {"l1": 0.4 * STRENGTHS, "l2": 0.6 * STRENGTHS / 2}),
        ("limited", {"penalty_weights": [0, 2, 1, 1, 1], "lower_bounds": -0.01}),
        ("linear", {"family": "linear"}),
        ("multinomial", {}),
    ],
)
def test_paths_match_glmnet(name, options):
    data = credit()
    targets = {
        "linear": data.installment_rate_in_percentage_of_disposable_income,
        "multinomial": data.housing,
    }
    path = regularization_path(
        data[GLMNET["columns"]],
        targets.get(name, data.creditability == "bad"),
        **{"l1": STRENGTHS} | options,
        sample_weight=np.arange(1, 1001) % 3 + 1,
        standardize=True,
    )
    expected = np.array(GLMNET[name])
    expected = expected.swapaxes(0, 1) if name == "multinomial" else expected
    np.testing.assert_allclose(path.coefs, expected[..., 1:], rtol=1e-6)
    intercepts = path.intercepts
    if name == "multinomial":
        intercepts = intercepts - intercepts.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(intercepts, expected[..., 0], rtol=1e-6)


def test_the_automatic_grid_starts_where_the_first_coefficient_is_about_to_enter():
    X, y = simulate(200, 5)
    path = regularization_path(X, y)
    assert path.coefs.shape == (100, 5)
    assert path.l1[0] == pytest.approx(np.abs((y - y.mean()) @ X).max() / 200)
    assert np.all(np.diff(path.losses) < 0)


def test_l1_leaves_the_intercept_alone():
    data = groups("x", {0: (1, 10), 1: (1, 10)})
    path = regularization_path(data[["x"]], data.y, l1=[1, 0.001])
    np.testing.assert_allclose(path.intercepts, np.log(1 / 9))


@pytest.mark.parametrize("l1", [[], [-1], [np.nan], "cv", [[1]]])
def test_bad_strengths(l1):
    with pytest.raises(OddsmithError, match="l1 cannot be"):
        regularization_path(*simulate(30, 2), l1=l1)


@pytest.mark.usefixtures("compiled")
def test_either_memory_order_gives_the_same_wide_path():
    X, y = simulate(300, 400)
    by_row, by_column = (
        regularization_path(np.asarray(X, order=order), y, count=6, standardize=True)
        for order in "CF"
    )
    assert 0 < np.count_nonzero(by_row.coefs[1]) < 100
    np.testing.assert_allclose(by_row.losses, by_column.losses, rtol=1e-6)
