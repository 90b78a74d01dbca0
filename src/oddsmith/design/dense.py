"""A design over a dense float32 or float64 array in any memory order."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from oddsmith.design.arrays import Floats, Indices

# Enough rows to place a column's middle within about a twentieth of its standard deviation.
_SAMPLE_ROWS = 512


@dataclass(frozen=True)
class DenseDesign:
    """See `Design`. `chosen_rows` and `columns` index into `values`, which is only ever read."""

    values: Floats
    columns: Indices
    center: Floats
    chosen_rows: Indices | None = None

    @classmethod
    def of(cls, values: Floats) -> Self:
        """The columns as given."""
        return cls(values, np.arange(values.shape[1]), np.zeros(values.shape[1]))

    @property
    def rows(self) -> int:
        return len(self.values if self.chosen_rows is None else self.chosen_rows)

    @property
    def width(self) -> int:
        return len(self.columns) + 1

    def centered(self) -> Self:
        """Centre on a median that is one of the column's own values.

        Unlike a mean it ignores outliers, and it leaves constants and flags exact.
        """
        sample = np.sort(self.uncentered()._sample(), axis=0)
        return replace(self, center=sample[(len(sample) - 1) // 2, 1:])

    def uncentered(self) -> Self:
        return replace(self, center=np.zeros_like(self.center))

    def predict(self, coefficients: Floats) -> Floats:
        return self.dense() @ coefficients

    def products(self, residual: Floats, curvature: Floats | None) -> tuple[Floats, Floats | None]:
        matrix = self.dense()
        gradient = matrix.T @ residual
        if curvature is None:
            return gradient, None
        matrix *= np.sqrt(curvature)[:, None]
        return gradient, matrix.T @ matrix

    def dense(self) -> Floats:
        values = self.compact().values
        if len(self.columns) < values.shape[1]:  # Chosen columns keep their order.
            values = values[:, self.columns]
        # One order for every input, so that the result does not depend on how X was stored.
        matrix = np.empty((self.rows, self.width), order="F")
        matrix[:, 0] = 1.0
        np.subtract(values, self.center, out=matrix[:, 1:])
        return matrix

    def spread(self) -> Floats:
        sizes = np.sort(np.abs(self._sample()), axis=0)
        zeros = (sizes == 0).sum(axis=0)
        middle = sizes[(zeros + len(sizes) - 1) // 2, np.arange(self.width)]
        return np.where(middle > 0, middle, 1.0)

    def take(self, rows: slice | Indices) -> Self:
        if self.chosen_rows is not None:
            return replace(self, chosen_rows=self.chosen_rows[rows])
        if isinstance(rows, slice):
            return replace(self, values=self.values[rows])
        return replace(self, chosen_rows=rows)

    def compact(self) -> Self:
        if self.chosen_rows is None:
            return self
        return replace(self, values=self.values[self.chosen_rows], chosen_rows=None)

    def select(self, columns: Indices) -> Self:
        return replace(self, columns=self.columns[columns], center=self.center[columns])

    def _sample(self) -> Floats:
        return self.take(slice(None, None, -(-self.rows // _SAMPLE_ROWS))).dense()
