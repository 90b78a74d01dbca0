"""Notes on which rows a model used, and on what became of their gaps."""

from dataclasses import dataclass

from oddsmith.notes.base import Note
from oddsmith.util.wording import count, listing, quote


@dataclass(frozen=True)
class RowsLeftOut(Note):
    topic = "rows"
    rows: int
    which: str
    """Words that follow "rows", such as "with a missing predictor"."""

    def __str__(self) -> str:
        return f"Left out {count(self.rows, 'row')} {self.which}."


@dataclass(frozen=True)
class NoSamplingWeights(Note):
    topic = "rows"
    column: str | None

    def __str__(self) -> str:
        return f"These rows lack the sampling weights {quote(self.column)}, so they weigh alike."


@dataclass(frozen=True)
class QuantilesFromSample(Note):
    topic = "columns"
    rows: int

    def __str__(self) -> str:
        return (
            f"Any medians, knots and cuts come from a random sample of {self.rows:,} rows. The "
            "coefficients and all else use every row."
        )


@dataclass(frozen=True)
class CodesInTarget(Note):
    topic = "columns"
    target: str
    codes: tuple[object, ...]

    def __str__(self) -> str:
        return (
            f"In the target {quote(self.target)}, took {listing(self.codes)} for a missing "
            "outcome. If that is an outcome, use special=[]."
        )


@dataclass(frozen=True, kw_only=True)
class GapsInColumn(Note):
    """What a column's missing values, or one of its special codes, count as."""

    topic = "columns"
    column: str
    value: str
    """Such as "missing" or "-999"."""
    rows: int
    is_code: bool
    may_be_amount: bool
    median: float | None
    """What stands in for it in a column of numbers."""
    is_level: bool
    has_indicator: bool

    def __str__(self) -> str:
        name = f"{self.column}[{self.value}]"
        text = f"{quote(self.column)} is {self.value} in {count(self.rows, 'row')}"
        if self.is_code:
            text += ", which is taken as a code"
        if self.is_level:
            return f"{text}: they form the level {name}."
        fill = "its average level" if self.median is None else f"its median, {self.median:g}"
        text += f": they count as {fill}"
        text += f", plus {name}." if self.has_indicator else "."
        if self.may_be_amount:
            text += " If it is an amount, use special=[]."
        return text


@dataclass(frozen=True)
class LevelsOfIncompleteRows(Note):
    topic = "columns"
    column: str
    levels: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"No complete row has {listing(self.levels)} in {quote(self.column)}, so that has no "
            "interval."
        )


@dataclass(frozen=True)
class CompleteRowsFitted(Note):
    topic = "uncertainty"

    def __str__(self) -> str:
        return (
            "The coefficients, intervals and tests are those of the complete rows. What a gap is "
            "worth was then fitted to the others, so that every row is scored. For intervals that "
            "use every row, give missing='impute'."
        )


@dataclass(frozen=True)
class Imputed(Note):
    topic = "fit"
    gaps: tuple[tuple[str, int], ...]
    """Each column that was imputed, and in how many rows."""
    is_for_a_model: bool = True

    def __str__(self) -> str:
        if not self.gaps:
            return "No predictor has a gap, so there was nothing to impute."
        gaps = ", ".join(f"{quote(column)} in {rows:,}" for column, rows in self.gaps)
        how = f"Imputed {gaps} rows, by chained equations on the model's columns and the outcome."
        later = " In new rows, a gap is filled from the other predictors alone."
        return how + later * self.is_for_a_model
