"""What an analysis costs, counted in passes and fits, and that its short cuts change nothing."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import oddsmith
from oddsmith.analysis.resampling import Procedure
from oddsmith.fitting import fit, frame
from oddsmith.fitting.frame import ModelFrame
from oddsmith.io.streams.parts import Parts
from oddsmith.result.result import result_of
from oddsmith.solve.objective import Objective


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(2, 1, (rows, 3)), columns=list("abc"))
    return data.assign(y=1 * (random.random(rows) < special.expit(data.a - 3)))


def calls_of(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or original(*given))
    return calls


@pytest.mark.parametrize("rows", [30, 20_000])
def test_a_profile_end_has_the_deviance_of_its_level(rows):
    data = table(rows)
    model = oddsmith.fit(data, formula="y ~ a + b")
    X = np.column_stack([np.ones(rows), data.a, data.b])

    def least_loss(columns, offset):
        def loss(coefficients):
            scores = columns @ coefficients + offset
            gradient = (special.expit(scores) - data.y) @ columns
            return np.sum(np.logaddexp(0, scores) - data.y * scores), gradient

        return optimize.minimize(loss, np.zeros(columns.shape[1]), jac=True, tol=1e-9).fun

    for place, ends in enumerate(model.profile_intervals(data)[["lower", "upper"]].to_numpy()):
        for end in ends:
            rise = least_loss(np.delete(X, place, 1), end * X[:, place]) - least_loss(X, 0)
            assert 2 * rise == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)


def test_a_profile_end_of_many_rows_takes_two_gradients(monkeypatch):
    model = oddsmith.fit(data := table(20_000), "y")
    calls = calls_of(monkeypatch, Objective, "evaluate")
    model.profile_intervals(data)
    assert sum(curvature is not None for *_, curvature in calls) <= 2
    assert len(calls) <= 3 + 2 * 8


def test_more_folds_of_a_stream_take_no_more_passes(monkeypatch, tmp_path):
    table(40_000).to_parquet(path := tmp_path / "rows.parquet", row_group_size=10_000)
    model, passes = oddsmith.fit(path, "y"), calls_of(monkeypatch, Parts, "reduce")
    model.validate(path, "cv", folds=4, memory="1MB")
    few = len(passes)
    model.validate(path, "cv", folds=20, memory="1MB")
    assert 0 < len(passes) - few <= few + 1


@pytest.mark.parametrize("kept", ["all", "no rare rows", "no rare events", "no events"])
def test_reweighting_gives_the_whole_refit_or_nothing(kept):
    data = table(2000).assign(kind=np.where(np.arange(2000) < 20, "rare", "usual"))
    procedure = Procedure.of(ModelFrame.of_training_rows(result_of(oddsmith.fit(data, "y")), data))
    part, rare, event = procedure.parts.part, data.kind == "rare", data.y == 1
    lost = {"no rare rows": rare, "no rare events": rare & event, "no events": event}
    counts = (1.0 + np.arange(2000) % 3) * ~np.asarray(lost.get(kept, False))
    drawn = procedure.parts.map(lambda _: (part, counts))
    if kept == "all":
        expected = oddsmith.fit(data.assign(n=counts), "y", weights="n").predict_log_odds(data)
        np.testing.assert_allclose(procedure.reweighted(drawn).predictor(part), expected, atol=1e-8)
    else:
        assert procedure.reweighted(drawn) is None


def test_a_threshold_tunes_once_and_validation_in_every_fold(monkeypatch):
    tunings = calls_of(monkeypatch, fit, "tune")
    model = oddsmith.fit(data := table(200), "y", l2="cv", sensitivity=0.8)
    assert len(tunings) == 1
    model.validate(data, folds=3)
    assert len(tunings) == 4


def test_refits_of_the_complete_rows_count_them_once(monkeypatch):
    data = table(200).assign(a=lambda rows: rows.a.mask(rows.index % 9 == 0))
    model, passes = oddsmith.fit(data, "y"), calls_of(monkeypatch, frame, "first_pass")
    model.odds_ratios(data, crude=True)
    assert len(passes) == 2  # Of all the rows, and of the complete ones.
