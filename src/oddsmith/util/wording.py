"""Small pieces of plain English for notes and error messages."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Sequence

_LONGEST_QUOTE = 80
_LONGEST_COMPARED, _MOST_COMPARED = 500, 5000


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def a_or_an(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def quote(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


def listing(values: Iterable[object], most: int = 8) -> str:
    """`'a', 'b' and 'c'`, or the first few and how many more."""
    every = list(values)
    shown = [quote(value) for value in every[:most]]
    if len(every) > most:
        shown.append(f"{len(every) - most:,} more")
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if shown[1:] else "".join(shown)


def nearest(wrong: str, known: Sequence[str]) -> str | None:
    # Comparing is slow, and an error's hint must not take longer than the work that failed.
    if len(wrong) > _LONGEST_COMPARED or len(known) > _MOST_COMPARED:
        return None
    return next(iter(difflib.get_close_matches(wrong, known, n=1, cutoff=0.7)), None)


def suggestion(wrong: str, known: Sequence[str], what: str) -> str:
    """A sentence that offers the nearest of `known`, or else lists them."""
    near = nearest(wrong, known)
    return f"Did you mean {quote(near)}?" if near else f"The {what} are {listing(known)}."


def printable(text: str) -> str:
    """The text with control characters escaped, so that a user's data cannot steer a terminal."""
    return "".join(letter if _is_text(letter) else repr(letter)[1:-1] for letter in text)


def _is_text(letter: str) -> bool:
    """`isprintable` alone rejects wide and no-break spaces, and the joiners that Persian needs."""
    return letter.isprintable() or unicodedata.category(letter) == "Zs" or letter in "\u200c\u200d"


def on_time(column: str | None, looks_forward: bool) -> str:
    """The words that follow the name of some folds, to say how they treat a column of time."""
    if looks_forward:
        return f", forward in {quote(column)}"
    if column:
        return f", at random, as {quote(column)} leaves too few rows of some class earlier or later"
    return ""


def unlike(name: str, taken: Collection[object]) -> str:
    """The name, in as many brackets as it needs to differ from those that are taken."""
    return unlike(f"({name})", taken) if name in taken else name
