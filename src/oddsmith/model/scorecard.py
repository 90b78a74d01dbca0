"""The methods of a model that only a scorecard has."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from oddsmith.model.base import (
    Memory,
    frame_for,
    part_by_part,
)
from oddsmith.model.predicting import PredictionMethods
from oddsmith.options import Unseen
from oddsmith.result import card
from oddsmith.result.bad_rows import OnError

if TYPE_CHECKING:
    import pandas as pd


class ScorecardMethods(PredictionMethods):
    @part_by_part
    def points(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[float]":
        """Each row's score: the base points plus those of its bins. A higher score is safer."""
        return self._scored(data, unseen, on_error, card.scale_of(self._result).points, "points")

    def scorecard(self) -> "pd.DataFrame":
        """A frame of the base points, and then of each bin's weight of evidence and points."""
        import pandas as pd

        columns = ["column", "bin", "rows", "event_rate", "woe", "points"]
        return pd.DataFrame(card.card_records(self._result), columns=columns)

    def with_points(self, points: Mapping[str, Mapping[Any, float]]) -> Self:
        """A copy of the card with these bins' points set by hand. Nothing else is fitted again.

        Example:
            >>> card.with_points({"housing": {"rent": 5}, "age": {"25 to 34": 0, None: -10}})

        Args:
            points: By column and then by bin. A bin is given by its name, or by a label or a
                number that it holds. `None` is the bin of the gaps.
        """
        from oddsmith.analysis.overrides import with_overrides

        return type(self)(with_overrides(self._result, points))

    def information_values(self) -> "pd.Series[float]":
        """The information value of each column that is cut into bins."""
        import pandas as pd

        values = {term.column: term.information_value for term in self._result.schema.bins.values()}
        return pd.Series(values, dtype=float, name="information_value")

    def selection(self) -> "pd.DataFrame":
        """Each binned column's information value, and whether and why it is left out."""
        return card.selection(self._result)

    @part_by_part
    def grades(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[Any]":
        """Each row's rating grade."""
        scale = card.scale_of(self._result)
        scale.require_grades()
        return self._scored(
            data, unseen, on_error, lambda each: scale.graded(scale.points(each)), "grade"
        )

    def cutoffs(
        self,
        data: Any,
        at: Sequence[float] | None = None,
        *,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """A frame by score of the `approval_rate` and `bad_rate` if the rows that reach it pass.

        Args:
            at: The scores to try. By default, every whole score within the rows' range.
        """
        from oddsmith.analysis.cutoffs import cutoffs
        from oddsmith.analysis.evaluation import evaluate

        frame = frame_for(
            self._result, data, memory, unseen=unseen, population_rate=population_rate
        )
        return cutoffs(card.scale_of(self._result), evaluate(frame), at)

    def grade_table(
        self,
        data: Any,
        *,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """A frame of each grade's count of rows, and its observed and expected bad rates.

        Its `p_value` is of Jeffreys's test, and is small if the grade's risk is understated.
        """
        from oddsmith.analysis.cutoffs import by_grade
        from oddsmith.analysis.evaluation import evaluate

        frame = frame_for(
            self._result, data, memory, unseen=unseen, population_rate=population_rate
        )
        return by_grade(card.scale_of(self._result), evaluate(frame))
