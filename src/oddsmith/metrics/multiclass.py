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
    """What `Model.evaluate` returns for a model of several classes that have no order.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        auc: The mean, over the classes that occur, of each one's AUC against the rest.
        log_loss: The mean of minus the log of the probability given to the true class.
        brier: The mean squared error of the probabilities, summed over the classes.
        accuracy: The share of rows that are predicted rightly.

    Examples:
        >>> found = oddsmith.fit(patients, formula="size ~ age + nodes").evaluate(new_patients)
        >>> round(found.auc, 2), round(found.accuracy, 2)
        (0.62, 0.62)
    """

    FIGURES: ClassVar[tuple[str, ...]] = ("auc", "log_loss", "brier", "accuracy")
    VALIDATED = FIGURES

    _earlier: tuple[Sequence[Binary], ...] = ()
    """The rows that have been pooled. They can be only as each class against the rest."""

    @cached_property
    def auc(self) -> float:
        """The mean, over the classes that occur, of each one's against the rest."""
        aucs = [each.auc for each in self.by_class().values()]
        return np.nan if np.isnan(aucs).all() else float(np.nanmean(aucs))

    def by_class(self) -> dict[Any, Binary]:
        """Evaluate each class against the rest or, for an ordinal model, the classes at each cut.

        Returns:
            A dict with a `Binary` for each class. For an ordinal model it has one for each cut,
            under a name such as "over 2", whose event is any higher class.

        Examples:
            >>> found = oddsmith.fit(patients, formula="size ~ age + nodes").evaluate(new_patients)
            >>> {label: round(each.auc, 2) for label, each in found.by_class().items()}
            {'21 to 50': 0.53, 'over 50': 0.71, 'up to 20': 0.62}
        """
        against = Outcome(self.outcome.column, "logistic", (False, True), True)
        found = {}
        for place, (label, (own, log_odds)) in enumerate(self._sides().items()):
            rows = replace(self.scored, response=own, predictor=log_odds, count=0)
            latest = Binary(against, rows, on_training_rows=self.on_training_rows)
            whole = latest._joined([each[place] for each in self._earlier])
            found[label] = replace(whole, scored=replace(whole.scored, count=self.rows))
        return found

    def _sides(self) -> dict[Any, tuple[Any, Any]]:
        """The response and the log odds of each two-class question by which it is judged."""
        shares = np.clip(self.outcome.distribution.mean(self.predictor), 1e-300, 1 - 1e-16)
        sides = zip(1.0 * self.response, LOGISTIC.predictor_at(shares), strict=True)
        return dict(zip(self.outcome.classes, sides, strict=True))

    def _sums(self) -> dict[str, Any]:
        return super()._sums() | {"confusion": self._confusion()}

    def _reduced(self, room: int) -> Self:
        classes = [each._pooled(room // len(self.predictor)) for each in self.by_class().values()]
        return replace(self, scored=self.scored.take(np.arange(0)), _earlier=(classes,))

    def _joined(self, others: Sequence[Self]) -> Self:
        earlier = tuple(each for part in (self, *others) for each in part._earlier)
        return replace(super()._joined(others), _earlier=earlier)


class Ordered(Multiclass):
    """What `Model.evaluate` returns for an ordinal model, which is judged at each cut.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        auc: The mean, over the cuts, of the AUC of the higher classes against the lower.
        log_loss: The mean of minus the log of the probability given to the true class.
        brier: The mean squared error of the probabilities, summed over the classes.
        accuracy: The share of rows that are predicted rightly.
        calibration_slope: The mean of the slopes at the cuts. It is ideally 1.

    Examples:
        >>> wine = "examples/studies/wine.csv"
        >>> found = oddsmith.fit(wine, formula="rating ~ temp", family="ordinal").evaluate(wine)
        >>> round(found.auc, 2), list(found.by_class())
        (0.76, ['over 1', 'over 2', 'over 3', 'over 4'])
    """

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
