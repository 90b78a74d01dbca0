"""Products of terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from oddsmith.glm.penalties.blocks import PenaltyBlock
from oddsmith.linalg.arrays import Floats
from oddsmith.linalg.tabulated import TabulatedColumns
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import Expression, Variable
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.kinds import Crossable
from oddsmith.terms.reader import Reader
from oddsmith.terms.term import DenseColumns, Encoded, SparseColumns, Term
from oddsmith.util.caching import cached_property
from oddsmith.util.memory import require_memory
from oddsmith.util.wording import quote

MOST_COEFFICIENTS = 10_000_000
# A value takes room twice: when it is computed, and when it is copied into the design.
_BYTES_OF_A_VALUE, _BYTES_OF_A_NAME = 16, 200


class Interaction(Term, tag="interaction", frozen=True):
    """Every product of one column from each factor. As in R, the first factor varies fastest."""

    factors: tuple[Crossable, ...]

    def __post_init__(self) -> None:
        size = prod(max(factor.width, 1) for factor in self.factors)
        if len(self.factors) < 2 or size > MOST_COEFFICIENTS:
            raise ValueError(f"an interaction has {len(self.factors)} factors and {size:,} columns")

    @property
    def label(self) -> str:
        return ":".join(factor.label for factor in self.factors)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.columns))

    @cached_property
    def names(self) -> list[str]:
        backwards = product(*(factor.names for factor in reversed(self.factors)))
        return [":".join(reversed(parts)) for parts in backwards]

    @property
    def measurements(self) -> list[bool]:
        has_number = not all(factor.has_levels for factor in self.factors)
        return [has_number] * self.width

    @property
    def width(self) -> int:
        """Found without spelling out its names, which may be millions."""
        return prod(factor.width for factor in self.factors)

    @property
    def has_levels(self) -> bool:
        return any(factor.has_levels for factor in self.factors)

    @property
    def variables(self) -> list[Variable]:
        return [each for factor in self.factors for each in factor.variables]

    def inputs(self) -> list[Input]:
        return [each for factor in self.factors for each in factor.inputs()]

    def planned(self) -> tuple[Factor, ...]:
        return tuple(each for factor in self.factors for each in factor.planned())

    def with_every_level(self) -> Term:
        return crossed([factor.with_every_level() for factor in self.factors])

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        return crossed([factor.rewritten(change) for factor in self.factors])

    @property
    def is_curved(self) -> bool:
        return any(factor.is_curved for factor in self.factors)

    @property
    def is_shrunk(self) -> bool:
        return any(factor.is_shrunk for factor in self.factors)

    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        """A factor's blocks, once for each column of the others: a curve for each level."""
        blocks = []
        for axis, factor in enumerate(self.factors):
            if own := factor.penalty_blocks():
                grid = np.arange(self.width).reshape([e.width for e in self.factors], order="F")
                for places in np.moveaxis(grid, axis, -1).reshape(-1, factor.width):
                    blocks += [replace(each, positions=places[each.positions]) for each in own]
        return tuple(blocks)

    def definitions(self) -> list[str]:
        return ["a:b is a times b", *(line for each in self.factors for line in each.definitions())]

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        """The last factor's columns multiply the products of the factors before it."""
        inner, last = crossed(self.factors[:-1]), self.factors[-1]
        rows = coefficients.reshape(last.width, inner.width)
        return last.times(walk, partial(inner.export, walk), rows)

    def encode(self, reader: Reader) -> Encoded:
        require_room_to_cross([self], reader.table.rows)
        encoded: list[Encoded] = [factor.encode(reader) for factor in self.factors]
        return reduce(_products, encoded)


def crossed(factors: Sequence[Any]) -> Term:
    """The product of these factors, which for one factor is that term itself."""
    return Interaction(tuple(factors)) if len(factors) > 1 else factors[0]


def require_room_to_cross(terms: Sequence[Term], rows: int) -> None:
    """Refuse interactions that are too large for memory, before their names or values are made."""

    def size(term: Term) -> int:
        # A row has a value for only one level of a category.
        values = prod(each.width for each in term.factors if not each.has_levels)
        return _BYTES_OF_A_VALUE * rows * values + _BYTES_OF_A_NAME * term.width

    if terms:
        largest = max(terms, key=size)
        what = f"With {quote(largest.label)}, of {largest.width:,} columns, the table"
        require_memory(sum(map(size, terms)), what, "Cross fewer columns, or simpler ones.")


def _products(first: Encoded, second: Encoded) -> Encoded:
    if isinstance(first, TabulatedColumns) and isinstance(second, TabulatedColumns):
        return TabulatedColumns(first.lookups + second.lookups)
    if isinstance(first, DenseColumns | TabulatedColumns) and isinstance(
        second, DenseColumns | TabulatedColumns
    ):
        columns = first.columns
        return DenseColumns([fast * slow for slow in second.columns for fast in columns])
    from scipy import sparse

    fast, slow = first.sparse(), second.sparse()
    # Each entry of `slow` gets a copy of its row of `fast`, scaled and moved to its own block.
    rows = np.arange(slow.shape[0]).repeat(np.diff(slow.indptr))
    copies = fast[rows]
    sizes = np.diff(copies.indptr)
    indices = copies.indices + (slow.indices * fast.shape[1]).repeat(sizes)
    entries = copies.data * slow.data.repeat(sizes), indices, copies.indptr[slow.indptr]
    return SparseColumns(sparse.csr_array(entries, (fast.shape[0], fast.shape[1] * slow.shape[1])))
