import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import oddsmith
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.scored import Scored
from oddsmith.result.result import result_of
from tests.designs.tables import study
from tests.samples import reference


def sampled(random, rows=500):
    x = random.normal(size=rows)
    y = 1 * (random.random(rows) < expit(x - 1))
    return pd.DataFrame({"x": x, "y": y, "w": 100 * random.lognormal(0, 0.7, rows)})


def clustered(random, rows=500):
    member = np.arange(rows) // 20
    shared, hidden = random.normal(size=(2, member[-1] + 1))[:, member]
    x = 0.8 * shared + 0.6 * random.normal(size=rows)
    return pd.DataFrame({"x": x, "y": 1 * (random.random(rows) < expit(x + hidden)), "g": member})


@pytest.mark.parametrize(
    ("draw", "options"), [(sampled, {"weights": "w"}), (clustered, {"cluster": "g"})]
)
def test_intervals_cover(draw, options):
    random = np.random.default_rng(0)
    model = oddsmith.fit(draw(random), formula="y ~ x", **options)
    everyone = draw(random, 200_000)[["x", "y"]]
    auc, curve = roc_auc_score(everyone.y, everyone.x), model.evaluate(everyone).calibration_curve()
    covered = []
    for _ in range(300):
        scored = model.evaluate(draw(random))
        (low, high), middle = scored.auc_interval, scored.calibration_curve().iloc[50]
        risk = np.interp(middle.predicted, curve.predicted, curve.observed)
        covered.append((low < auc < high, middle.lower < risk < middle.upper))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.04)


@pytest.mark.parametrize(
    ("name", "options"), [("weighted", {}), ("clustered", {"cluster": "dnum"})]
)
def test_a_surveys_shares_have_the_intervals_of_svyciprop(name, options):
    data = study("schools")
    model = oddsmith.fit(data, formula="sch.wide ~ api00", weights="pw", **options)
    found = model.evaluate(data, threshold=0.85)
    for share, (estimate, low, high) in reference("shares")[name].items():
        assert getattr(found, share) == pytest.approx(estimate)
        ends = found.interval(share)
        # Ours allow for more doubt about the variance, and so are a little wider.
        assert low - 0.015 < ends[0] <= low + 1e-9
        assert high - 1e-9 <= ends[1] < high + 0.015


@pytest.mark.parametrize("log_odds", [-6, -3.5, 0, 3.5, 6])
def test_the_intervals_of_shares_cover_even_where_most_samples_give_all_or_none(log_odds):
    random, cluster = np.random.default_rng(0), np.arange(180, dtype=np.uint64) // np.uint64(12)
    outcome = result_of(oddsmith.fit(sampled(random), formula="y ~ x")).outcome
    truth, covered = expit(log_odds + 2 * random.normal(size=10**6)).mean(), []
    for _ in range(400):
        is_caught = random.random(180) < expit(log_odds + 2 * random.normal(size=15)[cluster])
        weights, ones = random.lognormal(0, 0.5, 180), np.ones(180)
        events = Scored(ones, np.where(is_caught, 1.0, -1.0), weights, ones, cluster)
        low, high = Binary(outcome, events).sensitivity_interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.93


def test_obuchowskis_interval_from_every_pair():
    data = clustered(np.random.default_rng(0), 200).round(1)
    data["half"] = data.g % 2
    model, rows = oddsmith.fit(data, formula="y ~ x", cluster="g"), data[data.half == 1]
    events, others = rows[rows.y == 1], rows[rows.y == 0]
    wins = (1 + np.sign(np.subtract.outer(events.x.to_numpy(), others.x.to_numpy()))) / 2
    excess = (wins - wins.mean()) / wins.size
    totals = [excess[events.g == g].sum() + excess[:, others.g == g].sum() for g in rows.g.unique()]
    error = np.sqrt(np.sum(np.square(totals)) * 5 / 4)
    np.testing.assert_allclose(
        model.evaluate(data, by="half").loc[1, "auc_interval"],
        np.clip(stats.t.interval(0.95, 4, wins.mean(), error), 0, 1),
    )


def test_trials_are_counted_under_sampling_weights():
    data = pd.DataFrame({"x": [0, 1, 2, 3], "k": [4, 9, 20, 31], "n": 40})
    counted, weighted = (
        oddsmith.fit(rows, formula="cbind(k, n - k) ~ x", **options).evaluate(rows).auc_interval
        for rows, options in [(data, {}), (data.assign(w=0.37), {"weights": "w"})]
    )
    np.testing.assert_allclose(weighted, counted)


def test_rows_are_compared_within_their_folds():
    data, folds = sampled(np.random.default_rng(0), 300), np.arange(300) % 3
    outcome, y, x = (
        result_of(oddsmith.fit(data, formula="y ~ x")).outcome,
        data.y.to_numpy(),
        data.x.to_numpy(),
    )
    scored = Binary(outcome, Scored(1.0 * y, x + 2 * folds, np.ones(300), folds=folds))
    parts = [folds == each for each in range(3)]
    pairs = [y[part].sum() * (1 - y[part]).sum() for part in parts]
    aucs = [roc_auc_score(y[part], x[part]) for part in parts]
    assert scored.auc == pytest.approx(np.average(aucs, weights=pairs))
    curve = scored.roc_curve()
    area = np.trapezoid(curve.sensitivity, curve.false_positive_rate)
    assert area == pytest.approx(np.average(aucs, weights=pairs), abs=1e-4)
    unshifted = Binary(outcome, Scored(1.0 * y, x, np.ones(300)))
    assert scored.calibration_slope == pytest.approx(unshifted.calibration_slope, abs=0.05)
