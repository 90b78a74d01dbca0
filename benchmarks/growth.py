"""oddsmith's peak memory on a workload, and its time at ten times the rows. Needs Linux."""

import ctypes
import json
import re
import sys
from pathlib import Path

import pandas as pd
from scipy import sparse

from benchmarks import workloads
from benchmarks.contenders import oddsmith
from benchmarks.lane import best_time


def _status_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_extra_bytes(fit):
    """The rise in resident memory during a fit, which counts compiled code's memory too."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the fit could hide in pages that were freed earlier.
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    fit(None)
    return _status_bytes("VmHWM") - before


def stored_bytes(X):
    if isinstance(X, pd.DataFrame):
        return X.memory_usage(index=False).sum()
    return X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes


def measure(workload):
    problem = workloads.make(workload)
    fit = oddsmith(problem)
    seconds = best_time(fit, None)
    peak, size = peak_extra_bytes(fit), stored_bytes(problem.X)
    del fit, problem
    longer = best_time(oddsmith(workloads.make(workload, scale=10)), None)
    return (
        f"peak extra memory {peak / 1e6:.1f} MB, {peak / size:.2f} of X; "
        f"ten times the rows take {longer / seconds:.1f} times as long"
    )


if __name__ == "__main__":
    print(json.dumps({"text": measure(**json.load(sys.stdin))}))
