import json

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.result.result import result_of
from tests.samples import ROOT, frame_of, loans, three_sites, two_groups

LOANS = loans()


@pytest.mark.parametrize("target", ["bad", "housing", "amount"])
def test_the_training_rows_have_not_drifted(target):
    found = oddsmith.fit(LOANS, target).drift(LOANS.drop(columns=target)[::-1])
    np.testing.assert_allclose(found[["psi", "missing", "unseen", "out_of_range"]], 0, atol=1e-12)


def test_the_index_by_hand():
    found = oddsmith.fit(two_groups(), "y").drift({"x": [0] * 8 + [1] * 2})
    np.testing.assert_allclose(found["psi"], 0.3 * np.log(0.8 / 0.5) + 0.3 * np.log(0.5 / 0.2))
    assert found["verdict"].tolist() == ["shifted"] * 2


def test_what_is_new_is_counted_from_a_saved_model(command):
    oddsmith.fit(LOANS, "bad", scorecard=True).save("model.json")
    new = LOANS.drop(columns="bad")
    new.loc[:4, "housing"], new.loc[:2, "age"], new.loc[:1, "months"] = "boat", 140, None
    new.to_csv("new.csv", index=False)
    found = json.loads(command("drift", "model.json", "new.csv", "--json")[0])
    assert (
        found["housing"]["unseen"],
        found["age"]["out_of_range"],
        found["months"]["missing"],
    ) == (5, 3, 2)
    assert "stable" in command("drift", "model.json", "new.csv")[0]


def test_no_rows_own_value_is_saved(tmp_path):
    data = LOANS.assign(amount=LOANS.amount.mask(LOANS.index == 0, 987654))
    oddsmith.fit(data, "bad").save(tmp_path / "model.json")
    assert "987654" not in (tmp_path / "model.json").read_text()


def test_an_older_model_can_be_given_a_baseline():
    model, rows = oddsmith.load(ROOT / "tests/fixtures/model-v1.json"), three_sites().assign(dose=1)
    with pytest.raises(oddsmith.OddsmithError, match="with_baseline"):
        model.drift(rows)
    assert model.with_baseline(rows).drift(rows).loc["score", "psi"] == 0


def wide(random, rows, kind):
    X = random.normal(size=(rows, 400))
    leanings = X[:, :30].reshape(rows, 3, 10).sum(axis=2) + random.gumbel(size=(rows, 3))
    y = {
        "logistic": 1 * (leanings[:, 0] > leanings[:, 1]),
        "multinomial": np.array(list("abc"))[leanings.argmax(axis=1)],
        "linear": 50 + leanings[:, 0] + 3 * random.normal(size=rows),
    }
    return frame_of(X, y[kind])


def score_verdicts(model, rows):
    found = model.drift(rows)
    return set(found["verdict"][found.index.str.startswith("score")])


@pytest.mark.parametrize("kind", ["logistic", "multinomial", "linear"])
def test_a_tuned_model_expects_the_scores_of_new_rows(kind, tmp_path):
    random = np.random.default_rng(0)
    train, new = wide(random, 350, kind), wide(random, 1500, kind)
    oddsmith.fit(train, "y", l2="cv").save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert score_verdicts(model, new) == score_verdicts(model, train) == {"stable"}
    new.iloc[:, :10] += 1
    assert "shifted" in score_verdicts(model, new)


def test_a_tuned_model_expects_the_scores_of_new_text():
    random = np.random.default_rng(0)
    words = np.array(["".join(each) for each in random.choice(list("abcdefghijklm"), (1500, 6))])
    y = random.integers(2, size=2400)
    chosen = (random.integers(1200, size=(2400, 12)) + 300 * y[:, None]).tolist()
    mail = pd.DataFrame({"text": [" ".join(words[each]) for each in chosen], "y": y})
    assert score_verdicts(oddsmith.fit(mail[:400], "y", l2="cv"), mail[400:]) == {"stable"}


def test_folds_do_not_split_the_ties_of_a_baseline():
    model = oddsmith.fit(LOANS, formula="bad ~ housing", l2="cv")
    assert model.drift(LOANS).loc["score", "psi"] == pytest.approx(0, abs=1e-12)
    assert len(result_of(model).baseline.scores[0].cuts) < LOANS.housing.nunique()


@pytest.mark.parametrize("scorecard", [False, True])
def test_an_oversampled_model_expects_the_population(scorecard, tmp_path):
    random = np.random.default_rng(0)
    x, kind = random.normal(size=40_000), random.integers(0, 3, 40_000)
    y = 1 * (1.5 * x + kind + random.logistic(size=len(x)) > 5)
    people = pd.DataFrame({"x": x, "kind": np.array(list("abc"))[kind], "y": y})
    earlier, later = people[:30_000], people[30_000:]
    events = earlier[earlier.y == 1]
    sample = pd.concat([events, earlier[earlier.y == 0][: len(events)]])
    fitted = oddsmith.fit(sample, "y", scorecard=scorecard, population_rate=earlier.y.mean())
    fitted.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    assert model.drift(later)["psi"].max() < 0.02
    assert model.drift(sample)["psi"].max() < 0.001
    assert model.drift(later.assign(x=later.x + 1))["verdict"]["x"] == "shifted"
