"""A model together with the rows that it was fitted on, which it does not keep itself."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith.covariance.survey import SampleDesign
from oddsmith.data import Data
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.encoding import Encoder, arranged, dataset
from oddsmith.fitting.frame import ModelFrame, in_population
from oddsmith.fitting.gathering import gathered, with_whole_sets
from oddsmith.fitting.listed import as_saved
from oddsmith.fitting.run import fit_model, solved
from oddsmith.fitting.scoring import lenient_predictor, own_scores, scored_rows, weight_and_loss
from oddsmith.fitting.survey import sample_design
from oddsmith.fitting.training import Training
from oddsmith.glm.families.base import Family
from oddsmith.glm.penalties import Penalty
from oddsmith.io.streams.sources import Supply
from oddsmith.metrics.scored import Scored
from oddsmith.options import Spec, Unseen
from oddsmith.result.cautions import no_errors
from oddsmith.result.record import Prior
from oddsmith.result.result import Result
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.passes.dataset import Source
from oddsmith.solve.tuning.folds import Copies
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.util.caching import cached_property
from oddsmith.util.threads import computing
from oddsmith.util.wording import count

# What a refit on some of the rows must not decide afresh.
_SETTLED = ("formula", "missing", "weighting")


class NotTheTrainingRows(OddsmithError):
    pass


class Study(ModelFrame):
    """The frame of the rows that a model was fitted on, with which it can be fitted again.

    It refuses any other rows, or the same rows with other values. Their order does not matter. A
    model that was derived, and not fitted, takes any rows.
    """

    def __init__(
        self,
        model: Result,
        source: Any,
        by: str | None = None,
        population_rate: float | None = None,
        unseen: Unseen = "average",
    ) -> None:
        """Only a derived model's rows can have a level that is `unseen`."""
        unseen = unseen if model.derivation else "average"
        super().__init__(
            model, source, by, unseen, population_rate, needs_roles=not model.derivation
        )
        if model.derivation:
            return
        self.is_own = True
        if (rows := self.training.count) != model.rows:
            raise self._refusal(f"it had {count(model.rows, 'row')}, and these give {rows:,}")
        if not model.is_training_loss(*weight_and_loss(model, self.fitted_scores)):
            raise self._refusal("some of their values differ")

    @property
    def family(self) -> Family:
        return self.model.outcome.distribution

    @cached_property
    def training(self) -> Training:
        parts = self.parts
        if self.model.settings.missing == "impute":
            parts = gathered(parts, "Imputation")
        elif self.model.roles.sets:
            parts = with_whole_sets(parts)
        return Training.of(parts, self.model.schema)

    @cached_property
    def spec(self) -> Spec:
        settings = self.model.settings
        settled = {name: getattr(settings, name) for name in _SETTLED}
        asked = Spec.among(settings.as_requested() | settled)
        return as_saved(asked, self.model.schema, self.training.names)

    @cached_property
    def fitted_scores(self) -> Data[Scored]:
        """As they were in the fit, before any correction for the population."""
        return self.training.parts.map(partial(own_scores, self.model, self.by))

    @cached_property
    def apparent_scores(self) -> Data[Scored]:
        """Those that held-out predictions are compared with, in the population.

        A group that is held out has no intercept of its own, so none has one here. What knowing a
        group is worth would otherwise pass for optimism.
        """
        model, by = self.model, self.by

        def in_new_groups(used: Rows) -> Scored:
            predictor = lenient_predictor(model, replace(used.one_outcome_each(), sets=None))
            return scored_rows(model, used, predictor, by)

        parts = self.training.parts
        scores = parts.map(in_new_groups) if model.random_intercept else self.fitted_scores
        return scores.map(self.correction)

    @property
    def correction(self) -> Callable[[Scored], Scored]:
        """Of the scores of a fit to these rows, or to some of them, for the population."""
        return partial(_corrected, self.model.prior, self.population)

    @cached_property
    def rows(self) -> Source:
        return dataset(self.training, self.model.outcome, self.spec)

    @cached_property
    def data(self) -> Source:
        """Those in the units of the likelihood."""
        return arranged(self.rows, self.training, self.model.outcome, self.spec)

    @cached_property
    def encode(self) -> Encoder:
        """One part, as it is in `rows`."""
        model, sampled = self.model, self.training.is_sampled(self.spec)
        encoder = Encoder(model.schema, model.outcome, sampled, "fill", unseen="average")
        return encoder.matching(self.rows.sample, self.training.count)

    @cached_property
    def copies(self) -> Copies:
        """Which equal rows are copies of one case."""
        with computing():
            return Copies.of(self.rows, self.family)

    @cached_property
    def estimate(self) -> Estimate:
        """The unpenalised fit again, with the digits that a saved covariance lacks."""
        model, unpenalized = self.model, Penalty(np.zeros(self.data.design.width))
        spec = Spec(l2=0.0, weighting=self.spec.weighting, firth=model.method == "firth" or "auto")
        is_optimum = model.method == "ml" and not (
            model.aliased or model.prior or self.family.spreads
        )
        near = self.data.design.working(model.estimates) if is_optimum else None
        return solved(self.training, self.data, model.outcome, unpenalized, spec, near)

    def fitted(self, terms: Sequence[Term]) -> Result:
        """Other terms on the same rows, with the same design and errors, and no penalty."""
        model, schema = self.model, self.model.schema
        schema = schema.changed(terms=terms, intercept=schema.cuts is None, unused=())
        kept = {
            name: getattr(self.spec, name) for name in (*_SETTLED, "firth", "seed", "imputations")
        }
        errors = None if model.settings.survey else model.settings.covariance
        spec = Spec(l2=0.0, covariance=errors, **kept)
        training = replace(self.training, schema=schema, designs={}, design_of_sample=self.design)
        with quietly():
            return fit_model(training, model.outcome, model.roles, spec)

    @cached_property
    def design(self) -> SampleDesign | None:
        if not self.model.settings.survey:
            return None
        return sample_design(self.given, self.training.sample, self.training.count)

    @staticmethod
    def _refusal(why: str) -> NotTheTrainingRows:
        return NotTheTrainingRows(
            f"These are not the rows that the model was fitted on: {why}. Give it the same table. "
            "To judge it on other rows, use evaluate."
        )


def _corrected(prior: Prior | None, population: tuple[float, float] | None, rows: Scored) -> Scored:
    shifted = replace(rows, predictor=rows.predictor + prior.shift) if prior else rows
    return in_population(population, shifted)


def frame_to_describe(model: Result, source: Any, unseen: Unseen = "auto") -> ModelFrame:
    """For what needs no outcomes: the model's own frame if these are its rows, or else theirs."""
    if isinstance(source, ModelFrame):
        return source
    source = (
        Supply.of(source, model.dialect_for(source)) if not isinstance(source, Data) else source
    )
    with suppress(OddsmithError):
        if (study := Study(model, source)).is_own:
            return study
    return ModelFrame(model, source, unseen=unseen, outcomes=False)


GIVEN_THE_BINS = "conditional on the bins"


def is_tested_given_bins(model: Result) -> bool:
    """Its evidence can be taken as given, though it came from the same outcomes."""
    is_plain = model.method in ("ml", "shrunk") and model.has_likelihood and not model.derivation
    return model.schema.has_bins and is_plain


def require_errors(model: Result, what: str) -> None:
    if model.uncertainty is None:
        raise OddsmithError(f"This model supports no {what}. {no_errors(model)}")
