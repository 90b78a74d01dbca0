"""A block of categories, each row known by its level's code rather than by a row of indicators."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Indices


@dataclass(frozen=True)
class Codes:
    codes: Indices
    """For each row and category, the column that holds its 1. `width` stands for none."""
    width: int

    @classmethod
    def beside(cls, categories: Sequence[tuple[Indices, int, bool]]) -> "Codes":
        """From each category's levels, how many it has, and whether the first has no column."""
        width = sum(size - reference for _, size, reference in categories)
        dtype = np.promote_types(np.min_scalar_type(width), np.uint16)
        codes, first = np.empty((len(categories[0][0]), len(categories)), dtype, order="F"), 0
        for place, (levels, size, reference) in enumerate(categories):
            np.add(levels, first - reference, out=codes[:, place], dtype=np.int32, casting="unsafe")
            if reference:
                codes[:, place] += (levels == 0) * dtype.type(width - first + 1)  # No branches.
            first += size - reference
        return cls(codes, width)

    @property
    def rows(self) -> int:
        return len(self.codes)

    @property
    def stored(self) -> int:
        return self.codes.size

    def predict(self, coefficients: Floats) -> Floats:
        effects = np.zeros((*coefficients.shape[:-1], self.width + 1))
        effects[..., :-1] = coefficients
        return self._run("predict", effects, self.rows)

    def totals(self, values: Floats) -> Floats:
        return self._run("totals", values, self.width + 1)[..., :-1]

    def gram(self, weights: Floats, precise: bool) -> Floats:
        from oddsmith.design.code_kernels import kernel

        gram = np.zeros((self.width + 1, self.width + 1))
        kernel("gram", self.codes.dtype)(self.codes, np.ascontiguousarray(weights)[None], gram)
        return gram[:-1, :-1]

    def squared(self) -> "Codes":
        return self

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
        return Codes(self.codes[rows], self.width)

    def select(self, columns: Indices) -> "Codes":
        if len(columns) == self.width:
            return self
        renumbered = np.full(self.width + 1, len(columns), self.codes.dtype)
        renumbered[columns] = np.arange(len(columns))
        return Codes(renumbered[self.codes], len(columns))

    def _run(self, name: str, given: Floats, length: int) -> Floats:
        from oddsmith.design.code_kernels import kernel

        result = np.zeros((*given.shape[:-1], length))
        stacked = np.ascontiguousarray(np.atleast_2d(given))
        kernel(name, self.codes.dtype)(self.codes, stacked, np.atleast_2d(result))
        return result
