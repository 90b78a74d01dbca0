"""A stream reads no more than it needs, and what it skips changes nothing."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.fitting import first_pass, fit
from oddsmith.io.columns import text
from oddsmith.io.streams import sources, spill
from oddsmith.io.streams.files import ParquetCursors
from tests.samples import assert_same_fit, customers

ROWS = 30_000
DATA = customers(ROWS)


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(first_pass, "_MOST_BYTES", 0)


def written(folder, data):
    for number, start in enumerate(range(0, ROWS, ROWS // 3)):
        data[start : start + ROWS // 3].to_parquet(folder / f"{number}.parquet", index=False)
    return folder


@pytest.mark.parametrize("target", ["y", "spend"])
def test_plain_parquet_is_read_once_before_the_fit_and_never_copied(tmp_path, monkeypatch, target):
    data, rows, before = DATA[["x0", "x1", "n", target]], Counter(), {}
    read, solved = ParquetCursors.read, fit.solved

    def counted(self, name, start, count):
        rows[name] += count
        return read(self, name, start, count)

    monkeypatch.setattr(sources, "_SMALLEST_BATCH", 2**20)  # So that each file is one part.
    monkeypatch.setattr(ParquetCursors, "read", counted)
    monkeypatch.setattr(fit, "solved", lambda *a: before.update(rows) or solved(*a))
    monkeypatch.setattr(spill.Spill, "put", lambda *_: pytest.fail("Rows were copied."))
    model = oddsmith.fit(written(tmp_path, data), target, memory="2MB", threads=1)
    assert ROWS <= before["x0"] == before["n"] <= ROWS + ROWS // 3  # The first part twice.
    assert_same_fit(model, oddsmith.fit(data, target))


@pytest.mark.parametrize("value", [np.nan, -999.0])
def test_a_few_late_gaps_or_codes_are_counted(tmp_path, value):
    data = DATA[["y"]].assign(x=np.arange(ROWS) % 7.0)
    data.loc[[25_000, 25_001, 29_000], ["x", "y"]] = [[value, 0], [value, 1], [value, 0]]
    streamed = oddsmith.fit(written(tmp_path, data), "y", memory="500kB")
    (note,) = (note for note in streamed.notes if "in 3 rows" in note)
    assert note in oddsmith.fit(data, "y").notes


def test_a_late_infinity_has_its_file_and_row(tmp_path):
    data = DATA[["x0", "y"]].copy()
    data.loc[25_000, "x0"] = np.inf
    with pytest.raises(OddsmithError, match=r"2\.parquet.*infinite value in row 5001"):
        oddsmith.fit(written(tmp_path, data), "y", memory="500kB")


def test_the_sample_keeps_its_size_when_most_rows_are_left_out(tmp_path):
    data = DATA[["x0", "y"]].copy()
    data.loc[np.arange(ROWS) % 5 > 0, "y"] = np.nan
    model = oddsmith.fit(written(tmp_path, data), "y", memory="500kB")
    (note,) = (note for note in model.notes if "random sample" in note)
    assert 1850 < int("".join(filter(str.isdigit, note))) < 2150
    assert_same_fit(model, oddsmith.fit(data, "y"))


def test_a_column_is_read_in_any_order(tmp_path):
    table = pa.table({"a": np.arange(1000), "b": pd.Categorical(np.arange(1000).astype(str))})
    pq.write_table(table, path := tmp_path / "data.parquet", row_group_size=130)
    cursors = ParquetCursors(pq.ParquetFile(path), range(8), 100)
    for start in 0, 100, 500, 200, 900:
        for name in "a", "b":
            expected = table[name].to_pylist()[start : start + 100]
            assert cursors.read(name, start, 100).to_pylist() == expected


def test_numerals_are_parsed_once_though_rows_are_left_out(tmp_path, monkeypatch):
    data, parsed, floats = DATA[["x0", "plan"]].copy(), [], text.as_floats
    data.loc[::50, "plan"] = None
    data.to_csv(path := tmp_path / "data.csv", index=False)
    monkeypatch.setattr(text, "as_floats", lambda own: (floats(own), parsed.append(len(own)))[0])
    oddsmith.fit(path, "plan", memory="2MB")
    assert ROWS <= sum(parsed) < 1.5 * ROWS
