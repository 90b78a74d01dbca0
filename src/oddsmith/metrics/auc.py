"""The AUC, with DeLong's interval and test, and the other figures of how well scores rank rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, stdtr, stdtrit

from oddsmith.linalg.arrays import Floats
from oddsmith.metrics.scored import Scored
from oddsmith.util.caching import cached_property


@dataclass(frozen=True)
class Ranking:
    """The weight of events and of other rows at each distinct score, from the highest down."""

    scores: Floats
    events: Floats
    others: Floats

    @classmethod
    def of(cls, rows: Scored) -> "Ranking":
        order = np.argsort(-rows.predictor)
        ranked = rows.predictor[order]
        starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
        events, others = ((rows.weights * at)[order] for at in (rows.response, 1 - rows.response))
        return cls(ranked[starts], np.add.reduceat(events, starts), np.add.reduceat(others, starts))

    @property
    def has_both(self) -> bool:
        return bool(self.events.any() and self.others.any())

    @cached_property
    def sensitivity(self) -> Floats:
        """The sensitivity at each score, if every row from there up is called an event."""
        return _running_share(self.events)

    @cached_property
    def false_positive_rate(self) -> Floats:
        return _running_share(self.others)

    @cached_property
    def auc(self) -> float:
        """The chance that an event outscores another row, with ties counting half."""
        if not self.has_both:
            return np.nan
        beaten = 1 - self.false_positive_rate + self.others / self.others.sum() / 2
        return float(self.events @ beaten / self.events.sum())

    def partial_auc(self, low: float, high: float) -> float:
        """The area under the ROC curve between two specificities."""
        rates, heights = np.append(0, self.false_positive_rate), np.append(0, self.sensitivity)
        inside = np.clip(rates, 1 - high, 1 - low)
        along = ((inside[:-1] + inside[1:]) / 2 - rates[:-1]) / np.maximum(np.diff(rates), 1e-300)
        return float(np.diff(inside) @ (heights[:-1] + along.clip(0, 1) * np.diff(heights)))

    @property
    def is_separated(self) -> bool:
        """Whether some score has all the events on one side of it, and the rest on the other."""
        events, others = np.flatnonzero(self.events), np.flatnonzero(self.others)
        return self.has_both and bool(events[-1] < others[0] or others[-1] < events[0])

    @property
    def pairs(self) -> float:
        """The number of pairs of an event and another row."""
        return float(self.events.sum() * self.others.sum())

    def called(self, weights: Floats, cuts: Floats) -> Floats:
        """How much of the events, or of the others, has a risk of at least each cut."""
        return np.r_[0, np.cumsum(weights)][np.searchsorted(-expit(self.scores), -cuts, "right")]

    def excess_wins(self, rows: Scored, auc: float) -> Floats:
        """For each row, how many more of its pairs are in order than `auc` says."""
        ranks = -self.scores, -rows.predictor
        ends = np.searchsorted(*ranks, side="left"), np.searchsorted(*ranks, side="right")
        events, others = (np.r_[0, np.cumsum(side)] for side in (self.events, self.others))
        # Those that tie with a row count half.
        above, ahead = ((side[ends[0]] + side[ends[1]]) / 2 for side in (events, others))
        return np.where(rows.response, (1 - auc) * others[-1] - ahead, above - auc * events[-1])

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


@dataclass(frozen=True)
class Pairs:
    """The pairs of an event and another row that the AUC is taken over."""

    rankings: dict[int | None, Ranking]
    """The ranking of each fold that has both classes or, failing any, of all the rows."""

    @classmethod
    def of(cls, rows: Scored, whole: Ranking) -> "Pairs":
        rankings: dict[int | None, Ranking] = {}
        for fold in () if rows.folds is None else np.unique(rows.folds).tolist():
            if (ranking := Ranking.of(rows.take(np.flatnonzero(rows.folds == fold)))).has_both:
                rankings[fold] = ranking
        return cls(rankings or {None: whole})

    @cached_property
    def auc(self) -> float:
        """The mean of the folds' AUCs, weighted by their pairs."""
        aucs, pairs = zip(*((each.auc, each.pairs) for each in self.rankings.values()), strict=True)
        return float(np.average(aucs, weights=pairs) if aucs[1:] else aucs[0])

    def mean_curve(self, points: int) -> tuple[Floats, Floats]:
        """The false-positive rates and the sensitivities of the folds' mean ROC curve.

        Folds weigh as they do in `auc`, which is therefore the area under it. They are averaged
        across the diagonal, which keeps the curve in shape when a fold has few of one class.
        """
        sums, rankings = np.linspace(0, 2, points), self.rankings.values()
        curves = [
            np.interp(
                sums,
                np.r_[0, each.false_positive_rate + each.sensitivity],
                np.r_[0, each.sensitivity],
            )
            for each in rankings
        ]
        sensitivity = np.average(curves, axis=0, weights=[each.pairs for each in rankings])
        return sums - sensitivity, sensitivity

    def auc_interval(self, units: Scored, level: float = 0.95) -> tuple[float, float]:
        """The interval, from how much the share of pairs in order varies among the units."""
        if np.isnan(self.auc):
            return np.nan, np.nan
        reach = units.reach(self.influence(units), level, units.response.astype(np.intp))
        low, high = np.clip([self.auc - reach, self.auc + reach], 0, 1).tolist()
        return low, high

    def influence(self, units: Scored) -> Floats:
        wins = np.zeros(len(units.weights))
        for fold, ranking in self.rankings.items():
            rows = np.arange(len(wins)) if fold is None else np.flatnonzero(units.folds == fold)
            wins[rows] = ranking.excess_wins(units.take(rows), self.auc)
        return units.weights * wins / sum(each.pairs for each in self.rankings.values())


def _running_share(weights: Floats) -> Floats:
    running = np.cumsum(weights)
    return running / (running[-1] or np.nan)


@dataclass(frozen=True)
class AucDifference:
    """One model's AUC less another's on the same rows: by DeLong, or Obuchowski for clusters."""

    estimate: float
    error: float
    degrees: float

    @classmethod
    def of(cls, one: Scored, other: Scored) -> "AucDifference":
        first, second = (Pairs.of(rows, Ranking.of(rows)) for rows in (one, other))
        if np.isnan(estimate := first.auc - second.auc):
            return cls(np.nan, np.nan, np.nan)
        influence = first.influence(one) - second.influence(other)
        return cls(estimate, *one.standard_error(influence, one.response.astype(np.intp)))

    def interval(self, level: float) -> tuple[float, float]:
        reach = float(stdtrit(self.degrees, (1 + level) / 2) * self.error)
        return self.estimate - reach, self.estimate + reach

    @property
    def p_value(self) -> float:
        if not self.error:
            return float(not self.estimate)
        return float(2 * stdtr(self.degrees, -abs(self.estimate) / self.error))
