"""A cell of any type, read in SQL as Python reads it. One that cannot be read gives NULL."""

import math

from collections.abc import Sequence

from oddsmith.output.spellings import EXACT_INTEGERS, PADDING, Spellings
from oddsmith.output.sql_dates import written_days
from oddsmith.output.sql_query import Query
from oddsmith.schema.algebra import Source, iso_days
from oddsmith.tables.columns import MISSING_MARKERS

LARGEST = 1e300
"""No value is let past this, so that no sum overflows."""
GAP = 1e301
"""Stands for a missing number, as NULL stands for one that cannot be read."""

_NUMERAL = "[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[+-]?[0-9]{1,3})?"
_DUCKDB_NUMBERS = [
    *(sign + size + "INT" for sign in ("", "U") for size in ("TINY", "SMALL", "BIG", "HUGE")),
    *("INTEGER", "UINTEGER", "FLOAT", "DOUBLE", "BOOLEAN"),
]


class Cell:
    def __init__(self, query: Query, source: Source) -> None:
        self._query, self._source = query, source
        raw = self._raw = query.column(source.column)
        # A column's own collation might ignore letter case or accents.
        collation = "" if query.dialect == "sqlite" else ' COLLATE "C"'
        self._text = f"(CAST({raw} AS TEXT){collation})"
        self._type = f"TYPEOF({raw})"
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
            self._number = query.case(
                [(wide, self._numeral(self._text))], f"CAST({self._text} AS FLOAT8)"
            )

    def number(self) -> str:
        """Or the days since 1970 of a date, or `GAP`."""
        query, source = self._query, self._source
        lowered = f"LOWER({query.trimmed(self._text, PADDING)})"
        declared = [str(each).strip().lower() for each in source.absent]
        if source.dates:
            text, moment = query.once(lowered), self._moment()
            value = query.case([moment] if moment else [], written_days(query, text, source))
        else:
            text = query.once(query.case([(f"NOT {self._is_number}", lowered)]))
            flags = {"true": 1.0, "false": 0.0}
            written = query.lookup(text, flags, self._numeral(self._plain(text)))
            value = query.case([(self._is_number, self._number)], written)
        marked = query.among(text, dict.fromkeys(["", *sorted(MISSING_MARKERS), *declared]))
        value = query.once(value)
        absent = [f"{self._raw} IS NULL", marked]
        absent += [f"{value} = {query.text(code)}" for code in source.absent_numbers]
        if query.dialect != "sqlite":
            absent.append(f"{value} = CAST('NaN' AS DOUBLE PRECISION)")
        finite = f"ABS({value}) < {query.text(LARGEST)}"
        return query.once(query.case([(" OR ".join(absent), GAP), (finite, value)]))

    def place(self, levels: Sequence[str], scores_new: bool) -> str:
        """As `Spellings` numbers them."""
        query, spellings = self._query, Spellings(self._source, levels)
        trimmed = query.trimmed(self._text, PADDING)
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
        if spellings.exact:
            found = query.lookup(trimmed, spellings.exact, query.once(found))
            padded = {
                text: at for text, at in spellings.exact.items() if text != text.strip(PADDING)
            }
            found = query.lookup(self._text, padded, found)

        branches: list[tuple[str, object]] = [(f"{self._raw} IS NULL", spellings.missing)]
        if (dates := _dates_among(levels)) and (moment := self._moment()):
            branches.append((moment[0], query.case(dates.items(), spellings.new, of=moment[1])))
        tests: list[tuple[str, object]] = [
            (
                f"ABS({self._number}) < {query.text(EXACT_INTEGERS)}",
                query.case(spellings.numbers.items(), spellings.new, of=self._number),
            )
        ]
        if query.dialect != "sqlite":
            tests.append((f"{self._number} = CAST('NaN' AS DOUBLE PRECISION)", spellings.missing))
        found = query.once(found)
        branches.append((self._is_number, query.case(tests, found)))
        return query.once(query.case(branches, found))

    def _plain(self, text: str) -> str:
        """With a decimal point, and without what else training had in its numbers."""
        query, source = self._query, self._source
        for sign in source.signs:
            size, spelt = len(sign), query.literal(sign)
            ends = [
                (f"SUBSTR({text}, 1, {size}) = {spelt}", f"SUBSTR({text}, {size + 1})"),
                (
                    f"SUBSTR({text}, 1, {size + 1}) = '-' || {spelt}",
                    f"'-' || SUBSTR({text}, {size + 2})",
                ),
                (f"LENGTH({text}) <= {size}", text),
                (
                    f"SUBSTR({text}, LENGTH({text}) - {size - 1}) = {spelt}",
                    f"SUBSTR({text}, 1, LENGTH({text}) - {size})",
                ),
            ]
            text = query.once(query.trimmed(query.case(ends, text), PADDING + "\u202f\u2009"))
        grouping = dict.fromkeys(source.thousands, "_")
        marks = {"\N{MINUS SIGN}": "-"} if "\N{MINUS SIGN}" in source.characters else {}
        if source.decimal == ",":
            marks |= {".": "?"} | grouping | {",": "."}
        if not marks | grouping:
            return text
        text = query.once(query.replaced(text, {"_": "?"} | marks | grouping))
        if not grouping:
            return text
        digit = "[0-9]"
        misplaced = query.like(
            f"(' ' || {text} || ' ')",
            *("*[^0-9]_*", f"*{digit * 4}_*", "*[^0-9_]0*_*", "*.*_*", "*_*e*"),
            *("*_[^0-9]*", "*_?[^0-9]*", "*_??[^0-9_]*", f"*_{digit * 4}*"),
        )
        return query.once(query.case([(f"NOT {misplaced}", f"REPLACE({text}, '_', '')")]))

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


def _dates_among(levels: Sequence[str]) -> dict[float, int]:
    days = {iso_days(level): place for place, level in enumerate(levels)}
    return {day: place for day, place in days.items() if not math.isnan(day)}
