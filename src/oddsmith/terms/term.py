"""`Term`: what the rest of the package may ask of any kind of term.

A term is plain data that says how columns enter the model. A new kind is a subclass in a file of
its own in `kinds/`, and an entry in `kinds/__init__.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from oddsmith.glm.penalties.blocks import PenaltyBlock
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.linalg.tabulated import TabulatedColumns
from oddsmith.notes.base import Note
from oddsmith.terms.algebra import Walk
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.expression import Expression, Variable, number_input
from oddsmith.terms.formula.plan import Factor
from oddsmith.terms.formula.scope import Scope
from oddsmith.terms.formula.syntax import Node
from oddsmith.terms.learners import Learner, LearningContext
from oddsmith.terms.reader import Reader
from oddsmith.terms.tagged import Tagged


class Term(Tagged, frozen=True):
    """A kind must give `label`, `columns` and the methods that raise `NotImplementedError`.

    `OneColumn` and `Curve` supply some of those. `export` may be given in place of `times` by a
    kind that is never crossed.
    """

    forms: ClassVar[tuple[str, ...]] = ()
    """The values of `Factor.form` for which this kind is learnt."""
    functions: ClassVar[tuple[str, ...]] = ()
    """The names by which a formula asks for this kind."""

    if TYPE_CHECKING:
        # These are fields of some kinds and properties of others, so they are only declared here.
        @property
        def label(self) -> str: ...
        @property
        def columns(self) -> list[str]: ...

    # Learning.

    @classmethod
    def from_call(cls, call: Node, scope: Scope) -> Factor:
        """Read a formula's call to one of its `functions`, before any rows have been seen."""
        raise NotImplementedError

    @classmethod
    def learn(cls, factor: Factor, context: LearningContext, notes: list[Note]) -> Learner[Term]:
        """Learn the term for a factor of a plan, adding to `notes` what the user should know."""
        raise NotImplementedError

    def planned(self) -> tuple[Factor, ...]:
        """The factors from which it would be learnt again. An indicator has none of its own."""
        return ()

    @property
    def is_fixed(self) -> bool:
        """Whether any subset of its training rows would encode alike, unless it loses a level.

        A resample need not learn such a term again.
        """
        return False

    # Its coefficients and their columns.

    @property
    def names(self) -> list[str]:
        """The name of each of its coefficients."""
        return [self.label]

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def measurements(self) -> list[bool]:
        """Which coefficients belong to numbers, which a penalty may standardise."""
        return [False] * self.width

    def encode(self, reader: Reader) -> Encoded:
        """Its columns of the design, for the reader's rows."""
        raise NotImplementedError

    def with_every_level(self) -> Term:
        """With a coefficient for every level and no reference, as a penalised fit needs."""
        return self

    def penalty_blocks(self) -> tuple[PenaltyBlock, ...]:
        """The penalties that it asks for, whose positions are among its own coefficients."""
        return ()

    @property
    def is_shrunk(self) -> bool:
        """Whether it is of a kind whose blocks are `LearntBlock`s, even if it is left with none."""
        return False

    # What it is made of.

    @property
    def factors(self) -> tuple[Term, ...]:
        """The terms that it is a product of. Only an interaction has several."""
        return (self,)

    @property
    def has_levels(self) -> bool:
        """Whether it is a category, or crosses one. `categories_of` gives them."""
        return False

    @property
    def variables(self) -> list[Variable]:
        """The numbers that it reads and fills."""
        return []

    def inputs(self) -> list[Input]:
        """The columns of the table that it reads, and what is typical of each."""
        return list(map(number_input, self.variables))

    def rewritten(self, change: Callable[[Expression], Expression]) -> Term:
        """With `change` applied to any arithmetic that it holds."""
        return self

    # Export.

    def export(self, walk: Walk, coefficients: Floats) -> Any:
        """Its part of the linear predictor, in the walk's algebra."""
        return self.times(walk, lambda row: float(row[0]), coefficients[:, None])

    def times(self, walk: Walk, inner: Callable[[Floats], Any], rows: Floats) -> Any:
        """The sum of its columns, each multiplied by `inner` of that column's row of `rows`.

        In an interaction, `inner` exports the other factors, with that row as their coefficients.
        """
        raise NotImplementedError

    # Description.

    def definitions(self) -> list[str]:
        """What its names mean, for the printed equation."""
        return []

    def hypotheses(self) -> list[tuple[str, slice]]:
        """The sets of its coefficients that are tested together, each with a name."""
        return [(self.label, slice(None))]

    @property
    def is_curved(self) -> bool:
        """Whether its coefficients are of a basis, and so mean nothing one by one."""
        return False

    def telling_words(self, coefficients: Floats, most: int) -> list[tuple[str, float]] | None:
        """For free text, the strongest words and their effects, shown in place of coefficients."""
        return None

    def contributions(self, reader: Reader, coefficients: Floats) -> tuple[list[str], Any]:
        """The parts of each row's effect: their names, and a column for each."""
        return [self.label], self.encode(reader).effect(coefficients)

    def reasons(
        self, reader: Reader, coefficients: Floats, typical: Reader, most: int
    ) -> Iterator[tuple[Floats, Any]]:
        """Candidate reasons for each row's score: how far each raises the risk, and its name.

        The risk is compared with that of the `typical` row. No more than `most` are given. A name
        is one for all the rows, or an array of them.
        """
        own, usual = (self.encode(each).effect(coefficients) for each in (reader, typical))
        yield own - usual, self.label


