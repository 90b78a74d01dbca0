from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 300))
    columns = {"y": 1 * (a + b + 2 * noise < 0), "id": np.arange(300), "w": 2, "unwanted": noise}
    columns |= {"g": random.choice(list("uvw"), 300), "a": np.where(noise > 1, np.nan, a), "b": b}
    return pd.DataFrame(columns)


ROLES = {"weights": "w", "exclude": "unwanted"}


@pytest.mark.parametrize(
    ("option", "numbers"),
    [
        ("lower_bounds", [None, 0, None]),
        ("upper_bounds", [9, 9, -2]),
        ("penalty_weights", [0, 5, 1]),
    ],
)
def test_a_list_has_a_number_for_each_predictor(data, option, numbers):
    listed, named = (
        oddsmith.fit(data, "y", **ROLES, l2=0.01, **{option: given})
        for given in (numbers, dict(zip("gab", numbers, strict=True)))
    )
    np.testing.assert_array_equal(listed.estimates, named.estimates)
    assert result_of(listed).settings.recipe == result_of(named).settings.recipe


@pytest.mark.parametrize(
    ("given", "length"),
    [
        *(({"target": "y", **ROLES}, length) for length in (2, 4, 5, 7)),
        ({"formula": "y ~ b + a"}, 2),
        ({"formula": "y ~ a:b + g"}, 3),
        ({"formula": "y ~ b + I(b^2)"}, 1),
    ],
)
def test_any_other_list_is_refused(data, given, length):
    with pytest.raises(oddsmith.OddsmithError, match="dict by name"):
        oddsmith.fit(data, **given, lower_bounds=[0] * length)


def test_every_column_of_an_estimator_counts(data):
    X = data[["g", "a", "b"]].assign(a=np.nan)
    fitted = oddsmith.LogisticRegression(lower_bounds=[-9, 5, 0.25]).fit(X, data.y)
    assert fitted.coef_[:, 1:].tolist() == [[0, 0.25]]


def test_a_bound_on_a_column_leaves_its_indicator_free(data):
    model = oddsmith.fit(data, formula="y ~ exp(a)", missing="fill", lower_bounds={"a": 0}, l2=0.01)
    assert model.estimates[1] == 0 > model.estimates[2]


@pytest.mark.parametrize("saved", [[None, None, 0], [None] * 6 + [0]], ids=["slopes", "columns"])
def test_lists_saved_by_earlier_releases_replay(data, saved):
    model = oddsmith.fit(data, formula="y ~ g + b", lower_bounds={"b": 0})
    result = result_of(model)
    recipe = result.settings.recipe | {"lower_bounds": saved}
    earlier = oddsmith.Model(replace(result, settings=replace(result.settings, recipe=recipe)))
    assert earlier.validate(data, "cv", folds=3).auc == model.validate(data, "cv", folds=3).auc
