"""The result of a fit: immutable plain data, with no training rows."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import FrozenInstanceError, dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np

from oddsmith.covariance.forms import Uncertainty
from oddsmith.errors import CellError, OddsmithError
from oddsmith.glm.families import Family
from oddsmith.glm.families.base import ClassFamily
from oddsmith.glm.families.ordinal import Ordinal
from oddsmith.glm.families.random_intercept import RandomIntercept
from oddsmith.io.columns import Column, Label
from oddsmith.io.dialect import DEFAULT_DIALECT, Dialect
from oddsmith.io.reading import as_table
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Indices
from oddsmith.notes.base import Note
from oddsmith.options import FamilyName, Unseen, require_choice, require_threshold
from oddsmith.result.record import GapFit, Record, Statistics
from oddsmith.terms.reader import Reader, Surprises, warn_of
from oddsmith.terms.rows import read_offset
from oddsmith.terms.schema import Schema, inputs_of
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import quote

if TYPE_CHECKING:
    pass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """What everything below the public `Model` works on."""

    schema: Schema
    estimates: Floats
    """The coefficients in the order of `names`. An aliased one is 0.

    A multinomial model has a row for each class.
    """
    uncertainty: Uncertainty | None
    """The covariance, or `None` where the method supports no standard errors."""
    aliased_names: tuple[str, ...] = ()
    separating_names: tuple[str, ...] = ()
    typed_notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        self.estimates.flags.writeable = False

    @property
    def covariance(self) -> Floats | None:
        """The covariance matrix of the flattened estimates, made when it is first asked for."""
        return self.uncertainty.matrix if self.uncertainty else None

    @property
    def names(self) -> list[str]:
        return list(self.schema.names)

    @property
    def notes(self) -> tuple[str, ...]:
        """In English."""
        return tuple(map(str, self.typed_notes))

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
    def distribution(self) -> Family:
        """The family, with any parameters of its own: the cuts, or a standard deviation."""
        if self.schema.cuts:
            return Ordinal(self.estimates[: self.schema.leading])
        own = self.random_intercept
        return RandomIntercept(own.sd) if own else self.outcome.distribution

    @property
    def class_family(self) -> ClassFamily:
        """The family that turns the predictor, with any random intercept in it, into risks."""
        family = self.outcome.distribution if self.random_intercept else self.distribution
        family.require_risks("risks or predicted classes")
        assert isinstance(family, ClassFamily)
        return family

    @property
    def has_likelihood(self) -> bool:
        """Whether tests and intervals may rest on the likelihood."""
        return not (self.settings.covariance or self.pooling or self.smoothing)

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
        return self.seen.rows

    @property
    def seen(self) -> GapFit | Statistics:
        """The count, the weight and the mean response of every row used, complete or not."""
        return self.gaps or self.statistics

    @property
    def gap_names(self) -> tuple[str, ...]:
        """Coefficients that say what a gap is worth. They are not effects, and have no tests."""
        return self.gaps.names if self.gaps else ()

    @cached_property
    def of_complete_rows(self) -> "Result":
        """The model without what gaps are worth, which intervals and tests are about."""
        if not self.gaps:
            return self
        terms = [term for term in self.schema.terms if term.label not in self.gap_names]
        kept = np.broadcast_to(~np.isin(self.names, self.gap_names), self.estimates.shape)
        places, pooling = np.flatnonzero(kept), self.pooling
        if pooling:
            each = np.array(pooling.estimates)[:, places].tolist()
            pooling = replace(pooling, estimates=tuple(map(tuple, each)))
        return replace(
            self,
            schema=self.schema.changed(terms=terms),
            estimates=self.estimates[kept].reshape(*kept.shape[:-1], -1),
            uncertainty=self.uncertainty and self.uncertainty.take(places),
            pooling=pooling,
            statistics=replace(self.statistics, spreads=None),
            gaps=None,
        )

    @property
    def equations(self) -> int:
        """How many sets of coefficients a plain fit estimates."""
        return self.outcome.equations

    @property
    def residual_df(self) -> float:
        sampled = self.settings.weighting == "sampling"
        units = self.statistics.rows if sampled else self.statistics.total_weight
        if self.smoothing:
            return units - self.schema.leading - self.smoothing.edf / self.equations
        return units - self.estimates.shape[-1] + len(self.aliased_names) + len(self.gap_names)

    @property
    def test_df(self) -> float:
        """The degrees of freedom of Student's t in its tests. They are infinite for Wald's z."""
        if self.statistics.test_df is not None:
            return self.statistics.test_df
        if self.settings.clusters:  # In a file that does not hold its degrees of freedom.
            return self.settings.clusters - 1.0
        return self.residual_df if self.distribution.has_dispersion else math.inf

    @property
    def dispersion(self) -> float:
        return self.distribution.dispersion(self.statistics.loss, self.residual_df)

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood at the model's coefficients, without any penalty."""
        if self.statistics.is_outdated:
            return math.nan
        loss, total = self.statistics.loss, self.statistics.total_weight
        if self.prior and self.prior.loss is not None:
            loss = self.prior.loss
        return self.statistics.log_orderings + self.distribution.log_likelihood(loss, total)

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
        every_class = (self.method == "penalized" and not self.smoothing) or self.settings.bounded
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

    def labelled(self, labels: Mapping[str, str], also: Iterable[str] = ()) -> Self:
        """With the labels of the columns that it uses or tried, and of those named in `also`."""
        tried = (term.column for term in self.schema.unused)
        used = [*inputs_of(self.schema), *self.roles.columns, *tried, *also]
        own = {name: labels[name] for name in used if name in labels}
        return replace(self, labels=(self.labels or {}) | own or None)

    def label_of(self, name: str) -> str:
        return (self.labels or {}).get(name, name)

    def readable_unit(self, name: str) -> float:
        """The unit in which to show a column's effect.

        It is 1, unless the column's spread is far from that. It is then a power of ten.
        """
        shape = self.baseline.columns.get(name) if self.baseline else None
        if shape is None or len(shape.cuts) < 3:
            return 1.0
        spread = shape.cuts[-1] - shape.cuts[0]
        if 0.9 <= spread < 200 or not 0 < spread < math.inf:
            return 1.0
        return 10.0 ** math.floor(math.log10(spread / 2))

    def is_training_loss(self, weight: float, loss: float) -> bool:
        """Whether rows of this total weight and loss are the training rows.

        No other rows would give the same loss to so many digits.
        """
        own = self.statistics
        return (
            bool(own.rows)
            and math.isclose(weight, self.seen.total_weight, rel_tol=1e-12)
            and math.isclose(
                loss,
                own.loss if own.scored_loss is None else own.scored_loss,
                rel_tol=1e-9,
                abs_tol=1e-9 * own.null_loss + 1e-20,
            )
        )

    def dialect_for(self, data: Any) -> Dialect:
        """How to read a file, so that its header is the row that names this model's columns."""
        if not isinstance(data, str | os.PathLike | list | tuple):
            return DEFAULT_DIALECT
        return Dialect(wanted=[*inputs_of(self.schema), *self.roles.target.columns])

    def table_of(self, data: Any) -> Table:
        return as_table(data, self.dialect_for(data))

    def reader(self, table: Table, unseen: Unseen = "auto") -> Reader:
        """The table under this model's rules for gaps and new levels."""
        return self.schema.guessing(self.plain_reader(table, unseen))

    def plain_reader(self, table: Table, unseen: Unseen) -> Reader:
        """A `reader` that makes no guesses for gaps, and so reads no column until asked."""
        return Reader(self.roles.cleaned(table), self.settings.missing, self.rule_for(unseen))

    def rule_for(self, unseen: Unseen) -> Unseen:
        require_choice("unseen", unseen, Unseen)
        if unseen == "auto":
            return "average" if self.method == "penalized" else "error"
        return unseen

    def predictor(self, table: Table, unseen: Unseen, offset: Floats | None = None) -> Floats:
        """The linear predictor as an array. `offset` stands in for the model's offset column."""
        predictor, surprises = self.quiet_predictor(table, unseen, offset)
        warn_of(surprises)
        return predictor

    def quiet_predictor(
        self, table: Table, unseen: Unseen, offset: Floats | None = None, sets: Column | None = None
    ) -> tuple[Floats, Surprises]:
        """The predictor and what to warn of, so that a table in many parts warns only once."""
        if offset is None and (column := self.roles.offset_column(table)):
            offset = read_offset(column)
        with np.errstate(over="ignore", invalid="ignore"):
            reader = self.reader(table, unseen)
            predictor = self.rounded(self.schema.predictor(reader, self.estimates))
        if not (finite := np.isfinite(np.atleast_2d(predictor)).all(axis=0)).all():
            raise _overflow_error(self.schema, reader.table, np.flatnonzero(~finite))
        predictor = predictor if offset is None else predictor + offset
        if self.random_intercept:
            predictor = self.random_intercept.added(predictor, sets or self.groups_in(table))
        return predictor, reader.surprises

    def rounded(self, predictor: Floats) -> Floats:
        """For a card with whole points, the predictor of those points.

        Rows with the same points then have the same risk, to the last bit.
        """
        scale = self.scale
        return scale.log_odds(scale.points(predictor)) if scale and scale.whole else predictor

    def groups_in(self, table: Table) -> Column | None:
        """The column of groups. Without one, every row is of a new group."""
        name = self.roles.sets
        if not (name and table.has(name)):
            return None
        return self.roles.cleaned(table).column(name).with_case()

    def judged_predictor(self, predictor: Floats) -> Floats:
        """The predictor on the scale on which it is evaluated, that of `outcome.judged`."""
        if not self.outcome.is_ordered:
            return self.outcome.distribution.canonical_predictor(predictor)
        return Ordinal(self.estimates[self.outcome.band_cuts]).log_probabilities(predictor, 0).T

    def output_columns(self, predictor: Floats, threshold: float | None) -> list[tuple[str, Any]]:
        """What `oddsmith predict` always writes."""
        cut = self.cut(threshold)
        if not self.distribution.has_classes:
            return [("prediction", self.distribution.mean(predictor))]
        scale, names = self.scale, [f"p_{label}" for label in self.classes]
        predicted = np.array(self.classes)[self.class_positions(predictor, cut)]
        return [
            *zip(names, self.probabilities(predictor).T, strict=True),
            ("prediction", predicted),
            *([("points", self.scale.points(predictor))] if self.scale else []),
            *([("grade", scale.graded(scale.points(predictor)))] if scale and scale.grades else []),
        ]

    def probabilities(self, predictor: Any) -> Any:
        """A column for each class."""
        return self.class_family.probabilities(predictor, self.outcome.event_place)

    def class_positions(self, predictor: Any, cut: float) -> Any:
        """The position in `classes` of each row's predicted class."""
        return self.class_family.predicted(predictor, self.outcome.event_place, cut)

    def cut(self, threshold: float | None) -> float:
        if threshold is None:
            return self.threshold
        require_threshold(threshold)
        self.require_classes()
        if not self.distribution.has_event:
            raise OddsmithError(
                f"The {self.family} model predicts the likeliest class, with no threshold."
            )
        return float(threshold)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def require_classes(self) -> None:
        if not self.distribution.has_classes:
            raise OddsmithError(
                f"A {self.distribution.title.replace('regression', 'model')} has no classes, "
                "probabilities or threshold. Use plain predict."
            )


