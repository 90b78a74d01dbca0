"""Dask frames and arrays, on its own threads and on a real cluster of two processes."""

import json
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import oddsmith
from oddsmith import LinearRegression, LogisticRegression, OddsmithError
from oddsmith.io.columns.tally import Tally
from oddsmith.io.streams.cluster import OnCluster
from oddsmith.io.streams.sources import DataSource
from tests.samples import assert_same_fit, customers, simulate

DATA = customers()
FRAME = dd.from_pandas(DATA, npartitions=20)
TERMS = "x0 + x1 + x2 + region + member"


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected


def never(*_, **__):
    raise AssertionError("Something was computed.")


@pytest.mark.parametrize("target", ["y", "plan", "spend"])
@pytest.mark.parametrize("options", [{"weights": "n"}, {"l1": 0.01, "l2": 0.01}], ids=str)
def test_frames(target, options):
    model = oddsmith.fit(FRAME, formula=f"{target} ~ {TERMS}", **options)
    assert_same_fit(model, oddsmith.fit(DATA, formula=f"{target} ~ {TERMS}", **options))
    for name in model.evaluate(DATA).VALIDATED:
        expected = pytest.approx(getattr(model.evaluate(DATA), name), abs=1e-9)
        assert getattr(model.evaluate(FRAME), name) == expected


def test_a_filter_that_empties_some_partitions():
    wanted = (DATA.index > 1000) & (DATA.index < 4000)
    frame = dd.from_pandas(DATA.assign(wanted=wanted), npartitions=12).query("wanted")
    assert_same_fit(
        oddsmith.fit(frame, formula="y ~ x0"), oddsmith.fit(DATA[wanted], formula="y ~ x0")
    )


@pytest.mark.parametrize("estimator", [LogisticRegression, LinearRegression])
def test_estimators_on_arrays(estimator):
    X, y = simulate(3000, 5)
    weights, offset = np.arange(3000) % 3, X[:, 0] ** 2 / 100
    lazy_X = da.from_array(X, chunks=(700, 2))
    fitted = estimator().fit(lazy_X, da.from_array(y, 500), weights, offset=da.from_array(offset))
    assert_same_fit(fitted.model_, estimator().fit(X, y, weights, offset=offset).model_)
    with dask.config.set(scheduler=never):
        predicted = fitted.predict(lazy_X, offset)
    np.testing.assert_array_equal(predicted.compute(), fitted.predict(X, offset))


@pytest.mark.parametrize("gap", [False, True])
def test_an_array_is_looked_through_only_if_it_has_gaps(monkeypatch, gap):
    (X, y), tallied, of = simulate(3000, 3), set(), Tally.of
    X[2900, 1] = np.nan if gap else 0
    monkeypatch.setattr(Tally, "of", lambda c, *a: tallied.add(c.name) or of(c, *a))
    fitted = LogisticRegression().fit(da.from_array(X, chunks=700), y)
    assert_same_fit(fitted.model_, LogisticRegression().fit(X, y).model_)
    assert ("x1" in tallied) == gap


def test_estimators_on_frames():
    names = ["x0", "region", "y"]
    fitted = LogisticRegression().fit(FRAME[names], FRAME["plan"])
    assert_same_fit(fitted.model_, LogisticRegression().fit(DATA[names], DATA["plan"]).model_)
    assert list(fitted.classes_) == ["basic", "plus", "pro"]
    for method in fitted.predict, fitted.predict_proba, fitted.decision_function:
        with dask.config.set(scheduler=never):
            lazy = method(FRAME[names])
        np.testing.assert_array_equal(lazy.compute(), method(DATA[names]))


def test_prediction_is_lazy():
    model = oddsmith.fit(DATA, formula=f"y ~ {TERMS}")
    with dask.config.set(scheduler=never):
        risks, classes = model.predict_proba(FRAME), model.predict(FRAME)
        with pytest.raises(OddsmithError, match="no column 'x1'"):
            model.predict(FRAME.drop(columns="x1"))
    pd.testing.assert_frame_equal(risks.compute(), model.predict_proba(DATA))
    pd.testing.assert_series_equal(classes.compute(), model.predict(DATA))


