"""Rows in the coordinates where the information is the identity, a bounded number at a time.

All rows share some of the coordinates. In a category of many levels, each level has one more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.estimate import Estimate

_ENTRIES_AT_ONCE = 2**21


class Whitened(NamedTuple):
    rows: Floats
    """With an axis for the shared coordinates first, and for the rows last."""
    residual: Floats
    curvature: Floats
    """Neither this nor the residual is weighted."""

    def scores(self, weights: Floats | None) -> Floats:
        """A row for each row."""
        products = self.rows * (self.residual if weights is None else self.residual * weights)
        return (products.sum(axis=1) if products.ndim > 2 else products).T


class LevelEntries(NamedTuple):
    """Of a sparse matrix with a column for each coefficient. Those in one place add up."""

    rows: Indices
    columns: Indices
    values: Floats
    width: int

    def times(self, factors: Floats) -> "LevelEntries":
        """By a factor for each row."""
        return self._replace(values=self.values * factors[self.rows])


@dataclass(frozen=True)
class Whitening:
    """It holds no rows, so it can be sent to where they are."""

    family: Family
    coefficients: Floats
    root: Floats
    diagonal: Floats | None = None

    @classmethod
    def of(cls, family: Family, estimate: Estimate) -> "Whitening":
        assert estimate.root is not None
        return cls(family, estimate.coefficients, estimate.root, estimate.diagonal)

    @property
    def rank(self) -> int:
        return len(self.root) + (0 if self.diagonal is None else int(np.sum(self.diagonal > 0)))

    def all_shared(self) -> "Whitening":
        """With the levels' coordinates treated like the others."""
        if self.diagonal is None:
            return self
        own = np.diag(np.sqrt(self.diagonal))[self.diagonal > 0]
        return Whitening(self.family, self.coefficients, np.vstack([self.root, own]))

    def __call__(self, batch: Dataset) -> Whitened:
        design = batch.design
        found = self.family.residuals(batch, design.working(self.coefficients))
        rows = design.predict(design.working(self.root).reshape(-1, design.width))
        if found.latent is not None:
            rows = rows + self.root[:, -1:] * found.latent
        shape = len(self.root), *batch.response.shape
        return Whitened(rows.reshape(shape), found.slope, found.curvature)

    def levels(self, batch: Dataset) -> LevelEntries | None:
        """The rows in the levels' own coordinates, if there are such."""
        if self.diagonal is None:
            return None
        from scipy import sparse

        own = batch.design.select(np.flatnonzero(self.diagonal[batch.design.positions]))
        found = sparse.coo_array(own.uncentered().matrix())
        columns = own.positions[found.col]
        values = found.data * np.sqrt(self.diagonal[columns])
        return LevelEntries(found.row, columns, values, len(self.diagonal))

    def variances(self, batch: Dataset, rows: Floats) -> Floats:
        """Of each row's predictor, at unit dispersion. `rows` are its shared coordinates."""
        variances = np.sum(rows**2, axis=0)
        if levels := self.levels(batch):
            variances += np.bincount(levels.rows, levels.values**2, len(variances))
        return np.asarray(variances)

    def total(
        self, data: RowSource, function: Callable[[Dataset], Any], add: Callable[[Any, Any], Any]
    ) -> Any:
        """One pass, in pieces that stay small when whitened, as a batch of codes would not."""
        size = max(_ENTRIES_AT_ONCE // max(self.root[..., 0].size, 1), 2 * len(self.root))
        return data.hosted().total(lambda batch: reduce(add, map(function, batch.cut(size))), add)
