"""Exports, run in the real engines, and the scorer of single records, against `predict_proba`."""

import os
import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pytest

import oddsmith
from oddsmith import OddsmithError
from tests.samples import loans

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")

NAME, TABLE = 'the "age"; --', "new 'rows\" x"
LEVELS = {"own": "O'Neil\"s \\ 100%", "rent": "Über'); DROP TABLE x; --", "for free": None}
MODELS = {
    "plain": {"target": "bad", "categorical": "rate", "threshold": 0.3},
    "formula": {
        "formula": f"bad ~ spline(`{NAME}`) * housing + poly(months, 3)"
        " + log(amount):rate + tenure:young"
        " + I(months^0.5 / credits > 3 | !(tenure == 'unemployed')) + offset(sqrt(abs(-rate)) "
        "/ exp(2))",
        "missing": "fill",
    },
    "scorecard": {
        "target": "bad",
        "scorecard": True,
        "special": {"months": [12]},
        "population_rate": 0.1,
    },
    "classes": {"formula": "tenure ~ amount + housing * young + opened", "l2": 0.001},
    "codes": {
        "target": "bad",
        "special": {"months": [12, 24]},
        "missing_values": {"rate": 1, "tenure": "unemployed"},
    },
    "linear": {"formula": f"months ~ amount + `{NAME}` + housing"},
}


@pytest.fixture(scope="module")
def training():
    data = loans().rename(columns={"age": NAME})
    data = data.assign(housing=data.housing.map(LEVELS), young=data[NAME] < 30)
    data["opened"] = (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(1000) * 31 % 977, "h") * 9
    )
    data.loc[::11, NAME] = None
    return data


@pytest.fixture(scope="module", params=MODELS)
def case(request, training):
    """A model, and rows with gaps, extremes, and values on every edge of a bin."""
    model, rows = oddsmith.fit(training, **MODELS[request.param]), training[:120].copy()
    rows = rows.astype({"amount": float, "months": float})
    rows.loc[3, "amount"], rows.loc[4, "tenure"], rows.loc[5, "amount"] = np.nan, None, 1e12
    rows.loc[6, NAME] = -1e6
    for term in model.schema.terms:
        if (cuts := getattr(term, "cuts", ())) and term.column in ("amount", "months", NAME):
            rows.loc[20 : 19 + 2 * len(cuts), term.column] = [*cuts, *np.nextafter(cuts, 0)]
    return model, rows


def expected(model, rows):
    if model.family == "linear":
        return model.predict(rows).to_frame()
    frame = model.predict_proba(rows).add_prefix("p_")
    return frame.assign(points=model.points(rows)) if model.scale else frame


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def run(request):
    dialect = request.param
    if dialect == "postgres" and "ODDSMITH_TEST_POSTGRES" not in os.environ:
        pytest.skip("set ODDSMITH_TEST_POSTGRES to the address of a server")
    connect = {
        "duckdb": duckdb.connect,
        "sqlite": lambda: sqlite3.connect(":memory:"),
        "postgres": lambda: psycopg.connect(os.environ["ODDSMITH_TEST_POSTGRES"]),
    }[dialect]

    def quoted(name):
        return '"{}"'.format(name.replace('"', '""'))

    def query(model, rows):
        rows = rows.assign(id=range(len(rows)))
        kinds = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}
        columns = ", ".join(
            f"{quoted(name)} {kinds.get(rows[name].dtype.kind, 'TEXT')}" for name in rows
        )
        values = (
            rows.astype({"opened": str})
            .astype(object)
            .where(rows.notna(), None)
            .to_numpy()
            .tolist()
        )
        marks = ", ".join(["%s" if dialect == "postgres" else "?"] * rows.shape[1])
        with closing(connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"CREATE TEMPORARY TABLE {quoted(TABLE)} ({columns})")
            cursor.executemany(f"INSERT INTO {quoted(TABLE)} VALUES ({marks})", values)
            cursor.execute(model.to_sql(TABLE, dialect, keep=["id"]))
            return pd.DataFrame(
                cursor.fetchall(), columns=[each[0] for each in cursor.description]
            ).sort_values("id")

    return query


def test_sql_matches(case, run):
    model, rows = case
    found, wanted = run(model, rows), expected(model, rows)
    np.testing.assert_allclose(found[list(wanted)].astype(float), wanted, rtol=1e-9, atol=1e-9)
    if model.family != "linear":
        assert found["prediction"].tolist() == model.predict(rows).tolist()


def test_an_unseen_level_gives_null(case, run):
    model, rows = case
    found = run(model, rows[:2].assign(housing=["boat", LEVELS["own"].upper()])).drop(columns="id")
    assert found.isna().to_numpy().tolist() == [[True] * found.shape[1], [False] * found.shape[1]]


def test_thousands_of_terms_and_a_value_out_of_a_functions_range(training, run):
    model = oddsmith.fit(
        training,
        formula="bad ~ log(months) + " + " + ".join(f"I(amount > {9 * k})" for k in range(1200)),
        l2=0.1,
    )
    found = run(model, training[:2].assign(months=[-1, 12]))["p_True"].astype(float)
    np.testing.assert_allclose(
        found, [np.nan, model.predict_proba(training[1:2].assign(months=12))[True][1]]
    )


def in_onnx(model, rows):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    rows = rows.assign(opened=(rows.opened - pd.Timestamp(0)) / pd.Timedelta(days=1))
    feed = {
        each.name: (
            rows[[each.name]].fillna("").astype(str).to_numpy(object)
            if each.type == "tensor(string)"
            else rows[[each.name]].to_numpy(float)
        )
        for each in session.get_inputs()
    }
    return dict(
        zip((each.name for each in session.get_outputs()), session.run(None, feed), strict=True)
    )


def test_onnx_matches(case):
    model, rows = case
    found = in_onnx(model, rows)
    if model.family != "linear":
        assert found.pop("prediction").ravel().tolist() == model.predict(rows).astype(str).tolist()
    np.testing.assert_allclose(
        np.hstack(list(found.values())), expected(model, rows), rtol=1e-9, atol=1e-9
    )
    assert np.isnan(next(iter(in_onnx(model, rows[:1].assign(housing="boat")).values()))).all()


def test_single_records_match(case):
    model, rows = case
    found = pd.concat([expected(model, record) for record in rows[:40].to_dict("records")])
    np.testing.assert_allclose(
        found, expected(pickle.loads(pickle.dumps(model)), rows[:40]), rtol=1e-9, atol=1e-12
    )
    with pytest.raises(OddsmithError, match="'boat'"):
        model.predict(rows.iloc[1].to_dict() | {"housing": "boat"}, unseen="error")


def test_text_is_refused_by_name(training):
    model = oddsmith.fit(training, formula="bad ~ text(tenure)", l2=0.1)
    for export in model.to_onnx, lambda: model.to_sql("rows"):
        with pytest.raises(OddsmithError, match="free-text term 'tenure'"):
            export()


def test_the_command(training, command):
    model = oddsmith.fit(training, formula="bad ~ amount")
    model.save("model.json")
    printed = command(
        "export", "model.json", "--to", "sql", "--table", "a.b", "--dialect", "sqlite"
    )[0]
    assert printed == model.to_sql("a.b", "sqlite") + ";\n"
    assert 'FROM "a"."b"' in printed
    command("export", "model.json", "--to", "onnx", "--out", "model.onnx")
    assert onnx.load("model.onnx") == model.to_onnx()
