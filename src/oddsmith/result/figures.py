"""Numbers as a reader wants to see them."""

import math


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


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 3]}..."
