"""Fits of the same rows under one penalty after another, in the user's coefficients.

This is the one driver of `regularization_path` and of `oddsmith.sklearn`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.solve.default_solver import solve
from oddsmith.solve.newton.path import Path
from oddsmith.solve.objective import Objective


@dataclass(frozen=True)
class SequenceFit:
    coefficients: Floats
    """In the user's order and units."""
    loss: float
    """The summed loss, without the penalty."""
    steps: int
    """Newton's steps since the last fit. Fits that L1 finds together count theirs only once."""


class PenaltySequence:
    """Each fit starts from the one before, so the penalties should come strongest first."""

    def __init__(self, data: RowSource, family: Family, near: Floats | None = None) -> None:
        """The first fit may be given the user's coefficients from which to start."""
        self.data, self.family, self._near = data, family, near
        self._steps = 0

    def follow(self, penalties: Sequence[Penalty]) -> Iterator[SequenceFit]:
        """Fit each. Those that shrink share a `Path`, which screens columns and reuses Hessians."""
        for shrinks, group in groupby(penalties, lambda penalty: penalty.shrinks):
            run = list(group)
            yield from self._along_a_path(run) if shrinks else map(self.fit, run)

    def fit(self, penalty: Penalty) -> SequenceFit:
        """One fit by `solve`, with its careful methods. It may raise `Separated`."""
        near = None if self._near is None else self.data.design.working(balanced(self._near))
        estimate = solve(self.data, self.family, penalty, near=near, progress=self._count)
        return self._finished(estimate.coefficients, estimate.loss)

    def _along_a_path(self, penalties: list[Penalty]) -> Iterator[SequenceFit]:
        design, objective = self.data.design, Objective.of(self.data, self.family, penalties[0])
        for solution in Path(objective, self._count).follow(penalties):
            coefficients = design.placed(objective.to_user(solution.coefficients), design.width)
            yield self._finished(coefficients, solution.loss)

    def _count(self, loss: float) -> None:
        self._steps += 1

    def _finished(self, coefficients: Floats, loss: float) -> SequenceFit:
        steps, self._steps, self._near = self._steps, 0, coefficients
        return SequenceFit(coefficients, loss, steps)


def balanced(coefficients: Floats) -> Floats:
    """With each column summing to zero over the classes, which changes no probability."""
    return coefficients if coefficients.ndim == 1 else coefficients - coefficients.mean(axis=0)
