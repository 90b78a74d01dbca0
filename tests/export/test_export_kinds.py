"""Ways of writing a cell, and shapes of model, that each target must score."""

import re
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import oddsmith
from tests.export.targets import DIALECTS, connect, in_onnx, in_python, in_sql, scored

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

every_target = pytest.mark.parametrize("target", [*DIALECTS, "onnx"])
every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def recovering(cells, values, **options):
    """A linear model whose prediction is the value that its one cell stands for."""
    rows = pd.DataFrame({"cell": list(cells) * 5, "y": np.tile(np.array(values, float), 5)})
    return oddsmith.fit(rows, "y", family="linear", **options)


def predicted(target, model, cells):
    return scored(target, model, pd.DataFrame({"cell": cells}))["prediction"].to_numpy(float)


@every_dialect
@pytest.mark.parametrize(
    ("training", "others"),
    [
        ({"1.5": 1.5, "-2": -2, "3e2": 300}, {" 7 ": 7, "1 234": None, "1_0": None, "NA": None}),
        ({"1 500": 1500, "-2": -2, "30": 30}, {"1 234": 1234, "12k": None, "1,5": None}),
        ({"1,5": 1.5, "1.234,5": 1234.5, "7": 7}, {"2,25": 2.25, "1.5": None, "1,2,3": None}),
        ({"$1,200.50": 1200.5, "-$5": -5, "$3": 3}, {"$-7": -7, "8": 8, "5 €": None, "$": None}),
        ({"36 months": 36, "1 month": 1, "60 months": 60}, {"12MONTHS": 12, "2 years": None}),
        ({"13.5%": 13.5, "2%": 2, "7.25 %": 7.25}, {"1e999%": None, "%5": None}),
    ],
)
def test_numbers_as_training_wrote_them(dialect, training, others):
    model, cases = recovering(training, list(training.values())), training | others
    wanted = np.array(list(cases.values()), float)
    np.testing.assert_allclose(predicted(dialect, model, list(cases)), wanted, rtol=1e-9)


@every_dialect
def test_dates_as_people_write_them(dialect):
    cases = {
        "25/12/2020": "2020-12-25",
        "03/04/1999": "1999-04-03",
        "29.02.2000 13:30": "2000-02-29T13:30",
        "2021-01-01T01:00:00+05:30": "2020-12-31T19:30",
        "Jan 5, 2021 12:15 AM": "2021-01-05T00:15",
        "Tue, 3rd March 2020": "2020-03-03",
        "May 21st, 2020": "2020-05-21",
        "07Jun2014": "2014-06-07",
        "Dec-11": "2011-12-01",
        "2011Q4": "2011-10-01",
        "2011m2": "2011-02-01",
        "11/2011": "2011-11-01",
        "29/02/1900": "NaT",
        "12/25/2020": "NaT",
        "yesterday": "NaT",
    }
    days = (np.array(list(cases.values()), "M8[s]") - np.datetime64(0, "s")) / np.timedelta64(
        1, "D"
    )
    model = recovering(list(cases)[:3], days[:3])
    np.testing.assert_allclose(predicted(dialect, model, list(cases)), days, rtol=1e-9)


@every_target
def test_a_label_is_known_as_training_spelt_it_and_is_new_only_if_it_surely_is(target):
    levels = ["İzmir", "ΒΟΛΟΣ", "Straße", "1.5", "2", "IZMIR", "βολος\t", "STRASSE"]
    model = recovering(levels, [0, 1, 2, 3, 4, 0, 1, 2], l2=0.1)
    cells = [*levels, "2.0", "Köln", "東京", "3", "n/a"]
    wanted = [model.predict([{"cell": cell}]).item() for cell in cells]
    np.testing.assert_allclose(predicted(target, model, cells), wanted, rtol=1e-9)
    assert np.isnan(predicted(target, model, ["01.50", "\N{FULLWIDTH DIGIT TWO}", "2\n"])).all()


@every_target
def test_levels_that_differ_only_in_case_or_padding(target):
    cells = pd.Categorical(["a", "A", "a ", "é", "É", ""] * 5)
    model = oddsmith.fit({"cell": cells, "y": np.arange(30.0) % 6}, "y", family="linear")
    found = predicted(target, model, [*cells[:6], " A"])
    np.testing.assert_allclose(found, [0, 1, 2, 3, 4, 5, np.nan], atol=1e-9)


