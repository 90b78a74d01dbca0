"""Rows in the coordinates where the information is the identity, a bounded number at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from oddsmith.design.arrays import Floats
from oddsmith.families import Family
from oddsmith.solvers.estimate import Estimate
from oddsmith.solvers.passes.dataset import Dataset, Source

_ENTRIES_AT_ONCE = 2**21


class Whitened(NamedTuple):
    rows: Floats
    """With an axis for the coordinates first, and for the rows last."""
    residual: Floats
    curvature: Floats
    """Neither this nor the residual is weighted."""

    def scores(self, weights: Floats | None) -> Floats:
        """A row for each row."""
        products = self.rows * (self.residual if weights is None else self.residual * weights)
        return (products.sum(axis=1) if products.ndim > 2 else products).T


@dataclass(frozen=True)
class Whitening:
    """It holds no rows, so it can be sent to where they are."""

    family: Family
    coefficients: Floats
    root: Floats

    @classmethod
    def of(cls, family: Family, estimate: Estimate) -> "Whitening":
        assert estimate.root is not None
        return cls(family, estimate.coefficients, estimate.root)

    def __call__(self, batch: Dataset) -> Whitened:
        design = batch.design
        predictor = batch.predictor(design.working(self.coefficients))
        rows = design.predict(design.working(self.root).reshape(-1, design.width))
        shape = len(self.root), *batch.response.shape
        return Whitened(rows.reshape(shape), *self.family.terms(predictor, batch.response)[1:])

    def total(
        self, data: Source, function: Callable[[Dataset], Any], add: Callable[[Any, Any], Any]
    ) -> Any:
        """One pass, in pieces that stay small when whitened, as a batch of codes would not."""
        size = max(_ENTRIES_AT_ONCE // self.root[..., 0].size, 2 * len(self.root))
        return data.hosted().total(lambda batch: reduce(add, map(function, batch.cut(size))), add)


def triangle_of(*scores: Floats) -> Floats:
    """Few rows with the same sum of outer products. By QR, so that no digits are squared away."""
    return np.asarray(np.linalg.qr(np.vstack(scores), mode="r"))
