"""Telling identifiers and free text from ordinary columns.

As a rule, neither the name nor the values are enough alone: `hours` may run from 1 to n, and
`store_id` may have three values. The less a name says, the more the values must show.
"""

import re

import numpy as np

from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.linalg.arrays import Floats
from oddsmith.notes.columns import WhyLeftOut
from oddsmith.terms.columns.markers import without_markers
from oddsmith.terms.columns.notation import learn_notation
from oddsmith.terms.columns.personal import are_contacts, are_people, mostly
from oddsmith.terms.text.alphabet import UNSPACED_LETTERS

_PERSON = (
    "(patient|subject|subj|participant|respondent|person|individual|customer|client|member|user"
    "|employee|student|passenger|borrower|applicant|donor)"
)
_RECORD = (
    "(row|record|rec|case|obs|observation|account|acct|loan|application|order|invoice|policy|claim"
    "|serial|sample|specimen|transaction|ticket|card|contract|household|encounter|passport"
    "|file|chart|hospital|study|registration|reference|s|sl|sr|seq)"
)
_NUMBER = "(no|nr|nbr|num|number|code|ref)"
# Each of these is matched against a column's name as `_in_words` gives it.
_OF_A_PERSON = re.compile(
    rf"(.* )?({_PERSON}|pat|pt|cust|emp) ?(id|key|{_NUMBER})|{_PERSON}|id( {_NUMBER})?"
    r"|usubjid|eid|seqn|(.* )?(mrn|ssn|nhs (no|number))"
)
_OF_ANYTHING = re.compile(
    rf"(.* )?(id|uuid|guid|uid|identifier|iban)( .*)?|.* key|{_RECORD}id"
    rf"|id({_NUMBER}|{_PERSON}|{_RECORD})|unnamed \d+|row ?names?"
)
_OF_A_RECORD = re.compile(rf"(.* )?{_RECORD} ?{_NUMBER}")
# As in "schoolid", but not in "lipid" or "paid".
_JOINED_ID = re.compile(
    r"(?!.*([aou]id|acid|lipid|valid|solid|rapid|humid|grid|hybrid|covid|morbid|gravid|turbid"
    r"|cerid|chlorid|\b[bkm]id)$).*\wid"
)
# Names of amounts that merely mention an identifier, as in "days_id_publish" and "user_id_count".
_QUANTITY = re.compile(
    r"(days|months|years|age|n|num|count|total|mean|avg) (?!id$).*"
    r"|.* (days|age|count|freq|frequency|length|mean|rate|score)"
)
_MAYBE_AN_AMOUNT = re.compile(rf"{_RECORD}(?<!\bs)(?<!\bs[lr])|index|idx|key|code|no|nr|level 0|")
# What R, Spark and DuckDB call a first column that has no name. A lower-case x is a predictor.
_PLACEHOLDER = re.compile(r"X(\.?1)?|V1|\.\.\.1|_c0|column0+")
_TELEPHONE = re.compile(rf"(.* )?((tele|cell|mobile )?phone|tel|mobile|fax|msisdn)( ?{_NUMBER})?")
_PERSONAL = re.compile(
    rf"(.* )?((full|first|last|middle|given|family|maiden|sur|fore|nick|{_PERSON}) ?name|address)"
)
# What a row may describe. A column with such a name is a count only if its values repeat.
_UNIT = re.compile(
    r"wom[ae]n|m[ae]n|child|baby|infant|mother|father|parent|couple|pupil|worker|farmer|voter"
    r"|family|firm|company|house|animal|mouse|rat|cow|plant|tree|unit|item|entry|number|num|line"
)
# What may well run from 1 to n, and still be a predictor.
_SEQUENCE = re.compile(
    r"\w{,2}\d*|(.* )?(time|trend|period|(second|minute|hour|day|week|month|quarter|year)s?|age"
    r"|dose|rank|order|position|step|trial|round|wave|size|amount|value|score|count)( .*)?"
)
_TELLING = _OF_A_PERSON, _OF_ANYTHING, _OF_A_RECORD, _JOINED_ID, _TELEPHONE, _MAYBE_AN_AMOUNT
_ANY_TELLING = re.compile("|".join(each.pattern for each in (*_TELLING, _UNIT)))

