"""Any rows as a model sees them. Every figure that is worked out after the fit asks this.

The rows that a model was fitted on are seen as the fit saw them: without those that it left out,
and standing for the population that it was corrected to. Any others are seen as prediction sees
them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import add, attrgetter, itemgetter, or_
from typing import Any, Self

import numpy as np

from oddsmith.data import Data, InMemory
from oddsmith.errors import OddsmithError, warn
from oddsmith.fitting.scoring import scored_rows
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import given_rows, only, usable
from oddsmith.io.columns import NumberColumn
from oddsmith.io.streams.sources import numbered, tables_of
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import Floats, Mask
from oddsmith.metrics.scored import Scored
from oddsmith.notes import Note
from oddsmith.notes.rows import NoSamplingWeights
from oddsmith.options import Spec, Unseen
from oddsmith.result.overlap import Clues, mostly_training
from oddsmith.result.result import Result
from oddsmith.terms.columns.settling import incomplete_rows
from oddsmith.terms.inputs import Input, inputs_of
from oddsmith.terms.learners import Examples
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.plan import Plan, plan_of
from oddsmith.terms.quantiles import quantiles, tally
from oddsmith.terms.reader import Surprises, warn_of
from oddsmith.terms.rows import Rows
from oddsmith.util.caching import cached_property

_SETTLED = "source", "by", "unseen", "rate", "has_outcomes", "_needs_roles", "is_own", "population"


class ModelFrame:
    def __init__(
        self,
        model: Result,
        data: Any,
        by: str | None = None,
        unseen: Unseen = "auto",
        population_rate: float | None = None,
        *,
        outcomes: bool = True,
        needs_roles: bool = False,
    ) -> None:
        """Rows that need no `outcomes` may lack the target. Unless the frame `needs_roles`, they
        may also lack the weights, groups and clusters. `by` is one more column to read, and a
        `population_rate` is the event rate of the population that the rows were sampled from.
        """
        self.model, self.by, self.unseen, self.has_outcomes = model, by, unseen, outcomes
        self.source, self._needs_roles, self.rate = data, needs_roles, population_rate
        self.left_out: list[Note] = []
        """On the rows that do not count."""
        if population_rate is not None:
            Spec(population_rate=population_rate)
            if not model.distribution.has_event or model.outcome.grouping == "matched":
                raise OddsmithError(
                    "population_rate is for a logistic model without matched sets. Leave it out."
                )

    # Which rows count.

    @property
    def notes(self) -> list[str]:
        return list(map(str, self.left_out))

    @cached_property
    def given(self) -> Data[Rows]:
        """Before any is left out."""
        return given_rows(numbered(self._tables()), self.model.roles, not self._needs_roles)

    @cached_property
    def offered(self) -> Data[Rows]:
        """Those that have an outcome, if one is needed, and some weight, and are in any
        subpopulation.
        """
        if self.has_outcomes:
            return self._typed(usable(self.given, self.left_out, self.model.outcome.classes))
        tables = numbered(self._tables())
        return usable(tables.map(self.model.roles.rows_to_score), self.left_out, ())

    @cached_property
    def parts(self) -> Data[Rows]:
        """Those that count. A row of trials is still one."""
        is_own = self.model.statistics.incomplete and self.is_own
        return self._likely if is_own else self.offered

    @cached_property
    def complete(self) -> Self:
        """The rows that speak of the coefficients, with the model that has no others."""
        model = self.model
        if not (model.gaps or model.settings.missing == "drop"):
            return self
        is_complete = partial(_is_complete, self.plan, bool(model.gaps and model.gaps.codes))
        found = self.among(is_complete, "with a missing predictor")
        return found.of_model(model.of_complete_rows)

    def among(self, wanted: Callable[[Rows], Mask], why: str) -> Self:
        """Some of these rows. The others are those `why`."""
        parts = only(self.parts, wanted, why, notes := list(self.left_out))
        return self if parts is self.parts else self._with(self.model, parts, notes)

    def of_model(self, model: Result) -> Self:
        """The same rows, as another model of the same columns sees them."""
        return self if model is self.model else self._with(model, self.parts, self.left_out)

    @cached_property
    def is_own(self) -> bool:
        """Whether all or most of them are the rows that the model was fitted on."""
        if not self.has_outcomes:
            return False
        return mostly_training(self.model, self._predictions.map(itemgetter(0)), self._likely)

    @cached_property
    def plan(self) -> Plan:
        return plan_of(self.model.schema)

    @cached_property
    def training(self) -> Training:
        """As a fit takes them."""
        parts = self.parts
        if not self.has_outcomes:
            parts = self._typed(parts)
        return Training.of(parts, self.model.schema)

    # What each weighs.

    @property
    def is_sampled(self) -> bool:
        """Whether a weight marks one row that stands for many, rather than counting rows."""
        return self.model.settings.weighting == "sampling"

    @cached_property
    def population(self) -> tuple[float, float] | None:
        """The event rate that the rows stand for, if it is not their own; and their own."""
        if self.rate is not None:
            return self.rate, self.training.census.mean_response(self.model.outcome)
        if (prior := self.model.prior) and self.is_own:
            return prior.population_rate, float(np.sum(self.model.seen.mean_response))
        return None

    # What each column holds.

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return inputs_of(self.model.schema)

    @cached_property
    def sample(self) -> Examples:
        """Weighted rows to take quantiles from. In memory, all that count."""
        training = self.training
        census = training.census
        return Examples(training.sample, census.weight / census.rows if self.is_sampled else 1.0)

    @property
    def observations(self) -> Examples:
        return self.sample

    def quantiles(self, values: Floats, shares: Any) -> Floats:
        """Of a value for each row of the `sample`, among those that have one."""
        known, weights = ~np.isnan(values), self.sample.weights
        if not known.any():
            return np.full(len(shares), np.nan)
        tallied = tally(values[known], None if weights is None else weights[known])
        return quantiles(*tallied, np.asarray(shares))

    def amounts(self, column: str) -> Floats:
        """For each row of the `sample`, with NaN for a gap or a special code."""
        return self.inputs[column].values(self.sample.rows.table)

    def two_values(self, column: str) -> tuple[float, float] | None:
        """Of a number that had only two in training. Older models leave it to these rows."""
        if (pairs := self.model.schema.pairs) is not None:
            return pairs.get(column)
        found = np.unique(values := self.amounts(column))
        found = found[~np.isnan(found)].tolist()
        if np.isin(found, (0, 1)).all() and (
            len(found) == 2 or self.inputs[column].typical in (0, 1)
        ):
            return 0.0, 1.0
        return (found[0], found[1]) if len(found) == 2 < len(values) else None

    # What the model says of each.

    @cached_property
    def scored(self) -> Data[Scored]:
        """The model's predictions beside the outcomes, in the population."""
        found = self._predictions if self.parts is self._likely else self._predict(self.parts)
        self.warn_of_rows()
        warn_of(found.reduce(itemgetter(1), add))
        scored = found.map(itemgetter(0)).map(attrgetter("scored"))
        return scored.map(partial(in_population, self.population))

    def warn_of_rows(self, needs_weights: bool = False) -> None:
        """If some do not count, or if they lack the sampling weights that a new fit would need."""
        parts, name = self.parts, self.model.roles.weights
        notes = list(self.left_out)
        if needs_weights and self.is_sampled and parts.reduce(lambda rows: not rows.weights, or_):
            notes.append(NoSamplingWeights(name))
        if notes:
            warn(" ".join(map(str, notes)))

    @cached_property
    def _likely(self) -> Data[Rows]:
        """Those that count if they are the model's own."""
        if not self.model.statistics.incomplete:
            return self.offered
        with suppress(OddsmithError):  # None is complete.
            return only(self.offered, partial(_is_complete, self.plan, False), "", [])
        return self.offered

    @cached_property
    def _predictions(self) -> Data[tuple[Clues, Surprises]]:
        return self._predict(self._likely)

    def _predict(self, parts: Data[Rows]) -> Data[tuple[Clues, Surprises]]:
        return parts.map(partial(_predicted, self.model, self.by, self.unseen)).kept()

    def _with(self, model: Result, parts: Data[Rows], notes: list[Any]) -> Self:
        """It stands for the same population, and forgets all else that was worked out."""
        other = object.__new__(type(self))
        vars(other).update(
            {name: getattr(self, name) for name in _SETTLED}, model=model, left_out=notes
        )
        other.offered = other._likely = other.parts = parts
        return other

    def _tables(self) -> Data[Table]:
        model, also = self.model, [self.by] if self.by else []

        def used() -> Iterator[str]:
            for term in *model.schema.terms, *model.schema.unused:
                yield from term.columns
            yield from (*model.roles.columns, *also)

        return tables_of(self.source, model.dialect_for(self.source), used=used())

    def _typed(self, parts: Data[Rows]) -> Data[Rows]:
        """With each column read alike in every part."""
        if isinstance(parts, InMemory):
            return parts
        from oddsmith.fitting.typed import typed_as  # It needs Arrow, which arrays do not.

        orders = {name: each.dates for name, each in self.inputs.items()}
        return typed_as(parts, self.plan, orders, [self.by] if self.by else [])