@every_target
def test_more_levels_than_one_pattern_holds(target):
    levels = [f"Shop {number}" for number in range(1200)]
    model = recovering(levels, np.arange(1200) % 17, categorical="cell", l2=1e-4)
    cells = [*map(str.upper, levels[::50]), "Shop 1200"]
    wanted = model.predict({"cell": cells})
    np.testing.assert_allclose(predicted(target, model, cells), wanted, rtol=1e-9, atol=1e-9)
    (odd,) = predicted(target, model, [" sHOP 1150"])
    assert np.isnan(odd) or odd == pytest.approx(wanted.iloc[-2])


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "mysql"])
def test_dates_as_levels_and_as_declared_gaps(dialect):
    days = pd.Series(pd.to_datetime(["2020-01-01", "2020-03-01", "1900-01-01", "2021-01-01"] * 9))
    rows = pd.DataFrame({"cell": days, "y": np.arange(36.0) % 4})
    for options in {"categorical": "cell"}, {"missing_values": ["1900-01-01"]}:
        model = oddsmith.fit(rows, "y", family="linear", **options)
        np.testing.assert_allclose(predicted(dialect, model, days), model.predict(rows), atol=1e-9)


@every_dialect
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ I({})"])
def test_hundreds_of_columns(dialect, formula):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(30, 400))).add_prefix("x")
    formula = formula.format(" + ".join(rows.columns[:200]))
    model = oddsmith.fit(rows.assign(y=rng.random(30) < 0.5), formula=formula, l2=0.1)
    found = in_sql(dialect, model, rows[:3])["p_True"]
    np.testing.assert_allclose(found, in_python(model, rows[:3])["p_True"], rtol=1e-9)


def test_postgres_works_out_each_score_once():
    rng = np.random.default_rng(0)
    rows = {"x": rng.normal(size=300), "y": rng.choice(list("abcdefghij"), 300)}
    model = oddsmith.fit(rows, formula="y ~ sqrt(abs(x))")
    with closing(connect("postgres")) as connection:
        connection.execute("CREATE TEMPORARY TABLE rows (x FLOAT8)")
        plan = connection.execute(f"EXPLAIN VERBOSE {model.to_sql('rows', 'postgres')}").fetchall()
    assert 0 < len(re.findall(r"sqrt\(", str(plan))) <= 2 * len(model.classes)


def test_duckdb_reads_columns_of_its_own_types():
    rows = pd.DataFrame({"cell": pd.Categorical(["a", "A", "b"] * 4), "x": np.arange(12) % 4})
    model = oddsmith.fit(rows.assign(y=np.arange(12) % 3 + rows.x), "y", family="linear")
    with closing(connect("duckdb")) as connection:
        for cell, x in ("cell", "x::DECIMAL(4, 1)"), ("cell::TEXT COLLATE NOCASE", "x::UTINYINT"):
            connection.execute(f"CREATE OR REPLACE TABLE t AS SELECT {cell} cell, {x} x FROM rows")
            found = connection.execute(model.to_sql("t", "duckdb")).df()["prediction"]
            np.testing.assert_allclose(found, np.arange(12) % 3 + rows.x, atol=1e-9)


def test_onnx_takes_a_word_among_numbers_as_its_code():
    cells = ["<5", "<5", *map(str, np.arange(5.5, 25))]
    model = recovering(cells, [-3, -3, *np.arange(5.5, 25)])
    codes = {each.key: each.value for each in model.to_onnx().metadata_props}
    found = in_onnx(model, pd.DataFrame({"cell": [float(codes["cell[<5]"]), 7.5]}))
    np.testing.assert_allclose(found["prediction"], [-3, 7.5])


def test_a_record_without_a_label_is_not_the_level_none():
    model = recovering(["None", "some", "much"], [0, 3, 6])
    assert model.predict({"cell": None}).item() == pytest.approx(3)


@every_dialect
def test_a_file_that_is_loaded_as_text_scores_as_it_was_fitted(dialect, tmp_path):
    number = np.arange(60)
    amounts = np.where(number % 7, number, np.where(number % 2, "", "NA"))
    rows = pd.DataFrame({"flag": (number % 3 == 0).astype(str), "amount": amounts})
    rows.assign(y=np.sin(number)).to_csv(tmp_path / "rows.csv", index=False)
    model = oddsmith.fit(tmp_path / "rows.csv", "y")
    expected = model.predict(tmp_path / "rows.csv")
    np.testing.assert_allclose(in_sql(dialect, model, rows)["prediction"], expected, rtol=1e-9)
