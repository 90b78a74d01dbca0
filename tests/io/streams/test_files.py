"""Files met a part at a time give what the same rows give in memory."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.fitting import first_pass
from oddsmith.io.formats import delimited
from oddsmith.io.streams import files, sources
from tests.samples import assert_same_fit, customers

SMALL = "10kB"
TERMS = "x0 + x1 + x2 + region + member"
DATA = customers()


def write(folder, data=DATA, form="parquet", count=3):
    for number, rows in enumerate(np.array_split(np.arange(len(data)), count)):
        part, path = data.iloc[rows], folder / f"part-{number}.{form}"
        if form == "parquet":
            part.to_parquet(path, index=False, row_group_size=700)
        else:
            part.to_csv(path, index=False)
    return str(folder / f"part-*.{form}")


@pytest.fixture
def small_sample(monkeypatch):
    """So that the sample is a third of the rows, and not all of them."""
    monkeypatch.setattr(first_pass, "_MOST_BYTES", 0)


@pytest.mark.usefixtures("small_sample", "either_path")
@pytest.mark.parametrize("target", ["y", "plan", "spend"])
@pytest.mark.parametrize(
    "options", [{}, {"weights": "n"}, {"l2": 0.01}, {"l1": 0.01, "weights": "n"}], ids=str
)
def test_every_family_and_penalty(tmp_path, target, options):
    formula = f"{target} ~ {TERMS}"
    streamed = oddsmith.fit(write(tmp_path), formula=formula, memory=SMALL, **options)
    assert "random sample" in str(streamed.notes)
    assert_same_fit(streamed, oddsmith.fit(DATA, formula=formula, **options))


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("form", ["parquet", "csv", "csv.gz"])
def test_sorted_rows_and_a_level_in_the_last_file_alone(tmp_path, form):
    data = DATA.sort_values("y", ignore_index=True)
    data.loc[5997:, "region"] = "Abroad"
    data.loc[5998, "y"] = 0
    streamed = oddsmith.fit(write(tmp_path, data, form), formula=f"y ~ {TERMS}", memory=SMALL)
    assert "region[east]" in streamed.names
    assert_same_fit(streamed, oddsmith.fit(data, formula=f"y ~ {TERMS}"))


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("missing", ["fill", "drop"])
def test_the_summary_is_that_of_the_table_in_memory(tmp_path, form, missing):
    data = DATA.drop(columns=["plan", "spend", "n"]).assign(
        customer_id=np.arange(len(DATA)), copy=2 * DATA["x2"], unused=np.nan
    )
    data.loc[:2100, "x0"] = np.nan  # All through the first file.
    data.loc[::50, "region"] = None
    data.loc[::70, "y"] = np.nan
    pattern = write(tmp_path, data, form)
    options = {"missing": missing, "exclude": ["unused"] * (missing == "drop")}
    streamed, whole = (oddsmith.fit(pattern, "y", memory=m, **options) for m in (SMALL, None))
    assert streamed.aliased == ["copy"]
    assert_same_fit(streamed, whole)
    assert sorted(streamed.notes) == sorted(whole.notes)
    pd.testing.assert_frame_equal(streamed.drift(data), whole.drift(data), atol=1e-3)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ spline(x0) + poly(x1, 2) + x2 * region + offset(spend)",
        "cbind(n, y) ~ x0 + C(plan, 'pro')",
        "I(spend > 1) ~ 0 + region + x1",
        "spend ~ I(x0 + 1e7) + x1",
    ],
)
def test_formulas(tmp_path, formula):
    streamed = oddsmith.fit(write(tmp_path), formula=formula, memory=SMALL)
    assert_same_fit(streamed, oddsmith.fit(DATA, formula=formula))


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "TRUE"), ("0", "1")])
def test_a_target_in_words_with_some_not_available(tmp_path, words):
    data = DATA[["x0"]].assign(y=np.array(words, object)[DATA["y"].astype(int)])
    data.loc[::9, "y"] = "NA"
    pattern = write(tmp_path, data.sort_values("y"), "csv")
    assert_same_fit(oddsmith.fit(pattern, "y", memory=SMALL), oddsmith.fit(pattern, "y"))


@pytest.mark.parametrize("keep_case", [False, True])
def test_labels_are_told_apart_as_in_memory(tmp_path, keep_case):
    codes = np.array(["01", "1", "a", "a", "A", "b"])[np.arange(len(DATA)) % 6]
    data = DATA[["y"]].assign(code=codes)
    data.loc[5000:, "code"] = np.where(codes[5000:] == "b", "late", codes[5000:])
    pattern = write(tmp_path, data, "csv")
    streamed, whole = (
        oddsmith.fit(pattern, "y", keep_case=keep_case, memory=m) for m in (SMALL, None)
    )
    assert len(whole.names) == 5 + keep_case
    assert_same_fit(streamed, whole)


def test_nearly_collinear_columns(tmp_path):
    data = DATA.assign(twin=DATA["x0"] + 1e-7 * DATA["spend"])
    streamed = oddsmith.fit(write(tmp_path, data), formula="y ~ x0 + twin", memory=SMALL)
    assert_same_fit(streamed, oddsmith.fit(data, formula="y ~ x0 + twin"))


@pytest.mark.usefixtures("small_sample")
def test_the_same_bits_on_any_number_of_threads(tmp_path):
    pattern, options = write(tmp_path, form="csv"), {"weights": "n", "memory": "1MB"}
    fits = [oddsmith.fit(pattern, formula=f"y ~ {TERMS}", threads=n, **options) for n in (1, 3)]
    assert "random sample" in str(fits[0].notes)
    assert fits[0].estimates.tobytes() == fits[1].estimates.tobytes()


def test_streaming_begins_by_itself_when_memory_is_short(tmp_path, monkeypatch, small_sample):
    monkeypatch.setattr(sources, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(sources, "available_bytes", lambda: 100_000)
    pattern = write(tmp_path)
    model = oddsmith.fit(pattern, formula=f"y ~ {TERMS}")
    assert "random sample" in str(model.notes)
    pd.testing.assert_frame_equal(model.predict_proba(pattern), model.predict_proba(DATA))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_csv_as_people_save_it(tmp_path, encoding):
    labels = {"east": 'east, "far"\nand wide', "north": "nörth", "south": "s;\n\nouth"}
    data = DATA[["x0", "region", "y"]].replace(labels)
    text = "Customers\r\n" + data.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    (tmp_path / "data.gz").write_bytes(gzip.compress(text.encode(encoding)))
    for memory in SMALL, None:
        model = oddsmith.fit(tmp_path / "data.gz", "y", memory=memory)
        assert_same_fit(model, oddsmith.fit(data, "y"))


def test_text_is_parsed_once_and_leaves_no_spill(tmp_path, monkeypatch):
    pattern, parsed, parse = write(tmp_path, form="csv"), [], delimited._parse
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    monkeypatch.setattr(delimited, "_parse", lambda *a: parsed.append(parse(*a)) or parsed[-1])
    oddsmith.fit(pattern, formula=f"y ~ {TERMS}", memory=SMALL)
    assert len(DATA) <= sum(map(len, parsed)) < len(DATA) + 1000  # The first show the decimal mark.
    assert not list(spill.iterdir())


@pytest.mark.parametrize("memory", [SMALL, None])
@pytest.mark.parametrize(
    ("form", "spoil"),
    [
        ("parquet", lambda path: path.write_bytes(path.read_bytes()[:-500])),
        ("parquet", lambda path: path.write_bytes(b"")),
        (
            "parquet",
            lambda path: path.write_bytes(b"PAR1" + bytes(3000) + path.read_bytes()[3004:]),
        ),
        ("parquet", lambda path: DATA.drop(columns="x1").to_parquet(path)),
        ("parquet", lambda path: DATA.assign(x1="high").to_parquet(path)),
        ("csv", lambda path: DATA.rename(columns={"x1": "z"}).to_csv(path, index=False)),
        ("csv", lambda path: path.write_bytes(path.read_bytes() + b"1,2\n")),
        ("csv.gz", lambda path: path.write_bytes(path.read_bytes()[:-500])),
    ],
)
def test_a_bad_part_is_named(tmp_path, form, spoil, memory):
    pattern = write(tmp_path, form=form)
    spoil(tmp_path / f"part-1.{form}")
    with pytest.raises(OddsmithError, match=r"part-1\."):
        oddsmith.fit(pattern, formula=f"y ~ {TERMS}", memory=memory)


def test_rows_that_find_no_room_on_disk_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=300_000))
    model = oddsmith.fit(write(tmp_path, form="csv"), formula=f"y ~ {TERMS}", memory=SMALL)
    assert_same_fit(model, oddsmith.fit(DATA, formula=f"y ~ {TERMS}"))


def test_the_budget_counts_text_and_only_the_columns_used(tmp_path):
    notes = np.array(["a" * 3000, "b" * 3000])[DATA["member"].astype(int)]
    DATA[["x0", "y"]].assign(note=notes).to_parquet(path := tmp_path / "data.parquet")
    assert path.stat().st_size < 100_000
    source = sources.DataSource.of(path, memory="10MB")
    assert source.tables(["x0", "y"]).part.names == ["x0", "y"]
    assert max(table.original("note").nbytes for table in source.tables(["note"])) < 500_000


def test_a_stray_word_has_its_file_and_row(tmp_path):
    data = DATA.astype({"x0": object})
    data.loc[5500, "x0"] = "oops"
    with pytest.raises(OddsmithError, match=r"part-2.csv.*'oops' in row 1501"):
        oddsmith.fit(write(tmp_path, data, "csv"), formula="y ~ x0", memory=SMALL)


@pytest.mark.parametrize("form", ["parquet", "csv"])
def test_a_file_that_changes_while_it_is_read(tmp_path, monkeypatch, form):
    pattern, as_named = write(tmp_path, form=form), files._as_named

    def after_a_change(*arguments):
        with (tmp_path / f"part-2.{form}").open("ab") as file:
            file.write(b"\n")
        return as_named(*arguments)

    monkeypatch.setattr(files, "_as_named", after_a_change)
    with pytest.raises(OddsmithError, match=f"part-2.{form} changed"):
        oddsmith.fit(pattern, formula="y ~ x0", memory=SMALL)


@pytest.mark.parametrize("target", ["y", "plan", "spend"])
def test_evaluation(tmp_path, target):
    model = oddsmith.fit(DATA, formula=f"{target} ~ {TERMS}", weights="n")
    streamed, whole = model.evaluate(write(tmp_path), memory=SMALL), model.evaluate(DATA)
    assert streamed.on_training_rows
    assert streamed.rows == whole.rows
    for name in whole.FIGURES:
        expected = pytest.approx(getattr(whole, name), abs=1e-9)
        assert getattr(streamed, name) == expected, name


def test_the_commands(tmp_path, command):
    pattern, small = write(tmp_path, form="csv"), ("--memory", SMALL)
    arguments = "fit", pattern, "--target", "y", "--exclude", "plan,n", "--out", "model.json"
    assert json.loads(command(*arguments, *small, "--json")[0])["rows"] == len(DATA)
    for arguments in (
        ("predict", "model.json", pattern, "--keep", "plan", "--reasons", 1),
        ("evaluate", "model.json", pattern),
    ):
        assert command(*arguments, *small) == command(*arguments)
    assert command("predict", "model.json", pattern, *small, "--out", "out.parquet")[2] == 0
    expected = oddsmith.load("model.json").predict_proba(DATA)[1]
    np.testing.assert_allclose(pd.read_parquet("out.parquet")["p_1"], expected, rtol=1e-12)
    assert (
        "overwrite an input" in command("predict", "model.json", pattern, "--out", "part-1.csv")[2]
    )


def test_an_error_late_in_a_stream_leaves_no_output(tmp_path, command):
    oddsmith.fit(DATA, formula="y ~ region").save(tmp_path / "model.json")
    data = DATA.copy()
    data.loc[5999, "region"] = "moon"
    pattern = write(tmp_path, data)
    before = set(tmp_path.iterdir())
    ending = command("predict", "model.json", pattern, "--memory", SMALL, "--out", "out.csv")[2]
    assert "part-2.parquet" in ending
    assert "row 2000" in ending
    assert set(tmp_path.iterdir()) == before


@pytest.mark.skipif(os.name != "posix", reason="It sends signals.")
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_output(tmp_path, sign):
    oddsmith.fit(DATA, formula="y ~ x0").save(tmp_path / "model.json")
    pattern = write(tmp_path, pd.concat([DATA] * 100), count=1)
    (folder := tmp_path / "out").mkdir()
    arguments = ["predict", "model.json", pattern, "--memory", SMALL, "--out", "out/scores.csv"]
    with subprocess.Popen(
        [sys.executable, "-m", "oddsmith", *arguments],
        cwd=tmp_path,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        while process.poll() is None and not any(each.stat().st_size for each in folder.iterdir()):
            time.sleep(0.005)
        process.send_signal(sign)
    assert process.returncode == 128 + sign
    assert not list(folder.iterdir())
