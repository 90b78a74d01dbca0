"""pandas, polars and pyarrow frames as tables, by way of Arrow."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from oddsmith.design.arrays import Indices
from oddsmith.errors import OddsmithError
from oddsmith.tables.columns import (
    CategoryColumn,
    Column,
    Kind,
    Label,
    Labels,
    NumberColumn,
    plain_number,
)
from oddsmith.tables.table import Table
from oddsmith.tables.text import TextColumn, text_column
from oddsmith.wording import quote


def from_frame(frame: Any) -> Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        names = [str(name) for name in frame.columns]
        return Table(
            names, len(frame), lambda at: _from_pandas(names[at], frame.iloc[:, at]), frame.index
        )
    if not (isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__")):
        raise OddsmithError(
            f"A {type(frame).__name__} is not a table. Give the path of a CSV or Parquet file, or "
            "a pandas, polars or pyarrow frame (collect a lazy one first)."
        )
    try:
        return from_arrow(pa.table(frame), typed=True)
    except (pa.ArrowException, TypeError) as error:
        raise OddsmithError(
            f"The data are not a table ({error}). Give named columns of the same length."
        ) from None


def from_arrow(table: Any, typed: bool, notes: tuple[str, ...] = ()) -> Table:
    # Arrow's dictionaries are in order of appearance, unless pandas declared them.
    metadata = table.schema.pandas_metadata or {}
    declared = {c["name"] for c in metadata.get("columns", ()) if c["pandas_type"] == "categorical"}
    # pandas stores an index with no name as a column, but it is not data.
    table = table.drop_columns([n for n in table.column_names if n.startswith("__index_level_")])
    names = table.column_names

    def convert(place: int) -> Column:
        return _column(names[place], table.column(place), typed, names[place] in declared)

    return Table(names, table.num_rows, convert, notes=notes, source=table)


def _from_pandas(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return NumberColumn(name, None, series.to_numpy(), series.dtype.kind == "b")
    if series.dtype.name == "category":
        return CategoryColumn(
            name, None, Labels(series.array.codes, _levels(series.dtype.categories))
        )
    if hasattr(series, "sparse"):
        return _from_pandas(name, series.sparse.to_dense())
    try:
        values, typed = pa.array(series, from_pandas=True), True
    except (pa.ArrowException, OverflowError):  # Mixed objects are read as they would be in a CSV.
        values, typed = pa.array(series.astype("string")), False
    return _column(name, pa.chunked_array([values]), typed, declared=True)


@dataclass(frozen=True)
class _DateColumn(TextColumn):
    def kind(self) -> Kind:
        return "date"

    def take(self, rows: Indices) -> Column:
        return _DateColumn(self.name, self._origin_of(rows), self.values.take(rows), self.typed)


def _column(name: str, values: Any, typed: bool, declared: bool) -> Column:
    kind = values.type
    if types.is_dictionary(kind):
        return CategoryColumn(name, None, _categories(values, declared or kind.ordered))
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return text_column(name, values, typed)
    if types.is_temporal(kind):
        return _DateColumn(name, None, values.cast(pa.string()), typed)
    if types.is_integer(kind) and not values.null_count:
        return NumberColumn(name, None, values.to_numpy())
    try:
        numbers = values.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException:
        raise OddsmithError(
            f"Column {quote(name)} holds values of type {kind}. Convert it to numbers or text, "
            "or exclude it."
        ) from None
    return NumberColumn(name, None, numbers, types.is_boolean(kind))


def _levels(index: Any) -> list[Label]:
    levels = [
        plain_number(level) if isinstance(level, float) else level for level in index.tolist()
    ]
    # Intervals from pandas.cut, dates and the like are known by how they print.
    plain = all(isinstance(level, int | float | str) for level in levels)
    return levels if plain else list(map(str, index))


def _categories(values: Any, declared: bool) -> Labels:
    encoded = values.combine_chunks()
    levels = _levels(encoded.dictionary.to_pandas())
    labels = Labels(pc.fill_null(encoded.indices.cast(pa.int32()), -1).to_numpy(), levels)
    if declared:
        return labels
    order = sorted(range(len(levels)), key=levels.__getitem__)
    return Labels(labels.recoded(np.argsort(order).tolist()), [levels[place] for place in order])