class OneColumn(Term, frozen=True):
    """A term that reads one column, and is labelled by it."""

    column: str

    @property
    def label(self) -> str:
        return self.column

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def _named(self, parts: Sequence[str]) -> Any:
        return np.array([f"{self.column}: {part}" for part in parts], dtype=object)


def export_terms(
    walk: Walk, terms: Sequence[Term], coefficients: Floats, intercept: bool
) -> list[Any]:
    """Any intercept, and each term's part of the linear predictor."""
    parts = [float(coefficients[0])] if intercept else []
    start = int(intercept)
    for term in terms:
        own = coefficients[start : start + term.width]
        start += term.width
        # A number with no effect is not read. A category always is, as its level may be new.
        if term.has_levels or own.any():
            parts.append(term.export(walk, own))
    return parts


@dataclass(frozen=True)
class DenseColumns:
    columns: list[Floats]

    def effect(self, coefficients: Floats) -> Floats:
        """`coefficients @ columns.T`, summed in an order that is the same for any rows."""
        total = coefficients[..., :1] * self.columns[0]
        for place, values in enumerate(self.columns[1:], start=1):
            total += coefficients[..., place, None] * values
        return total

    def sparse(self) -> Any:
        from scipy import sparse

        return sparse.csr_array(np.column_stack(self.columns))


@dataclass(frozen=True)
class CodedColumns:
    """The indicators of a category's levels, stored as one code for each row."""

    codes: Indices
    """Each row's level. One past the last is the training average, and two past is no effect."""
    shares: tuple[float, ...]
    """Each level's share of the training rows, which gives that average."""
    reference: bool
    """Whether the first level has no column."""

    @property
    def has_average(self) -> bool:
        """Whether any row has one of the two codes past the last level."""
        return bool(self.codes.max(initial=0) >= len(self.shares))

    def effect(self, coefficients: Floats) -> Floats:
        effects = np.zeros((*coefficients.shape[:-1], len(self.shares) + 2))
        effects[..., self.reference : -2] = coefficients
        effects[..., -2] = effects[..., :-2] @ self.shares
        return effects[..., self.codes]

    def dense(self) -> list[Floats]:
        table = np.column_stack([np.eye(len(self.shares)), self.shares, np.zeros(len(self.shares))])
        return list(table[self.reference :].take(self.codes, axis=1))

    def sparse(self) -> Any:
        from scipy import sparse

        others = sparse.csr_array([self.shares, [0.0] * len(self.shares)])
        rows = [sparse.eye_array(len(self.shares), format="csr"), others]
        return sparse.vstack(rows, format="csr")[:, int(self.reference) :][self.codes]


@dataclass(frozen=True)
class SparseColumns:
    matrix: Any
    """A CSR array."""

    def effect(self, coefficients: Floats) -> Floats:
        return (self.matrix @ coefficients.T).T

    def sparse(self) -> Any:
        return self.matrix


Encoded: TypeAlias = DenseColumns | CodedColumns | SparseColumns | TabulatedColumns
"""A term's columns of the design for some rows, in whichever form is smallest."""
