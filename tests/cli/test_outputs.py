"""Outputs appear whole or not at all, in the format of their names, and never over an input."""

import io
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import typer.core

import oddsmith
from oddsmith.report.tables import excel
from oddsmith.util import files
from tests.samples import two_groups

COMMAND = [sys.executable, "-m", "oddsmith"]
PREDICT = [*COMMAND, "predict", "model.json", "data.csv"]
read_excel = partial(pd.read_excel, engine="openpyxl")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's devices and signals")


@pytest.fixture(autouse=True)
def model(command):
    pd.concat([two_groups()] * 200).to_csv("data.csv", index=False)
    model = oddsmith.fit(two_groups(), "y")
    model.save("model.json")
    return model


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("given", ["parts/a", ["parts/a"], "parts", "parts/*", "soft", "hard"])
@pytest.mark.parametrize("opened", [False, True])
def test_no_output_replaces_an_input(model, given, opened):
    Path("parts").mkdir()
    two_groups().to_csv("parts/a", index=False)
    Path("soft").symlink_to("parts/a")
    Path("hard").hardlink_to("parts/a")
    before = contents()
    with pytest.raises(oddsmith.OddsmithError, match="overwrite an input"):
        model.report("parts/a", oddsmith.read(given) if opened else given)
    assert contents() == before


@pytest.mark.parametrize("memory", [None, "20kB"])
def test_a_model_is_not_saved_over_its_rows(memory):
    Path("data.csv").rename("rows")
    model = oddsmith.fit("rows", "y", memory=memory)
    with pytest.raises(oddsmith.OddsmithError, match="overwrite an input"):
        model.save("rows")
    oddsmith.load("model.json").save("model.json")


@on_linux
def test_redirected_inputs_are_inputs():
    before = contents()
    with Path("data.csv").open("rb") as read, Path("data.csv").open("ab") as appended:
        for arguments, streams in [
            ([*PREDICT[:-1], "-", "--out", "data.csv"], {"stdin": read}),
            (PREDICT, {"stdout": appended}),
        ]:
            done = subprocess.run(arguments, stderr=subprocess.PIPE, text=True, **streams)
            assert "overwrite an input" in done.stderr
    assert contents() == before


def test_a_model_that_cannot_be_saved_takes_its_report_with_it(command, monkeypatch):
    two_groups().to_csv("data.csv", index=False)
    monkeypatch.setattr("oddsmith.result.file.LARGEST_FILE", 10)
    before = contents()
    arguments = "fit data.csv --target y --out m.json --report r.html --resamples 2"
    assert "limit for a file" in command(*arguments.split())[2]
    assert contents() == before


def test_a_rename_that_fails_undoes_the_earlier_ones():
    def write_three():
        with files.together():
            for name in "model.json", "new", "last":
                files.write_atomically(name, b"later")
            Path("last").mkdir()

    before = contents()
    with pytest.raises(oddsmith.OddsmithError, match="Cannot write"):
        write_three()
    assert contents() == before


@on_linux
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/{}", "log.csv"])
def test_an_appended_file_is_appended_to(name):
    Path("log.csv").write_text("earlier\n")
    with Path("log.csv").open("ab") as log:
        arguments = [*PREDICT, "--out", name.format(log.fileno())]
        stdout = None if "{}" in name else log
        subprocess.run(arguments, stdout=stdout, pass_fds=[log.fileno()], check=True)
    lines = Path("log.csv").read_text().splitlines()
    assert (lines[:2], len(lines)) == (["earlier", "p_0,p_1,prediction"], 4002)


@on_linux
@pytest.mark.parametrize(
    ("name", "read"), [("pipe.parquet", pd.read_parquet), ("pipe.xlsx", read_excel)]
)
def test_a_named_pipe_is_written_to(name, read):
    os.mkfifo(name)
    with subprocess.Popen([*PREDICT, "--out", name]):
        assert len(read(io.BytesIO(Path(name).read_bytes()))) == 4000
    assert Path(name).is_fifo()


