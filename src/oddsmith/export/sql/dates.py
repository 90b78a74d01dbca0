"""Dates that are text, read in SQL with only the string functions that every dialect has."""

from string import ascii_lowercase, digits

from oddsmith.export.sql.query import Query
from oddsmith.terms.algebra import ExportedColumn

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ENDINGS = ["", "uary", "ruary", "ch", "il", "e", "y", "ust", "t", "ember", "tember", "ober"]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_TWO = "[0-9][0-9]"


def written_days(query: Query, text: str, source: ExportedColumn) -> str:
    """The days since 1970 of a date that is trimmed text in lower case."""
    first, rest = _word(query, _respelt(query, text))
    mark, rest = _mark(query, first, rest)
    middle, rest = _word(query, rest)
    second_mark, rest = _mark(query, middle, rest)
    last, rest = _run(query, rest, f"'{digits}'")
    one, two, three = (_whole(query, each) for each in (first, middle, last))
    named_one, named_two = (_month(query, each) for each in (first, middle))
    named = f"COALESCE({named_one}, {named_two}) > 0"

    def full(year: str) -> str:
        latest = source.notation.last_year
        return query.case(
            [(f"{year} > 99", year)], f"{year} + 100 * FLOOR(({latest} - {year}) / 100)"
        )

    # To MySQL, no mark at all equals a space.
    single = [f"({query.among(e, '-/. ')} AND LENGTH({e}) = 1)" for e in (mark, second_mark)]
    parted = (
        f"({single[0]} OR ({mark} = '. ' AND {named})) "
        f"AND ({single[1]} OR {second_mark} = ', ' OR ({second_mark} = '. ' AND {named}))"
    )
    whole = f"({parted} OR ({mark} || {second_mark} = '' AND {named_two} > 0)) AND {three} >= 0"
    # Where training left the order open, a date must settle it by itself.
    month_first = {
        "dmy": "FALSE",
        "mdy": f"({mark} <> '.' OR {two} > 12 OR {one} = {two})",
        "ymd": f"{three} > 99 AND {two} > 12",
    }[source.dates or "ymd"]
    day_first = {
        "dmy": "TRUE",
        "mdy": "FALSE",
        "ymd": f"{three} > 99 AND ({one} > 12 OR {one} = {two} OR {mark} = '.')",
    }[source.dates or "ymd"]
    # A month or a quarter counts as its first day.
    short, ends = f"{second_mark} || {last} || {rest} = ''", f"{rest} = ''"
    slashed = query.among(mark, "-/")
    then_two_digits, year_first = f"{slashed} AND LENGTH({middle}) = 2", f"{ends} AND {one} > 99"
    near = f"{short} AND {one} BETWEEN 1900 AND 2099"
    forms = [
        (f"{whole} AND {one} > 99", one, f"COALESCE({two}, {named_two})", three),
        (f"{whole} AND {named_one} > 0", full(three), named_one, two),
        (f"{whole} AND {named_two} > 0", full(three), named_two, one),
        (f"{whole} AND {month_first}", full(three), one, two),
        (f"{whole} AND {day_first}", full(three), two, one),
        (f"{short} AND {named_one} > 0 AND {two} > 99", two, named_one, 1.0),
        (f"{short} AND {named_one} > 0 AND {then_two_digits}", full(two), named_one, 1.0),
        (f"{short} AND {slashed} AND {two} BETWEEN 1000 AND 2999", two, one, 1.0),
        (f"{near} AND {then_two_digits}", one, two, 1.0),
        (f"{near} AND {named_two} > 0", one, named_two, 1.0),
        (f"{year_first} AND {mark} || {middle} || {second_mark} = 'm'", one, three, 1.0),
        (f"{year_first} AND {middle} || {second_mark} = 'q'", one, f"3 * {three} - 2", 1.0),
        (f"{ends} AND {first} || {mark} = 'q' AND {three} > 99", three, f"3 * {two} - 2", 1.0),
    ]
    tests, *parts = zip(*forms, strict=True)
    form = query.once(query.case((test, place) for place, test in enumerate(tests)))
    year, month, day = (query.once(query.case(enumerate(each), of=form)) for each in parts)
    return f"(86400 * {_civil_days(query, year, month, day)} + {_seconds(query, rest)}) / 86400"


