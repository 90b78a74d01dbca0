"""One contender on one workload, in a process of its own. It reads and prints one JSON object."""

import json
import sys
import time
import warnings

import numpy as np

from benchmarks import workloads
from benchmarks.contenders import CONTENDERS

TOLERANCES = [10.0**-power for power in range(1, 15)]
_GIVE_UP_SECONDS = 60


def timed(fit, tolerance):
    start = time.perf_counter()
    result = fit(tolerance)
    return time.perf_counter() - start, result


def best_time(fit, tolerance, seconds=2):
    """Of three runs, or of as many more as fit in so many seconds."""
    times = []
    while len(times) < 3 or sum(times) < seconds:
        times.append(timed(fit, tolerance)[0])
    return min(times)


def shortfall(objective, best):
    """In units of what is allowed: 1e-8 of the best objective, or 1e-6 along a path."""
    allowed = 1e-6 if len(best) > 1 else 1e-8
    return float(np.max(np.asarray(objective) / best - 1)) / allowed


def loosest_tolerance(problem, fit, best):
    """By factors of ten, and then one try at three times the first that suffices."""

    def suffices(tolerance):
        seconds, result = timed(fit, tolerance)
        return shortfall(problem.objective(*result), best) <= 1, seconds

    for tolerance in TOLERANCES:
        enough, seconds = suffices(tolerance)
        if enough:
            return 3 * tolerance if suffices(3 * tolerance)[0] else tolerance
        if seconds > _GIVE_UP_SECONDS:
            break
    return None


def run(contender, workload, seed, sort, order, best=None, tolerance=None):
    problem = workloads.make(workload, seed).arranged(sort, order)
    fit = CONTENDERS[contender](problem)
    if best is not None and tolerance is None:
        tolerance = loosest_tolerance(problem, fit, best)
        if tolerance is None:
            return {"failure": "never came close enough"}
    objective = problem.objective(*fit(tolerance))
    seconds = best_time(fit, tolerance)
    return {"seconds": seconds, "tolerance": tolerance, "objective": objective.tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    try:
        outcome = run(**json.load(sys.stdin))
    except ImportError:
        outcome = {"failure": "not installed"}
    print("\n" + json.dumps(outcome))
