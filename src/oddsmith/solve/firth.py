"""Firth's penalised likelihood, whose maximum is finite even when the rows are separated."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families import Family
from oddsmith.glm.sums import EXACT, HessianRequest, pass_sums
from oddsmith.linalg.arrays import Floats, namespace
from oddsmith.linalg.hessian import Hessian
from oddsmith.solve.newton.loop import Optimum
from oddsmith.solve.newton.safeguards import too_little
from oddsmith.solve.objective import Objective, Point
from oddsmith.solve.solution import Solved

_ROWS_AT_ONCE = 4096
# This is more than makes Newton change its coordinates, so that a step can get that far first.
_LARGEST_INFLATION = 1e11


@dataclass(frozen=True)
class FirthObjective(Objective):
    """The loss minus half the log determinant of the information.

    Its gradient is that of an ordinary fit in which the family adjusts each row by its leverage.
    That fit's Hessian stands in for the true one.
    """

    has_true_hessian: ClassVar[bool] = False
    eliminates: bool = False

    def tolerance(self, step: Floats, movement: float, diagonal: Floats) -> float:
        return 1e-6 if self.large else 1e-9

    def evaluate(self, coefficients: Floats, curvature: HessianRequest | None) -> Point:
        if self.family.quadratic:  # The information is constant, so it penalises nothing.
            return super().evaluate(coefficients, curvature)
        sums = pass_sums(self.data, self.family, coefficients, EXACT)
        assert sums.gram is not None
        information = Hessian(sums.gram)
        if (inverse := information.inverse(self.centers, _LARGEST_INFLATION)) is None:
            # Rounding would pass for information, and hide how the penalty grows.
            return Point(coefficients, np.inf, sums.gradient, information, None, sums, EXACT)
        root = inverse.root
        padded = self.data.map(partial(_padded, self.family, np.vstack([coefficients, root.T])))
        proxy = pass_sums(padded, self.family, coefficients, EXACT)
        assert proxy.gram is not None
        value = sums.loss + float(np.log(root.diagonal()).sum())
        hessian = Hessian(proxy.gram)
        # A determinant loses as many digits as the columns inflate each other's variances.
        rounding = 1e-14 * float(np.vecdot(root, root) @ sums.gram.diagonal())
        return Point(
            coefficients, value, proxy.gradient, hessian, hessian.diagonal, sums, EXACT, rounding
        )


def _padded(family: Family, stacked: Floats, part: Dataset) -> Dataset:
    """The rows, adjusted by their leverages. `stacked` is the coefficients above the root."""
    xp = namespace(part.response)

    def leverage(batch: Dataset) -> Floats:
        if batch.design.rows > _ROWS_AT_ONCE:
            return xp.concat([leverage(each) for each in batch.cut(_ROWS_AT_ONCE)])
        products = batch.design.predict(stacked)
        predictor = products[0, :] if batch.offset is None else products[0, :] + batch.offset
        second = batch.weighted(family.loss_derivatives(predictor, batch.response)[2])
        return second * xp.sum(products[1:, :] ** 2, axis=0)

    extra = part.collect(leverage)
    weights = part.weighted(xp.ones_like(extra))
    response, weights = family.with_firth_weights(part.response, weights, extra)
    return replace(part, response=response, weights=weights)


def firth_result(optimum: Optimum) -> Solved:
    """Firth's estimate, with the covariance of the plain likelihood there."""
    objective, coefficients = optimum.objective, optimum.coefficients
    data, family = objective.data, objective.family
    sums = pass_sums(data, family, coefficients, EXACT)
    assert sums.gram is not None
    if (inverse := Hessian(sums.gram).inverse(objective.centers, np.inf)) is None:
        raise too_little()
    user = objective.to_user(coefficients)
    return Solved(user, objective.inverse_to_user(inverse), sums.loss, optimum.last_step)
