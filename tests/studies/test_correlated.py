"""Generalised estimating equations, against geepack."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddsmith
from tests.studies.tables import R, repeated, table

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
VISITS = table("breathing")
STUDIES = {
    "toenail": {"formula": "outcome ~ treatment * month", "cluster": "ID", "time": "month"},
    "breathing": {"formula": "good ~ arm + age + baseline", "cluster": "patient", "time": "visit"},
}


def fitted(rows=VISITS, **options):
    return oddsmith.fit(rows, **STUDIES["breathing"] | {"correlation": "exchangeable"} | options)


@pytest.mark.parametrize("case", R["gee"])
def test_as_in_r(case):
    (name, family, structure), expected = case.split(), R["gee"][case]
    options = STUDIES[name] | {"link" if family == "probit" else "family": family}
    rows = table(name).sample(frac=1, random_state=0)
    for covariance, errors in (None, "error"), ("HC3", "small"):
        model = oddsmith.fit(rows, **options, correlation=structure, covariance=covariance)
        assert_allclose(model.estimates, expected["estimate"], rtol=1e-5)
        assert_allclose(model.coefficients().std_error, expected[errors], rtol=1e-5)
        assert model.correlation == pytest.approx(expected["correlation"], rel=1e-6)


def test_without_a_time_the_rows_are_in_order():
    model = fitted(VISITS.sort_values("visit"), correlation="ar1", time=None)
    assert_allclose(model.estimates, R["gee"]["breathing logistic ar1"]["estimate"], rtol=1e-5)


def test_few_clusters_get_the_small_sample_errors():
    rows = VISITS[:120]
    assert_allclose(fitted(rows).covariance, fitted(rows, covariance="HC3").covariance)


def test_a_cluster_s_sampling_weight_is_so_many_clusters():
    rows = VISITS.assign(times=1 + VISITS.patient % 3)
    copies = repeated(rows, "times")
    copies["patient"] = 10 * copies.patient + copies.groupby(["patient", "visit"]).cumcount()
    weighted = fitted(rows, correlation="ar1", weights="times", weighting="sampling")
    assert_allclose(weighted.estimates, fitted(copies, correlation="ar1").estimates, rtol=1e-6)


def test_refits_keep_the_correlation_and_the_clusters_whole():
    model = fitted(formula="good ~ visit + baseline", correlation="ar1")
    alone = fitted(formula="good ~ visit", correlation="ar1")
    assert model.odds_ratios(VISITS).crude_odds_ratio["visit"] == pytest.approx(
        np.exp(alone.estimates[1])
    )
    validation = model.validate(VISITS)
    assert (validation.method, validation.failed, validation._timing) == ("cv", 0, "")


def test_an_impossible_correlation_is_set_aside():
    """Pairs that always disagree would need -1, which no cluster of 30 can have."""
    rows = {"id": [*np.arange(1200) // 2, *[-1] * 30], "y": [0, 1] * 615}
    model = oddsmith.fit(rows, formula="y ~ 1", cluster="id", correlation="exchangeable")
    assert model.correlation == 0
    assert "held at 0" in model.notes[0]


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        ({}, {"cluster": None}, "cluster="),
        ({}, {"correlation": "unstructured"}, "'exchangeable' or 'ar1'"),
        ({}, {"l2": 0.1}, "no penalty"),
        ({}, {"link": "log"}, "family='poisson'"),
        ({}, {"formula": "good ~ s(age)"}, "spline"),
        ({}, {"formula": "visit ~ age", "family": "ordinal"}, "two classes, counts"),
        ({"visit": 1}, {"correlation": "ar1"}, "the same time"),
        ({"visit": VISITS.visit.mask(VISITS.index == 3)}, {"correlation": "ar1"}, "no time"),
        ({"w": 2}, {"correlation": "ar1", "weights": "w"}, "no frequency weights"),
        ({"w": VISITS.visit / 7}, {"weights": "w"}, "the whole cluster's"),
        ({"patient": range(len(VISITS))}, {}, "only one row"),
        ({"baseline": VISITS.good}, {}, "leave correlation= out"),
    ],
)
def test_bad_input_is_named(change, options, problem):
    with pytest.raises(oddsmith.OddsmithError, match=problem):
        fitted(VISITS.assign(**change), **options)
