"""The forms in which a covariance is kept. Only `matrix` need form the square of a large one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from math import isqrt, nan
from typing import Any, Self

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.util.caching import cached_property

# Correlations with a smaller eigenvalue are singular, as with fewer clusters than coefficients.
_SINGULAR = 1e-12
# A level's own share of its variance is rounding error below this, as when it has only one row.
_NEGLIGIBLE = 1e-10
# The reciprocal of a condition number that leaves ten digits.
_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True, eq=False)
class Uncertainty(ABC):
    """The covariance of the flattened estimates."""

    partial: bool = field(default=False, kw_only=True)
    """Whether the covariance between any two levels of a category, or any two cuts, is unknown."""

    @cached_property
    def errors(self) -> Floats:
        """The standard error of each estimate."""
        return np.sqrt(np.maximum(self.variances(), 0.0))

    def errors_of(self, rows: Any) -> Floats:
        """The standard errors of `rows @ estimates`. The rows may be a sparse array."""
        return np.sqrt(np.maximum(self._variances_of(rows), 0.0))

    @cached_property
    def matrix(self) -> Floats:
        matrix = self._square()
        matrix.flags.writeable = False
        return matrix

    @abstractmethod
    def variances(self) -> Floats: ...

    @abstractmethod
    def take(self, places: slice | Indices) -> Self:
        """The covariance of these estimates alone."""

    @abstractmethod
    def beside(self, places: Indices, variances: Floats) -> Self:
        """With its estimates at these places among others, which are independent of them all."""

    @abstractmethod
    def wald(self, estimates: Floats) -> float:
        """The statistic for all of them being zero. NaN if the covariance is singular."""

    @abstractmethod
    def _variances_of(self, rows: Any) -> Floats: ...

    @abstractmethod
    def _square(self) -> Floats: ...

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, eq=False)
class Triangle(Uncertainty):
    lower: Floats
    """The lower triangle of the matrix, row by row."""

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        return cls(matrix[_below(len(matrix))])

    @property
    def size(self) -> int:
        return isqrt(2 * len(self.lower))

    def variances(self) -> Floats:
        return self.lower[np.arange(1, self.size + 1).cumsum() - 1]

    def take(self, places: slice | Indices) -> Self:
        return self.of(self.matrix[places][:, places])

    def beside(self, places: Indices, variances: Floats) -> Self:
        matrix = np.diag(variances)
        matrix[np.ix_(places, places)] = self.matrix
        return self.of(matrix)

    def wald(self, estimates: Floats) -> float:
        return _wald(estimates, self.matrix, self.errors)

    def _variances_of(self, rows: Any) -> Floats:
        return np.asarray((rows * (rows @ self.matrix)).sum(axis=1))

    def _square(self) -> Floats:
        matrix, below = np.empty((self.size, self.size)), _below(self.size)
        matrix[below] = matrix.T[below] = self.lower
        return matrix


@dataclass(frozen=True, eq=False)
class LowRank(Uncertainty):
    """`root.T @ (signs * root) + diag(diagonal)`, for a category of many levels.

    The levels have a variance of their own, and are linked only through the other coefficients.
    """

    root: Floats
    diagonal: Floats
    subtracted: int = 0
    """How many of the root's rows, at its end, have a negative sign. A sandwich needs them."""

    @property
    def signs(self) -> Floats:
        return np.repeat([1.0, -1.0], [len(self.root) - self.subtracted, self.subtracted])

    def variances(self) -> Floats:
        return np.einsum("k,ki,ki->i", self.signs, self.root, self.root) + self.diagonal

    def take(self, places: slice | Indices) -> Self:
        return replace(self, root=self.root[:, places], diagonal=self.diagonal[places])

    def beside(self, places: Indices, variances: Floats) -> Self:
        root, diagonal = np.zeros((len(self.root), len(variances))), variances.copy()
        root[:, places], diagonal[places] = self.root, self.diagonal
        return replace(self, root=root, diagonal=diagonal)

    def column(self, place: int) -> Floats:
        column = (self.signs * self.root[:, place]) @ self.root
        column[place] += self.diagonal[place]
        return column

    def wald(self, estimates: Floats) -> float:
        """The levels' statistic, by Woodbury's identity, plus that of the rest given the levels."""
        levels = self.diagonal > _NEGLIGIBLE * self.errors**2
        if np.count_nonzero(~levels) > len(self.root) or (self.partial and levels.sum() > 1):
            return nan
        scales, rest = self.diagonal[levels] ** -0.5, self.root[:, ~levels]
        shared, scores = self.root[:, levels] * scales, estimates[levels] * scales
        values, axes = np.linalg.eigh(np.diag(self.signs) + shared @ shared.T)
        if np.abs(values).min(initial=1.0) < _SINGULAR:
            return nan
        inverse, pull = axes / values @ axes.T, shared @ scores
        left = estimates[~levels] - pull @ inverse @ rest
        given_levels = _wald(left, rest.T @ inverse @ rest, self.errors[~levels])
        return float(scores @ scores - pull @ inverse @ pull) + given_levels

    def log_determinant(self) -> float:
        """Only for a covariance that has nothing `subtracted`."""
        levels = self.diagonal > 0
        rest, of_levels = self.root[:, ~levels], 0.0
        if levels.any():
            shared = self.root[:, levels] * self.diagonal[levels] ** -0.5
            inner = triangle_of(shared.T, np.eye(len(shared)))
            rest = np.linalg.solve(inner.T, rest)
            of_levels = np.log(self.diagonal[levels]).sum() + _log_volume(inner)
        return float(of_levels + _log_volume(triangle_of(rest)))

    def _variances_of(self, rows: Any) -> Floats:
        variances = (rows @ self.root.T) ** 2 @ self.signs + (rows * rows) @ self.diagonal
        if self.partial:
            variances[(rows != 0) @ np.sign(self.diagonal) > 1] = nan
        return np.asarray(variances)

    def _square(self) -> Floats:
        added, subtracted = np.split(self.root, [len(self.root) - self.subtracted])
        matrix = added.T @ added
        if self.subtracted:
            matrix -= subtracted.T @ subtracted
        if self.partial:
            matrix[np.ix_(self.diagonal > 0, self.diagonal > 0)] = nan
        np.fill_diagonal(matrix, self.variances())
        return matrix


