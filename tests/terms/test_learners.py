"""Terms learn from parts what they would from the whole, whatever the sample happens to hold."""

import numpy as np
import pandas as pd
import pytest

from oddsmith.data import InMemory, KeyedSums
from oddsmith.io.reading import as_table
from oddsmith.terms.column_types.rules import typed_plan
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.learn import guesses
from oddsmith.terms.learn.schema import learn_schema
from oddsmith.terms.planning import interpret
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Roles
from tests.parted import Parted

ROWS = 6000
RANDOM = np.random.default_rng(13)
X, Z = RANDOM.normal(size=(2, ROWS))
FRAME = pd.DataFrame(
    {
        "y": 1 * (RANDOM.logistic(size=ROWS) < X),
        "x": X,
        "skewed": np.exp(2 * Z),
        "gappy": np.where(RANDOM.random(ROWS) < 0.2, np.nan, np.tanh(X + Z)),
        "grade": np.digitize(X, [-1, 0, 1]) * 10.0,
        "site": RANDOM.choice(["north", "south", "west", None], ROWS),
        "coded": RANDOM.uniform(0, 50, ROWS),
        "w": RANDOM.integers(1, 4, ROWS),
    }
)
# The sample is every tenth row, so it has none of these.
FRAME.loc[[1, 4001], "site"] = "east"
FRAME.loc[[3, 5003], "coded"] = -999
FRAME.loc[7:3500:290, "coded"] = np.nan
FRAME.loc[9::10, "grade"] = 35.0


def learnt(formula, frame=FRAME, whole=False, **more):
    """The schema, and the passes that it took."""
    table = as_table(frame)
    rows = Roles(target=Expression.of("y"), weights="w" if "w" in frame else None).rows(table)
    plan = typed_plan(Plan(interpret(f"y ~ {formula}", table, ()).terms), table, [])
    everyone = np.arange(len(frame))
    parts = Parted(list(map(rows.take, np.array_split(everyone, 9))))
    given = (InMemory(rows), rows) if whole else (parts, rows.take(everyone[::10]))
    schema = learn_schema(plan, *given, events_of=lambda each: each.target.numbers(), **more)
    return schema, len(parts.passes)


def test_levels_gaps_and_codes_are_counted_in_one_pass():
    schema, passes = learnt("site + coded + x")
    assert passes == 1
    assert schema.names[1:] == [
        *("site[north]", "site[south]", "site[west]", "site[missing]"),
        *("coded", "coded[missing]", "coded[-999]", "x"),
    ]
    weights = FRAME.groupby("site", dropna=False).w.sum()
    assert schema.terms[0].shares == pytest.approx((weights / weights.sum()).tolist())
    counts = {("coded", None): 13, ("coded", -999): 2, ("site", None): FRAME.site.isna().sum()}
    assert schema.absences == counts


def test_a_nine_among_amounts_is_no_code_though_it_ends_some_parts():
    values = np.sort(np.r_[RANDOM.uniform(0, 200, 500), [99] * 400])
    assert learnt("v", pd.DataFrame({"y": 1, "v": values}))[0].names == ["Intercept", "v"]


def test_numbers_as_levels_keep_their_order():
    assert learnt("C(grade)")[0].terms[0].levels == ("0", "10", "20", "30", "35")


@pytest.mark.parametrize("term", ["poly(x, 6)", "poly(skewed, 5)", "poly(grade, 4)"])
def test_a_polynomial_is_orthonormal_on_all_the_rows(term):
    schema, passes = learnt(term)
    columns = np.array(schema.terms[0].encode(Reader(as_table(FRAME))).columns)
    assert columns * FRAME.w.to_numpy() @ columns.T == pytest.approx(np.eye(len(columns)), abs=1e-8)
    assert passes == 2


@pytest.mark.parametrize("column", ["x", "grade"])
def test_bins_count_every_row(column):
    (bins,) = learnt(f"bins({column}, direction=none)")[0].terms
    places = np.digitize(FRAME[column], bins.cuts)
    assert bins.events[:-1] == pytest.approx(np.bincount(places, FRAME.w * FRAME.y))
    assert bins.others[:-1] == pytest.approx(np.bincount(places, FRAME.w * (1 - FRAME.y)))


@pytest.mark.parametrize("term", ["bins(grade, direction=none)", "bins(site)"])
def test_bins_of_few_values_owe_nothing_to_the_sample(term):
    assert learnt(term)[0].terms == learnt(term, whole=True)[0].terms


@pytest.mark.parametrize("most_sums", [2**24, 1])
def test_guesses_are_those_of_the_whole(monkeypatch, most_sums):
    whole = learnt("x + gappy + site + coded", whole=True, imputes=True)[0].fills
    monkeypatch.setattr(guesses, "_MOST_SUMS", most_sums)
    fills = learnt("x + gappy + site + coded", imputes=True)[0].fills
    assert np.array(fills.second) == pytest.approx(np.array(whole.second), rel=1e-8, abs=1e-10)
    known = FRAME.dropna(subset="gappy")
    slope, intercept = np.polyfit(known.x, known.gappy, 1, w=np.sqrt(known.w))
    assert fills.first[0] == pytest.approx((intercept, slope), abs=1e-3)


def test_a_text_that_recurs_in_other_parts_counts_once():
    notes = map(" ".join, RANDOM.choice([f"word{number}" for number in range(12)], (900, 2)))
    frame = pd.DataFrame({"y": 1, "note": list(notes)})
    (term,) = learnt("text(note)", frame)[0].terms
    distinct = set(frame.note)
    assert term.texts == len(distinct)
    counts = dict(zip(term.names, np.frombuffer(term.rows_with, "<i4"), strict=True))
    assert len(term.words) == 12
    for word in term.words:
        assert counts[f"note[{word}]"] == sum(word in note.split() for note in distinct)
    assert (term,) == learnt("text(note)", frame, whole=True)[0].terms


def test_many_keys_merge_in_linear_time(monkeypatch):
    joined, of = [], KeyedSums.of
    monkeypatch.setattr(
        KeyedSums, "of", lambda keys, rest: joined.append(len(keys)) or of(keys, rest)
    )
    parts = [of(np.arange(start, start + 20), np.ones((20, 1))) for start in range(0, 5000, 10)]
    keys, totals = sum(parts[1:], parts[0]).items()
    assert keys.tolist() == list(range(5010))
    assert totals[:, 0].tolist() == [1] * 10 + [2] * 4990 + [1] * 10
    assert sum(joined) < 4 * 20 * len(parts)
