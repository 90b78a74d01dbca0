"""JSON records as a table of plain columns, in which no cell bears on how another is read.

A file's column shows its decimal mark or its order of dates as a whole. Records may come from many
senders, so each cell is read by what training had and by what it shows itself.
"""

import re
from collections import defaultdict
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from oddsmith.errors import CellError
from oddsmith.io.columns import CategoryColumn, Column, Labels, NumberColumn, plain_number
from oddsmith.io.columns.labels import PADDING, normalized
from oddsmith.io.columns.text import TextColumn
from oddsmith.io.dialect import DEFAULT_DIALECT
from oddsmith.io.table import Table, table_of_columns
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.rows import Roles
from oddsmith.util.wording import quote

_NUMBER_TYPES = {int, float, type(None)}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,14}))\.0*")
_HALF_PAIR = re.compile("[\ud800-\udfff]")


def table_of_cells(
    cells: dict[str, list[Any]], rows: int, inputs: dict[str, Input], roles: Roles
) -> tuple[Table, dict[int, str]]:
    """The table, and by row the first cell that could not be read, which is left as a gap."""
    columns: list[Column] = []
    # Parsing has a high fixed cost, so the columns that are written alike are parsed as one.
    alike: dict[Any, list[Input]] = defaultdict(list)
    for name, values in cells.items():
        if (own := inputs[name]).kind == "text":
            columns.append(_text_column(own, values))
        elif own.kind == "category":
            columns.append(CategoryColumn(name, None, _labels(values)))
        elif not own.dates and _NUMBER_TYPES.issuperset(map(type, values)):
            columns.append(NumberColumn(name, None, np.array(values, np.float64)))
        else:
            codebook = (roles.codebooks or {}).get(name)
            alike[own.dates, own.notation, roles.missing_in(name), codebook].append(own)
    problems: dict[int, str] = {}
    for group in alike.values():
        values = [value for own in group for value in cells[own.name]]
        numbers, faults = _parsed(_text_column(group[0], values), group[0], roles)
        names = [quote(own.name) for own in group]
        for place in sorted(faults):
            if (row := place % rows) not in problems:
                error, position = faults[place]
                found = error.describe(position).replace(names[0], names[place // rows], 1)
                # Its first sentence says what is wrong, and the rest are about files.
                problems[row] = f"{found} {error.remedy.partition('. ')[0].rstrip('.')}."
        columns += map(Input.column, group, numbers.reshape(len(group), rows))
    return table_of_columns(columns, rows), problems


def _parsed(
    column: Column, read_as: Input, roles: Roles
) -> tuple[Floats, dict[int, tuple[CellError, int]]]:
    """The numbers; and for each cell that has none, its error and its position in that."""
    faults: dict[int, tuple[CellError, int]] = {}
    numbers = np.full(len(column.values), np.nan)
    left = np.arange(len(numbers))
    while len(left):  # An error carries every cell with its fault, so there are few passes.
        table = roles.cleaned(table_of_columns([column.take(left)], len(left)))
        try:
            numbers[left] = read_as.parsed(table).values
            break
        except CellError as error:
            # Its traceback would keep every array of this pass alive.
            found = zip(repeat(error.with_traceback(None)), error.positions, strict=False)
            faults.update(zip(left[error.positions].tolist(), found, strict=True))
            left = np.delete(left, error.positions)
    return numbers, faults


def _text_column(own: Input, values: list[Any]) -> Column:
    texts = [_spelt(value, own.notation.decimal or ".") for value in values]
    array = pa.chunked_array([pa.array(texts, pa.large_string())])
    return TextColumn(own.name, None, array, True, DEFAULT_DIALECT, alone=True)


def _labels(values: list[Any]) -> Labels:
    """The values as labels. Unlike a file's, they are not merged by letter case.

    The model matches each to its own levels.
    """
    texts, levels, codes = [_spelt(value, ".") for value in values], dict[str, int](), {}
    for text in dict.fromkeys(texts):
        label = normalized("NFC", (text or "").strip(PADDING))
        label = whole[1] if (whole := _WHOLE.fullmatch(label)) else label
        codes[text] = levels.setdefault(label, len(levels)) if label else -1
    return Labels(np.array([codes[text] for text in texts], np.int32), list(levels))


def _spelt(value: Any, decimal_mark: str) -> str | None:
    if type(value) is str:  # JSON can spell half of a surrogate pair, as text that was cut off has.
        return value if value.isascii() else _HALF_PAIR.sub("\N{REPLACEMENT CHARACTER}", value)
    if type(value) is float:
        return None if value != value else str(plain_number(value)).replace(".", decimal_mark)
    return None if value is None else str(value)
