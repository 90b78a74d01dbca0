"""A model as one SELECT. A row that it cannot score gives NULL, and never an error."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from oddsmith.export.sql.cells import GAP, Cell
from oddsmith.export.sql.query import Query, SqlDialect, limited
from oddsmith.export.walk import outputs_of, reasons_of, walk_of
from oddsmith.options import require, require_choice
from oddsmith.result.result import Result
from oddsmith.terms.algebra import LARGEST, ExportedColumn

# SQLite's parser has a stack of 100, and an expression may be 1,000 operators deep.
_DEEPEST, _LONGEST_SUM = 8, 50
_LONGEST_REPEATED = 200
# To PostgreSQL an overflow or an underflow is an error, so each result's size is tested first.
_MIN_LOG, _MAX_LOG = -744, math.floor(math.log(LARGEST))
_FORMS = {
    "negate": "(-1 * {0})",
    "!": "({0} = 0)",
    "log": "(CASE WHEN {0} > 0 THEN LN({0}) END)",
    "log2": f"(CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(2)}e0 END)",
    "log10": f"(CASE WHEN {{0}} > 0 THEN LN({{0}}) / {math.log(10)}e0 END)",
    "log1p": "(CASE WHEN {0} > -1 THEN LN(1 + {0}) END)",
    "exp": f"(CASE WHEN {{0}} < {_MIN_LOG} THEN 0e0 WHEN {{0}} < {_MAX_LOG} THEN EXP({{0}}) END)",
    "sqrt": "(CASE WHEN {0} >= 0 THEN SQRT({0}) END)",
    "abs": "ABS({0})",
    # GREATEST and LEAST would pass over a NULL.
    "max": "(CASE WHEN {0} > {1} THEN {0} WHEN {0} <= {1} THEN {1} END)",
    "min": "(CASE WHEN {0} < {1} THEN {0} WHEN {0} >= {1} THEN {1} END)",
    "==": "({0} = {1})",
    "!=": "({0} <> {1})",
    "&": "({0} * 0 + {1} * 0 = 0 AND {0} <> 0 AND {1} <> 0)",
    "|": "(ABS({0}) + ABS({1}) > 0)",
}
_TESTS = ("!", "<", "<=", ">", ">=", "==", "!=", "&", "|")


class _Sql(Query):
    name = "SQL"

    def __init__(self, dialect: SqlDialect) -> None:
        super().__init__(dialect)
        self._cells: dict[object, str] = {}
        self._tests: set[str] = set()
        self._sums: dict[str, int] = {}
        """How many parts each has."""

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> str:
        if source not in self._cells:
            self._cells[source] = Cell(self, source).number()
        value = self._cells[source]
        branches = [(code, self._shallow(to)) for code, to in {GAP: missing, **codes}.items()]
        if usual is not None:
            usual = self.case([(f"{value} IS NOT NULL", self._shallow(usual))])
        return self.case(branches, usual or value, of=value)

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> str:
        scores_new = isinstance(other, str) or not math.isnan(other)
        if (key := (source, scores_new, *values)) not in self._cells:
            self._cells[key] = Cell(self, source).place(list(values), scores_new)
        choices = map(self._shallow, [*values.values(), missing, other])
        return self.case(enumerate(choices), of=self._cells[key])

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        value = self._repeated(value)
        tests = [f"{value} = {self.text(code)}" for code in codes]
        tests += [*(f"{value} < {self.text(cut)}" for cut in cuts), f"{value} IS NOT NULL"]
        return self.case(zip(tests, [*codes.values(), *values], strict=True))

    def interpolated(self, value: Any, knots: Sequence[float], values: Sequence[float]) -> str:
        value, text = self.once(value), self.text
        branches: list[tuple[str, Any]] = [(f"{value} < {text(knots[0])}", values[0])]
        for (low, start), (high, end) in pairwise(zip(knots, values, strict=True)):
            if not low and self.dialect == "postgres":  # It refuses a product that underflows.
                branches.append((f"{value} < 1e-200", start))
            slope = text((end - start) / (high - low))
            line = f"{text(start)} + {slope} * ({value} - {text(low)})"
            branches.append((f"{value} < {text(high)}", line))
        return self.case([*branches, (f"{value} IS NOT NULL", values[-1])])

    def named(self, values: Sequence[Any]) -> list[str]:
        return list(map(self.once, values))

    def apply(self, operator: str, *operands: Any) -> str:
        if operator in ("+", "-"):
            return self._sum(operands[0], operator, operands[1])
        if operator in ("*", "/", "^"):
            return self._sized(operator, *operands)
        form = _FORMS.get(operator, f"({{0}} {operator} {{1}})")
        if operator in _TESTS:
            form = f"(CASE {form} WHEN TRUE THEN {self.text(1.0)} WHEN FALSE THEN 0e0 END)"
        writer = self._repeated if form.count("{0}") > 1 else self._shallow
        text = form.format(*map(writer, operands))
        if operator in _TESTS:
            self._tests.add(text)
        return text

    def total(self, parts: Sequence[Any]) -> str:
        if len(parts) > _LONGEST_SUM:
            starts = range(0, len(parts), _LONGEST_SUM)
            sums = [self.total(parts[at : at + _LONGEST_SUM]) for at in starts]
            return self.total(self.named(sums))
        texts = list(map(self._shallow, parts or [0.0]))
        return limited(f"({' + '.join(texts)})") if texts[1:] else texts[0]

    def _sum(self, left: Any, sign: str, right: Any) -> str:
        """A chain of additions needs no brackets of its own."""
        parts = self._sums.get(left, 1)
        if parts == _LONGEST_SUM:
            left, parts = self.once(left), 1
        start = left[1:-1] if parts > 1 else self._shallow(left)
        self._sums[text := f"({start} {sign} {self._shallow(right)})"] = parts + 1
        return text

    def _sized(self, operator: str, left: Any, right: Any) -> str:
        """A product, quotient or power, which is 0 if too small and NULL if too large."""
        if operator == "*" and not isinstance(left, str):
            return self._scaled(left, right)
        if operator == "*" and not isinstance(right, str):
            return self._scaled(right, left)
        first, second = self._repeated(left), self._repeated(right)
        logs = [f"LN(NULLIF(ABS({each}), 0))" for each in (first, second)]
        if operator == "^":
            result, size = f"POWER({first}, {second})", self._sized("*", right, logs[0])
            zero = [(f"{first} = 0", self.case([(f"{second} >= 0", result)]))]
            zero.append((f"{first} < 0 AND {second} <> ROUND({second})", "NULL"))
        else:
            result = f"{first} * {second}" if operator == "*" else f"{first} / NULLIF({second}, 0)"
            size = (" + " if operator == "*" else " - ").join(logs)
            zero = [(f"{first} = 0 OR {second} = 0", result)]
        size = self._repeated(size)
        return self.case([*zero, (f"{size} < {_MIN_LOG}", 0.0), (f"{size} < {_MAX_LOG}", result)])

    def _scaled(self, factor: float, value: Any) -> str:
        if not isinstance(value, str):
            return self.text(factor * value)
        size = abs(factor)
        shrinks = 0 < size < 1 and self.dialect == "postgres"
        if value in self._tests or not (shrinks or size > 1):
            return f"({self.text(factor)} * {self._shallow(value)})"
        value = self._repeated(value)
        product = f"{self.text(factor)} * {value}"
        if shrinks:
            return self.case([(f"ABS({value}) < {self.text(1e-322 / size)}", 0.0)], product)
        return self.case([(f"ABS({value}) < {self.text(LARGEST / size)}", product)])

    def _shallow(self, value: Any) -> str:
        text = self.text(value)
        depths = accumulate(1 if each == "(" else -1 for each in re.findall("[()]", text))
        return self.once(text) if max(depths, default=0) > _DEEPEST else text

    def _repeated(self, value: Any) -> str:
        text = self._shallow(value)
        return self.once(text) if len(text) > _LONGEST_REPEATED else text


def to_sql(
    model: Result,
    table: str,
    dialect: SqlDialect,
    keep: Sequence[str],
    reasons: int,
    with_groups: bool,
) -> str:
    require_choice("dialect", dialect, SqlDialect)
    require(isinstance(table, str) and bool(table), "table", table, "the name of a table")
    sql = _Sql(dialect)
    prediction, probabilities, points, grade = outputs_of(
        model, walk := walk_of(model, sql, with_groups)
    )
    if model.classes:
        prediction = sql.case(enumerate(map(sql.literal, model.classes)), of=prediction)
    outputs = [(name, sql.column(name)) for name in ([keep] if isinstance(keep, str) else keep)]
    outputs += zip((f"p_{label}" for label in model.classes), probabilities, strict=True)
    outputs += [("prediction", prediction), *([("points", points)] if model.scale else [])]
    if model.scale and grade:
        outputs.append(
            ("grade", sql.case(enumerate(map(sql.literal, model.scale.bands[1])), of=grade))
        )
    places, names = reasons_of(model, walk, reasons)
    branches = [(at, sql.literal(name)) for at, name in enumerate(names) if name]
    outputs += [(f"reason_{at}", sql.case(branches, of=each)) for at, each in enumerate(places, 1)]
    parts = table.split(".") if re.fullmatch(r"\w+(\.\w+){1,2}", table) else [table]
    return sql.select(outputs, ".".join(map(sql.identifier, parts)))
