"""Making a `Result` from the solver's numbers: its errors, statistics, notes and corrections."""

from dataclasses import dataclass, replace
from math import isfinite, isnan
from operator import add

import numpy as np
from scipy.special import logit

from oddsmith.covariance import base
from oddsmith.covariance.base import Fitted
from oddsmith.covariance.cluster import usual_errors
from oddsmith.covariance.kinds import covariance_for
from oddsmith.covariance.survey import SampleDesign
from oddsmith.errors import OddsmithError
from oddsmith.fitting.column_lists import with_names
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.groups import with_groups
from oddsmith.fitting.notes import (
    on_boundary,
    on_catch,
    on_certainty,
    on_dispersion,
    on_gaps,
    on_method,
    on_tiny_sets,
)
from oddsmith.glm.dataset import Dataset, RowSource
from oddsmith.glm.families import Family
from oddsmith.glm.families.ordinal import class_weights
from oddsmith.glm.penalties import Penalty
from oddsmith.glm.sums import pass_sums
from oddsmith.io.columns import Label, is_missing_marker
from oddsmith.io.table import Table
from oddsmith.linalg.arrays import to_host
from oddsmith.notes import Note
from oddsmith.notes.fit import CorrelationHeld
from oddsmith.options import Covariance
from oddsmith.result.cautions import cautions_of
from oddsmith.result.record import (
    Prior,
    Settings,
    Smoothing,
    Statistics,
    Tuning,
    WorkingCorrelation,
)
from oddsmith.result.result import Result
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.null_model import intercept_only
from oddsmith.terms.columns.codebook import Codebook, codes_and_labels
from oddsmith.terms.outcome import Outcome


@dataclass(frozen=True)
class Correlated:
    """What estimating equations add to a fit."""

    fitted: Fitted
    """Their last step as a linear model, whose sandwich is theirs."""
    correlation: WorkingCorrelation
    is_held: bool


@dataclass(frozen=True)
class Fit:
    """One run of the solver."""

    frame: ModelFrame
    """With the terms that were fitted, and the options as they were asked for."""
    data: RowSource
    estimate: Estimate
    l2: float
    l1: float
    standardized: bool
    tuning: Tuning | None
    penalty: Penalty
    why_penalized: Note | None = None
    """Why the automatic rule chose a penalty, if it did."""
    separating: tuple[str, ...] | None = None
    """Under separation, the plain fit's infinite coefficients, as far as they are known."""
    smoothing: Smoothing | None = None
    correlated: Correlated | None = None


