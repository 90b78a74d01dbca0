"""A diagnostic test's accuracy, against pROC and epiR."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oddsmith
from oddsmith import diagnostic_accuracy
from tests.studies.tables import R, path_of, table, with_gaps

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
STUDIES = {"haemorrhage": ("outcome", "s100b", "ndka"), "pima": ("type", "glu", "bmi")}
ROWS = table("haemorrhage")


def judged(rows=ROWS, test="s100b", **options):
    return diagnostic_accuracy(rows, "outcome", test, **options)


@pytest.mark.parametrize("name", STUDIES)
def test_as_in_r(name):
    (outcome, test, other), expected = STUDIES[name], dict(R["markers"][name])
    found = diagnostic_accuracy(path_of(name), outcome, test, against=other, partial=(0.75, 0.95))
    assert found.cutoff == pytest.approx(expected.pop("cutoff"))
    assert_allclose(found.two_by_two, expected.pop("counts"))
    assert found.partial_auc == pytest.approx(expected.pop("partial"))
    assert np.ptp(found.partial_auc_interval) / 3.92 == pytest.approx(
        expected.pop("partial_error"), rel=0.15
    )
    p_values = [
        getattr(found, f"{e}_difference_p_value") for e in ("auc", "sensitivity", "specificity")
    ]
    assert_allclose(p_values, expected.pop("p_values"), rtol=1e-6)
    for figure, values in expected.items():
        assert_allclose(
            [getattr(found, figure), *getattr(found, f"{figure}_interval")], values, rtol=1e-6
        )


def test_predictive_values_at_a_prevalence_follow_bayes_s_rule():
    found = judged(cutoff=0.2, prevalence=0.05)
    hit, clear = 26 / 41, 58 / 72
    assert found.optimism is None
    assert found.positive_predictive_value == pytest.approx(
        0.05 * hit / (0.05 * hit + 0.95 * (1 - clear))
    )
    value = 0.95 * clear / (0.95 * clear + 0.05 * (1 - hit))
    reach = 1.959964 * np.sqrt(hit / (1 - hit) / 41 + (1 - clear) / clear / 72)
    ends = stats.logistic.cdf(stats.logistic.ppf(value) + np.array([-reach, reach]))
    assert_allclose(found.negative_predictive_value_interval, ends, rtol=1e-6)


def test_a_marker_that_falls_with_the_risk():
    rising, falling = judged(), judged(ROWS.assign(s100b=-ROWS.s100b))
    assert (falling.direction, falling.cutoff) == ("lower", -0.205)
    assert_allclose(falling.intervals(), rising.intervals())
    assert judged(direction="lower").auc == pytest.approx(1 - rising.auc)


@pytest.mark.parametrize(
    ("results", "options"),
    [
        ([0, 1], {}),
        (["neg", "pos"], {}),
        ([False, True], {}),
        (["B", "A"], {"cutoff": "A"}),
        ([1, 0], {"direction": "lower"}),
    ],
)
def test_a_test_with_two_results(results, options):
    rows = ROWS.assign(s100b=np.array(results)[1 * (ROWS.s100b >= 0.205)])
    found = judged(rows, **options)
    assert_allclose(found.intervals()[:6], judged().intervals()[:6])
    assert found.auc == pytest.approx((26 / 41 + 58 / 72) / 2)
    assert found.optimism is None


def test_a_test_that_is_worse_than_chance_is_not_turned_round():
    assert judged(ROWS.assign(s100b=1 * (ROWS.s100b < 0.205))).sensitivity == pytest.approx(15 / 41)


def test_ordered_grades():
    names = ["mild", "fair", "marked", "severe", "extreme"]
    rows = ROWS.assign(wfns=pd.Categorical.from_codes(ROWS.wfns - 1, names, ordered=True))
    found = judged(rows, "wfns")
    assert (found.cutoff, judged(test="wfns").cutoff) == ("severe", 3.5)
    assert_allclose(found.intervals(), judged(test="wfns").intervals())
    assert judged(rows, "wfns", cutoff="fair").sensitivity == pytest.approx(39 / 41)


def test_results_beyond_a_limit_of_detection_count():
    written = (
        ROWS.s100b.astype(str).mask(ROWS.s100b < 0.07, "<0.07").mask(ROWS.s100b > 0.7, "> 0.7")
    )
    found, clipped = (
        judged(ROWS.assign(s100b=written)),
        ROWS.s100b.mask(ROWS.s100b < 0.07, 0).mask(ROWS.s100b > 0.7, 1),
    )
    assert_allclose(found.intervals(), judged(ROWS.assign(s100b=clipped)).intervals())
    with pytest.raises(oddsmith.OddsmithError, match=r"either side of 0\.05"):
        judged(ROWS.assign(s100b=written), cutoff=0.05)


def test_a_perfect_specificity_leaves_a_lower_end():
    found = judged(cutoff=0.52)
    assert (found.specificity, found.positive_likelihood_ratio) == (1, np.inf)
    assert 2 < found.positive_likelihood_ratio_interval[0] < 10
    assert "infinite" in str(found)


def test_the_optimism_is_about_what_new_rows_lose():
    random, gaps = np.random.default_rng(0), []
    for _ in range(60):
        sick = np.arange(60) % 2
        found = judged({"outcome": sick, "s100b": random.normal(sick)}, resamples=100)
        true = stats.norm.sf(found.cutoff, 1) + stats.norm.cdf(found.cutoff)
        gaps.append(found.optimism.sum()[["apparent", "corrected"]] - true)
    apparent, corrected = np.mean(gaps, axis=0)
    assert apparent > 0.08
    assert abs(corrected) < apparent / 2


def test_copies_within_a_cluster_add_nothing():
    rows = ROWS.assign(person=range(len(ROWS)))
    once, thrice = (
        judged(pd.concat([rows] * times), against="ndka", cluster="person") for times in (1, 3)
    )
    assert_allclose(thrice.intervals().iloc[4:], once.intervals().iloc[4:])
    assert np.ptp(thrice.sensitivity_interval) > np.ptp(judged().sensitivity_interval)


def test_imputed_results_widen_the_intervals():
    whole, found = (
        judged(cutoff=0.2),
        judged(with_gaps(ROWS, "s100b", 0.3), cutoff=0.2, missing="impute"),
    )
    assert found.two_by_two.to_numpy().sum() == pytest.approx(len(ROWS))
    assert found.auc_interval[0] < whole.auc < found.auc_interval[1]
    assert np.ptp(found.auc_interval) > np.ptp(whole.auc_interval)


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        ({"s100b": 3.0}, {}, "only one result"),
        ({"outcome": "Good"}, {}, "only one class"),
        ({"outcome": ROWS.wfns}, {}, "5 classes"),
        ({"s100b": np.resize(["A", "B"], len(ROWS))}, {}, "Which of 'A' and 'B' is a positive"),
        ({"s100b": np.resize(["pos", "neg", "unclear"], len(ROWS))}, {}, "missing_values"),
        ({}, {"cutoff": "high"}, "must be a number"),
        ({}, {"against": "s100b"}, "a column of their own"),
        ({}, {"prevalence": 5}, "between 0 and 1"),
        ({}, {"partial": 0.9}, "two specificities"),
        ({}, {"against_cutoff": 1}, "second test"),
    ],
)
def test_bad_input_is_named(change, options, problem):
    with pytest.raises(oddsmith.OddsmithError, match=problem):
        judged(ROWS.assign(**change), **options)


def test_short_scales_with_limits_or_value_labels_rank_as_their_numbers(tmp_path):
    grades = np.digitize(ROWS["s100b"], [0.1, 0.2, 0.5]) + 8
    expected = judged(ROWS.assign(grade=grades), "grade", cutoff=10)
    spelt = np.array(["<9", "9", "10", "10+"])[grades - 8]
    names = {"grade": {8: "none", 9: "mild", 10: "bad", 11: "awful"}}
    ROWS.assign(grade=grades).to_stata(tmp_path / "grades.dta", value_labels=names)
    for rows in ROWS.assign(grade=spelt), tmp_path / "grades.dta":
        found = judged(rows, "grade", cutoff=10)
        assert (found.auc, found.specificity) == (expected.auc, expected.specificity)
