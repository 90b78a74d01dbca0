import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith.result.result import result_of
from tests.designs.tables import FITS, R, assert_as_in_r, coverage, study
from tests.samples import frame_of, simulate

PIMA = "type ~ glu + skin + bmi"


def gappy(random, rows=500):
    """Gaps depend on the outcome, so the complete rows are biased, as is a fill without it."""
    z = random.normal(size=rows)
    x, kind = 0.6 * z + 0.8 * random.normal(size=rows), random.random(rows) < expit(z)
    y = random.random(rows) < expit(x - 0.5 * z + 0.7 * kind)
    lost = random.random((2, rows)) < expit(-1.5 + 1.5 * y * (z > 0))
    labels = np.where(lost[1], None, np.where(kind, "b", "a"))
    return pd.DataFrame({"x": np.where(lost[0], np.nan, x), "z": z, "kind": labels, "y": y})


@pytest.mark.parametrize(("name", "formula"), [("pima", PIMA), ("nhanes", "chl ~ age + bmi")])
def test_pool_is_as_in_r(name, formula):
    tables = pd.DataFrame(R["completions"][name]).groupby(".imp")
    model = oddsmith.pool(oddsmith.fit(table, formula=formula) for _, table in tables)
    assert_as_in_r(model, name, 1e-5)
    for column in "df", "fraction_missing":
        np.testing.assert_allclose(model.coefficients()[column], FITS[name][column], rtol=1e-4)


def test_it_is_seeded_and_the_same_on_any_threads():
    def estimates(**options):
        return oddsmith.fit(
            study("pima"), formula=PIMA, missing="impute", imputations=4, **options
        ).estimates

    np.testing.assert_array_equal(estimates(threads=1), estimates(threads=2))
    assert (estimates() != estimates(seed=1)).all()


def test_the_saved_model_has_no_donors_and_needs_no_outcome(tmp_path):
    table = gappy(np.random.default_rng(0))
    model = oddsmith.fit(table, "y", missing="impute")
    assert model.names == ["Intercept", "x", "z", "kind[b]"]
    assert (model.rows, len(result_of(model).pooling.estimates)) == (500, 20)
    model.save(tmp_path / "m.json")
    text = (tmp_path / "m.json").read_text()
    assert sum(repr(value) in text for value in table.x.dropna()) <= 3  # Its median and its range.
    risks = oddsmith.load(tmp_path / "m.json").predict_proba(table.drop(columns="y"))
    pd.testing.assert_frame_equal(risks, model.predict_proba(table))
    assert risks.notna().all(axis=None)
    one, other = model.contrast({"x": 1}, {"x": 0}), model.coefficients().loc["x"]
    assert one["upper"] == pytest.approx(other["upper"])
    assert model.term_tests(table)["p_value"]["x"] == pytest.approx(other["p_value"])


def test_with_no_gaps_it_is_the_plain_fit():
    table = study("pima").dropna()
    model, plain = (oddsmith.fit(table, formula=PIMA, missing=rule) for rule in ("impute", "auto"))
    np.testing.assert_allclose(model.covariance, plain.covariance)
    assert model.coefficients()["fraction_missing"].max() < 0.011


def test_counted_rows_are_imputed_one_by_one():
    table = gappy(np.random.default_rng(0), 4000).assign(z=lambda t: t.z > 0).drop(columns="x")
    counts = table.value_counts(dropna=False).rename("n").reset_index()
    one, other = (
        oddsmith.fit(
            rows, "y", missing="impute", weights=name, weighting="frequency"
        ).coefficients()
        for rows, name in ((table, None), (counts, "n"))
    )
    assert ((one["estimate"] - other["estimate"]).abs() < 0.5 * one["std_error"]).all()
    np.testing.assert_allclose(one["std_error"], other["std_error"], rtol=0.15)


def test_what_cannot_be_pooled():
    table = study("pima").dropna()
    models = [
        oddsmith.fit(rows, formula="type ~ spline(glu, 3)") for rows in (table[:150], table[50:])
    ]
    with pytest.raises(oddsmith.OddsmithError, match="knots"):
        oddsmith.pool(models)
    with pytest.raises(oddsmith.OddsmithError, match="two or more"):
        oddsmith.pool(models[:1])
    with pytest.raises(oddsmith.OddsmithError, match="pooled over imputations"):
        oddsmith.fit(study("pima"), formula=PIMA, missing="impute").profile_intervals(study("pima"))


def test_intervals_cover():
    def fit(random):
        return oddsmith.fit(gappy(random), "y", missing="impute", imputations=5)

    shares = coverage(fit, {"x": 1.0, "z": -0.5, "kind[b]": 0.7}, 80)
    assert shares == pytest.approx(0.95, abs=0.055)


def test_a_derived_model_has_its_crude_ratios_from_a_stream_too(tmp_path):
    rows = frame_of(*simulate(200, 3))
    rows.iloc[::7, 1] = np.nan
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    model = oddsmith.fit(rows, "y", missing="impute", imputations=3).shrink(rows, 0.8)
    streamed = model.odds_ratios(path, memory="1KB")["crude_odds_ratio"]
    alone = oddsmith.fit(rows.iloc[:, [0]].assign(y=rows["y"]), "y")
    assert streamed.iloc[0] == pytest.approx(np.exp(alone.estimates[1]))
