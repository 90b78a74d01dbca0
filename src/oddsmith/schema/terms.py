"""Terms: plain data that says how columns enter the model, in fitting and in prediction.

Each has a `label`, the `columns` that it reads, the `names` of its coefficients, which of those are
`measurements` that a penalty may standardise, and `encode`.
"""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, TypeAlias

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.memory import require_memory
from oddsmith.schema.bins import Bins
from oddsmith.schema.category import Category
from oddsmith.schema.curves import Computed, Polynomial, Spline
from oddsmith.schema.encoded import Encoded, Entries, Numbers
from oddsmith.schema.expression import Variable
from oddsmith.schema.notation import PLAIN, Notation
from oddsmith.schema.reader import OneColumn, Reader, Record
from oddsmith.schema.words import Text
from oddsmith.tables.dialect import DateOrder
from oddsmith.wording import quote

MOST_COEFFICIENTS = 10_000_000
# Each product is made, and then copied into the design.
_BYTES_OF_A_VALUE, _BYTES_OF_A_NAME = 16, 200


class Numeric(OneColumn, tag="numeric", frozen=True):
    fill: float
    """The training median, which stands in for a missing value that is not guessed."""
    indicator: bool = False
    """Whether missing values have a coefficient of their own."""
    dates: DateOrder | None = None
    """For a column of dates, how they were written. They count as days since 1970."""
    expected: bool = False
    """Whether training had missing values, however few."""
    special: tuple[float, ...] = ()
    """Codes that are no amounts, and so are filled as gaps are."""
    notation: Notation = PLAIN

    @classmethod
    def of(cls, variable: Variable, indicator: bool = False) -> "Numeric":
        column, fill = variable.column, variable.fill or 0.0
        reading = variable.dates, variable.expected, variable.special, variable.notation
        return cls(column, fill, indicator, *reading)

    @property
    def variable(self) -> Variable:
        expected = self.indicator or self.expected
        return Variable(self.column, self.fill, expected, self.dates, self.special, self.notation)

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}[missing]"] if self.indicator else [self.column]

    @property
    def measurements(self) -> list[bool]:
        return [True, False][: 1 + self.indicator]

    def encode(self, reader: Reader) -> Numbers:
        marks = Gap.of(self.variable).encode(reader).columns if self.indicator else []
        return Numbers([self.variable.values(reader), *marks])


class Gap(OneColumn, tag="gap", frozen=True):
    """The indicator of a special code, or of the gaps in a column that has no term of its own."""

    dates: DateOrder | None = None
    code: float | None = None
    notation: Notation = PLAIN

    @classmethod
    def of(cls, variable: Variable, code: float | None = None) -> "Gap":
        return cls(variable.column, variable.dates, code, variable.notation)

    @property
    def label(self) -> str:
        return (
            f"{self.column}[{'missing' if self.code is None else self.notation.spelt(self.code)}]"
        )

    @property
    def names(self) -> list[str]:
        return [self.label]

    @property
    def measurements(self) -> list[bool]:
        return [False]

    def encode(self, reader: Reader) -> Numbers:
        values = reader.unfilled(self)
        return Numbers([1.0 * (np.isnan(values) if self.code is None else values == self.code)])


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
        require_room([self], reader.table.rows)
        total, *rest = (factor.encode(reader) for factor in self.factors)
        result: Encoded = total
        for each in rest:
            if isinstance(result, Numbers) and isinstance(each, Numbers):
                result = Numbers([fast * slow for slow in each.columns for fast in result.columns])
            else:
                result = Entries(_row_products(result.sparse(), each.sparse()))
        return result


def require_room(terms: Sequence[Interaction], rows: int) -> None:
    """Refuse crossings too large for memory before their names, let alone their values, exist."""

    def size(term: Interaction) -> int:
        # A row has a value for only one level of a category.
        values = prod(len(each.names) for each in term.factors if not isinstance(each, Category))
        return _BYTES_OF_A_VALUE * rows * values + _BYTES_OF_A_NAME * width_of(term)

    if terms:
        largest = max(terms, key=size)
        what = f"With {quote(largest.label)}, of {width_of(largest):,} columns, the table"
        require_memory(sum(map(size, terms)), what, "Cross fewer columns, or simpler ones.")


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


def factors_of(term: Term) -> tuple[Any, ...]:
    return term.factors if isinstance(term, Interaction) else (term,)


def variables_of(term: Term) -> list[Variable]:
    """The numbers that it reads and fills."""
    if isinstance(term, Numeric):
        return [term.variable]
    curves = (each for each in factors_of(term) if isinstance(each, Computed | Spline | Polynomial))
    return [step for each in curves for step in each.expression.steps if isinstance(step, Variable)]


def width_of(term: Term) -> int:
    """Without spelling out an interaction's names, which may be millions."""
    return prod(map(width_of, term.factors)) if isinstance(term, Interaction) else len(term.names)
