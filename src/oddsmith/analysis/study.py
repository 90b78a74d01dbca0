"""A model together with the rows that it was fitted on, which it does not keep itself."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from oddsmith.caching import cached_property
from oddsmith.errors import OddsmithError, quietly
from oddsmith.fitting.encoding import Encoder, arranged, dataset
from oddsmith.fitting.gathering import gathered, with_whole_sets
from oddsmith.fitting.listed import as_saved
from oddsmith.fitting.run import fit_model, solved
from oddsmith.fitting.scoring import own_scores, weight_and_loss
from oddsmith.fitting.survey import sample_design
from oddsmith.fitting.training import Training
from oddsmith.fitting.usable import complete, given_for, rows_for
from oddsmith.penalties import Penalty
from oddsmith.protocol import Data
from oddsmith.result.cautions import on_errors
from oddsmith.result.result import Result
from oddsmith.solvers.estimate import Estimate
from oddsmith.solvers.passes.dataset import Source
from oddsmith.solvers.passes.workers import computing
from oddsmith.solvers.tuning.folds import are_copies, is_grouped
from oddsmith.spec import Spec
from oddsmith.tables.table import Table
from oddsmith.terms.plan import plan_of
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.wording import count

# What a refit on some of the rows must not decide afresh.
_SETTLED = ("formula", "missing", "weighting")


class NotTheTrainingRows(OddsmithError):
    pass


class Study:
    """Refuses any other rows, or the same rows with other values. Their order does not matter.

    A model that was derived, and not fitted, takes any rows.
    """

    def __init__(self, model: Result, source: Any, by: str | None = None) -> None:
        self.model, self.family, self.by = model, model.outcome.distribution, by
        self.source = source
        self.offered = rows_for(
            model, source, [], [by] if by else [], optional=bool(model.derivation)
        )
        """With any that the fit left out for a gap."""
        self.plan = plan_of(model.schema)
        parts = self.without_gaps(self.offered)
        if model.settings.missing == "impute":
            parts = gathered(parts, "Imputation")
        elif model.roles.sets:
            parts = with_whole_sets(parts)
        self.training = Training.of(parts, model.schema)
        if (rows := self.training.count) != model.rows and not model.derivation:
            raise self._refusal(f"it had {count(model.rows, 'row')}, and these give {rows:,}")
        settled = {name: getattr(model.settings, name) for name in _SETTLED}
        asked = Spec.among(model.settings.as_requested() | settled)
        self.spec = as_saved(asked, model.schema, self.training.names)

        self.own = parts.map(partial(own_scores, model, by))
        if not (model.derivation or model.is_training_loss(*weight_and_loss(model, self.own))):
            raise self._refusal("some of their values differ")

    def without_gaps(self, parts: Data[Rows]) -> Data[Rows]:
        """If the fit left out rows that have any."""
        return complete(parts, self.plan, [])[0] if self.model.settings.missing == "drop" else parts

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
        return encoder.matching(self.rows.sample, model.rows)

    @cached_property
    def has_copies(self) -> bool:
        """Whether equal rows are copies of one case."""
        with computing():
            return not is_grouped(self.rows) and are_copies(self.rows, self.family)

    @cached_property
    def typical(self) -> Table:
        """Rows to take quantiles from. In memory, all that were used."""
        rows = self.training.sample
        return rows.table.take(np.unique(rows.positions(), return_index=True)[1])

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
        kept = (*_SETTLED, "covariance", "firth", "seed", "imputations")
        spec = Spec(l2=0.0, **{name: getattr(self.spec, name) for name in kept})
        training = replace(self.training, schema=schema, designs={}, design_of_sample=self._design)
        with quietly():
            return fit_model(training, model.outcome, model.roles, spec)

    @cached_property
    def _design(self) -> Any:
        if not self.model.settings.survey:
            return None
        given = given_for(self.model, self.source, optional=False)
        return sample_design(given, self.training.sample, self.training.count)

    @staticmethod
    def _refusal(why: str) -> NotTheTrainingRows:
        return NotTheTrainingRows(
            f"These are not the rows that the model was fitted on: {why}. Give it the same table. "
            "To judge it on other rows, use evaluate."
        )


GIVEN_THE_BINS = "conditional on the bins"


def is_tested_given_bins(model: Result) -> bool:
    """Its evidence can be taken as given, though it came from the same outcomes."""
    is_plain = model.method in ("ml", "shrunk") and model.has_likelihood and not model.derivation
    return model.schema.has_bins and is_plain


def require_errors(model: Result, what: str) -> None:
    if model.uncertainty is None:
        raise OddsmithError(f"This model supports no {what}. {on_errors(model)}")
