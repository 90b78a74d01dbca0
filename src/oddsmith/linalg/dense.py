"""A block of the design over a dense float32 or float64 array, in any memory order.

The array may be on a device, where it is used through the array API standard. Coefficients then
come from the host, and every result stays on the device.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith import native
from oddsmith.linalg.arrays import (
    Floats,
    Indices,
    beside,
    for_kernel,
    indices_for_kernel,
    namespace,
    to_host,
)

# Beyond the first width, BLAS in single precision is quicker. Beyond the second, a kernel's tile
# outgrows the cache.
_WIDEST_COMPILED_GRAM, _WIDEST_TILE = 512, 1024
# BLAS gets this many rows at a time, so that their weighted copy stays small.
_GRAM_ROWS = 4096
# So many entries fit in the processor's cache.
_CACHED_ENTRIES = 2**16
_ALL = slice(None)
# Subtracting a centre of so many typical deviations from a product costs it four of its digits.
_LARGEST_LATE_CENTER = 1e4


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
    centers_late: bool = False
    """Whether the centre is subtracted from each product instead, which saves a centred copy."""

    @property
    def on_device(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def rows(self) -> int:
        return (self.values if self.chosen_rows is None else self.chosen_rows).shape[0]

    @property
    def width(self) -> int:
        return self.intercept + (
            self.values.shape[1] if self.columns is None else len(self.columns)
        )

    @property
    def stored(self) -> int:
        return self.rows * self.width

    @property
    def suits_blas(self) -> bool:
        """Whether it is too wide for a kernel's tile, and BLAS can read it where it lies."""
        is_whole = self.center is None and self.columns is None and self.chosen_rows is None
        return self.width > _WIDEST_TILE and is_whole and self.values.dtype == np.float64

    def predict(self, coefficients: Floats) -> Floats:
        if self.centers_late:
            return self.about(None).predict(about_zero(coefficients, self._centers))
        coefficients = beside(self.values, coefficients)
        if not self.intercept:
            return coefficients @ self.entries().T
        return coefficients[..., 1:] @ self.entries().T + coefficients[..., :1]

    def totals(self, values: Floats) -> Floats:
        if self.centers_late:
            totals = self.about(None).totals(values)
            return totals - totals[..., :1] * beside(values, self._centers)
        totals = values @ self.entries()
        if not self.intercept:
            return totals
        xp = namespace(values)
        return xp.concat([xp.sum(values, axis=-1, keepdims=True), totals], axis=-1)

    def gram(self, weights: Floats, precise: bool) -> Floats:
        if self.on_device:
            return self._device_gram(weights, precise)
        if self.compiled and self.width <= (_WIDEST_TILE if precise else _WIDEST_COMPILED_GRAM):
            gram = np.empty((self.width + (not self.intercept),) * 2)
            native.run("dense.gram", *self.kernel_arguments(), for_kernel(weights), gram)
            return gram if self.intercept else gram[1:, 1:]
        if self.rows > _GRAM_ROWS:
            parts = np.array_split(np.arange(self.rows), -(-self.rows // _GRAM_ROWS))
            total = np.zeros((self.width, self.width))
            for rows in (slice(part[0], part[-1] + 1) for part in parts):
                total += self.take(rows).gram(weights[rows], precise)
            return total
        if self.stored <= _CACHED_ENTRIES // 2:  # Here the symmetric product would be slower.
            entries = self.matrix() if self.intercept else self.entries()
            return (entries.T * weights) @ entries
        by_column = self.values.strides[0] < self.values.strides[1]
        dtype, roots = np.float64 if precise else np.float32, np.sqrt(weights)[:, None]
        scaled = np.empty((self.rows, self.width), dtype, order="F" if by_column else "C")
        if self.intercept:
            scaled[:, :1] = roots
        for rows, columns in self._pieces(by_column):
            target = scaled[:, self.intercept :][rows, columns]
            np.multiply(self.entries(rows, columns), roots[rows], out=target, casting="same_kind")
        return np.asarray(scaled.T @ scaled, dtype=np.float64)

    def moments(self, weights: Floats) -> Floats:
        return namespace(weights).stack([self.squared().totals(weights), self.totals(weights)])

    def squared(self) -> "Dense":
        return Dense(self._scaled(None), self.intercept)

    def matrix(self) -> Floats:
        if self.on_device:
            xp, entries = namespace(self.values), self.entries()
            ones = xp.ones(
                (self.rows, int(self.intercept)), dtype=xp.float64, device=entries.device
            )
            return xp.concat([ones, entries], axis=1)
        # One order for every input, so that a small fit does not depend on how X was stored.
        matrix = np.empty((self.rows, self.width), order="F")
        matrix[:, : self.intercept] = 1.0
        if self.center is None or self.chosen_rows is not None or self.columns is not None:
            matrix[:, self.intercept :] = self.entries()
        else:
            np.subtract(self.values.T, self.center[:, None], out=matrix.T[self.intercept :])
        return matrix

    def medians(self) -> Floats:
        return to_host(namespace(self.values).sort(self.matrix(), axis=0)[(self.rows - 1) // 2, :])

    def typical_sizes(self, rows: slice) -> Floats:
        xp = namespace(self.values)
        sizes = xp.sort(abs(self.take(rows).matrix()), axis=0)
        middles = (xp.sum(xp.astype(sizes == 0, xp.int64), axis=0) + sizes.shape[0] - 1) // 2
        places = middles * self.width + beside(sizes, np.arange(self.width))
        return to_host(xp.take(xp.reshape(sizes, (-1,)), places))

    def write(self, zeros: Floats, columns: Indices) -> None:
        zeros[:, columns] = self.matrix()

    def take(self, rows: slice | Indices) -> "Dense":
        values, chosen = self.values, self.chosen_rows
        if chosen is None and isinstance(rows, slice):
            values = values[rows, :]
        else:
            chosen = rows if chosen is None else chosen[rows]  # type: ignore[assignment]
        rest = self.compiled, self.centers_late
        return Dense(values, self.intercept, self.center, self.columns, chosen, *rest)

    def about(self, center: Floats | None) -> "Dense":
        """The same values with another centre."""
        return Dense(
            self.values, self.intercept, center, self.columns, self.chosen_rows, self.compiled
        )

    def centered_late(self, spread: Floats) -> "Dense":
        """Set `centers_late` if the centres are small enough beside the columns' `spread`."""
        return replace(
            self, centers_late=bool(np.all(abs(self._centers) <= _LARGEST_LATE_CENTER * spread))
        )

    def select(self, columns: Indices) -> "Dense":
        if len(columns) == self.width:
            return self
        intercept = self.intercept and 0 in columns[:1]
        columns = columns[intercept:] - self.intercept
        return replace(
            self,
            intercept=intercept,
            centers_late=self.centers_late and intercept,
            center=None if self.center is None else self.center[columns],
            columns=columns if self.columns is None else self.columns[columns],
        )

    def loaded(self) -> "Dense":
        """With its entries picked and centred once, for rows that will be read several times."""
        if self.centers_late:
            return Dense(self.about(None).entries(), True, self.center, centers_late=True)
        entries = self.entries()
        return (
            self
            if entries is self.values
            else Dense(entries, self.intercept, compiled=self.compiled)
        )

    def kernel_arguments(self) -> tuple[Floats, Indices, Indices, Floats]:
        rows, columns = indices_for_kernel(self.chosen_rows), indices_for_kernel(self.columns)
        return self.values, rows, columns, for_kernel(self.center)

    @property
    def _centers(self) -> Floats:
        return np.r_[0.0, self.center]

    def _scaled(self, factors: Floats | None) -> Floats:
        """The entries times `factors`, or squared if that is `None`, with only one copy made."""
        entries = self.entries()
        factors = entries if factors is None else factors
        if self.center is None:
            return entries * factors
        entries *= factors
        return entries

    def _device_gram(self, weights: Floats, precise: bool) -> Floats:
        xp = namespace(weights)
        roots = xp.sqrt(weights)[:, None]
        scaled = self._scaled(roots)
        if not precise:
            scaled, roots = xp.astype(scaled, xp.float32), xp.astype(roots, xp.float32)
        gram = scaled.T @ scaled
        if self.intercept:
            first = xp.concat([roots.T @ roots, roots.T @ scaled], axis=1)
            gram = xp.concat([first, xp.concat([first[:, 1:].T, gram], axis=1)], axis=0)
        return xp.astype(gram, xp.float64)

    def _pieces(self, by_column: bool) -> list[tuple[slice, slice]]:
        """The rows and columns of pieces that each fit in the cache."""
        length, count = (self.rows, self.width) if by_column else (self.width, self.rows)
        size = max(_CACHED_ENTRIES // max(length, 1), 1)
        parts = [slice(start, start + size) for start in range(0, count, size)]
        return [(_ALL, part) if by_column else (part, _ALL) for part in parts]

    def entries(self, rows: slice = _ALL, columns: slice = _ALL) -> Floats:
        """The centred values in float64, without the intercept. It may be `values` itself."""
        values = self.values
        if self.chosen_rows is not None or self.columns is not None:
            values = self._picked(rows, columns)
        elif rows is not columns:
            values = values[rows, columns]
        if self.center is not None:
            return values - beside(values, self.center[columns])
        if isinstance(values, np.ndarray):
            return values.astype(np.float64, copy=False)
        return namespace(values).astype(values, namespace(values).float64, copy=False)

    def _picked(self, rows: slice, columns: slice) -> Floats:
        if self.on_device:
            values = self.values
            for axis, picks in enumerate([self.chosen_rows, self.columns]):
                if picks is not None:
                    values = namespace(values).take(values, beside(values, picks), axis=axis)
            return values
        if self.chosen_rows is None:
            assert self.columns is not None
            return _take_rows(self.values[rows].T, self.columns[columns]).T
        chosen = self.chosen_rows[rows]
        if self.columns is None:
            return _take_rows(self.values[:, columns], chosen)
        # Rows or columns are picked first, whichever makes the smaller intermediate copy.
        kept = self.columns[columns]
        if len(chosen) * self.values.shape[1] < len(kept) * len(self.values):
            return _take_rows(self.values, chosen)[:, kept]
        return _take_rows(self.values[:, kept], chosen)


def about_zero(coefficients: Floats, center: Floats) -> Floats:
    """Turn coefficients of centred columns into those of uncentred ones, by the intercept."""
    moved = coefficients.copy()
    moved[..., :1] -= (coefficients @ center)[..., None]
    return moved


def _take_rows(values: Floats, rows: Indices) -> Floats:
    """Read the array in the order in which it is stored, which is far faster in Fortran order."""
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]
