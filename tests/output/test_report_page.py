"""The report in a browser: on a desktop, on a phone and on A4."""

import base64
import re
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import oddsmith
from tests.designs.tables import study
from tests.samples import credit, loans

HOSTILE = "<script>window.ran = 1</script> $x_ & 年齢"
UNBROKEN = "a_name_of_many_words_that_has_no_space_anywhere_in_it_at_which_a_line_could_break"
# In CSS pixels. A4 is 180 mm wide within the page's margins.
VIEWS = {"desktop": ("screen", 1280), "phone": ("screen", 390), "A4": ("print", 680)}
# The marks of a forest are placed about a point, and so may reach out of their own cell.
OVERFLOWING = """() => {
  const width = document.documentElement.clientWidth;
  return [...document.body.querySelectorAll("*")].filter(each => {
    const box = each.getBoundingClientRect();
    const spills = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    return box.width && (box.left < -0.5 || box.right > width + 0.5
      || (spills && !each.closest(".plot, .axis")));
  }).map(each => `${each.tagName}: ${each.textContent.slice(0, 40)}`);
}"""
BROKEN_NUMBERS = """() => {
  const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (!node.parentElement.closest("td:not(.words), .headline")) continue;
    for (const found of node.data.matchAll(/-?\\d[\\d,.]*%?/g)) {
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, found.index + found[0].length);
      const lines = [...range.getClientRects()].filter(box => box.width).map(box => box.top);
      if (new Set(lines).size > 1) broken.push(found[0]);
    }
  }
  return broken;
}"""
SMALLEST_TEXT = """() => Math.min(...[...document.body.querySelectorAll("*")]
  .filter(each => each.textContent && each.getClientRects().length)
  .map(each => parseFloat(getComputedStyle(each).fontSize)))"""
PLOTS = "[...document.images].map(image => [image.width / image.naturalWidth, image.src])"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=program))
        launched.close()


def ten_classes():
    random = np.random.default_rng(0)
    kind = random.integers(10, size=1500)
    names = np.array([f"the diagnosis with the long name, number {at}" for at in range(10)])
    data = pd.DataFrame({"y": names[kind], "x": kind / 3 + random.normal(size=len(kind))})
    data["site"] = random.choice(["north", "south"], len(kind))
    return data, {"formula": "y ~ spline(x, 3) + site"}, "site"


def awkward_names():
    data = loans().rename(columns={"age": HOSTILE, "months": UNBROKEN})
    return data.replace({"own": HOSTILE, "rent": UNBROKEN}), {"target": "bad"}, "housing"


def large_amounts():
    data = loans().assign(amount=lambda rows: 1e6 * rows.amount)
    return data, {"formula": "amount ~ spline(age, 3) + months + housing"}, "housing"


def card():
    options = {"target": "creditability", "scorecard": True, "grades": [520, 480], "max_terms": 8}
    return credit(), options, "housing"


def survey():
    options = {"formula": "sch.wide ~ ell + stype", "weights": "pw", "cluster": "dnum"}
    return study("schools"), options, "stype"


@pytest.fixture(scope="module", params=[ten_classes, awkward_names, large_amounts, card, survey])
def report(request, tmp_path_factory):
    """The survey is validated, and the others have test rows."""
    (data, options, by), path = request.param(), tmp_path_factory.mktemp("report") / "report.html"
    own, test = (data, None) if request.param is survey else (data[300:], data[:300])
    with warnings.catch_warnings(action="ignore", category=oddsmith.OddsmithWarning):
        oddsmith.fit(own, **options).report(path, own, test=test, by=by, unseen="average")
    return path


@pytest.fixture
def page(browser):
    yield (opened := browser.new_page())
    opened.close()


def show(page, report, view):
    media, width = VIEWS[view]
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.as_uri())


@pytest.mark.parametrize("view", VIEWS)
def test_nothing_is_cut_or_too_small(page, report, view):
    show(page, report, view)
    assert page.evaluate(OVERFLOWING) == []
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert 0.75 * page.evaluate(SMALLEST_TEXT) >= 8  # A CSS pixel is three quarters of a point.
    plots = page.evaluate(PLOTS)
    assert plots
    for scale, source in plots:
        drawing = base64.b64decode(source.partition(",")[2]).decode()
        sizes = re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)  # An SVG's units are points.
        assert scale * min(map(float, sizes)) >= 8


def test_on_a4_every_table_keeps_its_columns(page, report):
    show(page, report, "A4")
    shapes = "[...document.querySelectorAll('table')].map(each => getComputedStyle(each).display)"
    assert set(page.evaluate(shapes)) == {"table"}


@pytest.mark.parametrize("report", [awkward_names], indirect=True)
def test_names_stay_text_and_nothing_is_fetched(page, report):
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    show(page, report, "desktop")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert HOSTILE in page.inner_text(".forest")
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []
    assert complaints == []