def as_cases(outcome: Outcome, population: tuple[float, float] | None, used: Rows) -> Rows:
    """With one outcome each, and weighted to stand for a frame's `population`."""
    rows = used.one_outcome_each()
    if population is None:
        return rows
    weights, factors = rows.weight_values(), _factors(population, outcome.response(rows.target))
    weights = factors if weights is None else factors * weights
    return replace(rows, weights=NumberColumn("weights", rows.target.origin, weights))


def _factors(population: tuple[float, float], events: Floats) -> Floats:
    rate, drawn = population
    return np.where(events, rate / (drawn or 1.0), (1 - rate) / (1 - drawn or 1.0))


def in_population(population: tuple[float, float] | None, rows: Scored) -> Scored:
    if population is None:
        return rows
    cases = rows.weights if rows.cases is None else rows.cases
    return replace(rows, weights=rows.weights * _factors(population, rows.response), cases=cases)


def _is_complete(plan: Plan, codes: bool, rows: Rows) -> Mask:
    return ~incomplete_rows(plan, rows.table, codes)


def _predicted(
    model: Result, by: str | None, unseen: Unseen, used: Rows
) -> tuple[Clues, Surprises]:
    rows = used.one_outcome_each()
    predictor, surprises = model.quiet_predictor(
        rows.table, unseen, rows.offset_values(), rows.sets
    )
    return Clues.of(model, rows, scored_rows(model, used, predictor, by)), surprises
