import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddsmith
from oddsmith import FormulaError, OddsmithError
from oddsmith.result.result import result_of
from tests.samples import SLOPE, SLOPE_ERROR, loans, reference, three_sites, two_groups

R = reference("formulas")
LOANS = loans()


@pytest.mark.parametrize("expected", R["fits"], ids=lambda fit: fit["formula"])
def test_fits_match_r(expected, tmp_path):
    oddsmith.fit(LOANS, formula=expected["formula"]).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    for column in "estimate", "std_error":
        values = np.array(expected[column], dtype=float)
        np.testing.assert_allclose(model.coefficients()[column], values, rtol=1e-7)
    assert model.log_likelihood == pytest.approx(expected["log_likelihood"], rel=1e-10)
    assert model.rows == 1000
    np.testing.assert_allclose(model.predict(LOANS[:3]), model.predict(LOANS)[:3])


@pytest.mark.parametrize("column", ["age", "spike", "months"])
@pytest.mark.parametrize("expected", R["splines"], ids=lambda fit: f"{fit['rows']}-{fit['knots']}")
def test_splines_match_rms(expected, column):
    data = LOANS[: expected["rows"]].assign(spike=LOANS.amount.clip(lower=1500))
    model = oddsmith.fit(data, formula=f"bad ~ spline({column}, {expected['knots']}) + rate")
    np.testing.assert_allclose(model.predict_proba(data[:20])[True], expected[column], rtol=1e-8)


def test_a_spline_is_straight_however_far_it_is_taken():
    model = oddsmith.fit(LOANS, formula="bad ~ spline(age, knots=c(25, 35, 55))")
    log_odds = model.predict_log_odds({"age": [60, 61, 1e9 + 60]}).to_numpy()
    assert log_odds[2] - log_odds[0] == pytest.approx(1e9 * (log_odds[1] - log_odds[0]))


@pytest.mark.parametrize("term", ["spline(age)", "poly(age, 2)"])
def test_weights_equal_repeated_rows(term):
    weighted = oddsmith.fit(LOANS[:30], formula=f"amount ~ {term}", weights="rate")
    repeated = oddsmith.fit(
        LOANS.loc[LOANS.index[:30].repeat(LOANS.rate[:30])], formula=f"amount ~ {term}"
    )
    pd.testing.assert_frame_equal(weighted.coefficients(), repeated.coefficients())


def test_names():
    model = oddsmith.fit(LOANS, formula="bad ~ age * C(housing, ref='rent') + spline(months, 3)")
    assert model.names == [
        *("Intercept", "age", "housing[for free]", "housing[own]"),
        *("spline(months)[1]", "spline(months)[2]", "age:housing[for free]", "age:housing[own]"),
    ]


def test_any_column_name_works_in_backticks():
    data = LOANS.rename(columns={"age": "heavy smoker", "months": "30d_late", "rate": "größe"})
    model = oddsmith.fit(data, formula="bad ~ `heavy smoker` + `30d_late` + größe")
    assert model.names[1:] == ["heavy smoker", "30d_late", "größe"]


@pytest.mark.parametrize("left", ["cbind(events, n - events)", "events / n", "events | trials(n)"])
def test_events_out_of_trials(left):
    data = {"x": [0, 1], "events": [2, 6], "n": [10, 10]}
    model = oddsmith.fit(data, formula=f"{left} ~ .")
    np.testing.assert_allclose(model.coefficients().loc["x"].iloc[:2], [SLOPE, SLOPE_ERROR])
    assert model.evaluate(data).auc == pytest.approx(68 / 96)
    with pytest.raises(OddsmithError, match="negative count in row 2"):
        oddsmith.fit(data | {"n": [10, 5]}, formula=f"{left} ~ x")


def test_arithmetic_is_in_float64():
    data = two_groups().assign(x=lambda data: (100 * data.x).astype("int8"))
    assert oddsmith.fit(data, formula="y ~ I(x * x)").estimates[1] == pytest.approx(SLOPE / 1e4)


