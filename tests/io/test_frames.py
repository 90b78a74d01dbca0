import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import oddsmith
from tests.samples import frame_of, simulate, three_sites


@pytest.fixture(scope="module")
def mixed():
    data = frame_of(*simulate(120, 2))
    data["site"], data["smoker"] = list("cba") * 40, np.arange(120) % 5 < 2
    data.loc[::9, "x0"] = data.loc[::11, "site"] = None
    return data


def through(write, name):
    def convert(data, folder):
        write(data, folder / name)
        return folder / name

    return convert


SOURCES = {
    "polars": lambda data, _: pl.from_pandas(data),
    "polars category": lambda data, _: pl.from_pandas(data).cast({"site": pl.Categorical}),
    "pyarrow": lambda data, _: pa.Table.from_pandas(data),
    "nullable": lambda data, _: data.convert_dtypes(),
    "objects": lambda data, _: data.astype(object),
    "category": lambda data, _: data.astype({"site": "category"}),
    "csv": through(lambda data, path: data.to_csv(path, index=False), "data.csv"),
    "csv with an index": through(pd.DataFrame.to_csv, "data.csv"),
    "parquet": through(pd.DataFrame.to_parquet, "data.parquet"),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_model(mixed, source, tmp_path):
    data, expected = SOURCES[source](mixed, tmp_path), oddsmith.fit(mixed, "y")
    model = oddsmith.fit(data, "y")
    assert model.coefficients().equals(expected.coefficients())
    np.testing.assert_array_equal(model.predict_proba(data), expected.predict_proba(mixed))


def test_a_polars_enum_declares_the_reference():
    data = pl.from_pandas(three_sites()).cast({"site": pl.Enum(["c", "a", "b"])})
    assert oddsmith.fit(data, "y").names[1:] == ["site[a]", "site[b]"]
