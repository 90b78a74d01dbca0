"""A message to a user of the command line names flags and commands, never Python's calls."""

import ast
import re
from pathlib import Path

import pytest
import typer

import oddsmith
from oddsmith.cli.main import app
from oddsmith.cli.messages import COMMANDS, with_flags_named
from tests.samples import loans

PACKAGE = Path(oddsmith.__file__).parent
ROOT = typer.main.get_command(app)
FLAGS = {
    flag
    for command in ROOT.commands.values()
    for each in command.params
    for flag in (*each.opts, *each.secondary_opts)
    if flag.startswith("--")
}
IN_FORMULAS = {"C", "I", "bins", "cut", "ns", "poly", "s", "spline", "strata"}
# The first are only reached from Python, and the others only from the command line.
PYTHON_ONLY = "estimators", "sklearn", "options/foreign", "options/spec", "model/habits", "kernels"
COMMAND_ONLY = "cli", "native", "service/spamd", "filtering/learning"


def sentences():
    """Each string of several words in the source, apart from docstrings, with its file."""
    for path in PACKAGE.rglob("*.py"):
        name, nodes = path.relative_to(PACKAGE).as_posix(), ast.walk(ast.parse(path.read_bytes()))
        docstrings = set()
        for node in nodes:
            if isinstance(node, ast.Expr):
                docstrings.add(node.value)
            elif isinstance(node, ast.Constant) and node not in docstrings:
                is_shared = not name.startswith((*PYTHON_ONLY, *COMMAND_ONLY))
                if is_shared and re.search(r"[a-z] [a-z]+ [a-z]", str(node.value)):
                    yield name, node.value


def test_no_message_names_a_flag_that_python_lacks():
    assert [each for each in sentences() if re.search(r" \(?--[a-z]", each[1])] == []


def test_every_option_and_call_in_a_message_has_its_flag_or_command():
    bare = "|".join(flag[2:].replace("-", "_") for flag in FLAGS if "-" in flag[2:])
    any_name = "|".join(flag[2:].replace("-", "_") for flag in FLAGS)
    python = (
        rf"\b(?:{bare})\b|(?<=[ (])(?:{any_name})=(?=[ .,)])|(?<=[Ll]eave )(?:{any_name})(?= out)|"
    )
    python += r"\b\w+=(?:True|False|')|[\w.]+(?=\(\))"
    left = [
        (name, found)
        for name, text in sentences()
        for found in re.findall(python, with_flags_named(text, FLAGS))
        if found not in IN_FORMULAS
    ]
    # No command can pass its data wrongly, and the last is a formula's argument.
    assert sorted(left) == [
        ("api.py", "fit"),
        ("api.py", "formula='"),
        ("api.py", "oddsmith.LogisticRegression"),
        ("terms/kinds/smooth.py", "bs='"),
    ]


def test_the_commands_that_messages_name_exist():
    assert {each.split()[1] for each in COMMANDS.values()} <= set(ROOT.commands)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("To keep them, use missing='impute'.", "To keep them, use --missing impute."),
        ("Name it with cluster=.", "Name it with --cluster."),
        ("Use scorecard=True, or firth=False.", "Use --scorecard, or --no-firth."),
        ("Use special=[], or time=False.", "Use --special none, or --time none."),
        ("Give order=['low', 'very high'].", "Give --order 'low,very high'."),
        ("Use oddsmith.read(data, decimal=',') or '.'.", "Use --decimal ',' or '.'."),
        ("Use term_tests(), or s(age, by='sex').", "Use oddsmith test, or s(age, by='sex')."),
        ("A row's 'l2=0' is not l2=1e-4, or x=1.", "A row's 'l2=0' is not --l2 0.0001, or x=1."),
        ("The level order=[a b] has no rows.", "The level order=[a b] has no rows."),
    ],
)
def test_a_message_is_restated(message, expected):
    assert with_flags_named(message, FLAGS) == expected


def test_an_error_names_a_flag(command):
    loans().to_csv("loans.csv", index=False)
    fit = "fit", "loans.csv", "--target", "bad"
    assert (
        "--missing-points is for bins. Use --scorecard,"
        in command(*fit, "--missing-points", "worst")[2]
    )
    assert command(*fit, "--max-iter", "0")[2].startswith("Error: --max-iter cannot be 0.")


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_a_saved_note_is_in_the_terms_of_whoever_shows_it(command):
    rows = loans()[["bad", "age", "months"]]
    rows.assign(age=rows.age.mask(rows.index < 200)).to_csv("loans.csv", index=False)
    made = command("fit", "loans.csv", "--target", "bad", "--out", "m.json", "--report", "r.html")
    for shown in made[0], command("show", "m.json")[0], Path("r.html").read_text("utf-8"):
        assert "--missing impute" in " ".join(shown.split())
        assert "missing=" not in shown
    assert "missing='impute'" in str(oddsmith.load("m.json"))
