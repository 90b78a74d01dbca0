"""A smooth curve of one number: `s(x)` in a formula, and each number of a flexible model."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.errors import OddsmithError
from oddsmith.glm.penalties.blocks import BlockKind, LearntBlock, PenaltyBlock
from oddsmith.io.columns import plain_number
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.tabulated import Lookup, TabulatedColumns, places_among
from oddsmith.notes.base import Note
from oddsmith.terms.algebra import Walk
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.kinds import smooth_basis as basis
from oddsmith.terms.kinds.curve import Curve, known_values, learnt_expression
from oddsmith.terms.learners import Learner, LearningContext
from oddsmith.terms.quantiles import as_written, in_any_precision, roundest, value_counts
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import Term
from oddsmith.util.caching import cached_property

LINE, BEND, STEP = "line", "bend", "from"
_KINDS: dict[str, BlockKind] = {LINE: "line", STEP: "step"}
# As mgcv's `k`, which counts the constant and the line.
_USUAL_SIZE, _LARGEST_SIZE = 14, 100
_SPLINES_IN_MGCV = "tp", "cr", "ps", "bs"
# A number of fewer values, or with more spikes, is left to its curve.
_FEWEST_VALUES_BESIDE_A_SPIKE, _MOST_SPIKES = 9, 3


class Smooth(Curve, tag="smooth", frozen=True):
    """Its columns are straight between the knots, and level beyond the outer two.

    They are a line, some bends that share a strength, and any details that each have their own.
    """

    forms: ClassVar[tuple[str, ...]] = ("smooth",)
    functions: ClassVar[tuple[str, ...]] = ("s",)

    knots: tuple[float, ...]
    shares: tuple[float, ...]
    """Of the training rows at each knot. Every column averages zero over them."""
    parts: tuple[str, ...]
    """What each column is, such as "line", "bend 2", "at 0" or "high tail"."""
    table: tuple[tuple[float, ...], ...]
    """Each column's value at each knot."""
    size: int
    """The `Factor.size` that was asked for."""
    shrunk: bool = False
    """As in a flexible model: its line is shrunk too, and it is smooth in the number's rank."""

    def __post_init__(self) -> None:
        lengths = {len(self.knots), len(self.shares), *map(len, self.table)}
        is_rising = len(self.knots) > 1 and all(map(float.__lt__, self.knots, self.knots[1:]))
        if len(lengths) > 1 or len(self.parts) != len(self.table) or not is_rising:
            raise ValueError("a smooth term's knots and table do not match")

    # Learning.

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        given = scope.arguments(call, "x", "k", "bs")
        inner, kind = scope.expression(given["x"]), given.get("bs")
        if kind and kind.text == "re":
            return Factor.of(scope.column(given["x"]), form="category", shrunk=True)
        if kind and kind.text not in _SPLINES_IN_MGCV:
            problem = "s() is a cubic smoothing spline, or with bs='re' shrunk levels."
            raise scope.mistake(kind, f"{problem} Leave bs out.")
        size = scope.count(given["k"], 3, _LARGEST_SIZE, "k") if "k" in given else _USUAL_SIZE
        return Factor("smooth", f"s({inner.text})", inner, size)

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        yield from ()  # It needs no pass, as the knots come from the sample.
        expression, by_rank = learnt_expression(factor.expression, context), factor.shrunk
        distinct, counts = value_counts(*known_values(expression, context.sample))
        term = cls(factor.label, expression, (0.0, 1.0), (1.0, 0.0), (), (), factor.size, by_rank)
        if len(distinct) < 2:
            if by_rank:
                return term
            raise OddsmithError(f"{factor.label} needs two values or more. Leave it out.")

        knots = basis.knots_of(distinct, counts, (2 if by_rank else 3) * factor.size, by_rank)
        shares = basis.shares_at(knots, distinct, counts)
        within = (
            knots.clip(*basis.fences(distinct, counts)) if by_rank and knots[2:].size else knots
        )
        columns = {LINE: basis.standardized(within, shares)}
        if min(factor.size, len(knots)) > 2:
            if by_rank:
                bends = basis.bends_by_rank(shares, columns[LINE], factor.size - 1)
            else:
                bends = basis.bends_by_value(knots, shares, columns[LINE], factor.size - 2)
            columns |= {f"{BEND} {place + 1}": each for place, each in enumerate(bends)}
        if by_rank and len(distinct) >= _FEWEST_VALUES_BESIDE_A_SPIKE:
            details = _details(knots, within, distinct[counts > basis.SPIKE * counts.sum()])
            columns |= {name: each - each @ shares for name, each in details.items()}
        return term.with_columns(knots, shares, list(columns), np.array(list(columns.values())))

    def with_columns(
        self, knots: Floats, shares: Floats, parts: Sequence[str], table: Floats
    ) -> Self:
        found = changed(
            self,
            knots=tuple(knots.tolist()),
            shares=tuple(shares.tolist()),
            parts=tuple(parts),
            table=tuple(map(tuple, table.tolist())),
        )
        vars(found)["arrays"] = knots, shares, table
        return found

    def keeping(self, wanted: Sequence[bool]) -> Self:
        """With only some of its columns."""
        if all(wanted):
            return self
        knots, shares, table = self.arrays
        parts, table = list(compress(self.parts, wanted)), table[np.array(wanted)]
        return self.with_columns(knots, shares, parts, table)

    def beside(self, other: "Smooth") -> Self:
        """With any columns that it lacks of another curve, whose knots are among its own."""
        knots, shares, table = self.arrays
        columns = dict(zip(other.parts, other.basis_at(knots), strict=True))
        columns |= dict(zip(self.parts, table, strict=True))
        table = np.reshape(list(columns.values()), (-1, len(knots)))
        return self.with_columns(knots, shares, list(columns), table)

    def with_step(self, low: float, high: float, values: Floats, weights: Floats) -> Self:
        """With one more column, which jumps at a round number between two neighbouring values."""
        cut = in_any_precision(roundest(as_written(low), as_written(high)))
        before = cut - 10.0 ** np.floor(np.log10(cut - low)) if cut > low else cut
        if (name := f"{STEP} {as_written(cut):.15g}") in self.parts or not before < cut:
            return self
        knots = np.union1d(self.knots, [before, cut])
        shares = basis.shares_at(knots, values, weights)
        step = 1.0 * (knots >= cut)
        table = np.vstack([self.basis_at(knots), step - step @ shares])
        return self.with_columns(knots, shares, [*self.parts, name], table)

    def planned(self) -> tuple[Factor, ...]:
        return (Factor("smooth", self.label, self.expression, self.size, shrunk=self.shrunk),)

    # Its columns.

    @cached_property
    def arrays(self) -> tuple[Floats, Floats, Floats]:
        """The knots, the shares and the table."""
        table = np.array(self.table).reshape(-1, len(self.knots))
        return np.array(self.knots), np.array(self.shares), table

    @property
    def width(self) -> int:
        return len(self.parts)

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.label}[{part}]" for part in self.parts]

    def encode(self, reader: Reader) -> TabulatedColumns:  # type: ignore[override]
        return TabulatedColumns((self._lookup(self.expression.values(reader)),))

    def basis_at(self, values: Floats) -> Floats:
        return self._lookup(values).values()

    def _lookup(self, values: Floats) -> Lookup:
        return Lookup(places_among(values, self.arrays[0]), self.arrays[2])

    @property
    def is_shrunk(self) -> bool:
        return True

    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        blocks: dict[str, tuple[list[int], BlockKind]] = {}
        for place, part in enumerate(self.parts):
            if part.startswith(BEND):
                blocks.setdefault(BEND, ([], "curve"))[0].append(place)
            elif self.shrunk:
                blocks[part] = [place], _KINDS.get(part.split()[0], "detail")
        return tuple(LearntBlock.of(*each) for each in blocks.values())

    # Export.

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        return self._exported(walk, (coefficients @ self.arrays[2])[None])[0]

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        pairs = zip(self._exported(walk, self.arrays[2]), rows, strict=True)
        products = [walk.algebra.apply("*", inner(row), column) for column, row in pairs]
        return walk.algebra.total(products)

    def _exported(self, walk: Walk, table: Floats) -> list[Any]:
        knots = self.arrays[0]
        needed = _corners(knots, table)
        return walk.interpolated(walk.expression(self.expression), knots[needed], table[:, needed])

    # Description.

    @property
    def is_curved(self) -> bool:
        return True

    @property
    def steps(self) -> list[float]:
        return sorted(
            float(each.removeprefix(STEP)) for each in self.parts if each.startswith(STEP)
        )

    def hypotheses(self) -> list[tuple[str, slice]]:
        return [(self.label, slice(None))]

    def definitions(self) -> list[str]:
        """Each column by its corners, between which it is straight and past which it is level."""
        knots, _, table = self.arrays
        lines = []
        for name, row in zip(self.names, table, strict=True):
            corners = (f"({knots[at]:.12g}, {row[at]:.12g})" for at in _corners(knots, row[None]))
            lines.append(f"{name} = {self.expression.text} read off {', '.join(corners)}")
        return lines


def _details(knots: Floats, within: Floats, spikes: Floats) -> dict[str, Floats]:
    """The indicators of a few spikes, and what lies beyond the fences, scaled to reach 1."""
    few = spikes if len(spikes) <= _MOST_SPIKES else ()
    found = {f"at {plain_number(float(at))}": 1.0 * (knots == at) for at in few}
    beyond = knots / 2 - within / 2
    for name, tail in ("low tail", np.minimum(beyond, 0)), ("high tail", np.maximum(beyond, 0)):
        if tail.any():
            found[name] = tail / np.abs(tail).max()
    return found


def _corners(knots: Floats, table: Floats) -> list[int]:
    """The outer knots, and those at which some function is off the line between its neighbours."""
    widths = np.diff(knots)
    between = table[:, :-2] + (table[:, 2:] - table[:, :-2]) * widths[:-1] / (
        knots[2:] - knots[:-2]
    )
    is_off = np.abs(table[:, 1:-1] - between) > 1e-14 * np.abs(table).max(initial=0.0)
    return [0, *(1 + np.flatnonzero(is_off.any(axis=0))).tolist(), len(knots) - 1]
