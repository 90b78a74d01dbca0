"""Folds that run forward in time."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import beta
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import oddsmith

ROWS = 1000


def drifting(rows=ROWS):
    random = np.random.default_rng(0)
    x, day = random.normal(size=rows), np.arange(rows)
    y = random.random(rows) < expit(x * (3 - 2.5 * day / rows))
    return pd.DataFrame({"x": x, "day": day, "y": y})


def forward(data, folds, **options):
    """The risks of the later half, each period's from all before it."""
    risks, edges = [], np.linspace(len(data) / 2, len(data), folds + 1).astype(int)
    for start, end in pairwise(edges):
        strength = 1 / (2 * start * options["l2"]) if options else np.inf
        fit = LogisticRegression(C=strength, tol=1e-12).fit(data[["x"]][:start], data.y[:start])
        risks += fit.predict_proba(data[["x"]][start:end])[:, 1].tolist()
    return data.y[edges[0] :], np.array(risks)


@pytest.mark.parametrize("place", ["memory", "dates", "stream"])
def test_tuning_and_validation_fit_only_earlier_rows(place, tmp_path):
    data = drifting()
    given, options = data.sample(frac=1, random_state=0), {}
    if place != "memory":
        given["day"] = (pd.Timestamp("2020-01-01") + pd.to_timedelta(given.day, "D")).astype(str)
    if place == "stream":
        given.to_csv(given := tmp_path / "rows.csv", index=False)
        options = {"memory": "20kB"}
    tuned = oddsmith.fit(given, "y", time="day", l2="cv", standardize=False, **options)
    trial = tuned.tuning.trials[2]
    assert tuned.names == ["Intercept", "x"]
    assert trial.loss == pytest.approx(log_loss(*forward(data, 5, l2=trial.l2)), rel=1e-6)
    validation = oddsmith.fit(given, "y", time="day").validate(given, **options)
    assert validation.log_loss == pytest.approx(log_loss(*forward(data, 10)), rel=1e-6)
    assert "forward in 'day'" in validation.description


def test_a_budget_has_a_margin_for_its_sampling_error():
    data = drifting(4000)
    model = oddsmith.fit(data, "y", time="day", false_positive_rate=0.05)
    y, risks = forward(data, 10)
    alarms, others = np.sum(risks[~y] >= model.threshold), np.sum(~y)
    assert (
        beta.ppf(0.95, alarms + 1, others - alarms)
        <= 0.05
        < beta.ppf(0.95, alarms + 3, others - alarms - 2)
    )


def test_times_that_part_the_classes_give_random_folds_and_say_so():
    data = drifting().assign(day=lambda rows: 1 * rows.y)
    assert "at random, as 'day'" in " ".join(
        str(oddsmith.fit(data, "y", time="day", l2="cv")).split()
    )
    with pytest.raises(oddsmith.OddsmithError, match="dates or numbers"):
        oddsmith.fit(data.assign(day=["early", "late"] * 500), "y", time="day")
