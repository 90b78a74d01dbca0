import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.samples import CREDIT, SLOPE, credit, frame_of, simulate, three_sites, two_groups


@pytest.fixture
def fitted(command):
    two_groups().assign(id=[f"{row:03}" for row in range(20)]).to_csv("data.csv", index=False)
    return command("fit", "data.csv", "--target", "y", "--out", "model.json")


def test_fit_and_show_print_the_same_summary(command, fitted):
    summary, notes, code = fitted
    assert (code, notes) == (0, "Saved the model in model.json.\n")
    assert summary.startswith("Logistic regression of y: the event is 1")
    assert command("show", "model.json")[0] == summary


def test_json_has_null_where_there_is_no_value(command):
    two_groups().assign(z=3).to_csv("data.csv", index=False)
    printed = json.loads(command("fit", "data.csv", "--target", "y", "--json")[0])
    assert (printed["method"], printed["event"], printed["rows"]) == ("ml", 1, 20)
    assert (printed["aliased"], printed["separated_by"]) == (["z"], [])
    assert [row["estimate"] for row in printed["coefficients"][1:]] == [pytest.approx(SLOPE), None]


def test_predict_writes_a_row_for_each_row(command, fitted):
    printed = command("predict", "model.json", "data.csv", "--keep", "id")[0]
    table = pd.read_csv(io.StringIO(printed), dtype={"id": str})
    assert list(table) == ["id", "p_0", "p_1", "prediction"]
    assert table["id"][7] == "007"
    np.testing.assert_allclose(table["p_1"], [0.2] * 10 + [0.6] * 10)
    command("predict", "model.json", "data.csv", "--out", "scores.parquet")
    assert pd.read_parquet("scores.parquet")["prediction"].tolist() == [0] * 10 + [1] * 10


def test_users_text_stays_text_in_a_spreadsheet(command, fitted):
    Path("new.csv").write_text('x,note\n1,=1+1\n0,"@a,b"\n1,-2.5\n')
    printed = command("predict", "model.json", "new.csv", "--keep", "note")[0]
    assert pd.read_csv(io.StringIO(printed))["note"].tolist() == ["'=1+1", "'@a,b", "-2.5"]


def test_evaluate(command, fitted):
    printed = json.loads(command("evaluate", "model.json", "data.csv", "--json")[0])
    # Of the 96 pairs of an event and another row, 48 are in order and 40 are tied.
    assert printed["auc"] == pytest.approx(68 / 96)
    assert printed["accuracy"] == pytest.approx(0.7)
    assert "0.7083" in command("evaluate", "model.json", "data.csv")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit data.csv --target why --out model.json", "no column 'why'"),
        ("fit absent.csv --target y --out model.json", "Cannot read absent.csv"),
        ("fit data.csv --target y --l2 lots --out model.json", "l2 cannot be 'lots'"),
        ("fit data.csv --target y --out data.csv", "overwrite an input"),
        ("fit data.csv --target y --out nowhere/model.json", "folder that exists"),
        ("predict model.json data.csv --out model.json", "overwrite an input"),
        ("predict model.json sites.csv --out data.csv", "no column 'x'"),
        ("show data.csv", "not a model file"),
    ],
)
def test_a_mistake_is_a_message_and_leaves_every_file(command, fitted, arguments, message):
    three_sites().to_csv("sites.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed, _, ending = command(*arguments.split())
    assert printed == ""
    assert message in ending
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_small_fit_imports_nothing_slow():
    arguments = ["-X", "importtime", "-m", "oddsmith", "fit", CREDIT, "--target", "creditability"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "sklearn", "matplotlib", "scipy.stats"}


def test_a_formula_on_standard_input_with_no_header(command, monkeypatch):
    rows = two_groups().to_csv(index=False, header=False).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(rows)))
    printed = command("fit", "-", "--columns", "x,y", "--formula", "y ~ C(x)", "--json")[0]
    assert json.loads(printed)["coefficients"][1]["estimate"] == pytest.approx(SLOPE)


def test_pandas_is_there_for_the_commands_that_need_it(tmp_path):
    """Arrow is kept from importing it, which must not stop it reading a Parquet category."""
    credit().astype({"housing": "category"}).to_parquet(tmp_path / "data.parquet")
    formula = "creditability ~ housing"
    for arguments in (
        ["fit", "data.parquet", "--formula", formula, "--out", "model.json"],
        ["predict", "model.json", "data.parquet", "--reasons", "1", "--interval"],
        ["evaluate", "model.json", "data.parquet", "--by", "housing"],
    ):
        printed = subprocess.check_output(
            [sys.executable, "-m", "oddsmith", *arguments], cwd=tmp_path
        )
        assert b"rent" in printed


def test_validation_as_json_has_its_notes_as_text(command):
    frame_of(*simulate(60, 8)).to_csv("data.csv", index=False)
    command("fit", "data.csv", "--target", "y", "--out", "model.json")
    printed = command("validate", "model.json", "data.csv", "--resamples", "5", "--json")[0]
    (note,) = json.loads(printed)["notes"]
    assert "for each coefficient" in note
