"""Compressed files, and zips of one table."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tracemalloc
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.io.streams.sources import DataSource
from oddsmith.util import memory

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.normal(size=3000).round(3), "y": RANDOM.integers(2, size=3000)})
CSV = ROWS.to_csv(index=False).encode()


def zipped(files, method=ZIP_DEFLATED):
    with ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook():
    ROWS.to_excel(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda content: zipped({"rows.csv": content}),
}


@pytest.mark.parametrize("packing", PACKERS)
def test_the_fit_is_that_of_the_table_in_memory_and_streamed(tmp_path, packing):
    for name in "ab":
        (tmp_path / name).write_bytes(PACKERS[packing](CSV))
    assert not DataSource(tmp_path / "a", memory=20_000).is_small
    expected = oddsmith.fit(ROWS, "y").estimates
    for data, size in (tmp_path / "a", None), (tmp_path / "a", "20kB"), (tmp_path, "20kB"):
        np.testing.assert_allclose(oddsmith.fit(data, "y", memory=size).estimates, expected, 1e-6)


@pytest.mark.parametrize(
    "table", [lambda: CSV, lambda: gzip.compress(CSV), ROWS.to_parquet, workbook]
)
def test_a_zip_holds_any_format_beside_what_is_no_table(tmp_path, table):
    others = "study/", "__MACOSX/study/._rows", "study/.DS_Store", "README.txt", "codebook.pdf"
    (path := tmp_path / "a.zip").write_bytes(
        zipped(dict.fromkeys(others, b"") | {"study/rows": table()})
    )
    np.testing.assert_array_equal(oddsmith.read(path).column("x").numbers(), ROWS.x)


def test_a_zip_from_a_pipe():
    command = [sys.executable, "-c", "import oddsmith; print(oddsmith.read('-').rows)"]
    done = subprocess.run(command, input=PACKERS["zip"](CSV), capture_output=True, check=True)
    assert int(done.stdout) == len(ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"train.csv": CSV, "test.csv": CSV}), "several files: 'train.csv' and 'test.csv'"),
        (zipped({}), "a zip of no table"),
        (zipped({"rows.csv": CSV}, ZIP_BZIP2), "another method than Deflate"),
        (PACKERS["zip"](CSV)[:-99], r"not sound Excel or zip \(it is cut short"),
        *((PACKERS[name](CSV)[:-99], f"not sound {name}") for name in ("gzip", "bzip2", "xz")),
    ],
    ids=["several", "none", "method", "zip", "gzip", "bzip2", "xz"],
)
@pytest.mark.parametrize("size", [None, "1kB"])
def test_what_is_refused(tmp_path, content, message, size):
    (path := tmp_path / "rows").write_bytes(content)
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(path, "y", memory=size)


@pytest.mark.parametrize("part", ["rows.csv", "xl/workbook.xml"])
def test_what_unpacks_to_more_than_memory_is_refused_on_the_way(tmp_path, monkeypatch, part):
    with (
        ZipFile(path := tmp_path / "a.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(part, "w") as file,
    ):
        for _ in range(400):
            file.write(b"0" * 10**6)
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * 10**8)
    for read in (
        oddsmith.read,
        lambda path: oddsmith.fit(path, "y", memory="1MB" if part == "rows.csv" else None),
    ):
        tracemalloc.start()
        try:
            with pytest.raises(OddsmithError, match="needs about"):
                read(path)
            assert tracemalloc.get_traced_memory()[1] < 2 * 10**8
        finally:
            tracemalloc.stop()
