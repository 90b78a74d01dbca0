"""The query as its readers meet it: an auditor, and engines that the other tests do not run."""

import os
from contextlib import closing
from functools import cache

import numpy as np
import pandas as pd
import psycopg
import pytest
import sqlglot

import oddsmith
from tests.export.targets import DIALECTS, connect, in_sql
from tests.export.test_export_property import case
from tests.samples import credit

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.OddsmithWarning")
every_dialect = pytest.mark.parametrize(
    "dialect", [*DIALECTS, "spark", "snowflake", "bigquery", "tsql"]
)


@cache
def card():
    return oddsmith.fit(credit(), "creditability", scorecard=True, max_terms=12, grades=[520, 490])


@every_dialect
def test_a_card_of_twelve_columns_is_short_and_in_its_own_names(dialect):
    query = card().to_sql("applicants", dialect)
    assert len(card().information_values()) == 12
    assert len(query.encode()) < 9000
    assert all(f"END AS {name}_points" in query for name in ("duration_in_month", "purpose"))


@every_dialect
def test_every_query_parses_in_its_dialect(dialect):
    for query in card().to_sql("a.b", dialect, reasons=4), case(1)[0].to_sql("t", dialect):
        parsed = sqlglot.parse_one(query, read=dialect)
        assert "prediction" in parsed.named_selects


def test_spark_gives_pythons_points_and_reasons():
    rows = credit().assign(credit_amount=lambda own: own.credit_amount.mask(own.index % 7 == 0))
    found, reasons = in_sql("spark", card(), rows, reasons=4), card().reasons(rows)
    assert found.points.tolist() == card().points(rows).tolist()
    assert found[list(reasons)].fillna("").values.tolist() == reasons.fillna("").values.tolist()


def test_spark_cleans_what_training_did():
    model, rows, _ = case(2)
    np.testing.assert_allclose(in_sql("spark", model, rows).p_1, model.predict_proba(rows)[1], 1e-9)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_postgres_in_another_encoding(encoding, monkeypatch):
    name, number = f"in_{encoding.lower()}", np.arange(90)
    with closing(connect("postgres")) as server:
        server.autocommit = True
        server.execute(f"DROP DATABASE IF EXISTS {name}")
        server.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    address = psycopg.conninfo.make_conninfo(
        os.environ["ODDSMITH_TEST_POSTGRES"], dbname=name, client_encoding="UTF8"
    )
    monkeypatch.setenv("ODDSMITH_TEST_POSTGRES", address)
    units = np.array(["µg", "Stück", "kg"])[number % 3]
    rows = pd.DataFrame({"unit": units, "rate": [f"{each}.5%" for each in number]})
    model = oddsmith.fit(rows.assign(y=np.sin(number)), "y", l2=0.1)
    rows.loc[0, "unit"] = "box"
    np.testing.assert_allclose(in_sql("postgres", model, rows).prediction, model.predict(rows))
