"""What the parsers of numbers and dates share: regular expressions over an Arrow array of text."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from oddsmith.linalg.arrays import Mask


def matches(values: Any, pattern: str) -> Mask:
    """Which values the pattern matches from end to end."""
    return filled(pc.match_substring_regex(values, f"^({pattern})$"), False)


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
