"""Probit, cloglog and Poisson fits against their peers: `python -m benchmarks.links`."""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from scipy.special import ndtr
from sklearn.linear_model import PoissonRegressor

import oddsmith
from benchmarks.lane import best_time

_SHAPES = [(2000, 10), (100_000, 30), (1_000_000, 20)]
_OPTIONS = {
    "probit": {"link": "probit"},
    "cloglog": {"link": "cloglog"},
    "poisson": {"family": "poisson"},
}
# A peer counts only if its slopes are this near ours.
_CLOSE = 1e-4


def problem(random, kind, rows, columns):
    shared = random.standard_normal((rows, 1))
    X = 0.6 * shared + 0.8 * random.standard_normal((rows, columns))
    predictor = X @ random.standard_normal(columns)
    predictor = 0.8 * predictor / predictor.std() - 0.7
    if kind == "poisson":
        return X, random.poisson(np.exp(predictor))
    risks = ndtr(predictor) if kind == "probit" else -np.expm1(-np.exp(predictor))
    return X, 1 * (random.random(rows) < risks)


def peers(kind, X, y):
    """By name, a function that gives the slopes."""

    def glum(**options):
        return GeneralizedLinearRegressor(alpha=0, **options).fit(X, y).coef_

    def scikit_learn(solver):
        return PoissonRegressor(alpha=0, solver=solver, tol=1e-6).fit(X, y).coef_

    def statsmodels(link):
        return sm.GLM(y, sm.add_constant(X), sm.families.Binomial(link)).fit().params[1:]

    if kind == "probit":
        return {"statsmodels": lambda: sm.Probit(y, sm.add_constant(X)).fit(disp=False).params[1:]}
    if kind == "cloglog":
        return {
            "glum": partial(glum, family="binomial", link="cloglog", gradient_tol=1e-5),
            "statsmodels": partial(statsmodels, sm.families.links.CLogLog()),
        }
    solvers = {
        f"scikit-learn {name}": partial(scikit_learn, name) for name in ("lbfgs", "newton-cholesky")
    }
    return solvers | {"glum": partial(glum, family="poisson")}


def seconds(work):
    return best_time(lambda _: work(), None, seconds=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    random = np.random.default_rng(parser.parse_args().seed)
    warnings.simplefilter("ignore")
    for kind, options in _OPTIONS.items():
        for shape in _SHAPES:
            X, y = problem(random, kind, *shape)
            ours = partial(
                oddsmith.fit, pd.DataFrame(X).add_prefix("x").assign(y=y), "y", **options
            )
            own, slopes = seconds(ours), ours().estimates[1:]
            theirs, name = min(
                (seconds(fit), name)
                for name, fit in peers(kind, X, y).items()
                if np.abs(fit() - slopes).max() < _CLOSE
            )
            print(f"{kind} {shape}: {own:.4f} s, {theirs / own:.1f} x {name}", flush=True)


if __name__ == "__main__":
    main()
