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
        """
        from oddsmith.analysis.shapes import importance
        from oddsmith.fitting.frame import frame_to_describe

        model = self._result
        if data is None:
            return importance(model, None)
        return importance(model, frame_to_describe(model, source_for(model, data, memory), unseen))

    def odds_ratios(
        self,
        data: Any,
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
            per: By column, the unit that a ratio is for, as in `{"age": 10}`.
            crude: Whether to give each column's ratio without adjustment too.
            by: A column that defines subgroups. Each gets its own ratios, and the interaction
                is tested.
        """
        from oddsmith.analysis.odds_ratios import ratios_table

        frame = training_frame_for(self._result, data, memory, by=by)
        return ratios_table(frame.complete, per, crude, level)

    def profile_intervals(
        self, data: Any, level: float = 0.95, *, memory: Memory = None
    ) -> "pd.DataFrame":
        """A frame of each coefficient's profile-likelihood interval. It needs the training rows.

        For Firth's estimate, the penalised likelihood is profiled.
        """
        from oddsmith.analysis.profiles import profile_intervals

        return profile_intervals(training_frame_for(self._result, data, memory).complete, level)

    def term_tests(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of each term, and of each curve against a line. It needs the training rows."""
        from oddsmith.analysis.term_tests import term_tests

        return term_tests(
            self._result.of_complete_rows,
            lambda: training_frame_for(self._result, data, memory).complete,
        )

    def proportional_odds_test(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of whether each term of an ordinal model has the same effect at every cut.

        It needs the training rows.
        """
        from oddsmith.analysis.ordinal import proportional_odds_test

        if not self._result.outcome.is_ordered:
            raise OddsmithError("Proportional odds are of an ordinal model. Use family='ordinal'.")
        return proportional_odds_test(training_frame_for(self._result, data, memory).complete)

    def compare(self, other: Self, data: Any, *, memory: Memory = None) -> "pd.Series[Any]":
        """Test the larger of two nested models against the smaller. It needs the training rows.

        Args:
            other: A model of the same rows, with some of this one's terms or with more.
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
            at: The values of other columns. The rest are at their training medians and
                commonest levels.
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
            scale: With "ratio", the effect is the ratio of the two mean predictions. Those means
                and their difference are then given too.
        """
        from oddsmith.analysis.marginal_effects import marginal_effects
        from oddsmith.fitting.frame import frame_to_describe

        frame = frame_to_describe(self._result, source_for(self._result, data, memory), unseen)
        return marginal_effects(frame.complete, level, scale)

    @part_by_part
    def predict_interval(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """A frame of each row's risk, or expected value, with its confidence interval."""
        from oddsmith.analysis.intervals import predict_interval

        return predict_interval(self._result, data, level, unseen)

    def variance_inflation(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor. It needs the training rows."""
        from oddsmith.analysis.diagnostics import variance_inflation

        return variance_inflation(training_frame_for(self._result, data, memory).complete)

    def influence(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each training row's leverage, Pearson residual and Cook's distance."""
        from oddsmith.analysis.diagnostics import influence

        return influence(training_frame_for(self._result, data, memory).complete)
