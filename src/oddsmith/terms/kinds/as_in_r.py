"""A spline and a line in the bases of R's `ns` and `scale`, so that their coefficients are R's."""

from collections.abc import Callable
from functools import reduce
from math import isnan, nan, sqrt
from typing import Any

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.moments import Moments
from oddsmith.terms.kinds.curves import Polynomial, Spline, known_values, learnt_expression
from oddsmith.terms.learners import Examples, Learner, Lesson
from oddsmith.terms.plan import Wanted
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.terms.term import Term


class Natural(Spline, tag="natural", frozen=True):
    """The same curves as a restricted cubic spline's, each a mixture of its columns."""

    mixtures: tuple[tuple[float, ...], ...] = ()
    given: tuple[bool, ...] = ()
    """Which of the knots the user placed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.mixtures) != (self.width,) * 2 or len(self.given) != len(self.knots):
            raise ValueError("a spline's basis is wrong")

    @classmethod
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        yield from ()
        label, expression = wanted.label, learnt_expression(wanted.expression, lesson)
        knots, (values, counts) = (
            np.array(wanted.points),
            tally(*known_values(expression, lesson.sample)),
        )
        inside = ~((values < knots[0]) | (values > knots[-1]))
        if inside.any():
            placed = quantiles(values[inside], counts[inside], np.linspace(0, 1, len(knots)))
            knots = np.where(np.isnan(knots), placed, knots)
        if not (np.diff(knots) > 0).all() or np.isinf(knots).any():
            raise OddsmithError(
                f"{label} needs knots that differ, within its boundary. Lower df, or give the "
                "knots."
            )
        notes.append(f"{label} has knots at {', '.join(f'{knot:g}' for knot in knots)}.")
        plain = np.transpose(Spline(label, expression, tuple(knots.tolist())).basis(knots))
        mixtures = np.linalg.solve(plain[1:] - plain[0], _at_knots(knots)[1:]).T
        given = tuple(not isnan(each) for each in wanted.points)
        return cls(
            label, expression, tuple(knots.tolist()), 0, tuple(map(tuple, mixtures.tolist())), given
        )

    def wanted(self) -> tuple[Wanted, ...]:
        points = tuple(
            knot if own else nan for knot, own in zip(self.knots, self.given, strict=True)
        )
        return (Wanted("ns", self.label, self.expression, points=points),)

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        plain = [apply("-", value, self.knots[0]), *super().exported_basis(apply, value)[1:]]
        products = (
            [apply("*", *pair) for pair in zip(row, plain, strict=True)] for row in self.mixtures
        )
        return [reduce(lambda one, other: apply("+", one, other), each) for each in products]

    def hypotheses(self) -> list[tuple[str, slice]]:
        return [(self.label, slice(None))]

    def definitions(self) -> list[str]:
        bends = [line.partition(" = ")[2] for line in super().definitions()[1:]]
        plain = [f"{self.expression.text} {-self.knots[0]:+.12g}", *bends]
        sums = (
            " ".join(f"{by:+.12g} * ({x})" for by, x in zip(row, plain, strict=True))
            for row in self.mixtures
        )
        return [f"{name} = {each}" for name, each in zip(self.names, sums, strict=True)]


def _at_knots(knots: Any) -> Any:
    """B-splines but the first, turned by QR to those that have no bend at either end."""
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2)[:, 1:], 3)
    return splines(knots) @ np.linalg.qr(splines(knots[[0, -1]], 2).T, "complete")[0][:, 2:]


class Scaled(Polynomial, tag="scaled", frozen=True):
    """In standard deviations from the mean."""

    @classmethod
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        expression = learnt_expression(wanted.expression, lesson)

        def moments(part: Examples) -> _Each:
            values, weights = known_values(expression, part)
            return _Each([Moments.of(values, weights)] if len(values) else [])

        found = yield moments
        weight, mean, squares = reduce(Moments.merge, found.moments)
        if not (squares > 0 and weight > 1):
            raise OddsmithError(f"{wanted.label} is of a column that does not vary. Leave it out.")
        variance = float(squares / (weight - 1))
        notes.append(f"{wanted.label} has a mean of {mean:.6g} and a unit of {sqrt(variance):.6g}.")
        return cls(wanted.label, expression, (float(mean),), (1.0, variance))

    @property
    def names(self) -> list[str]:
        return [self.label]

    def wanted(self) -> tuple[Wanted, ...]:
        return (Wanted("scale", self.label, self.expression),)

    def definitions(self) -> list[str]:
        centred = f"{self.expression.text} {-self.centers[0]:+.12g}"
        return [f"{self.label} = ({centred}) / {sqrt(self.norms[1]):.12g}"]


class _Each:
    """The parts' moments, which add up by being listed."""

    def __init__(self, moments: list[Moments]) -> None:
        self.moments = moments

    def __add__(self, other: "_Each") -> "_Each":
        return _Each(self.moments + other.moments)
