"""Regular expressions for the spellings of levels, as ONNX has no way to trim or fold a string."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from oddsmith.export.spellings import Spellings
from oddsmith.io.text import PADDING

# RE2 refuses a pattern that needs more than a few megabytes.
_MOST_IN_A_PATTERN = 500
# The ways to spell a run such as "ssss" grow exponentially.
_LONGEST_RUN = 12


class Patterns:
    def __init__(self, spellings: Spellings) -> None:
        self._spellings = spellings
        self._forms: dict[str, list[str]] = defaultdict(list)
        for form, folded in spellings.replacements.items():
            self._forms[folded].append(form)
        self._sizes = sorted({1, *map(len, self._forms)})

    def groups(self) -> Iterator[dict[str, int]]:
        """Patterns with their places. A cell matches at most one of a group; the first decides."""
        spellings, exact = self._spellings, self._spellings.exact
        for patterns in (
            {_escaped(text): at for text, at in exact.items() if text == text.strip(PADDING)},
            {self._folded(text): place for text, place in spellings.folded.items()},
            {self._numeral(value): place for value, place in spellings.numerals.items()},
        ):
            pairs = iter(patterns.items())
            while group := dict(islice(pairs, _MOST_IN_A_PATTERN)):
                yield group

    def any_of(self, patterns: list[str]) -> str:
        padding = f"[{_escaped(PADDING + ''.join(self._forms.get(' ', ())))}]*"
        return f"{padding}(?:{'|'.join(patterns)}){padding}"

    def _folded(self, text: str) -> str:
        """Cut wherever no one character stands for what lies on both sides."""
        parts, start, reach = [], 0, 0
        for at in range(len(text)):
            reach = max(reach, at + self._steps(text[at : at + self._sizes[-1]])[-1])
            if reach == at + 1 or at + 1 - start == _LONGEST_RUN:
                parts.append(self._run(text[start : at + 1]))
                start = at + 1
        return "".join(parts)

    def _steps(self, text: str) -> list[int]:
        fitting = (size for size in self._sizes if size <= len(text))
        return [size for size in fitting if size == 1 or text[:size] in self._forms]

    def _run(self, text: str) -> str:
        ways = [self._one(text[:size]) + self._run(text[size:]) for size in self._steps(text)]
        return _either(ways) if ways else ""

    def _one(self, folded: str) -> str:
        own = [folded, folded.upper() if folded.isascii() else folded] if len(folded) == 1 else []
        return _either(list(map(_escaped, dict.fromkeys([*own, *self._forms.get(folded, ())]))))

    def _numeral(self, value: float) -> str:
        whole, fraction = np.format_float_positional(abs(value)).split(".")
        minus, zero, point = map(self._one, "-0.")
        if not value:
            return f"{minus}?(?:{zero}+(?:{point}{zero}*)?|{point}{zero}+)"
        ending = f"(?:{point}{self._folded(fraction)}{zero}*){'' if fraction else '?'}"
        return f"{minus * (value < 0)}{zero}*{self._folded(whole.lstrip('0'))}{ending}"


def _either(patterns: list[str]) -> str:
    return f"(?:{'|'.join(patterns)})" if patterns[1:] else patterns[0]


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