def result_of_fit(fit: Fit) -> Result:
    """With its errors, statistics and notes, any groups, and any correction for a population."""
    frame, data, separating = fit.frame, fit.data, fit.separating
    outcome, family, spec = frame.outcome, frame.family, frame.spec
    schema, sampled = frame.schema, frame.is_sampled
    has_reference = bool(fit.smoothing) or not (fit.estimate.method == "penalized" or spec.bounded)
    estimate = _as_reported(fit.estimate, outcome, schema.intercept, has_reference)
    robust = None if fit.smoothing else _kind_of_robust_errors(frame, data, estimate)
    # In a model of groups the unit is the group, which a design counted in rows does not know.
    design = None if outcome.grouping or fit.smoothing else frame.survey_design
    notes = [*frame.typed_notes, *on_gaps(frame), *on_tiny_sets(frame)]
    notes += on_method(estimate, schema, outcome, fit.why_penalized, separating is not None)
    notes += on_boundary(data, family, estimate)

    rank: float = len(schema.names) - len(estimate.aliased)
    if fit.smoothing:
        rank = schema.leading + fit.smoothing.edf / outcome.equations
    residual_df = (frame.count if sampled else data.total_weight) - rank
    dispersion = family.dispersion(estimate.loss, residual_df)
    if correlated := fit.correlated:
        units = frame.count if sampled else data.total_weight
        errors = covariance_for(
            replace(correlated.fitted, units=units, robust=robust, design=design)
        )
        notes += [CorrelationHeld(correlated.correlation.estimate)] * correlated.is_held
    else:
        errors = _covariance(frame, data, estimate, dispersion, robust, design)
    is_unfounded = isnan(dispersion) or schema.has_bins or (robust and estimate.method == "firth")
    uncertainty = None if is_unfounded or estimate.root is None else errors.uncertainty()
    estimates, shares = estimate.coefficients, data.mean_response
    sd_error = None
    if family.variance_components:  # The solver's coefficients end with a standard deviation.
        sd_error = float(uncertainty.errors[-1]) if uncertainty else None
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
        roles=frame.roles,
        schema=schema,
        estimates=estimates,
        uncertainty=uncertainty,
        method=estimate.method,
        threshold=outcome.usual_threshold if spec.threshold is None else float(spec.threshold),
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
            recipe=with_names(spec, frame).as_recipe(),
        ),
        statistics=Statistics(
            rows=frame.count,
            total_weight=data.total_weight,
            mean_response=shares.tolist(),
            loss=estimate.loss,
            incomplete=frame.incomplete,
            log_orderings=constant_log_likelihood(data, family, frame),
            null_loss=intercept_only(data, family)[1],
            test_df=errors.degrees_of_freedom if uncertainty else None,
        ),
        convergence=estimate.convergence,
        tuning=fit.tuning,
        smoothing=fit.smoothing,
        correlation=correlated.correlation if correlated else None,
        aliased_names=tuple([schema.names[place] for place in estimate.aliased]),
        separating_names=separating or (),
        typed_notes=tuple(notes),
    )
    cautions = cautions_of(model)
    if fit.smoothing and family.has_classes and not separating:
        cautions += on_certainty(model.statistics)
    if uncertainty and not (robust or spec.flexible or family.has_classes or family.has_dispersion):
        cautions += on_dispersion(data, family, estimate, residual_df)
    if outcome.ham_folders and fit.tuning and not (spec.threshold_rule or spec.moves_threshold):
        cautions += on_catch(data.sample.to_host(), family, estimate, model.threshold)
    if cautions:
        model = replace(model, typed_notes=(*notes, *cautions))
    if outcome.grouping:
        model = with_groups(model, frame, data, estimate.coefficients, sd_error)
    if spec.population_rate is not None:
        model = _in_population(model, fit, spec.population_rate)
    return model


def _covariance(
    frame: ModelFrame,
    data: RowSource,
    estimate: Estimate,
    dispersion: float,
    robust: Covariance | None,
    design: SampleDesign | None,
) -> base.Covariance:
    sampled = frame.is_sampled
    units = frame.count if sampled else frame.totals.weight
    if frame.outcome.counted and not sampled and data.sample.copies is not None:
        # A row of trials is one unit to a sandwich, as in R. But risk ratios rest on the spread of
        # the trials themselves, which a table with a row for each group would hide.
        data = data.redesigned(lambda part: replace(part, owners=None, copies=None))
        units = data.total_weight
    fitted = Fitted(data, frame.family, estimate, dispersion, units, sampled, robust, design)
    return covariance_for(fitted)


def _kind_of_robust_errors(
    frame: ModelFrame, data: RowSource, estimate: Estimate
) -> Covariance | None:
    if frame.spec.covariance:
        return frame.spec.covariance
    if frame.is_survey:
        return "HC0"
    # A model for counts misjudges the variance of a yes or a no, so its own errors would be wrong.
    is_misspecified = frame.outcome.counted and estimate.method != "penalized"
    if frame.sample.cluster or frame.is_sampled or is_misspecified:
        usual = usual_errors(data, frame.family, estimate)
        return "HC0" if frame.spec.correlation and usual == "HC1" else usual  # As in geepack.
    return None


