from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, xlogy

import oddsmith
from oddsmith import OddsmithError
from oddsmith.result.result import result_of
from tests.samples import credit, groups, loans, two_groups

LOANS = loans()


def incomes(rows=3000, seed=0):
    """Risk falls with income, is highest where it is missing, and is lowest for the code -1."""
    random = np.random.default_rng(seed)
    income, kind = random.integers(10, 200, rows).astype(float), random.integers(10, size=rows)
    risk = np.select([kind == 0, kind == 1], [0.7, 0.02], expit(-income / 70))
    income = np.select([kind == 0, kind == 1], [np.nan, -1], income)
    return pd.DataFrame({"income": income, "y": 1 * (random.random(rows) < risk)})


def test_evidence_and_information_value_by_hand():
    model = oddsmith.fit(two_groups(), formula="y ~ bins(x, cuts=1)")
    evidence = np.log([(8 / 12) / (2 / 8), (4 / 12) / (6 / 8)])
    np.testing.assert_allclose(model.scorecard()["woe"][1:3], evidence)
    assert model.information_values()["x"] == pytest.approx((8 / 12 - 2 / 8) * np.log(6))
    np.testing.assert_allclose(model.predict_proba({"x": [0.999, 1]})[1], [0.2, 0.6])
    assert model.coefficients()["p_value"].isna().all()


def test_missing_values_and_codes_have_points_of_their_own():
    data = incomes()
    model = oddsmith.fit(data, "y", scorecard=True, special={"income": [-1]}, whole_points=False)
    card = model.scorecard().set_index("bin")["points"]
    assert (card[1:].idxmin(), card[1:].idxmax()) == ("missing", "code -1")
    np.testing.assert_allclose(
        model.points({"income": [None, -1]}), card[""] + card[["missing", "code -1"]]
    )
    assert model.predict_proba({"income": [None]})[1][0] == pytest.approx(
        data.y[data.income.isna()].mean()
    )
    assert f"{card['missing']:.3f}" in next(
        line for line in str(model).splitlines() if "[missing]" in line
    )


def test_the_card_the_score_and_the_probability_agree():
    model = oddsmith.fit(
        LOANS, "bad", scorecard=True, base_score=500, base_odds=20, points_to_double=30
    )
    card, expected = model.scorecard(), 0
    for column, bins in card[card.bin != "missing"].groupby("column"):
        if column in ("housing", "tenure"):
            expected += LOANS[column].map(
                {level: row.points for row in bins.itertuples() for level in row.bin.split(" | ")}
            )
        elif column in LOANS:
            cuts = [float(name.split()[0]) for name in bins.bin[1:]]
            expected += bins.points.to_numpy()[np.digitize(LOANS[column], cuts)]
    risk = model.predict_proba(LOANS)[True]
    np.testing.assert_allclose(model.points(LOANS), expected + card.points[0])
    np.testing.assert_allclose(model.points(LOANS), 500 + 30 * np.log2((1 - risk) / risk / 20))


@pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")
@given(st.integers(0, 1000), st.sampled_from([0.02, 0.05, 0.2]))
def test_bins_are_big_enough_and_points_follow_the_risk(seed, least):
    data = credit().sample(400, random_state=seed)
    card = oddsmith.fit(data, "creditability", scorecard=True, min_bin_size=least).scorecard()
    for _, bins in card[1:].query("bin != 'missing'").groupby("column"):
        assert bins.rows.min() >= least * 400
        rises = np.sign(np.diff(bins.event_rate))
        assert abs(rises.sum()) == len(rises)
        assert np.all(np.diff(bins.points) * rises <= 0)


def test_the_bins_are_the_best_that_any_search_finds():
    events = np.array([3, 9, 5, 14, 13, 20, 22, 31])
    data = groups("x", {value: (count, 40) for value, count in enumerate(events)})

    def worth(starts):
        hits, sizes = np.add.reduceat(events, starts), 40 * np.diff([*starts, 8])
        rates = hits / sizes
        likelihood = np.sum(xlogy(hits, rates) + xlogy(sizes - hits, 1 - rates))
        return likelihood - 0.05 * len(starts) if np.all(np.diff(rates) > 0) else -np.inf

    best = max(
        ([0, *cuts] for size in range(8) for cuts in combinations(range(1, 8), size)), key=worth
    )
    model = oddsmith.fit(data, "y", scorecard=True, min_bin_events=0)
    assert list(result_of(model).schema.terms[0].cuts) == best[1:]


def test_a_coefficient_cannot_turn_the_wrong_way():
    # Alone, b goes with more events. Beside a, it goes with fewer.
    cells = {(0, 0): (20, 100), (0, 1): (2, 20), (1, 0): (16, 20), (1, 1): (60, 100)}
    data = pd.concat(groups("a", {a: counts}).assign(b=b) for (a, b), counts in cells.items())
    assert oddsmith.fit(data, "y").estimates[2] < 0
    card = oddsmith.fit(data, "y", scorecard=True)
    assert "b" not in set(card.scorecard().column)
    assert not card.selection().kept["b"]
    assert "wrong way" in card.selection().reason["b"]
    assert card.points({"a": [0, 1]}).nunique() == 2


def test_a_stated_direction_holds_even_against_the_data():
    data = groups("x", {0: (30, 100), 1: (10, 100), 2: (60, 100)})
    risks = {
        direction: oddsmith.fit(data, formula=f"y ~ bins(x, {direction})").predict_proba(
            {"x": [0, 1, 2]}
        )[1]
        for direction in (
            "direction='none'",
            "direction='increasing'",
            "c(1, 2), 'increasing'",
            "c(1, 2)",
        )
    }
    free, rising = [0.3, 0.1, 0.6], [0.2, 0.2, 0.6]
    np.testing.assert_allclose(list(risks.values()), [free, rising, rising, free])
    assert "Left out 'x'" in str(
        oddsmith.fit(two_groups(), "y", scorecard=True, directions={"x": "decreasing"})
    )


def test_rare_levels_are_grouped():
    data = groups("job", {"a": (50, 500), "b": (250, 500), "x": (2, 2), "y": (0, 2), "z": (0, 1)})
    model = oddsmith.fit(data, "y", scorecard=True)
    assert model.points({"job": list("xyz")}).nunique() == 1
    with pytest.raises(OddsmithError, match="never saw"):
        model.points({"job": ["new"]})


def test_prior_correction_gives_the_populations_risks(tmp_path):
    # All events, and a tenth of the rest, of a population with risks of 2% and 8%.
    sample = groups("x", {0: (20, 118), 1: (80, 172)})
    oddsmith.fit(sample, "y", population_rate=0.05).save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict_proba({"x": [0, 1]})[1], [0.02, 0.08])
    assert model.validate(sample, resamples=20).calibration_intercept == pytest.approx(0, abs=0.1)
    assert 0.02 < model.choose_threshold(sample, miss_cost=20).threshold < 0.08


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "amount", "scorecard": True}, "two classes"),
        ({"formula": "bad ~ spline(age)", "scorecard": True}, "only bins"),
        ({"formula": "bad ~ bins(age):months"}, "crosses"),
        ({"formula": "bad ~ bins(age, direction='up')"}, "direction cannot be"),
        ({"target": "bad", "directions": {"age": "increasing"}}, "is for bins"),
        ({"target": "bad", "scorecard": True, "base_odds": 0}, "base_odds cannot be"),
        ({"target": "bad", "population_rate": 5}, "population_rate cannot be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OddsmithError, match=message):
        oddsmith.fit(LOANS, **options)
