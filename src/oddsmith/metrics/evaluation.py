"""What `evaluate` returns for each family. A figure is worked out when it is first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import expit

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.errors import OddsmithError
from oddsmith.families import LOGISTIC
from oddsmith.metrics.calibration import calibration_curve, calibration_line
from oddsmith.metrics.ranking import Pairs, Ranking
from oddsmith.metrics.units import Units
from oddsmith.schema.outcome import Outcome
from oddsmith.tables.columns import Column
from oddsmith.wording import printable, quote

if TYPE_CHECKING:
    import pandas as pd

_MOST_SUBGROUPS = 1000
TITLES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "threshold": "Threshold",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "net_benefit": "Net benefit",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R-squared",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A figure that the rows cannot give, such as an AUC with one class, is NaN."""

    FIGURES: ClassVar[tuple[str, ...]]
    VALIDATED: ClassVar[tuple[str, ...]]
    """Those that validation corrects."""

    outcome: Outcome
    response: Floats
    predictor: Floats
    weights: Floats
    rows: int
    threshold: float = 0.5
    on_training_rows: bool = False
    """Whether all or most of the rows are those that the model was fitted on."""
    close: float = 1e-3
    """Calibration's last step, in standard errors. It leaves an error of less than its square."""
    units: Units | None = None
    """Unless each weight is so many independent cases."""
    folds: Indices | None = None
    """Which fit made each prediction, in cross-validation. A fit's errors run against those of the
    rows it lacked, so figures that compare rows with each other do so within a fold."""

    @staticmethod
    def of(
        outcome: Outcome, response: Floats, predictor: Floats, weights: Floats | None, **rest: Any
    ) -> Any:
        kind = {"logistic": Binary, "multinomial": Multiclass, "linear": Regression}[outcome.family]
        counts = np.ones(response.shape[-1]) if weights is None else weights
        rest.setdefault("rows", len(counts))
        return kind(outcome, response, predictor, counts, **rest)

    def as_data(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in self.FIGURES}
        return {"rows": self.rows, "on_training_rows": self.on_training_rows} | figures

    def by_level(self, column: Column) -> "pd.DataFrame":
        """The figures for each level of a column that has a value for each row."""
        import pandas as pd

        labels, found = column.labels(), {}
        if len(labels.levels) > _MOST_SUBGROUPS:
            raise OddsmithError(
                f"{quote(column.name)} has {len(labels.levels):,} values, and the limit for "
                f"subgroups is {_MOST_SUBGROUPS:,}. Group them first."
            )
        for code, level in [*enumerate(labels.levels), (-1, "(missing)")]:
            if len(rows := np.flatnonzero(labels.codes == code)):
                count = len(rows if column.origin is None else np.unique(column.origin[rows]))
                found[level] = Evaluation.as_data(replace(self._take(rows), rows=count))
        return pd.DataFrame(list(found.values()), pd.Index(list(found), name=column.name))

    def _take(self, rows: Indices) -> "Evaluation":
        return replace(
            self,
            response=self.response[..., rows],
            predictor=self.predictor[..., rows],
            weights=self.weights[rows],
            units=self.units and self.units.take(rows),
            folds=None if self.folds is None else self.folds[rows],
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Evaluation) and repr(self.as_data()) == repr(other.as_data())

    def __repr__(self) -> str:
        warning = (
            " (all or mostly the training rows, which flatter the model)" * self.on_training_rows
        )
        lines = [f"{'Rows':23}{self.rows:,}{warning}"]
        for name in filter(TITLES.__contains__, self.FIGURES):
            value = getattr(self, name)
            lines.append(f"{TITLES[name]:23}{self._shown(name, value)}")
        return "\n".join(lines)

    def _shown(self, name: str, value: float) -> str:
        if np.isnan(value):
            return "undefined on these rows"
        return f"{value:.6g}" if name in ("rmse", "mae", "threshold") else f"{value:z.4f}"

    def _mean(self, values: Any) -> float:
        return float(self.weights @ values / self.weights.sum())

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        return self.outcome.distribution.terms(self.predictor, self.response)


