"""From rows to a result, by the automatic rule; and fitting a model's rows again."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from math import prod
from operator import or_

import numpy as np

from oddsmith.data import Data
from oddsmith.errors import OddsmithError, SeparationError, device_memory, quietly
from oddsmith.fitting import combinations, notes
from oddsmith.fitting.assembly import Fit, result_of_fit
from oddsmith.fitting.baseline import with_population_baseline, with_spreads, with_summaries
from oddsmith.fitting.column_lists import with_names
from oddsmith.fitting.correlated import with_correlation
from oddsmith.fitting.curvature import with_curvature
from oddsmith.fitting.encoding import TOO_SMALL_FOR_THREADS, arranged, encoded_new_rows
from oddsmith.fitting.folds import EVERY_ROW, folds_for
from oddsmith.fitting.frame import ModelFrame
from oddsmith.fitting.gaps import LevelsLost, fit_with_gaps
from oddsmith.fitting.gathering import brought_together
from oddsmith.fitting.groups import require_informative_sets
from oddsmith.fitting.imputation import imputed
from oddsmith.fitting.penalties import for_a_penalty, unit_penalty, with_zero_levels
from oddsmith.fitting.preparation import with_frame
from oddsmith.fitting.request import Request
from oddsmith.fitting.row_selection import usable_rows
from oddsmith.fitting.scorecard import with_points
from oddsmith.fitting.scoring import own_scores, weight_and_loss
from oddsmith.fitting.weak_prior import with_weak_prior
from oddsmith.glm.dataset import RowSource
from oddsmith.glm.device import selected
from oddsmith.glm.penalties import Penalty
from oddsmith.linalg.arrays import Floats
from oddsmith.notes import Note
from oddsmith.notes.fit import WouldOverfit
from oddsmith.options import Spec
from oddsmith.result.record import Tuning
from oddsmith.result.result import Result
from oddsmith.solve.default_solver import Separated, solve
from oddsmith.solve.estimate import Estimate
from oddsmith.solve.gradient_descent import Schedule, descend
from oddsmith.solve.newton.loop import Progress
from oddsmith.solve.objective import MOST_FOR_A_MATRIX, Objective
from oddsmith.solve.tuning.folds import Fold, look_forward
from oddsmith.solve.tuning.search import ChosenPenalty, tune
from oddsmith.terms.rows import Rows
from oddsmith.terms.term import Term
from oddsmith.util.progress import progress_bar
from oddsmith.util.threads import own_threads
from oddsmith.util.wording import quote

_DESCENT_STEPS = 1000
# So few coefficients are there to be read, and a weak prior steadies them well enough.
_FEW_COEFFICIENTS = 20
# With less loss (minus the log-likelihood) than this for each coefficient, a ridge predicts better.
_LOSS_FOR_A_COEFFICIENT = 5


def fit_rows(
    given: Data[Rows], request: Request, spec: Spec, validation: Data[Rows] | None = None
) -> Result:
    """The one way from rows to a result, wherever they are."""

    def of_features(frame: ModelFrame) -> Result:
        """An estimator's fit keeps no summaries of its rows, as it may be one of thousands."""
        named = with_names(spec, frame, request.predictors)
        frame = frame if named is spec else frame.with_spec(named)
        model = _with_scored_loss(fit_frame(frame, validation), frame)
        return with_spreads(model, frame) if model.smoothing else model

    def of_table(frame: ModelFrame) -> Result:
        model = fit_frame(frame, validation, to_update=True)
        if model.uncertainty is not None:
            frame.require_known_weighting()
        model = _with_scored_loss(model, frame)
        if spec.scorecard or model.schema.has_bins:
            model = with_points(model, frame)
        return with_population_baseline(with_summaries(model, frame), frame.parts)

    combinations.check_options(spec, has_validation_table=validation is not None)
    try:
        return with_frame(given, request, spec, of_features if request.features else of_table)
    except LevelsLost:
        return fit_rows(given, request, replace(spec, missing="drop"), validation)


def _with_scored_loss(model: Result, frame: ModelFrame) -> Result:
    """A model knows its rows again by the loss of its predictions, which may not be the fit's."""
    has_parts = model.outcome.grouping or model.outcome.bands or model.pooling or model.gaps
    if not (has_parts or model.distribution.is_bounded):
        return model
    loss = weight_and_loss(model, frame.parts.map(partial(own_scores, model, None)))[1]
    return replace(model, statistics=replace(model.statistics, scored_loss=float(loss)))


def fit_frame(
    frame: ModelFrame, validation: Data[Rows] | None = None, to_update: bool = False
) -> Result:
    """With any gaps set apart or imputed. A model `to_update` later keeps its curvature."""

    def fit_once(frame: ModelFrame, why_penalized: Note | None) -> Result:
        with by_the_rule(frame, validation, why_penalized) as fit:
            model = result_of_fit(fit)
            return with_curvature(model, fit) if to_update else model

    combinations.check_terms(frame)
    if frame.outcome.grouping:
        require_informative_sets(frame)
    return (imputed if frame.spec.missing == "impute" else fit_with_gaps)(frame, fit_once)


