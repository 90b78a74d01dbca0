"""`s()` in a formula, against mgcv's REML fits and against what a formula means without it."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import oddsmith
from tests.samples import ROOT

REFERENCE = json.loads((ROOT / "tests" / "reference" / "smooth.json").read_text())
ROWS, NEW = pd.DataFrame(REFERENCE["rows"]), pd.DataFrame(REFERENCE["new"])
*ADDITIVE, SURFACE = REFERENCE["fits"]
LINKS = {"binomial": logit, "gaussian": np.asarray, "poisson": np.log}


def against_mgcv(theirs):
    """The model, and its predictors' distances and errors, each over mgcv's errors."""
    model = oddsmith.fit(ROWS, formula=theirs["formula"], family=theirs["family"])
    middle, lower, upper = LINKS[theirs["family"]](model.predict_interval(NEW).to_numpy().T[:3])
    errors = np.array(theirs["error"])
    return model, (middle - theirs["predictor"]) / errors, (upper - lower) / 3.92 / errors


@pytest.mark.parametrize("theirs", ADDITIVE, ids=lambda each: each["family"])
def test_additive_fits_are_mgcvs(theirs, either_path):
    model, distances, errors = against_mgcv(theirs)
    assert np.abs(distances).max() < 0.25
    np.testing.assert_allclose(errors, 1, atol=0.05)
    assert 1 + model.importance()["edf"].sum() == pytest.approx(theirs["edf"], abs=1)


def test_a_surface_is_within_the_band_of_mgcvs():
    model, distances, _ = against_mgcv(SURFACE)
    assert np.abs(distances).max() < 2.5
    assert np.mean(np.abs(distances) < 1.96) >= 0.95
    assert set(model.importance().index) == {"s(a)", "s(b)", "s(a, b)"}


def test_a_curve_that_is_a_line_gives_the_plain_fit():
    random = np.random.default_rng(0)
    x = np.repeat(np.arange(10.0), 50)
    noise = random.normal(size=(10, 50))
    rows = pd.DataFrame({"x": x, "y": 2 * x + (noise - noise.mean(axis=1, keepdims=True)).ravel()})
    smooth, plain = (oddsmith.fit(rows, formula=each) for each in ("y ~ s(x)", "y ~ x"))
    pd.testing.assert_frame_equal(smooth.predict_interval(rows), plain.predict_interval(rows))
    assert smooth.importance()["edf"].item() == pytest.approx(1)


def test_shrunk_levels_are_those_of_the_analysis_of_variance():
    """In a balanced design, REML's variance components are those of the mean squares."""
    random = np.random.default_rng(1)
    values = random.normal(size=(12, 1)) + 2 * random.normal(size=(12, 8))
    rows = pd.DataFrame({"site": np.repeat(list("abcdefghijkl"), 8), "y": values.ravel()})
    means = values.mean(axis=1)
    kept = 1 - values.var(axis=1, ddof=1).mean() / (8 * means.var(ddof=1))
    model = oddsmith.fit(rows, formula="y ~ s(site)")
    expected = means.mean() + kept * (means - means.mean())
    np.testing.assert_allclose(model.predict(rows[::8]), expected, atol=2e-3)
    assert model.predict(pd.DataFrame({"site": ["new"]})).item() == pytest.approx(means.mean())


def test_a_smooth_term_holds_its_columns_own():
    alone, twice = (
        oddsmith.fit(ROWS[["sick", "a", "site"]], formula=f"sick ~ {each}s(a) + s(site)")
        for each in ("", ". + ")
    )
    np.testing.assert_allclose(twice.estimates, alone.estimates)


def test_ordinary_terms_are_still_aliased_and_kept_finite():
    rows = ROWS.assign(copy=2 * ROWS["line"], rare=(ROWS.index < 40) & (ROWS["sick"] == 1))
    with pytest.warns(oddsmith.SeparationWarning):
        model = oddsmith.fit(rows, formula="sick ~ s(a) + line + copy + rare")
    assert (model.aliased, model.separated_by) == (["copy"], ["rare"])
    assert 2 < model.coefficients().loc["rare", "estimate"] < 6


def test_a_slope_that_changes_along_a_number():
    random = np.random.default_rng(2)
    rows = pd.DataFrame({"x": random.random(3000), "z": random.normal(size=3000)})
    slopes = 1 + np.sin(6 * rows["x"])
    rows["y"] = slopes * rows["z"] + 0.3 * random.normal(size=3000)
    model = oddsmith.fit(rows, formula="y ~ s(x, by=z)")
    np.testing.assert_allclose(model.predict(rows.assign(z=1.0)), slopes, atol=0.08)


def test_bands_cover_the_curve():
    random, covered = np.random.default_rng(3), []
    grid = pd.DataFrame({"x": np.linspace(0.02, 0.98, 50)})
    for _ in range(120):
        x = random.random(800)
        y = random.random(800) < expit(1.5 * np.sin(6 * x))
        found = oddsmith.fit({"x": x, "y": y}, formula="y ~ s(x)").predict_interval(grid)
        covered.append(expit(1.5 * np.sin(6 * grid["x"])).between(found["lower"], found["upper"]))
    assert 0.93 < np.mean(covered) < 0.98


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("sick ~ s(a, b, by=sex)", {}, "not both"),
        ("sick ~ s(a, bs='cc')", {}, "cubic smoothing spline"),
        ("sick ~ s(a, k=2)", {}, "k must be"),
        ("sick ~ s(a):s(b):sex", {}, "Cross two at most"),
        ("sick ~ s(a) + (1 | site)", {}, r"write s\(group\)"),
        ("sick ~ s(a)", {"l2": 0.1}, "its own penalties"),
        ("sick ~ s(a)", {"cluster": "site"}, "no covariance, cluster"),
        ("sick ~ s(a)", {"missing": "impute"}, "impute"),
        ("sick ~ a", {"pairs": 2}, "pairs= is for a flexible model"),
    ],
)
def test_what_is_refused(formula, options, cause):
    with pytest.raises(oddsmith.OddsmithError, match=cause):
        oddsmith.fit(ROWS, formula=formula, **options)
