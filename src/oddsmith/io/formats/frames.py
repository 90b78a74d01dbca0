"""pandas, polars and pyarrow frames as tables. Every format's reader also ends here, in Arrow."""

import datetime
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from oddsmith.errors import OddsmithError
from oddsmith.io.columns.base import CategoryColumn, Column, DateColumn, NumberColumn
from oddsmith.io.columns.labels import Labels, ValueLabels, plain_number
from oddsmith.io.columns.numerals import as_floats, evident_decimal
from oddsmith.io.columns.text import TextColumn, as_long_text
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.table import Table, is_many
from oddsmith.options import DecimalMark, Label
from oddsmith.util.wording import quote

# pandas and Dask store an index with no name as a column, but it is not data.
_SAVED_INDEXES = ("__index_level_", "__null_dask_index__")
_DECLARED = b"declared levels"
CODED = b"value labels"
"""In a field's metadata, it marks a category whose levels are in the order of their codes."""


def from_frame(frame: Any, dialect: Dialect = DEFAULT_DIALECT) -> Table:
    """From a frame, a dict of columns, or one or more records."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.Series):
        frame = frame.to_dict()
    if pandas and isinstance(frame, pandas.DataFrame):
        return _from_columns(frame, len(frame), dialect, frame.index)
    if isinstance(frame, Mapping) and not any(map(is_many, frame.values())):
        frame = [frame]
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        frame = {key: [row.get(key) for row in frame] for key in keys}
    if isinstance(frame, Mapping):
        lengths = {len(each) if is_many(each) else -1 for each in frame.values()}
        if len(lengths) > 1:
            raise OddsmithError("The data are not a table. Give named columns of the same length.")
        return _from_columns(frame, max(lengths, default=0), dialect, None)
    try:
        return from_arrow(pa.table(frame), dialect, typed=True)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise OddsmithError(
            f"A {type(frame).__name__} is not a table. Give the path of a file, or a pandas, "
            "polars or pyarrow frame (collect a lazy one first)."
        ) from error


def from_arrow(
    table: Any,
    dialect: Dialect,
    typed: bool,
    value_labels: Mapping[str, ValueLabels] | None = None,
    **about: Any,
) -> Table:
    """From an Arrow table, which is all text unless it is `typed`. `about` sets other fields."""
    # Arrow's dictionaries are in order of appearance, unless pandas declared them.
    metadata = table.schema.pandas_metadata or {}
    declared = {c["name"] for c in metadata.get("columns", ()) if c["pandas_type"] == "categorical"}
    declared |= {field.name for field in table.schema if _DECLARED in (field.metadata or ())}
    coded = {field.name for field in table.schema if CODED in (field.metadata or ())}
    if indexes := [name for name in table.column_names if name.startswith(_SAVED_INDEXES)]:
        table = table.drop_columns(indexes)
    if not typed:
        return text_table(table, dialect, evident_decimal(table), **about)
    names = table.column_names
    known = {name: own for name, own in (value_labels or {}).items() if own}
    about["value_labels"] = known

    def convert(place: int) -> Column:
        name = names[place]
        column = _column(name, table.column(place), dialect, name in declared or name in coded)
        if isinstance(column, CategoryColumn) and name in coded:
            return replace(column, coded=True)
        if name not in known:
            return column
        from oddsmith.io.columns.labelled import labelled

        return labelled(column, known[name])

    return Table(names, len(table), convert, source=table, dialect=dialect, **about)


def from_arrays(columns: Mapping[str, Any], dialect: Dialect, **about: Any) -> Table:
    """From the Arrow arrays of a file that declares the levels of its categories."""
    fields = [
        pa.field(name, each.type, metadata={_DECLARED: b""}) for name, each in columns.items()
    ]
    table = pa.table(list(columns.values()), schema=pa.schema(fields))
    return from_arrow(table, dialect, typed=True, **about)


def declared_category(places: Any, levels: Sequence[str | None], ordered: bool = False) -> Any:
    """An Arrow array for `from_arrays`. An empty level is missing, as it is in a CSV."""
    distinct = pa.array([level or None for level in levels], pa.string()).dictionary_encode()
    codes = distinct.indices.take(places)
    return pa.DictionaryArray.from_arrays(codes, distinct.dictionary, ordered=ordered)


def text_table(cells: Any, dialect: Dialect, decimal: DecimalMark | None, **about: Any) -> Table:
    """From an Arrow table of text, whose numbers have this decimal mark if it is known."""
    names = cells.column_names

    def convert(place: int) -> Column:
        return TextColumn(names[place], None, cells.column(place), False, dialect, decimal)

    return Table(names, len(cells), convert, source=cells, typed=False, dialect=dialect, **about)


def cell_text(cell: Any) -> str | None:
    """A cell of a workbook or of JSON as a CSV would have it, or `None` if it is empty."""
    if isinstance(cell, float):
        return str(plain_number(cell))
    if isinstance(cell, datetime.timedelta):
        return str(cell / datetime.timedelta(days=1))
    if isinstance(cell, dict | list):
        return json.dumps(cell, sort_keys=True)
    # A lone surrogate, which JSON can spell, has no UTF-8.
    return None if cell is None or cell == "" else str(cell).encode(errors="replace").decode()


def _from_columns(frame: Any, rows: int, dialect: Dialect, index: Any) -> Table:
    columns = [(str(name), values) for name, values in frame.items()]
    names = [name for name, _ in columns]
    return Table(names, rows, lambda at: _from_values(*columns[at], dialect), index)


def _from_values(name: str, values: Any, dialect: Dialect) -> Column:
    """From a pandas column, an array or a list."""
    if (kind := getattr(values, "dtype", None)) is None:
        values = list(values)
    elif hasattr(values, "iloc") and isinstance(kind, np.dtype) and kind.kind in "biuf":
        return NumberColumn(name, None, values.to_numpy(), kind.kind == "b")
    elif hasattr(values, "iloc") and kind.name == "category":
        labels = Labels(values.array.codes, _levels(kind.categories))
        return CategoryColumn(name, None, labels, kind.ordered)
    elif hasattr(values, "sparse"):
        return _from_values(name, values.sparse.to_dense(), dialect)
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Mixed objects are read as they would be in a CSV.
        import pandas as pd

        text = pa.table({name: pd.Series(values, dtype=object).astype("string")}).column(0)
        return TextColumn(name, None, text, False, dialect)
    chunked = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    return _column(name, chunked, dialect, declared=True)


def _column(name: str, values: Any, dialect: Dialect, declared: bool) -> Column:
    """From an Arrow array. Dates and durations become days."""
    kind = values.type
    if types.is_dictionary(kind):
        return CategoryColumn(name, None, _categories(values, declared), kind.ordered, declared)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return TextColumn(name, None, as_long_text(values), True, dialect)
    if types.is_timestamp(kind) or types.is_date(kind):
        moments = values.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        seconds = as_floats(moments.cast(pa.int64()).cast(pa.float64(), safe=False)) / 1e6
        return DateColumn(name, None, seconds / 86400)
    if types.is_duration(kind):
        ticks = as_floats(values.cast(pa.duration("us"), safe=False).cast(pa.int64()))
        return NumberColumn(name, None, ticks / 86400e6)
    if types.is_integer(kind) and not values.null_count:
        return NumberColumn(name, None, values.to_numpy())
    try:
        numbers = values.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        raise OddsmithError(
            f"Column {quote(name)} holds values of type {kind}. Convert it to numbers or text, "
            "or leave it out."
        ) from None
    return NumberColumn(name, None, numbers, types.is_boolean(kind))


def _levels(index: Any) -> list[Label]:
    levels = [plain_number(each) if isinstance(each, float) else each for each in index.tolist()]
    # Intervals from pandas.cut, dates and the like are known by how they print.
    plain = all(isinstance(level, int | float | str) for level in levels)
    return levels if plain else list(map(str, index))


def _categories(values: Any, declared: bool) -> Labels:
    """The labels of an Arrow dictionary array, sorted unless their order was declared."""
    # Each chunk has its own dictionary, and their union may need wider codes. It is sorted if each
    # of them is.
    kind, own = values.type, (_levels(part.dictionary.to_pandas()) for part in values.chunks)
    encoded = values.cast(pa.dictionary(pa.int32(), kind.value_type)).combine_chunks()
    levels = _levels(encoded.dictionary.to_pandas())
    labels = Labels(encoded.indices.fill_null(-1).to_numpy(), levels)
    if kind.ordered or (declared and any(each != sorted(each) for each in own)):
        return labels
    order = sorted(range(len(levels)), key=levels.__getitem__)
    return Labels(labels.recoded(np.argsort(order).tolist()), [levels[place] for place in order])
