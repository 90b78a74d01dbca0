"""Learning from more rows without the earlier ones."""

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.analysis import update
from oddsmith.result.result import result_of
from tests.samples import loans
from tests.terms.test_words import messages

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
LOANS = loans()


def in_batches(model, rows, path):
    for part in np.array_split(np.arange(len(rows)), 4):
        model.update(rows.iloc[part]).save(path)
        model = oddsmith.load(path)
    return model


def test_least_squares_is_exactly_the_fit_to_all_the_rows(tmp_path):
    first = oddsmith.fit(LOANS[:200], formula="amount ~ age + months + housing")
    updated = in_batches(first, LOANS[200:], tmp_path / "model.json")
    design = pd.get_dummies(LOANS[["age", "months", "housing"]], dtype=float)
    expected = design @ np.linalg.lstsq(design, LOANS.amount)[0]
    np.testing.assert_allclose(updated.predict(LOANS), expected, rtol=1e-6)
    assert result_of(updated).statistics.loss == pytest.approx(
        np.sum((LOANS.amount - expected) ** 2) / 2
    )
    assert updated.rows == 1000


@pytest.mark.parametrize("l2", [0, 0.02])
@pytest.mark.parametrize(
    "formula", ["bad ~ age + amount + months + housing", "housing ~ age + amount + tenure"]
)
def test_classes_come_close_to_that_fit(formula, l2, tmp_path):
    first = oddsmith.fit(LOANS[:500], formula=formula, l2=l2)
    whole = oddsmith.fit(LOANS, formula=formula, l2=l2 / 2).predict_proba(LOANS)  # The same ridge.
    updated = in_batches(first, LOANS[500:], tmp_path / "model.json")
    before, after = (
        abs(each.predict_proba(LOANS) - whole).mean(axis=None) for each in (first, updated)
    )
    assert after < before / 10


@pytest.mark.parametrize(("l2", "origin"), [(0, 1e6), (0.02, 1.7e9)])
@pytest.mark.parametrize("count", [1, 400])
def test_a_far_origin_and_an_aliased_column_change_no_risk(l2, origin, count):
    """A plain fit keeps only its covariance, which has half the digits of a ridge's root."""
    near = LOANS.assign(time=LOANS.age * 100.0, twin=LOANS.tenure)
    found = []
    for rows in near, near.assign(time=near.time + origin):
        first = oddsmith.fit(rows[:500], formula="housing ~ time + tenure + twin", l2=l2)
        found.append(first.update(rows[500 : 500 + count]).predict_proba(rows))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_one_correction_teaches_new_words_and_spares_the_rest():
    data = messages()
    model = oddsmith.fit(data, formula="y ~ text(message)", l2=1e-4)
    missed = {"message": ["zorblax quuxly vexed"], "y": [True]}
    updated = model.update(missed)
    assert model.predict_proba(missed)[True][0] < 0.5 < updated.predict_proba(missed)[True][0]
    assert updated.predict(data).equals(model.predict(data))
    assert "updated, last with 1 row" in str(updated)


@pytest.mark.parametrize(("l2", "effect"), [(3e-3, 1.0), (1e-5, 0.0)], ids=["down", "up"])
def test_the_ridge_moves_to_suit_a_batch_of_texts(l2, effect, monkeypatch):
    """Their words are all new. Either those tell much, or the labels are drawn by lot."""
    random = np.random.default_rng(1)
    words = np.array(["".join(each) for each in random.choice(list("abcdefghijk"), (600, 7))])
    drawn = random.integers(300, size=(3000, 40)) + 300 * (np.arange(3000) >= 1000)[:, None]
    y = random.normal(0, effect, len(words))[drawn].sum(axis=1) > random.logistic(size=3000)
    data = pd.DataFrame({"message": map(" ".join, words[drawn]), "y": y})
    first = oddsmith.fit(data[:1000], formula="y ~ text(message)", l2=l2)
    moved, ridge = first.update(data[1000:2000]), result_of(first).curvature.ridge
    assert result_of(moved).curvature.ridge == pytest.approx(ridge / 10 if effect else ridge * 10)
    assert result_of(first.update(data[1000:1010])).curvature.ridge == ridge
    monkeypatch.setattr(update, "_MOST_MOVE", 1)
    kept = first.update(data[1000:2000])
    assert moved.evaluate(data[2000:]).log_loss < kept.evaluate(data[2000:]).log_loss


def test_the_command_and_a_stream(command):
    LOANS[500:].to_csv("more.csv", index=False)
    (model := oddsmith.fit(LOANS[:500], "bad")).save("model.json")
    assert (
        command("update", "model.json", "more.csv", "--memory", "20kB", "--out", "new.json")[2] == 0
    )
    expected = model.update(LOANS[500:]).estimates
    np.testing.assert_allclose(oddsmith.load("new.json").estimates, expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{"scorecard": True}, {"l1": 0.01}, {"lower_bounds": 0}])
def test_what_cannot_be_updated_is_refused(options):
    with pytest.raises(oddsmith.OddsmithError, match="cannot be updated"):
        oddsmith.fit(LOANS, "bad", **options).update(LOANS)


def test_a_new_level_follows_the_rule_for_predictions():
    rows = LOANS[:5].assign(housing="boat")
    with pytest.raises(oddsmith.OddsmithError, match="never saw"):
        oddsmith.fit(LOANS, "bad").update(rows)
    assert oddsmith.fit(LOANS, "bad", l2=0.01).update(rows).rows == 1005
