"""A cell of any type, read in SQL as Python reads it. Text is cleaned only where training's was."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from oddsmith.export.spellings import EXACT_INTEGERS, Spellings
from oddsmith.export.sql.dates import written_days
from oddsmith.export.sql.query import Query
from oddsmith.io.columns import MISSING_MARKERS, label_key
from oddsmith.io.columns.numerals import split_units
from oddsmith.terms.algebra import LARGEST, ExportedColumn

UNREADABLE = f"{LARGEST:.0e}".replace("+", "")
"""It stands for a cell that is not a number, as NULL does for a gap. So much is never scored."""

_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"


class Cell:
    def __init__(self, query: Query, source: ExportedColumn) -> None:
        self._query, self._source, self._engine = query, source, query.engine
        self._name = source.column
        self._lowered = f"LOWER(TRIM({self._of(query.engine.text)}))"

    def _of(self, template: str) -> str:
        return template.replace("@", self._query.source(self._source.column))

    def number(self) -> str:
        """The cell's number, or a date's days since 1970, or `UNREADABLE`, or NULL at a gap."""
        query, source, engine = self._query, self._source, self._engine
        value = self._of(engine.days if source.dates else engine.number)
        value = f"NULLIF({value}, {engine.lowest})" if engine.lowest else value
        if source.notation.truths:
            value = f"CASE {self._lowered} WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE {value} END"
        declared = [key for key in map(label_key, source.absent) if isinstance(key, str)]
        gaps = sorted({*engine.gaps, *source.notation.markers, *declared})
        listed = ", ".join(query.translated(query.literal(each)) for each in gaps)
        has_text = (
            f"{self._lowered} NOT IN ({listed})" if gaps[1:] else f"{self._of(engine.text)} <> ''"
        )
        value = f"COALESCE({value}, CASE WHEN {has_text} THEN {UNREADABLE} END)"
        value = f"NULLIF({value}, {engine.nan})" if engine.nan else value
        if source.notation.is_plain:
            return query.native(value, self._name)
        typed = f"CASE WHEN NOT {self._of(engine.is_text)} THEN {value} END"
        return self._cleaned(query.native(typed, f"{self._name} as number"), declared)

    def chosen(self, spellings: Spellings, results: Sequence[Any]) -> str:
        """The entry of `results` at the cell's place, as `Spellings` numbers them."""
        query, gap = self._query, spellings.missing
        label = query.native(self._lowered, self._name)
        results = list(map(query.text, [*results, math.nan]))
        scores_new = spellings.scores_new
        branches = []
        for text, place in spellings.exact.items():
            exact = query.native(self._of(self._engine.text), f"{self._name} as written")
            # Some engines pass over trailing spaces when they compare.
            branches.append((query.among(f"{exact} || '|'", [f"{text}|"]), results[place]))
        # Labels with one result share a line.
        tests = defaultdict[str, dict[str, list[Any]]](lambda: defaultdict(list))
        for text, place in spellings.folded.items():
            tests[results[place]][label] += [text] * ("\0" not in text)
        number, null = self._as_code(spellings), [f"{label} IS NULL"]
        tests[results[gap]][label] += []
        for value, place in (spellings.days or spellings.numbers).items():
            tests[results[place]][number].append(value)
        for result, own in tests.items():
            if scores_new or result != results[-1]:
                options = [query.among(*each) for each in own.items() if each[1]]
                options += null * (result == results[gap])
                branches.append((" OR ".join(options) or "1 = 0", result))
        if scores_new:
            branches.append((self._is_new(label, number, spellings), results[spellings.new]))
        return query.case(branches)

    def _as_code(self, spellings: Spellings) -> str:
        """Where levels are dates or numbers, engines spell them in too many ways to list."""
        template = f"CASE WHEN NOT {self._engine.is_text} THEN {self._engine.number} END"
        template = self._engine.days if spellings.days else template
        return self._query.native(self._of(template), f"{self._name} as number")

    def _is_new(self, label: str, number: str, spellings: Spellings) -> str:
        query = self._query
        test = (
            f"({query.like(label, spellings.proof)} OR NOT {query.like(label, *spellings.doubts)})"
        )
        if query.dialect == "postgres" and not "".join(spellings.levels).isascii():
            # In other encodings the pattern's escapes stand for other letters.
            test += f" AND ({label} !~ '[^ -~]' OR GETDATABASEENCODING() IN ('UTF8', 'LATIN1'))"
        if spellings.days:
            return f"{number} IS NOT NULL"
        if spellings.numbers:
            return f"ABS({number}) < {EXACT_INTEGERS:.0f} OR ({number} IS NULL AND {test})"
        return test

    def _cleaned(self, typed: str, declared: list[str]) -> str:
        query, source = self._query, self._source
        is_text = self._of(self._engine.is_text)
        text = query.native(
            f"CASE WHEN {is_text} THEN {self._lowered} END", f"{self._name} as text"
        )
        # Some engines lower only the letters of ASCII.
        letters = sorted(set("".join([*declared, *source.notation.words, source.notation.unit])))
        beyond_ascii = (each for each in letters if each.islower() and not each.isascii())
        capitals = {each.upper(): each for each in beyond_ascii if len(each.upper()) == 1}
        text = query.once(query.replaced(text, capitals))
        written, words = "NULL", {"true": 1.0, "false": 0.0} | source.notation.codes
        if self._engine.cleans_text and source.dates:
            written = written_days(query, text, source)
        elif self._engine.cleans_text:
            written = query.native(self._engine.number.replace("@", self._plain(text)))
        branches: list[tuple[str, Any]] = [
            (f"{text} IS NULL", typed),
            (query.among(text, dict.fromkeys(["", *sorted(MISSING_MARKERS), *declared])), math.nan),
            *(
                (query.among(text, [word]), code)
                for word, code in words.items()
                if not source.dates
            ),
        ]
        return query.once(query.case(branches, f"COALESCE({written}, {UNREADABLE})"), self._name)

    def _plain(self, text: str) -> str:
        """The numeral with a decimal point, and with no unit or marks between the thousands."""
        query, notation = self._query, self._source.notation
        text = query.replaced(text, {"\N{MINUS SIGN}": "-", "_": "?"} | dict.fromkeys(_SPACES, " "))
        if notation.unit:
            text = self._without_unit(query.once(f"TRIM({text})"))
        text = query.once(query.replaced(f"TRIM({text})", dict.fromkeys(f" {_APOSTROPHES}", "_")))
        if notation.decimal:
            other = "," if notation.decimal == "." else "."
            spoilt, grouped = (query.replaced(text, {other: mark}) for mark in "?_")
            marked = query.case([(query.like(text, "*_*"), spoilt)], grouped)
            text = query.once(query.replaced(marked, {",": "."}))
        digit = "[0-9]"
        misplaced = query.like(
            f"(' ' || {text} || ' ')",
            *("*[^0-9]_*", f"*{digit * 4}_*", "*[^0-9_]0*_*", "*.*_*", "*_*e*"),
            *("*_[^0-9]*", "*_?[^0-9]*", "*_??[^0-9_]*", f"*_{digit * 4}*"),
            *([] if notation.decimal == "." else ["*_??_*"]),  # India groups by twos.
        )
        return query.once(query.case([(f"NOT {misplaced}", query.replaced(text, {"_": ""}))]))

    def _without_unit(self, text: str) -> str:
        query, forms = self._query, []
        for before, after in _affixes(self._source.notation.unit):
            for sign in ("-", "+", "") if before else ("",):
                start, end = len(sign + before), f"LENGTH({text}) - {len(after)}"
                ends = f"SUBSTR({text}, 1, {start}) || SUBSTR({text}, {end} + 1)"
                fits = f"{end} > {start} AND {ends} = {query.literal(sign + before + after)}"
                within = f"SUBSTR({text}, {start + 1}, {end} - {start})"
                forms.append((fits, f"'{sign}' || LTRIM({within})"))
        return query.once(query.case(forms, text))


def _affixes(unit: str) -> list[tuple[str, str]]:
    """What Python takes for this unit before and after a number, the longest first."""
    pairs = [
        (spelt[:cut], spelt[cut:])
        for spelt in (f"{unit}s.", f"{unit}s", f"{unit}.", unit)
        for cut in range(len(spelt) + 1)
    ]
    cased = [(each, after) for before, after in pairs for each in (before.upper(), before.title())]
    units = split_units(pa.array([f"{before}1{after}" for before, after in cased]))[1].to_pylist()
    taken = (pair for pair, found in zip(cased, units, strict=True) if found == unit)
    return list(dict.fromkeys((before.lower(), after) for before, after in taken))
