"""The evaluation of a model of two classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from oddsmith.errors import OddsmithError
from oddsmith.glm.families import LOGISTIC
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.metrics import intervals
from oddsmith.metrics.auc import AucDifference, Pairs, Ranking
from oddsmith.metrics.calibration import calibration_line, calibration_reaches
from oddsmith.metrics.evaluation import Classes, OnePredictor
from oddsmith.metrics.scored import Scored
from oddsmith.options import require_level
from oddsmith.util.caching import cached_property

if TYPE_CHECKING:
    import pandas as pd


_WITH_INTERVALS = (
    *("auc", "gini", "log_loss", "brier", "calibration_slope", "calibration_intercept"),
    *("observed_expected", "net_benefit"),
)
_MEAN_CURVE_POINTS = 1001


@dataclass(frozen=True, eq=False, repr=False)
class Binary(Classes, OnePredictor):
    """What `Model.evaluate` returns for a model of two classes.

    Most figures have a 95% interval, as in `sensitivity_interval`, and `intervals()` lists them.
    With `against`, there are also `auc_difference` and `auc_difference_p_value`. The methods
    `confusion`, `roc_curve`, `calibration_curve`, `decision_curve` and `gains` give frames.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        auc: The chance that an event outscores another row, with ties counting half.
        gini: Twice the AUC, less 1.
        ks: The widest gap between the two classes' distributions of the score.
        average_precision: The mean over the events of the precision at each one's score.
        log_loss: The mean of minus the log of the probability given to the true class.
        brier: The mean squared difference between the risk and the outcome.
        calibration_slope: It is ideally 1. Below 1, the predictions are too extreme.
        calibration_intercept: It is ideally 0. Above 0, the predictions are too low.
        observed_expected: The events, over the number that the risks add up to.
        threshold: The risk from which an event is predicted, for the figures below.
        accuracy: The share of rows that are predicted rightly.
        sensitivity: The share of events that are predicted.
        specificity: The share of other rows that are predicted not to be events.
        precision: The share of predicted events that are events.
        negative_predictive_value: The share of the rows predicted not to be events that are not.
        net_benefit: The share of true positives, less that of false ones times the threshold's
            odds.
    """

    versus: AucDifference | None = None

    VALIDATED = ("auc", "log_loss", "brier", "calibration_slope", "calibration_intercept")
    FIGURES = (
        *(
            "auc",
            "auc_interval",
            "gini",
            "ks",
            "average_precision",
            *VALIDATED[1:],
            "observed_expected",
        ),
        *("threshold", "accuracy", "sensitivity", "specificity", "precision"),
        *("negative_predictive_value", "net_benefit"),
    )

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.scored)

    @property
    def auc(self) -> float:
        return self._pairs.auc

    @cached_property
    def auc_interval(self) -> tuple[float, float]:
        """The 95% interval: DeLong's, or Obuchowski's for clusters."""
        return self._pairs.auc_interval(self.units)

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.of(self.scored, self.ranking)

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
        """The share of true positives, less that of false ones times the threshold's odds."""
        return float(self._benefits(np.array([self.threshold]))[0])

    def roc_curve(self) -> "pd.DataFrame":
        """The ROC curve. For cross-validation it is the folds' mean curve, with no thresholds."""
        import pandas as pd

        ranking = self.ranking
        if None not in self._pairs.rankings:
            rates, sensitivity = self._pairs.mean_curve(_MEAN_CURVE_POINTS)
            return pd.DataFrame({"false_positive_rate": rates, "sensitivity": sensitivity})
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

    @property
    def negative_predictive_value(self) -> float:
        return self._share(1 - self.response, among=~self.called)

    @property
    def observed_expected(self) -> float:
        """The events, over the number that the risks add up to."""
        return self._mean(self.response) / (self._mean(expit(self.predictor)) or np.nan)

    @property
    def auc_difference(self) -> float:
        """This model's AUC less that of the one that it was evaluated against."""
        return self._versus.estimate

    @property
    def auc_difference_p_value(self) -> float:
        return self._versus.p_value

    @property
    def _versus(self) -> AucDifference:
        if self.versus is None:
            raise OddsmithError("There is no other model to compare with. Evaluate with against=.")
        return self.versus

    def interval(self, name: str, level: float = 0.95) -> tuple[float, float] | None:
        require_level(level)
        rows, value = self.units, getattr(self, name)
        event, called = rows.response, 1.0 * (expit(rows.predictor) >= self.threshold)
        shares = {
            "accuracy": (1.0 * (called == event), 1.0),
            "sensitivity": (called, event),
            "specificity": (1 - called, 1 - event),
            "precision": (event, called),
            "negative_predictive_value": (1 - event, 1 - called),
        }
        if name in shares:
            return intervals.of_share(rows, *shares[name], level)
        if name == "auc_difference":
            return self._versus.interval(level)
        if name not in _WITH_INTERVALS or np.isnan(value):
            return (np.nan, np.nan) if name in _WITH_INTERVALS else None
        if name in ("auc", "gini"):
            low, high = self._pairs.auc_interval(rows, level)
            return (low, high) if name == "auc" else (2 * low - 1, 2 * high - 1)
        if name == "observed_expected":
            return intervals.of_observed(rows, value, level)
        if name.startswith("calibration"):
            reach = calibration_reaches(rows, level)[name == "calibration_slope"]
            return value - reach, value + reach
        loss, errors, _ = LOGISTIC.loss_derivatives(rows.predictor, event)
        odds = self.threshold / max(1 - self.threshold, 1e-300)
        each = {
            "log_loss": loss,
            "brier": errors**2,
            "net_benefit": called * (event - (1 - event) * odds),
        }
        return intervals.of_mean(rows, each[name], value, level)

    def intervals(self, level: float = 0.95) -> "pd.DataFrame":
        """Every figure that has an interval: its `estimate`, `lower` and `upper`."""
        import pandas as pd

        found = {
            name: (getattr(self, name), *ends)
            for name in self.FIGURES
            if (ends := self.interval(name, level))
        }
        return pd.DataFrame.from_dict(found, "index", columns=["estimate", "lower", "upper"])

    def as_data(self) -> dict[str, Any]:
        names = [*self.FIGURES, *["auc_difference"] * bool(self.versus)]
        found: dict[str, Any] = {
            f"{name}_interval": ends for name in names if (ends := self.interval(name))
        }
        if self.versus:
            found |= {
                "auc_difference": self.versus.estimate,
                "auc_difference_p_value": self.versus.p_value,
            }
        return super().as_data() | found

    def __getattr__(self, name: str) -> Any:
        figure, _, ending = name.rpartition("_")
        is_known = ending == "interval" and figure in (*self.FIGURES, "auc_difference")
        if is_known and (ends := self.interval(figure)):
            return ends
        raise AttributeError(f"An evaluation has no {name!r}.")

    def __repr__(self) -> str:
        if self.versus is None:
            return super().__repr__()
        gain = self._shown("auc_difference", self.versus.estimate)
        line = f"{'AUC less the other':23}{gain}, p = {self.versus.p_value:.4g}"
        return f"{super().__repr__()}\n\n{line}"

    @cached_property
    def called(self) -> Any:
        return expit(self.predictor) >= self.threshold

    def _share(self, values: Any, among: Any) -> float:
        return self._mean(values * among) / (self._mean(among) or np.nan)

    def _benefits(self, cuts: Floats) -> Floats:
        ranking = self.ranking
        true, false = (ranking.called(side, cuts) for side in (ranking.events, ranking.others))
        return (true - false * np.where(false > 0, _odds(cuts), 0)) / self.weights.sum()

    @cached_property
    def _line(self) -> tuple[float, float]:
        return calibration_line(LOGISTIC, self.scored, self.close)

    def _kinds(self, rows: Scored, room: int) -> Indices:
        return 2 * (rows.response > 0) + (expit(rows.predictor) >= self.threshold)


def _odds(risks: Floats) -> Floats:
    return np.divide(risks, 1 - risks, out=np.full(len(risks), np.inf), where=risks < 1)
