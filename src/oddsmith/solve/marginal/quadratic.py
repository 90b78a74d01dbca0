"""The loss near some coefficients as a quadratic, and the posterior that any ridge gives it."""

from dataclasses import dataclass
from functools import cache
from operator import add
from typing import NamedTuple

import numpy as np

from oddsmith.glm.dataset import Dataset
from oddsmith.glm.families.base import Family, Residuals
from oddsmith.glm.sums import EXACT, pass_sums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import about_zero
from oddsmith.linalg.hessian import Bordered, Chained, Hessian, Inverse
from oddsmith.solve.newton.safeguards import too_little
from oddsmith.solve.objective import Objective

# No row's squared Pearson residual counts for more than this.
_LARGEST_RESIDUAL = 20.0
# Until some row's loss is this high, that would change little.
_FAR_OFF = 7.0


class Posterior(NamedTuple):
    """Its arrays have a row for each equation: one, or one fewer than there are classes."""

    coefficients: Floats
    inverse: Inverse
    ridge: Floats
    freedom: Floats
    """Each column's effective degrees of freedom, in all the equations together."""
    loss: float
    gain: float
    """Twice what the step to it lowers the penalised loss."""

    def places(self, columns: Indices) -> Indices:
        """Those of some columns among the flattened coefficients."""
        return _places(self.coefficients, columns)


@dataclass(frozen=True)
class Quadratic:
    coefficients: Floats
    loss: float
    gradient: Floats
    hessian: Hessian
    contrasts: Floats | None
    """With several classes, orthonormal rows that span the differences between them."""

    @classmethod
    def at(
        cls, objective: Objective, coefficients: Floats, unit: float, dispersion: float
    ) -> "Quadratic":
        """Of the loss and the objective's own blocks, over the `unit` of one observation."""
        penalty, levels, design = objective.penalty, objective.levels, objective.data.sample.design
        sums = pass_sums(objective.data, objective.family, coefficients, EXACT, levels)
        assert sums.gram is not None
        gram, gradient = sums.gram, sums.gradient
        if penalty.blocks:
            penalty.add_block_hessians(gram, coefficients, None, levels)
            gradient = gradient + penalty.gradient(coefficients)
        if sums.worst_loss > _FAR_OFF * dispersion and not objective.family.quadratic:
            gram += _of_rows_far_off(objective, coefficients, dispersion)
        gram /= unit
        loss, gradient = sums.loss / unit, gradient / unit
        if coefficients.ndim == 1:
            kind = Chained if design.has_chain else Bordered
            hessian = kind(gram, levels) if levels else Hessian(gram)
            return cls(coefficients[None], loss, gradient[None], hessian, None)
        (classes, width), contrasts = coefficients.shape, _contrasts(len(coefficients))
        gram = (contrasts @ gram.reshape(classes, -1)).reshape(-1, classes, width)
        hessian = Hessian((contrasts @ gram).reshape(len(gram), -1))
        return cls(contrasts @ coefficients, loss, contrasts @ gradient, hessian, contrasts)

    def of_some(self, columns: Indices) -> "Quadratic":
        """With all other coefficients, which must be zero, held there."""
        places = _places(self.coefficients, columns).reshape(len(columns), -1).T.ravel()
        hessian = Hessian(self.hessian.matrix.take(places, 0).take(places, 1))
        some = self.coefficients[:, columns], self.loss, self.gradient[:, columns]
        return Quadratic(*some, hessian, self.contrasts)

    def under(self, ridge: Floats) -> Posterior:
        equations = len(self.coefficients)
        inverse = self.hessian.plus(
            ridge if equations == 1 else np.tile(ridge, equations)
        ).inverted()
        if inverse is None:
            raise too_little()
        pull = self.gradient + ridge * self.coefficients
        step = -inverse.times(pull.ravel()).reshape(pull.shape)
        variances = np.vecdot(inverse.root, inverse.root)
        variances = variances if inverse.diagonal is None else variances + inverse.diagonal
        freedom = equations - ridge * variances.reshape(pull.shape).sum(axis=0)
        gain = -float(np.vdot(step, pull))
        loss = self.loss + float(np.vdot(self.gradient - ridge * step / 2, step)) + gain / 2
        return Posterior(self.coefficients + step, inverse, ridge, freedom, loss, gain)

    def by_class(self, coefficients: Floats) -> Floats:
        """From a row for each equation to the shape that the objective takes."""
        return coefficients[0] if self.contrasts is None else self.contrasts.T @ coefficients


def residuals_at(rows: Dataset, family: Family, coefficients: Floats) -> Residuals:
    """From the columns as they lie, since centring would copy them."""
    user = about_zero(coefficients, rows.design.center)
    return family.residuals(rows.with_design(rows.design.uncentered()), user)


def _of_rows_far_off(objective: Objective, coefficients: Floats, dispersion: float) -> Floats:
    """More curvature for the rows that are far on the wrong side, whose loss is nearly straight.

    The quadratic would promise a boundless gain from them, and one such row would set a variance.
    """
    family, levels, width = objective.family, objective.levels, coefficients.shape[-1]

    def gram(batch: Dataset) -> Floats:
        slope, coupling, _ = residuals_at(batch, family, coefficients)
        lacking = slope**2 / (_LARGEST_RESIDUAL * dispersion) - family.diagonal(coupling)
        lacking = batch.weighted(lacking if lacking.ndim == 1 else lacking.max(axis=0))
        rows = np.flatnonzero(lacking > 0)
        rows = rows if len(rows) else np.zeros(1, np.intp)
        design, weights = batch.design.take(rows), lacking[rows].clip(0)
        design = design.written_out() if design.tabulated else design
        return design.bordered_gram(weights, True, levels) if levels else design.gram(weights)

    found = objective.data.total(gram, add, width**2)
    return found if coefficients.ndim == 1 else np.kron(np.eye(len(coefficients)), found)


def _places(coefficients: Floats, columns: Indices) -> Indices:
    """Each column's places in all the equations are together."""
    equations, width = coefficients.shape
    if equations == 1:
        return columns
    return (width * np.arange(equations) + columns[:, None]).ravel()


@cache
def _contrasts(classes: int) -> Floats:
    from scipy.linalg import helmert

    return np.asarray(helmert(classes))
