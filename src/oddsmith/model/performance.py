"""The methods of a model that measure how well it predicts, or adjust it to predict better."""

from typing import TYPE_CHECKING, Any, Literal, Self

from oddsmith.errors import OddsmithError
from oddsmith.model.base import Memory, ModelAttributes, frame_for, training_frame_for
from oddsmith.options import Unseen
from oddsmith.result.result import result_of

if TYPE_CHECKING:
    import pandas as pd

    from oddsmith.analysis.validation import Validation
    from oddsmith.report.studies.centres import CentreValidation


class PerformanceMethods(ModelAttributes):
    def cross_validation(self) -> "pd.DataFrame":
        """A frame of each pair of penalty strengths that was tried, with its held-out loss.

        Returns:
            A frame with the columns `l2`, `l1` and `loss`.

        Examples:
            >>> ridge = oddsmith.fit(patients, formula="relapse ~ age + nodes", l2="cv")
            >>> list(ridge.cross_validation().columns)
            ['l2', 'l1', 'loss']
        """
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
        against: Self | None = None,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Any:
        """Measure the model on rows whose outcomes are known.

        Rows without a target are left out. The model's weight column is used if the rows have it.
        Its own training rows are weighted to the `population_rate` that it was fitted with.

        Args:
            data: Rows with known outcomes, in any form that `oddsmith.fit` takes.
            threshold: A probability to use in place of the model's own `threshold`.
            by: A column. The result is then a frame of the figures for each of its levels.
            against: Another model. The result then has the `auc_difference` and its paired test.
            population_rate: If these rows were sampled on their outcome, the event rate to weight
                them to.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            The figures that suit the family, as attributes such as `auc`, `brier` or `rmse`. The
            result is a `Binary`, `Multiclass`, `Regression` or `WithinSets`, or with `by` a frame.

        Examples:
            >>> found = model.evaluate(new_patients)
            >>> round(found.auc, 2), round(found.calibration_slope, 2)
            (0.7, 1.17)
        """
        from oddsmith.analysis.evaluation import evaluate_by

        if hasattr(threshold, "__len__"):
            raise OddsmithError(
                "Give one table, which holds the target too, and not X and y apart."
            )
        if by and against is not None:
            raise OddsmithError("against= compares two models on all the rows. Leave by= out.")
        frame = frame_for(
            self._result, data, memory, by=by, unseen=unseen, population_rate=population_rate
        )
        other = None if against is None else result_of(against)
        whole, subgroups = evaluate_by(frame, threshold, other)
        return subgroups if by else whole

    def validate(
        self,
        data: Any,
        method: Literal["auto", "bootstrap", "cv"] = "auto",
        *,
        by: str | None = None,
        resamples: int = 200,
        folds: int = 10,
        seed: int = 0,
        workers: int | None = None,
        progress: bool | None = None,
        memory: Memory = None,
    ) -> "Validation | CentreValidation":
        """Estimate how well the model will do on new rows, by repeating its whole fit.

        It needs the training rows.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            method: "bootstrap" corrects the apparent figures for their optimism, and "cv"
                cross-validates. "auto" chooses by the model's size.
            by: A column of centres. Each is then held out in turn, and the result has their figures
                in `by_group`, and a random-effects summary in `pooled`.
            resamples: How many the bootstrap draws.
            folds: How many cross-validation uses.
            seed: The random seed of the resamples or folds.
            workers: How many fits to run at once. The result is the same for any number.
            progress: Whether to show a bar. By default, only long work on a terminal does.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A `Validation`, whose `table` has each figure's `apparent` value, `optimism` and
            `corrected` value. With `by`, it is a `CentreValidation`.

        Examples:
            >>> round(model.validate(patients, resamples=20).auc, 2)
            0.71
        """
        from oddsmith.analysis.validation import validate

        frame = training_frame_for(self._result, data, memory, by=by)
        if by is None:
            return validate(frame, method, resamples, folds, seed, workers, progress)
        from oddsmith.analysis.studies.centres import validate_by
        from oddsmith.report.studies.centres import CentreValidation

        if method not in ("auto", "cv"):
            raise OddsmithError("With by=, each centre is held out in turn. Leave method= out.")
        return CentreValidation(validate_by(frame, workers, progress), self._result.label_of(by))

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
        """A copy of the model with a threshold that is chosen from held-out predictions.

        Give one of the three rules. If the rows are the training rows, they are cross-validated.

        Args:
            data: Rows with known outcomes, in any form that `oddsmith.fit` takes.
            miss_cost: Minimise the cost, where a missed event costs this many false alarms.
            sensitivity: Catch at least this share of the events.
            false_positive_rate: Raise a false alarm on at most this share of the other rows.
            population_rate: If these rows were sampled on their outcome, the event rate to weight
                them to.
            seed: The random seed of the folds.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A new `Model`, with the same coefficients and the chosen `threshold`.

        Examples:
            >>> round(model.choose_threshold(new_patients, sensitivity=0.9).threshold, 2)
            0.28
        """
        from oddsmith.analysis.thresholds import choose_threshold, rule_among

        rule = rule_among(locals())
        frame = frame_for(
            self._result, data, memory, unseen=unseen, population_rate=population_rate
        )
        return type(self)(choose_threshold(frame, rule, seed))

    def recalibrate(
        self,
        data: Any,
        slope: bool = True,
        *,
        mean_risk: float | None = None,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> Self:
        """A copy of the model with its intercept fitted again to these rows.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            slope: Whether also to fit one factor by which all the slopes are multiplied.
            mean_risk: Move only the intercept, so that these rows' mean risk is this. They then
                need no outcomes, unless they were over-sampled.
            population_rate: If these rows were sampled on their outcome, the event rate to weight
                them to.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A new `Model` with the adjusted coefficients.

        Examples:
            >>> local = model.recalibrate(new_patients)
            >>> round(local.evaluate(new_patients).calibration_slope, 2)
            1.0
        """
        from oddsmith.analysis.recalibration import is_the_sample, recalibrate, with_mean_risk

        result = self._result
        frame = frame_for(result, data, memory, unseen=unseen, population_rate=population_rate)
        if mean_risk is not None:
            if population_rate is None and not is_the_sample(frame):
                frame = frame_for(result, frame.source, memory, unseen=unseen, outcomes=False)
            return type(self)(with_mean_risk(frame, mean_risk))
        return type(self)(recalibrate(frame, slope))

    def update(self, rows: Any, *, unseen: Unseen = "auto", memory: Memory = None) -> Self:
        """A copy of the model that has also learnt from these rows. It needs no earlier rows.

        Args:
            rows: New rows with known outcomes, in any form that `oddsmith.fit` takes.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A new `Model` of the earlier rows and these.

        Examples:
            >>> model.rows, model.update(new_patients).rows
            (1533, 2088)
        """
        from oddsmith.analysis.update import update

        return type(self)(update(frame_for(self._result, rows, memory, unseen=unseen)))

    def shrink(
        self,
        data: Any,
        factor: float | None = None,
        *,
        resamples: int = 200,
        seed: int = 0,
        memory: Memory = None,
    ) -> Self:
        """A copy of the model with its slopes shrunk for overfitting. It needs the training rows.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            factor: What every slope is multiplied by. By default, the validated calibration slope.
            resamples: How many the bootstrap draws to validate that slope.
            seed: The random seed of the resamples.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A new `Model`, with the shrunk slopes and its intercept fitted again.

        Examples:
            >>> shrunk = model.shrink(patients, factor=0.9)
            >>> (shrunk.estimates[1:] / model.estimates[1:]).round(2).tolist()
            [0.9, 0.9, 0.9, 0.9]
        """
        from oddsmith.analysis.recalibration import shrink

        return type(self)(
            shrink(training_frame_for(self._result, data, memory), factor, resamples, seed)
        )

    def drift(self, data: Any, by: str | None = None, *, memory: Memory = None) -> "pd.DataFrame":
        """A frame of the population stability index of the score and of each column.

        It compares these rows, which need no outcomes, with the training rows.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            by: A column. The index is then given for each of its values, or each month of a date.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame with a row for the score and for each column. It has the index `psi` and its
            `verdict`, and says how much is `missing`, `unseen` or `out_of_range`.

        Examples:
            >>> model.drift(new_patients)["psi"].round(2).to_dict()
            {'score': 0.06, 'age': 0.29, 'size': 0.12, 'nodes': 0.01}
        """
        from oddsmith.analysis.drift import drift

        return drift(frame_for(self._result, data, memory, by=by, outcomes=False))

    def with_baseline(self, data: Any, *, memory: Memory = None) -> Self:
        """A copy of the model that measures drift against these rows, not its training rows.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A new `Model` that predicts the same, but whose `drift` compares with these rows.

        Examples:
            >>> moved = model.with_baseline(new_patients)
            >>> bool(moved.drift(new_patients)["psi"].max() < 0.01)
            True
        """
        from oddsmith.fitting.baseline import with_baseline, with_population_baseline

        result = self._result
        frame = frame_for(result, data, memory, outcomes=False)
        changed = with_baseline(result, frame.parts)
        # Rows can be weighted to the population's event rate only if their outcomes are known.
        if result.prior and all(map(frame.source.header.has, result.roles.target.columns)):
            frame = frame_for(result, frame.source, memory)
            if frame.population:
                changed = with_population_baseline(changed, frame.parts)
        return type(self)(changed)
