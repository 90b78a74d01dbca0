import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.analysis.resampling import Procedure
from oddsmith.analysis.study import Study
from tests.samples import frame_of, groups, loans, reference

LOANS = loans()


def noise(rows=100, columns=10):
    random = np.random.default_rng(0)
    return frame_of(random.normal(size=(rows, columns)), random.integers(2, size=rows))


def test_the_bootstrap_agrees_with_rms_within_its_noise():
    model = oddsmith.fit(LOANS[:200], formula="bad ~ age + housing + amount + months + tenure")
    found, (auc, brier, slope) = (
        model.validate(LOANS[:200], resamples=600),
        reference("inference")["validated"],
    )
    assert (found.auc, found.brier) == (
        pytest.approx(auc, abs=0.005),
        pytest.approx(brier, abs=0.002),
    )
    assert found.calibration_slope == pytest.approx(slope, abs=0.025)
    assert found.table.loc["auc", "apparent"] == model.evaluate(LOANS[:200]).auc


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("bad ~ spline(age, 4) + housing", {}),
        ("bad ~ .", {"scorecard": True}),
        ("amount ~ .", {"l1": "cv"}),
    ],
)
def test_a_resample_repeats_the_whole_fit(formula, options):
    data = LOANS[:300].assign(age=LOANS.age.mask(LOANS.index % 7 == 0))
    procedure = Procedure.of(Study(oddsmith.fit(data, formula=formula, **options), data))
    counts = procedure.resampled(0, 0)
    afresh = oddsmith.fit(
        data.loc[data.index.repeat(counts.astype(int))], formula=formula, **options
    )
    expected = afresh.predict(data) if afresh.family == "linear" else afresh.predict_log_odds(data)
    np.testing.assert_allclose(procedure.refit(counts).predictor, expected, rtol=1e-6)


def test_a_model_of_noise_is_found_out():
    model = oddsmith.fit(noise(), "y")
    assert model.evaluate(noise()).auc > 0.62
    assert model.validate(noise(), "cv").auc < 0.55
    assert "for each coefficient" in str(model.validate(noise(), resamples=5))


def test_the_seed_alone_decides_however_many_workers():
    model = oddsmith.fit(noise(), "y")
    one, two, other = (
        model.validate(noise(), resamples=8, seed=s, workers=w).table
        for s, w in [(1, 1), (1, 2), (2, 1)]
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    assert not one.equals(other)


def test_separated_and_failed_resamples_are_counted():
    data = groups("x", {0: (1, 10), 1: (1, 10)})
    found = oddsmith.fit(data, "y").validate(data, resamples=300)
    # Each event is left out of a share 0.95**20 of the resamples, and both out of 0.9**20.
    assert found.failed == pytest.approx(300 * 0.9**20, abs=17)
    assert found.separated == pytest.approx(600 * (0.95**20 - 0.9**20), abs=26)


def test_clusters_are_drawn_whole():
    data = noise().assign(family=np.arange(100) // 4)
    counts = Procedure.of(Study(oddsmith.fit(data, "y", cluster="family"), data)).resampled(0, 0)
    assert not np.ptp(counts.reshape(-1, 4), axis=1).any()
    assert counts.max() > 1


@pytest.mark.parametrize(("target", "figure"), [("housing", "auc"), ("amount", "r2")])
def test_other_families_from_the_command_line(command, target, figure):
    LOANS.to_csv("data.csv", index=False)
    command("fit", "data.csv", "--target", target, "--out", "model.json")
    found = json.loads(
        command("validate", "model.json", "data.csv", "--resamples", 20, "--json")[0]
    )
    assert 0 < found["table"][figure]["optimism"] < 0.05


def population(rows, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 150))
    return frame_of(X, 1 * (random.random(rows) < expit(2 * X[:, 0] - 1)))


@pytest.mark.parametrize(
    ("rule", "achieved"),
    [
        ({"false_positive_rate": 0.05}, lambda found: 1 - found.specificity),
        ({"sensitivity": 0.9}, lambda found: found.sensitivity),
    ],
)
def test_a_threshold_keeps_its_promise_on_new_rows(rule, achieved, tmp_path):
    train, (promised,) = population(1000, 0), rule.values()
    oddsmith.fit(train, "y", **rule).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert achieved(model.evaluate(population(20_000, 1))) == pytest.approx(promised, abs=0.03)
    np.testing.assert_array_equal(model.estimates, oddsmith.fit(train, "y").estimates)
    assert "cross-validation" in str(model)


def test_a_threshold_by_cost_on_other_rows():
    data = groups("x", {0: (2, 100), 1: (8, 100)})
    model, other = oddsmith.fit(data, "y"), pd.concat([data, data])
    called = [
        model.choose_threshold(other, miss_cost=cost).predict({"x": [0, 1]}).tolist()
        for cost in (5, 20, 100)
    ]
    assert called == [[0, 0], [0, 1], [1, 1]]
    with pytest.raises(OddsmithError, match="exactly one"):
        model.choose_threshold(other, miss_cost=2, sensitivity=0.9)
