"""How well a model predicts, and whether new rows are like its own."""

from typing import TYPE_CHECKING, Any, Literal, Self

from oddsmith.errors import OddsmithError
from oddsmith.model.base import Base, Memory
from oddsmith.options import Unseen

if TYPE_CHECKING:
    import pandas as pd

    from oddsmith.analysis.validation import Validation


class Performance(Base):
    def cross_validation(self) -> "pd.DataFrame":
        """Each pair of strengths that was tried, and its mean held-out loss."""
        import pandas as pd

        if self.tuning is None:
            raise OddsmithError("No penalty was chosen. Fit with l2='cv' or l1='cv'.")
        return pd.DataFrame(map(vars, self.tuning.trials), columns=["l2", "l1", "loss"])

    def evaluate(
        self,
        data: Any,
        threshold: float | None = None,
        *,
        by: str | None = None,
        against: Base | None = None,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Any:
        """The figures that suit the family, or with `by`, a frame of them for each of its levels.

        Rows without a target are left out. The model's weight column is used if the data have it.
        Files that need more than `memory` are streamed. `against` another model, it has the
        `auc_difference` and its paired test. Rows that were sampled on their outcome are weighted
        to a `population_rate`, as the training rows are to the model's own.
        """
        from oddsmith.analysis.evaluation import evaluate_by

        if by and against is not None:
            raise OddsmithError("against compares two models on all the rows. Leave by out.")
        frame = self._frame(data, memory, by=by, unseen=unseen, population_rate=population_rate)
        whole, subgroups = evaluate_by(frame, threshold, against)
        return subgroups if by else whole

    def validate(
        self,
        data: Any,
        method: Literal["auto", "bootstrap", "cv"] = "auto",
        *,
        resamples: int = 200,
        folds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        progress: bool | None = None,
        memory: Memory = None,
    ) -> "Validation":
        """How well the model will do on new rows, found by repeating its whole fit on resamples."""
        from oddsmith.analysis.validation import validate

        study = self._study(data, memory)
        return validate(study, method, resamples, folds, seed, workers, progress)

    def choose_threshold(
        self,
        data: Any,
        *,
        miss_cost: float | None = None,
        sensitivity: float | None = None,
        false_positive_rate: float | None = None,
        population_rate: float | None = None,
        seed: int = 0,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Self:
        """A copy of the model with a threshold chosen from held-out predictions, by one rule.

        `miss_cost` is a missed event's, in false alarms. Training rows are cross-validated.
        """
        from oddsmith.analysis.thresholds import choose_threshold, rule_among

        rule = rule_among(locals())
        frame = self._frame(data, memory, unseen=unseen, population_rate=population_rate)
        return self.of(choose_threshold(frame, rule, seed))

    def recalibrate(
        self,
        data: Any,
        slope: bool = True,
        *,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Self:
        """A model with its intercept, and with `slope` its scale, fitted to these rows."""
        from oddsmith.analysis.updating import recalibrate

        frame = self._frame(data, memory, unseen=unseen, population_rate=population_rate)
        return self.of(recalibrate(frame, slope))

    def update(self, rows: Any, *, unseen: Unseen = "auto", memory: Memory = None) -> Self:
        """A model that has also learnt from these rows. It needs none of the earlier ones."""
        from oddsmith.analysis.feedback import update

        return self.of(update(self._frame(rows, memory, unseen=unseen)))

    def shrink(
        self,
        data: Any,
        factor: float | None = None,
        *,
        resamples: int = 200,
        seed: int = 0,
        memory: Memory = None,
    ) -> Self:
        """A model with every slope times the validated calibration slope.

        Needs the training rows.
        """
        from oddsmith.analysis.updating import shrink

        return self.of(shrink(self._study(data, memory), factor, resamples, seed))

    def drift(self, data: Any, by: str | None = None, *, memory: Memory = None) -> "pd.DataFrame":
        """The population stability index of the score and of each column. It needs no outcomes.

        `by` gives it for each value of a column, or for each month of a date.
        """
        from oddsmith.analysis.drift import drift

        return drift(self._frame(data, memory, by=by, outcomes=False))

    def with_baseline(self, data: Any, *, memory: Memory = None) -> Self:
        """A copy that measures drift against these rows, as `oddsmith.fit` does against its own."""
        from oddsmith.fitting.baseline import with_baseline, with_population_baseline

        frame = self._frame(data, memory, outcomes=False)
        model = with_baseline(self, frame.parts)
        if self.prior and all(map(frame.source.header.has, self.roles.target.columns)):
            frame = self._frame(frame.source, memory)
            model = with_population_baseline(model, frame.parts) if frame.population else model
        return self.of(model)