# The automatic rule.


@contextmanager
def by_the_rule(
    frame: ModelFrame, validation: Data[Rows] | None = None, why_penalized: Note | None = None
) -> Iterator[Fit]:
    """The fit that the automatic rule chooses. Its threads and device last as long as the block.

    A fold or a resample needs no more than this.
    """
    spec, size = frame.spec, len(frame.schema.names)
    is_tiny = max(frame.count, 8 * size) * size < TOO_SMALL_FOR_THREADS
    with (
        nullcontext() if is_tiny and not frame.family.by_class else own_threads(),
        # The engine checks its own results, so NumPy's warnings on trial steps would be noise.
        np.errstate(all="ignore"),
        device_memory(),
        selected(spec.device if spec.on_device else None),
    ):
        if frame.schema.is_smooth:
            yield _smooth(frame)
        elif spec.correlation:
            yield with_correlation(_plain_or_ridge(frame, None, None), spec.correlation)
        else:
            yield _plain_or_ridge(frame, validation, why_penalized)


def _smooth(frame: ModelFrame) -> Fit:
    # Imported here because most fits need none of it.
    from oddsmith.fitting.smooth.fit import smooth_fit

    def plain(free: ModelFrame) -> Estimate:
        free = free.with_spec(replace(free.spec, l2=0.0))
        try:
            return solved(free, Penalty.none(free.arranged.design.width))
        except Separated as separated:
            reason = notes.no_maximum(separated.separation, free.schema, free.outcome)
            raise SeparationError(f"{reason} Leave out or regroup the columns concerned.") from None

    return smooth_fit(frame, plain)


def _plain_or_ridge(
    frame: ModelFrame, validation: Data[Rows] | None, why_penalized: Note | None
) -> Fit:
    """The fit that was asked for, unless a tuned ridge may and must take its place."""
    spec, schema = frame.spec, frame.schema
    if frame.is_for_intervals and spec.l2 == "auto" and not schema.has_text:
        spec = replace(spec, l2=0.0)
    reason = (why_penalized or notes.why_no_plain_fit(frame)) if spec.is_automatic else None
    stands_in = reason is None or why_penalized is not None
    separation = None
    if reason is None:
        try:
            fit = _solved_with(frame, spec, validation)
            separation = fit.estimate.separation
            reason = _why_overfitted(fit, spec)
        except Separated as separated:
            separation = separated.separation
            reason = notes.no_maximum(separation, schema, frame.outcome)
            if not spec.is_automatic:
                remedy = notes.separation_remedy(spec)
                raise SeparationError(f"{reason} {remedy}") from None
    if reason is not None:
        # The plain fit is blind to units, so a ridge that stands in for it is too.
        standardize = True if stands_in and spec.standardize == "auto" else spec.standardize
        ridge = replace(spec, l2="cv", standardize=standardize)
        fit = replace(_solved_with(frame.whole or frame, ridge, None), why_penalized=reason)
    if separation:
        fit = replace(fit, separating=notes.separating_names(separation, schema))
    return fit


def _why_overfitted(fit: Fit, spec: Spec) -> Note | None:
    """A formula, or a request for robust errors, asks about the coefficients themselves."""
    frame = fit.frame
    asks = spec.formula or spec.covariance or frame.roles.cluster or spec.is_survey
    if asks or not (spec.is_automatic and frame.family.has_classes):
        return None
    size = _size(frame, fit.data, fit.estimate.aliased)
    if size <= _FEW_COEFFICIENTS:
        return None
    loss = fit.estimate.loss / frame.case_weight
    return WouldOverfit(size, loss) if loss < _LOSS_FOR_A_COEFFICIENT * size else None


def _size(frame: ModelFrame, data: RowSource, aliased: Collection[int]) -> int:
    """The coefficients that a plain fit estimates, besides any cuts."""
    equations = max(prod(data.shape[:-1]) - 1, 1)
    return equations * (data.design.width - len(aliased)) - len(frame.outcome.cuts or ())


# One run of the solver.


def _solved_with(asked: ModelFrame, spec: Spec, validation: Data[Rows] | None) -> Fit:
    """With the options that the rule has settled on, which may not be those that were `asked`."""
    if spec.penalized:
        asked = for_a_penalty(asked, spec)
    frame = asked.with_spec(spec)
    data, family = frame.arranged, frame.family
    unit = unit_penalty(data, frame, spec, spec.penalized)
    l2 = None if spec.l2 == "cv" else 0.0 if spec.l2 == "auto" else float(spec.l2)
    l1 = None if spec.l1 == "cv" else float(spec.l1)
    tuning, near = None, None
    if frame.near is not None and not (spec.penalized or family.variance_components):
        near = data.design.working(frame.near)
    if l2 is None or l1 is None:
        chosen = tuple(name for name, given in (("l2", l2), ("l1", l1)) if given is None)
        choice, folds = _tuned(frame, Objective.of(data, family, unit), l2, l1, validation)
        tuning = Tuning(chosen, len(folds), choice.trials, look_forward(folds))
        l2, l1, near = choice.l2, choice.l1, choice.start
    penalty = unit if unit.is_smooth else unit.scaled(l2, l1)

    if spec.solver == "gd":
        estimate = _descended(frame, penalty, validation)
    else:
        with progress_bar("Fitting", None, spec.progress) as progress:
            estimate = solved(frame, penalty, near, progress)
        if l1:
            sparsest = with_zero_levels(estimate.coefficients, penalty, frame.schema, data.design)
            estimate = replace(estimate, coefficients=sparsest)
    return Fit(asked, data, estimate, l2, l1, spec.standardizes, tuning, penalty)


