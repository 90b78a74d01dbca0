"""Terms that are computed from numbers: an expression, a spline or a polynomial."""

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.schema.encoded import Numbers
from oddsmith.schema.expression import Expression
from oddsmith.schema.quantiles import quantiles, tally
from oddsmith.schema.reader import Reader, Record

MOST_KNOTS, MOST_DEGREE = 30, 20
# A value that this share of the rows have counts as a spike, which gets no knot of its own.
_TIED = 0.05


class _Curve(Record, frozen=True):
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


class Computed(_Curve, tag="computed", frozen=True):
    @property
    def names(self) -> list[str]:
        return [self.label]


class Spline(_Curve, tag="spline", frozen=True):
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

    def basis(self, values: Floats) -> list[Floats]:
        knots = np.array(self.knots)[:, None]
        inner, before, last = knots[:-2], knots[-2], knots[-1]
        # Past the last knot the cubes cancel, so they are taken there and the line is continued.
        within, beyond = np.minimum(values, last), np.maximum(values - last, 0)
        rise, late = np.maximum(within - inner, 0), np.maximum(within - before, 0)
        cubes = rise * rise * rise - late * late * late * (last - inner) / (last - before)
        line = 3 * (last - inner) * (before - inner) * beyond
        return [values, *((cubes + line) / (last - knots[0]) ** 2)]


class Polynomial(_Curve, tag="polynomial", frozen=True):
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
        degrees, norms = [np.ones_like(values)], self.norms
        for degree, center in enumerate(self.centers):
            degrees.append((values - center) * degrees[-1])
            if degree and norms:
                degrees[-1] -= norms[degree] / norms[degree - 1] * degrees[-3]
        return [each / np.sqrt(norms[at]) if norms else each for at, each in enumerate(degrees)][1:]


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
        if 5 <= (total := counts.sum()) < 100 and count > 1:
            fifth = quantiles(distinct, counts, np.array([4, total - 5]) / (total - 1))
            knots[0], knots[count - 1] = (
                knots[0] if low else fifth[0],
                knots[count - 1] if high else fifth[1],
            )
        knots = np.array(sorted({*knots.tolist(), *ends}))
    if len(knots) < 3:
        raise OddsmithError(
            f"{label} has too few distinct values for three knots. Use the column as it is, as a "
            "category with C(), or give the knots, as in spline(x, knots=c(1, 5, 9))."
        )
    return tuple(knots.tolist())


def orthogonal_constants(
    values: Floats, weights: Floats | None, degree: int, label: str
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The centres and norms of a `Polynomial`, by the three-term recurrence."""
    weights = np.ones_like(values) if weights is None else weights
    centers, norms = [], [float(weights.sum())]
    before, now = 0 * values, np.ones_like(values)
    with np.errstate(all="ignore"):
        for _ in range(degree):
            centers.append(float(weights @ (values * now**2) / norms[-1]))
            ratio = norms[-1] / norms[-2] if norms[1:] else 0.0
            before, now = now, (values - centers[-1]) * now - ratio * before
            norms.append(float(weights @ now**2) or np.nan)
    if len(np.unique(values)) <= degree or not np.isfinite([*centers, *norms]).all():
        raise OddsmithError(
            f"{label} needs more than {degree} distinct values, of moderate size. Lower its degree."
        )
    return tuple(centers), tuple(norms)
