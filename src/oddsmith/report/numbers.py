"""How each kind of number is shown, wherever a model is printed."""

import math
from collections.abc import Callable
from typing import Self

DASH = "\N{EN DASH}"
"""Stands for a figure that the rows cannot give."""
NOT_ESTIMABLE = "not estimable"
# An interval of a log ratio that is wider than this says nothing.
_WIDEST_INTERVAL = 25
# Past either, a column is written with exponents.
_MOST_DECIMALS, _MOST_DIGITS = 7, 10


class Numeral(str):
    """A number's text that also keeps its value, so that a workbook can hold all its digits."""

    value: float

    def __new__(cls, text: str, value: float) -> Self:
        numeral = super().__new__(cls, text)
        numeral.value = float(value)
        return numeral


def fixed(value: float, decimals: int) -> str:
    return Numeral(f"{value:z,.{decimals}f}", value) if math.isfinite(value) else DASH


def whole(value: float) -> str:
    return fixed(value, 0)


def unitless(value: float) -> str:
    """A figure such as an AUC or a calibration slope."""
    return fixed(value, 3)


def decimals_for(size: float) -> int:
    """For amounts of about this size: three, unless that shows under two digits or over six."""
    if not 0 < abs(size) < math.inf:
        return 3
    power = math.floor(math.log10(abs(size)))
    return min(max(1 - power, 3), max(5 - power, 0), 15)


def significant(value: float) -> str:
    """Four significant digits, or all the whole digits of a number in the thousands or millions."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.4g}"


def ratio(value: float) -> str:
    return fixed(value, 3) if 0.001 <= value < 1e4 else significant(value)


def one_precision(least: float, most: float) -> Callable[[float], str]:
    """How to write a column of numbers of these sizes, so that the least has three digits."""
    decimals = max(2 - math.floor(math.log10(least)), 3 * (most < 1000))
    if decimals > _MOST_DECIMALS or most >= 10.0 ** (_MOST_DIGITS - decimals):
        return lambda value: "" if math.isnan(value) else f"{value:.3e}"
    return lambda value: "" if math.isnan(value) else fixed(value, decimals)


def share(value: float) -> str:
    """A percentage with one decimal, for a table. Only none is 0.0%, and only all is 100.0%."""
    if math.isnan(value):
        return DASH
    if 1e-12 < value < 0.0005:
        return Numeral("<0.1%", value)
    if 0.9995 <= value < 1 - 1e-12:
        return Numeral(">99.9%", value)
    return Numeral(f"{value:z.1%}", value)


def shares(estimate: float, lower: float, upper: float) -> str:
    """A share, or a difference of shares, and its interval, all as percentages."""
    if math.isnan(estimate):
        return DASH
    width = upper - lower
    decimals = min(max(-math.floor(math.log10(50 * width)), 1), 8) if width > 0 else 1
    middle, *ends = (f"{each:z.{decimals}%}" for each in (estimate, lower, upper))
    return bracketed(middle, "" if math.isnan(width) else " to ".join(ends))


def with_interval(estimate: float, lower: float, upper: float) -> str:
    """A `unitless` figure and any interval."""
    return bracketed(unitless(estimate), interval(unitless(lower), unitless(upper)))


def percentage(value: float, digits: int = 4) -> str:
    """A percentage with no trailing zeros, for a sentence or an axis."""
    return f"{100 * value:z.{digits}g}%"


def p_value(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return ""
    least = 1 / 10**decimals
    return Numeral(f"<{least:.{decimals}f}" if value < least else f"{value:.{decimals}f}", value)


def interval(low: str, high: str) -> str:
    """Empty if the two ends look the same, which would claim a certainty that no rows can give."""
    return "" if DASH in (low, high) or low == high else f"{low} to {high}"


def bracketed(value: str, detail: str) -> str:
    """A figure followed by its interval or its share, if it has one."""
    return f"{value} ({detail})" if detail and value != DASH else value


def effect(estimate: float, lower: float, upper: float, as_ratio: bool) -> str:
    """An effect and any interval, all with the same decimals. They are given as coefficients.

    A ratio has two decimals, unless those would show it as zero or leave its interval no width.
    """
    if math.isnan(estimate) or (as_ratio and upper - lower > _WIDEST_INTERVAL):
        return NOT_ESTIMABLE
    values = [each for each in (estimate, lower, upper) if not math.isnan(each)]
    if as_ratio:
        values = [math.exp(min(max(each, -_WIDEST_INTERVAL), _WIDEST_INTERVAL)) for each in values]
        finest = min(*values, (max(values) - min(values)) / 2 or 1)
        decimals = min(max(2, -math.floor(math.log10(finest))), 11)
    else:
        decimals = decimals_for(max(values) - min(values) or estimate)
    middle, *ends = (f"{each:z,.{decimals}f}" for each in values)
    return bracketed(middle, " to ".join(ends))