_SERIAL_CODE = re.compile(r"[^\W\d]{0,12}[ #_/-]?\d+([_/-]\d+)*[a-zA-Z]?")
_LONG_CODE = re.compile(r"[^\W\d]{1,12}[#_-]?\d{4,}|\d{7,}")
# Tickets such as 113803, PC 17599 and A/5 21171.
_MIXED_CODE = re.compile(r"([^\W\d].{0,15})?\d{2,}[\w-]*|\d+[-_/ ]?[^\W\d]+[-_/ ]?\d+")
_RANDOM_CODE = re.compile(r"\{?[0-9a-f]{8}(-?[0-9a-f]{4}){2,}[0-9a-f]*\}?", re.IGNORECASE)

_HUMP, _MARKS = re.compile(r"(?<=[a-z])(?=[A-Z])"), re.compile(r"[\W_]+")

# Fewer rows than this can all differ by chance, and fewer values than this are a handful.
_FEWEST_DISTINCT = 10
# Up to this many values, as of shops or products, are a category even if they are called IDs.
_MOST_LEVELS = 20
# A code that more rows than this share, on average, more likely marks a kind than a record.
_MOST_REPEATS = 20
_SAMPLED_LEVELS = 500
# From this many rows, a column that runs from 1 to n numbers them, whatever it is called.
_NUMBERED_ROWS = 100
# In a script without spaces, a word is about this many characters.
_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]{{1,2}}")


def is_identifier(column: Column) -> bool:
    kind = column.kind()
    if column.declared:
        return _are_personal(column)
    if kind == "category":
        return _labels_identify(column)
    if kind != "number":
        return False
    return _numbers_identify(column) if may_identify(column.name) else _numbers_rows(column)


def may_number_rows(values: Floats) -> bool:
    """Whether a column with these among its values could be the row numbers.

    Only the first values are looked at, as most columns fail there.
    """
    first = values[:_NUMBERED_ROWS]
    is_whole = bool(((first >= 1) & (first == np.rint(first))).all())
    return is_whole and len(np.unique(first)) == len(first)


def may_identify(name: str) -> bool:
    """Whether a column of numbers with this name is an identifier if its values look like one."""
    words = _in_words(name)
    telling = _ANY_TELLING.fullmatch(words) or _PLACEHOLDER.fullmatch(name)
    return bool(telling and not _QUANTITY.fullmatch(words))


def identifier_reason(column: Column) -> WhyLeftOut:
    """Whether an identifier names single rows, or groups of rows such as a patient's visits."""
    rows, distinct = _rows_and_distinct(column)
    return "record identifier" if distinct >= 0.9 * rows else "shared identifier"


def is_free_text(column: Column) -> bool:
    """Values of several words that seldom repeat, or long ones that come in great variety."""
    if column.kind() != "category":
        return False
    rows, distinct = _rows_and_distinct(column)
    varied = distinct > rows / 2
    if distinct < (_FEWEST_DISTINCT if varied else 50):
        return False
    sample = _sample(column)
    words = np.mean([len(_UNSPACED.sub(" w ", value).split()) for value in sample])
    if words < (3 if varied else 6):
        return False
    # A person's details must not end up in a vocabulary.
    name = _in_words(column.name)
    named = name == "name" or _PERSONAL.fullmatch(name)
    return not (named or are_contacts(sample) or are_people(sample))


def _numbers_identify(column: Column) -> bool:
    """Whether a column of numbers, with a name that `may_identify`, has an identifier's values."""
    name, notation = _in_words(column.name), learn_notation(column)
    values = notation.values(column)
    are_amounts = ~np.isnan(values) & ~np.isin(values, list(notation.codes.values()))
    values = values[are_amounts]
    if not len(values) or any((part != np.rint(part)).any() for part in (values[:100], values)):
        return False
    present = np.unique(values)
    count = len(values) if column.repeats is None else column.repeats @ are_amounts
    rows, distinct = column.full_counts(count, len(present))
    low, high = present[0], present[-1]
    unique = distinct >= max(0.9 * rows, 3)
    if _TELEPHONE.fullmatch(name):
        return bool(np.median(present) >= 1e6)
    if _PLACEHOLDER.fullmatch(column.name):
        return bool(distinct == rows >= _FEWEST_DISTINCT and low >= 0 and high < 5 * rows)
    if _OF_A_PERSON.fullmatch(name):
        return unique or distinct >= _FEWEST_DISTINCT
    if _OF_ANYTHING.fullmatch(name):
        return unique or distinct > _MOST_LEVELS
    if _OF_A_RECORD.fullmatch(name) or _JOINED_ID.fullmatch(name):
        # "order_number" may count a customer's orders, in which case low values abound.
        serial = low >= 1000 or rows <= _MOST_REPEATS * distinct or name.endswith("id")
        return unique or bool(distinct > _MOST_LEVELS and serial)
    # The name says little. But amounts would not use up nearly every number in their range.
    return bool(unique and high - low < 2 * distinct and low >= 0)


