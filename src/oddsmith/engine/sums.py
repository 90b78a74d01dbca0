"""What one pass learns from a batch of rows. Sums from any batches add up to the whole."""

from dataclasses import dataclass

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.engine.dataset import Dataset
from oddsmith.engine.families import Family


@dataclass(frozen=True)
class Curvature:
    """A request for the Gram matrix: exact, or sketched from the rows that weigh most in it.

    A row's length is `sum(scales * row**2)`. With `scales` the inverse diagonal of an earlier
    Hessian, length times curvature is close to the row's leverage. A sketch takes each row with
    probability `rate` times that, and weights it by the inverse, so rare flags are never missed.
    """

    scales: Floats | None = None
    rate: float = np.inf


EXACT = Curvature()


@dataclass(frozen=True)
class Sums:
    loss: float
    gradient: Floats
    gram: Floats | None
    worst_loss: float
    """The largest loss of any one row, unweighted."""
    longest_row: float = np.inf
    """At least the length of every row, as `Curvature` defines it."""

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.loss + other.loss,
            self.gradient + other.gradient,
            None if self.gram is None or other.gram is None else self.gram + other.gram,
            max(self.worst_loss, other.worst_loss),
            max(self.longest_row, other.longest_row),
        )


def batch_sums(
    batch: Dataset, family: Family, coefficients: Floats, curvature: Curvature | None
) -> Sums:
    """The pass for any design, from its products. It answers a sketch with the exact matrix."""
    loss, residual, second = family.terms(batch.predictor(coefficients), batch.response)
    gradient, gram = batch.design.products(
        batch.weighted(residual), None if curvature is None else batch.weighted(second)
    )
    return Sums(float(batch.weighted(loss).sum()), gradient, gram, float(loss.max()))