def kept(root: Floats, diagonal: Floats | None = None, subtracted: int = 0) -> Uncertainty:
    """The covariance with this root and diagonal, in whichever form is the smaller."""
    if diagonal is None:
        return Triangle.of(root.T @ root)
    low_rank = LowRank(np.ascontiguousarray(root), diagonal, subtracted)
    return low_rank if 2 * len(root) < len(diagonal) else Triangle.of(low_rank.matrix)


def triangle_of(*rows: Floats) -> Floats:
    """Few rows with the same sum of outer products.

    Cholesky's method is several times as fast as QR, but serves only where squaring loses little.
    """
    from scipy.linalg import lapack

    stacked = np.vstack(rows) if rows[1:] else rows[0]
    if len(stacked) > 4 * stacked.shape[1] > 0:
        gram = stacked.T @ stacked
        upper, failed = lapack.dpotrf(gram)
        if not failed and lapack.dpocon(upper, np.linalg.norm(gram, 1))[0] > _WELL_CONDITIONED:
            return np.asarray(upper)
    return np.asarray(np.linalg.qr(stacked, mode="r"))


def _below(size: int) -> Mask:
    """As `np.tri`, whose overhead would show in a small fit."""
    places = np.arange(size)
    return places[:, None] >= places


def _wald(estimates: Floats, covariance: Floats, errors: Floats) -> float:
    if not errors.all():
        return nan
    scores, correlation = estimates / errors, covariance / errors / errors[:, None]
    if np.linalg.eigvalsh(correlation).min(initial=1.0) <= _SINGULAR:
        return nan
    return float(scores @ np.linalg.solve(correlation, scores))


def _log_volume(triangle: Floats) -> float:
    return 2 * float(np.log(np.abs(triangle.diagonal())).sum())
