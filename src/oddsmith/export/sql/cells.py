"""A cell of any type, read in SQL as Python reads it. One that cannot be read gives NULL."""

import math
from collections.abc import Sequence

import pyarrow as pa

from oddsmith.export.spellings import EXACT_INTEGERS, Spellings
from oddsmith.export.sql.dates import written_days
from oddsmith.export.sql.query import Query
from oddsmith.io.columns import MISSING_MARKERS
from oddsmith.io.columns.numerals import split_units
from oddsmith.io.columns.text import PADDING
from oddsmith.terms.algebra import LARGEST, ExportedColumn, iso_days

GAP = 1e301
"""Stands for a missing number, as NULL stands for one that cannot be read."""

_NUMERAL = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,3})?"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_DUCKDB_NUMBERS = [
    *(sign + size + "INT" for sign in ("", "U") for size in ("TINY", "SMALL", "BIG", "HUGE")),
    *("INTEGER", "UINTEGER", "FLOAT", "DOUBLE", "BOOLEAN"),
]


class Cell:
    def __init__(self, query: Query, source: ExportedColumn) -> None:
        self._query, self._source = query, source
        raw = self._raw = query.column(source.column)
        # A column's own collation might ignore letter case or accents.
        collation = "" if query.dialect == "sqlite" else ' COLLATE "C"'
        self._text = f"(CAST({raw} AS TEXT){collation})"
        self._trimmed, self._type = query.trimmed(self._text, PADDING), f"TYPEOF({raw})"
        if query.dialect == "sqlite":
            self._is_number = query.among(self._type, ["integer", "real"])
            self._number = f"CAST({raw} AS REAL)"
        elif query.dialect == "duckdb":
            listed = query.among(self._type, _DUCKDB_NUMBERS)
            self._is_number = f"({listed} OR {self._type} LIKE 'DECIMAL%')"
            self._number = f"TRY_CAST({raw} AS DOUBLE)"
        else:  # By way of text, as a cast must be possible whatever the column's type.
            self._type = f"PG_TYPEOF({raw})"
            listed = "'{int2,int4,int8,float4,float8,numeric}'"
            self._is_number = f"{self._type} = ANY(CAST({listed} AS REGTYPE[]))"
            wide = f"{self._type} = CAST('numeric' AS REGTYPE) AND {self._text} <> 'NaN'"
            narrow = f"CAST({self._text} AS FLOAT8)"
            self._number = query.case([(wide, self._numeral(self._text))], narrow)

    def number(self) -> str:
        """The cell's number, or a date's days since 1970, or `GAP` if it is missing."""
        query, source = self._query, self._source
        declared = [str(each).strip().lower() for each in source.absent]
        letters = sorted(set("".join([*declared, *source.notation.words, source.notation.unit])))
        beyond_ascii = (each for each in letters if each.islower() and not each.isascii())
        capitals = {each.upper(): each for each in beyond_ascii if len(each.upper()) == 1}
        lowered = f"LOWER({query.replaced(self._trimmed, capitals)})"
        if source.dates:
            text, moment = query.once(lowered), self._moment()
            value = query.case([moment] if moment else [], written_days(query, text, source))
        else:
            text = query.once(query.case([(f"NOT {self._is_number}", lowered)]))
            words = {"true": 1.0, "false": 0.0} | source.notation.codes
            written = query.lookup(text, words, self._numeral(self._plain(text)))
            value = query.case([(self._is_number, self._number)], written)
        marked = query.among(text, dict.fromkeys(["", *sorted(MISSING_MARKERS), *declared]))
        value = query.once(value)
        absent = [f"{self._raw} IS NULL", marked, query.is_nan(value)]
        absent += [f"{value} = {query.text(code)}" for code in source.absent_numbers]
        finite = f"ABS({value}) < {query.text(LARGEST)}"
        return query.once(query.case([(" OR ".join(absent), GAP), (finite, value)]))

    def place(self, levels: Sequence[str], scores_new: bool) -> str:
        """The cell's place among the levels, as `Spellings` numbers them."""
        query, trimmed, spellings = self._query, self._trimmed, Spellings(self._source, levels)
        folded = query.once(f"TRIM(LOWER({query.replaced(trimmed, spellings.replacements)}))")
        found = None
        if scores_new:
            sure = f"NOT {query.like(folded, f'*[{spellings.doubtful}]*')}"
            found = query.case([(sure, spellings.new)])
        if spellings.numerals:
            digits = f"NOT {query.like(folded, '*[e+]*')} AND LENGTH({folded}) < 40"
            value = query.case([(self._is_number, self._number), (digits, self._numeral(folded))])
            found = query.case(spellings.numerals.items(), found, of=query.once(value))
        found = query.lookup(folded, spellings.folded, found)
        if exact := spellings.exact:
            found = query.lookup(trimmed, exact, query.once(found))
            padded = {text: at for text, at in exact.items() if text != text.strip(PADDING)}
            found = query.lookup(self._text, padded, found)

        branches: list[tuple[str, object]] = [(f"{self._raw} IS NULL", spellings.missing)]
        if (dates := _dates_among(levels)) and (moment := self._moment()):
            branches.append((moment[0], query.case(dates.items(), spellings.new, of=moment[1])))
        whole = f"ABS({self._number}) < {query.text(EXACT_INTEGERS)}"
        by_number = query.case(spellings.numbers.items(), spellings.new, of=self._number)
        tests = [(whole, by_number), (query.is_nan(self._number), spellings.missing)]
        found = query.once(found)
        branches.append((self._is_number, query.case(tests, found)))
        return query.once(query.case(branches, found))

    def _plain(self, text: str) -> str:
        """The numeral with a decimal point, and with no unit or marks between the thousands."""
        query, notation = self._query, self._source.notation
        text = query.replaced(text, {"\N{MINUS SIGN}": "-", "_": "?"})
        if notation.unit:
            text = query.trimmed(self._without_unit(query.once(text)), _SPACES)
        text = query.once(query.replaced(text, dict.fromkeys(_SPACES + _APOSTROPHES, "_")))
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

    def _numeral(self, text: str) -> str:
        query = self._query
        if query.dialect == "sqlite":  # The test makes a number only of text that is all one.
            return query.case([(f"{text} = CAST({text} AS REAL)", f"CAST({text} AS REAL)")])
        if query.dialect == "duckdb":
            return query.case([(query.matches(text, _NUMERAL), f"TRY_CAST({text} AS DOUBLE)")])
        size = f"ABS(CAST({text} AS NUMERIC))"
        ranged = [(f"{size} < 3e-324", 0.0), (f"{size} < {LARGEST}", f"CAST({text} AS FLOAT8)")]
        sound = f"{query.matches(text, _NUMERAL)} AND LENGTH({text}) < 1000"
        return query.case([(sound, query.case(ranged))])

    def _moment(self) -> tuple[str, str] | None:
        """Whether the column's type is one of dates, and its days whatever the session's zone."""
        query, raw = self._query, self._raw
        if query.dialect == "sqlite":
            return None
        if query.dialect == "duckdb":
            test = f"({self._type} = 'DATE' OR {self._type} LIKE 'TIMESTAMP%')"
            zoned = f"{self._type} LIKE '%ZONE'"
            seconds = f"EPOCH(TRY_CAST({raw} AS {{}}))"
        else:  # JSON has dates in one style, whatever the session's.
            test = f"{self._type} = ANY(CAST('{{date,timestamp,timestamptz}}' AS REGTYPE[]))"
            zoned = f"{self._type} = CAST('timestamptz' AS REGTYPE)"
            spelt = f"TO_JSON({raw}) #>> CAST(ARRAY[] AS TEXT[])"
            seconds = f"CAST(EXTRACT(EPOCH FROM CAST({spelt} AS {{}})) AS FLOAT8)"
        either = query.case([(zoned, seconds.format("TIMESTAMPTZ"))], seconds.format("TIMESTAMP"))
        return test, f"{either} / 86400"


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


def _dates_among(levels: Sequence[str]) -> dict[float, int]:
    days = {iso_days(level): place for place, level in enumerate(levels)}
    return {day: place for day, place in days.items() if not math.isnan(day)}
