"""A number cut into ranges, each a level, as by R's `cut`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from math import inf, isinf, nan
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats, Indices, Mask
from oddsmith.notes.base import Note
from oddsmith.terms.algebra import Walk
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.curve import Curve, known_values, learnt_expression
from oddsmith.terms.learners import Learner, LearningContext
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import DenseColumns, Term

_MOST_RANGES = 200


class Ranges(Curve, tag="ranges", frozen=True):
    forms = ("cut",)
    functions = ("cut",)

    breaks: tuple[float | None, ...]
    """`None` is for an end that is infinite."""
    closed: tuple[bool, bool]
    """R's `right` and `include.lowest`, as in `Factor.closed`."""
    level_names: tuple[str, ...]
    reference: bool = True

    def __post_init__(self) -> None:
        are_named = len(self.level_names) == len(self.breaks) - 1 > 1
        if not (are_named and (np.diff(self._points) > 0).all()):
            raise ValueError("ranges and their names do not match")

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        given = scope.arguments(call, "x", "breaks", "labels", "include.lowest", "right", least=2)
        inner, breaks = scope.expression(given["x"]), given["breaks"]
        names = scope.labels(given.get("labels"))
        if breaks.calls("c"):
            points = tuple(sorted(set(scope.numbers(breaks))))
            size = len(points) - 1
        else:
            points = ()
            size = scope.count(breaks, 2, _MOST_RANGES, "The number of ranges")
        if not 2 <= size <= _MOST_RANGES or len(set(names)) not in (0, size):
            problem = f"cut() makes 2 to {_MOST_RANGES} ranges, with a label for each or none."
            raise scope.mistake(call, problem)
        right = scope.truth(given.get("right"), default=True)
        closed = right, scope.truth(given.get("include.lowest"), default=False)
        return Factor("cut", f"cut({inner.text})", inner, size, points, levels=names, closed=closed)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()  # It needs no pass, as the sample has the column's extremes.
        expression, points = learnt_expression(factor.expression, context), list(factor.points)
        if not points:
            values = known_values(expression, context.sample)[0]
            margin = float(np.ptp(values)) / 1000  # R widens the outer ranges by this much.
            if not margin:
                raise OddsmithError(
                    f"{factor.label} is of a column that does not vary. Leave it out."
                )
            points = np.linspace(values.min(), values.max(), factor.size + 1).tolist()
            points[0], points[-1] = points[0] - margin, points[-1] + margin
        names = factor.levels or _names(points, *factor.closed)
        breaks = tuple(None if isinf(each) else each for each in points)
        return cls(factor.label, expression, breaks, factor.closed, names)

    def planned(self) -> tuple[Factor, ...]:
        names = self.level_names
        factor = Factor("cut", self.label, self.expression, len(names), self._points)
        return (replace(factor, levels=names, closed=self.closed),)

    @property
    def width(self) -> int:
        return len(self.level_names) - self.reference

    @property
    def names(self) -> list[str]:
        return [f"{self.label}[{name}]" for name in self.level_names[self.reference :]]

    @property
    def measurements(self) -> list[bool]:
        return [False] * self.width

    @property
    def is_curved(self) -> bool:
        return False

    @property
    def insides(self) -> list[float]:
        """A value in each range."""
        ends = _lower_ends(self._points, self.closed)
        return [float(np.nextafter(ends[1], -inf)), *ends[1:-1]]

    def codes(self, reader: Reader) -> tuple[Indices, None]:
        """Each row's range. A gap is one past the last."""
        values = self.expression.values(reader)
        wrong = outside(values, self._points, self.closed)
        if wrong.any():
            remedy = "Widen its breaks, with -Inf and Inf or with include.lowest=TRUE."
            column = reader.table.column(self.columns[0])
            raise column.error(wrong, f"a value that is in no range of {self.label}", remedy)
        return np.searchsorted(_lower_ends(self._points, self.closed), values, "right") - 1, None

    def encode(self, reader: Reader) -> DenseColumns:
        codes, size = self.codes(reader)[0], len(self.level_names)
        unknown = np.where(codes < size, 0.0, nan)
        return DenseColumns([unknown + (codes == at) for at in range(self.reference, size)])

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        algebra, ends = walk.algebra, _lower_ends(self._points, self.closed)
        (value,) = algebra.named([walk.expression(self.expression)])
        size = len(self.level_names)
        cuts, first = [each for each in ends if not isinf(each)], int(isinf(ends[0]))

        def within(at: int) -> Any:
            """The indicator of one range, which is unknown outside them all."""
            marks = [nan, *(float(each == at) for each in range(size)), nan]
            return algebra.by_range(value, cuts, marks[first : first + len(cuts) + 1], {})

        pairs = zip(range(self.reference, size), rows, strict=True)
        return algebra.total([algebra.apply("*", inner(row), within(at)) for at, row in pairs])

    def hypotheses(self) -> list[tuple[str, slice]]:
        return [(self.label, slice(None))]

    def definitions(self) -> list[str]:
        pairs = zip(self.level_names, _names(list(self._points), *self.closed), strict=True)
        return [
            f"{self.label}[{name}] is {self.expression.text} in {own}"
            for name, own in pairs
            if name != own
        ]

    @property
    def _points(self) -> tuple[float, ...]:
        return tuple(
            (inf if at else -inf) if each is None else each for at, each in enumerate(self.breaks)
        )


def outside(values: Floats, points: tuple[float, ...], closed: tuple[bool, bool]) -> Mask:
    """Which values are in none of the ranges."""
    ends = _lower_ends(points, closed)
    return np.asarray((values < ends[0]) | (values >= ends[-1]))


def _lower_ends(points: tuple[float, ...], closed: tuple[bool, bool]) -> list[float]:
    """The least value that each range holds, and then the least that is above them all."""
    right, both = closed
    # A break that belongs to the range below it is moved up to the next float.
    moved = [right and not both, *[right] * (len(points) - 2), right or both]
    return [
        float(np.nextafter(at, inf)) if up and not isinf(at) else at
        for at, up in zip(points, moved, strict=True)
    ]


def _names(points: list[float], right: bool, both: bool) -> tuple[str, ...]:
    """Such as (0,10], with enough digits to tell the breaks apart."""
    for digits in 6, 12, 17:
        ends = [f"{each:.{digits}g}".replace("inf", "Inf") for each in points]
        if len(set(ends)) == len(points):
            break
    names, last = [], len(points) - 2
    for at, (low, high) in enumerate(pairwise(ends)):
        opening = "[" if not right or (both and at == 0) else "("
        closing = "]" if right or (both and at == last) else ")"
        names.append(f"{opening}{low},{high}{closing}")
    return tuple(names)
