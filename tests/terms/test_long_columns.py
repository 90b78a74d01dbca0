"""Long tables are sampled, sorted once or dealt into lots. None of that may change a fit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.io.columns.base import NumberColumn
from oddsmith.io.table import table_of_columns
from oddsmith.result.result import result_of
from oddsmith.terms.quantiles import equal_parts, in_rising_order, ranges_of
from oddsmith.terms.reader import Reader
from oddsmith.terms.text import tokens

ROWS = 30_000


def long_frame():
    random = np.random.default_rng(0)
    x = random.normal(size=ROWS)
    frame = pd.DataFrame({"x": x, "cycle": np.arange(ROWS) % 3 + x / 100, "rising": np.sort(x)})
    return frame.assign(y=1 * (random.logistic(size=ROWS) < x - 1))


@pytest.mark.parametrize("rows", [50, 5000])
def test_a_range_holds_its_lower_end(rows):
    values = np.random.default_rng(0).choice([-1, 0, 0.5, 2, 3, 99, np.nan], rows)
    expected = pd.Series(values).map({-1: 0, 0: 1, 0.5: 1, 2: 2, 3: 2, 99: 3}).fillna(4)
    np.testing.assert_array_equal(ranges_of(values, (0.0, 2.0), (99.0,)), expected)


@pytest.mark.parametrize("weights", [None, np.full(12, 0.1)])
def test_lines_are_cut_each_on_its_own(weights):
    lines = [
        np.arange(12.0),
        [11] * 12,  # It goes on with the last value of the line before.
        [np.nan] * 12,
        [0, 1, 5, 5, 5, 5, 5, 5, 5, 7, 8, 9],
        [1, 1, 1, 2] + [np.nan] * 8,
    ]
    places = equal_parts(*in_rising_order(np.array(lines)[:, ::-1], weights), 3)
    assert [divmod(place, 12) for place in places] == [(0, 4), (0, 8), (3, 2), (3, 9), (4, 3)]


def test_a_median_that_fills_gaps_is_exact_and_any_other_is_near():
    frame = long_frame()
    frame.loc[:20, "x"] = np.nan
    fills = {
        term.column: term.fill for term in result_of(oddsmith.fit(frame, "y", l2=0.01)).schema.terms
    }
    assert fills["x"] == frame.x.median()
    for name in "cycle", "rising":
        assert (frame[name] < fills[name]).mean() == pytest.approx(0.5, abs=0.02)


def test_a_few_heavy_rows_are_not_missed_by_the_sample():
    frame = long_frame().assign(weight=1)
    frame.loc[ROWS - 3 :, "weight"] = 2 * ROWS
    model = oddsmith.fit(frame, "y", weights="weight")
    assert result_of(model).schema.terms[2].fill == frame.rising[ROWS - 2]
    assert model.drift(frame).psi.max() < 0.005


def test_a_sampled_baseline_has_the_range_of_every_row():
    frame = long_frame()
    frame.loc[[7, 8], "x"], frame.loc[[7, 8], "y"] = [-9, 12], [0, 1]
    found = oddsmith.fit(frame, "y").drift(frame)
    assert found.psi.max() < 0.005
    assert not found.out_of_range.any()


def test_bins_count_every_row():
    frame = long_frame().round(1)
    frame.loc[:99, "x"], frame.loc[100:299, "x"] = np.nan, 0.3
    (bins,) = result_of(oddsmith.fit(frame, formula="y ~ bins(x, special=0.3)")).schema.terms
    places = pd.cut(frame.x, [-np.inf, *bins.cuts, np.inf], right=False, labels=False)
    places = places.mask(frame.x == 0.3, 100).fillna(101)
    others, events = pd.crosstab(places, frame.y).to_numpy().T.tolist()
    assert (list(bins.events), list(bins.others)) == (events, others)


@pytest.mark.parametrize("names", ["abc", "bc", "ac", "cba"])
def test_floats_that_lie_side_by_side_are_not_copied(names):
    values = np.asfortranarray(np.random.default_rng(0).normal(size=(50, 3)))
    columns = dict(zip("abc", values.T, strict=True)) | {"y": np.arange(50) % 2}
    schema = result_of(oddsmith.fit(columns, formula="y ~ " + "+".join(names))).schema
    table = table_of_columns([NumberColumn(name, None, columns[name]) for name in names], 50)
    design = schema.design(Reader(table))
    np.testing.assert_array_equal(design.array()[:, 1:].T, [columns[name] for name in names])
    assert np.shares_memory(design.dense.values, values) == (names in "abc")


def mail(long_text):
    words = np.random.default_rng(0).choice(["aaa", "abab", "win", "prize", "aaaaaa"], (40, 3))
    return pd.DataFrame({"note": [long_text, *map(" ".join, words)], "y": np.arange(41) % 2})


def test_a_text_that_is_cut_into_pages_is_counted_whole(monkeypatch):
    frame = mail("win abab  prize\n" * 90)
    model = oddsmith.fit(frame, formula="y ~ text(note)", l2=1e-3)
    expected = model.predict_log_odds(frame), model.explain(frame)
    monkeypatch.setattr(tokens, "_PAGE", 20)
    monkeypatch.setattr(tokens, "_LONGEST", 50)
    np.testing.assert_allclose(model.predict_log_odds(frame), expected[0])
    np.testing.assert_allclose(model.predict_log_odds({"note": frame.note[0]}), expected[0][0])
    pd.testing.assert_frame_equal(model.explain(frame), expected[1])


@pytest.mark.parametrize("alphabet", ["a", "abcdefghijklmnopqrstuvwxyz"])
def test_a_long_text_takes_memory_in_proportion(alphabet):
    size = 2_000_000
    frame = mail("".join(np.random.default_rng(0).choice(list(alphabet), size)))
    oddsmith.fit(frame[1:], formula="y ~ text(note)", l2=1)  # So that imports are not counted.
    tracemalloc.start()
    try:
        oddsmith.fit(frame, formula="y ~ text(note)", l2=1)
        assert tracemalloc.get_traced_memory()[1] < 60 * size
    finally:
        tracemalloc.stop()
