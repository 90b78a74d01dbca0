"""Python's matching of cells to levels, as tables for targets that know nothing of Unicode.

A target trims a cell, makes the `replacements` and lowers the letters of ASCII. That folds it as
Python would, as far as these levels can tell, unless it holds a `doubtful` character.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby

from oddsmith.io.columns import MISSING_MARKERS, label_key, match_labels, plain_number
from oddsmith.io.columns.text import PADDING
from oddsmith.terms.algebra import ExportedColumn
from oddsmith.terms.columns.markers import markers_among
from oddsmith.util.caching import cached_property

DOUBT = -1
"""The place of a cell of which Python's reading is not certain."""
EXACT_INTEGERS = 2.0**53

_SYLLABLES, _JAMO = "[\uac00-\ud7a3]", range(0x1100, 0x1200)
_MARK = "([\u0300-\u036f])"


class Spellings:
    """Each table gives a place: that of a level, `missing`, `new` or `DOUBT`."""

    def __init__(self, source: ExportedColumn, levels: Sequence[str]) -> None:
        self.levels, self.missing, self.new = levels, len(levels), len(levels) + 1
        self._source, self._keys = source, list(map(label_key, levels))
        self._absent = set(map(label_key, source.absent))
        counts = Counter([*self._keys, *self._absent])
        self._places = dict.fromkeys(self._absent, self.missing) | {
            key: place if counts[key] == 1 else DOUBT for place, key in enumerate(self._keys)
        }

    @cached_property
    def exact(self) -> dict[str, int]:
        """Levels that only their spelling tells apart. These come first."""
        return {
            spelling: place
            for place, (level, key) in enumerate(zip(self.levels, self._keys, strict=True))
            if self._places[key] == DOUBT
            for spelling in (unicodedata.normalize("NFD", level), level)
        }

    @cached_property
    def folded(self) -> dict[str, int]:
        places = dict.fromkeys(sorted(markers_among(self.levels)), self.missing)
        for level, key in zip(self.levels, self._keys, strict=True):
            places[_fold(level.strip(PADDING))] = self._places[key]
        for key, place in self._places.items():
            if isinstance(key, str):
                text = _fold(key)
                swapped = re.sub(_MARK * 2, r"\2\1", text)
                forms = [text, text.lower(), swapped, unicodedata.normalize("NFD", text)]
                places |= {form: place for form in forms if _fold(form) == text}
                continue
            if key in (0, 1):
                places["true" if key else "false"] = place
            if key in self._absent:
                ends = ["." * isinstance(key, int) + "0" * zeros for zeros in range(7)]
                places |= {f"{key}{end}": self.missing for end in ["", *ends]}
        return {"": self.missing} | places

    @cached_property
    def numerals(self) -> dict[float, int]:
        """The place of each number that is written in digits, if `folded` lacks its text."""
        return {
            float(key): DOUBT if key in self._absent or abs(key) >= EXACT_INTEGERS else place
            for key, place in self._places.items()
            if not isinstance(key, str)
        } | {value: DOUBT for value in self._values if abs(value) >= EXACT_INTEGERS}

    @cached_property
    def numbers(self) -> dict[float, int]:
        """The place of each cell that is a number and not text, up to `EXACT_INTEGERS`."""
        values = [value for value in self._values if abs(value) < EXACT_INTEGERS]
        places = match_labels(list(map(plain_number, values)), self.levels)
        return {
            value: self.missing if value in self._absent else DOUBT if place is None else place
            for value, place in zip(values, places, strict=True)
            if place is not None or value in self._places
        }

    @cached_property
    def replacements(self) -> dict[str, str]:
        """What to replace so as to fold letter case, accents, and the rarer forms that training
        had.
        """
        seen = {*self._source.characters, *"".join(self.levels), "\N{NO-BREAK SPACE}"}
        found = {
            each: folded
            for each, folded in self._relevant.items()
            if each in seen or unicodedata.is_normalized("NFKD", unicodedata.normalize("NFD", each))
        }
        dotted = [letter + "\N{COMBINING DOT ABOVE}" for letter in "Ii" if "i" in self._alphabet]
        return found | {each: "i" for each in dotted if _fold(each) == "i"}

    @cached_property
    def doubtful(self) -> str:
        """The characters that leave it in doubt whether an unmatched cell is a level, as ranges."""
        doubted = set(self._relevant) | _other_spaces()
        if self.numerals:
            doubted |= {each for each in _changing() if each.isdecimal()}
        if re.search(_SYLLABLES, "".join(self._alphabet)):
            doubted |= set(map(chr, _JAMO))
        handled = {*self.replacements, *self._source.characters, *PADDING}
        # Doubting the other compatibility characters between them keeps the ranges few.
        spare = {each for each in _changing() if unicodedata.decomposition(each).startswith("<")}
        points = sorted(map(ord, (doubted | spare) - handled))
        runs = groupby(enumerate(points), lambda pair: pair[1] - pair[0])
        kept = ([chr(point) for _, point in run if chr(point) in doubted] for _, run in runs)
        return "".join(f"{run[0]}-{run[-1]}" if run[1:] else run[0] for run in kept if run)

    @cached_property
    def _values(self) -> list[float]:
        values = [float(key) for key in self._places if not isinstance(key, str)]
        for level in self.levels:
            with suppress(ValueError):
                values += [float(level)] * (abs(float(level)) < 1e300)
        return list(dict.fromkeys(values))

    @cached_property
    def _alphabet(self) -> set[str]:
        texts = (text for text, place in self.folded.items() if text not in MISSING_MARKERS)
        return set("".join([" ", *texts, *self.levels, "-.0123456789" * bool(self.numerals)]))

    @cached_property
    def _relevant(self) -> dict[str, str]:
        return {
            each: folded
            for each, folded in _changing().items()
            if folded != each and self._alphabet.issuperset(folded)
        }


def _fold(text: str) -> str:
    """The text as labels are compared, with accents apart from their letters.

    Korean syllables stay whole, as they are too many to take apart.
    """
    if text.isascii():
        return text.lower()
    parts = re.split(f"({_SYLLABLES}+)", str(label_key(f"|{text}|"))[1:-1])
    parts[::2] = [unicodedata.normalize("NFD", part) for part in parts[::2]]
    return "".join(parts)


@cache
def _changing() -> dict[str, str]:
    """Every character beyond ASCII that has another form, with its fold."""
    return {
        each: _fold(each)
        for each in map(chr, range(0x80, 0x30000))
        if unicodedata.decomposition(each) or each.swapcase() != each or each.isdecimal()
    }


@cache
def _other_spaces() -> set[str]:
    return set(filter(str.isspace, map(chr, range(0x3001))))
