"""Making a model of the engine's numbers."""

from dataclasses import dataclass, replace
from math import isfinite, isnan
from operator import add

import numpy as np

from oddsmith.covariance.base import Fitted
from oddsmith.covariance.cluster import usual_errors
from oddsmith.covariance.kinds import covariance_for
from oddsmith.errors import OddsmithError
from oddsmith.fitting import credit
from oddsmith.fitting.listed import with_names
from oddsmith.fitting.notes import on_dispersion, on_gaps, on_method, on_tiny_sets
from oddsmith.fitting.training import Training
from oddsmith.glm.families import Family
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Note
from oddsmith.options import Spec
from oddsmith.result.cautions import cautions_of, noting
from oddsmith.result.record import Settings, Statistics, Tuning
from oddsmith.result.result import Result
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.finish import intercept_only
from oddsmith.solve.passes.cuts import class_weights
from oddsmith.solve.passes.dataset import Dataset, Source
from oddsmith.terms.outcome import Outcome
from oddsmith.terms.rows import Roles


@dataclass(frozen=True)
class Fit:
    training: Training
    data: Source
    estimate: Estimate
    l2: float
    l1: float
    standardized: bool
    tuning: Tuning | None
    ridges: Floats
    """The penalty's curvature, for each of the design's columns."""


def model_of(
    fit: Fit,
    outcome: Outcome,
    roles: Roles,
    spec: Spec,
    reason: Note | None,
    separating: tuple[str, ...] | None,
) -> Result:
    """`reason` is why the automatic rule chose a penalty, if it did.

    Under separation, `separating` names the plain fit's infinite coefficients, as far as is known.
    """
    training, data, family = fit.training, fit.data, outcome.distribution
    schema, sampled = training.schema, training.is_sampled(spec)
    estimate = _as_reported(fit.estimate, outcome, schema.intercept, spec.bounded)
    robust, design = spec.covariance, training.design_of_sample
    # A model for counts misjudges the variance of a yes or a no, so its own errors would be wrong.
    is_misspecified = bool(outcome.counted) and estimate.method != "penalized"
    if robust is None and (training.sample.cluster or sampled or design or is_misspecified):
        robust = "HC0" if design else usual_errors(data, family, estimate)
    if outcome.grouping:  # The unit is then the set, which a design counted in rows does not know.
        design = None
    notes = [*training.notes, *on_gaps(training, spec), *on_tiny_sets(training, outcome, spec)]
    notes += on_method(estimate, schema, outcome, reason, separating is not None)

    rank = len(schema.names) - len(estimate.aliased)
    residual_df = (training.count if sampled else data.total_weight) - rank
    dispersion = family.dispersion(estimate.loss, residual_df)
    units = training.census.rows if sampled else training.census.weight
    if outcome.counted and not sampled:  # Each trial is a unit.
        units = data.total_weight
    errors = covariance_for(
        Fitted(data, family, estimate, dispersion, units, sampled, robust, design)
    )
    unfounded = isnan(dispersion) or schema.has_bins or (robust and estimate.method == "firth")
    uncertainty = None if unfounded or estimate.root is None else errors.uncertainty()
    estimates, shares = estimate.coefficients, data.mean_response
    if family.spreads:
        estimates = estimates[: len(schema.names)]
        uncertainty = uncertainty and uncertainty.take(slice(len(schema.names)))
    if outcome.is_ordered:
        shares = class_weights(data) / data.total_weight
    variances = uncertainty.variances() if uncertainty else 0.0
    if not isfinite((estimates.ravel() + variances).sum()):
        raise OddsmithError(
            "Some columns are too large or too small to compute with. Rescale them."
        )

    model = Result(
        outcome=outcome,
        roles=roles,
        schema=schema,
        estimates=estimates,
        uncertainty=uncertainty,
        method=estimate.method,
        threshold=float(spec.threshold),
        settings=Settings(
            l2=fit.l2,
            l1=fit.l1,
            standardize=fit.standardized,
            bounded=spec.bounded,
            missing=spec.missing_rule(schema.has_bins or schema.has_text),
            formula=spec.formula,
            covariance=robust,
            clusters=errors.clusters if uncertainty else None,
            strata=errors.strata if uncertainty else None,
            survey=design is not None,
            weighting="sampling" if sampled else "frequency",
            recipe=with_names(spec, training).as_recipe(),
        ),
        statistics=Statistics(
            rows=training.count,
            total_weight=data.total_weight,
            mean_response=shares.tolist(),
            loss=estimate.loss,
            incomplete=training.incomplete,
            log_orderings=_saturated_log_likelihood(data, family, training),
            null_loss=intercept_only(data, family)[1],
            test_df=errors.degrees_of_freedom if uncertainty else None,
        ),
        convergence=estimate.convergence,
        tuning=fit.tuning,
        aliased_names=tuple([schema.names[place] for place in estimate.aliased]),
        separating_names=separating or (),
        **noting(notes),
    )
    cautions = cautions_of(model)
    if uncertainty and not (robust or family.has_classes or family.has_dispersion):
        cautions += on_dispersion(data, family, estimate, residual_df)
    if cautions:
        model = replace(model, **noting((*notes, *cautions)))
    return credit.corrected(model, spec.population_rate, data, (training.whole or training).census)


def _saturated_log_likelihood(data: Source, family: Family, training: Training) -> float:
    """What the log-likelihood adds to minus the loss, so that it and the AIC are R's."""
    if family.saturated_log_likelihood(np.empty(0)) is None:
        return training.census.log_orderings

    def total(batch: Dataset) -> float:
        batch = batch.to_host()
        each = family.saturated_log_likelihood(batch.response)
        assert each is not None
        return float(batch.weighted(each).sum())

    return data.total(total, add)


def _as_reported(estimate: Estimate, outcome: Outcome, intercept: bool, bounded: bool) -> Estimate:
    """Several classes are stated against the reference, unless each has coefficients of its own."""
    if not outcome.distribution.by_class:
        return estimate
    coefficients, root = estimate.coefficients, estimate.root
    if estimate.method == "penalized" or bounded:
        # Any level would do for the intercepts, so they are given the one that sums to zero.
        is_intercept = np.arange(coefficients.shape[1]) < intercept
        coefficients, root = coefficients - is_intercept * coefficients.mean(axis=0), None
    else:
        reference = [outcome.reference_place]
        coefficients = coefficients - coefficients[reference]
        root = None if root is None else root - root[:, reference]
    return replace(estimate, coefficients=coefficients, root=root)
