"""Matched sets, by the exact likelihood of which rows are the events, given how many are."""

import numpy as np
from scipy.special import expit

from oddsmith.errors import OddsmithError
from oddsmith.glm.families.grouped import Grouped, GroupTerms, Stack, gram
from oddsmith.linalg.arrays import Floats, Indices

_ALL_ALIKE, _ONE_EVENT, _SEVERAL = 0, 1, 2
# Further round the circle than so many nodes, the integrand is lost in rounding.
_MOST_NODES = 33


class Matched(Grouped):
    criterion = "exact conditional likelihood"

    def require_risks(self, what: str) -> None:
        raise OddsmithError(
            f"A conditional model of matched sets has no {what}: it does not estimate a set's own "
            "risk. Use its odds ratios, or fit a random intercept, as in y ~ x + (1 | set)."
        )

    def kinds(self, events: Floats, rows: Floats) -> Indices:
        return np.where(events < rows, np.minimum(events, _SEVERAL), _ALL_ALIKE).astype(np.intp)

    def group_terms(self, stack: Stack, predictor: Floats, last: float, curved: bool) -> GroupTerms:
        if stack.kind == _ALL_ALIKE:
            return GroupTerms(0.0, np.zeros_like(predictor))
        if stack.kind == _ONE_EVENT:
            return _one_event(stack, predictor, curved)
        return self._several_events(stack, predictor, curved)

    def _several_events(self, stack: Stack, predictor: Floats, curved: bool) -> GroupTerms:
        """The chance of so many events, from its characteristic function.

        With the intercept at which that many are expected, the chance is large, and nothing
        cancels. The trapezoid rule is then exact but for counts that are a whole turn away.
        """
        from oddsmith.glm.families.quadrature import best_intercepts

        counts, response = stack.counts, stack.response
        intercepts, variance = best_intercepts(stack, predictor, 1.0, 0.0, 0.1)
        predictor = predictor + intercepts[:, None]
        events, rows = np.vecdot(counts, response), counts.sum(axis=1)
        # An odd number of nodes avoids half a turn, where a factor may be zero.
        turn = np.minimum(np.maximum(events, rows - events) + 1, 9 * np.sqrt(variance) + 25)
        turn = (turn // 2 * 2 + 1)[:, None]
        nodes = np.arange(min((turn.max() + 1) // 2, _MOST_NODES))
        angles = 2j * np.pi * nodes / turn
        turned = expit(predictor)[:, None] * np.exp(angles)[..., None]
        factors = expit(-predictor)[:, None] + turned
        shares = np.exp((np.log(factors) @ counts[..., None])[..., 0] - angles * events[:, None])
        # The other half of the circle is the conjugate of this one.
        shares *= np.where(nodes, 2.0, 1.0) * (2 * nodes < turn) / turn
        chance = shares.real.sum(axis=1)
        shares /= chance[:, None]
        risks = turned / factors
        losses = np.vecdot(self.loss_derivatives(predictor, response)[0], counts) + np.log(chance)
        residual = counts * ((shares[:, None] @ risks)[:, 0].real - response)
        hessian = None
        if curved:
            curvature = counts * (shares[:, None] @ (risks * (1 - risks)))[:, 0].real
            scores = risks @ (stack.columns * counts[..., None])
            scores = (scores - (shares[:, None] @ scores).real).reshape(shares.size, -1)
            variance = (scores.T * (shares * stack.weights[:, None]).ravel()) @ scores
            hessian = gram(stack, curvature) + variance.real
        return GroupTerms(losses @ stack.weights, residual, hessian=hessian)


def _one_event(stack: Stack, predictor: Floats, curved: bool) -> GroupTerms:
    """A softmax over the set."""
    shares = np.exp(predictor - np.einsum("gm,gm->g", predictor, stack.response)[:, None])
    shares *= stack.counts
    totals = np.einsum("gm->g", shares)
    shares /= totals[:, None]
    hessian = None
    if curved:
        means = (shares[:, None] @ stack.columns)[:, 0]
        hessian = gram(stack, shares) - (means.T * stack.weights) @ means
    return GroupTerms(np.log(totals) @ stack.weights, shares - stack.response, hessian=hessian)