def _respelt(query: Query, text: str) -> str:
    """The date without its weekday, and with marks between the parts of 20141013t093000."""
    parts = [(1, 4, "-"), (5, 2, "-"), (7, 5, ":")]
    start = " || ".join(f"SUBSTR({text}, {at}, {size}) || '{mark}'" for at, size, mark in parts)
    minutes = query.left_trimmed(f"SUBSTR({text}, 12)", "':'")
    seconds = query.left_trimmed(f"SUBSTR({minutes}, 3)", "':'")
    clock = f"SUBSTR({minutes}, 1, 2) || ':' || {seconds}"
    compact = query.like(text, f"{_TWO * 4}t{_TWO}*")
    weekday = query.among(f"SUBSTR({text}, 1, 3)", _WEEKDAYS)
    rest = query.left_trimmed(query.left_trimmed(text, f"'{ascii_lowercase}'"), "', '")
    return query.once(query.case([(compact, f"{start} || {clock}"), (weekday, rest)], text))


def _civil_days(query: Query, year: str, month: str, day: str) -> str:
    def start(month: str) -> str:
        """The month's first day, in a year that begins in March so that a leap day comes last."""
        years = query.once(f"{year} + FLOOR(({month} - 3) / 12)")
        leaps = f"FLOOR({years} / 4) - FLOOR({years} / 100) + FLOOR({years} / 400)"
        months = f"{month} - 3 + 12 * ({year} - {years})"
        return query.once(f"365 * {years} + {leaps} + FLOOR((153 * ({months}) + 2) / 5) - 719468")

    length = f"{start(f'{month} + 1')} - {start(month)}"
    real = f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {length}"
    return query.case([(real, f"{start(month)} + {day} - 1")])


def _seconds(query: Query, text: str) -> str:
    """The seconds after midnight in UTC, from the text that follows the date."""
    mark, rest = _run(query, text, "', t:'")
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
        query.among(mark, [" ", "t", ", ", ",t", ":"]),
        f"{stated} <= 24",
        query.like(clock, *(f":[0-5][0-9]{end}" for end in ("", f":{_TWO}", f":{_TWO}.[0-9]*"))),
        f"NOT {query.like(clock, '*.*[:.]*')}",
    ]
    seconds = f"60 * (60 * {hour} + {part(clock, 2)} - {ahead}) + {part(clock, 5, 20)}"
    return query.once(query.case([(f"{text} = ''", 0.0), (" AND ".join(sound), seconds)]))


def _run(query: Query, text: str, characters: str) -> tuple[str, str]:
    """The start of the text that is made of these characters, and the rest."""
    rest = query.left_trimmed(text, characters)
    return query.once(f"SUBSTR({text}, 1, LENGTH({text}) - LENGTH({rest}))"), query.once(rest)


def _word(query: Query, text: str) -> tuple[str, str]:
    kind = query.case([(query.like(text, "[0-9]*"), f"'{digits}'")], f"'{ascii_lowercase}'")
    return _run(query, text, kind)


def _mark(query: Query, word: str, text: str) -> tuple[str, str]:
    """The mark between a word and the next, without an ending such as that of "3rd"."""
    ordinal = query.like(text, *(f"{ending}[-/., ]*" for ending in ("st", "nd", "rd", "th")))
    after = [(f"{query.like(word, '[0-9]*')} AND {ordinal}", f"SUBSTR({text}, 3)")]
    return _run(query, query.case(after, text), "'-/. ,'")


def _whole(query: Query, word: str) -> str:
    numeric = query.like(word, "[0-9]", _TWO, _TWO * 2)
    return query.once(query.case([(numeric, f"CAST({word} AS DOUBLE PRECISION)")]))


def _month(query: Query, word: str) -> str:
    numbers = {name: float(number) for number, name in enumerate(_MONTHS, start=1)}
    found = query.lookup(f"SUBSTR({word}, 1, 3)", numbers)
    return query.once(query.case([(query.among(f"SUBSTR({word}, 4)", _ENDINGS), found)]))
