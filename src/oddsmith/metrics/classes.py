"""The evaluations of models whose outcome is a class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import expit

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, Indices
from oddsmith.families import LOGISTIC
from oddsmith.metrics.calibration import calibration_line
from oddsmith.metrics.evaluation import Evaluation, OnePredictor
from oddsmith.metrics.ranking import Pairs, Ranking
from oddsmith.metrics.scored import Scored
from oddsmith.terms.outcome import Outcome
from oddsmith.wording import printable

if TYPE_CHECKING:
    import pandas as pd


class _Classes(Evaluation):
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
        """The weight of each actual class, by the class predicted."""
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
        cells = [names, *([f"{weight:,.8g}" for weight in row] for row in self.counts)]
        width = 2 + max(len(cell) for row in cells for cell in row)
        titles = ["Actual, by predicted", *(f"  {name}" for name in names)]
        table = (
            f"{title:21}" + "".join(cell.rjust(width) for cell in row)
            for title, row in zip(titles, cells, strict=True)
        )
        return "\n".join([super().__repr__(), "", *table])

    @cached_property
    def counts(self) -> Floats:
        return self._confusion() + self.lost.get("confusion", 0.0)

    def _confusion(self) -> Floats:
        family, event = self.outcome.class_family, self.outcome.event_place
        actual, size = family.places(self.response, event), len(self.outcome.classes)
        cells = actual * size + family.predicted(self.predictor, event, self.threshold)
        return np.bincount(cells, self.weights, size**2).reshape(size, size) + 0.0

    def _sums(self) -> dict[str, Any]:
        loss, errors, _ = self.outcome.distribution.terms(self.predictor, self.response)
        brier = self.weights @ np.atleast_2d(errors**2).sum(axis=0)
        return {"weight": self.weights.sum(), "loss": self.weights @ loss, "brier": brier}


class Binary(_Classes, OnePredictor):
    VALIDATED = ("auc", "log_loss", "brier", "calibration_slope", "calibration_intercept")
    FIGURES = (
        *("auc", "auc_interval", "gini", "ks", "average_precision", *VALIDATED[1:]),
        *("threshold", "accuracy", "sensitivity", "specificity", "precision", "net_benefit"),
    )

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking.of(self.scored)

    @property
    def auc(self) -> float:
        return self._pairs.auc

    @cached_property
    def auc_interval(self) -> tuple[float, float]:
        """At 95%: DeLong's, or Obuchowski's for clusters."""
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
        true, false = (ranking.called(side, cuts) for side in (ranking.events, ranking.others))
        return (true - false * np.where(false > 0, _odds(cuts), 0)) / self.weights.sum()

    @cached_property
    def _line(self) -> tuple[float, float]:
        return calibration_line(self.scored, self.close)

    def _kinds(self, rows: Scored, room: int) -> Indices:
        return 2 * (rows.response > 0) + (expit(rows.predictor) >= self.threshold)


@dataclass(frozen=True, eq=False, repr=False)
class Multiclass(_Classes):
    FIGURES: ClassVar[tuple[str, ...]] = ("auc", "log_loss", "brier", "accuracy")
    VALIDATED = FIGURES

    earlier: tuple[Sequence[Binary], ...] = ()
    """Rows that have been pooled, which they can be only for each class against the rest."""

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
        """The response and the log odds of each question of yes or no that it is judged by."""
        shares = np.clip(self.outcome.distribution.mean(self.predictor), 1e-300, 1 - 1e-16)
        sides = zip(1.0 * self.response, LOGISTIC.link(shares), strict=True)
        return dict(zip(self.outcome.classes, sides, strict=True))

    def _sums(self) -> dict[str, Any]:
        return super()._sums() | {"confusion": self._confusion()}

    def _pooled(self, room: int) -> Self:
        classes = [each.pooled(room // len(self.predictor)) for each in self.by_class().values()]
        return replace(self, scored=self.scored.take(np.arange(0)), earlier=(classes,))

    def joined(self, others: Sequence[Self]) -> Self:
        earlier = tuple(each for part in (self, *others) for each in part.earlier)
        return replace(super().joined(others), earlier=earlier)


def _odds(risks: Floats) -> Floats:
    return np.divide(risks, 1 - risks, out=np.full(len(risks), np.inf), where=risks < 1)
