"""A weak prior that keeps chosen coefficients finite under separation.

It is log-F(1, 1) (Greenland and Mansournia, 2015): half a row of each class, with no intercept, on
each chosen contrast. So it is a small dataset, which every sum treats as it does any other rows.
"""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.glm.families import LOGISTIC, MULTINOMIAL
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.hessian import Hessian
from oddsmith.linalg.matrix import Design
from oddsmith.solve.objective import Objective, Point
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.solve.passes.derivatives import Curvature
from oddsmith.solve.passes.sums import EXACT, pass_sums


@dataclass(frozen=True)
class Shrinkage:
    names: tuple[str, ...]
    contrasts: Floats
    """A row for each, over the user's coefficients. None touches the intercept."""
    row_weight: float = 1.0
    """What one row of the data weighs."""

    def rows(self, like: Source, basis: Floats | None = None) -> Dataset:
        """For the columns of some data, or for those times a basis."""
        values, several = self.contrasts[:, like.design.positions], len(like.shape) > 1
        classes = like.shape[0] if several else 2
        response = np.tile(np.eye(classes), len(values))
        values = (values if basis is None else values @ basis).repeat(classes, axis=0)
        weights = np.full(len(values), self.row_weight / 2)
        design = Design.of(Dense(values), positions=like.design.positions)
        return Dataset(design, response if several else response[1], weights)


@dataclass(frozen=True)
class ShrunkObjective(Objective):
    shrinkage: Shrinkage | None = None
    eliminates: bool = False

    def evidence(self) -> list[Source]:
        assert self.shrinkage is not None
        return [*super().evidence(), self.shrinkage.rows(self.source)]

    def evaluate(self, coefficients: Floats, curvature: Curvature | None) -> Point:
        assert self.shrinkage is not None
        point = super().evaluate(coefficients, curvature)
        asked = curvature and (EXACT if curvature.rate else replace(curvature, scales=None))
        prior = pass_sums(
            self.shrinkage.rows(self.source, self.basis),
            MULTINOMIAL if self.family.by_class else LOGISTIC,
            coefficients,
            asked,
        )
        hessian, diagonal = point.hessian, point.diagonal
        if hessian is not None and diagonal is not None and prior.gram is not None:
            hessian = Hessian(hessian.matrix + prior.gram, hessian.compiled)
            diagonal = diagonal + prior.gram.diagonal().reshape(diagonal.shape)
        elif diagonal is not None and prior.moments is not None:
            diagonal = diagonal + prior.moments[0]
        return point._replace(
            value=point.value + prior.loss,
            gradient=point.gradient + prior.gradient,
            hessian=hessian,
            diagonal=diagonal,
            # So that no step goes so far along a contrast that its prior has no curvature left.
            sums=replace(point.sums, worst_loss=max(point.sums.worst_loss, prior.worst_loss)),
        )