def _numbers_rows(column: Column) -> bool:
    """Whether it runs from 1 to about the number of rows, and is not named like a predictor."""
    values = column.values if isinstance(column, NumberColumn) else getattr(column, "plain", None)
    if values is None or not may_number_rows(values):
        return False
    rows, distinct = _rows_and_distinct(column)
    # Some rows may have been left out, and a stream only estimates its distinct values.
    runs = _NUMBERED_ROWS <= rows <= distinct / 0.9 and values.min() >= 1
    return runs and values.max() <= rows / 0.9 and not _SEQUENCE.fullmatch(_in_words(column.name))


def _are_personal(column: Column) -> bool:
    """A declared category is a predictor, unless its levels are people."""
    (rows, distinct), name = _rows_and_distinct(column), _in_words(column.name)
    if distinct < 2:
        return False
    if _FEWEST_DISTINCT <= rows <= distinct / 0.9:
        return True
    sample = _sample(column)
    if are_contacts(sample):
        return True
    is_few_rows_each = _OF_A_PERSON.fullmatch(name) and rows <= _MOST_REPEATS * distinct
    is_named = is_few_rows_each or _PERSONAL.fullmatch(name) or _TELEPHONE.fullmatch(name)
    return distinct >= _FEWEST_DISTINCT and bool(is_named or are_people(sample))


def _labels_identify(column: Column) -> bool:
    """Whether a column of labels is an identifier. The strongest signs are tried first."""
    rows, distinct = _rows_and_distinct(column)
    if _FEWEST_DISTINCT <= rows <= distinct / 0.9:
        return True
    if distinct < 2:
        return False
    sample = _sample(column)
    if are_contacts(sample):
        return True
    if distinct < _FEWEST_DISTINCT and distinct <= rows / 2:
        return False
    name = _in_words(column.name)
    person = _OF_A_PERSON.fullmatch(name)
    if _PERSONAL.fullmatch(name) or (person and mostly(_SERIAL_CODE, sample)):
        return True
    named = person or name == "name" or _OF_ANYTHING.fullmatch(name) or _TELEPHONE.fullmatch(name)
    record = _OF_A_RECORD.fullmatch(name) or _JOINED_ID.fullmatch(name)
    hinted = record or _MAYBE_AN_AMOUNT.fullmatch(name)
    if (named or hinted) and distinct > rows / 2:
        return True
    if distinct >= _FEWEST_DISTINCT and are_people(sample):
        return True
    if distinct <= _MOST_LEVELS:
        return False
    if mostly(_RANDOM_CODE, sample) or (distinct > rows / 2 and mostly(_MIXED_CODE, sample)):
        return True
    if named and rows <= _MOST_REPEATS * distinct:
        return True
    if record or named:
        return mostly(_SERIAL_CODE, sample)
    code = _SERIAL_CODE if hinted else _LONG_CODE
    return rows <= _MOST_REPEATS * distinct and mostly(code, sample)


def _rows_and_distinct(column: Column) -> tuple[int, int]:
    counts = without_markers(column.labels()).counts()[:-1]
    return column.full_counts(counts.sum(), np.count_nonzero(counts))


def _sample(column: Column) -> list[str]:
    """Some of the values that occur, evenly spread over the levels."""
    labels = column.labels()
    present = np.flatnonzero(labels.counts()[:-1])
    return [str(labels.levels[at]) for at in present[:: -(-len(present) // _SAMPLED_LEVELS)]]


def _in_words(name: str) -> str:
    """A column's name as lower-case words: "patient id" for PatientID and patient_id."""
    return _MARKS.sub(" ", _HUMP.sub(" ", name)).strip().casefold()
