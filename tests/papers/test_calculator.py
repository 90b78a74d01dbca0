import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import oddsmith
from tests.designs.test_everywhere import DESIGNS, patients
from tests.papers.cohorts import OWN

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
    pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning"),
]
HOSTILE = "</script><img src=x onerror='window.ran=1'> {{7*7}} & 年齢"
MODELS = {
    "curves": {
        "formula": "y ~ spline(x) * kind + cut(w, c(0, 20, Inf)) + offset(area / 10)",
        "missing": "fill",
    },
    "linear": {"formula": "score ~ poly(x, 2) + I(kind == 'a') + log(w)", "cluster": "site"},
    "card": {"formula": "y ~ x + kind", "scorecard": True},
    **{name: DESIGNS[name] for name in ("ordinal", "many levels", "random", "classes")},
}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield (found := playwright.chromium.launch(executable_path=shutil.which("chromium")))
        found.close()


def opened(browser, model, folder):
    (folder / "c.html").write_text(
        model.to_calculator(with_groups=bool(model.random_intercept)), encoding="utf-8"
    )
    page, events = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or events.append(request.url),
    )
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.goto((folder / "c.html").as_uri())
    return page, events


def results(page):
    found = page.evaluate(
        "[...document.querySelectorAll('output')].map(each => ({...each.dataset}))"
    )
    return np.array(
        [[float(each[key] or "nan") for key in ("value", "lower", "upper")] for each in found]
    )


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_with_python(name, browser, tmp_path):
    table = patients()
    model = oddsmith.fit(table, **MODELS[name])
    page, events = opened(browser, model, tmp_path)
    rows = table[:4].assign(kind=["a", None, "b", "c"], site=["s1", "s2", "s3", None])
    for at, row in rows.iterrows():
        for column, value in row.items():
            if (field := page.locator(f"select[name={column}]")).count():
                label = value if isinstance(value, str) else "(not known)"
                listed = field.locator("option").all_inner_texts()
                field.select_option(label=label if label in listed else "(another)")
            elif (field := page.locator(f"input[name={column}]")).count():
                field.fill(str(value))
        found = results(page)
        if model.uncertainty:
            expected = (
                model.predict_interval(rows.loc[[at]]).to_numpy().reshape(len(found), -1)[:, :3]
            )
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
        else:
            assert found[0, 0] == pytest.approx(
                model.predict_proba(rows.loc[[at]]).iloc[0, 1], rel=1e-9
            )
    assert events == []


def test_it_works_on_a_phone_by_keyboard_and_labels_stay_text(browser, tmp_path):
    rows = OWN.rename(columns={"age": HOSTILE}).replace({"over 50": HOSTILE})
    model = oddsmith.fit(rows[[HOSTILE, "size", "relapse"]], "relapse", labels={"relapse": HOSTILE})
    page, events = opened(browser, model, tmp_path)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert "Outside" not in page.inner_text("body")
    for keys in ("Tab", "1", "2", "0", "Tab", "ArrowDown"):
        page.keyboard.press(keys)
    expected = model.predict_proba({HOSTILE: 120, "size": HOSTILE}).iloc[0, 1]
    assert page.inner_text("output") == f"{expected:.1%}"
    assert "Outside the training range, 24 to 90" in page.inner_text("body")
    assert page.inner_text("#drivers").count(HOSTILE) == 1
    assert (page.evaluate("[window.ran, document.images.length]"), events) == ([None, 0], [])
