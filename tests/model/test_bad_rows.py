"""With `on_error="null"`, a row that cannot be scored spoils no other."""

import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import oddsmith
from oddsmith.terms.kinds.numbers import Numeric

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

FORMULA = "y ~ x + log(size) + city + day + owner"
FAULTS = [
    ("x", "12k"),
    ("x", "inf"),
    ("x", "1.7e308"),
    ("x", "ask"),
    ("size", "-4"),
    ("city", "Atlantis"),
    ("city", "Lemuria"),
    ("day", "2023-02-30"),
    ("day", "soon"),
    ("owner", "perhaps"),
]


def sample(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows).round(2)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(300, size=rows), "D")
    columns = {
        "x": x,
        "size": rng.integers(1, 90, rows),
        "city": rng.choice(["Oslo", "Lima", "Pune"], rows),
        "day": days.strftime("%Y-%m-%d"),
        "owner": rng.random(rows) < 0.5,
        "y": (rng.logistic(size=rows) < 2 * x).astype(int),
    }
    return pd.DataFrame(columns, 3 * np.arange(rows)[::-1])


def spoilt(data, faults=FAULTS):
    """Every seventh row, with each fault in turn."""
    data, bad = data.astype(str), np.arange(len(data)) % 7 == 0
    for number, row in enumerate(data.index[bad]):
        column, value = faults[number % len(faults)]
        data.loc[row, column] = value
    return data, bad


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_odds"])
@pytest.mark.parametrize("classes", [[0, 1], [False, True], ["no", "yes"], ["a", "b", "c"]])
def test_other_rows_are_scored_as_if_alone(method, classes):
    data = sample()
    data["y"] = np.take(classes, data["y"] + (len(classes) > 2) * (data["size"] % 2))
    model = oddsmith.fit(data, formula=FORMULA)
    score, (given, bad) = getattr(model, method), spoilt(data, FAULTS[:2] + FAULTS[3:])
    found = score(given, on_error="null")
    assert found.index.equals(data.index)
    assert found[bad].isna().all(axis=None)
    assert repr(found[~bad].to_numpy(object).tolist()) == repr(
        score(data[~bad]).to_numpy(object).tolist()
    )
    assert score(given[bad], on_error="null").isna().all(axis=None)


@pytest.mark.parametrize("memory", ["1GB", "20kB"])
def test_the_command_names_the_column_and_the_value(command, memory):
    data = sample(2100)
    oddsmith.fit(data, formula=FORMULA).save("model.json")
    given, bad = spoilt(data)
    for name, rows in ("given", given), ("good", given[~bad]), ("bad", given[bad]):
        rows.to_csv(name, index=False)
    options = ["--keep", "city", "--reasons", 2, "--interval", "--memory", memory]
    printed, notes, code = command("predict", "model.json", "given", *options, "--on-error", "null")
    assert (code, "300 rows could not be scored" in notes) == (0, True)
    found = pd.read_csv(io.StringIO(printed))
    alone = pd.read_csv(io.StringIO(command("predict", "model.json", "good", *options)[0]))
    good = found[~bad].reset_index(drop=True)
    assert good.pop("problem").isna().all()
    pd.testing.assert_frame_equal(good, alone, check_dtype=False, rtol=1e-12)
    assert found["city"].tolist() == given["city"].tolist()
    assert found[bad].drop(columns=["city", "problem"]).isna().all(axis=None)
    for problem, (column, value) in zip(found["problem"][bad], FAULTS * 30, strict=True):
        assert f"'{column}'" in problem
        assert value in problem.replace("e+", "e")
    command("predict", "model.json", "bad", *options, "--on-error", "null", "--out", "s.parquet")
    assert pd.read_parquet("s.parquet")["problem"].tolist() == found["problem"][bad].tolist()


def test_points_records_and_dask():
    data = sample().sort_index()
    card = oddsmith.fit(data, "y", scorecard=True)
    given, bad = spoilt(data, FAULTS[:2])
    expected = card.points(data).mask(bad)
    pd.testing.assert_series_equal(card.points(given, on_error="null"), expected)
    lazy = card.points(dd.from_pandas(given, npartitions=3), on_error="null")
    pd.testing.assert_series_equal(lazy.compute(), expected)
    records = [card.points(row, on_error="null").item() for row in given[:2].to_dict("records")]
    np.testing.assert_allclose(records, expected[:2])


def test_another_currency_spoils_only_its_row():
    model = oddsmith.fit(sample(), formula="y ~ size")
    found = model.predict({"size": ["€7", "$5", "$6"]}, on_error="null")
    assert found.isna().tolist() == [True, False, False]


def test_gaps_that_the_model_refuses():
    data = sample().assign(shift=0.5)
    model = oddsmith.fit(data, "y", offset="shift", missing="error")
    rows = data[:4].assign(x=[np.nan, 1, 1, 1], city=["Oslo", None, "Oslo", "Oslo"])
    found = model.predict(rows.assign(shift=[0, 0, np.nan, 0]), on_error="null")
    assert found.isna().tolist() == [True, True, True, False]


def test_what_is_no_row_s_fault_is_still_an_error():
    model = oddsmith.fit(sample(), formula=FORMULA)
    with pytest.raises(oddsmith.OddsmithError, match="no column 'day'"):
        model.predict(spoilt(sample())[0].drop(columns="day"), on_error="null")
    with pytest.raises(oddsmith.OddsmithError, match="on_error"):
        model.predict(sample(), on_error="skip")
    with pytest.raises(oddsmith.OddsmithError, match="12k") as caught:
        model.predict(spoilt(sample())[0])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_passes_do_not_grow_with_the_bad_rows_or_their_columns(monkeypatch):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(900, 20))).add_prefix("x")
    model = oddsmith.fit(data.assign(y=rng.integers(2, size=900)), "y")
    cells = data.to_numpy().astype(str)
    cells[np.arange(400), np.arange(400) % 20] = [f"see note {row}" for row in range(400)]
    calls, encode = [], Numeric.encode
    monkeypatch.setattr(Numeric, "encode", lambda *given: calls.append(0) or encode(*given))
    found = model.predict(pd.DataFrame(cells).add_prefix("x"), on_error="null")
    assert found.isna().tolist() == [True] * 400 + [False] * 500
    assert len(calls) <= 4 * 20
