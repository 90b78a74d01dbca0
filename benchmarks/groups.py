"""Random intercepts against gpboost, on groups of many shapes: `python -m benchmarks.groups`."""

import argparse
from functools import partial

import gpboost
import numpy as np
import pandas as pd
from scipy.special import expit

import oddsmith
from benchmarks.lane import best_time

_COLUMNS = [f"x{place}" for place in range(10)]
# Rows, groups, the intercepts' standard deviation, and that of the logarithms of the groups' sizes.
_SHAPES = [
    (100_000, 2000, 0.7, 0),
    (100_000, 2000, 0.0, 1),
    (100_000, 2000, 1.5, 1),
    (100_000, 50, 1.0, 1),
    (100_000, 20_000, 2.5, 0),
    (2000, 100, 1.0, 1),
]


def table(random, rows, groups, sd, unevenness):
    X, sizes = random.standard_normal((rows, 10)), random.lognormal(0, unevenness, groups)
    site = random.choice(groups, rows, p=sizes / sizes.sum())
    risk = expit(X @ np.linspace(-0.5, 0.5, 10) - 1 + random.normal(0, sd, groups)[site])
    return pd.DataFrame(X, columns=_COLUMNS).assign(site=site, y=1.0 * (random.random(rows) < risk))


def ours(data, _):
    model = oddsmith.fit(data, formula=f"y ~ {' + '.join(_COLUMNS)} + (1 | site)")
    return model.random_intercept.sd


def theirs(data, _):
    model = gpboost.GPModel(group_data=data.site.to_numpy(), likelihood="bernoulli_logit")
    model.fit(data.y.to_numpy(), X=np.c_[np.ones(len(data)), data[_COLUMNS]])
    return np.sqrt(np.ravel(model.get_cov_pars())[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    random = np.random.default_rng(parser.parse_args().seed)
    for shape in _SHAPES:
        data = table(random, *shape)
        own, other = (best_time(partial(fit, data), None) for fit in (ours, theirs))
        found = f"oddsmith {ours(data, None):.2f}, gpboost {theirs(data, None):.2f}"
        print(f"{shape}: {own:.3f} s, {other / own:.1f} x; sd by {found}", flush=True)


if __name__ == "__main__":
    main()
