"""Whole processes against the clock: `python -m benchmarks.startup`."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import oddsmith
from benchmarks.race import environment

EXAMPLE = Path(__file__).parent.parent / "examples" / "credit.csv"
_FIRST_LARGE_FIT = """
import time
from benchmarks import contenders, workloads
fit = contenders.oddsmith(workloads.make("{workload}"))
import oddsmith.estimators.regression
times = []
for _ in range(2):
    start = time.perf_counter()
    fit(None)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def best_seconds(*commands, runs=7):
    """The commands take turns, so that a busy moment cannot favour one."""

    def once(command):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment())
        return time.perf_counter() - start

    return [min(times) for times in zip(*[map(once, commands) for _ in range(runs)], strict=True)]


def first_call_seconds(workload, cache):
    code = _FIRST_LARGE_FIT.format(workload=workload)
    variables = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", code], env=variables))


def main():
    # An installation has its bytecode, as the baseline has, but a checkout may not.
    compileall.compile_dir(Path(oddsmith.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        options = ["--target", "creditability", "--out", Path(folder, "model.json")]
        ours, imports = best_seconds(
            [sys.executable, "-m", "oddsmith", "fit", EXAMPLE, *options],
            [sys.executable, "-c", "import pandas, sklearn.linear_model"],
        )
    print(f"oddsmith fit on the example: {ours:.2f} s, {ours / imports:.2f} of the {imports:.2f} s")
    print("that importing pandas and sklearn.linear_model takes")
    for workload in sys.argv[1:] or ["tall_raw"]:
        with tempfile.TemporaryDirectory() as cache:
            compiling, loading = (first_call_seconds(workload, cache) for _ in range(2))
        print(f"{workload}: the first fit ever takes {compiling:.1f} s more, to compile; ", end="")
        print(f"the first in a later process {loading:.1f} s more")


if __name__ == "__main__":
    main()
