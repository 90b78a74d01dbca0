"""The rules that say what a column of text holds: numbers, booleans, dates or labels.

They look only at the distinct values and their counts, so they give the same answer for a column in
memory and for the tally of one that is streamed. A column in which nearly all values are numbers is
called a number, and likewise for dates. Reading it then fails with the stray word and its row,
which is more use than a category with a level for every number.
"""

from itertools import compress
from statistics import mode
from typing import Any

import numpy as np
import pyarrow.compute as pc

from oddsmith.io.columns.base import ColumnKind
from oddsmith.io.columns.dates import LIKE_A_DATE, are_dates
from oddsmith.io.columns.numerals import BOOLEAN, LIKE_A_NUMERAL, NUMERAL, split_units
from oddsmith.io.columns.patterns import matches
from oddsmith.linalg.arrays import Floats, Mask

# Up to this many distinct numbers beside a common word make a scale, such as 0, 1, 2, "3+".
_LONGEST_SCALE = 12
# Beside so few distinct numbers, words in up to this share of the rows are taken for mistakes.
_RARE_WORDS = 0.02
_MOST_UNITS, _SAMPLED = 3, 200
_INTEGER, _ZERO_PADDED = r"[+-]?\d+", r"0\d+"
_LETTERS_AND_DIGITS = r"\pL.*\d.*|\d.*\pL.*"


def kind_of_plain_numbers(texts: Any, numbers: Floats) -> ColumnKind:
    """They are amounts, unless all are whole and some have a leading zero, as postcodes do."""
    # A fraction usually shows in the first rows, which saves looking at the rest.
    if any((part > np.floor(part)).any() for part in (numbers[:100], numbers)):
        return "number"
    return "category" if matches(pc.unique(texts), _ZERO_PADDED).any() else "number"


def kind_of_texts(distinct: Any, counts: Floats, is_marker: Mask, typed: bool) -> ColumnKind:
    """What a column with these distinct values holds.

    Args:
        distinct: An Arrow array of the values that are not empty.
        counts: The number of rows that hold each.
        is_marker: Which of them, such as "NA", would mean a missing value among numbers.
        typed: Whether the source has types, so that digits kept as text are meant as labels.
    """
    present = ~is_marker
    if not present.any():
        return "category" if len(distinct) > 1 else "number"

    # Arrow compiles a pattern for each call, which would be most of a small fit's work. So Python
    # first checks whether any value of a sample even looks like a date or a number.
    step = -(-len(distinct) // _SAMPLED)
    sample = distinct[::step]
    texts = sample.to_pylist()
    may_be_boolean = (text[0] in "tTfF" for text in compress(texts, present[::step]))
    if all(may_be_boolean) and matches(distinct, BOOLEAN)[present].all():
        return "boolean"
    has_dates = any(map(LIKE_A_DATE.match, texts)) and are_dates(sample).any()
    if has_dates and _are_most(are_dates(distinct), present, counts):
        return "date"
    has_numbers = any(map(LIKE_A_NUMERAL.match, texts)) and matches(sample, NUMERAL).any()
    if has_numbers and _are_amounts(distinct, counts, present, typed):
        return "number"
    return "category"


def _are_amounts(distinct: Any, counts: Floats, present: Mask, typed: bool) -> bool:
    """Whether values that look like numbers are amounts, and not codes such as 007 and 12A."""
    numeric = matches(distinct, NUMERAL)
    bare, units = split_units(distinct)
    are_whole = matches(bare, _INTEGER)[numeric].all()
    endings = units.filter(numeric)
    # Among a few values, or whole numbers with many endings, only the commonest ending is a unit.
    if len(endings) <= _LONGEST_SCALE or (are_whole and len(pc.unique(endings)) > _MOST_UNITS):
        unit = mode(endings.to_pylist())
        if len(unit) == 1 and unit.isalpha():  # A single letter makes a code, as in 4G and 12A.
            unit = ""
        numeric = numeric & (np.asarray(pc.equal(units, unit)) | matches(units, r"\p{Sc}"))

    if typed and matches(distinct, _INTEGER).all():
        return False
    if (are_whole or numeric[present].all()) and matches(distinct, _ZERO_PADDED).any():
        return False
    codes = ~numeric & matches(distinct, _LETTERS_AND_DIGITS)
    if codes.sum() > (2 if are_whole else _LONGEST_SCALE):
        return False
    return _are_most(numeric, present, counts)


def _are_most(readable: Mask, present: Mask, counts: Floats) -> bool:
    """Whether the `readable` values so outnumber the others that those are stray words."""
    words = present & ~readable
    readable_rows, word_rows = counts[readable].sum(), counts[words].sum()
    has_most_rows = readable_rows > 2 * word_rows
    if readable.sum() > _LONGEST_SCALE:
        return bool(has_most_rows or readable.sum() > 2 * words.sum())
    return bool(has_most_rows and word_rows <= max(1, _RARE_WORDS * readable_rows))
