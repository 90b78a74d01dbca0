"""What weights mean, and what the unit of a robust error is."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import oddsmith
from oddsmith.terms.kinds.spline import harrell_knots
from tests.samples import customers, reference

R = reference("weights")
ROWS = pd.DataFrame(R["rows"])
# A survey's errors are the sandwich's, with one row's worth of correction.
LINEARISED = np.multiply(R["sampled"]["HC0"], (80 / 79) ** 0.5)


def errors(data=ROWS, **options):
    return oddsmith.fit(data, **options).coefficients().std_error.to_numpy()


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC3"])
@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("sampled", {"formula": "y ~ x", "weights": "w"}),
        ("linear", {"formula": "level ~ x", "weights": "w"}),
        ("trials", {"formula": "k / n ~ x"}),
    ],
)
def test_a_row_is_the_unit_as_in_r(case, options, kind, either_path):
    assert errors(covariance=kind, **options) == pytest.approx(R[case][kind], rel=1e-4)


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_fractional_weights_are_sampling_weights(scale):
    data = ROWS.assign(w=ROWS.w * scale)
    model = oddsmith.fit(data, formula="y ~ x", weights="w")
    assert model.coefficients().std_error.to_numpy() == pytest.approx(LINEARISED)
    assert "AIC" not in str(model)
    assert model.term_tests(data).test["x"] == "Wald F"
    linear = np.multiply(R["linear"]["HC0"], (80 / 79) ** 0.5)
    assert errors(data, formula="level ~ x", weights="w") == pytest.approx(linear)


def test_whole_weights_count_rows_unless_told_otherwise():
    copies = ROWS.loc[ROWS.index.repeat(ROWS.site)]
    for options in {"formula": "y ~ x"}, {"formula": "k / n ~ x", "covariance": "HC3"}:
        assert errors(weights="site", **options) == pytest.approx(errors(copies, **options))
    cents = ROWS.assign(w=(100 * ROWS.w).round())
    found = errors(cents, formula="y ~ x", weights="w", weighting="sampling")
    assert found == pytest.approx(LINEARISED)


def test_several_classes_have_a_sandwich_too():
    data = customers(600).assign(w=0.5)
    expected = sm.MNLogit(data.plan, sm.add_constant(data.x0)).fit(disp=False, cov_type="HC0")
    assert errors(data, formula="plan ~ x0", weights="w") == pytest.approx(
        expected.bse.T.stack() * (600 / 599) ** 0.5
    )


def test_nearly_collinear_columns_keep_their_digits():
    data = ROWS.assign(z=ROWS.x + 1e-7 * ROWS.level)
    one, other = (errors(data, formula=f"y ~ x + {name}", weights="w") for name in ("z", "level"))
    assert one[2] == pytest.approx(1e7 * other[2], rel=1e-5)


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
def test_the_prior_ignores_the_scale_of_sampling_weights():
    data = ROWS.assign(flag=ROWS.y * (ROWS.site == 1))
    one, other = (
        oddsmith.fit(data.assign(w=data.w * scale), formula="y ~ x + flag", weights="w")
        for scale in (1, 1e-5)
    )
    assert one.method == "shrunk"
    assert one.coefficients().to_numpy() == pytest.approx(other.coefficients().to_numpy(), rel=1e-5)


def test_intervals_cover_in_a_sample_drawn_unevenly():
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        x = random.normal(size=20_000)
        y = 1 * (random.random(20_000) < expit(0.5 * x - 2))
        chance = (0.015 + 0.06 * y) * np.where(x > 0, 1.7, 1)
        data = pd.DataFrame({"x": x, "y": y, "w": 1 / chance})[random.random(20_000) < chance]
        ends = oddsmith.fit(data, formula="y ~ x", weights="w").coefficients().loc["x"]
        covered.append(ends.lower < 0.5 < ends.upper)
    assert 0.92 < np.mean(covered) < 0.98


@pytest.mark.parametrize("call", [{"formula": "rate ~ x"}, {"target": "rate"}])
def test_a_rate_with_its_trials_is_binomial(call):
    data = ROWS.assign(rate=(ROWS.k / ROWS.n).round(6))[["x", "rate", "n"]]
    model = oddsmith.fit(data, weights="n", **call)
    assert [*model.estimates, model.log_likelihood] == pytest.approx(R["rate"])
    assert model.evaluate(data).on_training_rows
    assert oddsmith.fit(data, weights="n", family="linear", **call).family == "linear"
    assert oddsmith.fit(data.assign(rate=expit(ROWS.level)), weights="n", **call).family == "linear"


def test_few_clusters_get_students_t():
    model = oddsmith.fit(ROWS, formula="y ~ x", cluster="site", covariance="HC0")
    table = model.coefficients()
    assert table.upper.to_numpy() == pytest.approx(R["clustered"])
    assert model.term_tests(ROWS).p_value["x"] == pytest.approx(table.p_value["x"])


def test_the_likelihood_follows_a_correction_to_the_population():
    model = oddsmith.fit(ROWS, formula="y ~ x", population_rate=0.05)
    risks = model.predict_proba(ROWS)[1]
    assert model.log_likelihood == pytest.approx(np.log(np.where(ROWS.y, risks, 1 - risks)).sum())


def test_knots_do_not_turn_on_how_a_hundred_sampling_weights_add_up():
    """Under 100 rows the outer knots follow another rule, and a sum may fall just short."""
    for weights in np.random.default_rng(0).uniform(0.5, 0.501, (200, 100)):
        knots = harrell_knots(np.arange(100.0), weights, 3, "spline(x)")
        np.testing.assert_allclose(knots, np.quantile(np.arange(100), [0.1, 0.5, 0.9]), atol=1.5)
