"""Guessing a row's gaps from its other predictors. `learn/guesses.py` learns the coefficients.

Filling a gap with the median would leave, in every other coefficient, the confounding that the
missing value stood for.

A guess is two rounds of linear arithmetic, so that any export can make it. The first uses the
columns that had no gaps in training. The second also uses how far the row's other known values lie
from their own first guesses.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.terms.algebra import ExportedGuesses, Walk
from oddsmith.terms.kinds.category import Category, categories_of
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.reader import Guesses, Reader
from oddsmith.terms.tagged import Tagged
from oddsmith.terms.term import CodedColumns, export_terms
from oddsmith.util.caching import cached_property

PlainTerm = Numeric | Category
"""A column as it is: with no indicator of gaps, and with a coefficient for every level."""


class Fills(Tagged, tag="fills", frozen=True):
    """The regressions that guess the `targets`. The last three fields have one entry per key."""

    predictors: tuple[PlainTerm, ...]
    targets: tuple[PlainTerm, ...]
    first: tuple[tuple[float, ...], ...]
    """For the first round, an intercept and the predictors' coefficients."""
    second: tuple[tuple[float, ...], ...]
    """The same for the second round, and then the coefficients of the targets' residuals."""
    ranges: tuple[tuple[float, float] | None, ...]
    """A number's guess stays within its range. A level's share has none, so that shares sum to 1.
    """

    def __post_init__(self) -> None:
        size, width = len(self.keys), 1 + sum(len(term.names) for term in self.predictors)
        shapes = np.shape(self.first), np.shape(self.second), len(self.ranges)
        if shapes != ((size, width), (size, width + size), size):
            raise ValueError("fills and their coefficients do not match")

    @cached_property
    def keys(self) -> list[tuple[str, str | None]]:
        """What is guessed: each number's column, and each category's column with each level."""
        return [(term.column, level) for term in self.targets for level in term.inputs()[0].levels]

    def guesses(self, reader: Reader) -> Guesses:
        known = np.vstack([term.known_values(reader) for term in self.targets])
        rows = np.flatnonzero(np.isnan(known).any(axis=0))
        predicted = self._predictor(reader, rows)
        first, second = self._coefficients
        residuals = np.ascontiguousarray((known.take(rows, axis=1) - predicted(first)).T)
        gaps = np.isnan(residuals)
        residuals[gaps] = 0.0
        width = first.shape[1]
        for values, lacking, own, ends in zip(known, gaps.T, second, self.ranges, strict=True):
            some = np.flatnonzero(lacking)
            guess = predicted(own[:width], some) + _product(own[width:], residuals.take(some, 0))
            values[rows[some]] = np.clip(guess, *ends) if ends else guess
        return dict(zip(self.keys, known, strict=True))

    def export(self, walk: Walk) -> ExportedGuesses:
        algebra, apply = walk.algebra, walk.algebra.apply

        def combined(coefficients: Sequence[float], residuals: Sequence[Any] = ()) -> Any:
            slopes = coefficients[len(coefficients) - len(residuals) :]
            parts = export_terms(walk, self.predictors, np.array(coefficients), intercept=True)
            parts += [apply("*", *pair) for pair in zip(slopes, residuals, strict=True) if pair[0]]
            return algebra.total(parts)

        firsts = iter(algebra.named(list(map(combined, self.first))))
        residuals = [each for term in self.targets for each in term.residuals(walk, firsts)]
        known = algebra.named(residuals)
        guesses = algebra.named([combined(row, known) for row in self.second])
        return {
            key: apply("min", apply("max", guess, ends[0]), ends[1]) if ends else guess
            for key, guess, ends in zip(self.keys, guesses, self.ranges, strict=True)
        }

    def _predictor(self, reader: Reader, rows: Indices) -> Callable[..., Floats]:
        """A function from coefficients of the predictors to guesses for `some` of these rows."""
        columns, places, categories, place = [], [], [], 1
        for term in self.predictors:
            own = slice(place, place + term.width)
            place = own.stop
            categories += [(each, own, each.codes(reader)[0][rows]) for each in categories_of(term)]
            columns += [variable.values(reader)[rows] for variable in term.variables]
            places += [own.start] * len(term.variables)
        numbers = np.reshape(columns, (len(places), len(rows))).T.copy()

        def predicted(coefficients: Floats, some: Indices | slice = slice(None)) -> Floats:
            total = coefficients[..., :1] + _product(coefficients[..., places], numbers[some])
            for each, own, codes in categories:
                total += CodedColumns(codes[some], each.shares, False).effect(
                    coefficients[..., own]
                )
            return total

        return predicted

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        return np.array(self.first), np.array(self.second)


def _product(coefficients: Floats, rows: Floats) -> Floats:
    """Unlike BLAS, this gives a row the same bits wherever it stands."""
    return np.einsum("...j,ij->...i", np.ascontiguousarray(coefficients), rows)
