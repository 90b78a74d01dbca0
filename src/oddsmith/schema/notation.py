"""How a column of numbers or dates was written in training, so that new rows are read alike."""

import msgspec

from oddsmith.tables.columns import plain_number
from oddsmith.tables.dialect import Decimal

# Words stand among the numbers as multiples of this: no amount comes near, and float32 holds them.
_WORD_CODE = 2.0**100


class Notation(msgspec.Struct, frozen=True):
    unit: str = ""
    """What stood before and after every number, in lower case and singular: "$", "%", "month"."""
    words: tuple[str, ...] = ()
    """Those that recurred among the numbers, in lower case. Each is read as a special code."""
    decimal: Decimal | None = None
    """The other mark, a space or an apostrophe may part the thousands."""
    last_year: int = 2068
    """The latest that a year of two digits can be."""

    @property
    def codes(self) -> dict[str, float]:
        return {word: place * _WORD_CODE for place, word in enumerate(self.words, start=1)}

    def spelt(self, code: float) -> str:
        """A special code as the data have it."""
        words = {each: word for word, each in self.codes.items()}
        return words.get(code) or str(plain_number(code))


PLAIN = Notation()
