import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import oddsmith
from tests.report.cohorts import OTHER, OWN, R, fitted

Z = stats.norm.ppf(0.975)


@pytest.mark.parametrize("formula", R["formulas"])
def test_formulas_give_rs_coefficients(formula, tmp_path):
    fitted(formula).save(tmp_path / "m.json")
    model, expected = oddsmith.load(tmp_path / "m.json"), R["formulas"][formula]
    np.testing.assert_allclose(model.estimates, expected["estimate"], rtol=1e-6)
    np.testing.assert_allclose(model.coefficients()["std_error"], expected["error"], rtol=1e-5)
    rows = OWN[OWN.age > 30]
    exported = duckdb.sql(model.to_sql("rows")).df()["p_1"]
    np.testing.assert_allclose(exported, model.predict_proba(rows)[1], rtol=1e-9)
    assert model.validate(OWN, resamples=3).failed == 0
    assert model.marginal_effects(rows)["estimate"].abs().min() > 0


def test_a_value_outside_every_range_and_a_level_that_is_not_listed():
    model = fitted("relapse ~ cut(age, c(30, 50, 90))")
    assert model.names == ["Intercept", "cut(age)[(50,90]]"]
    with pytest.raises(oddsmith.OddsmithError, match="in no range"):
        model.predict({"age": 30})
    with pytest.raises(oddsmith.OddsmithError, match="'over 50', which the formula's levels"):
        fitted("relapse ~ factor(size, levels = c('up to 20', '21 to 50'))")
    assert fitted("factor(relapse, levels = c(1, 0)) ~ age").event == 0
    graded = oddsmith.fit(OWN, formula="ordered(size, c('up to 20', '21 to 50', 'over 50')) ~ age")
    assert graded.names[0] == "up to 20|21 to 50"


def test_crude_and_adjusted_odds_ratios():
    formula = R["formula"].replace("factor", "ordered")
    table = fitted(formula).odds_ratios(OWN, per={"age": 10})
    estimates, errors = (
        np.array(R["full"][key][1:]) * [10, 1, 1, 1, 1, 1] for key in ("estimate", "error")
    )
    assert list(table.index) == fitted().names[1:]
    np.testing.assert_allclose(table["odds_ratio"], np.exp(estimates), rtol=1e-6)
    np.testing.assert_allclose(table["lower"], np.exp(estimates - Z * errors), rtol=1e-6)
    np.testing.assert_allclose(
        table["crude_odds_ratio"][-2:], np.exp(R["crude"]["estimate"][1:]), rtol=1e-6
    )
    assert table["trend_p_value"].iloc[-1] == pytest.approx(R["trend"], rel=1e-4)
    large = OWN[OWN["size"] == "over 50"]
    assert tuple(table.loc["size[over 50]", ["rows", "events"]]) == (
        len(large),
        large.relapse.sum(),
    )
    assert table["rows"]["grade3"] == OWN.grade3.sum()
    with pytest.raises(oddsmith.OddsmithError, match="Did you mean 'age'"):
        fitted().odds_ratios(OWN, per={"ages": 10})


def test_subgroups():
    table = fitted().odds_ratios(OWN, by="menopause").xs("grade3", level="name")
    np.testing.assert_allclose(table["odds_ratio"], np.exp(R["subgroups"]), rtol=1e-6)
    np.testing.assert_allclose(table["interaction_p_value"], R["interaction"], rtol=1e-5)
    for level, own in OWN.groupby("menopause"):
        (a, b), (c, d) = pd.crosstab(own.grade3, own.relapse).to_numpy()
        assert table["crude_odds_ratio"][str(level)] == pytest.approx(a * d / b / c)
        assert table["rows"][str(level)] == c + d


def test_a_curve_has_one_odds_ratio_and_amounts_a_readable_one():
    model = fitted("relapse ~ spline(age, 4) + pgr")
    row = model.odds_ratios(OWN).loc["spline(age)"]
    high, low = map(float, row["comparison"].split(" against "))
    assert row["upper"] == pytest.approx(
        model.contrast({"age": high}, {"age": low})["odds_ratio_upper"]
    )
    lines = {line.split()[0]: line for line in str(model).splitlines() if line}
    assert " to " not in lines["spline(age)[2]"]
    assert f"{np.exp(100 * model.estimates[-1]):.3f} per 100" in lines["pgr"]


def test_external_validation():
    found = fitted().evaluate(OTHER, against=fitted("relapse ~ age + nodes"))
    assert found.auc_difference == pytest.approx(R["difference"]["estimate"])
    assert found.auc_difference_p_value == pytest.approx(R["difference"]["p_value"])
    assert found.auc_difference_interval == pytest.approx(R["difference"]["interval"])
    narrower = np.ptp(R["difference"]["interval"]) * 1.644854 / 1.959964
    assert np.ptp(found.interval("auc_difference", 0.9)) == pytest.approx(narrower)
    assert found.intervals().loc["auc", ["lower", "estimate", "upper"]].tolist() == pytest.approx(
        R["auc"]
    )
    for ours, theirs in ("brier", "Brier"), ("calibration_slope", "Slope"):
        assert getattr(found, ours) == pytest.approx(R["validated"][theirs], rel=1e-5)
    for name, fit, at in (
        ("calibration_slope", R["line"], 1),
        ("calibration_intercept", R["large"], 0),
    ):
        estimate, error = (np.atleast_1d(fit[key])[at] for key in ("estimate", "error"))
        assert found.interval(name) == pytest.approx(
            [estimate - Z * error, estimate + Z * error], rel=1e-5
        )
    assert found.sensitivity_interval == pytest.approx(R["sensitivity"])
    risks = fitted().predict_proba(OTHER)[1]
    assert found.observed_expected == pytest.approx(OTHER.relapse.sum() / risks.sum())
    assert found.negative_predictive_value == pytest.approx(1 - OTHER.relapse[risks < 0.5].mean())
    table = found.intervals()
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all()


