import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from oddsmith.result.result import result_of
from tests.samples import frame_of


def with_outcome(random, X, family="logistic"):
    if family == "linear":
        return frame_of(X, X[:, 0] + random.normal(size=len(X)))
    if family == "multinomial":
        leanings = X[:, :3] + random.gumbel(size=(len(X), 3))
        return frame_of(X, np.array(list("abc"))[leanings.argmax(axis=1)])
    return frame_of(X, 1 * (random.random(len(X)) < expit(X[:, 0] - 1)))


def measured(rows, family="logistic"):
    random = np.random.default_rng(0)
    return with_outcome(random, random.normal(size=(rows, 4)), family)


@pytest.mark.parametrize("family", ["logistic", "multinomial", "linear"])
def test_the_training_rows_are_known_however_they_come(family, tmp_path):
    data = measured(1200, family)
    oddsmith.fit(data[:400], "y").save(tmp_path / "model.json")
    model, edited = oddsmith.load(tmp_path / "model.json"), data[:400].copy()
    edited.iloc[:10, 0] = 0.0
    for rows in data[:450][::-1], data[100:400], edited, data[:400].round(7):
        assert model.evaluate(rows).on_training_rows
    for rows in data[400:], data[400:420], data[300:]:
        assert not model.evaluate(rows).on_training_rows


def test_a_few_training_rows_are_known_with_others_added():
    data = measured(35)
    assert oddsmith.fit(data[:30], "y").evaluate(data).on_training_rows
    assert oddsmith.fit(data[5:], "y").evaluate(data).on_training_rows


def test_they_are_refused_where_held_out_rows_are_needed(tmp_path):
    data = measured(800)
    model = oddsmith.fit(data[:400], "y")
    with pytest.raises(OddsmithError, match="exactly the training rows"):
        model.choose_threshold(data[20:420], sensitivity=0.9)
    with pytest.raises(OddsmithError, match="most of the test rows"):
        model.report(tmp_path / "report.html", data[:400], test=data[20:420])
    sources = [
        result_of(model.choose_threshold(rows, sensitivity=0.9)).threshold_choice.source
        for rows in (data[:400], data[400:])
    ]
    assert sources == ["10-fold cross-validation", "held-out rows"]


@pytest.mark.parametrize("columns", [3, 7, 9, 11, 13])
def test_new_rows_that_repeat_old_ones_by_nature_are_new(columns):
    random = np.random.default_rng(0)
    data = with_outcome(random, random.integers(2, size=(6000, columns)))
    assert not oddsmith.fit(data[:3000], "y").evaluate(data[3000:]).on_training_rows


def test_an_experiment_that_is_run_again_is_new():
    random, grid = np.random.default_rng(0), np.array(list(itertools.product((0, 1), repeat=11)))
    first, second = (with_outcome(random, grid) for _ in range(2))
    assert not oddsmith.fit(first, "y").evaluate(second).on_training_rows


def test_one_row_cannot_be_told_by_its_vote():
    data = measured(2000)
    model = oddsmith.fit(data[:1000], "y")
    sketch = result_of(model).statistics.sketch
    assert 4 * len(sketch.votes) <= 500  # Half a bit for each row.
    assert (1 + sketch.lead) / 2 < 0.8
    assert not model.evaluate(pd.concat([data[:1]] * 500)).on_training_rows
