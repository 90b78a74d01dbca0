"""Terms: plain data that says how columns enter the model, in fitting and in prediction.

Each has a `label`, the `columns` that it reads, the `names` of its coefficients, which of those are
`measurements` that a penalty may standardise, and `encode`.
"""

from itertools import product
from math import prod
from typing import Any, TypeAlias

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Computed, Polynomial, Spline
from oddsmith.schema.encoded import Encoded, Entries, Numbers
from oddsmith.schema.reader import OneColumn, Reader, Record
from oddsmith.schema.words import Text
from oddsmith.tables.dialect import DateOrder

MOST_COEFFICIENTS = 10_000_000


class Numeric(OneColumn, tag="numeric", frozen=True):
    fill: float
    """The training median, which stands in for a missing value."""
    indicator: bool = False
    """Whether training had missing values, which then have a coefficient of their own."""
    dates: DateOrder | None = None
    """For a column of dates, how they were written. They count as days since 1970."""

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}[missing]"] if self.indicator else [self.column]

    @property
    def measurements(self) -> list[bool]:
        return [True, False][: 1 + self.indicator]

    def encode(self, reader: Reader) -> Numbers:
        values, gaps = reader.numbers(self.column, self.dates, self.fill, self.indicator)
        if not self.indicator:
            return Numbers([values])
        return Numbers([values, np.zeros(len(values)) if gaps is None else 1.0 * gaps])


class Gap(OneColumn, tag="gap", frozen=True):
    """The indicator of missing values, for a column that enters only through other terms."""

    dates: DateOrder | None = None

    @property
    def label(self) -> str:
        return f"{self.column}[missing]"

    @property
    def names(self) -> list[str]:
        return [self.label]

    @property
    def measurements(self) -> list[bool]:
        return [False]

    def encode(self, reader: Reader) -> Numbers:
        return Numbers([1.0 * np.isnan(reader.numbers(self.column, self.dates, None, True)[0])])


Factor: TypeAlias = Category | Computed | Spline | Polynomial


class Interaction(Record, tag="interaction", frozen=True):
    """Every product of one column from each factor. As in R, the first factor varies fastest."""

    factors: tuple[Factor, ...]

    def __post_init__(self) -> None:
        size = prod(max(len(factor.names), 1) for factor in self.factors)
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
        return [not all(isinstance(each, Category) for each in self.factors)] * len(self.names)

    def encode(self, reader: Reader) -> Encoded:
        total, *rest = (factor.encode(reader) for factor in self.factors)
        result: Encoded = total
        for each in rest:
            if isinstance(result, Numbers) and isinstance(each, Numbers):
                result = Numbers([fast * slow for slow in each.columns for fast in result.columns])
            else:
                result = Entries(_row_products(result.sparse(), each.sparse()))
        return result


def _row_products(fast: Any, slow: Any) -> Any:
    from scipy import sparse

    # Each entry of `slow` gets a copy of its row of `fast`, scaled and moved to its own block.
    rows = np.arange(slow.shape[0]).repeat(np.diff(slow.indptr))
    copies = fast[rows]
    sizes = np.diff(copies.indptr)
    indices = copies.indices + (slow.indices * fast.shape[1]).repeat(sizes)
    entries = copies.data * slow.data.repeat(sizes), indices, copies.indptr[slow.indptr]
    return sparse.csr_array(entries, shape=(fast.shape[0], fast.shape[1] * slow.shape[1]))


Term: TypeAlias = Numeric | Gap | Factor | Interaction | Text | Bins


def width_of(term: Term) -> int:
    """Without spelling out an interaction's names, which may be millions."""
    return prod(map(width_of, term.factors)) if isinstance(term, Interaction) else len(term.names)
