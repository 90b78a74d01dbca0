"""Small tables whose answers can be worked out by hand, and simulated ones."""

import json
from math import log, sqrt
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from oddsmith.result.result import result_of

ROOT = Path(__file__).parent.parent
CREDIT = ROOT / "examples" / "credit.csv"

# The fit of `two_groups()`: the odds are 2 to 8 and 6 to 4.
INTERCEPT, SLOPE, SLOPE_ERROR = log(1 / 4), log(6), sqrt(1 / 2 + 1 / 8 + 1 / 6 + 1 / 4)


def groups(column, counts):
    """From `{value: (events, rows)}`."""
    records = [
        (value, int(row < events))
        for value, (events, rows) in counts.items()
        for row in range(rows)
    ]
    return pd.DataFrame(records, columns=[column, "y"])


def two_groups():
    return groups("x", {0: (2, 10), 1: (6, 10)})


def three_sites(names="abc"):
    return groups("site", {name: (place + 1, 4) for place, name in enumerate(names)})


def simulate(rows, columns, seed=0, shift=-0.5):
    """Correlated columns in unequal units, and a binary outcome."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1))
    risk = expit(X @ random.standard_normal(columns) / sqrt(columns) + shift)
    y = 1.0 * (random.random(rows) < risk)
    return (X + random.uniform(-2, 2, columns)) * 10 ** random.uniform(-1, 1, columns), y


def frame_of(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def patients(rows=600, seed=0):
    """With the usual kinds of column. Age and the new treatment raise the risk."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.normal(60, 10, rows).round(1),
            "marker": random.lognormal(size=rows).round(3),
            "arm": random.choice(["control", "new"], rows, p=[0.6, 0.4]),
            "site": random.integers(0, 8, rows),
        }
    )
    log_odds = (table.age - 60) / 12 + 0.7 * (table.arm == "new") + 0.4 * np.log(table.marker)
    return table.assign(sick=1 * (random.random(rows) < expit(log_odds - 0.8)))


def credit():
    return pd.read_csv(CREDIT, keep_default_na=False)


def loans():
    """Part of the credit data under short names, as the scripts in `reference` have it."""
    names = {
        "age_in_years": "age",
        "credit_amount": "amount",
        "duration_in_month": "months",
        "housing": "housing",
        "present_employment_since": "tenure",
        "installment_rate_in_percentage_of_disposable_income": "rate",
        "number_of_existing_credits_at_this_bank": "credits",
    }
    data = credit()
    return data[list(names)].rename(columns=names).assign(bad=data.creditability == "bad")


def reference(name):
    """Values from R."""
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def customers(rows=6000, seed=0):
    """Numbers in unlike units, a category and a flag, with a target of each family."""
    random = np.random.default_rng(seed)
    X, y = simulate(rows, 3, seed)
    region = random.choice(["east", "north", "south", "west"], rows, p=[0.4, 0.3, 0.2, 0.1])
    noise = random.normal(size=rows)
    return frame_of(X * [1, 1e4, 1e-3], y).assign(
        region=region,
        member=random.random(rows) < 0.3,
        spend=X[:, 0] + 2 * (region == "south") + noise,
        plan=np.array(["basic", "plus", "pro"])[np.digitize(y + random.normal(size=rows), [0, 1])],
        n=random.integers(0, 4, rows),
    )


def assert_same_fit(found, expected):
    """Within 1e-4 standard errors. Under a penalty, no coefficient is taken for over 30 of them."""
    one, other = found.coefficients(), expected.coefficients()
    assert list(one.index) == list(other.index)
    for name in "rows", "classes", "event", "method", "aliased":
        assert getattr(found, name) == getattr(expected, name)
    np.testing.assert_allclose(found.log_likelihood, expected.log_likelihood, rtol=1e-8)
    np.testing.assert_allclose(
        result_of(found).statistics.null_loss, result_of(expected).statistics.null_loss, rtol=1e-9
    )
    if expected.covariance is None:
        np.testing.assert_allclose(one["estimate"], other["estimate"], rtol=1e-4 / 30, atol=1e-6)
    else:
        assert ((one["estimate"] - other["estimate"]).abs() / other["std_error"]).max() < 1e-4
        np.testing.assert_allclose(one["std_error"], other["std_error"], rtol=1e-4)


def risk_of_a_gap(filled, events, rows):
    """From the log odds of the fill, once the gap's worth is fitted under a ridge of strength 1."""
    worth = brentq(lambda at: events - rows * expit(filled + at) - at, -20, 20)
    return expit(filled + worth)
