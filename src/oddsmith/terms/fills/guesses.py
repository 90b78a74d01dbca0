"""What a row's other predictors say of its gaps.

A median would leave in every other coefficient the confounding that the missing value stood for.
A guess is arithmetic in two rounds, so that any export can do it. The first uses the columns that
training always had. The second also uses how far the row's other known values lie from their own
first guesses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.terms.algebra import Walk
from oddsmith.terms.encoded import Levels
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.numbers import Numeric
from oddsmith.terms.reader import Guesses, Reader, Record

Plain = Numeric | Category
"""With no indicator, and with a coefficient for every level."""


class Fills(Record, tag="fills", frozen=True):
    """Each of the last three has an entry for each of `keys`."""

    predictors: tuple[Plain, ...]
    targets: tuple[Plain, ...]
    first: tuple[tuple[float, ...], ...]
    """An intercept, and the predictors' coefficients."""
    second: tuple[tuple[float, ...], ...]
    """The same, and then those of the targets' distances from their first guesses."""
    ranges: tuple[tuple[float, float] | None, ...]
    """A number's guess stays within its range. Shares are left free, so that they sum to one."""

    def __post_init__(self) -> None:
        size, width = len(self.keys), 1 + sum(len(term.names) for term in self.predictors)
        shapes = np.shape(self.first), np.shape(self.second), len(self.ranges)
        if shapes != ((size, width), (size, width + size), size):
            raise ValueError("fills and their coefficients do not match")

    @cached_property
    def keys(self) -> list[tuple[str, str | None]]:
        return [(term.column, level) for term in self.targets for level in term.inputs()[0].levels]

    def guesses(self, reader: Reader) -> Guesses:
        known = np.vstack([term.known_values(reader) for term in self.targets])
        gaps = np.isnan(known)
        rows = np.flatnonzero(gaps.any(axis=0))
        first, second = self._coefficients
        both = self._predicted(np.vstack([first, second[:, : first.shape[1]]]), reader, rows)
        distances = np.where(gaps[:, rows], 0.0, known[:, rows] - both[: len(first)])
        known[:, rows] = both[len(first) :] + _product(second[:, first.shape[1] :], distances)
        for values, ends in zip(known, self.ranges, strict=True):
            if ends:
                np.clip(values, *ends, out=values)
        return dict(zip(self.keys, known, strict=True))

    def export(self, walk: Walk) -> dict[tuple[str, str | None], Any]:
        algebra, apply = walk.algebra, walk.algebra.apply

        def combined(coefficients: Sequence[float], distances: Sequence[Any] = ()) -> Any:
            slopes = coefficients[len(coefficients) - len(distances) :]
            parts = walk.parts(self.predictors, np.array(coefficients), True)
            parts += [apply("*", *pair) for pair in zip(slopes, distances, strict=True) if pair[0]]
            return algebra.total(parts)

        firsts = iter(algebra.named(list(map(combined, self.first))))
        distances = [each for term in self.targets for each in term.distances(walk, firsts)]
        known = algebra.named(distances)
        guesses = algebra.named([combined(row, known) for row in self.second])
        return {
            key: apply("min", apply("max", guess, ends[0]), ends[1]) if ends else guess
            for key, guess, ends in zip(self.keys, guesses, self.ranges, strict=True)
        }

    def _predicted(self, coefficients: Floats, reader: Reader, rows: Indices) -> Floats:
        total = np.repeat(coefficients[:, :1], len(rows), axis=1)
        numbers, places, place = [], [], 1
        for term in self.predictors:
            own = slice(place, place := place + term.width)
            for each in term.categories:
                total += Levels(each.codes(reader)[0][rows], each.shares, False).effect(
                    coefficients[:, own]
                )
            for variable in term.variables:
                numbers.append(variable.values(reader)[rows])
                places.append(own.start)
        return total + _product(coefficients[:, places], np.array(numbers)) if places else total

    @cached_property
    def _coefficients(self) -> tuple[Floats, Floats]:
        return np.array(self.first), np.array(self.second)


def _product(coefficients: Floats, columns: Floats) -> Floats:
    """Unlike BLAS, this gives a row the same bits wherever it stands."""
    return np.einsum("kj,ij->ki", *map(np.ascontiguousarray, (coefficients, columns.T)))
