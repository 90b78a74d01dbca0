"""`ModelFrame`: any rows as a model sees them, before the fit and after it.

The fit, and every figure that is worked out afterwards, asks a frame and never reads the table.
A model's own rows are seen as the fit saw them: without those that it left out, and standing for
the population that it was corrected to. Any others are seen as prediction sees them.

Everything is worked out when it is first asked for, so a frame takes no pass that is not needed.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from operator import add, attrgetter, itemgetter, or_
from typing import Any, Self, TypeVar

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.encoding import Encoder, arranged, encoded_rows, sample_design_matrix
from oddsmith.fitting.first_pass import FirstPass, RowTotals, first_pass
from oddsmith.fitting.gathering import brought_together
from oddsmith.fitting.row_selection import complete_rows, given_rows, rows_where, usable_rows
from oddsmith.fitting.scoring import (
    in_population,
    own_scores,
    predicted_with_clues,
    weight_and_loss,
)
from oddsmith.fitting.survey import has_design, sample_design
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.families import Family
from oddsmith.io.streams.sources import DataSource, numbered, tables_of
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.linalg.matrix import Design
from oddsmith.metrics.scored import Scored
from oddsmith.notes import Note
from oddsmith.notes.rows import NoSamplingWeights
from oddsmith.options import Spec, Unseen
from oddsmith.result.result import Result
from oddsmith.result.training_rows import Clues, mostly_training
from oddsmith.terms.columns.inputs import Input
from oddsmith.terms.formula.plan import Plan
from oddsmith.terms.learners import Observations
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.planning import plan_of
from oddsmith.terms.quantiles import quantiles, value_counts
from oddsmith.terms.reader import Surprises, warn_of
from oddsmith.terms.rows import Roles, Rows
from oddsmith.terms.schema import Schema, inputs_of
from oddsmith.util.caching import cached_property
from oddsmith.util.wording import count, quote

Found = TypeVar("Found")

# A copy keeps how rows are read, where they came from, and what they stand for. If it has the same
# rows, it keeps what is known of those too. It works out everything else again.
_READING = frozenset({"model", "outcome", "roles", "schema", "spec", "is_sampled", "by", "unseen"})
_ALWAYS_KEPT = _READING | {
    *("source", "given", "has_outcomes", "is_training", "is_own", "rate", "population"),
    *("is_survey", "_strata_and_clusters", "typed_notes", "incomplete", "learnt_from", "whole"),
    "is_redrawn",
}
_KEPT_WITH_THE_ROWS = _ALWAYS_KEPT | {"offered", "_parts_if_own", "parts", "typed_parts", "matrix"}


class NotTheTrainingRows(OddsmithError):
    @classmethod
    def because(cls, how_they_differ: str) -> Self:
        return cls(
            f"These are not the rows that the model was fitted on: {how_they_differ}. Give it the "
            "same table. To judge it on other rows, use evaluate."
        )


class ModelFrame:
    """Make one with a model and any data, with `of_training_rows`, or with `before_fit`.

    A fold, a resample, an imputation or a refit is a copy made by `with_rows` or `with_schema`.
    """

    by: str | None = None
    unseen: Unseen = "auto"
    rate: float | None = None
    has_outcomes = True
    is_training = False
    """Whether it was made by `of_training_rows`."""
    is_survey = False
    """Whether errors are linearised for the sample's design."""
    _strata_and_clusters: SampleDesign | None = None

    # What only a fit needs.
    incomplete = 0
    """The number of rows that were left out for a missing predictor."""
    learnt_from: Plan | None = None
    """The plan from which the terms were learnt, if that was on these rows."""
    whole: "ModelFrame | None" = None
    """If these are only the complete rows: all the rows, which a penalised fit takes instead."""
    is_redrawn = False
    """Whether these rows are a bootstrap sample, whose repeats are no new evidence."""
    matrix: Design | None = None
    """The design of the `sample`, if it needs no encoding, as an array needs none."""
    near: Floats | None = None
    """Coefficients from which a plain fit should have little way to go."""

    def __init__(
        self,
        model: Result,
        data: Any,
        by: str | None = None,
        unseen: Unseen = "auto",
        population_rate: float | None = None,
        *,
        outcomes: bool = True,
    ) -> None:
        """The rows may lack the weights, groups and clusters, and without `outcomes` the target.

        `by` is one more column to read. A `population_rate` is the event rate of the population
        that the rows were sampled from.
        """
        self._read_as(model)
        self.source, self.by, self.unseen, self.has_outcomes = data, by, unseen, outcomes
        self.rate = population_rate
        self.typed_notes: list[Note] = []
        if population_rate is not None:
            Spec(population_rate=population_rate)  # This checks that it is a share.
            if not self.family.has_event or self.outcome.grouping == "matched":
                raise OddsmithError(
                    "population_rate= is for a logistic model without matched sets. Leave it out."
                )

    @classmethod
    def of_training_rows(
        cls,
        model: Result,
        data: Any,
        by: str | None = None,
        population_rate: float | None = None,
        unseen: Unseen = "average",
    ) -> Self:
        """A frame with which the model can be fitted again.

        It refuses other rows, or the same rows with other values. Their order does not matter. A
        model that was derived, and not fitted, takes any rows, which may have `unseen` levels.
        """
        frame = cls(model, data, by, unseen if model.derivation else "average", population_rate)
        frame.is_training = True
        if not model.derivation:
            frame.is_own, frame.is_survey = True, model.settings.survey
        frame.parts = brought_together(
            frame.parts, model.roles, model.settings.missing, bool(model.correlation)
        )
        if model.derivation:
            return frame
        if frame.count != model.rows:
            raise NotTheTrainingRows.because(
                f"it had {count(model.rows, 'row')}, and these give {frame.count:,}"
            )
        if not model.is_training_loss(*weight_and_loss(model, frame.fitted_scores)):
            raise NotTheTrainingRows.because("some of their values differ")
        return frame

    @classmethod
    def before_fit(
        cls,
        parts: Data[Rows],
        outcome: Outcome,
        roles: Roles,
        spec: Spec,
        schema: Schema,
        counted: FirstPass | None = None,
    ) -> Self:
        """Of rows that are all to be used. It has no `model`, and so no scores."""
        frame = object.__new__(cls)
        frame.outcome, frame.roles, frame.spec, frame.schema = outcome, roles, spec, schema
        frame.given = frame.parts = parts
        frame._first_pass, frame.typed_notes = counted or first_pass(parts), []
        if spec.weighting == "auto":
            frame.is_sampled = frame.totals.has_fractions
        else:
            frame.is_sampled = frame.totals.is_weighted and spec.weighting == "sampling"
        return frame

    def _read_as(self, model: Result) -> None:
        self.model, self.schema = model, model.schema
        self.outcome, self.roles = model.outcome, model.roles
        self.is_sampled = model.settings.weighting == "sampling"
        """Whether a weight marks one row that stands for many, rather than counting rows."""

    # The same frame with other rows, terms or options.

    def with_rows(self, parts: Data[Rows]) -> Self:
        """Other rows, or these with other weights. Every one of them counts."""
        other = self._copy(_ALWAYS_KEPT)
        other.offered = other._parts_if_own = other.parts = parts
        return other

    def with_schema(self, schema: Schema) -> Self:
        other = self.with_spec(self.spec)
        if schema is not self.schema:
            other.schema, other.matrix, other.near = schema, None, None
        return other

    def with_spec(self, spec: Spec) -> Self:
        other = self._copy(_KEPT_WITH_THE_ROWS)
        other.spec, other.near = spec, self.near
        # These are made now if need be, so that all the copies share them.
        other._first_pass = self._first_pass
        other.designs, other.held_out_scores = self.designs, self.held_out_scores
        return other

    def without_rows(self) -> Self:
        """Only how rows are read, which can be sent to another process to await `with_rows`."""
        other = self._copy(_READING)
        other.spec, other.typed_notes = self.spec, []
        return other

    def among(self, wanted: Callable[[Rows], Mask], which: str) -> Self:
        """Some of these rows, standing for the same population. `which` describes the others."""
        notes = list(self.typed_notes)
        parts = rows_where(self.parts, wanted, which, notes)
        if parts is self.parts:
            return self
        other = self.with_rows(parts)
        other.typed_notes, other.is_own, other.population = notes, self.is_own, self.population
        return other

    def of_model(self, model: Result) -> Self:
        """The same rows, as another model of the same columns sees them."""
        if model is self.model:
            return self
        other = self._copy((_ALWAYS_KEPT | {"_first_pass"}) - {"spec"})
        other._read_as(model)
        other.offered = other._parts_if_own = other.parts = self.parts
        other.is_own, other.population = self.is_own, self.population
        return other

    @cached_property
    def complete(self) -> Self:
        """The rows that the errors rest on, with the model that lacks what gaps are worth."""
        model = self.model
        if not (model.gaps or model.settings.missing == "drop"):
            return self
        is_complete = partial(complete_rows, self.plan, bool(model.gaps and model.gaps.codes))
        return self.among(is_complete, "with a missing predictor").of_model(model.of_complete_rows)

    def _copy(self, kept: frozenset[str]) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if name in kept})
        return other

    def once(self, work: Callable[["ModelFrame"], Found]) -> Found:
        """`work(self)`, which is remembered."""
        known = vars(self).setdefault("_known", {})
        if work not in known:
            known[work] = work(self)
        found: Found = known[work]
        return found

    # How the model reads rows.

    @property
    def family(self) -> Family:
        return self.outcome.distribution

    @property
    def is_for_intervals(self) -> bool:
        """Whether it is a kind of model that gets no ridge that it can do without."""
        return bool(self.outcome.grouping or self.family.is_bounded or self.spec.correlation)

    @cached_property
    def spec(self) -> Spec:
        """The options of the fit. A refit must not decide afresh what gaps and weights mean."""
        settings = self.model.settings
        decided = {name: getattr(settings, name) for name in ("formula", "missing", "weighting")}
        return Spec.among(settings.as_requested() | decided)

    @cached_property
    def plan(self) -> Plan:
        """What would learn these terms again."""
        return plan_of(self.schema)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return inputs_of(self.schema)

    # Which rows count.

    @cached_property
    def given(self) -> Data[Rows]:
        """Before any is left out."""
        needs_every_role = self.is_training and not self.model.derivation
        return given_rows(self._tables(), self.roles, optional=not needs_every_role)

    @cached_property
    def offered(self) -> Data[Rows]:
        """Those that have some weight, and any outcome and subpopulation that is needed."""
        if self.has_outcomes:
            return self._typed(usable_rows(self.given, self.typed_notes, self.outcome.classes))
        return usable_rows(self._tables().map(self.roles.rows_to_score), self.typed_notes, ())

    @cached_property
    def parts(self) -> Data[Rows]:
        """Those that count. A row of trials is still one."""
        has_left_some_out = self.model.statistics.incomplete and self.is_own
        return self._parts_if_own if has_left_some_out else self.offered

    @cached_property
    def typed_parts(self) -> Data[Rows]:
        """The same, with each column typed alike in every part, which scoring does not need."""
        return self.parts if self.has_outcomes else self._typed(self.parts)

    @cached_property
    def is_own(self) -> bool:
        """Whether all or most of them are the rows that the model was fitted on."""
        if not self.has_outcomes:
            return False
        return mostly_training(self.model, self._predictions.map(itemgetter(0)), self._parts_if_own)

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.typed_notes))

    def warn_of_rows(self, needs_weights: bool = False) -> None:
        """If some do not count, or if they lack the sampling weights that a new fit would need."""
        parts = self.parts  # Choosing them is what makes the notes.
        notes = self.notes
        if needs_weights and self.is_sampled and parts.reduce(lambda rows: not rows.weights, or_):
            notes.append(str(NoSamplingWeights(self.roles.weights)))
        if notes:
            warn(" ".join(notes))

    @cached_property
    def _parts_if_own(self) -> Data[Rows]:
        if self.model.statistics.incomplete:
            with suppress(OddsmithError):  # No row may be complete.
                return rows_where(self.offered, partial(complete_rows, self.plan, False), "", [])
        return self.offered

    def _tables(self) -> Data[Table]:
        def used() -> Iterator[str]:
            for term in *self.schema.terms, *self.schema.unused:
                yield from term.columns
            yield from self.roles.columns
            yield from [self.by] if self.by else []

        return numbered(tables_of(self.source, self.model.dialect_for(self.source), used=used()))

    def _typed(self, parts: Data[Rows]) -> Data[Rows]:
        if isinstance(parts, InMemory):
            return parts
        from oddsmith.terms.column_types.streams import (
            typed_as,  # It needs Arrow, which arrays do not.
        )

        orders = {name: each.dates for name, each in self.inputs.items()}
        return typed_as(parts, self.plan, orders, [self.by] if self.by else [])

    # How many there are, and what each weighs.

    @cached_property
    def _first_pass(self) -> FirstPass:
        return first_pass(self.typed_parts)

    @property
    def totals(self) -> RowTotals:
        return self._first_pass.totals

    @property
    def count(self) -> int:
        return self._first_pass.totals.rows

    @property
    def targets(self) -> Rows:
        """Rows with one outcome each, whose classes and totals are those of all the rows."""
        return self._first_pass.targets

    @property
    def total_weight(self) -> float:
        """With each trial counted."""
        weights = self.targets.weight_values()
        return self.totals.cases if weights is None else float(weights.sum())

    @property
    def mean_response(self) -> Any:
        """The event rate, the mean of a measurement, or the share of each of several classes."""
        response = self.outcome.response(self.targets.target)
        return np.average(response, axis=-1, weights=self.targets.weight_values()).tolist()

    @property
    def case_weight(self) -> float:
        """What one independent observation weighs. A prior is worth so many of these."""
        if self.is_sampled:
            return self.totals.weight / self.count
        return min(self.total_weight / self.totals.cases, 1.0)

    def require_known_weighting(self) -> None:
        """Intervals must not be given for weights that may as well be a survey's as counts."""
        totals = self.totals
        if self.spec.weighting == "auto" and totals.may_be_rounded:
            raise OddsmithError(
                f"The weights in {quote(self.roles.weights)} are whole numbers that average "
                f"{totals.weight / totals.rows:,.0f}, so as counts they would make "
                f"{totals.weight:,.0f} observations, with intervals to match. For a survey's "
                "weights, give weighting='sampling'. If each row counts "
                "that many cases, give weighting='frequency'."
            )

    @cached_property
    def population(self) -> tuple[float, float] | None:
        """The event rate that the rows stand for, if it is not their own; and their own."""
        if self.rate is not None:
            return self.rate, self.mean_response
        if (prior := self.model.prior) and self.is_own:
            return prior.population_rate, float(np.sum(self.model.seen.mean_response))
        return None

    def count_survey(self) -> None:
        """Take the rows as a survey, whose design is counted among all the rows given."""
        self.is_survey = True
        if has_design(self.sample) and self._strata_and_clusters is None:
            self._strata_and_clusters = sample_design(self.given, self.sample)

    @property
    def survey_design(self) -> SampleDesign | None:
        if not self.is_survey:
            return None
        self.count_survey()
        return self._strata_and_clusters or SampleDesign.simple(self.count)

    # What each column holds.

    @property
    def sample(self) -> Rows:
        """Rows with one outcome each, weighted to stand for all. In memory, all that count."""
        return self._first_pass.sample

    @property
    def names(self) -> Sequence[str]:
        """Of the table's columns."""
        return self.sample.table.names

    @cached_property
    def observations(self) -> Observations:
        """The `sample`, with any sampling weights scaled to count observations."""
        return Observations(self.sample, self.case_weight if self.is_sampled else 1.0)

    def quantiles(self, values: Floats, shares: Any) -> Floats:
        """Of a value for each row of the `sample`, among those that have one."""
        known, weights = ~np.isnan(values), self.observations.weights
        if not known.any():
            return np.full(len(shares), np.nan)
        tallied = value_counts(values[known], None if weights is None else weights[known])
        return quantiles(*tallied, np.asarray(shares))

    def amounts(self, column: str) -> Floats:
        """For each row of the `sample`, with NaN for a gap or a special code."""
        return self.inputs[column].values(self.sample.table)

    def two_values(self, column: str) -> tuple[float, float] | None:
        """Of a number that had only two in training. Older models leave it to these rows."""
        if (pairs := self.schema.pairs) is not None:
            return pairs.get(column)
        values = self.amounts(column)
        found = np.unique(values[~np.isnan(values)]).tolist()
        may_be_flag = len(found) == 2 or self.inputs[column].typical in (0, 1)
        if may_be_flag and np.isin(found, (0, 1)).all():
            return 0.0, 1.0
        return (found[0], found[1]) if len(found) == 2 < len(values) else None

    # The rows as the solvers see them.

    @cached_property
    def designs(self) -> dict[Schema, Design]:
        """The last design that was made of the `sample`. Copies with the same rows share it."""
        return {}

    @cached_property
    def held_out_scores(self) -> dict[Schema, Callable[[], Floats]]:
        """The scores of the `sample` by the folds that chose a penalty. Copies share these too."""
        return {}

    @cached_property
    def encoded(self) -> RowSource:
        """With a row for each outcome."""
        design = self.matrix or self.designs.get(self.schema)
        if design is None:
            self.designs.clear()
            design = sample_design_matrix(self.schema, self.sample, self.spec)
            self.designs[self.schema] = design
        encoder = Encoder(
            self.schema,
            self.outcome,
            self.is_sampled,
            self.spec.missing,
            takes_matrix=self.matrix is not None,
        )
        return encoded_rows(encoder, self.parts, self._first_pass, design, self.spec)

    @cached_property
    def arranged(self) -> RowSource:
        """In the units of the likelihood: rows, a row's two cuts, or groups."""
        return arranged(self.encoded, self.outcome, self.spec, self.is_sampled)

    @cached_property
    def encoder(self) -> Encoder:
        """It encodes any one part as it is in `encoded`."""
        encoder = Encoder(self.schema, self.outcome, self.is_sampled, "fill", unseen="average")
        return encoder.matching(self.encoded.sample.to_host(), self.count)

    # What the model says of each.

    @cached_property
    def scored(self) -> Data[Scored]:
        """The model's predictions beside the outcomes, in the population."""
        found = self._predictions if self.parts is self._parts_if_own else self._predict(self.parts)
        self.warn_of_rows()
        warn_of(found.reduce(itemgetter(1), add))
        scored = found.map(itemgetter(0)).map(attrgetter("scored"))
        return scored.map(partial(in_population, self.population))

    @cached_property
    def fitted_scores(self) -> Data[Scored]:
        """As they were in the fit, before any correction for the population."""
        return self.parts.map(partial(own_scores, self.model, self.by))

    @cached_property
    def _predictions(self) -> Data[tuple[Clues, Surprises]]:
        return self._predict(self._parts_if_own)

    def _predict(self, parts: Data[Rows]) -> Data[tuple[Clues, Surprises]]:
        return parts.map(partial(predicted_with_clues, self.model, self.by, self.unseen)).kept()


def frame_to_describe(model: Result, source: Any, unseen: Unseen = "auto") -> ModelFrame:
    """For what needs no outcomes: the model's own frame if these are its rows, or else theirs."""
    if isinstance(source, ModelFrame):
        return source
    if not isinstance(source, Data):
        source = DataSource.of(source, model.dialect_for(source))
    with suppress(OddsmithError):
        frame = ModelFrame.of_training_rows(model, source)
        if frame.is_own:
            return frame
    return ModelFrame(model, source, unseen=unseen, outcomes=False)
