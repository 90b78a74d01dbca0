"""Race on problems whose kind and shape are drawn by lot: `python -m benchmarks.at_random`."""

import argparse
import json
import subprocess
import sys
import warnings
from statistics import geometric_mean

import numpy as np

from benchmarks import lane, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.race import in_own_process

_SECONDS_OF_RUNS, _LONG = 0.5, 0.05


def peers_for(problem):
    is_binary, width = problem.y.max() == 1, problem.numeric().shape[1]
    is_dense, is_narrow = isinstance(problem.X, np.ndarray), width * problem.y.max() <= 1000
    suits = {
        "fastlr": is_binary and not (problem.l1 or problem.l2),
        "scikit-learn newton-cholesky": is_narrow and not problem.l1,
        "scikit-learn newton-cg": not problem.l1,
        "scikit-learn lbfgs": not problem.l1,
        "scikit-learn liblinear": problem.l1 or (is_binary and not is_dense),
        "glum": is_binary and (is_narrow or hasattr(problem.X, "columns")),
    }
    return [name for name, fits in suits.items() if fits]


def race(seed):
    """A peer that does not reach our objective in time is charged only for its last try."""
    problem = workloads.drawn(seed)
    fit = CONTENDERS["oddsmith"](problem)
    from oddsmith import LogisticRegression  # noqa: F401  Imports do not count, for either side.

    first, found = lane.timed(fit, None)
    best = problem.objective(*found)
    ours, times = lane.best_time(fit, None, _SECONDS_OF_RUNS), {}
    for peer in peers_for(problem):
        fit, patience = CONTENDERS[peer](problem), min(2 * min(times.values(), default=5), 10)
        for tolerance in lane.TOLERANCES[1:10]:
            seconds, found = lane.timed(fit, tolerance)
            excess = problem.objective(*found)[0] / best[0] - 1
            if excess < -1e-9:
                sys.exit(f"{peer} reached a lower objective, by {-excess:.1e}")
            if excess < (1e-5 if problem.l1 else 1e-8) or seconds > patience + 0.02:
                break
        quick = seconds < min(patience + 0.02, 2)
        times[peer] = lane.best_time(fit, tolerance, _SECONDS_OF_RUNS) if quick else seconds
    peer = min(times, key=times.get)
    own = {"problem": problem.description, "first": first, "ours": ours}
    return own | {"peer": peer, "theirs": times[peer]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=40)
    arguments, races = parser.parse_args(), []
    subprocess.run([sys.executable, "-m", "oddsmith", "compile"], check=True, capture_output=True)
    for seed in range(arguments.first, arguments.first + arguments.count):
        races.append(found := in_own_process("at_random", seed, arguments=["--one"]))
        if "failure" in found:
            sys.exit(f"Seed {seed}: {found['failure']}")
        times = "{first:8.4f} s, then {ours:8.4f} s, against {theirs:8.4f} s of {peer}"
        print(f"{seed:6} {found['problem']:46}{times.format(**found)}", flush=True)
    long = [each for each in races if each["theirs"] > _LONG]
    summarize(f"First fits, where the peer takes over {_LONG} s", long, "first")
    summarize("Later fits of those", long, "ours")
    summarize("Later fits of the others", [each for each in races if each not in long], "ours")
    summarize("Later fits of all", races, "ours")


def summarize(title, races, which):
    if ratios := [each["theirs"] / each[which] for each in races]:
        print(
            f"{title}: geometric mean {geometric_mean(ratios):.2f}, from {min(ratios):.2f} to "
            f"{max(ratios):.1f}. Of {len(ratios)}, {sum(each < 2 for each in ratios)} under 2, "
            f"{sum(each < 1 for each in ratios)} lost."
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--one"]:
        print("\n" + json.dumps(race(json.load(sys.stdin))))
    else:
        main()
