"""A model's effects, written so that no choice of reference level or unit changes them.

A number's is its slope over a typical change. A level's, or a cell's of an interaction, is its
difference from the average row's, in the terms that hold its columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from oddsmith.design.arrays import Floats, Indices
from oddsmith.schema.category import Category
from oddsmith.schema.interaction import Interaction
from oddsmith.schema.quantiles import tally
from oddsmith.schema.reader import Reader
from oddsmith.schema.schema import Schema
from oddsmith.schema.term import Term


@dataclass(frozen=True)
class Contrasts:
    """Those of one column of numbers, of the cells of some categories, or of both crossed."""

    number: str
    levels: list[str]
    rows: Floats
    """One for each of the levels, over the coefficients, and for one unit of the number."""
    cells: Any
    """Which rows of the table have each level, as a sparse array. `None` for a number alone."""
    typical_change: Callable[[], float]
    """In the number. It takes a sort, so it waits until it is needed."""

    @property
    def names(self) -> list[str]:
        return [":".join(filter(None, (self.number, level))) for level in self.levels]


@dataclass(frozen=True)
class _Parts:
    """A term as its categories, times its other factors."""

    categories: tuple[Category, ...]
    numbers: tuple[Any, ...]
    places: Indices
    """Of its coefficients: a row for each column of the numbers' product."""

    @classmethod
    def of(cls, term: Term, span: slice) -> "_Parts":
        factors = term.factors
        order = sorted(
            range(len(factors)),
            key=lambda at: (isinstance(factors[at], Category), factors[at].label),
        )
        ordered = [factors[at] for at in order]
        numbers = tuple(each for each in ordered if not isinstance(each, Category))
        widths = [len(each.names) for each in factors]
        places = np.arange(span.start, span.stop).reshape(widths, order="F").transpose(order)
        size = prod(len(each.names) for each in numbers)
        return cls(tuple(ordered[len(numbers) :]), numbers, places.reshape(size, -1, order="F"))

    @property
    def category_labels(self) -> set[str]:
        return {each.label for each in self.categories}


def contrasts_of(schema: Schema, reader: Reader, weights: Floats | None) -> Iterator[Contrasts]:
    by_numbers: dict[tuple[str, ...], list[_Parts]] = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        if span.stop > span.start:
            parts = _Parts.of(term, span)
            by_numbers.setdefault(tuple(each.label for each in parts.numbers), []).append(parts)
    reader = schema.guessing(reader)
    shares = np.ones(reader.table.rows) if weights is None else weights
    shares = shares / shares.sum()
    for alike in by_numbers.values():
        averages = [(each, _average(each.categories, reader, shares)) for each in alike]
        if alike[0].numbers:
            widest = max(alike, key=lambda each: len(each.places))
            yield from _by_number(widest, [""], None, averages, schema, reader, weights)
        for own in filter(lambda each: each.categories, alike):
            levels, cells = _cells(own.categories, reader)
            among, linked = cells.T * shares, _linked(own, alike)
            sizes = among.sum(axis=1)[:, None]
            differences = [
                (each, (among @ _product(each.categories, reader)).toarray() / sizes - average)
                for each, average in averages
                if each.category_labels & linked
            ]
            yield from _by_number(own, levels, cells, differences, schema, reader, weights)


def _by_number(
    own: _Parts,
    levels: list[str],
    cells: Any,
    entries: list[tuple[_Parts, Floats]],
    schema: Schema,
    reader: Reader,
    weights: Floats | None,
) -> Iterator[Contrasts]:
    """The same entries, on the coefficients of each column of the numbers' product in turn."""
    term: Any = Interaction(own.numbers) if own.numbers[1:] else next(iter(own.numbers), None)

    known = Reader(reader.table, keeps_gaps=True)

    def typical_change(place: int) -> float:
        return _typical_change(term.encode(known).columns[place], weights) if term else 1.0

    for place, name in enumerate(term.names if term else [""]):
        rows = np.zeros((len(levels), len(schema.names)))
        for each, values in entries:
            if place < len(each.places):  # No interaction holds a number's indicator.
                rows[:, each.places[place]] = values
        yield Contrasts(name, levels, rows, cells, partial(typical_change, place))


def _linked(own: _Parts, alike: list[_Parts]) -> set[str]:
    """The categories among whose terms a change of reference moves this one's effect."""
    linked: set[str] = set()
    wider = own.category_labels
    while wider != linked:
        linked = wider
        wider = linked.union(*(e.category_labels for e in alike if e.category_labels & linked))
    return linked


def _typical_change(values: Floats, weights: Floats | None) -> float:
    """The median distance from the median, among the rows that are off it. For a flag it is 1."""
    if not (known := ~np.isnan(values)).any():
        return 1.0
    distinct, counts = tally(values[known], None if weights is None else weights[known])
    middle = np.quantile(distinct, 0.5, method="inverted_cdf", weights=counts)
    if not (off := distinct != middle).any():
        return abs(float(middle))
    distances = np.abs(distinct[off] - middle)
    return float(np.quantile(distances, 0.5, method="inverted_cdf", weights=counts[off]))


def _cells(categories: tuple[Category, ...], reader: Reader) -> tuple[list[str], Any]:
    """Each combination of levels that occurs, and which rows are known to have it."""
    rows = reader.table.rows
    codes, known, size = np.zeros(rows, np.intp), np.ones(rows, bool), 1
    for each in categories:
        own = each.codes(reader)[0]
        codes, known, size = (
            codes + size * own,
            known & (own < len(each.levels)),
            size * len(each.levels),
        )
    every_level = (replace(each, reference=False).names for each in reversed(categories))
    names = [":".join(reversed(parts)) for parts in product(*every_level)]
    entries = np.ones(known.sum()), (np.flatnonzero(known), codes[known])
    present = np.flatnonzero(np.bincount(codes[known], minlength=size))
    return [names[at] for at in present], sparse.csc_array(entries, shape=(rows, size))[:, present]


def _product(categories: tuple[Category, ...], reader: Reader) -> Any:
    return (Interaction(categories) if categories[1:] else categories[0]).encode(reader).sparse()


def _average(categories: tuple[Category, ...], reader: Reader, shares: Floats) -> Floats:
    return shares @ _product(categories, reader) if categories else np.ones(1)
