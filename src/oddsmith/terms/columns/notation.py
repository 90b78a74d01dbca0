"""How a column of numbers or dates was written in training, so that new rows are read alike."""

import re
from collections.abc import Iterable
from datetime import date

import msgspec
import numpy as np

from oddsmith.io.columns.base import Column, NumberColumn
from oddsmith.io.columns.labels import plain_number
from oddsmith.linalg.arrays import Floats
from oddsmith.options import DateOrder, DecimalMark
from oddsmith.terms.columns.personal import is_private
from oddsmith.util.wording import unlike

# Each word among numbers is coded as a multiple of this. No amount comes near it, and float32 holds
# it exactly.
_WORD_CODE = 2.0**100
_MOST_WORDS = 12
ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?)?"
_LIMIT = re.compile(r"[<>≤≥].*|.*\d ?\+|(under|over|below|above|less than|more than) .*")


class Notation(msgspec.Struct, frozen=True, omit_defaults=True):
    unit: str = ""
    """What stood before and after every number, in lower case and singular: "$", "%", "month"."""
    words: tuple[str, ...] = ()
    """The words that recurred among the numbers, in lower case. Each is read as a special code."""
    decimal: DecimalMark | None = None
    """The decimal mark. The other mark, a space or an apostrophe may separate thousands."""
    last_year: int = 2068
    """The latest that a year of two digits can be."""
    markers: tuple[str, ...] = ()
    """The texts that stood for gaps, in lower case."""
    truths: bool = False
    """Whether the other cells were the words true and false."""
    plain: bool | None = None
    """Whether the other cells were bare numerals or ISO dates, if nothing above shows it."""

    @property
    def is_plain(self) -> bool:
        """Whether a database could read training's cells, but for its markers, as they were."""
        if self.plain is None:
            return self == Notation(markers=self.markers, truths=self.truths)
        return self.plain

    @property
    def codes(self) -> dict[str, float]:
        return {word: place * _WORD_CODE for place, word in enumerate(self.words, start=1)}

    def unknowns(self, special: Iterable[float]) -> tuple[float, ...]:
        """Those of the codes that say nothing of the amount.

        A limit such as `<5` does say something.
        """
        limits = [code for word, code in self.codes.items() if _LIMIT.fullmatch(word)]
        return tuple(code for code in special if code not in limits)

    def values(self, column: Column, dates: DateOrder | None = None) -> Floats:
        """A column as days, or as numbers with a code for each word, and with NaN for gaps."""
        if dates:
            return column.days(dates, self.last_year)[0]
        return column.amounts(self.unit, self.decimal, self.codes if self.words else {})[0]

    def spelt(self, code: float | None) -> str:
        """A special code as the data spell it. `None` stands for a gap."""
        if code is None:
            return unlike("missing", self.words)
        words = {each: word for word, each in self.codes.items()}
        return words.get(code) or str(plain_number(code))


PLAIN_NOTATION = Notation()


def _last_year(days: Floats) -> int:
    """The end of a century that holds training's dates, and leaves room for dates to come."""
    now, days = date.today().year, days[~np.isnan(days)]
    if not len(days):
        return now
    ends = np.floor([days.min(), days.max()]).astype(np.int64).astype("datetime64[D]")
    earliest, latest = (1970 + ends.astype("datetime64[Y]").astype(np.int64)).tolist()
    if earliest + 99 >= now:
        # A model is used for years, so the future gets a tenth of the years that are free.
        return int(now + min(earliest + 99 - now, 99) // 10)
    return int((latest + earliest + 99) // 2 if latest - earliest < 100 else now)


def learn_notation(column: Column) -> Notation:
    if isinstance(column, NumberColumn) or column.kind() not in ("date", "number", "boolean"):
        return PLAIN_NOTATION
    if column.kind() == "boolean":
        return Notation(markers=column.markers(), truths=True)
    if column.kind() == "date":
        return Notation(
            last_year=_last_year(column.days(None)[0]),
            markers=column.markers(),
            plain=column.has_only(ISO_DATE),
        )
    commonest = column.words().most_common(_MOST_WORDS)
    # The words are saved with the model, so a remark about somebody cannot be one.
    kept = (
        word
        for word, rows in commonest
        if rows > 1 and (_LIMIT.fullmatch(word) or not is_private(word.title(), rows))
    )
    words = tuple(sorted(kept))
    _, unit, decimal = column.amounts(None, None, Notation(words=words).codes)
    is_unexplained = not (unit or words or decimal or column.has_only(r"-?\d+"))
    return Notation(
        unit, words, decimal, markers=column.markers(), plain=False if is_unexplained else None
    )
