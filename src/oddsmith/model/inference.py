"""The methods of a model that give coefficients, tests, intervals, effects and diagnostics."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from oddsmith.errors import OddsmithError
from oddsmith.model.base import (
    Memory,
    ModelAttributes,
    part_by_part,
    source_for,
    training_frame_for,
)
from oddsmith.options import Unseen
from oddsmith.result.inference import coefficient_frame
from oddsmith.result.result import result_of

if TYPE_CHECKING:
    import pandas as pd


class InferenceMethods(ModelAttributes):
    def coefficients(self, level: float = 0.95) -> "pd.DataFrame":
        """A frame of the estimates, with their standard errors, Wald tests and intervals.

        It is indexed by name, and for a multinomial model by class and name. Where a coefficient's
        exponential means something, such as an `odds_ratio` or a `rate_ratio`, it has that too.

        Args:
            level: The confidence level of the intervals.

        Returns:
            A frame with the columns `estimate`, `std_error`, `statistic`, `p_value`, `lower` and
            `upper`, and any ratio with its own interval.

        Examples:
            >>> model.coefficients()[["estimate", "std_error", "odds_ratio"]].round(2)
                            estimate  std_error  odds_ratio
            name
            Intercept          -0.79       0.26        0.45
            age                -0.00       0.00        1.00
            size[over 50]       0.42       0.15        1.52
            size[up to 20]     -0.57       0.13        0.56
            nodes               0.11       0.01        1.12
        """
        return coefficient_frame(self._result, level)

    def importance(
        self, data: Any = None, *, unseen: Unseen = "auto", memory: Memory = None
    ) -> "pd.DataFrame":
        """A frame of the terms, the most important first.

        A term's `importance` is the standard deviation of its part of the log odds, or of the
        link's other scale. Its `edf` is its effective degrees of freedom.

        Args:
            data: Rows to measure it on, in place of the training rows.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by term, with the columns `importance` and `edf`.

        Examples:
            >>> model.importance()["importance"].round(2).to_dict()
            {'nodes': 0.56, 'size': 0.35, 'age': 0.01}
        """
        from oddsmith.analysis.shapes import importance
        from oddsmith.fitting.frame import frame_to_describe

        model = self._result
        if data is None:
            return importance(model, None)
        return importance(model, frame_to_describe(model, source_for(model, data, memory), unseen))

    def odds_ratios(
        self,
        data: Any = None,
        per: Mapping[str, float] | None = None,
        crude: bool = True,
        by: str | None = None,
        level: float = 0.95,
        *,
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """A frame of adjusted and crude odds ratios, with counts and tests for trend.

        It needs the training rows. Under another link the columns are named for the ratio that it
        gives, such as `rate_ratio`. A curve has one row, which compares its quartiles.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            per: By column, the unit that a ratio is for, as in `{"age": 10}`.
            crude: Whether to give each column's ratio without adjustment too.
            by: A column that defines subgroups. Each gets its own ratios, and the interaction is
                tested.
            level: The confidence level of the intervals.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame with a row for each comparison. Its main columns are `odds_ratio`, `lower`,
            `upper` and `p_value`, the same with `crude_` before them, `rows` and `events`.

        Examples:
            >>> ratios = model.odds_ratios(patients, per={"age": 10})
            >>> ratios[["odds_ratio", "lower", "upper"]].round(2)
                            odds_ratio  lower  upper
            name
            age                   1.00   0.92   1.08
            size[over 50]         1.52   1.12   2.05
            size[up to 20]        0.56   0.44   0.73
            nodes                 1.12   1.09   1.15
        """
        from oddsmith.analysis.odds_ratios import ratios_table

        frame = training_frame_for(self._result, data, memory, by=by)
        return ratios_table(frame.complete, per, crude, level)

    def profile_intervals(
        self, data: Any, level: float = 0.95, *, memory: Memory = None
    ) -> "pd.DataFrame":
        """A frame of each coefficient's profile-likelihood interval. It needs the training rows.

        For Firth's estimate, the penalised likelihood is profiled.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            level: The confidence level of the intervals.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by coefficient of its `estimate`, `lower` and `upper`, and any ratio with its
            own interval.

        Examples:
            >>> model.profile_intervals(patients).loc["nodes", ["lower", "upper"]].round(3).tolist()
            [0.089, 0.14]
        """
        from oddsmith.analysis.profiles import profile_intervals

        return profile_intervals(training_frame_for(self._result, data, memory).complete, level)

    def term_tests(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of each term, and of each curve against a line. It needs the training rows.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by term of the `df`, `statistic` and `p_value`, and the name of the `test`.

        Examples:
            >>> model.term_tests(patients)["p_value"].round(3).to_dict()
            {'age': 0.924, 'size': 0.0, 'nodes': 0.0}
        """
        from oddsmith.analysis.term_tests import term_tests

        return term_tests(
            self._result.of_complete_rows,
            lambda: training_frame_for(self._result, data, memory).complete,
        )

    def proportional_odds_test(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of whether each term of an ordinal model has the same effect at every cut.

        It needs the training rows.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by term of the `df`, `statistic` and `p_value`. A small p-value is evidence that
            the effect differs between cuts.

        Examples:
            >>> wine = "examples/studies/wine.csv"
            >>> ordinal = oddsmith.fit(wine, formula="rating ~ contact", family="ordinal")
            >>> ordinal.proportional_odds_test(wine)["p_value"].round(2).to_dict()
            {'contact': 0.91}
        """
        from oddsmith.analysis.ordinal import proportional_odds_test

        if not self._result.outcome.is_ordered:
            raise OddsmithError(
                "Proportional odds are of an ordinal model. Fit one with family='ordinal'."
            )
        return proportional_odds_test(training_frame_for(self._result, data, memory).complete)

    def compare(self, other: Self, data: Any, *, memory: Memory = None) -> "pd.Series[Any]":
        """Test the larger of two nested models against the smaller. It needs the training rows.

        Args:
            other: A model of the same rows, with some of this one's terms or with more.
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A series of the `df`, `statistic` and `p_value`, and the name of the `test`.

        Examples:
            >>> smaller = oddsmith.fit(patients, formula="relapse ~ size + nodes")
            >>> print(round(model.compare(smaller, patients)["p_value"], 2))
            0.92
        """
        from oddsmith.analysis.term_tests import compare

        frame = training_frame_for(self._result, data, memory)
        other_frame = training_frame_for(result_of(other), frame.source, memory)
        return compare(frame.complete, other_frame.complete)

    def contrast(
        self,
        values: Mapping[str, Any],
        against: Mapping[str, Any],
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "auto",
    ) -> Any:
        """The effect of having some values rather than others, with its interval.

        It is an odds ratio, the ratio that another link gives, or else a difference.

        Args:
            values: By column, such as `{"age": 60}`.
            against: What they are compared with, such as `{"age": 47}`.
            at: The values of other columns. The rest are at their training medians and commonest
                levels.
            level: The confidence level of the intervals.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.

        Returns:
            A series of the `estimate` on the link's scale, with `std_error`, `statistic`,
            `p_value`, `lower` and `upper`, and any ratio, such as `odds_ratio`, with its interval.
            A multinomial model gives a frame of those by class.

        Examples:
            >>> print(round(model.contrast({"nodes": 5}, {"nodes": 1})["odds_ratio"], 2))
            1.58
        """
        from oddsmith.analysis.effects import contrast

        return contrast(self._result, values, against, at or {}, level, unseen)

    def marginal_effects(
        self,
        data: Any,
        level: float = 0.95,
        *,
        scale: Literal["difference", "ratio"] = "difference",
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """A frame of the average change in the prediction when one column changes.

        The change is a unit of a number, or a move to another step, bin or level.

        Args:
            data: The rows to average over, in any form that `oddsmith.fit` takes.
            level: The confidence level of the intervals.
            scale: With "ratio", the effect is the ratio of the two mean predictions. Those means
                and their difference are then given too.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame with a row for each change, and the columns `estimate`, `std_error`,
            `statistic`, `p_value`, `lower` and `upper`.

        Examples:
            >>> print(round(model.marginal_effects(patients).loc["nodes", "estimate"], 3))
            0.025
        """
        from oddsmith.analysis.marginal_effects import marginal_effects
        from oddsmith.fitting.frame import frame_to_describe

        frame = frame_to_describe(self._result, source_for(self._result, data, memory), unseen)
        return marginal_effects(frame.complete, level, scale)

    @part_by_part
    def predict_interval(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """A frame of each row's risk, or expected value, with its confidence interval.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            level: The confidence level of the intervals.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.

        Returns:
            A frame with a row for each row given: the prediction, which for two classes is named
            `risk`, and its `lower` and `upper` limits.

        Examples:
            >>> model.predict_interval(new_patients[:2]).round(2)
               risk  lower  upper
            0  0.24   0.20   0.28
            1  0.61   0.52   0.69
        """
        from oddsmith.analysis.intervals import predict_interval

        return predict_interval(self._result, data, level, unseen)

    def variance_inflation(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor. It needs the training rows.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by term of its `df`, its `vif`, and `per_df`, which compares terms of different
            sizes.

        Examples:
            >>> model.variance_inflation(patients)["vif"].round(2).to_dict()
            {'age': 1.02, 'size': 1.06, 'nodes': 1.05}
        """
        from oddsmith.analysis.diagnostics import variance_inflation

        return variance_inflation(training_frame_for(self._result, data, memory).complete)

    def influence(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each training row's leverage, Pearson residual and Cook's distance.

        Args:
            data: The rows that the model was fitted on, in any form that `oddsmith.fit` takes.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by row, with the columns `leverage`, `residual` and `cooks_distance`.

        Examples:
            >>> model.influence(patients).head(2).round(4)
               leverage  residual  cooks_distance
            0    0.0014   -0.8865          0.0002
            1    0.0025   -0.5313          0.0001
        """
        from oddsmith.analysis.diagnostics import influence

        return influence(training_frame_for(self._result, data, memory).complete)
