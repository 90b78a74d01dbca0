"""The schema: the terms that turn a table into a design, or into predictions."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.linalg.base import Block
from oddsmith.linalg.codes import Codes
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import LARGE, Design
from oddsmith.terms.algebra import ExportedGuesses, Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.encoded import CodedColumns, DenseColumns
from oddsmith.terms.guesses import Fills
from oddsmith.terms.kinds import Crossable, Standalone
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, categories_of
from oddsmith.terms.kinds.interaction import Interaction
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term, export_terms
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import in_order

INTERCEPT = "Intercept"

SavedTerm: TypeAlias = Crossable | Standalone | Interaction
"""The kinds of term that a model file may hold."""


class Schema:
    def __init__(
        self,
        terms: Sequence[Term],
        intercept: bool = True,
        unused: Sequence[Bins] = (),
        fills: Fills | None = None,
        absences: Mapping[tuple[str, float | None], int] = {},
        spans: Mapping[tuple[str, tuple[float, ...]], tuple[float, float]] = {},
        cuts: tuple[str, ...] | None = None,
        pairs: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        """`unused` columns came to one bin. Predictions do not read them, but other rows might.

        The next two are of the training rows, and are not saved: how many lacked each column or
        held each of its codes, and its least and greatest value besides some codes. `cuts` name
        what takes the intercept's place, and has no column: for matched sets, nothing. `pairs`
        has the two values of each number that had only two, if that was looked for.
        """
        self.terms, self.intercept, self.unused = tuple(terms), intercept, tuple(unused)
        self.fills, self.absences, self.spans, self.cuts = fills, absences, spans, cuts
        self.pairs = pairs

    def changed(self, **changes: Any) -> "Schema":
        own = "terms", "intercept", "unused", "fills", "absences", "spans", "cuts", "pairs"
        return Schema(**{name: getattr(self, name) for name in own} | changes)

    def with_cuts(self, cuts: tuple[str, ...] | None) -> "Schema":
        return self if cuts is None else self.changed(intercept=False, cuts=cuts)

    @property
    def has_constant(self) -> bool:
        """Whether adding the same to every row's predictor would change no fit."""
        return self.intercept or self.cuts is not None

    @property
    def leading(self) -> int:
        """How many coefficients come before those of the terms."""
        return self.intercept + len(self.cuts or ())

    @cached_property
    def names(self) -> list[str]:
        """The name of every coefficient, any intercept first."""
        first = [INTERCEPT] if self.intercept else self.cuts or ()
        return [*first, *(name for term in self.terms for name in term.names)]

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's coefficients lie."""
        ends = accumulate((term.width for term in self.terms), initial=self.leading)
        return [slice(*bounds) for bounds in pairwise(ends)]

    def briefly(self, names: Sequence[str]) -> list[str]:
        """These coefficients, with a term's own name in place of all of its several."""
        if self.plain_columns is not None:
            return list(names)
        given = set(names)
        whole = [term for term in self.terms if term.width > 1 and given.issuperset(term.names)]
        labels = {name: term.label for term in whole for name in term.names}
        return list(dict.fromkeys(labels.get(name, name) for name in names))

    @cached_property
    def plain_columns(self) -> Sequence[str] | None:
        """The columns, if each is a number with one coefficient."""
        plain = all(
            isinstance(term, Numeric)
            and not (term.indicator or term.expected or term.dates or term.special)
            for term in self.terms
        )
        return self.names[1:] if plain and self.intercept else None

    @property
    def categories(self) -> list[Category]:
        """Those of every term. A column that is in several terms is here once for each."""
        return [each for term in self.terms for each in categories_of(term)]

    @property
    def has_text(self) -> bool:
        return self.plain_columns is None and any(isinstance(term, TfIdf) for term in self.terms)

    @cached_property
    def bins(self) -> dict[int, Bins]:
        """The binned terms, by the place of their one coefficient."""
        pairs = zip(self.terms, self.places, strict=True) if self.plain_columns is None else ()
        return {place.start: term for term, place in pairs if isinstance(term, Bins)}

    def is_binned(self) -> Mask:
        binned = np.zeros(len(self.names), dtype=bool)
        binned[list(self.bins)] = True
        return binned

    @property
    def has_bins(self) -> bool:
        return bool(self.bins)

    def is_measurement(self) -> Mask:
        """Which coefficients belong to numbers, rather than to levels, words or missing values."""
        if self.plain_columns is not None:
            return np.arange(len(self.names)) > 0
        marks = [mark for term in self.terms for mark in term.measurements]
        return np.array([False] * self.leading + marks, dtype=bool)

    def with_every_level(self, free: Callable[[slice], bool]) -> "Schema":
        """As a penalty wants it, with medians for its gaps.

        A category that is `free` of the penalty keeps its reference.
        """
        if self.plain_columns is not None:
            return self
        terms = [
            term if free(place) else term.with_every_level()
            for term, place in zip(self.terms, self.places, strict=True)
        ]
        same = terms == list(self.terms) and not self.fills
        return self if same else self.changed(terms=terms, fills=None)

    def guessing(self, reader: Reader) -> Reader:
        """The reader with which the terms encode these rows."""
        if self.fills is None or reader.guesses is not None:
            return reader
        return dataclasses.replace(reader, guesses=self.fills.guesses(reader))

    def design(self, reader: Reader, threads: int = 1, like: Design | None = None) -> Design:
        """The rows of a stream are laid out `like` the whole of it."""
        rows, reader = reader.table.rows, self.guessing(reader)
        threads = threads if rows * len(self.terms) >= LARGE else 1

        def encode(term: Term) -> Any:
            """Bins wait for their place, or a scorecard's columns would all be held twice."""
            return partial(term.encode, reader) if isinstance(term, Bins) else term.encode(reader)

        encoded = in_order(encode, self.terms, threads)
        numbers, levels, entries = list[Any](), [], []
        blocks, widths = [0], [int(self.intercept)]
        for each, place in zip(encoded, self.places, strict=True):
            if place.stop == place.start:
                continue
            widths.append(place.stop - place.start)
            if callable(each) or isinstance(each, DenseColumns):
                numbers += [each] if callable(each) else each.columns
                blocks.append(0)
            elif isinstance(each, CodedColumns) and not each.has_average:
                levels.append((each.codes, len(each.shares), each.reference))
                blocks.append(1)
            else:
                entries.append(each.sparse())
                blocks.append(2)

        others: list[Block] = [Codes.beside(levels)] if levels else []
        if entries:
            from scipy import sparse

            from oddsmith.linalg.sparse import Sparse

            others.append(Sparse(sparse.hstack(entries, "csr") if entries[1:] else entries[0]))
        dense = Dense(_side_by_side(numbers, rows, threads), self.intercept)
        design = Design.of(dense, others, np.repeat(blocks, widths).argsort(kind="stable"), like)
        return (
            dataclasses.replace(design, positions=design.positions + len(self.cuts))
            if self.cuts
            else design
        )

    def predictor(self, reader: Reader, coefficients: Floats) -> Floats:
        """With a row for each class, if the coefficients have one."""
        table, reader = reader.table, self.guessing(reader)
        if self.plain_columns and (matrix := table.matrix_of(self.plain_columns)) is not None:
            total = _product(matrix, coefficients[..., 1:]) + coefficients[..., :1]
            if np.isfinite(total).all():  # Otherwise it has gaps, which the terms know how to fill.
                return total
        total = np.zeros((*coefficients.shape[:-1], table.rows))
        if self.intercept:
            total += coefficients[..., :1]
        for term, place in zip(self.terms, self.places, strict=True):
            if place.stop > place.start:
                total += term.encode(reader).effect(coefficients[..., place])
        return total

    def exported_guesses(self, walk: Walk) -> ExportedGuesses:
        return self.fills.export(walk) if self.fills else {}

    def exported_parts(self, walk: Walk, coefficients: Floats) -> list[Any]:
        after_cuts = coefficients[len(self.cuts or ()) :]
        return export_terms(walk, self.terms, after_cuts, self.intercept)


