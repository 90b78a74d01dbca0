"""A model's effects, in a form that no choice of reference level or unit changes.

A number's effect is its slope times a typical change in it. A level's effect, or that of a cell of
an interaction, is its difference from the average row, over the terms that hold its columns.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from oddsmith.data import Data
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.terms.kinds.category import Category, categories_of
from oddsmith.terms.kinds.interaction import crossed
from oddsmith.terms.learners import Learner, Observations, learn_together
from oddsmith.terms.quantiles import lower_quantiles
from oddsmith.terms.reader import Reader
from oddsmith.terms.schema import Schema
from oddsmith.terms.term import DenseColumns, Term


@dataclass(frozen=True)
class Contrasts:
    """The effects of one number, of the cells of some categories, or of both crossed."""

    number: str
    levels: list[str]
    rows: Floats
    """For each level, the weights on the coefficients that give its effect for one unit."""
    lacking: Mask
    """Which of the levels have no row of some class."""
    typical_change: Callable[[], float]
    """Gives a typical change in the number. That takes a sort, so it is done only on request."""

    @property
    def names(self) -> list[str]:
        return [":".join(filter(None, (self.number, level))) for level in self.levels]


@dataclass(frozen=True)
class _SplitTerm:
    """A term as the product of its categories and its other factors."""

    categories: tuple[Category, ...]
    numbers: tuple[Term, ...]
    places: Indices
    """The positions of its coefficients, with a row for each column of the numbers' product."""

    @classmethod
    def of(cls, term: Term, span: slice) -> "_SplitTerm":
        factors = term.factors
        order = sorted(
            range(len(factors)),
            key=lambda at: (factors[at].has_levels, factors[at].label),
        )
        numbers = tuple(factors[at] for at in order if not factors[at].has_levels)
        categories = tuple(each for at in order for each in categories_of(factors[at]))
        widths = [each.width for each in factors]
        places = np.arange(span.start, span.stop).reshape(widths, order="F").transpose(order)
        size = prod(each.width for each in numbers)
        return cls(categories, numbers, places.reshape(size, -1, order="F"))

    @property
    def category_labels(self) -> set[str]:
        return {each.label for each in self.categories}


def contrasts_of(
    schema: Schema, parts: Data[Observations], sample: Observations
) -> Iterator[Contrasts]:
    """The response must have a row for each class. Only categories need a pass over the rows."""
    by_numbers: dict[tuple[str, ...], list[_SplitTerm]] = {}
    for term, span in zip(schema.terms, schema.places, strict=True):
        if span.stop > span.start:
            split = _SplitTerm.of(term, span)
            by_numbers.setdefault(tuple(each.label for each in split.numbers), []).append(split)
    learners = [_learn(alike, schema, sample) for alike in by_numbers.values()]
    return chain.from_iterable(learn_together(learners, parts))


def _learn(
    alike: list[_SplitTerm], schema: Schema, sample: Observations
) -> Learner[list[Contrasts]]:
    """The contrasts of some terms that are all `alike` in the numbers that they hold."""
    crossing = [each for each in alike if each.categories]
    linked = [_linked(own, crossing) for own in crossing]

    def sums(part: Observations) -> list[Any]:
        reader, weights = schema.guessing(Reader(part.rows.table)), part.each_weight
        columns = [crossed(each.categories).encode(reader).sparse() for each in crossing]
        by_cell = []
        for own, others in zip(crossing, linked, strict=True):
            among = _cells(own.categories, reader).T * weights
            by_cell.append([among @ part.response.T, [among @ columns[at] for at in others]])
        return [weights.sum(), [weights @ each for each in columns], by_cell]

    weight, totals, by_cell = (yield sums) if crossing else (1.0, [], [])
    averages = [(each, total / weight) for each, total in zip(crossing, totals, strict=True)]
    found = []
    if alike[0].numbers:
        widest = max(alike, key=lambda each: len(each.places))
        entries = averages + [(each, np.ones(1)) for each in alike if not each.categories]
        found += _by_number(widest, [""], np.zeros(1, bool), entries, schema, sample)
    for own, others, (classes, products) in zip(crossing, linked, by_cell, strict=True):
        sizes = classes.sum(axis=1)
        present = np.flatnonzero(sizes)
        names = crossed(own.categories).with_every_level().names
        differences = [
            (crossing[at], each.toarray()[present] / sizes[present, None] - averages[at][1])
            for at, each in zip(others, products, strict=True)
        ]
        levels, lacking = [names[at] for at in present], ~classes[present].all(axis=1)
        found += _by_number(own, levels, lacking, differences, schema, sample)
    return found


def _by_number(
    own: _SplitTerm,
    levels: list[str],
    lacking: Mask,
    entries: list[tuple[_SplitTerm, Floats]],
    schema: Schema,
    sample: Observations,
) -> list[Contrasts]:
    """`Contrasts` for each column of the numbers' product, all with the same `entries`."""
    term: Any = own.numbers and crossed(own.numbers)

    found = []
    for place, name in enumerate(term.names if term else [""]):
        rows = np.zeros((len(levels), len(schema.names)))
        for each, values in entries:
            if place < len(each.places):  # No interaction holds a number's indicator.
                rows[:, each.places[place]] = values
        change = partial(_typical_change, term, place, sample)
        found.append(Contrasts(name, levels, rows, lacking, change))
    return found


def _linked(own: _SplitTerm, alike: list[_SplitTerm]) -> list[int]:
    """The terms among which a change of reference level would move this one's effect."""
    linked: set[str] = set()
    wider = own.category_labels
    while wider != linked:
        linked = wider
        touching = (each.category_labels for each in alike if each.category_labels & linked)
        wider = linked.union(*touching)
    return [at for at, each in enumerate(alike) if each.category_labels & linked]


def _typical_change(term: Any, place: int, sample: Observations) -> float:
    """The median distance from the median, among rows that are not at it. For a flag it is 1."""
    if not term:
        return 1.0
    encoded, weights = term.encode(sample.reader), sample.each_weight
    is_dense = isinstance(encoded, DenseColumns)
    values = encoded.columns[place] if is_dense else encoded.sparse()[:, [place]].toarray()[:, 0]
    known = ~np.isnan(values)
    if not known.any():
        return 1.0
    (middle,) = lower_quantiles(values[known], weights[known], [0.5])
    off = known & (values != middle)
    if not off.any():
        return abs(float(middle))
    return float(lower_quantiles(np.abs(values[off] - middle), weights[off], [0.5])[0])


def _cells(categories: tuple[Category, ...], reader: Reader) -> Any:
    """For each combination of levels, which rows are known to have it."""
    codes = np.array([each.codes(reader)[0] for each in categories])
    sizes = [len(each.levels) for each in categories]
    known = np.flatnonzero((sizes > codes.T).all(axis=1))
    cells = np.ravel_multi_index(tuple(codes[:, known]), sizes, order="F")
    return sparse.csc_array((np.ones(len(known)), (known, cells)), (reader.table.rows, prod(sizes)))
