"""Restricted cubic splines: in Harrell's basis for `spline` and `rcs`, and in R's for `ns`."""

from collections.abc import Callable
from functools import reduce
from math import isnan, nan
from typing import Any, ClassVar

import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.linalg.arrays import Floats
from oddsmith.notes.base import Note
from oddsmith.notes.columns import KnotsPlaced
from oddsmith.terms.formula.expression import BINARY
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds.curve import Curve, known_values, learnt_expression
from oddsmith.terms.learners import Learner, LearningContext
from oddsmith.terms.quantiles import quantiles, value_counts
from oddsmith.terms.term import Term

MOST_KNOTS = 30

_DEFAULT_KNOTS = 5
# A value that this share of the rows have counts as a spike, which gets no knot of its own.
_TIED = 0.05
# The operators of an algebra, for arrays. A spline's only power is a cube.
ON_ARRAYS: dict[str, Any] = BINARY | {
    "max": np.maximum,
    "min": np.minimum,
    "^": lambda base, _: base * base * base,
}


class Spline(Curve, tag="spline", frozen=True):
    """Harrell's restricted cubic spline: cubic between the knots, and straight beyond them.

    Its first column is the value itself, so the others are what it adds to a straight line.
    """

    forms: ClassVar[tuple[str, ...]] = ("spline",)
    functions: ClassVar[tuple[str, ...]] = ("spline", "rcs")

    knots: tuple[float, ...]
    asked_for: int = 0
    """How many knots were to be placed by the data. 0 if the user placed them."""

    def __post_init__(self) -> None:
        if not 3 <= len(self.knots) <= MOST_KNOTS or not np.all(np.diff(self.knots) > 0):
            raise ValueError("a spline's knots are wrong")

    @property
    def width(self) -> int:
        return len(self.knots) - 1

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        given = scope.arguments(call, "x", "knots", "df", k="knots", nk="knots")
        inner, knots = scope.expression(given["x"]), given.get("knots")
        label = f"spline({inner.text})"
        if knots and knots.calls("c"):
            points = tuple(sorted(set(map(scope.number, knots.children))))
            if not 3 <= len(points) <= MOST_KNOTS:
                raise scope.mistake(knots, f"A spline needs 3 to {MOST_KNOTS} different knots.")
            return Factor("spline", label, inner, points=points)
        if knots:
            size = scope.count(knots, 3, MOST_KNOTS, "The number of knots")
        elif "df" in given:
            size = 1 + scope.count(given["df"], 2, MOST_KNOTS - 1, "df")
        else:
            size = _DEFAULT_KNOTS
        return Factor("spline", label, inner, size)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()  # It needs no pass, as the knots come from the sample.
        label, expression = factor.label, learnt_expression(factor.expression, context)
        knots = factor.points
        if not knots:
            knots = harrell_knots(*known_values(expression, context.sample), factor.size, label)
        notes.append(KnotsPlaced(label, knots))
        return cls(label, expression, knots, factor.size)

    def planned(self) -> tuple[Factor, ...]:
        points = () if self.asked_for else self.knots
        return (Factor("spline", self.label, self.expression, self.asked_for, points),)

    @property
    def _cubes(self) -> list[dict[float, float]]:
        """Each later column is a sum of `max(x - knot, 0)^3`, with these weights by knot."""
        *inner, before, last = map(float, self.knots)
        scale, gap = (last - inner[0]) ** -2, last - before
        return [
            {knot: scale, before: scale * (knot - last) / gap, last: scale * (before - knot) / gap}
            for knot in inner
        ]

    def basis(self, values: Floats) -> list[Floats]:
        return self.exported_basis(lambda step, *operands: ON_ARRAYS[step](*operands), values)

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        # Past the last knot the cubes cancel, so they are taken there and the line is continued.
        *others, last = map(float, self.knots)
        within, beyond = apply("min", value, last), apply("max", apply("-", value, last), 0.0)
        cubes = {at: apply("^", apply("max", apply("-", within, at), 0.0), 3.0) for at in others}
        columns = [value]
        for weights in self._cubes:
            slope = 3 * sum(weight * (last - knot) ** 2 for knot, weight in weights.items())
            early, late = (apply("*", weights[at], cubes[at]) for at in weights if at != last)
            columns.append(apply("+", apply("+", early, late), apply("*", slope, beyond)))
        return columns

    def definitions(self) -> list[str]:
        x = self.expression.text
        sums = (
            " ".join(f"{by:+.12g} * max({x} {-knot:+.12g}, 0)^3" for knot, by in weights.items())
            for weights in self._cubes
        )
        return [f"{name} = {each}" for name, each in zip(self.names, [x, *sums], strict=True)]


