"""The fitted model: immutable plain data, with no training rows."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.design.arrays import Floats, namespace
from oddsmith.engine.estimate import Convergence, Method
from oddsmith.engine.families import FAMILIES, MULTINOMIAL, risk
from oddsmith.errors import OddsmithError, warn
from oddsmith.files import PathLike
from oddsmith.metrics.evaluation import Evaluation
from oddsmith.metrics.units import units_of
from oddsmith.model import card, summary
from oddsmith.model.inference import coefficient_columns
from oddsmith.model.overlap import mostly_training
from oddsmith.model.record import (
    Baseline,
    Prior,
    Scale,
    Settings,
    Statistics,
    ThresholdChoice,
    Tuning,
)
from oddsmith.model.scorer import record_scorer
from oddsmith.model.sifting import OnError, Sifted, overflow_error, spread
from oddsmith.model.studies import Studies, part_by_part, streamed_evaluation
from oddsmith.options import FamilyName, Unseen, require_choice, require_threshold
from oddsmith.schema.inputs import inputs_of
from oddsmith.schema.outcome import Outcome
from oddsmith.schema.reader import Reader
from oddsmith.schema.rows import Roles, Rows, read_offset, read_weights
from oddsmith.schema.schema import Schema
from oddsmith.tables.columns import Label
from oddsmith.tables.dialect import PLAIN, Dialect
from oddsmith.tables.table import Table, as_table, is_many

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Studies):
    """Made by `oddsmith.fit` and `oddsmith.load`. Printing it shows its summary."""

    outcome: Outcome
    roles: Roles
    schema: Schema
    estimates: Floats
    """In the order of `names`, and 0 if aliased. A multinomial model has a row for each class."""
    covariance: Floats | None
    """Of the flattened estimates."""
    method: Method
    threshold: float
    settings: Settings
    statistics: Statistics
    convergence: Convergence
    tuning: Tuning | None = None
    threshold_choice: ThresholdChoice | None = None
    scale: Scale | None = None
    prior: Prior | None = None
    baseline: Baseline | None = None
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
    def equations(self) -> int:
        """How many sets of coefficients a plain fit estimates."""
        return max(len(self.outcome.classes) - 1, 1)

    @property
    def residual_df(self) -> float:
        sampled = self.settings.weighting == "sampling"
        units = self.rows if sampled else self.statistics.total_weight
        return units - self.estimates.shape[-1] + len(self.aliased_names)

    @property
    def test_df(self) -> float:
        """Of Student's t in its tests and intervals. Infinite where they use Wald's z."""
        if self.settings.clusters:
            return self.settings.clusters - 1.0
        return self.residual_df if self.family == "linear" else math.inf

    @property
    def log_likelihood(self) -> float:
        """At the model's coefficients, without any penalty."""
        loss, total = self.statistics.loss, self.statistics.total_weight
        if self.prior and self.prior.loss is not None:
            loss = self.prior.loss
        if self.family != "linear":
            return self.statistics.log_orderings - loss
        return -total / 2 * (math.log(4 * math.pi * loss / total) + 1) if loss else math.inf

    @property
    def l2(self) -> float:
        """The strength that was used, whether it was given or chosen."""
        return self.settings.l2

    @property
    def l1(self) -> float:
        return self.settings.l1

    @property
    def compared_classes(self) -> list[int]:
        """The rows of a multinomial model's `estimates` that are not the reference's zeros."""
        every_class = self.method == "penalized" or self.settings.bounded
        reference = None if every_class else self.outcome.reference
        return [place for place, label in enumerate(self.outcome.classes) if label != reference]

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
        """Estimates, standard errors, tests and intervals, indexed by name, after any class."""
        import pandas as pd

        index = pd.Index(self.names, name="name")
        if self.family == "multinomial":
            classes = [self.classes[place] for place in self.compared_classes]
            index = pd.MultiIndex.from_product([classes, self.names], names=["class", "name"])
        return pd.DataFrame(coefficient_columns(self, level), index)

    def cross_validation(self) -> "pd.DataFrame":
        """Each pair of strengths that was tried, and its mean held-out loss."""
        import pandas as pd

        if self.tuning is None:
            raise OddsmithError("No penalty was chosen. Fit with l2='cv' or l1='cv'.")
        return pd.DataFrame(map(vars, self.tuning.trials), columns=["l2", "l1", "loss"])

    @part_by_part
    def predict_proba(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> "pd.DataFrame":
        """The probability of each class, in a column named by the class."""
        self._require_classes()
        return self._scored(data, unseen, on_error, self.probabilities)

    @part_by_part
    def predict_log_odds(
        self, data: Any, *, unseen: Unseen = "auto", on_error: OnError = "error"
    ) -> Any:
        """The log odds of the event, or a frame of each class's against the reference class."""
        self._require_classes()

        def log_odds(predictor: Floats) -> Floats:
            if self.family == "logistic":
                return predictor
            return (predictor - predictor[self.outcome.classes.index(self.outcome.reference)]).T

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
        cut = self._cut(threshold)

        def predicted(predictor: Floats) -> Any:
            if self.family == "linear":
                return predictor
            return self._class_index.take(self.class_positions(predictor, cut))

        return self._scored(data, unseen, on_error, predicted, "prediction")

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

        values = {term.column: term.information_value for term, _ in card.binned_terms(self)}
        return pd.Series(values, dtype=float, name="information_value")

    def evaluate(
        self,
        data: Any,
        threshold: float | None = None,
        *,
        by: str | None = None,
        unseen: Unseen = "auto",
        memory: str | int | None = None,
    ) -> Any:
        """The figures that suit the family, or with `by`, a frame of them for each of its levels.

        Rows without a target are left out. The model's weight column is used if the data have it.
        Files that need more than `memory` are streamed.
        """
        if streamed := streamed_evaluation(self, data, threshold, by, unseen, memory):
            return streamed
        used = self.labelled_rows(as_table(data, self.dialect_for(data)))
        rows = used.one_outcome_each()
        response, weights = self.outcome.response(rows.target), rows.weight_values()
        predictor, origin = self.predictor(rows.table, unseen), rows.target.origin
        count = rows.table.rows if origin is None else len(np.unique(origin))
        whole = Evaluation.of(
            self.outcome,
            response,
            predictor,
            weights,
            rows=count,
            threshold=self._cut(threshold),
            on_training_rows=mostly_training(self, rows, response, predictor),
            units=units_of(used, self.settings.weighting),
        )
        return whole if by is None else whole.by_level(rows.table.column(by))

    def is_training(self, response: Floats, predictor: Floats, weights: Floats | None) -> bool:
        """Whether these rows give the model the very loss that its own did, as no others would."""
        shift = self.prior.shift if self.prior else 0.0
        loss = FAMILIES[self.family].terms(predictor - shift, response)[0]
        counts = np.ones(len(loss)) if weights is None else weights
        return self.is_training_loss(counts.sum(), float(counts @ loss))

    def is_training_loss(self, weight: float, loss: float) -> bool:
        own = self.statistics
        return math.isclose(weight, own.total_weight, rel_tol=1e-12) and math.isclose(
            loss, own.loss, rel_tol=1e-9, abs_tol=1e-9 * own.null_loss + 1e-20
        )

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. If that fails, an existing file is left as it was."""
        from oddsmith.model.file import save

        save(self, path)

    def labelled_rows(self, table: Table) -> Rows:
        """Those that have a target and some weight."""
        notes: list[str] = []
        rows = self.roles.rows(table, optional=True).usable(notes, self.outcome.classes)
        for note in notes:
            if "weight of zero" not in note:
                warn(note)
        return rows

    def weighted_table(self, data: Any) -> tuple[Table, Floats | None]:
        """Rows that need no target, with the model's weights if they have that column."""
        table, name = self.roles.cleaned(as_table(data, self.dialect_for(data))), self.roles.weights
        if not table.rows:
            raise OddsmithError("The data have no rows. Check the file, and any filter on it.")
        return table, read_weights(table.column(name)) if name and table.has(name) else None

    def reader(self, table: Table, unseen: Unseen = "auto") -> Reader:
        """The table under this model's rules for gaps and new levels."""
        return self.schema.guessing(self.plain_reader(table, unseen))

    def plain_reader(self, table: Table, unseen: Unseen) -> Reader:
        """With no guesses for gaps, so that it reads no column until asked."""
        require_choice("unseen", unseen, Unseen)
        if unseen == "auto":
            unseen = "average" if self.method == "penalized" else "error"
        return Reader(self.roles.cleaned(table), self.settings.missing, unseen)

    def predictor(self, table: Table, unseen: Unseen, offset: Floats | None = None) -> Floats:
        """The linear predictor as an array. `offset` stands in for the model's offset column."""
        if offset is None and (column := self.roles.offset_column(table)):
            offset = read_offset(column)
        with np.errstate(over="ignore", invalid="ignore"):
            reader = self.reader(table, unseen)
            predictor = self.schema.predictor(reader, self.estimates)
        if not (finite := np.isfinite(np.atleast_2d(predictor)).all(axis=0)).all():
            raise overflow_error(self, reader.table, np.flatnonzero(~finite))
        if reader.notes:
            warn(" ".join(dict.fromkeys(reader.notes)))
        return predictor if offset is None else predictor + offset

    def output_columns(self, predictor: Floats, threshold: float | None) -> list[tuple[str, Any]]:
        """What `oddsmith predict` always writes."""
        cut = self._cut(threshold)
        if self.family == "linear":
            return [("prediction", predictor)]
        names = [f"p_{label}" for label in self.classes]
        predicted = np.array(self.classes)[self.class_positions(predictor, cut)]
        return [
            *zip(names, self.probabilities(predictor).T, strict=True),
            ("prediction", predicted),
            *([("points", self.scale.points(predictor))] if self.scale else []),
        ]

    def probabilities(self, predictor: Any) -> Any:
        """A column for each class. Neither is taken from 1, so both keep their small values."""
        if self.family == "multinomial":
            return MULTINOMIAL.terms(predictor, 0.0 * predictor)[2].T
        sides = [predictor if label == self.event else -predictor for label in self.outcome.classes]
        return risk(namespace(predictor).stack(sides, axis=1))

    def class_positions(self, predictor: Any, cut: float) -> Any:
        """The position in `classes` of each row's predicted class."""
        xp = namespace(predictor)
        if self.family == "multinomial":
            return xp.argmax(predictor, axis=0)
        called = xp.astype(risk(predictor) >= cut, xp.int64)
        return called if self.outcome.classes.index(self.event) else 1 - called

    def _cut(self, threshold: float | None) -> float:
        if threshold is None:
            return self.threshold
        require_threshold(threshold)
        self._require_classes()
        if self.family == "multinomial":
            raise OddsmithError(
                "A multinomial model predicts the likeliest class, with no threshold."
            )
        return float(threshold)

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
        if (
            type(data) is dict
            and unseen in ("auto", "error", "average")
            and not any(map(is_many, data.values()))
        ):
            predictor = self._record_scorer(data)
            if math.isfinite(predictor.sum()):
                return predictor, None, None if on_error == "error" else np.arange(1)
        table = as_table(data, self.dialect_for(data))
        if on_error == "error":
            return self.predictor(table, unseen), table.index, None
        sifted = Sifted(self, table, unseen)
        return sifted.predictor, table.index, sifted.positions()

    def dialect_for(self, data: Any) -> Dialect:
        """By which a file's header is the row that holds this model's columns."""
        if not isinstance(data, str | os.PathLike | list | tuple):
            return PLAIN
        return Dialect(wanted=[*inputs_of(self.schema), *self.roles.target.columns])

    @cached_property
    def _record_scorer(self) -> Callable[[Any], Floats]:
        return record_scorer(self.schema, self.estimates, self.roles)

    @cached_property
    def _class_index(self) -> Any:
        import pandas as pd

        return pd.Index(self.classes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _require_classes(self) -> None:
        if self.family == "linear":
            raise OddsmithError(
                "A linear model has no classes, probabilities or threshold. Use plain predict."
            )

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)
