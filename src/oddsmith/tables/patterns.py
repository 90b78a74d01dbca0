"""Regular expressions over a whole Arrow array of strings."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from oddsmith.design.arrays import Mask


def matches(values: Any, pattern: str) -> Mask:
    """Which values the pattern matches from end to end."""
    return np.asarray(pc.match_substring_regex(values, f"^({pattern})$").fill_null(False))


class Unreadable(Exception):
    """Which of an array's values cannot be read, and a remedy. The column knows their rows."""


def require(sound: Mask, remedy: str) -> None:
    if not sound.all():
        raise Unreadable(~sound, remedy)
