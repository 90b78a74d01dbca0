"""A normal intercept for each group, integrated out by adaptive quadrature."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from oddsmith.design.arrays import Floats
from oddsmith.errors import SeparationError
from oddsmith.families.grouped import Grouped, GroupTerms, Stack, best_intercepts, information

# The logarithm of the relative error that each group's integral may have.
_DIGITS = 18.0
_LARGEST_SD = 100.0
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

    def group_terms(self, stack: Stack, predictor: Floats, last: float, curved: bool) -> GroupTerms:
        if abs(last) > _LARGEST_SD:
            raise SeparationError(
                "Within the groups, the outcome is predicted almost perfectly, so the random "
                "intercept's variance has no finite estimate. Use cluster= in its place."
            )
        integrand = _Integrand(stack, predictor, last)
        nodes = integrand.nodes()
        losses, wrong = integrand.at(nodes)
        least = losses.min(axis=1)
        shares = np.exp(least[:, None] - losses)
        totals = shares.sum(axis=1)
        shares /= totals[:, None]
        loss = least - np.log(totals * (nodes[:, 1] - nodes[:, 0]) / math.sqrt(2 * math.pi))
        residual = (shares[:, None] @ wrong)[:, 0] * integrand.pulls
        own = nodes * integrand.residuals(wrong)
        slope = np.vecdot(shares, own) @ stack.weights
        if not curved:
            return GroupTerms(loss @ stack.weights, residual, slope)
        scores = wrong @ (stack.columns * integrand.pulls[..., None])
        scores[..., -1] = own
        powers = np.stack([shares, shares * nodes, shares * nodes**2], axis=1)
        wrong *= 1 - wrong
        curvature, once, twice = (powers @ wrong).swapaxes(0, 1) * stack.counts
        hessian = information(stack, curvature, shares, scores, -1)
        cross = (once * stack.weights[:, None]).ravel() @ stack.columns.reshape(once.size, -1)
        hessian[-1] += cross
        hessian[:, -1] += cross
        hessian[-1, -1] += twice.sum(axis=1) @ stack.weights
        return GroupTerms(loss @ stack.weights, residual, slope, hessian)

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
        return np.array(sum(w * self.terms(predictor + at, 0.0)[2] for at, w in pairs), ndmin=3)

    def _population(self) -> tuple[Floats, Floats]:
        """Intercepts and their shares, by a trapezoid rule that is right to about nine digits."""
        step, reach = min(0.85 / (self.sd or 1.0), 0.85), 6.5 + min(self.sd, 2.0)
        count = math.ceil(reach / step) * bool(self.sd)
        nodes = step * np.arange(-count, count + 1)
        weights = np.exp(-(nodes**2) / 2)
        return np.clip(self.sd * nodes, -3 * _FAR, 3 * _FAR), weights / weights.sum()


class _Integrand:
    """Minus the logarithm of each group's, at standard normal intercepts."""

    def __init__(self, stack: Stack, predictor: Floats, sd: float) -> None:
        self._stack, self._predictor, self._sd = stack, predictor, sd
        self._signs = (1 - 2 * stack.response) * (stack.counts > 0)  # Padding never overflows.
        self.pulls = self._signs * stack.counts

    def at(self, nodes: Floats) -> tuple[Floats, Floats]:
        """With each row's chance, at each node, of the outcome that it did not have."""
        lines = np.stack([self._signs * self._predictor, self._sd * self._signs], axis=1)
        values = np.stack([np.ones_like(nodes), nodes], axis=2) @ lines
        np.exp(values, out=values)
        values += 1
        losses = (np.log(values) @ self._stack.counts[..., None])[..., 0] + nodes**2 / 2
        np.reciprocal(values, out=values)
        return losses, np.subtract(1, values, out=values)

    def residuals(self, wrong: Floats) -> Floats:
        return (wrong @ self.pulls[..., None])[..., 0]

    def nodes(self) -> Floats:
        """Evenly spaced, and as many as it takes.

        The trapezoid rule's error falls exponentially with the spacing, at a rate that the width
        of the peak and the poles of the sigmoid give. So it is bounded beforehand, which
        Gauss-Hermite's is not for the lopsided integrand of a group that has no events.
        """
        modes, curvature = best_intercepts(self._stack, self._predictor, self._sd, 1.0, 0.3)
        # In the Hessian of a group that says much of its own intercept, more digits cancel.
        digits = (_DIGITS + np.log(curvature))[:, None]
        tried = modes[:, None] + np.sqrt(2 * digits / curvature[:, None]) * [0, -1, 1]
        losses, wrong = self.at(tried)
        slopes = (self._sd * self.residuals(wrong) + tried)[:, 1:]
        # It is convex, so a tangent shows where it has surely risen enough, and so does the prior.
        ends = tried[:, 1:] + (digits + losses[:, :1] - losses[:, 1:]) / slopes
        limit = np.sqrt(2 * digits)
        ends = np.clip(
            np.where(np.isfinite(ends), ends, tried[:, 1:]) - tried[:, :1], -limit, limit
        )
        density = (
            np.hypot(np.sqrt(digits * curvature[:, None] / 2), self._sd * digits / np.pi) / np.pi
        )
        widths = ends[:, 1:] - ends[:, :1]
        count = math.ceil(np.fmax.reduce(widths * density, axis=None, initial=8.0)) + 1
        return tried[:, :1] + ends[:, :1] + widths * np.linspace(0, 1, count)
