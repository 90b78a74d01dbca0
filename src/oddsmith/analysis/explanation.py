"""Why a row got its prediction: each term's contribution, and those that count against it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from oddsmith.errors import OddsmithError
from oddsmith.io.columns import Column
from oddsmith.io.table import Table, table_of_columns
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.options import Unseen, require_count
from oddsmith.result.card import points_of, reasons_in
from oddsmith.result.result import Result
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import INTERCEPT, inputs_of
from oddsmith.terms.term import Term
from oddsmith.util.memory import require_memory

_CACHED_ENTRIES, _FEWEST_ROWS = 2**16, 512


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
    reference = model.outcome.reference_place
    against = model.estimates - model.estimates[reference]
    frames = [_contributions(model, reader, coefficients) for coefficients in against]
    return pd.concat(frames, axis=1, keys=model.classes, names=["class", "term"])


def _contributions(model: Result, reader: Reader, coefficients: Floats) -> pd.DataFrame:
    table, names = reader.table, []
    parts = [np.empty((table.rows, 0))]  # An ordinal model may be left with no term at all.

    def add(more: list[str], values: Any) -> None:
        names.extend(more)
        require_memory(
            16 * table.rows * len(names), "This explanation", "Explain fewer rows at a time."
        )
        parts.append(values.toarray() if sparse.issparse(values) else values)

    if model.schema.intercept:
        add([INTERCEPT], np.full(table.rows, coefficients[0]))
    for term, own in _terms(model, coefficients):
        add(*term.contributions(reader, own))
    if (offset := model.roles.offset_column(table)) is not None:
        add([f"offset({offset.name})"], offset.numbers())
    if groups := model.random_intercept:
        fixed = np.column_stack(parts).sum(axis=1)
        add([f"(1 | {groups.column})"], groups.added(fixed, model.groups_in(table)) - fixed)
    return pd.DataFrame(np.column_stack(parts), table.index, names)


def reasons(model: Result, data: Any, count: int, unseen: Unseen) -> pd.DataFrame:
    """The terms that raise each row's risk most.

    A bin is measured against its column's best real value, and any other term against a typical
    row.
    """
    require_count("reasons", count, 1, 100)
    if model.distribution.by_class:
        raise OddsmithError(
            "Reasons need one adverse outcome, and this model has several. Use explain."
        )
    reader = _reader(model, data, unseen)
    table = reader.table
    titles = [f"reason_{place + 1}" for place in range(count)]
    # The first stands for no reason, and wins against any that does not raise the risk.
    candidates: list[tuple[Floats, Any]] = [(np.zeros(table.rows), None)]
    candidates += _of_card(model, reader) if model.scale else _of_terms(model, reader, count)
    sizes, named = zip(*candidates, strict=True)
    chosen = _greatest(sizes, count)
    texts = np.array([None if np.ndim(each) else each for each in named], object)[chosen]
    for at, each in enumerate(named):
        if np.ndim(each):
            rows, places = np.nonzero(chosen == at)
            texts[rows, places] = each[rows]
    return pd.DataFrame(texts, table.index, titles, dtype=object)


def _of_card(model: Result, reader: Reader) -> Iterator[tuple[Floats, Any]]:
    for places, mark, names in reasons_in(model):
        slots = {at: model.schema.bins[at].positions(reader) for at in places}
        lost = mark - np.sum([points_of(model, at)[own] for at, own in slots.items()], axis=0)
        yield lost, np.array(names, object)[slots[places[0]]]


def _of_terms(model: Result, reader: Reader, count: int) -> Iterator[tuple[Floats, Any]]:
    columns = [each.typical_column(1) for each in inputs_of(model.schema).values()]
    typical = model.schema.guessing(Reader(table_of_columns(columns, 1)))
    terms = list(_terms(model, model.estimates))
    crossed = {each.label: each for term, _ in terms if term.factors[1:] for each in term.factors}
    for term, own in terms:
        if term.factors[0].label not in crossed:
            yield from term.reasons(reader, own, typical, count)
    for factor in crossed.values():
        (_, name), *_ = factor.reasons(reader, np.zeros(factor.width), typical, count)
        yield _rise_through(factor, terms, reader), name


def _rise_through(factor: Term, terms: Sequence[tuple[Term, Floats]], reader: Reader) -> Floats:
    """What a factor adds to each row through all its terms, with its other values as they are.

    A term of an interaction means nothing alone: it depends on the units and the reference levels.
    """
    holding = [each for each in terms if factor.label in (own.label for own in each[0].factors)]

    def effect(*columns: Column) -> Floats:
        changed = replace(reader, table=reduce(Table.with_column, columns, reader.table))
        return np.sum([term.encode(changed).effect(own) for term, own in holding], axis=0)

    inputs, rows = list(factor.inputs()), reader.table.rows
    if not isinstance(factor, Category):
        return effect() - effect(*(each.typical_column(rows) for each in inputs))
    # A level is measured against the average one.
    levels = (inputs[0].constant(at, rows) for at in range(len(factor.shares)))
    pairs = zip(factor.shares, levels, strict=True)
    rise = effect() - sum(share * effect(level) for share, level in pairs)
    # A gap counts as the average, so only rounding would make it a reason.
    return np.where(np.abs(rise) > 1e-12, rise, 0.0)


def _greatest(columns: Sequence[Floats], count: int) -> Indices:
    """For each row, its `count` greatest columns in order. The first may come again and again."""
    chosen = np.empty((len(columns[0]), count), np.intp)
    size = max(_CACHED_ENTRIES // len(columns), _FEWEST_ROWS)
    for start in range(0, len(chosen), size):
        values = np.array([each[start : start + size] for each in columns]).T.copy()
        for place in range(count):
            chosen[start : start + size, place] = best = values.argmax(axis=1)
            values[np.arange(len(values)), best] = 0.0
    return chosen
