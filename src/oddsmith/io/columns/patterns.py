"""What the parsers of numbers and dates share: regular expressions over an Arrow array of text."""

import re
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

from oddsmith.linalg.arrays import Mask

_IN_ASCII = {r"\pL": "A-Za-z", r"\p{Ll}": "a-z", r"\p{Sc}": "$", r"\p{Zs}": " "}
_CLASS = "|".join(map(re.escape, _IN_ASCII))


def matches(values: Any, pattern: str) -> Mask:
    """Which values the pattern matches from end to end."""
    return filled(pc.match_substring_regex(values, suited(f"^({pattern})$", values)), False)


def suited(pattern: str, values: Any) -> str:
    """The pattern with plainer classes if all the values are ASCII, when it matches the same.

    Arrow compiles a pattern for each call, and takes many milliseconds over Unicode's classes.
    """
    is_ascii = r"\p" in pattern and pc.all(pc.string_is_ascii(values)).as_py()
    return _for_ascii(pattern) if is_ascii else pattern


@cache
def _for_ascii(pattern: str) -> str:
    def plain(found: re.Match[str]) -> str:
        members = re.sub(_CLASS, lambda each: _IN_ASCII[each[0]], found[0])
        return f"[{members}]" if found[0] in _IN_ASCII else members

    # A class may stand alone, or among the members of a set. Other escapes are stepped over.
    return re.sub(rf"{_CLASS}|\\.|\[(?:\\.|[^\]])*\]", plain, pattern)


def filled(values: Any, fill: Any) -> Any:
    """As a NumPy array, with this in place of any null."""
    return np.asarray(values.fill_null(fill) if values.null_count else values)


class Unreadable(Exception):
    """Holds a mask of the values that cannot be read, and a remedy.

    The parsers see only distinct values. `TextColumn` turns this into an error that names the rows.
    """


def require_readable(sound: Mask, remedy: str) -> None:
    if not sound.all():
        raise Unreadable(~sound, remedy)


def evidence_counts(found: Mask, alone: bool) -> Any:
    """For each value, how many of the `found` values count as evidence of how it is written.

    All those of its column count, unless each value is read as if it stood `alone`.
    """
    return found.astype(np.intp) if alone else np.full(len(found), np.count_nonzero(found))
