"""Predicting a part at a time."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithWarning, warn
from oddsmith.io.streams.parts import Parts
from oddsmith.io.streams.sources import Supply
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import is_dask
from oddsmith.result.result import Result
from oddsmith.terms.inputs import inputs_of
from oddsmith.util.progress import progress_bar

Found = TypeVar("Found")


def each_table(tables: Data[Table], work: Callable[[Table], Found]) -> Iterator[Found]:
    """The work's result for each part in order. Only the first part that warns is heard."""
    if isinstance(tables, InMemory):
        yield work(tables.part)
        return
    assert isinstance(tables, Parts)

    def heard(table: Table) -> tuple[Found, list[str]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", OddsmithWarning)
            result = work(table)
        where = f"In part of {table.part and table.part[0]}, and perhaps later too"
        return result, [f"{where}: {each.message}" for each in caught]

    warned = False
    with progress_bar("Scoring", None, None) as advance:
        for result, messages in tables.map(heard):
            advance(None)
            if messages and not warned:
                warned = True
                warn(messages[0])
            yield result


def predicted(model: Result, source: Supply, predict: Callable[[Any], Any]) -> Any:
    """The predictions for all the parts. For a Dask frame they stay lazy."""
    import pandas as pd

    names = [*inputs_of(model.schema), *(model.roles.offset.columns if model.roles.offset else ())]
    for name in names:  # So that a missing column is an error now, not when it is computed.
        source.header.spellings(name)
    names += filter(source.header.has, filter(None, [model.roles.sets]))
    if is_dask(frame := source.data):
        return frame.map_partitions(predict, meta=predict(frame._meta))
    return pd.concat(each_table(source.tables(names), predict), ignore_index=True)
