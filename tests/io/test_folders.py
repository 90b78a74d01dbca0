"""Several files are read as one would be, in memory and in a stream."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.samples import assert_same_fit, frame_of, simulate

DATA = frame_of(*simulate(600, 1)).assign(
    region=["north east", "a/b", None] * 200, year=np.arange(600) // 150 + 2020
)
either_way = pytest.mark.parametrize("memory", [None, "1kB"])


@either_way
@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_partitions_are_columns(tmp_path, form, memory):
    folder, keys = tmp_path / "run=7", ["region", "year"]
    ds.write_dataset(
        pa.table(DATA), folder, format=form, partitioning=keys, partitioning_flavor="hive"
    )
    (folder / "_SUCCESS").touch()
    for data in folder, folder / "**" / f"*.{form}":
        assert oddsmith.read(data).names == ["x0", "y", *keys]
        assert_same_fit(oddsmith.fit(data, "y", memory=memory), oddsmith.fit(DATA, "y"))


@either_way
def test_subfolders_and_saved_indexes(tmp_path, memory):
    data = DATA[["x0", "y"]].sort_values("y")
    (tmp_path / "later").mkdir()
    data[:200].to_parquet(tmp_path / "a.parquet")
    data[200:].rename_axis("__null_dask_index__").to_parquet(tmp_path / "later" / "b.parquet")
    assert_same_fit(oddsmith.fit(tmp_path, "y", memory=memory), oddsmith.fit(data, "y"))


@either_way
def test_parts_with_their_own_dictionaries(tmp_path, memory):
    data = DATA[["y"]].assign(site=[f"{'ca'[at // 300]}{at % 100}" for at in range(600)])
    for at in 0, 300:
        data[at : at + 300].astype({"site": "category"}).to_parquet(tmp_path / f"{at}.parquet")
    found = oddsmith.fit(tmp_path, "y", l2=0.1, memory=memory)
    assert_same_fit(found, oddsmith.fit(data.astype({"site": "category"}), "y", l2=0.1))


@either_way
def test_a_page_must_match_its_checksum(tmp_path, memory):
    path = tmp_path / "data.parquet"
    DATA.to_parquet(path, write_page_checksum=True, compression=None)
    path.write_bytes(path.read_bytes().replace(DATA["x0"].to_numpy()[9:11].tobytes(), bytes(16)))
    with pytest.raises(OddsmithError, match="checksum"):
        oddsmith.fit(path, "y", memory=memory)


@pytest.mark.parametrize(
    ("text", "message"),
    [("x;y\n1.250;0\n950;1\n", "decimal="), ("x,x,y\n1,2,0\n2,1,1\n", "2 columns named")],
)
def test_two_files_have_the_doubts_of_one(tmp_path, text, message):
    for name in "ab":
        (tmp_path / name).write_text(text)
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(tmp_path, "y")


def test_columns_are_joined_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,\n1,0,\n")
    (tmp_path / "b.csv").write_text("Y,x,\n1,2,note\n")
    pd.DataFrame({"y": [0], "x": [3]}).to_parquet(tmp_path / "c.parquet")
    assert oddsmith.read(tmp_path).column("x").numbers().tolist() == [1, 2, 3]
