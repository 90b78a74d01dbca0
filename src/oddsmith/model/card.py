"""What a scorecard has besides."""

from typing import TYPE_CHECKING, Any

from oddsmith.model.base import part_by_part
from oddsmith.model.predicting import Predicting
from oddsmith.result import card
from oddsmith.result.sifting import OnError
from oddsmith.spec import Unseen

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
