"""Terms that are computed from numbers: an expression, a spline or a polynomial."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.errors import OddsmithError
from oddsmith.io.streams.sums import Keyed
from oddsmith.linalg.arrays import Floats
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.markers import rare_characters
from oddsmith.terms.encoded import Numbers
from oddsmith.terms.formula.expression import BINARY, Expression, Is, Step, Variable
from oddsmith.terms.inputs import Input, number_input
from oddsmith.terms.kinds.category import require_level
from oddsmith.terms.learners import Examples, Learner, Lesson
from oddsmith.terms.plan import Wanted
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term

MOST_KNOTS, MOST_DEGREE = 30, 20
# A value that this share of the rows have counts as a spike, which gets no knot of its own.
_TIED = 0.05
# A part with more distinct values than this is summed up by a few that have the same moments.
_MOST_NODES = 1000
ON_ARRAYS: dict[str, Any] = BINARY | {
    "max": np.maximum,
    "min": np.minimum,
    "^": lambda base, _: base * base * base,
}


class Curve(Term, frozen=True):
    label: str
    expression: Expression

    @property
    def columns(self) -> list[str]:
        return self.expression.columns

    @property
    def width(self) -> int:
        return 1

    @property
    def names(self) -> list[str]:
        return [f"{self.label}[{place + 1}]" for place in range(self.width)]

    @property
    def measurements(self) -> list[bool]:
        return [True] * self.width

    def basis(self, values: Floats) -> list[Floats]:
        return [values]

    def encode(self, reader: Reader) -> Numbers:
        return Numbers(self.basis(self.expression.values(reader)))

    @property
    def variables(self) -> list[Variable]:
        return self.expression.variables

    def inputs(self) -> list[Input]:
        return [
            number_input(step)
            if isinstance(step, Variable)
            else Input(step.column, "category", 0, (None, step.label), ("other", step.label))
            for step in self.expression.steps
            if isinstance(step, Variable | Is)
        ]

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        return changed(self, expression=change(self.expression))

    def exported_basis(self, apply: Callable[..., Any], value: Any) -> list[Any]:
        return [value]

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        apply = walk.algebra.apply
        pairs = zip(self.exported_basis(apply, walk.expression(self.expression)), rows, strict=True)
        return walk.algebra.total([apply("*", inner(row), column) for column, row in pairs])

    @property
    def is_curved(self) -> bool:
        return self.width > 1

    def hypotheses(self) -> list[tuple[str, slice]]:
        bends = [(f"{self.label} nonlinear", slice(1, None))] * (self.width > 1)
        return [(self.label, slice(None)), *bends]


def learnt_expression(expression: Expression, lesson: Lesson) -> Expression:
    def learnt(step: Step) -> Step:
        if not isinstance(step, Is):
            return lesson.variables[step.column] if isinstance(step, Variable) else step
        labels = lesson.sample.rows.table.column(step.column).labels()
        require_level(step.column, labels.levels, step.label)
        return changed(step, characters=rare_characters([*labels.levels, *labels.respelt]))

    return Expression(expression.text, tuple(map(learnt, expression.steps)))


def known_values(expression: Expression, part: Examples) -> tuple[Floats, Floats | None]:
    values, weights = expression.values(part.reader), part.weights
    if (present := ~np.isnan(values)).all():
        return values, weights
    return values[present], None if weights is None else weights[present]


class Computed(Curve, tag="computed", frozen=True):
    @classmethod
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        yield from ()
        return cls(wanted.label, learnt_expression(wanted.expression, lesson))

    def wanted(self) -> tuple[Wanted, ...]:
        return (Wanted("plain", self.label, self.expression),)

    @property
    def names(self) -> list[str]:
        return [self.label]


class Spline(Curve, tag="spline", frozen=True):
    """Harrell's restricted cubic spline: cubic between the knots, and straight beyond them.

    Its first column is the value itself, so the others are what it adds to a straight line.
    """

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
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        yield from ()
        label, expression = wanted.label, learnt_expression(wanted.expression, lesson)
        if not (knots := wanted.points):
            knots = harrell_knots(*known_values(expression, lesson.sample), wanted.size, label)
        notes.append(f"{label} has knots at {', '.join(f'{knot:g}' for knot in knots)}.")
        return cls(label, expression, knots, wanted.size)

    def wanted(self) -> tuple[Wanted, ...]:
        points = () if self.asked_for else self.knots
        return (Wanted("spline", self.label, self.expression, self.asked_for, points),)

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


class Polynomial(Curve, tag="polynomial", frozen=True):
    """Orthogonal on the training rows, as R's `poly` is.

    Plain powers have centres of 0, and no norms.
    """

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
        """In powers of the distance from the mean, as the recurrence would repeat itself."""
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
    def learn(cls, wanted: Wanted, lesson: Lesson, notes: list[str]) -> Learner[Term]:
        label, expression, degree = (
            wanted.label,
            learnt_expression(wanted.expression, lesson),
            wanted.size,
        )
        if wanted.form == "raw":
            return cls(label, expression, (0.0,) * degree)
        nodes = yield lambda part: _Nodes.of(*known_values(expression, part), degree + 1)
        centers, norms = _recurrence(nodes.values, nodes.weights, degree + 1)
        if len(nodes.values) <= degree or not np.isfinite([*centers[:-1], *norms]).all():
            raise OddsmithError(
                f"{label} needs more than {degree} distinct values, of moderate size. Lower its "
                "degree."
            )
        return cls(label, expression, tuple(centers[:-1].tolist()), tuple(norms.tolist()))

    def wanted(self) -> tuple[Wanted, ...]:
        return (Wanted("poly" if self.norms else "raw", self.label, self.expression, self.width),)

    def definitions(self) -> list[str]:
        x, norms, lines = self.expression.text, np.sqrt(self.norms), []
        if not self.norms:
            return [f"{name} = ({x})^{power}" for power, name in enumerate(self.names, start=1)]
        names = [f"{1 / norms[0]:.10g}", *self.names]
        for at, center in enumerate(self.centers):
            rise = f"{norms[at] / norms[at + 1]:.10g} * ({x} {-center:+.10g}) * {names[at]}"
            fall = f" - {norms[at] ** 2 / norms[at - 1] / norms[at + 1]:.10g} * {names[at - 1]}"
            lines.append(f"{names[at + 1]} = {rise}{fall * bool(at)}")
        return lines


def harrell_knots(
    values: Floats, weights: Floats | None, count: int, label: str
) -> tuple[float, ...]:
    """Evenly spaced quantiles, with the rules of R's rms for ties and for small samples."""
    distinct, counts = tally(values, weights)
    knots = distinct[1:-1]
    if len(knots) > count:
        outer = 0.1 if count == 3 else 0.05 if count < 7 else 0.025
        shares = counts / counts.sum()
        low, high = (int(shares[end] >= _TIED > shares[1:-1].max()) for end in (0, -1))
        ends = [*distinct[1:2][:low], *distinct[-2:-1][:high]]
        rest = slice(2 * low, len(distinct) - 2 * high)
        distinct, counts, count = distinct[rest], counts[rest], count - low - high
        shares = np.linspace(outer if count > 2 else 0.5, 1 - outer, count)
        knots = quantiles(distinct, counts, shares)
        if len(set(knots.tolist())) < min(count, 3):
            knots = quantiles(distinct, counts, np.linspace(outer, 1 - outer, 2 * count))
        if 5 <= (total := round(counts.sum(), 9)) < 100 and count > 1:
            fifth = quantiles(distinct, counts, np.array([4, total - 5]) / (total - 1))
            knots[[0, count - 1]] = np.where([low, high], knots[[0, count - 1]], fifth)
        knots = np.array(sorted({*knots.tolist(), *ends}))
    if len(knots) < 3:
        raise OddsmithError(
            f"{label} has too few distinct values for three knots. Use the column as it is, as a "
            "category with C(), or give the knots, as in spline(x, knots=c(1, 5, 9))."
        )
    return tuple(knots.tolist())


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
        distinct, totals = Keyed.of(values, weights[:, None]).items()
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
