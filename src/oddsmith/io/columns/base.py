"""`Column`, and the columns whose type their source declares: numbers, dates and categories."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from oddsmith.errors import CellError
from oddsmith.io.columns.labels import MISSING_MARKERS, Labels, label_key, plain_number
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.options import DateOrder, DecimalMark, Label
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote

ParsedNumbers: TypeAlias = tuple[Floats, str, DecimalMark | None]
"""The values, the unit that they were written with, and their decimal mark if any had one."""
ParsedDates: TypeAlias = tuple[Floats, DateOrder]
"""Days since 1970, and the order in which the dates were written."""
ColumnKind: TypeAlias = Literal["number", "boolean", "category", "date"]


@dataclass(frozen=True)
class StandIn:
    """Marks a column as the distinct values of a larger one that is in many parts.

    The rules that type a column then run on it, as they would on all the rows. See `tally.py`.
    """

    repeats: Floats
    """How many rows each value stands for."""
    breadth: float
    """How many distinct values each stands for. It is over 1 if there were too many to keep."""
    sources: Sequence[str]
    """The file or partition in which each value was first met."""


@dataclass(frozen=True)
class Column(ABC):
    """The values of one column, which can be read as numbers, dates or labels."""

    name: str
    origin: Indices | None
    """Where each row stood in the user's table, if some were left out."""
    values: Any
    stand_in: StandIn | None = field(default=None, kw_only=True)
    """What its values stand for, if they are the distinct values of a larger column."""

    declared = False  # Whether its source says that it is a category.
    coded = False  # Whether its levels are value labels, and so in the order of their codes.

    @property
    def repeats(self) -> Floats | None:
        return self.stand_in.repeats if self.stand_in else None

    def full_counts(self, rows: Any, distinct: Any) -> tuple[int, int]:
        """The counts of rows and of distinct values, scaled up for the values that a stand-in
        lacks.
        """
        breadth = self.stand_in.breadth if self.stand_in else 1
        return round(rows), round(min(distinct * breadth, rows))

    @abstractmethod
    def kind(self) -> ColumnKind:
        """What the column holds, when no model says how to read it."""

    @abstractmethod
    def labels(self) -> Labels: ...

    def markers(self) -> tuple[str, ...]:
        """The texts, such as "na", that stand for its gaps if it is read as numbers or dates."""
        return ()

    def has_only(self, pattern: str) -> bool:
        """Whether all its texts, but for plain numbers and markers of gaps, fit this pattern."""
        return True

    def labels_like(self, known: Sequence[Label | None]) -> Labels:
        """The labels for a model that has the `known` levels.

        A column with value labels gives its codes instead, if the model's levels are codes.
        """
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
        """With gaps in place of these values."""

    def with_case(self) -> "Column":
        """With labels that differ only in letter case kept apart."""
        return self

    def days(self, usual: DateOrder | None, last_year: int | None = None) -> ParsedDates:
        """Days since 1970, with NaN for gaps, and the order in which the dates were written.

        `usual` is training's order, which is used if these dates leave it open. `last_year` is the
        latest that a year of two digits can be.
        """
        if (present := self.labels().codes >= 0).any():
            raise self.error(present, "no date", "Write it as in 2024-12-31.")
        return np.full(len(present), np.nan), "ymd"

    def amounts(
        self, unit: str | None, mark: DecimalMark | None, codes: dict[str, float]
    ) -> ParsedNumbers:
        """The numbers, with the unit and the decimal mark that they were written with.

        The arguments are training's: its unit, its mark, and the code that stands for each word.
        """
        return self.numbers(), "", None

    @property
    def is_prose(self) -> bool:
        """Whether a quick look shows that most values are texts, too long to be labels."""
        return False

    def texts(self) -> tuple[Sequence[str], Indices]:
        """The distinct texts and each row's position among them, neither merged nor sorted."""
        labels = self.labels()
        return list(map(str, labels.levels)), labels.codes

    def words(self) -> Counter[str]:
        """How many rows hold each text that is neither a number nor missing, in lower case."""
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
        """The numbers, and whether none is missing."""
        values = self._numbers()
        is_complete = bool(np.isfinite(values).all())
        if not is_complete and np.isinf(values).any():
            remedy = "Replace it with a finite number, or leave it empty to mark it as missing."
            raise self.error(np.isinf(values), "an infinite value", remedy)
        return values, is_complete

    def error(
        self, rows: Mask | int, problem: str | Callable[[int], str], remedy: str
    ) -> CellError:
        """An error about the `rows` that share a fault. Its message names the first of them.

        The `problem` completes "Column x has ...". One that quotes the value is a function of the
        row's position.
        """
        positions = np.flatnonzero(rows).tolist() if isinstance(rows, np.ndarray) else [rows]
        start, first = f"Column {quote(self.name)} has", positions[0]

        def describe(position: int) -> str:
            if callable(problem):
                return f"{start} {problem(position).rstrip(',')}."
            labels = self.labels()
            code = labels.codes[position]
            value = "" if code < 0 else f": {quote(labels.levels[code])}"
            return f"{start} {problem}{value}."

        row = 1 + (first if self.origin is None else self.origin[first])
        found = problem(first) if callable(problem) else problem
        source = f"In {self.stand_in.sources[first]}: " if self.stand_in else ""
        message = f"{source}{start} {found} in row {row}. {remedy}"
        return CellError(message, positions, describe, remedy)


@dataclass(frozen=True)
class NumberColumn(Column):
    """Its values are a NumPy array of booleans, integers or floats."""

    boolean: bool = False

    def kind(self) -> ColumnKind:
        return "boolean" if self.boolean else "number"

    @property
    def is_complete(self) -> bool:
        return self.values.dtype.kind != "f" or super().is_complete

    def labels(self) -> Labels:
        return self._labels

    @cached_property
    def _labels(self) -> Labels:
        values = self.values
        label = bool if self.boolean else plain_number
        low, high = (values.min(), values.max()) if len(values) else np.zeros(2)
        if low < high:  # Two common cases need no sort. Neither has gaps, as NaN fails this test.
            is_high = values == high
            if (is_high | (values == low)).all():  # Two values, as most targets have.
                both = [label(low.item()), label(high.item())]
                return Labels(is_high.view(np.int8), both, (), self.repeats)
            if values.dtype.kind == "i" and low >= 0 and high < len(values):  # Small codes.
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

    def kind(self) -> ColumnKind:
        return "date"

    def days(self, usual: DateOrder | None, last_year: int | None = None) -> ParsedDates:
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

    def kind(self) -> ColumnKind:
        return "category"

    def labels(self) -> Labels:
        return self.values

    def _numbers(self) -> Floats:
        codes, keys = self.values.codes, list(map(label_key, self.values.levels))
        words = [isinstance(key, str) and key not in MISSING_MARKERS for key in keys]
        is_word = np.array([*words, False])[codes]
        if is_word.any():
            remedy = "A number is needed there. Correct it."
            raise self.error(is_word, lambda at: quote(self.values.levels[codes[at]]), remedy)
        numbers = [np.nan if isinstance(key, str) else key for key in keys]
        return np.array([*numbers, np.nan], dtype=np.float64)[codes]

    def without(self, absent: Sequence[Label]) -> Column:
        return replace(self, values=self.values.without(absent))
