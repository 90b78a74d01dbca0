"""How well scores put events above other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.metrics.units import Units


@dataclass(frozen=True)
class Ranking:
    """The weight of events and of other rows at each distinct score, from the highest down."""

    scores: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, response: Floats, scores: Floats, weights: Floats) -> "Ranking":
        order = np.argsort(-scores)
        ranked = scores[order]
        starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
        events, others = ((weights * side)[order] for side in (response, 1 - response))
        return cls(ranked[starts], np.add.reduceat(events, starts), np.add.reduceat(others, starts))

    @property
    def has_both(self) -> bool:
        return bool(self.events.any() and self.others.any())

    @cached_property
    def sensitivity(self) -> Floats:
        """If every row from that score up is called an event."""
        return _running_share(self.events)

    @cached_property
    def false_positive_rate(self) -> Floats:
        return _running_share(self.others)

    @cached_property
    def auc(self) -> float:
        """The chance that an event outscores another row, with ties counting half."""
        return float(self.events @ self._beaten / self.events.sum()) if self.has_both else np.nan

    @property
    def pairs(self) -> float:
        """Of an event and another row."""
        return float(self.events.sum() * self.others.sum())

    def excess_wins(self, response: Floats, scores: Floats, auc: float) -> Floats:
        """For each row that was ranked, how many more of its pairs are in order than `auc` says."""
        place = np.searchsorted(-self.scores, -scores)
        above = np.cumsum(self.events) - self.events / 2
        below = self.others.sum() - np.cumsum(self.others) + self.others / 2
        return np.where(
            response, below[place] - auc * self.others.sum(), above[place] - auc * self.events.sum()
        )

    @property
    def average_precision(self) -> float:
        if not self.events.any():
            return np.nan
        precision = np.cumsum(self.events) / np.cumsum(self.events + self.others)
        return float(self.events @ precision / self.events.sum())

    @property
    def ks(self) -> float:
        """The widest gap between the two classes' distributions of the score."""
        return float(np.abs(self.sensitivity - self.false_positive_rate).max())

    @property
    def _beaten(self) -> Floats:
        return 1 - self.false_positive_rate + self.others / self.others.sum() / 2


@dataclass(frozen=True)
class Pairs:
    """The pairs of an event and another row that the AUC is taken over."""

    response: Floats
    scores: Floats
    weights: Floats
    parts: list[tuple[Any, Ranking]]
    """The rows of each fold that has both classes, ranked. Failing any, all the rows."""

    @classmethod
    def of(
        cls,
        response: Floats,
        scores: Floats,
        weights: Floats,
        folds: Indices | None,
        whole: Ranking,
    ) -> "Pairs":
        parts: list[tuple[Any, Ranking]] = []
        for fold in () if folds is None else np.unique(folds):
            rows = np.flatnonzero(folds == fold)
            if (ranking := Ranking.of(response[rows], scores[rows], weights[rows])).has_both:
                parts.append((rows, ranking))
        return cls(response, scores, weights, parts or [(slice(None), whole)])

    @cached_property
    def auc(self) -> float:
        """Over folds, the mean of theirs by how many pairs each has."""
        if len(self.parts) == 1:
            return self.parts[0][1].auc
        aucs, pairs = zip(*((each.auc, each.pairs) for _, each in self.parts), strict=True)
        return float(np.average(aucs, weights=pairs))

    def auc_interval(self, units: Units, level: float = 0.95) -> tuple[float, float]:
        """From how much the share of pairs in order varies among the units."""
        if np.isnan(self.auc):
            return np.nan, np.nan
        wins = np.zeros(len(self.weights))
        for rows, ranking in self.parts:
            wins[rows] = ranking.excess_wins(self.response[rows], self.scores[rows], self.auc)
        influence = self.weights * wins / sum(ranking.pairs for _, ranking in self.parts)
        reach = units.reach(influence, level, self.response.astype(np.intp))
        low, high = np.clip([self.auc - reach, self.auc + reach], 0, 1).tolist()
        return low, high


def _running_share(weights: Floats) -> Floats:
    running = np.cumsum(weights)
    return running / (running[-1] or np.nan)
