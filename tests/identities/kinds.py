"""Kinds of model, which between them use every option of `fit`, on small and awkward tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

LOGISTIC, LINEAR = {"target": "sick"}, {"target": "level"}
ORDINAL, SEVERAL = {"target": "grade", "family": "ordinal"}, {"target": "sort"}
CARD = LOGISTIC | {"scorecard": True}
KINDS = {
    "plain": LOGISTIC | {"labels": {"age": "Age (years)"}, "threads": 1, "progress": False},
    "linear": LINEAR | {"offset": "shift", "categorical": "arm"},
    "ordinal": ORDINAL | {"order": [2, 1, 0]},
    "multinomial": SEVERAL | {"reference_class": "q"},
    "formula": LOGISTIC | {"formula": True, "event": 0, "threshold": 0.3},
    "formula, filled": LOGISTIC | {"formula": True, "missing": "fill"},
    "linear formula": LINEAR | {"formula": True, "covariance": "HC3"},
    "multinomial formula": SEVERAL | {"formula": True, "covariance": "HC0"},
    "dropped": LOGISTIC | {"missing": "drop", "missing_values": {"score": -9}, "special": []},
    "imputed": LOGISTIC | {"formula": True, "missing": "impute", "imputations": 3, "seed": 1},
    "firth": LOGISTIC | {"formula": True, "firth": True},
    "robust": LOGISTIC | {"formula": True, "covariance": "HC1"},
    "clustered": LOGISTIC | {"cluster": "site"},
    "clustered ordinal": ORDINAL | {"formula": True, "cluster": "site"},
    "survey": LOGISTIC
    | {"formula": True, "weights": "stands_for", "cluster": "site", "strata": "stratum"}
    | {"fpc": "sites", "subpopulation": "month > 2"},
    "sampled": LINEAR | {"weights": "stands_for", "weighting": "sampling"},
    "matched": LOGISTIC | {"formula": " + strata(site)"},
    "random intercept": LOGISTIC | {"formula": " + (1 | site)"},
    "over-sampled": LOGISTIC | {"formula": True, "population_rate": 0.05},
    "over-sampled, with gaps": LOGISTIC | {"population_rate": 0.1},
    "ridge": LOGISTIC | {"l2": 0.02, "standardize": True, "penalty_weights": {"age": 0}},
    "lasso": SEVERAL | {"l1": 0.01},
    "bounded": LINEAR | {"lower_bounds": {"age": 0}, "upper_bounds": {"dose": 0}},
    "tuned": LOGISTIC | {"l2": "cv", "cv": 3, "groups": "site"},
    "text": LOGISTIC | {"text": "message", "l2": 0.01},
    "for a sensitivity": LOGISTIC | {"sensitivity": 0.8},
    "for a cost": LOGISTIC | {"miss_cost": 3},
    "for a budget, in time": LOGISTIC | {"false_positive_rate": 0.2, "time": "month"},
    "descent": LOGISTIC
    | {"solver": "gd", "learning_rate": 1e-4, "max_iter": 20, "tol": 0, "l2": 0.1},
    "card": CARD
    | {"grades": [520, 490], "cutoff": 490, "reason_codes": {"age": "R1"}, "max_bins": 4}
    | {
        "min_bin_size": 0.1,
        "min_bin_events": 3,
        "missing_points": "worst",
        "directions": {"age": "increasing"},
    },
    "over-sampled card": CARD
    | {"population_rate": 0.05, "grades": [560, 530], "bins": {"age": [45, 55]}}
    | {"min_iv": 0.01, "max_correlation": 0.9, "max_terms": 4, "whole_points": False}
    | {"base_score": 620, "base_odds": 40, "points_to_double": 25},
    "probit": LOGISTIC | {"formula": True, "link": "probit"},
    "cloglog": LOGISTIC | {"link": "cloglog", "offset": "shift", "cluster": "site"},
    "penalised probit": LOGISTIC | {"link": "probit", "l1": 0.01, "threshold": 0.4},
    "counts": {"target": "grade", "family": "poisson", "offset": "shift"},
    "risk ratios": LOGISTIC | {"formula": True, "family": "poisson", "covariance": "HC0"},
    "penalised random intercept": LOGISTIC | {"formula": " + (1 | site)", "l2": 0.01},
    "robust random intercept": LOGISTIC | {"formula": " + (1 | site)", "covariance": "HC0"},
    "penalised matched": LOGISTIC | {"formula": " + strata(site)", "l2": 0.005},
    "card with an offset": CARD | {"offset": "shift", "grades": [520, 490]},
    "tuned ordinal": ORDINAL | {"l2": "cv", "cv": 3},
    "flexible": LOGISTIC | {"flexible": True, "pairs": 3},
    "flexible linear": LINEAR | {"flexible": True, "offset": "shift"},
    "flexible multinomial": SEVERAL | {"flexible": True},
    "flexible ordinal": ORDINAL | {"flexible": True},
    "flexible counts": {"target": "grade", "family": "poisson", "flexible": True},
    "flexible with text": LOGISTIC | {"flexible": True, "text": "message"},
    "flexible formula": LOGISTIC | {"formula": True, "flexible": True, "population_rate": 0.1},
    "smooth terms": LOGISTIC | {"formula": " + s(month, stands_for) + s(site)", "link": "probit"},
    "curves by level": LINEAR | {"formula": " + s(month, by=half)"},
    "log-binomial": LOGISTIC | {"formula": True, "link": "log"},
    "risk differences": LOGISTIC | {"link": "identity", "cluster": "site"},
    "exchangeable": LOGISTIC | {"formula": True, "cluster": "site", "correlation": "exchangeable"},
    "autoregressive": LINEAR | {"cluster": "site", "correlation": "ar1", "time": "stands_for"},
}
ELSEWHERE = {
    "data": "every kind has some",
    "exclude": "every kind without a formula has it",
    "memory": "the identity of a stream",
    **dict.fromkeys(["scheduler", "device"], "they need a cluster or a device, and have own tests"),
    **dict.fromkeys(["validation", "patience"], "early stopping needs a second table"),
    **dict.fromkeys(
        [
            "columns",
            "header_row",
            "sheet",
            "delimiter",
            "encoding",
            "decimal",
            "dates",
            "keep_case",
        ],
        "they say how a file is read, and no model knows of them",
    ),
}
"""The options that no kind lists, and why."""

TERMS = {
    "age": ["age", "age + I(age^2)", "spline(age, 3)", "ns(age, 2)", "scale(age)", "I(age / 10)"],
    "dose": ["dose", "log(dose)", "sqrt(dose)", "cut(dose, c(0, 1, Inf))", "I(dose > 1)"],
    "region": ["region", "C(region, 'south')", "I(region == 'north')"],
    "arm": ["arm", "C(arm)"],
    "score": ["score"],
    "result": ["result"],
}
DERIVATIONS = {
    "recalibrated": lambda model, case: model.recalibrate(case.others, unseen="average"),
    "shrunk": lambda model, case: model.shrink(case.rows, 0.8),
    "updated": lambda model, case: model.update(case.others, unseen="average"),
}


@dataclass(frozen=True)
class Case:
    rows: object
    others: object
    """Rows that the model was not fitted on."""
    options: dict
    derivation: str | None
    more: dict
    """What every call that reads the rows is also given."""


def table(random, count):
    age, dose = random.normal(50, 10, count).round(1), random.lognormal(0, 0.6, count).round(2)
    region, site = random.choice(["north", "south", "east"], count), np.arange(count) % 12
    arm, result = random.integers(1, 3, count), random.uniform(0, 30, count).round(1)
    latent = (age - 50) / 10 + 0.7 * (region == "south") - 0.5 * arm + np.sin(site)
    latent += 0.5 + random.logistic(size=count)
    grade = np.digitize(latent, [-1, 1])
    words = np.array(["win", "cash", "now", "call", "home", "later", "lunch"])
    columns = {
        "age": age,
        "dose": np.where(random.random(count) < 0.1, np.nan, dose),
        "region": np.where(random.random(count) < 0.1, None, region),
        "arm": arm,
        "score": np.where(random.random(count) < 0.1, -9, random.integers(20, 80, count)),
        "result": np.where(result < 5, "<5", result.astype(str)),
        "message": [" ".join(random.choice(words[at : at + 5], 4)) for at in grade],
        "site": [f"s{at}" for at in site],
        "stratum": site % 3,
        "sites": 20,
        "month": random.integers(1, 25, count),
        "half": random.choice(["first", "second"], count),
        "shift": random.normal(0, 0.3, count).round(2),
        "stands_for": random.uniform(1, 9, count),
        "sick": 1 * (latent > 0),
        "level": latent.round(3),
        "grade": grade,
        "sort": np.array(["p", "q", "r"])[grade],
    }
    return pd.DataFrame(columns)


def drawn(kind, random):
    options, rows = dict(KINDS[kind]), table(random, 200)
    named = [
        word for each in options.values() if isinstance(each, str | dict) for word in _words(each)
    ]
    columns = ["age", *random.choice(list(TERMS)[1:], 2, replace=False).tolist()]
    if formula := options.pop("formula", None):
        terms = [random.choice(TERMS[name]) for name in columns]
        if random.random() < 0.5:
            terms[:2] = [f"({terms[0]}) * {terms[1]}"]
        groups = formula if isinstance(formula, str) else ""
        options["formula"] = f"{options.pop('target')} ~ {' + '.join(terms)}{groups}"
    else:
        options["exclude"] = [name for name in rows if name not in (*columns, *named)]
    derivation = random.choice([None, None, None, *DERIVATIONS])
    return Case(rows, table(random, 120), options, derivation, {})


def _words(option):
    return [option] if isinstance(option, str) else option
