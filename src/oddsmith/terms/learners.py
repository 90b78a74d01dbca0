"""How terms learn. A learner asks for summaries of the rows, and all learners share each pass."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from oddsmith.data import Data
from oddsmith.io.streams.sums import added
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.terms.formula.expression import Variable
from oddsmith.terms.quantiles import typical_rows
from oddsmith.terms.reader import Reader
from oddsmith.terms.rows import Rows
from oddsmith.util.caching import cached_property
from oddsmith.util.threads import in_order

Learnt = TypeVar("Learnt")


@dataclass(frozen=True)
class Observations:
    """Rows with one outcome each, as a learner reads them."""

    rows: Rows
    row_weight: float = 1.0
    """What one observation weighs."""
    response_of: Callable[[Rows], Floats] | None = None

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.rows.table, keeps_gaps=True)

    @cached_property
    def weights(self) -> Floats | None:
        weights = self.rows.weight_values()
        return None if weights is None else weights / self.row_weight

    @cached_property
    def each_weight(self) -> Floats:
        return np.ones(self.rows.table.rows) if self.weights is None else self.weights

    @cached_property
    def response(self) -> Floats:
        assert self.response_of is not None
        return self.response_of(self.rows)

    @cached_property
    def typical(self) -> tuple[Indices | slice, Floats | None]:
        return typical_rows(self.rows.table.rows, self.weights)

    @cached_property
    def events(self) -> Indices:
        return np.flatnonzero(self.response > 0)

    @cached_property
    def sides(self) -> Floats:
        """For each row, its weight as an event and its weight as another row."""
        return (self.each_weight * np.array([self.response, 1 - self.response])).T

    @cached_property
    def firsts(self) -> Mask | None:
        """Marks each of the user's rows once, where a row of trials may have become two."""
        return None if self.rows.copies is None else np.diff(self.rows.positions(), prepend=-1) != 0

    def count(self, marked: Mask) -> int:
        return int(np.count_nonzero(marked if self.firsts is None else marked & self.firsts))


Learner: TypeAlias = Generator[Callable[[Observations], Any], Any, Learnt]
"""For each pass that it needs, it yields a function from a part to something that adds up, and is
sent the total. The function may run in another process, so it should hold no rows."""


@dataclass(frozen=True)
class LearningContext:
    """What a term's learner has besides its passes."""

    sample: Observations
    """For quantiles."""
    has_every_row: bool
    """Whether the sample does, as in memory."""
    variables: dict[str, Variable]
    """The columns of numbers, which are learnt before any term that reads them."""
    absences: dict[tuple[str, float | None], int]
    """The rows that lack each column, or hold each of its special codes. Learners add to it."""
    marks_gaps: bool = True
    """Whether many gaps get an indicator or a level. Imputed ones need none."""
    whole: Mapping[str, Any] = field(default_factory=dict)
    """If these are only the complete rows: each column's variable or category in all the rows."""


def learn_together(
    learners: Sequence[Learner[Any]], parts: Data[Observations], threads: int = 1
) -> list[Any]:
    """What each learnt, in as many passes as the most demanding one asks for."""
    learnt: list[Any] = [None] * len(learners)

    def resume(item: tuple[int, Any]) -> Any:
        try:
            return learners[item[0]].send(item[1])
        except StopIteration as stop:
            learnt[item[0]] = stop.value

    answers: list[tuple[int, Any]] = [(place, None) for place in range(len(learners))]
    while True:
        requests = zip(answers, in_order(resume, answers, threads), strict=True)
        if not (asked := {place: request for (place, _), request in requests if request}):
            return learnt
        answers = list(zip(asked, _totals(list(asked.values()), parts, threads), strict=True))


def _totals(requests: list[Any], parts: Data[Observations], threads: int) -> list[Any]:
    return parts.reduce(lambda part: list(in_order(lambda of: of(part), requests, threads)), added)


Examples = Observations  # SHIM
Lesson = LearningContext  # SHIM
together = learn_together  # SHIM
