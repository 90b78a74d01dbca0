"""Weighted rows of an outcome and its prediction: all that a figure needs to know of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from oddsmith.io.columns import Column
from oddsmith.linalg.arrays import Floats, Indices

# However many clusters and folds share the room, each keeps the outline of its predictions.
_FEWEST_CELLS = 16


@dataclass(frozen=True)
class Scored:
    response: Floats
    predictor: Floats
    weights: Floats
    cases: Floats | None = None
    """How many independent cases each row is. `None` means that its weight says so."""
    clusters: Any = None
    """A key for each row's cluster, which is the same in every part of the data."""
    folds: Indices | None = None
    """Which fit made each prediction, in cross-validation. A fit's errors run against those of the
    rows it lacked, so figures that compare rows with each other do so within a fold."""
    subgroups: Column | None = None
    """Each row's subgroup, with the user's row as its origin. Joined parts have none."""
    count: int = 0
    """How many of the user's rows these are."""

    @staticmethod
    def joined(parts: Sequence["Scored"]) -> "Scored":
        joined: list[Any] = [
            None if any(each is None for each in arrays) else np.concatenate(arrays, axis=-1)
            for arrays in zip(*(part._arrays for part in parts), strict=True)
        ]
        return replace(Scored(*joined), count=sum(part.count for part in parts))

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.response, self.predictor, self.weights, self.cases, self.clusters, self.folds

    def take(self, rows: Indices) -> "Scored":
        taken: list[Any] = [None if each is None else each[..., rows] for each in self._arrays]
        taken += [self.subgroups and self.subgroups.take(rows), self.count]
        return Scored(*taken)

    def reweighted(self, shares: Floats) -> "Scored":
        cases = None if self.cases is None else self.cases * shares
        return replace(self, weights=self.weights * shares, cases=cases)

    @property
    def cases_or_weights(self) -> Floats:
        return self.weights if self.cases is None else self.cases

    @property
    def counted(self) -> Floats:
        """The weights, on the scale on which they add up to the cases."""
        if self.cases is None:
            return self.weights
        return self.weights * (self.cases.sum() / self.weights.sum())

    def pooled(self, room: int, kinds: Indices) -> "Scored":
        """About `room` rows, each the mean of some with nearly the same prediction.

        Rows of different `kinds`, clusters or folds are kept apart. Every kind counts equally in
        placing the cells, so rare events are still told from their neighbours.
        """
        group = kinds
        for keys in self.clusters, self.folds:
            if keys is not None:
                distinct, member = np.unique(keys, return_inverse=True)
                group = _renumbered(group * len(distinct) + member)
        cells = max(room // (int(group.max()) + 1), _FEWEST_CELLS)
        say = self.weights / np.bincount(kinds, self.weights)[kinds]
        cell = _renumbered(group * cells + quantile_cells(self.predictor, say, cells))
        weights: Any = np.bincount(cell, self.weights)
        one = np.empty(len(weights), np.intp)
        one[cell] = np.arange(len(cell))

        def mean(values: Floats) -> Floats:
            # About one of the values, so that those that tie still do, to the last bit.
            gaps = values - values[one][cell]
            return values[one] + np.bincount(cell, self.weights * gaps) / weights

        # Kish's effective number, which leaves the variance of any weighted sum as it was.
        squares = None if self.cases is None else np.bincount(cell, self.weights**2 / self.cases)
        return Scored(
            mean(self.response),
            mean(self.predictor),
            weights,
            None if squares is None else weights**2 / squares,
            None if self.clusters is None else self.clusters[one],
            None if self.folds is None else self.folds[one],
            count=self.count,
        )

    def reach(self, influence: Floats, level: float, strata: Indices | None = None) -> float:
        """Half the width of a figure's interval, from each row's weighted influence on it."""
        error, degrees = self.standard_error(influence, strata)
        return float(stdtrit(degrees, (1 + level) / 2) * error)

    def standard_error(self, influence: Floats, strata: Indices | None) -> tuple[float, float]:
        """A figure's standard error and its degrees of freedom, from each row's weighted influence.

        Cases are taken as drawn within `strata`, and clusters as drawn whole. With only one case or
        cluster it is NaN.
        """
        strata = np.zeros(len(influence), np.intp) if strata is None else strata
        if self.clusters is None:
            cases = self.cases_or_weights
            sizes, degrees = np.bincount(strata, cases), np.inf
            factors = sizes / np.where(sizes > 1, sizes - 1, np.nan)
            variance = factors @ np.bincount(strata, influence**2 / cases)
        else:
            # Influence adds up to nothing in a stratum, but for a bias that pooling leaves.
            bias = np.bincount(strata, influence) / np.bincount(strata, self.weights)
            cluster = np.unique(self.clusters, return_inverse=True)[1]
            totals = np.bincount(cluster, influence - self.weights * bias[strata])
            degrees = len(totals) - 1
            variance = totals @ totals * (degrees + 1) / (degrees or np.nan)
        return float(np.sqrt(variance)), degrees


def quantile_cells(values: Floats, weights: Floats, cells: int) -> Indices:
    """Each value's cell, among so many of about equal weight. A common value has one to itself."""
    place = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(place, weights)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.minimum(cells * middles, cells - 1).astype(np.intp)[place]


def _renumbered(codes: Indices) -> Indices:
    """The codes in the same order, with no number unused."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
