"""Race on problems whose kind and shape are drawn by lot: `python -m benchmarks.at_random`."""

import argparse
import json
import sys
import warnings
from statistics import geometric_mean

import numpy as np

from benchmarks import lane, workloads
from benchmarks.contenders import CONTENDERS
from benchmarks.race import in_own_process

_SECONDS_OF_RUNS = 0.5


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
    best = problem.objective(*fit(None))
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
    return {"problem": problem.description, "ours": ours, "peer": peer, "theirs": times[peer]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=40)
    arguments, ratios = parser.parse_args(), []
    for seed in range(arguments.first, arguments.first + arguments.count):
        found = in_own_process("at_random", seed, arguments=["--one"])
        if "failure" in found:
            sys.exit(f"Seed {seed}: {found['failure']}")
        ratios.append(found["theirs"] / found["ours"])
        times = "{ours:9.4f} s against {theirs:9.4f} s of {peer}".format(**found)
        print(f"{seed:6} {found['problem']:46}{ratios[-1]:7.2f} {times}", flush=True)
    print(
        f"Geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}. Of {len(ratios)}, "
        f"{sum(each < 2 for each in ratios)} under 2, {sum(each < 1 for each in ratios)} lost."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:] == ["--one"]:
        print("\n" + json.dumps(race(json.load(sys.stdin))))
    else:
        main()
