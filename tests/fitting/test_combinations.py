"""Options that combine, each against an outside answer; and those that are refused, and when."""

from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit, logit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import oddsmith
from oddsmith import OddsmithError
from oddsmith.io.streams.parts import Parts
from oddsmith.result.result import result_of
from oddsmith.terms.reader import Reader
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


@pytest.mark.parametrize("memory", [None, "10kB"])
def test_a_validation_table_chooses_the_penalty(memory, assert_usable, tmp_path):
    others = patients(seed=1)
    for name, table in ("rows", TABLE), ("others", others):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    options = {"l2": "cv", "standardize": False, "memory": memory}
    options["validation"] = tmp_path / "others.csv"
    model = oddsmith.fit(tmp_path / "rows.csv", formula="y ~ x + z", **options)
    for trial in model.tuning.trials:
        risks = ridge(TABLE, trial.l2).predict_proba(others[["x", "z"]])
        assert trial.loss == pytest.approx(log_loss(others.y, risks), rel=1e-5)
    np.testing.assert_allclose(model.estimates, estimates_of(ridge(TABLE, model.l2)), atol=1e-5)
    assert_usable(model)
    trial = oddsmith.fit(tmp_path / "rows.csv", formula=RANDOM, **options).tuning.trials[3]
    values = parameters(oddsmith.fit(TABLE, formula=RANDOM, l2=trial.l2, standardize=False))
    assert trial.loss == pytest.approx(group_losses(values, others).sum() / len(others), rel=1e-4)


