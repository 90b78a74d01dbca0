"""How well scores put events above other rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats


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

    def auc_interval(self, level: float = 0.95) -> tuple[float, float]:
        """DeLong's, from how much the share of pairs won varies among the rows of each class."""
        events, others = self.events.sum(), self.others.sum()
        if min(events, others) <= 1:
            return np.nan, np.nan
        lost = self.sensitivity - self.events / events / 2
        variance = self.events @ (self._beaten - self.auc) ** 2 / (events * (events - 1))
        variance += self.others @ (lost - self.auc) ** 2 / (others * (others - 1))
        reach = float(ndtri((1 + level) / 2) * np.sqrt(variance))
        return max(self.auc - reach, 0.0), min(self.auc + reach, 1.0)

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


def _running_share(weights: Floats) -> Floats:
    running = np.cumsum(weights)
    return running / (running[-1] or np.nan)
