"""Matched sets, by the exact likelihood of which rows are the events, given how many are."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import expit

from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.grouped import Grouped, Stack, StackSums, gram, runs
from oddsmith.glm.families.quadrature import best_intercepts
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.dense import Dense
from oddsmith.linalg.matrix import Design
from oddsmith.util.memory import require_memory

_ALL_ALIKE, _ONE_EVENT, _SEVERAL = 0, 1, 2
# Further round the circle than so many nodes, the integrand is lost in rounding.
_MOST_NODES = 33
# The first stand-in sets each row against so many others of its set.
_FEW_PAIRS = 3


class Matched(Grouped):
    criterion = "exact conditional likelihood"
    only_differences_count = True

    def require_risks(self, what: str) -> None:
        raise OddsmithError(
            f"A conditional model of matched sets has no {what}: it does not estimate a set's own "
            "risk. Use its odds ratios, or fit a random intercept, as in y ~ x + (1 | set)."
        )

    def kinds(self, events: Floats, rows: Floats) -> Indices:
        return np.where(events < rows, np.minimum(events, _SEVERAL), _ALL_ALIKE).astype(np.intp)

    def stand_ins(self, data: RowSource) -> Iterator[RowSource]:
        """A few pairs of each set usually do, but they may separate where all the pairs do not."""
        yield data.map(partial(_differences, _FEW_PAIRS))
        yield data.map(partial(_differences, np.inf))

    def stack_sums(
        self, stack: Stack, predictor: Floats, parameters: Floats, with_hessian: bool
    ) -> StackSums:
        if stack.kind == _ALL_ALIKE:
            return StackSums(0.0, np.zeros_like(predictor), np.zeros_like(predictor))
        if stack.kind == _ONE_EVENT:
            return _one_event(stack, predictor, with_hessian)
        return self._several_events(stack, predictor, with_hessian)

    def _several_events(self, stack: Stack, predictor: Floats, with_hessian: bool) -> StackSums:
        """The chance of so many events, from its characteristic function.

        With the intercept at which that many are expected, the chance is large, and nothing
        cancels. The trapezoid rule is then exact but for counts that are a whole turn away.
        """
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
        row_losses, _, row_curvature = self.loss_derivatives(predictor, response)
        losses = np.vecdot(row_losses, counts) + np.log(chance)
        residual = counts * ((shares[:, None] @ risks)[:, 0].real - response)
        hessian = None
        if with_hessian:
            curvature = counts * (shares[:, None] @ (risks * (1 - risks)))[:, 0].real
            scores = risks @ (stack.columns * counts[..., None])
            scores = (scores - (shares[:, None] @ scores).real).reshape(shares.size, -1)
            variance = (scores.T * (shares * stack.weights[:, None]).ravel()) @ scores
            hessian = gram(stack, curvature) + variance.real
        return StackSums(losses @ stack.weights, residual, counts * row_curvature, hessian)


def _one_event(stack: Stack, predictor: Floats, with_hessian: bool) -> StackSums:
    """A softmax over the set."""
    shares = np.exp(predictor - np.einsum("gm,gm->g", predictor, stack.response)[:, None])
    shares *= stack.counts
    totals = np.einsum("gm->g", shares)
    shares /= totals[:, None]
    hessian = None
    if with_hessian:
        means = (shares[:, None] @ stack.columns)[:, 0]
        hessian = gram(stack, shares) - (means.T * stack.weights) @ means
    return StackSums(np.log(totals) @ stack.weights, shares - stack.response, shares, hessian)


def _differences(depth: float, part: Dataset) -> Dataset:
    """As logistic rows, the differences between each event and `depth` other rows of its set.

    With every pair they separate just where the sets do, and their fit is near that of the sets.
    """
    assert part.owners is not None
    order = np.argsort(2 * part.owners + part.response.astype(np.intp), kind="stable")
    starts, sizes = runs(part.owners)
    events = np.add.reduceat(part.response, starts).astype(np.intp)
    others = sizes - events
    longer = np.maximum(events, others)
    counts = longer * np.minimum(sizes - longer, depth).astype(np.intp)
    require_memory(32 * counts.sum() * part.design.width, "The test for separation", "Drop a term.")
    sets = np.repeat(np.arange(len(sizes)), counts)
    turn, place = np.divmod(np.arange(len(sets)) - (np.cumsum(counts) - counts)[sets], longer[sets])
    starts, events, others = starts[sets], events[sets], others[sets]
    event = order[starts + others + (place + turn * (events <= others)) % events]
    other = order[starts + (place + turn * (events > others)) % others]
    response = np.arange(len(sets)) % 2
    one, two = np.where(response, event, other), np.where(response, other, event)
    values = np.ascontiguousarray(part.design.dense.entries())
    design = Design.of(Dense(values.take(one, 0) - values.take(two, 0)), (), part.design.positions)
    offset = None if part.offset is None else part.offset[one] - part.offset[two]
    return Dataset(design, 1.0 * response, None, offset, part.threads)
