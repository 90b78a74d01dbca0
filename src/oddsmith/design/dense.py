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
        if self.stored <= _PIECE // 2:  # So few products cost less than using their symmetry.
            entries = self.matrix() if self.intercept else self._entries()
            return (entries.T * weights) @ entries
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
        if self.center is None or self.chosen_rows is not None or self.columns is not None:
            matrix[:, self.intercept :] = self._entries()
        else:
            np.subtract(self.values.T, self.center[:, None], out=matrix.T[self.intercept :])
        return matrix

    def medians(self) -> Floats:
        sample, middle = self.matrix(), (self.rows - 1) // 2
        sample.partition(middle, axis=0)
        return sample[middle]

    def typical_sizes(self) -> Floats:
        """The median size of each column's non-zero entries, or 0."""
        sizes = np.sort(np.abs(self.matrix()), axis=0)
        return sizes[((sizes == 0).sum(axis=0) + self.rows - 1) // 2, np.arange(self.width)]

    def write(self, zeros: Floats, columns: Indices) -> None:
        zeros[:, columns] = self.matrix()

    def take(self, rows: slice | Indices) -> "Dense":
        values, chosen = self.values, self.chosen_rows
        if chosen is None and isinstance(rows, slice):
            values = values[rows]
        else:
            chosen = np.asarray(rows) if chosen is None else chosen[rows]
        return Dense(values, self.intercept, self.center, self.columns, chosen, self.compiled)

    def about(self, center: Floats | None) -> "Dense":
        return Dense(
            self.values, self.intercept, center, self.columns, self.chosen_rows, self.compiled
        )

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
        entries = self._entries()
        return (
            self
            if entries is self.values
            else Dense(entries, self.intercept, compiled=self.compiled)
        )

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
        values = self.values
        if self.chosen_rows is not None or self.columns is not None:
            values = self._picked(rows, columns)
        elif rows is not columns:
            values = values[rows, columns]
        if self.center is not None:
            return values - self.center[columns]
        return values.astype(np.float64, copy=False)

    def _picked(self, rows: slice, columns: slice) -> Floats:
        if self.chosen_rows is None:
            assert self.columns is not None
            return _take_rows(self.values[rows].T, self.columns[columns]).T
        chosen = self.chosen_rows[rows]
        if self.columns is None:
            return _take_rows(self.values[:, columns], chosen)
        # Whichever leaves less is picked first.
        kept = self.columns[columns]
        if len(chosen) * self.values.shape[1] < len(kept) * len(self.values):
            return _take_rows(self.values, chosen)[:, kept]
        return _take_rows(self.values[:, kept], chosen)


def _take_rows(values: Floats, rows: Indices) -> Floats:
    """In the order that they are stored, which for an array of columns is far faster."""
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]
