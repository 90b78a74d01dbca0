"""A category of many levels from the fit to the file, against statsmodels on dummy columns."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith.covariance.forms import LowRank
from oddsmith.result.result import result_of

LEVELS, EACH = 210, 50  # With fewer rows the design is simply dense.


def shops(levels=LEVELS, each=EACH):
    random = np.random.default_rng(4)
    rows = levels * each
    shop, x = np.arange(rows) % levels, random.normal(size=rows)
    predictor = x / 2 + random.normal(size=levels)[shop] / 4
    sold = random.random(rows) < expit(predictor)
    sold[:levels], sold[levels : 2 * levels] = True, False  # So that no shop separates.
    columns = {
        "x": x + 50,
        "shop": [f"s{each:05}" for each in shop],
        "brand": [f"b{each:02}" for each in random.integers(30, size=rows)],
        "year": random.integers(9, size=rows),
        "times": random.integers(1, 4, size=rows),
        "spent": predictor + random.normal(size=rows),
        "sold": 1 * sold,
    }
    return pd.DataFrame(columns)


DATA = shops()
BY_YEAR = {"cov_type": "cluster", "cov_kwds": {"groups": DATA["year"]}}


def dummies(model, rows):
    columns = pd.get_dummies(rows[["shop", "brand"]], prefix_sep="[").add_suffix("]")
    columns[["x", model.names[0]] if result_of(model).schema.intercept else ["x"]] = 1.0
    return columns.assign(x=rows["x"])[model.names].to_numpy(float)


def reference(model, rows, **options):
    values, response = dummies(model, rows), rows[result_of(model).target].to_numpy()
    if model.family == "linear":
        return sm.OLS(response, values).fit(**options)
    return sm.Logit(response, values).fit(disp=False, tol=1e-10, **options)


@pytest.mark.parametrize(
    ("formula", "ours", "theirs"),
    [
        ("sold ~ x + shop", {}, {}),
        ("spent ~ shop + x + brand", {}, {}),
        ("spent ~ 0 + shop", {}, {}),
        ("spent ~ 0 + shop", {"covariance": "HC2"}, {"cov_type": "HC2"}),
        ("sold ~ x + shop", {"covariance": "HC0"}, {"cov_type": "HC0"}),
        ("spent ~ x + brand + shop", {"covariance": "HC3"}, {"cov_type": "HC3"}),
        ("spent ~ x + shop", {"cluster": "year", "covariance": "HC1"}, BY_YEAR),
        ("spent ~ 0 + shop", {"cluster": "year", "covariance": "HC1"}, BY_YEAR),
    ],
)
def test_errors_and_intervals_survive_the_file(tmp_path, formula, ours, theirs):
    fitted = oddsmith.fit(DATA, formula=formula, **ours)
    fitted.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert isinstance(result_of(model).uncertainty, LowRank)
    assert model.coefficients().equals(fitted.coefficients())

    expected = reference(model, DATA, **theirs).cov_params()
    errors = model.coefficients()["std_error"].to_numpy()
    assert errors == pytest.approx(np.sqrt(expected.diagonal()), rel=2e-5)
    pair = model.contrast({"shop": "s00007"}, {"shop": "s00003"})
    difference = np.subtract(*dummies(model, DATA)[[7, 3]]) * ~np.isin(model.names, ["x"])
    difference *= [not name.startswith("brand") for name in model.names]
    assert pair["std_error"] == pytest.approx(np.sqrt(difference @ expected @ difference), rel=2e-5)
    assert str(model) == str(fitted)
    assert len(model.predict_interval(DATA[:5])) == 5
    assert "matrix" not in vars(result_of(model).uncertainty)
    scale = np.outer(errors, errors)
    assert model.covariance / scale == pytest.approx(expected / scale, abs=4e-5)


@pytest.mark.parametrize("options", [{}, {"covariance": "HC3"}, {"cluster": "year"}])
def test_a_stream_gives_what_memory_does(tmp_path, options):
    DATA.to_parquet(path := tmp_path / "rows.parquet", row_group_size=3000)
    streamed = oddsmith.fit(path, formula="sold ~ x + shop", memory="1MB", **options)
    held = oddsmith.fit(DATA, formula="sold ~ x + shop", **options)
    assert isinstance(result_of(streamed).uncertainty, LowRank)
    assert result_of(streamed).uncertainty.errors == pytest.approx(
        result_of(held).uncertainty.errors, rel=2e-5
    )


@pytest.mark.parametrize("kind", [None, "HC1"])
def test_two_categories_of_many_levels(kind):
    brands = np.random.default_rng(2).integers(205, size=len(DATA))
    data = DATA.assign(brand=[f"b{each:03}" for each in brands])
    model = oddsmith.fit(data, formula="spent ~ x + shop + brand", covariance=kind)
    expected = reference(model, data, cov_type=kind or "nonrobust")
    assert model.coefficients()["std_error"].to_numpy() == pytest.approx(expected.bse)


def test_frequency_weights_and_the_wald_test_of_every_level():
    model = oddsmith.fit(DATA, formula="spent ~ x + shop", weights="times", covariance="HC1")
    expected = reference(model, DATA.loc[DATA.index.repeat(DATA["times"])], cov_type="HC1")
    assert model.coefficients()["std_error"].to_numpy() == pytest.approx(expected.bse)
    joint = expected.f_test(np.eye(len(model.names))[2:])
    assert model.term_tests(DATA).loc["shop", "statistic"] == pytest.approx(joint.fvalue)


def test_thousands_of_levels_have_errors_and_a_small_file(tmp_path):
    data = shops(5000, 4)
    model = oddsmith.fit(data, formula="spent ~ x + shop")
    # The slope is that of the deviations from each shop's means.
    both = data[["x", "spent"]] - data.groupby("shop")[["x", "spent"]].transform("mean")
    within = sm.OLS(both["spent"], both["x"]).fit()
    expected = within.bse["x"] * np.sqrt(within.df_resid / (within.df_resid - 5000))
    assert model.coefficients().loc["x", "std_error"] == pytest.approx(expected)
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 200 * 5000


def test_a_large_triangle_is_packed_and_checked(tmp_path):
    random, path = np.random.default_rng(1), tmp_path / "model.json"
    data = pd.DataFrame(random.normal(size=(400, 220))).add_prefix("x")
    fitted = oddsmith.fit(data, "x0")
    fitted.save(path)
    model = oddsmith.load(path)
    assert model.predict(data).equals(fitted.predict(data))
    assert str(model) == str(fitted)
    assert "matrix" not in vars(result_of(model).uncertainty)
    assert np.array_equal(model.covariance, fitted.covariance)

    content = json.loads(path.read_text())
    numbers = content["packed"]["numbers"]
    assert len(numbers) < 11 * 220 * 221 / 2
    content["packed"]["numbers"] = numbers[4:8] + numbers[:4] + numbers[8:]
    path.write_text(json.dumps(content))
    with pytest.raises(oddsmith.ModelFileError, match="checksum"):
        oddsmith.load(path)
