import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.analysis.resampling import Procedure
from oddsmith.fitting.frame import ModelFrame
from oddsmith.result.result import result_of
from tests.samples import frame_of, groups, loans, reference

LOANS = loans()


def noise(rows=100, columns=10):
    random = np.random.default_rng(0)
    return frame_of(random.normal(size=(rows, columns)), random.integers(2, size=rows))


def draws(data, number=0, **options):
    """The weights of one resample, or of each of several."""
    part = Procedure.of(
        ModelFrame.of_training_rows(result_of(oddsmith.fit(data, "y", **options)), data)
    ).parts.part
    return part.scored.weights * np.squeeze([part.resampled(0, each) for each in np.ravel(number)])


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
        ("bad ~ spline(age, 4) + housing", {"missing": "fill"}),
        ("bad ~ housing + spline(amount, 4) + tenure + poly(months, 2) + log(amount)", {}),
        ("bad ~ months + amount + housing", {}),
        ("bad ~ .", {"scorecard": True, "whole_points": False}),
        ("amount ~ .", {"l1": "cv"}),
        ("amount ~ months + housing", {}),
    ],
)
@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
def test_a_resample_repeats_the_whole_fit(formula, options):
    data = LOANS[:300].assign(age=LOANS.age.mask(LOANS.index % 7 == 0))
    procedure = Procedure.of(
        ModelFrame.of_training_rows(result_of(oddsmith.fit(data, formula=formula, **options)), data)
    )
    counts = procedure.parts.part.resampled(0, 0)
    afresh = oddsmith.fit(
        data.loc[data.index.repeat(counts.astype(int))], formula=formula, **options
    )
    expected = afresh.predict(data) if afresh.family == "linear" else afresh.predict_log_odds(data)
    found = procedure.refit(procedure.parts.map(lambda part: (part, counts)))
    np.testing.assert_allclose(found.predictor(procedure.parts.part), expected, rtol=1e-6)


def test_a_model_of_noise_is_found_out():
    model = oddsmith.fit(noise(), "y")
    assert model.evaluate(noise()).auc > 0.62
    assert np.mean([model.validate(noise(), "cv", seed=seed).auc for seed in range(10)]) < 0.55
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
    counts = draws(data, cluster="family")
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
    oddsmith.fit(train, "y", l2=0, **rule).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert achieved(model.evaluate(population(20_000, 1))) == pytest.approx(promised, abs=0.03)
    np.testing.assert_array_equal(model.estimates, oddsmith.fit(train, "y", l2=0).estimates)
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


def flags(random, rows, family="logistic", columns=2, rate=-2.0):
    """Columns of 0 and 1, so that rows repeat by nature and scores tie."""
    X = 1 * (random.random((rows, columns)) < 0.2)
    if family == "multinomial":
        leanings = np.c_[np.zeros(rows), X - 1] + random.gumbel(size=(rows, 3))
        return frame_of(X, np.array(list("abc"))[leanings.argmax(axis=1)])
    if family == "linear":
        return frame_of(X, X[:, 0] / 2 + random.normal(size=rows))
    return frame_of(X, 1 * (random.random(rows) < expit(X[:, :2].sum(axis=1) + rate)))


@pytest.mark.parametrize(
    ("family", "figure", "bias"),
    [("logistic", "auc", 0.02), ("multinomial", "auc", 0.02), ("linear", "r2", 0.01)],
)
def test_cross_validation_foretells_fresh_rows_when_scores_tie(family, figure, bias):
    random = np.random.default_rng(0)
    fresh, gaps = flags(random, 20_000, family), []
    for _ in range(15):
        model = oddsmith.fit(data := flags(random, 800, family), "y")
        found = model.validate(data, "cv", workers=1)
        gaps.append(getattr(found, figure) - getattr(model.evaluate(fresh), figure))
    assert abs(np.mean(gaps)) < bias


def test_folds_without_events_leave_every_figure_defined():
    data = noise(200, 1).assign(y=1 * (np.arange(200) < 6))
    data.iloc[:6, 0] += 1.5
    found = oddsmith.fit(data, "y").validate(data, "cv")
    assert np.isfinite(found.table.to_numpy()).all()
    assert found.auc > 0.7


def test_a_threshold_does_not_cut_through_a_tie():
    random = np.random.default_rng(0)
    fresh = flags(random, 20_000)
    for _ in range(10):
        model = oddsmith.fit(flags(random, 2000), "y", sensitivity=0.42)
        achieved = model.evaluate(fresh).sensitivity
        assert achieved > 0.42
        assert result_of(model).threshold_choice.sensitivity == pytest.approx(achieved, abs=0.08)


def test_copied_events_do_not_pass_for_more_events():
    data = noise(400, 15).assign(y=1 * (np.arange(400) < 40))
    data = pd.concat([data, *[data[:40]] * 8])
    model = oddsmith.fit(data, "y")
    found = [model.validate(data, seed=seed) for seed in range(10)]  # One deal of folds is noisy.
    assert found[0].method == "cv"
    assert np.mean([each.auc for each in found]) < 0.6 < found[0].table.loc["auc", "apparent"]


def test_copies_of_a_row_are_drawn_together():
    data = noise()
    events = np.flatnonzero(data.y)
    counts = draws(pd.concat([data, data.iloc[events], data.iloc[events]]))
    np.testing.assert_array_equal(counts[100:], np.tile(counts[events], 2))
    np.testing.assert_array_equal(
        draws(data.assign(w=1 + 2 * data.y), weights="w"), counts[:100] * (1 + 2 * data.y)
    )


@pytest.mark.parametrize(
    "data",
    [
        flags(np.random.default_rng(0), 400),
        flags(np.random.default_rng(0), 1500, columns=8, rate=-5),
        groups("x", {0: (0, 40), 1: (3, 6), 2: (2, 5), 3: (40, 40)}),
    ],
    ids=["common", "rare", "nearly decided"],
)
def test_rows_that_repeat_by_nature_are_drawn_one_by_one(data):
    # The number drawn is then Poisson. Drawing whole kinds would make it vary many times as much.
    counted = data.value_counts().rename("w").reset_index()
    for counts in draws(data, range(400)), draws(counted, range(400), weights="w"):
        assert counts.sum(axis=1).mean() == pytest.approx(len(data), rel=0.02)
        assert counts.sum(axis=1).var() == pytest.approx(len(data), rel=0.25)
    assert counts[:, counted.w > 20].all()


@pytest.mark.parametrize("options", [{}, {"l2": "cv"}])
@pytest.mark.parametrize("data", [noise(150, 3), flags(np.random.default_rng(0), 300)])
def test_nothing_depends_on_the_scale_of_sampling_weights(data, options):
    weights, found = np.random.default_rng(1).lognormal(size=len(data)), []
    for scale in 1e-4, 1e4:
        rows = data.assign(w=scale * weights)
        model = oddsmith.fit(rows, "y", weights="w", sensitivity=0.8, **options)
        tables = [model.validate(rows, how, resamples=5).table for how in ("auto", "cv")]
        scored = model.evaluate(rows)
        band = scored.calibration_curve().upper
        found.append(np.r_[model.threshold, np.ravel(tables), scored.auc_interval, band])
    np.testing.assert_allclose(*found, atol=1e-6)
