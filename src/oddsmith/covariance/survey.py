"""Linearised errors for a sample that was drawn by strata and clusters, as in R's survey."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.cluster import Cluster
from oddsmith.covariance.meat import Meat
from oddsmith.covariance.sandwich import Sandwich
from oddsmith.covariance.scores import Whitening
from oddsmith.errors import OddsmithError
from oddsmith.glm.dataset import Dataset
from oddsmith.io.streams.sums import Keyed
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.solve.objective import MOST_FOR_A_MATRIX
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import listing


@dataclass(frozen=True)
class SampleDesign:
    """An entry for each stratum. Without strata there is one, and without clusters a row is one."""

    keys: Any
    sizes: Indices
    """The clusters that were drawn, with those that the fit has no row of."""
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
        """Of clusters' totals from their strata's means. Their squares add up to the variance."""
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


def _scores(whitening: Whitening, keys: Any, batch: Dataset) -> Keyed:
    places = np.searchsorted(keys, np.asarray(batch.strata))
    scores = whitening(batch).scores(batch.weights)
    return Keyed.of(batch.clusters, np.column_stack([scores, places, np.ones(len(places))]))
