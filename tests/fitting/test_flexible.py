"""`flexible=True` on simulated rows, whose true predictor says how good a fit could be."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.model_selection import cross_val_score

import oddsmith
from oddsmith.fitting.smooth import fit as smooth_fit
from oddsmith.fitting.smooth import start
from oddsmith.linalg import storage

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
COUNT = 6000


def column_and_effect(kind, random, count):
    normal, even = random.normal(size=count), random.random(count)
    levels = random.integers(1500, size=count)
    return {
        "wave": (normal, 1.5 * np.sin(2 * normal)),
        "mostly zero": (np.where(even < 0.9, 0, np.exp(normal)), (even >= 0.9) * (1 + normal)),
        "spike": (np.where(even < 0.2, 0.25, normal), np.where(even < 0.2, 2, normal)),
        "step": (normal, 3.0 * (normal > 0.4) - 1),
        "code": (np.where(even < 0.1, -999, np.exp(normal)), np.where(even < 0.1, 2, normal)),
        "gaps": (np.where(even < 0.3, np.nan, normal), np.where(even < 0.3, -2, normal)),
        "heavy tail": (np.sinh(4 * normal), normal),
        "date": (pd.Timestamp("2020") + pd.to_timedelta(900 * even // 1, "D"), np.sin(9 * even)),
        "many levels": ([f"l{at}" for at in levels], 0.5 * np.sin(levels * levels)),
    }[kind]


def excess_loss(model, rows, truth):
    """The mean divergence of its risks from the true ones."""
    found = model.predict_log_odds(rows).to_numpy()
    return np.mean(np.logaddexp(0, found) - np.logaddexp(0, truth) - expit(truth) * (found - truth))


def with_outcome(rows, truth, random):
    return rows.assign(y=1 * (random.random(len(rows)) < expit(truth)))


@pytest.mark.parametrize(
    "kind", ["wave", "mostly zero", "spike", "step", "code", "gaps", "heavy tail", "date"]
)
def test_each_kind_of_number_comes_near_the_truth(kind):
    random = np.random.default_rng(4)
    values, truth = column_and_effect(kind, random, 2 * COUNT)
    rows = with_outcome(
        pd.DataFrame({"x": values, "noise": random.random(2 * COUNT)}), truth, random
    )
    model = oddsmith.fit(rows[:COUNT], "y", flexible=True)
    assert excess_loss(model, rows[COUNT:], truth[COUNT:]) < 0.002
    assert model.importance()["importance"]["noise"] < 0.08


def test_many_levels_are_shrunk_as_their_true_spread_would_have_it():
    random = np.random.default_rng(5)
    values, truth = column_and_effect("many levels", random, COUNT)
    rows = pd.DataFrame({"x": values, "y": truth + 0.5 * random.normal(size=COUNT)})
    model = oddsmith.fit(rows, "y", flexible=True, categorical="x")
    sizes, means = (rows.groupby("x")["y"].transform(each) for each in ("size", "mean"))
    best = means * sizes / (sizes + 0.25 / truth.var())
    np.testing.assert_allclose(model.predict(rows), best, atol=0.06)
    assert model.predict_interval(rows[:5]).notna().all().all()


def test_a_curve_is_level_past_its_range():
    random = np.random.default_rng(6)
    x = random.random(2000)
    model = oddsmith.fit(with_outcome(pd.DataFrame({"x": x}), 6 * x**3, random), "y", flexible=True)
    edges, far = (model.predict_log_odds({"x": each}) for each in ([0.0, 1.0], [-1e9, 1e9]))
    np.testing.assert_allclose(far, edges, atol=0.05)


@pytest.fixture(scope="module")
def paired():
    random = np.random.default_rng(7)
    rows = pd.DataFrame(random.normal(size=(COUNT, 5)), columns=list("abcde"))
    rows["group"] = random.choice(["p", "q", "r"], COUNT)
    truth = (rows.a * rows.b + np.sin(2 * rows.c) * (rows.group == "q") * 2 + rows.d).to_numpy()
    return with_outcome(rows, truth, random), truth


def pairs_of(model, least=0.0):
    return {
        name
        for name, size in model.importance()["importance"].items()
        if ":" in name and size > least
    }


def test_the_true_pairs_are_found(paired, either_path):
    rows, truth = paired
    model = oddsmith.fit(rows, "y", flexible=True)
    assert pairs_of(model, 0.15) == {"a:b", "c:group"}
    assert len(pairs_of(model)) <= 3
    assert excess_loss(model, rows, truth) < 0.012
    assert pairs_of(oddsmith.fit(rows, "y", flexible=True, pairs=1)) == {"a:b"}
    assert not pairs_of(oddsmith.fit(rows, "y", flexible=True, pairs=0))


def test_validation_repeats_the_search(paired):
    """With its pairs fixed beforehand, held-out rows would look better than new ones do."""
    rows, searches = paired[0][:1500], []
    model, search = oddsmith.fit(rows, "y", flexible=True), smooth_fit._with_pairs_and_steps

    def counted(stage, *others):
        searches.append([each.label for each in stage.frame.schema.terms])
        return search(stage, *others)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(smooth_fit, "_with_pairs_and_steps", counted)
        found = model.validate(rows, method="cv", folds=3, workers=1)
    assert searches == [[*"abcde", "group"]] * 3
    assert 0.75 < found.auc < model.evaluate(rows).auc


def test_repeats_in_a_bootstrap_sample_are_no_evidence():
    random = np.random.default_rng(13)
    rows = pd.DataFrame(random.normal(size=(1000, 10))).add_prefix("x")
    model = oddsmith.fit(rows := with_outcome(rows, rows["x0"], random), "y", flexible=True)
    found = model.validate(rows, method="bootstrap", resamples=20, workers=1)
    assert found.calibration_slope > 0.88


def test_a_step_counts_in_the_marginal_effect():
    random = np.random.default_rng(14)
    x = random.uniform(0, 100, 5000)
    rows = pd.DataFrame({"x": x, "y": 10 * (x > 50) + random.normal(size=5000)})
    found = oddsmith.fit(rows, "y", flexible=True).marginal_effects(rows)
    assert found["estimate"]["x"] == pytest.approx(0.1, rel=0.15)


def test_a_column_that_gives_the_outcome_away_is_warned_of():
    x = np.random.default_rng(15).normal(size=1000)
    with pytest.warns(oddsmith.SeparationWarning, match="gives the outcome away"):
        oddsmith.fit({"x": x, "y": x > 0.5}, "y", flexible=True)


def test_one_wild_row_earns_no_pair():
    random = np.random.default_rng(16)
    rows = pd.DataFrame({name: random.choice(list("pqrstuvw"), 500) for name in "ab"})
    rows["y"] = (rows["a"] == "p") + (rows["b"] == "q") + random.normal(size=500)
    rows.loc[0, "y"] = 25
    assert not pairs_of(oddsmith.fit(rows, "y", flexible=True))


def test_columns_that_stay_tabulated_give_the_same_fit(paired, monkeypatch, either_path):
    rows = paired[0]
    dense = oddsmith.fit(rows, "y", flexible=True)
    monkeypatch.setattr(storage, "_MOST_WRITTEN_OUT", 0)
    tabulated = oddsmith.fit(rows, "y", flexible=True)
    assert tabulated.names == dense.names
    pd.testing.assert_frame_equal(
        tabulated.predict_interval(rows), dense.predict_interval(rows), atol=1e-4
    )


def test_a_search_in_a_sample_ends_on_all_the_rows(paired, monkeypatch):
    rows, truth = paired
    whole = oddsmith.fit(rows, "y", flexible=True)
    monkeypatch.setattr(smooth_fit, "_FEWEST_ROWS", 2000)
    monkeypatch.setattr(smooth_fit, "_MOST_ROWS", 2000)
    sampled = oddsmith.fit(rows, "y", flexible=True)
    assert pairs_of(sampled, 0.15) == {"a:b", "c:group"}
    assert excess_loss(sampled, rows, truth) < 0.015
    assert sampled.predict_proba(rows)[1].mean() == pytest.approx(rows["y"].mean(), abs=1e-5)
    errors = [
        np.diff(e.predict_interval(rows)[["lower", "upper"]]).mean() for e in (sampled, whole)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.15)


def test_on_noise_tests_keep_their_level_and_pairs_are_rare():
    random, p_values, with_pairs = np.random.default_rng(8), [], 0
    for _ in range(150):
        rows = pd.DataFrame(random.lognormal(size=(500, 3)), columns=list("abc"))
        rows = with_outcome(rows.assign(g=random.choice(list("pqrst"), 500)), np.zeros(500), random)
        tests = oddsmith.fit(rows, "y", flexible=True).term_tests(rows)
        p_values += tests["p_value"][:4].tolist()
        with_pairs += len(tests) > 4
    assert 0.025 < np.mean(np.less(p_values, 0.05)) < 0.075
    assert with_pairs <= 7


def test_several_classes(paired):
    random, rows = np.random.default_rng(9), paired[0][["a", "b"]]
    risks = softmax([0 * rows.a, np.sin(2 * rows.a), rows.a * rows.b], axis=0).T
    classes = (random.random((COUNT, 1)) > risks.cumsum(axis=1)).sum(axis=1)
    model = oddsmith.fit(rows.assign(y=np.array(list("pqr"))[classes]), "y", flexible=True)
    assert np.mean(np.sum(risks * np.log(risks / model.predict_proba(rows).to_numpy()), 1)) < 0.012


def test_counts_that_vary_too_much_earn_no_pairs():
    random = np.random.default_rng(10)
    rows = pd.DataFrame(random.normal(size=(2000, 6)), columns=list("abcdef"))
    rows["y"] = random.poisson(random.gamma(1.0, 30 * np.exp(np.sin(rows.a))))
    model = oddsmith.fit(rows, "y", flexible=True, family="poisson")
    assert not pairs_of(model)
    assert model.importance().index[0] == "a"


def test_text_and_levels_past_the_limit_share_a_tuned_ridge(monkeypatch):
    monkeypatch.setattr(start, "_MOST_LEVELS", 10)
    random, count = np.random.default_rng(11), 4000
    x, word, codes = (
        random.normal(size=count),
        random.random(count) < 0.5,
        random.integers(40, size=(2, count)),
    )
    openings = random.choice(["a very", "quite a", "such a", "not so", "rather a"], count)
    rows = pd.DataFrame({"x": x, "note": np.char.add(openings, np.where(word, " good", " poor"))})
    rows = rows.assign(one=[f"l{e}" for e in codes[0]], other=[f"l{e}" for e in codes[1]])
    truth = 1.5 * np.sin(2 * x) + word + 0.6 * np.sin(codes**2).sum(axis=0)
    model = oddsmith.fit(with_outcome(rows, truth, random), "y", flexible=True, text="note")
    assert excess_loss(model, rows, truth) < 0.015
    assert model.covariance is None
    assert "cross-validation" in " ".join(model.notes)


def test_a_row_far_on_the_wrong_side_sets_no_strength():
    random = np.random.default_rng(12)
    rows = pd.DataFrame(random.normal(size=(3000, 3)), columns=list("abc"))
    truth = 8 * rows.a.to_numpy()
    rows = with_outcome(rows, truth, random)
    rows.loc[rows.a.nlargest(2).index, "y"] = 0
    model = oddsmith.fit(rows, "y", flexible=True)
    assert excess_loss(model, rows, truth) < 0.01


def test_an_estimator(paired):
    X, y = paired[0].drop(columns="y"), paired[0]["y"]
    plain, flexible = (
        cross_val_score(oddsmith.LogisticRegression(flexible=each), X, y, cv=2, scoring="roc_auc")
        for each in (False, True)
    )
    assert flexible.min() > plain.max() + 0.05
    assert "a:b" in oddsmith.LogisticRegression(flexible=True).fit(X, y).model_.importance().index


@pytest.mark.parametrize("method", ["update", "influence", "profile_intervals"])
def test_what_needs_a_plain_fit_is_refused(paired, method):
    rows = paired[0][:500]
    with pytest.raises(oddsmith.OddsmithError, match=r"smooth terms|penalty of its own"):
        getattr(oddsmith.fit(rows, "y", flexible=True), method)(rows)
