"""One column of a table, read as numbers or as labels."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.errors import CellError
from oddsmith.io.dialect import DateOrder, Decimal
from oddsmith.io.normal_forms import normalized
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote

Label: TypeAlias = bool | int | float | str
ValueLabels: TypeAlias = Mapping[Label, str]
"""The label of each code that has one."""
Amounts: TypeAlias = tuple[Floats, str, Decimal | None]
Days: TypeAlias = tuple[Floats, DateOrder]
Kind: TypeAlias = Literal["number", "boolean", "category", "date"]

NOT_AVAILABLE = frozenset(["na", "n/a", "#n/a", "<na>", "nan", "null", "?", "\\n"])
MISSING_MARKERS = NOT_AVAILABLE | {"none", ".", "-", "--"}
"""What stands for a missing value among numbers, in lower case."""


class ValueLabel(str):
    """A level that also answers to the code that a Stata, SPSS or SAS file stores for it."""

    code: Label

    @classmethod
    def of(cls, label: str, code: Label) -> "ValueLabel":
        level = cls(label)
        level.code = code
        return level


@dataclass(frozen=True)
class Labels:
    codes: Indices
    """Positions in `levels`; -1 where the value is missing."""
    levels: Sequence[Label]
    """In their declared order, or else sorted. Some may not occur."""
    respelt: tuple[str, ...] = ()
    """Other spellings that were taken for one of the levels."""
    repeats: Floats | None = None
    """How many rows each stands for, in a stand-in."""
    whole: "Labels | None" = None
    """If these are of one part of a table, the labels of the stand-in for all its rows."""

    def part(self, codes: Indices) -> "Labels":
        return Labels(codes, self.levels, self.respelt, whole=self)

    def counts(self, weights: Floats | None = None) -> Floats:
        """The weight of each level, and last of the missing values."""
        return self._rows if weights is None else self._tally(weights)

    def recoded(self, new_codes: Sequence[int], missing: int = -1) -> Indices:
        if missing == -1 and list(new_codes) == list(range(len(new_codes))):
            return self.codes
        return np.array([*new_codes, missing], dtype=np.int32)[self.codes]

    def without(self, absent: Sequence[Label]) -> "Labels":
        keys = set(map(label_key, absent))
        codes = [-1 if label_key(level) in keys else at for at, level in enumerate(self.levels)]
        return replace(self, codes=self.recoded(codes))

    def take(self, rows: Indices) -> "Labels":
        codes = self.codes[rows]
        return self.whole.part(codes) if self.whole else Labels(codes, self.levels)

    def once(self, function: Callable[["Labels"], Any]) -> Any:
        """What a function finds of the levels. No other part of the table need find it again."""
        whole = self.whole or self
        if function not in (found := vars(whole).setdefault("_found", {})):
            found[function] = function(whole)
        return found[function]

    @cached_property
    def _rows(self) -> Any:
        if len(self.levels) > 2 or self.repeats is not None:
            return self._tally(self.repeats)
        return np.array([np.count_nonzero(self.codes == c) for c in (*range(len(self.levels)), -1)])

    def _tally(self, weights: Floats | None) -> Any:
        counts = np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.levels) + 1)
        return np.append(counts[1:], counts[0])


@dataclass(frozen=True)
class StandsFor:
    """Makes a column of distinct values the stand-in for one that is in many parts."""

    repeats: Floats
    """For each value, so many rows."""
    breadth: float
    """So many distinct values each, if there were too many to keep them all."""
    sources: Sequence[str]
    """Where each was first met."""


@dataclass(frozen=True)
class Column(ABC):
    name: str
    origin: Indices | None
    """Where each row stood in the user's table, if some were left out."""
    values: Any
    stands_for: StandsFor | None = field(default=None, kw_only=True)

    declared = False  # Whether its source says that it is a category.
    coded = False  # Whether its levels are value labels, and so in the order of their codes.

    @property
    def repeats(self) -> Floats | None:
        return self.stands_for.repeats if self.stands_for else None

    def extent(self, rows: Any, distinct: Any) -> tuple[int, int]:
        """The counts of rows and of distinct values, with those that a stand-in lacks."""
        breadth = self.stands_for.breadth if self.stands_for else 1
        return round(rows), round(min(distinct * breadth, rows))

    @abstractmethod
    def kind(self) -> Kind:
        """What the column holds, when no model says how to read it."""

    @abstractmethod
    def labels(self) -> Labels: ...

    def labels_like(self, known: Sequence[Label | None]) -> Labels:
        """For a model with these levels. A labelled column gives its codes if they are those."""
        return self.labels()

    @abstractmethod
    def _numbers(self) -> Floats: ...

    def take(self, rows: Indices) -> "Column":
        origin = rows if self.origin is None else self.origin[rows]
        values = self.values  # NumPy's `take` would first copy the whole of a strided column.
        values = values[rows] if isinstance(values, np.ndarray) else values.take(rows)
        return replace(self, origin=origin, values=values)

    @abstractmethod
    def without(self, absent: Sequence[Label]) -> "Column":
        """With these values missing."""

    def with_case(self) -> "Column":
        """With labels that differ only in letter case kept apart."""
        return self

    def days(self, usual: DateOrder | None, last_year: int | None = None) -> Days:
        """Since 1970, with NaN where missing; and the order in which they were written."""
        if (present := self.labels().codes >= 0).any():
            raise self.error(present, "no date", "Write it as in 2024-12-31.")
        return np.full(len(present), np.nan), "ymd"

    def amounts(self, unit: str | None, mark: Decimal | None, codes: dict[str, float]) -> Amounts:
        """The numbers, unit and decimal mark, given training's unit, mark and codes for words."""
        return self.numbers(), "", None

    @property
    def is_prose(self) -> bool:
        """Whether it is plain at a glance that most values are texts too long for labels."""
        return False

    def texts(self) -> tuple[Sequence[str], Indices]:
        """As `labels` gives its levels and codes, with no work spent on merging or sorting them."""
        labels = self.labels()
        return list(map(str, labels.levels)), labels.codes

    def words(self) -> Counter[str]:
        """The rows of each text, in lower case, that is neither a number nor missing."""
        return Counter()

    def numbers(self) -> Floats:
        """Finite float64 values, with NaN where one is missing."""
        return self._checked[0]

    @property
    def is_complete(self) -> bool:
        """Whether no number is missing."""
        return self._checked[1]

    @cached_property
    def _checked(self) -> tuple[Floats, bool]:
        values = self._numbers()
        complete = bool(np.isfinite(values).all())
        if not complete and (infinite := np.isinf(values)).any():
            remedy = "Replace it with a finite number, or leave it empty to mark it as missing."
            raise self.error(infinite, "an infinite value", remedy)
        return values, complete

    def error(
        self, rows: Mask | int, problem: str | Callable[[int], str], remedy: str
    ) -> CellError:
        """About every row with one fault. A `problem` that quotes the value goes by position."""
        positions = np.flatnonzero(rows).tolist() if isinstance(rows, np.ndarray) else [rows]
        start, first = f"Column {quote(self.name)} has", positions[0]

        def describe(position: int) -> str:
            if callable(problem):
                return f"{start} {problem(position).rstrip(',')}."
            code = (labels := self.labels()).codes[position]
            return f"{start} {problem}{'' if code < 0 else f': {quote(labels.levels[code])}'}."

        row = 1 + (first if self.origin is None else self.origin[first])
        found = problem(first) if callable(problem) else problem
        source = f"In {self.stands_for.sources[first]}: " if self.stands_for else ""
        message = f"{source}{start} {found} in row {row}. {remedy}"
        return CellError(message, positions, describe, remedy)


