"""The precision of each kind of number, which is the same all through a report."""

import math

from oddsmith.report.workbook import Numeral

NONE = "\N{EN DASH}"
"""For a figure that the rows cannot give."""


def fixed(value: float, digits: int) -> str:
    return Numeral(f"{value:z,.{digits}f}", value) if math.isfinite(value) else NONE


def index(value: float) -> str:
    """A figure with no unit, such as an AUC or a slope."""
    return fixed(value, 3)


def whole(value: float) -> str:
    return fixed(value, 0)


def share(value: float) -> str:
    """Only none is 0.0%, and only all is 100.0%."""
    if math.isnan(value):
        return NONE
    text = "<0.1%" if 1e-12 < value < 0.0005 else f"{value:z.1%}"
    return Numeral(">99.9%" if 0.9995 <= value < 1 - 1e-12 else text, value)


def p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return Numeral("<0.001" if value < 0.001 else f"{value:.3f}", value)


def span(low: str, high: str) -> str:
    """An interval that shows no width would claim a certainty that no rows can give."""
    return "" if NONE in (low, high) or low == high else f"{low} to {high}"


def with_span(value: str, ends: str) -> str:
    return f"{value} ({ends})" if ends and value != NONE else value