def test_copies_of_a_cluster_do_not_narrow_intervals():
    model = oddsmith.fit(
        OWN.assign(site=OWN.index), formula="relapse ~ age + nodes", cluster="site"
    )
    once = OTHER.assign(site=OTHER.index)
    one, other = (model.evaluate(rows).intervals() for rows in (once, pd.concat([once] * 4)))
    np.testing.assert_allclose(
        one["upper"] - one["lower"], other["upper"] - other["lower"], rtol=1e-6
    )


def test_a_standardised_risk_ratio():
    row, (ratio, error) = fitted().marginal_effects(OWN, scale="ratio").loc["grade3"], R["ratio"]
    assert (row["estimate"], row["upper"]) == pytest.approx((ratio, ratio * np.exp(Z * error)))
    assert row["difference"] == pytest.approx(fitted().marginal_effects(OWN)["estimate"]["grade3"])


def test_recalibration_and_shrinkage_give_ordinary_models(tmp_path):
    model = fitted()
    model.recalibrate(OTHER).save(tmp_path / "m.json")
    again = oddsmith.load(tmp_path / "m.json")
    np.testing.assert_allclose(again.predict_proba(OTHER)[1][:5], R["recalibrated"], rtol=1e-6)
    assert again.evaluate(OTHER).on_training_rows
    assert again.evaluate(OWN).on_training_rows  # Its ranking still comes from them.
    moved = model.recalibrate(OTHER, slope=False).estimates - model.estimates
    np.testing.assert_allclose(moved, [R["large"]["estimate"], *[0] * 6], atol=1e-7)
    shrunk, slope = (
        model.shrink(OWN, resamples=20),
        model.validate(OWN, resamples=20).calibration_slope,
    )
    np.testing.assert_allclose(shrunk.estimates[1:], slope * model.estimates[1:])
    assert shrunk.predict_proba(OWN)[1].mean() == pytest.approx(OWN.relapse.mean())
    with pytest.raises(oddsmith.OddsmithError, match="fresh"):
        shrunk.validate(OWN)
    shrunk.report(tmp_path / "r.html", OWN)
    assert "shrunk by a factor of" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "formula",
    [
        R["formula"],
        "relapse ~ size * age + spline(pgr, c(0, 50, 500)) + I(nodes > 3) + cut(nodes, c(0, 1, "
        "Inf))",
    ],
)
def test_a_published_equation(formula, tmp_path):
    model = fitted(formula)
    oddsmith.from_equation(formula, model.coefficients()["estimate"]).save(tmp_path / "m.json")
    given, rows = oddsmith.load(tmp_path / "m.json"), OTHER
    pd.testing.assert_frame_equal(given.predict_proba(rows), model.predict_proba(rows))
    np.testing.assert_allclose(
        duckdb.sql(given.to_sql("rows")).df()["p_1"], model.predict_proba(rows)[1]
    )
    assert given.evaluate(rows).auc == pytest.approx(model.evaluate(rows).auc)
    assert given.recalibrate(rows).evaluate(rows).calibration_slope == pytest.approx(1)
    given.report(tmp_path / "r.html", rows)
    assert "555 test rows" in (tmp_path / "r.html").read_text()


def test_an_equation_is_checked():
    coefficients = {"Intercept": -1, "sex[male]": 0.5, "sex[female]": 0}
    with pytest.raises(oddsmith.OddsmithError, match="never saw"):
        oddsmith.from_equation("y ~ sex", coefficients).predict({"sex": "mael"})
    with pytest.raises(oddsmith.OddsmithError, match="lack 'age'"):
        oddsmith.from_equation("y ~ sex + age", coefficients)
    with pytest.raises(oddsmith.OddsmithError, match="have 'bmi'"):
        oddsmith.from_equation("y ~ sex", coefficients | {"bmi": 1})
    with pytest.raises(oddsmith.OddsmithError, match="depends on rows"):
        oddsmith.from_equation("y ~ spline(age)", coefficients)


def test_sample_sizes_are_rileys():
    # The example of pmsampsize, and the R-squared that Riley and others (2021) give for an AUC.
    found = oddsmith.sample_size(parameters=24, prevalence=0.174, r2=0.288)
    assert (found.rows, found.events, list(found.criteria.values())) == (662, 116, [623, 662, 221])
    assert oddsmith.sample_size(parameters=24, prevalence=0.174, auc=0.89).r2 == pytest.approx(
        0.288, abs=0.012
    )
    with pytest.raises(oddsmith.OddsmithError, match="either auc or r2"):
        oddsmith.sample_size(parameters=3, prevalence=0.1)


def test_table_one():
    rows = OWN.assign(age=OWN.age.mask(OWN.index < 33), patient_id=OWN.index + 1000)
    table = oddsmith.describe(rows, by="relapse", labels={"pgr": "Receptors"})
    assert list(table.columns) == ["Overall", "0", "1", "SMD"]
    assert "patient_id" not in table.index
    cases, column = rows[rows.relapse == 1], table["1"]
    assert column["tamoxifen", "n (%)"] == f"{cases.tamoxifen.sum()} ({cases.tamoxifen.mean():.1%})"
    assert column["age", "mean (SD)"] == f"{cases.age.mean():.1f} ({cases.age.std():.1f})"
    assert column["Receptors", "median (quartiles)"] == "{:.0f} ({:.0f} to {:.0f})".format(
        *cases.pgr.quantile([0.5, 0.25, 0.75])
    )
    assert table["Overall"]["age", "missing, n (%)"] == "33 (2.2%)"
