"""What the logistic models share whose groups each have an intercept that is not estimated.

The intercept is integrated out: over the real line if it is random, and round a circle in the
complex plane if the group's events are conditioned on. Either way the likelihood is a sum over
nodes, so its Hessian comes from the mean of theirs and the variance of their scores (Louis, 1982).
"""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from oddsmith.glm.families.base import Family
from oddsmith.glm.families.binomial import Logistic
from oddsmith.linalg.arrays import Floats, Indices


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
    unit, has_firth = "group", False

    @property
    def rowwise(self) -> Family:
        return Logistic()

    def kinds(self, events: Floats, rows: Floats) -> Indices:
        """From each group's counts. Those of one kind are worked out together."""
        return np.zeros(len(events), np.intp)

    @abstractmethod
    def group_terms(self, stack: Stack, predictor: Floats, last: float, curved: bool) -> GroupTerms:
        """`last` is the last of the coefficients. Only if `curved` is there a Hessian."""


def gram(stack: Stack, curvature: Floats) -> Floats:
    """Of the columns, from each row's curvature with its count."""
    columns = stack.columns.reshape(curvature.size, -1)
    return (columns.T * (curvature * stack.weights[:, None]).ravel()) @ columns
