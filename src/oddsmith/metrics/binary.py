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

    A figure that the rows cannot give, such as an AUC with one class, is NaN. An attribute such as
    `sensitivity_interval` holds the two ends of a 95% interval, and `intervals` gives them at any
    level.

    Attributes:
        rows: How many rows were evaluated.
        on_training_rows: Whether all or most of them are those that the model was fitted on.
        population_rate: The event rate that the rows were weighted to, or None.
        auc: The chance that an event outscores another row, with ties counting half.
        gini: Twice the AUC, less 1.
        ks: The widest gap between the two classes' distributions of the score.
        average_precision: The mean over the events of the precision at each one's score.
        log_loss: The mean of minus the log of the probability given to the true class.
        brier: The mean squared difference between the risk and the outcome.
        calibration_slope: It is ideally 1. Below 1, the predictions are too extreme.
        calibration_intercept: The intercept with the slope held at 1. It is ideally 0. Above 0, the
            predictions are too low.
        observed_expected: The events, over the number that the risks add up to.
        threshold: The risk from which an event is predicted, for the next six figures.
        accuracy: The share of rows that are predicted rightly.
        sensitivity: The share of events that are predicted.
        specificity: The share of other rows that are predicted not to be events.
        precision: The share of predicted events that are events.
        negative_predictive_value: The share of the rows predicted not to be events that are not.
        net_benefit: The share of true positives, less that of false ones times the threshold's
            odds.
        auc_difference: With `against`, this model's AUC less the other's.
        auc_difference_p_value: With `against`, the p-value of DeLong's paired test.
        auc_difference_interval: With `against`, the interval of `auc_difference`.
        auc_interval: The interval of `auc`: DeLong's, or Obuchowski's for clusters.
        gini_interval: The interval of `gini`.
        log_loss_interval: The interval of `log_loss`.
        brier_interval: The interval of `brier`.
        calibration_slope_interval: The interval of `calibration_slope`.
        calibration_intercept_interval: The interval of `calibration_intercept`.
        observed_expected_interval: The interval of `observed_expected`.
        accuracy_interval: The interval of `accuracy`.
        sensitivity_interval: The interval of `sensitivity`.
        specificity_interval: The interval of `specificity`.
        precision_interval: The interval of `precision`.
        negative_predictive_value_interval: The interval of `negative_predictive_value`.
        net_benefit_interval: The interval of `net_benefit`.

    Examples:
        >>> found = model.evaluate(new_patients)
        >>> round(found.auc, 2), [round(end, 2) for end in found.auc_interval]
        (0.7, [0.66, 0.75])
        >>> simpler = oddsmith.fit(patients, formula="relapse ~ age")
        >>> round(model.evaluate(new_patients, against=simpler).auc_difference, 2)
        0.2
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
        return self._share(self._called, among=self.response)

    @property
    def specificity(self) -> float:
        return self._share(~self._called, among=1 - self.response)

    @property
    def precision(self) -> float:
        return self._share(self.response, among=self._called)

    @property
    def net_benefit(self) -> float:
        """The share of true positives, less that of false ones times the threshold's odds."""
        return float(self._benefits(np.array([self.threshold]))[0])

    def roc_curve(self) -> "pd.DataFrame":
        """The ROC curve. For cross-validation it is the folds' mean curve, with no thresholds.

        Returns:
            A frame of the `false_positive_rate` and the `sensitivity` at each `threshold`, from the
            highest down.

        Examples:
            >>> model.evaluate(new_patients).roc_curve().head(3).round(3)
               threshold  false_positive_rate  sensitivity
            0        inf                  0.0        0.000
            1      0.973                  0.0        0.004
            2      0.964                  0.0        0.009
        """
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
        """The net benefit at each threshold of acting on the model, and of treating everyone.

        Args:
            thresholds: The risks from which to act. By default they are 0.005 to 0.995, in steps of
                0.005.

        Returns:
            A frame of the model's `net_benefit` at each `threshold`, and that of `treat_all`.

        Examples:
            >>> model.evaluate(new_patients).decision_curve([0.3, 0.5]).round(3)
               threshold  net_benefit  treat_all
            0        0.3        0.169      0.148
            1        0.5        0.090     -0.193
        """
        import pandas as pd

        cuts = np.linspace(0.005, 0.995, 199) if thresholds is None else np.array(thresholds, float)
        rate = self._mean(self.response)
        everyone = rate - (1 - rate) * _odds(cuts)
        return pd.DataFrame(
            {"threshold": cuts, "net_benefit": self._benefits(cuts), "treat_all": everyone}
        )

    def gains(self, bands: int = 10) -> "pd.DataFrame":
        """Bands of about equal weight, from the highest risk down. Equal scores share a band.

        Args:
            bands: How many bands to make. Ties can leave fewer.

        Returns:
            A frame by band of its `rows`, `events`, `lowest_risk`, `mean_risk` and `event_rate`.
            The `share_of_rows`, the `share_of_events` and their ratio, the `lift`, are of that band
            and the riskier ones together.

        Examples:
            >>> model.evaluate(new_patients).gains(3)[["rows", "event_rate", "lift"]].round(2)
                   rows  event_rate  lift
            band
            1     184.0        0.66  1.63
            2     185.0        0.31  1.20
            3     186.0        0.24  1.00
        """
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
        return self._share(1 - self.response, among=~self._called)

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
        """The interval of one figure.

        Args:
            name: The figure, such as "auc" or "sensitivity".
            level: The confidence level of the interval.

        Returns:
            The lower and upper ends, or None for a figure that has no interval, such as `ks`.

        Examples:
            >>> lower, upper = model.evaluate(new_patients).interval("auc", level=0.9)
            >>> round(lower, 2), round(upper, 2)
            (0.66, 0.74)
        """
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
        low, high = intervals.of_mean(rows, each[name], value, level)
        return (low if name == "net_benefit" else max(low, 0.0)), high

    def intervals(self, level: float = 0.95) -> "pd.DataFrame":
        """Every figure that has an interval, other than `auc_difference`.

        Args:
            level: The confidence level of the intervals.

        Returns:
            A frame by figure of its `estimate`, `lower` and `upper`.

        Examples:
            >>> model.evaluate(new_patients).intervals().loc[["auc", "sensitivity"]].round(2)
                         estimate  lower  upper
            auc              0.70   0.66   0.75
            sensitivity      0.38   0.32   0.44
        """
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

    def _offers(self, name: str) -> bool:
        # An interval is not worked out only to find that it is there.
        return self.versus is not None or not name.startswith("auc_difference")

    def __repr__(self) -> str:
        if self.versus is None:
            return super().__repr__()
        gain = self._shown("auc_difference", self.versus.estimate)
        line = f"{'AUC less the other':23}{gain}, p = {self.versus.p_value:.4g}"
        return f"{super().__repr__()}\n\n{line}"

    @cached_property
    def _called(self) -> Any:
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
