"""The schema: the terms that turn a table into a design, or into predictions."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from oddsmith.glm.penalties.blocks import PenaltyBlock
from oddsmith.linalg import storage
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import LARGE, Block, Design
from oddsmith.linalg.sparse import Codes, Sparse
from oddsmith.linalg.tabulated import Tabulated, TabulatedColumns
from oddsmith.terms.algebra import ExportedGuesses, Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.guesses import Fills
from oddsmith.terms.kinds import Crossable, Standalone
from oddsmith.terms.kinds.bins import Bins
from oddsmith.terms.kinds.category import Category, categories_of
from oddsmith.terms.kinds.interaction import Interaction
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.kinds.surface import Surface
from oddsmith.terms.kinds.tfidf import TfIdf
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import CodedColumns, DenseColumns, Term, export_terms
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory
from oddsmith.util.threads import in_order

INTERCEPT = "Intercept"
_DENSE, _TABULATED, _CODED, _SPARSE = range(4)

SavedTerm: TypeAlias = Crossable | Standalone | Interaction | Surface
"""The kinds of term that a model file may hold."""


class Schema:
    """A model's terms, and where each one's coefficients lie."""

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
        """Only the terms are required.

        Args:
            terms: In the order of their coefficients.
            intercept: Whether the first coefficient is an intercept.
            unused: Binned columns that were left out. Predictions do not read them, but a refit to
                other rows tries them again.
            fills: How to guess a gap from the other columns, if not by the median.
            absences: How many training rows lacked each column, or held each of its special codes.
                It is not saved.
            spans: The least and greatest training value of each column, apart from some codes. It
                is not saved.
            cuts: The names of parameters that take the intercept's place and have no column, as in
                an ordinal model. For matched sets it is empty.
            pairs: The two values of each number that had only two, if that was looked for.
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
        """These coefficients' names, with a term's label in place of all its names if all are
        there.
        """
        if self.plain_columns is not None:
            return list(names)
        given = set(names)
        whole = [term for term in self.terms if term.width > 1 and given.issuperset(term.names)]
        labels = {name: term.label for term in whole for name in term.names}
        return list(dict.fromkeys(labels.get(name, name) for name in names))

    @cached_property
    def plain_columns(self) -> Sequence[str] | None:
        """The columns, if there is an intercept and each term is a number that had no gaps.

        Such a schema can use a matrix as it is.
        """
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
        """As a penalised fit needs it: with no reference levels, and with medians for gaps.

        A category whose coefficients are `free` of the penalty keeps its reference.
        """
        if self.plain_columns is not None:
            return self
        terms = [
            term if free(place) else term.with_every_level()
            for term, place in zip(self.terms, self.places, strict=True)
        ]
        same = terms == list(self.terms) and not self.fills
        return self if same else self.changed(terms=terms, fills=None)

    @cached_property
    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        """The penalties that its terms ask for, whose positions are among all its coefficients."""
        if self.plain_columns is not None:
            return ()
        pairs = zip(self.terms, self.places, strict=True)
        return tuple(
            block.shifted(place.start) for term, place in pairs for block in term.penalty_blocks()
        )

    @cached_property
    def is_smooth(self) -> bool:
        """Whether it has terms whose strengths are found by the marginal likelihood."""
        return self.plain_columns is None and any(term.is_shrunk for term in self.terms)

    def guessing(self, reader: Reader) -> Reader:
        """The reader with guesses for the gaps in its rows, if this schema makes guesses."""
        if self.fills is None or reader.guesses is not None:
            return reader
        return dataclasses.replace(reader, guesses=self.fills.guesses(reader))

    def design(self, reader: Reader, threads: int = 1, like: Design | None = None) -> Design:
        """The design of the reader's rows. A part of a stream is laid out `like` the whole."""
        rows, reader = reader.table.rows, self.guessing(reader)
        threads = threads if rows * len(self.terms) >= LARGE else 1

        def encode(term: Term) -> Any:
            """Bins are encoded only as they are copied in, or a scorecard would be held twice."""
            return partial(term.encode, reader) if isinstance(term, Bins) else term.encode(reader)

        # Each term goes into one of the design's four kinds of block.
        numbers, tables, levels, entries = list[Any](), list[Any](), [], []
        blocks, widths = [_DENSE], [int(self.intercept)]
        found = list(in_order(encode, self.terms, threads))
        tabulated = rows * sum(each.width for each in found if isinstance(each, TabulatedColumns))
        keeps_tables = bool(like.tabulated) if like else storage.stay_tabulated(tabulated)
        few_levels = storage.FEW_LEVELS if tabulated and not keeps_tables else 0
        for encoded, place in zip(found, self.places, strict=True):
            if place.stop == place.start:
                continue
            widths.append(place.stop - place.start)
            if isinstance(encoded, TabulatedColumns):
                (tables if keeps_tables else numbers).append(encoded)
                blocks.append(_TABULATED if keeps_tables else _DENSE)
            elif isinstance(encoded, CodedColumns) and len(encoded.shares) <= few_levels:
                numbers += encoded.dense()
                blocks.append(_DENSE)
            elif callable(encoded) or isinstance(encoded, DenseColumns):
                numbers += [encoded] if callable(encoded) else encoded.columns
                blocks.append(_DENSE)
            elif isinstance(encoded, CodedColumns) and not encoded.has_average:
                levels.append((encoded.codes, len(encoded.shares), encoded.reference))
                blocks.append(_CODED)
            else:
                entries.append(encoded.sparse())
                blocks.append(_SPARSE)

        others: list[Block] = [Tabulated(tuple(tables), rows)] if tables else []
        others += [Codes.beside(levels)] if levels else []
        if entries:
            from scipy import sparse

            others.append(Sparse(sparse.hstack(entries, "csr") if len(entries) > 1 else entries[0]))
        dense = Dense(_side_by_side(numbers, rows, threads), self.intercept)
        positions = np.repeat(blocks, widths).argsort(kind="stable")
        design = Design.of(dense, others, positions, like)
        if self.cuts:
            return dataclasses.replace(design, positions=design.positions + len(self.cuts))
        return design

    def predictor(self, reader: Reader, coefficients: Floats) -> Floats:
        """The linear predictor, without any offset. It has a row for each row of `coefficients`."""
        table, reader = reader.table, self.guessing(reader)
        matrix = table.matrix_of(self.plain_columns) if self.plain_columns else None
        if matrix is not None:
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
    """An array's columns as they are. There may be a million, so terms are made only on request."""

    def __init__(self, columns: Sequence[str], medians: Floats) -> None:
        self.plain_columns, self.names, self._medians = columns, [INTERCEPT, *columns], medians
        self.intercept, self.unused, self.fills, self.absences, self.spans = True, (), None, {}, {}
        self.cuts = self.pairs = None

    @cached_property
    def terms(self) -> tuple[Term, ...]:  # type: ignore[override]
        return tuple(map(Numeric, self.names[1:], self._medians.tolist()))


