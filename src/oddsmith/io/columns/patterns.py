"""Regular expressions over a whole Arrow array of strings."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from oddsmith.linalg.arrays import Mask


def matches(values: Any, pattern: str) -> Mask:
    """Which values the pattern matches from end to end."""
    return np.asarray(pc.match_substring_regex(values, f"^({pattern})$").fill_null(False))


class Unreadable(Exception):
    """Which of an array's values cannot be read, and a remedy. The column knows their rows."""


def require_readable(sound: Mask, remedy: str) -> None:
    if not sound.all():
        raise Unreadable(~sound, remedy)


def evidence_counts(found: Mask, alone: bool) -> Any:
    """For each value, how many count as evidence of how it is written.

    That is all of its column's, unless each value is read as if it stood `alone`.
    """
    return found.astype(np.intp) if alone else np.full(len(found), np.count_nonzero(found))
