"""Telling record identifiers and free text from ordinary columns."""

import re

import numpy as np

from oddsmith.tables.columns import Column

# Whole numbers that never repeat may be years, doses or amounts, so they need a telling name too.
_IDENTIFIER_NAME = re.compile(
    r"(^|.* )(id|uuid|guid|uid|identifier|key|mrn)( no| number)?|id .*|unnamed \d+|index|idx|no"
    r"|(row|record|case|patient|subject|participant|respondent|customer|client|member|user|account"
    r"|loan|application|order|invoice|policy|serial|sample|passenger|employee)"
    r" ?(id|no|nr|num|number|code|names?)?"
)
# Prose under such a name is a person's details, which must not end up in a vocabulary.
_PERSONAL_NAME = re.compile(
    r"((full|first|last|patient|customer|client|employee|passenger) ?)?name|(.* )?address"
)
# Fewer rows than this can all differ by chance.
_FEWEST_DISTINCT = 10
_SAMPLED_LEVELS = 500
# In a script without spaces, a word is about this many characters.
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,2}")


def is_identifier(column: Column) -> bool:
    words = _name_in_words(column)
    named, is_text = _IDENTIFIER_NAME.fullmatch(words) is not None, column.kind() == "category"
    if not (named or is_text) or column.kind() == "date":
        return False
    labels = column.labels()
    counts = labels.counts()[:-1]
    rows, distinct = counts.sum(), np.count_nonzero(counts)
    if is_text:
        named = named or _PERSONAL_NAME.fullmatch(words) is not None
        return bool(distinct > rows / 2 and named) or bool(
            _FEWEST_DISTINCT <= rows <= distinct / 0.9
        )
    if not all(str(level).isdecimal() for level in labels.levels) or distinct < max(0.9 * rows, 3):
        return False
    # A bare "loan" or "account" may be an amount, which would not run through nearly every number.
    bare = " " not in words and not words.endswith(("id", "mrn", "key", "no", "number"))
    values = column.numbers()
    return not bare or bool(np.nanmax(values) - np.nanmin(values) < 2 * distinct)


def is_free_text(column: Column) -> bool:
    """Values of several words that seldom repeat, or long ones that come in great variety."""
    if column.kind() != "category" or _PERSONAL_NAME.fullmatch(_name_in_words(column)):
        return False
    labels = column.labels()
    counts = labels.counts()[:-1]
    present = np.flatnonzero(counts)
    varied = len(present) > counts.sum() / 2
    if len(present) < (_FEWEST_DISTINCT if varied else 50):
        return False
    sample = present[:: -(-len(present) // _SAMPLED_LEVELS)]
    words = np.mean([len(_UNSPACED.sub(" w ", str(labels.levels[at])).split()) for at in sample])
    return bool(words >= (3 if varied else 6))


def _name_in_words(column: Column) -> str:
    return (
        re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name)).strip().casefold()
    )
