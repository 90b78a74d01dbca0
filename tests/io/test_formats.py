"""Labelled files, and what holds for every format: the limits, and errors on damage."""

import gzip
import os
from contextlib import suppress

import joblib
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.datasets import dump_svmlight_file

import oddsmith
from oddsmith import OddsmithError
from oddsmith.io.streams.sources import DataSource
from oddsmith.io.table import require_room
from oddsmith.util import memory

DATA = pd.DataFrame({"stage": [3.0, 1, 2, 1], "pain": [0.0, 4, 7, 10], "y": [0.0, 1, 1, 0]})
LABELS = {"stage": {1: "mild", 2: "bad", 3: "awful"}, "pain": {0: "none", 10: "worst"}}
WRITERS = {
    "csv": lambda path: DATA.assign(note='a, "b"\né').to_csv(path),
    "gzip": lambda path: path.write_bytes(gzip.compress(DATA.to_csv().encode("utf-16"), mtime=0)),
    "parquet": DATA.astype({"stage": "category"}).to_parquet,
    "xlsx": DATA.to_excel,
    "json": lambda path: DATA.to_json(path, orient="records", lines=True),
    "libsvm": lambda path: dump_svmlight_file(DATA, DATA["y"], str(path)),
    "dta": lambda path: pyreadstat.write_dta(DATA, path, variable_value_labels=LABELS),
    "sav": lambda path: pyreadstat.write_sav(DATA, path, variable_value_labels=LABELS),
    "xpt": lambda path: pyreadstat.write_xport(DATA, path),
}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_in_code_order(tmp_path, write):
    about = {"column_labels": {"pain": "Pain at rest"}, "variable_value_labels": LABELS}
    for name in "ab":
        write(DATA, tmp_path / name, **about)
    for table in oddsmith.read(tmp_path / "a"), oddsmith.read(tmp_path):
        stage = table.column("stage").labels()
        assert (stage.levels, list(stage.codes[:4])) == (["mild", "bad", "awful"], [2, 0, 1, 0])
        assert list(table.column("pain").numbers()[:4]) == [0, 4, 7, 10]
        assert table.labels == {"pain": "Pain at rest"}


def test_user_missing_values(tmp_path):
    labels = {"age": {-9: "refused", -8: "unknown"}}
    ages, ranges = pd.DataFrame({"age": [30, -9, -8]}), {"age": [{"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(ages, tmp_path / "a", variable_value_labels=labels, missing_ranges=ranges)
    ages, letters = pd.DataFrame({"age": [30, "a", "b"]}), {"age": ["a", "b"]}
    pyreadstat.write_dta(ages, tmp_path / "b", missing_user_values=letters)
    for path in tmp_path.iterdir():
        found = oddsmith.read(path).column("age").numbers()
        np.testing.assert_array_equal(found, [30, np.nan, np.nan])


@pytest.mark.parametrize("form", sorted(WRITERS.keys() - {"libsvm"}))
def test_the_limit_on_columns(tmp_path, monkeypatch, form):
    WRITERS[form](path := tmp_path / f"data.{form}")
    assert list(oddsmith.read(path).column("pain").numbers()) == [0, 4, 7, 10]
    monkeypatch.setattr(require_room, "__defaults__", (2,))
    with pytest.raises(OddsmithError, match="the limit is 2"):
        oddsmith.read(path)


def test_a_small_file_of_many_cells_is_refused_by_its_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    (path := tmp_path / "data").write_text("".join(f'{{"c{at}": 1}}\n' for at in range(9000)))
    with pytest.raises(OddsmithError, match="needs about 648 MB"):
        oddsmith.read(path)


def test_a_crash_of_readstat_is_an_error(tmp_path, monkeypatch):
    WRITERS["sav"](path := tmp_path / "data.sav")
    monkeypatch.setattr(pyreadstat, "read_sav", lambda *_, **__: os._exit(1))
    with pytest.raises(OddsmithError, match="not sound SPSS"):
        oddsmith.read(path)


@pytest.fixture
def in_this_process():
    """Each error would otherwise start new workers, which is slow."""
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.mark.usefixtures("in_this_process")
@pytest.mark.parametrize("form", WRITERS)
def test_damage_gives_a_table_or_an_error_of_ours(tmp_path, form):
    WRITERS[form](path := tmp_path / f"data.{form}")
    sound, rng = path.read_bytes(), np.random.default_rng(0)
    for _ in range(60):
        start, size = rng.integers(len(sound)), rng.integers(1, 9)
        before, after = sound[:start], sound[start + size :]
        middles = b"", rng.bytes(size), b"\xff" * size, b'"\n,{'[: size % 5]
        path.write_bytes([before, *(before + each + after for each in middles)][rng.integers(5)])
        with suppress(OddsmithError):
            oddsmith.read(path).look_ahead()
        with suppress(OddsmithError):
            tables = DataSource(path, memory=64).tables()
            tables.reduce(lambda table: table.look_ahead() or 0, max)


@pytest.mark.parametrize("first", ["// exported", "# exported", "```json"])
def test_a_stray_line_above_json_is_named(tmp_path, first):
    (path := tmp_path / "data").write_text(first + '\n{"x": 1, "y": 0}\n{"x": 2, "y": 1}\n')
    with pytest.raises(OddsmithError, match=r"Line 1 of .* is not sound JSON"):
        oddsmith.read(path)
