"""Which row is the header, and which lines are rows."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.samples import groups, risk_of_a_gap

DATA = groups("dose", {0: (2, 10), 1: (6, 10)})
BODY = DATA.to_csv(index=False, header=False)
FORMS = {
    "codes above": "X1,Y1\ndose,y\n" + BODY,
    "titles as wide as the table": "Trial,first\n\nExported,today\ndose,y\n" + BODY,
    "a comma after the header": "dose,y,\n" + BODY,
    "a comma after each row": "dose,y\n" + BODY.replace("\n", ",\n"),
    "blank names": "dose,y,,,,\n" + BODY.replace("\n", ",,,,\n"),
    "a title with the target's name": "y\ndose,y\n" + BODY,
}


@pytest.mark.parametrize("memory", [None, "1kB"])
@pytest.mark.parametrize("form", FORMS)
def test_the_header_holds_the_columns_asked_for(tmp_path, form, memory):
    (path := tmp_path / "data.csv").write_text(FORMS[form] + "\n" * 300)
    model = oddsmith.fit(path, formula="y ~ dose", memory=memory)
    assert model.rows == 20
    np.testing.assert_allclose(model.predict_proba(path)[1], [0.2] * 10 + [0.6] * 10)
    assert model.evaluate(path, memory=memory).rows == 20


def test_the_commands_find_the_header(tmp_path, command):
    (tmp_path / "data.csv").write_text(FORMS["codes above"])
    assert command("fit", "data.csv", "--target", "y", "--out", "model.json")[2] == 0
    for options in (), ("--header-row", 2):
        assert len(command("predict", "model.json", "data.csv", *options)[0].splitlines()) == 21


def test_a_value_that_is_spelt_as_the_target_is_no_header(tmp_path):
    (path := tmp_path / "data.csv").write_text("label,site\n" + "ham,a\nspam,b\n" * 9)
    with pytest.raises(OddsmithError, match="no column 'spam'"):
        oddsmith.fit(path, "spam")


def test_a_title_over_rows_that_are_mostly_empty(tmp_path):
    (path := tmp_path / "data.csv").write_text("Trial,,\na,b,c\n1,,\n2,,\n3,,\n")
    assert oddsmith.read(path).names == ["a", "b", "c"]
    with pytest.raises(OddsmithError, match="3 fields and not 4"):
        oddsmith.read(path, columns="p,q,r,s")


def test_header_row_counts_empty_rows(tmp_path):
    (tmp_path / "data.csv").write_text("\n" * 299 + "a,b\ndose,y\n" + BODY)
    rows = pd.DataFrame([["a", "b"], ["dose", "y"], *DATA.to_numpy()])
    rows.to_excel(tmp_path / "data.xlsx", startrow=299, header=False, index=False)
    for path in tmp_path.iterdir():
        table = oddsmith.read(path, header_row=301)
        assert (table.names, table.rows) == (["dose", "y"], 20)
        assert oddsmith.read(path, header_row=301, columns="p,q").rows == 20
        for row in 0, 2, 999:
            with pytest.raises(OddsmithError, match="header"):
                oddsmith.read(path, header_row=row)


@pytest.mark.parametrize("mark", ",\t;")
def test_any_strict_csv_is_its_table(tmp_path, mark):
    rng = np.random.default_rng(0)
    pieces = ["a", "b c", '"', "\n", "\r\n", mark, f"\nham{mark}", "1"]
    for _ in range(40):
        rows = [["".join(rng.choice(pieces, 3)) + "z" for _ in "xy"] for _ in range(5)]
        csv.writer(text := io.StringIO(), delimiter=mark).writerows([["x", "y"], *rows])
        (tmp_path / "data").write_text(text.getvalue(), newline="")
        table = oddsmith.read(tmp_path / "data")
        assert [list(row.values()) for row in table.source.to_pylist()] == rows


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('y\tx\n0\t"whole"\n1\t"open\n0\t"a" b\n', ['"whole"', '"open', '"a" b']),
        ('y,x\n0,"a, b"\n1,"open\n0,c\n', ["a, b", '"open', "c"]),
        ('"y","x"\n0,"a"\n1,"5" pipe\n', ["a", '"5" pipe']),
    ],
)
def test_a_file_that_is_not_strict_keeps_its_rows(tmp_path, text, expected):
    (tmp_path / "data").write_text(text)
    assert oddsmith.read(tmp_path / "data").original("x").to_pylist() == expected


def test_missing_values_declared_at_reading_stay_with_the_model(tmp_path):
    data = groups("dose", {0: (2, 10), 1: (6, 10), -1: (1, 6), "refused": (2, 6)})
    data.to_csv(path := tmp_path / "data.csv", index=False)
    table = oddsmith.read(path, missing_values={"Dose": -1})
    oddsmith.fit(table, "y", missing_values="refused").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    np.testing.assert_allclose(
        model.predict_proba({"dose": [0, 1, -1]})[1],
        [0.2, 0.6, risk_of_a_gap(np.log(0.25 * 1.5) / 2, 3, 12)],
    )
    new = oddsmith.read({"dose": [1, 7]}, missing_values=7)
    np.testing.assert_allclose(
        model.predict_proba(new)[1], model.predict_proba({"dose": [1, None]})[1]
    )
