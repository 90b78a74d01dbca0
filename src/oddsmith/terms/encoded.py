"""A term's columns of the design for some rows, in whichever of three forms is smallest."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices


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


Encoded: TypeAlias = DenseColumns | CodedColumns | SparseColumns
