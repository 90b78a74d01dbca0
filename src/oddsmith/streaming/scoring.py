"""Predicting and evaluating a part at a time."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np

from oddsmith.analysis.evaluation import evaluate
from oddsmith.design.arrays import is_dask
from oddsmith.errors import OddsmithError, OddsmithWarning, quietly, warn
from oddsmith.metrics.merging import Digest
from oddsmith.options import Unseen
from oddsmith.progress import progress_bar
from oddsmith.result.result import Result
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.outcome import lacks_target
from oddsmith.streaming.parts import added
from oddsmith.streaming.sources import Source
from oddsmith.tables.pieces import naming
from oddsmith.tables.table import Table, as_table
from oddsmith.wording import count, quote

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


def evaluated(
    model: Result, source: Source, threshold: float | None, by: str | None, unseen: Unseen
) -> Any:
    if by is not None:
        raise OddsmithError(
            f"Subgroups cannot be evaluated {source.place}. Leave by out, or allow more memory."
        )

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
        return added(Digest.adding, [one[0], other[0]]), one[1] + other[1]

    if source.uses_dask:
        with ExitStack() as closing:
            parts = source.parts(closing)
            found, lacking = parts.each(digest, add)  # type: ignore[attr-defined]
    else:
        found, lacking = added(add, each_table(source, digest))
    if found is None:
        raise OddsmithError("There are no rows to evaluate on. Give rows that have a target.")
    if lacking:
        warn(f"Left out {count(lacking, 'row')} with no {quote(model.target)}.")
    return found.evaluation(
        model.outcome, model.threshold if threshold is None else threshold, model.is_training_loss
    )