def test_a_gap_is_filled_before_any_function_and_marked_once():
    data = LOANS.assign(age=LOANS.age.mask(LOANS.index % 7 == 0))
    model = oddsmith.fit(data, formula="bad ~ log(age) * months + I(age^2)", missing="fill")
    complete = oddsmith.fit(data.dropna(), formula="bad ~ log(age) * months + I(age^2)")
    assert model.names[2] == "age[missing]"
    np.testing.assert_allclose(np.delete(model.estimates, 2), complete.estimates, rtol=1e-9)
    gaps = data[data.age.isna()]
    filled = complete.predict_log_odds(gaps.assign(age=data.age.median()))
    np.testing.assert_allclose(model.predict_log_odds(gaps), filled + model.estimates[2])
    assert oddsmith.fit(data, formula="bad ~ months", missing="drop").rows == 1000
    assert oddsmith.fit(data, formula="bad ~ spline(age)", missing="drop").rows == 857


def test_the_dot_skips_identifiers_and_marked_columns_enter_once():
    model = oddsmith.fit(LOANS[["bad", "rate"]].assign(id=range(1000)), formula="bad ~ . + C(rate)")
    assert model.names[1:] == ["rate[2]", "rate[3]", "rate[4]"]


def test_large_interactions_stay_sparse_and_equal_small_ones():
    formula = "bad ~ age * housing + housing * tenure"
    small, large = (
        oddsmith.fit(each, formula=formula) for each in (LOANS, pd.concat([LOANS] * 200))
    )
    np.testing.assert_allclose(large.estimates, small.estimates, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("bad ~ agee", "Did you mean 'age'?\n  bad ~ agee\n        ^"),
        ("bad ~ age +", "needed here.\n  bad ~ age +\n             ^"),
        ("bad age", "needs a ~"),
        ("bad ~ (age", "A ) or"),
        ("bad ~ 30d_late", "backticks"),
        ("bad ~ splne(age)", "Did you mean 'spline'"),
        ("bad ~ age^2", "write I(age^2)"),
        ("bad ~ 2 * age", "inside I()"),
        ("bad ~ spline(age, 2)", "from 3 to"),
        ("bad ~ __import__('os').system('true')", "operator is missing"),
        ("bad ~ eval('1')", "'eval' is not a function"),
        ("bad ~ I(age.__class__)", "no column"),
        ("bad ~ " + "(" * 60 + "age" + ")" * 60, "more than 50 deep"),
        ("bad ~ " + "age + " * 20_000 + "age", "limit is 100,000"),
        ("bad ~ " + "*".join(f"I(age + {each})" for each in range(40)), "10,000 terms"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_is_pointed_at(formula, message):
    with pytest.raises(FormulaError) as caught:
        oddsmith.fit(LOANS, formula=formula)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(x)", r"log\(x\) is undefined or infinite in row 1"),
        ("y ~ spline(x)", "too few distinct values"),
        ("y ~ C(x, ref=7)", "no level '7'"),
        ("y ~ 0", "neither terms nor an intercept"),
    ],
)
def test_a_formula_that_the_data_cannot_bear(formula, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(two_groups(), formula=formula)


FUNCTIONS = ["I", "C", "log", "spline", "poly", "text", "offset", "sqrt", "cbind", "c", "exp"]
OPERATORS = ["+", "+", "-", "*", ":", "/", "^", ",", "=", "==", ">", "|", "&", " ", "~"]
PARTS = st.recursive(
    st.sampled_from(
        ["y", "x", "x", "z", "site", "site", ".", "0", "1", "3", "1e400", "'a'", "knots"]
    ),
    lambda part: (
        st.tuples(part, st.sampled_from(OPERATORS), part).map("".join)
        | st.tuples(st.sampled_from([*FUNCTIONS, "", "-", "!"]), part).map("{0[0]}({0[1]})".format)
    ),
    max_leaves=7,
)


@pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
@settings(max_examples=400)
@given(
    st.tuples(st.just("y") | PARTS, PARTS).map("~".join) | st.text(max_size=12).map("y~x{}".format)
)
def test_any_formula_gives_a_model_or_our_error(formula):
    data = three_sites().assign(x=np.sqrt(np.arange(1, 13)), z=[1, None, 3, 0] * 3)
    try:
        model = oddsmith.fit(data, formula=formula)
    except OddsmithError:
        return
    assert len(model.predict(data)) == 12
    assert result_of(model).target in str(model)
