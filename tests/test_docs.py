"""Every example in the README and the manual runs, and every link leads somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, command, capsys):
    """A block of text just after a block of Python is what that prints."""
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    blocks = r"^```(\w+)\n(.*?)^```(?:\n\n```text\n(.*?)^```)?"
    for language, code, shown in re.findall(blocks, page.read_text(), re.M | re.S):
        if language == "python":
            if "import torch" in code:
                pytest.importorskip("torch")
            capsys.readouterr()
            exec(compile(code, page.name, "exec"), names)
            assert not shown or capsys.readouterr().out.split() == shown.split()
        if language == "sh":
            for line in re.findall(r"(?:^|/)oddsmith (.*)", code.replace("\\\n", ""), re.M):
                assert command(*shlex.split(line, comments=True))[2] == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", each.replace(" ", "-")) for each in headings]


def test_the_method_pictures_can_be_drawn_again(tmp_path):
    runpy.run_path(str(ROOT / "docs" / "pictures" / "method.py"))["draw"](tmp_path)
    shown = re.findall(r"pictures/(\S+\.png)", (ROOT / "docs" / "method.md").read_text())
    assert sorted(shown) == sorted(Path(path).name for path in tmp_path.iterdir())
