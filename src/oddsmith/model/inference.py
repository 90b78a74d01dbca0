"""Tests, intervals, effects and diagnostics."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from oddsmith.errors import OddsmithError
from oddsmith.model.base import Base, Memory, part_by_part
from oddsmith.options import Unseen

if TYPE_CHECKING:
    import pandas as pd


class Inference(Base):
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
        """Adjusted and crude, with counts and tests for trend. Needs the training rows.

        `per` gives the units of numbers, as in `{"age": 10}`. A curve has one row, which compares
        its quartiles. `by` gives each subgroup's, with the test of the interaction.
        """
        from oddsmith.analysis.ratios import as_odds_ratios, effects_table

        if not self.distribution.has_classes:
            raise OddsmithError(
                "A linear model has differences, not odds ratios. Use coefficients()."
            )
        return as_odds_ratios(
            effects_table(self._study(data, memory, by).complete, per, crude, level)
        )

    def profile_intervals(
        self, data: Any, level: float = 0.95, *, memory: Memory = None
    ) -> "pd.DataFrame":
        """Profile-likelihood intervals, penalised for Firth's estimate. Needs the training rows."""
        from oddsmith.analysis.likelihood import profile_intervals

        return profile_intervals(self._study(data, memory).complete, level)

    def term_tests(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """A test of each term, and of each curve against a line. Needs the training rows."""
        from oddsmith.analysis.likelihood import term_tests

        return term_tests(self.of_complete_rows, lambda: self._study(data, memory).complete)

    def proportional_odds_test(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Whether each term of an ordinal model acts alike at every cut.

        Needs the training rows.
        """
        from oddsmith.analysis.ordered import proportional_odds_test

        if not self.outcome.is_ordered:
            raise OddsmithError("Proportional odds are of an ordinal model. Use family='ordinal'.")
        return proportional_odds_test(self._study(data, memory).complete)

    def compare(self, other: Base, data: Any, *, memory: Memory = None) -> "pd.Series[Any]":
        """Test the larger of two nested models against the smaller. Needs the training rows."""
        from oddsmith.analysis.likelihood import compare

        study = self._study(data, memory)
        return compare(study.complete, other._study(study.source, memory).complete)

    def contrast(
        self,
        values: Mapping[str, Any],
        against: Mapping[str, Any],
        at: Mapping[str, Any] | None = None,
        level: float = 0.95,
        *,
        unseen: Unseen = "auto",
    ) -> Any:
        """The odds ratio, or the difference, for `{"age": 60}` against `{"age": 47}`.

        Other columns are as in `at`, or else at their training medians and commonest levels.
        """
        from oddsmith.analysis.effects import contrast

        return contrast(self, values, against, at or {}, level, unseen)

    def marginal_effects(
        self,
        data: Any,
        level: float = 0.95,
        *,
        scale: Literal["difference", "ratio"] = "difference",
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """The mean change in the prediction for a unit of each number, a step, a bin or a level.

        As a "ratio" it is of the two mean risks, which come with it, as does their difference.
        """
        from oddsmith.analysis.margins import marginal_effects
        from oddsmith.analysis.study import frame_to_describe

        frame = frame_to_describe(self, self._source(data, memory), unseen)
        return marginal_effects(frame.complete, level, scale)

    @part_by_part
    def predict_interval(
        self, data: Any, level: float = 0.95, *, unseen: Unseen = "auto"
    ) -> "pd.DataFrame":
        """Each row's risk, or mean, with its confidence interval."""
        from oddsmith.analysis.intervals import predict_interval

        return predict_interval(self, data, level, unseen)

    def variance_inflation(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each term's generalised variance inflation factor. Needs the training rows."""
        from oddsmith.analysis.diagnostics import variance_inflation

        return variance_inflation(self._study(data, memory).complete)

    def influence(self, data: Any, *, memory: Memory = None) -> "pd.DataFrame":
        """Each training row's leverage, Pearson residual and Cook's distance."""
        from oddsmith.analysis.diagnostics import influence

        return influence(self._study(data, memory).complete)