def harrell_knots(
    values: Floats, weights: Floats | None, count: int, label: str
) -> tuple[float, ...]:
    """Evenly spaced quantiles, with the rules of R's rms for ties and for small samples."""
    distinct, counts = value_counts(values, weights)
    knots = distinct[1:-1]
    if len(knots) > count:
        knots = _knots_at_quantiles(distinct, counts, count)
    if len(knots) < 3:
        raise OddsmithError(
            f"{label} has too few distinct values for three knots. Use the column as it is, as a "
            "category with C(), or give the knots, as in spline(x, knots=c(1, 5, 9))."
        )
    return tuple(knots.tolist())


def _knots_at_quantiles(distinct: Floats, counts: Floats, count: int) -> Floats:
    outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
    # A spike at either end gets a knot at the next value, and both are left out of the quantiles.
    shares = counts / counts.sum()
    low_spike, high_spike = (int(shares[end] >= _TIED > shares[1:-1].max()) for end in (0, -1))
    beside_spikes = [distinct[at] for at, spike in ((1, low_spike), (-2, high_spike)) if spike]
    rest = slice(2 * low_spike, len(distinct) - 2 * high_spike)
    distinct, counts, count = distinct[rest], counts[rest], count - len(beside_spikes)

    knots = quantiles(distinct, counts, np.linspace(outer if count > 2 else 0.5, 1 - outer, count))
    if len(set(knots.tolist())) < min(count, 3):  # Ties have merged too many, so try twice as many.
        knots = quantiles(distinct, counts, np.linspace(outer, 1 - outer, 2 * count))
    rows = round(counts.sum(), 9)
    if 5 <= rows < 100 and count > 1:  # The outer knots are then the fifth values from the ends.
        fifth = quantiles(distinct, counts, np.array([4, rows - 5]) / (rows - 1))
        ends = [0, count - 1]
        knots[ends] = np.where([low_spike, high_spike], knots[ends], fifth)
    return np.array(sorted({*knots.tolist(), *beside_spikes}))


class NaturalSpline(Spline, tag="natural", frozen=True):
    """The same curves as a `Spline`, but in the basis of R's `ns`, so with R's coefficients."""

    forms = ("ns",)
    functions = ("ns",)

    mixtures: tuple[tuple[float, ...], ...] = ()
    """Each of its columns, as weights on those of a `Spline`."""
    given: tuple[bool, ...] = ()
    """Which of the knots the user placed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.mixtures) != (self.width,) * 2 or len(self.given) != len(self.knots):
            raise ValueError("a spline's basis is wrong")

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        given = scope.arguments(call, "x", "df", "knots", "Boundary.knots")
        inner = scope.expression(given["x"])
        if ("df" in given) == ("knots" in given):
            raise scope.mistake(call, "ns() needs df or knots, as in ns(age, 3).")
        # NaN stands for a knot that is to be placed at a quantile of the rows.
        if "knots" in given:
            inside = sorted(scope.numbers(given["knots"]))
        else:
            inside = [nan] * (scope.count(given["df"], 2, MOST_KNOTS - 1, "df") - 1)
        boundary = given.get("Boundary.knots")
        outer = sorted(scope.numbers(boundary)) if boundary else [nan, nan]
        if len(outer) != 2:
            raise scope.mistake(call, "Boundary.knots are two numbers.")
        return Factor("ns", f"ns({inner.text})", inner, points=(outer[0], *inside, outer[1]))

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()  # It needs no pass, as the knots come from the sample.
        label, expression = factor.label, learnt_expression(factor.expression, context)
        values, counts = value_counts(*known_values(expression, context.sample))
        points = np.array(factor.points)
        inside = ~((values < points[0]) | (values > points[-1]))  # A NaN sets no boundary.
        if inside.any():
            placed = quantiles(values[inside], counts[inside], np.linspace(0, 1, len(points)))
            points = np.where(np.isnan(points), placed, points)
        if not (np.diff(points) > 0).all() or np.isinf(points).any():
            raise OddsmithError(
                f"{label} needs knots that differ, within its boundary. Lower df, or give the "
                "knots."
            )
        knots = tuple(points.tolist())
        notes.append(KnotsPlaced(label, knots))

        # Such a spline is fixed by its values at the knots, so the two bases are matched there.
        plain = np.transpose(Spline(label, expression, knots).basis(points))
        mixtures = np.linalg.solve(plain[1:] - plain[0], _at_knots(points)[1:]).T
        given = tuple(not isnan(each) for each in factor.points)
        return cls(label, expression, knots, 0, tuple(map(tuple, mixtures.tolist())), given)

    def planned(self) -> tuple[Factor, ...]:
        points = tuple(
            knot if own else nan for knot, own in zip(self.knots, self.given, strict=True)
        )
        return (Factor("ns", self.label, self.expression, points=points),)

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
    """R's basis at the knots.

    It is the B-splines but the first, rotated by QR so that none has a bend at either end.
    """
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2)[:, 1:], 3)
    return splines(knots) @ np.linalg.qr(splines(knots[[0, -1]], 2).T, "complete")[0][:, 2:]
