"""Columns of results as CSV or Parquet."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def as_csv(columns: Mapping[str, Any]) -> bytes:
    """Numbers keep every digit, and text is quoted only where it must be."""
    table = pa.table(columns)
    header = ",".join(_cells(pa.array(table.column_names)).to_pylist())
    comma = pa.scalar(",", pa.large_string())
    lines = pc.binary_join_element_wise(*map(_cells, table.columns), comma)
    return "\n".join([header, *lines.to_pylist(), ""]).encode()


def as_parquet(columns: Mapping[str, Any]) -> bytes:
    from pyarrow.parquet import write_table

    sink = pa.BufferOutputStream()
    write_table(pa.table(columns), sink)
    return sink.getvalue().to_pybytes()


def _cells(values: Any) -> Any:
    text = values.cast(pa.large_string()).fill_null("")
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
