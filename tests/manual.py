"""Runs the examples of a page of the manual.

A `text` block just after a `python` or `sh` block is what that prints, and `...` in it
stands for what is left out. A picture just after either is the last figure that it draws.

`python -m tests.manual docs/tutorial.md` brings a page's shown output and pictures up to date.
"""

import contextlib
import doctest
import io
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import matplotlib
from matplotlib import pyplot

from oddsmith import OddsmithWarning
from oddsmith.cli.main import main
from tests.samples import ROOT

EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```"
    r"(?:\n\n```text\n(?P<shown>.*?)^```)?"
    r"(?:\n\n!\[[^]]*\]\((?P<picture>pictures/examples/[^)]*)\))?",
    re.MULTILINE | re.DOTALL,
)


def run(example, names):
    """What the example prints, as a terminal would show it. `names` are the page's variables."""
    pyplot.close("all")
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(terminal), warnings.catch_warnings():
        if example["language"] == "python":
            warnings.filterwarnings("ignore", category=OddsmithWarning)
            exec(compile(example["code"], "example", "exec"), names)
        else:
            lines = example["code"].replace("\\\n", "")
            with contextlib.redirect_stderr(terminal):
                for line in re.findall(r"(?:^|/)oddsmith (.*)", lines, re.MULTILINE):
                    _run_command(shlex.split(line, comments=True))
    return "".join(
        f"{line.rstrip()}\n" for line in terminal.buffer.getvalue().decode().splitlines()
    )


def _run_command(words):
    given = b""
    if "<" in words:
        words, given = words[:-2], Path(words[-1]).read_bytes()
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(given))):
        try:
            main(words)
        except SystemExit as ending:
            status = ending.code
    assert status == 0, f"{shlex.join(words)}: {status}"


def agrees(shown, printed):
    rules = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, rules)


def refresh(page):
    names = {}

    def refreshed(example):
        printed = run(example, names)
        if example["picture"]:
            pyplot.gcf().savefig(page.parent / example["picture"], dpi=80, bbox_inches="tight")
        if example["shown"] is None or agrees(example["shown"], printed):
            return example[0]
        print(f"{page.name}: new output for {example['code'].splitlines()[-1]}")
        return example[0].replace(f"```text\n{example['shown']}", f"```text\n{printed}")

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "examples", "examples")
        page.write_text(EXAMPLE.sub(refreshed, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    matplotlib.use("agg")
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
