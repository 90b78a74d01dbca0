"""Predicting and evaluating a part at a time."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from oddsmith.analysis.evaluation import evaluate
from oddsmith.data.parts import Parts, merged
from oddsmith.data.protocol import Data, InMemory
from oddsmith.data.sources import Source
from oddsmith.design.arrays import is_dask
from oddsmith.errors import OddsmithError, OddsmithWarning, quietly, warn
from oddsmith.metrics.merging import Digest
from oddsmith.options import Unseen
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.outcome import lacks_target
from oddsmith.tables.table import Table
from oddsmith.wording import count, quote

Found = TypeVar("Found")


def each_table(tables: Data[Table], work: Callable[[Table], Found]) -> Iterator[Found]:
    """In order. A warning is given for the first part that has one, not for every part."""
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


def predicted(model: Result, source: Source, predict: Callable[[Any], Any]) -> Any:
    """Lazily, for a Dask frame."""
    import pandas as pd

    names = [*inputs_of(model.schema), *(model.roles.offset.columns if model.roles.offset else ())]
    for name in names:  # So that a missing column is an error now, not when it is computed.
        source.header.spellings(name)
    if is_dask(frame := source.data):
        return frame.map_partitions(predict, meta=predict(frame._meta))
    return pd.concat(each_table(source.tables(names), predict), ignore_index=True)


def evaluated(
    model: Result, source: Source, threshold: float | None, by: str | None, unseen: Unseen
) -> Any:
    def digest(table: Table) -> tuple[Digest | None, int]:
        rows = model.roles.rows(table, optional=True)
        lacking = (
            lacks_target(rows.target, model.outcome.classes) if table.rows else np.zeros(0, bool)
        )
        weights = rows.weight_values()
        if not np.any(~lacking & (True if weights is None else weights > 0)):
            return None, int(lacking.sum())
        with quietly():
            return Digest.of(evaluate(model, table, threshold, unseen=unseen)), int(lacking.sum())

    def add(
        one: tuple[Digest | None, int], other: tuple[Digest | None, int]
    ) -> tuple[Digest | None, int]:
        return merged(Digest.adding, [one[0], other[0]]), one[1] + other[1]

    found, lacking = source.tables().reduce(digest, add)
    if found is None:
        raise OddsmithError("There are no rows to evaluate on. Give rows that have a target.")
    if lacking:
        warn(f"Left out {count(lacking, 'row')} with no {quote(model.target)}.")
    return found.evaluation(
        model.outcome, model.threshold if threshold is None else threshold, model.is_training_loss
    )
