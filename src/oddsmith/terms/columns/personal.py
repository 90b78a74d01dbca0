"""Recognising values that point to a person, which a model must not save or show."""

import re
from collections.abc import Sequence

import numpy as np

from oddsmith.linalg.arrays import Floats, Mask

OTHER = "(other)"
"""The level that pools the labels that are too personal to be saved."""

_CONTACT = re.compile(
    r"""(.*<)?[^\s@<]+@[^\s@]+\.[a-z]{2,}>?                  # an e-mail address
    | (\+\d{1,3}[ .-]?|00?1[ .-])?(\(\d{2,5}\)\ ?|\d{2,5}[ .-])
      \d{3,4}[ .-]\d{3,4}(\ ?x\d+)?                          # a telephone number in groups
    | \+\d[\d ().-]{8,18} | 0\d{1,4}([ ./-]?\d){8,9}         # one with a country or trunk code
    | \d{3}-\d{2}-\d{4}                                      # a social security number
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"\d+\w?,? (\S+ ){1,3}(street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court)"
    r"\b.{0,50}",
    re.IGNORECASE,
)
_DATE_OF_BIRTH = re.compile(r"\b(d\.?o\.?b|born)\b\W*\d", re.IGNORECASE)
_WITHOUT_DIGITS = re.compile(r"\D{2,80}")
_PARTICLES = frozenset(
    ["al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"]
)
# Titles, and given names that are common in some part of the world. Capitals alone would not tell
# "Mary Smith" from "New York", and a few of these turn up in any list of people.
_NAME_WORDS = """
    mr mrs ms miss dr prof sir
    aaron adam ahmed aisha alan albert alex alexander ali alice amanda amir amy ana andrea andrew
    angela ann anna anne anthony antonio arthur ashley barbara ben benjamin betty bill bob brian
    carl carla carlos carol catherine charles chen chloe chris christopher claire clara dan daniel
    dave david deborah diana diego donald donna dorothy edward elena elizabeth emily emma eric eva
    eve fatima francesco frank gary george giovanni giuseppe grace hannah hans harry hassan helen
    henry hiroshi ian ibrahim isabel isabella ivan jack jacob james jan jane jason jean jeff jeffrey
    jennifer jessica jim joe john jonathan jorge jose josé joseph joshua juan julia julie karen
    karl kate katherine kenneth kevin kim laura li liam linda lisa lucas lucy luis marco margaret
    maria maría marie mario mark martin mary matthew mei melissa mia michael michelle miguel mike
    mohamed mohammed muhammad nancy nicholas nicole nina noah olga oliver olivia omar pablo patricia
    patrick paul pedro peter pierre priya rachel rahul raj rebecca richard robert rosa ruth ryan sam
    samuel sandra sara sarah scott sofia sophia sophie stephanie stephen steve steven susan thomas
    tim timothy tom wei william yuki zoe
"""
_GIVEN_NAMES = frozenset(_NAME_WORDS.split())
# Shares of a column's values.
_MOST, _SOME = 0.8, 0.2
# A label is rare, or lone, with few rows. The first two are counts, and the others shares of all
# rows.
_FEW_ROWS, _LONE_ROWS, _RARE, _LONE = 10, 2, 0.05, 0.01
_MANY_LABELS = 5
_REMARK_WORDS, _LONG_LABEL, _SEARCHED = 4, 40, 300
# Letters that are not part of a code such as K7003.
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}[^\s\d]*(?!\S)")
_OF_REMARKS = re.compile(r"(?<![a-z])(note|remark|comment|specify|memo|name)s?(?![a-z])", re.I)


def mostly(pattern: re.Pattern[str], values: Sequence[str]) -> bool:
    """Whether nearly all the values match. It stops as soon as too many have failed."""
    spare = (1 - _MOST) * len(values)
    for value in values:
        spare -= pattern.fullmatch(value) is None
        if spare < 0:
            return False
    return True


def are_contacts(values: Sequence[str]) -> bool:
    """Whether nearly all are e-mail addresses, telephone numbers or social security numbers."""
    return mostly(_CONTACT, values)


def are_people(values: Sequence[str]) -> bool:
    """Whether they are people's names, or their addresses."""
    return _are_names(values) or mostly(_ADDRESS, values)


def _are_names(values: Sequence[str]) -> bool:
    """Whether each is a few capitalised words, among which given names or titles are common."""
    if not mostly(_WITHOUT_DIGITS, values):
        return False
    spelt = [re.findall(r"[^\W\d_]+", value) for value in values]
    shaped = [
        words
        for words in spelt
        if len(words) <= 7 and all(word[0].isupper() or word in _PARTICLES for word in words)
    ]
    known = sum(any(map(_is_name_word, words)) for words in shaped)
    return len(shaped) >= _MOST * len(values) and known >= _SOME * len(values)


def _is_name_word(word: str) -> bool:
    """Two capitals, as in MS, are an abbreviation."""
    return word.casefold() in _GIVEN_NAMES and not (len(word) == 2 and word.isupper())


def is_private(label: str, rows: float) -> bool:
    """Whether a value that so many rows hold describes a few people, judged by itself alone."""
    return rows < _FEW_ROWS and (_is_personal(label) or _is_remark(label))


def private_labels(
    name: str, labels: Sequence[str], sizes: Floats, total: float, is_declared: bool
) -> Mask:
    """Which of a column's labels must not be written anywhere, given the rows of each.

    A rare level of a fixed list, such as a rare blood group, is not private. But many rare answers
    in words show that people wrote what they liked, unless the file declares them to be its levels.
    """
    is_rare = (sizes < _FEW_ROWS) & (sizes <= max(_RARE * total, 1))
    rare = np.flatnonzero(is_rare).tolist()
    worded = [at for at in rare if _WORD.search(labels[at])]
    lone = [at for at in worded if sizes[at] <= _LONE_ROWS]
    if _OF_REMARKS.search(name) or (len(lone) >= _MANY_LABELS and not is_declared):
        return is_rare
    remarks = [at for at in worded if _is_remark(labels[at])]
    private = np.zeros(len(labels), dtype=bool)
    private[rare] = [_is_personal(labels[at]) for at in rare]
    private[remarks] |= (len(remarks) >= _MANY_LABELS) | (sizes[remarks] <= _LONE_ROWS)
    phrases = [at for at in lone if len(_WORD.findall(labels[at])) > 1]
    private[phrases] |= sizes[phrases] <= _LONE * total
    return private


def _is_personal(label: str) -> bool:
    start = label[:_SEARCHED]
    is_name = " " in start and _are_names([start])
    return bool(is_name or any(each.search(start) for each in (_CONTACT, _ADDRESS, _DATE_OF_BIRTH)))


def _is_remark(label: str) -> bool:
    return len(label) > _LONG_LABEL or len(label.split()) >= _REMARK_WORDS