@dataclass(frozen=True)
class NumberColumn(Column):
    """Its values are a NumPy array of booleans, integers or floats."""

    boolean: bool = False

    def kind(self) -> Kind:
        return "boolean" if self.boolean else "number"

    @property
    def is_complete(self) -> bool:
        return self.values.dtype.kind != "f" or super().is_complete

    def labels(self) -> Labels:
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        values, label = self.values, bool if self.boolean else plain_number
        if len(values) and (low := values.min()) < (high := values.max()):
            is_high = values == high
            if (is_high | (values == low)).all():  # The usual target, which needs no sort.
                both = [label(low.item()), label(high.item())]
                return Labels(is_high.view(np.int8), both, (), self.repeats)
            if values.dtype.kind == "i" and low >= 0 and high < len(values):  # Nor do codes.
                is_used = np.bincount(values) > 0
                codes = (is_used.cumsum() - 1)[values]
                return Labels(codes, np.flatnonzero(is_used).tolist(), (), self.repeats)
        levels, codes = np.unique(values, return_inverse=True)
        present = levels[~np.isnan(levels)].tolist()  # NaN sorts last.
        codes[codes == len(present)] = -1
        return Labels(codes, list(map(label, present)), (), self.repeats)

    def _numbers(self) -> Floats:
        return np.asarray(self.values, dtype=np.float64)

    def without(self, absent: Sequence[Label]) -> Column:
        codes = [key for key in map(label_key, absent) if not isinstance(key, str)]
        found = np.isin(self.values, codes)
        return replace(self, values=np.where(found, np.nan, self.values)) if found.any() else self


