"""Dates as people write them, read as days since 1 January 1970."""

import re
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.io.columns.patterns import evidence_counts, matches, require_readable
from oddsmith.io.dialect import DateOrder
from oddsmith.linalg.arrays import Floats, Mask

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
# Other forms, as three parts. A month or a quarter counts as its first day.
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
DATE_START = re.compile(rf"q?\d|({_WEEKDAY}|{'|'.join(_MONTHS)})\D*\d", re.IGNORECASE)
"""Every date begins so, in any of those forms."""
_LONG_AGO = 80
_OPTION = "Say which with oddsmith.read(data, dates='dmy'), 'mdy' or 'ymd' (--dates)."


def are_dates(values: Any) -> Mask:
    return matches(_respelt(values), _DATE)


def parse_dates(
    values: Any,
    stated: DateOrder | None,
    usual: DateOrder | None,
    last_year: int | None,
    alone: bool,
) -> tuple[Floats, DateOrder]:
    """NaN for a null. `usual` is the order in training, used if these leave it open."""
    present, values = np.asarray(values.is_valid()), _respelt(values)
    require_readable(
        matches(values, _PARTS) | ~present, "A date is needed there, such as 2024-12-31."
    )
    parts = pc.extract_regex(values.fill_null("1970-01-01"), f"^{_PARTS}$")
    first, middle, last = (_number(parts.field(name)) for name in ("first", "middle", "last"))
    month_named, day_then_name = (matches(parts.field(at), _NAME) for at in ("first", "middle"))
    year_first = (first > 99) | ((stated == "ymd") & (last <= 99))
    open_order = ~(year_first | month_named | day_then_name)

    # Dates with dots never have the month first.
    dotted = evidence_counts(open_order & ~matches(parts.field("mark"), r"\."), alone) == 0
    order = np.full(len(first), stated)
    if stated is None:
        order = _order(first, middle, open_order, np.where(dotted, "dmy", usual or "ymd"), alone)
    year, day = np.where(year_first, first, last), np.where(year_first, last, first)
    month_first = month_named | (open_order & (order == "mdy"))
    month, day = np.where(month_first, first, middle), np.where(month_first, middle, day)
    year_last = (order == "mdy") | (evidence_counts(open_order & (year > 31), alone) > 0)
    if not (stated or usual in ("dmy", "mdy")):
        require_readable(~open_order | year_last, f"Its day or its year may come first. {_OPTION}")
    last_year = last_year or _last_year(year[present & (year <= 99)])
    year = np.where(year > 99, year, last_year - (last_year - year) % 100)

    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    bounds = months, months + np.timedelta64(1, "M")
    start, end = (each.astype("datetime64[D]").astype(np.int64) for each in bounds)
    clock = "hour", "minute", "second", "zone", "zone_minute"
    hour, minute, second, zone, zone_minute = (_number(parts.field(name)) for name in clock)
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    require_readable(real & (hour <= 24) & (minute < 60), "There is no such date. Correct it.")
    half = parts.field("half")
    hour = np.where(matches(half, "[ap]m"), hour % 12 + 12 * matches(half, "pm"), hour)
    ahead = np.where(matches(parts.field("sign"), "-"), -1, 1) * (60 * zone + zone_minute)
    seconds = 86400 * (start + day - 1) + 60 * (60 * hour + minute - ahead) + second
    return np.where(present, seconds / 86400, np.nan), next(
        iter(order[:1].tolist()), stated or "ymd"
    )


def _respelt(values: Any) -> Any:
    values = pc.utf8_lower(values)
    for form, parts in _RESPELT.items():
        values = pc.replace_substring_regex(values, form, parts)
    return pc.utf8_rtrim_whitespace(values)


def _last_year(short: Floats) -> int:
    """None lies ahead. Beside years of long ago, 24 is 1924 if that keeps them closer together."""
    now, years = date.today().year, np.unique(short)
    ends = np.arange(now, 1998, -1)[:, None]
    has_old = ((now - years) % 100 > _LONG_AGO).any()
    return int(ends[np.ptp((ends - years) % 100, axis=1).argmin(), 0]) if has_old else now


def _order(first: Floats, middle: Floats, among: Mask, usual: Any, alone: bool) -> Any:
    """For each date, a `DateOrder`. They are all the same unless each is read `alone`."""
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
    """0 where it is absent, and a month's number for its name."""
    month = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(_MONTHS))
    digits = pc.if_else(matches(part, r"[\d.]+"), part, "0").cast(pa.float64())
    return np.asarray(digits) + np.asarray(month.fill_null(-1)) + 1
