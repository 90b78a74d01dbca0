"""Columns that are read off small tables, and the block of the design that never stores them.

A smooth term has a dozen columns, but one number for each row says what all of them are.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from oddsmith import native
from oddsmith.linalg.arrays import Floats, Indices, for_kernel
from oddsmith.linalg.dense import Dense

ROWS_AT_ONCE = 4096
"""So many rows of a `Tabulated` block are written out at a time."""


def places_among(values: Floats, knots: Floats) -> Floats:
    """Such as 2.5 for a value halfway from the third knot to the fourth. They stop at the ends."""
    if not native.are_ready():
        return np.interp(values, knots, np.arange(float(len(knots))))
    places = np.empty(len(values))
    native.run("tables.locate", for_kernel(values), knots, places)
    return places


class Lookup(NamedTuple):
    """Some functions of one quantity, which are straight between their knots."""

    places: Floats
    """Where each row lies among the knots."""
    table: Floats
    """A row for each function, with its value at each of two or more knots."""

    def cells(self) -> tuple[Indices, Floats]:
        """The knot before each row, and the share of the way to the next."""
        cells = np.fmin(self.places, self.table.shape[-1] - 2).astype(np.intp)
        return cells, self.places - cells

    def values(self, out: Floats | None = None) -> Floats:
        """A row for each function."""
        out = np.empty((len(self.table), len(self.places))) if out is None else out
        if native.are_ready():
            native.run("tables.interpolate", for_kernel(self.places), for_kernel(self.table), out)
            return out
        cells, shares = self.cells()
        np.multiply(np.diff(self.table).take(cells, axis=1), shares, out=out)
        out += self.table.take(cells, axis=1)
        return out


@dataclass(frozen=True)
class TabulatedColumns:
    """The functions of one `Lookup`, or their products with another's. The first varies fastest."""

    lookups: tuple[Lookup, ...]

    @property
    def width(self) -> int:
        return prod(len(each.table) for each in self.lookups)

    @property
    def columns(self) -> list[Floats]:
        values = np.empty((self.width, len(self.lookups[0].places)))
        self.write(values)
        return list(values)

    def write(self, out: Floats) -> None:
        """`out` is contiguous, and has a row for each column."""
        if len(self.lookups) == 1:
            self.lookups[0].values(out)
        else:
            fast, slow = (each.values() for each in self.lookups)
            np.multiply(slow[:, None], fast, out=out.reshape(len(slow), *fast.shape))

    def effect(self, coefficients: Floats) -> Floats:
        """`coefficients @ columns.T`, from the function that the coefficients make at the knots."""
        fast, classes = self.lookups[0], coefficients.shape[:-1]
        at_knots = coefficients.reshape(-1, len(fast.table)) @ fast.table
        values = Lookup(fast.places, at_knots).values()
        if len(self.lookups) == 1:
            return values.reshape(*classes, len(fast.places))
        slow = self.lookups[1].values()
        products = values.reshape(*classes, *slow.shape) * slow
        # Unlike NumPy's sum, this adds them up in an order that is the same for any rows.
        return np.asarray(sum(np.moveaxis(products, -2, 0)))

    def sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(np.column_stack(self.columns))

    def take(self, rows: slice | Indices) -> "TabulatedColumns":
        return TabulatedColumns(
            tuple(Lookup(places[rows], table) for places, table in self.lookups)
        )


@dataclass(frozen=True)
class Tabulated:
    """A block whose products are those of dense pieces, each written out when it is needed."""

    terms: tuple[TabulatedColumns, ...]
    rows: int
    kept: Indices | None = None
    """Which of the terms' columns it has, if not all."""
    is_squared: bool = False
    compiled: bool = False

    @property
    def width(self) -> int:
        return sum(each.width for each in self.terms) if self.kept is None else len(self.kept)

    @property
    def stored(self) -> int:
        return self.rows * self.width

    def after(self, dense: Dense) -> Dense:
        """One dense block of another's columns, and then these."""
        before = dense.width - dense.intercept
        values = np.empty((before + sum(each.width for each in self.terms), self.rows))
        values[:before], start = dense.entries().T, before
        for term in self.terms:
            term.write(values[start : (start := start + term.width)])
        if self.is_squared:
            values[before:] **= 2
        if self.kept is not None:
            values = values[np.r_[:before, before + self.kept]]
        return Dense(values.T, dense.intercept, compiled=self.compiled)

    def _pieces(self) -> Iterator[tuple[slice, Dense]]:
        for start in range(0, max(self.rows, 1), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            piece = self.take(rows)
            yield rows, piece.after(Dense(np.empty((piece.rows, 0))))

    def predict(self, coefficients: Floats) -> Floats:
        if self.is_squared:
            return np.concatenate([each.predict(coefficients) for _, each in self._pieces()], -1)
        widths = [each.width for each in self.terms]
        every = np.zeros((*coefficients.shape[:-1], sum(widths)))
        every[..., slice(None) if self.kept is None else self.kept] = coefficients
        total = np.zeros((*coefficients.shape[:-1], self.rows))
        for term, own in zip(self.terms, np.split(every, np.cumsum(widths), -1), strict=False):
            total += term.effect(own)
        return total

    def totals(self, values: Floats) -> Floats:
        return np.asarray(sum(each.totals(values[..., rows]) for rows, each in self._pieces()))

    def gram(self, weights: Floats, precise: bool) -> Floats:
        return np.asarray(sum(each.gram(weights[rows], precise) for rows, each in self._pieces()))

    def moments(self, weights: Floats) -> Floats:
        return np.asarray(sum(each.moments(weights[..., rows]) for rows, each in self._pieces()))

    def squared(self) -> "Tabulated":
        return replace(self, is_squared=True)

    def typical_sizes(self, rows: slice) -> Floats:
        return Dense(self.take(rows).matrix()).typical_sizes(slice(None))

    def matrix(self) -> Floats:
        return self.after(Dense(np.empty((self.rows, 0)))).values

    def write(self, zeros: Floats, columns: Indices) -> None:
        zeros[:, columns] = self.matrix()

    def take(self, rows: slice | Indices) -> "Tabulated":
        count = len(range(self.rows)[rows] if isinstance(rows, slice) else rows)
        return replace(self, terms=tuple(each.take(rows) for each in self.terms), rows=count)

    def select(self, columns: Indices) -> "Tabulated":
        """A term of one table loses the rows of that, so that they are never written out."""
        wanted = np.zeros(sum(each.width for each in self.terms), dtype=bool)
        wanted[columns if self.kept is None else self.kept[columns]] = True
        terms, kept = [], list[bool]()
        masks = np.split(wanted, np.cumsum([each.width for each in self.terms], dtype=np.intp))
        for term, own in zip(self.terms, masks, strict=False):
            if len(term.lookups) == 1:
                ((places, table),) = term.lookups
                term, own = TabulatedColumns((Lookup(places, table[own]),)), own[own]
            if own.any():
                terms.append(term)
                kept += own.tolist()
        return replace(self, terms=tuple(terms), kept=None if all(kept) else np.flatnonzero(kept))
