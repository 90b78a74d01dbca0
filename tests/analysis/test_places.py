"""What is asked of a model and some rows has one answer, wherever the rows are."""

import json
import re
from dataclasses import replace
from itertools import cycle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError, OddsmithWarning
from oddsmith.fitting import first_pass
from oddsmith.metrics import evaluation, merging
from oddsmith.result.result import result_of
from tests.samples import customers

ROWS = 1500
DATA = customers()[:ROWS].assign(
    site=lambda rows: [f"s{at // 50}" for at in rows.index],
    w=np.random.default_rng(0).lognormal(size=ROWS),
    wave=np.arange(ROWS)[::-1] // 400,
    hits=lambda rows: rows.y * rows.n,
)
TERMS = "x0 + x1 + region"
MODELS = {
    "plain": {"formula": f"y ~ {TERMS}"},
    "curved": {"formula": "y ~ spline(x0, 3) + x1 * member", "weights": "n"},
    "few kinds": {"formula": "y ~ region + member", "weights": "n"},
    "trials": {"formula": f"cbind(hits, 4 - hits) ~ {TERMS}"},
    "survey": {"formula": f"y ~ {TERMS}", "weights": "w", "cluster": "site"},
    "firth": {"formula": "y ~ x0 + member", "firth": True},
    "scorecard": {"formula": f"y ~ {TERMS}", "scorecard": True, "population_rate": 0.05},
    "classes": {"formula": f"plan ~ {TERMS}"},
    "linear": {"formula": f"spend ~ {TERMS}", "offset": "x2", "cluster": "site"},
}


PLACES = "csv", "parquet", "dask"


def in_turn(*names):
    """Each model in one of the places, as every pair would take minutes."""
    pairs = list(dict.fromkeys(zip(names, cycle(PLACES))))
    return pytest.mark.parametrize(("name", "elsewhere"), pairs, indirect=["elsewhere"])


@pytest.fixture(params=PLACES)
def elsewhere(request, tmp_path):
    """From a frame to the keywords that give it in several parts."""

    def put(rows):
        if request.param == "dask":
            return {"data": dd.from_pandas(rows, npartitions=3)}
        path = tmp_path / f"{len(rows)}.{request.param}"
        if request.param == "csv":
            rows.to_csv(path, index=False)
        else:
            rows.to_parquet(path, index=False, row_group_size=400)
        return {"data": path, "memory": "1kB"}

    return put


def fitted(name):
    return oddsmith.fit(DATA, **MODELS[name])


def assert_same(found, expected, tolerance=1e-8):
    def plain(frame):
        return pd.DataFrame(frame).map(lambda cell: cell[0] if isinstance(cell, tuple) else cell)

    pd.testing.assert_frame_equal(plain(found), plain(expected), rtol=tolerance, atol=tolerance)


@in_turn(*MODELS, *reversed(MODELS))
def test_an_evaluation_is_whole(name, elsewhere):
    model, there = fitted(name), elsewhere(DATA)
    found, expected = model.evaluate(**there), model.evaluate(DATA)
    assert found.on_training_rows
    assert str(found) == str(expected)
    if name != "classes":
        assert_same(found.calibration_curve(), expected.calibration_curve())
    for by in "wave", "plan":
        assert_same(model.evaluate(**there, by=by), model.evaluate(DATA, by=by))


@pytest.mark.parametrize("name", ["plain", "survey", "classes", "linear"])
def test_pooled_rows_give_the_same_figures(name, monkeypatch):
    model, rows = fitted(name), pd.concat([DATA.assign(x0=DATA.x0 + k / 9) for k in range(12)])
    expected = model.evaluate(rows)
    monkeypatch.setattr(merging, "_MOST_KEPT", 4000)
    found = model.evaluate(dd.from_pandas(rows.reset_index(), npartitions=9))
    assert len(found.weights) < len(rows) / 2
    for figure in expected.FIGURES:
        is_a_sum = figure in ("log_loss", "brier", "accuracy", "rmse", "mae", "r2", "precision")
        # The others may be off by one cell's share of a class.
        close = pytest.approx(getattr(expected, figure), abs=1e-10 if is_a_sum else 2e-3)
        assert getattr(found, figure) == close, figure
    if name != "classes":
        ours, theirs = (
            each.calibration_curve().eval("upper - lower") for each in (found, expected)
        )
        np.testing.assert_allclose(ours, theirs, rtol=0.05)


def test_too_many_clusters_are_pooled_at_random(monkeypatch):
    rows = pd.concat([DATA.assign(site=DATA.index)] * 8, ignore_index=True)
    model = fitted("survey")
    expected = np.ptp(model.evaluate(rows).auc_interval)
    monkeypatch.setattr(merging, "_MOST_KEPT", 4000)
    monkeypatch.setattr(evaluation, "_MOST_CLUSTERS", 1024)
    found = model.evaluate(dd.from_pandas(rows, npartitions=8))
    assert len(np.unique(found.units.clusters)) <= 1024
    # Were the copies of a cluster parted, the interval would be up to three times narrower.
    assert np.ptp(found.auc_interval) == pytest.approx(expected, rel=0.1)


