"""Scoring rows."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.io.table import is_many
from oddsmith.linalg.arrays import Floats
from oddsmith.model.base import Base, part_by_part
from oddsmith.options import Unseen, require_choice
from oddsmith.result.scorer import record_scorer
from oddsmith.result.sifting import OnError, Sifted, spread
from oddsmith.util.caching import cached_property

if TYPE_CHECKING:
    import pandas as pd


class Predicting(Base):
    @part_by_part
    def predict_proba(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.DataFrame":
        """The probability of each class, in a column named by the class."""
        self.require_classes()
        return self._scored(data, unseen, on_error, self.probabilities)

    @part_by_part
    def predict_log_odds(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> Any:
        """The log odds of the event, or a frame of each class's against the reference class.

        Of an ordinal model or matched sets, it is what is added to a cut's or a set's own log odds.
        """
        self.require_classes()

        def log_odds(predictor: Floats) -> Floats:
            if not self.distribution.by_class:
                return predictor
            return (predictor - predictor[self.outcome.reference_place]).T

        return self._scored(data, unseen, on_error, log_odds, "log_odds")

    @part_by_part
    def predict(
        self,
        data: Any,
        threshold: float | None = None,
        *,
        unseen: Unseen = "auto",
        on_error: OnError = "error",
    ) -> "pd.Series[Any]":
        """The event where its probability is at least the threshold, else the other class.

        For a multinomial model the likeliest class, and for a linear one the predicted values.
        With `on_error="null"`, a row that cannot be scored is missing, and is not an error.
        """
        cut = self.cut(threshold)

        def predicted(predictor: Floats) -> Any:
            if not self.distribution.has_classes:
                return self.distribution.mean(predictor)
            return self._class_index.take(self.class_positions(predictor, cut))

        return self._scored(data, unseen, on_error, predicted, "prediction")

    def explain(self, rows: Any, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """Each term's contribution, or each word's. A row sums to its log odds or prediction."""
        from oddsmith.analysis.explanation import explain

        return explain(self, rows, unseen)

    def reasons(self, rows: Any, count: int = 4, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """What raises each row's risk the most, in order. If fewer do, the rest are None."""
        from oddsmith.analysis.explanation import reasons

        return reasons(self, rows, count, unseen)

    def _scored(
        self,
        data: Any,
        unseen: Unseen,
        on_error: OnError,
        result: Callable[[Floats], Any],
        name: str | None = None,
    ) -> Any:
        """The `result` of the predictor: a series of that name, or a frame by class."""
        import pandas as pd

        predictor, index, positions = self._predictor_of(data, unseen, on_error)
        values, scored = result(predictor), index if positions is None else None
        if values.ndim == 1:
            found: Any = pd.Series(values, scored, name=name)
        else:
            found = pd.DataFrame(values, scored, self._class_index.view())
        return found if positions is None else spread(found, positions, index)

    def _predictor_of(self, data: Any, unseen: Unseen, on_error: OnError) -> tuple[Any, Any, Any]:
        """With the index of the rows and, if any may be left out, `Sifted.positions`."""
        if on_error != "error":
            require_choice("on_error", on_error, OnError)
        is_record = type(data) is dict and not any(map(is_many, data.values()))
        if is_record and unseen in ("auto", "error", "average"):
            predictor = self._record_scorer(data)
            if math.isfinite(predictor.sum()):
                return self.rounded(predictor), None, None if on_error == "error" else np.arange(1)
        table = self.table_of(data)
        if on_error == "error":
            return self.predictor(table, unseen), table.index, None
        sifted = Sifted(self, table, unseen)
        return sifted.predictor, table.index, sifted.positions()

    @cached_property
    def _record_scorer(self) -> Callable[[Any], Floats]:
        return record_scorer(
            self.schema, self.estimates, self.roles, self.settings.missing != "error"
        )

    @cached_property
    def _class_index(self) -> Any:
        import pandas as pd

        return pd.Index(self.classes)
