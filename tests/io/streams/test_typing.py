"""A stream gives the model that memory gives, or the same error, however its first rows mislead."""

import re

import msgspec
import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith import OddsmithError
from oddsmith.io.columns import tally
from oddsmith.result.result import result_of
from oddsmith.terms.column_types import streams as typed

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

ROWS = 3000
RANDOM = np.random.default_rng(7)
BASE = pd.DataFrame({"x": RANDOM.normal(size=ROWS).round(3)})
BASE["y"] = 1 * (BASE["x"] + RANDOM.logistic(size=ROWS) > 0)
WHOLE, AMOUNTS = RANDOM.integers(20, 900, ROWS), RANDOM.uniform(1, 999, ROWS)
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(0, 900, ROWS), "D")
DAYS = DAYS[np.argsort(DAYS.day)]


def among(*values):
    return RANDOM.choice(np.array(values, dtype=object), ROWS)


def then(early, late, at=2000):
    return np.where(np.arange(ROWS) < at, np.array(early, object), np.array(late, object))


def written(form, values):
    return [form.format(each) for each in values]


def comma(values):
    return [each.replace(".", ",") for each in written("{:.2f}", values)]


def sentences():
    words = [f"word{letter}{other}" for letter in "abcde" for other in "xyz"]
    return [" ".join(RANDOM.choice(words, 7)) for _ in range(ROWS)]


def of_y(*labels):
    return np.array(labels, object)[BASE["y"]]


