"""How terms learn. A learner asks for summaries of the rows, and all learners share each pass."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from oddsmith.data import Data, added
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
    """Gives each row's response. Only the learners that look at the outcome need it."""

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.rows.table, keeps_gaps=True)

    @cached_property
    def weights(self) -> Floats | None:
        """In observations, or `None` if every row is one."""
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
        """Enough rows to find a typical value from, and their weights."""
        return typical_rows(self.rows.table.rows, self.weights)

    @cached_property
    def events(self) -> Indices:
        """The positions of the rows that are events."""
        return np.flatnonzero(self.response > 0)

    @cached_property
    def class_counts(self) -> Floats:
        """Two columns: each row's weight as an event, and its weight as a non-event."""
        return (self.each_weight * np.array([self.response, 1 - self.response])).T

    @cached_property
    def first_copies(self) -> Mask | None:
        """Marks each of the user's rows once, if rows of trials have been split in two."""
        return None if self.rows.copies is None else np.diff(self.rows.positions(), prepend=-1) != 0

    def count(self, marked: Mask) -> int:
        """How many of the user's rows are `marked`."""
        return int(
            np.count_nonzero(marked if self.first_copies is None else marked & self.first_copies)
        )


Learner: TypeAlias = Generator[Callable[[Observations], Any], Any, Learnt]
"""A generator that returns what it has learnt.

For each pass that it needs, it yields a function from a part to a summary that adds up, and is sent
the total. The function may run in another process, so it should not refer to rows.
"""


@dataclass(frozen=True)
class LearningContext:
    """What a learner may use besides its passes over the rows."""

    sample: Observations
    """Rows in memory, from which to take quantiles."""
    has_every_row: bool
    """Whether the sample is all the rows."""
    variables: dict[str, Variable]
    """The columns of numbers, which are learnt before any term that reads them."""
    absences: dict[tuple[str, float | None], int]
    """The rows of each column's gaps, under `None`, and of its special codes. Learners add to it.
    """
    marks_gaps: bool = True
    """Whether many gaps get an indicator or a level. Imputed ones need none."""
    brief_texts: frozenset[str] = frozenset()
    private_texts: frozenset[str] = frozenset()
    """These two are as the `Plan` has them."""
    whole: Mapping[str, Any] = field(default_factory=dict)
    """If these are only the complete rows, each column's variable or category in all the rows."""


def learn_together(
    learners: Sequence[Learner[Any]], parts: Data[Observations], threads: int = 1
) -> list[Any]:
    """What each learnt, in only as many passes as the most demanding one asks for."""
    learnt: list[Any] = [None] * len(learners)

    def resume(answer: tuple[int, Any]) -> Any:
        """Send a learner its total. This gives its next request, or `None` once it is done."""
        place, total = answer
        try:
            return learners[place].send(total)
        except StopIteration as stop:
            learnt[place] = stop.value
            return None

    answers: list[tuple[int, Any]] = [(place, None) for place in range(len(learners))]
    while True:
        replies = zip(answers, in_order(resume, answers, threads), strict=True)
        requests = {place: request for (place, _), request in replies if request}
        if not requests:
            return learnt
        totals = _totals(list(requests.values()), parts, threads)
        answers = list(zip(requests, totals, strict=True))


def _totals(requests: list[Any], parts: Data[Observations], threads: int) -> list[Any]:
    return parts.reduce(lambda part: list(in_order(lambda of: of(part), requests, threads)), added)
