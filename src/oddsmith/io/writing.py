"""Writing columns of results as CSV or Parquet."""

from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.errors import OddsmithError

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(parts: Iterable[Any], file: BinaryIO, delimiter: str = ",") -> None:
    """Write Arrow tables one after another. Numbers keep every digit, and few cells are quoted."""
    mark = pa.scalar(delimiter, pa.large_string())
    for number, table in enumerate(parts):
        names = _cells(pa.array(table.column_names)).to_pylist()
        header = [] if number else [delimiter.join(names)]
        lines = pc.binary_join_element_wise(*map(_cells, table.columns), mark)
        file.write("\n".join([*header, *lines.to_pylist(), ""]).encode())


def write_parquet(parts: Iterable[Any], file: BinaryIO) -> None:
    """Write Arrow tables one after another, with the types of the first."""
    from pyarrow.parquet import ParquetWriter

    rest = iter(parts)
    first = next(rest)
    with ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            try:
                writer.write_table(table.cast(first.schema))
            except pa.ArrowException as error:
                raise OddsmithError(
                    f"A column to keep changes its type between files ({error}). Write CSV."
                ) from None


def as_text(values: Any) -> Any:
    try:
        return values.cast(pa.large_string())
    except pa.ArrowException:
        raise OddsmithError(
            f"A column to keep holds {values.type}, which is not text. Write .parquet."
        ) from None


def _cells(values: Any) -> Any:
    """The text of a column's cells, quoted and made safe to open in a spreadsheet."""
    text = as_text(values).fill_null("")
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return text
    if pa.types.is_boolean(values.type):
        return pc.utf8_capitalize(text)
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    guarded = pc.replace_substring_regex(text, r"(?s)^(\s*[=+\-@]|[\t\r])(.*)$", r"'\1\2")
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, guarded)
    # Semicolons and tabs are quoted too, as some spreadsheets split cells on them.
    doubled = pc.replace_substring(text, '"', '""')
    return pc.replace_substring_regex(doubled, r'(?s)^(.*[",;\t\r\n].*)$', r'"\1"')
