"""A dense block in another library's array, such as one on a GPU, by the array API standard.

Coefficients come from the host, and every result stays on the device.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from oddsmith.design.arrays import Floats, Indices, beside, namespace, to_host


@dataclass(frozen=True)
class DeviceDense:
    """`[1, values[:, columns] - center]`. Float32 values are widened a batch at a time."""

    values: Any
    intercept: bool = False
    center: Floats | None = None
    columns: Indices | None = None
    compiled: ClassVar[bool] = False

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def width(self) -> int:
        return self.intercept + (
            self.values.shape[1] if self.columns is None else len(self.columns)
        )

    @property
    def stored(self) -> int:
        return self.rows * self.width

    def predict(self, coefficients: Floats) -> Any:
        given = beside(self.values, np.array(coefficients, dtype=np.float64))
        total = given[..., self.intercept * 1 :] @ self._entries().T
        return total + given[..., :1] if self.intercept else total

    def totals(self, values: Any) -> Any:
        xp, totals = namespace(values), values @ self._entries()
        if not self.intercept:
            return totals
        return xp.concat([xp.sum(values, axis=-1, keepdims=True), totals], axis=-1)

    def gram(self, weights: Any, precise: bool) -> Any:
        xp = namespace(weights)
        scaled = self.matrix() * xp.sqrt(weights)[:, None]
        scaled = scaled if precise else xp.astype(scaled, xp.float32)
        return xp.astype(scaled.T @ scaled, xp.float64)

    def squared(self) -> "DeviceDense":
        return DeviceDense(self._entries() ** 2, self.intercept)

    def matrix(self) -> Any:
        xp, entries = namespace(self.values), self._entries()
        ones = xp.ones((self.rows, 1), dtype=xp.float64, device=entries.device)
        return xp.concat([ones, entries], axis=1) if self.intercept else entries

    def medians(self) -> Floats:
        return to_host(namespace(self.values).sort(self.matrix(), axis=0)[(self.rows - 1) // 2, :])

    def typical_sizes(self) -> Floats:
        """The mean size of each column's non-zero entries, or 0."""
        xp, sizes = namespace(self.values), abs(self.matrix())
        return to_host(xp.sum(sizes, axis=0) / xp.clip(xp.sum(xp.sign(sizes), axis=0), min=1.0))

    def write(self, zeros: Floats, columns: Indices) -> None:
        raise TypeError("Rows on a device are never copied to the host.")

    def take(self, rows: Any) -> "DeviceDense":
        if isinstance(rows, slice):
            return replace(self, values=self.values[slice(*rows.indices(self.rows)), :])
        return replace(self, values=namespace(self.values).take(self.values, rows, axis=0))

    def about(self, center: Floats | None) -> "DeviceDense":
        return replace(self, center=center)

    def select(self, columns: Indices) -> "DeviceDense":
        intercept = self.intercept and 0 in columns[:1]
        columns = columns[intercept:] - self.intercept
        center = None if self.center is None else self.center[columns]
        return DeviceDense(
            self.values,
            intercept,
            center,
            columns if self.columns is None else self.columns[columns],
        )

    def loaded(self) -> "DeviceDense":
        return DeviceDense(self._entries(), self.intercept)

    def _entries(self) -> Any:
        xp, values = namespace(self.values), self.values
        if self.columns is not None:
            values = xp.take(values, beside(values, self.columns), axis=1)
        values = xp.astype(values, xp.float64, copy=False)
        return values if self.center is None else values - beside(values, self.center.copy())
