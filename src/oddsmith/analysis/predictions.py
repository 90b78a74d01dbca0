"""What `oddsmith predict` writes for each row, and predicting a part at a time."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError, OddsmithWarning, quietly, warn
from oddsmith.io.streams.parts import Parts
from oddsmith.io.streams.sources import DataSource
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import is_dask
from oddsmith.options import Unseen
from oddsmith.result.bad_rows import OnError, Sifted
from oddsmith.result.card import USUAL_REASONS
from oddsmith.result.result import Result
from oddsmith.terms.schema import inputs_of
from oddsmith.util.progress import progress_bar
from oddsmith.util.wording import quote

Found = TypeVar("Found")


def prediction_table(
    model: Result,
    table: Table,
    *,
    keep: Sequence[str] = (),
    threshold: float | None = None,
    reasons: int | None = None,
    interval: bool = False,
    unseen: Unseen = "auto",
    on_error: OnError = "error",
) -> Any:
    """An Arrow table, whose columns and types do not depend on which rows could be scored."""
    kept = [(name, table.original(name)) for name in keep]
    if sifted := Sifted(model, table, unseen) if on_error == "null" else None:
        table, predictor = sifted.table, sifted.predictor
    else:
        predictor = model.predictor(table, unseen)
    results = model.output_columns(predictor, threshold)
    with quietly():  # The predictor has given the warnings about these rows.
        if most := (USUAL_REASONS if model.scale else 0) if reasons is None else reasons:
            # Imported here because a plain batch needs no pandas.
            from oddsmith.analysis.explanation import reasons as adverse_reasons

            for name, texts in adverse_reasons(model, table, most, unseen).items():
                results.append((str(name), pa.array(texts.to_numpy(), pa.string())))
        if interval:
            from oddsmith.analysis.intervals import predict_interval

            for key, values in predict_interval(model, table, 0.95, unseen).items():
                *label, end = key if isinstance(key, tuple) else (key,)
                if end != model.outcome.mean_column:
                    results.append(("_".join(map(str, [end, *label])), values.to_numpy()))
    if sifted:
        positions = pa.array(places := sifted.positions(), mask=places < 0)
        results = [(name, pa.array(values).take(positions)) for name, values in results]
        results.append(("problem", pa.array(sifted.problems(), pa.string())))
    name, times = Counter(name for name, _ in kept + results).most_common(1)[0]
    if times > 1:
        raise OddsmithError(
            f"The output would have two columns named {quote(name)}. Leave it out of keep=."
        )
    return pa.table(dict(kept + results))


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


def predicted(model: Result, source: DataSource, predict: Callable[[Any], Any]) -> Any:
    """The predictions for all the parts. For a Dask frame they stay lazy."""
    import pandas as pd

    names = [*inputs_of(model.schema), *(model.roles.offset.columns if model.roles.offset else ())]
    for name in names:  # So that a missing column is an error now, not when it is computed.
        source.header.spellings(name)
    names += filter(source.header.has, filter(None, [model.roles.sets]))
    if is_dask(frame := source.data):
        return frame.map_partitions(predict, meta=predict(frame._meta))
    return pd.concat(each_table(source.tables(names), predict), ignore_index=True)
