"""A model's arithmetic as PMML's derived fields. What cannot be scored is missing."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, tostring

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.labels import KnownLabels
from oddsmith.terms.algebra import ExportedColumn
from oddsmith.util.wording import quote

_FUNCTIONS = {"log": "ln", "log1p": "ln1p", "^": "pow"}
_TESTS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_TESTS |= {"==": "equal", "!=": "notEqual"}


def element(tag: str, *children: Element, text: str | None = None, **attributes: Any) -> Element:
    made = Element(
        tag, {key: spelt(value) for key, value in attributes.items() if value is not None}
    )
    made.extend(children)
    made.text = text
    return made


def spelt(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "INF" if value > 0 else "-INF"
    return repr(float(value)) if isinstance(value, float) else str(value)


def applied(function: str, *operands: Any) -> Element:
    return element(
        "Apply", *map(expression, operands), function=function, invalidValueTreatment="asMissing"
    )


def expression(value: Any) -> Element:
    """PMML's expression for a value, which is the name of a field or a number."""
    if isinstance(value, Element):
        return value
    if isinstance(value, str):
        return element("FieldRef", field=value)
    if math.isnan(value):
        return element("Constant", dataType="double", missing=True)
    return element("Constant", text=spelt(float(value)), dataType="double")


def spellings_of(level: str, levels: Collection[str]) -> list[str]:
    """The texts that may stand for a level, as evaluators spell numbers and truths differently."""
    others = []
    if level in ("True", "False"):
        others = [level.lower()]
    elif level.removeprefix("-").isdecimal():
        others = [f"{level}.0"]
    elif len(levels) <= 2:  # Yes and no may come as booleans.
        known = list(levels)
        keys = (key for key, at in KnownLabels(known).booleans.items() if known[at] == level)
        others = [each for key in keys for each in (str(bool(key)).lower(), f"{key}", f"{key}.0")]
    return [level, *(each for each in others if each not in levels)]


class Fields:
    """PMML's `Algebra`. A value is a number, or the name of a field."""

    name = "PMML"

    def __init__(self, taken: Sequence[str]) -> None:
        self.derived: list[Element] = []
        self.inputs: dict[str, tuple[str, ExportedColumn]] = {}
        """By column, its data type and how it is read."""
        self._names: dict[bytes, str] = {}
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"

    def field(self, value: Any) -> str:
        made = expression(value)
        if (key := tostring(made)) not in self._names:
            name = self._names[key] = f"{self._prefix}{len(self.derived)}"
            self.derived.append(
                element("DerivedField", made, name=name, optype="continuous", dataType="double")
            )
        return self._names[key]

    def read(self, source: ExportedColumn, kind: str) -> str:
        if self.inputs.setdefault(source.column, (kind, source))[0] != kind:
            raise OddsmithError(
                f"PMML cannot take {quote(source.column)} as both labels and numbers. Copy it."
            )
        return source.column

    def number(
        self, source: ExportedColumn, missing: Any, usual: Any, codes: Mapping[float, Any]
    ) -> str:
        value = self.read(source, "double")
        found = value if usual is None else usual
        for code, instead in codes.items():
            found = applied("if", applied("equal", value, code), instead, found)
        return self.field(applied("if", applied("isMissing", value), missing, found))

    def named(self, values: Sequence[Any], name: str = "") -> Sequence[Any]:
        return values

    def apply(self, operator: str, *operands: Any) -> str:
        first, last = operands[0], operands[-1]
        if operator in ("max", "min"):  # Their own functions would pass over a missing value.
            test = applied("greaterThan" if operator == "max" else "lessThan", first, last)
            return self.field(applied("if", test, first, last))
        if operator in ("negate", "log2"):
            return self.apply(
                "*",
                *(
                    (-1.0, first)
                    if operator == "negate"
                    else (1 / math.log(2), self.apply("log", first))
                ),
            )
        if operator == "!":
            return self.apply("==", first, 0.0)
        if operator in ("&", "|"):
            truths = [self.apply("!=", each, 0.0) for each in operands]
            return self.apply("min" if operator == "&" else "max", *truths)
        if operator in _TESTS:
            return self.field(applied("if", applied(_TESTS[operator], *operands), 1.0, 0.0))
        return self.field(applied(_FUNCTIONS.get(operator, operator), *operands))

    def total(self, parts: Sequence[Any]) -> Any:
        """The sum, added by halves with `+`, as PMML's `sum` would pass over a missing value."""
        if len(parts) <= 1:
            return parts[0] if parts else 0.0
        return self.apply(
            "+", self.total(parts[: len(parts) // 2]), self.total(parts[len(parts) // 2 :])
        )

    def by_level(
        self, source: ExportedColumn, values: dict[str, Any], missing: Any, other: Any
    ) -> str:
        column, levels = self.read(source, "string"), list(values)
        results = [*values.values(), missing, other]
        are_numbers = not any(isinstance(each, str) for each in results)
        *outputs, gap, rest = results if are_numbers else map(float, range(len(results)))
        rows = (
            element(
                "row", element("level", text=spelling), element("value", text=spelt(float(output)))
            )
            for level, output in zip(levels, outputs, strict=True)
            for spelling in spellings_of(level, values)
        )
        ends = {"mapMissingTo": gap, "defaultValue": rest}
        found = self.field(
            element(
                "MapValues",
                element("FieldColumnPair", field=column, column="level"),
                element("InlineTable", *rows),
                outputColumn="value",
                dataType="double",
                **{key: float(each) for key, each in ends.items() if not math.isnan(each)},  # type: ignore[arg-type]
            )
        )
        return (
            found
            if are_numbers
            else self._chosen(found, [at + 0.5 for at in range(len(results) - 1)], results)
        )

    def by_range(
        self, value: Any, cuts: Sequence[float], values: Sequence[float], codes: dict[float, float]
    ) -> str:
        found = (
            self._chosen(value, cuts, values)
            if cuts
            else self.apply("+", self.apply("*", value, 0.0), values[0])
        )
        for code, instead in codes.items():
            found = self.field(applied("if", applied("equal", value, code), instead, found))
        return found

    def _chosen(self, value: Any, cuts: Sequence[float], results: Sequence[Any]) -> Any:
        """The result for the value's range, found by bisection so that the expression stays
        shallow.
        """
        if not cuts:
            return results[0]
        at = len(cuts) // 2
        below, above = (
            self._chosen(value, cuts[:at], results[: at + 1]),
            self._chosen(value, cuts[at + 1 :], results[at + 1 :]),
        )
        return self.field(applied("if", applied("lessThan", value, cuts[at]), below, above))
