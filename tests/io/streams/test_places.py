"""Every option, for every family that takes it, gives in every place what it gives in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.samples import customers

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

ROWS = 900
RANDOM = np.random.default_rng(3)
DATA = customers(ROWS).sort_values("region", ignore_index=True).round(6)
DATA = DATA.assign(
    x2=(1000 * DATA["x2"]).round(2),
    site=[f"s{number}" for number in RANDOM.integers(0, 40, ROWS)],
    share=RANDOM.uniform(0.5, 2, ROWS).round(3),
    leak=1 * ((DATA["y"] == 1) & (DATA["plan"] == "pro") & (DATA.index > 800)),
    gappy=DATA["x0"].where(DATA.index % 9 > 0) ** 2,
    tier=pd.Series(RANDOM.choice(["a", "b", "c"], ROWS)).where(DATA.index % 150 > 0),
    late=pd.Series(RANDOM.choice(["u", "v"], ROWS)).where(DATA.index < 850),
    note=[" ".join(RANDOM.choice([*"abcdefgh", f"word{y}"], 4)) for y in DATA["y"]],
)
TERMS = "x0 + x2 + region"
ALL, CLASSES, EVENT = ("y", "plan", "spend"), ("y", "plan"), ("y",)
CASES = [
    (ALL, TERMS, {}),
    (ALL, TERMS, {"weights": "n", "covariance": "HC1"}),
    (ALL, TERMS, {"weights": "share"}),
    (ALL, TERMS, {"cluster": "site"}),
    (ALL, TERMS, {"l2": "cv", "cv": 2, "groups": "site"}),
    (ALL, TERMS, {"l1": 0.01, "lower_bounds": {"x0": 0.1}}),
    (ALL, f"{TERMS} + gappy + tier + late", {"missing": "fill"}),
    (ALL, f"{TERMS} + gappy + tier", {"missing": "drop"}),
    (ALL, "spline(x0) + poly(x2, 2) + x0:region", {}),
    (ALL, "x0 + text(note)", {"l2": 0.01}),
    (CLASSES, f"{TERMS} + leak", {}),
    (("y", "spend"), f"{TERMS} + offset(share)", {"covariance": "HC3"}),
    (("y", "spend"), "x0", {"solver": "gd", "max_iter": 8, "validation": True}),
    (EVENT, "x0 + x2 + member", {"l1": "cv", "cv": 2}),
    (EVENT, TERMS, {"firth": True}),
    (EVENT, TERMS, {"scorecard": True}),
    (EVENT, TERMS, {"sensitivity": 0.9}),
    (EVENT, TERMS, {"population_rate": 0.05}),
    (("cbind(y, n)",), TERMS, {"weights": "share"}),
]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    DATA.to_csv(folder / "all.csv", index=False)
    for start in 0, 500:
        DATA[start : start + 500].to_parquet(folder / f"{start}.parquet", index=False)
    return folder / "all.csv", folder / "*.parquet", dd.from_pandas(DATA, npartitions=3)


def fitted(data, formula, options):
    own = options | ({"validation": data} if "validation" in options else {})
    return oddsmith.fit(data, formula=formula, memory=1000, **own)


def assert_alike(places, formula, options):
    expected = fitted(DATA, formula, options)
    for data in places:
        model = fitted(data, formula, options)
        for name in "method", "rows", "notes", "classes":
            assert getattr(model, name) == getattr(expected, name), (name, data)
        for name in "l1", "l2", "threshold":
            assert getattr(model, name) == pytest.approx(getattr(expected, name), rel=1e-4)
        one, other = (each.coefficients()[["estimate", "std_error"]] for each in (model, expected))
        pd.testing.assert_frame_equal(one, other, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options"),
    [(f"{target} ~ {terms}", options) for targets, terms, options in CASES for target in targets],
    ids=str,
)
def test_an_option(places, formula, options):
    assert_alike(places, formula, options)


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize("options", [{}, {"l2": 0.01}], ids=str)
def test_coded_columns_whose_gaps_are_in_some_parts_only(places, options):
    assert_alike(places[:1], "y ~ tier + x0 + late + region", {"missing": "fill"} | options)