class _OnePredictor(Evaluation):
    @cached_property
    def calibration_intercept(self) -> float:
        """With the slope held at 1. Above 0, the predictions are too low on the whole."""
        return self._line[0]

    @cached_property
    def calibration_slope(self) -> float:
        """Below 1, the predictions are too extreme."""
        return self._line[1]

    def calibration_curve(self, level: float = 0.95) -> "pd.DataFrame":
        """The smoothed `observed` outcome at each `predicted` one, with its interval."""
        import pandas as pd

        family = self.outcome.distribution
        grid, fitted, reach = calibration_curve(
            family, self.response, self.predictor, self._counted, level, self.units, self.folds
        )
        curve = {
            "predicted": grid,
            "observed": fitted,
            "lower": fitted - reach,
            "upper": fitted + reach,
        }
        return pd.DataFrame({name: family.mean(values) for name, values in curve.items()})

    @cached_property
    def _line(self) -> tuple[float, float]:
        family = self.outcome.distribution
        return calibration_line(
            family, self.response, self.predictor, self._counted, self.close, self.folds
        )

    @property
    def _counted(self) -> Floats:
        """The weights, on the scale on which they add up to the cases."""
        if self.units is None:
            return self.weights
        return self.weights * (self.units.cases.sum() / self.weights.sum())


class _Classes(Evaluation):
    @cached_property
    def log_loss(self) -> float:
        return self._mean(self._terms[0])

    @cached_property
    def brier(self) -> float:
        """With more than two classes, summed over them."""
        return self._mean(np.atleast_2d(self._terms[1] ** 2).sum(axis=0))

    @property
    def accuracy(self) -> float:
        return float(self.counts.trace() / self.counts.sum())

    def confusion(self) -> "pd.DataFrame":
        """The weight of each actual class, by the class predicted."""
        import pandas as pd

        actual, predicted = (
            pd.Index(self.outcome.classes, name=n) for n in ("actual", "predicted")
        )
        return pd.DataFrame(self.counts, actual, predicted)

    def as_data(self) -> dict[str, Any]:
        return super().as_data() | {
            "classes": list(self.outcome.classes),
            "confusion": self.counts.tolist(),
        }

    def __repr__(self) -> str:
        names = [printable(str(label)) for label in self.outcome.classes]
        if len(names) > 12:
            return super().__repr__()
        cells = [names, *([f"{weight:,.8g}" for weight in row] for row in self.counts)]
        width = 2 + max(len(cell) for row in cells for cell in row)
        titles = ["Actual, by predicted", *(f"  {name}" for name in names)]
        table = (
            f"{title:21}" + "".join(cell.rjust(width) for cell in row)
            for title, row in zip(titles, cells, strict=True)
        )
        return "\n".join([super().__repr__(), "", *table])

    def _positions(self) -> tuple[Any, Any]:
        raise NotImplementedError

    @cached_property
    def counts(self) -> Floats:
        (actual, predicted), size = self._positions(), len(self.outcome.classes)
        return (
            np.bincount(actual * size + predicted, self.weights, size**2).reshape(size, size) + 0.0
        )


