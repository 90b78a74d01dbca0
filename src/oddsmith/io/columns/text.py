"""A column of text, which may spell numbers, booleans, dates or labels."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import median
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.io.columns.base import Column, ColumnKind, NumberColumn, ParsedDates, ParsedNumbers
from oddsmith.io.columns.dates import parse_dates
from oddsmith.io.columns.detection import kind_of_plain_numbers, kind_of_texts
from oddsmith.io.columns.labels import MISSING_MARKERS, PADDING, Labels, label_key
from oddsmith.io.columns.numerals import (
    NUMERAL,
    as_floats,
    parse_numerals,
)
from oddsmith.io.columns.patterns import Unreadable, filled, matches
from oddsmith.io.dialect import Dialect
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import DateOrder, DecimalMark, Label
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote

# The number of rows at which `is_prose` looks.
_SAMPLED = 200
# A value of more bytes than the first is never merged with others that differ in letter case, which
# spares long texts much work.
_LONGEST_LABEL, _FEWEST_TEXTS = 500, 50


@dataclass(frozen=True)
class TextColumn(Column):
    """Its values are a chunked Arrow array of strings."""

    typed: bool
    """Whether its source has types, so that digits kept as text are meant as labels."""
    dialect: Dialect
    evident_decimal: DecimalMark | None = None
    """The decimal mark that the file's other columns show, if they show one."""
    alone: bool = False
    """Whether each number or date is read as it would be in a table of one row."""
    _parses: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def kind(self) -> ColumnKind:
        return self._kind

    def labels(self) -> Labels:
        return self._labels

    def take(self, rows: Indices) -> Column:
        taken = super().take(rows)
        numbers = vars(self).get("plain")
        if numbers is not None:  # They have been parsed, and need not be again.
            vars(taken)["plain"] = numbers[rows]
        return taken

    def with_case(self) -> Column:
        return replace(self, dialect=replace(self.dialect, keep_case=True))

    def days(self, usual: DateOrder | None, last_year: int | None = None) -> ParsedDates:
        return cast(
            ParsedDates, self._parsed(parse_dates, {}, self.dialect.dates, usual, last_year)
        )

    def amounts(
        self, unit: str | None, mark: DecimalMark | None, codes: dict[str, float]
    ) -> ParsedNumbers:
        if self.plain is not None and not (self.typed and mark == ","):
            return self.numbers(), "", None
        stated, likely = self.dialect.decimal, self.evident_decimal or mark
        values, own_unit, own_mark = self._parsed(
            parse_numerals, codes, unit, stated, likely, self._doubts_points
        )
        return self._as_numbers(values).numbers(), own_unit, own_mark

    @property
    def is_prose(self) -> bool:
        if self.values.nbytes <= _LONGEST_LABEL * len(self.values) / 2:
            return False
        places = np.arange(0, len(self.values), -(-len(self.values) // _SAMPLED) or 1)
        some = set(filter(None, self.values.take(places).to_pylist()))
        return len(some) >= _FEWEST_TEXTS and median(map(len, some)) > _LONGEST_LABEL

    def texts(self) -> tuple[Sequence[str], Indices]:
        places, each = dict[str, int](), self.values.to_pylist()
        codes = [
            places.setdefault(text.strip(PADDING), len(places)) if text else -1 for text in each
        ]
        return list(places), np.array(codes, np.intp)

    def words(self) -> Counter[str]:
        found = Counter[str]()
        if self.plain is None:
            for at in np.flatnonzero(~self._marked & ~matches(self._distinct, NUMERAL)):
                found[pc.utf8_lower(self._distinct[at]).as_py()] += int(self._counts[at])
        return found

    def markers(self) -> tuple[str, ...]:
        if self.plain is None:
            found = self._distinct.filter(self._marked)
        elif np.count_nonzero(gaps := np.isnan(self.plain)) > self.values.null_count:
            found = self.values.filter(gaps).drop_null().unique()
        else:
            return ()
        return tuple(sorted(set(pc.utf8_lower(found).to_pylist())))

    def has_only(self, pattern: str) -> bool:
        return self.plain is not None or bool(
            (self._marked | matches(self._distinct, pattern)).all()
        )

    def respelt(self, respell: Callable[[list[str]], list[str]]) -> "TextColumn":
        """With each distinct value replaced by what `respell` gives for it."""
        texts = pa.array(respell(self._distinct.to_pylist()), pa.large_string())
        values = texts.take(pa.array(self._codes, mask=self._codes < 0))
        return replace(self, values=pa.chunked_array([values]))

    def without(self, absent: Sequence[Label]) -> Column:
        keys = [label_key(each) for each in absent]
        # A whole number may be written with decimals, and a fraction with either mark.
        patterns = [
            rf"{key}([.,]0*)?" if isinstance(key, int) else f"{key}0*".replace(".", "[.,]")
            for key in keys
            if not isinstance(key, str)
        ]
        words = pa.array([str(each).strip().lower() for each in absent])
        named = np.asarray(pc.is_in(pc.utf8_lower(self._distinct), words))
        found = named | matches(self._distinct, "|".join(patterns))
        gaps = np.append(found, False)[self._codes]
        return replace(self, values=pc.if_else(gaps, None, self.values)) if found.any() else self

    @cached_property
    def _kind(self) -> ColumnKind:
        if not self.typed and self.plain is not None:
            return kind_of_plain_numbers(self.values, self.plain)
        return kind_of_texts(self._distinct, self._counts, self._marked, self.typed)

    @cached_property
    def _labels(self) -> Labels:
        distinct = self._distinct
        if self._are_integers:  # As numbers, 2 comes before 10, and 1.0 is 1.
            return self._as_numbers(self.numbers()).labels()

        # Spellings that differ only in letter case are one level, named by the commonest of them.
        spellings, folded = _composed_and_folded(distinct)
        order: Indices = np.asarray(pc.array_sort_indices(folded), np.intp)
        level: Indices = np.arange(len(order))
        if len(folded.unique()) < len(folded):
            order, level = self._merged(spellings, folded)
        names_a_level = np.ones(len(level), bool)
        names_a_level[1:] = level[1:] > level[:-1]

        level_of = np.full(len(distinct) + 1, -1, np.int32)
        level_of[order] = level
        levels = spellings.take(order[names_a_level]).to_pylist()
        others = order[~names_a_level]
        respelt = tuple(distinct.take(others).to_pylist()) if len(others) else ()
        return Labels(level_of.take(self._codes), levels, respelt + self._padded, self.repeats)

    @property
    def _padded(self) -> tuple[str, ...]:
        """The values that have more than spaces around them."""
        raw = self.as_written.dictionary
        is_padded = pc.not_equal(pc.utf8_trim(raw, " "), pc.utf8_trim(raw, PADDING))
        return tuple(raw.filter(is_padded).to_pylist())

    @property
    def _are_integers(self) -> bool:
        """Whether some values are whole numbers, and any others mark gaps."""
        present = np.flatnonzero(~self._marked)
        if len(present) and self._distinct[present[0]].as_py()[0] not in "-0123456789":
            return False
        is_integer = matches(self._distinct, r"-?(0|[1-9]\d{0,14})(\.0*)?")
        return bool(is_integer.any() and is_integer[present].all())

    def _merged(self, spellings: Any, folded: Any) -> tuple[Indices, Indices]:
        """The distinct values in order, each level's name first, and the level of each."""
        keep_case = self.dialect.keep_case
        ranked = pa.table({"folded": folded, "rarity": -self._counts, "spelling": spellings})
        keys = ["folded", "spelling"] if keep_case else ["folded", "rarity", "spelling"]
        order = np.asarray(pc.sort_indices(ranked, [(key, "ascending") for key in keys]), np.intp)
        in_order = (spellings if keep_case else folded).take(order)
        return order, np.asarray(pc.dictionary_encode(in_order).indices)

    def _as_numbers(self, values: Floats) -> NumberColumn:
        return NumberColumn(self.name, self.origin, values, stand_in=self.stand_in)

    def _numbers(self) -> Floats:
        return self.amounts(None, None, {})[0] if self.plain is None else self.plain

    def _parsed(self, parse: Callable[..., Any], codes: dict[str, float], *how: Any) -> Any:
        """Each row's value, followed by whatever else `parse` returns. The result is cached.

        `parse` sees only the distinct values, without markers of gaps or the words that have
        `codes`.
        """
        key = (parse, *codes, how)
        if key not in self._parses:
            word = pc.index_in(pc.utf8_lower(self._distinct), pa.array(codes, pa.string()))
            coded = as_floats(pa.array(codes.values(), pa.float64()).take(word))
            text = pc.if_else(self._marked | ~np.isnan(coded), None, self._distinct)
            try:
                values, *found = parse(text, *how, self.alone)
            except Unreadable as unreadable:
                which, remedy = unreadable.args
                rows, texts = np.append(which, False)[self._codes], self._distinct.to_pylist()
                raise self.error(rows, lambda at: quote(texts[self._codes[at]]), remedy) from None
            self._parses[key] = np.append(np.fmax(values, coded), np.nan)[self._codes], *found
        return self._parses[key]

    @cached_property
    def plain(self) -> Floats | None:
        """The numbers, if every value is one as Python writes them, and otherwise `None`.

        Most columns of numbers are like that, and need none of the slower parsing.
        """
        if (self.dialect.decimal or self.evident_decimal) == ",":
            return None
        if self._doubts_points and pc.any(pc.match_substring(self.values, ".")).as_py():
            return None
        for read in as_floats, _floats_with_gaps:
            with suppress(pa.ArrowInvalid):
                read(self.values[:100])  # Failing is slow, so fail early.
                return read(self.values)
        return None

    @property
    def _doubts_points(self) -> bool:
        """In a file delimited by semicolons, the point in 1.234 may well separate thousands."""
        return self.dialect.delimiter == ";" and not (self.dialect.decimal or self.evident_decimal)

    @cached_property
    def as_written(self) -> Any:
        """The values as an Arrow dictionary array, with their padding."""
        return as_long_text(self.values).dictionary_encode().combine_chunks()

    @cached_property
    def _encoded(self) -> tuple[Any, Indices]:
        """The distinct values without padding, and each row's position there, or -1 if empty."""
        raw = self.as_written
        trimmed = pc.utf8_trim(raw.dictionary, PADDING)
        codes = filled(raw.indices, -1)
        if trimmed.equals(raw.dictionary) and np.asarray(pc.binary_length(trimmed)).all():
            return trimmed, codes
        clean = pc.dictionary_encode(pc.if_else(pc.equal(trimmed, ""), None, trimmed))
        return clean.dictionary, np.append(filled(clean.indices, -1), np.int32(-1)).take(codes)

    @cached_property
    def _counts(self) -> Any:
        return np.bincount(self._codes + 1, self.repeats, len(self._distinct) + 1)[1:]

    @property
    def _distinct(self) -> Any:
        return self._encoded[0]

    @property
    def _codes(self) -> Indices:
        return self._encoded[1]

    @cached_property
    def _marked(self) -> Mask:
        """Which distinct values would mean "missing" among numbers."""
        return np.asarray(_are_markers(pc.utf8_slice_codeunits(self._distinct, 0, 9)))


def as_long_text(texts: Any) -> Any:
    return texts if texts.type == pa.large_string() else texts.cast(pa.large_string())


def _composed_and_folded(texts: Any) -> tuple[Any, Any]:
    """Each text in Unicode's composed form, and as a key that ignores letter case."""
    is_long = np.asarray(pc.binary_length(texts)) > _LONGEST_LABEL
    has_long = is_long.any()
    if not has_long and np.asarray(pc.string_is_ascii(texts)).all():
        return texts, pc.ascii_lower(texts)
    composed = pc.utf8_normalize(pc.if_else(is_long, "", texts) if has_long else texts, "NFC")
    folded = pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(composed, "NFKC")))
    folded = pc.replace_substring(folded, "ß", "ss")
    folded = pc.replace_substring(folded, "i\N{COMBINING DOT ABOVE}", "i")
    if has_long:
        return pc.if_else(is_long, texts, composed), pc.if_else(is_long, texts, folded)
    return composed, folded


def _floats_with_gaps(texts: Any) -> Floats:
    return as_floats(pc.if_else(_are_markers(texts), None, texts))


def _are_markers(values: Any) -> Any:
    return pc.is_in(pc.utf8_lower(values), options=_markers())


@cache
def _markers() -> Any:
    return pc.SetLookupOptions(pa.array(MISSING_MARKERS, pa.large_string()))
