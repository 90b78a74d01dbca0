"""Polynomials in a number, as R's `poly` makes them, and the standardised number of `scale`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import sqrt
from typing import Any, ClassVar

import numpy as np

from oddsmith.data import KeyedSums
from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.moments import Moments
from oddsmith.notes.base import Note
from oddsmith.notes.columns import ScalePlaced
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.curve import Curve, known_values, learnt_expression
from oddsmith.terms.learners import Learner, LearningContext, Observations
from oddsmith.terms.term import Term

MOST_DEGREE = 20
# A part with more distinct values than this is summarised by a few that have the same moments.
_MOST_NODES = 1000


class Polynomial(Curve, tag="polynomial", frozen=True):
    """Polynomials that are orthogonal on the training rows, as those of R's `poly` are.

    Plain powers are the case of centres of 0, and no norms.
    """

    forms: ClassVar[tuple[str, ...]] = ("poly", "raw")
    functions = ("poly",)

    centers: tuple[float, ...]
    norms: tuple[float, ...] = ()
    """The sum of squares of each degree from 0, before it is scaled to 1."""

    def __post_init__(self) -> None:
        fits = len(self.norms) in (0, len(self.centers) + 1) and all(n > 0 for n in self.norms)
        if not (fits and 1 <= len(self.centers) <= MOST_DEGREE):
            raise ValueError("a polynomial's constants are wrong")

    @property
    def width(self) -> int:
        return len(self.centers)

    def basis(self, values: Floats) -> list[Floats]:
        degrees, norms = [0 * values + 1], self.norms
        for degree, center in enumerate(self.centers):
            degrees.append((values - center) * degrees[-1])
            if degree and norms:
                degrees[-1] -= norms[degree] / norms[degree - 1] * degrees[-3]
        return [each / sqrt(norms[at]) if norms else each for at, each in enumerate(degrees)][1:]

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        """In powers of the distance from the mean, as the recurrence would repeat its own terms."""
        from numpy.polynomial import Polynomial as Powers

        origin, columns = self.centers[0], []
        distance, unknown = apply("-", value, origin), Powers([origin, 1.0])
        for powers in self.basis(unknown):  # type: ignore[arg-type]
            total, *lower = powers.coef[::-1].tolist()  # type: ignore[attr-defined]
            for each in lower:
                total = apply("+", apply("*", total, distance), each)
            columns.append(total)
        return columns

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        given = scope.arguments(call, "x", "degree", "raw")
        degree = 1
        if "degree" in given:
            degree = scope.count(given["degree"], 1, MOST_DEGREE, "A degree")
        inner = scope.expression(given["x"])
        form = "raw" if scope.truth(given.get("raw"), default=False) else "poly"
        return Factor(form, f"poly({inner.text})", inner, degree)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        label, degree = factor.label, factor.size
        expression = learnt_expression(factor.expression, context)
        if factor.form == "raw":
            return cls(label, expression, (0.0,) * degree)
        nodes = yield lambda part: _Nodes.of(*known_values(expression, part), degree + 1)
        centers, norms = _recurrence(nodes.values, nodes.weights, degree + 1)
        if len(nodes.values) <= degree or not np.isfinite([*centers[:-1], *norms]).all():
            raise OddsmithError(
                f"{label} needs more than {degree} distinct values, of moderate size. Lower its "
                "degree."
            )
        return cls(label, expression, tuple(centers[:-1].tolist()), tuple(norms.tolist()))

    def planned(self) -> tuple[Factor, ...]:
        return (Factor("poly" if self.norms else "raw", self.label, self.expression, self.width),)

    def definitions(self) -> list[str]:
        x, norms, lines = self.expression.text, np.sqrt(self.norms), []
        if not self.norms:
            return [f"{name} = ({x})^{power}" for power, name in enumerate(self.names, start=1)]
        names = [f"{1 / norms[0]:.10g}", *self.names]
        for at, center in enumerate(self.centers):
            rise = f"{norms[at] / norms[at + 1]:.10g} * ({x} {-center:+.10g}) * {names[at]}"
            fall = f" - {norms[at] ** 2 / norms[at - 1] / norms[at + 1]:.10g} * {names[at - 1]}"
            lines.append(f"{names[at + 1]} = {rise}{fall if at else ''}")
        return lines


@dataclass(frozen=True)
class _Nodes:
    """Weighted values that have the same first `size` orthogonal polynomials as the rows."""

    values: Floats
    weights: Floats
    size: int

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, size: int) -> "_Nodes":
        from scipy.linalg import eigh_tridiagonal

        weights = np.ones_like(values) if weights is None else weights
        if len(np.unique(values[: 4 * _MOST_NODES])) > _MOST_NODES:
            centers, norms = _recurrence(values, weights, size)
            if np.isfinite([*centers, *norms]).all():  # Gauss's quadrature, by Golub and Welsch.
                nodes, vectors = eigh_tridiagonal(centers, np.sqrt(norms[1:] / norms[:-1]))
                return cls(nodes, norms[0] * vectors[0] ** 2, size)
        distinct, totals = KeyedSums.of(values, weights[:, None]).items()
        return cls(distinct, totals[:, 0], size)

    def __add__(self, other: "_Nodes") -> "_Nodes":
        values = np.append(self.values, other.values)
        return _Nodes.of(values, np.append(self.weights, other.weights), self.size)


def _recurrence(values: Floats, weights: Floats, size: int) -> tuple[Floats, Floats]:
    """The centres and norms of the first so many orthogonal polynomials, from degree 0."""
    centers, norms = np.zeros(size), np.zeros(size)
    before, now = 0 * values, np.ones_like(values)
    with np.errstate(all="ignore"):
        for at in range(size):
            norms[at] = weights @ now**2 or np.nan
            centers[at] = weights @ (values * now**2) / norms[at]
            ratio = norms[at] / norms[at - 1] if at else 0.0
            before, now = now, (values - centers[at]) * now - ratio * before
    return centers, norms


class Scaled(Polynomial, tag="scaled", frozen=True):
    """A number in standard deviations from its mean, as R's `scale` gives it."""

    forms = ("scale",)
    functions = ("scale",)

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        inner = scope.expression(scope.arguments(call, "x")["x"])
        return Factor("scale", f"scale({inner.text})", inner)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        expression = learnt_expression(factor.expression, context)

        def moments(part: Observations) -> _MomentsByPart:
            values, weights = known_values(expression, part)
            return _MomentsByPart([Moments.of(values, weights)] if len(values) else [])

        found = yield moments
        weight, mean, squares = reduce(Moments.merge, found.moments)
        if not (squares > 0 and weight > 1):
            raise OddsmithError(f"{factor.label} is of a column that does not vary. Leave it out.")
        variance = float(squares / (weight - 1))
        notes.append(ScalePlaced(factor.label, float(mean), sqrt(variance)))
        return cls(factor.label, expression, (float(mean),), (1.0, variance))

    @property
    def names(self) -> list[str]:
        return [self.label]

    def planned(self) -> tuple[Factor, ...]:
        return (Factor("scale", self.label, self.expression),)

    def definitions(self) -> list[str]:
        centred = f"{self.expression.text} {-self.centers[0]:+.12g}"
        return [f"{self.label} = ({centred}) / {sqrt(self.norms[1]):.12g}"]


class _MomentsByPart:
    """Each part's moments. They add up by being listed, and are merged at the end."""

    def __init__(self, moments: list[Moments]) -> None:
        self.moments = moments

    def __add__(self, other: "_MomentsByPart") -> "_MomentsByPart":
        return _MomentsByPart(self.moments + other.moments)
