"""Dates as people write them, read as days since 1 January 1970."""

import re
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.io.columns.patterns import evidence_counts, matches, require_readable, suited
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.options import DateOrder

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)"
_NAME = rf"(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?\.?"
_TIME = (
    r"(?:,?[t ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[+-])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_PARTS = (
    rf"(?P<first>\d{{4}}|\d\d?|{_NAME})(?P<mark>[-/. ])(?P<middle>\d\d?|{_NAME})(?:[-/.]|,? )"
    rf"(?P<last>\d{{4}}|\d\d?){_TIME}"
)
# Stricter than `_PARTS`, so that codes such as 1.2.10 and 3-4-5 are not taken for dates.
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|(\d\d?|\d{{4}})[-/. ]{_NAME}[-/, ] ?\d\d(\d\d)?|{_NAME}[-/ ]\d\d?[-/, ] ?\d{{4}})"
    r"(,?[t ]\d\d?:\d\d.*)?"
)
# These rewrite the other forms of a date so that it has three parts. A month or a quarter counts as
# its first day.
_RESPELT = {
    rf"^{_WEEKDAY}[a-z]*,? |(\d)(?:st|nd|rd|th)\b|(\d)\.( \pL)": r"\1\2\3",
    rf"^(\d\d?)({_NAME})(\d\d|\d{{4}})(?:[: ]|$)": r"\1 \2 \3 ",
    r"^(\d{4})(\d\d)(\d\d)t(\d\d):?(\d\d):?": r"\1-\2-\3t\4:\5:",
    rf"^({_NAME})(?:[-/, ]*(\d{{4}})|[-/](\d\d))$": r"1 \1 \2\3",
    r"^(0?[1-9]|1[0-2])[-/]([12]\d{3})$": r"\2-\1-01",
    rf"^((?:19|20)\d\d)(?:[-/](0[1-9]|1[0-2])|m(\d\d?)|[-/ ]?({_NAME}))$": r"\1-\2\3\4-01",
    r"^(q[1-4])[-/ ]?(\d{4})$": r"\2\1",
    **{rf"^(\d{{4}})[-/ ]?q{at + 1}$": rf"\1-{3 * at + 1}-01" for at in range(4)},
}
_THREE_NUMBERS = r"\d{1,4}[-/]\d\d?[-/]\d{1,4}"
LIKE_A_DATE = re.compile(
    rf"(?=[\w\s,./-]*+(:|\Z))(q?\d|({_WEEKDAY}|{'|'.join(_MONTHS)})\D*\d)", re.IGNORECASE
)
"""It matches the start of every date, and Python's own `re` tests it at little cost."""
# A year of two digits that would be over this many years ago hints that others are old too.
_LONG_AGO = 80
_OPTION = "Say which with oddsmith.read(data, dates='dmy'), 'mdy' or 'ymd'."


def are_dates(values: Any) -> Mask:
    return matches(_respelt(values), _DATE)


def parse_dates(
    values: Any,
    stated: DateOrder | None,
    usual: DateOrder | None,
    last_year: int | None,
    alone: bool,
) -> tuple[Floats, DateOrder]:
    """Read an Arrow array of text as days, with NaN for a null, and say what order it was in.

    Args:
        values: The texts.
        stated: The order of day, month and year that the user named.
        usual: The order in training, which is used if these dates leave it open.
        last_year: The latest that a year of two digits can be, if training has decided that.
        alone: Whether each value is read as it would be in a table of one row.
    """
    present, values = np.asarray(values.is_valid()), _respelt(values)
    remedy = "A date is needed there, such as 2024-12-31."
    require_readable(matches(values, _PARTS) | ~present, remedy)
    parts = pc.extract_regex(values.fill_null("1970-01-01"), f"^{_PARTS}$")

    year, month, day, orders = _year_month_and_day(parts, stated, usual, alone)
    last_year = last_year or _last_year(year[present & (year <= 99)])
    year = np.where(year > 99, year, last_year - (last_year - year) % 100)
    seconds = _seconds_since_1970(year, month, day, parts)
    order = orders[:1].tolist()[0] if len(orders) else stated or "ymd"
    return np.where(present, seconds / 86400, np.nan), order


