"""What an entry in the table of options holds, and the checks of a value that it may name."""

import math
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from itertools import count
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

from oddsmith.errors import OddsmithError
from oddsmith.util.restating import option_named
from oddsmith.util.wording import quote

Value = TypeVar("Value")
Syntax: TypeAlias = Literal[
    "text",
    "whole_number",
    "switch",
    "number_or_word",
    "column_or_none",
    "columns",
    "levels",
    "numbers_by_name",
    "text_by_name",
    "codes",
    "special_codes",
    "bins",
    "grades",
]
"""The ways to write a value on the command line. `cli/arguments.py` has a parser for each."""

_positions = count()
_MOST_QUOTED = 5


class Check(NamedTuple):
    holds: Callable[[Any], bool]
    expected: str
    """What completes the remedy "Use ...", such as "a count from 1"."""

    def require(self, option: str, value: object) -> None:
        require(self.holds(value), option, value, self.expected)


def require(holds: bool, option: str, value: object, expected: str) -> None:
    if not holds:
        is_table = getattr(value, "size", 0) > _MOST_QUOTED
        shown = f"a whole {type(value).__name__}" if is_table else quote(value)
        raise OddsmithError(f"{option_named(option)} cannot be {shown}. Use {expected}.")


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
SHARE = Check(lambda value: is_number(value, 0, 1) and 0 < value < 1, "a share between 0 and 1")
AUTO_OR_BOOLEAN = Check(lambda flag: flag in ("auto", True, False), "'auto', True or False")


class Group(Enum):
    """The headings under which help lists the options, in this order."""

    MODEL = "The model"
    COLUMNS = "Columns"
    MISSING = "Missing values"
    PENALTY = "Penalties"
    FOLDS = "Folds"
    ERRORS = "Standard errors and surveys"
    PREDICTION = "Predictions"
    SCORECARD = "Scorecards"
    SOLVER = "The solver"
    RESOURCES = "Resources"
    READING = "Reading a file"


@dataclass(kw_only=True, eq=False)
class Option:
    group: Group
    help: str
    check: Check | None = None
    choices: Callable[[], Collection[str]] | None = None
    """Gives the words that it may be. It is a function so that a registry is imported late."""
    in_recipe: bool = False
    """Whether a model keeps it in its recipe, so that validation can repeat the fit."""
    syntax: Syntax | None = None
    """How the command line writes it, if its type does not say."""
    metavar: str | None = None
    """What stands for its value in `--help`."""
    command_help: str | None = None
    """In place of `help`, where that shows a value as only Python writes it."""
    alias: str | None = None
    """A second flag for it."""

    # These are filled in from the field that declares it.
    name: str = ""
    annotation: Any = None
    default: Any = None
    position: int = 0

    def require(self, value: object) -> None:
        if self.choices:
            require_one_of(self.name, value, self.choices())
        if self.check:
            self.check.require(self.name, value)


def option(default: Value, group: Group, help: str, **more: Any) -> Value:
    """Declare an entry as a field of a dataclass. `more` are the other fields of `Option`."""
    entry = Option(group=group, help=help, position=next(_positions), **more)
    return field(default=default, metadata={"option": entry})


def options_of(owner: type) -> dict[str, Option]:
    """The entries that a dataclass has or inherits, by name, in the order in which help lists them.

    A subclass may declare a field again to give it another default. The rest is still the table's.
    """
    entries = {
        each.name: each.metadata["option"]
        for base in owner.__mro__
        for each in vars(base).get("__dataclass_fields__", {}).values()
        if "option" in each.metadata
    }
    found = [
        replace(entries[each.name], name=each.name, annotation=each.type, default=each.default)
        for each in fields(owner)
        if each.name in entries
    ]
    groups = list(Group)
    found.sort(key=lambda each: (groups.index(each.group), each.position))
    return {each.name: each for each in found}


def documented(options: Iterable[Option]) -> str:
    """The lines of a docstring's `Args` section."""
    lines = []
    for each in options:
        text = f"{each.name}: {each.help}"
        if each.choices:
            text += f" The choices are {', '.join(map(repr, each.choices()))}."
        lines.append(textwrap.fill(text, 92, initial_indent=" " * 4, subsequent_indent=" " * 8))
    return "\n".join(lines)
