"""A block of categories, each row known by its level's code rather than by a row of indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.listed import Listed
from oddsmith.util.caching import cached_property

_ROWS_AT_ONCE = 2**14


@dataclass(frozen=True)
class Codes(Listed):
    codes: Indices
    """For each row and category, the column that holds its 1. `width` stands for none."""
    ends: tuple[int, ...]
    """Of each category's columns."""

    spare: ClassVar[int] = 1

    @classmethod
    def beside(cls, categories: Sequence[tuple[Indices, int, bool]]) -> "Codes":
        """From each category's levels, how many it has, and whether the first has no column."""
        ends = np.cumsum([size - reference for _, size, reference in categories]).tolist()
        dtype = np.promote_types(np.min_scalar_type(ends[-1]), np.uint16)
        codes = np.empty((len(categories[0][0]), len(categories)), dtype)
        for place, (levels, size, reference) in enumerate(categories):
            columns = np.arange(ends[place] - size, ends[place]).astype(dtype)
            columns[: int(reference)] = ends[-1]
            for start in range(0, len(codes), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                codes[rows, place] = columns.take(levels[rows])
        return cls(codes, tuple(ends))

    @property
    def rows(self) -> int:
        return len(self.codes)

    @property
    def width(self) -> int:
        return self.ends[-1] if self.ends else 0

    @property
    def stored(self) -> int:
        return self.codes.size

    @cached_property
    def listing(self) -> tuple[Indices, Indices, None]:
        return self.codes.ravel(), _bounds(self.rows, len(self.ends)), None

    def gram(self, weights: Floats, precise: bool) -> Floats:
        return self._gram(weights, len(self.ends))

    def squared(self) -> "Codes":
        return self

    def typical_sizes(self, rows: slice) -> Floats:
        return np.ones(self.width)

    def matrix(self) -> Any:
        from scipy import sparse

        present = self.codes < self.width
        bounds = np.r_[0, np.cumsum(present.sum(axis=1))]
        entries = np.ones(bounds[-1]), self.codes[present].astype(np.int32), bounds
        return sparse.csr_array(entries, shape=(self.rows, self.width))

    def write(self, zeros: Floats, columns: Indices) -> None:
        for codes in self.codes.T:
            rows = np.flatnonzero(codes < self.width)
            zeros[rows, columns[codes[rows]]] = 1.0

    def take(self, rows: slice | Indices) -> "Codes":
        codes = self.codes[rows] if isinstance(rows, slice) else self.codes.take(rows, axis=0)
        return Codes(codes, self.ends, compiled=self.compiled)

    def select(self, columns: Indices) -> "Codes":
        if len(columns) == self.width:
            return self
        renumbered = np.full(self.width + 1, len(columns), self.codes.dtype)
        renumbered[columns] = np.arange(len(columns))
        ends = np.searchsorted(columns, self.ends)
        left = np.flatnonzero(np.diff(ends, prepend=0))
        codes = renumbered.take(self.codes.take(left, axis=1))
        return Codes(codes, tuple(ends[left].tolist()), compiled=self.compiled)


@lru_cache(maxsize=8)
def _bounds(rows: int, each: int) -> Indices:
    """Batches of one size share them."""
    return np.arange(rows + 1) * each
