"""ARFF, as Weka and OpenML write it."""

import numpy as np
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.util import memory

TEXT = r"""% A comment, with commas
@RELATION 'some visits'

@ATTRIBUTE 'age in years' INTEGER
@attribute grade {low, 'not so low', high}
@attribute note string
@attribute day date "yyyy-MM-dd"
@attribute y {0,1}

@data
41.5, high, 'it\'s Köln, or 5\%', 1970-01-11, 1
% Another comment
?,?,?,?,0
{2 "two words", 3 '1971-01-01', 4 1}
"""


def read(folder, text, encoding="utf-8"):
    (path := folder / "rows.txt").write_bytes(text.encode(encoding))
    return oddsmith.read(path)


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "cp1252")]
)
def test_dense_and_sparse_rows(tmp_path, ending, encoding):
    table = read(tmp_path, TEXT.replace("\n", ending), encoding)
    np.testing.assert_array_equal(table.column("age in years").numbers(), [41.5, np.nan, 0])
    grade = table.column("grade").labels()
    assert (grade.levels, list(grade.codes)) == (["low", "not so low", "high"], [2, -1, 0])
    assert table.original("note").to_pylist() == ["it's Köln, or 5%", None, "two words"]
    np.testing.assert_array_equal(table.column("day").days(None)[0], [10, np.nan, 365])
    assert list(table.column("y").numbers()) == [1, 0, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('day date "yyyy-MM-dd"', "day relational", "Line 7 .* must end in numeric"),
        ("{0,1}", "{" + ",".join(map(str, range(99))), "Line 8 .* levels in braces"),
        ("41.5, high", "41.5, huge", "huge not found in nominal declaration, at line 11"),
        ("?,?,?,?,0", "?,?", "not sound ARFF .* line 13"),
        ("41.5", "old", "Invalid numerical value, at line 11"),
    ],
)
def test_an_error_names_the_line(tmp_path, old, new, message):
    with pytest.raises(OddsmithError, match=message):
        read(tmp_path, TEXT.replace(old, new))


def test_sparse_rows_that_would_not_fit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    header = "".join(f"@attribute x{at} numeric\n" for at in range(2000))
    with pytest.raises(OddsmithError, match="needs about"):
        read(tmp_path, f"@relation wide\n{header}@data\n" + "{0 1}\n" * 2000)
