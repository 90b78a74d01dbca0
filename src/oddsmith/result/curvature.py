"""How firmly the training rows hold the estimates.

With it, a model can learn without those rows.
"""

from dataclasses import dataclass

import numpy as np

from oddsmith.linalg.arrays import Floats


@dataclass(frozen=True)
class Curvature:
    """Of the penalised loss.

    The numbers are little-endian doubles, in rows shaped as the estimates.
    """

    numbers: bytes
    ridge: float | None = None
    """With this, which is what holds a coefficient that no row bears on, the two rows are the
    Hessian's diagonal and its first row. Otherwise they are a root of its inverse."""

    @classmethod
    def of(cls, rows: Floats, ridge: float | None = None) -> "Curvature":
        return cls(rows.astype("<f8").tobytes(), ridge)

    def rows(self, shape: tuple[int, ...]) -> Floats:
        return np.frombuffer(self.numbers, "<f8").reshape(-1, *shape)

    def suits(self, shape: tuple[int, ...]) -> bool:
        rows = self.rows(shape)
        return bool(np.isfinite(rows).all()) and (
            self.ridge is None or (self.ridge > 0 and len(rows) == 2)
        )
