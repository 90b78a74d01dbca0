"""A column read as labels, and the rules for when two labels are the same."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.options.table import Label
from oddsmith.util.caching import cached_property

ValueLabels: TypeAlias = Mapping[Label, str]
"""The label of each code that has one."""

PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{IDEOGRAPHIC SPACE}"
NOT_AVAILABLE = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"])
"""What stands for a missing value even among words, in lower case."""
MISSING_MARKERS = NOT_AVAILABLE | {"none", ".", "-", "--"}
"""What stands for a missing value among numbers, in lower case."""


# Normalising sorts each run of combining marks, which takes minutes for a very long one. No
# language needs so many on one letter, so a longer run of marks and symbols is taken in pieces.
_LONGEST_RUN = 32
_RUN = re.compile(rf"((?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){{{_LONGEST_RUN}}})")


class ValueLabel(str):
    """A level that also answers to the code that a Stata, SPSS or SAS file stores for it."""

    code: Label

    @classmethod
    def of(cls, label: str, code: Label) -> "ValueLabel":
        level = cls(label)
        level.code = code
        return level


@dataclass(frozen=True)
class Labels:
    """A column as its distinct levels, and a code for each row."""

    codes: Indices
    """Positions in `levels`; -1 where the value is missing."""
    levels: Sequence[Label]
    """In their declared order, or else sorted. Some may not occur."""
    respelt: tuple[str, ...] = ()
    """Other spellings that were taken for one of the levels."""
    repeats: Floats | None = None
    """In a stand-in, how many rows each of its rows stands for."""
    whole: "Labels | None" = None
    """If these are of one part of a table, the labels of the stand-in for all its parts."""

    def part(self, codes: Indices) -> "Labels":
        """The labels of one part, which shares these levels."""
        return Labels(codes, self.levels, self.respelt, whole=self)

    def counts(self, weights: Floats | None = None) -> Floats:
        """The weight of each level, followed by that of the missing values."""
        return self._rows if weights is None else self._tally(weights)

    def recoded(self, new_codes: Sequence[int], missing: int = -1) -> Indices:
        """Each row's code, given a new code for each level and one for missing values."""
        if missing == -1 and list(new_codes) == list(range(len(new_codes))):
            return self.codes
        return np.array([*new_codes, missing], dtype=np.int32)[self.codes]

    def without(self, absent: Sequence[Label]) -> "Labels":
        keys = set(map(label_key, absent))
        codes = [-1 if label_key(level) in keys else at for at, level in enumerate(self.levels)]
        return replace(self, codes=self.recoded(codes))

    def take(self, rows: Indices) -> "Labels":
        codes = self.codes[rows]
        return self.whole.part(codes) if self.whole else Labels(codes, self.levels)

    def once(self, function: Callable[["Labels"], Any]) -> Any:
        """The result of a function of the whole table's labels, computed once for all its parts."""
        whole = self.whole or self
        results = vars(whole).setdefault("_found", {})
        if function not in results:
            results[function] = function(whole)
        return results[function]

    @cached_property
    def _rows(self) -> Any:
        """The number of rows of each level. For two levels, comparing is faster than `bincount`."""
        if len(self.levels) > 2 or self.repeats is not None:
            return self._tally(self.repeats)
        return np.array([np.count_nonzero(self.codes == c) for c in (*range(len(self.levels)), -1)])

    def _tally(self, weights: Floats | None) -> Any:
        counts = np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.levels) + 1)
        return np.append(counts[1:], counts[0])


def plain_number(value: float) -> int | float:
    """1 for 1.0, so that a label is the same whether or not its column has gaps."""
    return int(value) if abs(value) < 2**63 and value == int(value) else value


def is_missing_marker(label: Label) -> bool:
    """Whether a label such as "NA" means "not available", unless a model has it as a level."""
    return isinstance(label, str) and label[:9].casefold() in NOT_AVAILABLE


def has_value_labels(labels: Sequence[Label | None]) -> bool:
    return ValueLabel in map(type, labels)


_ANSWERS = [{yes: 1, no: 0} for yes, no in (("yes", "no"), ("y", "n"), ("t", "f"))]


class KnownLabels:
    """Finds labels among those that a model knows.

    The exact spelling is tried first. Failing that, 1, "1.0" and "TRUE" agree, as do "Yes" and
    "yes", unless that would match more than one of the known labels. Where those are only yes and
    no, 1 and 0 stand for them, as do true and false.
    """

    def __init__(self, known: Sequence[Any]) -> None:
        self._known = known
        self._exact = {str(label): at for at, label in enumerate(known) if label is not None}

    def places(self, found: Sequence[Label]) -> list[int | None]:
        """The position of each label among the known ones, or `None`.

        Value labels are matched by their codes instead, if more of those match.
        """
        places = list(map(self._place, found))
        if None not in places or has_value_labels(found) == has_value_labels(self._known):
            return places
        known_codes = KnownLabels([getattr(label, "code", label) for label in self._known])
        by_code = [known_codes._place(getattr(label, "code", label)) for label in found]
        return by_code if by_code.count(None) < places.count(None) else places

    def _place(self, label: Any) -> int | None:
        place = self._exact.get(str(label))
        if place is None:
            key = label_key(label)
            return self._loose.get(key, self.booleans.get(key))
        return place

    @cached_property
    def booleans(self) -> dict[Any, int]:
        """The places of the keys 1 and 0 among yes and no, which a database may have typed so.

        Value labels have codes of their own.
        """
        for words in _ANSWERS:
            if self._loose.keys() <= words.keys() and not has_value_labels(self._known):
                return {words[str(key)]: at for key, at in self._loose.items() if at is not None}
        return {}

    @cached_property
    def _loose(self) -> dict[object, int | None]:
        """The position of each `label_key`, or `None` for a key that several labels share."""
        loose: dict[object, int | None] = {}
        for text, place in self._exact.items():
            key = label_key(text)
            loose[key] = None if key in loose else place
        return loose


def match_labels(found: Sequence[Label], known: Sequence[Label | None]) -> list[int | None]:
    """The position of each label among the `known`, or `None`. See `KnownLabels`."""
    return KnownLabels(known).places(found)


def label_key(label: Label) -> int | float | str:
    """A key that ignores letter case and padding, and is a number for a label that spells one."""
    text = normalized("NFKC", str(label)).strip().casefold()
    # Turkish i with and without a dot differ only in letter case, as they do in training.
    text = text.replace("i\N{COMBINING DOT ABOVE}", "i").replace(
        "\N{LATIN SMALL LETTER DOTLESS I}", "i"
    )
    if text in ("true", "false"):
        return int(text == "true")
    # Python would read "1_000", "nan" and "1e5", which are more likely codes than numbers here.
    if text.removeprefix("-").replace(".", "", 1).isdecimal() and len(text) < 40:
        return float(text) if "." in text else int(text)
    return label if isinstance(label, float) else text


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """A normal form of Unicode, in time that grows only with the length of the text."""
    if len(text) < 2 * _LONGEST_RUN or text.isascii():
        return unicodedata.normalize(form, text)
    return "".join(unicodedata.normalize(form, piece) for piece in _RUN.split(text))