COLUMNS = {
    "empty, then numbers": then(None, AMOUNTS),
    "empty, then labels": then(None, among("a", "b")),
    "empty, then dates": then(None, DAYS.strftime("%Y-%m-%d")),
    "one value in all": then(None, 5, ROWS - 1),
    "only markers": then("NA", "?"),
    "NA is a region": then("NA", among("EU", "AS")),
    "NA is a gap": then("NA", among("north", "south")),
    "markers, then numbers": then(among("NA", "?", "."), WHOLE),
    "padded, then not": then(among("01", "02"), among("10", "11")),
    "one padded": then(WHOLE // 30, "07", ROWS - 1),
    "a scale": then(among("0", "1", "2"), "3+"),
    "numbers, then labels": then(among("1", "2"), among("a", "b", "1.0")),
    "a recurring word": then(WHOLE, among("refused", 30, 40)),
    "a word first": then("unknown", AMOUNTS, 1500),
    "a stray word": then(AMOUNTS, "oops", ROWS - 1),
    "an infinity": then(AMOUNTS, "inf", ROWS - 1),
    "a unit": written("{:.1f} kg", AMOUNTS),
    "a late currency": then(WHOLE, written("${}", WHOLE)),
    "another unit": then(written("{:.1f} kg", AMOUNTS), "3 lb", ROWS - 1),
    "late thousands": then(WHOLE, written("{:,.1f}", 1000 * AMOUNTS)),
    "a late decimal comma": then(WHOLE, comma(AMOUNTS)),
    "a comma in doubt": then(WHOLE, written("1,{}", WHOLE // 10 + 100)),
    "thousands with points": then(written("1.{}", WHOLE // 10 + 100), comma(AMOUNTS)),
    "a late special code": then(WHOLE, among(-999, 50, 60)),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "month first": DAYS.strftime("%m/%d/%y"),
    "dates in doubt": among("01/02/2024", "03/04/2024", "05/06/2023"),
    "dates both ways": then(DAYS.strftime("%d/%m/%Y"), "12/31/2022", ROWS - 1),
    "booleans": then("TRUE", among("true", "False", None)),
    "booleans, then a label": then(among("true", "false"), "maybe"),
    "spellings": then(among("yes", "No"), among("YES", "no", "maybe"), 700),
    "codes that seem few": then("A1000", written("A{}", 2000 + np.arange(ROWS)), 200),
    "codes that seem unique": then(written("a{}", np.arange(ROWS) % 40), "a1", 40),
    "late free text": then("ok", sentences(), 1000),
}
TARGETS = {
    "one class first": then("no", of_y("no", "yes")),
    "NA is a class": then("NA", of_y("NA", "EU")),
    "NA is a gap": then("NA", of_y("no", "yes")),
    "a late class": then(of_y("low", "mid"), among("low", "mid", "high")),
    "a class of one": then(of_y("no", "yes"), "maybe", ROWS - 1),
    "spellings": then(of_y("no", "yes"), of_y("NO", "Yes"), 1000),
    "two numbers, then many": then(BASE["y"], AMOUNTS),
    "a few numbers": then(BASE["y"], 2),
    "amounts": then(WHOLE, written("${:,.2f}", 10 * AMOUNTS)),
    "a scale": then(BASE["y"], among("0", "1", "2+")),
    "one class": then("yes", None),
    "no values": then(None, None),
}


def outcome_of(path, memory, **options):
    try:
        model = oddsmith.fit(path, memory=memory, **({"target": "y"} | options))
    except OddsmithError as error:
        return re.sub(r"^In \S+: ", "", str(error)), np.zeros(1)
    # Sums in another order differ in their last bits.
    terms = re.sub(
        r"(\d\.\d{6})\d+", r"\1", msgspec.json.encode(result_of(model).schema.terms).decode()
    )
    return (
        model.names,
        model.notes,
        result_of(model).outcome,
        model.method,
        terms,
    ), model.estimates


def assert_as_in_memory(path, **options):
    (streamed, estimates), (whole, expected) = (
        outcome_of(path, m, **options) for m in (1000, None)
    )
    assert streamed == whole
    np.testing.assert_allclose(estimates, expected, rtol=1e-4, atol=1e-5)
    return whole


@pytest.fixture(params=["exact", "thinned"])
def either_tally(request, monkeypatch):
    if request.param == "thinned":
        monkeypatch.setattr(tally, "_MOST_VALUES", 300)


@pytest.mark.usefixtures("either_tally")
@pytest.mark.parametrize("kind", COLUMNS)
def test_a_predictor(tmp_path, kind):
    BASE.assign(g=COLUMNS[kind]).to_csv(tmp_path / "data.csv", index=False)
    assert_as_in_memory(tmp_path / "data.csv", l2=0.01 if "text" in kind else "auto")


@pytest.mark.parametrize("kind", TARGETS)
def test_a_target(tmp_path, kind):
    BASE.assign(y=TARGETS[kind], z=AMOUNTS).to_csv(tmp_path / "data.csv", index=False)
    assert_as_in_memory(tmp_path / "data.csv")


@pytest.mark.usefixtures("either_tally")
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_identifiers(tmp_path, form):
    rows = np.arange(ROWS)
    data = BASE.assign(X=rows + 1, patient_id=rows // 400, user_id=rows // 3, index=rows % 1000)
    getattr(data, f"to_{form}")(tmp_path / "data", index=False)
    assert assert_as_in_memory(tmp_path / "data")[0] == ["Intercept", "x", "patient_id", "index"]


@pytest.mark.parametrize(
    "options",
    [
        {"missing_values": {"g": ["refused", 30]}},
        {"categorical": "n"},
        {"target": None, "formula": "y ~ x + I(g == 'refused') + g"},
        {"target": None, "formula": "I(label == 'b') ~ x + C(n)"},
        {"target": "rate", "weights": "n", "exclude": "y"},
        {"missing": "error"},
        {"missing": "drop"},
    ],
    ids=str,
)
def test_what_is_declared(tmp_path, options):
    trials = then(1, among(2, 4))
    data = BASE.assign(g=COLUMNS["a recurring word"], n=trials, rate=BASE["y"] / trials)
    data.assign(label=then("a", among("a", "b", "NA"))).to_csv(tmp_path / "data.csv", index=False)
    assert_as_in_memory(tmp_path / "data.csv", **options)


def test_only_the_rows_with_a_target_count(tmp_path):
    data = BASE.assign(y=then(None, BASE["y"]), g=then(among("a", "b"), WHOLE))
    data.to_csv(tmp_path / "data.csv", index=False)
    assert assert_as_in_memory(tmp_path / "data.csv")[0] == ["Intercept", "x", "g"]


@pytest.mark.parametrize("ordered", [False, True])
def test_declared_orders_and_empty_files(tmp_path, ordered):
    data = BASE.assign(
        y=pd.Categorical(of_y("zeta", "alpha"), ["zeta", "alpha"], ordered),
        size=pd.Categorical(then("small", among("big", "mid")), ["small", "mid", "big"], ordered),
        day=then(None, DAYS),
        word=then(None, among("a", "b")),
    )
    for number in range(4):
        data[1000 * number :][:1000].to_parquet(tmp_path / f"{number}.parquet", index=False)
    assert_as_in_memory(tmp_path)


def test_the_layout_of_a_file(tmp_path):
    data = BASE.assign(note=then("x", 'a, ""b\n' * 6000, ROWS - 1), g=then(None, AMOUNTS), h=None)
    text = data.to_csv(index=False, header=["x", "y", "note", "", ""])
    (tmp_path / "data.csv").write_text(f"A title\n{text},,,,\n")
    assert "Unnamed: 3" in assert_as_in_memory(tmp_path / "data.csv", exclude="note")[0]


def test_too_many_levels_are_refused_before_all_are_read(tmp_path, monkeypatch):
    BASE.assign(g=np.arange(ROWS), z=AMOUNTS).to_csv(tmp_path / "data.csv", index=False)
    counted, of = [], tally.Tally.of
    monkeypatch.setattr(typed, "MOST_LEVELS", 100)
    monkeypatch.setattr(tally.Tally, "of", lambda c, *a: counted.append(c.name) or of(c, *a))
    with pytest.raises(OddsmithError, match="'g' has over 100 levels"):
        oddsmith.fit(tmp_path / "data.csv", "y", categorical="g", memory=1000, threads=1)
    assert counted.count("g") == 1 < counted.count("y")