def _year_month_and_day(
    parts: Any, stated: DateOrder | None, usual: DateOrder | None, alone: bool
) -> tuple[Floats, Floats, Floats, Any]:
    """Which of each date's three parts is which, and the `DateOrder` in which it was read."""
    first, middle, last = (_number(parts.field(name)) for name in ("first", "middle", "last"))
    name_first, name_second = (matches(parts.field(at), _NAME) for at in ("first", "middle"))
    year_first = (first > 99) | ((stated == "ymd") & (last <= 99))
    is_open = ~(year_first | name_first | name_second)

    orders = np.full(len(first), stated)
    if stated is None:
        # Dates with dots never have the month first.
        dotted = evidence_counts(is_open & ~matches(parts.field("mark"), r"\."), alone) == 0
        orders = _order(first, middle, is_open, np.where(dotted, "dmy", usual or "ymd"), alone)

    year, day = np.where(year_first, first, last), np.where(year_first, last, first)
    month_first = name_first | (is_open & (orders == "mdy"))
    month, day = np.where(month_first, first, middle), np.where(month_first, middle, day)
    if not (stated or usual in ("dmy", "mdy")):
        year_last = (orders == "mdy") | (evidence_counts(is_open & (year > 31), alone) > 0)
        require_readable(~is_open | year_last, f"Its day or its year may come first. {_OPTION}")
    return year, month, day, orders


def _seconds_since_1970(year: Floats, month: Floats, day: Floats, parts: Any) -> Floats:
    """In UTC, with any time of day and time zone that the `parts` have."""
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    bounds = months, months + np.timedelta64(1, "M")
    start, end = (each.astype("datetime64[D]").astype(np.int64) for each in bounds)
    clock = "hour", "minute", "second", "zone", "zone_minute"
    hour, minute, second, zone, zone_minute = (_number(parts.field(name)) for name in clock)
    exists = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    require_readable(exists & (hour <= 24) & (minute < 60), "There is no such date. Correct it.")

    half = parts.field("half")
    hour = np.where(matches(half, "[ap]m"), hour % 12 + 12 * matches(half, "pm"), hour)
    ahead = np.where(matches(parts.field("sign"), "-"), -1, 1) * (60 * zone + zone_minute)
    return 86400 * (start + day - 1) + 60 * (60 * hour + minute - ahead) + second


def _respelt(values: Any) -> Any:
    if (matches(values, _THREE_NUMBERS) | np.asarray(values.is_null())).all():
        return values  # As most are, and each of the patterns takes long to compile.
    values = pc.utf8_lower(values)
    for form, parts in _RESPELT.items():
        values = pc.replace_substring_regex(values, suited(form, values), parts)
    return pc.utf8_rtrim_whitespace(values)


def _last_year(short: Floats) -> int:
    """The latest year that these years of two digits can stand for.

    It is this year, so that no date lies in the future. But beside years of long ago, 24 is taken
    for 1924 if that keeps them all closer together.
    """
    now, years = date.today().year, np.unique(short)
    ends = np.arange(now, 1998, -1)[:, None]
    has_old = ((now - years) % 100 > _LONG_AGO).any()
    return int(ends[np.ptp((ends - years) % 100, axis=1).argmin(), 0]) if has_old else now


def _order(first: Floats, middle: Floats, among: Mask, usual: Any, alone: bool) -> Any:
    """A `DateOrder` for each date. A day over 12 shows it, and otherwise it is the `usual` one.

    Only the dates `among` count. They all get the same order unless each is read `alone`.
    """
    day_first, month_first = among & (first > 12), among & (middle > 12)
    if not alone:
        rarer = min(day_first, month_first, key=np.count_nonzero)
        require_readable(~rarer, "Other rows have the day and the month the other way. Correct it.")
    shown = [evidence_counts(each, alone) > 0 for each in (month_first, day_first, among)]
    order = np.select(shown, ["mdy", "dmy", usual], "ymd")
    is_clear = ~among | (order != "ymd") | (first == middle)
    require_readable(is_clear, f"Its day or its month may come first. {_OPTION}")
    return order


def _number(part: Any) -> Floats:
    """A part of a date as a number: 0 where it is absent, and a month's number for its name."""
    month = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(_MONTHS))
    digits = pc.if_else(matches(part, r"[\d.]+"), part, "0").cast(pa.float64())
    return np.asarray(digits) + np.asarray(month.fill_null(-1)) + 1