@on_linux
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('ulimit -f 8; "$@" predict model.json data.csv > ../cut', "too large"),
        ('ulimit -f 8; "$@" predict model.json data.csv --out s.csv', "too large"),
        ('ulimit -f 8; "$@" predict model.json data.csv --out s.xlsx', "too large"),
        ('"$@" predict model.json data.csv --out /dev/full', "No space"),
        ('"$@" fit data.csv --target y --out m.json > /dev/full', "No space"),
        ('"$@" predict model.json data.csv | true', "Broken pipe"),
        ('"$@" show model.json >&-', "closed"),
    ],
)
def test_a_failed_write_is_one_message(line, cause, tmp_path):
    before, settings = contents(), {"PYTHONUNBUFFERED": "1", "TMPDIR": str(tmp_path)}
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line, "bash", sys.executable, "-B", *COMMAND[1:]],
        capture_output=True,
        text=True,
        env=os.environ | settings,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert cause in done.stderr
    assert contents() == before


@on_linux
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing(name):
    before, number = contents(), signal.Signals[name]
    unread, full = os.pipe()
    os.set_blocking(full, False)
    os.write(full, bytes(2**24))
    os.set_blocking(full, True)
    # It drafts the model, and then waits to print its summary.
    with subprocess.Popen(
        [*COMMAND, "fit", "data.csv", "--target", "y", "--out", "model.json"],
        stdout=full,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as running:
        while running.poll() is None and not list(Path().glob(".oddsmith-*")):
            time.sleep(0.01)
        running.send_signal(number)
        assert name in running.communicate(timeout=60)[1]
    os.close(unread)
    os.close(full)
    assert (running.returncode, contents()) == (128 + number, before)


@on_linux
def test_a_signal_within_a_finaliser_still_stops_the_command():
    program = """
import signal, time
import oddsmith.cli.main
from oddsmith.__main__ import console

class Interrupted:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def main():
    Interrupted()
    time.sleep(30)

oddsmith.cli.main.main = main
console()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert done.returncode == 128 + signal.SIGTERM


def test_users_text_stays_text_in_a_workbook(command):
    notes = ["=1+1", "{=A1}", "007", "mailto:a", "<r><t>x</t></r>", "1e5", "é\n日"]
    pd.DataFrame({"x": 1, "=note": notes, "id": 2**60 + 1}).to_parquet("new.parquet")
    command("predict", "model.json", "new.parquet", "--keep", "=note,id", "--out", "s.XLSX")
    note, identifier, _, risk, _ = openpyxl.load_workbook("s.XLSX").active.columns
    assert [(cell.value, cell.data_type) for cell in note] == [(n, "s") for n in ["=note", *notes]]
    assert (identifier[1].value, risk[1].value) == (str(2**60 + 1), pytest.approx(0.6))


@pytest.mark.parametrize("memory", ["1GB", "20kB"])
def test_more_rows_than_a_sheet_holds_are_refused(command, monkeypatch, memory):
    arguments = [*PREDICT[3:], "--memory", memory, "--out", "s.xlsx"]
    monkeypatch.setattr(excel, "MOST_ROWS", 3999)
    assert "at most 3,999 rows" in command(*arguments)[2]
    assert not Path("s.xlsx").exists()
    monkeypatch.setattr(excel, "MOST_ROWS", 4000)
    command(*arguments)
    assert read_excel("s.xlsx")["prediction"].tolist() == two_groups()["x"].tolist() * 200


@pytest.mark.parametrize(
    "arguments",
    [
        "predict absent.json absent.csv --out scores.pdf",
        "predict absent.json absent.csv --out scores.xyz",
        "fit absent.csv --target y --out model.onnx",
        "fit absent.csv --target y --report report.docx",
        "report absent.json absent.csv --out report.pdf",
        "export absent.json --to sql --table t --out model.onnx",
        "export absent.json --out model.xyz",
    ],
)
def test_a_name_of_another_format_is_refused_before_any_work(command, arguments):
    assert "a name decides the format" in command(*arguments.split())[2]


def test_names_decide_formats(command):
    for name, start in ("s.tsv", "p_0\tp_1"), ("s.txt", "p_0,p_1"), ("scores", "p_0,p_1"):
        command(*PREDICT[3:], "--out", name)
        assert Path(name).read_text().startswith(start)
    command("export", "model.json", "--table", "t", "--out", "score.sql")
    assert "SELECT" in Path("score.sql").read_text()
    command("fit", "data.csv", "--target", "y", "--out", "model.v2")
    assert oddsmith.load("model.v2").rows == 4000


def test_a_quoted_pattern_is_left_to_us_on_windows(command, monkeypatch):
    asked, main = {}, typer.core.TyperGroup.main
    monkeypatch.setattr(
        typer.core.TyperGroup, "main", lambda *given, **named: asked.update(named) or main(*given)
    )
    command("--version")
    assert asked["windows_expand_args"] is False
