"""First fits and whole processes against the clock: `python -m benchmarks.startup`."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import oddsmith
from benchmarks.race import environment

EXAMPLE = Path(__file__).parent.parent / "examples" / "credit.csv"
_FITS = """
import json, sys, time, warnings
import numpy as np
module, rows, columns, l1 = json.loads(sys.argv[1])
random = np.random.default_rng(0)
X = random.standard_normal((rows, columns))
y = X[:, :10].sum(axis=1) / 2 + random.logistic(size=rows) > 0
exec(f"from {module} import LogisticRegression")
warnings.simplefilter("ignore")
options = {"l1_ratio": 1, "solver": "liblinear", "C": 0.1} if l1 else {}
times = []
for _ in range(4):
    start = time.perf_counter()
    LogisticRegression(**options).fit(X, y)
    times.append(time.perf_counter() - start)
print(json.dumps([times[0], times[1], min(times[1:])]))
"""
SHAPES = (20_000, 30, False), (100_000, 30, False), (1_000_000, 50, False), (5_000, 500, True)


def best_seconds(*commands, runs=7):
    """The commands take turns, so that a busy moment cannot favour one."""

    def once(command):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment())
        return time.perf_counter() - start

    return [min(times) for times in zip(*[map(once, commands) for _ in range(runs)], strict=True)]


def fit_seconds(module, shape, **settings):
    """A process's first fit, its second and its best later one. Each is the best of five."""
    command = [sys.executable, "-c", _FITS, json.dumps([module, *shape])]
    runs = [subprocess.check_output(command, env=environment() | settings) for _ in range(5)]
    return [min(times) for times in zip(*map(json.loads, runs), strict=True)]


def main():
    # An installation has its bytecode, as the baseline has, but a checkout may not.
    compileall.compile_dir(Path(oddsmith.__file__).parent, quiet=1)
    subprocess.run([sys.executable, "-m", "oddsmith", "compile"], check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as folder:
        options = ["--target", "creditability", "--out", Path(folder, "model.json")]
        ours, imports = best_seconds(
            [sys.executable, "-m", "oddsmith", "fit", EXAMPLE, *options],
            [sys.executable, "-c", "import pandas, sklearn.linear_model"],
        )
    print(f"oddsmith fit on the example: {ours:.2f} s, {ours / imports:.2f} of the {imports:.2f} s")
    print("that importing pandas and sklearn.linear_model takes")
    print(
        "Seconds for scikit-learn's first fit; our first, second and best; our first with no cache,"
    )
    print("and with compiled code switched off:")
    for shape in SHAPES:
        unwritable = {"NUMBA_CACHE_DIR": str(Path(os.devnull, "cache"))}
        times = [
            fit_seconds("sklearn.linear_model", shape)[0],
            *fit_seconds("oddsmith.sklearn", shape),
            fit_seconds("oddsmith.sklearn", shape, **unwritable)[0],
            fit_seconds("oddsmith.sklearn", shape, NUMBA_DISABLE_JIT="1")[0],
        ]
        label = f"{'L1, ' * shape[2]}{shape[0]:,} by {shape[1]}"
        print(f"{label:20}", *(f"{each:7.3f}" for each in times))


if __name__ == "__main__":
    main()
