"""How firmly the training rows hold the estimates.

With it, a model can learn without those rows.
"""

from dataclasses import dataclass

import numpy as np

from oddsmith.linalg.arrays import Floats


@dataclass(frozen=True)
class Curvature:
    """The curvature of the penalised loss at the estimates.

    The numbers are little-endian doubles, in rows shaped as the estimates.
    """

    numbers: bytes
    ridge: float | None = None
    """The ridge's curvature, which is all that holds a coefficient on which no row bears.

    If it is given, there are two rows: the Hessian's diagonal and its first row. Otherwise the
    rows are a root of the Hessian's inverse.
    """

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
