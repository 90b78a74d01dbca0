"""A column of text, which may spell numbers, booleans or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices, Mask
from oddsmith.tables.columns import MISSING_MARKERS, Column, Kind, Labels
from oddsmith.wording import quote

_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf(inity)?))"
_POINT_DECIMAL = rf"{_PLAIN}|[+-]?[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?"
_COMMA_DECIMAL = rf"[+-]?((\d+,?\d*|,\d+){_EXPONENT}|[1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?)"
# Amounts with a currency or per cent sign, brackets, or other marks between the thousands.
_DECORATED = r"[(+\-−]?\p{Sc}?\s?[\-−]?\d[\d.,'’\p{Zs}]*(%|\p{Sc})?[)\-]?"  # noqa: RUF001
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|\d\d?[- ]\pL{3,9}[- ]\d\d(\d\d)?|\pL{3,9} \d\d?, \d{4})([T ]\d\d?:\d\d.*)?"
)
# Up to this many distinct numbers beside a common word make a scale, such as 0, 1, 2, "3+".
_LONGEST_SCALE = 12
_RARE_WORDS = 0.02


@dataclass(frozen=True)
class TextColumn(Column):
    values: Any
    """An Arrow array of trimmed strings, null where empty."""
    typed: bool
    """Whether its source has types, so that digits kept as text are meant as labels."""

    def kind(self) -> Kind:
        if not self.typed and self._plain is not None:
            whole = np.array_equal(self._plain, np.rint(self._plain), equal_nan=True)
            return "category" if whole and self._matches(r"0\d+").any() else "number"
        distinct, present = self._encoded.dictionary, ~self._marked
        if not present.any():
            return "category" if len(distinct) > 1 else "number"
        if self._distinct_matches("(?i:true|false)")[present].all():
            return "boolean"
        if self._distinct_matches(_DATE)[present].all():
            return "date"
        numeric = self._distinct_matches(f"{_POINT_DECIMAL}|{_COMMA_DECIMAL}|{_DECORATED}")
        if numeric[present].all():
            codes = self._distinct_matches(r"0\d+").any() or self._all_digits_as_text()
            return "category" if codes else "number"
        counts = np.bincount(self._codes + 1, minlength=len(distinct) + 1)[1:]
        numbers, words = counts[numeric].sum(), counts[present & ~numeric].sum()
        stray = words <= max(1, _RARE_WORDS * numbers) or numeric.sum() > _LONGEST_SCALE
        # Calling it a number makes reading it fail, with the word and its row.
        return "number" if stray and numbers > 2 * words else "category"

    def labels(self) -> Labels:
        order = pc.sort_indices(self._encoded.dictionary).to_numpy().astype(np.intp)
        levels = self._encoded.dictionary.take(order).to_pylist()
        return Labels(np.append(np.argsort(order), -1)[self._codes], levels)

    def take(self, rows: Indices) -> Column:
        return TextColumn(self.name, self._origin_of(rows), self.values.take(rows), self.typed)

    def _numbers(self) -> Floats:
        if self._plain is not None:
            return self._plain
        distinct = pc.if_else(self._marked, None, self._encoded.dictionary)
        if self._distinct_matches("(?i:true|false)")[~self._marked].all():
            numbers = pc.equal(pc.utf8_lower(distinct), "true")
        elif self._has_decimal_comma():
            numbers = pc.replace_substring(pc.replace_substring(distinct, ".", ""), ",", ".")
        else:
            numbers = pc.replace_substring(distinct, ",", "")
        return np.append(_floats(numbers), np.nan)[self._codes]

    def _has_decimal_comma(self) -> bool:
        """Which way the numbers are written. Raises if they fit neither way, or both."""
        point, comma = (
            self._distinct_matches(form) | self._marked for form in (_POINT_DECIMAL, _COMMA_DECIMAL)
        )
        if point.all() and comma.all() and (unclear := self._distinct_matches(".*,.*")).any():
            raise self._error_at(
                unclear,
                "Its comma may mark decimals or thousands. Save the column with decimal points "
                "and no marks between thousands.",
            )
        if not point.all() and not comma.all():
            raise self._error_at(
                ~point if point.sum() >= comma.sum() else ~comma,
                "A plain number is needed there. Correct it, or leave it empty if it is missing. "
                "If the column holds categories, fit with it marked as categorical.",
            )
        return not point.all()

    def _error_at(self, distinct: Mask, remedy: str) -> Exception:
        position = int(np.append(distinct, False)[self._codes].argmax())
        return self.error(position, quote(self.values[position].as_py()), remedy)

    def _all_digits_as_text(self) -> bool:
        return self.typed and bool(self._distinct_matches(r"[+-]?\d+").all())

    def _matches(self, pattern: str) -> Mask:
        return _whole_matches(self.values, pattern)

    def _distinct_matches(self, pattern: str) -> Mask:
        return _whole_matches(self._encoded.dictionary, pattern)

    @cached_property
    def _plain(self) -> Floats | None:
        """The numbers, if every value is one as Python writes them. Most columns end here."""
        try:
            _floats(self.values[:100])  # Failing is slow, so fail early.
            return _floats(self.values)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _encoded(self) -> Any:
        return pc.dictionary_encode(self.values).combine_chunks()

    @cached_property
    def _codes(self) -> Indices:
        return self._encoded.indices.fill_null(-1).to_numpy()

    @cached_property
    def _marked(self) -> Mask:
        """Which distinct values would mean "missing" among numbers."""
        markers = pa.array(sorted(MISSING_MARKERS))
        return np.asarray(pc.is_in(pc.utf8_lower(self._encoded.dictionary), markers))


def text_column(name: str, values: Any, typed: bool) -> TextColumn:
    trimmed = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    return TextColumn(name, None, pc.if_else(pc.equal(trimmed, ""), None, trimmed), typed)


def _floats(values: Any) -> Floats:
    return np.asarray(values.cast(pa.float64()))


def _whole_matches(values: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(values, f"^({pattern})$").fill_null(False))
