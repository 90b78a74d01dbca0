"""Columns of codes with value labels, as Stata, SPSS and SAS keep them.

Such a column gives a model whatever that model was trained on: numbers, codes as levels, or labels.
Its rows decide only whether it is a category, and only training asks that.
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
from oddsmith.options import Label
from oddsmith.util.caching import cached_property


@dataclass(frozen=True, kw_only=True)
class Labelled(Column):
    """A mixin for the class of column that holds the codes."""

    value_labels: ValueLabels
    declared: bool
    """Whether it is a category."""
    missing_codes: tuple[Label, ...] = ()
    """The codes that the user declared missing without naming their labels.

    Like "NA", such a code's label is a level only for a model that has that level.
    """

    coded = True

    def kind(self) -> ColumnKind:
        return "category" if self.declared else super().kind()  # type: ignore[safe-super]

    def labels(self) -> Labels:
        return self._by_label(()) if self.declared else self._by_code()

    def labels_like(self, known: Sequence[Label | None]) -> Labels:
        """The codes or the labels, whichever match more of a model's levels.

        The rows take no part in that choice, so it is the same for every part of a table.
        """
        by_code = set(match_labels(list(self.value_labels), known)) - {None}
        by_label = set(match_labels(list(self.value_labels.values()), known)) - {None}
        are_codes = len(by_code - by_label) >= max(len(by_label - by_code), 1)
        return self._by_code() if are_codes else self._by_label(known)

    def without(self, absent: Sequence[Label]) -> Column:
        """The values that are `absent` may be labels or codes."""
        labels, keys = self.value_labels, set(map(label_key, absent))
        code_keys = set(map(label_key, labels))
        gone = [code for code, label in labels.items() if label_key(label) in keys]
        gone += [each for each in absent if label_key(each) not in code_keys]
        # A value that is one of the labels is not also taken for a code.
        keys -= set(map(label_key, labels.values()))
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
    """The column with these value labels. By default it is a category if most codes have one."""
    if not (labels and isinstance(column, NumberColumn | TextColumn)):
        return column
    if len(set(map(label_key, labels))) < len(labels):
        # Some codes differ only in letter case, as a and A do.
        column = column.with_case()
    if is_category is None:
        found = column.labels().levels
        is_category = len(found) < 2 * len(labels) and _are_mostly_labelled(found, labels)
    own = {each.name: getattr(column, each.name) for each in fields(column) if each.init}
    if isinstance(column, TextColumn):
        return LabelledText(**own, value_labels=labels, declared=is_category)
    own["values"] = np.asarray(column.values, np.float64)  # So that it can have gaps.
    return LabelledNumbers(**own, value_labels=labels, declared=is_category)


def value_labels_of(labels: Mapping[Any, Any], are_text: bool) -> dict[Label, str]:
    """A file's value labels. Among numbers, a letter or NaN is a gap, so its label is dropped."""
    return {
        code if are_text else plain_number(code): str(label)
        for code, label in labels.items()
        if label and isinstance(code, str) == are_text and (are_text or np.isfinite(code))
    }


def with_model_labels(column: Column, labels: ValueLabels, is_category: bool) -> Column:
    """A column of new rows, which may hold a model's codes or its labels.

    If its own file has value labels, they take precedence over the model's.
    """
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
    """A function that replaces each text that is one of the labels by its code."""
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


def _are_mostly_labelled(codes: Sequence[Label], labels: ValueLabels) -> bool:
    with_label = sum(at is not None for at in match_labels(codes, list(labels)))
    return 2 * with_label > len(codes)


def _rank(code: Label) -> tuple[bool, Any]:
    """Sorts numbers before words."""
    return isinstance(code, str), code
