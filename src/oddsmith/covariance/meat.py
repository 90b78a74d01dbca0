"""The middle of a sandwich: the sum of the outer products of independent units' whitened scores."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from oddsmith.covariance.forms import LowRank, Triangle, Uncertainty, kept, triangle_of
from oddsmith.covariance.scores import LevelEntries, Whitening
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.objective import MOST_FOR_A_MATRIX


@dataclass(frozen=True)
class Meat:
    """The parts after the first are those of the levels that have coordinates of their own."""

    triangle: Floats
    """A root of the sum in the shared coordinates."""
    cross: Any = 0.0
    """Between those and the levels."""
    squares: Any = 0.0
    """For each level, from the units that have no other."""
    links: tuple[Any, ...] = ()
    """The scores of the units that have several levels, as sparse arrays."""

    @classmethod
    def of(cls, scores: Floats, levels: LevelEntries | None = None) -> Self:
        """From a row for each unit."""
        triangle = triangle_of(scores)
        if levels is None:
            return cls(triangle)
        from scipy import sparse

        own = sparse.csr_array(
            (levels.values, (levels.rows, levels.columns)), (len(scores), levels.width)
        )
        several = np.diff(own.indptr) > 1
        links = (own[several],) if several.any() else ()
        return cls(triangle, scores.T @ own, own[~several].power(2).sum(axis=0), links)

    def __add__(self, other: "Meat") -> "Meat":
        return Meat(
            triangle_of(self.triangle, other.triangle),
            self.cross + other.cross,
            self.squares + other.squares,
            self.links + other.links,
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
        links = sparse.vstack([sparse.csr_array((0, width)), *self.links], "csr") * scales
        if 2 * links.shape[0] * width < min(width, MOST_FOR_A_MATRIX) ** 2:
            return kept(np.vstack([links.toarray(), root]), diagonal, len(extra))
        if width <= MOST_FOR_A_MATRIX:
            rest = LowRank(root, diagonal, len(extra)).matrix
            return Triangle.of(rest + (links.T @ links).toarray())
        return LowRank(root, diagonal + links.power(2).sum(axis=0), len(extra), partial=True)
