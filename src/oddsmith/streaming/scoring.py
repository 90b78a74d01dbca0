"""Predicting and evaluating a part at a time."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from oddsmith.design.arrays import is_dask
from oddsmith.errors import OddsmithWarning, warn
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.inputs import inputs_of
from oddsmith.streaming.sources import Source
from oddsmith.tables.pieces import naming
from oddsmith.tables.table import Table, as_table

Found = TypeVar("Found")


def each_table(source: Source, work: Callable[[Table], Found]) -> Iterator[Found]:
    """In order. A warning is given for the first table that has one, not for every table."""
    warned = False
    tables = ((piece, table) for piece in source.pieces() for table in piece.tables())
    with progress_bar("Scoring", None, None) as advance:
        for piece, table in tables:
            advance(None)
            with naming(piece.path), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", OddsmithWarning)
                result = work(table)
            if caught and not warned:
                warned = True
                warn(f"In part of {piece.path}, and perhaps later too: {caught[0].message}")
            yield result


def predicted(model: Result, source: Source, predict: Callable[[Any], Any]) -> Any:
    """Lazily, for a Dask frame."""
    import pandas as pd

    if not is_dask(source.data):
        return pd.concat(each_table(source, predict), ignore_index=True)
    frame = source.frame()
    names = [*inputs_of(model.schema), *(model.roles.offset.columns if model.roles.offset else ())]
    for name in names:  # So that a missing column is an error now, not when it is computed.
        as_table(frame._meta).spellings(name)
    return frame.map_partitions(predict, meta=predict(frame._meta))
