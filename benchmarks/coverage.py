"""How often a 95% interval holds the truth, by simulation: `python -m benchmarks.coverage`."""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import oddsmith

Random = np.random.Generator
Trial = Callable[[Random], bool]


def _holds(row: Any, truth: float) -> bool:
    return bool(row.lower < truth < row.upper)


def _events(random: Random, log_odds: Any) -> Any:
    return 1 * (random.random(len(log_odds)) < expit(log_odds))


def _confounder_with_gaps(rows: int, missing: str, random: Random) -> bool:
    confounder = random.normal(size=rows)
    exposed = _events(random, 1.2 * confounder)
    table = pd.DataFrame(
        {
            "sick": _events(random, -1 + 0.5 * exposed + 1.2 * confounder),
            "exposed": exposed,
            "confounder": np.where(random.random(rows) < 0.3, np.nan, confounder),
        }
    )
    model = oddsmith.fit(table, "sick", missing=missing, seed=int(random.integers(2**31)))
    return _holds(model.coefficients().loc["exposed"], 0.5)


def _cluster_trial(clusters: int, spread: float, is_grouped: bool, random: Random) -> bool:
    """Whole clusters are treated. With no effect, the marginal and conditional truths agree."""
    cluster = np.repeat(np.arange(clusters), random.integers(20, 61, clusters))
    age, own = random.normal(size=len(cluster)), random.normal(0, spread, clusters)
    sick = _events(random, -0.5 + 0.5 * age + own[cluster])
    table = pd.DataFrame({"sick": sick, "treated": cluster % 2, "age": age, "site": cluster})
    if is_grouped:
        model = oddsmith.fit(table, formula="sick ~ treated + age + (1 | site)")
    else:
        model = oddsmith.fit(table, formula="sick ~ treated + age", cluster="site")
    return _holds(model.coefficients().loc["treated"], 0.0)


def _risk_difference(random: Random) -> bool:
    """The treatment adds 0.6 to the risk in half of the population, and takes 0.4 in the rest."""
    kind, treated = random.integers(0, 2, (2, 400))
    risk = np.array([[0.2, 0.8], [0.7, 0.3]])[kind, treated]
    table = pd.DataFrame(
        {"sick": 1 * (random.random(400) < risk), "treated": treated, "kind": kind}
    )
    model = oddsmith.fit(table, formula="sick ~ treated * kind", covariance="HC0")
    return _holds(model.marginal_effects(table).loc["treated"], 0.1)


def _trials() -> Iterator[tuple[str, Trial]]:
    for rows in 2000, 50_000:
        yield f"gaps, {rows} rows", partial(_confounder_with_gaps, rows, "auto")
    yield "imputed, 2000 rows", partial(_confounder_with_gaps, 2000, "impute")
    yield "risk difference", _risk_difference
    for kind in "clusters", "groups":
        for spread in 0.3, 0.6, 1.0:
            for size in 8, 12, 20:
                trial = partial(_cluster_trial, size, spread, kind == "groups")
                yield f"{size} {kind}, standard deviation {spread}", trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--only", default="", help="words in the names of the cases to run")
    given = parser.parse_args()
    warnings.simplefilter("ignore", oddsmith.OddsmithWarning)
    for number, (name, trial) in enumerate(_trials()):
        if given.only in name:
            random = np.random.default_rng(number)
            print(
                f"{name:40} {np.mean([trial(random) for _ in range(given.runs)]):.1%}", flush=True
            )


if __name__ == "__main__":
    main()
