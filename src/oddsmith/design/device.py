"""A dense block in another library's array, such as one on a GPU, by the array API standard.

Coefficients come from the host, and every result stays on the device.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from oddsmith.design.arrays import Floats, Indices, beside, namespace, to_host

# A centre of so many typical deviations costs a product four of its sixteen digits.
_MILD = 1e4
_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class DeviceDense:
    """`[1, values[:, columns] - center]`. Float32 values are widened a batch at a time."""

    values: Any
    intercept: bool = False
    center: Floats | None = None
    columns: Indices | None = None
    is_mild: bool = False
    """Whether the centre is small enough to be taken from a product, which spares a copy."""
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
        entries, center = self._factors()
        slopes = coefficients[..., self.intercept * 1 :]
        level = coefficients[..., :1] * self.intercept - (slopes @ center)[..., None]
        given = beside(self.values, np.concatenate([level, slopes], axis=-1))
        return given[..., 1:] @ entries.T + given[..., :1]

    def totals(self, values: Any) -> Any:
        xp, (entries, center) = namespace(values), self._factors()
        total = xp.sum(values, axis=-1, keepdims=True)
        totals = values @ entries - total * beside(values, center)
        return xp.concat([total, totals], axis=-1) if self.intercept else totals

    def gram(self, weights: Any, precise: bool) -> Any:
        xp = namespace(weights)
        roots = xp.sqrt(weights)[:, None]
        scaled = self._entries() * roots
        if not precise:
            scaled, roots = xp.astype(scaled, xp.float32), xp.astype(roots, xp.float32)
        gram = scaled.T @ scaled
        if self.intercept:
            first = xp.concat([roots.T @ roots, roots.T @ scaled], axis=1)
            gram = xp.concat([first, xp.concat([first[:, 1:].T, gram], axis=1)], axis=0)
        return xp.astype(gram, xp.float64)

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
        centered = replace(self, center=center, is_mild=False)
        if center is None:
            return centered
        sizes = centered.take(slice(None, None, -(-self.rows // _SAMPLE_ROWS))).typical_sizes()
        return replace(centered, is_mild=all(abs(center) <= _MILD * sizes[self.intercept * 1 :]))

    def select(self, columns: Indices) -> "DeviceDense":
        intercept = self.intercept and 0 in columns[:1]
        columns = columns[intercept:] - self.intercept
        return replace(
            self,
            intercept=intercept,
            center=None if self.center is None else self.center[columns],
            columns=columns if self.columns is None else self.columns[columns],
        )

    def loaded(self) -> "DeviceDense":
        entries, center = self._factors()
        return DeviceDense(entries, self.intercept, center if center.any() else None, is_mild=True)

    def _factors(self) -> tuple[Any, Floats]:
        """Float64 entries, and what has yet to be subtracted from them."""
        if self.is_mild and self.center is not None:
            return replace(self, center=None)._entries(), self.center.copy()
        return self._entries(), np.zeros(self.width - self.intercept)

    def _entries(self) -> Any:
        xp, values = namespace(self.values), self.values
        if self.columns is not None:
            values = xp.take(values, beside(values, self.columns), axis=1)
        if self.center is None:
            return xp.astype(values, xp.float64, copy=False)
        return values - beside(values, self.center.copy())
