"""What the dialects of SQL write differently, and a query whose values are each worked out once."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from sqlglot import exp

from oddsmith.errors import OddsmithError

SqlDialect: TypeAlias = Literal["duckdb", "sqlite", "postgres"]

_LONGEST = 50_000_000
_NAME = re.compile(r"\boddsmith_\d+\b")
# With those that pass through it, a layer must keep within PostgreSQL's 1,664 columns.
_MOST_IN_A_LAYER = 100


class Query:
    """A value is a float or the text of an expression, which may use the names of others."""

    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect = dialect
        self._names: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._uses: dict[str, list[str]] = {}

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def literal(self, value: Any) -> str:
        return exp.convert(value).sql(self.dialect)

    def text(self, value: Any) -> str:
        if isinstance(value, str | int):
            return str(value)
        if not math.isfinite(value):
            return "CAST(NULL AS DOUBLE PRECISION)"
        # Either ending keeps a database from reading a number as a decimal.
        spelt = repr(float(value))
        spelt += "::FLOAT8" if self.dialect == "postgres" else "e0" * ("e" not in spelt)
        return f"({spelt})" if spelt.startswith("-") else spelt

    def case(self, branches: Iterable[tuple[Any, Any]], otherwise: Any = None, of: str = "") -> str:
        """The result of the first test that holds, or with `of`, of the first value it equals."""
        whens = "".join(f" WHEN {self.text(test)} THEN {self.text(to)}" for test, to in branches)
        if not whens:
            return "NULL" if otherwise is None else self.text(otherwise)
        rest = "" if otherwise is None else f" ELSE {self.text(otherwise)}"
        return limited(f"(CASE{of and ' '}{of}{whens}{rest} END)")

    def lookup(self, text: str, results: Mapping[str, Any], otherwise: Any = None) -> str:
        pairs = ((self.literal(key), to) for key, to in results.items() if "\0" not in key)
        return self.case(pairs, otherwise, of=text)

    def among(self, text: str, options: Iterable[str]) -> str:
        listed = ", ".join(self.literal(each) for each in options if "\0" not in each)
        return f"{text} IN ({listed})"

    def is_nan(self, value: str) -> str:
        return "FALSE" if self.dialect == "sqlite" else f"{value} = CAST('NaN' AS DOUBLE PRECISION)"

    def like(self, text: str, *globs: str) -> str:
        """Whether any of the patterns matches, in the syntax of SQLite, which has no other."""
        if self.dialect == "sqlite":
            return f"({' OR '.join(f'{text} GLOB {self.literal(each)}' for each in globs)})"
        wild = {"*": ".*", "?": ".", ".": "[.]", "+": "[+]", "$": "[$]"}
        pattern = re.sub(r"\[.*?\]|.", lambda part: wild.get(part[0], part[0]), "|".join(globs))
        return self.matches(text, pattern)

    def matches(self, text: str, pattern: str) -> str:
        if self.dialect == "duckdb":
            return f"REGEXP_FULL_MATCH({text}, {self.literal(f'(?s){pattern}')})"
        return f"{text} ~ {self.literal(f'^(?:{pattern})$')}"

    def trimmed(self, text: str, characters: str) -> str:
        """The text without these characters at its ends. They are given by number, as most are
        blank.
        """
        if self.dialect == "sqlite":
            return f"TRIM({text}, CHAR({', '.join(str(ord(each)) for each in characters)}))"
        spelt = " || ".join(f"CHR({ord(each)})" for each in characters)
        return f"{'TRIM' if self.dialect == 'duckdb' else 'BTRIM'}({text}, {spelt})"

    def replaced(self, text: str, replacements: Mapping[str, str]) -> str:
        for count, (old, new) in enumerate(replacements.items(), start=1):
            text = f"REPLACE({text}, {self.literal(old)}, {self.literal(new)})"
            text = text if count % 10 else self.once(text)  # SQLite's parser has a short stack.
        return text

    def column(self, name: str) -> str:
        return self._declared(f"source.{self.identifier(name)}", [])

    def once(self, value: Any) -> str:
        """A name for the value, which is then worked out once however often it is used."""
        text = self.text(value)
        return text if text in self._values else self._declared(text, self._names_in(text))

    def select(self, outputs: Sequence[tuple[str, str]], table: str) -> str:
        layers = self._layers(self._names_in(" ".join(value for _, value in outputs)))
        columns = ",\n  ".join(f"{value} AS {self.identifier(name)}" for name, value in outputs)
        # An offset keeps a database from pasting each column's arithmetic wherever it is named.
        fence = {"duckdb": "", "sqlite": " LIMIT -1 OFFSET 0", "postgres": " OFFSET 0"}
        steps, source = [], f"{table} AS source"
        for place, layer in enumerate(layers):
            listed, ending = ",\n    ".join(layer) or "1", fence[self.dialect] * bool(place)
            step = f"SELECT\n    {listed}\n  FROM {source}{ending}"
            source = f"oddsmith_step_{place}"
            steps.append(f"{source} AS ({step})")
        scored = "WITH " + ",\n  ".join(steps) + f"\n  SELECT * FROM {source}"
        return limited(f"SELECT\n  {columns}\nFROM (\n  {scored}\n) AS scored")

    def _declared(self, text: str, uses: list[str]) -> str:
        if text not in self._names:
            name = self._names[text] = f"oddsmith_{len(self._names)}"
            self._values[name], self._uses[name] = limited(text), uses
        return self._names[text]

    def _names_in(self, text: str) -> list[str]:
        return [name for name in dict.fromkeys(_NAME.findall(text)) if name in self._values]

    def _layers(self, wanted: list[str]) -> list[list[str]]:
        """The nested selections, innermost first.

        Each value is worked out in a layer above those that it uses, and is carried up as far as it
        is needed.
        """
        made: list[list[str]] = [[]]
        depths: dict[str, int] = {}
        waiting = wanted[::-1]
        while waiting:
            name = waiting.pop()
            if before := [each for each in self._uses[name] if each not in depths]:
                waiting += [name, *before[::-1]]
            elif name not in depths:
                depth = max((depths[each] + 1 for each in self._uses[name]), default=0)
                while 0 < depth < len(made) and len(made[depth]) >= _MOST_IN_A_LAYER:
                    depth += 1
                made += [[]] if depth == len(made) else []
                made[depth].append(name)
                depths[name] = depth
        layers, needed = [], dict.fromkeys(wanted)
        for names in reversed(made):
            for name in names:
                del needed[name]
            passed = [", ".join(needed)] if needed else []
            layers.append([*passed, *(f"{self._values[name]} AS {name}" for name in names)])
            needed |= dict.fromkeys(each for name in names for each in self._uses[name])
        return layers[::-1]


def limited(text: str) -> str:
    if len(text) > _LONGEST:
        raise OddsmithError(
            "The query would be over 50 MB, which is the limit. Simplify the model."
        )
    return text
