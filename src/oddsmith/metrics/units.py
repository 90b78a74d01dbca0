"""What was drawn independently: counted cases, sampled rows or clusters. Intervals rest on it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from oddsmith.design.arrays import Floats, Indices
from oddsmith.schema.rows import Rows


@dataclass(frozen=True)
class Units:
    cases: Floats
    """How many each row is: its weight if that is a frequency, and one if it was sampled."""
    clusters: Indices | None = None

    def take(self, rows: Indices) -> "Units":
        return Units(self.cases[rows], None if self.clusters is None else self.clusters[rows])

    def reach(self, influence: Floats, level: float, strata: Indices | None = None) -> float:
        """Half an interval's width, from each row's weighted influence on the figure.

        Cases are taken as drawn within `strata`, and clusters as drawn whole. NaN with only one.
        """
        if self.clusters is None:
            strata = np.zeros(len(influence), np.intp) if strata is None else strata
            sizes, degrees = np.bincount(strata, self.cases), np.inf
            factors = sizes / np.where(sizes > 1, sizes - 1, np.nan)
            variance = factors @ np.bincount(strata, influence**2 / self.cases)
        else:
            totals = np.bincount(self.clusters, influence)
            degrees = int(np.count_nonzero(np.bincount(self.clusters))) - 1
            variance = totals @ totals * (degrees + 1) / (degrees or np.nan)
        return float(stdtrit(degrees, (1 + level) / 2) * np.sqrt(variance))


def sampled_cases(rows: Rows) -> Floats:
    """For each of `rows.one_outcome_each()` under sampling weights: one, or its trials."""
    trials = replace(rows, weights=None).one_outcome_each().weight_values()
    return np.ones(rows.table.rows) if trials is None else trials


def units_of(rows: Rows, weighting: str) -> Units | None:
    """Of `rows.one_outcome_each()`. `None` if each weight is so many independent cases."""
    sampled = weighting == "sampling" and rows.weights is not None
    if not sampled and rows.cluster is None:
        return None
    single, clusters = rows.one_outcome_each(), None
    if single.cluster is not None:
        labels = single.cluster.labels()
        # A row whose cluster is not known is one by itself.
        alone = len(labels.levels) + np.arange(len(labels.codes))
        clusters = np.where(labels.codes < 0, alone, labels.codes)
    counted = single.weight_values()
    return Units(sampled_cases(rows) if sampled or counted is None else counted, clusters)