def _overflow_error(schema: Schema, table: Table, rows: Indices) -> CellError:
    """The error for rows whose predictor overflows. It names the largest number of each."""
    numbers = [each for each in inputs_of(schema).values() if each.kind == "number"]
    values = np.nan_to_num([each.values(table)[rows] for each in numbers])
    origin = table.column(numbers[0].name).origin

    def describe(position: int) -> str:
        own = values[:, np.searchsorted(rows, position)]
        largest = np.abs(own).argmax()
        return f"Column {quote(numbers[largest].name)} has {own[largest]:g}, which is too large."

    first = 1 + (rows[0] if origin is None else origin[rows[0]])
    message = f"Row {first} holds values too large to compute with. Correct them."
    return CellError(message, rows.tolist(), describe)


class ResultHolder:
    """The base of `oddsmith.Model`, by which lower layers name a user's model. It is immutable."""

    _result: Result

    def __init__(self, result: Result) -> None:
        vars(self)["_result"] = result

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise FrozenInstanceError(f"A model is immutable, so its {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise FrozenInstanceError(f"A model is immutable, so its {name} cannot be deleted.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Whatever else the instance holds is a cache, which a copy makes again for itself.
        return type(self), (self._result,)


def result_of(model: ResultHolder | Result) -> Result:
    """The `Result` of a model that a user has passed. A `Result` is returned as it is."""
    if isinstance(model, ResultHolder):
        return model._result
    if isinstance(model, Result):
        return model
    raise OddsmithError(
        f"A model is needed, not a {type(model).__name__}. Give what oddsmith.fit or oddsmith.load "
        "returns, or an estimator's model_."
    )
