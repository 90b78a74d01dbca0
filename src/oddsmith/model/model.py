"""The fitted model: immutable plain data, with no training rows."""

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from oddsmith.analysis import metrics
from oddsmith.design.arrays import Floats
from oddsmith.engine.estimate import Convergence, Method
from oddsmith.errors import OddsmithError, OddsmithWarning
from oddsmith.files import PathLike
from oddsmith.model import summary
from oddsmith.model.inference import coefficient_columns
from oddsmith.model.record import Settings, Statistics
from oddsmith.options import FamilyName, Unseen, require_choice, require_threshold
from oddsmith.tables.columns import Label
from oddsmith.tables.outcome import Outcome
from oddsmith.tables.roles import read_offset, read_weights
from oddsmith.tables.schema import Schema
from oddsmith.tables.table import Table, as_table
from oddsmith.tables.terms import Policy
from oddsmith.wording import count, quote

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """Made by `oddsmith.fit` and `oddsmith.load`. Printing it shows its summary."""

    outcome: Outcome
    schema: Schema
    estimates: Floats
    """In the order of `names`, and 0 for an aliased coefficient."""
    covariance: Floats | None
    method: Method
    threshold: float
    settings: Settings
    statistics: Statistics
    convergence: Convergence
    aliased_names: tuple[str, ...] = ()
    separating_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for array in self.estimates, self.covariance:
            if array is not None:
                array.flags.writeable = False

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    @property
    def aliased(self) -> list[str]:
        """Coefficients left out because earlier columns determine theirs."""
        return list(self.aliased_names)

    @property
    def separated_by(self) -> list[str]:
        """Coefficients whose columns decide the outcome of some rows perfectly."""
        return list(self.separating_names)

    @property
    def family(self) -> FamilyName:
        return self.outcome.family

    @property
    def target(self) -> str:
        return self.outcome.column

    @property
    def classes(self) -> list[Label]:
        return list(self.outcome.classes)

    @property
    def event(self) -> Label | None:
        return self.outcome.event

    @property
    def rows(self) -> int:
        """The rows used, each counted once whatever its weight."""
        return self.statistics.rows

    @property
    def residual_df(self) -> float:
        return self.statistics.total_weight - len(self.estimates) + len(self.aliased_names)

    @property
    def log_likelihood(self) -> float:
        """At the model's coefficients, without any penalty."""
        loss, total = self.statistics.loss, self.statistics.total_weight
        if self.family == "logistic":
            return -loss
        return -total / 2 * (math.log(4 * math.pi * loss / total) + 1) if loss else math.inf

    @property
    def converged(self) -> bool:
        """False only when gradient descent ran out of steps."""
        return self.convergence.stop != "max_iter"

    @property
    def loss_history(self) -> list[float]:
        """Gradient descent's objective at the start and after each step."""
        return list(self.convergence.loss_history)

    @property
    def validation_history(self) -> list[float]:
        return list(self.convergence.validation_history)

    def coefficients(self, level: float = 0.95) -> "pd.DataFrame":
        """Estimates, standard errors, tests and intervals, indexed by name."""
        import pandas as pd

        return pd.DataFrame(coefficient_columns(self, level), pd.Index(self.names, name="name"))

    def predict_proba(self, data: Any, *, unseen: Unseen = "error") -> "pd.DataFrame":
        """The probability of each class, in a column named by the class."""
        import pandas as pd

        table = self._classified(data)
        probabilities = self.probabilities(self.predictor(table, unseen))
        return pd.DataFrame(probabilities, table.index, pd.Index(self.classes))

    def predict_log_odds(self, data: Any, *, unseen: Unseen = "error") -> "pd.Series[float]":
        """The log odds of the event."""
        import pandas as pd

        table = self._classified(data)
        return pd.Series(self.predictor(table, unseen), table.index, name="log_odds")

    def predict(
        self, data: Any, threshold: float | None = None, *, unseen: Unseen = "error"
    ) -> "pd.Series[Any]":
        """The event where its probability is at least the threshold, else the other class.

        For a linear model, the predicted values.
        """
        import pandas as pd

        table = as_table(data) if threshold is None else self._classified(data)
        predicted: Any = self.predictor(table, unseen)
        if self.family == "logistic":
            predicted = pd.Index(self.classes)[self.class_positions(predicted, threshold)]
        return pd.Series(predicted, table.index, name="prediction")

    def evaluate(
        self, data: Any, threshold: float | None = None, *, unseen: Unseen = "error"
    ) -> Any:
        """`ClassificationMetrics`, or `RegressionMetrics` for a linear model.

        Rows without a target are left out. The model's weight column is used if the data have it.
        """
        table = as_table(data) if threshold is None else self._classified(data)
        response = self.outcome.response(table.column(self.target))
        used = ~np.isnan(response)
        if unlabelled := table.rows - int(used.sum()):
            message = f"Left out {count(unlabelled, 'row')} with no {quote(self.target)}."
            warnings.warn(message, OddsmithWarning, stacklevel=2)
            table, response = table.take(np.flatnonzero(used)), response[used]
        weights = None
        if self.settings.weights is not None and table.has(self.settings.weights):
            weights = read_weights(table.column(self.settings.weights))
            counted = np.flatnonzero(weights)
            table, response, weights = table.take(counted), response[counted], weights[counted]
        if not table.rows:
            raise OddsmithError("There are no rows to evaluate on. Give rows that have a target.")
        predictor = self.predictor(table, unseen)
        if self.family == "linear":
            return metrics.regression_metrics(response, predictor, weights)
        return metrics.classification_metrics(response, predictor, weights, self._cut(threshold))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was."""
        from oddsmith.model.file import save

        save(self, path)

    def predictor(self, table: Table, unseen: Unseen, offset: Floats | None = None) -> Floats:
        """The linear predictor as an array. `offset` stands in for the model's offset column."""
        require_choice("unseen", unseen, Unseen)
        if offset is None and self.settings.offset is not None:
            if not table.has(self.settings.offset):
                raise OddsmithError(
                    f"The model was fitted with the offset {quote(self.settings.offset)}, so "
                    "prediction needs it too. Supply it, as 0 if there is none."
                )
            offset = read_offset(table.column(self.settings.offset))
        notes: list[str] = []
        policy = Policy(self.settings.missing, unseen)
        with np.errstate(over="ignore", invalid="ignore"):
            predictor = self.schema.predictor(table, self.estimates, policy, notes)
        if not (finite := np.isfinite(predictor)).all():
            raise OddsmithError(
                f"Row {finite.argmin() + 1} holds values too large to compute with. Correct them."
            )
        if notes:
            warnings.warn(" ".join(notes), OddsmithWarning, stacklevel=3)
        return predictor if offset is None else predictor + offset

    def output_columns(
        self, table: Table, threshold: float | None, unseen: Unseen
    ) -> list[tuple[str, Any]]:
        """What `oddsmith predict` writes."""
        predictor = self.predictor(table if threshold is None else self._classified(table), unseen)
        if self.family == "linear":
            return [("prediction", predictor)]
        names = [f"p_{label}" for label in self.classes]
        predicted = np.array(self.classes)[self.class_positions(predictor, threshold)]
        return [
            *zip(names, self.probabilities(predictor).T, strict=True),
            ("prediction", predicted),
        ]

    def probabilities(self, predictor: Floats) -> Floats:
        """A column for each class. Neither is taken from 1, so both keep their small values."""
        signs = [1.0 if label == self.event else -1.0 for label in self.outcome.classes]
        return expit(np.outer(predictor, signs))

    def class_positions(self, predictor: Floats, threshold: float | None) -> Any:
        """The position in `classes` of each row's predicted class."""
        event = self.outcome.classes.index(self.event)
        return np.where(expit(predictor) >= self._cut(threshold), event, 1 - event)

    def _cut(self, threshold: float | None) -> float:
        if threshold is None:
            return self.threshold
        require_threshold(threshold)
        return float(threshold)

    def _classified(self, data: Any) -> Table:
        if self.family == "linear":
            raise OddsmithError(
                "A linear model has no classes, probabilities or threshold. Use plain predict."
            )
        return as_table(data)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)
