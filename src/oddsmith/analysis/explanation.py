"""Why a row got its prediction: each term's contribution, and those that count against it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.memory import require_memory
from oddsmith.options import Unseen, require_count
from oddsmith.result.result import Result
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.encoded import Levels
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.reader import Reader
from oddsmith.schema.schema import INTERCEPT
from oddsmith.schema.terms import Term
from oddsmith.schema.words import Text
from oddsmith.tables.table import Table, table_of_columns


def _reader(model: Result, data: Any, unseen: Unseen) -> Reader:
    table = model.table_of(data)
    model.predictor(table, unseen)  # For its errors and its warning.
    return model.reader(table, unseen)


def _terms(model: Result, coefficients: Floats) -> Iterator[tuple[Term, Floats]]:
    for term, place in zip(model.schema.terms, model.schema.places, strict=True):
        if place.stop > place.start:
            yield term, coefficients[place]


def explain(model: Result, data: Any, unseen: Unseen) -> pd.DataFrame:
    reader = _reader(model, data, unseen)
    if not model.distribution.by_class:
        return _contributions(model, reader, model.estimates)
    against = (
        model.estimates - model.estimates[model.outcome.classes.index(model.outcome.reference)]
    )
    frames = [_contributions(model, reader, coefficients) for coefficients in against]
    return pd.concat(frames, axis=1, keys=model.classes, names=["class", "term"])


def _contributions(model: Result, reader: Reader, coefficients: Floats) -> pd.DataFrame:
    table, names, parts = reader.table, [], []

    def add(more: list[str], values: Any) -> None:
        names.extend(more)
        require_memory(
            16 * table.rows * len(names), "This explanation", "Explain fewer rows at a time."
        )
        parts.append(values.toarray() if sparse.issparse(values) else values)

    if model.schema.intercept:
        add([INTERCEPT], np.full(table.rows, coefficients[0]))
    for term, own in _terms(model, coefficients):
        if isinstance(term, Text):
            words, effects = term.by_word(table.column(term.column), own)
            add([f"{term.column}[{word}]" for word in words], effects)
        else:
            add([term.label], term.encode(reader).effect(own))
    if (offset := model.roles.offset_column(table)) is not None:
        add([f"offset({offset.name})"], offset.numbers())
    return pd.DataFrame(np.column_stack(parts), table.index, names)


def reasons(model: Result, data: Any, count: int, unseen: Unseen) -> pd.DataFrame:
    """A bin counts by what it loses against its column's best, and any other term against a typical
    row.
    """
    require_count("reasons", count, 1, 100)
    if model.distribution.by_class:
        raise OddsmithError(
            "Reasons need one adverse outcome, and this model has several. Use explain."
        )
    reader = _reader(model, data, unseen)
    table, inputs = reader.table, inputs_of(model.schema).values()
    typical = Reader(table_of_columns([each.typical_column(1) for each in inputs], 1))
    typical = model.schema.guessing(typical)
    sizes, texts = np.zeros((table.rows, count)), np.full((table.rows, count), None, dtype=object)
    for term, own in _terms(model, model.estimates):
        for size, text in _adverse(term, own, reader, typical, count):
            sizes, texts = np.column_stack([sizes, size]), np.column_stack([texts, text])
            order = np.argsort(-sizes, axis=1, kind="stable")[:, :count]
            sizes, texts = (np.take_along_axis(each, order, axis=1) for each in (sizes, texts))
    return pd.DataFrame(
        texts, table.index, [f"reason_{place + 1}" for place in range(count)], dtype=object
    )


def _adverse(
    term: Term, own: Floats, reader: Reader, typical: Reader, count: int
) -> Iterator[tuple[Floats, Any]]:
    """How far the term raises each row's risk, and what to call it there."""
    table: Table = reader.table
    if isinstance(term, Text):
        words, effects = term.by_word(table.column(term.column), own)
        named = np.array([f"{term.column}: {word}" for word in words], dtype=object)
        rows = np.arange(table.rows).repeat(np.diff(effects.indptr))
        order = np.lexsort((-effects.data, rows))
        rank = np.arange(len(rows)) - effects.indptr[rows]
        for place in range(count):
            size, text, at = np.zeros(table.rows), np.full(table.rows, None), order[rank == place]
            size[rows[at]], text[rows[at]] = effects.data[at], named[effects.indices[at]]
            yield size, text
    elif isinstance(term, Bins):
        places, effects = term.positions(reader), own[0] * term.values
        names = np.array(
            [f"{term.column}: {name}" for name in (*term.bin_names, "a new level")], dtype=object
        )
        yield effects[places] - effects[:-1][term.sizes > 0].min(), names[places]
    elif isinstance(term, Category):
        average = Levels(np.array([len(term.levels)]), term.shares, term.reference).effect(own)
        names = np.array(
            [f"{term.column}: {name}" for name in (*term.level_names, "missing", "a new level")],
            dtype=object,
        )
        yield term.encode(reader).effect(own) - average, names[term.codes(reader)[0]]
    else:
        yield (
            term.encode(reader).effect(own) - term.encode(typical).effect(own),
            np.full(table.rows, term.label, dtype=object),
        )
