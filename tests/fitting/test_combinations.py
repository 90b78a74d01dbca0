"""Options that combine, each against an outside answer; and those that are refused, and when."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import oddsmith
from oddsmith import OddsmithError
from oddsmith.io.streams.parts import Parts
from tests.designs.tables import FITS, study

RANDOM, MATCHED = "y ~ x + z + (1 | site)", "y ~ x + z + strata(site)"


def patients(sites=40, size=12, seed=0):
    """The sites are recruited one after another, but each is followed into the next one's time."""
    random, rows = np.random.default_rng(seed), sites * size
    site, (x, z) = np.arange(sites).repeat(size), random.normal(size=(2, rows)).round(3)
    score = 0.9 * x + random.normal(size=sites)[site] + random.logistic(size=rows)
    return pd.DataFrame(
        {
            "site": site,
            "day": 10 * site + np.tile(np.arange(size), sites),
            "area": site % 4,
            "x": x,
            "z": z,
            "w": random.uniform(1, 5, rows).round(2),
            "y": 1 * (score > 0.3),
            "grade": np.digitize(score, [-0.7, 0.9]),
        }
    )


TABLE = patients()


@pytest.fixture
def assert_usable(tmp_path):
    def check(model, table=TABLE):
        """It is saved, opened, printed and validated, and predicts as it did."""
        model.save(tmp_path / "model.json")
        opened = oddsmith.load(tmp_path / "model.json")
        assert str(opened) == str(model)
        predict = "predict_proba" if "strata" not in str(model) else "predict_log_odds"
        np.testing.assert_array_equal(
            getattr(opened, predict)(table), getattr(model, predict)(table)
        )
        validated = opened.validate(table, "cv", folds=3)
        assert validated.failed == 0
        assert 0.55 < validated.auc < 0.85

    return check


def ridge(table, l2, weights=None):
    total = len(table) if weights is None else weights.sum()
    outside = LogisticRegression(C=1 / (2 * total * l2), tol=1e-12)
    return outside.fit(table[["x", "z"]], table.y, weights)


def estimates_of(outside):
    return np.r_[outside.intercept_, outside.coef_[0]]


def test_folds_of_groups_run_forward_in_time(assert_usable):
    model, risks = oddsmith.fit(TABLE, formula=RANDOM, time="day"), []
    for first in 20, 30:
        earlier = oddsmith.fit(TABLE[TABLE.site < first], formula=RANDOM)
        risks += earlier.predict_proba(TABLE[TABLE.site.between(first, first + 9)])[1].tolist()
    validated = model.validate(TABLE, folds=2)
    assert "forward in 'day'" in validated.description
    assert validated.log_loss == pytest.approx(log_loss(TABLE.y[TABLE.site >= 20], risks), rel=1e-5)
    assert_usable(model)
    assert_usable(oddsmith.fit(TABLE, formula=MATCHED, time="day"))


def ordinal_losses(values, rows):
    cuts = np.r_[-np.inf, values[:2], np.inf]
    score = rows[["x", "z"]].to_numpy() @ values[2:]
    return -np.log(expit(cuts[rows.grade + 1] - score) - expit(cuts[rows.grade] - score))


@pytest.mark.parametrize("memory", [None, "10kB"])
def test_an_ordinal_model_takes_a_splitter(memory, assert_usable, tmp_path):
    table = TABLE[["x", "z", "grade"]]
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    options = {"family": "ordinal", "l2": "cv", "standardize": False, "memory": memory}
    model = oddsmith.fit(path, "grade", cv=KFold(3), **options)
    trial, losses = model.tuning.trials[3], []

    def objective(values, rows):
        return ordinal_losses(values, rows).mean() + trial.l2 * values[2:] @ values[2:]

    for fitted, held_out in KFold(3).split(table):
        best = optimize.minimize(objective, [-1, 1, 0, 0], args=(table.iloc[fitted],)).x
        losses += ordinal_losses(best, table.iloc[held_out]).tolist()
    assert trial.loss == pytest.approx(np.mean(losses), rel=1e-4)
    assert_usable(model)


def test_a_random_intercept_is_corrected_to_the_population(assert_usable):
    visits, formula = study("toenail"), "outcome ~ treatment * month + (1 | ID)"
    model = oddsmith.fit(visits, formula=formula, population_rate=0.05)
    expected = np.array(FITS["toenail"]["estimate"])
    expected[0] += logit(0.05) - logit((visits.outcome == model.event).mean())
    np.testing.assert_allclose(model.estimates, expected, atol=1e-3)
    model = oddsmith.fit(TABLE, formula=RANDOM, population_rate=0.05)
    assert model.evaluate(TABLE).on_training_rows
    assert abs(model.validate(TABLE, folds=5).calibration_intercept) < 0.4
    assert_usable(model)


def test_a_card_takes_an_offset(assert_usable):
    table = TABLE.assign(known=0.9 * TABLE.x, z=TABLE.z + 0.8 * TABLE.y)[["known", "z", "y"]]
    options = {"offset": "known", "scorecard": True, "bins": {"z": [0.4]}}
    card = oddsmith.fit(table, "y", **options)
    high = (table.z >= 0.4).to_numpy()

    def loss(values):
        return log_loss(table.y, expit(table.known + values[0] + values[1] * high))

    best = optimize.minimize(loss, [0, 0], tol=1e-10).x
    log_odds = table.known + best[0] + best[1] * high
    np.testing.assert_allclose(card.predict_log_odds(table), log_odds, atol=1e-5)
    points = 600 - 20 / np.log(2) * (log_odds + np.log(50))
    np.testing.assert_allclose(card.points(table), points, atol=1e-3)
    assert card.evaluate(table).on_training_rows
    assert_usable(card, table)


