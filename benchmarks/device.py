"""On a GPU, against PyTorch's L-BFGS there and oddsmith on the CPU: `python -m benchmarks.device`.

It needs PyTorch, and what the estimators need.
"""

import argparse
import sys

import numpy as np
import torch

from benchmarks import workloads
from benchmarks.lane import best_time, shortfall, timed
from oddsmith import LogisticRegression

_MOST_SECONDS = 60


def oddsmith_fit(X, y, l2):
    def fit(_):
        fitted = LogisticRegression(l2=l2).fit(X, y)
        return fitted.intercept_, fitted.coef_

    return fit


def lbfgs_fit(X, y, l2):
    """It takes a number of iterations. The columns are standardised, as a careful user would."""
    classes = int(y.max()) + 1
    outputs, labels = (classes, y.long()) if classes > 2 else (1, y.to(X.dtype)[:, None])
    functional = torch.nn.functional
    loss_of = (
        functional.cross_entropy if classes > 2 else functional.binary_cross_entropy_with_logits
    )

    def fit(iterations):
        deviation, mean = torch.std_mean(X, dim=0)
        weights = X.new_zeros(X.shape[1] + 1, outputs, requires_grad=True)
        never = {"tolerance_grad": 0, "tolerance_change": 0, "max_eval": 10 * iterations}
        solver = torch.optim.LBFGS(
            [weights], max_iter=iterations, line_search_fn="strong_wolfe", **never
        )

        def coefficients():
            slopes = weights[1:] / deviation[:, None]
            return weights[0] - mean @ slopes, slopes

        def closure():
            solver.zero_grad()
            intercepts, slopes = coefficients()
            loss = loss_of(torch.addmm(intercepts, X, slopes), labels) + l2 * slopes.square().sum()
            loss.backward()
            return loss

        solver.step(closure)
        intercepts, slopes = (each.detach().cpu().numpy() for each in coefficients())
        return intercepts, slopes.T

    return fit


def fewest_iterations(problem, fit, best):
    """To within a fifth, those that reach the best objective. `None` if they take too long."""
    iterations = 5
    while True:
        seconds, found = timed(fit, iterations)
        if shortfall(problem.objective(*found), best) <= 1:
            return iterations
        if seconds > _MOST_SECONDS or iterations > 10_000:
            return None
        iterations = int(np.ceil(1.2 * iterations))


def race(workload, device, scale):
    problem = workloads.make(workload, scale=scale)
    X, y = (torch.as_tensor(each, device=device) for each in (problem.X, problem.y))
    ours, on_cpu = oddsmith_fit(X, y, problem.l2), oddsmith_fit(problem.X, problem.y, problem.l2)
    best = problem.objective(*on_cpu(None))
    if shortfall(problem.objective(*ours(None)), best) > 1:
        sys.exit(f"On the device, oddsmith stopped short of the best objective on {workload}.")
    seconds = best_time(ours, None)
    print(f"\n{workload}, {len(X):,} rows\n  {'oddsmith on the device':30}{seconds:10.4g} s")
    theirs = lbfgs_fit(X.double(), y, problem.l2)
    iterations = fewest_iterations(problem, theirs, best)
    for name, fit in ("oddsmith on the CPU", on_cpu), (f"L-BFGS, {iterations} iterations", theirs):
        if fit is theirs and iterations is None:
            print("  L-BFGS never came close enough")
            continue
        other = best_time(fit, iterations)
        print(f"  {name:30}{other:10.4g} s {other / seconds:7.2f} x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["tall_raw", "wide", "multinomial"])
    parser.add_argument("--device", default="cuda", help="cpu tries the benchmark without a GPU")
    parser.add_argument("--scale", type=float, default=10, help="times the usual rows")
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    print("The CPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device))
    for workload in arguments.workloads:
        race(workload, arguments.device, arguments.scale)


if __name__ == "__main__":
    main()
