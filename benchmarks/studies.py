"""Trials, cohorts, tests, GEE and centres: `python -m benchmarks.studies speed|coverage`.

The race of GEE needs R's geepack.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import integrate, stats
from scipy.special import expit, logit

import oddsmith

_GEEPACK = """
given <- commandArgs(TRUE); rows <- read.csv(given[1]); suppressMessages(library(geepack))
fit <- function() geeglm(as.formula(given[2]), binomial, rows, id = id, corstr = given[3])
cat(min(replicate(2, system.time(fit())[3])))
"""
ADJUST = "a + b + c + d + region"


def seconds(work):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def geepack_seconds(rows, formula, structure):
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(path := Path(folder, "rows.csv"))
        (script := Path(folder, "race.R")).write_text(_GEEPACK)
        return float(subprocess.check_output(["Rscript", script, path, formula, structure]))


def speed(count):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(count, 4)), columns=list("abcd"))
    rows["region"], rows["centre"] = (
        random.choice(list("nesw"), count),
        random.integers(0, 20, count),
    )
    rows["arm"] = 1 * (random.logistic(size=count) < 0.5 * rows.a)
    line, formula = 0.5 * rows.a - 0.3 * rows.b + 0.4 * rows.arm - 1, f"y ~ arm + {ADJUST}"
    for size in 4, 20:
        rows["id"] = np.arange(count) // size
        rows["y"] = 1 * (random.logistic(size=count) + random.normal(size=count)[rows.id] < line)
        for structure in "exchangeable", "ar1":
            ours = seconds(
                partial(oddsmith.fit, rows, formula=formula, cluster="id", correlation=structure)
            )
            ratio = geepack_seconds(rows, formula, structure) / ours
            print(f"GEE, {structure}, clusters of {size}: {ours:.3f} s, {ratio:.0f} times geepack")
    effect = partial(oddsmith.treatment_effect, rows, "y", "arm", ADJUST)
    accuracy = partial(oddsmith.diagnostic_accuracy, rows, "y", "a", against="b", partial=(0.8, 1))
    jobs = {
        "a trial": effect,
        "a trial with subgroups": partial(effect, by="region"),
        "weighting": partial(effect, method="weight"),
        "doubly robust": partial(effect, method="doubly_robust"),
        "doubly robust, 5,000 clusters": partial(effect, method="doubly_robust", cluster="id"),
        "doubly robust, 20 clusters": partial(effect, method="doubly_robust", cluster="centre"),
        "two markers": accuracy,
        "two markers, 5,000 clusters": partial(accuracy, cluster="id"),
        "the log link": partial(oddsmith.fit, rows, formula=formula, link="log"),
        "the identity link": partial(oddsmith.fit, rows, formula=formula, link="identity"),
        "20 centres": partial(oddsmith.fit(rows, formula=formula).validate, rows, by="centre"),
        "Table 1": partial(oddsmith.describe, rows, "arm"),
    }
    for name, job in jobs.items():
        print(f"{name}: {seconds(job):.3f} s", flush=True)


# Each study draws its rows, and says of each interval whether it holds the truth.

GRID = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)


def risk(x, arm):
    return expit(-1.2 + 0.6 * x + 0.4 * np.abs(x) + 0.6 * arm)


def chance(x):
    return expit(0.5 * x - 0.6 * np.abs(x) + 0.4)


def holds(figure, truth):
    return bool(figure["lower"] < truth < figure["upper"])


def treated(random, count, is_randomised=False, clusters=None, gaps=False, **options):
    x, site = random.normal(size=count), np.arange(count) % (clusters or count)
    arm = site % 2 if is_randomised else random.random(count) < chance(x)
    # A cluster's rows share some of their luck, which leaves each one's risk as it is.
    luck = (random.normal(size=count)[site] * 0.3 + random.normal(size=count)) / np.hypot(0.3, 1)
    rows = {"x": x, "arm": arm, "y": stats.norm.cdf(luck) < risk(x, arm), "site": site}
    if gaps:
        rows["x"] = np.where(random.random(count) < 0.1 + 0.3 * rows["y"], np.nan, x)
    found = oddsmith.treatment_effect(rows, "y", "arm", cluster=clusters and "site", **options)
    tilts = {"att": chance(GRID), "overlap": chance(GRID) * (1 - chance(GRID))}
    low, high = (
        np.average(risk(GRID, at), weights=tilts.get(options.get("estimand"))) for at in (0, 1)
    )
    figures = {"risk": (found.risks.iloc[1], high), "difference": (found.difference, high - low)}
    return {
        name: holds(*each)
        for name, each in (figures | {"ratio": (found.ratio, high / low)}).items()
    }


def marker(random):
    sick = 1 * (random.random(300) < 0.3)
    one = random.normal(sick)
    rows = {"sick": sick, "one": one, "other": 0.6 * one + 0.8 * random.normal(size=300)}
    cutoffs = {"cutoff": 0.5, "against": "other", "against_cutoff": 0.5}
    found = oddsmith.diagnostic_accuracy(
        rows, "sick", "one", **cutoffs, partial=(0.8, 1), resamples=200
    )
    phi, hit = stats.norm.cdf, stats.norm.cdf(0.5)
    truths = {
        "sensitivity": hit,
        "positive_predictive_value": expit(logit(0.3) + logit(hit)),
        "positive_likelihood_ratio": hit / (1 - hit),
        "auc": phi(0.5**0.5),
        "partial_auc": integrate.quad(lambda rate: phi(1 + stats.norm.ppf(rate)), 0, 0.2)[0],
        "auc_difference": phi(0.5**0.5) - phi(0.6 * 0.5**0.5),
        "sensitivity_difference": hit - phi(0.1),
    }
    return {name: holds(found.intervals().loc[name], truth) for name, truth in truths.items()}


def repeated(random, clusters, correlation):
    member, x = np.arange(5 * clusters) // 5, random.normal(size=5 * clusters)
    luck = (random.normal(size=clusters)[member] + random.normal(size=len(x))) / 2**0.5
    rows = {
        "id": member,
        "x": x,
        "arm": member % 2,
        "y": stats.norm.cdf(luck) < expit(0.5 * x + member % 2 - 0.5),
    }
    found = oddsmith.fit(
        rows, formula="y ~ x + arm", cluster="id", correlation=correlation
    ).coefficients()
    return {name: holds(found.loc[name], truth) for name, truth in {"x": 0.5, "arm": 1}.items()}


def bounded(random, link):
    """The highest risk is 0.98, so about half of these fits lie on the boundary."""
    x, arm = random.random(300), random.integers(0, 2, 300)
    truth = [np.log(0.98) - 1.5, 1, 0.5] if link == "log" else [0.02, 0.76, 0.2]
    line = truth[0] + truth[1] * x + truth[2] * arm
    rows = {"x": x, "arm": arm, "y": random.random(300) < (np.exp(line) if link == "log" else line)}
    found = oddsmith.fit(rows, formula="y ~ x + arm", link=link).coefficients()
    return {name: holds(found.loc[name], truth[at]) for at, name in ((1, "x"), (2, "arm"))}


def centres(random):
    """The centres' AUCs are normal in their log odds, about that of 0.75."""
    centre, sick = np.arange(2000) // 250, 1 * (random.random(2000) < 0.4)
    aucs = expit(random.normal(logit(0.75), 0.25, 9))
    rows = {
        "centre": centre,
        "sick": sick,
        "x": random.normal(sick * 2**0.5 * stats.norm.ppf(aucs)[centre]),
    }
    found = oddsmith.fit(rows, formula="sick ~ x").validate(rows, by="centre").pooled.loc["auc"]
    return {
        "auc": holds(found, 0.75),
        "a new centre": found.prediction_lower < aucs[8] < found.prediction_upper,
    }


