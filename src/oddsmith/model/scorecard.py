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
        """Each row's score: the base points plus those of its bins. A higher score is safer.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            on_error: With "null", a row that cannot be scored gets a missing value, not an error.

        Returns:
            A series named `points`, with a score for each row.

        Examples:
            >>> card.points(loans[:3]).tolist()
            [569.0, 485.0, 542.0]
        """
        return self._scored(data, unseen, on_error, card.scale_of(self._result).points, "points")

    def scorecard(self) -> "pd.DataFrame":
        """A frame of the base points, and then of each bin's weight of evidence and points.

        Returns:
            A frame with the columns `column`, `bin`, `rows`, `event_rate`, `woe` and `points`.

        Examples:
            >>> card.scorecard().query("column == 'housing'")[["bin", "points"]]
                           bin  points
            7              own     4.0
            8  for free | rent   -10.0
        """
        import pandas as pd

        columns = ["column", "bin", "rows", "event_rate", "woe", "points"]
        return pd.DataFrame(card.card_records(self._result), columns=columns)

    def with_points(self, points: Mapping[str, Mapping[Any, float]]) -> Self:
        """A copy of the card with these bins' points set by hand. Nothing else is fitted again.

        Args:
            points: By column and then by bin. A bin is given by its name, or by a label or a number
                that it holds. `None` is the bin of the gaps.

        Returns:
            A new scorecard with those points.

        Examples:
            >>> edited = card.with_points({"housing": {"rent": -5}})
            >>> edited.scorecard().query("column == 'housing'")[["bin", "points"]]
                           bin  points
            7              own     4.0
            8  for free | rent    -5.0
        """
        from oddsmith.analysis.overrides import with_overrides

        return type(self)(with_overrides(self._result, points))

    def information_values(self) -> "pd.Series[float]":
        """The information value of each column that is cut into bins.

        Returns:
            A series named `information_value`, indexed by column.

        Examples:
            >>> card.information_values().round(2).to_dict()
            {'duration_in_month': 0.28, 'housing': 0.08, 'credit_history': 0.29}
        """
        import pandas as pd

        values = {term.column: term.information_value for term in self._result.schema.bins.values()}
        return pd.Series(values, dtype=float, name="information_value")

    def selection(self) -> "pd.DataFrame":
        """Each binned column's information value, and whether and why it is left out.

        Returns:
            A frame by column of its `information_value`, whether it is `kept`, and the `reason`.

        Examples:
            >>> card.selection()["kept"].to_dict()
            {'credit_history': True, 'duration_in_month': True, 'housing': True}
        """
        return card.selection(self._result)

    @part_by_part
    def grades(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[Any]":
        """Each row's rating grade.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            on_error: With "null", a row that cannot be scored gets a missing value, not an error.

        Returns:
            A series named `grade`, with a value for each row.

        Examples:
            >>> card.grades(loans[:3]).tolist()
            ['A', 'C', 'A']
        """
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
            data: Rows with known outcomes, in any form that `oddsmith.fit` takes.
            at: The scores to try. By default, every whole score within the rows' range.
            population_rate: If these rows were sampled on their outcome, the event rate to weight
                them to.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by `cutoff`, with the columns `approved`, `approval_rate`, `bad_rate`,
            `expected_bad_rate`, `declined_bad_rate` and `bads_declined`.

        Examples:
            >>> card.cutoffs(loans, at=[500, 520])[["approval_rate", "bad_rate"]].round(2)
                    approval_rate  bad_rate
            cutoff
            500              0.73      0.22
            520              0.46      0.17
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

        Args:
            data: Rows with known outcomes, in any form that `oddsmith.fit` takes.
            population_rate: If these rows were sampled on their outcome, the event rate to weight
                them to.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            memory: A size such as "1GB". Files that need more are streamed.

        Returns:
            A frame by grade from the safest down, with the columns `from_points`, `rows`, `share`,
            `bads`, `bad_rate`, `expected_bad_rate` and `p_value`.

        Examples:
            >>> card.grade_table(loans)["bad_rate"].round(2).to_dict()
            {'A': 0.09, 'B': 0.25, 'C': 0.44, 'D': 0.62}
        """
        from oddsmith.analysis.cutoffs import by_grade
        from oddsmith.analysis.evaluation import evaluate

        frame = frame_for(
            self._result, data, memory, unseen=unseen, population_rate=population_rate
        )
        return by_grade(card.scale_of(self._result), evaluate(frame))