class MatrixSchema(Schema):
    """An array's columns as they are. It may have a million, so its terms wait until needed."""

    def __init__(self, columns: Sequence[str], medians: Floats) -> None:
        self.plain_columns, self.names, self._medians = columns, [INTERCEPT, *columns], medians
        self.intercept, self.unused, self.fills, self.absences, self.spans = True, (), None, {}, {}
        self.cuts = self.pairs = None

    @cached_property
    def terms(self) -> tuple[Term, ...]:  # type: ignore[override]
        return tuple(map(Numeric, self.names[1:], self._medians.tolist()))


def _side_by_side(columns: list[Any], rows: int, threads: int) -> Floats:
    """Where they lie, if that is one after another in one array, as in a frame of floats."""
    if columns and not any(map(callable, columns)) and (owner := columns[0].base) is not None:
        start, size = columns[0].ctypes.data, 8 * rows
        if all(
            each.base is owner and each.strides == (8,) and each.ctypes.data == start + at * size
            for at, each in enumerate(columns)
        ):
            return as_strided(columns[0], (rows, len(columns)), (8, size), writeable=False)
    require_memory(8 * rows * len(columns), "The table as numbers", "Use fewer rows or columns.")
    values = np.empty((len(columns), rows))

    def write(at: int) -> None:
        values[at] = columns[at]().columns[0] if callable(columns[at]) else columns[at]

    list(in_order(write, range(len(columns)), threads))
    return values.T


def _product(matrix: Any, slopes: Floats) -> Floats:
    if isinstance(matrix, np.ndarray):
        # Unlike BLAS, this gives a row the same bits wherever it stands, and copies no float32.
        return np.einsum("ij,...j->...i", matrix, slopes)
    return (matrix @ slopes.T).T


def inputs_of(schema: Schema) -> dict[str, Input]:
    inputs: dict[str, Input] = {}
    for each in (each for term in schema.terms for each in term.inputs()):
        if each.name not in inputs or len(each.levels) > len(inputs[each.name].levels):
            inputs[each.name] = each
    return inputs
