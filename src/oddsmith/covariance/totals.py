"""The variance of a sum over the rows, under the way in which those rows were drawn."""

from dataclasses import dataclass

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.io.streams.sums import Keyed
from oddsmith.linalg.arrays import Floats, Indices


@dataclass(frozen=True)
class UnitTotals:
    """Of some weighted values, by independent unit: a cluster, or else a row. They add up."""

    squares: Floats
    """For each kind of value, from the rows that are units of their own."""
    by_cluster: Keyed | None = None
    """The values, and after them the place of the stratum and a count by which to divide it."""

    def __add__(self, other: "UnitTotals") -> "UnitTotals":
        both = self.by_cluster and other.by_cluster and self.by_cluster + other.by_cluster
        return UnitTotals(self.squares + other.squares, both)

    def variances(self, design: SampleDesign | None) -> Floats:
        """The values must add up to nothing over all the rows."""
        if self.by_cluster is None:
            return self.squares * (design.factors[0] ** 2 if design else 1.0)
        totals = self.by_cluster.items()[1]
        strata = np.rint(totals[:, -2] / totals[:, -1]).astype(np.intp)
        design = design or SampleDesign.simple(len(totals))
        return np.sum(design.deviations(totals[:, :-2], strata) ** 2, axis=0)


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

    def totals(self, values: Floats) -> UnitTotals:
        """From a row of weighted values for each row."""
        if self.clusters is None:
            return UnitTotals((1 / self.copies) @ np.add.reduceat(values, self.starts) ** 2)
        columns = np.column_stack([values, self.strata, np.ones(len(values))])
        return UnitTotals(np.zeros(values.shape[1]), Keyed.of(self.clusters, columns))
