"""The evaluation of a model of several classes: each against the rest, or at each ordered cut."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from oddsmith.glm.families import LOGISTIC
from oddsmith.metrics.binary import Binary
from oddsmith.metrics.evaluation import Classes
from oddsmith.terms.outcome import Outcome
from oddsmith.util.caching import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class Multiclass(Classes):
    """What `Model.evaluate` returns for a model of several classes.

    `by_class()` evaluates each class against the rest, and `confusion()` gives a frame. An ordinal
    model is judged at each cut instead, and also has a `calibration_slope`.

    Attributes:
        rows: How many rows were evaluated.
        auc: The mean, over the classes that occur, of each one's AUC against the rest.
        log_loss: The mean of minus the log of the probability given to the true class.
        brier: The mean squared error of the probabilities, summed over the classes.
        accuracy: The share of rows that are predicted rightly.
    """

    FIGURES: ClassVar[tuple[str, ...]] = ("auc", "log_loss", "brier", "accuracy")
    VALIDATED = FIGURES

    earlier: tuple[Sequence[Binary], ...] = ()
    """The rows that have been pooled. They can be only as each class against the rest."""

    @cached_property
    def auc(self) -> float:
        """The mean, over the classes that occur, of each one's against the rest."""
        aucs = [each.auc for each in self.by_class().values()]
        return np.nan if np.isnan(aucs).all() else float(np.nanmean(aucs))

    def by_class(self) -> dict[Any, Binary]:
        """Each class against the rest."""
        against = Outcome(self.outcome.column, "logistic", (False, True), True)
        found = {}
        for place, (label, (own, log_odds)) in enumerate(self._sides().items()):
            rows = replace(self.scored, response=own, predictor=log_odds, count=0)
            latest = Binary(against, rows, on_training_rows=self.on_training_rows)
            whole = latest.joined([each[place] for each in self.earlier])
            found[label] = replace(whole, scored=replace(whole.scored, count=self.rows))
        return found

    def _sides(self) -> dict[Any, tuple[Any, Any]]:
        """The response and the log odds of each two-class question by which it is judged."""
        shares = np.clip(self.outcome.distribution.mean(self.predictor), 1e-300, 1 - 1e-16)
        sides = zip(1.0 * self.response, LOGISTIC.predictor_at(shares), strict=True)
        return dict(zip(self.outcome.classes, sides, strict=True))

    def _sums(self) -> dict[str, Any]:
        return super()._sums() | {"confusion": self._confusion()}

    def _pooled(self, room: int) -> Self:
        classes = [each.pooled(room // len(self.predictor)) for each in self.by_class().values()]
        return replace(self, scored=self.scored.take(np.arange(0)), earlier=(classes,))

    def joined(self, others: Sequence[Self]) -> Self:
        earlier = tuple(each for part in (self, *others) for each in part.earlier)
        return replace(super().joined(others), earlier=earlier)


class Ordered(Multiclass):
    """Its AUC and its calibration slope are the means of those at the cuts."""

    FIGURES = VALIDATED = (*Multiclass.FIGURES, "calibration_slope")

    @cached_property
    def calibration_slope(self) -> float:
        slopes = [each.calibration_slope for each in self.by_class().values()]
        return np.nan if np.isnan(slopes).all() else float(np.nanmean(slopes))

    def _sides(self) -> dict[Any, tuple[Any, Any]]:
        """Each cut's higher levels against its lower."""
        scores, classes = self.predictor, self.outcome.classes
        return {
            f"over {str(classes[at - 1]).rpartition(' to ')[2]}": (
                1.0 * self.response[at:].sum(axis=0),
                logsumexp(scores[at:], axis=0) - logsumexp(scores[:at], axis=0),
            )
            for at in range(1, len(classes))
        }
