"""The sandwich for rows that are independent only between clusters."""

import operator
from functools import partial
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.covariance.base import Fitted
from oddsmith.covariance.sandwich import POWERS, Sandwich, inflation
from oddsmith.covariance.scores import Whitening, triangle_of
from oddsmith.data.sums import Keyed
from oddsmith.design.arrays import Floats
from oddsmith.errors import OddsmithError
from oddsmith.solvers.passes.dataset import Dataset

# HC2 and HC3 need matrices for each cluster. Past this many numbers, clusters take turns.
_MOST_SUMS = 2**22


class Cluster(Sandwich):
    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return fitted.data.sample.clusters is not None

    @cached_property
    def _keys(self) -> Any:
        return self.fitted.data.parts.reduce(_distinct, operator.add).items()[0]

    @property
    def clusters(self) -> int:
        return len(self._keys)

    @property
    def degrees_of_freedom(self) -> float:
        return self.clusters - 1.0

    def meat(self) -> Floats:
        if self.clusters < 2:
            raise OddsmithError("Clustered errors need two or more clusters. Check that column.")
        fitted, whitening, rank = self.fitted, self.whitening, len(self.whitening.root)
        if fitted.robust in POWERS:
            turns = -(-self.clusters * 2 * rank**2 // _MOST_SUMS)
            shares = np.array_split(self._keys, min(turns, self.clusters))
            return triangle_of(*(self._corrected(each[0], each[-1]) for each in shares))
        scores = whitening.total(fitted.data, partial(_scores, whitening), operator.add).items()[1]
        freedom = (fitted.units - 1) / (fitted.units - rank) if fitted.robust == "HC1" else 1.0
        return scores * np.sqrt(self.clusters / (self.clusters - 1) * freedom)

    def _corrected(self, first: Any, last: Any) -> Floats:
        """With a power of I - H on each cluster's residuals, worked out among the coefficients."""
        of_batch, rank = partial(_products, self.whitening, first, last), len(self.whitening.root)
        totals = self.whitening.total(self.fitted.data, of_batch, operator.add).items()[1]
        information, gram, curved, scores = np.split(totals, [rank, 2 * rank, -1], axis=2)
        leverages, axes = np.linalg.eigh(information)
        safe = np.maximum(leverages, 1e-8)[..., None]
        excess = (inflation(safe, str(self.fitted.robust)) - 1) / safe
        scores = scores + gram @ (axes @ (excess * (axes.swapaxes(1, 2) @ curved)))
        return triangle_of(scores[..., 0])


def _distinct(part: Dataset) -> Keyed:
    keys = np.unique(np.asarray(part.clusters))
    return Keyed.distinct(keys, np.empty((len(keys), 0)))


def _scores(whitening: Whitening, batch: Dataset) -> Keyed:
    return Keyed.of(batch.clusters, whitening(batch).scores(batch.weights))


def _products(whitening: Whitening, first: Any, last: Any, batch: Dataset) -> Keyed:
    """For the clusters with keys in a range, the sums that `_corrected` takes apart."""
    keys, rank = np.asarray(batch.clusters), len(whitening.root)
    chosen = np.flatnonzero((first <= keys) & (keys <= last))
    chosen = chosen[np.argsort(keys[chosen])]
    distinct, starts, sizes = np.unique(keys[chosen], return_index=True, return_counts=True)
    totals = np.empty((len(distinct), rank, 2 * rank + 2))
    if len(chosen):
        rows, residual, curvature = whitening(batch := batch.take(chosen))
        others = batch.weighted(np.vstack([curvature * rows, rows, curvature * residual, residual]))
        for size in np.unique(sizes):  # Clusters of one size make one stack of products.
            members = starts[sizes == size, None] + np.arange(size)
            totals[sizes == size] = rows.T[members].swapaxes(1, 2) @ others.T[members]
    return Keyed.distinct(distinct, totals)
