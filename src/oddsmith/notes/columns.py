"""Notes on how a file was read, on what a model made of each column, and on those it left out."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from oddsmith.notes.base import Note, Placement
from oddsmith.util.wording import count, listing, quote

WhyLeftOut: TypeAlias = Literal["empty", "stray", "record identifier", "shared identifier"]


@dataclass(frozen=True)
class TitleLinesSkipped(Note):
    topic = "columns"
    lines: int

    def __str__(self) -> str:
        return f"Skipped {count(self.lines, 'line')} above the header."


@dataclass(frozen=True)
class SheetChosen(Note):
    """The workbook has other sheets, all of them much smaller."""

    topic = "columns"
    sheet: str

    def __str__(self) -> str:
        return f"Read the sheet {quote(self.sheet)}."


@dataclass(frozen=True)
class FilesWithoutMail(Note):
    topic = "rows"
    files: int

    def __str__(self) -> str:
        return f"Left out {count(self.files, 'file')} that held no mail."


@dataclass(frozen=True)
class ColumnLeftOut(Note):
    """It quotes none of the column's values, which may be personal."""

    topic = "columns"
    column: str
    why: WhyLeftOut

    def __str__(self) -> str:
        name = quote(self.column)
        reasons = {
            "empty": "it has no values",
            "stray": "it has no name, and next to no values",
            "record identifier": "it differs from row to row, as a record identifier does",
            "shared identifier": (
                "it looks like an identifier. If rows that share one are related, use "
                f"cluster={name}; to make it a predictor, name it in categorical="
            ),
        }
        return f"Left out {name}: {reasons[self.why]}."


@dataclass(frozen=True)
class FlatBinsLeftOut(Note):
    """All the bins of each of these columns came to the same weight of evidence."""

    topic = "columns"
    reason: ClassVar[str] = (
        "no two bins of the least size differ enough in risk, in the direction allowed"
    )
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"Left out {listing(self.columns, most=20)}: {self.reason}."


@dataclass(frozen=True)
class DatesCountAsDays(Note):
    topic = "columns"
    column: str

    def __str__(self) -> str:
        return f"{quote(self.column)} holds dates, which count as days since 1970-01-01."


@dataclass(frozen=True)
class CenturyOfShortYears(Note):
    topic = "columns"
    column: str
    last_year: int

    def __str__(self) -> str:
        first, last = self.last_year - 99, self.last_year
        return f"In {quote(self.column)}, a year of two digits is from {first} to {last}."


@dataclass(frozen=True)
class NumberWithUnit(Note):
    topic = "columns"
    column: str
    unit: str

    def __str__(self) -> str:
        return f"{quote(self.column)} is taken as a number, in {quote(self.unit)}."


@dataclass(frozen=True)
class PersonalLabelsPooled(Note):
    topic = "columns"
    column: str
    labels: int
    level: str

    def __str__(self) -> str:
        return (
            f"In {quote(self.column)}, {count(self.labels, 'label')} that may describe a few "
            f"people became the level {self.level}, as will any new one. To keep each, and save it "
            "with the model, name the column in categorical=."
        )


@dataclass(frozen=True)
class SingleLevel(Note):
    topic = "columns"
    column: str

    def __str__(self) -> str:
        return f"{quote(self.column)} has only one level, so it has no effect."


@dataclass(frozen=True)
class LetterCaseIgnored(Note):
    topic = "columns"
    column: str
    spellings: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"In {quote(self.column)}, read {listing(self.spellings)} as the same label in other "
            "letter case. To keep such labels apart, use keep_case=True."
        )


@dataclass(frozen=True)
class FreeTextHashed(Note):
    topic = "columns"
    column: str
    features: int
    has_runs: bool

    def __str__(self) -> str:
        tokens = "words and runs of characters" if self.has_runs else "words"
        return (
            f"{quote(self.column)} is free text: its {tokens} are hashed into "
            f"{count(self.features, 'feature')}."
        )


@dataclass(frozen=True)
class KnotsPlaced(Placement):
    term: str
    knots: tuple[float, ...]

    def __str__(self) -> str:
        return f"{self.term} has knots at {', '.join(f'{knot:g}' for knot in self.knots)}."


@dataclass(frozen=True)
class ScalePlaced(Placement):
    term: str
    mean: float
    standard_deviation: float

    def __str__(self) -> str:
        unit = self.standard_deviation
        return f"{self.term} has a mean of {self.mean:.6g} and a unit of {unit:.6g}."


@dataclass(frozen=True)
class CodesPassedOver(Note):
    topic = "columns"
    by_column: tuple[tuple[str, tuple[float, ...]], ...]

    def __str__(self) -> str:
        found = ", ".join(
            f"{listing(map(int, codes))} in {quote(name)}" for name, codes in self.by_column
        )
        return (
            f"Took {found} for an amount, though it looks like a code, as special= names only "
            "other codes there. If it is a code, name it too."
        )