def test_x_and_y_of_a_shuffled_frame_stay_paired():
    left = dd.from_pandas(DATA[["x0"]].reset_index(), npartitions=6)
    right = dd.from_pandas((3 * DATA["x0"] + 1).rename("z").reset_index(), npartitions=6)
    merged = left.merge(right, on="index")
    fitted = LinearRegression().fit(merged[["x0"]], merged["z"])
    assert fitted.coef_ == pytest.approx([3])
    assert fitted.score(merged[["x0"]], merged["z"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("estimator", "target"), [(LogisticRegression, "y"), (LinearRegression, "spend")]
)
def test_x_and_y_from_files_that_dask_would_fuse(tmp_path, estimator, target):
    for number in range(6):
        DATA[1000 * number :][:1000].to_parquet(tmp_path / f"{number}.parquet", index=False)
    found = []
    for frame in dd.read_parquet(tmp_path), DATA:
        X, y = frame[["x0", "x1", "x2", "region"]], frame[target]
        fitted = estimator().fit(X, y, frame["n"], cluster=frame["plan"])
        found.append((fitted.model_, fitted.score(X, y, frame["n"])))
    assert_same_fit(found[0][0], found[1][0])
    assert found[0][1] == pytest.approx(found[1][1])


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    "options",
    [
        {"l2": "cv", "cv": 2},
        {"cluster": "plan"},
        {"firth": True},
        {"scorecard": True},
        {"miss_cost": 3},
    ],
    ids=str,
)
def test_work_that_is_sent_to_other_processes(options):
    frame = dd.from_pandas(DATA[:900], npartitions=2)
    found, expected = (
        oddsmith.fit(d, formula="y ~ x0 + region", **options) for d in (frame, DATA[:900])
    )
    assert_same_fit(found, expected)
    assert found.threshold == pytest.approx(expected.threshold)


def test_a_long_csv_is_many_parts(cluster, tmp_path):
    data = DATA[["x0", "y"]].assign(note=np.where(DATA["member"], 'one\n"two", three', "ñ"))
    data.to_csv(path := tmp_path / "data.csv", index=False, encoding="cp1252")
    options = {"memory": "1MB", "scheduler": cluster.scheduler_address}
    assert DataSource.of(path, **options).tables().pieces.npartitions > 5
    assert_same_fit(oddsmith.fit(path, "y", **options), oddsmith.fit(data, "y"))


def test_a_target_of_another_length():
    with pytest.raises(OddsmithError, match="one value of y for each row"):
        LogisticRegression().fit(da.ones((10, 2), chunks=5), np.arange(9) % 2)


@pytest.mark.skipif(os.name != "posix", reason="It sends a signal.")
def test_a_worker_killed_in_mid_fit_changes_nothing(client, monkeypatch):
    undisturbed = oddsmith.fit(FRAME, formula=f"y ~ {TERMS}")
    victim, total, passes = min(client.run(os.getpid).values()), OnCluster.reduce, []

    def with_a_death(*arguments):
        passes.append(total(*arguments))
        if len(passes) == 8:
            assert all(client.has_what().values())  # So that rows really are lost.
            os.kill(victim, signal.SIGKILL)
        return passes[-1]

    monkeypatch.setattr(OnCluster, "reduce", with_a_death)
    model = oddsmith.fit(FRAME, formula=f"y ~ {TERMS}")
    assert len(passes) > 8
    assert victim not in client.run(os.getpid).values()
    assert model.estimates.tobytes() == undisturbed.estimates.tobytes()
    assert_same_fit(model, oddsmith.fit(DATA, formula=f"y ~ {TERMS}"))


def test_files_by_a_scheduler(cluster, command, tmp_path):
    for number in range(3):
        DATA[number::3].to_parquet(tmp_path / f"part-{number}.parquet", index=False)
    DATA[:0].to_csv(tmp_path / "part-3.csv", index=False)
    arguments = (
        "fit",
        "part-*",
        "--formula",
        f"y ~ {TERMS}",
        "--scheduler",
        cluster.scheduler_address,
    )
    assert json.loads(command(*arguments, "--json", "--out", "model.json")[0])["rows"] == len(DATA)
    assert_same_fit(oddsmith.load("model.json"), oddsmith.fit(DATA, formula=f"y ~ {TERMS}"))
    DATA.drop(columns="x1").to_parquet(tmp_path / "part-1.parquet")
    assert "part-1.parquet has other columns" in command(*arguments)[2]
