"""Columns of codes with value labels, as Stata, SPSS and SAS keep them.

Such a column gives a model what that was trained on: numbers, codes as levels, or labels. Its rows
decide only whether it is a category, and only training goes by that.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from oddsmith.io.columns.base import CategoryColumn, Column, ColumnKind, NumberColumn
from oddsmith.io.columns.labels import (
    MISSING_MARKERS,
    Label,
    Labels,
    ValueLabel,
    ValueLabels,
    label_key,
    match_labels,
    plain_number,
)
from oddsmith.io.columns.text import TextColumn
from oddsmith.io.dialect import DEFAULT_DIALECT
from oddsmith.linalg.arrays import Floats
from oddsmith.util.caching import cached_property


@dataclass(frozen=True, kw_only=True)
class Labelled(Column):
    """It is mixed into the class of the column that holds the codes."""

    value_labels: ValueLabels
    declared: bool
    """Whether it is a category."""
    missing_codes: tuple[Label, ...] = ()
    """Those that are declared missing while their labels are not.

    Like "NA", such a label is a level only for a model that has it.
    """

    coded = True

    def kind(self) -> ColumnKind:
        return "category" if self.declared else super().kind()  # type: ignore[safe-super]

    def labels(self) -> Labels:
        return self._by_label(()) if self.declared else self._by_code()

    def labels_like(self, known: Sequence[Label | None]) -> Labels:
        """The value labels alone decide, so that it is the same whichever rows there are."""
        codes, labels = (
            set(match_labels(list(each), known)) - {None}
            for each in (self.value_labels, self.value_labels.values())
        )
        are_codes = len(codes - labels) >= max(len(labels - codes), 1)
        return self._by_code() if are_codes else self._by_label(known)

    def without(self, absent: Sequence[Label]) -> Column:
        keys, labels = set(map(label_key, absent)), self.value_labels
        gone = [code for code, label in labels.items() if label_key(label) in keys]
        codes = set(map(label_key, labels))
        gone += [each for each in absent if label_key(each) not in codes]
        keys -= set(map(label_key, labels.values()))  # What is a label is not taken for a code.
        by_code = [code for code in labels if label_key(code) in keys and code not in gone]
        column: Any = super().without(gone) if gone else self  # type: ignore[safe-super]
        return replace(column, missing_codes=(*self.missing_codes, *by_code))

    def _by_code(self) -> Labels:
        found: Labels = super().labels()  # type: ignore[safe-super]
        return found.without(self.missing_codes) if self.missing_codes else found

    def _by_label(self, known: Sequence[Label | None]) -> Labels:
        absent = [self.value_labels[code] for code in self.missing_codes]
        absent = [label for label in absent if label not in known]
        return self._named.without(absent) if absent else self._named

    @cached_property
    def _named(self) -> Labels:
        """Every label is a level, whether or not it occurs. Codes with one label are one level."""
        found, labels = super().labels(), self.value_labels  # type: ignore[safe-super]
        known = list(labels)
        matches = zip(found.levels, match_labels(found.levels, known), strict=True)
        codes = [level if at is None else known[at] for level, at in matches]
        gaps = () if isinstance(known[0], str) else MISSING_MARKERS
        levels: dict[str, Label] = {}
        for code in sorted({*known, *(code for code in codes if code not in gaps)}, key=_rank):
            level = ValueLabel.of(labels[code], code) if code in labels else str(code)
            levels.setdefault(str(level), level)
        places = {name: at for at, name in enumerate(levels)}
        recoded = found.recoded([places.get(labels.get(code, str(code)), -1) for code in codes])
        return Labels(recoded, list(levels.values()), found.respelt, self.repeats)


@dataclass(frozen=True)
class LabelledNumbers(Labelled, NumberColumn):
    def _numbers(self) -> Floats:
        if _stand_for_numbers(self.value_labels):
            return CategoryColumn(self.name, self.origin, self._by_label(())).numbers()
        codes = super()._numbers()
        return np.where(np.isin(codes, self.missing_codes), np.nan, codes)


@dataclass(frozen=True)
class LabelledText(Labelled, TextColumn):
    pass


def labelled(column: Column, labels: ValueLabels, is_category: bool | None = None) -> Column:
    """A column of codes. Unless that is given, it is a category if most of them have labels."""
    if not (labels and isinstance(column, NumberColumn | TextColumn)):
        return column
    if len(set(map(label_key, labels))) < len(labels):  # Such codes as a and A.
        column = column.with_case()
    if is_category is None:
        found = column.labels().levels
        is_category = len(found) < 2 * len(labels) and len(found) < 2 * sum(
            at is not None for at in match_labels(found, list(labels))
        )
    own = {each.name: getattr(column, each.name) for each in fields(column) if each.init}
    if isinstance(column, TextColumn):
        return LabelledText(**own, value_labels=labels, declared=is_category)
    own["values"] = np.asarray(column.values, np.float64)  # So that it can have gaps.
    return LabelledNumbers(**own, value_labels=labels, declared=is_category)


def value_labels_of(labels: Mapping[Any, Any], are_text: bool) -> dict[Label, str]:
    """From a file's own. Among numbers, a letter or NaN is a kind of missing value."""
    return {
        code if are_text else plain_number(code): str(label)
        for code, label in labels.items()
        if label and isinstance(code, str) == are_text and (are_text or np.isfinite(code))
    }


def with_model_labels(column: Column, labels: ValueLabels, is_category: bool) -> Column:
    """New rows, which may hold a model's codes or its labels. A file's own labels come first."""
    if isinstance(column, Labelled):
        added = {code: label for code, label in labels.items() if code not in column.value_labels}
        return replace(column, value_labels={**column.value_labels, **added}, declared=is_category)
    if isinstance(column, CategoryColumn):
        text = pa.chunked_array([as_arrow(column.labels()).cast(pa.large_string())])
        column = TextColumn(column.name, column.origin, text, False, DEFAULT_DIALECT)
    # Among plain numbers, a label such as "None" would pass for a gap.
    has_marker = any(label.casefold() in MISSING_MARKERS for label in labels.values())
    if isinstance(column, TextColumn) and (has_marker or column.plain is None):
        column = column.respelt(_as_codes(labels, is_category))
    return labelled(column, labels, is_category)


def as_arrow(labels: Labels) -> Any:
    codes = pa.array(labels.codes.astype(np.int32), mask=labels.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, pa.array(map(str, labels.levels), pa.string()))


def _as_codes(labels: ValueLabels, is_category: bool) -> Callable[[list[str]], list[str]]:
    # A label that several codes share is one level, but it does not say which number is meant.
    uses = Counter(labels.values())
    codes = {label: code for code, label in labels.items() if is_category or uses[label] == 1}
    spelt = list(map(str, codes.values()))

    def respell(texts: list[str]) -> list[str]:
        matches = zip(texts, match_labels(texts, list(codes)), strict=True)
        return [text if at is None else spelt[at] for text, at in matches]

    return respell


def _stand_for_numbers(labels: ValueLabels) -> bool:
    """Whether most of a run of codes are labelled with other numbers, as by Stata's `encode`."""
    keys = {code: label_key(label) for code, label in labels.items()}
    codes = sorted(float(code) for code, key in keys.items() if not isinstance(key, str))
    differ = any(not isinstance(key, str) and key != code for code, key in keys.items())
    return differ and len(codes) > 1 and 2 * len(codes) > codes[-1] - codes[0] + 1


def _rank(code: Label) -> tuple[bool, Any]:
    return isinstance(code, str), code
