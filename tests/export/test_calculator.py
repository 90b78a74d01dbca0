"""The calculator as its reader uses it: by real keys, on a phone and on paper."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

import oddsmith
from oddsmith.result.result import result_of
from tests.browsers import DESK, PHONE, SIDEWAYS
from tests.designs.test_everywhere import DESIGNS, patients
from tests.report.cohorts import OWN
from tests.samples import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
HOSTILE = "</script><img src=x onerror='window.ran=1'> {{7*7}} & 年齢"
MODELS = {
    "curves": {
        "formula": "y ~ spline(x) * kind + cut(w, c(0, 20, Inf)) + offset(area / 10)",
        "missing": "fill",
    },
    "linear": {"formula": "score ~ poly(x, 2) + I(kind == 'a') + log(w)", "cluster": "site"},
    "card": {"formula": "y ~ x + kind", "scorecard": True},
    "probit": {"formula": "y ~ x + kind", "link": "probit", "missing": "fill"},
    "counts": {"formula": "I(abs(score)) ~ x + kind", "family": "poisson", "missing": "fill"},
    **{name: DESIGNS[name] for name in ("ordinal", "many levels", "random", "classes")},
}
PATIENT = {"age": 61, "size": "over 50", "grade3": 1, "nodes": 3, "pgr": 20}
APPLICANTS = pd.read_csv(ROOT / "examples" / "credit.csv")


@pytest.fixture(scope="module")
def clinical():
    formula = "relapse ~ spline(age, 4) + size + grade3 + log2(nodes) + log1p(pgr)"
    return oddsmith.fit(OWN, formula=formula, labels={"nodes": "Positive nodes", "age": "Age"})


@pytest.fixture(scope="module")
def card():
    grades = {"A": 540, "B": 510, "C": 480, "D": 0}
    return oddsmith.fit(APPLICANTS, "creditability", scorecard=True, grades=grades, cutoff=500)


@pytest.fixture
def page(browser, tmp_path):
    def opened(model, size=DESK):
        html = model.to_calculator(with_groups=bool(model.random_intercept))
        (tmp_path / "calculator.html").write_text(html, encoding="utf-8")
        return browser.open(tmp_path / "calculator.html", size)

    yield opened
    assert browser.complaints() == []


def enter(page, **values):
    """Into whichever of these the page asks for. `None` leaves a field empty."""
    fields = page.run(
        "return [...document.querySelectorAll('#fields [name]')].map(e => [e.name, e])"
    )
    for name, field in fields:
        if name not in values:
            continue
        text = "" if pd.isna(values[name]) else str(values[name])
        if field.tag_name == "select":
            Select(field).select_by_value(text)
        else:
            page.run("arguments[0].focus(); arguments[0].select()", field)
            ActionChains(page.driver).send_keys(Keys.BACKSPACE, text).perform()


def results(page):
    found = page.run("return [...document.querySelectorAll('output')].map(e => ({...e.dataset}))")
    return np.array([[float(each[key]) for key in ("value", "lower", "upper")] for each in found])


def risk(model, **changes):
    return pytest.approx(model.predict_proba(PATIENT | changes).iloc[0, 1], rel=1e-9)


def has_no_result(page):
    return not any(page.texts("output")) and "%" not in page.text("aside")


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_with_python(name, page):
    table = patients()
    calculator = page(model := oddsmith.fit(table, **MODELS[name]), PHONE)
    rows = table[:3].assign(kind=["b", None, "a"], site=["s1", "s2", None])
    for at, row in rows.iterrows():
        is_unlisted = name == "linear" and row["kind"] == "b"
        enter(calculator, **dict(row) | ({"kind": "(another)"} if is_unlisted else {}))
        found = results(calculator)
        if result_of(model).uncertainty:
            expected = model.predict_interval(rows.loc[[at]]).to_numpy().reshape(len(found), -1)
            np.testing.assert_allclose(found, expected[:, :3], rtol=1e-9, atol=1e-12)
        else:
            expected = model.predict_proba(rows.loc[[at]]).iloc[0, 1]
            assert found[0, 0] == pytest.approx(expected, rel=1e-9)
    assert calculator.overflowing() == []


def test_a_number_is_read_as_it_was_meant_or_not_at_all(clinical, page):
    enter(calculator := page(clinical), **PATIENT)
    for typed, meant in {"2,5": 2.5, " 2.5 ": 2.5, "1 250": 1250, "1.250,50": 1250.5}.items():
        enter(calculator, pgr=typed)
        assert results(calculator)[0, 0] == risk(clinical, pgr=meant)
    assert "Read as 1250.5" in calculator.text("#fields")
    for typed in "<5", "1 of 2", "1 2", "1,250", "1.250", "2²", "0x10", "5 mg", "1e999", "-":
        enter(calculator, pgr=typed)
        assert has_no_result(calculator), typed
        assert calculator.text("#result").strip() == "This cannot be calculated. Check pgr."
        assert calculator.text(".field:has([name=pgr]) .warning")
    enter(calculator, pgr=20, nodes="1,250")  # Nobody had over a thousand.
    assert results(calculator)[0, 0] == risk(clinical, nodes=1.25)


def test_the_training_range_tells_thousands_from_decimals(page):
    model = oddsmith.fit(
        APPLICANTS, formula="creditability ~ credit_amount", labels={"credit_amount": "Amount (DM)"}
    )
    calculator = page(model)
    for typed in "5.951", "5,951", "5.951,00", "5,951.00 DM":
        enter(calculator, credit_amount=typed)
        expected = model.predict_proba({"credit_amount": 5951})["bad"][0]
        assert results(calculator)[0, 0] == pytest.approx(expected, rel=1e-9)
        assert "Read as 5951." in calculator.text("#fields")
    calculator = page(oddsmith.from_equation("y ~ income", {"Intercept": 0, "income": 1e-5}))
    for typed in "50.000", "50,001":
        enter(calculator, income=typed)
        assert has_no_result(calculator)


def test_the_warnings_are_seen_above_a_phones_keyboard(clinical, page):
    enter(calculator := page(clinical, (375, 340)), **PATIENT | {"age": 99, "pgr": None})
    assert "Age" in calculator.text("#outside")
    box = calculator.find("#result")
    assert box.get_property("scrollHeight") <= box.get_property("clientHeight") < 170


def test_a_value_that_the_equation_cannot_take_is_named(clinical, page):
    calculator = page(clinical)
    for changes, named in ({"nodes": 0}, "Positive nodes"), ({"pgr": -3}, "pgr"):
        enter(calculator, **PATIENT | changes)
        assert has_no_result(calculator)
        assert calculator.text("#result").strip() == f"This cannot be calculated. Check {named}."
    equation = oddsmith.from_equation("y ~ a + b", {"Intercept": 0, "a": 1, "b": 1})
    enter(calculator := page(equation), a=1)
    assert calculator.text("#result").strip() == "This cannot be calculated without b."


def test_no_patient_is_invented(clinical, page):
    calculator = page(clinical)
    assert has_no_result(calculator)
    enter(calculator, age=61)
    assert has_no_result(calculator)
    calculator.find("#go-on").click()
    assert results(calculator)[0, 0] == risk(clinical, **dict.fromkeys(list(PATIENT)[1:]))
    assert "size, grade3, Positive nodes, and pgr" in calculator.text("#assumed")
    enter(calculator, **PATIENT)
    assert "assumed" not in calculator.text("#result")
    assert calculator.text("output") == f"{clinical.predict_proba(PATIENT).iloc[0, 1]:.1%}"
    calculator.find("#clear").click()
    assert has_no_result(calculator)


def test_back_and_the_wheel_change_nothing(clinical, page, tmp_path):
    enter(calculator := page(clinical, SIDEWAYS), **PATIENT)
    for name in "age", "size":
        field = calculator.find(f"[name={name}]")
        calculator.run("arguments[0].focus(); arguments[0].scrollIntoView()", field)
        wheel = ActionChains(calculator.driver)
        wheel.scroll_from_origin(ScrollOrigin.from_element(field), 0, 60).pause(0.2).perform()
    assert results(calculator)[0, 0] == risk(clinical)
    # A page that listens for this is not kept in memory, so the browser has to refill it.
    calculator.run("addEventListener('unload', () => {})")
    (tmp_path / "other.html").write_text("<p>Another page")
    calculator.open(tmp_path / "other.html").driver.back()
    calculator.wait_for("95% interval")
    assert calculator.find("[name=size]").get_property("value") == "over 50"
    assert results(calculator)[0, 0] == risk(clinical)


def test_flags_words_codes_units_and_dates(page):
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "smokes": random.integers(0, 2, 600),
            "crp": random.choice([*map(str, range(5, 60)), *["<5", "not done"] * 8], 600),
            "days": np.where(random.random(600) < 0.1, 999, random.integers(0, 30, 600)),
            "share": [f"{each}%" for each in random.integers(1, 90, 600)],
            "seen": pd.date_range("2020-01-01", periods=600),
            "y": random.integers(0, 2, 600),
        }
    )
    calculator = page(model := oddsmith.fit(table, "y"))
    assert calculator.find("[name=smokes]").text.split("\n")[1:] == ["No", "Yes"]
    assert calculator.texts(".field button") == ["<5", "not done", "999"]
    record = {"smokes": 1, "crp": "<5", "days": 999, "share": "13%", "seen": "2020-11-23"}
    enter(calculator, smokes=1, days=999, share="13 %")
    calculator.find(".field button").click()
    calculator.run("document.querySelector('[name=seen]').focus()")
    keys = ActionChains(calculator.driver)
    keys.send_keys("11232020").perform()

    def expected(**changes):
        return pytest.approx(model.predict_proba(record | changes).iloc[0, 1], rel=1e-9)

    assert results(calculator)[0, 0] == expected()
    keys.send_keys(Keys.BACKSPACE).perform()
    assert has_no_result(calculator) or "seen" in calculator.text("#assumed")
    for _ in range(2):
        keys.send_keys(Keys.ARROW_LEFT, Keys.BACKSPACE).perform()
    enter(calculator, crp="Not Done")
    assert results(calculator)[0, 0] == expected(seen=None, crp="not done")


def test_a_card_gives_what_predict_does(card, page, command):
    card.save("card.json")
    APPLICANTS[:2].to_csv("rows.csv", index=False)
    command("predict", "card.json", "rows.csv", "--out", "scores.csv")
    calculator, decisions = page(card, PHONE), set()
    for at, expected in pd.read_csv("scores.csv").iterrows():
        enter(calculator, **APPLICANTS.loc[at])
        assert calculator.text("#points") == f"{expected.points:.0f} points, grade {expected.grade}"
        decisions.add(decision := "Decline" if expected.prediction == "bad" else "Approve")
        assert calculator.text("#decision") == f"{decision} (the cut-off is 500 points)"
        assert calculator.texts("#reasons span") == expected.filter(like="reason").tolist()
        *parts, total = map(int, calculator.texts("#parts b"))
        assert sum(parts) == total == expected.points
    assert len(decisions) == 2
    assert json.loads(Path("card.json").read_text())["checksum"][:12] in calculator.text("header")

    for size in PHONE, SIDEWAYS, DESK:
        calculator.resize(size)
        calculator.run("document.querySelector('.field:last-of-type').scrollIntoView(false)")
        top, bottom = calculator.run(
            "const box = document.getElementById('points').getBoundingClientRect();"
            "return [box.top, box.bottom]"
        )
        assert 0 <= top < bottom <= size[1]
        assert calculator.overflowing() == []
    assert calculator.lost_on_paper() == []


def test_each_ratio_says_what_it_is_of(page):
    table = patients()

    def shown(design):
        calculator = page(model := oddsmith.fit(table, **DESIGNS[design]))
        enter(calculator, x=1, kind="b")
        return calculator, model

    def ratio(calculator):
        found = re.search(r"kind: b against (.)\s+([\d.]+)", calculator.text("#effects"))
        return found[1], float(found[2])

    calculator, model = shown("classes")
    for label in [each for each in model.classes if each != result_of(model).outcome.reference]:
        compared = f"{label} against {result_of(model).outcome.reference}"
        Select(calculator.find("#compared")).select_by_visible_text(compared)
        typical, found = ratio(calculator)
        log_odds = model.predict_log_odds({"x": [1, 1], "kind": ["b", typical]})[label]
        assert found == pytest.approx(np.exp(log_odds[0] - log_odds[1]), abs=0.005)
    calculator, _ = shown("ordinal")
    assert calculator.text("h1") == "Probability of each level of grade"
    assert "odds of a higher level of grade (from low up to top)" in calculator.text("#why")
    calculator, _ = shown("random")
    assert "odds of y within one group of site" in calculator.text("#why")


def test_it_works_on_a_phone_by_keyboard_and_labels_stay_text(page):
    rows = OWN.rename(columns={"age": HOSTILE}).replace({"over 50": HOSTILE})
    model = oddsmith.fit(rows[[HOSTILE, "size", "relapse"]], "relapse", labels={"relapse": HOSTILE})
    calculator = page(model, PHONE)
    keys = Keys.TAB, "120", Keys.TAB, Keys.ARROW_DOWN, Keys.ARROW_DOWN, Keys.TAB
    ActionChains(calculator.driver).send_keys(*keys).perform()
    expected = model.predict_proba({HOSTILE: 120, "size": HOSTILE}).iloc[0, 1]
    assert calculator.text("output") == f"{expected:.1%}"
    assert HOSTILE in calculator.text("#outside")
    assert "Training range: 24 to 90" in calculator.text("#fields")
    assert calculator.text("#effects").count(HOSTILE) == 2
    assert calculator.run("return [window.ran, document.images.length]") == [None, 0]
    assert calculator.overflowing() == []
