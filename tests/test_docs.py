"""Every example in the README and the manual runs, and every link leads somewhere."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot

from tests import manual
from tests.samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    names = {}
    for example in manual.EXAMPLE.finditer(page.read_text("utf-8")):
        if "import torch" in example["code"]:
            pytest.importorskip("torch")
        printed = manual.run(example, names)
        assert example["shown"] is None or manual.agrees(example["shown"], printed), printed
        assert not example["picture"] or pyplot.get_fignums()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_shown_output_goes_unchecked(page):
    assert "```text" not in manual.EXAMPLE.sub("", page.read_text("utf-8"))


def test_output_that_differs_is_caught():
    assert manual.agrees("Rows 3\n...\nAUC 0.5\n", "Rows  3\nEvent bad\nAUC 0.5\n")
    assert not manual.agrees("Rows 3\n...\nAUC 0.5\n", "Rows  3\nEvent bad\nAUC 0.6\n")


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
