"""The methods of a model that score rows."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.io.table import is_many
from oddsmith.linalg.arrays import Floats
from oddsmith.model.base import (
    ModelAttributes,
    part_by_part,
)
from oddsmith.options import Unseen, require_choice
from oddsmith.result.bad_rows import OnError, Sifted, spread
from oddsmith.result.single_record import record_scorer
from oddsmith.util.caching import cached_property

if TYPE_CHECKING:
    import pandas as pd


class PredictionMethods(ModelAttributes):
    @part_by_part
    def predict_proba(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.DataFrame":
        """Each row's probability of each class, in a frame with a column for each class.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            on_error: With "null", a row that cannot be scored gets a missing value, not an error.

        Returns:
            A frame with a row for each row given, whose columns are the `classes`.

        Examples:
            >>> model.predict_proba({"age": 60, "size": "over 50", "nodes": 3}).round(2)
                  0     1
            0  0.51  0.49
        """
        self._result.require_classes()
        return self._scored(data, unseen, on_error, self._result.probabilities)

    @part_by_part
    def predict_log_odds(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> Any:
        """Each row's log odds of the event, whatever the model's link.

        A multinomial model gives a frame of each class's log odds against the reference class. An
        ordinal model or one of matched sets gives what is added to a cut's or a set's own log odds.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            on_error: With "null", a row that cannot be scored gets a missing value, not an error.

        Returns:
            A series named `log_odds` or, for a multinomial model, a frame by class.

        Examples:
            >>> model.predict_log_odds(new_patients[:3]).round(2).tolist()
            [-1.15, 0.44, -0.47]
        """
        result = self._result
        result.require_classes()

        def log_odds(predictor: Floats) -> Floats:
            if not result.distribution.by_class:
                return result.distribution.canonical_predictor(predictor)
            return (predictor - predictor[result.outcome.reference_place]).T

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
        """Each row's predicted class or, for a model without classes, its expected value.

        Of two classes, the event is predicted where its probability is at least the threshold. Of
        more, the likeliest is. A Poisson model gives the expected count.

        Args:
            data: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            threshold: A probability to use in place of the model's own `threshold`.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.
            on_error: With "null", a row that cannot be scored gets a missing value, not an error.

        Returns:
            A series named `prediction`, with a value for each row.

        Examples:
            >>> model.predict(new_patients[:3]).tolist()
            [0, 1, 0]
        """
        result = self._result
        cut = result.cut(threshold)

        def predicted(predictor: Floats) -> Any:
            if not result.distribution.has_classes:
                return result.distribution.mean(predictor)
            return self._class_index.take(result.class_positions(predictor, cut))

        return self._scored(data, unseen, on_error, predicted, "prediction")

    def explain(self, rows: Any, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """A frame of what each term, or each word, adds to each row's linear predictor.

        A row of it sums to that predictor, which for a logistic model is the log odds.

        Args:
            rows: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.

        Returns:
            A frame with a row for each row given, and a column for the `Intercept` and each term.

        Examples:
            >>> model.explain(new_patients[:2]).round(2)
               Intercept   age  size  nodes
            0      -0.79 -0.02 -0.57   0.23
            1      -0.79 -0.02 -0.57   1.83
        """
        from oddsmith.analysis.explanation import explain

        return explain(self._result, rows, unseen)

    def reasons(self, rows: Any, count: int = 4, *, unseen: Unseen = "auto") -> "pd.DataFrame":
        """A frame of the terms that raise each row's risk the most, the strongest first.

        Args:
            rows: Rows in any form that `oddsmith.fit` takes. Columns are matched by name.
            count: How many to give. If fewer terms raise the risk, the rest are None.
            unseen: What to do with a level that training never saw: "error" refuses it, "average"
                gives it the mean effect, and "auto" averages only for a penalised model.

        Returns:
            A frame with a row for each row given, and the columns `reason_1`, `reason_2` and so on.

        Examples:
            >>> card.reasons(loans, count=2).loc[1, "reason_1"]
            'duration_in_month: 48 and over'
        """
        from oddsmith.analysis.explanation import reasons

        return reasons(self._result, rows, count, unseen)

    def _scored(
        self,
        data: Any,
        unseen: Unseen,
        on_error: OnError,
        convert: Callable[[Floats], Any],
        name: str | None = None,
    ) -> Any:
        """What `convert` makes of the predictor, as a series of that name or a frame by class."""
        import pandas as pd

        predictor, index, positions = self._predictor_of(data, unseen, on_error)
        values = convert(predictor)
        scored_index = index if positions is None else None
        if values.ndim == 1:
            found: Any = pd.Series(values, scored_index, name=name)
        else:
            found = pd.DataFrame(values, scored_index, self._class_index.view())
        return found if positions is None else spread(found, positions, index)

    def _predictor_of(self, data: Any, unseen: Unseen, on_error: OnError) -> tuple[Any, Any, Any]:
        """The predictor, the index of the rows and, if any may be left out, `Sifted.positions`."""
        result = self._result
        if on_error != "error":
            require_choice("on_error", on_error, OnError)
        is_record = type(data) is dict and not any(map(is_many, data.values()))
        if is_record and unseen in ("auto", "error", "average"):
            # The fast scorer gives no finite number for a record that needs the general path.
            predictor = self._record_scorer(data)
            if math.isfinite(predictor.sum()):
                positions = None if on_error == "error" else np.arange(1)
                return result.rounded(predictor), None, positions
        table = result.table_of(data)
        if on_error == "error":
            return result.predictor(table, unseen), table.index, None
        sifted = Sifted(result, table, unseen)
        return sifted.predictor, table.index, sifted.positions()

    @cached_property
    def _record_scorer(self) -> Callable[[Any], Floats]:
        result = self._result
        fills_gaps = result.settings.missing != "error"
        return record_scorer(result.schema, result.estimates, result.roles, fills_gaps)

    @cached_property
    def _class_index(self) -> Any:
        import pandas as pd

        return pd.Index(self.classes)
