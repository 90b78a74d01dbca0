"""Linearised errors for a sample that was drawn by strata and clusters, as in R's survey.

They are of the coefficients, and of any total over the rows.
"""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.cluster import Cluster
from oddsmith.covariance.sandwich import Sandwich
from oddsmith.covariance.scores import Meat, Whitening
from oddsmith.data import KeyedSums
from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing


@dataclass(frozen=True)
class SampleDesign:
    """How a survey was drawn, with an entry for each stratum.

    Without strata there is one entry, and without clusters each row is a cluster.
    """

    keys: Any
    sizes: Indices
    """How many clusters were drawn, including any of which the fit has no row."""
    fractions: Floats
    """Their share of the population's, or 0."""
    names: tuple[str, ...]

    @classmethod
    def simple(cls, rows: int) -> "SampleDesign":
        return cls(np.zeros(1, np.uint64), np.array([rows]), np.zeros(1), ("",))

    @property
    def factors(self) -> Floats:
        return np.sqrt((1 - self.fractions) * self.sizes / np.maximum(self.sizes - 1, 1))

    def deviations(self, totals: Floats, strata: Indices) -> Floats:
        """Clusters' totals less their strata's means, scaled to square and sum to the variance."""
        means = np.zeros((len(self.sizes), totals.shape[1]))
        np.add.at(means, strata, totals)
        means /= self.sizes[:, None]
        # A cluster that has no row here has a total of zero.
        lacking = self.sizes - np.bincount(strata, minlength=len(self.sizes))
        absent = means * (self.factors * np.sqrt(lacking))[:, None]
        return np.vstack([(totals - means[strata]) * self.factors[strata, None], absent])


class Unstratified(Sandwich):
    """With one stratum the scores add up to nothing, so only the sandwich's factor differs."""

    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return fitted.design is not None and fitted.data.sample.clusters is None

    @property
    def factor(self) -> float:
        return float(self.fitted.design.factors[0])

    @property
    def degrees_of_freedom(self) -> float:
        return self.fitted.units - 1.0


class Clustered(Cluster):
    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return fitted.design is not None and fitted.data.sample.strata is None

    @property
    def factor(self) -> float:
        return float(self.fitted.design.factors[0])


class Stratified(Sandwich):
    """Each cluster's score is taken about its stratum's mean."""

    @staticmethod
    def applies(fitted: Fitted) -> bool:
        return fitted.design is not None and fitted.data.sample.strata is not None

    @cached_property
    def whitening(self) -> Whitening:
        whitening = Whitening.of(self.fitted.family, self.fitted.estimate)
        if whitening.rank > MOST_FOR_A_MATRIX:
            raise OddsmithError(
                f"A stratified survey takes at most {MOST_FOR_A_MATRIX:,} coefficients. Group the "
                "rarer levels."
            )
        return whitening.all_shared()

    @cached_property
    def _totals(self) -> tuple[Floats, Indices]:
        """Each cluster's score, and its stratum."""
        of_batch = partial(_scores, self.whitening, self.fitted.design.keys)
        totals = self.whitening.total(self.fitted.data, of_batch, operator.add).items()[1]
        return totals[:, :-2], np.rint(totals[:, -2] / totals[:, -1]).astype(np.intp)

    @property
    def clusters(self) -> int:
        return len(self._totals[1])

    @property
    def strata(self) -> int:
        return len(np.unique(self._totals[1]))

    @property
    def degrees_of_freedom(self) -> float:
        return max(self.clusters - self.strata, 1.0)

    def meat(self) -> Meat:
        (scores, strata), design = self._totals, self.fitted.design
        present = np.bincount(strata, minlength=len(design.sizes))
        if (lonely := (present > 0) & (design.sizes == 1) & (design.fractions < 1)).any():
            names = listing(design.names[at] for at in np.flatnonzero(lonely))
            raise OddsmithError(
                f"A stratum with only one cluster gives no estimate of its variance, and {names} "
                "has only one. Merge it with a similar stratum or, if that cluster was certain to "
                "be drawn, give it an fpc of 1. To fit some of the rows, keep them all and use "
                "subpopulation=."
            )
        return Meat.of(design.deviations(scores, strata))


def _scores(whitening: Whitening, keys: Any, batch: Dataset) -> KeyedSums:
    places = np.searchsorted(keys, np.asarray(batch.strata))
    scores = whitening(batch).scores(batch.weights)
    return KeyedSums.of(batch.clusters, np.column_stack([scores, places, np.ones(len(places))]))


@dataclass(frozen=True)
class UnitTotals:
    """The totals of some weighted values by independent unit, which is a cluster or else a row."""

    squares: Floats
    """For each kind of value, or each pair of kinds, from the rows that are units of their own."""
    by_cluster: KeyedSums | None = None
    """The values, and after them the place of the stratum and a count by which to divide it."""

    def __add__(self, other: "UnitTotals") -> "UnitTotals":
        both = self.by_cluster and other.by_cluster and self.by_cluster + other.by_cluster
        return UnitTotals(self.squares + other.squares, both)

    def variances(self, design: SampleDesign | None) -> Floats:
        """Or their covariance, if they were `crossed`. Each must sum to zero over the rows."""
        if self.by_cluster is None:
            return self.squares * (design.factors[0] ** 2 if design else 1.0)
        totals = self.by_cluster.items()[1]
        strata = np.rint(totals[:, -2] / totals[:, -1]).astype(np.intp)
        design = design or SampleDesign.simple(len(totals))
        return _products(design.deviations(totals[:, :-2], strata), self.squares.ndim > 1)


def _products(values: Floats, crossed: bool) -> Floats:
    return values.T @ values if crossed else np.sum(values**2, axis=0)


@dataclass(frozen=True)
class Units:
    """Which of some rows were drawn together."""

    clusters: Indices | None
    strata: Indices
    """Each row's place among those of the design."""
    starts: Indices
    """The first of the rows that each of the user's became, as a row of trials becomes two."""
    copies: Floats
    """How many independent rows each of the user's stands for."""

    def totals(self, values: Floats, crossed: bool = False) -> UnitTotals:
        """From a row of weighted values for each row."""
        if self.clusters is None:
            own = (
                values if len(values) == len(self.starts) else np.add.reduceat(values, self.starts)
            )
            return UnitTotals(_products(own / np.sqrt(self.copies)[:, None], crossed))
        columns = np.column_stack([values, self.strata, np.ones(len(values))])
        return UnitTotals(_products(values[:0], crossed), KeyedSums.of(self.clusters, columns))
