"""Beyond memory and on a cluster: `python -m benchmarks.large stream|cluster`."""

import argparse
import json
import os
import pickle
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.lane import TOLERANCES, shortfall, timed
from benchmarks.race import in_own_process

WIDTH, PART = 20, 500_000


def part(number):
    """Correlated columns in their raw units, and an outcome from the same model in each part."""
    model, random = np.random.default_rng(0), np.random.default_rng([1, number])
    X = random.standard_normal((PART, WIDTH))
    for column in range(1, WIDTH):
        X[:, column] = 0.7 * X[:, column - 1] + np.sqrt(0.51) * X[:, column]
    y = random.random(PART) < expit(X @ model.normal(0, 0.3, WIDTH) - 1.5)
    return (X + model.uniform(0, 5, WIDTH)) * 10 ** model.uniform(-1, 3, WIDTH), 1.0 * y


def loss(rows, intercept, slopes):
    parts = map(part, range(rows // PART))
    return sum(np.logaddexp(0, (X @ slopes + intercept) * (1 - 2 * y)).sum() for X, y in parts)


def write_parts(folder, rows):
    import pyarrow as pa
    import pyarrow.parquet

    paths = [str(Path(folder, f"part-{number:03}.parquet")) for number in range(rows // PART)]
    for number, path in enumerate(paths):
        X, y = part(number)
        columns = {f"x{place}": column for place, column in enumerate(X.T)}
        pyarrow.parquet.write_table(pa.table(columns | {"y": y.astype(np.int8)}), path)
    return paths


def streamed_fit(paths, memory):
    """In a process of its own, so that the peak is the fit's."""
    import oddsmith

    seconds, _ = timed(lambda _: oddsmith.fit(paths, "y", memory=memory), None)
    return {"seconds": seconds, "peak": 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}


def stream(rows):
    """A tenth of the rows and then all of them, from Parquet within 1 GB."""
    rows = rows or 50_000_000
    with tempfile.TemporaryDirectory() as folder:
        paths, times = write_parts(folder, rows), []
        for chosen in paths[: len(paths) // 10], paths:
            request = {"paths": chosen, "memory": "1GB"}
            runs = [in_own_process("large", request) for _ in range(3)]
            times.append(min(run["seconds"] for run in runs))
            print(
                f"{len(chosen) * PART:,} rows: {times[-1]:.1f} s, "
                f"peak resident memory {max(run['peak'] for run in runs) / 1e9:.2f} GB"
            )
    print(f"Ten times the rows take {times[1] / times[0]:.1f} times as long.")


def loosest(fit, rows, best, tolerances, patience):
    """The best of three times at the loosest tolerance that comes close enough."""
    for tolerance in tolerances:
        seconds, found = timed(fit, tolerance)
        if shortfall([loss(rows, *found)], np.array([best])) <= 1:
            return min(seconds, *(timed(fit, tolerance)[0] for _ in range(2)))
        if seconds > patience:
            return None
    return None


def cluster(rows):
    """From arrays that two worker processes hold in memory."""
    import dask
    import dask.array as da
    from dask_glm import algorithms
    from distributed import Client, wait

    import oddsmith

    rows = rows or 10_000_000
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=max(os.cpu_count() // 2, 1), **loopback):
        pairs = [dask.delayed(part)(number) for number in range(rows // PART)]
        X, y = (
            da.concatenate([da.from_delayed(pair[side], shape, float) for pair in pairs])
            for side, shape in enumerate([(PART, WIDTH), (PART,)])
        )
        # dask-glm is given its column of ones outside the timing.
        ones = da.ones((rows, 1), chunks=(PART, 1))
        X, y, Z = dask.persist(X, y, da.hstack([X, ones]).rechunk({1: -1}))
        wait([X, y, Z])
        runs = [timed(lambda _: oddsmith.LogisticRegression().fit(X, y), None) for _ in range(4)]
        ours, fitted = min(runs, key=lambda run: run[0])
        best = loss(rows, fitted.intercept_[0], fitted.coef_[0])
        print(f"{rows:,} rows\n  {'oddsmith':30}{ours:8.2f} s", flush=True)
        settings = {
            "newton": lambda tol: {"tol": tol},
            "lbfgs": lambda tol: {"tol": tol * rows, "max_iter": 1000},
            "admm": lambda tol: {"lamduh": 0.0, "abstol": tol, "reltol": tol},
        }
        for name, options in settings.items():

            def fit(tolerance, name=name, options=options):
                found = getattr(algorithms, name)(Z, y, **options(tolerance))
                return found[-1], found[:-1]

            show(f"dask-glm {name}", loosest(fit, rows, best, [3, 1, *TOLERANCES], 60), ours)
    show("Spark MLlib, local mode", spark(rows, best), ours)
    print(f"A part's sums in one pass: {sums_size():,} bytes")


def spark(rows, best):
    from pyspark.ml.classification import LogisticRegression
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.ui.showConsoleProgress", "false")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    for name in "host", "bindAddress":
        builder = builder.config(f"spark.driver.{name}", "127.0.0.1")
    with (
        tempfile.TemporaryDirectory() as folder,
        builder.config("spark.driver.memory", "12g").getOrCreate() as session,
    ):
        frame = session.read.parquet(*write_parts(folder, rows))
        assembler = VectorAssembler(inputCols=frame.columns[:-1], outputCol="features")
        frame = assembler.transform(frame).select("features", "y").cache()
        frame.count()

        def fit(tolerance):
            model = LogisticRegression(labelCol="y", tol=tolerance, maxIter=1000).fit(frame)
            return model.intercept, model.coefficients.toArray()

        return loosest(fit, rows, best, TOLERANCES[3:], 200)


def sums_size():
    from oddsmith.glm.sums import Sums

    return len(pickle.dumps(Sums(0.0, np.zeros(WIDTH + 1), 0.0, 0.0, np.eye(WIDTH + 1))))


def show(peer, seconds, ours):
    result = f"{seconds:8.2f} s {seconds / ours:7.2f} x" if seconds else "  never close enough"
    print(f"  {peer:30}{result}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:]:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("job", choices=["stream", "cluster"])
        parser.add_argument("--rows", type=int, help=f"a multiple of {10 * PART:,}")
        arguments = parser.parse_args()
        {"stream": stream, "cluster": cluster}[arguments.job](arguments.rows)
    else:
        print(json.dumps(streamed_fit(**json.load(sys.stdin))))