def _side_by_side(columns: list[Any], rows: int, threads: int) -> Floats:
    """The columns as one matrix. An entry may be a function that encodes one, or be several."""
    if _are_adjacent(columns, rows):
        return as_strided(columns[0], (rows, len(columns)), (8, 8 * rows), writeable=False)
    starts = list(accumulate((getattr(each, "width", 1) for each in columns), initial=0))
    require_memory(8 * rows * starts[-1], "The table as numbers", "Use fewer rows or columns.")
    values = np.empty((starts[-1], rows))

    def write(at: int) -> None:
        if isinstance(own := columns[at], TabulatedColumns):
            own.write(values[starts[at] : starts[at + 1]])
        else:
            values[starts[at]] = own().columns[0] if callable(own) else own

    list(in_order(write, range(len(columns)), threads))
    return values.T


def _are_adjacent(columns: list[Any], rows: int) -> bool:
    """Whether they lie one after another in one array, as in a frame of floats."""
    if {*map(type, columns)} != {np.ndarray} or columns[0].base is None:
        return False
    owner, start = columns[0].base, columns[0].ctypes.data
    return all(
        each.base is owner and each.strides == (8,) and each.ctypes.data == start + 8 * rows * at
        for at, each in enumerate(columns)
    )


def _product(matrix: Any, slopes: Floats) -> Floats:
    if isinstance(matrix, np.ndarray):
        # Unlike BLAS, this gives a row the same bits wherever it stands, and copies no float32.
        return np.einsum("ij,...j->...i", matrix, slopes)
    return (matrix @ slopes.T).T


def inputs_of(schema: Schema) -> dict[str, Input]:
    """The columns that a schema reads, by name."""
    inputs: dict[str, Input] = {}
    for each in (each for term in schema.terms for each in term.inputs()):
        if each.name not in inputs or len(each.levels) > len(inputs[each.name].levels):
            inputs[each.name] = each
    return inputs
