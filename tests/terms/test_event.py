import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import oddsmith


def table(first, second, firsts):
    x = np.random.default_rng(0).normal(size=200)
    return {"x": x, "y": [first] * firsts + [second] * (200 - firsts)}


@pytest.mark.parametrize(
    ("event", "other"),
    [
        ("Yes", "No"),
        ("FRAUD", "ok"),
        ("Charged Off", "Fully Paid"),
        ("tested_positive", "tested_negative"),
        ("Alzheimer", "control"),
        ("recurrence-events", "no-recurrence-events"),
        ("smoker", "non-smoker"),
        ("asthma", "notasthma"),
        ("exposed", "unexposed"),
        ("abnormal", "normal"),
        (">50K", "<=50K"),
        ("high risk", "low risk"),
        ("10", "9"),
        ("1.0", "0.0"),
        (4, 2),
        (True, False),
    ],
)
def test_labels_decide_whatever_the_counts(event, other):
    for events in 20, 100, 180:
        assert str(oddsmith.fit(table(event, other, events), "y").event) in (str(event), "1")


@pytest.mark.parametrize(
    ("firsts", "event", "why"), [(79, "P", "rarer"), (80, "Q", "sorted"), (121, "Q", "rarer")]
)
def test_unfamiliar_labels(firsts, event, why):
    model = oddsmith.fit(table("P", "Q", firsts), "y")
    assert model.event == event
    assert why in str(model)


def test_the_share_is_by_weight():
    data = table("P", "Q", 100) | {"w": [1] * 100 + [2] * 100}
    assert oddsmith.fit(data, "y", weights="w").event == "P"


def test_only_an_ordered_category_declares_an_order():
    data, order = table("Q", "P", 30), ["Q", "P"]
    frame = pd.DataFrame(data).astype({"y": pd.CategoricalDtype(order, ordered=True)})
    frame.loc[199, "y"] = None
    enum = pl.DataFrame(data).with_columns(pl.col("y").cast(pl.Enum(order)))
    for each in frame, pa.table(frame), enum:
        assert oddsmith.fit(each, "y").event == "P"
    unordered = pd.DataFrame(table("Q", "P", 100)).astype({"y": pd.CategoricalDtype(order)})
    assert oddsmith.fit(unordered, "y").event == "Q"


@pytest.mark.parametrize(
    "decision", [{"scorecard": True}, {"sensitivity": 0.9}, {"population_rate": 0.02}]
)
def test_a_decision_needs_a_sure_event(decision):
    for doubtful in table("P", "Q", 90), table(1, 2, 50), table("paid", "not paid", 150):
        with pytest.raises(oddsmith.OddsmithError, match="event="):
            oddsmith.fit(doubtful, "y", **decision)
    assert oddsmith.fit(table("P", "Q", 90), "y", event="P", **decision).event == "P"
    for event, other, events in ("bad", "good", 150), (1, 0, 150), (2, 1, 50), ("P", "Q", 50):
        assert oddsmith.fit(table(event, other, events), "y", **decision).event == event


def test_a_saved_model_remembers_that_its_event_is_a_guess(tmp_path):
    data = table("P", "Q", 100)
    oddsmith.fit(data, "y").save(tmp_path / "model.json")
    with pytest.raises(oddsmith.OddsmithError, match="event='P' or event='Q'"):
        oddsmith.load(tmp_path / "model.json").choose_threshold(data, miss_cost=3)
