"""Dates that are text, read in SQL with only the string functions that every dialect has."""

from string import ascii_lowercase, digits

from oddsmith.output.sql_query import Query
from oddsmith.schema.algebra import Source

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TWO = "[0-9][0-9]"


def written_days(query: Query, text: str, source: Source) -> str:
    """Since 1970, from trimmed text in lower case."""
    first, rest = _word(query, text)
    mark, rest = _run(query, rest, "'-/. ,'")
    middle, rest = _word(query, rest)
    second_mark, rest = _run(query, rest, "'-/. ,'")
    last, rest = _run(query, rest, f"'{digits}'")
    one, two, three = (_whole(query, each) for each in (first, middle, last))
    named_one, named_two = (_month(query, each) for each in (first, middle))

    year_first = f"LENGTH({first}) = 4 AND {one} > 99"
    # Where training left the order open, a date must settle it by itself.
    month_first = {"dmy": "FALSE", "mdy": "TRUE", "ymd": f"{two} > 12"}[source.dates or "ymd"]
    sound = [
        query.among(mark, ["-", "/", ".", " ", ". "]),
        query.among(second_mark, ["-", "/", ".", " ", ", ", ". "]),
    ]
    if source.dates == "ymd":
        settled = f"{one} > 12 OR {two} > 12 OR {one} = {two} OR {mark} = '.'"
        sound.append(f"({settled} OR COALESCE({named_one}, {named_two}) > 0)")
    elif source.dates == "mdy" and "." not in source.characters:
        sound.append(f"({mark} <> '.' OR {year_first} OR {two} > 12 OR {named_one} > 0)")
    leading = query.once(
        query.case(
            [(year_first, "'y'"), (f"{named_one} > 0 OR ({two} > 0 AND {month_first})", "'m'")],
            "'d'",
        )
    )
    short = f"{three} + (CASE WHEN {three} < 69 THEN 2000 ELSE 1900 END)"
    years = [(f"{leading} = 'y'", one), (f"{three} > 99", three)]
    year = query.case(years, None if source.dates == "ymd" else short)
    month = query.lookup(
        leading, {"m": f"COALESCE({one}, {named_one})"}, f"COALESCE({two}, {named_two})"
    )
    day = query.lookup(leading, {"y": three, "m": two}, one)
    days = _civil_days(query, *map(query.once, (year, month, day)))
    return query.case(
        [(" AND ".join(sound), f"(86400 * {days} + {_seconds(query, rest)}) / 86400")]
    )


def _civil_days(query: Query, year: str, month: str, day: str) -> str:
    def start(month: str) -> str:
        """Counted in years that begin in March, so that a leap day comes last."""
        years = query.once(f"{year} + FLOOR(({month} - 3) / 12)")
        leaps = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
        months = f"{month} - 3 + 12 * ({year} - {years})"
        return query.once(f"365 * {years} + {leaps} + FLOOR((153 * ({months}) + 2) / 5) - 719468")

    length = f"{start(f'{month} + 1')} - {start(month)}"
    real = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {length}"
    return query.case([(real, f"{start(month)} + {day} - 1")])


def _seconds(query: Query, text: str) -> str:
    """After midnight in UTC, from what follows the date."""
    mark, rest = _run(query, text, "', t'")
    hours, rest = _run(query, rest, f"'{digits}'")
    clock, rest = _run(query, rest, f"'{digits}:.'")
    half = query.once(query.lookup(f"SUBSTR(LTRIM({rest}), 1, 2)", {"am": 0, "pm": 12}, -1))
    zone = query.once(f"LTRIM(SUBSTR(LTRIM({rest}), CASE WHEN {half} < 0 THEN 1 ELSE 3 END))")

    def part(text: str, start: int, length: int = 2) -> str:
        return f"CAST('0' || SUBSTR({text}, {start}, {length}) AS DOUBLE PRECISION)"

    zoned = query.like(zone, *(f"[+-]{_TWO}{end}" for end in ("", _TWO, f":{_TWO}")))
    minutes = part(f"REPLACE({zone}, ':', '')", 4)
    offset = f"(CASE WHEN {zone} LIKE '-%' THEN -1 ELSE 1 END) * (60 * {part(zone, 2)} + {minutes})"
    ahead = query.once(query.case([(query.among(zone, ["", "z", "utc"]), 0.0), (zoned, offset)]))
    stated = _whole(query, hours)
    hour = query.case([(f"{half} < 0", stated)], f"{stated} - 12 * FLOOR({stated} / 12) + {half}")
    sound = [
        query.among(mark, [" ", "t", ", ", ",t"]),
        f"{stated} <= 24",
        query.like(clock, *(f":[0-5][0-9]{end}" for end in ("", f":{_TWO}", f":{_TWO}.[0-9]*"))),
        f"NOT {query.like(clock, '*.*[:.]*')}",
    ]
    seconds = f"60 * (60 * {hour} + {part(clock, 2)} - {ahead}) + {part(clock, 5, 20)}"
    return query.once(query.case([(f"{text} = ''", 0.0), (" AND ".join(sound), seconds)]))


def _run(query: Query, text: str, characters: str) -> tuple[str, str]:
    """The start of the text that is made of these characters, and the rest."""
    rest = f"LTRIM({text}, {characters})"
    return query.once(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))"), query.once(rest)


def _word(query: Query, text: str) -> tuple[str, str]:
    kind = query.case([(query.like(text, "[0-9]*"), f"'{digits}'")], f"'{ascii_lowercase}'")
    return _run(query, text, kind)


def _whole(query: Query, word: str) -> str:
    numeric = query.like(word, "[0-9]", _TWO, _TWO * 2)
    return query.once(query.case([(numeric, f"CAST({word} AS DOUBLE PRECISION)")]))


def _month(query: Query, word: str) -> str:
    numbers = {name: float(number) for number, name in enumerate(_MONTHS, start=1)}
    found = query.lookup(f"SUBSTR({word}, 1, 3)", numbers)
    return query.once(query.case([(f"LENGTH({word}) <= 9", found)]))
