"""What a newcomer meets on the command line."""

import html
import os
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

import oddsmith
from oddsmith.cli.guide import EXAMPLES
from oddsmith.cli.main import app
from tests.samples import ROOT, loans

# These wait for a client or for standard input, or take a minute. Other tests run them.
NOT_RUN = "serve", "filter", "learn", "compile"


def test_every_command_has_a_task_and_ends_its_help_with_an_example(command):
    assert set(typer.main.get_command(app).commands) == set(EXAMPLES)
    listed = command("--help")[0]
    assert "Judge a model:" in listed
    assert "..." not in listed.partition("\n")[2]
    for name, example in EXAMPLES.items():
        assert command(name, "--help")[0].rstrip().endswith(example)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_the_examples_run(command):
    rows = loans()[["bad", "age", "months", "housing"]].rename(columns={"bad": "default"})
    rows[:700].to_csv("loans.csv", index=False)
    rows[700:].to_csv("new.csv", index=False)
    shutil.copy(ROOT / "examples/studies/colon.csv", "trial.csv")
    oddsmith.fit("loans.csv", "default", exclude="age").save("smaller.json")
    oddsmith.fit("loans.csv", "default", scorecard=True).save("card.json")
    for number in 1, 2:
        filled = rows.assign(age=rows.age.mask(rows.index < 9, 30 * number))
        oddsmith.fit(filled, "default").save(f"imputed-{number}.json")
    for name, example in EXAMPLES.items():
        if name not in NOT_RUN:
            assert command(*shlex.split(example)[1:])[2] == 0, example


def test_a_shell_completes_a_command():
    asked = {"_ODDSMITH_COMPLETE": "complete_bash", "COMP_WORDS": "oddsmith pre", "COMP_CWORD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "oddsmith"], env=os.environ | asked, capture_output=True, check=True
    )
    assert done.stdout.split() == [b"predict"]


def test_the_usual_slips_are_named(command):
    loans().to_csv("loans.csv", index=False)
    assert "as --formula" in command("fit", "loans.csv", "--target", "bad ~ age")[2]
    assert "--target or --formula" in command("fit", "loans.csv")[2]
    assert ".json file first" in command("evaluate", "loans.csv", "model.json")[2]


def test_a_derived_target_takes_a_label(command):
    loans().to_csv("loans.csv", index=False)
    labels = "--labels", "I(months==12)=a year's term,age=Age (years)"
    command("fit", "loans.csv", "--formula", "I(months == 12) ~ age", *labels, "--out", "m.json")
    page = html.unescape(oddsmith.load("m.json").to_calculator())
    assert "Risk of a year's term" in page
    assert "Age (years)" in page
