"""What two columns do together beyond what each does alone: `s(x, z)`, or a flexible model's pair.

It is the product of two margins. Each is a few centred functions of its column, so the product
averages zero along either.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from oddsmith.glm.penalties.blocks import LearntBlock, PenaltyBlock
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.tabulated import Lookup, TabulatedColumns
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import Expression
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.kinds import smooth_basis as basis
from oddsmith.terms.kinds.category import Category
from oddsmith.terms.kinds.interaction import Interaction
from oddsmith.terms.kinds.smooth import STEP, Smooth
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import OneColumn, Term
from oddsmith.util.caching import cached_property

USUAL_DEPTH = 6
"""The functions in each margin of a formula's surface."""
_LEADING_TURNS = 6


class LevelMargin(OneColumn, tag="level margin", frozen=True):
    """The indicators of a category's commonest levels, each less its share. Two levels need one."""

    category: Category
    most: int

    @cached_property
    def _chosen(self) -> list[int]:
        shares = np.round(self.category.shares, 12)  # Rounding error must not break a tie.
        count = len(shares) - (len(shares) <= 2)
        return np.argsort(-shares, kind="stable")[: min(self.most, count)].tolist()

    @cached_property
    def _table(self) -> Floats:
        """With a zero for each of the two codes that follow the levels."""
        shares = np.array(self.category.shares)
        own = shares[self._chosen, None]
        table = np.zeros((len(own), len(shares) + 2))
        table[:, :-2] = np.equal.outer(self._chosen, range(len(shares))) - own
        return basis.tamed(table / np.sqrt(np.max(own * (1 - own))))

    @property
    def names(self) -> list[str]:
        return [self.category.names[at] for at in self._chosen]

    @property
    def width(self) -> int:
        return len(self._chosen)

    def inputs(self) -> list[Input]:
        return self.category.inputs()

    def planned(self) -> tuple[Factor, ...]:
        return self.category.planned()

    def encode(self, reader: Reader) -> TabulatedColumns:
        return TabulatedColumns((Lookup(1.0 * self.category.codes(reader)[0], self._table),))

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        return self.category.times(walk, inner, self._table[:, :-2].T @ rows)

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        return self.category.reasons(reader, coefficients @ self._table[:, :-2], typical, most)


def screened_margin(term: Term, depth: int, reader: Reader) -> TabulatedColumns:
    """Nearly the columns of `margin_of`, without the cost of making it."""
    if not isinstance(term, Smooth):
        return margin_of(term, depth).encode(reader)
    shares, ((places, _),) = term.arrays[1], term.encode(reader).lookups
    return TabulatedColumns((Lookup(places, basis.walks(basis.ranks_of(shares), shares, depth)),))


def margin_of(term: Term, depth: int) -> Smooth | LevelMargin:
    """At most so many functions of a curve's number, or twice as many levels of a category."""
    if isinstance(term, Category):
        return LevelMargin(term.column, term, 2 * depth)
    assert isinstance(term, Smooth)
    knots, shares, table = term.arrays
    # It bends at fewer knots than the curve, which keeps exports short, but at any of its steps.
    marks = np.arange(2 * depth + 1) / (2 * depth)
    steps = [np.diff(table[at]).argmax() for at, part in enumerate(term.parts) if STEP in part]
    spaced = np.abs(basis.ranks_of(shares) - marks[:, None]).round(12).argmin(axis=1).tolist()
    kept = np.array(sorted({*spaced, *steps, *(at + 1 for at in steps)}))
    if len(knots) <= len(marks):
        kept = np.arange(len(knots))
    coarse = basis.shares_at(knots[kept], knots, shares)
    table = basis.walks(basis.ranks_of(shares)[kept], coarse, depth)
    return term.with_columns(knots[kept], coarse, [f"{at + 1}" for at in range(len(table))], table)


class Surface(Interaction, tag="surface", frozen=True):
    factors: tuple[Smooth | LevelMargin, ...]  # type: ignore[assignment]
    found: bool = False
    """Whether a flexible fit found it. A refit then looks for its own pairs."""

    def __post_init__(self) -> None:
        if len(self.factors) != 2:
            raise ValueError("a surface does not have two margins")

    @property
    def label(self) -> str:
        if self.found:
            return super().label
        texts = (e.expression.text if isinstance(e, Smooth) else e.label for e in self.factors)
        return f"s({', '.join(texts)})"

    @property
    def is_curved(self) -> bool:
        return True

    @property
    def is_shrunk(self) -> bool:
        return True

    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        """Its smoothest columns come first. A column's size is one over its margins' turns."""
        fast, slow = (1 + np.arange(e.width) * isinstance(e, Smooth) for e in self.factors)
        turns = np.outer(slow, fast).ravel()
        order, leading = np.argsort(turns, kind="stable"), np.count_nonzero(turns <= _LEADING_TURNS)
        return (LearntBlock.of(order, "pair", int(leading)),) if self.width else ()

    def planned(self) -> tuple[Factor, ...]:
        return () if self.found else super().planned()

    def with_every_level(self) -> Term:
        return self

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        return changed(self, factors=tuple(each.rewritten(change) for each in self.factors))
