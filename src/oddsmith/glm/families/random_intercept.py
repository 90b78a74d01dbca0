"""A normal intercept for each group, integrated out by adaptive quadrature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.errors import SeparationError
from oddsmith.glm.families.grouped import Grouped, GroupTerms, Stack, gram
from oddsmith.linalg.arrays import Floats

_LARGEST_SD = 100.0
# What integrating may get wrong in the loss, for each row.
_QUADRATURE_ERROR = 1e-8
# Further out than this, a risk's average over the groups is a constant shift of its log odds.
_FAR = 150.0


@dataclass(frozen=True)
class RandomIntercept(Grouped):
    """A fit's last coefficient is the standard deviation, of either sign. Its column is zeros.

    Means are those of the population of groups, given the `sd`.
    """

    sd: float = field(default=0.0, compare=False)

    criterion = "maximum likelihood by adaptive quadrature"

    @property
    def spreads(self) -> int:
        return 1

    def loss_rounding(self, rows: int, total_response: Any) -> float:
        return _QUADRATURE_ERROR * rows

    def group_terms(self, stack: Stack, predictor: Floats, last: float, curved: bool) -> GroupTerms:
        if abs(last) > _LARGEST_SD:
            raise SeparationError(
                "Within the groups, the outcome is predicted almost perfectly, so the random "
                "intercept's variance has no finite estimate. Use cluster= in its place."
            )
        from oddsmith.glm.families.quadrature import integrals

        loss, slope, (residual, curvature, once, twice), variance = integrals(
            stack, predictor, last, curved
        )
        if not curved:
            return GroupTerms(loss, residual, slope)
        hessian = gram(stack, curvature) - variance
        cross = (once * stack.weights[:, None]).ravel() @ stack.columns.reshape(once.size, -1)
        hessian[-1] += cross
        hessian[:, -1] += cross
        hessian[-1, -1] += twice.sum(axis=1) @ stack.weights
        return GroupTerms(loss, residual, slope, hessian)

    def effects(self, stack: Stack, predictor: Floats) -> tuple[Floats, Floats]:
        """Each group's likeliest intercept, and its variance given the coefficients."""
        from oddsmith.glm.families.quadrature import best_intercepts

        modes, curvature = best_intercepts(stack, predictor, self.sd, 1.0, 1e-7)
        return self.sd * modes, self.sd**2 / curvature

    def averaged(
        self, predictor: Any, apply: Callable[..., Any], total: Callable[[Sequence[Any]], Any]
    ) -> Any:
        """The log odds of the mean risk over the groups, in any language's arithmetic."""
        near = apply("min", apply("max", predictor, -_FAR), _FAR)
        odds, events, others = apply("exp", near), [], []
        for shift, weight in zip(*(each.tolist() for each in self._population()), strict=True):
            whole = apply("+", 1.0, apply("*", math.exp(shift), odds))
            events.append(apply("/", weight * math.exp(shift), whole))
            others.append(apply("/", weight, whole))
        return apply("+", predictor, apply("log", apply("/", total(events), total(others))))

    def mean(self, predictor: Any) -> Any:
        return sum(
            w * expit(predictor + shift) for shift, w in zip(*self._population(), strict=True)
        )

    def mean_slopes(self, predictor: Floats) -> Floats:
        pairs = zip(*self._population(), strict=True)
        return np.array(
            sum(w * self.loss_derivatives(predictor + at, 0.0)[2] for at, w in pairs), ndmin=3
        )

    def _population(self) -> tuple[Floats, Floats]:
        """Intercepts and their shares, by a trapezoid rule that is right to about nine digits."""
        step, reach = min(0.85 / (self.sd or 1.0), 0.85), 6.5 + min(self.sd, 2.0)
        count = math.ceil(reach / step) * bool(self.sd)
        nodes = step * np.arange(-count, count + 1)
        weights = np.exp(-(nodes**2) / 2)
        return np.clip(self.sd * nodes, -3 * _FAR, 3 * _FAR), weights / weights.sum()
