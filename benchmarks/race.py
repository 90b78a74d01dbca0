"""Race oddsmith against its peers to the same objective: `python -m benchmarks.race`."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.contenders import PEERS
from benchmarks.lane import shortfall

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


def environment(threads=None):
    """Without settings that would hold OpenBLAS to an older processor's code."""
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    variables = {name: value for name, value in os.environ.items() if name not in pinned}
    return variables | dict.fromkeys(_THREAD_LIMITS if threads else (), str(threads))


def in_own_process(module, request, python=sys.executable, threads=None, arguments=()):
    done = subprocess.run(
        [python, "-m", f"benchmarks.{module}", *arguments],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        cwd=Path(__file__).parent.parent,
        env=environment(threads),
    )
    if done.returncode:
        return {"failure": (done.stderr.strip().splitlines() or ["crashed"])[-1]}
    return json.loads(done.stdout.splitlines()[-1])


def race(workload, arguments):
    request = {
        "workload": workload,
        "seed": arguments.seed,
        "sort": arguments.sorted,
        "order": arguments.order,
    }
    ours = in_own_process("lane", request | {"contender": "oddsmith"})
    if "failure" in ours:
        sys.exit(f"oddsmith failed on {workload}: {ours['failure']}")
    print(f"\n{workload}")
    finishers = {}
    for peer in PEERS[workload][: arguments.peers]:
        python = arguments.adelie_python if peer == "adelie" else sys.executable
        entry = request | {"contender": peer, "best": ours["objective"]}
        result = in_own_process("lane", entry, python, os.cpu_count())
        if "failure" in result:
            print(f"  {peer:30}{result['failure']}")
            continue
        alone = in_own_process("lane", entry | {"tolerance": result["tolerance"]}, python, 1)
        threads = 1 if alone.get("seconds", np.inf) < result["seconds"] else os.cpu_count()
        finishers[peer] = result = alone if threads == 1 else result
        print(
            f"  {peer:30}{result['seconds']:10.4g} s"
            f"   tolerance {result['tolerance']:.0e}, threads {threads}",
            flush=True,
        )
    # Each peer has had two processes, so that a busy moment could spoil only one.
    again = in_own_process("lane", request | {"contender": "oddsmith"})
    ours["seconds"] = min(ours["seconds"], again["seconds"])
    print(f"  {'oddsmith':30}{ours['seconds']:10.4g} s")
    best = np.min([each["objective"] for each in (ours, *finishers.values())], axis=0)
    if shortfall(ours["objective"], best) > 1:
        sys.exit(f"oddsmith stopped short of the best objective on {workload}.")
    fastest = min(finishers, key=lambda peer: finishers[peer]["seconds"], default=None)
    if fastest:
        ratio = finishers[fastest]["seconds"] / ours["seconds"]
        print(f"  oddsmith is {ratio:.2f} times as fast as the fastest peer, {fastest}")
    if arguments.growth:
        print(f"  {in_own_process('growth', {'workload': workload}).popitem()[1]}", flush=True)
    return {"oddsmith": ours["seconds"]} | {
        peer: each["seconds"] for peer, each in finishers.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(PEERS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sorted", action="store_true", help="sort the rows by the target")
    parser.add_argument("--order", choices="CF", help="the memory order of a dense X")
    parser.add_argument("--peers", type=int, help="race only this many of the likeliest peers")
    parser.add_argument(
        "--growth",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="also measure peak memory, and the time at ten times the rows",
    )
    parser.add_argument(
        "--adelie-python", default=sys.executable, help="a Python with adelie, which needs NumPy 1"
    )
    parser.add_argument("--save", type=Path, help="write the seconds to this JSON file")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(PEERS):
        parser.error(f"no workload is called {unknown.pop()}")
    results = {workload: race(workload, arguments) for workload in arguments.workloads or PEERS}
    if arguments.save:
        arguments.save.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