def coverage(runs):
    right, cohort = "x + abs(x)", partial(treated, count=1000)
    robust = partial(cohort, method="doubly_robust")
    studies = {
        "a trial of 200, with a wrong model": partial(
            treated, count=200, is_randomised=True, adjust="x"
        ),
        "a trial of 16 clusters": partial(
            treated, count=480, is_randomised=True, clusters=16, adjust="x"
        ),
        **{
            f"weighting, {each}": partial(cohort, method="weight", estimand=each, adjust=right)
            for each in ("ate", "att", "overlap")
        },
        "doubly robust": partial(robust, adjust=right),
        "doubly robust, wrong for the outcome": partial(robust, adjust="x", propensity=right),
        "doubly robust, wrong for the treatment": partial(robust, adjust=right, propensity="x"),
        "doubly robust, imputed": partial(
            robust, adjust=right, gaps=True, missing="impute", imputations=5
        ),
        "a marker": marker,
        "GEE, 20 clusters": partial(repeated, clusters=20, correlation="exchangeable"),
        "GEE, 100 clusters, with a wrong correlation": partial(
            repeated, clusters=100, correlation="ar1"
        ),
        **{f"the {each} link": partial(bounded, link=each) for each in ("log", "identity")},
        "8 centres": centres,
    }
    for name, study in studies.items():
        shares = pd.DataFrame(
            [study(np.random.default_rng([1, run])) for run in range(runs)]
        ).mean()
        print(
            f"{name}: {', '.join(f'{at} {share:.1%}' for at, share in shares.items())}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "coverage"])
    parser.add_argument("--size", type=int, help="The rows to time, or the runs of a simulation.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.what == "speed":
        speed(arguments.size or 100_000)
    else:
        coverage(arguments.size or 1000)
