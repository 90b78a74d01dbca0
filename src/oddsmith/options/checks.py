"""Checks of one option's value, each with the words that say what would pass."""

import math
from collections.abc import Callable, Collection, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

from oddsmith.errors import OddsmithError
from oddsmith.util.wording import quote


class Check(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str
    """What completes the remedy "Use ...", such as "a count from 1"."""

    def require(self, option: str, value: object) -> None:
        require(self.holds(value), option, value, self.expected)


def require(holds: bool, option: str, value: object, expected: str) -> None:
    if not holds:
        raise OddsmithError(f"{option} cannot be {quote(value)}. Use {expected}.")


def require_one_of(option: str, value: object, words: Collection[str]) -> None:
    if not is_word(value, *words):
        require(False, option, value, " or ".join(map(repr, words)))


def require_choice(option: str, value: object, choices: object) -> None:
    """`choices` is a `Literal` type."""
    require_one_of(option, value, get_args(choices))


def require_threshold(value: object) -> None:
    PROBABILITY.require("threshold", value)


def require_level(level: object) -> None:
    require(isinstance(level, float) and 0 < level < 1, "level", level, "a share such as 0.95")


def require_count(option: str, value: object, least: int, most: int) -> None:
    count_between(least, most).require(option, value)


def is_number(value: object, low: float, high: float = math.inf) -> bool:
    """Whether it is a finite number in that range. A boolean is not."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        return False
    return math.isfinite(value) and low <= float(value) <= high


def is_count(value: object, least: int, most: float = math.inf) -> bool:
    return isinstance(value, (int, Integral)) and is_number(value, least, most)


def is_word(value: object, *words: str) -> bool:
    return isinstance(value, str) and value in words


def count_between(least: int, most: int) -> Check:
    return Check(lambda count: is_count(count, least, most), f"a count from {least} to {most:,}")


def number_between(low: float, high: float, expected: str) -> Check:
    return Check(lambda value: is_number(value, low, high), expected)


def number_from_zero_or(*words: str) -> Check:
    expected = f"{', '.join(map(repr, words))} or a number from 0"
    return Check(lambda value: is_number(value, 0) or is_word(value, *words), expected)


def any_text(expected: str) -> Check:
    return Check(lambda value: isinstance(value, str), expected)


def any_mapping(expected: str) -> Check:
    return Check(lambda value: isinstance(value, Mapping), expected)


COUNT = Check(lambda count: is_count(count, 1), "a count from 1")
PROBABILITY = number_between(0, 1, "a probability from 0 to 1")
AUTO_OR_BOOLEAN = Check(lambda flag: flag in ("auto", True, False), "'auto', True or False")
