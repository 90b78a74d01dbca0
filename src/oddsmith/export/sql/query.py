"""A query whose values each have a name and are worked out once, laid out for a person to read."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlglot import exp, parse_one

from oddsmith.errors import OddsmithError
from oddsmith.export.spellings import as_regex
from oddsmith.export.sql.engines import ENGINES
from oddsmith.options.table import SqlDialect

_LONGEST = 50_000_000
# Until the query is written out, a value is known by its number between NULs, which no text has.
_TOKEN = re.compile("\0[0-9]+\0")
_NUMERAL = re.compile("[-+.e0-9]+")
# With those that pass through it, a step must keep within PostgreSQL's 1,664 columns.
_MOST_IN_A_STEP = 100
_MOST_CARRIED, _LONGEST_NAME, _WIDTH = 500, 58, 100


class _Value(NamedTuple):
    text: str
    name: str
    uses: list[str]
    is_native: bool
    """Whether it is in the engine's own words, and so needs no translation."""


class _Case(NamedTuple):
    of: str
    branches: list[tuple[str, str]]
    otherwise: str | None


class Query:
    """A value is a float or the text of an expression, which may use the tokens of others."""

    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect, self.engine = dialect, ENGINES[dialect]
        self._written_in = "duckdb" if self.engine.is_translated else dialect
        self._tokens: dict[str, str] = {}
        self._values: dict[str, _Value] = {}
        self._cases: dict[str, _Case] = {}
        self._translations: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name.replace("\0", ""), quoted=True).sql(self.dialect)

    def literal(self, value: Any) -> str:
        if isinstance(value, bool) and self.dialect == "tsql":
            return str(int(value))
        value = value.replace("\0", "") if isinstance(value, str) else value
        return exp.convert(value).sql(self._written_in)

    def text(self, value: Any) -> str:
        if isinstance(value, str | int):
            return str(value)
        if not math.isfinite(value):
            return "CAST(NULL AS DOUBLE PRECISION)"
        # Either ending keeps a database from reading a number as a decimal.
        spelt = repr(float(value))
        spelt += "::FLOAT8" if self.dialect == "postgres" else "e0" * ("e" not in spelt)
        return f"({spelt})" if spelt.startswith("-") else spelt

    def short(self, value: Any) -> str:
        """As `text`, but a whole number is an integer. It is for what is never divided."""
        is_whole = isinstance(value, float) and abs(value) < 1e8 and not value % 1
        return self.text(int(value) if is_whole else value)

    def case(self, branches: Iterable[tuple[Any, Any]], otherwise: Any = None, of: str = "") -> str:
        """The result of the first test that holds, or with `of`, of the first value it equals."""
        unknown, rest = self.text(math.nan), None if otherwise is None else self.text(otherwise)
        pairs = [(self.text(test), self.text(to)) for test, to in branches]
        if not pairs:
            return rest or unknown
        if {rest, *(to for _, to in pairs)} - {None, unknown}:  # Then NULL needs no type.
            pairs = [(test, "NULL" if to == unknown else to) for test, to in pairs]
            rest = None if rest == unknown else rest
        whens = "".join(f" WHEN {test} THEN {to}" for test, to in pairs)
        text = limited(f"(CASE{of and ' '}{of}{whens}{f' ELSE {rest}' if rest else ''} END)")
        self._cases[text] = _Case(of, pairs, rest)
        return text

    def entry(self, place: str, entries: Sequence[Any]) -> str:
        """The entry at a place. Where a CASE chooses the place, it chooses the entry instead."""
        texts = {self.text(1.0 * at): self.literal(each) for at, each in enumerate(entries)}
        case = self._cases.get(place)
        if case and not case.otherwise and all(to in texts for _, to in case.branches):
            return self.case(((test, texts[to]) for test, to in case.branches), of=case.of)
        return self.case(enumerate(texts.values()), of=place)

    def lookup(self, text: str, results: Mapping[str, Any], otherwise: Any = None) -> str:
        return self.case(((self.literal(key), to) for key, to in results.items()), otherwise, text)

    def among(self, value: str, options: Iterable[str | float]) -> str:
        listed = [self.literal(e) if isinstance(e, str) else self.short(e) for e in options]
        return f"{value} IN ({', '.join(listed)})" if listed[1:] else f"{value} = {listed[0]}"

    def like(self, text: str, *globs: str) -> str:
        """Whether any of the patterns matches, in the syntax of SQLite, which has no other."""
        if self.dialect == "sqlite":
            tests = [f"{text} GLOB {self.literal(each)}" for each in globs]
        elif self.dialect == "tsql":
            wild = str.maketrans({"*": "%", "?": "_", "_": "[_]"})
            tests = [f"{text} LIKE {self.literal(each.translate(wild))}" for each in globs]
        else:
            pattern = self.literal(self._escaped(as_regex(globs)))
            tests = [self.engine.search.format(text=text, pattern=pattern)]
        return f"({' OR '.join(tests)})"

    def left_trimmed(self, text: str, characters: str) -> str:
        if self.dialect == "mysql":  # Its own TRIM takes them for one word.
            return f"REGEXP_REPLACE({text}, '^[' || {characters} || ']+', '')"
        return f"LTRIM({text}, {characters})"

    def replaced(self, text: str, replacements: Mapping[str, str]) -> str:
        for count, (old, new) in enumerate(replacements.items(), start=1):
            if (pattern := self._escaped(old)) != old:
                text = f"REGEXP_REPLACE({text}, {self.literal(pattern)}, {self.literal(new)}, 'g')"
            else:
                text = f"REPLACE({text}, {self.literal(old)}, {self.literal(new)})"
            text = text if count % 10 else self.once(text)  # SQLite's parser has a short stack.
        return text

    def _escaped(self, pattern: str) -> str:
        """PostgreSQL refuses a query that has any character which its encoding lacks."""
        if self.dialect != "postgres":
            return pattern
        return re.sub("[\x80-\uffff]", lambda each: f"\\u{ord(each[0]):04x}", pattern)

    def source(self, column: str) -> str:
        """A column of the table, which only a `native` value can read."""
        return f"t.{self.identifier(column)}"

    def native(self, text: str, name: str = "") -> str:
        """As `once`, for what is in the engine's own words."""
        return self._declared(text, name, is_native=True)

    def once(self, value: Any, name: str = "") -> str:
        """A token for the value, which is then worked out once however often it is used."""
        text = self.text(value)
        return text if text in self._values else self._declared(text, name, is_native=False)

    def translated(self, text: str) -> str:
        if not self.engine.is_translated or _NUMERAL.fullmatch(text):
            return text
        if text not in self._translations:
            tree = parse_one(text, read=self._written_in)
            tree = tree.transform(_national) if self.dialect == "tsql" else tree
            self._translations[text] = tree.sql(self.dialect)
        return self._translations[text]

    def select(self, outputs: Sequence[tuple[str, str]], table: Sequence[str]) -> str:
        """`table` has the parts of its name."""
        steps = self._steps(self._tokens_in(" ".join(value for _, value in outputs)))
        self._name([token for _, own in steps for token in own])
        prefix = "part" if table[-1].casefold().startswith("step") else "step"
        texts, source = [], f"{'.'.join(map(self.identifier, table))} AS t"
        for number, (passed, own) in enumerate(steps, start=1):
            columns = [self._spelt(", ".join(passed), is_native=True)] * bool(passed)
            if number > 1 and len(self._names) <= _MOST_CARRIED:
                columns = ["*"]
            for token in own:
                text, _, _, is_native = self._values[token]
                columns.append(f"{self._laid_out(text, is_native)} AS {self._spelt(token, True)}")
            listed = ",\n  ".join(columns or ["1 AS one"])
            texts.append(
                f"{prefix}_{number} AS (SELECT\n  {listed}\nFROM {source}{self.engine.fence})"
            )
            source = f"{prefix}_{number}"
        shown = (
            f"{self._laid_out(value, False)} AS {self.identifier(name)}" for name, value in outputs
        )
        steps_text, listed = ",\n".join(texts), ",\n  ".join(shown)
        return limited(f"WITH {steps_text}\nSELECT\n  {listed}\nFROM {source}")

    def _declared(self, text: str, name: str, is_native: bool) -> str:
        if text not in self._tokens:
            token = self._tokens[text] = f"\0{len(self._tokens)}\0"
            self._values[token] = _Value(limited(text), name, self._tokens_in(text), is_native)
        return self._tokens[text]

    def _tokens_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(_TOKEN.findall(text)))

    def _name(self, tokens: Sequence[str]) -> None:
        """Give each value a name that every engine takes, whatever it makes of letter case."""
        counts, taken = dict[str, int](), set[str]()
        for token in tokens:
            wanted = re.sub(r"\W+", "_", self._values[token].name).encode()
            if len(wanted) > _LONGEST_NAME:  # Its last word says what it is.
                wanted = wanted[: _LONGEST_NAME - 8] + wanted[wanted.rfind(b"_") :][:8]
            name = stem = wanted.decode(errors="ignore").lstrip("_") or "value"
            while name.casefold() in taken or name == "value":
                counts[stem] = counts.get(stem, stem != "value") + 1
                name = f"{stem}_{counts[stem]}"
            taken.add(name.casefold())
            self._names[token] = name

    def _spelt(self, text: str, is_native: bool) -> str:
        """With names for its tokens, and in the engine's dialect."""

        def name(token: re.Match[str]) -> str:
            own = self._names[token[0]]
            # No word of SQL has such an ending.
            if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*_([0-9]+|points|bin|effect|odds|chance)", own):
                return own
            dialect = self.dialect if is_native else self._written_in
            return exp.to_identifier(own, quoted=True).sql(dialect)

        named = _TOKEN.sub(name, text)
        return named if is_native else self.translated(named)

    def _laid_out(self, text: str, is_native: bool) -> str:
        """A long CASE has a line for each branch."""
        if (case := self._cases.get(text)) is None:
            return self._spelt(_without_brackets(text), is_native)

        def spelt(part: str) -> str:
            return self._spelt(part, is_native)

        lines = [f"WHEN {spelt(test)} THEN {spelt(to)}" for test, to in case.branches]
        lines += [f"ELSE {spelt(case.otherwise)}"] if case.otherwise else []
        start = f"CASE {spelt(case.of)}" if case.of else "CASE"
        if len(lines) < 3 and len(line := " ".join([start, *lines, "END"])) < _WIDTH:
            return line
        return "\n    ".join([start, *lines]) + "\n  END"

    def _steps(self, wanted: list[str]) -> list[tuple[list[str], list[str]]]:
        """For each selection in turn, the values that pass through it and those that it makes.

        Each value is worked out in a step after those that it uses.
        """
        made: list[list[str]] = [[]]
        depths: dict[str, int] = {}
        waiting = wanted[::-1]
        while waiting:
            uses = self._values[token := waiting.pop()].uses
            if before := [each for each in uses if each not in depths]:
                waiting += [token, *before[::-1]]
            elif token not in depths:
                depth = max((depths[each] + 1 for each in uses), default=0)
                while 0 < depth < len(made) and len(made[depth]) >= _MOST_IN_A_STEP:
                    depth += 1
                made += [[]] if depth == len(made) else []
                made[depth].append(token)
                depths[token] = depth
        steps, needed = [], dict.fromkeys(wanted)
        for tokens in reversed(made):
            for token in tokens:
                del needed[token]
            steps.append((list(needed), tokens))
            needed |= dict.fromkeys(each for token in tokens for each in self._values[token].uses)
        return steps[::-1]


def _without_brackets(text: str) -> str:
    """Without a pair that is around the whole of some plain arithmetic."""
    return text[1:-1] if re.fullmatch(r"\(([^()']|\([^()']*\))*\)", text) else text


def _national(node: Any) -> Any:
    """SQL Server would turn other letters than its code page's into question marks."""
    is_wide = isinstance(node, exp.Literal) and not node.name.isascii()
    return exp.National(this=node.name) if is_wide else node


def limited(text: str) -> str:
    if len(text) > _LONGEST:
        raise OddsmithError(
            "The query would be over 50 MB, which is the limit. Simplify the model."
        )
    return text
