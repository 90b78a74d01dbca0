"""What a user may say about how a file is written, where the file itself leaves it open."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oddsmith.options import DateOrder, DecimalMark, require, require_choice


@dataclass(frozen=True)
class Dialect:
    """How a file is written. `oddsmith.read` documents each field."""

    columns: Sequence[str] | None = None
    header_row: int | None = None
    sheet: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    dates: DateOrder | None = None
    keep_case: bool = False
    wanted: Sequence[str] = ()
    """The column names that a fit or a model will ask for, which help to find the header row."""

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> "Dialect":
        """From those of the `values` that are its fields, as a user may have spelt them."""
        given = {name: values[name] for name in cls.__dataclass_fields__.keys() & values.keys()}
        if isinstance(names := given.get("columns"), str):
            names = names.split(",")
        if names is not None:
            given["columns"] = [str(name).strip() for name in names]
        if given.get("delimiter") in ("tab", r"\t"):
            given["delimiter"] = "\t"
        return cls(**given)

    def __post_init__(self) -> None:
        if self.decimal is not None:
            require_choice("decimal", self.decimal, DecimalMark)
        if self.dates is not None:
            require_choice("dates", self.dates, DateOrder)
        row, mark = self.header_row, self.delimiter
        if row is not None:
            require(isinstance(row, int) and 0 < row < 2**31, "header_row", row, "1 or more")
        if mark is not None:
            is_single = isinstance(mark, str) and len(mark.encode()) == 1 and mark not in '"\r\n\0'
            require(is_single, "delimiter", mark, "one character, such as ';', or 'tab'")


DEFAULT_DIALECT = Dialect()
