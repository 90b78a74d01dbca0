import base64
import html
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import oddsmith
from tests.samples import groups, loans
from tests.terms.test_words import messages

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

LOANS = loans()
HOSTILE = "<script>window.ran = 1</script> $x_ & 年齢"


def written(model, data, folder, **options):
    model.report(folder / "report.html", data, resamples=10, **options)
    return (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (LOANS, {"formula": "housing ~ age + bad"}, "housing = rent"),
        (LOANS, {"formula": "log(amount) ~ poly(age, 2) + tenure", "cluster": "months"}, "Wald F"),
        (LOANS, {"target": "bad", "scorecard": True, "population_rate": 0.05}, "Events so far"),
        (
            LOANS,
            {"formula": "cbind(credits, 4 - credits) ~ age", "l1": "cv"},
            "10-fold cross-validation",
        ),
        (messages(), {"target": "y"}, "most telling words"),
        (groups("x", {0: (4, 10), 1: (5, 5)}), {"target": "y"}, "penalised likelihood ratio"),
        (LOANS, {"formula": "bad ~ 1"}, "Equation"),
    ],
    ids=["classes", "linear", "scorecard", "trials", "text", "separated", "intercept"],
)
def test_it_adapts_to_the_model(data, options, expected, tmp_path):
    page = written(oddsmith.fit(data, **options), data, tmp_path)
    assert expected in page
    assert not re.search(r"\bnan\b", re.sub(r"data:[^\"]*", "", page), re.I)


def test_separation_is_explained(tmp_path):
    data = groups("x", {0: (4, 10), 1: (5, 5)})
    page = written(oddsmith.fit(data, "y"), data, tmp_path)
    assert re.search(r'class="caution">[^<]*predicted perfectly by \S*x\S* [^<]*finite', page)
    assert "penalised profile likelihood" in page


def test_rows_left_out_are_counted(tmp_path):
    data = LOANS.assign(age=LOANS.age.mask(LOANS.index < 200))
    model = oddsmith.fit(data, formula="bad ~ age", missing="drop")
    page = written(
        replace(model, statistics=replace(model.statistics, incomplete=200)), data, tmp_path
    )
    assert "200 (20.0%)" in page
    assert "200 rows of 1,000 had a missing predictor" in page


def test_intervals_follow_how_the_rows_were_drawn(tmp_path):
    data = LOANS.assign(w=LOANS.age / 7)
    page = written(
        oddsmith.fit(data, formula="bad ~ months", weights="w", cluster="age"), data, tmp_path
    )
    assert "allowing for the clusters" in page
    assert "sampling weights" in page
    assert "profile likelihood" not in page


def test_the_printed_equation_gives_the_models_predictions(tmp_path):
    model = oddsmith.fit(LOANS, formula="bad ~ spline(age, 4) + poly(months, 3) + amount")
    text = html.unescape(re.search(r"<pre>(.*)</pre>", written(model, LOANS, tmp_path), re.S)[1])
    text = re.sub(r"(\w+)\((\w+)\)\[(\d)\]", r"\1_\2_\3", text).replace("^", "**")
    score, definitions = text.split("score =")[1].split("where")
    names = {"max": np.maximum} | {name: LOANS[name] for name in LOANS}
    for line in filter(re.compile(r"  \w+ = ").match, definitions.splitlines()):
        exec(line.strip(), names)
    np.testing.assert_allclose(eval(f"({score})", names), model.predict_log_odds(LOANS), atol=1e-6)


def test_one_command_from_a_file(command):
    LOANS[:800].to_csv("train.csv", index=False)
    LOANS[800:].to_csv("test.csv", index=False)
    arguments = "--report report.html --test test.csv --by housing --resamples 10 --out model.json"
    assert command("fit", "train.csv", "--formula", "bad ~ spline(age)", *arguments.split())[2] == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Test rows (200)", "By housing", "nonlinear"))
    assert "Training rows" not in page
    assert "not the rows" in command("report", "model.json", "test.csv", "--out", "report.html")[2]
    assert "overwrite" in command("report", "model.json", "train.csv", "--out", "train.csv")[2]
    assert Path("report.html").read_text(encoding="utf-8") == page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_in_a_browser(tmp_path):
    data = LOANS.rename(columns={"age": HOSTILE}).replace({"own": HOSTILE})
    written(oddsmith.fit(data, "bad"), data, tmp_path, by="housing")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        for width in 1280, 360:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        pictures = page.evaluate(
            "[...document.images].map(image => [image.naturalWidth, image.src])"
        )
        assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
        assert HOSTILE in page.inner_text("body")
        assert page.pdf().startswith(b"%PDF")
        browser.close()
    assert ([url for url in requests if not url.startswith(("file:", "data:"))], complaints) == (
        [],
        [],
    )
    assert len(pictures) == 7
    assert all(width for width, _ in pictures)
    forest = base64.b64decode(pictures[0][1].partition(",")[2]).decode()
    assert "&lt;script&gt;" in forest
    assert "$x_" in forest
