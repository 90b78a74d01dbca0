"""A column of text, which may spell numbers, booleans, dates or labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.tables.columns import (
    MISSING_MARKERS,
    Column,
    Kind,
    Label,
    Labels,
    NumberColumn,
    label_key,
)
from oddsmith.tables.dates import DATE, parse_dates
from oddsmith.tables.dialect import DateOrder, Decimal, Dialect
from oddsmith.tables.numerals import BOOLEAN, NUMERAL, floats, parse_numerals
from oddsmith.tables.patterns import Unreadable, matches
from oddsmith.wording import quote

Parsed = TypeVar("Parsed")

# Up to this many distinct numbers beside a common word make a scale, such as 0, 1, 2, "3+".
_LONGEST_SCALE = 12
_RARE_WORDS = 0.02
_PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}\N{IDEOGRAPHIC SPACE}"


@dataclass(frozen=True)
class TextColumn(Column):
    values: Any
    """A chunked Arrow array of strings."""
    typed: bool
    """Whether its source has types, so that digits kept as text are meant as labels."""
    dialect: Dialect
    evident_decimal: Decimal | None = None

    def kind(self) -> Kind:
        return self._kind

    def labels(self) -> Labels:
        return self._labels

    def days(self, usual: DateOrder | None) -> tuple[Floats, DateOrder]:
        days, order = self._parsed(lambda text: parse_dates(text, self.dialect.dates, usual))
        return np.append(days, np.nan)[self._codes], order

    def take(self, rows: Indices) -> Column:
        return replace(self, origin=self._origin_of(rows), values=self.values.take(rows))

    def without(self, absent: Sequence[Label]) -> Column:
        keys = [label_key(each) for each in absent]
        # A whole number may be written with decimals, and a fraction with either mark.
        patterns = [
            rf"{key}([.,]0*)?" if isinstance(key, int) else f"{key}0*".replace(".", "[.,]")
            for key in keys
            if not isinstance(key, str)
        ]
        words = pa.array([str(each).strip().lower() for each in absent])
        found = np.asarray(pc.is_in(pc.utf8_lower(self._distinct), words))
        found = found | matches(self._distinct, "|".join(patterns))
        gaps = np.append(found, False)[self._codes]
        return replace(self, values=pc.if_else(gaps, None, self.values)) if found.any() else self

    @cached_property
    def _kind(self) -> Kind:
        if not self.typed and self._plain is not None:
            return "category" if self._has_leading_zeros() else "number"
        present = ~self._marked
        if not present.any():
            return "category" if len(self._distinct) > 1 else "number"
        if matches(self._distinct, BOOLEAN)[present].all():
            return "boolean"
        # Calling it a number or a date makes reading it fail, with the stray word and its row.
        if self._mostly(matches(self._distinct, DATE)):
            return "date"
        numeric = matches(self._distinct, NUMERAL)
        whole = self.typed and matches(self._distinct, r"[+-]?\d+").all()
        if numeric[present].all() and (whole or matches(self._distinct, r"0\d+").any()):
            return "category"
        return "number" if self._mostly(numeric) else "category"

    def _mostly(self, which: Mask) -> bool:
        counts = self._counts
        these, words = counts[which].sum(), counts[~self._marked & ~which].sum()
        stray = words <= max(1, _RARE_WORDS * these) or which.sum() > _LONGEST_SCALE
        return bool(stray and these > 2 * words)

    def _has_leading_zeros(self) -> bool:
        assert self._plain is not None
        if any((abs(part - np.rint(part)) > 0).any() for part in (self._plain[:100], self._plain)):
            return False
        return bool(matches(pc.unique(self.values), r"0\d+").any())

    @cached_property
    def _labels(self) -> Labels:
        distinct, codes = self._distinct, self._codes
        if self._spells_plain_numbers():  # So 2 comes before 10, and 1.0 is 1.
            return NumberColumn(self.name, self.origin, self.numbers()).labels()
        # Spellings that differ only in letter case are one level, known by the commonest.
        keys = pc.utf8_normalize(distinct, "NFC")
        folded = pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(keys, "NFKC")))
        folded = pc.replace_substring(folded, "ß", "ss")
        ranked = pa.table({"folded": folded, "rarity": -self._counts, "key": keys})
        order = ["folded", "key"] if self.dialect.keep_case else ["folded", "rarity", "key"]
        places = np.asarray(
            pc.sort_indices(ranked, [(name, "ascending") for name in order]), np.intp
        )
        level = pc.dictionary_encode(
            (keys if self.dialect.keep_case else folded).take(places)
        ).indices
        level = np.asarray(level)
        firsts = places[np.flatnonzero(np.diff(level, prepend=-1))]
        recoded = np.full(len(distinct) + 1, -1, np.int32)
        recoded[places] = level
        others = distinct.take(np.setdiff1d(places, firsts, assume_unique=True)).to_pylist()
        return Labels(recoded[codes], keys.take(firsts).to_pylist(), tuple(others))

    def _spells_plain_numbers(self) -> bool:
        plain = matches(self._distinct, r"-?(0|[1-9]\d{0,14})(\.0*)?")
        return bool(plain.any() and (plain | self._marked).all())

    def _numbers(self) -> Floats:
        if self._plain is not None:
            return self._plain
        stated, evident = self.dialect.decimal, self.evident_decimal
        numbers = self._parsed(
            lambda text: parse_numerals(text, stated, evident, self._doubts_points)
        )
        return np.append(numbers, np.nan)[self._codes]

    def _parsed(self, parse: Callable[[Any], Parsed]) -> Parsed:
        try:
            return parse(pc.if_else(self._marked, None, self._distinct))
        except Unreadable as unreadable:
            rows, values = np.append(unreadable.which, False)[self._codes], self._distinct
            raise self.error(
                rows, lambda at: quote(values[self._codes[at]].as_py()), unreadable.remedy
            ) from None

    @cached_property
    def _plain(self) -> Floats | None:
        """The numbers, if every value is one as Python writes them. Most columns end here."""
        if (self.dialect.decimal or self.evident_decimal) == ",":
            return None
        if self._doubts_points and pc.any(pc.match_substring(self.values, ".")).as_py():
            return None
        try:
            floats(self.values[:100])  # Failing is slow, so fail early.
            return floats(self.values)
        except pa.ArrowInvalid:
            return None

    @property
    def _doubts_points(self) -> bool:
        """Where semicolons part the fields, 1.234 is as likely to be in the thousands."""
        return self.dialect.delimiter == ";" and not (self.dialect.decimal or self.evident_decimal)

    @cached_property
    def _encoded(self) -> tuple[Any, Indices]:
        """Each value once, without padding, and where each row's stands; -1 if it is empty."""
        raw = pc.dictionary_encode(self.values.cast(pa.large_string())).combine_chunks()
        trimmed = pc.utf8_trim(raw.dictionary, _PADDING)
        clean = pc.dictionary_encode(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
        places = np.append(np.asarray(clean.indices.fill_null(-1)), np.int32(-1))
        return clean.dictionary, places[np.asarray(raw.indices.fill_null(-1))]

    @cached_property
    def _counts(self) -> Indices:
        return np.bincount(self._codes + 1, minlength=len(self._distinct) + 1)[1:]

    @property
    def _distinct(self) -> Any:
        return self._encoded[0]

    @property
    def _codes(self) -> Indices:
        return self._encoded[1]

    @cached_property
    def _marked(self) -> Mask:
        """Which distinct values would mean "missing" among numbers."""
        markers = pa.array(sorted(MISSING_MARKERS))
        return np.asarray(pc.is_in(pc.utf8_lower(self._distinct), markers))
