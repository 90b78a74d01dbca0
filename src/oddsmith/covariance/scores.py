"""The scores of rows, and the sum of their outer products: the meat of a sandwich.

They are whitened, which is to say in coordinates where the information is the identity. All rows
share some of those. In a category of many levels, each level has one more.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np

from oddsmith.covariance.forms import LowRank, Triangle, Uncertainty, kept, triangle_of
from oddsmith.data import KeyedSums
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.matrix import Design
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.objective import MOST_FOR_A_MATRIX

_ENTRIES_AT_ONCE = 2**21


class Whitened(NamedTuple):
    rows: Floats
    """With an axis for the shared coordinates first, and for the rows last."""
    residual: Floats
    curvature: Floats
    """Neither this nor the residual is weighted."""

    def scores(self, weights: Floats | None) -> Floats:
        """The weighted scores, with a row for each row and a column for each shared coordinate."""
        products = self.rows * (self.residual if weights is None else self.residual * weights)
        return (products.sum(axis=1) if products.ndim > 2 else products).T


class LevelEntries(NamedTuple):
    """The entries of a sparse matrix with a column for each coefficient. Repeated ones add up."""

    rows: Indices
    columns: Indices
    values: Floats
    width: int

    def times(self, factors: Floats) -> "LevelEntries":
        """With each row multiplied by its factor."""
        return self._replace(values=self.values * factors[self.rows])


@dataclass(frozen=True)
class Whitening:
    """The change to whitened coordinates. It holds no rows, so it can be sent to them."""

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

    def totals(self, batch: Dataset) -> KeyedSums:
        """Each cluster's score before it is whitened, as whitening every row costs far more."""
        design, (keys, places) = (
            batch.design,
            np.unique(np.asarray(batch.clusters), return_inverse=True),
        )
        found = self.family.residuals(batch, design.working(self.coefficients))
        slopes = np.atleast_2d(batch.weighted(found.slope))
        totals = np.vstack([design.totals_by(places, len(keys), each) for each in slopes])
        if found.latent is not None:  # The standard deviation's column is of zeros.
            totals[design.positions.argmax()] = np.bincount(places, slopes[0] * found.latent)
        return KeyedSums.distinct(keys, totals.T)

    def whitened(self, totals: Floats, design: Design) -> Floats:
        return totals @ design.working(self.root).reshape(len(self.root), -1).T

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
        """The variance of each row's predictor at unit dispersion, from its shared coordinates."""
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


@dataclass(frozen=True)
class Meat:
    """The sum of the outer products of independent units' whitened scores.

    The fields after the first are for the levels that have coordinates of their own.
    """

    triangle: Floats
    """A root of the sum in the shared coordinates."""
    cross: Any = 0.0
    """The products of those coordinates with the levels'."""
    squares: Any = 0.0
    """Each level's sum of squares, from the units that have no other level."""
    spanning: tuple[Any, ...] = ()
    """The scores of the units that have several levels, as sparse arrays."""

    @classmethod
    def of(cls, scores: Floats, levels: LevelEntries | None = None) -> Self:
        """From scores that have a row for each unit."""
        triangle = triangle_of(scores)
        if levels is None:
            return cls(triangle)
        from scipy import sparse

        own = sparse.csr_array(
            (levels.values, (levels.rows, levels.columns)), (len(scores), levels.width)
        )
        several = np.diff(own.indptr) > 1
        spanning = (own[several],) if several.any() else ()
        return cls(triangle, scores.T @ own, own[~several].power(2).sum(axis=0), spanning)

    def __add__(self, other: "Meat") -> "Meat":
        return Meat(
            triangle_of(self.triangle, other.triangle),
            self.cross + other.cross,
            self.squares + other.squares,
            self.spanning + other.spanning,
        )

    def between(self, bread: Whitening) -> Uncertainty:
        """The whole sandwich, in the user's coefficients."""
        root = self.triangle @ bread.root.reshape(-1, bread.coefficients.size)
        if bread.diagonal is None:
            return kept(root)
        from scipy import sparse

        # Completing the square turns the cross terms into one root more and one less.
        scales, width = np.sqrt(bread.diagonal), len(bread.diagonal)
        extra = np.linalg.lstsq(self.triangle.T, self.cross * scales, rcond=1e-12)[0]
        root, diagonal = np.vstack([root + extra, extra]), self.squares * bread.diagonal
        spanning = sparse.vstack([sparse.csr_array((0, width)), *self.spanning], "csr") * scales
        if 2 * spanning.shape[0] * width < min(width, MOST_FOR_A_MATRIX) ** 2:
            return kept(np.vstack([spanning.toarray(), root]), diagonal, len(extra))
        if width <= MOST_FOR_A_MATRIX:
            rest = LowRank(root, diagonal, len(extra)).matrix
            return Triangle.of(rest + (spanning.T @ spanning).toarray())
        return LowRank(root, diagonal + spanning.power(2).sum(axis=0), len(extra), partial=True)