def test_each_warning_comes_once_with_its_whole_count(elsewhere):
    rows = DATA.assign(x0=DATA.x0.mask(DATA.index % 100 == 0), y=DATA.y.mask(DATA.index % 50 == 1))
    with pytest.warns(OddsmithWarning) as caught:
        fitted("plain").evaluate(**elsewhere(rows))
    assert [re.search(r"\d+ rows", str(each.message))[0] for each in caught] == [
        "30 rows",
        "15 rows",
    ]


def test_the_training_rows_are_known_among_others(elsewhere):
    model = oddsmith.fit(DATA[:700], **MODELS["plain"])
    known = [
        model.evaluate(**elsewhere(rows)).on_training_rows
        for rows in (DATA[:900], DATA[50:760], DATA[700:])
    ]
    assert known == [True, True, False]


@in_turn(*MODELS)
def test_validation_and_thresholds(name, elsewhere):
    model, there = fitted(name), elsewhere(DATA)
    for how in {"resamples": 3}, {"method": "cv", "folds": 3}:
        found, expected = model.validate(**there, **how), model.validate(DATA, **how)
        assert found.description == expected.description
        assert_same(found.table, expected.table, 1e-4)
    if name in ("plain", "scorecard"):
        found, expected = (
            model.choose_threshold(**each, sensitivity=0.8) for each in (there, {"data": DATA})
        )
        assert found.threshold == pytest.approx(expected.threshold, abs=1e-5)
        assert result_of(found).threshold_choice.source == "10-fold cross-validation"


@in_turn("curved", "trials", "firth", "classes", "linear")
def test_inference(name, elsewhere):
    model, there = fitted(name), elsewhere(DATA)
    methods = [model.term_tests, model.variance_inflation]
    methods += [model.influence] * (name != "classes")
    methods += [model.profile_intervals] * (name in ("trials", "firth"))
    for method in methods:
        assert_same(method(**there), method(DATA), 1e-4)


def test_comparisons(elsewhere):
    larger, there = fitted("plain"), elsewhere(DATA)
    nested, other = (oddsmith.fit(DATA, formula=f"y ~ {x}") for x in ("I(x0 + x1)", "x2"))
    assert_same(larger.compare(nested, **there), larger.compare(nested, DATA))
    finer, coarser = (oddsmith.fit(DATA, formula=f"y ~ C({x})") for x in ("site", "wave"))
    assert finer.compare(coarser, **there).df == DATA.site.nunique() - DATA.wave.nunique()
    with pytest.raises(OddsmithError, match="Neither model is nested"):
        larger.compare(other, **there)
    with pytest.raises(OddsmithError, match="some of their values differ"):
        larger.term_tests(**elsewhere(DATA.assign(x0=DATA.x0.mask(DATA.index == ROWS - 1, 3.0))))


@in_turn("curved", "classes", "scorecard")
def test_drift_and_its_baseline(name, elsewhere):
    model = fitted(name)
    new = DATA.drop(columns=["y", "plan"]).assign(x0=2 * DATA.x0.mask(DATA.index % 99 == 0))
    new.loc[ROWS - 5 :, "region"] = "moon"
    assert_same(model.drift(**elsewhere(new)), model.drift(new))
    again = oddsmith.Model(replace(result_of(model), baseline=None)).with_baseline(
        **elsewhere(DATA)
    )
    assert_same(again.drift(new), model.drift(new))


def test_the_commands(command, tmp_path):
    DATA[:1000].to_csv("data.csv", index=False)
    DATA[1000:].to_csv("new.csv", index=False)
    asked = "--formula", "y ~ x0 + member", "--sensitivity", 0.8, "--json"
    page = "--test", "new.csv", "--by", "wave", "--resamples", 2
    found = []
    for memory in (), ("--memory", "1kB"):
        model = command("fit", "data.csv", *asked, *memory, "--out", "model.json")[0]
        command("report", "model.json", "data.csv", *page, *memory, "--out", "page.html")
        text = (tmp_path / "page.html").read_text()
        found.append(
            [
                round(json.loads(model)["threshold"], 5),
                command("validate", "model.json", "data.csv", "--resamples", 2, *memory),
                command("evaluate", "model.json", "new.csv", "--by", "plan", *memory),
                command("drift", "model.json", "new.csv", *memory),
                re.findall("<table.*?</table>", text, re.DOTALL),
                text.count("<img"),
            ]
        )
    assert found[0] == found[1]
    assert found[0][-2]


@pytest.mark.parametrize("options", [{}, {"weights": "n"}], ids=str)
def test_a_fit_that_saw_only_a_sample_knows_its_rows(options, monkeypatch):
    monkeypatch.setattr(first_pass, "_ENOUGH_ROWS", 2000)
    rows = customers()
    model = oddsmith.fit(dd.from_pandas(rows[:3000], npartitions=3), **MODELS["plain"], **options)
    assert result_of(model).statistics.sketch.coverage == pytest.approx(2000 / model.rows, abs=0.05)
    assert model.evaluate(rows[200:3100]).on_training_rows
    assert not model.evaluate(rows[3000:]).on_training_rows
