"""What a scorecard has besides."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from oddsmith.model.base import Memory, part_by_part
from oddsmith.model.predicting import Predicting
from oddsmith.options import Unseen
from oddsmith.result import card
from oddsmith.result.sifting import OnError

if TYPE_CHECKING:
    import pandas as pd


class Card(Predicting):
    @part_by_part
    def points(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[float]":
        """A scorecard's score: the base points and those of each row's bins. Higher is safer."""
        return self._scored(data, unseen, on_error, card.scale_of(self).points, "points")

    def scorecard(self) -> "pd.DataFrame":
        """The base points, and then each bin with its weight of evidence and its points."""
        import pandas as pd

        columns = ["column", "bin", "rows", "event_rate", "woe", "points"]
        return pd.DataFrame(card.card_records(self), columns=columns)

    def information_values(self) -> "pd.Series[float]":
        """Of each column that is cut into bins."""
        import pandas as pd

        values = {term.column: term.information_value for term in self.schema.bins.values()}
        return pd.Series(values, dtype=float, name="information_value")

    def selection(self) -> "pd.DataFrame":
        """Each binned column's information value, and whether and why it is left out."""
        return card.selection(self)

    @part_by_part
    def grades(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.Series[Any]":
        """Each row's rating grade."""
        (scale := card.scale_of(self)).require_grades()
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
        """By score, the `approval_rate` and the `bad_rate` of approving the rows that reach it."""
        from oddsmith.analysis.evaluation import evaluate
        from oddsmith.analysis.lending import cutoffs

        frame = self._frame(data, memory, unseen=unseen, population_rate=population_rate)
        return cutoffs(card.scale_of(self), evaluate(frame), at)

    def grade_table(
        self,
        data: Any,
        *,
        population_rate: float | None = None,
        unseen: Unseen = "auto",
        memory: Memory = None,
    ) -> "pd.DataFrame":
        """Each grade's rows, and its observed and expected bad rates."""
        from oddsmith.analysis.evaluation import evaluate
        from oddsmith.analysis.lending import by_grade

        frame = self._frame(data, memory, unseen=unseen, population_rate=population_rate)
        return by_grade(card.scale_of(self), evaluate(frame))
