"""What a validator would object to in a card's bins."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import oddsmith
from oddsmith import OddsmithError
from tests.samples import credit, groups


def card_of(data, target="y", **options):
    return oddsmith.fit(data, target, scorecard=True, **options)


def bins_of(card, column):
    return card.scorecard().query("column == @column").set_index("bin")


def drawn(values, log_odds, seed=0):
    events = np.random.default_rng(seed).random(len(values)) < expit(log_odds)
    return pd.DataFrame({"x": values, "y": 1 * events})


def test_levels_with_hardly_an_event_get_no_bin_of_their_own():
    large = {f"large {number}": (20 + 4 * number, 500) for number in range(10)}
    small = {f"small {number}": (int(number == 0), 25) for number in range(9)}
    bins = bins_of(card_of(groups("state", large | small)), "state")
    assert (bins.rows * bins.event_rate).round().min() >= 5
    assert bins.points.max() < 30


def test_a_missing_bin_of_two_rows_is_neutral():
    data = groups("x", {0: (30, 300), 1: (90, 300), np.nan: (2, 2)})
    assert bins_of(card_of(data), "x").points["missing"] == 0


def test_reasons_are_measured_against_the_best_real_value():
    data = groups("late", {np.nan: (6, 300), 0: (60, 600), 1: (90, 300)})
    reasons = card_of(data).reasons({"late": [None, 0, 1]})["reason_1"]
    assert reasons.isna().tolist() == [True, True, False]
    assert reasons[2] == "late: 1 and over"


def test_counts_are_named_as_counts_and_no_bin_is_empty():
    counts = {0: (10, 200), 1: (40, 200), 2: (40, 200), 3: (90, 200), 4: (90, 200)}
    assert list(bins_of(card_of(groups("x", counts)), "x").index) == ["0", "1 to 2", "3 and over"]


def test_a_value_far_out_of_range_earns_nothing():
    values = np.random.default_rng(1).uniform(0, 60, 3000)
    card = card_of(drawn(values, values / 20 - 2))
    with pytest.warns(oddsmith.OddsmithWarning, match="far out of range"):
        points = card.points({"x": [-99, 1, 70]})
    assert points[0] == card.scorecard().points[0] < points[1]
    assert points[2] == card.points({"x": [59]})[0]


def test_a_code_among_labels_has_its_own_bin():
    data = groups("job", {"a": (30, 300), "b": (90, 300), "refused": (30, 300)})
    assert "refused" not in bins_of(card_of(data), "job").index
    assert "refused" in bins_of(card_of(data, special={"job": ["refused"]}), "job").index


def test_a_direction_on_labels_follows_their_order():
    data = groups("grade", {"low": (60, 300), "mid": (30, 300), "high": (150, 300)})
    rising, levels = {"grade": "increasing"}, ["low", "mid", "high"]
    with pytest.raises(OddsmithError, match="needs an order"):
        card_of(data, directions=rising)
    ordered = data.assign(grade=pd.Categorical(data.grade, levels, ordered=True))
    card = card_of(ordered, directions=rising, whole_points=False)
    np.testing.assert_allclose(card.predict_proba({"grade": levels})[1], [0.15, 0.15, 0.5])


@pytest.mark.parametrize(("direction", "sign"), [("peak", 1), ("valley", -1)])
def test_risk_may_turn_once(direction, sign):
    values = np.random.default_rng(2).uniform(-2, 2, 4000)
    card = card_of(drawn(values, sign * (1 - values**2)), directions={"x": direction})
    rises = np.sign(np.diff(bins_of(card, "x").event_rate))
    assert (rises[0], rises[-1], np.count_nonzero(np.diff(rises))) == (sign, -sign, 1)


def test_the_users_own_bins_and_limits():
    own = {"age_in_years": [25, 35], "housing": [["own"], ["rent", "for free"]]}
    card = card_of(credit(), "creditability", bins=own, max_bins=3, min_bin_events=25)
    assert list(bins_of(card, "age_in_years").index) == ["up to 24", "25 to 34", "35 and over"]
    assert list(bins_of(card, "housing").index) == ["own", "for free | rent"]
    bins = card.scorecard()[1:]
    assert bins.groupby("column").size().max() == 3
    assert (bins.rows * bins.event_rate).round().min() >= 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": {"housing": [["own"], ["own", "rent"]]}}, "share no level"),
        ({"bins": {"housing": [["owned"], ["rent"]]}}, "owned"),
        ({"bins": {"housing": [1, 2]}}, "holds labels"),
        ({"bins": {"agee": [25]}}, "agee"),
        ({"max_bins": 1}, "max_bins"),
        ({"grades": [500, 500]}, "grades"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OddsmithError, match=message):
        card_of(credit(), "creditability", **options)
