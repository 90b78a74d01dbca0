"""Exports, run in the real engines. Each gives a frame of outputs in the order of the rows."""

import atexit
import math
import os
import shutil
import sqlite3
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context

import duckdb
import jpmml_evaluator
import onnx
import onnxruntime
import pandas as pd
import psycopg
import pyarrow as pa
import pymysql
import pytest
from sqlglot import exp

DIALECTS = ["duckdb", "sqlite", "postgres", "mysql"]
TABLE = "new 'rows\" x"
_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def connect(dialect):
    """In a session whose zone and style of dates are not those of Python."""
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        connection = duckdb.connect()
        connection.execute("SET GLOBAL TimeZone = 'Asia/Tokyo'")
        return connection
    if dialect == "mysql":
        if "ODDSMITH_TEST_MYSQL" not in os.environ:
            pytest.skip("set ODDSMITH_TEST_MYSQL to the socket of a server")
        return pymysql.connect(unix_socket=os.environ["ODDSMITH_TEST_MYSQL"], database="test")
    if "ODDSMITH_TEST_POSTGRES" not in os.environ:
        pytest.skip("set ODDSMITH_TEST_POSTGRES to the address of a server")
    options = "-c TimeZone=Asia/Tokyo -c DateStyle=SQL,DMY"
    return psycopg.connect(os.environ["ODDSMITH_TEST_POSTGRES"], options=options)


def in_sql(dialect, model, rows, **options):
    rows = rows.assign(id=range(len(rows)))
    query = model.to_sql(TABLE, dialect, keep=["id"], **options)
    if dialect == "spark":
        found = _process_for_spark().submit(_in_spark, rows, query).result()
    else:
        found = _in_database(dialect, rows, query)
    return found.sort_values("id", ignore_index=True).drop(columns="id")


def _in_database(dialect, rows, query):
    types = {name: _TYPES.get(kind.kind, "TEXT") for name, kind in rows.dtypes.items()}
    zoned = [name for name, kind in rows.dtypes.items() if hasattr(kind, "tz")]
    if dialect == "mysql":  # It has no zones, and no infinity.
        rows = rows.assign(**{name: rows[name].dt.tz_convert(None) for name in zoned})
        rows = rows.replace({math.inf: 1e308, -math.inf: -1e308})
        types = {name: kind.replace("TIMESTAMP", "DATETIME") for name, kind in types.items()}
    else:
        types |= dict.fromkeys(zoned, "TIMESTAMPTZ")
    table, *names = (exp.to_identifier(e, quoted=True).sql(dialect) for e in (TABLE, *types))
    columns = ", ".join(map("{} {}".format, names, types.values()))
    dates = {name: str for name, kind in rows.dtypes.items() if kind.kind == "M"}
    values = rows.astype(dates).astype(object).where(rows.notna(), None)
    with closing(connect(dialect)) as connection:
        cursor = connection.cursor()
        letters = " CHARACTER SET utf8mb4" * (dialect == "mysql")
        cursor.execute(f"CREATE TEMPORARY TABLE {table} ({columns}){letters}")
        if dialect == "duckdb":  # It inserts single rows slowly.
            cursor.register("given", values)
            cursor.execute(f"INSERT INTO {table} SELECT * FROM given")
        else:
            marks = ", ".join(["?" if dialect == "sqlite" else "%s"] * rows.shape[1])
            cursor.executemany(f"INSERT INTO {table} VALUES ({marks})", values.to_numpy().tolist())
        cursor.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[each[0] for each in cursor.description])


@cache
def _process_for_spark():
    """PySpark changes Py4J for a whole process, and JPMML uses that too."""
    if not (find_spec("pyspark") and shutil.which("java")):
        pytest.skip("this needs PySpark and Java")
    return ProcessPoolExecutor(1, get_context("spawn"))


@cache
def _spark():
    session = import_module("pyspark.sql").SparkSession.builder.master("local[1]")
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return session.config(map=settings | {"spark.sql.session.timeZone": "Asia/Tokyo"}).getOrCreate()


def _in_spark(rows, query):
    table = _spark().createDataFrame(pa.Table.from_pandas(rows, preserve_index=False))
    table.createOrReplaceTempView(f"`{TABLE}`")
    return _spark().sql(query).toArrow().to_pandas()


def in_onnx(model, rows):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    feed = {}
    for each in session.get_inputs():
        values = rows[each.name]
        if each.type == "tensor(string)":
            values = values.astype(object).where(values.notna(), "").astype(str)
        elif values.dtype.kind == "M":
            values = (values - pd.Timestamp(0, tz=values.dt.tz)) / pd.Timedelta(days=1)
        feed[each.name] = values.to_numpy(object if "string" in each.type else float)[:, None]
    found = {}
    for each, values in zip(session.get_outputs(), session.run(None, feed), strict=True):
        names = [f"p_{label}" for label in model.classes] if values.shape[1] > 1 else [each.name]
        found |= dict(zip(names, values.T, strict=True))
    return pd.DataFrame(found)


def jpmml(model, **options):
    """The format's reference evaluator."""
    if not shutil.which("java"):
        pytest.skip("JPMML needs Java")
    return jpmml_evaluator.make_evaluator(model.to_pmml(**options).encode(), backend=_java())


@cache
def _java():
    backend = import_module("jpmml_evaluator.py4j").Py4JBackend()
    atexit.register(backend.destroyGateway)  # Or its process would outlive the tests.
    return backend


def in_pmml(model, rows, **options):
    evaluator = jpmml(model, **options)
    used = rows[[field.getName() for field in evaluator.getInputFields()]]
    found = evaluator.evaluateAll(used.astype(object).where(used.notna(), None))
    assert "errors" not in found
    return found


def scored(target, model, rows):
    return in_onnx(model, rows) if target == "onnx" else in_sql(target, model, rows)


def in_python(model, rows):
    """The outputs that are numbers."""
    if not model.classes:
        return model.predict(rows).to_frame()
    frame = model.predict_proba(rows).add_prefix("p_")
    return frame.assign(points=model.points(rows)) if model.scale else frame
