"""Missing values and special codes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import oddsmith


def confounded(seed, rows=1500):
    """`x` has no effect, but goes with three numbers and a category that do."""
    random = np.random.default_rng(seed)
    z = (random.normal(size=(3, rows)) + random.normal(size=rows)) / np.sqrt(2)
    group = random.integers(3, size=rows)
    harm = 0.45 * z.sum(axis=0) + 0.8 * (group - 1)
    x, y = (1 * (random.random(rows) < expit(harm + shift)) for shift in (0, -1))
    columns = {"x": x, "a": z[0], "b": z[1], "c": z[2], "g": np.array(list("pqr"))[group], "y": y}
    return pd.DataFrame(columns), random


GAPS = {
    "one number": lambda data, lots: {"a": lots[0] < 0.3},
    "a category": lambda data, lots: {"g": lots[0] < 0.3},
    "together": lambda data, lots: dict.fromkeys("abc", lots[0] < 0.3),
    "each apart": lambda data, lots: dict(zip("abcg", lots < 0.2, strict=True)),
    "more in one arm": lambda data, lots: {"a": lots[0] < 0.1 + 0.4 * data.x},
}


def with_gaps(seed, pattern="each apart", rows=1500):
    data, random = confounded(seed, rows)
    gaps = GAPS[pattern](data, random.random((4, rows)))
    return data.assign(**{name: data[name].mask(where) for name, where in gaps.items()})


@pytest.mark.parametrize("pattern", GAPS)
def test_intervals_cover_with_a_confounder_missing(pattern):
    found = pd.DataFrame(
        oddsmith.fit(with_gaps(seed, pattern), "y").coefficients().loc["x"] for seed in range(150)
    )
    assert abs(found.estimate.mean()) < found.std_error.mean() / 2
    assert ((found.lower < 0) & (found.upper > 0)).mean() > 0.9


def test_a_gap_gets_the_regression_on_the_other_predictors():
    data = with_gaps(0, "one number", 20_000)
    guesses = smf.ols("a ~ x + b + c + g", data).fit().predict(data)
    filled = data.assign(a=data.a.fillna(guesses), gap=1 * data.a.isna())
    expected = smf.logit("y ~ x + a + gap + b + c + g", filled).fit(disp=False)
    found = oddsmith.fit(data, "y").coefficients().estimate[["x", "a", "a[missing]"]]
    assert found.to_numpy() == pytest.approx(expected.params[["x", "a", "gap"]], abs=1e-3)


def test_fills_ignore_the_outcome_and_the_other_rows(tmp_path):
    data = with_gaps(0)
    model = oddsmith.fit(data, "y")
    assert (
        model.schema.fills == oddsmith.fit(data.assign(y=data.y[::-1].to_numpy()), "y").schema.fills
    )
    model.save(tmp_path / "model.json")
    whole, loaded = (
        model.predict_log_odds(data.drop(columns="y")),
        oddsmith.load(tmp_path / "model.json"),
    )
    assert [
        loaded.predict_log_odds(row)[0] for row in data[:30].to_dict("records")
    ] == pytest.approx(whole[:30], abs=1e-13)
    assert model.explain(data).sum(axis=1).to_numpy() == pytest.approx(whole)


def test_one_wild_value_does_not_spoil_the_fills():
    data = with_gaps(0, "one number")
    wild = data.copy()
    wild.loc[data.index[(data.y == 1) & data.a.notna()][0], "a"] = 1e7
    one, other = (oddsmith.fit(each, "y").coefficients().estimate for each in (data, wild))
    assert one.to_numpy() == pytest.approx(other.to_numpy(), abs=0.03)


@pytest.mark.parametrize(("gaps", "marked"), [(9, False), (10, True)])
@pytest.mark.parametrize("options", [{}, {"l2": 0.01}])
def test_few_gaps_get_no_coefficient(gaps, marked, options):
    data, _ = confounded(0)
    data.loc[: gaps - 1, ["a"]] = np.nan
    data.loc[100 : 99 + gaps, ["g"]] = None
    model = oddsmith.fit(data, "y", **options)
    assert ("a[missing]" in model.names, "g[missing]" in model.names) == (marked, marked)
    assert model.rows == len(model.predict(data)) == 1500


def test_a_formula_leaves_incomplete_rows_out_and_says_so():
    data = with_gaps(0)
    expected = smf.logit("y ~ x + a + g", data).fit(disp=False)
    left_out = 1500 - int(expected.nobs)
    with pytest.warns(oddsmith.OddsmithWarning, match=f"Left out {left_out} of 1,500"):
        model = oddsmith.fit(data, formula="y ~ x + a + g")
    assert model.log_likelihood == pytest.approx(expected.llf)
    assert f"{left_out} left out for a missing predictor" in " ".join(str(model)[:400].split())
    assert model.term_tests(data).df["g"] == 2
    with pytest.warns(oddsmith.OddsmithWarning, match="missing"):
        assert model.predict_proba(data).notna().all(axis=None)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ x + a", {"l2": 0.1}), ("y ~ x + bins(a)", {}), ("y ~ x + a", {"missing": "fill"})],
)
def test_a_formula_for_prediction_keeps_every_row(formula, options):
    assert oddsmith.fit(with_gaps(0), formula=formula, **options).rows == 1500


@pytest.mark.parametrize("kept", [[], [1]])
def test_too_few_complete_rows_name_the_way_out(kept):
    data, _ = confounded(0)
    data = data.assign(
        a=data.a.where(data.index % 2 == 0),
        b=data.b.where((data.index % 2 == 1) | data.y.isin(kept)),
    )
    with pytest.raises(oddsmith.OddsmithError, match=r"gaps in 'a' and 'b'.*missing='fill'"):
        oddsmith.fit(data, formula="y ~ x + a + b")


def coded(code, rows=40, shift=50):
    data, _ = confounded(0)
    data["a"] = (shift + 5 * data.a).round()
    data.loc[: rows - 1, "a"] = code
    return data


@pytest.mark.parametrize("code", [-9, -999, 999, 99999])
def test_a_code_is_fitted_as_a_gap_would_be(code):
    model, gaps = oddsmith.fit(coded(code), "y"), oddsmith.fit(coded(np.nan), "y")
    assert model.names == [name.replace("missing", str(code)) for name in gaps.names]
    assert model.estimates == pytest.approx(gaps.estimates)
    record = coded(code).iloc[0].to_dict()
    assert model.predict_log_odds(record)[0] == pytest.approx(
        gaps.predict_log_odds(coded(np.nan))[0]
    )


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (coded(99, shift=80), {}),
        (coded(99, shift=65), {}),
        (coded(-9, shift=0), {}),
        (coded(999, rows=1), {}),
        (coded(998), {}),
        (coded(-999), {"special": []}),
        (coded(-999), {"special": {"a": []}}),
    ],
)
def test_other_values_are_amounts(data, options):
    expected = smf.logit("y ~ x + a + b + c + g", data).fit(disp=False)
    assert oddsmith.fit(data, "y", **options).log_likelihood == pytest.approx(expected.llf)


def test_codes_in_formulas_bins_and_by_declaration():
    assert "a[-999]" in oddsmith.fit(coded(-999), formula="y ~ log(a)").names
    assert oddsmith.fit(coded(999), formula="y ~ I(a == 999)").names == ["Intercept", "I(a == 999)"]
    assert "code -999" in set(oddsmith.fit(coded(-999), "y", scorecard=True).scorecard()["bin"])
    assert "a[0]" in oddsmith.fit(coded(0), "y", special={"a": 0}).names


@pytest.mark.parametrize("declared", [[-1, "Refused"], {"A": -1, "b": "refused", "g": ["refused"]}])
def test_declared_values_are_missing_ever_after(declared, tmp_path):
    blank = with_gaps(0)
    spelt = blank.assign(a=blank.a.fillna(-1), g=blank.g.fillna("refused"))
    spelt = spelt.assign(b=blank.b.astype(object).fillna("refused"), c=blank.c)
    spelt.to_csv(tmp_path / "rows.csv", index=False)
    oddsmith.fit(tmp_path / "rows.csv", "y", missing_values=declared).save(tmp_path / "model.json")
    model, expected = oddsmith.load(tmp_path / "model.json"), oddsmith.fit(blank, "y")
    for data in spelt, tmp_path / "rows.csv":
        assert model.predict_log_odds(data).to_numpy() == pytest.approx(
            expected.predict_log_odds(blank)
        )
        assert model.evaluate(data).on_training_rows
    at = blank.index[blank.a.isna() & blank.b.notna() & blank.c.notna() & blank.g.notna()][0]
    assert model.predict_log_odds(spelt.loc[at].to_dict())[0] == pytest.approx(
        expected.predict_log_odds(blank)[at]
    )


def test_the_command_line_takes_codes(command):
    coded(-999).to_csv("rows.csv", index=False)
    fitting = "fit", "rows.csv", "--target", "y"
    assert "a[-999]" in command(*fitting)[0]
    assert "a[" not in command(*fitting, "--special", "none")[0]
    assert "a[missing]" in command(*fitting, "--missing-values", "a=-999")[0]
