"""Exact counts of the rows that are used."""

from dataclasses import dataclass

import numpy as np

from oddsmith.protocol import Data
from oddsmith.spec import Spec
from oddsmith.terms.rows import Rows


@dataclass(frozen=True)
class Census:
    rows: int
    weight: float
    """The sum of the weights as they were given, before any trials are counted."""
    weighted: bool = False
    fractional: bool = False
    log_orderings: float = 0.0

    @classmethod
    def of(cls, parts: Data[Rows]) -> "Census":
        return parts.reduce(cls._of_part, cls._merged)

    def is_sampled(self, spec: Spec) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        if spec.weighting == "auto":
            return self.fractional
        return self.weighted and spec.weighting == "sampling"

    @staticmethod
    def _of_part(rows: Rows) -> "Census":
        count, weights, orderings = rows.table.rows, rows.weight_values(), rows.log_orderings()
        if weights is None:
            return Census(count, count, log_orderings=orderings)
        fractional = bool((weights != np.rint(weights)).any())
        return Census(count, float(weights.sum()), True, fractional, orderings)

    def _merged(self, other: "Census") -> "Census":
        return Census(
            self.rows + other.rows,
            self.weight + other.weight,
            self.weighted,
            self.fractional or other.fractional,
            self.log_orderings + other.log_orderings,
        )
