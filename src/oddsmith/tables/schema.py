"""The schema: the terms that turn a table into a design, or into predictions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oddsmith.design.arrays import Floats, Mask
from oddsmith.design.dense import DenseDesign
from oddsmith.tables.table import Table
from oddsmith.tables.terms import Category, Numeric, Policy, Term

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Schema:
    terms: tuple[Term, ...]

    @cached_property
    def columns(self) -> list[str]:
        return [term.column for term in self.terms]

    @cached_property
    def names(self) -> list[str]:
        """The name of every coefficient, the intercept first."""
        return [INTERCEPT, *(name for term in self.terms for name in term.names)]

    @cached_property
    def places(self) -> list[slice]:
        """Where each term's coefficients lie."""
        ends = np.cumsum([1, *(len(term.names) for term in self.terms)]).tolist()
        return list(map(slice, ends, ends[1:]))

    def is_measurement(self) -> Mask:
        """Which coefficients belong to numbers, rather than to levels or missing values."""
        mask = np.zeros(len(self.names), dtype=bool)
        for term, place in zip(self.terms, self.places, strict=True):
            mask[place.start : place.stop][:1] = isinstance(term, Numeric)
        return mask

    def design(self, table: Table, policy: Policy) -> DenseDesign:
        matrix = np.zeros((table.rows, len(self.names)), order="F")
        for term, place in zip(self.terms, self.places, strict=True):
            column = table.column(term.column)
            if isinstance(term, Category):
                # An extra row of the identity stands for the training average.
                rows = np.vstack([np.eye(len(term.levels)), term.shares])[:, term.reference :]
                matrix[:, place] = rows[term.encode(column, policy, [])]
            else:
                matrix[:, place] = np.transpose(term.encode(column, policy, []))
        return DenseDesign.of(matrix[:, 1:])

    def predictor(
        self, table: Table, coefficients: Floats, policy: Policy, notes: list[str]
    ) -> Floats:
        if self._is_matrix(table):
            assert table.matrix is not None
            with np.errstate(all="ignore"):
                total = np.einsum("ij,j->i", table.matrix, coefficients[1:]) + coefficients[0]
            if np.isfinite(total).all():
                return total
        total = np.full(table.rows, coefficients[0])
        term: Any
        for term, place in zip(self.terms, self.places, strict=True):
            column = table.column(term.column)
            total += term.effect(term.encode(column, policy, notes), coefficients[place])
        return total

    def _is_matrix(self, table: Table) -> bool:
        """Whether the table's own array is the design, provided that it has no gaps."""
        return (
            table.matrix is not None
            and self.names[1:] == list(table.names)
            and all(isinstance(term, Numeric) for term in self.terms)
        )