class Binary(_Classes, _OnePredictor):
    VALIDATED = ("auc", "log_loss", "brier", "calibration_slope", "calibration_intercept")
    FIGURES = (
        *("auc", "auc_interval", "gini", "ks", "average_precision", *VALIDATED[1:]),
        *("threshold", "accuracy", "sensitivity", "specificity", "precision", "net_benefit"),
    )

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.response, self.predictor, self.weights)

    @cached_property
    def auc(self) -> float:
        return self._pairs.auc

    @cached_property
    def auc_interval(self) -> tuple[float, float]:
        """At 95%: DeLong's, or Obuchowski's for clusters."""
        return self._pairs.auc_interval(self.units or Units(self.weights))

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.of(self.response, self.predictor, self.weights, self.folds, self.ranking)

    @property
    def gini(self) -> float:
        return 2 * self.auc - 1

    @property
    def ks(self) -> float:
        return self.ranking.ks

    @property
    def average_precision(self) -> float:
        return self.ranking.average_precision

    @property
    def sensitivity(self) -> float:
        return self._share(self.called, among=self.response)

    @property
    def specificity(self) -> float:
        return self._share(~self.called, among=1 - self.response)

    @property
    def precision(self) -> float:
        return self._share(self.response, among=self.called)

    @property
    def net_benefit(self) -> float:
        """True positives for each row, less false ones at the threshold's odds."""
        return float(self._benefits(np.array([self.threshold]))[0])

    def roc_curve(self) -> "pd.DataFrame":
        import pandas as pd

        ranking = self.ranking
        return pd.DataFrame(
            {
                "threshold": np.r_[np.inf, expit(ranking.scores)],
                "false_positive_rate": np.r_[0, ranking.false_positive_rate],
                "sensitivity": np.r_[0, ranking.sensitivity],
            }
        )

    def decision_curve(self, thresholds: Sequence[float] | None = None) -> "pd.DataFrame":
        """The net benefit at each threshold of acting on the model, and of treating everyone."""
        import pandas as pd

        cuts = np.linspace(0.005, 0.995, 199) if thresholds is None else np.array(thresholds, float)
        rate = self._mean(self.response)
        everyone = rate - (1 - rate) * _odds(cuts)
        return pd.DataFrame(
            {"threshold": cuts, "net_benefit": self._benefits(cuts), "treat_all": everyone}
        )

    def gains(self, bands: int = 10) -> "pd.DataFrame":
        """Bands of about equal weight, from the highest risk down. Equal scores share a band."""
        import pandas as pd

        ranking = self.ranking
        sizes, risks = ranking.events + ranking.others, expit(ranking.scores)
        band = (bands * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)
        starts = np.flatnonzero(np.diff(band, prepend=-1))
        rows, events, expected = (
            np.add.reduceat(x, starts) for x in (sizes, ranking.events, sizes * risks)
        )
        table = {
            "rows": rows,
            "events": events,
            "lowest_risk": np.minimum.reduceat(risks, starts),
            "mean_risk": expected / rows,
            "event_rate": events / rows,
            "share_of_rows": np.cumsum(rows) / rows.sum(),
            "share_of_events": np.cumsum(events) / (events.sum() or np.nan),
        }
        frame = pd.DataFrame(table, pd.RangeIndex(1, len(rows) + 1, name="band"))
        return frame.assign(lift=frame["share_of_events"] / frame["share_of_rows"])

    def _shown(self, name: str, value: float) -> str:
        if name == "auc" and not np.isnan(self.auc_interval[0]):
            return "{:.4f} (95% interval {:.4f} to {:.4f})".format(value, *self.auc_interval)
        return super()._shown(name, value)

    @cached_property
    def called(self) -> Any:
        return expit(self.predictor) >= self.threshold

    def _share(self, values: Any, among: Any) -> float:
        return self._mean(values * among) / (self._mean(among) or np.nan)

    def _benefits(self, cuts: Floats) -> Floats:
        ranking = self.ranking
        called = np.searchsorted(-expit(ranking.scores), -cuts, side="right")
        true, false = (
            np.r_[0, np.cumsum(side)][called] for side in (ranking.events, ranking.others)
        )
        return (true - false * np.where(false > 0, _odds(cuts), 0)) / self.weights.sum()

    def _positions(self) -> tuple[Any, Any]:
        event = self.outcome.classes.index(self.outcome.event)
        return np.where(self.response, event, 1 - event), np.where(self.called, event, 1 - event)


class Multiclass(_Classes):
    FIGURES = VALIDATED = ("auc", "log_loss", "brier", "accuracy")

    @cached_property
    def auc(self) -> float:
        """The mean, over the classes that occur, of each one's against the rest."""
        aucs = [each.auc for each in self.by_class().values()]
        return np.nan if np.isnan(aucs).all() else float(np.nanmean(aucs))

    def by_class(self) -> dict[Any, Binary]:
        """Each class against the rest."""
        shares = np.clip(self._terms[2], 1e-300, 1 - 1e-16)
        against = Outcome(self.outcome.column, "logistic", (False, True), True)
        return {
            label: Binary(
                against,
                1.0 * own,
                LOGISTIC.link(share),
                self.weights,
                self.rows,
                0.5,
                self.on_training_rows,
                units=self.units,
                folds=self.folds,
            )
            for label, own, share in zip(self.outcome.classes, self.response, shares, strict=True)
        }

    def _positions(self) -> tuple[Any, Any]:
        return self.response.argmax(axis=0), self.predictor.argmax(axis=0)


class Regression(_OnePredictor):
    FIGURES = VALIDATED = ("rmse", "mae", "r2", "calibration_slope", "calibration_intercept")

    @cached_property
    def rmse(self) -> float:
        return float(np.sqrt(self._mean(self._terms[1] ** 2)))

    @cached_property
    def mae(self) -> float:
        return self._mean(np.abs(self._terms[1]))

    @cached_property
    def r2(self) -> float:
        variance = self._mean((self.response - self._mean(self.response)) ** 2)
        return 1 - self.rmse**2 / variance if np.ptp(self.response) else np.nan


def _odds(risks: Floats) -> Floats:
    return np.divide(risks, 1 - risks, out=np.full(len(risks), np.inf), where=risks < 1)
