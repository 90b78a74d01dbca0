"""Missing values and special codes."""

import dataclasses

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import oddsmith
from oddsmith.result.result import result_of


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
    "each apart": lambda data, lots: dict(zip("abcg", lots < 0.12, strict=True)),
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


@pytest.mark.parametrize("pattern", GAPS)
def test_the_coefficients_are_those_of_the_complete_rows(pattern):
    data = with_gaps(0, pattern)
    model, expected = oddsmith.fit(data, "y"), smf.logit("y ~ x + a + b + c + g", data).fit(disp=0)
    found = model.coefficients().rename(index=lambda name: name.replace("[", "[T."))
    assert found.estimate[expected.params.index].to_numpy() == pytest.approx(expected.params)
    assert found.std_error[expected.params.index].to_numpy() == pytest.approx(expected.bse)
    assert f"AIC {expected.aic:,.2f}" in str(model)
    assert model.rows == model.evaluate(data).rows == 1500
    assert not model.odds_ratios(data).index.str.contains("missing").any()
    assert model.term_tests(data).equals(oddsmith.fit(data.dropna(), "y").term_tests(data.dropna()))


@pytest.mark.parametrize("family", ["logistic", "linear", "multinomial", "ordinal"])
def test_what_gaps_are_worth_is_the_optimum_of_a_ridge_on_their_rows(family):
    data = with_gaps(1)
    if family != "logistic":
        data["y"] = data.y + data.index % 2 + data.a.isna() * (data.index % 3)
        data["y"] = data.y.clip(upper=2)
    model = oddsmith.fit(data, "y", family=family)
    is_gap = np.char.endswith(model.names, "[missing]")
    assert is_gap.sum() == 4

    def objective(change):
        estimates = model.estimates + change
        moved = oddsmith.Model(dataclasses.replace(result_of(model), estimates=estimates))
        worths = np.atleast_2d(estimates)[:, is_gap]
        if family == "linear":
            return (np.sum((moved.predict(data) - data.y) ** 2) + np.sum(worths**2)) / 2
        worths = worths - worths.mean(axis=0) * (family == "multinomial")
        risks = moved.predict_proba(data).to_numpy()[data.index, data.y]
        return np.sum(worths**2) / 2 - np.log(risks).sum()

    for place in np.argwhere(np.broadcast_to(is_gap, model.estimates.shape)):
        step = np.zeros(model.estimates.shape)
        step[*place] = 1e-4
        assert objective(step) == pytest.approx(objective(-step), abs=1e-7)


def test_columns_that_are_missing_together_share_their_worth():
    data = with_gaps(0, "together")
    worths = oddsmith.fit(data, "y").coefficients().estimate.filter(like="missing")
    assert worths.to_numpy() == pytest.approx(worths.iloc[0])


def test_a_copy_of_a_column_with_gaps_is_aliased():
    data, random = confounded(0)
    model = oddsmith.fit(data.assign(again=data.x.mask(random.random(1500) < 0.3)), "y")
    assert model.aliased == ["again"]


def test_a_level_that_only_incomplete_rows_have_is_scored(tmp_path):
    data, _ = confounded(0)
    data.loc[:59, ["a", "g", "y"]] = np.nan, "absent", 1
    data.loc[60:99, "a"] = np.nan
    oddsmith.fit(data, "y").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    expected = smf.logit("y ~ x + a + b + c + g", data.dropna()).fit(disp=False)
    assert model.coefficients().estimate["g[r]"] == pytest.approx(expected.params["g[T.r]"])
    risks = model.predict_proba(data)[1]
    assert risks[:60].mean() > 0.85 > 0.6 > risks[60:100].mean()
    assert duckdb.sql(model.to_sql("data")).df()["p_1"].to_numpy() == pytest.approx(risks)


def test_with_under_half_complete_the_fit_is_for_prediction():
    data, random = confounded(0)
    data["a"] = data.a.mask(random.random(1500) < 0.6)
    with pytest.warns(oddsmith.OddsmithWarning, match=r"of the rows are complete.*'a'.*L2"):
        model = oddsmith.fit(data, "y")
    assert (model.method, model.rows, model.covariance) == ("penalized", 1500, None)
    with pytest.warns(oddsmith.OddsmithWarning, match="missing='impute'"):
        plain = oddsmith.fit(data, "y", l2=0)
    expected = smf.logit("y ~ x + a + b + c + g", data).fit(disp=False)
    assert plain.coefficients().std_error["x"] == pytest.approx(expected.bse["x"])


def test_a_measurement_taken_as_ordered_levels_keeps_its_intervals():
    data = with_gaps(0, "one number")[:200].assign(y=lambda rows: rows.b + rows.c)
    model = oddsmith.fit(data.drop(columns="c"), "y", family="ordinal")
    assert (model.method, model.rows) == ("ml", data.a.count())


def test_an_imputed_models_fills_ignore_the_outcome_and_the_other_rows(tmp_path):
    data = with_gaps(0)
    model, other = (
        oddsmith.fit(each, "y", missing="impute", imputations=2)
        for each in (data, data.assign(y=data.y[::-1].to_numpy()))
    )
    assert result_of(model).schema.fills == result_of(other).schema.fills
    assert result_of(model).schema.fills is not None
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
    one, other = (
        result_of(oddsmith.fit(each, "y", missing="impute", imputations=2)).schema.fills.second
        for each in (data, wild)
    )
    assert np.array(one) == pytest.approx(np.array(other), abs=0.03)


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


@pytest.mark.parametrize("codes", [[-9, -8, -7], [-8, -7], [999, 998], [-99, -98]])
def test_the_neighbours_of_a_code_are_codes(codes):
    model = oddsmith.fit(coded(np.resize(codes, 60), rows=60), "y")
    assert {name for name in model.names if "a[" in name} == {f"a[{code}]" for code in codes}


def test_a_code_that_most_rows_hold_is_a_value_of_its_own():
    data = coded(999, rows=1000)
    by_hand = data.assign(never=1 * (data.a == 999), a=data.a.replace(999, 0))
    expected = smf.logit("y ~ x + a + never + b + c + g", by_hand).fit(disp=False)
    assert oddsmith.fit(data, "y").log_likelihood == pytest.approx(expected.llf)


def test_a_code_is_imputed_as_a_gap_is():
    one, other = (oddsmith.fit(coded(code), "y", missing="impute") for code in (-999, np.nan))
    assert one.estimates == pytest.approx(other.estimates)


@pytest.mark.parametrize("family", ["logistic", "linear", "ordinal"])
@pytest.mark.parametrize("memory", [None, "1KB"])
def test_a_code_in_the_target_is_a_missing_outcome(family, memory, tmp_path):
    data, _ = confounded(0)
    data["y"] += (family != "logistic") * (data.index % 3)
    data.assign(y=data.y.mask(data.index < 30, 999)).to_csv(path := tmp_path / "a.csv", index=False)
    model = oddsmith.fit(path, "y", family=family, memory=memory)
    assert model.estimates == pytest.approx(oddsmith.fit(data[30:], "y", family=family).estimates)
    assert "took 999 for a missing outcome" in str(model)
    with pytest.warns(oddsmith.OddsmithWarning, match="30 rows with no 'y'"):
        assert model.evaluate(path).rows == 1470
    assert oddsmith.fit(path, "y", family="linear", special=[]).rows == 1500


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
