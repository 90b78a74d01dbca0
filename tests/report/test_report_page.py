"""The report in a browser: on a desktop, on a phone and on A4."""

import base64
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.browsers import DESK, PHONE
from tests.designs.tables import study
from tests.samples import credit, loans

HOSTILE = "<script>window.ran = 1</script> $x_ & 年齢"
UNBROKEN = "a_name_of_many_words_that_has_no_space_anywhere_in_it_at_which_a_line_could_break"
# In CSS pixels. A4 is 180 mm wide within the page's margins.
A4 = 680, 1000
BROKEN_NUMBERS = """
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
"""
SMALLEST_TEXT = """return Math.min(...[...document.body.querySelectorAll("*")]
  .filter(each => each.textContent && each.getClientRects().length)
  .map(each => parseFloat(getComputedStyle(each).fontSize)))"""
PLOTS = "return [...document.images].map(each => [each.width / each.naturalWidth, each.src])"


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


def assert_legible(page):
    assert page.overflowing() == []
    assert page.run(BROKEN_NUMBERS) == []
    assert 0.75 * page.run(SMALLEST_TEXT) >= 8  # A CSS pixel is three quarters of a point.
    plots = page.run(PLOTS)
    assert plots
    for scale, source in plots:
        drawing = base64.b64decode(source.partition(",")[2]).decode()
        sizes = re.findall(r"font(?:-size)?: ([\d.]+)px", drawing)  # An SVG's units are points.
        assert scale * min(map(float, sizes)) >= 8


def test_nothing_is_cut_or_too_small(browser, report):
    for size in DESK, PHONE:
        assert_legible(browser.open(report, size))
    assert browser.open(report).lost_on_paper() == []
    if browser.driver.name == "chrome":  # Firefox cannot show a window as it would be printed.
        with browser.open(report, A4).as_printed():
            assert_legible(browser)
            tables = browser.driver.find_elements("css selector", "table")
            assert {each.value_of_css_property("display") for each in tables} == {"table"}


def test_names_stay_text_and_nothing_is_fetched(browser, tmp_path):
    data, options, by = awkward_names()
    oddsmith.fit(data, **options).report(tmp_path / "report.html", data, by=by, resamples=2)
    page = browser.open(tmp_path / "report.html")
    assert page.run("return [window.ran, document.scripts.length]") == [None, 0]
    assert HOSTILE in page.text(".forest")
    addresses = "return [...document.querySelectorAll('[src], [href]')].map(e => e.src ?? e.href)"
    assert all(each.startswith(("file:", "data:")) for each in page.run(addresses))
    assert page.complaints() == []