def test_a_penalty_takes_clusters_and_keeps_them_whole(assert_usable):
    table, options = TABLE[["x", "z", "y", "site"]], {"l2": "cv", "standardize": False}
    model = oddsmith.fit(table, "y", cluster="site", **options)
    assert model.l2 == oddsmith.fit(table, "y", groups="site", **options).l2
    np.testing.assert_allclose(model.estimates, estimates_of(ridge(table, model.l2)), atol=1e-5)
    assert_usable(model)


def test_a_penalty_takes_a_survey(assert_usable):
    survey = {"weights": "w", "strata": "area", "cluster": "site", "subpopulation": "day >= 50"}
    model = oddsmith.fit(TABLE, formula="y ~ x + z", l2=0.05, standardize=False, **survey)
    inside = TABLE[TABLE.day >= 50]
    np.testing.assert_allclose(
        model.estimates, estimates_of(ridge(inside, 0.05, inside.w)), atol=1e-5
    )
    assert_usable(model)


def test_gradient_descent_takes_a_tuned_ridge(assert_usable):
    options = {"solver": "gd", "learning_rate": 1.0, "l2": "cv", "standardize": False}
    model = oddsmith.fit(TABLE, formula="y ~ x + z", **options)
    np.testing.assert_allclose(model.estimates, estimates_of(ridge(TABLE, model.l2)), atol=1e-4)
    assert_usable(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": "area", "weighting": "frequency"}, "describe a survey"),
        ({"strata": "area", "covariance": "HC0"}, "describe a survey"),
        ({"covariance": "HC0", "l2": 1}, "a penalty biases"),
        ({"cluster": "site", "firth": True}, "not for Firth's"),
        ({"firth": True, "lower_bounds": 0}, "a method of its own"),
        ({"solver": "gd", "lower_bounds": 0}, "fixed l2 only"),
        ({"threshold": 0.2, "sensitivity": 0.9}, "not both"),
        ({"order": [0, 1], "family": "linear"}, "order is for an ordinal"),
        ({"validation": TABLE}, "no use for"),
        ({"weights": "w", "offset": "w"}, "a column each"),
        ({"formula": "y ~ x + offset(z)", "offset": "w"}, "an offset already"),
        ({"family": "ordinal", "event": 1}, "no event or reference"),
        ({"formula": "y ~ x * z", "scorecard": True}, "'x:z' is not one"),
        ({"directions": {"x": "increasing"}}, "directions is for bins"),
        ({"max_terms": 1}, "are for bins"),
        ({"scorecard": True, "firth": True}, "cannot keep points monotone"),
        ({"formula": "y ~ bins(x)", "solver": "gd"}, "cannot keep points monotone"),
        ({"formula": RANDOM, "strata": "area"}, "takes no survey design"),
        ({"formula": MATCHED, "population_rate": 0.1}, "no intercept to move"),
    ],
)
def test_what_needs_no_rows_is_refused_before_a_pass(options, message, tmp_path, monkeypatch):
    TABLE.to_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setattr(Parts, "reduce", lambda *_: pytest.fail("The rows were read."))
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(path, **{"formula": "y ~ x"} | options, memory="1kB")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "x ~ z + (1 | site)"}, "for a target of two classes"),
        ({"formula": MATCHED, "link": "cloglog"}, "matched sets .* needs the logit"),
        ({"scorecard": True, "link": "probit"}, "A scorecard needs the logit"),
        ({"population_rate": 0.1, "link": "probit"}, "population_rate needs the logit"),
        ({"population_rate": 0.1, "family": "poisson"}, "intercept of a logistic model"),
        ({"formula": "y ~ 0 + x", "population_rate": 0.1}, "intercept of a logistic model"),
        ({"firth": True, "link": "probit"}, "this is a probit regression"),
        ({"formula": "C(grade) ~ x", "offset": "z"}, "would cancel out"),
        ({"formula": "C(grade) ~ x", "threshold": 0.3}, "likeliest class"),
        ({"formula": "C(grade) ~ x", "covariance": "HC3"}, "for one equation"),
        ({"formula": "ordered(grade) ~ x", "solver": "gd"}, "ordinal model takes no gradient"),
        ({"formula": "ordered(grade) ~ x", "threshold": 0.3}, "takes no threshold"),
        ({"formula": MATCHED, "firth": True}, "matched sets takes no Firth's"),
        ({"formula": MATCHED, "covariance": "HC2"}, "takes no HC2 or HC3"),
        ({"formula": RANDOM, "weights": "w"}, "takes no robust errors or sampling weights"),
        ({"formula": "w ~ bins(x)"}, "need a target of two classes"),
        ({"formula": "y ~ bins(x)", "missing": "impute"}, "own place for a gap"),
        ({"base_score": 500}, "Points are for a scorecard"),
    ],
)
def test_the_rest_is_refused_by_name(options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(TABLE, **{"formula": "y ~ x"} | options)