def _tuned(
    frame: ModelFrame,
    objective: Objective,
    l2: float | None,
    l1: float | None,
    validation: Data[Rows] | None,
) -> tuple[ChosenPenalty, list[Fold]]:
    """Choose whichever strength is `None`, by any validation table or else by folds."""
    spec, outcome, is_sampled = frame.spec, frame.outcome, frame.is_sampled
    if validation is None:
        folds, held_out = folds_for(frame), None
    else:
        folds, parts = [EVERY_ROW], _usable(frame, validation).map(frame.encoder)
        held_out = parts.map(lambda part: arranged(part, outcome, spec, is_sampled).sample).kept()
    with progress_bar("Cross-validating", None, spec.progress) as progress:
        choice = tune(objective, folds, l2, l1, progress, held_out)
    if frame.family.unit == "row" and validation is None:
        frame.held_out_scores[frame.schema] = choice.held_out
    return choice, folds


def _descended(frame: ModelFrame, penalty: Penalty, validation: Data[Rows] | None) -> Estimate:
    spec, held_out = frame.spec, None
    steps = spec.max_iter or _DESCENT_STEPS
    schedule = Schedule(spec.learning_rate, steps, spec.tol, spec.patience)
    if validation is not None:
        rows = encoded_new_rows(_usable(frame, validation), frame.schema, frame.outcome, spec)
        held_out = arranged(rows, frame.outcome, spec, frame.is_sampled)
    with progress_bar("Gradient descent", steps, spec.progress) as progress:
        return descend(frame.arranged, frame.family, penalty, schedule, held_out, progress)


def _usable(frame: ModelFrame, validation: Data[Rows]) -> Data[Rows]:
    """The rows of a validation table that have an outcome, with any groups whole."""
    if frame.roles.sets and validation.reduce(lambda rows: rows.sets is None, or_):
        raise OddsmithError(
            f"The validation table lacks the groups {quote(frame.roles.sets)}. Supply them."
        )
    return brought_together(usable_rows(validation, [], frame.outcome.classes), frame.roles, "fill")


def solved(
    frame: ModelFrame,
    penalty: Penalty,
    near: Floats | None = None,
    progress: Progress = lambda _: None,
) -> Estimate:
    """With a weak prior under separation, where that will do. Elsewhere it raises `Separated`."""
    data, spec = frame.arranged, frame.spec
    # Firth's penalty is worth so many rows, whatever the scale of their sampling weights.
    unit = frame.case_weight if spec.firth is True and frame.is_sampled else 1
    rescaled = data
    if unit != 1:
        rescaled = data.reweighted(lambda part: np.full(part.design.rows, 1 / unit))
    try:
        found = solve(
            rescaled,
            frame.family,
            penalty,
            firth=spec.firth is True,
            near=near,
            most_steps=spec.max_iter,
            progress=progress,
        )
        return found if unit == 1 else found.for_weights_times(unit)
    except Separated as separated:
        has_many = _size(frame, data, separated.aliased) > _FEW_COEFFICIENTS
        needs_ridge = spec.is_automatic and separated.separation.complete and has_many
        if needs_ridge or not spec.firth or prod(data.shape) > MOST_FOR_A_MATRIX:
            raise
        return with_weak_prior(frame, penalty, separated, progress)


# Fitting a model's training rows again.


def refit(frame: ModelFrame, terms: Sequence[Term]) -> Result:
    """Other terms on the same rows, with the same design and errors, and no penalty."""
    schema = frame.schema.changed(terms=terms, intercept=frame.schema.cuts is None, unused=())
    kept = "formula", "missing", "weighting", "firth", "seed", "imputations", "correlation"
    errors = None if frame.is_survey else frame.model.settings.covariance
    spec = Spec(l2=0.0, covariance=errors, **{name: getattr(frame.spec, name) for name in kept})
    if frame.is_survey:
        frame.count_survey()
    with quietly():
        return fit_frame(frame.with_schema(schema).with_spec(spec))


def exact_estimate(frame: ModelFrame) -> Estimate:
    """The model's unpenalised fit again, with the digits that a saved covariance lacks."""
    return frame.once(_exact_estimate)


def _exact_estimate(frame: ModelFrame) -> Estimate:
    model, data = frame.model, frame.arranged
    plain = frame.with_spec(Spec(l2=0.0, firth=model.method == "firth" or "auto"))
    plain.arranged = data
    is_optimum = model.method == "ml" and not (
        model.aliased or model.prior or frame.family.variance_components
    )
    near = data.design.working(model.estimates) if is_optimum else None
    return solved(plain, Penalty.none(data.design.width), near)
