"""What an entry in the table of options holds, and how the table is read."""

import textwrap
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, fields, replace
from enum import Enum
from itertools import count
from typing import Any, Literal, TypeAlias, TypeVar

from oddsmith.options.checks import Check, require_one_of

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
