"""Python's matching of cells to levels, as tables for targets that know nothing of Unicode.

A target looks a cell up among the spellings that training had. One that it does not find is a new
level only if it fits the `proof` or none of the `doubts`, as Python might take it for a known one.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby

from oddsmith.io.columns import label_key, match_labels, plain_number
from oddsmith.io.columns.labels import PADDING, KnownLabels
from oddsmith.terms.algebra import ExportedColumn, iso_days
from oddsmith.terms.columns.markers import markers_among
from oddsmith.util.caching import cached_property

DOUBT = -1
"""The place of a cell of which Python's reading is not certain."""
EXACT_INTEGERS = 2.0**53

# The digits, and the letters of Latin, Greek and Cyrillic.
_WITH_CASE = "09", "AZ", "az", "\u00c0\u01c3", "\u0386\u03ce", "\u0400\u045f", "\u1ea0\u1ef9"
# Those of Hebrew, Arabic, Japanese, Chinese and Korean that have no other form.
_WITHOUT_CASE = (
    *("\u05d0\u05ea", "\u0621\u064a", "\u3041\u3096", "\u30a1\u30fc", "\u4e00\u9fff"),
    "\uac00\ud7a3",
)
_KOREAN_PARTS = "\u1100\u11ff"
_PADDED_NUMERALS = "0?*", "-0*", ".*", "-.*", "*.*0", "*[0-9]."


class Spellings:
    """Each table gives a place: that of a level, `missing`, `new` or `DOUBT`."""

    def __init__(self, source: ExportedColumn, levels: Sequence[str], scores_new: bool) -> None:
        self.scores_new = scores_new
        self.levels, self.missing, self.new = levels, len(levels), len(levels) + 1
        self._source, self._keys = source, list(map(label_key, levels))
        self._absent = set(map(label_key, source.absent))
        counts = Counter([*self._keys, *self._absent])
        self._places = KnownLabels(levels).booleans | dict.fromkeys(self._absent, self.missing)
        self._places |= {
            key: place if counts[key] == 1 else DOUBT for place, key in enumerate(self._keys)
        }

    @cached_property
    def exact(self) -> dict[str, int]:
        """Levels that only their spelling tells apart. These come first."""
        pairs = enumerate(zip(self.levels, self._keys, strict=True))
        return {level: place for place, (level, key) in pairs if self._places[key] == DOUBT}

    @cached_property
    def written(self) -> dict[str, int]:
        """What training had, with the markers of gaps if it had any or they might pass for new."""
        texts = *self.levels, *self._source.spellings, *map(str, self._source.absent)
        gaps = dict.fromkeys(["", *sorted(markers_among(self.levels))], self.missing)
        texts += (
            *self._plain_keys(),
            *(gaps if self.scores_new or self._source.may_have_gaps else [""]),
        )
        found = {text: self._place(text, gaps) for text in texts}
        return {text: place for text, place in found.items() if place is not None}

    @cached_property
    def folded(self) -> dict[str, int]:
        """The same in lower case and without spaces around, whichever letters a target lowers."""
        return {
            form: place
            for text, place in self.written.items()
            for form in _lowered(text.strip(" "))
        }

    @cached_property
    def numbers(self) -> dict[float, int]:
        """The place of each cell that is a number and not text, up to `EXACT_INTEGERS`."""
        values = [float(key) for key in self._places if not isinstance(key, str)]
        for level in self.levels:
            with suppress(ValueError):
                values.append(float(level))
        values = [value for value in values if abs(value) < EXACT_INTEGERS]
        places = match_labels(list(map(plain_number, values)), self.levels)
        return {
            value: self.missing if value in self._absent else DOUBT if place is None else place
            for value, place in zip(values, places, strict=True)
            if place is not None or value in self._places
        }

    @cached_property
    def days(self) -> dict[float, int]:
        """The place of each level that is a date."""
        found = {iso_days(level): place for place, level in enumerate(self.levels)}
        return {day: place for day, place in found.items() if not math.isnan(day)}

    @cached_property
    def doubts(self) -> list[str]:
        """Patterns, in the syntax of a shell, for cells that may be a level in another spelling."""
        listed = set("".join(self.folded))
        # Such a letter can only be itself, so a cell that is a level would have been found.
        fixed = {e for e, folded in _folds().items() if folded == e and e in listed}
        letters = _ranges(sorted(e for e in fixed | self._foreign if not e.isascii()))
        has_numerals = any(not isinstance(key, str) for key in self._places)
        blocks = "".join(map("-".join, _WITHOUT_CASE))
        return [f"*[^ -~{letters}{blocks}]*", *_PADDED_NUMERALS * has_numerals]

    @cached_property
    def proof(self) -> str:
        """The pattern for cells that have a letter which no level has in any form."""
        blocks = [tuple(each) for each in (*_WITHOUT_CASE, _KOREAN_PARTS)]
        has_any = any(low <= each <= high for each in self._alphabet for low, high in blocks)
        whole = "" if has_any else "".join(map("-".join, blocks))
        return f"*[{_ranges(sorted(self._foreign))}{whole}]*"

    @cached_property
    def _alphabet(self) -> set[str]:
        keys = (*self._places, *markers_among(self.levels), *self.folded, "0.-")
        text = "".join(map(str, keys))
        return {*text, *unicodedata.normalize("NFD", text)}

    @cached_property
    def _foreign(self) -> set[str]:
        forms = ((each, unicodedata.normalize("NFD", folded)) for each, folded in _folds().items())
        return {each for each, form in forms if not self._alphabet.issuperset(form)}

    def _place(self, text: str, gaps: dict[str, int]) -> int | None:
        if (place := self._places.get(label_key(text))) is not None:
            return place
        bare = text.strip(PADDING)
        return self._places.get(label_key(bare), gaps.get(bare.lower()))

    def _plain_keys(self) -> Iterator[str]:
        """What Python compares, unless that has a letter which a database's encoding may lack."""
        letters = set("".join([*self.levels, *self._source.spellings]).lower())
        for key in self._places:
            if isinstance(key, str):
                yield from [key] * all(each.isascii() or each in letters for each in key)
            else:
                yield from [str(key), *[f"{key}.0"] * isinstance(key, int)]
                yield from [str(bool(key)).lower()] * (key in (0, 1))


def as_regex(globs: Iterable[str]) -> str:
    """A regular expression that is found in whatever text one of these patterns fits."""
    wild = {"*": ".*", "?": ".", ".": "[.]", "+": "[+]", "$": "[$]"}
    each = (re.sub(r"\[.*?\]|.", lambda part: wild.get(part[0], part[0]), own) for own in globs)
    return "|".join(f"^{own}$".removeprefix("^.*").removesuffix(".*$") for own in each)


def _lowered(text: str) -> list[str]:
    """As engines do it: for ASCII alone, a letter at a time, or by all of Unicode's rules."""
    if text.isascii():
        return [text.lower()]
    return [text.encode().lower().decode(), "".join(each.lower()[0] for each in text), text.lower()]


@cache
def _folds() -> dict[str, str]:
    points = (point for block in _WITH_CASE for point in range(ord(block[0]), ord(block[1]) + 1))
    return {chr(point): str(label_key(chr(point))) for point in points}


def _ranges(characters: Iterable[str]) -> str:
    runs = groupby(enumerate(characters), lambda pair: ord(pair[1]) - pair[0])
    listed = ([each for _, each in run] for _, run in runs)
    return "".join(f"{run[0]}-{run[-1]}" if run[2:] else "".join(run) for run in listed)