def _in_population(model: Result, fit: Fit, population_rate: float) -> Result:
    """Sampling on the outcome changes only a logit's intercept, so only that is moved back."""
    drawn = (fit.frame.whole or fit.frame).mean_response
    shift = float(logit(population_rate) - logit(drawn))
    coefficients = fit.estimate.coefficients.copy()
    coefficients[0] += shift
    loss = pass_sums(fit.data, fit.frame.family, fit.data.design.working(coefficients), None).loss
    prior = Prior(float(population_rate), shift, loss)
    return replace(model, estimates=coefficients[: len(model.estimates)], prior=prior)


def constant_log_likelihood(data: RowSource, family: Family, frame: ModelFrame) -> float:
    """What the log-likelihood adds to minus the loss, so that it and the AIC are R's."""
    if family.saturated_log_likelihood(np.empty(0)) is None:
        return frame.totals.log_orderings

    def total(batch: Dataset) -> float:
        each = family.saturated_log_likelihood(to_host(batch.response))
        assert each is not None
        return float(each.sum() if batch.weights is None else each @ to_host(batch.weights))

    return data.total(total, add)


def _as_reported(
    estimate: Estimate, outcome: Outcome, intercept: bool, has_reference: bool
) -> Estimate:
    """Several classes are stated against the reference, unless each has coefficients of its own."""
    if not outcome.distribution.by_class:
        return estimate
    coefficients, root = estimate.coefficients, estimate.root
    if not has_reference:
        # Any level would do for the intercepts, so they are given the one that sums to zero.
        is_intercept = np.arange(coefficients.shape[1]) < intercept
        coefficients, root = coefficients - is_intercept * coefficients.mean(axis=0), None
    else:
        reference = [outcome.reference_place]
        coefficients = coefficients - coefficients[reference]
        root = None if root is None else root - root[:, reference]
    return replace(estimate, coefficients=coefficients, root=root)


def with_codebooks(model: Result, table: Table) -> Result:
    """With the value labels and missing codes of the file that it was fitted on.

    Of a category only the model's own levels are kept, as the other labels may name people.
    """
    if not (table.value_labels or table.user_missing):
        return model
    roles, inputs = model.roles, [each for term in model.schema.terms for each in term.inputs()]
    levels = {each.name: [*each.level_names, *each.averaged] for each in inputs if each.shares}
    if roles.sets and (groups := model.random_intercept):
        levels[roles.sets] = list(map(str, groups.as_saved().levels))
    expressions = filter(None, [roles.target, roles.others, roles.offset, roles.subpopulation])
    used = {*levels, roles.weights, *(each.name for each in inputs if each.kind != "text")}
    used.update(name for each in expressions for name in each.columns)
    found = {}
    gaps = {
        name: _missing_codes(table, name, levels.get(name)) for name in table.names if name in used
    }
    if any(gaps.values()):
        declared = {name: (*roles.missing_in(name), *gaps.get(name, ())) for name in table.names}
        unique = {name: tuple(dict.fromkeys(own)) for name, own in declared.items() if own}
        roles = replace(roles, missing_values=unique)
    for name in filter(used.__contains__, table.value_labels):
        is_category = table.column(name).kind() == "category"
        kept = {*levels[name], *map(str, roles.missing_in(name))} if name in levels else None
        if codebook := Codebook.of(table.value_labels[name].items(), is_category, kept):
            found[name] = codebook
    return replace(model, roles=replace(roles, codebooks=found) if found else roles)


def _missing_codes(table: Table, name: str, levels: list[str] | None) -> list[Label]:
    """The values that the file declares missing, which a CSV of its rows would not show."""
    labels, found = table.value_labels.get(name, {}), [*table.user_missing.get(name, ())]
    if levels is not None:
        marked = [
            each for each in labels.values() if is_missing_marker(each) and each not in levels
        ]
        found += codes_and_labels(labels, marked)
    return [each for each in found if str(each) not in (levels or ())]
