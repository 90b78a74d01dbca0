"""What the rows say of some columns once all the others, with their priors, are allowed for."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.hessian import Hessian
from oddsmith.solve.marginal.quadratic import Posterior
from oddsmith.solve.newton.safeguards import too_little

# The variances that are tried for a block, as multiples of the error of its best-known direction.
_TRIED = np.geomspace(0.03, 3e5, 22)[:, None]
# A term is tested as if its prior variance were this multiple of that error.
_TESTED = 30.0
# So many levels are each taken alone. They are nearly independent, and the matrix would be dear.
_MANY_LEVELS = 300


@dataclass
class Evidence:
    """If the columns do nothing, their `score` has a mean of zero and this `information`."""

    score: Floats
    information: Floats
    """The score's covariance, or only its diagonal."""

    @classmethod
    def of(cls, posterior: Posterior, columns: Indices, dispersion: float) -> "Evidence":
        """The posterior with these columns' own prior taken out, so it does not depend on that."""
        places, (root, diagonal, _) = posterior.places(columns), posterior.inverse
        estimates = posterior.coefficients.ravel()[places] / np.sqrt(dispersion)
        rows, ridge = root[places], posterior.ridge[places % len(posterior.ridge)]
        covariance = rows @ rows.T
        if diagonal is not None:
            covariance.flat[:: len(places) + 1] += diagonal[places]
        if (inverse := Hessian(covariance).inverted()) is None:
            raise too_little()
        information = inverse.root @ inverse.root.T
        score = information @ estimates
        information.flat[:: len(places) + 1] -= ridge
        return cls(score, information)

    @classmethod
    def of_term(cls, posterior: Posterior, columns: Indices, dispersion: float) -> "Evidence":
        if len(columns) <= _MANY_LEVELS:
            return cls.of(posterior, columns, dispersion)
        places, (root, diagonal, _) = posterior.places(columns), posterior.inverse
        variances = np.vecdot(root, root)[places] + (0.0 if diagonal is None else diagonal[places])
        estimates = posterior.coefficients.ravel()[places] / np.sqrt(dispersion)
        ridge = posterior.ridge[places % len(posterior.ridge)]
        return cls(estimates / variances, 1 / variances - ridge)

    def of_some(self, own: slice) -> "Evidence":
        return Evidence(self.score[own], self.information[own, own])

    def allow_for(self, own: slice, variance: float) -> None:
        """In place: what is left of it once these of its columns are in the model."""
        shared = self.information[own]
        precision = shared[:, own] + np.eye(len(shared)) / variance
        explained = np.linalg.solve(precision, shared)
        self.score = self.score - self.score[own] @ explained
        self.information = self.information - shared.T @ explained

    def best(self, largest: float) -> tuple[float, float]:
        """Twice the most that the log marginal likelihood can gain, and the variance that does."""
        squares, sizes = self._by_direction()
        if not len(sizes):
            return 0.0, 0.0
        variances = np.minimum(_TRIED / sizes.max(), largest)
        gains = np.add.reduce(gains_of(squares, sizes, variances), axis=1)
        return gains.item(best := gains.argmax()), variances.item(best)

    def p_value(self, is_free: bool, residual_df: float) -> float:
        """Of the columns doing nothing. It keeps its level, as their own strength plays no part.

        Unless they are free of any penalty, a direction counts for less if it is a rough one.
        """
        if len(self.score) == 1:
            size = self.information.item()
            return _tail(1, self.score.item() ** 2 / size, residual_df) if size > 0 else math.nan
        squares, sizes = (self._standardized() if is_free else self)._by_direction()
        if not len(sizes):
            return math.nan
        shares = np.ones(len(sizes)) if is_free else sizes / (sizes + sizes.max() / _TESTED)
        # A weighted sum of chi-squares is close to one with the same mean and variance.
        total = shares.sum()
        return _tail(total**2 / (shares @ shares), shares @ (squares / sizes) / total, residual_df)

    def _standardized(self) -> "Evidence":
        if self.information.ndim == 1:
            return self
        scales = np.sqrt(self.information.diagonal())
        return Evidence(self.score / scales, self.information / scales / scales[:, None])

    def _by_direction(self) -> tuple[Floats, Floats]:
        """The squared scores and their variances, along the directions that the rows inform."""
        scores, sizes = self.score, self.information
        if sizes.ndim > 1:
            sizes, directions, _ = (lapack.dsyev if len(sizes) < 24 else lapack.dsyevd)(sizes)
            scores = scores @ directions
        informed = sizes > max(1e-7 * sizes.max(), 1e-7)
        return scores[informed] ** 2, sizes[informed]


def combined(one: float, other: float) -> float:
    """One p-value from two that may be dependent, by the mean of their Cauchy quantiles."""
    if min(one, other) < 1e-12:
        return 2 * min(one, other)
    return math.atan2(2.0, 1 / math.tan(math.pi * one) + 1 / math.tan(math.pi * other)) / math.pi


def _tail(df: float, mean_square: float, residual_df: float) -> float:
    if math.isinf(residual_df):
        return float(special.chdtrc(df, df * mean_square))
    return float(special.fdtrc(df, residual_df, mean_square))


def gains_of(squares: Floats, sizes: Floats, variances: Floats | float) -> Floats:
    """Twice the log Bayes factor of a prior variance, for scores that have these variances."""
    spread = variances * sizes
    return squares * variances / (1 + spread) - np.log1p(spread)
