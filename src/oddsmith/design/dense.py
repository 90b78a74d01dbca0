"""A block over a dense float32 or float64 array in any memory order."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.design.arrays import Floats, Indices

# Beyond this many columns the Gram kernel's tile no longer fits in the cache, and BLAS is faster.
_WIDEST_COMPILED_GRAM = 256
# BLAS gets this many rows at a time, so that their weighted copy stays small.
_GRAM_ROWS = 4096
_PIECE = 2**16
_ALL = slice(None)


@dataclass(frozen=True)
class Dense:
    """`[1, values[chosen_rows][:, columns] - center]`, where any of the four may be absent.

    All are applied inside each product, so `values` is neither changed nor copied whole.
    """

    values: Floats
    intercept: bool = False
    center: Floats | None = None
    columns: Indices | None = None
    chosen_rows: Indices | None = None
    compiled: bool = False
    """Whether the data that this block came from repay importing Numba."""

    @property
    def rows(self) -> int:
        return len(self.values if self.chosen_rows is None else self.chosen_rows)

    @property
    def width(self) -> int:
        return self.intercept + (
            self.values.shape[1] if self.columns is None else len(self.columns)
        )

    @property
    def stored(self) -> int:
        return self.rows * self.width

    def predict(self, coefficients: Floats) -> Floats:
        if not self.intercept:
            return coefficients @ self._entries().T
        return coefficients[..., 1:] @ self._entries().T + coefficients[..., :1]

    def totals(self, values: Floats) -> Floats:
        totals = values @ self._entries()
        if not self.intercept:
            return totals
        return np.concatenate([values.sum(axis=-1, keepdims=True), totals], axis=-1)

    def gram(self, weights: Floats, precise: bool) -> Floats:
        if self.compiled and self.width <= _WIDEST_COMPILED_GRAM:
            from oddsmith.design.gram import compiled_gram

            return compiled_gram(self, weights)
        if self.rows > _GRAM_ROWS:
            parts = np.array_split(np.arange(self.rows), -(-self.rows // _GRAM_ROWS))
            total = np.zeros((self.width, self.width))
            for rows in (slice(part[0], part[-1] + 1) for part in parts):
                total += self.take(rows).gram(weights[rows], precise)
            return total
        by_column = self.values.strides[0] < self.values.strides[1]
        dtype, roots = np.float64 if precise else np.float32, np.sqrt(weights)[:, None]
        scaled = np.empty((self.rows, self.width), dtype, order="F" if by_column else "C")
        if self.intercept:
            scaled[:, :1] = roots
        for rows, columns in self._pieces(by_column):
            target = scaled[:, self.intercept :][rows, columns]
            np.multiply(self._entries(rows, columns), roots[rows], out=target, casting="same_kind")
        return np.asarray(scaled.T @ scaled, dtype=np.float64)

    def squared(self) -> "Dense":
        return Dense(self._entries() ** 2, self.intercept)

    def matrix(self) -> Floats:
        # One order for every input, so that a small fit does not depend on how X was stored.
        matrix = np.empty((self.rows, self.width), order="F")
        matrix[:, : self.intercept] = 1.0
        matrix[:, self.intercept :] = self._entries()
        return matrix

    def take(self, rows: slice | Indices) -> "Dense":
        if self.chosen_rows is not None:
            return replace(self, chosen_rows=self.chosen_rows[rows])
        if isinstance(rows, slice):
            return replace(self, values=self.values[rows])
        return replace(self, chosen_rows=rows)

    def select(self, columns: Indices) -> "Dense":
        intercept = self.intercept and 0 in columns[:1]
        columns = columns[intercept:] - self.intercept
        return replace(
            self,
            intercept=intercept,
            center=None if self.center is None else self.center[columns],
            columns=columns if self.columns is None else self.columns[columns],
        )

    def loaded(self) -> "Dense":
        """With its entries worked out, for a few rows that are about to be read again and again."""
        return Dense(self._entries(), self.intercept, compiled=self.compiled)

    def kernel_arguments(self) -> tuple[Floats, Indices, Indices, Floats]:
        """The values, the chosen rows or none, each column's offset in bytes, and its centre."""
        columns = np.arange(self.values.shape[1]) if self.columns is None else self.columns
        rows = np.empty(0) if self.chosen_rows is None else self.chosen_rows
        return (
            self.values,
            np.ascontiguousarray(rows, dtype=np.intp),
            np.asarray(columns, dtype=np.intp) * self.values.strides[1],
            np.zeros(len(columns)) if self.center is None else np.ascontiguousarray(self.center),
        )

    def _pieces(self, by_column: bool) -> list[tuple[slice, slice]]:
        """Parts that are worked out within the cache."""
        length, count = (self.rows, self.width) if by_column else (self.width, self.rows)
        size = max(_PIECE // max(length, 1), 1)
        parts = [slice(start, start + size) for start in range(0, count, size)]
        return [(_ALL, part) if by_column else (part, _ALL) for part in parts]

    def _entries(self, rows: slice = _ALL, columns: slice = _ALL) -> Floats:
        values = self.values[:, columns] if self.columns is None else self.values
        values = values[rows] if self.chosen_rows is None else values
        picks = [
            (0, None if self.chosen_rows is None else self.chosen_rows[rows]),
            (1, None if self.columns is None else self.columns[columns]),
        ]
        by_column = values.strides[0] < values.strides[1]
        # The pick that leaves less goes first.
        picks.sort(
            key=lambda pick: 1 if pick[1] is None else len(pick[1]) / (values.shape[pick[0]] or 1)
        )
        for axis, chosen in picks:
            if chosen is not None and axis == 0 and by_column and values.flags.f_contiguous:
                values = values.T.take(chosen, axis=1).T
            elif chosen is not None:
                values = values[:, chosen] if axis else values[chosen]
        if self.center is not None:
            return values - self.center[columns]
        return np.asarray(values, dtype=np.float64)
