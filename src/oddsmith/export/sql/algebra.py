"""SQL's `Algebra`. What it cannot work out is NULL, and never an error."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal

from oddsmith.export.spellings import Spellings
from oddsmith.export.sql.cells import UNREADABLE, Cell
from oddsmith.export.sql.query import Query, limited
from oddsmith.options.table import SqlDialect
from oddsmith.terms.algebra import LARGEST, ExportedColumn

# SQLite's parser has a stack of 100, and an expression may be 1,000 operators deep.
_DEEPEST, _LONGEST_SUM = 8, 50
_LONGEST_REPEATED = 200
# To PostgreSQL an overflow or an underflow is an error, so each result's size is tested first.
_MIN_LOG, _MAX_LOG = -744, math.floor(math.log(LARGEST))
_FORMS = {
    "negate": "(-{0})",
    "!": "{0} = 0",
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
    "==": "{0} = {1}",
    "!=": "{0} <> {1}",
    "&": "ABS(SIGN({0})) + ABS(SIGN({1})) = 2",
    "|": "ABS({0}) + ABS({1}) > 0",
}
_TESTS = ("!", "<", "<=", ">", ">=", "==", "!=", "&", "|")


class Sql(Query):
    name = "SQL"

    def __init__(self, dialect: SqlDialect) -> None:
        super().__init__(dialect)
        self.subject: Literal["effect", "points", "bin"] = "effect"
        """What is being looked up for each column, which ends its name."""
        self._numbers: dict[ExportedColumn, str] = {}
        self._spellings: dict[object, Spellings] = {}
        self._tame: set[str] = set()
        """Values that can only be sums of constants, and so need no guard against overflow."""
        self._sums: dict[str, int] = {}
        """How many parts each has."""

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> str:
        value, branches = self._read(source, self._shallow(missing), codes)
        known = f"ABS({value}) < {UNREADABLE}", value if usual is None else self._shallow(usual)
        return self.once(self.case([*branches, known]), f"{source.column} used")

    def by_bins(
        self,
        source: ExportedColumn,
        cuts: Sequence[float],
        values: Sequence[Any],
        codes: dict[float, Any],
        missing: Any,
    ) -> str:
        coded = {code: self._result(to) for code, to in codes.items()}
        value, branches = self._read(source, self._result(missing), coded)
        *lower, last = map(self._result, values)
        branches += zip((self._under(value, cut) for cut in cuts), lower, strict=True)
        branches.append((f"{value} < {UNREADABLE}", last))
        return self._looked_up(source, self.case(branches), [missing, *values, *codes.values()])

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> str:
        scores_new = isinstance(other, str) or not math.isnan(other)
        if (key := (source, scores_new, *values)) not in self._spellings:
            self._spellings[key] = Spellings(source, list(values), scores_new)
        results = [*values.values(), missing, other]
        case = Cell(self, source).chosen(self._spellings[key], list(map(self._result, results)))
        return self._looked_up(source, case, results)

    def _read(
        self, source: ExportedColumn, missing: str, codes: Mapping[float, Any]
    ) -> tuple[str, list[tuple[str, str]]]:
        """A column's number, and the branches for its gaps and special codes."""
        if source not in self._numbers:
            self._numbers[source] = Cell(self, source).number()
        value = self._numbers[source]
        gaps = [f"{value} IS NULL", *(self.among(value, [e]) for e in source.absent_numbers)]
        coded = ((self.among(value, [code]), self._shallow(to)) for code, to in codes.items())
        return value, [(" OR ".join(gaps), missing), *coded]

    def _under(self, value: str, cut: float) -> str:
        """Written with whichever is shorter: the cut, or the last number before it."""
        first, last = self.short(float(cut)), self.short(math.nextafter(cut, -math.inf))
        return f"{value} <= {last}" if len(last) + 3 < len(first) else f"{value} < {first}"

    def _result(self, value: Any) -> str:
        return self.short(value) if self.subject == "points" else self._shallow(value)

    def _looked_up(self, source: ExportedColumn, case: str, results: Sequence[Any]) -> str:
        token = self.once(case, f"{source.column} {self.subject}")
        return self._tame_if(results, token)

    def _tame_if(self, operands: Sequence[Any], text: str) -> str:
        if all(each in self._tame or not isinstance(each, str) for each in operands):
            self._tame.add(text)
        return text

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[Any], codes: dict[float, float]
    ) -> str:
        value = self._repeated(value)
        tests = [self.among(value, [code]) for code in codes]
        tests += [*(self._under(value, cut) for cut in cuts), f"{value} IS NOT NULL"]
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

    def named(self, values: Sequence[Any], name: str = "") -> list[str]:
        return [self._tame_if([each], self.once(each, name)) for each in values]

    def apply(self, operator: str, *operands: Any) -> str:
        if operator in ("+", "-"):
            return self._sum(operands[0], operator, operands[1])
        if operator in ("*", "/", "^"):
            return self._sized(operator, *operands)
        if operator == "expit":
            value = self._repeated(operands[0])
            risk = f"1 / (1 + EXP(-{value}))"
            return self.case([(f"{value} < -700", 0), (f"{value} > 700", 1)], risk)
        form = _FORMS.get(operator, f"{{0}} {operator} {{1}}")
        if operator in _TESTS:  # Not every engine has a test as a value.
            test = form.format(*map(self._repeated, operands))
            return self._tame_if([], self.case([(test, 1.0), (f"NOT ({test})", 0.0)]))
        writer = self._repeated if form.count("{0}") > 1 else self._shallow
        return form.format(*map(writer, operands))

    def total(self, parts: Sequence[Any]) -> str:
        if len(parts) > _LONGEST_SUM:
            starts = range(0, len(parts), _LONGEST_SUM)
            sums = [self.total(parts[at : at + _LONGEST_SUM]) for at in starts]
            return self.total(self.named(sums))
        texts = list(map(self._result, parts or [0.0]))
        return self._tame_if(parts, limited(f"({' + '.join(texts)})") if texts[1:] else texts[0])

    def _sum(self, left: Any, sign: str, right: Any) -> str:
        """A chain of additions needs no brackets of its own."""
        parts = self._sums.get(left, 1)
        if parts == _LONGEST_SUM:
            left, parts = self.once(left), 1
        start = left[1:-1] if parts > 1 else self._shallow(left)
        self._sums[text := f"({start} {sign} {self._shallow(right)})"] = parts + 1
        return self._tame_if([left, right], text)

    def _sized(self, operator: str, left: Any, right: Any) -> str:
        """A product, quotient or power, which is 0 if too small and NULL if too large."""
        if operator == "/" and left in self._tame and not isinstance(right, str) and right:
            return f"({self._shallow(left)} / {self.text(right)})"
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
        if value in self._tame or not (shrinks or size > 1):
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
