"""Files that R wrote, by `r_files/make.R`."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.util import memory

pytest.importorskip("rdata")
FILES, NAN = Path(__file__).with_name("r_files"), np.nan


def values(table, name):
    labels = table.column(name).labels()
    return [None if code < 0 else labels.levels[code] for code in labels.codes]


@pytest.mark.parametrize(
    "name", ["gzip.rds", "tibble_bzip2.rds", "ascii.rds", "data_table_xz.RData", "two.rda"]
)
def test_each_type_of_column(name):
    table = oddsmith.read(FILES / name, sheet="rows" if name == "two.rda" else None)
    assert values(table, "age") == [41.5, None, None, 63]
    assert values(table, "visits") == [0, 2, None, 7]
    assert values(table, "serial") == [1, 2, 3, 4]
    assert values(table, "town") == ["Köln", "Århus", None, "Köln"]
    assert values(table, "smoker") == [True, None, False, True]
    assert values(table, "grade") == ["mid", None, "high", "low"]
    grade, stage = table.column("grade"), table.column("stage")
    assert (grade.labels().levels, grade.ordered) == (["low", "mid", "high"], False)
    assert (stage.labels().levels, stage.ordered) == (["II", "X", "IX"], True)
    assert table.column("smoker").kind() == "boolean"
    np.testing.assert_array_equal(table.column("day").days(None)[0], [10, -1, NAN, 365])
    np.testing.assert_array_equal(table.column("moment").days(None)[0], [NAN, 1.5, 0.25, 0])


def test_havens_labels_and_a_list_column():
    table = oddsmith.read(FILES / "haven.rds")
    assert values(table, "smoke") == ["No", "Yes", None, "Yes"]
    assert values(table, "pain") == [0, 4, 7, None]
    assert values(table, "sex") == ["m", "f", "f", None]
    assert table.labels == {"smoke": "Smokes"}
    with pytest.raises(OddsmithError, match="'visits' holds values of type list"):
        table.column("visits")


def test_a_folder_keeps_the_order_of_levels(tmp_path):
    for name in "gzip.rds", "tibble_bzip2.rds":
        (tmp_path / name).write_bytes((FILES / name).read_bytes())
    table = oddsmith.read(tmp_path)
    assert values(table, "grade") == ["mid", None, "high", "low"] * 2
    assert table.column("grade").labels().levels == ["low", "mid", "high"]


def test_text_that_is_not_marked_with_its_encoding():
    with pytest.raises(OddsmithError, match="encoding="):
        oddsmith.read(FILES / "unmarked.rds")
    assert values(oddsmith.read(FILES / "unmarked.rds", encoding="cp1252"), "town") == ["Köln"]


@pytest.mark.parametrize(
    ("name", "sheet", "message"),
    [
        ("two.rda", None, "the data frames 'rows' and 'first'. Choose one with sheet="),
        ("two.rda", "row", "no data frame 'row'.*'rows'"),
        ("matrix.rds", None, "holds no data frame"),
        ("twins.rds", None, "without a name of their own"),
        ("long.rds", None, "needs about 96.0 GB"),
    ],
)
def test_what_is_refused(monkeypatch, name, sheet, message):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    with pytest.raises(OddsmithError, match=message):
        oddsmith.read(FILES / name, sheet=sheet)


def test_a_file_that_is_cut_short_is_never_a_table(tmp_path):
    sound = gzip.decompress((FILES / "gzip.rds").read_bytes())
    for end in range(8, len(sound), 7):
        (path := tmp_path / "rows.rds").write_bytes(sound[:end])
        with pytest.raises(OddsmithError, match=r"damaged|not sound R data"):
            oddsmith.read(path)


def test_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(OddsmithError, match="the r extra"):
        oddsmith.read(FILES / "gzip.rds")
