"""What a cell means: units, words among numbers, codes, and NA among labels."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.terms.columns.notation import learn_notation
from oddsmith.util import memory
from tests.samples import risk_of_a_gap

RANDOM = np.random.default_rng(5)
X = RANDOM.uniform(1, 60, 600).round(1)
Y = 1 * (RANDOM.random(600) < expit(X / 15 - 2))


def written(form, values=X):
    return [form.format(each) for each in values]


def saved(model, tmp_path):
    model.save(tmp_path / "model.json")
    return oddsmith.load(tmp_path / "model.json")


def risks(model, values):
    return model.predict_proba({"x": values})[1].tolist()


@pytest.mark.parametrize("form", ["{}%", "{} months", "{}kg", "{} mg/dL", "${}", "USD {}", "{} °C"])
def test_one_unit_leaves_a_number(form, tmp_path):
    model = saved(oddsmith.fit({"x": written(form), "y": Y}, "y"), tmp_path)
    plain = oddsmith.fit({"x": X, "y": Y}, "y")
    np.testing.assert_allclose(model.estimates, plain.estimates)
    assert risks(model, [form.format(7), "9"]) == pytest.approx(risks(plain, [7, 9]))
    for other in "7 lb", "€7":
        with pytest.raises(OddsmithError, match=r"row 1. Its unit is not that of training"):
            risks(model, [other])
    with pytest.raises(OddsmithError, match="unit"):
        risks(plain, ["7k"])


@pytest.mark.parametrize(("usual", "other"), [("{}kg", "{}lb"), ("{}", "{}k"), ("{}k", "{}")])
def test_mixed_units_are_an_error(usual, other):
    with pytest.raises(OddsmithError, match=r"row 501. Its unit"):
        oddsmith.fit({"x": written(usual, X[:500]) + written(other, X[500:]), "y": Y}, "y")


def test_the_marks_of_training_settle_a_single_amount():
    amounts = (100 * X).round().astype(int)
    plain = oddsmith.fit({"x": amounts, "y": Y}, "y")
    dollars = oddsmith.fit({"x": written("${:,}", amounts), "y": Y}, "y")
    spelt = [each.replace(",", ".") for each in written("{:,}", amounts)]
    euros = oddsmith.fit({"x": written("{},00 €", spelt), "y": Y}, "y")
    assert risks(dollars, ["$1,200"]) == pytest.approx(risks(plain, [1200]))
    assert risks(euros, ["1.200"]) == pytest.approx(risks(plain, [1200]))


@pytest.mark.parametrize(
    "levels",
    [["0", "1", "2", "3+"], ["1st", "2nd", "3rd"], ["3G", "4G", "5G"], ["6 months", "2 years"]],
)
def test_a_short_scale_is_a_category(levels):
    model = oddsmith.fit({"x": np.resize(levels, 600), "y": Y}, "y")
    assert model.names[1:] == [f"x[{level}]" for level in sorted(levels)[1:]]


def censored():
    return np.select([X < 25, X > 55], ["<25", "Not done"], written("{} mg"))


def test_recurring_words_get_indicators(tmp_path):
    data = pd.DataFrame({"x": censored(), "y": Y})
    model = saved(oddsmith.fit(data, "y"), tmp_path)
    assert model.names == ["Intercept", "x", "x[<25]", "x[not done]"]
    known = (X >= 25) & (X <= 55)
    plain = oddsmith.fit({"x": X[known], "y": Y[known]}, "y")
    filled = plain.predict_log_odds({"x": np.median(X[known])}).item()
    not_done = risk_of_a_gap(filled, Y[X > 55].sum(), np.sum(X > 55))
    expected = [Y[X < 25].mean(), not_done, *risks(plain, [30])]
    assert risks(model, ["<25", "NOT DONE", "30"]) == pytest.approx(expected)
    assert risks(model, "<25") == pytest.approx(expected[:1])
    assert model.drift(data).psi["x"] == pytest.approx(0, abs=1e-9)
    slope = plain.marginal_effects({"x": X[known]}).estimate["x"]
    assert model.marginal_effects(data).estimate["x"] == pytest.approx(slope, rel=1e-4)
    assert model.contrast({"x": "<25"}, {"x": "<25"}).estimate == 0
    with pytest.raises(OddsmithError, match="'<2' in row 1"):
        risks(model, ["<2"])


@pytest.mark.parametrize("formula", ["y ~ log(x)", "y ~ spline(x, 3)", "y ~ bins(x)"])
def test_a_word_has_its_own_risk_in_any_term(formula):
    model = oddsmith.fit({"x": censored(), "y": Y}, formula=formula)
    assert risks(model, ["<25"]) == pytest.approx([Y[X < 25].mean()])


def test_a_lone_word_is_an_error():
    with pytest.raises(OddsmithError, match="'oops' in row 600"):
        oddsmith.fit({"x": [*censored()[:-1], "oops"], "y": Y}, "y")


def test_tickets_are_identifiers():
    numbers = np.random.default_rng(1).integers(3000, 3900, 600)
    fares = [f"{['', '', 'PC ', 'A/5 '][each % 4]}{each}" for each in numbers]
    assert oddsmith.fit({"x": X, "issued": fares, "y": Y}, "y").names == ["Intercept", "x"]


@pytest.mark.parametrize("levels", [["low", "high", "NA"], ["M", "F", "NA"], ["YES", "NO", "?"]])
def test_na_among_labels_is_missing(levels):
    data = {"x": np.resize(levels, 600), "y": Y}
    assert oddsmith.fit(data, "y", missing="drop").rows == 400
    assert oddsmith.fit(data, "y").names[-1] == "x[missing]"


def test_na_among_codes_like_it_is_a_level(tmp_path):
    data = {"x": np.resize(["DE", "FR", "NA"], 600), "y": Y}
    model = saved(oddsmith.fit(data, "y", missing="error"), tmp_path)
    assert risks(model, ["NA"]) == pytest.approx([Y[2::3].mean()])


@pytest.mark.parametrize(
    "classes", [["No", "Yes", "Y"], ["<=50K", ">50K", ">50K."], ["Male", "Female", "F"]]
)
def test_a_target_spelt_two_ways_is_refused(classes):
    data = {"x": X, "y": np.resize(classes, 600)}
    with pytest.raises(OddsmithError, match="look like one"):
        oddsmith.fit(data, "y")
    assert len(oddsmith.fit(data, "y", family="multinomial").classes) == 3


@pytest.mark.parametrize("classes", [["A", "A+", "A-"], ["A", "AB", "B"], ["cat", "cow", "dog"]])
def test_classes_that_only_look_alike_are_kept(classes):
    assert len(oddsmith.fit({"x": X, "y": np.resize(classes, 600)}, "y").classes) == 3


def test_a_huge_crossing_is_refused_before_it_is_made(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**8)
    data = {"a": X, "b": X[::-1], "c": np.roll(X, 1), "d": np.roll(X, 2), "y": Y}
    with pytest.raises(OddsmithError, match=r"20,736 columns.*Cross fewer"):
        oddsmith.fit(data, formula="y ~ " + ":".join(f"poly({name}, 12)" for name in "abcd"))


def damaged(text, random):
    letters = list(text)
    for _ in range(random.integers(1, 4)):
        at = random.integers(len(letters) + 1)
        pieces = [*"()~+-*/:^.,'`=<%$ 09e\0٣²é", "", "", "1e999", "9" * 30, "inf", "Q5", "T99:99"]
        letters[at : at + random.integers(2)] = [pieces[random.integers(len(pieces))]]
    return "".join(letters)


def test_damaged_cells_give_a_result_or_an_error():
    random = np.random.default_rng(0)
    cells = ["$1,200.50", "1.234,5 €", "13.5%", "-1e5", "<5", "Dec-11", "07Jun2014:10:30", "2011Q4"]
    for cell in [*cells, "13/01/2024 10:30:15.5 pm +05:30", "20140607T101500"] * 20:
        column = oddsmith.read({"x": [cell] * 3 + [damaged(cell, random)] * 2}).column("x")
        for read in column.labels, column.numbers, lambda c=column: c.days(None):
            with suppress(OddsmithError):
                read()
        with suppress(OddsmithError):
            learn_notation(column)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
def test_damaged_formulas_give_a_result_or_an_error():
    random = np.random.default_rng(0)
    data = {"a": X[:60], "b": X[60:120], "c": np.resize(["u", "v"], 60), "y": X[120:180]}
    formulas = [
        "y ~ (a + b + c)^2 - 1",
        "log(y) ~ poly(a, 2, raw=TRUE) * C(c, 'v')",
        "y ~ spline(a, c(10, 30, 50)) + offset(log(b))",
        "y ~ I(a / b^2 >= 1 & c == 'u') + `b`",
    ]
    for formula in formulas * 100:
        with suppress(OddsmithError):
            oddsmith.fit(data, formula=damaged(formula, random))
