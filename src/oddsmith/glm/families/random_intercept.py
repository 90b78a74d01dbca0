"""A normal intercept for each group, integrated out by adaptive quadrature."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.errors import SeparationError
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families.base import Family
from oddsmith.glm.families.grouped import Grouped, Stack, StackSums, gram
from oddsmith.glm.families.quadrature import best_intercepts, integrals
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.hessian import Hessian

_FIRST_SD, _LEAST_FIRST_SD, _LARGEST_SD = 0.7, 0.1, 100.0
# What integrating may get wrong in the loss, for each row.
_QUADRATURE_ERROR = 1e-8
# Further out than this, a risk's average over the groups is a constant shift of its log odds.
_FAR = 150.0


@dataclass(frozen=True)
class RandomIntercept(Grouped):
    """A fit's parameters are the coefficients and then the standard deviation, of either sign.

    Means are those of the population of groups, given the fitted `sd`.
    """

    sd: float = field(default=0.0, compare=False)

    criterion = "maximum likelihood by adaptive quadrature"
    variance_components, only_differences_count = 1, False

    def stack_sums(
        self, stack: Stack, predictor: Floats, parameters: Floats, with_hessian: bool
    ) -> StackSums:
        if abs(parameters[-1]) > _LARGEST_SD:
            raise SeparationError(
                "Within the groups, the outcome is predicted almost perfectly, so the random "
                "intercept's variance has no finite estimate. Use cluster= in its place."
            )
        loss, means, variance = integrals(stack, predictor, parameters[-1], with_hessian)
        residual, sd_residual, curvature, cross_curvature, sd_curvatures = means
        sd_curvature, hessian = sd_curvatures.sum(axis=1) @ stack.weights, None
        if with_hessian:
            hessian = gram(stack, curvature) - variance
            weighted = (cross_curvature * stack.weights[:, None]).ravel()
            cross = weighted @ stack.columns.reshape(len(weighted), -1)
            hessian[-1] += cross
            hessian[:, -1] += cross
            hessian[-1, -1] += sd_curvature
        return StackSums(loss, residual, curvature, hessian, sd_residual, sd_curvature)

    def loss_rounding(self, data: RowSource) -> float:
        return _QUADRATURE_ERROR * data.design.rows

    def null_model(self, data: RowSource) -> tuple[Family, RowSource]:
        """It has no random intercept either."""
        return self.rowwise.null_model(data)

    def stand_ins(self, data: RowSource) -> Iterator[RowSource]:
        yield data.select(np.arange(data.design.width - 1))

    def own_start(self, data: RowSource, coefficients: Floats) -> Floats:
        """The standard deviation starts away from zero, where it would have no slope."""
        start = coefficients.copy()
        start[: data.design.intercept] -= data.median_offset
        start[-1] = _FIRST_SD
        return start

    def start_from(self, data: RowSource, stand_in: Floats, sd: float | None = None) -> Floats:
        """Averaging over the groups flattens coefficients by about this (Zeger et al., 1988)."""
        sd = _FIRST_SD if sd is None else max(abs(sd), _LEAST_FIRST_SD)
        return data.design.working(np.append(stand_in * np.sqrt(1 + 0.346 * sd**2), sd))

    def make_convex(self, gram: Floats, gradient: Floats, coefficients: Floats) -> None:
        """Far from its estimate, the loss is concave in the standard deviation.

        That is given the curvature with which its step is at most about half of it. Near the
        optimum this changes nothing.
        """
        if not np.isfinite(gram).all():
            return
        along = Hessian(gram[:-1, :-1]).solve(gram[-1, :-1]) if gram[1:].size else np.empty(0)
        own, pull = gram[-1, -1] - along @ gram[-1, :-1], gradient[-1] - along @ gradient[:-1]
        gram[-1, -1] += max(abs(pull) / (abs(coefficients[-1]) / 2 + 0.25) - own, 0.0)

    def effects(self, stack: Stack, predictor: Floats) -> tuple[Floats, Floats]:
        """Each group's likeliest intercept, and its variance given the coefficients."""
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
        count = math.ceil(reach / step) if self.sd else 0
        nodes = step * np.arange(-count, count + 1)
        weights = np.exp(-(nodes**2) / 2)
        return np.clip(self.sd * nodes, -3 * _FAR, 3 * _FAR), weights / weights.sum()
