"""What the logistic models share whose groups each have an intercept that is not estimated.

The intercept is integrated out: over the real line if it is random, and round a circle in the
complex plane if the group's events are conditioned on. Either way the likelihood is a sum over
nodes, so its Hessian comes from the mean of theirs and the variance of their scores (Louis, 1982).
"""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from oddsmith.design.arrays import Floats, Indices
from oddsmith.families.base import Family
from oddsmith.families.logistic import Logistic

_MOST_STEPS = 200


class Stack(NamedTuple):
    """Groups of one kind. The first axis is of groups, and the second of their rows.

    Shorter groups are padded with their last row, which there has a count and a response of zero.
    """

    columns: Floats
    response: Floats
    counts: Floats
    """How many rows of its group each is."""
    weights: Floats
    """How many groups each is."""
    kind: int


class GroupTerms(NamedTuple):
    loss: float
    residual: Floats
    """The derivative in each row's predictor, with its count but without its group's weight."""
    slope: float = 0.0
    """The derivative in any standard deviation."""
    hessian: Floats | None = None


class Grouped(Logistic):
    unit = "group"

    @property
    def rowwise(self) -> Family:
        return Logistic()

    def kinds(self, events: Floats, rows: Floats) -> Indices:
        """From each group's counts. Those of one kind are worked out together."""
        return np.zeros(len(events), np.intp)

    @abstractmethod
    def group_terms(self, stack: Stack, predictor: Floats, last: float, curved: bool) -> GroupTerms:
        """`last` is the last of the coefficients. Only if `curved` is there a Hessian."""


def best_intercepts(
    stack: Stack, predictor: Floats, scale: float, prior: float, close: float
) -> tuple[Floats, Floats]:
    """Each `z` that minimises the loss at `predictor + scale * z`, plus `prior * z**2 / 2`.

    With the curvature there. It is `close` in standard errors: by Newton's method, within a
    bracket.
    """
    events, found = np.vecdot(stack.counts, stack.response), np.zeros(len(predictor))
    low, high = found - np.inf, found + np.inf
    for _ in range(_MOST_STEPS):
        risks = 1 / (1 + np.exp(-scale * found[:, None] - predictor))
        expected = stack.counts * risks
        slope = scale * (np.einsum("gm->g", expected) - events) + prior * found
        curvature = scale**2 * np.vecdot(expected, 1 - risks) + prior
        if not (far := np.abs(slope) > close * np.sqrt(curvature + 1e-6)).any():
            break
        low, high = np.where(slope < 0, found, low), np.where(slope > 0, found, high)
        reach = 2 / max(abs(scale), 0.5) + np.abs(found)
        ahead = found - np.clip(slope / (curvature + 1e-300), -reach, reach)
        inside = (low < ahead) & (ahead < high)
        found = np.where(far, np.where(inside, ahead, low / 2 + high / 2), found)
    return found, curvature


def information(stack: Stack, curvature: Floats, shares: Any, scores: Any, sign: int) -> Floats:
    """From each row's mean curvature over the nodes, and each node's share and score.

    The `sign` is that of the integral's logarithm in the loss.
    """
    columns = stack.columns.reshape(curvature.size, -1)
    mean = (columns.T * (curvature * stack.weights[:, None]).ravel()) @ columns
    scores = (scores - (shares[:, None] @ scores).real).reshape(shares.size, -1)
    return mean + sign * ((scores.T * (shares * stack.weights[:, None]).ravel()) @ scores).real
