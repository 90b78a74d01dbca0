"""Dates as people write them, read as days since 1 January 1970."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.design.arrays import Floats, Mask
from oddsmith.tables.dialect import DateOrder
from oddsmith.tables.patterns import Unreadable, matches

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TIME = (
    r"(?:,?[t ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[+-])(?P<zone>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_PARTS = (
    rf"(?P<first>\d{{4}}|\d\d?|{_NAME})(?P<mark>[-/. ])(?P<middle>\d\d?|{_NAME})(?:[-/.]|,? )"
    rf"(?P<last>\d{{4}}|\d\d?){_TIME}"
)
# Stricter than `_PARTS`, so that codes such as 1.2.10 and 3-4-5 are not taken for dates.
DATE = (
    r"(?i:(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- ]{_NAME}[- ]\d\d(\d\d)?|{_NAME} \d\d?,? \d{{4}})(,?[t ]\d\d?:\d\d.*)?)"
)
_OPTION = "Say which with oddsmith.read(data, dates='dmy') or 'mdy' (--dates)."


def parse_dates(
    values: Any, stated: DateOrder | None, usual: DateOrder | None
) -> tuple[Floats, DateOrder]:
    """NaN for a null. `usual` is the order in training, used if these leave it open."""
    present, values = np.asarray(values.is_valid()), pc.utf8_lower(values)
    _require(matches(values, _PARTS) | ~present, "A date is needed there, such as 2024-12-31.")
    parts = pc.extract_regex(values.fill_null("1970-01-01"), f"^{_PARTS}$")
    first, middle, last = (_number(parts.field(name)) for name in ("first", "middle", "last"))
    month_named, day_then_name = (matches(parts.field(at), _NAME) for at in ("first", "middle"))
    year_first = (first > 99) | (stated == "ymd")
    open_order = ~(year_first | month_named | day_then_name)

    order = stated or "ymd"
    if stated is None and open_order.any():
        order = _order(first, middle, open_order, matches(parts.field("mark"), r"\."), usual)
    year, day = np.where(year_first, first, last), np.where(year_first, last, first)
    month_first = month_named | (open_order & (order == "mdy"))
    month, day = np.where(month_first, first, middle), np.where(month_first, middle, day)
    if stated is None and usual in (None, "ymd"):
        century = (
            "Its century is unclear. Write four digits, or use oddsmith.read(data, dates='dmy') or "
            "'mdy' (--dates)"
        )
        _require(year > 99, f"{century} to read two as 1969 to 2068.")
    year = np.where(year > 99, year, year + np.where(year < 69, 2000, 1900))

    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    start, end = ((months + later).astype("datetime64[D]").astype(np.int64) for later in (0, 1))
    hour, minute, second, zone, zone_minute = (
        _number(parts.field(name)) for name in ("hour", "minute", "second", "zone", "zone_minute")
    )
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    _require(real & (hour <= 24) & (minute < 60), "There is no such date. Correct it.")
    half = parts.field("half")
    hour = np.where(matches(half, "[ap]m"), hour % 12 + 12 * matches(half, "pm"), hour)
    ahead = np.where(matches(parts.field("sign"), "-"), -1, 1) * (60 * zone + zone_minute)
    seconds = 86400 * (start + day - 1) + 60 * (60 * hour + minute - ahead) + second
    return np.where(present, seconds / 86400, np.nan), order


def _order(
    first: Floats, middle: Floats, among: Mask, dotted: Mask, usual: DateOrder | None
) -> DateOrder:
    day_first, month_first = among & (first > 12), among & (middle > 12)
    if day_first.any() and month_first.any():
        rarer = min(day_first, month_first, key=np.count_nonzero)
        raise Unreadable(rarer, "Other rows have the day and the month the other way. Correct it.")
    if day_first.any() or month_first.any():
        return "dmy" if day_first.any() else "mdy"
    if dotted[among].all():  # No country that writes dots puts the month first.
        return "dmy"
    if usual in ("dmy", "mdy"):
        return usual
    _require(~among | (first == middle), f"Its day or its month may come first. {_OPTION}")
    return "ymd"


def _number(part: Any) -> Floats:
    """0 where it is absent, and a month's number for its name."""
    month = pc.index_in(pc.utf8_slice_codeunits(part, 0, 3), pa.array(_MONTHS))
    digits = pc.if_else(matches(part, r"[\d.]+"), part, "0").cast(pa.float64())
    return np.asarray(digits) + np.asarray(month.fill_null(-1)) + 1


def _require(sound: Mask, remedy: str) -> None:
    if not sound.all():
        raise Unreadable(~sound, remedy)
