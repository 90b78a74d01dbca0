"""A model as one SELECT. Anything that it cannot score, such as a new level, gives NULL."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from sqlglot import exp

from oddsmith.errors import OddsmithError
from oddsmith.options import require, require_choice
from oddsmith.result.result import Result
from oddsmith.schema.algebra import Walk
from oddsmith.tables.columns import NOT_AVAILABLE
from oddsmith.tables.dialect import DateOrder

SqlDialect: TypeAlias = Literal["duckdb", "sqlite", "postgres"]

_LONGEST = 50_000_000
# To PostgreSQL an overflow or an underflow is an error, so EXP is guarded on both sides.
_FORMS = {
    "negate": "(-1 * {0})",
    "!": "({0} = 0)",
    "log": "(CASE WHEN {0} > 0 THEN LN({0}) END)",
    "log2": f"(CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(2)}e0 END)",
    "log10": f"(CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(10)}e0 END)",
    "log1p": "(CASE WHEN {0} > -1 THEN LN(1 + {0}) END)",
    "exp": "(CASE WHEN {0} < -700 THEN 0e0 WHEN {0} < 709 THEN EXP({0}) END)",
    "sqrt": "(CASE WHEN {0} >= 0 THEN SQRT({0}) END)",
    "abs": "ABS({0})",
    "/": "({0} / NULLIF({1}, 0))",
    "^": (
        "(CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = ROUND({1})) "
        "THEN POWER({0}, {1}) END)"
    ),
    # GREATEST and LEAST would pass over a NULL.
    "max": "(CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END)",
    "min": "(CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END)",
    "==": "({0} = {1})",
    "!=": "({0} <> {1})",
    "&": "({0} * 0 + {1} * 0 = 0 AND {0} <> 0 AND {1} <> 0)",
    "|": "(ABS({0}) + ABS({1}) > 0)",
}
_ODDS = "CASE WHEN {0} < -680 THEN 0e0 WHEN {0} > 680 THEN 1e295 ELSE EXP({0}) END"
_TESTS = ("!", "<", "<=", ">", ">=", "==", "!=", "&", "|")


class _Sql:
    name = "SQL"

    def __init__(self, dialect: SqlDialect) -> None:
        self._dialect = dialect
        self._layers: list[list[str]] = []

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._dialect)

    def literal(self, value: Any) -> str:
        return exp.convert(value).sql(self._dialect)

    def text(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if math.isnan(value):
            return "CAST(NULL AS DOUBLE PRECISION)"
        # An exponent keeps DuckDB from reading a number as a decimal.
        spelt = repr(float(value)) + "e0" * ("e" not in repr(float(value)))
        return f"({spelt})" if spelt.startswith("-") else spelt

    def number(
        self,
        column: str,
        dates: DateOrder | None,
        missing: Any,
        usual: Any,
        codes: Mapping[float, Any],
    ) -> str:
        source = f"source.{self.identifier(column)}"
        spelt, absent = f"CAST({source} AS TEXT)", f"{source} IS NULL"
        if self._dialect == "sqlite":
            # Any column may hold text, which a plain CAST would turn into 0.
            absent += f" OR {source} = ''"
            value = f"CASE WHEN {source} = CAST({source} AS REAL) THEN CAST({source} AS REAL) END"
            value = f"JULIANDAY({source}) - 2440587.5" if dates else value
        elif dates:
            value = f"CAST(EXTRACT(EPOCH FROM CAST({source} AS TIMESTAMP)) AS FLOAT8) / 86400"
        elif self._dialect == "duckdb":
            value = f"CAST({source} AS DOUBLE)"
            absent += f" OR ISNAN({value})"
        else:  # PostgreSQL will not cast a boolean to a float.
            flags = "WHEN 'true' THEN 1 WHEN 'false' THEN 0"
            value = f"CASE {spelt} {flags} ELSE CAST({spelt} AS FLOAT8) END"
            absent += f" OR {spelt} = 'NaN'"
        found = value if usual is None else usual
        for code, instead in codes.items():
            found = self._either(f"{value} = {self.text(code)}", instead, found)
        return self._either(absent, missing, found)

    def named(self, values: Sequence[Any]) -> list[str]:
        """As further columns of the source."""
        names = [f"oddsmith_{len(self._layers)}_{place}" for place in range(len(values))]
        self._layers.append(
            [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]
        )
        return [f"source.{name}" for name in names]

    def source(self, table: str) -> str:
        # An offset keeps a database from pasting each column's arithmetic wherever it is named.
        fence = "LIMIT -1 OFFSET 0" if self._dialect == "sqlite" else "OFFSET 0"
        for layer in self._layers:
            columns = ",\n    ".join(["source.*", *layer])
            table = f"(SELECT\n    {columns}\n  FROM {table} AS source {fence})"
        return self.limited(table)

    def _either(self, test: str, if_so: Any, if_not: Any) -> str:
        return f"(CASE WHEN {test} THEN {self.text(if_so)} ELSE {self.text(if_not)} END)"

    def apply(self, operator: str, *operands: Any) -> str:
        form = _FORMS.get(operator, f"({{0}} {operator} {{1}})")
        if operator == "^" and isinstance(operands[1], float) and operands[1] in range(100):
            form = "POWER({0}, {1})"
        if operator in _TESTS:
            form = f"(CASE {form} WHEN TRUE THEN 1e0 WHEN FALSE THEN 0e0 END)"
        return self.limited(form.format(*map(self.text, operands)))

    def total(self, parts: Sequence[Any], joint: str = " + ") -> str:
        if len(parts) > 100:  # SQLite allows a chain of only so many additions.
            return self.total([self.total(parts[at::100], joint) for at in range(100)], joint)
        return self.limited(f"({joint.join(map(self.text, parts)) or '0e0'})")

    def by_level(self, column: str, values: dict[str, Any], missing: Any, other: Any) -> str:
        key = f"TRIM(COALESCE(CAST(source.{self.identifier(column)} AS TEXT), ''))"
        spellings = [_spellings(level) for level in values]
        if len(set().union(*spellings)) == sum(map(len, spellings)):
            key = f"LOWER({key})"
        else:
            spellings = [{level.strip(" ")} for level in values]
        cases = {
            each: value
            for own, value in zip(spellings, values.values(), strict=True)
            for each in sorted(own)
        }
        cases.setdefault("", missing)
        branches = "".join(
            f" WHEN {self.literal(each)} THEN {self.text(value)}"
            for each, value in cases.items()
            if "\0" not in each
        )
        markers = ", ".join(map(self.literal, sorted(NOT_AVAILABLE)))
        rest = self._either(f"LOWER({key}) IN ({markers})", missing, other)
        return self.limited(f"(CASE {key}{branches} ELSE {rest} END)")

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        tests = [
            *(f"= {self.text(code)}" for code in codes),
            *(f"< {self.text(cut)}" for cut in cuts),
            "IS NOT NULL",
        ]
        results = map(self.text, [*codes.values(), *values])
        branches = (
            f"WHEN {value} {test} THEN {to}" for test, to in zip(tests, results, strict=True)
        )
        return f"(CASE {' '.join(branches)} END)"

    @staticmethod
    def limited(text: str) -> str:
        if len(text) > _LONGEST:
            raise OddsmithError(
                "The query would be over 50 MB, which is the limit. Simplify the model."
            )
        return text


def _spellings(level: str) -> set[str]:
    """How a database may print a level in lower case. SQLite lowers only the letters of ASCII."""
    level = level.strip(" ")
    found = {level.lower(), re.sub("[A-Z]", lambda letter: letter[0].lower(), level)}
    if re.fullmatch(r"-?(0|[1-9]\d*)", level):
        found.add(f"{level}.0")
    return found | {"true": {"1"}, "false": {"0"}}.get(level.lower(), set())


def to_sql(model: Result, table: str, dialect: SqlDialect, keep: Sequence[str]) -> str:
    require_choice("dialect", dialect, SqlDialect)
    require(isinstance(table, str) and bool(table), "table", table, "the name of a table")
    sql = _Sql(dialect)
    walk, equations = (
        Walk(sql, model.schema, model.roles, fills=model.settings.missing != "error"),
        np.atleast_2d(model.estimates),
    )
    scores = [f"score_{place}" for place in range(len(equations))]
    inner = [
        f"{walk.predictor(row)} AS {name}" for row, name in zip(equations, scores, strict=True)
    ]
    kept = [keep] if isinstance(keep, str) else list(keep)
    inner += [f"source.{sql.identifier(name)} AS kept_{place}" for place, name in enumerate(kept)]
    outer = [(name, f"kept_{place}") for place, name in enumerate(kept)]
    # Some databases rank NaN above every number, so this also rules that out.
    known = " AND ".join(f"ABS({score}) < 1e300" for score in scores)
    outer += [
        (name, f"CASE WHEN {known} THEN {value} END")
        for name, value in _outputs(model, sql, scores)
    ]
    parts = table.split(".") if re.fullmatch(r"\w+(\.\w+){1,2}", table) else [table]
    columns = ",\n  ".join(f"{value} AS {sql.identifier(name)}" for name, value in outer)
    scored = ",\n    ".join(inner)
    source = sql.source(".".join(map(sql.identifier, parts)))
    scoring = f"  SELECT\n    {scored}\n  FROM {source} AS source"
    return f"SELECT\n  {columns}\nFROM (\n{scoring}\n) AS scored"


def _outputs(model: Result, sql: _Sql, scores: list[str]) -> list[tuple[str, str]]:
    if not model.distribution.has_classes:
        return [("prediction", scores[0])]
    labels, classes = list(map(sql.literal, model.classes)), model.classes
    if model.distribution.has_event:
        scores = [scores[0] if label == model.event else "0e0" for label in classes]

    def share(own: str) -> str:
        gaps = [f"({other} - {own})" for other in scores if other != own]
        odds = [_ODDS.format(gap) for gap in gaps]
        return sql.limited(f"1e0 / {sql.total(['1e0', *odds])}")

    outputs = [(f"p_{label}", share(own)) for label, own in zip(classes, scores, strict=True)]
    if model.distribution.by_class:
        tests = (
            " AND ".join(f"{own} >= {later}" for later in scores[at + 1 :])
            for at, own in enumerate(scores[:-1])
        )
        branches = " ".join(
            f"WHEN {test} THEN {label}" for test, label in zip(tests, labels, strict=False)
        )
        return [*outputs, ("prediction", f"CASE {branches} ELSE {labels[-1]} END")]
    event = classes.index(model.event)  # type: ignore[arg-type]
    called = f"{outputs[event][1]} >= {sql.text(model.threshold)}"
    outputs.append(
        ("prediction", f"CASE WHEN {called} THEN {labels[event]} ELSE {labels[1 - event]} END")
    )
    if scale := model.scale:
        outputs.append(
            ("points", f"{sql.text(scale.offset)} - {sql.text(scale.factor)} * {scores[event]}")
        )
    return outputs