@dataclass(frozen=True)
class DateColumn(Column):
    """A column that its source declares to be dates or moments, as days since 1970."""

    order: DateOrder = "ymd"

    def kind(self) -> Kind:
        return "date"

    def days(self, usual: DateOrder | None, last_year: int | None = None) -> Days:
        return self.values, self.order

    def labels(self) -> Labels:
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        labels = NumberColumn(self.name, self.origin, self.values).labels()
        moments = np.rint(86400 * np.array(labels.levels, dtype=np.float64)).astype("datetime64[s]")
        return Labels(
            labels.codes, np.datetime_as_string(moments, unit="auto").tolist(), (), self.repeats
        )

    def _numbers(self) -> Floats:
        if (present := ~np.isnan(self.values)).any():
            raise self.error(present, "a date", "A number is needed there.")
        return self.values

    def without(self, absent: Sequence[Label]) -> Column:
        gaps = self.labels().without(absent).codes < 0
        return replace(self, values=np.where(gaps, np.nan, self.values))


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A column that its source declares to be a category."""

    values: Labels
    ordered: bool = False
    """Whether its source also declares the levels to run from least to greatest."""
    declared: bool = True
    """If not, it is text that was found to hold labels."""
    coded: bool = False

    def kind(self) -> Kind:
        return "category"

    def labels(self) -> Labels:
        return self.values

    def _numbers(self) -> Floats:
        codes, keys = self.values.codes, list(map(label_key, self.values.levels))
        words = [isinstance(key, str) and key not in MISSING_MARKERS for key in keys]
        if (is_word := np.array([*words, False])[codes]).any():
            remedy = "A number is needed there. Correct it."
            raise self.error(is_word, lambda at: quote(self.values.levels[codes[at]]), remedy)
        numbers = [np.nan if isinstance(key, str) else key for key in keys]
        return np.array([*numbers, np.nan], dtype=np.float64)[codes]

    def without(self, absent: Sequence[Label]) -> Column:
        return replace(self, values=self.values.without(absent))


def plain_number(value: float) -> int | float:
    """1 for 1.0, so that a label is the same whether or not its column has gaps."""
    return int(value) if abs(value) < 2**63 and value == int(value) else value


def is_missing_marker(label: Label) -> bool:
    """Whether a label that is otherwise out of place means "not available"."""
    return isinstance(label, str) and label[:9].casefold() in NOT_AVAILABLE


def has_value_labels(labels: Sequence[Label | None]) -> bool:
    return ValueLabel in map(type, labels)


class KnownLabels:
    """Spelling decides which of them a label is. Failing that, 1, "1.0" and "TRUE" agree, as do
    "Yes" and "yes", unless that would leave a choice."""

    def __init__(self, known: Sequence[Any]) -> None:
        self._known = known
        self._exact = {str(label): at for at, label in enumerate(known) if label is not None}

    def places(self, found: Sequence[Label]) -> list[int | None]:
        """Of each, or `None`. Value labels go by their codes instead, if more of those match."""
        places = list(map(self._place, found))
        if None not in places or has_value_labels(found) == has_value_labels(self._known):
            return places
        codes, known = ([getattr(e, "code", e) for e in labels] for labels in (found, self._known))
        by_code = list(map(KnownLabels(known)._place, codes))
        return by_code if by_code.count(None) < places.count(None) else places

    def _place(self, label: Any) -> int | None:
        place = self._exact.get(str(label))
        return self._loose.get(label_key(label)) if place is None else place

    @cached_property
    def _loose(self) -> dict[object, int | None]:
        loose: dict[object, int | None] = {}
        for text, place in self._exact.items():
            key = label_key(text)
            loose[key] = None if key in loose else place
        return loose


def match_labels(found: Sequence[Label], known: Sequence[Label | None]) -> list[int | None]:
    return KnownLabels(known).places(found)


def label_key(label: Label) -> int | float | str:
    text = normalized("NFKC", str(label)).strip().casefold()
    # As in training, Turkish letters with and without a dot are one letter in other case.
    text = text.replace("i\N{COMBINING DOT ABOVE}", "i").replace(
        "\N{LATIN SMALL LETTER DOTLESS I}", "i"
    )
    if text in ("true", "false"):
        return int(text == "true")
    # Python would read "1_000", "nan" and "1e5", which are more likely codes than numbers here.
    if text.removeprefix("-").replace(".", "", 1).isdecimal() and len(text) < 40:
        return float(text) if "." in text else int(text)
    return label if isinstance(label, float) else text
