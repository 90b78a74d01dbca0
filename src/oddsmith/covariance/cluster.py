"""The sandwich for rows that are independent only between clusters."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.sandwich import POWERS, Sandwich, inflation
from oddsmith.covariance.scores import LevelEntries, Meat, Whitening
from oddsmith.data import KeyedSums, added
from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families.base import Family
from oddsmith.glm.sums import EXACT, pass_sums
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.util.caching import cached_property

# HC2 and HC3 need matrices for each cluster. Past this many numbers, clusters take turns.
_MOST_SUMS = 2**22
# With fewer clusters, the plain sandwich is too small and its intervals too narrow.
FEW_CLUSTERS = 50
# With this leverage on some direction, a cluster decides it alone.
_ALONE = 1 - 1e-7


def usual_errors(
    data: RowSource, family: Family, estimate: Estimate
) -> Literal["HC0", "HC1", "HC3"]:
    """The kind of robust errors that is used unless another is asked for."""
    clusters = data.sample.clusters
    if clusters is None or estimate.coefficients.size > MOST_FOR_A_MATRIX:
        return family.robust_errors
    is_few = len(np.unique(clusters[:: len(clusters) // 1000 + 1])) < FEW_CLUSTERS  # Spares a pass.
    is_few = is_few and len(data.parts.reduce(_distinct, operator.add).items()[0]) < FEW_CLUSTERS
    return "HC3" if is_few else family.robust_errors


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

    @property
    def factor(self) -> float:
        if self.fitted.basis is not None and self.fitted.robust == "HC0":
            return 1.0  # Liang and Zeger's sandwich has none.
        spent = self.whitening.rank - 1 if self.fitted.robust == "HC1" else 0
        units = self.fitted.units
        return float(
            np.sqrt(self.clusters / (self.clusters - 1) * (units - 1) / (units - 1 - spent))
        )

    def meat(self) -> Meat:
        if self.clusters < 2:
            raise OddsmithError("Clustered errors need two or more clusters. Check that column.")
        fitted = self.fitted
        if fitted.robust in POWERS:
            is_plain = fitted.family.unit == "row" and not fitted.family.by_class
            return self._corrected() if is_plain else self._left_out()
        (scores, levels), factor = self._scores(), self.factor
        if levels:
            # A level's residuals sum to zero, so one that lies in a single cluster adds nothing.
            fewest_clusters = 1 if fitted.estimate.weak_prior else 2
            spread = np.bincount(levels.columns)[levels.columns] >= fewest_clusters
            rows, columns, values = levels.rows, levels.columns, levels.values * factor
            levels = LevelEntries(rows[spread], columns[spread], values[spread], levels.width)
        return Meat.of(scores * factor, levels)

    def _scores(self) -> tuple[Floats, LevelEntries | None]:
        """Each cluster's score: in the shared coordinates, and in those of its levels, in order."""
        whitening, width = self.whitening, self.whitening.coefficients.size
        if whitening.diagonal is None:
            totals = whitening.total(self.fitted.data, whitening.totals, operator.add).items()[1]
            return whitening.whitened(totals, self.fitted.data.design), None
        of_batch = partial(_scores, whitening, self._keys)
        shared, *own = whitening.total(self.fitted.data, of_batch, added)
        if not own:
            return shared.items()[1], None
        pairs, values = own[0].items()
        return shared.items()[1], LevelEntries(pairs // width, pairs % width, values, width)

    def _corrected(self) -> Meat:
        """HC2 or HC3, which multiply each cluster's residuals by a power of `I - H`.

        The power is taken among the coefficients, so its cost does not grow with a cluster's rows.
        """
        whitening, kind, shared = self.whitening, str(self.fitted.robust), len(self.whitening.root)
        levels = None if whitening.diagonal is None else self._scores()[1]
        slots = levels and _Slots.of(self._keys, levels, shared)
        rank = slots.rank if slots else shared
        if rank > MOST_FOR_A_MATRIX:
            raise OddsmithError(
                f"{kind} takes at most {MOST_FOR_A_MATRIX:,} coefficients in one cluster, and one "
                f"here has {rank:,}. Use covariance='HC1'."
            )

        def of_share(keys: Any) -> tuple[Floats, Indices]:
            of_batch = partial(_products, whitening, slots, keys[0], keys[-1])
            totals = whitening.total(self.fitted.data, of_batch, operator.add).items()[1]
            information, gram, curved, scores = np.split(totals, [rank, 2 * rank, -1], axis=2)
            leverages, axes = np.linalg.eigh(information)
            safe = np.maximum(leverages, 1e-8)[..., None]
            excess = (_inflation(safe, kind) - 1) / safe
            scores = scores + gram @ (axes @ (excess * (axes.swapaxes(1, 2) @ curved)))
            rows, owners = self._with_lone_axes(scores[..., 0], leverages, axes)
            return rows, np.searchsorted(self._keys, keys[owners])

        turns = min(-(-self.clusters * 2 * rank**2 // _MOST_SUMS), self.clusters)
        shares = map(of_share, np.array_split(self._keys, turns))
        scores, owners = map(np.concatenate, zip(*shares, strict=True))
        if levels and slots:
            sizes = np.bincount(levels.rows, minlength=self.clusters)[owners]
            rows = np.repeat(np.arange(len(owners)), sizes)
            within = np.arange(len(rows)) - np.searchsorted(rows, rows)
            columns = levels.columns[np.searchsorted(levels.rows, owners[rows]) + within]
            levels = LevelEntries(rows, columns, scores[rows, shared + within], levels.width)
        return Meat.of(scores[:, :shared], levels)

    def _with_lone_axes(
        self, scores: Floats, leverages: Floats, axes: Floats
    ) -> tuple[Floats, Indices]:
        """The clusters' scores and some more rows of the meat, with the cluster of each.

        What one cluster alone decides leaves no residual, so a sandwich would take it to be known
        exactly. The model's own variance stands in for it.
        """
        fitted, (owners, which) = self.fitted, np.nonzero(leverages > _ALONE)
        weight = fitted.data.total_weight / fitted.units if fitted.sampled else 1.0
        variance = fitted.dispersion if fitted.family.has_dispersion else weight
        lone = axes[owners, :, which] * np.sqrt(variance)
        return np.vstack([scores, lone]), np.r_[: len(scores), owners]

    def _left_out(self) -> Meat:
        """The same for any other likelihood. HC3 is a Newton step to the fit without a cluster."""
        whitening, fitted = self.whitening.all_shared(), self.fitted
        if (rank := len(whitening.root)) ** 2 * self.clusters > 16 * _MOST_SUMS:
            raise OddsmithError(
                f"{fitted.robust} is too much work for {rank:,} coefficients and "
                f"{self.clusters:,} clusters of this model. Use covariance='HC1'."
            )
        totals = whitening.total(fitted.data, partial(_own_sums, whitening), operator.add)
        information, scores = np.split(totals.items()[1], [rank], axis=2)
        leverages, axes = np.linalg.eigh(information)
        factors = _inflation(leverages, str(fitted.robust))[..., None]
        scores = (axes @ (factors * (axes.swapaxes(1, 2) @ scores)))[..., 0]
        return Meat.of(self._with_lone_axes(scores, leverages, axes)[0])


def _inflation(leverages: Floats, kind: str) -> Floats:
    """What one cluster alone decides has no residual, and so nothing to inflate."""
    return inflation(np.where(leverages > _ALONE, 0.0, leverages), kind)


def _own_sums(whitening: Whitening, batch: Dataset) -> KeyedSums:
    """For each cluster, its information and beside that its score."""
    coefficients = batch.design.working(whitening.coefficients)
    root = batch.design.working(whitening.root).reshape(-1, coefficients.size)
    keys, member = np.unique(np.asarray(batch.clusters), return_inverse=True)
    totals = []
    for rows in np.split(np.argsort(member, kind="stable"), np.bincount(member).cumsum()[:-1]):
        sums = pass_sums(batch.take(rows, True), whitening.family, coefficients, EXACT)
        assert sums.gram is not None
        gram = sums.gram.reshape(coefficients.size, -1)
        totals.append(root @ np.column_stack([gram @ root.T, sums.gradient.ravel()]))
    return KeyedSums.distinct(keys, np.array(totals))


@dataclass(frozen=True)
class _Slots:
    """A cluster needs coordinates for its own levels alone. They follow the shared ones."""

    keys: Any
    pairs: Indices
    places: Indices
    """The coordinate of each pair of a cluster and a level."""

    @classmethod
    def of(cls, keys: Any, levels: LevelEntries, shared: int) -> "_Slots":
        within = np.arange(len(levels.rows)) - np.searchsorted(levels.rows, levels.rows)
        return cls(keys, levels.rows * levels.width + levels.columns, shared + within)

    @property
    def rank(self) -> int:
        return int(self.places.max()) + 1

    def extended(self, rows: Floats, levels: LevelEntries, batch: Dataset) -> Floats:
        rows = np.pad(rows, [(0, self.rank - len(rows)), (0, 0)])
        places = self.places[np.searchsorted(self.pairs, _pairs(self.keys, levels, batch))]
        rows[places, levels.rows] = levels.values
        return rows


def _distinct(part: Dataset) -> KeyedSums:
    keys = np.unique(np.asarray(part.clusters))
    return KeyedSums.distinct(keys, np.empty((len(keys), 0)))


def _pairs(keys: Any, levels: LevelEntries, batch: Dataset) -> Indices:
    """For each entry, a number for its cluster and its level together."""
    clusters = np.searchsorted(keys, np.asarray(batch.clusters)[levels.rows])
    return clusters * levels.width + levels.columns


def _scores(whitening: Whitening, keys: Any, batch: Dataset) -> list[KeyedSums]:
    found = whitening(batch)
    totals = [KeyedSums.of(batch.clusters, found.scores(batch.weights))]
    if levels := whitening.levels(batch):
        scores = levels.times(batch.weighted(found.residual)).values
        totals.append(KeyedSums.of(_pairs(keys, levels, batch), scores))
    return totals


def _products(
    whitening: Whitening, slots: _Slots | None, first: Any, last: Any, batch: Dataset
) -> KeyedSums:
    """For the clusters with keys in a range, the sums that `_corrected` takes apart."""
    keys, rank = np.asarray(batch.clusters), slots.rank if slots else len(whitening.root)
    chosen = np.flatnonzero((first <= keys) & (keys <= last))
    chosen = chosen[np.argsort(keys[chosen])]
    distinct, starts, sizes = np.unique(keys[chosen], return_index=True, return_counts=True)
    totals = np.empty((len(distinct), rank, 2 * rank + 2))
    if len(chosen):
        batch = batch.take(chosen)
        rows, residual, curvature = whitening(batch)
        if slots and (levels := whitening.levels(batch)):
            rows = slots.extended(rows, levels, batch)
        others = batch.weighted(np.vstack([curvature * rows, rows, curvature * residual, residual]))
        for size in np.unique(sizes):  # Clusters of one size make one stack of products.
            members = starts[sizes == size, None] + np.arange(size)
            totals[sizes == size] = rows.T[members].swapaxes(1, 2) @ others.T[members]
    return KeyedSums.distinct(distinct, totals)
