"""Notes on how a file was read."""

from dataclasses import dataclass

from oddsmith.notes.base import Note
from oddsmith.util.wording import count, quote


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
