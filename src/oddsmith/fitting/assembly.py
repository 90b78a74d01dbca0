"""Making a model of the engine's numbers."""

from dataclasses import dataclass, replace

import numpy as np

from oddsmith.covariance import Fitted, covariance_for
from oddsmith.errors import OddsmithError
from oddsmith.fitting import credit
from oddsmith.fitting.listed import with_names
from oddsmith.fitting.notes import on_gaps, on_method
from oddsmith.fitting.training import Training
from oddsmith.result.cautions import on_errors, on_sample_size
from oddsmith.result.record import Settings, Statistics, Tuning
from oddsmith.result.result import Result
from oddsmith.solvers.estimate import Estimate
from oddsmith.solvers.finish import intercept_only
from oddsmith.solvers.passes.dataset import Source
from oddsmith.spec import Spec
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


def model_of(
    fit: Fit,
    outcome: Outcome,
    roles: Roles,
    spec: Spec,
    reason: str | None,
    separating: tuple[str, ...] | None,
) -> Result:
    """`reason` is why the automatic rule chose a penalty, if it did.

    Under separation, `separating` names the plain fit's infinite coefficients, as far as is known.
    """
    training, data, estimate = fit.training, fit.data, fit.estimate
    schema, sampled = training.schema, training.is_sampled(spec)
    cluster, robust = training.sample.cluster, spec.covariance
    if robust is None and (cluster or sampled):
        robust = outcome.distribution.robust_errors
    notes = on_gaps(training, spec)
    notes += on_method(estimate, schema, outcome, reason, separating is not None)
    model = Result(
        outcome=outcome,
        roles=roles,
        schema=schema,
        estimates=estimate.coefficients,
        covariance=None,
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
            weighting="sampling" if sampled else "frequency",
            recipe=with_names(spec, training).as_recipe(),
        ),
        statistics=Statistics(
            rows=training.count,
            total_weight=data.total_weight,
            mean_response=data.mean_response.tolist(),
            loss=estimate.loss,
            incomplete=training.incomplete,
            log_orderings=training.census.log_orderings,
            null_loss=intercept_only(data, outcome.distribution)[1],
        ),
        convergence=estimate.convergence,
        tuning=fit.tuning,
        aliased_names=tuple(schema.names[place] for place in estimate.aliased),
        separating_names=separating or (),
        notes=(*training.notes, *notes),
    )
    model = _with_errors(model, fit, spec)
    if cautions := ([on_errors(model)] if model.covariance is None else []) + on_sample_size(model):
        model = replace(model, notes=(*model.notes, *cautions))
    return credit.corrected(model, spec.population_rate, data)


def _with_errors(model: Result, fit: Fit, spec: Spec) -> Result:
    """With its covariance, and with several classes stated as they are reported."""
    training, estimate, outcome, robust = (
        fit.training,
        fit.estimate,
        model.outcome,
        model.settings.covariance,
    )
    sampled, dispersion = model.settings.weighting == "sampling", model.dispersion
    units = training.census.rows if sampled else training.census.weight
    errors = covariance_for(
        Fitted(fit.data, model.distribution, estimate, dispersion, units, sampled, robust)
    )
    unfounded = (
        np.isnan(dispersion) or model.schema.has_bins or (robust and estimate.method == "firth")
    )
    coefficients, root = (
        model.estimates,
        None if unfounded or estimate.root is None else errors.root(),
    )
    if outcome.distribution.by_class and estimate.method != "penalized" and not spec.bounded:
        reference = [outcome.classes.index(outcome.reference)]
        coefficients = coefficients - coefficients[reference]
        root = None if root is None else root - root[:, reference]
    elif outcome.distribution.by_class:
        # Any level would do for the intercepts, so they are given the one that sums to zero.
        is_intercept = np.arange(coefficients.shape[1]) < training.schema.intercept
        coefficients, root = coefficients - is_intercept * coefficients.mean(axis=0), None
    covariance = None
    if root is not None:
        root = root.reshape(len(root), -1)
        covariance = root.T @ root
    if not np.isfinite(coefficients.sum() + (0.0 if covariance is None else covariance.trace())):
        raise OddsmithError(
            "Some columns are too large or too small to compute with. Rescale them."
        )
    return replace(
        model,
        estimates=coefficients,
        covariance=covariance,
        settings=replace(model.settings, clusters=errors.clusters),
        statistics=replace(model.statistics, test_df=errors.degrees_of_freedom),
    )
