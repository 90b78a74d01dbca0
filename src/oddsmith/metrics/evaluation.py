"""What `evaluate` returns: a summary that merges. A figure is worked out when it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.metrics.calibration import calibration_curve
from oddsmith.metrics.scored import Scored
from oddsmith.terms.outcome import Outcome
from oddsmith.util.caching import cached_property
from oddsmith.util.documented import Documented
from oddsmith.util.wording import printable

if TYPE_CHECKING:
    import pandas as pd

# When rows are pooled, more clusters than this are dealt at random into so many. The variance stays
# unbiased, and a standard error is then uncertain by under 1%.
_MOST_CLUSTERS = 2**13
TITLES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "observed_expected": "Observed / expected",
    "threshold": "Threshold",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "negative_predictive_value": "Neg. predictive value",
    "net_benefit": "Net benefit",
    "approval_rate": "Approval rate",
    "adverse_impact_ratio": "Adverse-impact ratio",
    "deviance": "Mean deviance",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R-squared",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Documented):
    """A figure that the rows cannot give, such as an AUC with one class, is NaN."""

    FIGURES: ClassVar[tuple[str, ...]]
    VALIDATED: ClassVar[tuple[str, ...]]
    """The figures that validation corrects."""

    outcome: Outcome
    scored: Scored
    threshold: float = 0.5
    on_training_rows: bool = False
    """Whether all or most of the rows are those that the model was fitted on."""
    close: float = 1e-3
    """The last step of the calibration fit, in standard errors. Its square bounds the error."""
    _lost: dict[str, Any] = field(default_factory=dict)
    """What pooling the rows has taken from each of the `_sums`. Adding it back keeps them exact."""
    population_rate: float | None = None
    """The event rate that the rows were weighted to, if they were."""

    @property
    def rows(self) -> int:
        return self.scored.count

    @property
    def response(self) -> Floats:
        return self.scored.response

    @property
    def predictor(self) -> Floats:
        return self.scored.predictor

    @property
    def weights(self) -> Floats:
        return self.scored.weights

    def as_data(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in self.FIGURES}
        return {"rows": self.rows, "on_training_rows": self.on_training_rows} | figures

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float] | None:
        """The interval of a figure, if it has one."""
        return None

    def _joined(self, others: Sequence[Self]) -> Self:
        if not others:
            return self
        parts = [self, *others]
        names = {name for part in parts for name in part._lost}
        return replace(
            self,
            scored=Scored.joined([part.scored for part in parts]),
            _lost={name: sum(part._lost.get(name, 0.0) for part in parts) for name in names},
        )

    def _pooled(self, room: int) -> Self:
        """An evaluation of about `room` rows that has the same figures, or very nearly."""
        smaller = replace(self._reduced(room), _lost={})
        kept = smaller._sums()
        return replace(smaller, _lost={name: self._totals[name] - kept[name] for name in kept})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and repr(self.as_data()) == repr(other.as_data())

    def __repr__(self) -> str:
        warning = " (all or mostly the training rows, which flatter the model)"
        lines = [f"{'Rows':23}{self.rows:,}{warning * self.on_training_rows}"]
        if self.outcome.distribution.has_event:
            lines.append(
                f"{'Event':23}{printable(f'{self.outcome.column} is {self.outcome.event}')}"
            )
        if self.population_rate:
            lines.append(f"{'Weighted to':23}an event rate of {100 * self.population_rate:.4g}%")
        for name in filter(TITLES.__contains__, self.FIGURES):
            value = getattr(self, name)
            lines.append(f"{TITLES[name]:23}{self._shown(name, value)}")
        return "\n".join(lines)

    def _shown(self, name: str, value: float) -> str:
        if np.isnan(value):
            return "undefined on these rows"
        if (ends := self.interval(name)) and not np.isnan(ends).any():
            return f"{value:z.4f} (95% interval {ends[0]:z.4f} to {ends[1]:z.4f})"
        return f"{value:.6g}" if name in ("rmse", "mae", "threshold") else f"{value:z.4f}"

    def _mean(self, values: Any) -> float:
        return float(self.weights @ values / self.weights.sum())

    @cached_property
    def _totals(self) -> dict[str, Any]:
        return {name: each + self._lost.get(name, 0.0) for name, each in self._sums().items()}

    def _sums(self) -> dict[str, Any]:
        """The sums over the rows from which the exact figures are worked out."""
        raise NotImplementedError

    def _reduced(self, room: int) -> Self:
        raise NotImplementedError


@dataclass(frozen=True, eq=False, repr=False)
class OnePredictor(Evaluation):
    _by_cluster: Scored | None = None
    """If `scored` is pooled across clusters: the same rows, pooled coarsely within each."""
    _cluster_mask: int = 2**64 - 1
    """The bits of a cluster's key that count."""

    @cached_property
    def units(self) -> Scored:
        """The rows on which intervals rest, as they still show which were drawn together."""
        return self._by_cluster or self.scored

    @property
    def calibration_intercept(self) -> float:
        """The intercept with the slope held at 1. Above 0, the predictions are too low."""
        return self._line[0]

    @property
    def calibration_slope(self) -> float:
        """Below 1, the predictions are too extreme."""
        return self._line[1]

    def calibration_curve(self, level: float = 0.95) -> "pd.DataFrame":
        """The smoothed outcome at each prediction. The two are equal if the model is calibrated.

        Args:
            level: The confidence level of the intervals.

        Returns:
            A frame of the `observed` outcome at each `predicted` one, with its `lower` and `upper`
            ends.

        Examples:
            >>> model.evaluate(new_patients).calibration_curve().head(2).round(2)
               predicted  observed  lower  upper
            0       0.22      0.21   0.13   0.31
            1       0.22      0.21   0.14   0.31
        """
        import pandas as pd

        family = self.outcome.distribution.rowwise
        grid, fitted, reach = calibration_curve(family, self.scored, self.units, level)
        bounds = {"lower": fitted - reach, "upper": fitted + reach}
        curve = {"predicted": grid, "observed": fitted, **bounds}
        return pd.DataFrame({name: family.mean(values) for name, values in curve.items()})

    @cached_property
    def _line(self) -> tuple[float, float]:
        raise NotImplementedError

    def _kinds(self, rows: Scored, room: int) -> Indices:
        """A kind for each row. Rows of different kinds are not pooled."""
        raise NotImplementedError

    def _reduced(self, room: int) -> Self:
        units, mask, rows = self.units, self._cluster_mask, replace(self.scored, clusters=None)
        smaller = replace(self, scored=rows.pooled(room, self._kinds(rows, room)))
        if units.clusters is None:
            return smaller
        clusters = len(np.unique(units.clusters))
        mask = mask if clusters <= _MOST_CLUSTERS else _MOST_CLUSTERS - 1
        units = replace(units, clusters=units.clusters & np.uint64(mask))
        within = units.pooled(room, self._kinds(units, room // clusters))
        return replace(smaller, _by_cluster=within, _cluster_mask=mask)

    def _joined(self, others: Sequence[Self]) -> Self:
        parts, whole = [self, *others], super()._joined(others)
        if not any(part._by_cluster for part in parts):
            return whole
        mask = min(part._cluster_mask for part in parts)
        units = Scored.joined([part.units for part in parts])
        units = replace(units, clusters=units.clusters & np.uint64(mask))
        return replace(whole, _by_cluster=units, _cluster_mask=mask)


class Classes(Evaluation):
    """What the evaluations of models whose outcome is a class share."""

    @property
    def log_loss(self) -> float:
        return float(self._totals["loss"] / self._totals["weight"])

    @property
    def brier(self) -> float:
        """With more than two classes, summed over them."""
        return float(self._totals["brier"] / self._totals["weight"])

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def confusion(self) -> "pd.DataFrame":
        """The weight of each actual class, by the class predicted.

        Returns:
            A frame with a row for each `actual` class and a column for each `predicted` one.

        Examples:
            >>> model.evaluate(new_patients).confusion()
            predicted      0     1
            actual
            0          296.0  35.0
            1          139.0  85.0
        """
        import pandas as pd

        classes = pd.Index(self.outcome.classes)
        return pd.DataFrame(self.counts, classes.rename("actual"), classes.rename("predicted"))

    def as_data(self) -> dict[str, Any]:
        table = {"classes": list(self.outcome.classes), "confusion": self.counts.tolist()}
        return super().as_data() | table

    def __repr__(self) -> str:
        names = [printable(str(label)) for label in self.outcome.classes]
        if len(names) > 12:
            return super().__repr__()
        decimals = (
            0
            if np.allclose(self.counts, self.counts.round())
            else 1 + 2 * (self.counts.sum() < 100)
        )
        cells = [names, *([f"{weight:,.{decimals}f}" for weight in row] for row in self.counts)]
        width = 2 + max(len(cell) for row in cells for cell in row)
        titles = ["Actual, by predicted", *(f"  {name}" for name in names)]
        table = (
            f"{title:21}" + "".join(cell.rjust(width) for cell in row)
            for title, row in zip(titles, cells, strict=True)
        )
        return "\n".join([super().__repr__(), "", *table])

    @cached_property
    def counts(self) -> Floats:
        return self._confusion() + self._lost.get("confusion", 0.0)

    def _confusion(self) -> Floats:
        family, event = self.outcome.class_family, self.outcome.event_place
        actual, size = family.places(self.response, event), len(self.outcome.classes)
        cells = actual * size + family.predicted(self.predictor, event, self.threshold)
        return np.bincount(cells, self.weights, size**2).reshape(size, size) + 0.0

    def _sums(self) -> dict[str, Any]:
        loss, errors, _ = self.outcome.distribution.loss_derivatives(self.predictor, self.response)
        brier = self.weights @ np.atleast_2d(errors**2).sum(axis=0)
        return {"weight": self.weights.sum(), "loss": self.weights @ loss, "brier": brier}