def group_losses(values, table=TABLE, columns=None):
    """Of each site, by quadrature. The values are the intercept, the slopes and the sd."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    columns = table[["x", "z"]].to_numpy() if columns is None else columns
    score = (values[0] + columns @ values[1:-1])[:, None] + values[-1] * nodes
    rows = pd.DataFrame(table.y.to_numpy()[:, None] * score - np.logaddexp(0, score))
    return -logsumexp(rows.groupby(table.site.to_numpy()).sum(), axis=1, b=weights / weights.sum())


def least(loss, start, **more):
    return optimize.minimize(loss, start, method="L-BFGS-B", tol=1e-14, **more).x


def parameters(model):
    return np.r_[model.estimates, model.random_intercept.sd]


@pytest.mark.parametrize(
    "options",
    [
        {"l2": 0.02},
        {"l2": "cv"},
        {"l1": 0.02},
        {"upper_bounds": {"x": 0.5}},
        {"l2": 0.02, "solver": "gd", "learning_rate": 2.0},
    ],
)
def test_a_random_intercept_takes_a_penalty_bounds_or_descent(options, assert_usable):
    model = oddsmith.fit(TABLE, formula=RANDOM, standardize=False, **options)

    def loss(values):
        slopes = values[1:3]
        return (
            group_losses(values).sum() / len(TABLE)
            + model.l2 * slopes @ slopes
            + model.l1 * abs(slopes).sum()
        )

    z_bounds = (0, 0) if "l1" in options else (None, None)  # The outcome does not depend on z.
    bounds = [(None, None), (0, options.get("upper_bounds", {}).get("x")), z_bounds, (0, None)]
    np.testing.assert_allclose(
        parameters(model), least(loss, [0, 0.4, 0, 1], bounds=bounds), atol=2e-4
    )
    assert_usable(model)


@pytest.mark.parametrize("options", [{}, {"solver": "gd", "learning_rate": 2.0}])
def test_matched_sets_take_a_penalty(options, assert_usable):
    model = oddsmith.fit(TABLE, formula=MATCHED, l2=0.02, standardize=False, **options)
    with pytest.warns(Warning, match="Dropped"):
        outside = ConditionalLogit(TABLE.y, TABLE[["x", "z"]], groups=TABLE.site)
    best = least(
        lambda slopes: 0.02 * slopes @ slopes - outside.loglike(slopes) / len(TABLE), [0, 0]
    )
    np.testing.assert_allclose(model.estimates, best, atol=1e-4)
    assert_usable(model)


def test_groups_take_bins(assert_usable):
    model = oddsmith.fit(TABLE, formula="y ~ bins(x) + (1 | site)", bins={"x": [0.0005]})
    high = (TABLE[["x"]] > 0).to_numpy()
    best = least(lambda values: group_losses(values, columns=high).sum(), [0, 0, 1])
    pair = model.predict_log_odds(pd.DataFrame({"x": [-1, 1], "site": 0}))
    assert (np.diff(pair)[0], model.random_intercept.sd) == pytest.approx(best[1:], abs=1e-3)
    assert_usable(model)


@pytest.mark.parametrize("words", [10, 900])
def test_groups_take_free_text(words, assert_usable):
    random = np.random.default_rng(0)
    vocabulary = ["".join(each) for each in random.choice(list(ascii_lowercase), (words, 7))]
    moods = np.where(TABLE.x > 0, "grave", "mild")
    table = TABLE.assign(said=[" ".join([each, *random.choice(vocabulary, 6)]) for each in moods])
    with pytest.warns(oddsmith.OddsmithWarning, match="Free text"):
        model = oddsmith.fit(table, formula="y ~ text(said) + (1 | site)")
    assert (len(model.names) > 4096) == (words == 900)
    (term,) = result_of(model).schema.terms
    columns = term.encode(Reader(oddsmith.read(table))).matrix

    def loss(values):
        slopes = values[1:-1]
        return group_losses(values, columns=columns).sum() / len(table) + model.l2 * slopes @ slopes

    best = parameters(model)
    for step in best, random.normal(size=len(best)), np.eye(1, len(best), len(best) - 1)[0]:
        step = 1e-3 * step / np.linalg.norm(step)
        assert abs(loss(best + step) - loss(best - step)) / 2e-3 < 1e-5
    assert_usable(model, table)


@pytest.mark.parametrize("option", ["covariance", "weights"])
def test_a_random_intercept_takes_robust_errors_and_sampling_weights(option, assert_usable):
    weights = 1.5 + np.arange(40) % 3 if option == "weights" else np.ones(40)
    table = TABLE.assign(w=weights[TABLE.site])
    options = {"weights": "w"} if option == "weights" else {}
    model = oddsmith.fit(table, formula=RANDOM, covariance="HC0", **options)
    best = least(lambda values: weights @ group_losses(values), [0, 0, 0, 1])
    bread = np.linalg.inv(approx_hess(best, lambda values: weights @ group_losses(values)))
    scores = weights[:, None] * approx_fprime(best, group_losses, centered=True)
    errors = np.linalg.norm(scores @ bread, axis=0)
    np.testing.assert_allclose(parameters(model), best, atol=1e-4)
    found = [*model.coefficients()["std_error"], model.random_intercept.sd_error]
    np.testing.assert_allclose(found, errors, rtol=1e-3)
    assert_usable(model, table)


def test_an_ordinal_model_descends_and_stops_early(assert_usable):
    options = {"formula": "ordered(grade) ~ x + z", "solver": "gd", "learning_rate": 1.0}
    model = oddsmith.fit(TABLE, **options)
    best = least(lambda values: ordinal_losses(values, TABLE).sum(), [-1, 1, 0, 0])
    np.testing.assert_allclose(model.estimates, best, atol=1e-4)
    assert_usable(model)
    others = patients(seed=1)
    stopped = oddsmith.fit(TABLE, **options, validation=others)
    expected = ordinal_losses(stopped.estimates, others).mean()
    assert min(stopped.validation_history) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("formula", ["C(grade) ~ x + z", "ordered(grade) ~ x + z", MATCHED])
def test_hc3_without_clusters_is_near_the_jackknife(formula, assert_usable):
    table = TABLE if formula == MATCHED else TABLE[::6]
    units = table.site if formula == MATCHED else table.index
    model = oddsmith.fit(table, formula=formula, covariance="HC3")
    found = model.coefficients()
    without = [
        oddsmith.fit(table[units != unit], formula=formula).coefficients()["estimate"]
        for unit in np.unique(units)
    ]
    jackknife = np.linalg.norm(np.array(without) - found["estimate"].to_numpy(), axis=0)
    np.testing.assert_allclose(found["std_error"], jackknife, rtol=0.04)
    assert_usable(oddsmith.fit(TABLE, formula=formula, covariance="HC3"))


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
        ({"order": [0, 1], "family": "linear"}, "order= is for an ordinal"),
        ({"validation": TABLE}, "no use for"),
        ({"weights": "w", "offset": "w"}, "a column each"),
        ({"formula": "y ~ x + offset(z)", "offset": "w"}, "an offset already"),
        ({"family": "ordinal", "event": 1}, "no event or reference"),
        ({"formula": "y ~ x * z", "scorecard": True}, "'x:z' is not one"),
        ({"directions": {"x": "increasing"}}, "directions= is for bins"),
        ({"max_terms": 1}, "are for bins"),
        ({"scorecard": True, "firth": True}, "cannot keep points monotone"),
        ({"formula": "y ~ bins(x)", "solver": "gd"}, "cannot keep points monotone"),
        ({"formula": RANDOM, "strata": "area"}, "takes no survey design"),
        ({"formula": MATCHED, "population_rate": 0.1}, "no intercept to move"),
        ({"formula": RANDOM, "scorecard": True}, "takes no scorecard"),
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
        ({"population_rate": 0.1, "link": "probit"}, "population_rate= needs the logit"),
        ({"population_rate": 0.1, "family": "poisson"}, "intercept of a logistic model"),
        ({"formula": "y ~ 0 + x", "population_rate": 0.1}, "intercept of a logistic model"),
        ({"firth": True, "link": "probit"}, "this is a probit regression"),
        ({"formula": "C(grade) ~ x", "offset": "z"}, "would cancel out"),
        ({"formula": "C(grade) ~ x", "threshold": 0.3}, "likeliest class"),
        ({"formula": "ordered(grade) ~ x", "firth": True}, "ordinal model takes no Firth's"),
        ({"formula": "ordered(grade) ~ x", "threshold": 0.3}, "takes no threshold"),
        ({"formula": MATCHED, "firth": True}, "matched sets takes no Firth's"),
        ({"formula": RANDOM, "weights": "w"}, "another value than the rest of its set"),
        ({"formula": RANDOM, "l2": "cv", "cv": KFold(3)}, "takes no splitter"),
        (
            {"formula": RANDOM, "solver": "gd", "validation": TABLE[["x", "z", "y"]]},
            "lacks the groups",
        ),
        ({"formula": "w ~ bins(x)"}, "need a target of two classes"),
        ({"formula": "y ~ bins(x)", "missing": "impute"}, "own place for a gap"),
        ({"base_score": 500}, "Points are for a scorecard"),
    ],
)
def test_the_rest_is_refused_by_name(options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(TABLE, **{"formula": "y ~ x"} | options)
