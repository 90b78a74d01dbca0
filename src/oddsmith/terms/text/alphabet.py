"""How the characters of free text are read: as spaces, marks or letters."""

import re
import unicodedata
from typing import Any

import numpy as np

from oddsmith.io.columns.labels import normalized
from oddsmith.util.caching import cached_property

SPACE, MARK, LETTER, UNSPACED = range(4)
"""The kinds of character. `UNSPACED` is a letter of a script without spaces."""

UNSPACED_LETTERS = "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_IS_UNSPACED = re.compile(f"[{UNSPACED_LETTERS}]")
# Unicode's default-ignorable characters.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# For a Latin letter, those that look like it in one case or the other: Cyrillic, Greek, small
# capitals and some more.
_LOOK_ALIKES = {
    "a": "\u0430\u03b1\u0251\u1d00",
    "b": "\u0432\u03b2\u0299",
    "c": "\u0441\u1d04",
    "d": "\u0501\u1d05",
    "e": "\u0435\u03b5\u1d07",
    "f": "\ua730",
    "g": "\u0261\u0262\u0581",
    "h": "\u043d\u04bb\u03b7\u029c\u0570",
    "i": "\u0456\u03b9\u0131\u0269\u026a",
    "j": "\u0458\u03f3\u1d0a",
    "k": "\u043a\u03ba\u1d0b",
    "l": "\u04cf\u029f",
    "m": "\u043c\u03bc\u1d0d",
    "n": "\u0274\u0578",
    "o": "\u043e\u03bf\u1d0f\u0585",
    "p": "\u0440\u03c1\u1d18",
    "q": "\u051b",
    "r": "\u0280",
    "s": "\u0455\ua731",
    "t": "\u0442\u03c4\u1d1b",
    "u": "\u03c5\u1d1c\u057d",
    "v": "\u03bd\u0475\u1d20",
    "w": "\u051d\u1d21",
    "x": "\u0445\u03c7",
    "y": "\u0443\u04af\u03b3\u028f",
    "z": "\u03b6\u1d22",
}
_LATIN = {each: latin for latin, others in _LOOK_ALIKES.items() for each in others}


class Alphabet:
    def __init__(self, by_sight: bool) -> None:
        """`by_sight` reads text as a person sees it, without invisible or look-alike characters.

        Otherwise those count as they are written, and scripts without spaces get no special care.
        """
        self._by_sight = by_sight

    def __reduce__(self) -> str:
        """There are only two alphabets, so one is pickled by its name."""
        return "BY_SIGHT" if self._by_sight else "AS_WRITTEN"

    def folded(self, text: str) -> str:
        """In lower case, and with no spaces at its ends."""
        if not self._by_sight:
            return " ".join(normalized("NFKC", text).casefold().replace("\0", " ").split())
        text = text.replace("\xa0", " ")  # It is often the only character that is not ASCII.
        if not text.isascii():
            text = normalized("NFKC", _INVISIBLE.sub("", text))
        return text.casefold().strip()

    def values(self, folded: str) -> Any:
        """For each character, four times its code point plus its kind."""
        if folded.isascii():
            return self._known.take(np.frombuffer(folded.encode(), np.uint8))
        points = np.frombuffer(folded.encode("utf-32-le", "surrogatepass"), np.uint32)
        values = self._known.take(points)
        if not values.all():
            new = np.unique(points[values == 0])
            self._known[new] = [self._value(chr(point)) for point in new.tolist()]
            values = self._known.take(points)
        return values

    @cached_property
    def _known(self) -> Any:
        """The value of each code point, filled in as it is met. Untouched pages take no memory."""
        known = np.zeros(0x110000, np.uint64)
        known[:128] = [self._value(chr(point)) for point in range(128)]
        return known

    def _value(self, character: str) -> int:
        """Letters, their accents and vowel signs, and digits make words."""
        kind = LETTER if unicodedata.category(character)[0] in "LMN" else MARK
        if self._by_sight and kind == LETTER:
            kind = UNSPACED if _IS_UNSPACED.match(character) else LETTER
            character = _LATIN.get(character, character)
        return 4 * ord(" ") + SPACE if character.isspace() else 4 * ord(character) + kind


BY_SIGHT, AS_WRITTEN = Alphabet(True), Alphabet(False)
