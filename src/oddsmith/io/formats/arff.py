"""ARFF, the format of Weka and OpenML."""

import re
from typing import Any

import pyarrow as pa

from oddsmith.errors import OddsmithError
from oddsmith.io.dialect import Dialect
from oddsmith.io.formats.frames import declared_category, from_arrays
from oddsmith.io.table import Table, require_room
from oddsmith.util.wording import quote

# A cell is first read as a Python object, which takes about this many times the room of a number.
_GROWTH = 6
_DECLARATION = re.compile(
    r"""^(@attribute[ \t]+(?:'[^'\n]*'|"[^"\n]*"|\S+)[ \t]+)(?:(integer)|date)\b.*""",
    re.IGNORECASE | re.MULTILINE,
)


def read_arff(text: bytes, source: object, dialect: Dialect) -> Table:
    # This is liac-arff as scikit-learn keeps it for OpenML. Its own last release, of 2020, takes
    # exponential time over a list of levels that is not closed.
    from sklearn.externals import _arff

    declared = _DECLARATION.sub(_as_liac_needs_it, text.decode())
    width, lines = text.lower().count(b"@attribute"), declared.split("\n")
    require_room(source, _GROWTH * (len(lines) - width), width)  # Sparse rows become dense.
    try:
        found = _arff.load(lines, encode_nominal=True)
    except _arff.BadAttributeType as error:
        raise OddsmithError(
            f"Line {error.line} of {source}, {quote(lines[error.line - 1].strip())}, must end in "
            "numeric, real, integer, date, string or a list of levels in braces. Give a comment "
            "its own line."
        ) from None
    columns = {
        name: _column([row[at] for row in found["data"]], kind)
        for at, (name, kind) in enumerate(found["attributes"])
    }
    return from_arrays(columns, dialect)


def _as_liac_needs_it(declaration: re.Match[str]) -> str:
    """Declare dates as text, as liac-arff has no dates, and integers as numeric.

    It would cut off the fractions that Weka keeps in an integer column.
    """
    return declaration[1] + ("numeric" if declaration[2] else "string")


def _column(values: list[Any], kind: str | list[str]) -> Any:
    if isinstance(kind, str):
        return pa.array(values, pa.string() if kind == "STRING" else None)
    return declared_category(pa.array(values, pa.int32()), kind)
