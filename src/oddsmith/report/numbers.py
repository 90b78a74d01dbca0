"""Numbers as a reader wants to see them."""

import math

NOT_ESTIMABLE = "not estimable"
# An interval of log odds that is wider than this says nothing.
_WIDEST = 25


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:#.4g}"


def ratio(value: float) -> str:
    """With more digits near 1, where a ratio for one dollar or one second would show none."""
    distance = abs(value - 1)
    if 1e-6 < distance < 0.01:
        return f"{value:.{1 - math.floor(math.log10(distance))}f}"
    return f"{value:#.3g}" if 0.001 < value < 0.9 or 1.1 < value < 99 else number(value)


def p_value(value: float, equals: str = "") -> str:
    if math.isnan(value):
        return ""
    return f"<{' ' * bool(equals)}0.0001" if value < 1e-4 else f"{equals}{value:.4f}"


def digits_for(size: float) -> int:
    """For amounts in a unit: three decimals, unless that shows under two digits or over six."""
    if not 0 < abs(size) < math.inf:
        return 3
    power = math.floor(math.log10(abs(size)))
    return min(max(1 - power, 3), max(5 - power, 0), 15)


def effect(estimate: float, lower: float, upper: float, is_log_odds: bool) -> str:
    """A difference, or an odds ratio, with any interval. All three have the same decimals.

    A ratio has two, unless they would show it as zero or leave its interval with no width.
    """
    values = [each for each in (estimate, lower, upper) if not math.isnan(each)]
    if math.isnan(estimate) or (is_log_odds and upper - lower > _WIDEST):
        return NOT_ESTIMABLE
    digits = digits_for(max(values) - min(values) or estimate)
    if is_log_odds:
        values = [math.exp(min(max(each, -_WIDEST), _WIDEST)) for each in values]
        finest = min(*values, (max(values) - min(values)) / 2 or 1)
        digits = min(max(2, -math.floor(math.log10(finest))), 11)
    first, *ends = (f"{each:z,.{digits}f}" for each in values)
    return f"{first} ({' to '.join(ends)})" if ends else first


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
